"""Whether a run passes. The same rules judge every run, whatever its scenario came from."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..car.vehicle import load_vehicle
from ..scenario.case import Case
from ..support.errors import InputError, unknown
from .causes import CAUSES, DISTANCES
from .metrics import METRICS

MAX_STAYING_BEHIND = 2.5  # s
MAX_AT_THE_END = 1.0  # s: a car that is still behind when the run ends has not shown that it catches up
_TOLERANCE = 1e-9  # a car that keeps exactly to a limit passes
# Without a lead, or without closing in, these are infinite. JSON has no infinity, so results say None.
_INFINITE_WITHOUT_VALUE = ("min_ttc", "min_ttc_bumper", "min_gap", "min_clearance", "min_time_gap")


def failure(case: Case, figures: Mapping[str, Any], not_tested: str) -> str:
    """Why a run fails, or nothing. `not_tested` says which part of the scenario did not take place."""
    if figures["collision"]:
        return f"collision at {figures['impact_speed']:.1f} m/s after {figures['duration']:.1f} s"
    sideways = figures["max_lateral_accel"]
    if sideways > (grip := load_vehicle(case.params.vehicle).grip * case.params.friction):
        # The embedded car itself never skids.
        return f"too fast for a bend: {sideways:.1f} m/s² sideways, and the tyres carry {grip:.1f}"
    for metric, limit in (
        ("max_staying_behind", MAX_STAYING_BEHIND),
        ("final_staying_behind", MAX_AT_THE_END),
    ):
        if figures[metric] > limit + _TOLERANCE:
            return f"stayed behind: far too slow for {figures[metric]:.1f} s, with no reason"
    if not_tested:
        return f"nothing happened: {not_tested}"
    return _missed_expectation(case, figures)


def explained(result: Mapping[str, Any]) -> str:
    """A failure's reason, with what is known of its cause."""
    verdicts = {
        "avoidable": ("not avoidable", "avoidable"),
        "reference_survives": ("the reference driver collides too", "the reference driver avoids it"),
    }
    known = [words[result[key]] for key, words in verdicts.items() if result.get(key) is not None]
    sentences = [result["reason"] + (f" ({'; '.join(known)})" if known else "")]
    if cause := result.get("cause"):
        distances = [
            f"{words} {result[key]:.1f} m" for key, words in DISTANCES.items() if result[key] is not None
        ]
        sentences += [
            f"Cause: {cause}, since {CAUSES[cause]}",
            ", ".join([f"It hit {result['collided_with']}", *distances]),
        ]
    if result["reason"] and (phantoms := result.get("phantom_objects")):
        sentences.append(f"Phantom braking for {phantoms[0]}")
    return ". ".join(sentences)


def check_expectations(cases: Sequence[Case]) -> None:
    for case in cases:
        for metric in case.scenario.expect.keys() - METRICS.keys():
            raise InputError(f"scenario '{case.scenario.name}', expect: {unknown('metric', metric, METRICS)}")


def _missed_expectation(case: Case, figures: Mapping[str, Any]) -> str:
    for metric, (low, high) in case.scenario.expect.items():
        value = figures[metric]
        if value is None and metric in _INFINITE_WITHOUT_VALUE:
            value = math.inf
        if value is None:
            return f"{metric} has no value"
        if low is not None and value < low - _TOLERANCE:
            return f"{metric} {_comparison(value, 'is under', low)}"
        if high is not None and value > high + _TOLERANCE:
            return f"{metric} {_comparison(value, 'is over', high)}"
    return ""


def _comparison(value: float, relation: str, limit: float) -> str:
    """Both numbers as text, with three digits. More digits are used if the texts would be equal."""
    digits = next((n for n in range(3, 17) if f"{value:.{n}g}" != f"{limit:.{n}g}"), 17)
    return f"{value:.{digits}g} {relation} {limit:.{digits}g}"
