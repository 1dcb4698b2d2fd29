"""What each vehicle in the path demands of us, and which of them a law is asked about."""

from __future__ import annotations

import numpy as np

from ..car.vehicle import EGO_WIDTH
from ..signals import GAP_OFFSET, Ahead, Array, Lead
from .reserve import keeping_reserve

MIN_CLEARANCE = 2.2  # m that are defended behind any vehicle, so that 2 m hold
SIDE_MARGIN = 0.3  # m: what passes nearer to our side counts as meeting us
MAX_FURTHER = 3  # vehicles beyond the lead that a law is asked about
_FIRM_BRAKING = 4.0  # m/s²
_MOMENT = 1.0  # s
_WANDERING = 0.5  # m/s sideways that mean nothing yet: drivers wander, and so do a track's edges


def passes_beside(lateral: Array, lateral_speed: Array, half_width: Array, margin: float) -> Array:
    """Whether a body is `margin` metres clear of our own width, now and for a moment to come."""
    outward = np.minimum(np.sign(lateral) * lateral_speed + _WANDERING, 0.0)
    return np.abs(lateral) + outward * _MOMENT - half_width > EGO_WIDTH / 2 + margin


class InOurWay:
    """For a supervised law on truth: of the vehicles in our lane, those that we could not drive past."""

    def __init__(self, dt: float, episodes: int) -> None:
        self._dt = dt
        self._lateral: Array = np.full((episodes, 0), np.nan)  # a tick ago; NaN in an episode's first

    def restart(self, rows: Array) -> None:
        self._lateral[rows] = np.nan

    def __call__(self, ahead: Ahead) -> Array:
        before = np.full(ahead.lateral.shape, np.nan)  # a restart may have added columns
        before[:, : self._lateral.shape[1]], self._lateral = self._lateral, ahead.lateral.copy()
        sideways = np.where(np.isnan(before), 0.0, ahead.lateral - before) / self._dt
        return ahead.in_lane & ~passes_beside(ahead.lateral, sideways, ahead.half_span, SIDE_MARGIN)


def nearest_and_others(ahead: Ahead, counts: Array) -> tuple[Lead, Lead]:
    """Of the vehicles that count: the (B,) nearest, and the (B, V) rest."""
    gap, others = np.where(counts, ahead.clearance, 0.0) + GAP_OFFSET, counts.copy()
    at = np.arange(len(gap)), np.where(counts, gap, np.inf).argmin(axis=1)
    others[at] = False
    return Lead(counts[at], gap[at], ahead.v_rel[at], ahead.accel[at]), Lead(
        others, gap, ahead.v_rel, ahead.accel
    )


def further_leads(others: Lead, speed: Array) -> list[Lead]:
    """From (B, N) vehicles beyond the lead, those that could stand still nearest to us."""
    count = min(int(others.present.sum(axis=1).max(initial=0)), MAX_FURTHER)
    if not count:
        return []
    their_speed = speed[:, None] + others.v_rel
    stands_at = others.gap + their_speed * np.abs(their_speed) / (
        2 * np.maximum(-others.accel, _FIRM_BRAKING)
    )
    order, rows = np.where(others.present, stands_at, np.inf).argsort(axis=1), np.arange(len(speed))
    table = others.present, np.where(others.present, others.gap, 0.0), others.v_rel, others.accel
    return [Lead(*(values[rows, columns] for values in table)) for columns in order.T[:count]]


def decel_to_stop_short(room: Array, speed: Array, lead_speed: Array, lead_decel: Array) -> Array:
    """The least steady deceleration that uses no more than `room`, if the lead brakes on to a stop."""
    room, closing = np.maximum(room, 0.01), np.maximum(speed - lead_speed, 0.0)
    lead_decel = np.maximum(lead_decel, 1e-6)
    to_match_speed = lead_decel + closing**2 / (2 * room)
    to_stop_behind = speed**2 / (2 * room + np.maximum(lead_speed, 0.0) ** 2 / lead_decel)
    meet_while_moving = 2 * room * lead_decel < closing * lead_speed
    return np.where(meet_while_moving | (lead_speed < -1.0), to_match_speed, to_stop_behind)


def needed_decel(lead: Lead, speed: Array) -> Array:
    clearance = lead.clearance
    room = np.maximum(clearance - MIN_CLEARANCE, clearance / 2)
    return np.where(lead.present, decel_to_stop_short(room, speed, speed + lead.v_rel, -lead.accel), 0.0)


def safe_accel(lead: Lead, speed: Array) -> Array:
    """No limit that serves comfort may ask for more than this."""
    return np.where(
        lead.present, keeping_reserve(lead.clearance, speed, speed + lead.v_rel, lead.accel), np.inf
    )
