"""`Model.__call__` and `Model.excess`, compiled. The inner loops run over episodes, and are vectorised."""

from __future__ import annotations

import numpy as np

from ..signals import Array
from ..support.fast import helper, kernel

BLOCK = 64  # episodes that go through the layers together, so that they stay in the cache


@helper
def _tanh(x: float) -> float:
    """Lambert's continued fraction for x / 16, then the double angle four times. It is within 1e-14."""
    x = (-19.0 if x < -19.0 else 19.0 if x > 19.0 else x) / 16
    s = x * x
    above = x * (34459425.0 + s * (4729725.0 + s * (135135.0 + s * (990.0 + s))))
    below = 34459425.0 + s * (16216200.0 + s * (945945.0 + s * (13860.0 + s * 45.0)))
    for _ in range(4):
        above, below = 2 * above * below, above * above + below * below
    return above / below


@helper
def _unit(below: Array, weights: Array, bias: float, sums: Array) -> None:
    for k in range(len(sums)):
        sums[k] = bias
    for first in range(0, len(weights), 4):
        a, b, c, d = below[first], below[first + 1], below[first + 2], below[first + 3]
        of_a, of_b, of_c, of_d = weights[first], weights[first + 1], weights[first + 2], weights[first + 3]
        for k in range(len(sums)):
            sums[k] += (a[k] * of_a + b[k] * of_b) + (c[k] * of_c + d[k] * of_d)


@kernel
def run(sizes: Array, weights: Array, biases: Array, of_inputs: Array, of_outputs: Array, x: Array) -> Array:
    """The outputs and then the excess, as rows, for (inputs, N) `x`. `RunningNet` packs the rest."""
    layers, outputs, count = len(weights), sizes[-1], x.shape[1]
    found, values = np.zeros((outputs + 1, count)), np.zeros((layers + 1, weights.shape[1], BLOCK))
    for start in range(0, count, BLOCK):
        size = min(BLOCK, count - start)
        for i in range(len(x)):
            low, high, mean, scale = of_inputs[i, 0], of_inputs[i, 1], of_inputs[i, 2], of_inputs[i, 3]
            for k in range(size):
                given = x[i, start + k]
                clipped = low if given < low else high if given > high else given
                values[0, i, k] = (clipped - mean) / scale
                for j in range(outputs):
                    found[j, start + k] += clipped * of_inputs[i, 4 + j]
                if clipped != given:
                    outside = abs(given - clipped) / max(high - low, 1e-6)
                    found[outputs, start + k] = np.maximum(found[outputs, start + k], outside)
        for layer in range(layers):
            in_fours = -(-sizes[layer] // 4) * 4
            for j in range(sizes[layer + 1]):
                sums = values[layer + 1, j, :size]
                _unit(values[layer], weights[layer, j, :in_fours], biases[layer, j], sums)
                if layer < layers - 1:
                    for k in range(size):
                        sums[k] = _tanh(sums[k])
        for j in range(outputs):
            for k in range(size):
                found[j, start + k] += values[layers, j, k] * of_outputs[0, j] + of_outputs[1, j]
    return found
