"""An ONNX file as a control net. ONNX Runtime computes it, so it may come from any framework."""

from __future__ import annotations

import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..signals import Array
from ..support.errors import InputError, error_prefix, import_extra
from ..support.files import read_limited
from .folder import ACCEL_OUTPUTS, CONTROL_OUTPUTS, check_control
from .net import NamedNet

MAX_ONNX_BYTES = 256 * 1024**2
_UNBOUNDED = 1e9  # the trained range of a file that states none
_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


class OnnxNet(NamedNet):
    """The graph has one tensor for each input, or one table whose columns the metadata `inputs` names.

    It keeps the file's bytes and no session, so that it can be sent to worker processes.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._graph = path, read_limited(path, MAX_ONNX_BYTES, "an ONNX file")
        with error_prefix(path):
            session = _session(self._graph)
            metadata, ports = session.get_modelmeta().custom_metadata_map, session.get_inputs()
            self.inputs = _names(metadata.get("inputs", "")) or tuple(port.name for port in ports)
            named = tuple(port.name for port in session.get_outputs())
            self.outputs = _names(metadata.get("outputs", "")) or (
                named if named in CONTROL_OUTPUTS or len(named) > 1 else ACCEL_OUTPUTS
            )
            self._read_training(metadata)
            _check_ports(ports, self.inputs)
        check_control(self, path)
        self(np.full((3, len(self.inputs)), 10.0))  # a wrong shape is found now, and not during a drive

    def _read_training(self, metadata: dict[str, str]) -> None:
        """Our own exports say how they were trained, and so drive as their .npz files do."""
        bound = [_UNBOUNDED] * len(self.inputs)
        self.low, self.high, self.provenance = -np.array(bound), np.array(bound), {"jerk_limited": False}
        if {"low", "high", "provenance"} <= metadata.keys():
            try:
                ranges = np.array([json.loads(metadata[key]) for key in ("low", "high")], dtype=float)
                self.low, self.high = ranges.reshape(2, len(self.inputs))
                self.provenance = dict(json.loads(metadata["provenance"]))
            except (ValueError, TypeError) as error:
                raise InputError(f"its metadata low, high or provenance is damaged: {error}.") from error

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self._graph).hexdigest()[:16]

    def __call__(self, x: Array) -> Array:
        if not len(x):
            return np.zeros((0, len(self.outputs)))
        shape = _session(self._graph).get_inputs()[0].shape
        takes_one_row = shape[:1] in ([], [1]) or shape == [len(self.inputs)]  # as PyTorch exports by default
        with error_prefix(self._path):
            outputs = np.vstack([self._run(rows) for rows in (x[:, None] if takes_one_row else [x])])
            for row in np.flatnonzero(np.isfinite(x).all(axis=1) & ~np.isfinite(outputs).all(axis=1)):
                state = ", ".join(f"{k} {v:.4g}" for k, v in zip(self.inputs, x[row], strict=True))
                raise InputError(f"it gave {outputs[row].sum()} for {state}. It must give a finite number.")
        return outputs

    def _run(self, x: Array) -> Array:
        session = _session(self._graph)
        ports = session.get_inputs()
        feeds = {}
        for port, values in zip(ports, np.hsplit(x, len(ports)), strict=True):
            shape = [size if isinstance(size, int) else -1 for size in port.shape]
            feeds[port.name] = values.reshape(shape).astype(_TYPES[port.type])
        try:
            answers = session.run(None, feeds)
        except Exception as error:  # ONNX Runtime's errors have no common class
            raise InputError(f"it cannot be computed: {_one_line(error)}") from error
        if sum(np.size(answer) for answer in answers) != len(x) * len(self.outputs):
            shapes = " and ".join(str(np.shape(answer)) for answer in answers)
            raise InputError(
                f"for {len(x)} cars its output has the shape {shapes}, "
                f"but ({', '.join(self.outputs)}) needs ({len(x)}, {len(self.outputs)})."
            )
        return np.hstack([np.reshape(answer, (len(x), -1)) for answer in answers]).astype(float)


def _names(text: str) -> tuple[str, ...]:
    """From "gap, v_rel", or from a JSON list."""
    return tuple(re.findall(r"\w+", text))


def _check_ports(ports: list[Any], inputs: tuple[str, ...]) -> None:
    if len(ports) not in (1, len(inputs)):
        raise InputError(f"it names {len(inputs)} inputs, but has {len(ports)} input tensors.")
    width = len(inputs) // len(ports)
    hint = "N is any number of cars. The metadata 'inputs' names a table's columns, as in 'gap,v_rel,speed'."
    for port in ports:
        shape = [size if isinstance(size, int) else "N" for size in port.shape]
        if shape not in (["N", width], [1, width], [width], *([["N"], []] if width == 1 else [])):
            raise InputError(
                f"its input {port.name!r} has the shape {shape}, but ({', '.join(inputs)}) needs "
                f"['N', {width}]. {hint}"
            )
        if port.type not in _TYPES:
            raise InputError(f"its input {port.name!r} is a {port.type}. It must be a tensor of floats.")


@cache
def _session(graph: bytes) -> Any:
    runtime = import_extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # our tables are small; we report errors
    try:
        return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"it is damaged, or is not one whole ONNX file: {_one_line(error)}") from error


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:200]
