"""Many results in a few rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from .runs import Result
from .setups import differences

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
    groups: Sequence[Sequence[Result]], by: Sequence[str] = ("controller", "scenario")
) -> list[dict[str, Any]]:
    """A row for each group, which the `by` keys name: the least of minima, the mean of the rest."""
    rows = []
    for group, setup in zip(groups, differences(groups), strict=True):
        row = {key: group[0][key] for key in by} | {
            "sees": group[0]["sees"],
            **setup,
            "passed": f"{sum(r['passed'] for r in group)}/{len(group)}",
        }
        for heading, (metric, combine) in _COLUMNS.items():
            values = [result[metric] for result in group if result.get(metric) is not None]
            row[heading] = combine(values) if values else None
        rows.append(row)
    return rows
