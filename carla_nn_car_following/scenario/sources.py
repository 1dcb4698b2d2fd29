"""The scenarios that the parameters name: files, or a recorded lead."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ..config import Params
from ..errors import InputError
from .case import replay_scenario
from .format import load_scenarios
from .lead_trace import read_lead_trace
from .model import Scenario, SpeedProfile


def scenarios_of(params: Params, say: Callable[[str], None]) -> list[Scenario]:
    if not params.lead_trace:
        return load_scenarios(params.scenario)
    if "scenario" in params.given:
        raise InputError("a lead trace is a scenario of its own. Give --scenario or --lead-trace, not both.")
    trace = read_lead_trace(Path(params.lead_trace), params.lead_column or None, params.speed_unit or None)
    for line in (trace.describe(), *trace.notes):
        say(line)
    return [replay_scenario(trace.name, SpeedProfile(trace.t, trace.speed), params)]
