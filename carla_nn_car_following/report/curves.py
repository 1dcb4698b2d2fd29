"""Signals over time, cut down to what a screen can show without losing a peak."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..control.supervisor import REASONS
from ..recording import Trace
from ..signals import Array

MAX_POINTS = 1200
_SIGNALS = ("gap_true", "gap_est", "gap_desired", "v_ego", "v_lead", "v_set", "a_ego", "throttle", "brake")


def listed(values: Any, decimals: int = 2) -> Any:
    """Rounded numbers for JSON, with null for NaN."""
    values = np.asarray(values, dtype=float).round(decimals) + 0.0
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def _buckets(values: Array, points: int) -> Array:
    """Rows of neighbouring samples; each row will give two points."""
    size = -(-len(values) // (points // 2))
    return np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)


def thinned_times(t: Array, points: int = MAX_POINTS) -> Array:
    return t if len(t) <= points else _buckets(t, points)[:, [0, -1]].ravel()


def thinned(values: Array, points: int = MAX_POINTS) -> Array:
    """The least and the greatest of each bucket, in the order in which they came."""
    if len(values) <= points:
        return values
    rows = _buckets(values.astype(float), points)
    least = np.where(np.isnan(rows), np.inf, rows).argmin(axis=1)
    greatest = np.where(np.isnan(rows), -np.inf, rows).argmax(axis=1)
    return np.take_along_axis(rows, np.sort(np.column_stack([least, greatest])), axis=1).ravel()


def interventions(trace: Trace) -> list[tuple[float, float, str]]:
    """Start, end and rule of each spell in which the supervisor acted."""
    t, reason = trace["t"], trace["reason"]
    if len(t) > MAX_POINTS:
        t, reason = _buckets(t, MAX_POINTS)[:, 0], _buckets(reason, MAX_POINTS).max(axis=1)
    starts = np.flatnonzero(np.diff(reason, prepend=-1))
    ends = np.append(t[starts[1:]], trace["t"][-1])
    spells = zip(listed(t[starts]), listed(ends), reason[starts], strict=True)
    return [(start, end, REASONS[rule]) for start, end, rule in spells if rule]


def curves_of(trace: Trace) -> dict[str, Any]:
    signals = {name: listed(thinned(trace[name])) for name in _SIGNALS}
    return {"t": listed(thinned_times(trace["t"])), **signals, "interventions": interventions(trace)}
