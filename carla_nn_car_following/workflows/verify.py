"""Prove properties of the control nets, or refute them."""

import time
from dataclasses import asdict, replace
from typing import Any

from ..config import MAX_SPEED, Params
from ..driving.controllers import Controller
from ..evaluation.prover import PROPERTIES, ProofResult, prove
from ..nets.folder import PEDAL_OUTPUTS, find_model, own_nets
from ..nets.net import CONTROL_NETS, Net
from ..support.errors import InputError
from .job import Job, Outcome
from .variants import variants_of

SCOPE = (
    "The proof covers the control net, not the radar. It assumes that the net's inputs are true, "
    "and that the lead does not speed up.\n"
    "The set speed, the comfort limits and the supervisor act after the net, and are outside the proof."
)


def verify(job: Job) -> Outcome:
    folder = job.params.models_dir
    available = [name for name, file in CONTROL_NETS.items() if find_model(folder, file).is_file()]
    available += map(str, own_nets(folder))
    on_truth = replace(job, params=job.params.updated(perception="truth"))
    results = []
    for variant in variants_of(on_truth, ",".join(available) or "nn"):
        results += _verify_net(job, variant.controller, variant.controller.adjusted(variant.params))
    proved = sum(result["status"] == "proved" for result in results)
    document = {"properties": results, "scope": " ".join(SCOPE.split())}
    return Outcome(
        document, f"{proved} of {len(results)} properties are proved.\n{SCOPE}", proved == len(results)
    )


def _verify_net(job: Job, controller: Controller, params: Params) -> list[dict[str, Any]]:
    net = controller.control
    if not isinstance(net, Net):
        reason = "a proof needs the layers of an .npz file, and cannot read ONNX" if net else "it is no net"
        raise InputError(
            f"{controller.name} has no control net to verify: {reason}. "
            "Give --controller nn, nn-mpc or FILE.npz."
        )
    controller.warn_of_differences(params)
    ranges = {name: [low, high] for name, (low, high) in net.ranges.items()}
    covered = ", ".join(f"{name} {low:.4g} to {high:.4g}" for name, (low, high) in ranges.items())
    job.say(f"{controller.name}: the proof covers the inputs {covered}.")
    headway = "headway" if "headway" in net.inputs else f"{params.headway:g} s"
    judged = "The net is judged by the acceleration that it asks for."
    if net.outputs == PEDAL_OUTPUTS:
        judged = f"The pedals are judged on {params.vehicle}, on a level road."
    job.say(f"The desired gap is {params.d0:g} m + {headway} * v_ego. {judged}")
    if "set_speed" in net.inputs:
        job.say(f"That it speeds up is checked only at a set speed of {MAX_SPEED:g} m/s.")
    results = []
    for wanted in PROPERTIES:
        started = time.perf_counter()
        proof = prove(net, wanted, params)
        seconds = time.perf_counter() - started
        job.say(f"{proof.status}: {wanted.statement}\n- {_evidence(proof)} ({seconds:.1f} s)")
        labels = {"controller": controller.name, "property": wanted.name, "statement": wanted.statement}
        results.append(labels | asdict(proof) | {"seconds": seconds, "range": ranges})
    job.say("")
    return results


def _evidence(proof: ProofResult) -> str:
    if proof.counterexample:
        inputs = ", ".join(f"{name} {value:.5g}" for name, value in proof.counterexample.items())
        return f"counterexample: {inputs} gives {proof.acceleration:+.3g} m/s²"
    if proof.status == "proved":
        return f"checked in {proof.boxes:,} boxes of inputs"
    return (
        proof.note or f"{100 * proof.share_left:.2g} % of the range is undecided after {proof.boxes:,} boxes"
    )
