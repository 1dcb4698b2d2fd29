"""One controller's failures by their kind, with what each kind means."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..evaluation.metrics import METRICS
from ..evaluation.runs import Result, Run
from ..support.grouping import group_by
from .worst import badness

_COLLISIONS = {
    True: (
        "collisions that the reference driver survives",
        "A plain law that reacts after 0.5 s avoids these. Keep more distance, or brake earlier and harder.",
    ),
    False: (
        "collisions in which the reference driver collides too",
        "These are hard, and some cannot be avoided. Look at the others first.",
    ),
    None: ("collisions", "Watch the seconds before the impact."),
}
_RULES = {
    "stayed behind": "The car was far slower than the set speed, the bends and the traffic allowed.",
    "nothing happened": "These runs ended before their test took place. Check the duration and the triggers.",
}


@dataclass(frozen=True)
class Fault:
    kind: str
    meaning: str
    runs: list[Run]  # worst first


def faults_of(runs: Sequence[Run]) -> list[Fault]:
    failed = sorted((run for run in runs if not run.result["passed"]), key=badness)
    return [Fault(*kind, own) for kind, own in group_by(failed, lambda run: _kind(run.result)).items()]


def _kind(result: Result) -> tuple[str, str]:
    if result["collision"]:
        return _COLLISIONS[result.get("reference_survives")]
    if (kind := result["reason"].partition(":")[0]) in _RULES:
        return kind, _RULES[kind]
    metric = result["reason"].partition(" ")[0]  # a bound that was missed is named first
    if metric in METRICS:
        return f"{metric} out of bounds", f"{metric}: {METRICS[metric]}."
    return "other failures", ""
