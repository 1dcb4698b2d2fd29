"""Exports a net as an ONNX graph that includes its clipping, scaling and skip connection."""

import json
from typing import Any

import numpy as np

from .. import __version__
from ..support.errors import import_extra
from .folder import PEDAL_OUTPUTS, applied_outputs
from .net import Net

OPSET, IR_VERSION = 13, 7  # of 2020, so that old runtimes read the file too
ONNX_TOLERANCE = 1e-5


def to_onnx(model: Net, name: str) -> bytes:
    """From "inputs" (N, inputs) to "outputs" (N, outputs). In float64, as float32 is too inexact."""
    onnx = import_extra("onnx", "onnx")
    nodes: list[Any] = []
    constants: list[Any] = []

    def node(operation: str, *operands: Any, output: str = "") -> str:
        """An operand is an earlier node's name, or numbers."""
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                array, operand = np.asarray(operand, dtype=float), f"constant_{len(constants)}"
                constants.append(onnx.numpy_helper.from_array(array, operand))
            names.append(operand)
        nodes.append(onnx.helper.make_node(operation, names, [output or f"{operation}_{len(nodes)}"]))
        return str(nodes[-1].output[0])

    clipped = node("Min", node("Max", "inputs", model.low), model.high)
    x = node("Div", node("Sub", clipped, model.mean), model.scale)
    for layer, (weight, bias) in enumerate(zip(model.mlp.weights, model.mlp.biases, strict=True)):
        x = node("Add", node("MatMul", node("Tanh", x) if layer else x, weight), bias)
    x = node("Add", node("Mul", x, model.output_scale), model.output_mean)
    x = node("Add", x, node("MatMul", clipped, model.skip))
    if model.outputs == PEDAL_OUTPUTS:  # subtract each from the other, so that only one is pressed
        x = node("Min", node("Max", node("MatMul", x, [[1, -1], [-1, 1]]), 0), 1)
    node("Identity", x, output="outputs")

    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(port, onnx.TensorProto.DOUBLE, ["N", len(of)], ", ".join(of))]
        for port, of in (("inputs", model.inputs), ("outputs", model.outputs))
    )
    proto = onnx.helper.make_model(
        onnx.helper.make_graph(nodes, name, inputs, outputs, constants),
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name=__name__.partition(".")[0],
        producer_version=__version__,
    )
    described = {
        "inputs": model.inputs,
        "outputs": model.outputs,
        "low": model.low.tolist(),
        "high": model.high.tolist(),
        "provenance": model.provenance,
    }
    onnx.helper.set_model_props(proto, {key: json.dumps(value) for key, value in described.items()})
    onnx.checker.check_model(proto, full_check=True)
    return bytes(proto.SerializeToString())


def max_onnx_error(model: Net, graph: bytes) -> float:
    """The largest difference between onnxruntime and NumPy, inside the trained range and beyond it."""
    session = import_extra("onnxruntime", "onnx").InferenceSession(graph, providers=["CPUExecutionProvider"])
    margin = 0.1 * (model.high - model.low)
    x = np.random.default_rng(0).uniform(model.low - margin, model.high + margin, (10_000, len(margin)))
    return float(np.abs(session.run(None, {"inputs": x})[0] - applied_outputs(model, x)).max())
