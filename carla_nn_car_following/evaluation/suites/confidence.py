"""Confidence bounds, without SciPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from statistics import fmean, stdev

import numpy as np

CONFIDENCE = 0.95


def poisson_upper_bound(count: int) -> float:
    """The mean at which `count` events or fewer have a chance of only 5 %: exact, one-sided."""
    k = np.arange(count + 1)
    log_factorials = np.cumsum(np.log(np.maximum(k, 1)))

    def chance_of_more(mean: float) -> float:
        return 1.0 - float(np.exp(k * math.log(mean) - mean - log_factorials).sum())

    return _solve(chance_of_more, 2.0 * count + 10)


def mean_and_margin(samples: Sequence[float]) -> tuple[float, float | None]:
    """The mean, and half the width of its 95 % interval by Student's t; one sample gives no interval."""
    freedom = len(samples) - 1
    if not freedom:
        return samples[0], None
    # With t = sqrt(freedom) * tan(angle), the density of the angle is a power of its cosine.
    angles = np.linspace(0, math.pi / 2, 20_001)
    mass = np.append(0.0, np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1)))
    t = math.sqrt(freedom) * math.tan(np.interp(CONFIDENCE * mass[-1], mass, angles))
    return fmean(samples), t * stdev(samples) / math.sqrt(len(samples))


def _solve(rising: Callable[[float], float], high: float) -> float:
    low = 0.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < CONFIDENCE else (low, middle)
    return high
