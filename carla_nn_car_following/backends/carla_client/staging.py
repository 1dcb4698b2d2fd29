"""Bringing a scenario to t = 0: finding a free place, spawning the cars, and getting them up to speed."""

import logging
from collections.abc import Iterator

import carla
import numpy as np

from ...car.vehicle import VEHICLES, WHEELBASE
from ...config import Params
from ...scenario.case import Case
from ...scenario.road import Roads
from ...scenario.traffic import Traffic
from ...support.errors import InputError
from . import axes
from .cars import (
    BLUEPRINTS,
    EGO_BLUEPRINT,
    SHORTEST_TRIAL,
    VehicleActuator,
    engage_gear,
    facing_of,
    places_on,
    settle,
    spawn_at,
    throttle_trial,
)
from .planning import GeneratedRoad
from .road_users import RoadUsers, ScriptFollower
from .routes import RoadRequirements, Route, requirements_of, route_on, routes_for
from .sensors import EgoSensors
from .session import Session
from .traffic_manager import BackgroundTraffic

log = logging.getLogger(__name__)

ROAD_TRIES = 3  # the first car may fall through a new road, whose collision mesh is built late
RUN_UP = 2.0  # s
ROLLING_TICKS = 4  # radar and IMU take differences of position, so they need three ticks without a jump


class StagedScene:
    """All actors at t = 0. `generated` is the scenario's own road, if the server has built that."""

    def __init__(self, session: Session, case: Case, generated: GeneratedRoad | None) -> None:
        self._session, self._case = session, case
        self._facings = np.array([0.0, *map(facing_of, case.scenario.vehicles)])
        params, required = case.params, requirements_of(case, generated)
        for route in _routes(session, case, required, generated):
            self.route, self.roads = route, Roads([route.line])
            if actors := self._spawn():
                break
            if not generated:
                log.info("spawn point %d is blocked; trying the next", route.spawn_index)
        if not generated:
            route.announce(session.map, required)

        self.ego, *scripted = actors
        self.sensors = EgoSensors(session, self.ego, params)
        _change_weather(session, params)
        if params.friction < 1:
            _lower_grip(session, self.ego, params.friction)
        traffic = BackgroundTraffic(session, params) if params.traffic else None
        everyone = actors + (traffic.populate(route, required, case.scenario.ego.speed) if traffic else [])
        ids = [car.id for car in actors]
        landed = axes.actor_states(settle(session, everyone), ids)
        self.sensors.wait_for_data()
        engage_gear(session, everyone)

        self.scripts = ScriptFollower(case.scenario, scripted, params.dt, self.roads)
        others = [car for car in session.world.get_actors().filter("vehicle.*") if car.id not in ids]
        others.sort(key=lambda car: car.id)
        s = np.append(0.0, self.scripts.planned.s)
        self.road_users = RoadUsers(route.line, actors + others, case.scenario.vehicles, s)
        self.ego_actuator = VehicleActuator(self.ego)
        rolling = self._run_up(actors, landed)
        if traffic:
            traffic.start()
        for _ in range(ROLLING_TICKS):
            session.send(rolling)
            session.tick()

    def _spawn(self) -> list[carla.Vehicle]:
        """The ego and the scripted vehicles, at rest. Empty if the ego is stuck there or a place is taken."""
        session, case, actors = self._session, self._case, self._case.scenario.vehicles
        planned = Traffic([case.scenario], case.params.dt).bodies
        s, d = (np.append(0.0, values[0, : len(actors)]) for values in (planned.s, planned.d))
        places = places_on(self.roads, s, d, self._facings)
        trial = throttle_trial(session, places[0], SHORTEST_TRIAL)
        if trial is None or not trial.moved:
            return []
        blueprints = [EGO_BLUEPRINT, *(BLUEPRINTS[actor.type] for actor in actors)]
        # The Traffic Manager keeps physics on around the vehicle called 'hero'.
        roles = ["hero" if case.params.traffic else None, *[None] * len(actors)]
        spawned: list[carla.Vehicle] = []
        for name, place, role in zip(blueprints, places, roles, strict=True):
            if (car := spawn_at(session, name, place, role)) is None:
                session.destroy(spawned)
                session.tick()
                return []
            spawned.append(car)
        return spawned

    def _run_up(self, cars: list[carla.Vehicle], landed: axes.ActorStates) -> list[object]:
        """Bring wheels and engines up to speed on the spot. Returns the commands that keep the cars rolling.

        Setting a car's velocity leaves its engine at rest, which would then brake it hard.
        """
        session, roads, road_users, planned = self._session, self.roads, self.road_users, self.scripts.planned
        own, facing, dt = slice(len(cars)), self._facings, session.dt
        along = np.append(self._case.scenario.ego.speed, planned.speed)
        road_users.read(session.snapshot)
        middle = road_users.middle[own]
        s = np.append(0.0, planned.s) - along * dt * (ROLLING_TICKS + 1) - np.cos(facing) * middle
        d = np.append(0.0, planned.d) - np.sin(facing) * middle
        places = places_on(roads, s, d, facing)
        places[:, 2] += landed.position[:, 2] - road_users.road_height[own]  # the mesh differs from the map
        pedals = np.where(along != 0, VEHICLES["model3"].hold(np.abs(along)), -1.0)
        angles = np.arctan(np.cos(facing) * road_users.curvature[own] * WHEELBASE)
        back_to_start = [
            carla.command.ApplyTransform(car.id, axes.transform(*place))
            for car, place in zip(cars, places, strict=True)
        ]
        yaw, pitch = places_on(roads, s, d, 0 * facing)[:, 3:].T
        ahead = np.column_stack([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)])
        actuators = [self.ego_actuator, *self.scripts.actuators]
        states = zip(actuators, ahead * along[:, None], pedals, angles, strict=True)
        rolling = [command for actuator, *state in states for command in actuator.commands(*state)]
        for _ in range(round(RUN_UP / dt)):
            session.send(back_to_start + rolling)
            session.tick()
        return rolling


def _routes(
    session: Session, case: Case, required: RoadRequirements, generated: GeneratedRoad | None
) -> Iterator[Route]:
    """The routes to try. It raises InputError after the last one."""
    if generated is None:
        yield from routes_for(session.map, required, case.params.spawn_index, case.params.friction)
        return
    yield from [route_on(session.map, generated)] * ROAD_TRIES
    raise InputError(
        f"CARLA cannot place the vehicles of '{case.scenario.name}': with its sizes they touch each other "
        "or a wall. Leave more room between them."
    )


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
