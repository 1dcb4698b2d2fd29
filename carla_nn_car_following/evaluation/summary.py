"""Many results in a few rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from ..support.grouping import group_by
from .runs import Result

# Heading: the metric, and how the runs of a row are combined.
_COLUMNS: dict[str, tuple[str, Callable[[list[Any]], Any]]] = {
    "collisions": ("collision", sum),
    "reference survives": ("reference_survives", sum),
    "min clearance m": ("min_clearance", min),
    "least TTC s": ("min_ttc_bumper", min),
    "gap error m": ("mean_abs_gap_error", fmean),
    "speed m/s": ("mean_v_ego", fmean),
    "jerk m/s3": ("rms_jerk", fmean),
    "gap RMSE m": ("gap_rmse", fmean),
    "v_rel RMSE m/s": ("v_rel_rmse", fmean),
    "supervisor": ("supervisor_share", fmean),
    "limits": ("limit_share", fmean),
    "min gap m": ("min_gap", min),
    "min TTC s": ("min_ttc", min),
}
_FROM_THE_GAP = ("min gap m", "min TTC s")  # programs read these; to people, a crash at "4.25 m" looks safe


def for_people(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{key: value for key, value in row.items() if key not in _FROM_THE_GAP} for row in rows]


def summarise(
    results: Sequence[Result], by: Sequence[str] = ("controller", "scenario")
) -> list[dict[str, Any]]:
    """A row for each combination of the `by` keys: the least of minima, the mean of the rest."""
    rows = []
    for labels, group in group_by(results, lambda result: tuple(result[key] for key in by)).items():
        row = dict(zip(by, labels, strict=True)) | {
            "sees": group[0]["sees"],
            "passed": f"{sum(r['passed'] for r in group)}/{len(group)}",
        }
        for heading, (metric, combine) in _COLUMNS.items():
            values = [result[metric] for result in group if result.get(metric) is not None]
            row[heading] = combine(values) if values else None
        rows.append(row)
    return rows
