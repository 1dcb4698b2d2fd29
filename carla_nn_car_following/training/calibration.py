"""Measures how a backend's car answers its pedals, and fits the vehicle formula to that."""

from __future__ import annotations

import itertools
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from ..backends.opening import open_backend
from ..car.vehicle import Actuator, Vehicle
from ..config import Params
from ..control.pedals import snaps_to_rest
from ..control.steering import steer_along_lane
from ..scenario.case import make_case
from ..scenario.model import Ego, Scenario
from ..signals import GRAVITY, Array, Command
from ..support.errors import SimulatorError
from .vehicle_fit import fit_vehicle

__all__ = ["SPEEDS", "Measurements", "fit_measurements", "measure"]

SPEEDS = (3.0, 7.0, 12.0, 17.0, 22.0)  # m/s; one run hovers around each
SPEEDING_UP = (1.0, 0.7, 0.9, 0.5, 0.8, 0.6)
SLOWING_DOWN = (-1.0, 0.0, -0.5, 0.15, -0.2, 0.3, -0.75)
HOLD, HOLDS = 0.8, 15  # s for which a pedal is held, and their number in a run
DELAYS, LAGS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4), (0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6)  # s
MIN_SPEED = 0.5  # m/s; a car at rest cannot show its brakes
MAX_LATERAL_ACCEL = 2.0  # m/s²; in a tighter bend the tyres drag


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
        return _rms((predicted - self.accel)[self.usable])

    def distance(self, one: Vehicle, other: Vehicle) -> float:
        """RMS difference in m/s² of two vehicles' steady accelerations, at the pedals and speeds measured."""
        pedal, speed = self.pedal[self.usable], self.speed[self.usable]
        return _rms(one.acceleration(pedal, speed) - other.acceleration(pedal, speed))


def measure(params: Params) -> Measurements:
    plain = params.updated(traffic=0, sensors="", initial_speed=None, duration=None, v_set=None)
    pedal, speed, gravity, usable = np.stack([_hover(plain, around) for around in SPEEDS], axis=-1)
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


def _hover(params: Params, around: float) -> Array:
    """(4, ticks): pedal, speed, the slope's pull, and whether the tick can be used."""
    scenario = Scenario("calibration", HOLD * HOLDS, ego=Ego(around, set_speed=around + 2))
    case, hold = make_case(scenario, params), round(HOLD / params.dt)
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
            usable = speed > MIN_SPEED and abs(speed * now.yaw_rate[0]) < MAX_LATERAL_ACCEL
            table[:, tick] = pedal, speed, GRAVITY * np.sin(np.arctan(now.slope[0])), usable
            backend.apply(Command(np.array([pedal]), steer_along_lane(now)))
            backend.tick()
    return table


def _fit_steady_part(measured: Measurements, vehicle: Vehicle) -> Vehicle:
    """Undo the vehicle's lag and delay, which leaves what was asked for on each tick."""
    late = round(vehicle.delay / measured.dt)
    kept = np.exp(-measured.dt / vehicle.lag) if vehicle.lag else 0.0
    asked = ((measured.accel[1:] - kept * measured.accel[:-1]) / (1 - kept))[late:]
    usable, cause = (measured.usable[1:] & measured.usable[:-1])[late:], slice(1, len(asked) + 1)
    return fit_vehicle(vehicle, measured.pedal[cause][usable], measured.speed[cause][usable], asked[usable])


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
