"""The columns of a table: which metrics it shows, their headings, and how a row's runs are combined."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from ..support.errors import unknown
from ..support.grouping import group_by
from .metrics import METRICS

Results = Sequence[dict[str, Any]]

PERCEPTION_METRICS = (
    *("gap_rmse", "v_rel_rmse", "lead_missed_share", "lead_acquired_late", "lead_released_late"),
    *("false_leads_per_km", "phantom_brakings"),
)
# Any other heading is the metric's name and its unit.
_HEADINGS = {
    "collision": "collisions",
    "min_ttc_bumper": "least TTC s",
    "min_ttc": "min TTC s",
    "mean_abs_gap_error": "gap error m",
    "mean_v_ego": "speed m/s",
    "rms_jerk": "jerk m/s3",
    "supervisor_share": "supervisor",
    "limit_share": "limits",
}
_COUNTS = ("collision", "reference_survives", "phantom_brakings", "takeover_requests")
_CHOICES = ("passed", "reference_survives", *METRICS)
_LABELS = ("controller", "scenario", "suite", "sees", "runs")  # a table has these without being asked
_LEADING_UNIT = re.compile(r"m/s[²³]?|m/s\b|[ms]\b")


def chosen_metrics(columns: str) -> list[str]:
    """From the comma list of --columns."""
    names = [name.strip().lower().replace("-", "_") for name in columns.split(",")]
    names = ["collision" if name == "collisions" else name for name in names if name not in ("", *_LABELS)]
    for name in names:
        if name not in _CHOICES:
            raise unknown("metric in --columns", name, _CHOICES)
    return list(dict.fromkeys(names))


def perception_metrics(results: Results) -> Sequence[str]:
    """For runs that differ in how they find the lead. Another law on truth is no such difference."""

    def differ(group: Results) -> bool:
        return len({(result["perception"], result["setup"].get("selector")) for result in group}) > 1

    estimating = [result for result in results if result["perception"] != "truth"]
    namesakes = group_by(results, lambda result: result["controller"]).values()
    return PERCEPTION_METRICS if any(map(differ, [estimating, *namesakes])) else ()


def unit_of(metric: str) -> str:
    """A metric's description starts with its unit."""
    unit = _LEADING_UNIT.match(METRICS.get(metric, ""))
    return unit[0] if unit else ""


def heading_of(metric: str) -> str:
    """In ASCII, since old consoles show nothing else."""
    name = re.sub(r"\bv ", "v_", metric.replace("_", " ")).replace("rmse", "RMSE")
    return _HEADINGS.get(metric) or f"{name} {unit_of(metric)}".strip().translate(str.maketrans("²³", "23"))


def combined(results: Results, metrics: Sequence[str]) -> dict[str, Any]:
    """A row's cells. Counts are added, a least or a highest value stays that, and the rest are means."""
    row: dict[str, Any] = {}
    for metric in metrics:
        values = [result[metric] for result in results if result.get(metric) is not None]
        combine: Any = sum if metric in _COUNTS else {"min": min, "max": max}.get(metric[:3], fmean)
        row[heading_of(metric)] = combine(values) if values else None
    if "passed" in metrics:
        row["passed"] = f"{sum(result['passed'] for result in results)}/{len(results)}"
    return row
