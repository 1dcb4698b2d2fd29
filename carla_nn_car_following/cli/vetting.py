"""Flags that are each valid, but together would do nothing or destroy a file. Checked before any work."""

from __future__ import annotations

import logging
from collections.abc import Collection
from pathlib import Path

from ..config import Params
from ..errors import InputError
from ..files import prepare_folder
from .options import Options

_OUTPUTS = ("trace", "report", "gif")
_SUFFIXES = {"report": (".html", ".htm"), "gif": (".gif",)}
# The other modes would ignore these, and a user would wait in vain for their file or effect.
_ONLY_IN = {
    **dict.fromkeys(_OUTPUTS, ("scene", "run", "eval")),
    "bag": ("scene", "run"),
    "suite": ("eval",),
    "hard_cases": ("train",),
}

_RECORDING_WORDS = (b"speed", b"velocity", b"v_lead", b"mps", b"km/h", b"mph")

log = logging.getLogger(__name__)


def vet(params: Params, options: Options, flags: Collection[str]) -> None:
    """`flags` are the names given on the command line."""
    for name, modes in _ONLY_IN.items():
        if getattr(options, name) and options.mode not in modes:
            raise InputError(f"{_flag(name)} needs --mode {' or '.join(modes)}.")
    _check_outputs(params, options)
    for names, is_used, needs in (
        ("port timeout tm_port", params.uses_carla, "--host or --backend carla"),
        ("lead_column speed_unit", params.lead_trace, "--lead-trace"),
        ("radar_fov radar_range", params.radar == "standard", "--radar standard"),
        ("km", options.suite == "random", "--suite random"),
        ("teacher rounds episodes", options.mode == "train", "--mode train"),
        (
            "jobs scheduler resume",
            options.mode not in ("scene", "run"),
            "--mode eval, collect, train or falsify",
        ),
    ):
        for name in names.split():
            if name in flags and not is_used:
                log.warning("%s has no effect without %s.", _flag(name), needs)


def _check_outputs(params: Params, options: Options) -> None:
    inputs = {"lead_trace": params.lead_trace, "scenario": params.scenario, "vehicle": params.vehicle}
    taken = {
        Path(path).resolve(): name for name, path in (inputs | {"params": options.params}).items() if path
    }
    for name in filter(lambda name: getattr(options, name), _OUTPUTS):
        path = Path(getattr(options, name))
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give {_flag(name)} the name of a file.")
        if (other := taken.setdefault(path.resolve(), name)) != name:
            raise InputError(
                f"{_flag(name)} would overwrite {path}, the file of {_flag(other)}. Name another."
            )
        if (suffixes := _SUFFIXES.get(name)) and path.suffix.lower() not in suffixes:
            raise InputError(f"{_flag(name)} writes a {suffixes[0]} file. Give {path} that ending.")
        prepare_folder(path.parent)
    if options.trace and _is_recording(Path(options.trace)):
        raise InputError(
            f"--trace would overwrite {options.trace}, a recording. To follow it, use --lead-trace."
        )


def _is_recording(path: Path) -> bool:
    """--trace and --lead-trace are easily confused, and the first would destroy a recording."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(4096).lower()
    return not start.startswith(b"t,v_ego,a_ego") and any(word in start for word in _RECORDING_WORDS)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
