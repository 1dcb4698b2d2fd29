"""The texts of --help, made from the declared modes and flags. This must not import NumPy."""

import textwrap
from collections.abc import Iterable

from ..config import Params, flag
from ..support.declared import Spec, specs
from ..support.grouping import group_by
from ..support.terminal import WIDTH, ascii_powers, filled
from ..workflows.modes import MODES
from ..workflows.options import SHORT_NAMES, Options, program

DECLARED = {**specs(Options), **specs(Params)}

_INTRODUCTION = """\
An adaptive cruise control (ACC) made of three small neural networks in NumPy. The selector net
picks the radar tracks that matter, the perception net estimates the gap to the car ahead (the
lead), and the control net sets the pedals of our car (the ego). It drives in an embedded
simulator, or in CARLA if you give --host."""
_EXIT_STATUS = "0 done, 1 a verdict failed, 2 bad input, 3 simulator unreachable, 130 interrupted"
# What stands for a flag's value, where the type does not tell.
_PLACEHOLDERS = {
    "FILE": "params trace report gif table plot junit lead_trace",
    "FOLDER": "out data_dir models_dir bag hard_cases radar_log",
    "LIST": "columns inputs hidden sensors log_columns",
    "ADDRESS": "host scheduler",
    "NAME=A,B": "vary",
}


def flags_of(spec: Spec) -> list[str]:
    full = flag(spec.name)
    return [flag(SHORT_NAMES[spec.name]), full] if spec.name in SHORT_NAMES else [full]


def overview() -> str:
    start = " ".join(program())
    examples = (
        (f"{start} --mode run", "drive with the nets"),
        (f"{start} --mode run --help", "show the main flags of a mode"),
        (f"{start} --help-all", "list all flags"),
        (f"{start} --version", "show the version"),
    )
    return "\n\n".join(
        [
            f"usage: {start} [--mode MODE] [flags]",
            _INTRODUCTION,
            "modes:\n" + _two_columns((name, mode.help) for name, mode in MODES.items()),
            "examples:\n" + _two_columns(examples),
            f"exit status: {_EXIT_STATUS}",
        ]
    )


def mode_help(name: str) -> str:
    """One screen. Each flag has only the first sentence of its help."""
    mode, start = MODES[name], f"{' '.join(program())} --mode {name}"
    flags = (_entry(DECLARED[each], in_full=False) for each in mode.main_flags.split())
    return "\n\n".join(
        [
            f"usage: {start} [flags]",
            filled(mode.details),
            f"main flags:\n{_two_columns(flags)}",
            "examples:\n" + "\n".join(f"  {start} {example}".rstrip() for example in mode.examples),
            "There are more flags. --help-all lists them, and so does docs/reference.md.",
        ]
    )


def all_flags() -> str:
    return "\n\n".join(
        f"{group}:\n{_two_columns(_entry(spec, in_full=True) for spec in members)}"
        for group, members in group_by(DECLARED.values(), lambda spec: spec.group).items()
    )


def _entry(spec: Spec, in_full: bool) -> tuple[str, str]:
    name, (text, _, more) = flags_of(spec)[0], spec.help.partition(". ")
    if spec.kind == "bool":
        name = name if spec.default is False else name.replace("--", "--[no-]")
    else:
        listed = (word for word, names in _PLACEHOLDERS.items() if spec.name in names.split())
        name += " " + next(listed, {"int": "N", "float": "X"}.get(spec.kind, "NAME"))
    text += f", in {spec.unit}" * bool(spec.unit)
    if spec.default not in (None, "") and spec.kind != "bool":
        text += f" (default: {spec.default})"
    if in_full:
        choices = f"Choices: {', '.join(filter(None, spec.choices))}" * bool(spec.choices)
        text = ". ".join(filter(None, [text, more, choices]))
    return name, ascii_powers(text).replace("°", "degrees")


def _two_columns(rows: Iterable[tuple[str, str]]) -> str:
    rows = list(rows)
    width = max(len(name) for name, _ in rows) + 4
    return "\n".join(
        textwrap.fill(
            text,
            max(WIDTH, width + 30),
            initial_indent=f"  {name}".ljust(width),
            subsequent_indent=" " * width,
            break_on_hyphens=False,
        )
        for name, text in rows
    )
