"""The scenarios that `--scenario` or `--lead-trace` names."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..config import Params
from ..scenario.format import read_scenario, scenario_files
from ..scenario.lead_trace import recording_of
from ..scenario.model import Scenario
from ..scenario.replayed import replay_scenario
from ..support.declared import specs
from ..support.errors import InputError, unknown

log = logging.getLogger(__name__)


def load_scenarios(what: str | Path, declared: Mapping[str, Any] | None = None) -> list[Scenario]:
    """The scenarios that a built-in name, `all`, a file or a folder stands for."""
    return scenarios_of(Params(scenario=str(what)), log.info, declared)


def scenarios_of(
    params: Params,
    say: Callable[[str], None],
    declared: Mapping[str, Any] | None = None,
    sample: int | None = None,
    left_out: dict[str, str] | None = None,
) -> list[Scenario]:
    """`declared` sets the parameters of OpenSCENARIO files, and `sample` draws from their distributions.

    `left_out` receives the cases that cannot be played, with the reasons.
    """
    files = [] if params.lead_trace else scenario_files(params.scenario)
    if files and files[0].suffix.lower() == ".xosc":
        from ..openscenario.distribution import read_files  # only here: most runs do not need it

        return read_files(files, declared or {}, say, sample, params.seed, left_out)
    for name in declared or ():
        raise unknown("parameter", name, specs(Params))
    if files:
        return [read_scenario(file) for file in files]
    if "scenario" in params.given:
        raise InputError("a lead trace is a scenario of its own. Give --scenario or --lead-trace, not both.")
    trace = recording_of(Path(params.lead_trace), params)
    for line in (trace.describe(), *trace.notes):
        say(line)
    return [replay_scenario(trace, params)]
