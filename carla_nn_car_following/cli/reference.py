"""Writes what derives from the declarations: config/params.yaml and the reference page.

After changing a declaration, run `python -m carla_nn_car_following.cli.reference` in the checkout.
"""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING
from itertools import groupby
from pathlib import Path

from ..car.vehicle import Vehicle
from ..config import FORMAT_VERSION, MAX_DURATION, MAX_SPEED, Params
from ..control.laws.idm import IDMParameters
from ..control.laws.mpc import MPCWeights
from ..evaluation.meanings import METRICS
from ..perception import cues
from ..scenario import limits, model
from ..scenario.format import SCENARIO_PARAMS
from ..support.declared import Spec, specs
from ..support.files import write_text
from ..support.grouping import group_by
from ..training.labelled_tracks import TRACK_COLUMNS
from ..workflows.options import MODES, Options
from .main import flags_of

_COMMENTED_OUT = {
    *SCENARIO_PARAMS,
    *("scenario", "lead_trace", "duration", "initial_speed", "lead_distance", "v_set", "traffic", "town"),
}
_WIDEST = {"s": MAX_DURATION, "m": limits.MAX_DISTANCE, "m/s": MAX_SPEED, "m/s²": limits.MAX_RATE}
_WIDEST_TEXT = ", ".join(f"{high:,.0f} {unit}" for unit, high in _WIDEST.items())


def params_yaml() -> str:
    lines = [
        "# Every parameter at its default. Flags and launch arguments override this file.",
        "# Every value here counts. Those that a scenario or a suite may decide are commented out.",
        "/**:",
        "  ros__parameters:",
        f"    format_version: {FORMAT_VERSION}",
    ]
    for group, members in groupby(specs(Params).values(), lambda spec: spec.group):
        lines.append(f"\n    # {group}")
        for spec in members:
            unit = f"[{spec.unit.replace('²', '2').replace('°', 'deg')}] " if spec.unit else ""
            entry = f"    {'# ' if spec.name in _COMMENTED_OUT else ''}{spec.name}: {_default(spec)} "
            lines.append(entry.ljust(32) + f"# {unit}{spec.help.replace('²', '2')}")
    return "\n".join(lines) + "\n"


def reference_page() -> str:
    parts = [
        "# Reference",
        "Made by `python -m carla_nn_car_following.cli.reference`. Where no default is shown, it is `auto`, "
        f"empty or off. Where no range is shown, it is from 0 to {_WIDEST_TEXT}.",
        "## Modes",
        _table(("`--mode`", "does"), ((f"`{name}`", mode.help) for name, mode in MODES.items())),
        "## Parameters",
        "Each is a flag and, with `_` for `-`, a Python keyword, a key of `--params` and a ROS parameter. "
        "A flag wins over the file, and the file over the default. "
        "A switch that is not off by default also has a `--no-` form. "
        "A file should name `format_version: 2`; then each of its values counts as given.",
        _spec_table(_grouped(Params)),
        "## Parameters of a controller",
        "Each is set as `controller.NAME`: in `--vary`, in a parameter file, or as a ROS parameter.",
        _spec_table({"`idm`": _own_specs(IDMParameters), "`mpc`": _own_specs(MPCWeights)}),
        "## Flags of a job",
        "These are flags and Python keywords only.",
        _spec_table(_grouped(Options)),
        "## Metrics",
        "The keys of each run in `--json` and the columns of an eval table. Empty or `null` means that the "
        "figure has no meaning for that run. A run also has `passed`, its `reason`, its `setup`, and "
        "[the cause of a failure](suites.md#causes).",
        _meaning_table(METRICS),
        "## Columns of a tracks file",
        "The columns from `distance` on are the cues, which "
        "[a selector](teaching.md#your-own-selector) gets. "
        "Those from `contrast` on are zero for a moving track.",
        _meaning_table(TRACK_COLUMNS | cues.MEANINGS),
        "## Keys of a scenario file",
        _spec_table({title: _own_specs(cls) for title, cls in model.PARTS.items()}),
        "## Keys of a vehicle file",
        _spec_table({"": _own_specs(Vehicle)}),
    ]
    return "\n\n".join(parts) + "\n"


def _meaning_table(meanings: Mapping[str, str]) -> str:
    return _table(("name", "meaning"), ((f"`{name}`", meaning) for name, meaning in meanings.items()))


def _own_specs(cls: type) -> list[Spec]:
    shared = specs(model.Trigger) if model.Trigger in cls.__bases__ else {}
    return [spec for spec in specs(cls).values() if spec.name not in shared]


def _grouped(cls: type) -> dict[str, list[Spec]]:
    return group_by([spec for spec in specs(cls).values() if spec.name != "mode"], lambda spec: spec.group)


def _spec_table(groups: Mapping[str, list[Spec]]) -> str:
    rows: list[tuple[str, ...]] = []
    for title, members in groups.items():
        if title:
            rows.append((f"**{title}**", ""))
        rows += map(_row, members)
    return _table(("name, default", "meaning"), rows)


def _row(spec: Spec) -> tuple[str, ...]:
    name = flags_of(spec)[0] if spec.group else spec.name
    shown = not (spec.default in (None, "") or spec.default is False)
    takes = ", ".join(filter(None, spec.choices))
    if spec.kind in ("int", "float"):
        takes = spec.unit if spec.within == (0, _WIDEST.get(spec.unit)) else spec.range_text
    meaning = spec.help.removeprefix("trigger: ") + (f" ({takes})" if takes else "")
    return f"`{name}` {_default(spec).removesuffix('.0')}" if shown else f"`{name}`", meaning


def _default(spec: Spec) -> str:
    if spec.default is MISSING:
        return "required"
    if spec.default is None:
        return "auto"
    return str(spec.default).lower() if spec.kind == "bool" else str(spec.default) or '""'


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(" | ".join(row).rstrip() for row in (headings, ("---",) * len(headings), *rows))


DERIVED = {"config/params.yaml": params_yaml, "docs/reference.md": reference_page}

if __name__ == "__main__":
    for name, make in DERIVED.items():
        write_text(Path(name), make())
