"""Whether a collision was avoidable: by the reference driver, or by braking fully after 0.5 s of danger."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..car.vehicle import Vehicle
from ..config import Params
from ..control.stopping import decel_to_stop_short
from ..driving.controllers import Controller, load_controller
from ..driving.episode import Episode
from ..scenario.case import Case, batches
from ..signals import GRAVITY, Array, Command, Lead
from ..support.execution.executor import Executor

REFERENCE_DRIVER = load_controller("reference", Params())
# These keep their defaults. The run's own values would change the reference driver, or slow it down.
_FIXED = {
    key: getattr(Params, key) for key in ("lane", "steering", "k_speed", "k_throttle", "sensors", "realtime")
}
BRAKE_REACTION_TIME = 0.5  # s
DANGER_DECEL, DANGER_TTC = 1.0, 3.0  # m/s² needed to stop short of the true lead; s
_DANGER_MEMORY = 1.0  # s: if a danger ended longer than this before the collision, it was not the cause
_EXTRA_TIME = 60.0  # s added to a scenario, so that its end does not save a car that is still braking


def reference_survives(cases: Sequence[Case]) -> list[bool]:
    """Whether the reference driver avoids a collision, for each case of one embedded batch."""
    collided = np.zeros(len(cases), dtype=bool)
    fixed = [replace(case, params=replace(case.params, **_FIXED)) for case in cases]
    with Episode(fixed, REFERENCE_DRIVER) as episode:
        for tick in episode:
            collided |= tick.truth.collision & tick.active
    return (~collided).tolist()


def avoidable(
    cases: Sequence[Case], controller: Controller, executor: Executor | None = None
) -> list[bool | None]:
    """For each case, whether its collision was avoidable; None if it has none.

    The cases are driven twice, so pass only those that are known to collide.
    """
    groups = batches(cases, controller.uses_radar)
    pieces = [[cases[index] for index in group] for group in groups]
    work = partial(_judge_batch, controller=controller)
    verdicts: dict[int, bool | None] = {}
    for number, found in (executor or Executor()).map(work, pieces, "avoidable?"):
        verdicts.update(zip(groups[number], found, strict=True))
    return [verdicts[index] for index in range(len(cases))]


def in_danger(lead: Lead, speed: Array) -> Array:
    needed = decel_to_stop_short(lead.clearance, speed, speed + lead.v_rel, -lead.accel)
    return lead.present & ((needed > DANGER_DECEL) | (lead.clearance < DANGER_TTC * -lead.v_rel))


def braking_demand(lead: Lead, speed: Array, slope: Array, vehicle: Vehicle, params: Params) -> Array:
    """The braking that it takes to stop short of a true vehicle, as a share of the car's full braking."""
    closing = np.maximum(-lead.v_rel, 0.0)
    room = lead.clearance - closing * (params.dt + vehicle.delay + vehicle.lag + params.extra_delay)
    needed = decel_to_stop_short(room, speed, speed + lead.v_rel, -lead.accel)
    full_brake = -vehicle.acceleration(np.full_like(speed, -params.pedal_gain), speed - closing / 2)
    available = np.minimum(full_brake, min(vehicle.grip * params.friction, params.decel_limit or np.inf))
    return needed / np.maximum(available + GRAVITY * slope, 0.1)


def _judge_batch(cases: list[Case], controller: Controller) -> list[bool | None]:
    danger_at, collision_at = _danger_and_collision(cases, controller)
    collided = np.isfinite(collision_at)
    if not collided.any():
        return [None] * len(cases)
    again = _collides_braking(cases, controller, danger_at + BRAKE_REACTION_TIME, collision_at)
    return [not still if hit else None for hit, still in zip(collided, again, strict=True)]


def _danger_and_collision(cases: list[Case], controller: Controller) -> tuple[Array, Array]:
    """The time at which the last danger began, and the time of the collision (NaN without one)."""
    began, last_seen, collision_at = np.full((3, len(cases)), np.nan)
    before = np.zeros(len(cases), dtype=bool)
    with Episode(cases, controller) as episode:
        while not episode.done:
            tick = episode.step()
            danger = in_danger(tick.truth.lead, tick.observation.speed) & tick.active
            began[danger & ~before], last_seen[danger], before = tick.t, tick.t, danger
            collision_at[tick.truth.collision & tick.active] = tick.t
    # A collision from the side or from behind gives no warning.
    warned = collision_at - last_seen <= _DANGER_MEMORY
    began[~warned] = collision_at[~warned]
    return began, collision_at


def _collides_braking(cases: list[Case], controller: Controller, brake_at: Array, until: Array) -> Array:
    """Whether each car still collides if it brakes fully from `brake_at` on. We watch at least to `until`."""
    longer = [
        replace(c, scenario=replace(c.scenario, duration=c.scenario.duration + _EXTRA_TIME)) for c in cases
    ]
    collides, watched = np.zeros(len(cases), dtype=bool), np.isfinite(until)
    with Episode(longer, controller) as episode:
        while watched.any():
            tick = episode.step()
            command = tick.decision.command
            pedal = np.where(tick.t >= brake_at - 1e-9, -1.0, command.pedal)
            episode.backend.apply(Command(pedal, command.steer))
            collides |= watched & tick.truth.collision
            watched &= tick.active & ~collides & ((tick.observation.speed > 0) | (tick.t < until))
    return collides
