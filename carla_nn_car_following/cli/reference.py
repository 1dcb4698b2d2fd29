"""Writes what derives from the declarations: config/params.yaml and the reference page.

After changing a declaration, run `python -m carla_nn_car_following.cli.reference` in the checkout.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import MISSING
from itertools import groupby
from pathlib import Path

from ..config import Params
from ..declared import Spec, specs
from ..evaluation.metrics import METRICS
from ..files import write_text
from ..scenario import model
from ..vehicle import Vehicle
from .options import MODES, Options
from .parser import flags_of

_SCENARIO_PARTS = {
    "Top level": model.Scenario,
    "`ego`": model.Ego,
    "`road`": model.Road,
    "`road.segments`": model.Segment,
    "`road.overhead`": model.Overhead,
    "`vehicles`": model.Actor,
    "`vehicles.events`": model.Event,
    "`faults`": model.Fault,
}


def params_yaml() -> str:
    lines = [
        "# Every parameter at its default. Flags and launch arguments override this file.",
        "/**:",
        "  ros__parameters:",
    ]
    for group, members in groupby(specs(Params).values(), lambda spec: spec.group):
        lines.append(f"\n    # {group}")
        for spec in members:
            unit = f"[{spec.unit.replace('²', '2').replace('°', 'deg')}] " if spec.unit else ""
            lines.append(
                f"    {spec.name}: {_default(spec)}".ljust(32) + f"# {unit}{spec.help.replace('²', '2')}"
            )
    return "\n".join(lines) + "\n"


def reference_page() -> str:
    parts = [
        "# Reference",
        "Made from the declarations in the code by `python -m carla_nn_car_following.cli.reference`.",
        "## Modes",
        _table(("`--mode`", "does"), ((f"`{name}`", line) for name, (_, line) in MODES.items())),
        "## Parameters",
        "Each is a flag, a key of the `--params` file (with `_` for `-`) and a ROS parameter. "
        "A flag wins over the file, and the file over the default. "
        "A switch that is not off by default also has a `--no-` form.",
        *_grouped(Params),
        "## Flags of the command line alone",
        *_grouped(Options),
        "## Metrics",
        "The keys of each run in `--json` and the columns of an eval table. Empty or `null` means that the "
        "figure has no meaning for that run.",
        _table(("name", "meaning"), ((f"`{name}`", meaning) for name, meaning in METRICS.items())),
        "## Keys of a scenario file",
    ]
    for title, cls in _SCENARIO_PARTS.items():
        parts += [f"### {title}", _spec_table(specs(cls).values())]
    return "\n\n".join([*parts, "## Keys of a vehicle file", _spec_table(specs(Vehicle).values())]) + "\n"


def _grouped(cls: type) -> Iterable[str]:
    for group, members in groupby(specs(cls).values(), lambda spec: spec.group):
        yield f"### {group[0].upper()}{group[1:]}"
        yield _spec_table(members)


def _spec_table(members: Iterable[Spec]) -> str:
    def row(spec: Spec) -> tuple[str, ...]:
        takes = spec.range_text if spec.kind in ("int", "float") else ", ".join(filter(None, spec.choices))
        return f"`{flags_of(spec)[0] if spec.group else spec.name}`", _default(spec), takes, spec.help

    return _table(("name", "default", "takes", "meaning"), map(row, members))


def _default(spec: Spec) -> str:
    if spec.default is MISSING:
        return "required"
    if spec.default is None:
        return "auto"
    return str(spec.default).lower() if spec.kind == "bool" else str(spec.default) or '""'


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ("---",) * len(headings), *rows))


DERIVED = {"config/params.yaml": params_yaml, "docs/reference.md": reference_page}

if __name__ == "__main__":
    for name, make in DERIVED.items():
        write_text(Path(name), make())
