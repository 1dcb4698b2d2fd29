"""Flags, derived from the declared options and parameters."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__
from ..config import Params, load_params
from ..declared import Spec, parse_values, specs
from ..errors import InputError, unknown
from .options import MODES, Options

_SHORT_FLAGS = {"train_epochs": "--epochs", "train_lr": "--lr"}
_EXAMPLES = """examples:
  %(prog)s --mode run --scenario cutin
  %(prog)s --mode run --lead-trace my_drive.csv
  %(prog)s --mode eval --scenario all --controller classic,nn --seeds 20
  %(prog)s --mode eval --suite ncap --report out/ncap.html
  %(prog)s --mode run --host 192.168.56.1

exit status: 0 done, 1 a verdict failed, 2 bad input, 3 simulator unreachable, 130 interrupted"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


def flags_of(spec: Spec) -> list[str]:
    full = "--" + spec.name.replace("_", "-")
    return [_SHORT_FLAGS[spec.name], full] if spec.name in _SHORT_FLAGS else [full]


def parse(arguments: Sequence[str]) -> tuple[Params, Options, set[str]]:
    """The parameters, the options, and the names of the flags that were given."""
    declared = {**specs(Options), **specs(Params)}
    namespace, left_over = _parser(declared).parse_known_args(arguments)
    if left_over and not left_over[0].startswith("-"):
        word = left_over[0]
        hint = f"Did you mean '--mode {word}'?" if word in MODES else "A switch takes no value; see --help."
        raise InputError(f"{word!r} belongs to no flag. {hint}")
    if left_over:
        raise unknown("flag", left_over[0], [flag for spec in declared.values() for flag in flags_of(spec)])
    given = vars(namespace)
    options = Options(
        **parse_values(Options, {name: given[name] for name in specs(Options) if name in given})
    )
    overrides = {name: value for name, value in given.items() if name in specs(Params)}
    return load_params(options.params, **overrides), options, set(given)


def _parser(declared: dict[str, Spec]) -> argparse.ArgumentParser:
    modes = "\n".join(f"  {name:<10} {line}" for name, (_, line) in MODES.items())
    parser = _Parser(
        prog="carla-acc",
        usage="%(prog)s [--mode MODE] [flags]",
        description=f"An adaptive cruise control made of two small NumPy networks.\n\nmodes:\n{modes}",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,  # or a new flag could break a script that shortened an old one
    )
    parser.add_argument("--version", action="version", version=f"carla_nn_car_following {__version__}")
    groups = {
        name: parser.add_argument_group(name) for name in dict.fromkeys(s.group for s in declared.values())
    }
    for spec in declared.values():
        how: dict[str, Any] = {
            "metavar": spec.unit.replace("%", "PERCENT").replace("°", "DEG").replace("²", "2") or "X"
        }
        if spec.kind == "bool":
            how = {"action": "store_true" if spec.default is False else argparse.BooleanOptionalAction}
        groups[spec.group].add_argument(*flags_of(spec), dest=spec.name, help=_help(spec), **how)
    return parser


def _help(spec: Spec) -> str:
    listed = [choice for choice in spec.choices if choice]
    choices = f": {', '.join(listed)}" if 0 < len(listed) < 8 else ""
    default = "" if spec.default in (None, "") or spec.kind == "bool" else f" (default {spec.default})"
    return spec.help + choices + default
