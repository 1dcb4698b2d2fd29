"""Which vehicles in our path a law is asked about."""

import numpy as np

from ..car.vehicle import EGO_WIDTH
from ..signals import GAP_OFFSET, Ahead, Array, Lead

PASSING_MARGIN = 0.3  # m: a vehicle that would pass nearer to our side is in our path
MAX_FURTHER = 3  # vehicles beyond the lead that a law is asked about
_FIRM_BRAKING = 4.0  # m/s²
_PREDICTION_TIME = 1.0  # s
_LATERAL_DEADBAND = 0.5  # m/s sideways that are ignored, since drivers wander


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
        inwards = np.minimum(np.sign(ahead.lateral) * sideways + _LATERAL_DEADBAND, 0.0)
        near_edge = np.abs(ahead.lateral) + inwards * _PREDICTION_TIME - ahead.half_span
        return ahead.in_lane & (near_edge <= EGO_WIDTH / 2 + PASSING_MARGIN)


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
