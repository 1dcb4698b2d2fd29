"""The road users in CARLA: reading them in road coordinates, and driving those that have a script."""

from collections.abc import Sequence
from dataclasses import replace

import carla
import numpy as np

from ...car.vehicle import VEHICLES
from ...scenario.model import Actor, Scenario
from ...scenario.road import Bodies, CentreLine, Roads
from ...scenario.traffic import Traffic
from ...signals import LANE_STATIONS, LANE_WIDTH, Array, Poses
from . import axes
from .cars import actuator_of, facing_of

NO_ACTOR = 0  # no actor has this id
SEARCH_RANGE = -60, int(LANE_STATIONS[-1])  # m from the ego in which a vehicle with no script is looked for
OFF_ROUTE = 2.5 * LANE_WIDTH, 3.0  # m aside and above; farther away it is on another road
CATCH_UP = 2.0, 1.0  # 1/s and at most m/s: speed added for each metre that a car is behind its script
LATERAL_BANDWIDTH = 2.0  # rad/s
SNAP_SPEED = 5.0  # m/s; below about this speed, CARLA's brake stops a car at once
WHEELBASE_SHARE = 0.65  # of a vehicle's length


def columns(bodies: Bodies, which: slice) -> Bodies:
    return Bodies(*(values[:, which] for values in vars(bodies).values()))


class RoadUsers:
    """The ego, then the scripted vehicles, then all others: background traffic and other clients' cars."""

    def __init__(
        self, line: CentreLine, cars: Sequence[carla.Actor], scripted: Sequence[Actor], known_s: Array
    ) -> None:
        self._line, self._roads = line, Roads([line])
        self.ids, boxes = [car.id for car in cars], [car.bounding_box for car in cars]
        if len(cars) == 1:  # `Truth` needs at least one other vehicle, so add an empty one
            self.ids.append(NO_ACTOR)
            boxes.append(carla.BoundingBox())
        self.sizes = np.array([(2 * box.extent.x, 2 * box.extent.y, 2 * box.extent.z) for box in boxes])
        self.middle = np.array([0.0, *(box.location.x for box in boxes[1:])])  # m ahead of the actor's origin
        self._origin_height = np.array([box.extent.z - box.location.z for box in boxes])  # m
        # As on the embedded simulator, a crossing body is not turned: its length and width are swapped.
        self._crosses, self._walks = np.zeros((2, len(self.ids)), bool)
        self._crosses[1 : len(scripted) + 1] = [actor.crosses for actor in scripted]
        self._walks[1 : len(scripted) + 1] = [actor.type == "pedestrian" for actor in scripted]
        self.sizes[self._crosses, :2] = self.sizes[self._crosses, 1::-1]
        self._s = np.append(known_s, np.zeros(len(self.ids) - len(known_s)))
        self._unscripted = slice(len(known_s), None)

    def read(self, snapshot: carla.WorldSnapshot) -> None:
        motion = self.motion = axes.actor_states(snapshot, self.ids)
        x, y, z = (motion.position + motion.forward * self.middle[:, None]).T
        z, yaw = z - self._origin_height * self._walks, motion.yaw - self._crosses * np.pi / 2
        self.poses = Poses(x[None], y[None], z[None], yaw[None])
        if len(x[self._unscripted]):
            self._s[self._unscripted] = self._nearest_metre(x[self._unscripted], y[self._unscripted])
        s, d = self._s[None], np.zeros((1, len(x)))
        for _ in range(2):  # Newton's method, from the last known place: a route may cross itself
            centre, curvature, _ = self._roads.locate(s, 0 * d)
            cos, sin = np.cos(centre.yaw), np.sin(centre.yaw)
            d = (y - centre.y) * cos - (x - centre.x) * sin
            along_error = (x - centre.x) * cos + (y - centre.y) * sin
            s = s + along_error / np.maximum(1 - curvature * d, 0.5)
        self._s, self.curvature, self.road_height = s[0], curvature[0], centre.z[0]
        self.road_heading = centre.yaw[0]

        def along_road(vectors: Array) -> Array:
            return vectors[:, 0] * cos + vectors[:, 1] * sin

        self.lateral_speed = (motion.velocity[:, 1] * cos - motion.velocity[:, 0] * sin)[0]
        near = (np.hypot(d, along_error) < OFF_ROUTE[0]) | (np.arange(len(x)) < self._unscripted.start)
        near &= motion.alive & (np.abs(z - centre.z) < OFF_ROUTE[1])
        near[:, 0] = True
        turn = np.arcsin(np.sin(yaw - centre.yaw) * np.sign(np.cos(yaw - centre.yaw))) * ~self._walks
        speed = along_road(motion.velocity) / np.cos(motion.pitch)
        self.bodies = Bodies(s, d, turn, speed, along_road(motion.acceleration), self.sizes * near[..., None])

    def _nearest_metre(self, x: Array, y: Array) -> Array:
        last = len(self._line.points) - 1
        first, end = (
            min(max(int(self._s[0]) + offset - self._line.start, 0), last) for offset in SEARCH_RANGE
        )
        points = self._line.points[first : end + 1]
        apart = (x[:, None] - points[:, 0]) ** 2 + (y[:, None] - points[:, 1]) ** 2
        return apart.argmin(axis=1) + first + self._line.start


