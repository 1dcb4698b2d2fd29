"""Tables over groups of runs: the summary, 95 % confidence intervals, and paired differences.

A variant is a controller with the values that `--vary` gave it. A test is a suite, or else a scenario.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from ..config import Params
from ..support.declared import specs
from ..support.grouping import group_by
from ..support.terminal import ascii_powers
from .columns import combined, heading_of, perception_metrics
from .runs import SETUP_PARAMS, Row, RunResult, user_seed

_SUMMARY = (
    *("passed", "collision", "reference_survives", "min_clearance", "min_ttc_bumper", "mean_abs_gap_error"),
    *(
        "mean_v_ego",
        "rms_jerk",
        "gap_rmse",
        "v_rel_rmse",
        "supervisor_share",
        "limit_share",
        "min_gap",
        "min_ttc",
    ),
)
# These are in the JSON only. A gap is from centre to centre, so a crash at "4.25 m" would look safe.
_GAP_COLUMNS = ("min gap m", "min TTC s")
_MAX_IN_A_CELL = 3  # values

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2
RATES = {"passed": "pass rate", "collision": "collision rate"}
_MEANS = ("min_clearance", "mean_abs_gap_error", "max_decel", "rms_jerk", "mean_v_ego")
_OF_FOLLOWERS = ("spacing_rmse", "speed_rmse")
NOTES = (
    "A figure with brackets is a mean, and the brackets hold its 95 % confidence interval.",
    "In a scenario, each seed is one sample. In a suite, each case is one sample (the mean of its seeds).",
    "A difference is paired: both variants drove the same cases on the same seeds. "
    "If its interval includes 0, these runs do not show that the two differ.",
)


def without_gap_columns(rows: Sequence[Row]) -> list[Row]:
    return [{key: value for key, value in row.items() if key not in _GAP_COLUMNS} for row in rows]


def summarise(
    groups: Sequence[Sequence[RunResult]],
    by: Sequence[str] = ("controller", "scenario"),
    chosen: Sequence[str] = (),
) -> list[Row]:
    """A row for each group. It starts with the results' `by` keys, and ends with the `chosen` metrics."""
    metrics = chosen or [*_SUMMARY, *perception_metrics([result for group in groups for result in group])]
    return [
        {key: group[0][key] for key in by} | {"sees": group[0]["sees"], **setup, **combined(group, metrics)}
        for group, setup in zip(groups, setup_differences(groups), strict=True)
    ]


def _mean_headings(
    results: Sequence[RunResult], chosen: Sequence[str], rates: Sequence[str]
) -> dict[str, str]:
    """For a table of means. Unless the user has chosen its metrics, it shows those that the job is about."""
    of_followers = _OF_FOLLOWERS if any(result.get("suite") == "followers" for result in results) else ()
    return {
        metric: RATES.get(metric) or "mean " * metric.startswith(("min_", "max_")) + heading_of(metric)
        for metric in chosen or [*rates, *of_followers, *_MEANS, *perception_metrics(results)]
    }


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
            texts.setdefault(key, set()).add(ascii_powers(with_unit(key, value)))
    return {
        key: " / ".join(sorted(own)) if len(own) <= _MAX_IN_A_CELL else "several"
        for key, own in texts.items()
    }


class Interval(NamedTuple):
    """A figure with its bounds. They are None where the samples give none."""

    value: float
    low: float | None = None
    high: float | None = None


def estimate(results: Sequence[RunResult], metric: str) -> Interval | None:
    """The mean of a metric, or of `passed`. None if no run has a value."""
    samples = _samples([(result, result.get(metric)) for result in results])
    if not samples:
        return None
    return share_interval(sum(samples), len(samples)) if metric in RATES else mean_interval(samples)


def intervals(results: Sequence[RunResult], chosen: Sequence[str] = ()) -> list[Row]:
    """A row for each test and variant."""
    headings = _mean_headings(results, chosen, ["passed"])
    tests = group_by(results, _test).values()
    groups = [group for test in tests for group in group_by(test, variant_name).values()]
    return [
        {
            **dict([_test(group[0])]),
            "controller": group[0]["controller"],
            **varied_texts(group[0]),
            "sees": group[0]["sees"],
            **setup,
            "runs": len(group),
            **({} if chosen else _collision_counts(group)),
            **{heading: _cell(estimate(group, metric)) for metric, heading in headings.items()},
        }
        for group, setup in zip(groups, setup_differences(groups), strict=True)
    ]


def _collision_counts(results: Sequence[RunResult]) -> Row:
    return {
        heading: count or 0
        for heading, count in combined(results, ["collision", "reference_survives"]).items()
    }


def paired(results: Sequence[RunResult], chosen: Sequence[str] = ()) -> list[Row]:
    """Each variant minus the first, with a row for each test. A sweep of over two variants gets none."""
    variants = list(group_by(results, variant_name).values())
    if len(variants) > max(2, len({result["controller"] for result in results})):
        return []
    headings = _mean_headings(results, chosen, [*RATES])
    return [row for other in variants[1:] for row in _differences(variants[0], other, headings)]


