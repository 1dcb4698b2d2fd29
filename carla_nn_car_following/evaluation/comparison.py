"""Is B better than A? Every variant in one table with intervals, and the paired difference of two.

A variant is a controller with the values that `--vary` gave it. A test is a suite, or else a scenario.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import Any

from ..support.grouping import group_by
from .confidence import Interval, mean_interval, share_difference, share_interval
from .runs import Result
from .setups import differences

Row = dict[str, Any]

_SHARES = {"passed": "pass rate", "collision": "collision rate"}
_MEANS = {
    "min_clearance": "mean min clearance m",
    "mean_abs_gap_error": "gap error m",
    "max_decel": "mean max decel m/s2",
    "rms_jerk": "jerk m/s3",
    "mean_v_ego": "speed m/s",
}
NOTES = (
    "Figures are means over the runs, with 95 % intervals in brackets.",
    "The samples are a scenario's seeds, or a suite's cases, each averaged over its seeds.",
    "A difference is paired: both variants drove the same cases on the same seeds. "
    "If its interval holds 0, these runs do not tell the two apart.",
)


def estimate(results: Sequence[Result], metric: str) -> Interval | None:
    """The mean of a metric, or of `passed`. None if no run has a value."""
    samples = _samples([(result, result.get(metric)) for result in results])
    if not samples:
        return None
    return share_interval(sum(samples), len(samples)) if metric in _SHARES else mean_interval(samples)


def intervals(results: Sequence[Result]) -> list[Row]:
    """A row for each test and variant."""
    tests = group_by(results, _test_key).values()
    groups = [group for test in tests for group in group_by(test, _variant).values()]
    return [
        {
            **_test(group[0]),
            "controller": group[0]["controller"],
            **_varied(group[0]),
            "sees": group[0]["sees"],
            **setup,
            "runs": len(group),
            "collisions": sum(result["collision"] for result in group),
            "reference survives": sum(bool(result.get("reference_survives")) for result in group),
            **{h: _cell(estimate(group, m)) for m, h in {"passed": _SHARES["passed"], **_MEANS}.items()},
        }
        for group, setup in zip(groups, differences(groups), strict=True)
    ]


def paired(results: Sequence[Result]) -> list[Row]:
    """For exactly two variants, a row for each test: the second minus the first."""
    variants = list(group_by(results, _variant).values())
    if len(variants) != 2:
        return []
    first, second = variants
    earlier = _numbered(first)
    pairs = [(earlier[case], result) for case, result in _numbered(second).items() if case in earlier]
    label = f"{_told_from(second[0], first[0])} minus {_told_from(first[0], second[0])}"
    return [
        {
            **_test(group[0][0]),
            "difference": label,
            "pairs": len(group),
            **{heading: _cell(_difference(group, metric)) for metric, heading in (_SHARES | _MEANS).items()},
        }
        for group in group_by(pairs, lambda pair: _test_key(pair[0])).values()
    ]


def variant_name(result: Result) -> str:
    return " ".join([result["controller"], *(f"{k}={v}" for k, v in result.get("varied", {}).items())])


def _difference(pairs: Sequence[tuple[Result, Result]], metric: str) -> Interval | None:
    both = [(a, b[metric] - a[metric]) for a, b in pairs if None not in (a[metric], b[metric])]
    samples = _samples(both)
    if not samples:
        return None
    return share_difference(samples) if metric in _SHARES else mean_interval(samples)


def _samples(values: Sequence[tuple[Result, float | None]]) -> list[float]:
    """The seeds of one case are much alike, so among several cases they count as one sample."""
    known = [(result, float(value)) for result, value in values if value is not None]
    cases = group_by(known, lambda each: (each[0].get("suite"), each[0]["scenario"]))
    if len(cases) > 1:
        return [fmean(value for _, value in group) for group in cases.values()]
    # Weather changes no figure, so it adds no sample either.
    return [fmean(value for _, value in group) for group in group_by(known, lambda e: e[0]["seed"]).values()]


def _numbered(results: Sequence[Result]) -> dict[Hashable, Result]:
    """By what two variants' runs must share to be a pair. Scenarios of one name pair in their order."""

    def case(result: Result) -> Hashable:
        varied = result.get("varied", {})
        drawn = {"weather": result["weather"], "seed": result.get("suite_seed", result["seed"])}
        return result.get("suite"), result["scenario"], *(v for k, v in drawn.items() if k not in varied)

    return {(key, n): each for key, group in group_by(results, case).items() for n, each in enumerate(group)}


def _told_from(result: Result, other: Result) -> str:
    words = [result["controller"]] if result["controller"] != other["controller"] else []
    theirs = other.get("varied", {})
    return " ".join(
        [*words, *(f"{k}={v}" for k, v in result.get("varied", {}).items() if theirs.get(k) != v)]
    )


def _cell(interval: Interval | None) -> Interval | float | None:
    return interval.value if interval and interval.low is None else interval


def _test(result: Result) -> Row:
    return {"suite": result["suite"]} if result.get("suite") else {"scenario": result["scenario"]}


def _test_key(result: Result) -> Hashable:
    return tuple(_test(result).items())


def _varied(result: Result) -> Row:
    """As text: a table would round 0.125 and 0.13 to the same label."""
    return {name: "auto" if value is None else str(value) for name, value in result.get("varied", {}).items()}


def _variant(result: Result) -> Hashable:
    return result["controller"], *_varied(result).items()
