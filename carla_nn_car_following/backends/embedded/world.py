"""The embedded backend: a batch of egos, their roads and their traffic."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from ...car.radar import radar_of
from ...car.vehicle import EGO_HEIGHT, EGO_LENGTH, EGO_WIDTH, MAX_STEER, WHEELBASE
from ...config import MAX_SPEED
from ...scenario.case import Case
from ...scenario.model import Scenario
from ...scenario.road import Bodies, CentreLine, Roads, centre_line
from ...scenario.traffic import Traffic
from ...signals import Array, Command, Observation, Poses, Truth
from ..radar_faults import RadarFaults
from ..truth import own_lane_centre, touching, true_lead
from .plant import Plant
from .radar_sensor import RadarSensor
from .reflectors import Reflectors


class EmbeddedBackend:
    """The cases must share one `Case.setup`. `routes` replace the roads of their scenarios."""

    name = "embedded"

    def __init__(self, cases: Sequence[Case], with_radar: bool, routes: Sequence[CentreLine] | None) -> None:
        params, scenarios, count = cases[0].params, [case.scenario for case in cases], len(cases)
        self.roads = Roads(routes or _centre_lines(scenarios))
        self._dt, self._ticks = params.dt, np.zeros(count, dtype=np.int64)
        self._traffic = Traffic(scenarios, params.dt, self.roads)
        self._plant = Plant(params, count)
        s, d, turn, speed, accel = np.zeros((5, count, 1))
        size = np.full((count, 1, 3), [EGO_LENGTH, EGO_WIDTH, EGO_HEIGHT], order="F")
        self._ego, self._yaw_rate = Bodies(s, d, turn, speed, accel, size), np.zeros(count)
        self._command = Command(np.zeros(count), np.zeros(count))
        self._lane_width = np.zeros(count)
        self._room = np.zeros((2, count))  # the d at which the ego touches the left and the right rail
        self._sensor = RadarSensor(radar_of(params), count) if with_radar else None
        if self._sensor:
            self._faults, self._reflectors = RadarFaults(cases), Reflectors(cases)
        self.active = np.ones(count, dtype=bool)  # False once an episode has ended; it then gets no rays
        self.can_restart = not routes
        self._begin(np.arange(count), cases)

    def restart(self, rows: Array, cases: Sequence[Case]) -> None:
        """Between `tick` and `sense`: these rows begin new cases of the same setup, on their own roads."""
        scenarios = [case.scenario for case in cases]
        self.roads.restart(rows, _centre_lines(scenarios))
        self._traffic.restart(rows, scenarios)
        if self._sensor:
            self._faults.restart(rows, cases)
        self._begin(rows, cases)

    def _begin(self, rows: Array, cases: Sequence[Case]) -> None:
        ego, roads = self._ego, [case.scenario.road for case in cases]
        for state in (ego.s, ego.d, ego.turn, ego.accel, self._yaw_rate, self._ticks):
            state[rows] = 0
        ego.speed[rows, 0] = [case.scenario.ego.speed for case in cases]
        self._lane_width[rows] = [road.lane_width for road in roads]
        rails = np.array([road.rails if road.guard_rails else (np.inf, -np.inf) for road in roads])
        self._room[:, rows] = (rails + [-EGO_WIDTH / 2, EGO_WIDTH / 2]).T
        self._plant.restart(rows, [case.params for case in cases])
        if self._sensor:
            self._sensor.restart(rows, cases)
            self._reflectors.restart(rows, cases, self._traffic, self.roads)
        self._locate()

    def sense(self) -> tuple[Observation, Truth]:
        ego = self._ego
        speed, accel, grade = ego.speed[:, 0], ego.accel[:, 0], self._grade[:, 0]
        pitch = self._plant.pitch(accel, grade)
        road = self.roads.view(ego.s[:, 0], self._ego_pose)
        frame, radar_hits = None, None
        if self._sensor:
            pose = self._ego_pose
            car = np.array([pose.x, pose.y, pose.z, pose.yaw, pitch, speed, grade, self._yaw_rate, road.s])
            boxes = self._reflectors.at(
                self._traffic, self._other_poses, self._curvature[:, 1:], self._grade[:, 1:]
            )
            frame, met = self._sensor.measure(self._ticks, self.active, car, road, boxes)
            frame, radar_hits = self._faults.apply(frame), met[:, : self._traffic.bodies.s.shape[1]]
        lane = road.lane(own_lane_centre(ego, self._lane_width))
        return Observation(frame, speed, accel, pitch, self._yaw_rate, lane), self._truth(radar_hits)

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
        """There is nothing to clean up."""

    def _locate(self) -> None:
        ego, others = self._ego, self._traffic.bodies
        pairs = (ego.s, others.s), (ego.d, others.d), (ego.turn, others.turn)
        s, d, turn = (np.concatenate([own.T, theirs.T]).T for own, theirs in pairs)  # in Fortran order
        poses, self._curvature, self._grade = self.roads.locate(s, d, turn)
        self._ego_pose = Poses(poses.x[:, 0], poses.y[:, 0], poses.z[:, 0], poses.yaw[:, 0])
        self._other_poses = Poses(poses.x[:, 1:], poses.y[:, 1:], poses.z[:, 1:], poses.yaw[:, 1:])

    def _truth(self, radar_hits: Array | None) -> Truth:
        ego, others, traffic = self._ego, self._traffic.bodies, self._traffic
        touches = touching(ego, others)
        on_rail = (ego.d[:, 0] > self._room[0]) | (ego.d[:, 0] < self._room[1])
        collision, impact = touches.any(axis=1) | on_rail, np.zeros(len(on_rail))
        if np.count_nonzero(collision):
            relative = np.hypot(others.speed - ego.speed, traffic.lateral_speed)
            impact = np.maximum((relative * touches).max(axis=1), ego.speed[:, 0] * on_rail)
        leads = true_lead(ego, others, self._lane_width)
        places = self._ego_pose, self._other_poses, others.size
        return Truth(*leads, collision, impact, *places, traffic.settled, traffic.uneventful, radar_hits)


def _centre_lines(scenarios: Sequence[Scenario]) -> list[CentreLine]:
    needed = max(scenario.duration for scenario in scenarios) * MAX_SPEED + 2000
    line_of = cache(partial(centre_line, needed=needed))  # equal roads share one line
    return [line_of(scenario.road) for scenario in scenarios]
