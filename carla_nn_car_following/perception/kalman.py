"""A bank of Kalman filters for a position and its derivatives, of which the highest drifts at random."""

from collections.abc import Sequence
from math import factorial

import numpy as np

from ..signals import Array


class KalmanFilter:
    """`mean` is (order, *shape, M) and `covariance` (order, order, *shape, M), for M objects."""

    def __init__(self, order: int, dt: float, shape: tuple[int, ...] = ()) -> None:
        self.mean, self.covariance = np.zeros((order, *shape, 0)), np.zeros((order, order, *shape, 0))
        steps = range(order)
        self.step = np.array(
            [[dt ** (j - i) / factorial(j - i) if j >= i else 0 for j in steps] for i in steps]
        )
        self._covariance_step = np.kron(self.step, self.step)
        left = order - 1 - np.arange(order)
        powers, factors = left[:, None] + left + 1, np.array([factorial(n) for n in left])
        self.unit_noise = dt**powers / (powers * np.outer(factors, factors))  # of white noise over one step
        self._noise_per_filter = self.unit_noise.reshape(order, order, *[1] * len(shape), 1)

    def predict(self, drift: Array | float) -> None:
        """`drift` is the variance that the highest derivative gains in a second."""
        for matrix, values in ((self.step, self.mean), (self._covariance_step, self.covariance)):
            values[:] = (matrix @ values.reshape(len(matrix), -1)).reshape(values.shape)
        self.add_noise(drift)

    def add_noise(self, drift: Array | float) -> None:
        self.covariance += self._noise_per_filter * drift

    def update(self, which: int, residual: Array, variance: Array) -> None:
        """Measure one of the states. An infinite variance leaves a filter as it is."""
        with_measured = self.covariance[which].copy()
        gain = with_measured / (with_measured[which] + variance)
        self.mean += gain * residual
        self.covariance -= gain[:, None] * with_measured

    def append(self, mean: Sequence[Array], sigma: Sequence[float]) -> None:
        """Adds filters with these first states and standard deviations. States left out start at zero."""
        first = np.zeros((len(sigma), *mean[0].shape))
        first[: len(mean)] = mean
        covariance = np.zeros((len(sigma), *first.shape))
        for state, spread in enumerate(sigma):
            covariance[state, state] = spread**2
        self.mean = np.concatenate([self.mean, first], axis=-1)
        self.covariance = np.concatenate([self.covariance, covariance], axis=-1)

    def keep(self, index: Array) -> None:
        self.mean, self.covariance = self.mean.take(index, axis=-1), self.covariance.take(index, axis=-1)

    def variance(self, which: int) -> Array:
        return self.covariance[which, which]
