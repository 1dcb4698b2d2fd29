"""Short trials of a server, for the environment check and the drive diagnosis."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ...car.radar import radar_of
from ...car.vehicle import EGO_LENGTH
from ...config import Params
from ...scenario.case import make_case
from ...scenario.model import Actor, Ego, Scenario
from ...signals import Command
from ...support.errors import SimulatorError
from . import axes
from .backend import CarlaBackend
from .cars import SHORTEST_TRIAL, ThrottleTrial, throttle_trial
from .routes import spawn_order, town_name, trace_lane
from .session import SETUP_TIMEOUTS, Session

ROAD_VIEW = 1000  # m
PARKED = Scenario("check", duration=1.0, ego=Ego(0.0, set_speed=0.0), vehicles=(Actor(15.0, 0.0),))


@dataclass(frozen=True)
class SpawnReport:
    town: str
    index: int
    x: float  # in CARLA's own axes, as its tools show them
    y: float
    road_ahead: int  # m, up to ROAD_VIEW
    trial: ThrottleTrial | None  # None if the place is taken


def server_version(params: Params) -> str:
    with Session(params) as session:
        return str(session.version)


def try_spawn_points(params: Params, duration: float) -> Generator[SpawnReport, None, None]:
    """Full throttle from each spawn point in turn. Close the iterator if you stop early."""
    with Session(params) as session:
        session.take_over(params.town, params.rendering)
        for index, start in spawn_order(session.map, params.spawn_index):
            with session.longer_timeout(SETUP_TIMEOUTS):
                trial = throttle_trial(session, np.array(axes.place_of(start)), duration)
            road_ahead = min(len(trace_lane(session.map, start, 0, ROAD_VIEW).points) - 1, ROAD_VIEW)
            yield SpawnReport(
                town_name(session.map.name), index, start.location.x, start.location.y, road_ahead, trial
            )


def try_driving(params: Params) -> str:
    """What was seen, or a SimulatorError."""
    with closing(try_spawn_points(params, SHORTEST_TRIAL)) as reports:
        for report in reports:
            if report.trial and report.trial.moved:
                return (
                    f"{report.town} at {params.host or '127.0.0.1'}:{params.port}; from spawn point "
                    f"{report.index} a car drove {report.trial.distance:.1f} m in {SHORTEST_TRIAL} s"
                )
    raise SimulatorError("no car could leave any spawn point. Restart CARLA, or try another --town.")


def try_sensors(params: Params) -> str:
    """What radar and camera make of a parked car, or a SimulatorError."""
    sensors = "camera" if params.rendering else ""
    plain = {"traffic": 0, "initial_speed": None, "lead_distance": None, "duration": None, "v_set": None}
    case = make_case(PARKED, params.updated(sensors=sensors, **plain))
    expected = PARKED.vehicles[0].clearance + EGO_LENGTH / 2 - radar_of(params).mount.x
    on_car = 0
    with closing(CarlaBackend(case)) as backend:
        for _ in range(case.ticks):
            now, _ = backend.sense()
            assert now.radar is not None
            on_car += int((now.radar.valid & (np.abs(now.radar.depth - expected) < 1.5)).sum())
            backend.apply(Command(-np.ones(1), np.zeros(1)))
            backend.tick()
    if on_car < case.ticks:
        raise SimulatorError(
            "the radar does not see a car 15 m ahead. Try another --spawn-index, or restart CARLA."
        )
    seen = f"{on_car / case.ticks:.0f} returns a tick on a car 15 m ahead"
    if not sensors:
        return f"{seen}; camera not tried (--no-rendering)"
    picture = now.sensors["camera"][0]
    if np.ptp(picture) == 0:
        raise SimulatorError("the camera's picture is blank. Start CARLA on a GPU, without -nullrhi.")
    return f"{seen}; a picture of {picture.shape[1]} x {picture.shape[0]}"
