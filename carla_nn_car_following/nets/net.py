"""A trained net with all that it needs to run: names, scaling, trained ranges and provenance."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..config import Params
from ..signals import Array
from ..support.backups import keep_copy
from ..support.errors import InputError
from ..support.files import read_npz, replacing, shipped, write_npz
from .mlp import MLP, quick_order

CONTROL_NETS = {"nn": "control.npz", "nn-mpc": "mpc/control.npz"}  # within the models folder
GAINS = ("kp", "kv", "k_throttle", "k_brake", "k_feedforward")
# Datasets and the shipped nets have their own names for three fields of `Now`.
SYNONYMS = {"v_ego": "speed", "a_lead": "lead_accel", "a_ego": "accel"}
_ARRAYS = ("low", "high", "output_low", "output_high", "mean", "scale", "output_mean", "output_scale", "skip")
_REMEDY = "Make one with --mode train (for nn-mpc, add --teacher mpc), or give another --models-dir."


def fields_of(inputs: Sequence[str]) -> tuple[str, ...]:
    """The names of a net's inputs, spelt as the fields of `Now`."""
    return tuple(SYNONYMS.get(name, name) for name in inputs)


class NamedNet:
    """What a `Net` and an ONNX file have in common: named inputs and outputs, and a trained range."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    low: Array
    high: Array
    provenance: dict[str, Any]

    def __call__(self, x: Array) -> Array:
        """(N, outputs) from (N, inputs)."""
        raise NotImplementedError

    @property
    def fingerprint(self) -> str:
        """A hash of the numbers that decide the net's answers. Every copy of a net has the same hash."""
        raise NotImplementedError

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The trained range of each input."""
        return dict(zip(self.inputs, zip(self.low, self.high, strict=True), strict=True))

    def columns(self, values: Mapping[str, Any]) -> Array:
        """(N, inputs): the table that the net takes, from values by name."""
        columns = [values[name if name in values else SYNONYMS.get(name, name)] for name in self.inputs]
        return np.array(columns, dtype=float).reshape(len(self.inputs), -1).T

    def excess(self, x: Array) -> Array:
        """(N,) how far the worst input lies outside its trained range, as a share of that range."""
        x = np.asfortranarray(x)  # the maximum over a few columns is many times quicker in this order
        outside = np.maximum(self.low - x, x - self.high)
        outside /= np.maximum(self.high - self.low, 1e-6)
        return outside.max(axis=-1, initial=0.0)

    def differences(self, now: Mapping[str, Any]) -> list[str]:
        """A phrase for each of these settings that the model was not trained for."""
        found = []
        for key, value in now.items():
            trained = self.provenance.get(key, value)
            trained = trained if isinstance(trained, list) else [trained]
            if value not in trained:
                found.append(f"{key} {' and '.join(map(str, trained))}, not {value}")
        return found


@dataclass(repr=False)
class Net(NamedNet):
    """A trained net. `Net.load` gives one, and a control net is a controller.

    A call clips the inputs x to their trained range, from `low` to `high`. Then it gives
    `mlp((x - mean) / scale) * output_scale + output_mean + x @ skip`.
    """

    mlp: MLP
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    low: Array
    high: Array
    output_low: Array  # the range of the labels; outputs are not clipped to it
    output_high: Array
    mean: Array
    scale: Array
    output_mean: Array
    output_scale: Array
    skip: Array  # (inputs, outputs), fixed
    provenance: dict[str, Any]
    name: str = "net"  # what tables call it

    def __call__(self, x: Any = None, /, **values: Any) -> Array:
        """The outputs for keywords, for a DataFrame, or for an array with the inputs in their order."""
        if hasattr(x, "keys"):  # its other columns are not used
            wanted = fields_of(self.inputs)
            x, values = None, {name: each for name, each in x.items() if SYNONYMS.get(name, name) in wanted}
        x = np.asarray(x if x is not None else self._table_of(values))
        if x.shape[-1:] != (len(self.inputs),):
            raise InputError(f"the net takes {', '.join(self.inputs)}, not an array of shape {x.shape}.")
        x = np.maximum(x, self.low, order=quick_order(x))  # a copy, which the next lines may change
        np.minimum(x, self.high, out=x)
        skipped = np.matmul(x, self.skip, order=quick_order(x))
        x -= self.mean
        x /= self.scale
        return self.mlp(x) * self.output_scale + self.output_mean + skipped

    def _table_of(self, values: Mapping[str, Any]) -> Array:
        given, wanted = dict(zip(fields_of([*values]), values.values(), strict=True)), fields_of(self.inputs)
        if given.keys() != {*wanted}:
            raise InputError(f"the net takes {', '.join(self.inputs)}, not {', '.join(values) or 'nothing'}.")
        return np.stack(np.broadcast_arrays(*(given[name] for name in wanted)), axis=-1)

    def __repr__(self) -> str:
        layers = "-".join(map(str, [len(self.inputs), *(bias.shape[-1] for bias in self.mlp.biases)]))
        return f"Net {layers}: ({', '.join(self.inputs)}) -> ({', '.join(self.outputs)})"

    @property
    def weights(self) -> Array:
        """All weights and biases as one new vector, layer by layer."""
        return self.mlp.vector

    def with_weights(self, weights: Any) -> Net:
        """A copy with another vector of `weights`."""
        vector, count = np.array(weights, dtype=float), len(self.weights)
        if vector.shape != (count,) or not np.isfinite(vector).all():
            raise InputError(
                f"the net needs a vector of {count} finite weights; this has shape {vector.shape}."
            )
        return replace(
            self, mlp=self.mlp.with_vector(vector), provenance=dict(self.provenance), name=Net.name
        )

    @property
    def fingerprint(self) -> str:
        scaling = self.low, self.high, self.mean, self.scale, self.output_mean, self.output_scale, self.skip
        numbers = np.concatenate([array.ravel() for array in (*self.mlp.parameters, *scaling)])
        return hashlib.sha256(numbers.astype("<f8").tobytes()).hexdigest()[:16]

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Without `overwrite`, a file that is already there is kept as `earlier-N_NAME`."""
        if Path(path).suffix != ".npz":
            raise InputError(f"a net is saved as an .npz file. Give {path} that ending.")
        if Path(path).is_file() and not overwrite:
            keep_copy(Path(path))
        layers = {f"weight_{i}": w for i, w in enumerate(self.mlp.weights)}
        layers |= {f"bias_{i}": b for i, b in enumerate(self.mlp.biases)}
        meta = {"inputs": self.inputs, "outputs": self.outputs, "provenance": self.provenance}
        write_npz(Path(path), "model", layers | {name: getattr(self, name) for name in _ARRAYS}, meta)

    @classmethod
    def load(cls, source: str | Path) -> Net:
        """From a file. The names "nn" and "nn-mpc" stand for the shipped control nets."""
        path = shipped("models") / CONTROL_NETS[str(source)] if source in CONTROL_NETS else Path(source)
        if path.suffix.lower() == ".onnx":
            raise InputError(
                f"a Net is loaded from an .npz file. To drive {path}, give its path as the controller."
            )
        stored, meta = read_npz(path, "model", _REMEDY)
        try:
            arrays = {name: np.asarray(array, dtype=float) for name, array in stored.items()}
            layers = range(sum(name.startswith("weight_") for name in arrays))
            model = cls(
                MLP([arrays[f"weight_{i}"] for i in layers], [arrays[f"bias_{i}"] for i in layers]),
                tuple(map(str, meta["inputs"])),
                tuple(map(str, meta["outputs"])),
                provenance=dict(meta["provenance"]),
                name=Path(source).stem,
                **{name: arrays[name] for name in _ARRAYS},
            )
            if not (all(np.isfinite(array).all() for array in arrays.values()) and model.scale.all()):
                raise ValueError("it holds numbers that are not finite, or a scale of zero")
            if {model.low.shape, model.high.shape} != {(len(model.inputs),)}:
                raise ValueError("its trained ranges do not fit its inputs")
            if model(np.zeros((2, len(model.inputs)))).shape != (2, len(model.outputs)):
                raise ValueError("its layers do not fit its inputs and outputs")
        except (KeyError, ValueError, TypeError, IndexError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path} is a damaged model: {cause}. {_REMEDY}") from error
        return model


