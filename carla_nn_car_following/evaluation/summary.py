"""Many results in a few rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from .runs import Result

# Heading: the metric, and how the runs of a row are combined.
_COLUMNS: dict[str, tuple[str, Callable[[list[Any]], Any]]] = {
    "collisions": ("collision", sum),
    "gap error m": ("mean_abs_gap_error", fmean),
    "min gap m": ("min_gap", min),
    "min TTC s": ("min_ttc", min),
    "speed m/s": ("mean_v_ego", fmean),
    "jerk m/s3": ("rms_jerk", fmean),
    "gap RMSE m": ("gap_rmse", fmean),
    "v_rel RMSE m/s": ("v_rel_rmse", fmean),
    "supervisor": ("supervisor_share", fmean),
}


def summarise(
    results: Sequence[Result], by: Sequence[str] = ("controller", "scenario")
) -> list[dict[str, Any]]:
    """A row for each combination of the `by` keys: the least of minima, the mean of the rest."""
    groups: dict[tuple[Any, ...], list[Result]] = {}
    for result in results:
        groups.setdefault(tuple(result[key] for key in by), []).append(result)
    rows = []
    for labels, group in groups.items():
        row = dict(zip(by, labels, strict=True)) | {
            "sees": group[0]["sees"],
            "passed": f"{sum(r['passed'] for r in group)}/{len(group)}",
        }
        for heading, (metric, combine) in _COLUMNS.items():
            values = [result[metric] for result in group if result[metric] is not None]
            row[heading] = combine(values) if values else None
        rows.append(row)
    return rows
