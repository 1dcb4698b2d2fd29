"""The columns of a table: which metrics it shows, their headings, and how a row's runs are combined."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from ..support.errors import unknown
from ..support.grouping import group_by
from ..support.terminal import ascii_powers
from .meanings import METRICS, unit_of

Results = Sequence[dict[str, Any]]

PERCEPTION_METRICS = (
    *("gap_rmse", "v_rel_rmse", "lead_missed_share", "lead_acquired_late", "lead_released_late"),
    *("false_leads_per_km", "phantom_brakings"),
)
# The keys of a row, which scripts read in the JSON. Any other key is the metric's name and its unit.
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
# What people read in place of a key. The keys themselves must stay as they are.
_SHOWN_AS = {
    "least TTC s": "min TTC s",
    "min TTC s": "min TTC from gap s",
    "supervisor": "supervisor share",
    "limits": "comfort limit share",
    "reference survives": "reference driver avoids",
    "v_rel RMSE m/s": "relative speed RMSE m/s",
    "speed m/s": "mean speed m/s",
    "comfort %": "within comfort limits %",
    "over the best": "crash % minus the best",
    "share_over_5m": "share over 5 m",
}
_SWITCH = {"True": "on", "False": "off"}
OURS_AND_REAL = ": ours, real"  # ends a key whose cell holds two figures. People get a column for each.
# These columns and events count some of the collisions. They are shown only where something collided.
_OF_COLLISIONS = (
    *("reference survives", "avoidable"),
    *("collision that the reference driver avoids", "avoidable collision"),
)
_COUNTS = ("collision", "reference_survives", "phantom_brakings", "takeover_requests")
_CHOICES = ("passed", "reference_survives", *METRICS)
_LABELS = ("controller", "scenario", "suite", "sees", "runs")  # a table has these without being asked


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


def heading_of(metric: str) -> str:
    name = re.sub(r"\bv ", "v_", metric.replace("_", " ")).replace("rmse", "RMSE")
    return _HEADINGS.get(metric) or ascii_powers(f"{name} {unit_of(metric)}".strip())


def shown_heading(metric: str) -> str:
    return _SHOWN_AS.get(heading_of(metric), heading_of(metric))


def shown_name(metric: str) -> str:
    """The heading without its unit."""
    return shown_heading(metric).removesuffix(f" {ascii_powers(unit_of(metric))}")


def readable(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows as people read them, on the console and on a page. JSON and CSV files keep the keys."""
    collided = any(row["count"] if row.get("event") == "collision" else row.get("collisions") for row in rows)
    return [
        _readable_row(row, collided)
        for before, row in pairwise([{}, *rows])
        if (collided or row.get("event") not in _OF_COLLISIONS) and not _repeats(row, before)
    ]


def _repeats(row: dict[str, Any], before: dict[str, Any]) -> bool:
    """A row for "all" says nothing new after the only group."""
    return [value for key, value in row.items() if value != before.get(key)] == ["all"]


def _readable_row(row: dict[str, Any], collided: bool) -> dict[str, Any]:
    shown: dict[str, Any] = {}
    for key, value in row.items():
        if key in _OF_COLLISIONS and not row.get("collisions", True):
            if not collided:
                continue
            value = None
        if key.endswith(OURS_AND_REAL):
            name, pair = key.removesuffix(OURS_AND_REAL), isinstance(value, str) and value.split(", ")
            shown[name], shown[f"real {name}"] = map(float, pair) if pair else (None, None)
            continue
        if key == "difference":
            value = supervisor_in_words(value)
        name = key.removeprefix("mean ")
        heading = key.removesuffix(name) + _SHOWN_AS.get(name, name)
        if key.startswith("supervisor") and isinstance(value, str):  # the setting, and not the share
            heading, value = "supervisor", _SWITCH.get(value, value)
        shown[heading] = value
    return shown


def supervisor_in_words(name: str) -> str:
    """For the name of a variant that --vary made."""
    return name.replace("supervisor=True", "with supervisor").replace(
        "supervisor=False", "without supervisor"
    )


def unused_metrics(results: Results) -> list[str]:
    """The shares that are 0 only because these runs have no supervisor."""
    shares = "supervisor_share", "limit_share"
    return [share for share in shares if not any(result["supervisor"] or result[share] for result in results)]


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