class ScriptFollower:
    """Keeps real cars on their scripts: steered by their wheels, with their speed set anew on every tick.

    Pedals alone cannot follow a speed profile, since we have no model of these engines. A teleported car
    would show no Doppler. Pedestrians and crossing vehicles are given a velocity, and are not steered.
    """

    def __init__(self, scenario: Scenario, cars: Sequence[carla.Actor], dt: float, roads: Roads) -> None:
        actors, extents = scenario.vehicles, [car.bounding_box.extent for car in cars]
        as_built = [
            replace(actor, length=2 * extent.x, width=2 * extent.y)
            for actor, extent in zip(actors, extents, strict=True)
        ]
        self.traffic = Traffic([replace(scenario, vehicles=tuple(as_built))], dt, roads)
        self.actuators = [actuator_of(car) for car in cars]
        self._dt, self._used = dt, slice(len(cars))
        self._facing = np.where(np.cos([facing_of(actor) for actor in actors]) < 0, -1.0, 1.0)
        self._steered = np.array([not each.crosses and each.type != "pedestrian" for each in actors], bool)

    @property
    def planned(self) -> Bodies:
        return columns(self.traffic.bodies, self._used)

    def advance(self, road_users: RoadUsers) -> list[object]:
        """Advance the scripts by one tick. Returns the commands that make the cars follow them."""
        traffic, own = self.traffic, slice(1, len(self.actuators) + 1)
        before, drift_before = self.planned, traffic.lateral_speed[0, self._used]
        along = traffic.along_speed[0, self._used]
        traffic.step(columns(road_users.bodies, slice(1)))
        after, drift = self.planned, traffic.lateral_speed[0, self._used]
        actual, motion = columns(road_users.bodies, own), road_users.motion

        gain, limit = CATCH_UP
        moving = ((before.speed != 0) | (after.speed != 0))[0]
        along = moving * (along + np.clip(gain * (before.s - actual.s)[0], -limit, limit))
        along *= 1 - road_users.curvature[own] * actual.d[0]  # the inside of a bend is shorter
        speed = self._facing * along / np.maximum(np.cos(actual.turn[0]), 0.5) / np.cos(motion.pitch[own])
        velocity = motion.velocity[own] + (speed - motion.speed[own])[:, None] * motion.forward[own]

        wheelbase, pace = WHEELBASE_SHARE * actual.size[0, :, 0].clip(1.0), np.maximum(abs(speed), 2.0)
        bandwidth = np.minimum(pace / (2 * wheelbase), LATERAL_BANDWIDTH)  # or a slow car would oscillate
        off_line = (before.d - actual.d)[0]
        sideways = (
            (drift - drift_before) / self._dt
            + 2 * bandwidth * (drift_before - road_users.lateral_speed[own])
            + bandwidth**2 * off_line
        )
        angle = np.arctan(self._facing * wheelbase * (road_users.curvature[own] + sideways / pace**2))

        across = (drift != 0) * (drift + np.clip(gain * off_line, -limit, limit))
        free = (along + 1j * across) * np.exp(1j * road_users.road_heading[own])
        unsteered = ~self._steered
        velocity[unsteered, :2] = np.column_stack([free.real, free.imag])[unsteered]
        speed, moving = np.where(unsteered, abs(free), speed), np.where(unsteered, free != 0, moving)
        pedal = np.where(moving, VEHICLES["model3"].pedal_for(self._facing * after.accel[0], abs(speed)), -1)
        pedal = np.where(moving & (abs(speed) < SNAP_SPEED), np.maximum(pedal, 0.0), pedal)
        states = zip(self.actuators, velocity, pedal, angle * self._steered, strict=True)
        return [command for actuator, *state in states for command in actuator.commands(*state)]
