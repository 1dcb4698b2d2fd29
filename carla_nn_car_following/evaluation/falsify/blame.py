"""Puts a failure down to perception, control or vehicle, by swapping one part at a time."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...config import Params
from ...driving.controllers import Controller
from ...perception.pipeline import PerceptionSetup
from ...scenario.case import Case
from ...support.errors import InputError
from ...support.execution import Executor
from ...training.teachers import TEACHERS
from ..runs import evaluate
from .trials import Trial, is_close

_STANDARD_CAR = {
    key: getattr(Params, key) for key in ("vehicle", "friction", "pedal_gain", "extra_delay", "decel_limit")
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Blame:
    cause: str  # perception, control or vehicle
    evidence: str


def blame(findings: Sequence[tuple[Trial, Case]], controller: Controller, executor: Executor) -> list[Blame]:
    """The first swap that cures a finding names its cause."""
    found: dict[int, Blame] = {}
    tried = []
    for cause, swap, driver, changes in _swaps(controller, findings[0][1].params) if findings else ():
        left = [index for index in range(len(findings)) if index not in found]
        cases = [replace(findings[i][1], params=replace(findings[i][1].params, **changes)) for i in left]
        for index, run in zip(left, evaluate(cases, driver, executor), strict=True):
            still_close = findings[index][0].outcome == "near miss" and is_close(run.result)
            if not run.result["collision"] and not still_close:
                found[index] = Blame(cause, f"cured by {swap}")
        tried.append(swap)
    # Full braking in time was enough, so what no swap cures is the law's own doing.
    uncured = Blame("control", f"not cured by {' or '.join(tried)}" if tried else "it drives on the truth")
    return [found.get(index, uncured) for index in range(len(findings))]


def _swaps(controller: Controller, params: Params) -> Iterator[tuple[str, str, Controller, dict]]:
    on_truth = replace(
        controller, perception_setup=PerceptionSetup(selector=controller.perception_setup.selector)
    )
    if controller.perception_setup.on_radar:
        yield "perception", "the truth", on_truth, {}
    teacher = TEACHERS.get(str(controller.control.provenance.get("teacher"))) if controller.control else None
    if teacher:
        try:
            teacher.make_law(params)
        except InputError as error:
            log.warning("the teacher is not swapped in: %s", error)
        else:
            yield "control", "the teacher", replace(on_truth, make_law=teacher.make_law, control=None), {}
    if any(getattr(params, key) != value for key, value in _STANDARD_CAR.items()):
        yield "vehicle", "the standard car", on_truth, _STANDARD_CAR
