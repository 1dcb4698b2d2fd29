"""The Python API. Keyword arguments beyond the named ones are the parameters of the command line."""

from __future__ import annotations

import logging
import math
import pickle
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

from .config import Params, load_params
from .control.custom import Now
from .controllers import Controller, load_controller
from .errors import InputError
from .evaluation import runs
from .evaluation.selection import cross, load_controllers
from .evaluation.suites import run_suite
from .evaluation.summary import summarise
from .execution import Executor
from .files import prepare_folder
from .recording import TRACE_COLUMNS
from .scenario.case import Case
from .scenario.format import parse_scenario
from .scenario.model import Scenario
from .scenario.sources import scenarios_of
from .signals import Array
from .training.collect import collect
from .training.dagger import Training
from .training.teachers import TEACHERS

__all__ = ["Evaluation", "Now", "Result", "evaluate", "load_scenario", "run", "train"]

OneScenario = str | Path | Mapping[str, Any] | Scenario
Scenarios = OneScenario | Sequence[OneScenario] | None

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Result:
    """One run. `metrics` is what --json prints of it; `arrays` has the signals of --trace, a value a tick."""

    metrics: dict[str, Any]
    arrays: dict[str, Array] = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.arrays)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`runs` has a row for each run, and `summary` is the table that --mode eval prints."""

    runs: pd.DataFrame
    summary: pd.DataFrame

    @property
    def passed(self) -> bool:
        return bool(self.runs["passed"].all())

    def __repr__(self) -> str:
        setup = "; ".join(
            f"{key} {', '.join(self.runs[key].unique())}" for key in ("backend", "vehicle", "radar")
        )
        return f"{setup}\n{self.summary.round(2).to_string(index=False, na_rep='-')}"


def load_scenario(source: OneScenario) -> Scenario:
    """From a built-in name, a YAML file, or a mapping with a file's keys."""
    return _only(scenarios_from(source, Params()))


def run(scenario: OneScenario | None = None, controller: Any = None, **params: Any) -> Result:
    """Drive once. `controller` is what --controller takes, or your own class or an instance of it."""
    settings = _settings(params)
    driver = load_controller(controller or settings.controller or "nn", settings)
    (finished,) = runs.evaluate([_only(_cases(scenario, driver, settings, 1))], driver, keep_traces=True)
    assert finished.trace is not None
    return Result(finished.result, {name: finished.trace[name] for name in TRACE_COLUMNS})


def evaluate(
    controller: Any = None,
    *,
    suite: str | None = None,
    scenario: Scenarios = None,
    seeds: int | None = None,
    sample: int | None = None,
    km: float = 1000,
    jobs: int = 1,
    **params: Any,
) -> Evaluation:
    """Drive a controller, or a list of them, through a suite or through scenarios."""
    settings = _settings(params)
    _check_counts(1, seeds=seeds, sample=sample, jobs=jobs)
    if not (isinstance(km, Real) and 1 <= km < math.inf):
        raise InputError(f"km must be a number of 1 or more, not {km!r}.")
    if (scenario is not None) if suite else sample:
        raise InputError("give either a scenario, or a suite and perhaps a sample of it.")
    wanted = (settings.controller or "nn") if controller is None else controller
    drivers = load_controllers(wanted if isinstance(wanted, str) else _listed(wanted), settings)
    for driver in drivers * (jobs > 1):
        _check_portable(driver)
    results: list[runs.Result] = []
    summary: list[dict[str, Any]] = []
    with _executor(settings, jobs) as executor:
        for driver in drivers:
            if suite:
                outcome = run_suite(
                    suite, driver, settings, sample=sample, km=km, seeds=seeds, executor=executor
                )
                own, rows = [each.result for each in outcome.runs], outcome.summary
            else:
                cases = _cases(scenario, driver, settings, seeds or 1)
                own = [each.result for each in runs.evaluate(cases, driver, executor)]
                rows = summarise(own)
            results += own
            summary += rows
    return Evaluation(pd.DataFrame(results), pd.DataFrame(summary).dropna(axis="columns", how="all"))


def train(
    models_dir: str | Path,
    *,
    scenario: Scenarios = None,
    seeds: int = 5,
    rounds: int = 3,
    episodes: int = 1024,
    jobs: int = 1,
    **params: Any,
) -> pd.DataFrame:
    """Collect from the classic ACC, fit both nets and save them. Gives each round's validation RMSE."""
    settings = _settings(params | {"models_dir": models_dir})
    _check_counts(1, seeds=seeds, jobs=jobs)
    _check_counts(0, rounds=rounds)
    _check_counts(4, episodes=episodes)
    teacher = load_controller("classic", settings)
    cases = _cases(scenario, teacher, settings, seeds)
    prepare_folder(Path(models_dir))
    with _executor(settings, jobs) as executor:
        training = Training(settings, TEACHERS["classic"], rounds, episodes, executor=executor, say=log.info)
        training.run(list(collect(cases, teacher, executor)))
    training.save(Path(models_dir))
    return pd.DataFrame(training.validation).rename_axis("round")


def scenarios_from(source: Scenarios, params: Params) -> list[Scenario]:
    """With no source, those that the parameters name."""
    if source is None:
        return scenarios_of(params, log.info)
    if params.lead_trace:
        raise InputError("a lead trace is a scenario of its own. Give scenario or lead_trace, not both.")
    found = []
    for each in _listed(source):
        if isinstance(each, (str, Path)):
            found += scenarios_of(params.updated(scenario=each), log.info)
        else:
            found.append(each if isinstance(each, Scenario) else parse_scenario(each))
    return found


def _settings(keywords: dict[str, Any]) -> Params:
    """The keyword `params` names a parameter file, as --params does."""
    return load_params(keywords.pop("params", None), **keywords)


def _cases(source: Scenarios, controller: Controller, params: Params, seeds: int) -> list[Case]:
    return cross(scenarios_from(source, controller.adjusted(params)), controller, params, seeds)


def _executor(params: Params, jobs: int) -> Executor:
    return Executor(1 if params.uses_carla else jobs)


def _check_portable(controller: Controller) -> None:
    """Worker processes start afresh, and must be able to import a user's class."""
    try:
        portable = b"__main__" not in pickle.dumps(controller) or hasattr(sys.modules["__main__"], "__file__")
    except (pickle.PicklingError, AttributeError, TypeError):
        portable = False
    if not portable:
        raise InputError(
            f"{controller.name} cannot be sent to worker processes. "
            "Define it at the top level of a .py file, or leave out jobs."
        )


def _listed(given: Any) -> list[Any]:
    if isinstance(given, (list, tuple)) and not given:
        raise InputError("the list of controllers or scenarios is empty.")
    return list(given) if isinstance(given, (list, tuple)) else [given]


def _only(found: Sequence[Any]) -> Any:
    if len(found) > 1:
        raise InputError(f"that names {len(found)} scenarios, where one is needed. evaluate() takes several.")
    return found[0]


def _check_counts(least: int, **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and count >= least):
            raise InputError(f"{name} must be a whole number of {least} or more, not {count!r}.")
