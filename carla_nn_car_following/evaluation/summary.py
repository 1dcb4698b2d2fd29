"""Summary tables: a row for each group of runs, with the parts of the set-up in which the rows differ."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from ..config import Params
from ..support.declared import specs
from .runs import SETUP_PARAMS, Row, RunResult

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
# These are for programs only. They run from centre to centre, so to people a crash at "4.25 m" looks safe.
_FROM_THE_GAP = ("min gap m", "min TTC s")
_MAX_IN_A_CELL = 3  # values


def for_people(rows: Sequence[Row]) -> list[Row]:
    return [{key: value for key, value in row.items() if key not in _FROM_THE_GAP} for row in rows]


def summarise(
    groups: Sequence[Sequence[RunResult]], by: Sequence[str] = ("controller", "scenario")
) -> list[Row]:
    """A row for each group, which the `by` keys name: the least of minima, the mean of the rest."""
    rows = []
    for group, setup in zip(groups, setup_differences(groups), strict=True):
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


def setup_differences(groups: Sequence[Sequence[RunResult]]) -> list[Row]:
    """For each group, a cell for every part of the set-up that is not the same in all groups."""
    rows = [_setup_cells(results) for results in groups]
    keys = [key for key in (*SETUP_PARAMS, "selector") if len({row[key] for row in rows if key in row}) > 1]
    return [{key: row.get(key) for key in keys} for row in rows]


def with_unit(key: str, value: object) -> str:
    """The value of a parameter, as text for the user."""
    return "none" if value is None else f"{value} {specs(Params)[key].unit}".strip()


def _setup_cells(results: Sequence[RunResult]) -> Row:
    """Varied values are left out, since they have columns of their own."""
    texts: dict[str, set[str]] = {}
    for key, value in {item for result in results for item in result["setup"].items()}:
        if key not in results[0].get("varied", ()):
            texts.setdefault(key, set()).add(with_unit(key, value).replace("²", "2"))
    return {
        key: " / ".join(sorted(own)) if len(own) <= _MAX_IN_A_CELL else "several"
        for key, own in texts.items()
    }
