"""--mode export: each net as an ONNX file, checked against NumPy before it is written."""

from __future__ import annotations

from pathlib import Path

from ..config import Params
from ..errors import AccError
from ..files import replacing
from ..nn_controller import CONTROL_NETS, find_model, load_control, load_perception
from ..onnx_export import TOLERANCE, disagreement, to_onnx
from . import output
from .options import Options

_MPC_NET = CONTROL_NETS["nn-mpc"]


def run(params: Params, _: Options) -> int:
    folder = params.models_dir
    nets = {"perception": load_perception(folder)}
    has_mpc = find_model(folder, _MPC_NET).exists()
    if find_model(folder, "control.npz").exists() or not has_mpc:
        nets["control"] = load_control(folder)
    if has_mpc:
        nets["mpc_control"] = load_control(folder, _MPC_NET)

    written = output.document["models"] = []
    for name, net in nets.items():
        graph = to_onnx(net, name)
        difference = disagreement(net, graph)
        if not difference <= TOLERANCE:
            raise AccError(
                f"onnxruntime and NumPy differ by {difference:.1e} on {name}. Upgrade onnxruntime."
            )
        path = output.announce(Path(params.out) / f"{name}.onnx")
        with replacing(path) as scratch:
            scratch.write_bytes(graph)
        print(f"  ({', '.join(net.inputs)}) -> ({', '.join(net.outputs)})")
        print(f"  onnxruntime agrees with NumPy to {difference:.1e}")
        written.append(
            {"path": str(path), "inputs": net.inputs, "outputs": net.outputs, "max_difference": difference}
        )
    return 0
