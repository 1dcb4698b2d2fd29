"""A scenario with the user's parameters applied: all that decides one episode."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..config import MAX_SPEED, Params
from ..radar import radar_of
from ..signals import GAP_OFFSET
from .model import BODY_SIZES, Actor, Ego, Scenario, SpeedProfile

# Episodes on a one-beam radar: enough to spread the cost of a NumPy call, few enough for the cache.
BATCH_SIZE = 1000

# Background cars: time gap in s, and the span of their speeds as shares of the ego's.
_TRAFFIC_STYLES = {"calm": (1.8, 0.8, 1.05), "aggressive": (0.8, 0.9, 1.35)}


@dataclass(frozen=True)
class Case:
    scenario: Scenario
    params: Params

    @property
    def v_set(self) -> float:
        ego = self.scenario.ego
        if self.params.v_set is not None:
            return self.params.v_set
        return ego.speed + self.params.v_set_margin if ego.set_speed is None else ego.set_speed

    @property
    def ticks(self) -> int:
        return max(1, round(self.scenario.duration / self.params.dt))

    @property
    def setup(self) -> Params:
        """What must be equal for cases to share a batch."""
        return replace(self.params, seed=0, headway=1.2, weather="ClearNoon")


def make_case(scenario: Scenario, params: Params) -> Case:
    params = params.defaulting(scenario.params)
    ego, vehicles = scenario.ego, list(scenario.vehicles)
    if params.initial_speed is not None:
        vehicles = [_at_pace(vehicle, ego.speed, params.initial_speed) for vehicle in vehicles]
        ego = replace(ego, speed=params.initial_speed)
    ahead = [(v.clearance, index) for index, v in enumerate(vehicles) if v.lane == 0 and v.clearance > 0]
    if params.lead_distance is not None and ahead:
        _, lead = min(ahead)
        vehicles[lead] = replace(vehicles[lead], clearance=params.lead_distance - GAP_OFFSET)
    if not params.uses_carla:  # there the Traffic Manager drives them
        vehicles += _background_cars(params, ego.speed, vehicles)
    duration = params.duration or scenario.duration
    return Case(replace(scenario, duration=duration, ego=ego, vehicles=tuple(vehicles)), params)


def _at_pace(vehicle: Actor, written: float, wanted: float) -> Actor:
    """A vehicle for an ego that starts at the `wanted` speed instead of the `written` one."""
    if vehicle.profile:
        return vehicle
    if vehicle.speed == written:
        return replace(vehicle, speed=wanted)
    # A timed cut-in is moved so that it still crosses the lane line at the same clearance.
    crossings = [
        event.at + event.over / 2 for event in vehicle.events if event.lane == 0 and event.at is not None
    ]
    shift = (wanted - written) * min(crossings) if vehicle.lane and crossings else 0.0
    return replace(vehicle, clearance=vehicle.clearance + shift)


def replay_scenario(name: str, profile: SpeedProfile, params: Params) -> Scenario:
    """Steady following behind a lead that replays a recorded speed."""
    speed = float(profile.speed[0])
    clearance = params.d0 + params.headway * speed - GAP_OFFSET
    return Scenario(
        name,
        duration=float(profile.t[-1]),
        ego=Ego(speed, set_speed=min(float(profile.speed.max()) + max(params.v_set_margin, 0.5), MAX_SPEED)),
        vehicles=(Actor(clearance, speed, profile=profile),),
    )


def _background_cars(params: Params, ego_speed: float, scripted: list[Actor]) -> list[Actor]:
    if not params.traffic:
        return []
    time_gap, slowest, fastest = _TRAFFIC_STYLES[params.traffic_style]
    rng = np.random.default_rng(params.seed)
    flow = max(ego_speed, 10.0)
    spacing = BODY_SIZES["car"][0] + 4.0 + time_gap * flow
    next_free = dict.fromkeys((1, -1), -min(params.traffic, 8) * spacing / 4)
    cars: list[Actor] = []
    while len(cars) < params.traffic:
        lane = (1, -1)[len(cars) % 2]
        next_free[lane] += spacing * rng.uniform(1.0, 1.6)
        if all(other.lane != lane or abs(other.clearance - next_free[lane]) > spacing for other in scripted):
            speed = min(flow * rng.uniform(slowest, fastest), MAX_SPEED)
            cars.append(Actor(next_free[lane], speed, lane=lane, keeps_distance=True, time_gap=time_gap))
    return cars


def batches(cases: Sequence[Case]) -> list[list[int]]:
    """Indices of cases that can run together: of one setup and, so that few idle, of like length."""
    found: list[list[int]] = []
    filling: dict[Params, list[int]] = {}
    for index in sorted(range(len(cases)), key=lambda index: -cases[index].ticks):
        case, setup = cases[index], cases[index].setup
        batch = filling.get(setup, [])
        # A small batch costs hardly more than one case, so it takes in short ones too.
        wasteful = len(batch) >= BATCH_SIZE // 8 and case.ticks < cases[batch[0]].ticks / 2
        if (
            not batch
            or wasteful
            or len(batch) >= (1 if setup.uses_carla else BATCH_SIZE // len(radar_of(setup).beams))
        ):
            batch = filling[setup] = []
            found.append(batch)
        batch.append(index)
    return found
