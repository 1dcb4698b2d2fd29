"""The modes, and the settings of a job. --help reads this module, so it must not import NumPy."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..config import OF_CONTROLLER, PARAMETER_KEYS, SUITES, Params, is_parameter, load_params
from ..support.declared import declare, keyed, parse_values, specs
from ..support.errors import InputError
from ..support.warnings import collected_warnings


@dataclass(frozen=True)
class Mode:
    help: str
    options: str = ""  # the options that it takes besides those of the group "every mode"
    inputs: str = ""  # which of INPUTS it uses
    is_costly: bool = False  # the files that it replaces always get a backup
    workflow: str = ""  # its module in this package, and the function in it; empty: the mode's name


INPUTS = ("controller", "perception", "scenario", "lead_trace")
_CONTROL, _ALL_INPUTS = "controller perception", " ".join(INPUTS)
_SEEDS = "vary seeds weather_all sample"
_RUNS = f"{_SEEDS} case trace report gif table columns plot metric junit strict"
_WORKERS = "jobs scheduler resume"
_drive = partial(Mode, options=f"{_RUNS} bag", inputs=_ALL_INPUTS, workflow="drive")

MODES = {
    "scene": _drive("one run, with the classic ACC unless --controller says otherwise"),
    "run": _drive("one run with the nets, showing their estimate and its error"),
    "collect": Mode(
        "the teacher drives; its frames and the labelled tracks are recorded",
        f"{_SEEDS} {_WORKERS} teacher scenes",
        _ALL_INPUTS,
        is_costly=True,
    ),
    "train": Mode(
        "fit the nets to a teacher with DAgger, or a control net to real followers",
        f"{_WORKERS} vary rounds episodes teacher inputs hard_cases hidden nets",
        is_costly=True,
    ),
    "eval": Mode(
        "scenarios x weathers x seeds, or a --suite, for each controller",
        f"{_RUNS} {_WORKERS} suite km time_limit",
        _ALL_INPUTS,
        workflow="evaluate",
    ),
    "analyze": Mode("compare radar with truth in the datasets; --plot draws what a net learnt", "plot"),
    "verify": Mode("prove properties of the control nets", "vary strict", "controller"),
    "falsify": Mode(
        "search for avoidable collisions and near misses", f"{_WORKERS} vary runs strict", _CONTROL
    ),
    "export": Mode(
        "write the nets as ONNX or, with --scenario, that scenario as OpenSCENARIO", "vary sample", "scenario"
    ),
    "replay": Mode("run perception and controller over a radar log", "vary radar_log trace report", _CONTROL),
    "check": Mode("test the environment"),
    "diagnose": Mode("try each of CARLA's spawn points at full throttle", "vary"),
    "calibrate": Mode(
        "measure the car for a vehicle file; with --lead-trace, fit a controller to real followers",
        "vary jobs",
    ),
}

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
    params: str = _any("", "a parameter file such as config/params.yaml")
    json: bool = _any(False, "print one JSON document, and all else to standard error")
    overwrite: bool = _any(False, "keep no copy of files that are replaced, except in collect and train")

    vary: Sweep | None = _runs(  # noqa: RUF009
        None,
        "NAME=A,B,C: run each value of a parameter, of controller.NAME, or of a path such as "
        "vehicles.0.speed; repeatable",
    )
    seeds: int | None = _runs(
        None, "run this many seeds from --seed on; auto: 1, in collect 5", "", (1, 100_000)
    )
    weather_all: bool = _runs(False, "run in ClearNoon, HardRainNoon and ClearNight")
    case: str = _runs("", "drive only this case: its scenario's name, or 'NAME, seed N'")
    strict: bool = _runs(False, "exit with status 1 if a run fails")
    trace: str = _runs("", "write a row for each tick to this CSV file")
    report: str = _runs("", "write a self-contained HTML page to this file")
    gif: str = _runs("", "write the replay beside the curves to this GIF file")
    table: str = _runs("", "write the comparison to this .md, .csv or .tex file")
    columns: str = _runs("", "the metrics that the tables show, a comma list")
    plot: str = _runs(
        "", "draw the comparison in this .png, .svg or .pdf file; one scenario is drawn over time"
    )
    metric: str = _runs("", "the metric that --plot shows")
    junit: str = _runs("", "write a test case for each run to this XML file")
    bag: str = _runs("", "write the ROS topics of a scene or run to this rosbag2 folder")

    suite: str = _eval("", f"in place of --scenario: {', '.join(SUITES)}, all, FILE.xosc, or a comma list")
    sample: int | None = _eval(
        None, "run only this many cases of a suite or distribution; auto: all", "", (1, 10_000_000)
    )
    km: float = _eval(1000.0, "length of the random suite", "km", (1, 1_000_000))
    time_limit: float | None = _eval(
        None,
        "for each file of --controller FOLDER; auto: 6 times what a sound one takes, at least 60",
        "s",
        (0.1, 1_000_000),
    )

    jobs: int | None = _many(
        None, "worker processes; auto: every core for a long job. In Python the default is 1", "", (1, 256)
    )
    scheduler: str = _many("", "address of a Dask scheduler to run on")
    resume: bool = _many(False, "go on with an interrupted job")

    rounds: int = _train(3, "DAgger rounds; 0 is plain behaviour cloning", "", (0, 100))
    episodes: int = _train(1024, "random episodes in a round", "", (4, 20_000))
    teacher: str = _train(
        "classic", "whom the control net copies: any controller, or a FOLDER of real followers"
    )
    inputs: str = _train("", "the control net's inputs, such as gap,v_rel,speed,lead_accel")
    scenes: int | None = _train(
        None, "collect only labelled tracks, in this many random scenes", "", (1, 20_000)
    )
    nets: str = _train(
        "all", "'selector' trains only the folder's selector further", choices=("all", "selector")
    )
    hard_cases: str = _train("", "a folder of scenario files to add to each round")
    hidden: str = _train("", "sizes of the control net's hidden layers, such as 64,64")

    runs: int = declare(2000, "runs that the search may spend", "", (16, 10_000_000), group="falsify")

    radar_log: str = declare("", "a folder with radar.csv and ego.csv", group="replay")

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


def options_of(mode: str, from_python: bool = False) -> list[str]:
    """The options that a mode takes. From Python, train records its own first datasets, as collect would."""
    common = [name for name, spec in specs(Options).items() if spec.group == "every mode"]
    recording = _SEEDS.split() if from_python and mode == "train" else []
    return [*common, *MODES[mode].options.split(), *recording]


def inputs_of(params: Params, options: Options, from_python: bool) -> list[str]:
    """Those of INPUTS that this job would use."""
    more = {
        "train": ["scenario", "lead_trace"] if from_python else [],
        "analyze": ["controller"] if options.plot else [],
        "calibrate": [*_CONTROL.split(), "lead_trace"]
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
