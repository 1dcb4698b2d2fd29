"""The entry point: parses the flags, runs a mode, and turns any error into a message and an exit status."""

import argparse
import io
import json
import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any, NoReturn

from .. import __version__
from ..config import Params, flag
from ..support.declared import Spec, specs
from ..support.errors import INTERRUPTED, AccError, InputError, unknown
from ..support.interrupts import stopping_on_signals
from ..workflows.options import MODES, SHORT_NAMES, Options, load_settings

_EXAMPLES = """examples:
  %(prog)s --mode run --scenario cutin
  %(prog)s --mode run --lead-trace my_drive.csv
  %(prog)s --mode eval --scenario all --controller classic,nn --seeds 20
  %(prog)s --mode eval --suite ncap --report out/ncap.html
  %(prog)s --mode eval --scenario cutin --vary headway=1,1.5,2 --seeds 20
  %(prog)s --mode run --host 192.168.56.1

exit status: 0 done, 1 a verdict failed, 2 bad input, 3 simulator unreachable, 130 interrupted"""


def main(arguments: Sequence[str] | None = None) -> int:
    # Our matrices are tiny: BLAS threads would only spin. This must come before NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the console cannot show must not end the run
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(levelname)s: %(message)s", force=True)
    logging.getLogger("carla_nn_car_following").setLevel(logging.INFO)
    try:
        with stopping_on_signals():
            return _run(sys.argv[1:] if arguments is None else arguments)
    except AccError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:  # as after `| head`; the last flush must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return INTERRUPTED
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        return AccError.exit_status
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED


def _run(arguments: Sequence[str]) -> int:
    params, options = parse(arguments)
    from ..workflows.job import Job  # not at the top: --help must not wait for NumPy

    with redirect_stdout(sys.stderr if options.json else sys.stdout):
        outcome = Job(params, options, _show).perform()
        if outcome.text:
            _show(outcome.text)
    if options.json:
        print(json.dumps(outcome.document, allow_nan=False))
    is_verdict = options.strict or options.mode in ("check", "verify")
    return int(is_verdict and not outcome.passed)


def _show(text: str) -> None:
    """Control codes become '?', so that a name from someone's file cannot control the terminal."""
    from ..report.console import wrapped  # not at the top: --help must not wait for NumPy

    print(wrapped(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)), flush=True)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


def flags_of(spec: Spec) -> list[str]:
    full = flag(spec.name)
    return [flag(SHORT_NAMES[spec.name]), full] if spec.name in SHORT_NAMES else [full]


def parse(arguments: Sequence[str]) -> tuple[Params, Options]:
    """The flags derive from the declared options and parameters."""
    declared = {**specs(Options), **specs(Params)}
    namespace, left_over = _parser(declared).parse_known_args(arguments)
    if left_over and not left_over[0].startswith("-"):
        word = left_over[0]
        hint = f"Did you mean '--mode {word}'?" if word in MODES else "A switch takes no value; see --help."
        raise InputError(f"{word!r} belongs to no flag. {hint}")
    if left_over:
        raise unknown("flag", left_over[0], [each for spec in declared.values() for each in flags_of(spec)])
    return load_settings(vars(namespace))


def _parser(declared: dict[str, Spec]) -> argparse.ArgumentParser:
    modes = "\n".join(f"  {name:<10} {mode.help}" for name, mode in MODES.items())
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
        elif spec.kind == "Sweep":
            how = {"action": "append", "metavar": "NAME=A,B"}
        groups[spec.group].add_argument(*flags_of(spec), dest=spec.name, help=_help(spec), **how)
    return parser


def _help(spec: Spec) -> str:
    listed = [choice for choice in spec.choices if choice]
    choices = f": {', '.join(listed)}" if 0 < len(listed) < 8 else ""
    default = "" if spec.default in (None, "") or spec.kind == "bool" else f" (default {spec.default})"
    return spec.help + choices + default
