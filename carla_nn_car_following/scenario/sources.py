"""The scenarios that the parameters name: files, or a recorded lead."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..config import Params
from ..support.declared import specs
from ..support.errors import InputError, unknown
from .case import replay_scenario
from .format import load_scenarios
from .lead_trace import LeadTrace, find_recordings, read_lead_trace
from .model import Scenario, SpeedProfile


def scenarios_of(
    params: Params,
    say: Callable[[str], None],
    declared: Mapping[str, Any] | None = None,
    sample: int | None = None,
    left_out: dict[str, str] | None = None,
) -> list[Scenario]:
    """`declared`, `sample` and `left_out` are for OpenSCENARIO files, as in `load_scenarios`."""
    if not params.lead_trace:
        return load_scenarios(params.scenario, declared, say, sample, params.seed, left_out)
    for name in declared or ():
        raise unknown("parameter", name, specs(Params))
    if "scenario" in params.given:
        raise InputError("a lead trace is a scenario of its own. Give --scenario or --lead-trace, not both.")
    trace = recording_of(Path(params.lead_trace), params)
    for line in (trace.describe(), *trace.notes):
        say(line)
    return [replay_scenario(trace.name, SpeedProfile(trace.t, trace.speed), params)]


def recording_of(path: Path, params: Params) -> LeadTrace:
    column, unit = params.lead_column or None, params.speed_unit or None
    return read_lead_trace(path, column, unit, time_column=params.time_column, vehicle=params.lead_vehicle)


def recordings_of(folder: Path, params: Params) -> list[Path]:
    column = params.lead_column or None
    return find_recordings(folder, column, time_column=params.time_column, vehicle=params.lead_vehicle)
