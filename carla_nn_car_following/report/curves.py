"""Signals over time for the page, reduced to the points that a screen can show. Peaks are kept."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..control.arbiter import SOURCES
from ..control.states import REQUESTS, STATES
from ..control.supervisor import REASONS
from ..driving.recording import Trace
from ..signals import GAP_OFFSET, Array

MAX_POINTS, MAX_SPELLS = 1200, 300
_PLOTTED = (
    *("v_ego", "v_lead", "v_set", "a_ego", "accel_request", "throttle", "brake", "lead_probability"),
    *("lead_index", "v_real"),
)
_SPELLS = {"reason": REASONS, "takeover": REQUESTS, "acc_state": STATES, "source": SOURCES}


def for_json(values: Any, decimals: int = 2) -> Any:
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
    """The minimum and the maximum of each bucket, in their order in time."""
    if len(values) <= points:
        return values
    rows = _buckets(values.astype(float), points)
    least = np.where(np.isnan(rows), np.inf, rows).argmin(axis=1)
    greatest = np.where(np.isnan(rows), -np.inf, rows).argmax(axis=1)
    return np.take_along_axis(rows, np.sort(np.column_stack([least, greatest])), axis=1).ravel()


def clearances(trace: Trace) -> dict[str, Array]:
    """A trace's gaps as clearances, bumper to bumper, which is what plots show."""
    kinds = [kind for kind in ("true", "est", "desired", "real") if f"gap_{kind}" in trace]
    return {f"clearance_{kind}": trace[f"gap_{kind}"] - GAP_OFFSET for kind in kinds}


def closest_tick(trace: Trace) -> int | None:
    """The tick of the collision, or else of the minimum clearance. A radar log has only the estimated one."""
    if "collision" in trace and trace["collision"][-1]:
        return len(trace["t"]) - 1
    distance = trace["clearance_in_line" if "clearance_in_line" in trace else "gap_est"]
    return None if np.isnan(distance).all() else int(np.nanargmin(distance))


def spells(t: Array, index: Array, names: Sequence[str]) -> list[tuple[float, float, str]]:
    """Start, end and name of each interval in which a signal stays at one named value."""
    end = t[-1]
    if np.count_nonzero(np.diff(index)) > MAX_SPELLS:
        t, index = _buckets(t, 2 * MAX_SPELLS)[:, 0], _buckets(index, 2 * MAX_SPELLS).max(axis=1)
    starts = np.flatnonzero(np.diff(index, prepend=-1))
    found = zip(
        for_json(t[starts], 3), for_json(np.append(t[starts[1:]], end), 3), index[starts], strict=True
    )
    return [(start, end, names[each]) for start, end, each in found if names[each]]


def curves_of(trace: Trace, kept: Iterable[int] = (), points: int = MAX_POINTS) -> dict[str, Any]:
    """The thinned signals of a run. The values at the ticks `kept` stay exact."""
    signals = {name: trace[name] for name in _PLOTTED if name in trace} | clearances(trace)
    t = thinned_times(trace["t"], points)
    curves = {name: thinned(values, points) for name, values in signals.items()}
    for tick in kept if len(trace["t"]) > points else ():
        at = np.searchsorted(t, trace["t"][tick], "right")
        curves = {name: np.insert(values, at, signals[name][tick]) for name, values in curves.items()}
        t = np.insert(t, at, trace["t"][tick])
    known = {name: for_json(values) for name, values in curves.items() if np.isfinite(values).any()}
    return {"t": for_json(t, 3), **known}


def spells_of(trace: Trace) -> dict[str, list[tuple[float, float, str]]]:
    return {
        key: spells(trace["t"], trace[key], names) if key in trace else [] for key, names in _SPELLS.items()
    }
