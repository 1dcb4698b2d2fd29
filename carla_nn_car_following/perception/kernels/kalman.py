"""One filter at a time."""

from __future__ import annotations

from ...signals import Array
from ...support.fast import helper


@helper
def add_noise(covariance: Array, unit_noise: Array, drift: float) -> None:
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            covariance[i, j] += unit_noise[i, j] * drift


@helper
def predict(mean: Array, covariance: Array, step: Array, unit_noise: Array, drift: float) -> None:
    """`step` is upper triangular with ones on its diagonal, so it can be applied in place."""
    order = len(mean)
    for i in range(order):
        for k in range(i + 1, order):
            mean[i] += step[i, k] * mean[k]
            for j in range(order):
                covariance[i, j] += step[i, k] * covariance[k, j]
            for j in range(order):
                covariance[j, i] += step[i, k] * covariance[j, k]
    add_noise(covariance, unit_noise, drift)


@helper
def update(mean: Array, covariance: Array, which: int, residual: float, variance: float) -> None:
    total = covariance[which, which] + variance
    for turn in range(len(mean)):
        i = (which + 1 + turn) % len(mean)  # the measured row last, since the others read it
        gain = covariance[which, i] / total
        mean[i] += gain * residual
        for j in range(len(mean)):
            covariance[i, j] -= gain * covariance[which, j]
