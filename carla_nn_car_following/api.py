"""The Python API: a function for each job. Every flag of that job is a keyword, with `_` for `-`.

`progress=print` shows the lines that the command line prints as it goes; otherwise they are logged.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .config import PARAMETER_KEYS, Params
from .control.laws.custom import Now as Now
from .driving.recording import trace_columns
from .evaluation.runs import with_varied_columns
from .evaluation.summary import without_gap_columns
from .nets.net import Net as Net
from .perception.own import Seen as Seen
from .report.console import console_table
from .scenario.model import Scenario
from .signals import Array
from .support.declared import keyed, specs
from .support.errors import AccError, InputError
from .workflows.job import Job, Outcome
from .workflows.options import SHORT_NAMES, Options, load_settings, options_of
from .workflows.variants import scenarios_from

OneScenario = str | Path | Mapping[str, Any] | Scenario
Scenarios = OneScenario | Sequence[OneScenario] | None

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Result:
    """One run. `metrics` is what --json prints of it; `arrays` has the signals of --trace, a value a tick."""

    metrics: dict[str, Any]
    arrays: dict[str, Array] = field(repr=False)
    warnings: Sequence[str] = ()

    def to_frame(self) -> pd.DataFrame:
        """As pandas would read the file of --trace, so an empty text is a missing value."""
        frame = pd.DataFrame(self.arrays)
        return frame.mask(frame.isin([""]))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`runs` has a row for each run, `summary` is the table that --mode eval prints, `document` its JSON."""

    runs: pd.DataFrame
    summary: pd.DataFrame
    document: dict[str, Any] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        incomplete = self.document.get("errors") or self.document.get("left_out")
        return not incomplete and bool(self.runs["passed"].all())

    def __repr__(self) -> str:
        # A graded folder may give no run, and so no columns.
        keys = [key for key in ("backend", "vehicle", "radar") if key in self.runs]
        setup = "; ".join(f"{key} {', '.join(self.runs[key].unique())}" for key in keys)
        rows = self.document.get("ranking") or self.document["summary"]
        return f"{setup}\n{console_table(without_gap_columns(rows))}"


@dataclass(frozen=True, eq=False)
class Findings:
    """What the other jobs give. `document` is what --json prints, and `table` is its main list."""

    table: pd.DataFrame
    document: dict[str, Any] = field(repr=False)
    passed: bool

    def __repr__(self) -> str:
        return str(self.table)


def load_scenario(source: OneScenario, vary: Mapping[str, Any] | None = None) -> Scenario:
    """From a built-in name, a file, or a mapping with a file's keys.

    `vary` gives one value each to parameters that an OpenSCENARIO file declares.
    """
    first, *others = given_scenarios(source, Params(), vary)
    if others:
        raise InputError(f"that names {len(others) + 1} scenarios, where one is needed.")
    return first


def run(scenario: OneScenario | None = None, controller: Any = None, **settings: Any) -> Result:
    """Drive once. `controller` is what --controller takes, a `Net`, a class, an instance or a function."""
    outcome = _performed(_job("run", settings, controller, scenario))
    (finished,) = outcome.runs
    return Result(finished.result, trace_columns(finished.trace), outcome.document["warnings"])


def evaluate(controller: Any = None, *, scenario: Scenarios = None, **settings: Any) -> Evaluation:
    """Drive a controller, or a list or folder of them, through a `suite` or through scenarios."""
    if (scenario is not None) if settings.get("suite") else (settings.get("sample") and scenario is None):
        raise InputError("give either a scenario, or a suite and perhaps a sample of it.")
    document = _performed(_job("eval", settings, controller, scenario)).document
    summary = pd.DataFrame(document.get("ranking") or document["summary"]).dropna(axis="columns", how="all")
    return Evaluation(pd.DataFrame(with_varied_columns(document["runs"])), summary, document)


def train(
    models_dir: str | Path | None = None, *, scenario: Scenarios = None, **settings: Any
) -> pd.DataFrame:
    """Fit the nets and save them. Gives each round's validation RMSE.

    It starts from the datasets in `data_dir`, and from the teacher's drives of `scenario`.
    `teacher` takes what `run` takes as its controller, or a folder of recordings.
    """
    settings |= {"models_dir": models_dir} if models_dir else {}
    document = _performed(_job("train", settings, None, scenario)).document
    return pd.DataFrame(document["rounds"]).rename_axis("round")


