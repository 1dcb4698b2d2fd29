"""Settings that are each valid, but together would do nothing or destroy a file. Checked before any work."""

from __future__ import annotations

import logging
import os
import re
from pathlib import Path

from ..config import Params
from ..support.errors import InputError
from ..support.files import prepare_folder
from .options import MODES, Options, flag, options_of

_OURS = rb"carla_nn_car_following"
_PAGE = rb'(?i)\A<!doctype html>.*(content="' + _OURS + rb"|" + _OURS + rb" [\d.]+, Python)"
# For each output flag, the endings that it writes ("" is any), and a pattern that only such a file has.
OUTPUTS = {
    "trace": {"": rb"\At,v_ego,a_ego,v_lead,gap_true,|\At,v_ego,gap_est,v_rel_est,"},
    "report": {".html": _PAGE, ".htm": _PAGE},
    "gif": {".gif": rb"\AGIF8.*" + _OURS},
    "table": {
        ".md": rb"\A<!--[^\n]*" + _OURS,
        ".csv": rb"\A((suite|scenario),controller,[^\n]*pass rate|rank,controller,(sees|error)[,\n])",
        ".tex": rb"\A%[^\n]*" + _OURS,
    },
    "plot": dict.fromkeys((".png", ".svg", ".pdf"), rb"(Software\0|<dc:title>|/Creator \()" + _OURS),
    "junit": {".xml": rb'<testsuites name="carla-acc"'},
}
_MAX_OUTPUT_BYTES = 16 << 20  # searched for that pattern
# A mode that does not take one of these refuses it: the user would wait in vain for its file or effect.
_NEVER_IGNORED = (*OUTPUTS, "bag", "suite", "hard_cases", "vary", "radar_log")

log = logging.getLogger(__name__)


def vet(params: Params, options: Options, from_python: bool = False) -> None:
    for name in sorted(options.given & vars(options).keys() - {*options_of(options.mode, from_python)}):
        modes = " or ".join(mode for mode in MODES if name in options_of(mode))
        if name in _NEVER_IGNORED and getattr(options, name):
            raise InputError(f"{flag(name)} needs --mode {modes}.")
        log.warning("%s has no effect without --mode %s.", flag(name), modes)
    _check_outputs(params, options)
    if options.plot and "metric" in options_of(options.mode):
        from ..report.sweep import check_plot  # only here: it takes long to import

        check_plot(options.vary or {}, options.metric)
    only_carla = "port timeout tm_port weather fog rain sun_altitude follow rendering jpeg_quality"
    suites, varied = options.suite.lower(), {*(options.vary or ())}
    for names, is_used, needs in (
        (only_carla, params.uses_carla, "--host or --backend carla"),
        ("spawn_index", params.uses_carla or "town" in params.given, "--host or --town FILE.xodr"),
        (
            "lead_column time_column lead_vehicle speed_unit",
            params.lead_trace or "lead_trace" in varied,
            "--lead-trace",
        ),
        ("radar_fov radar_range", params.radar == "standard", "--radar standard"),
        ("km", "random" in suites or suites == "all", "--suite random"),
        (
            "sample",
            suites or params.scenario.lower().endswith(".xosc") or _is_folder(params.scenario),
            "--suite or an .xosc file",
        ),
        ("metric", options.plot, "--plot"),
        ("time_limit", _is_folder(params.controller or ""), "--controller FOLDER"),
    ):
        for name in names.split():
            if not is_used and name in options.given | varied | params.changed().keys():
                log.warning("%s has no effect without %s.", flag(name), needs)


def _is_folder(name: str) -> bool:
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
        check_output(name, path, options.overwrite)
        prepare_folder(path.parent)


def check_output(name: str, path: Path, overwrite: bool) -> Path:
    """A file that is not empty may be replaced only if that flag wrote it, or with --overwrite."""
    endings = OUTPUTS[name]
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give {flag(name)} the name of a file.")
    if not (pattern := endings.get(path.suffix.lower(), endings.get(""))):
        listed = " or ".join(ending for ending in endings if ending != ".htm")
        raise InputError(f"{flag(name)} writes a {listed} file. Give {path} that ending.")
    if path.is_file() and path.stat().st_size and not overwrite:
        with path.open("rb") as stream:
            if not re.search(pattern, stream.read(_MAX_OUTPUT_BYTES), re.DOTALL):
                hint = " To follow a recording, use --lead-trace." * (name == "trace")
                raise InputError(
                    f"{flag(name)} would overwrite {path}, which it did not write. "
                    f"Name another file, or add --overwrite.{hint}"
                )
    return path
