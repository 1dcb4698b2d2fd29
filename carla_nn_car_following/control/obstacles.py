"""Which vehicles in our path a law is asked about, and how hard we must brake for each."""

import numpy as np

from ..car.vehicle import EGO_WIDTH
from ..signals import GAP_OFFSET, Ahead, Array, Lead

MIN_CLEARANCE = 2.2  # m: the aim behind any vehicle, so that at least 2 m remain
PASSING_MARGIN = 0.3  # m: a vehicle that would pass nearer to our side is in our path
MAX_FURTHER = 3  # vehicles beyond the lead that a law is asked about
_FIRM_BRAKING = 4.0  # m/s²
_PREDICTION_TIME = 1.0  # s
_LATERAL_DEADBAND = 0.5  # m/s sideways that are ignored: drivers wander, and so do a track's edges

# The braking reserve is the room that we have to stop in, if the lead starts to brake fully right now.
FULL_BRAKING = 8.0  # m/s², of either car
RESERVE_DELAY, RESERVE_MARGIN = 0.3, 1.0  # s until we brake; m that must remain
RESERVE_RATE = 2.0  # 1/s: the share of the reserve that may be used up in a second
_SPEED_OFFSET = 2.0  # m/s added to the speed, so that the limit stays finite at rest


def passes_beside(lateral: Array, lateral_speed: Array, half_width: Array, margin: float) -> Array:
    """Whether a body is `margin` metres clear of our own width, now and in the next second."""
    outward = np.minimum(np.sign(lateral) * lateral_speed + _LATERAL_DEADBAND, 0.0)
    return np.abs(lateral) + outward * _PREDICTION_TIME - half_width > EGO_WIDTH / 2 + margin


class InPathFilter:
    """Selects the vehicles in our lane that we could not drive past. For a law on truth with a supervisor."""

    def __init__(self, dt: float, episodes: int) -> None:
        self._dt = dt
        self._lateral: Array = np.full((episodes, 0), np.nan)  # a tick ago; NaN in an episode's first

    def restart(self, rows: Array) -> None:
        self._lateral[rows] = np.nan

    def __call__(self, ahead: Ahead) -> Array:
        before = np.full_like(ahead.lateral, np.nan)  # a restart may have added columns
        before[:, : self._lateral.shape[1]], self._lateral = self._lateral, np.copy(ahead.lateral)
        sideways = np.where(np.isnan(before), 0.0, ahead.lateral - before) / self._dt
        return ahead.in_lane & ~passes_beside(ahead.lateral, sideways, ahead.half_span, PASSING_MARGIN)


def nearest_and_others(ahead: Ahead, counts: Array) -> tuple[Lead, Lead]:
    """Of the vehicles that count: the (B,) nearest, and the (B, V) rest."""
    gap, others = np.where(counts, ahead.clearance, 0.0) + GAP_OFFSET, np.copy(counts)
    at = np.arange(len(gap)), np.where(counts, gap, np.inf).argmin(axis=1)
    others[at] = False
    nearest = Lead(counts[at], gap[at], ahead.v_rel[at], ahead.accel[at])
    return nearest, Lead(others, gap, ahead.v_rel, ahead.accel)


def further_leads(others: Lead, speed: Array) -> list[Lead]:
    """From (B, N) vehicles beyond the lead, those that could come to a stop nearest to us."""
    if not np.count_nonzero(others.present):
        return []
    rows, columns = others.present.nonzero()  # a flat list, since most columns are empty
    gap, v_rel, accel = (values[rows, columns] for values in (others.gap, others.v_rel, others.accel))
    their_speed, braking = speed[rows] + v_rel, np.maximum(-accel, _FIRM_BRAKING)
    order = np.lexsort((gap + their_speed * np.abs(their_speed) / (2 * braking), rows))
    rank = np.arange(len(rows)) - np.searchsorted(rows, rows)  # within each episode
    table = np.zeros((rank.max() + 1, 4, len(speed)))
    table[rank, :, rows] = np.array([np.ones(len(rows)), gap, v_rel, accel]).T[order]
    return [Lead(present > 0, *values) for present, *values in table[:MAX_FURTHER]]


def decel_to_stop_short(room: Array, speed: Array, lead_speed: Array, lead_decel: Array) -> Array:
    """The least steady deceleration that uses no more than `room`, if the lead brakes on to a stop."""
    room, closing = np.maximum(room, 0.01), np.maximum(speed - lead_speed, 0.0)
    lead_decel = np.maximum(lead_decel, 1e-6)
    twice_room = 2 * room
    to_match_speed = lead_decel + closing * closing / twice_room
    to_stop_behind = speed * speed / (twice_room + np.maximum(lead_speed, 0.0) ** 2 / lead_decel)
    meet_while_moving = twice_room * lead_decel < closing * lead_speed
    return np.where(meet_while_moving | (lead_speed < -1.0), to_match_speed, to_stop_behind)


def needed_decel(lead: Lead, speed: Array) -> Array:
    clearance = lead.clearance
    room = np.maximum(clearance - MIN_CLEARANCE, clearance / 2)
    return np.where(lead.present, decel_to_stop_short(room, speed, speed + lead.v_rel, -lead.accel), 0.0)


def reserve_accel_limit(clearance: Array, speed: Array, lead_speed: Array, lead_accel: Array) -> Array:
    """The highest acceleration under which d(reserve)/dt >= -RESERVE_RATE * reserve: a control barrier."""
    longer_stop = (speed**2 - lead_speed * np.abs(lead_speed)) / (2 * FULL_BRAKING)
    reserve = clearance - RESERVE_MARGIN - RESERVE_DELAY * speed - longer_stop
    # The speed of the point at which the lead would stop.
    stop_speed = lead_speed + np.maximum(lead_speed, 0.0) * np.minimum(lead_accel, 0.0) / FULL_BRAKING
    return FULL_BRAKING * (stop_speed - speed + RESERVE_RATE * reserve) / (speed + _SPEED_OFFSET)


def safe_accel(lead: Lead, speed: Array) -> Array:
    """The highest acceleration that keeps the braking reserve. No comfort limit may ask for more."""
    highest = reserve_accel_limit(lead.clearance, speed, speed + lead.v_rel, lead.accel)
    return np.where(lead.present, highest, np.inf)
