"""Measures a backend's car and radar for a vehicle file: the response to the pedals, and the reflections."""

import itertools
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from ..backends.opening import open_backend
from ..car.radar import Radar, radar_of
from ..car.vehicle import BOOST_FROM, Actuator, Reflection, Vehicle
from ..config import Params
from ..control.pedals import snaps_to_rest
from ..control.steering import steer_along_lane
from ..scenario.case import make_case
from ..scenario.model import Actor, Ego, Scenario
from ..signals import GRAVITY, Array, Command, RadarFrame, Truth
from ..support.declared import specs
from ..support.errors import SimulatorError

TEST_SPEEDS = (3.0, 7.0, 12.0, 17.0, 22.0)  # m/s; one run stays around each
SPEEDING_UP = (1.0, 0.7, 0.9, 0.5, 0.8, 0.6)  # pedals
SLOWING_DOWN = (-1.0, 0.0, -0.5, 0.15, -0.2, 0.3, -0.75)
STEP_TIME, PEDAL_STEPS = 0.8, 15  # s for which a pedal is held, and the number of such steps in a run
DELAYS, LAGS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4), (0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6)  # s
MIN_USABLE_SPEED = 0.5  # m/s; braking cannot be measured at rest
MAX_USABLE_LATERAL = 2.0  # m/s²; in a tighter bend the tyres drag
_DRAG_SPEEDS = np.arange(2.0, 41.0, 2.0)  # m/s

TARGET_TYPES = ("car", "van", "truck", "motorcycle", "bicycle", "pedestrian")  # each has a model in CARLA
TARGET_CLEARANCE, TARGET_DURATION = 15.0, 4.0  # m, s
BOX_MARGIN = 0.1  # m: returns so far outside the bounding box still count
ABOVE_ROAD = 0.2  # m: lower returns come from the road
_RADAR_PARAMS = ("radar", "radar_fov", "radar_vertical_fov", "radar_range", "radar_x", "radar_z")


@dataclass(frozen=True)
class Measurements:
    """(ticks, runs) arrays. `accel` is that of the tick after `pedal` and `speed`, as on a level road."""

    pedal: Array
    speed: Array
    accel: Array
    usable: Array
    dt: float

    def error_of(self, vehicle: Vehicle) -> float:
        """RMS error in m/s² of the accelerations that a vehicle predicts, its delay and lag included."""
        actuator = Actuator(vehicle.delay, vehicle.lag, self.dt, self.pedal.shape[1])
        predicted = np.array([actuator.step(asked) for asked in vehicle.acceleration(self.pedal, self.speed)])
        return rms((predicted - self.accel)[self.usable])


def measure(params: Params) -> Measurements:
    plain = params.updated(traffic=0, sensors="", initial_speed=None, duration=None, v_set=None)
    pedal, speed, gravity, usable = np.stack([_pedal_steps(plain, around) for around in TEST_SPEEDS], axis=-1)
    accel = np.diff(speed, axis=0) / params.dt + gravity[:-1]
    both_usable = (usable[:-1] > 0) & (usable[1:] > 0) & ~snaps_to_rest(speed[1:], accel)
    if both_usable.mean() < 0.5:
        raise SimulatorError("the car stood, turned or had crashed in most ticks. Leave out --town.")
    return Measurements(pedal[:-1], speed[:-1], accel, both_usable, params.dt)


def fit_measurements(measured: Measurements, start: Vehicle) -> Vehicle:
    """The best of a grid of delays and lags. Power, rolling and air resistance stay those of `start`."""
    hardest = round(float(np.clip(np.percentile(-measured.accel[measured.usable], 99), 1, 15)), 1)
    candidates = [
        _fit_steady_part(measured, replace(start, delay=delay, lag=lag, grip=grip))
        for delay, lag, grip in itertools.product(DELAYS, LAGS, (start.grip, hardest))
    ]
    return min(candidates, key=measured.error_of)


def _pedal_steps(params: Params, around: float) -> Array:
    """One run. Gives (4, ticks): pedal, speed, gravity along the slope, and whether the tick is usable."""
    scenario = Scenario("calibration", STEP_TIME * PEDAL_STEPS, ego=Ego(around, set_speed=around + 2))
    case, hold = make_case(scenario, params), round(STEP_TIME / params.dt)
    up, down = itertools.cycle(SPEEDING_UP), itertools.cycle(SLOWING_DOWN)
    table, pedal = np.zeros((4, case.ticks)), 0.0
    with closing(open_backend([case], with_radar=False)) as backend:
        for tick in range(case.ticks):
            now, truth = backend.sense()
            if truth.collision[0]:
                break
            speed = now.speed[0]
            if tick % hold == 0:
                pedal = next(up if speed < around else down)
            usable = speed > MIN_USABLE_SPEED and abs(speed * now.yaw_rate[0]) < MAX_USABLE_LATERAL
            table[:, tick] = pedal, speed, GRAVITY * np.sin(np.arctan(now.slope[0])), usable
            backend.apply(Command(np.array([pedal]), steer_along_lane(now)))
            backend.tick()
    return table


def _fit_steady_part(measured: Measurements, vehicle: Vehicle) -> Vehicle:
    """Remove the vehicle's lag and delay from the accelerations, and fit the pedal terms to the result."""
    late = round(vehicle.delay / measured.dt)
    kept = np.exp(-measured.dt / vehicle.lag) if vehicle.lag else 0.0
    asked = ((measured.accel[1:] - kept * measured.accel[:-1]) / (1 - kept))[late:]
    usable, cause = (measured.usable[1:] & measured.usable[:-1])[late:], slice(1, len(asked) + 1)
    return fit_vehicle(vehicle, measured.pedal[cause][usable], measured.speed[cause][usable], asked[usable])


