"""The scenarios that the parameters name: files, or a recorded lead."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..config import Params
from ..support.declared import specs
from ..support.errors import InputError, unknown
from .case import replay_scenario
from .format import load_scenarios
from .lead_trace import (
    LeadTrace,
    NotARecording,
    files_below,
    may_be_recording,
    no_recordings,
    read_lead_trace,
)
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
    return read_lead_trace(
        path,
        params.lead_column,
        params.speed_unit,
        time_column=params.time_column,
        vehicle=params.lead_vehicle,
        time_unit=params.time_unit,
    )


@dataclass(frozen=True)
class Recordings:
    """The files of a folder, sorted into three groups."""

    playable: dict[Path, LeadTrace] = field(default_factory=dict)
    refused: dict[Path, str] = field(default_factory=dict)  # with the reason
    others: list[Path] = field(default_factory=list)  # files that are not recordings


def recordings_of(folder: Path, params: Params) -> Recordings:
    """A folder in which nothing can be played is refused."""
    found = Recordings()
    for path in files_below(folder):
        try:
            if may_be_recording(path):
                found.playable[path] = recording_of(path, params)
            else:
                found.others.append(path)
        except NotARecording:
            found.others.append(path)
        except InputError as error:
            found.refused[path] = str(error).removeprefix(f"{path}: ")
    if found.playable:
        return found
    if found.refused:
        path, reason = next(iter(found.refused.items()))
        raise InputError(f"no recording in {folder} can be played. The first is {path.name}: {reason}")
    raise no_recordings(folder)
