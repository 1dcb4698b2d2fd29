"""Bringing a scenario to t = 0: a free place, cars that have landed, and engines that are up to speed."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import carla
import numpy as np

from ...car.vehicle import VEHICLES, WHEELBASE
from ...config import Params
from ...scenario.case import Case
from ...scenario.road_tables import Roads
from ...scenario.traffic import Traffic
from ...signals import Array
from ...support.errors import InputError
from . import axes
from .background import Background
from .cars import (
    BLUEPRINTS,
    EGO,
    SHORTEST_TRIAL,
    Wheels,
    engage_gear,
    facing_of,
    places_on,
    set_down,
    settle,
    throttle_trial,
)
from .fleet import Fleet
from .own_road import Plot
from .rig import Rig
from .routes import Needs, Route, needs_of, route_on, routes_for
from .scripts import Scripts
from .session import Session

__all__ = ["Stage", "set_stage"]

log = logging.getLogger(__name__)

ROAD_TRIES = 3  # the server makes a new road solid in the background, so the first car may fall through
RUN_UP = 2.0  # s
ROLLING_TICKS = 4  # radar and IMU take differences of position, so they need three ticks without a jump


@dataclass(frozen=True)
class Stage:
    route: Route
    ego: carla.Vehicle
    wheels: Wheels
    rig: Rig
    scripts: Scripts
    fleet: Fleet


def set_stage(session: Session, case: Case, plot: Plot | None) -> Stage:
    """`plot` is the scenario's own road, if that is what the server has built."""
    params, needs = case.params, needs_of(case, plot)
    routes = _routes(session, case, needs, plot)
    while (cast := _spawn_cast(session, case, route := next(routes))) is None:
        if not plot:
            log.info("spawn point %d is blocked; trying the next", route.spawn_index)
    if not plot:
        route.announce(session.map, needs)

    ego, *scripted = cast
    rig = Rig(session, ego, params)
    _change_weather(session, params)
    if params.friction < 1:
        _lower_grip(session, ego, params.friction)
    background = Background(session, params) if params.traffic else None
    everyone = cast + (background.populate(route, needs, case.scenario.ego.speed) if background else [])
    landed = axes.motion_of(settle(session, everyone), [car.id for car in cast])
    rig.wake()
    engage_gear(session, everyone)

    scripts = Scripts(case.scenario, scripted, params.dt, Roads([route.line]))
    ids = {car.id for car in cast}
    strangers = [car for car in session.world.get_actors().filter("vehicle.*") if car.id not in ids]
    s = np.append(0.0, scripts.planned.s)
    fleet = Fleet(route.line, cast + sorted(strangers, key=lambda car: car.id), case.scenario.vehicles, s)
    stage = Stage(route, ego, Wheels(ego), rig, scripts, fleet)
    rolling = _run_up(session, stage, cast, case, landed)
    if background:
        background.start()
    for _ in range(ROLLING_TICKS):
        session.send(rolling)
        session.tick()
    return stage


def _routes(session: Session, case: Case, needs: Needs, plot: Plot | None) -> Iterator[Route]:
    """It raises InputError when there is no other left."""
    if plot is None:
        yield from routes_for(session.map, needs, case.params.spawn_index, case.params.friction)
        return
    yield from [route_on(session.map, plot)] * ROAD_TRIES
    raise InputError(
        f"CARLA cannot place the vehicles of '{case.scenario.name}': with its sizes they touch each other "
        "or a wall. Leave more room between them."
    )


def _facings(case: Case) -> Array:
    return np.array([0.0, *map(facing_of, case.scenario.vehicles)])


def _spawn_cast(session: Session, case: Case, route: Route) -> list[carla.Vehicle] | None:
    """The ego and the scripted vehicles, at rest. None if the ego is stuck there or a place is taken."""
    actors = case.scenario.vehicles
    planned = Traffic([case.scenario], case.params.dt).bodies
    s, d = (np.append(0.0, values[0, : len(actors)]) for values in (planned.s, planned.d))
    places = places_on(Roads([route.line]), s, d, _facings(case))
    trial = throttle_trial(session, places[0], SHORTEST_TRIAL)
    if trial is None or not trial.moved:
        return None
    # The Traffic Manager keeps physics on around the vehicle called 'hero'.
    roles = ["hero" if case.params.traffic else None, *[None] * len(actors)]
    cast: list[carla.Vehicle] = []
    for name, place, role in zip([EGO, *(BLUEPRINTS[a.type] for a in actors)], places, roles, strict=True):
        if (car := set_down(session, name, place, role)) is None:
            session.destroy(cast)
            session.tick()
            return None
        cast.append(car)
    return cast


def _run_up(
    session: Session, stage: Stage, cast: list[carla.Vehicle], case: Case, landed: axes.Motion
) -> list[object]:
    """Spin wheels and gearboxes up as on a treadmill. Returns what rolls the cars onto their marks.

    Setting a car's velocity leaves its engine at rest, which would then brake it hard.
    """
    roads, fleet, planned, dt = Roads([stage.route.line]), stage.fleet, stage.scripts.planned, session.dt
    own, facing = slice(len(cast)), _facings(case)
    along = np.append(case.scenario.ego.speed, planned.speed)
    fleet.read(session.snapshot)
    s = np.append(0.0, planned.s) - along * dt * (ROLLING_TICKS + 1) - np.cos(facing) * fleet.middle[own]
    d = np.append(0.0, planned.d) - np.sin(facing) * fleet.middle[own]
    places = places_on(roads, s, d, facing)
    places[:, 2] += landed.position[:, 2] - fleet.road_height[own]  # the real road is not quite the map's
    pedals = np.where(along != 0, VEHICLES["model3"].hold(np.abs(along)), -1.0)
    angles = np.arctan(np.cos(facing) * fleet.curvature[own] * WHEELBASE)
    back_to_start = [
        carla.command.ApplyTransform(car.id, axes.transform(*place))
        for car, place in zip(cast, places, strict=True)
    ]
    yaw, pitch = places_on(roads, s, d, 0 * facing)[:, 3:].T
    ahead = np.column_stack([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)])
    states = zip([stage.wheels, *stage.scripts.movers], ahead * along[:, None], pedals, angles, strict=True)
    rolling = [command for mover, *state in states for command in mover.commands(*state)]
    for _ in range(round(RUN_UP / dt)):
        session.send(back_to_start + rolling)
        session.tick()
    return rolling


def _change_weather(session: Session, params: Params) -> None:
    world, found = session.world, session.world.get_weather()
    session.on_close(lambda: world.set_weather(found))
    preset, weather = getattr(carla.WeatherParameters, params.weather), carla.WeatherParameters()
    chosen = {
        "fog_density": params.fog,
        "precipitation": params.rain,
        "sun_altitude_angle": params.sun_altitude,
    }
    # The presets are shared objects, so they are copied and not changed.
    for name, member in vars(carla.WeatherParameters).items():
        if type(member) is property:
            setattr(weather, name, getattr(preset, name) if chosen.get(name) is None else chosen[name])
    world.set_weather(weather)


def _lower_grip(session: Session, ego: carla.Vehicle, share: float) -> None:
    # CARLA writes the friction into the wheel's class, where it would outlive this car.
    found, physics = ego.get_physics_control(), ego.get_physics_control()
    session.on_close(lambda: ego.apply_physics_control(found))
    wheels = physics.wheels
    for wheel in wheels:
        wheel.tire_friction *= share
    physics.wheels = wheels
    ego.apply_physics_control(physics)
