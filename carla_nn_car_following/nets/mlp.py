"""A multilayer perceptron, its gradients and Adam, in NumPy alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..signals import Array


def losses(outputs: Array, targets: Array, logistic: bool = False) -> tuple[Array, Array]:
    """Each output's loss and its derivative. The loss is the squared error, or else the cross-entropy."""
    if logistic:
        return np.logaddexp(0, outputs) - targets * outputs, (1 + np.tanh(outputs / 2)) / 2 - targets
    error = outputs - targets
    return error**2, 2 * error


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

    def __call__(self, x: Array) -> Array:
        # In order "F" each neuron's values lie together in memory, which makes adding the bias much quicker.
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            x = np.matmul(x, weight, order="F")
            x += bias
            np.tanh(x, out=x)
        return np.matmul(x, self.weights[-1], order="F") + self.biases[-1]

    def loss_and_gradients(
        self, inputs: Array, targets: Array, l2: float, sample_weights: Array, logistic: bool
    ) -> tuple[float, list[Array]]:
        """The mean of `losses` plus l2 * sum(W²), and its gradient for each of `parameters`."""
        layers = [inputs]  # the input of each layer
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            layers.append(np.tanh(layers[-1] @ weight + bias))
        each, slopes = losses(layers[-1] @ self.weights[-1] + self.biases[-1], targets, logistic)
        loss = np.mean(sample_weights * each) + l2 * sum(np.vdot(w, w) for w in self.weights)
        upstream = sample_weights * slopes / slopes.size
        for_weights: list[Array] = []
        for_biases: list[Array] = []
        for weight, below in zip(self.weights[::-1], layers[::-1], strict=True):
            for_weights.insert(0, below.T @ upstream + 2 * l2 * weight)
            for_biases.insert(0, upstream.sum(axis=0))
            if below is not inputs:
                upstream = (upstream @ weight.T) * (1 - below**2)  # tanh' = 1 - tanh²
        return float(loss), [*for_weights, *for_biases]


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
