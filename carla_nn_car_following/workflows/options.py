"""The settings of a job. --help reads this module, so it must not import NumPy."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..config import OF_CONTROLLER, PARAMETER_KEYS, SUITES, Params, is_parameter, load_params
from ..support.declared import declare, keyed, parse_values, specs
from ..support.errors import InputError
from ..support.warnings import collected_warnings
from .modes import CONTROL_INPUTS, MODES, SEED_OPTIONS

SHORT_NAMES = {"train_epochs": "epochs", "train_lr": "lr"}  # as flags and keywords too

Sweep = Mapping[str, tuple[str, ...]]  # the values of each name, as the user wrote them

_any = partial(declare, group="every mode")
_runs = partial(declare, group="scene, run and eval")
_eval = partial(declare, group="eval")
_many = partial(declare, group="eval, collect, train and falsify")
_train = partial(declare, group="collect and train")


@dataclass(frozen=True)
class Options:
    mode: str = _any("scene", "what to do", choices=tuple(MODES))
    params: str = _any("", "a parameter file, such as config/params.yaml")
    json: bool = _any(False, "print the result as one JSON document. All other text goes to standard error")
    overwrite: bool = _any(
        False, "keep no backup of files that are replaced. The modes collect and train always keep one"
    )

    vary: Sweep | None = _runs(  # noqa: RUF009
        None,
        "try each of these values of a parameter (a sweep). NAME may also be controller.NAME, or a path in "
        "the scenario such as vehicles.0.speed. Repeat the flag to vary several names",
    )
    seeds: int | None = _runs(
        None,
        "repeat each run with this many seeds. They count up from --seed. With auto, it is 1, but 5 in "
        "collect and 10 in the platoon suite",
        "",
        (1, 100_000),
    )
    weather_all: bool = _runs(False, "repeat each run in the weathers ClearNoon, HardRainNoon and ClearNight")
    case: str = _runs("", "drive only one case. Give its scenario's name, or 'NAME, seed N' for one seed")
    strict: bool = _runs(False, "exit with status 1 if a run fails")
    trace: str = _runs("", "write a row for each tick to this CSV file")
    report: str = _runs("", "write an HTML page with a replay to this file")
    gif: str = _runs("", "write an animation of the run to this GIF file")
    table: str = _runs("", "write the comparison to this .md, .csv or .tex file")
    columns: str = _runs("", "the metrics to show, such as min_clearance,rms_jerk")
    plot: str = _runs(
        "",
        "draw a plot in this .png, .svg or .pdf file. It compares the controllers or the varied values. A "
        "single scenario is drawn over time",
    )
    metric: str = _runs("", "the metric that --plot shows")
    junit: str = _runs("", "write a JUnit test case for each run to this XML file")
    bag: str = _runs("", "record the ROS topics of a run in this rosbag2 folder")

    suite: str = _eval(
        "",
        f"a test suite to run in place of --scenario, such as ncap. The suites are {', '.join(SUITES)}. It "
        "also takes all, an .xosc file, or a comma list",
    )
    sample: int | None = _eval(
        None,
        "run only this many cases of a suite or distribution. With auto, all cases run",
        "",
        (1, 10_000_000),
    )
    km: float = _eval(1000.0, "distance to drive in the random suite", "km", (1, 1_000_000))
    time_limit: float | None = _eval(
        None,
        "time limit for each file when a folder of controllers is graded. With auto, it is 6 times what a "
        "simple controller takes, and at least 60 s",
        "s",
        (0.1, 1_000_000),
    )

    jobs: int | None = _many(
        None,
        "number of worker processes. With auto, a long job uses every core. In Python, the default is 1",
        "",
        (1, 256),
    )
    scheduler: str = _many("", "address of a Dask scheduler, to run the job on a cluster")
    resume: bool = _many(False, "continue a job that was interrupted")

    rounds: int = _train(
        3,
        "rounds of DAgger after the first training. With 0, the nets only copy the recorded data (behaviour "
        "cloning)",
        "",
        (0, 100),
    )
    episodes: int = _train(1024, "random episodes that are driven in each round", "", (4, 20_000))
    teacher: str = _train(
        "classic",
        "the controller that the control net copies. It may also be a folder of recordings with real "
        "followers",
    )
    inputs: str = _train("", "the control net's inputs, such as gap,v_rel,speed,lead_accel")
    scenes: int | None = _train(
        None, "record only labelled radar tracks, in this many random scenes", "", (1, 20_000)
    )
    nets: str = _train(
        "all",
        "which nets to train. With selector, only the selector net in the models folder is trained further",
        choices=("all", "selector"),
    )
    hard_cases: str = _train("", "a folder of scenario files to add to each round")
    hidden: str = _train("", "sizes of the control net's hidden layers, such as 64,64")

    runs: int = declare(2000, "how many runs the search may drive", "", (16, 10_000_000), group="falsify")

    radar_log: str = declare("", "a folder with the files radar.csv and ego.csv", group="replay")

    given: frozenset[str] = field(default=frozenset(), repr=False)  # by flag or keyword, parameters too
    warnings: tuple[str, ...] = field(default=(), repr=False)  # from reading the parameter file

    @property
    def given_or_varied(self) -> frozenset[str]:
        """The names of all settings that the user gave, also within --vary."""
        return self.given.union(self.vary or ())

    @property
    def swept(self) -> list[str]:
        """The names to which --vary gives several values."""
        return [name for name, values in (self.vary or {}).items() if len(values) > 1]


def program() -> list[str]:
    """The words with which the user starts us, for the commands that we print."""
    if launcher := os.environ.get("ACC_LAUNCHER"):  # main.sh or main.bat, as the user typed it
        return [launcher]
    return ["python", sys.argv[0]] if Path(sys.argv[0]).name == "main.py" else ["carla-acc"]


def options_of(mode: str, from_python: bool = False) -> list[str]:
    """The options that a mode takes. From Python, train records its own first datasets, as collect would."""
    common = [name for name, spec in specs(Options).items() if spec.group == "every mode"]
    recording = SEED_OPTIONS.split() if from_python and mode == "train" else []
    return [*common, *MODES[mode].options.split(), *recording]


def inputs_of(params: Params, options: Options, from_python: bool) -> list[str]:
    """Those of INPUTS that this job would use."""
    more = {
        "train": ["scenario", "lead_trace"] if from_python else [],
        "analyze": ["controller"] if options.plot else [],
        "calibrate": [*CONTROL_INPUTS.split(), "lead_trace"]
        if params.uses_carla or "lead_trace" in options.given
        else [],
    }
    return [*MODES[options.mode].inputs.split(), *more.get(options.mode, [])]


def load_settings(values: Mapping[str, Any]) -> tuple[Params, Options]:
    """Checked settings from flags or keywords by name. A parameter that varies over one value is set."""
    values = keyed(values, [*specs(Options), *PARAMETER_KEYS, *SHORT_NAMES.values()])
    values |= {name: values.pop(short) for name, short in SHORT_NAMES.items() if short in values}
    source = str(values.get("suite") or values.get("scenario") or "")
    given, sweep = frozenset(values), _sweep(values.pop("vary", None) or (), source)
    own = {name: values.pop(name) for name in specs(Options) if name in values}
    options = Options(**parse_values(Options, own), vary=sweep, given=given)
    values |= {name: each[0] for name, each in sweep.items() if is_parameter(name) and len(each) == 1}
    with collected_warnings() as warnings:
        params = load_params(options.params, **values)
    return params, replace(options, warnings=tuple(warnings))


def _sweep(given: Mapping[str, Any] | Iterable[str], source: str) -> Sweep:
    """From texts such as "headway=1,1.5", or from a mapping. `source` is the scenario or suite."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [str(text).partition("=")[::2] for text in ([given] if isinstance(given, str) else given)]
    sweep: dict[str, tuple[str, ...]] = {}
    for written, values in pairs:
        name = _varied_name(str(written).strip(), source)
        if name in sweep:
            raise InputError(f"--vary names {name} twice. List all its values once.")
        listed = (
            values if isinstance(values, Iterable) and not isinstance(values, str) else str(values).split(",")
        )
        sweep[name] = tuple(filter(None, (str("auto" if each is None else each).strip() for each in listed)))
        if not (name and sweep[name]):
            raise InputError(f"--vary needs a name and its values, as in headway=1,1.5, not {name[:40]!r}.")
    return sweep


def _varied_name(name: str, source: str) -> str:
    """A name that an OpenSCENARIO file declares keeps its case. If it is also ours, it becomes `$name`."""
    key = name.lower().replace("-", "_")
    if key.startswith(OF_CONTROLLER):
        return OF_CONTROLLER + name[len(OF_CONTROLLER) :]
    if source.lower().endswith(".xosc") and "," not in source:
        from ..openscenario.distribution import declared_names
        from ..scenario.format import is_path

        if (key in specs(Params) or is_path(name)) and name in declared_names(Path(source)):
            return f"${name}"
    return key if key in specs(Params) else name
