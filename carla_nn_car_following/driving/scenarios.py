"""The scenarios that `--scenario` or `--lead-trace` names."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..config import Params
from ..scenario.case import replay_scenario
from ..scenario.format import read_scenario, scenario_files
from ..scenario.lead_trace import recording_of
from ..scenario.model import Scenario, SpeedProfile
from ..support.declared import specs
from ..support.errors import InputError, unknown

log = logging.getLogger(__name__)


def load_scenarios(
    what: str | Path,
    declared: Mapping[str, Any] | None = None,
    say: Callable[[str], None] = log.info,
    sample: int | None = None,
    seed: int = 0,
    left_out: dict[str, str] | None = None,
) -> list[Scenario]:
    """The scenarios that a built-in name, `all`, a file or a folder stands for.

    `declared` sets the parameters of OpenSCENARIO files, and `sample` draws from their distributions.
    `left_out` receives the cases that cannot be played, with the reasons.
    """
    files = scenario_files(what)
    if files[0].suffix.lower() == ".xosc":
        from ..openscenario.distribution import read_files  # it builds on this module

        return read_files(files, declared or {}, say, sample, seed, left_out)
    for name in declared or ():
        raise unknown("parameter", name, specs(Params))
    return [read_scenario(file) for file in files]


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
