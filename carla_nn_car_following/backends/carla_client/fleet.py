"""The vehicles in CARLA as bodies in road coordinates, and the driving of those that have a script."""

from collections.abc import Sequence
from dataclasses import replace

import carla
import numpy as np

from ...scenario.model import Scenario
from ...scenario.road import LANE_STATIONS, CentreLine, Roads
from ...scenario.traffic import Bodies, Traffic
from ...signals import LANE_WIDTH, Array, Poses
from ...vehicle import VEHICLES
from . import axes
from .cars import Wheels

__all__ = ["Fleet", "Scripts", "columns", "pushed"]

NOBODY = 0  # no actor has this id
SEARCH = -60, int(LANE_STATIONS[-1])  # m from the ego in which a vehicle with no script is looked for
OFF_ROUTE = 2.5 * LANE_WIDTH, 3.0  # m aside and above; farther away it is on another road
CATCH_UP = 2.0, 1.0  # 1/s and at most m/s: speed added for each metre that a car is behind its script
LATERAL_BANDWIDTH = 2.0  # rad/s
WHEELBASE_SHARE = 0.65  # of a vehicle's length


def columns(bodies: Bodies, which: slice) -> Bodies:
    return Bodies(*(values[:, which] for values in vars(bodies).values()))


def pushed(car: carla.Vehicle, velocity: Array) -> carla.command.ApplyTargetVelocity:
    return carla.command.ApplyTargetVelocity(car.id, axes.vector(*velocity))


class Fleet:
    """The ego, then the scripted vehicles, then all others: background traffic and other clients' cars."""

    def __init__(self, line: CentreLine, cars: Sequence[carla.Vehicle], known_s: Array) -> None:
        self._line, self._roads = line, Roads([line])
        self.ids = [car.id for car in cars] + [NOBODY] * (len(cars) == 1)  # truth needs a column
        boxes = [car.bounding_box for car in cars] + [carla.BoundingBox()] * (len(cars) == 1)
        self.sizes = np.array([(2 * box.extent.x, 2 * box.extent.y, 2 * box.extent.z) for box in boxes])
        self.middle = np.array([0.0, *(box.location.x for box in boxes[1:])])  # m ahead of the actor's origin
        self._s = np.append(known_s, np.zeros(len(self.ids) - len(known_s)))
        self._strangers = slice(len(known_s), None)

    def read(self, snapshot: carla.WorldSnapshot) -> None:
        motion = self.motion = axes.motion_of(snapshot, self.ids)
        x, y, z = (motion.position + motion.forward * self.middle[:, None]).T
        self.poses = Poses(x[None], y[None], z[None], motion.yaw[None])
        if len(x[self._strangers]):
            self._s[self._strangers] = self._nearest_metre(x[self._strangers], y[self._strangers])
        s, d = self._s[None], np.zeros((1, len(x)))
        for _ in range(2):  # Newton's method, from the last known place: a route may cross itself
            centre, curvature, _ = self._roads.locate(s, 0 * d)
            cos, sin = np.cos(centre.yaw), np.sin(centre.yaw)
            d = (y - centre.y) * cos - (x - centre.x) * sin
            short = (x - centre.x) * cos + (y - centre.y) * sin
            s = s + short / np.maximum(1 - curvature * d, 0.5)
        self._s, self.curvature, self.road_height = s[0], curvature[0], centre.z[0]

        def along_road(vectors: Array) -> Array:
            return vectors[:, 0] * cos + vectors[:, 1] * sin

        self.lateral_speed = (motion.velocity[:, 1] * cos - motion.velocity[:, 0] * sin)[0]
        near = motion.alive & (np.hypot(d, short) < OFF_ROUTE[0]) & (np.abs(z - centre.z) < OFF_ROUTE[1])
        near[:, 0] = True
        turn = np.arcsin(np.sin(motion.yaw - centre.yaw) * np.sign(np.cos(motion.yaw - centre.yaw)))
        speed = along_road(motion.velocity) / np.cos(motion.pitch)
        self.bodies = Bodies(s, d, turn, speed, along_road(motion.acceleration), self.sizes * near[..., None])

    def _nearest_metre(self, x: Array, y: Array) -> Array:
        last = len(self._line.points) - 1
        first, end = (min(max(int(self._s[0]) + offset - self._line.start, 0), last) for offset in SEARCH)
        points = self._line.points[first : end + 1]
        apart = (x[:, None] - points[:, 0]) ** 2 + (y[:, None] - points[:, 1]) ** 2
        return apart.argmin(axis=1) + first + self._line.start


class Scripts:
    """Keeps real cars on their scripts: steered by their wheels, with their speed set anew on every tick.

    Pedals alone cannot hold a profile on engines that nobody has measured, and a teleported car has no
    speed for the radar to read.
    """

    def __init__(self, scenario: Scenario, cars: Sequence[carla.Vehicle], dt: float) -> None:
        self._cars, self._dt = cars, dt
        self._wheels = [Wheels(car.get_physics_control()) for car in cars]
        extents = [car.bounding_box.extent for car in cars]
        as_built = [
            replace(actor, length=2 * extent.x, width=2 * extent.y)
            for actor, extent in zip(scenario.vehicles, extents, strict=True)
        ]
        self._traffic = Traffic([replace(scenario, vehicles=tuple(as_built))], dt)
        self._used = slice(len(cars))
        self.facing = np.array([-1.0 if actor.speed < 0 else 1.0 for actor in scenario.vehicles])

    @property
    def planned(self) -> Bodies:
        return columns(self._traffic.bodies, self._used)

    def advance(self, fleet: Fleet) -> list[object]:
        """Move the scripts on by a tick. Returns the commands that take the cars along."""
        before, drift_before = self.planned, self._traffic.lateral_speed[0, self._used]
        self._traffic.step(columns(fleet.bodies, slice(1)))
        after, drift = self.planned, self._traffic.lateral_speed[0, self._used]
        own = slice(1, len(self._cars) + 1)
        actual, motion = columns(fleet.bodies, own), fleet.motion

        gain, limit = CATCH_UP
        moving = (before.speed != 0) | (after.speed != 0)
        along = (moving * (before.speed + np.clip(gain * (before.s - actual.s), -limit, limit)))[0]
        along *= 1 - fleet.curvature[own] * actual.d[0]  # the inside of a bend is shorter
        speed = self.facing * along / np.maximum(np.cos(actual.turn[0]), 0.5) / np.cos(motion.pitch[own])
        velocity = motion.velocity[own] + (speed - motion.speed[own])[:, None] * motion.forward[own]
        pedal = np.where(
            moving[0], VEHICLES["model3"].pedal_for(self.facing * after.accel[0], abs(speed)), -1
        )

        wheelbase, pace = WHEELBASE_SHARE * actual.size[0, :, 0].clip(1.0), np.maximum(abs(speed), 2.0)
        bandwidth = np.minimum(pace / (2 * wheelbase), LATERAL_BANDWIDTH)  # lower when slow, or it shimmies
        sideways = (
            (drift - drift_before) / self._dt
            + 2 * bandwidth * (drift_before - fleet.lateral_speed[own])
            + bandwidth**2 * (before.d - actual.d)[0]
        )
        angle = np.arctan(self.facing * wheelbase * (fleet.curvature[own] + sideways / pace**2))

        commands: list[object] = []
        for index, (car, wheels) in enumerate(zip(self._cars, self._wheels, strict=True)):
            control = wheels.control(pedal[index], angle[index], speed[index])
            commands += [carla.command.ApplyVehicleControl(car.id, control), pushed(car, velocity[index])]
        return commands
