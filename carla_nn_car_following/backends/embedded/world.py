"""The embedded backend: a batch of egos, their roads and their traffic."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...config import MAX_SPEED
from ...radar import radar_of
from ...scenario.case import Case
from ...scenario.road import RAIL_OFFSET, CentreLine, Roads, centre_line
from ...scenario.traffic import Bodies, Traffic
from ...seeding import table_offsets
from ...signals import Array, Command, Observation, Poses, Truth
from ...vehicle import EGO_HEIGHT, EGO_LENGTH, EGO_WIDTH, MAX_STEER, WHEELBASE
from ..radar_faults import RadarFaults
from ..truth import own_lane_centre, touching, true_lead
from .plant import Plant
from .radar_sensor import Boxes, Carrier, RadarSensor

STANDARD_RECESS, MAX_RECESS = 0.25, 0.4  # m from a vehicle's box to its reflecting surface
OVERHEAD_SIZES = {"bridge": (10.0, 30.0, 1.5), "sign": (0.3, 5.0, 2.0)}  # m along, across and up


class EmbeddedBackend:
    """The cases must share one `Case.setup`. `routes` replace the roads of their scenarios."""

    name = "embedded"

    def __init__(
        self, cases: Sequence[Case], with_radar: bool = True, routes: Sequence[CentreLine] | None = None
    ) -> None:
        params, scenarios, count = cases[0].params, [case.scenario for case in cases], len(cases)
        needed = max(scenario.duration for scenario in scenarios) * MAX_SPEED + 2000
        lines = {road: centre_line(road, needed) for road in {scenario.road for scenario in scenarios}}
        self.roads = Roads(routes or [lines[scenario.road] for scenario in scenarios])
        self._dt, self._ticks = params.dt, 0
        self._traffic = Traffic(scenarios, params.dt)
        self._plant = Plant(params, count)
        s, d, turn, accel = np.zeros((4, count, 1))
        speed = np.array([[scenario.ego.speed] for scenario in scenarios], dtype=float)
        self._ego = Bodies(
            s, d, turn, speed, accel, np.tile([EGO_LENGTH, EGO_WIDTH, EGO_HEIGHT], (count, 1, 1))
        )
        self._yaw_rate = np.zeros(count)
        self._command = Command(np.zeros(count), np.zeros(count))
        self._rails = np.array([RAIL_OFFSET if each.road.guard_rails else np.inf for each in scenarios])
        self._sensor = RadarSensor(radar_of(params), cases) if with_radar else None
        self._faults = RadarFaults(cases)
        self._recess = _recesses(cases, self._traffic.bodies.s.shape[1])
        self._overhead = _overhead_boxes(cases, self.roads)
        self._locate()

    def sense(self) -> tuple[Observation, Truth]:
        ego = self._ego
        speed, accel, grade = ego.speed[:, 0], ego.accel[:, 0], self._grade[:, 0]
        pitch = self._plant.pitch(accel, grade)
        road = self.roads.view(ego.s[:, 0], self._ego_pose)
        frame = None
        if self._sensor:
            car = Carrier(self._ego_pose, pitch, grade, speed, self._yaw_rate)
            frame = self._faults.apply(self._sensor.measure(self._ticks, car, road, self._boxes()))
        return Observation(
            frame, speed, accel, pitch, self._yaw_rate, road.lane(own_lane_centre(ego))
        ), self._truth()

    def apply(self, command: Command) -> None:
        self._command = command

    def tick(self) -> None:
        """A kinematic bicycle in road coordinates."""
        ego, dt = self._ego, self._dt
        self._traffic.step(ego)
        speed = self._plant.next_speed(self._command.pedal, ego.speed[:, 0], self._grade[:, 0])[:, None]
        travelled = (ego.speed + speed) * (dt / 2)
        path_curvature = np.tan(self._command.steer * MAX_STEER)[:, None] / WHEELBASE
        road_curvature = self._curvature[:, :1]
        along = travelled * np.cos(ego.turn) / np.maximum(1 - road_curvature * ego.d, 0.1)
        turn = ego.turn + travelled * path_curvature - along * road_curvature
        d = ego.d + travelled * np.sin((ego.turn + turn) / 2)
        self._ego = Bodies(ego.s + along, d, turn, speed, (speed - ego.speed) / dt, ego.size)
        self._yaw_rate = (speed * path_curvature)[:, 0]
        self._ticks += 1
        self._locate()

    def close(self) -> None:
        """Nothing outlives this object."""

    def _locate(self) -> None:
        ego, others = self._ego, self._traffic.bodies
        poses, self._curvature, self._grade = self.roads.locate(
            np.concatenate([ego.s, others.s], axis=1),
            np.concatenate([ego.d, others.d], axis=1),
            np.concatenate([ego.turn, others.turn], axis=1),
        )
        self._ego_pose, self._other_poses = (
            Poses(poses.x[:, which], poses.y[:, which], poses.z[:, which], poses.yaw[:, which])
            for which in (0, slice(1, None))
        )

    def _truth(self) -> Truth:
        ego, others = self._ego, self._traffic.bodies
        touches = touching(ego, others)
        on_rail = np.abs(ego.d[:, 0]) + EGO_WIDTH / 2 > self._rails
        relative = np.hypot(others.speed - ego.speed, self._traffic.lateral_speed)
        impact = np.maximum((relative * touches).max(axis=1), ego.speed[:, 0] * on_rail)
        collision = touches.any(axis=1) | on_rail
        return Truth(
            *true_lead(ego, others), collision, impact, self._ego_pose, self._other_poses, others.size
        )

    def _boxes(self) -> Boxes:
        others, poses, grade = self._traffic.bodies, self._other_poses, self._grade[:, 1:]
        heading = poses.yaw - others.turn
        cos, sin = np.cos(heading), np.sin(heading)
        along, across = others.speed * (1 - self._curvature[:, 1:] * others.d), self._traffic.lateral_speed
        velocity = np.array([along * cos - across * sin, along * sin + across * cos, others.speed * grade])
        vehicles = Boxes(poses, grade, others.size, velocity.transpose(1, 2, 0), self._recess)
        return _side_by_side(vehicles, self._overhead) if self._overhead else vehicles


def _recesses(cases: Sequence[Case], columns: int) -> Array:
    """A first vehicle that is a car is the standard lead; the others draw theirs from the seed."""
    seeds = np.array([case.params.seed for case in cases])
    recess = (
        np.column_stack([table_offsets(seeds, -2 - column)[0] for column in range(columns)])
        / 2**16
        * MAX_RECESS
    )
    recess[[bool(c.scenario.vehicles) and c.scenario.vehicles[0].type == "car" for c in cases], 0] = (
        STANDARD_RECESS
    )
    return recess


def _overhead_boxes(cases: Sequence[Case], roads: Roads) -> Boxes | None:
    columns = max(len(case.scenario.road.overhead) for case in cases)
    if not columns:
        return None
    table = np.zeros((len(cases), columns, 5))
    for row, case in enumerate(cases):
        for column, thing in enumerate(case.scenario.road.overhead):
            table[row, column] = thing.at, thing.height, *OVERHEAD_SIZES[thing.type]
    zero, size = np.zeros(table.shape[:2]), table[..., 2:]
    below, _, grade = roads.locate(table[..., 0], zero)
    return Boxes(
        Poses(below.x, below.y, below.z + table[..., 1], below.yaw), grade, size, np.zeros_like(size), zero
    )


def _side_by_side(first: Boxes, second: Boxes) -> Boxes:
    def joined(one: object, other: object, names: str) -> list[Array]:
        return [np.concatenate([getattr(one, name), getattr(other, name)], axis=1) for name in names.split()]

    poses = Poses(*joined(first.poses, second.poses, "x y z yaw"))
    return Boxes(poses, *joined(first, second, "grade size velocity recess"))
