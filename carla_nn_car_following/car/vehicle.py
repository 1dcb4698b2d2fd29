"""How a vehicle answers its pedals: one small formula, and its inverse."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, replace
from pathlib import Path

import numpy as np

from ..signals import Array
from ..support.declared import build, declare
from ..support.errors import InputError, error_prefix, unknown
from ..support.files import read_yaml

# Every ego has the body of CARLA's Tesla Model 3.
EGO_LENGTH, EGO_WIDTH, EGO_HEIGHT = 4.792, 2.163, 1.488  # m
WHEELBASE = 3.0  # m
MAX_STEER = float(np.radians(70.0))

BOOST_FROM = 0.8  # CARLA's pedal maps end here; the full-throttle run shows a steeper last part


@dataclass(frozen=True)
class Reflection:
    """What the radar sees of one type of road user, as `--mode calibrate` measured it."""

    type: str = declare(MISSING, "as in a scenario: car, van, truck, ...")
    depth: float = declare(MISSING, "how far behind its box it reflects", "m", (-0.5, 3))
    share: float = declare(1.0, "of the rays that meet its box, those that return", "", (0.01, 1))


@dataclass(frozen=True)
class Vehicle:
    """Steady acceleration on a level road. The defaults are the fit to CARLA's Model 3.

    With s = tanh(v / drag_speed):
    a = throttle * (drive + drag_relief * s) + boost * max(throttle - 0.8, 0) - drag * s
        - braking * brake - rolling - aero * v²
    """

    name: str = declare("model3", "the vehicle's name in results")
    drive: float = declare(
        3.85, "acceleration at full throttle from rest, without the boost", "m/s²", (0.1, 30)
    )
    boost: float = declare(14.0, "extra acceleration for each unit of throttle above 0.8", "m/s²", (0, 100))
    drag: float = declare(5.13, "engine braking at high speed", "m/s²", (0, 20))
    drag_speed: float = declare(12.0, "speed over which engine braking builds up", "m/s", (0.5, 100))
    drag_relief: float = declare(4.91, "engine braking that full throttle removes", "m/s²", (0, 30))
    braking: float = declare(5.3, "deceleration at full brake, before the grip limits it", "m/s²", (0.5, 40))
    grip: float = declare(8.0, "highest acceleration that the tyres carry on a dry road", "m/s²", (1, 15))
    power: float = declare(110.0, "limit on acceleration times speed", "W/kg", (5, 2000))
    rolling: float = declare(0.0, "rolling resistance", "m/s²", (0, 2))
    aero: float = declare(0.00022, "air drag divided by the square of the speed", "1/m", (0, 0.01))
    delay: float = declare(0.0, "dead time of the pedals, beyond one tick", "s", (0, 1))
    lag: float = declare(0.1, "time constant of the pedals", "s", (0, 2))
    reflections: tuple[Reflection, ...] = ()  # for the embedded radar

    def at(self, speed: Array) -> PedalMap:
        return PedalMap(self, speed)

    def acceleration(self, pedal: Array, speed: Array) -> Array:
        return self.at(speed).acceleration(pedal)

    def pedal_for(self, acceleration: Array | float, speed: Array) -> Array:
        return self.at(speed).pedal_for(acceleration)

    def hold(self, speed: Array) -> Array:
        """The throttle that holds a speed."""
        return self.pedal_for(0.0, speed)


class PedalMap:
    """A vehicle's formula at one speed. It saves time when the formula is used several times in a tick."""

    def __init__(self, vehicle: Vehicle, speed: Array) -> None:
        saturation = np.tanh(speed / vehicle.drag_speed)
        self._vehicle, self._speed, self._drag = vehicle, speed, vehicle.drag * saturation
        self._gain = vehicle.drive + vehicle.drag_relief * saturation
        self._resistance = vehicle.rolling + vehicle.aero * speed * speed
        self._losses = self._drag + self._resistance

    @property
    def coasting(self) -> Array:
        return np.maximum(-self._losses, -self._vehicle.grip)

    def acceleration(self, pedal: Array) -> Array:
        vehicle, throttle = self._vehicle, np.maximum(pedal, 0.0)
        at_wheels = throttle * self._gain - self._drag + vehicle.braking * (pedal - throttle)
        if np.count_nonzero(pedal > BOOST_FROM):
            at_wheels += vehicle.boost * np.maximum(pedal - BOOST_FROM, 0.0)
        at_wheels = np.minimum(at_wheels, vehicle.power / np.maximum(self._speed, 1.0))
        return np.maximum(at_wheels - self._resistance, -vehicle.grip)

    def pedal_for(self, acceleration: Array | float) -> Array:
        """The signed pedal that gives an acceleration, as far as the pedals reach."""
        boost, over_coasting = self._vehicle.boost, acceleration + self._losses
        pedal = over_coasting / np.where(over_coasting >= 0, self._gain, self._vehicle.braking)
        if np.count_nonzero(boosted := pedal > BOOST_FROM):
            with_boost = (over_coasting + boost * BOOST_FROM) / (self._gain + boost)
            pedal = np.where(boosted, np.minimum(with_boost, 1.0), pedal)
        return np.maximum(pedal, -1.0)


VEHICLES = {
    "model3": Vehicle(),
    "sedan": Vehicle(
        name="sedan",
        drive=3.8,
        boost=0.0,
        drag=0.3,
        drag_speed=8.0,
        drag_relief=0.3,
        braking=8.5,
        grip=8.5,
        power=75.0,
        rolling=0.1,
        aero=0.00028,
        delay=0.1,
        lag=0.3,
    ),
}


def load_vehicle(name_or_file: str) -> Vehicle:
    if name_or_file.lower() in VEHICLES:
        return VEHICLES[name_or_file.lower()]
    path = Path(name_or_file)
    if not path.suffix and not path.is_file():
        raise unknown("vehicle", name_or_file, VEHICLES)
    document = read_yaml(path)
    with error_prefix(path):
        named = {"name": path.stem, **document} if isinstance(document, dict) else document
        return build(Vehicle, named, reflections=_reflections)


def _reflections(listed: object) -> tuple[Reflection, ...]:
    if not isinstance(listed, list):
        raise InputError("'reflections' must be a list, such as [{type: van, depth: 0.3, share: 0.9}].")
    found = [build(Reflection, each) for each in listed]
    by_type = {each.type.lower(): replace(each, type=each.type.lower()) for each in found}
    if len(by_type) < len(found):
        raise InputError("'reflections' names a type twice.")
    return tuple(by_type.values())


class Actuator:
    """The dead time and lag between asking for an acceleration and getting it."""

    def __init__(self, delay: float, lag: float, dt: float, episodes: int) -> None:
        self._waiting = [np.zeros(episodes)] * round(delay / dt)
        self._blend = 1.0 - np.exp(-dt / lag) if lag > 0 else 1.0
        self._output = np.zeros(episodes)

    def restart(self, rows: Array) -> None:
        self._output, *self._waiting = (each.copy() for each in (self._output, *self._waiting))
        for each in (self._output, *self._waiting):
            each[rows] = 0.0

    def step(self, asked: Array) -> Array:
        self._waiting.append(asked)
        self._output = self._output + self._blend * (self._waiting.pop(0) - self._output)
        return self._output
