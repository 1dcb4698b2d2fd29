"""A bank of Kalman filters for a position and its derivatives, of which the highest drifts at random."""

from __future__ import annotations

from collections.abc import Sequence
from math import factorial
from typing import Any

import numpy as np

from ..signals import Array


class Kalman:
    """`mean` is (order, ...) and `covariance` (order, order, ...), with one filter for each last index."""

    def __init__(self, order: int, shape: tuple[int, ...], dt: float) -> None:
        self.mean, self.covariance = np.zeros((order, *shape)), np.zeros((order, order, *shape))
        steps = range(order)
        self.step = np.array(
            [[dt ** (j - i) / factorial(j - i) if j >= i else 0 for j in steps] for i in steps]
        )
        self._step_twice = np.kron(self.step, self.step)
        left = order - 1 - np.arange(order)
        powers, factors = left[:, None] + left + 1, np.array([factorial(n) for n in left])
        self.unit_noise = dt**powers / (powers * np.outer(factors, factors))  # of white noise over one step

    def predict(self, drift: Array | float) -> None:
        """`drift` is the variance that the highest derivative gains in a second."""
        for matrix, values in ((self.step, self.mean), (self._step_twice, self.covariance)):
            flat = values.reshape(len(matrix), -1)
            flat[:] = matrix @ flat
        self.add_noise(drift)

    def add_noise(self, drift: Array | float) -> None:
        self.covariance += self.unit_noise.reshape(*self.unit_noise.shape, *[1] * self.mean[0].ndim) * drift

    def update(self, which: int, residual: Array, variance: Array) -> None:
        """Measure one of the states. An infinite variance leaves a filter as it is."""
        with_measured = self.covariance[which].copy()
        gain = with_measured / (with_measured[which] + variance)
        self.mean += gain * residual
        self.covariance -= gain[:, None] * with_measured

    def start(self, at: tuple[Array, ...], mean: Sequence[Array | float], sigma: Sequence[float]) -> None:
        chosen: tuple[Any, ...] = (..., *at)
        self.covariance[chosen] = 0.0
        for state, (value, spread) in enumerate(zip(mean, sigma, strict=True)):
            self.mean[state][chosen], self.variance(state)[chosen] = value, spread**2

    def variance(self, which: int) -> Array:
        return self.covariance[which, which]
