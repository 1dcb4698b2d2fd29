"""95 % confidence bounds. SciPy is imported only when one is needed, since that takes a while."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2


class Interval(NamedTuple):
    """A figure with its bounds. They are None where the samples give none."""

    value: float
    low: float | None = None
    high: float | None = None


def poisson_upper_bound(count: int) -> float:
    """The mean at which `count` events or fewer have a chance of only 5 %: exact, one-sided."""
    from scipy.special import pdtri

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
    """By Clopper and Pearson, which leaves room for doubt when all pass, or none."""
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
