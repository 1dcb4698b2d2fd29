"""Each net as an ONNX file, checked against NumPy before it is written."""

from __future__ import annotations

from pathlib import Path

from ..nets.folder import CONTROL_NETS, find_model, load_control, load_perception
from ..nets.onnx_export import TOLERANCE, disagreement, to_onnx
from ..perception.selector import SELECTOR_FILE, load_selector
from ..support.errors import AccError
from ..support.files import replacing
from .job import Job, Outcome

_MPC_NET = CONTROL_NETS["nn-mpc"]


def export(job: Job) -> Outcome:
    folder = job.params.models_dir
    nets = {"perception": load_perception(folder)}
    has_mpc = find_model(folder, _MPC_NET).exists()
    if find_model(folder, "control.npz").exists() or not has_mpc:
        nets["control"] = load_control(folder)
    if has_mpc:
        nets["mpc_control"] = load_control(folder, _MPC_NET)
    if selector := load_selector(job.params):
        nets["selector"] = selector
        if not (Path(folder) / SELECTOR_FILE).exists():
            job.say(f"{folder} has no {SELECTOR_FILE}, so the shipped selector is exported")

    written = []
    for name, net in nets.items():
        graph = to_onnx(net, name)
        difference = disagreement(net, graph)
        if not difference <= TOLERANCE:
            raise AccError(
                f"onnxruntime and NumPy differ by {difference:.1e} on {name}. Upgrade onnxruntime."
            )
        path = job.writing(Path(job.params.out) / f"{name}.onnx")
        with replacing(path) as scratch:
            scratch.write_bytes(graph)
        job.say(f"  ({', '.join(net.inputs)}) -> ({', '.join(net.outputs)})")
        job.say(f"  onnxruntime agrees with NumPy to {difference:.1e}")
        written.append(
            {"path": str(path), "inputs": net.inputs, "outputs": net.outputs, "max_difference": difference}
        )
    return Outcome({"models": written})