def fit_vehicle(start: Vehicle, pedal: Array, speed: Array, accel: Array) -> Vehicle:
    """`start` with its pedal terms refitted by least squares to (signed pedal, speed, acceleration) samples.

    Samples at its grip or power limit do not depend on those terms, and are left out. Engine braking
    must level off within the measured speeds, or it would go on growing at higher speeds.
    """
    pushed = accel + start.rolling + start.aero * speed**2
    free = (accel > -0.98 * start.grip) & (pushed * speed < 0.98 * start.power)
    throttle, over = np.maximum(pedal, 0.0), np.maximum(pedal - BOOST_FROM, 0.0)
    candidates = []
    for drag_speed in _DRAG_SPEEDS[max(speed.max(), _DRAG_SPEEDS[0]) >= _DRAG_SPEEDS]:
        saturation = np.tanh(speed / drag_speed)
        terms = {
            "drive": throttle,
            "drag": -saturation,
            "drag_relief": throttle * saturation,
            "braking": pedal - throttle,
        }
        if over[free].max() > 1e-6:
            terms["boost"] = over
        solution = np.linalg.lstsq(np.column_stack(list(terms.values()))[free], pushed[free], rcond=None)[0]
        fitted = {name: round(max(float(value), 0.0), 2) for name, value in zip(terms, solution, strict=True)}
        candidates.append(replace(start, drag_speed=float(drag_speed), **fitted))  # type: ignore[arg-type]
    return min(candidates, key=lambda vehicle: rms_error(vehicle, pedal, speed, accel))


def rms_error(vehicle: Vehicle, pedal: Array, speed: Array, accel: Array) -> float:
    """In m/s², of the vehicle's steady accelerations."""
    return rms(vehicle.acceleration(pedal, speed) - accel)


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def measure_reflection(kind: str, params: Params) -> tuple[Reflection | None, float]:
    """How a stopped road user reflects the standard radar from behind, and its returns per tick."""
    target = Actor(TARGET_CLEARANCE, 0.0, kind)
    scenario = Scenario(kind, TARGET_DURATION, ego=Ego(0.0, set_speed=0.0), vehicles=(target,))
    case = make_case(scenario, params.updated(**{name: getattr(Params, name) for name in _RADAR_PARAMS}))
    radar, frames = radar_of(case.params), []
    with closing(open_backend([case])) as backend:
        for _ in range(case.ticks):
            now, truth = backend.sense()
            if now.radar is not None and now.radar.valid.any():
                frames.append(now.radar)
            backend.apply(Command(-np.ones(1), np.zeros(1)))
            backend.tick()
    rear, side, size = _rear_face(truth, radar)
    depths = np.concatenate([[], *(_depths(frame, rear, side, size, radar) for frame in frames)])
    if not len(depths):
        return None, 0.0
    returns = len(depths) / len(frames)
    found = {"depth": np.median(depths), "share": returns / _rays_on(rear, side, size, radar)}
    limits = specs(Reflection)
    within = {name: round(float(np.clip(value, *limits[name].within)), 2) for name, value in found.items()}
    return Reflection(kind, **within), returns


def _rear_face(truth: Truth, radar: Radar) -> tuple[float, float, Array]:
    """How far ahead of the radar and to its left the middle of the face is; and the box's size."""
    ego, other, size = truth.ego, truth.others, truth.sizes[0, 0]
    place = complex(other.x[0, 0] - ego.x[0], other.y[0, 0] - ego.y[0]) * np.exp(-1j * ego.yaw[0])
    return place.real - size[0] / 2 - radar.mount.x, place.imag, size


def _depths(frame: RadarFrame, rear: float, side: float, size: Array, radar: Radar) -> Array:
    """How far behind the rear face each return from the body lies."""
    level = frame.depth * np.cos(frame.altitude)
    behind, aside = level * np.cos(frame.azimuth) - rear, level * np.sin(frame.azimuth) - side
    height = radar.mount.z + frame.depth * np.sin(frame.altitude)
    least, most = specs(Reflection)["depth"].within
    widening = np.maximum(behind, 0.0) * size[1] / 2 / rear  # of the rays that entered at the face's edge
    on_body = (np.abs(aside) < size[1] / 2 + widening + BOX_MARGIN) & (height > ABOVE_ROAD)
    in_depth = (behind > least - BOX_MARGIN) & (behind < max(most + BOX_MARGIN, size[0]))
    return behind[frame.valid & on_body & in_depth]


def _rays_on(rear: float, side: float, size: Array, radar: Radar) -> float:
    """How many rays of a tick hit the rear face. CARLA draws a radius and an angle, both uniformly."""
    (beam,), steps = radar.beams, (np.arange(300) + 0.5) / 300
    spread = rear * steps[:, None] * np.exp(2j * np.pi * steps)
    aside = spread.real * np.tan(np.radians(beam.fov / 2)) - side
    height = spread.imag * np.tan(np.radians(beam.vertical_fov / 2)) + radar.mount.z
    return beam.rays * float(np.mean((np.abs(aside) < size[1] / 2) & (height > 0) & (height < size[2])))
