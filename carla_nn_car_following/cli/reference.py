"""Writes what derives from the declarations: config/params.yaml and the reference page.

After changing a declaration, run `python -m carla_nn_car_following.cli.reference` in the checkout.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import MISSING
from itertools import groupby
from pathlib import Path

from ..car.vehicle import Vehicle
from ..config import FORMAT_VERSION, Params
from ..control.laws.idm import IDMParameters
from ..control.laws.mpc import MPCWeights
from ..evaluation.columns import shown_name
from ..evaluation.meanings import METRICS, unit_of
from ..perception import cues
from ..scenario import model
from ..scenario.format import SCENARIO_PARAMS
from ..support.declared import Spec, specs
from ..support.files import write_text
from ..support.grouping import group_by
from ..support.terminal import ascii_powers
from ..training.labelled_tracks import TRACK_COLUMNS
from ..workflows.modes import MODES
from ..workflows.options import Options
from .help import flags_of

_COMMENTED_OUT = {
    *SCENARIO_PARAMS,
    *("scenario", "lead_trace", "duration", "initial_speed", "lead_distance", "v_set", "traffic", "town"),
}


def params_yaml() -> str:
    lines = [
        "# Every parameter at its default. Flags and launch arguments override this file.",
        "# A value here overrides a scenario's or a suite's own value. So those values are commented out.",
        "# docs/reference.md says more about each parameter.",
        "/**:",
        "  ros__parameters:",
        f"    format_version: {FORMAT_VERSION}",
    ]
    for group, members in groupby(specs(Params).values(), lambda spec: spec.group):
        lines.append(f"\n    # {group}")
        for spec in members:
            unit = f"[{ascii_powers(spec.unit).replace('°', 'deg')}] " if spec.unit else ""
            entry = f"    {'# ' if spec.name in _COMMENTED_OUT else ''}{spec.name}: {_default(spec)} "
            lines.append(entry.ljust(32) + f"# {unit}{ascii_powers(spec.help.partition('. ')[0])}")
    return "\n".join(lines) + "\n"


def reference_page() -> str:
    parts = [
        "# Reference",
        "This page lists every mode, flag, metric and file key. The [glossary](glossary.md) explains the "
        "terms. `python -m carla_nn_car_following.cli.reference` writes this page from the code.",
        "## Modes",
        "`--mode NAME --help` shows the main flags of a mode, with examples.",
        _table(("`--mode`", "what it does"), ((f"`{name}`", mode.help) for name, mode in MODES.items())),
        "## Parameters",
        "You can set a parameter in four ways: as a flag, as a key in the file of `--params`, as a Python "
        "keyword, or as a ROS parameter. Only the flag has dashes: `--v-set` is `v_set` elsewhere. "
        "In a file and in ROS, `--epochs` is `train_epochs` and `--lr` is `train_lr`. "
        "A flag overrides the file, and the file overrides the default.",
        "A switch takes no value. If it is not off by default, `--no-` turns it off, as in "
        "`--no-supervisor`. Write `format_version: 2` in a parameter file. Then each value in the file "
        "also overrides a scenario's own value.",
        *_spec_tables(_grouped(Params)),
        "## Parameters of a controller",
        "Set each of these as `controller.NAME`: in `--vary`, in a parameter file, or as a ROS parameter.",
        *_spec_tables({"`idm`": _own_specs(IDMParameters), "`mpc`": _own_specs(MPCWeights)}),
        "## Flags of a job",
        "These are flags and Python keywords. A parameter file cannot hold them. "
        "Each heading names the modes that mainly use them.",
        *_spec_tables(_grouped(Options)),
        "## Metrics",
        "These are the keys of each run in `--json`, and the columns of the CSV file that `eval` writes. "
        "`--columns`, `--metric` and a scenario's `expect` take these names. A value is empty or `null` if "
        "it has no meaning for the run, such as a time to collision when the ego never closes in. "
        "A run also has the keys `passed`, `reason` and `setup`, and "
        "[the cause of a failure](suites.md#causes).",
        _table(("name", "printed as", "unit", "meaning"), map(_metric_row, METRICS)),
        "## Columns of a tracks file",
        "`--mode collect` writes this file. The columns from `distance` on are the features of a track, "
        "which [your own selector](python.md#your-own-selector) gets as its argument `cues`. "
        "The features from `contrast` on are zero for a moving track.",
        _table(
            ("name", "meaning"),
            ((f"`{name}`", meaning) for name, meaning in (TRACK_COLUMNS | cues.MEANINGS).items()),
        ),
        "## Keys of a scenario file",
        "[Scenarios](scenarios.md) shows how these keys fit together.",
        *_spec_tables({title: _own_specs(cls) for title, cls in model.PARTS.items()}),
        "## Keys of a vehicle file",
        *_spec_tables({"": _own_specs(Vehicle)}),
    ]
    return "\n\n".join(parts) + "\n"


def _metric_row(name: str) -> tuple[str, ...]:
    unit = unit_of(name)
    return f"`{name}`", shown_name(name), unit, _sentences(METRICS[name].replace(f", in {unit}", "", 1))


def _own_specs(cls: type) -> list[Spec]:
    shared = specs(model.Trigger) if model.Trigger in cls.__bases__ else {}
    return [spec for spec in specs(cls).values() if spec.name not in shared]


def _grouped(cls: type) -> dict[str, list[Spec]]:
    return group_by([spec for spec in specs(cls).values() if spec.name != "mode"], lambda spec: spec.group)


def _spec_tables(groups: Mapping[str, list[Spec]]) -> Iterator[str]:
    for title, members in groups.items():
        if title:
            yield f"### {title[0].upper()}{title[1:]}"
        yield _table(("name", "default", "range or choices", "meaning"), map(_row, members))


def _row(spec: Spec) -> tuple[str, ...]:
    name = flags_of(spec)[0] if spec.group else spec.name
    default = {"false": "off", "true": "on", '""': ""}.get(_default(spec), _default(spec).removesuffix(".0"))
    if spec.default is None and "auto" not in spec.help:  # such a value is simply absent
        default = ""
    takes = spec.range_text if spec.kind in ("int", "float") else ", ".join(filter(None, spec.choices))
    return f"`{name}`", default, takes, _sentences(spec.help)


def _sentences(text: str) -> str:
    return text + "." * (". " in text)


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
