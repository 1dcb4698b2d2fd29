"""Finds settings that are valid, but that the job would not use. This runs before any work."""

import logging
import os
from pathlib import Path

from ..config import (
    CARLA_PARAMS,
    LEAD_TRACE_PARAMS,
    RECORDING_PARAMS,
    STANDARD_RADAR_PARAMS,
    Params,
    flag,
    is_parameter,
)
from ..driving.controllers import BUILT_IN
from ..evaluation.columns import chosen_metrics
from ..report import TABLE_SUFFIXES
from ..scenario.format import is_path
from ..scenario.lead_trace import SUFFIXES
from ..support.declared import specs
from ..support.errors import InputError, unknown
from ..support.files import prepare_folder
from .modes import INPUTS, MODES
from .options import Options, inputs_of, options_of

# The endings that each output flag writes; with none listed, any will do.
OUTPUTS = {
    "trace": (),
    "report": (".html", ".htm"),
    "gif": (".gif",),
    "table": TABLE_SUFFIXES,
    "plot": (".png", ".svg", ".pdf"),
    "junit": (".xml",),
}
# In the wrong mode, these options give an error and not only a warning: the user expects their result.
_NEVER_IGNORED = (*OUTPUTS, "bag", "suite", "hard_cases", "inputs", "scenes", "columns", "vary", "radar_log")

_ALSO_WITH = {
    ("calibrate", "controller"): ". To fit its parameters, add --lead-trace FOLDER",
    ("train", "controller"): ". To learn from it, give it as --teacher",
    ("train", "lead_trace"): ". To learn from its followers, give it as --teacher",
}

log = logging.getLogger(__name__)


def validate(params: Params, options: Options, from_python: bool) -> None:
    for name in sorted(options.given & vars(options).keys() - {*options_of(options.mode, from_python)}):
        modes = " or ".join(mode for mode in MODES if name in options_of(mode))
        if name in _NEVER_IGNORED and getattr(options, name):
            raise InputError(f"{flag(name)} needs --mode {modes}.")
        log.warning("%s has no effect without --mode %s.", flag(name), modes)
    _check_inputs(params, options, from_python)
    _check_outputs(params, options)
    if options.plot and "metric" in options_of(options.mode):
        from ..report.sweep import check_plot  # only here: it takes long to import

        check_plot(options.vary or {}, options.metric)
    chosen_metrics(options.columns)
    _check_dependent_settings(params, options)
    if options.swept and options.mode not in ("scene", "run", "eval"):
        name = options.swept[0]
        raise InputError(f"several values of {name} need --mode eval, run or scene. Give --vary one value.")
    if "scenario" not in inputs_of(params, options, from_python):
        refuse_scenario_values(options, options.mode)


def refuse_scenario_values(options: Options, who: str, takes_declared: bool = False) -> None:
    """For a job that has no scenario file to vary. `takes_declared` allows OpenSCENARIO parameters."""
    for name in (name for name in options.vary or () if not is_parameter(name)):
        if is_path(name):
            raise InputError(f"{who} makes its own cases, so --vary takes only parameters, not {name}.")
        if not takes_declared:
            raise unknown("parameter", name, specs(Params))


def _check_inputs(params: Params, options: Options, from_python: bool) -> None:
    """Refuse an input that this mode does not use. A parameter file is not checked: all modes share it."""
    asked, used = options.given_or_varied, inputs_of(params, options, from_python)
    for name in INPUTS:
        if name in asked and name not in used and (getattr(params, name) or name in (options.vary or ())):
            modes = ", ".join(mode for mode in MODES if name in MODES[mode].inputs.split())
            modes += _ALSO_WITH.get((options.mode, name), "")
            raise InputError(
                f"this {options.mode} job would not use {flag(name)}. Leave it out, or choose a mode "
                f"that takes it: {modes}."
            )


def _check_dependent_settings(params: Params, options: Options) -> None:
    """Some settings work only together with another."""
    suites, varied = options.suite.lower(), options.vary or {}
    for folder in varied.get("models_dir", ()):  # a controller without nets would never notice
        if len(varied["models_dir"]) > 1 and folder != Params.models_dir and not is_folder(folder):
            raise InputError(f"--vary models_dir names {folder}, which is no folder.")
    has_trace = params.lead_trace or "lead_trace" in varied or names_recordings(options.teacher)
    has_pairs = (
        "followers" in suites or suites == "all" or (has_trace and options.mode in ("train", "calibrate"))
    )
    radars = varied.get("radar") or [params.radar if "radar" in params.given or not suites else "the suite's"]
    has_cases = suites or params.scenario.lower().endswith(".xosc") or is_folder(params.scenario)
    for names, is_used, needs in (
        ((*CARLA_PARAMS, "jpeg_quality"), params.uses_carla, "--host or --backend carla"),
        (["spawn_index"], params.uses_carla or "town" in params.given, "--host or --town FILE.xodr"),
        (LEAD_TRACE_PARAMS, has_trace, "--lead-trace"),
        (["follower"], has_pairs, "--suite followers"),
        (["log_columns"], options.radar_log, "--radar-log"),
        (RECORDING_PARAMS, has_trace or options.radar_log, "--lead-trace or --radar-log"),
        (STANDARD_RADAR_PARAMS, "standard" in map(str.lower, radars), "--radar standard"),
        (["km"], "random" in suites or suites == "all", "--suite random"),
        (["sample"], has_cases, "--suite or an .xosc file"),
        (["metric"], options.plot, "--plot"),
        (["time_limit"], is_folder(params.controller or ""), "--controller FOLDER"),
    ):
        for name in () if is_used else names:
            # A warning is too weak here: the user would read the result as that of the value they gave.
            if len(varied.get(name, ())) > 1 or name in options.given_or_varied & {*STANDARD_RADAR_PARAMS}:
                raise InputError(f"{flag(name)} has no effect without {needs}. Add that, or leave it out.")
            if name in options.given_or_varied or name in params.changed():
                log.warning("%s has no effect without %s.", flag(name), needs)


def names_recordings(teacher: object) -> bool:
    """Whether a teacher is a folder or a recording. A built-in name wins over a folder of that name."""
    if not isinstance(teacher, str) or teacher.strip().lower() in BUILT_IN:
        return False
    suffix = Path(teacher.lower().removesuffix(".gz")).suffix
    return is_folder(teacher) or suffix in SUFFIXES or ("/" in teacher and not suffix)


def is_folder(name: str) -> bool:
    return os.path.isdir(name)  # noqa: PTH112 - Path.is_dir raises for a comma list too long to be a name


def _check_outputs(params: Params, options: Options) -> None:
    inputs = {name: getattr(params, name) for name in ("lead_trace", "scenario", "vehicle", "radar")}
    taken = {
        Path(path).resolve(): name for name, path in (inputs | {"params": options.params}).items() if path
    }
    for name in filter(lambda name: getattr(options, name), OUTPUTS):
        path = Path(getattr(options, name))
        if (other := taken.setdefault(path.resolve(), name)) != name:
            raise InputError(f"{flag(name)} would overwrite {path}, the file of {flag(other)}. Name another.")
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give {flag(name)} the name of a file.")
        if OUTPUTS[name] and path.suffix.lower() not in OUTPUTS[name]:
            listed = " or ".join(ending for ending in OUTPUTS[name] if ending != ".htm")
            raise InputError(f"{flag(name)} writes a {listed} file. Give {path} that ending.")
        prepare_folder(path.parent)
