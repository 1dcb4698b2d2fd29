"""--mode verify: prove properties of the control nets, or refute them."""

from __future__ import annotations

import time
from dataclasses import asdict
from typing import Any

from ..config import Params
from ..controllers import Controller
from ..errors import InputError
from ..evaluation.verify import PROPERTIES, Verdict, verify
from ..model import Model
from ..nn_controller import CONTROL_NETS, PEDAL_OUTPUTS, find_model
from . import output
from .options import Options
from .selection import select_controllers

SCOPE = (
    "The proof covers the net, not the radar: it takes the net's inputs as true, "
    "and the lead as not speeding up.\n"
    "The set speed and the supervisor act after the net, and can only lower its pedal."
)


def run(params: Params, options: Options) -> int:
    at_hand = [name for name, file in CONTROL_NETS.items() if find_model(params.models_dir, file).is_file()]
    results = []
    for controller in select_controllers(params.updated(perception="truth"), ",".join(at_hand) or "nn"):
        results += _verify_net(controller, controller.adjusted(params))
    proved = sum(result["status"] == "proved" for result in results)
    print(f"{proved} of {len(results)} proved.\n{SCOPE}")
    output.document.update(properties=results, scope=" ".join(SCOPE.split()))
    return 0 if proved == len(results) else 1


def _verify_net(controller: Controller, params: Params) -> list[dict[str, Any]]:
    net = controller.control
    if net is None:
        raise InputError(f"{controller.name} has no control net to verify. Give --controller nn or nn-mpc.")
    controller.warn_of_differences(params)
    ranges = {name: [low, high] for name, low, high in zip(net.inputs, net.low, net.high, strict=True)}
    print(
        f"{controller.name}: {', '.join(f'{k} {low:.4g} to {high:.4g}' for k, (low, high) in ranges.items())}"
    )
    print(f"  {_assumptions(net, params)}")
    results = []
    for wanted in PROPERTIES:
        started = time.perf_counter()
        verdict = verify(net, wanted, params)
        seconds = time.perf_counter() - started
        print(f"  {verdict.status:<9}  {wanted.statement}\n{'':13}{_evidence(verdict)} ({seconds:.1f} s)")
        labels = {"controller": controller.name, "property": wanted.name, "statement": wanted.statement}
        results.append(labels | asdict(verdict) | {"seconds": seconds, "range": ranges})
    print()
    return results


def _assumptions(net: Model, params: Params) -> str:
    headway = "headway" if "headway" in net.inputs else f"{params.headway:g} s"
    judged = f"pedals judged on {params.vehicle}, on a level road"
    return f"desired gap {params.d0:g} m + {headway} * v_ego; " + (
        judged if net.outputs == PEDAL_OUTPUTS else "judged by the acceleration that it asks for"
    )


def _evidence(verdict: Verdict) -> str:
    if verdict.counterexample:
        inputs = ", ".join(f"{name} {value:.5g}" for name, value in verdict.counterexample.items())
        return f"{inputs} gives {verdict.acceleration:+.3g} m/s²"
    if verdict.status == "proved":
        return f"{verdict.boxes:,} boxes"
    return (
        verdict.note or f"{100 * verdict.share_left:.2g} % of the range is left after {verdict.boxes:,} boxes"
    )
