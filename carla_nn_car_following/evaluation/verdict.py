"""Whether a run passes. The same rules judge every run, whatever its scenario came from."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..car.vehicle import load_vehicle
from ..scenario.case import Case
from ..support.errors import InputError, unknown
from .causes import CAUSES, DISTANCES
from .meanings import METRICS, meaning_of, unit_of

MAX_STAYING_BEHIND = 2.5  # s
MAX_AT_THE_END = 1.0  # s: a car that is still behind when the run ends has not shown that it catches up
_TOLERANCE = 1e-9  # a car that keeps exactly to a limit passes
# Without a lead, or without closing in, these are infinite. JSON has no infinity, so results say None.
_INFINITE_WITHOUT_VALUE = ("min_ttc", "min_ttc_bumper", "min_gap", "min_clearance", "min_time_gap")
_MISSED_BOUND = re.compile(r"(\w+) (\S+) is (under|over) (\S+)")


def failure(case: Case, figures: Mapping[str, Any], not_tested: str) -> str:
    """Why a run fails, or nothing. `not_tested` says which part of the scenario did not take place."""
    if figures["collision"]:
        return f"collision at {figures['impact_speed']:.1f} m/s after {figures['duration']:.1f} s"
    sideways = figures["max_lateral_accel"]
    if sideways > (grip := load_vehicle(case.params.vehicle).grip * case.params.friction):
        # The embedded car itself never skids.
        return (
            f"too fast for a bend: it needs {sideways:.1f} m/s² sideways, but the tyres carry {grip:.1f} m/s²"
        )
    for metric, limit in (
        ("max_staying_behind", MAX_STAYING_BEHIND),
        ("final_staying_behind", MAX_AT_THE_END),
    ):
        if figures[metric] > limit + _TOLERANCE:
            return f"stayed behind: the ego was far too slow for {figures[metric]:.1f} s, with room ahead"
    if not_tested:
        return f"nothing happened: {not_tested}"
    return _missed_expectation(case, figures)


def explained(result: Mapping[str, Any]) -> str:
    """A failure's reason, with what is known of its cause."""
    return ". ".join([plain_reason(result), *cause_sentences(result)])


def plain_reason(result: Mapping[str, Any]) -> str:
    """The `reason` of a missed bound names its metric, for scripts. People get the metric in words."""
    reason = result["reason"]
    if (missed := _MISSED_BOUND.fullmatch(reason)) and missed[1] in METRICS:
        metric, value, side, limit = missed.groups()
        value, limit = (f"{number} {unit_of(metric)}".strip() for number in (value, limit))
        bound = "at least" if side == "under" else "at most"
        reason = f"{meaning_of(metric)} was {value}, but must be {bound} {limit}"
    verdicts = {
        "avoidable": ("not avoidable", "avoidable"),
        "reference_survives": ("the reference driver collides too", "the reference driver avoids it"),
    }
    known = [words[result[key]] for key, words in verdicts.items() if result.get(key) is not None]
    return str(reason) + (f" ({'; '.join(known)})" if known else "")


def cause_sentences(result: Mapping[str, Any]) -> list[str]:
    sentences = []
    if cause := result.get("cause"):
        sentences += [
            f"Cause: {cause}, since {CAUSES[cause]}",
            f"The ego hit {result['collided_with']}",
            *distance_sentences(result),
        ]
    if result["reason"] and (phantoms := result.get("phantom_objects")):
        sentences.append(f"The phantom braking was for {phantoms[0]}")
    return sentences


def distance_sentences(result: Mapping[str, Any]) -> list[str]:
    """At what clearance each stage found the object that the ego hit."""
    return [f"{words} {result[key]:.1f} m" for key, words in DISTANCES.items() if result.get(key) is not None]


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
