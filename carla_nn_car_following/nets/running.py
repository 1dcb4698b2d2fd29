"""A trained net as the loop asks it, tick after tick."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..signals import Array
from ..support import fast
from .model import Model


class RunningNet:
    def __init__(self, model: Model) -> None:
        self._model, self._kernels = model, fast.kernels(".kernels", __package__)
        sizes = np.array([len(model.inputs), *map(len, model.mlp.biases)])
        width = -(-sizes.max() // 4) * 4  # the kernel takes four inputs at a time
        weights, biases = np.zeros((len(sizes) - 1, width, width)), np.zeros((len(sizes) - 1, width))
        for layer, (weight, bias) in enumerate(zip(model.mlp.weights, model.mlp.biases, strict=True)):
            weights[layer, : len(bias), : len(weight)], biases[layer, : len(bias)] = weight.T, bias
        of_inputs = np.column_stack([model.low, model.high, model.mean, model.scale, model.skip])
        of_outputs = np.array([model.output_scale, model.output_mean])
        self._packed = sizes, weights, biases, np.ascontiguousarray(of_inputs), of_outputs

    def __call__(self, values: Mapping[str, Array], wanted: Array | None = None) -> Array:
        """A row for each output, and one more for `Model.excess`. Columns that are not `wanted` are zero."""
        x = np.array([values[name] for name in self._model.inputs], dtype=float)
        if wanted is None or np.count_nonzero(wanted) == len(wanted):
            return self._run(x)
        found = np.zeros((len(self._model.outputs) + 1, len(wanted)))
        found[:, wanted] = self._run(x.compress(wanted, axis=1))
        return found

    def _run(self, x: Array) -> Array:
        if self._kernels:
            return self._kernels.run(*self._packed, x)
        return np.vstack([self._model(x.T).T, self._model.excess(x.T)])
