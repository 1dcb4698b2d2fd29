"""A multilayer perceptron, its gradients and Adam, in NumPy alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Literal

import numpy as np

from ..signals import Array


def losses(outputs: Array, targets: Array, logistic: bool = False) -> tuple[Array, Array]:
    """Each output's loss and its derivative. The loss is the squared error, or else the cross-entropy."""
    if logistic:
        return np.logaddexp(0, outputs) - targets * outputs, (1 + np.tanh(outputs / 2)) / 2 - targets
    error = outputs - targets
    return error**2, 2 * error


def quick_order(x: Array) -> Literal["C", "F"]:
    """In order "F" each neuron's values lie together in memory, which makes adding the bias much quicker.

    A stack of tables needs order "C", or NumPy would not use its fast matrix product.
    """
    return "F" if x.ndim == 2 else "C"


@dataclass
class MLP:
    """tanh between layers, and a linear output. Weights are (inputs, outputs); rows are samples."""

    weights: list[Array]
    biases: list[Array]

    @classmethod
    def random(cls, sizes: Sequence[int], rng: np.random.Generator) -> MLP:
        """Glorot's initialisation, which keeps tanh out of saturation."""
        weights = [rng.normal(0.0, np.sqrt(2 / (n + m)), (n, m)) for n, m in pairwise(sizes)]
        return cls(weights, [np.zeros(m) for m in sizes[1:]])

    @property
    def parameters(self) -> list[Array]:
        return [*self.weights, *self.biases]

    @property
    def vector(self) -> Array:
        """Each layer's weights and then its biases, from the first layer to the last."""
        return np.concatenate(
            [array.ravel() for array in chain(*zip(self.weights, self.biases, strict=True))]
        )

    def with_vector(self, vector: Array) -> MLP:
        arrays = list(chain(*zip(self.weights, self.biases, strict=True)))
        parts = np.split(vector, np.cumsum([array.size for array in arrays[:-1]]))
        shaped = [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]
        return MLP(shaped[::2], shaped[1::2])

    def __call__(self, x: Array) -> Array:
        return self.forward(x)[-1]

    def forward(self, x: Array) -> list[Array]:
        """The input of each layer, and then the output."""
        layers, order = [x], quick_order(x)
        for weight, bias in zip(self.weights, self.biases, strict=True):
            x = np.matmul(x, weight, order=order)
            x += bias
            layers.append(x if weight is self.weights[-1] else np.tanh(x, out=x))
        return layers

    def backward(self, layers: Sequence[Array], upstream: Array) -> list[Array]:
        """A loss's derivative by each layer's weighted sums. `upstream` is its derivative by the output."""
        deltas = [upstream]
        for weight, below in zip(self.weights[:0:-1], layers[-2:0:-1], strict=True):
            deltas.insert(0, (deltas[0] @ weight.T) * (1 - below**2))  # tanh' = 1 - tanh²
        return deltas

    def gradients(self, layers: Sequence[Array], deltas: Sequence[Array], l2: float) -> list[Array]:
        """Of that loss plus `penalty`, for each of `parameters`."""
        parts = zip(layers[:-1], deltas, self.weights, strict=True)
        for_weights = [below.T @ delta + 2 * l2 * weight for below, delta, weight in parts]
        return [*for_weights, *(delta.sum(axis=0) for delta in deltas)]

    def penalty(self, l2: float) -> float:
        return l2 * float(sum(np.vdot(weight, weight) for weight in self.weights))

    def loss_and_gradients(
        self, inputs: Array, targets: Array, l2: float, sample_weights: Array, logistic: bool
    ) -> tuple[float, list[Array]]:
        """The mean of `losses` plus l2 * sum(W²), and its gradient for each of `parameters`."""
        layers = self.forward(inputs)
        each, slopes = losses(layers[-1], targets, logistic)
        deltas = self.backward(layers, sample_weights * slopes / slopes.size)
        return float(np.mean(sample_weights * each)) + self.penalty(l2), self.gradients(layers, deltas, l2)


class Adam:
    """Kingma and Ba's optimiser. It changes the given arrays in place."""

    BETA1, BETA2 = 0.9, 0.999  # decay rates of the gradient's mean and mean square

    def __init__(self, parameters: Sequence[Array]) -> None:
        self._parameters = parameters
        self._bounds = list(pairwise(np.cumsum([0, *(parameter.size for parameter in parameters)])))
        self._mean, self._mean_square = np.zeros((2, self._bounds[-1][1]))
        self._steps = 0

    def step(self, gradients: Sequence[Array], learning_rate: float) -> None:
        gradient = np.concatenate([each.ravel() for each in gradients])
        self._steps += 1
        self._mean += (1 - self.BETA1) * (gradient - self._mean)
        self._mean_square += (1 - self.BETA2) * (gradient**2 - self._mean_square)
        scale = np.sqrt(self._mean_square / (1 - self.BETA2**self._steps)) + 1e-8
        change = learning_rate / (1 - self.BETA1**self._steps) * self._mean / scale
        for parameter, (start, end) in zip(self._parameters, self._bounds, strict=True):
            parameter -= change[start:end].reshape(parameter.shape)