def stacked(nets: Sequence[Net]) -> Net:
    """K nets of one shape as one net, which maps (K, N, inputs) to (K, N, outputs)."""

    def stack(arrays: Sequence[Array]) -> Array:
        return np.array([np.atleast_2d(array) for array in arrays])

    weights = [stack(layer) for layer in zip(*(net.mlp.weights for net in nets), strict=True)]
    biases = [stack(layer) for layer in zip(*(net.mlp.biases for net in nets), strict=True)]
    arrays: dict[str, Any] = {name: stack([getattr(net, name) for net in nets]) for name in _ARRAYS}
    return replace(nets[0], mlp=MLP(weights, biases), **arrays)


def save_models(nets: Mapping[Path, Net]) -> None:
    """Write all of them or none."""
    with ExitStack() as together:
        for path, net in nets.items():
            net.save(together.enter_context(replacing(path)), overwrite=True)


def radar_settings(params: Params) -> dict[str, Any]:
    """The settings that a perception net is trained for."""
    return {key: getattr(params, key) for key in ("radar", "radar_fov", "radar_vertical_fov", "radar_range")}


def pedal_settings(params: Params) -> dict[str, Any]:
    """The settings that a control net with pedal outputs is trained for."""
    return {"vehicle": Path(params.vehicle).stem.lower(), **{key: getattr(params, key) for key in GAINS}}
