"""Scenario files: finding, reading and writing them."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..config import Params
from ..declared import build, declare, keyed, parse_values, specs
from ..errors import InputError, unknown
from ..files import read_yaml, write_text
from ..vehicle import EGO_LENGTH, EGO_WIDTH
from .model import Actor, Ego, Event, Fault, Overhead, Road, Scenario, Segment
from .road import lateral_position

STANDARD = ("constant", "decelerate", "emergency", "cutin")
LIMITS = {"vehicles": 64, "events": 200, "segments": 1000, "overhead": 64, "faults": 64}
# A scenario may fix how the car is set up, but not where it connects, what it runs or where it writes.
SCENARIO_PARAMS = [
    *("seed", "dt", "headway", "d0", "friction", "steering", "radar", "vehicle"),
    *("decel_limit", "pedal_gain", "extra_delay"),
]
_BUILT_IN = Path(__file__).parent / "standard"

log = logging.getLogger(__name__)


def load_scenarios(what: str | Path) -> list[Scenario]:
    """The scenarios that a built-in name, `all`, a file or a folder stands for."""
    name, path = str(what).lower(), Path(what)
    if name == "all" or name in STANDARD:
        return [read_scenario(_BUILT_IN / f"{each}.yaml") for each in STANDARD if name in ("all", each)]
    if name and path.is_dir():
        found = sorted(file for file in path.iterdir() if file.suffix.lower() in (".yaml", ".yml"))
        if not found:
            raise InputError(f"{path} holds no .yaml scenario file.")
        return [read_scenario(file) for file in found]
    if path.suffix or path.is_file():
        return [read_scenario(path)]
    if "," in name:
        raise InputError("--scenario takes one name or file. For several, give 'all' or a folder.")
    raise unknown("scenario", what, [*STANDARD, "all"])


def read_scenario(path: Path) -> Scenario:
    document = read_yaml(path)
    try:
        scenario = parse_scenario(document, default_name=path.stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    starts = [event.at or 0.0 for actor in scenario.vehicles for event in actor.events]
    last = max([*starts, *(fault.at for fault in scenario.faults)], default=0.0)
    if last > scenario.duration:
        log.warning("%s has an event at %g s, but a duration of %g s.", path, last, scenario.duration)
    return scenario


def parse_scenario(document: object, default_name: str = "unnamed") -> Scenario:
    """A checked scenario from the mapping that a file holds."""
    parts = {
        "road": _section(
            "road", Road, segments=_each("segments", Segment), overhead=_each("overhead", Overhead)
        ),
        "ego": _section("ego", Ego),
        "vehicles": _each("vehicles", Actor, events=_each("events", Event)),
        "faults": _each("faults", Fault),
        "params": lambda values: parse_values(Params, keyed(values or {}, SCENARIO_PARAMS)),
        "expect": _expectations,
    }
    scenario = build(Scenario, {"name": default_name, **keyed(document, [*specs(Scenario), *parts])}, **parts)
    for number, actor in enumerate(scenario.vehicles, 1):
        length, width, _ = actor.size
        beside = abs(lateral_position(actor.lane, actor.offset)) >= (width + EGO_WIDTH) / 2
        if not beside and -(length + EGO_LENGTH) <= actor.clearance <= 0:
            raise InputError(f"vehicles entry {number} starts inside the ego. Give it a clearance above 0.")
    return scenario


def _section(where: str, cls: type, **nested: Any) -> Callable[[object], Any]:
    def parse(mapping: object) -> Any:
        try:
            return build(cls, {} if mapping is None else mapping, **nested)
        except InputError as error:
            raise InputError(f"{where}: {error}") from error

    return parse


def _each(key: str, cls: type, **nested: Any) -> Callable[[object], tuple[Any, ...]]:
    def parse(entries: object) -> tuple[Any, ...]:
        if entries is None:
            return ()
        if not isinstance(entries, list):
            raise InputError(f"'{key}' must be a list; start each entry with '- '.")
        if len(entries) > LIMITS[key]:
            raise InputError(f"{len(entries)} entries in '{key}' are over the limit of {LIMITS[key]}.")
        return tuple(_section(f"{key} entry {n}", cls, **nested)(entry) for n, entry in enumerate(entries, 1))

    return parse


@dataclass(frozen=True)
class _Bounds:
    min: float | None = declare(None, "the lowest value that passes")
    max: float | None = declare(None, "the highest value that passes")


def _expectations(mapping: object) -> dict[str, tuple[float | None, float | None]]:
    if not isinstance(mapping, dict):
        raise InputError("'expect' takes entries such as 'min_clearance: {min: 0.5}'.")
    bounds = {
        str(metric).lower(): _section(f"expect {metric}", _Bounds)(given) for metric, given in mapping.items()
    }
    return {metric: (bound.min, bound.max) for metric, bound in bounds.items()}


def write_scenario(path: Path, scenario: Scenario) -> None:
    """Save a scenario so that it reads back equal."""
    if any(actor.profile for actor in scenario.vehicles):
        raise InputError(f"'{scenario.name}' replays a recording, which a scenario file cannot hold.")
    document = {"name": scenario.name, **_plain(scenario)}
    if scenario.expect:
        document["expect"] = {metric: _plain(_Bounds(*bounds)) for metric, bounds in scenario.expect.items()}
    write_text(
        path,
        yaml.safe_dump(document, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110),
    )


def _plain(value: Any) -> Any:
    """Dataclasses as mappings without their defaults."""
    if is_dataclass(value):
        defaults = {
            f.name: f.default if f.default_factory is MISSING else f.default_factory() for f in fields(value)
        }
        return {
            k: _plain(getattr(value, k)) for k, default in defaults.items() if getattr(value, k) != default
        }
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value
