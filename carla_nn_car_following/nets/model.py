"""A trained net with all that it needs to run: names, scaling, trained ranges and provenance."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..config import Params
from ..signals import Array
from ..support.errors import InputError
from ..support.files import read_npz, replacing, write_npz
from .mlp import MLP

GAINS = ("kp", "kv", "k_throttle", "k_brake", "k_feedforward")
_REMEDY = "Make one with --mode train (for nn-mpc, add --teacher mpc), or give another --models-dir."


@dataclass
class Model:
    """mlp((x - mean) / scale) * output_scale + output_mean + x @ skip, with x clipped to low..high."""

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

    def __call__(self, x: Array) -> Array:
        """(N, outputs) from (N, inputs)."""
        x = np.maximum(x, self.low, order="F")  # a copy in the memory order that the MLP is quickest with
        np.minimum(x, self.high, out=x)
        skipped = np.matmul(x, self.skip, order="F")
        x -= self.mean
        x /= self.scale
        return self.mlp(x) * self.output_scale + self.output_mean + skipped

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The trained range of each input."""
        return dict(zip(self.inputs, zip(self.low, self.high, strict=True), strict=True))

    @property
    def fingerprint(self) -> str:
        """A hash of the numbers that decide the net's answers. Every copy of a net has the same hash."""
        scaling = self.low, self.high, self.mean, self.scale, self.output_mean, self.output_scale, self.skip
        numbers = np.concatenate([array.ravel() for array in (*self.mlp.parameters, *scaling)])
        return hashlib.sha256(numbers.astype("<f8").tobytes()).hexdigest()[:16]

    def columns(self, values: Mapping[str, Any]) -> Array:
        """(N, inputs): the table that the net takes, from values by name."""
        return np.array([values[name] for name in self.inputs], dtype=float).reshape(len(self.inputs), -1).T

    def excess(self, x: Array) -> Array:
        """(N,) how far the worst input lies outside its trained range, as a share of that range."""
        x = np.asfortranarray(x)  # the maximum over a few columns is many times quicker in this order
        outside = np.maximum(self.low - x, x - self.high)
        outside /= np.maximum(self.high - self.low, 1e-6)
        return outside.max(axis=1, initial=0.0)

    def differences(self, now: Mapping[str, Any]) -> list[str]:
        """A phrase for each of these settings that the model was not trained for."""
        found = []
        for key, value in now.items():
            trained = self.provenance.get(key, value)
            trained = trained if isinstance(trained, list) else [trained]
            if value not in trained:
                found.append(f"{key} {' and '.join(map(str, trained))}, not {value}")
        return found

    def save(self, path: Path) -> None:
        layers = {f"weight_{i}": w for i, w in enumerate(self.mlp.weights)}
        layers |= {f"bias_{i}": b for i, b in enumerate(self.mlp.biases)}
        meta = {"inputs": self.inputs, "outputs": self.outputs, "provenance": self.provenance}
        write_npz(path, "model", layers | {name: getattr(self, name) for name in _ARRAYS}, meta)

    @classmethod
    def load(cls, path: Path) -> Model:
        stored, meta = read_npz(path, "model", _REMEDY)
        try:
            arrays = {name: np.asarray(array, dtype=float) for name, array in stored.items()}
            layers = range(sum(name.startswith("weight_") for name in arrays))
            model = cls(
                MLP([arrays[f"weight_{i}"] for i in layers], [arrays[f"bias_{i}"] for i in layers]),
                tuple(map(str, meta["inputs"])),
                tuple(map(str, meta["outputs"])),
                provenance=dict(meta["provenance"]),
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


_ARRAYS = [
    field.name for field in fields(Model) if field.name not in ("mlp", "inputs", "outputs", "provenance")
]


def save_models(nets: Mapping[Path, Model]) -> None:
    """Write all of them or none."""
    with ExitStack() as together:
        for path, net in nets.items():
            net.save(together.enter_context(replacing(path)))


def radar_settings(params: Params) -> dict[str, Any]:
    """The settings that a perception net is trained for."""
    return {key: getattr(params, key) for key in ("radar", "radar_fov", "radar_vertical_fov", "radar_range")}


def pedal_settings(params: Params) -> dict[str, Any]:
    """The settings that a control net with pedal outputs is trained for."""
    return {"vehicle": Path(params.vehicle).stem.lower(), **{key: getattr(params, key) for key in GAINS}}