def collect(scenario: Scenarios = None, controller: Any = None, **settings: Any) -> Findings:
    """Record a dataset for each scenario in `data_dir`. The table has a row for each file."""
    return _findings(_job("collect", settings, controller, scenario), "datasets")


def analyze(data_dir: str | Path | None = None, **settings: Any) -> Findings:
    """Compare radar with truth in a dataset, or in a folder of them."""
    return _findings(_job("analyze", settings | ({"data_dir": data_dir} if data_dir else {})), "datasets")


def verify(controller: Any = None, **settings: Any) -> Findings:
    """Prove properties of the control nets. The table has a row for each; `passed` means all are proved."""
    return _findings(_job("verify", settings, controller), "properties")


def falsify(controller: Any = None, **settings: Any) -> Findings:
    """Search for avoidable collisions, and save the worst in `out`. `passed` means that none was found."""
    return _findings(_job("falsify", settings, controller), "searches")


def calibrate(controller: Any = None, **settings: Any) -> Findings:
    """Measure the vehicle's pedal response, and write a vehicle file in `out`.

    With `lead_trace`, fit the controller's parameters to real followers, and write a parameter file.
    """
    job = _job("calibrate", settings, controller)
    return _findings(job, "parameters" if "lead_trace" in job.options.given else "vehicle")


def export(scenario: Scenarios = None, **settings: Any) -> Findings:
    """Write the nets as ONNX in `out` or, given a scenario, that as OpenSCENARIO."""
    return _findings(_job("export", settings, None, scenario), "models" if scenario is None else "scenarios")


def replay(radar_log: str | Path, controller: Any = None, **settings: Any) -> Findings:
    """Run perception and controller, open loop, over a recorded radar log. The table has one row."""
    return _findings(_job("replay", settings | {"radar_log": radar_log}, controller), "replay")


def given_scenarios(
    source: Scenarios, params: Params, vary: Mapping[str, Any] | None = None, sample: int | None = None
) -> list[Scenario]:
    """With no source, those that the parameters name. `vary` and `sample` are for OpenSCENARIO files."""
    declared = {name: str(value) for name, value in (vary or {}).items()}
    return scenarios_from(_listed(source), params, log.info, declared, specs(Options)["sample"].parse(sample))


def take_objects(settings: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Remove and return those of these settings that are not text, such as a user's class."""
    return {name: settings.pop(name) for name in names if not isinstance(settings.get(name, ""), (str, Path))}


def _job(mode: str, settings: dict[str, Any], controller: Any = None, scenario: Scenarios = None) -> Job:
    say = settings.pop("progress", None) or log.info
    options = [name for name in options_of(mode, from_python=True) if name not in ("mode", "json")]
    values = keyed(settings, [*PARAMETER_KEYS, *SHORT_NAMES.values(), *options])
    values = {name: value for name, value in values.items() if value is not None or name in specs(Params)}
    for name in values.keys() & {"suite", "hidden", "sensors", "inputs", "columns"}:
        values[name] = ",".join(map(str, _listed(values[name])))
    objects = take_objects(values, ("perception", "selector", "teacher"))
    if isinstance(controller, (str, Path)):
        values["controller"], controller = controller, None
    if isinstance(scenario, (str, Path)):
        values["scenario"], scenario = scenario, None
    params, checked = load_settings(values | {"mode": mode})
    return Job(params, checked, say, _listed(controller), _listed(scenario), **objects, from_python=True)


def _performed(job: Job) -> Outcome:
    outcome = job.perform()
    if job.options.strict and not outcome.passed:
        raise AccError(outcome.text.strip())
    return outcome


def _findings(job: Job, main_key: str) -> Findings:
    outcome = _performed(job)
    rows = outcome.document.get(main_key, outcome.document)
    return Findings(
        pd.DataFrame(rows if isinstance(rows, list) else [rows]), outcome.document, outcome.passed
    )


def _listed(given: Any) -> list[Any]:
    if isinstance(given, (list, tuple)) and not given:
        raise InputError("a list that was given is empty.")
    return list(given) if isinstance(given, (list, tuple)) else [] if given is None else [given]