def _differences(
    first: Sequence[RunResult], second: Sequence[RunResult], headings: Mapping[str, str]
) -> list[Row]:
    earlier = _by_pairing_key(first)
    pairs = [(earlier[case], result) for case, result in _by_pairing_key(second).items() if case in earlier]
    label = f"{_distinguishing_name(second[0], first[0])} minus {_distinguishing_name(first[0], second[0])}"
    return [
        {
            column: test,
            "difference": label,
            "pairs": len(group),
            **{heading: _cell(_difference(group, metric)) for metric, heading in headings.items()},
        }
        for (column, test), group in group_by(pairs, lambda pair: _test(pair[0])).items()
    ]


def variant_name(result: RunResult) -> str:
    return " ".join([result["controller"], *(f"{k}={v}" for k, v in result.get("varied", {}).items())])


def _difference(pairs: Sequence[tuple[RunResult, RunResult]], metric: str) -> Interval | None:
    both = [(a, b[metric] - a[metric]) for a, b in pairs if None not in (a.get(metric), b.get(metric))]
    samples = _samples(both)
    if not samples:
        return None
    return share_difference(samples) if metric in RATES else mean_interval(samples)


def _samples(values: Sequence[tuple[RunResult, float | None]]) -> list[float]:
    """The seeds of one case are much alike, so among several cases they count as one sample."""
    known = [(result, float(value)) for result, value in values if value is not None]
    cases = group_by(known, lambda each: (each[0].get("suite"), each[0]["scenario"]))
    if len(cases) > 1:
        return [fmean(value for _, value in group) for group in cases.values()]
    # Weather changes no figure, so it adds no sample either.
    return [fmean(value for _, value in group) for group in group_by(known, lambda e: e[0]["seed"]).values()]


def _by_pairing_key(results: Sequence[RunResult]) -> dict[Hashable, RunResult]:
    """Two variants' runs are a pair if their keys are equal. Scenarios of one name pair in their order."""

    def case(result: RunResult) -> Hashable:
        varied = result.get("varied", {})
        drawn = {"weather": result["weather"], "seed": user_seed(result)}
        return result.get("suite"), result["scenario"], *(v for k, v in drawn.items() if k not in varied)

    return {(key, n): each for key, group in group_by(results, case).items() for n, each in enumerate(group)}


def _distinguishing_name(result: RunResult, other: RunResult) -> str:
    words = [result["controller"]] if result["controller"] != other["controller"] else []
    theirs = other.get("varied", {})
    return " ".join(
        [*words, *(f"{k}={v}" for k, v in result.get("varied", {}).items() if theirs.get(k) != v)]
    )


def _cell(interval: Interval | None) -> Interval | float | None:
    return interval.value if interval and interval.low is None else interval


def _test(result: RunResult) -> tuple[str, str]:
    """The heading and the name of a run's test."""
    return ("suite", result["suite"]) if result.get("suite") else ("scenario", result["scenario"])


def varied_texts(result: RunResult) -> Row:
    """The values that --vary gave a run. They are text, so that a table does not round them."""
    return {name: "auto" if value is None else str(value) for name, value in result.get("varied", {}).items()}


def poisson_upper_bound(count: int) -> float:
    """The mean at which `count` events or fewer have a chance of only 5 %: exact, one-sided."""
    from scipy.special import pdtri  # here and below: SciPy takes long to import

    return float(pdtri(count, 1 - CONFIDENCE))


def mean_interval(samples: Sequence[float]) -> Interval:
    """By Student's t."""
    mean = fmean(samples)
    if len(samples) == 1:
        return Interval(mean)
    from scipy.special import stdtrit

    margin = float(stdtrit(len(samples) - 1, 1 - _TAIL)) * stdev(samples) / math.sqrt(len(samples))
    return Interval(mean, mean - margin, mean + margin)


def share_interval(passes: float, count: int) -> Interval:
    """By Clopper and Pearson, so the interval has a width also when all runs pass, or none."""
    below, above = _share_margins(passes, count)
    return Interval(passes / count, passes / count - below, passes / count + above)


def share_difference(changes: Sequence[float]) -> Interval:
    """The change of a share, from each pair's change: 1 for one gained, -1 for one lost.

    Student's t would claim certainty from a few pairs that agree. So the shares gained and lost each get
    their bounds, and those are combined as in Zou and Donner (2008).
    """
    count, mean = len(changes), fmean(changes)
    gained, lost = (sum(max(sign * change, 0.0) for change in changes) for sign in (1, -1))
    (gained_below, gained_above), (lost_below, lost_above) = (
        _share_margins(n, count) for n in (gained, lost)
    )
    opposed = math.sqrt(gained * lost / ((count - gained) * (count - lost))) if gained * lost else 0.0

    def combined(one: float, other: float) -> float:
        return math.sqrt(one**2 + other**2 + 2 * opposed * one * other)

    return Interval(
        mean, mean - combined(gained_below, lost_above), mean + combined(gained_above, lost_below)
    )


def _share_margins(passes: float, count: int) -> tuple[float, float]:
    from scipy.special import betaincinv

    share, fails = passes / count, count - passes
    low = float(betaincinv(passes, fails + 1, _TAIL)) if passes > 0 else 0.0
    high = float(betaincinv(passes + 1, fails, 1 - _TAIL)) if fails > 0 else 1.0
    return share - low, high - share
