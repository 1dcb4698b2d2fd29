"""Bringing a scenario to t = 0: a free place, cars that have landed, and engines that are up to speed."""

import logging
import math
from dataclasses import dataclass

import carla
import numpy as np

from ...config import Params
from ...scenario.case import Case
from ...scenario.road import Roads
from ...scenario.traffic import Traffic
from ...vehicle import VEHICLES, WHEELBASE
from . import axes
from .background import Background
from .cars import (
    BLUEPRINTS,
    EGO,
    SHORTEST_TRIAL,
    Wheels,
    engage_gear,
    places_on,
    set_down,
    settle,
    throttle_trial,
)
from .fleet import Fleet, Scripts, pushed
from .rig import Rig
from .routes import Route, needs_of, routes_for
from .session import Session

__all__ = ["Stage", "set_stage"]

log = logging.getLogger(__name__)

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


def set_stage(session: Session, case: Case) -> Stage:
    params, needs = case.params, needs_of(case)
    routes = routes_for(session.map, needs, params.spawn_index, params.friction)
    while (cast := _spawn_cast(session, case, route := next(routes))) is None:
        log.info("spawn point %d is blocked; trying the next", route.spawn_index)
    route.announce(session.map, needs)
    if any(actor.length or actor.width for actor in case.scenario.vehicles):
        log.warning("CARLA's vehicles have fixed sizes, so the scenario's 'length' and 'width' are not used")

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

    scripts, ids = Scripts(case.scenario, scripted, params.dt), {car.id for car in cast}
    strangers = [car for car in session.world.get_actors().filter("vehicle.*") if car.id not in ids]
    s = np.append(0.0, scripts.planned.s)
    fleet = Fleet(route.line, cast + sorted(strangers, key=lambda car: car.id), s)
    stage = Stage(route, ego, Wheels(ego.get_physics_control()), rig, scripts, fleet)
    rolling = _run_up(session, stage, cast, case.scenario.ego.speed, landed)
    if background:
        background.start()
    for _ in range(ROLLING_TICKS):
        session.send(rolling)
        session.tick()
    return stage


def _spawn_cast(session: Session, case: Case, route: Route) -> list[carla.Vehicle] | None:
    """The ego and the scripted vehicles, at rest. None if the ego is stuck there or a place is taken."""
    actors = case.scenario.vehicles
    planned = Traffic([case.scenario], case.params.dt).bodies
    s, d = (np.append(0.0, values[0, : len(actors)]) for values in (planned.s, planned.d))
    places = places_on(Roads([route.line]), s, d, np.array([1, *(math.copysign(1, a.speed) for a in actors)]))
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
    session: Session, stage: Stage, cast: list[carla.Vehicle], ego_speed: float, landed: axes.Motion
) -> list[object]:
    """Spin wheels and gearboxes up as on a treadmill. Returns what rolls the cars onto their marks.

    Setting a car's velocity leaves its engine at rest, which would then brake it hard.
    """
    roads, fleet, planned, dt = Roads([stage.route.line]), stage.fleet, stage.scripts.planned, session.dt
    own, facing = slice(len(cast)), np.append(1.0, stage.scripts.facing)
    along = np.append(ego_speed, planned.speed)
    speed = np.abs(along)
    fleet.read(session.snapshot)
    s = np.append(0.0, planned.s) - along * dt * (ROLLING_TICKS + 1) - facing * fleet.middle[own]
    places = places_on(roads, s, np.append(0.0, planned.d), facing)
    places[:, 2] += landed.position[:, 2] - fleet.road_height[own]  # the real road is not quite the map's
    pedals = np.where(speed > 0, VEHICLES["model3"].hold(speed), -1.0)
    angles = np.arctan(facing * fleet.curvature[own] * WHEELBASE)
    controls = [
        carla.command.ApplyVehicleControl(car.id, stage.wheels.control(*state))
        for car, *state in zip(cast, pedals, angles, speed, strict=True)
    ]
    back_to_start = [
        carla.command.ApplyTransform(car.id, axes.transform(*place))
        for car, place in zip(cast, places, strict=True)
    ]
    yaw, pitch = places[:, 3:].T
    ahead = np.column_stack([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)])
    pushes = [pushed(car, velocity) for car, velocity in zip(cast, ahead * speed[:, None], strict=True)]
    for _ in range(round(RUN_UP / dt)):
        session.send(back_to_start + pushes + controls)
        session.tick()
    return pushes + controls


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
