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
from ..config import Params
from ..support.errors import INTERRUPTED, AccError, InputError, unknown
from ..support.interrupts import stopping_on_signals
from ..support.terminal import wrapped
from ..workflows.modes import MODES
from ..workflows.options import Options, load_settings
from .help import DECLARED, all_flags, flags_of, mode_help, overview

HELP_FLAGS = ("-h", "--help", "--help-all")


def main(arguments: Sequence[str] | None = None) -> int:
    # Our matrices are tiny: BLAS threads would only spin. This must come before NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the console cannot show must not end the run
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(force=True)
    logging.root.handlers[0].setFormatter(_Formatter("%(levelname)s: %(message)s"))
    logging.getLogger("carla_nn_car_following").setLevel(logging.INFO)
    try:
        with stopping_on_signals():
            return _run(sys.argv[1:] if arguments is None else arguments)
    except AccError as error:
        print(_for_stderr(f"error: {error}"), file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:  # as after `| head`; the last flush must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return INTERRUPTED
    except OSError as error:
        print(_for_stderr(f"error: {error}"), file=sys.stderr)
        return AccError.exit_status
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED


def _run(arguments: Sequence[str]) -> int:
    if set(arguments) & set(HELP_FLAGS):
        print(_help(arguments))
        return 0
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
    print(wrapped(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)), flush=True)


def _for_stderr(message: str) -> str:
    """A message is wrapped for a terminal. In a log file it stays on one line, so that a search finds it."""
    return wrapped(message) if sys.stderr.isatty() else message


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _for_stderr(super().format(record))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


def _help(arguments: Sequence[str]) -> str:
    """A mode may also be named without its flag, as in `run --help`."""
    if "--help-all" in arguments:
        return all_flags()
    namespace, left_over = _parser().parse_known_args([each for each in arguments if each not in HELP_FLAGS])
    mode = vars(namespace).get("mode") or next((word for word in left_over if word in MODES), "")
    return mode_help(DECLARED["mode"].parse(mode)) if mode else overview()


def parse(arguments: Sequence[str]) -> tuple[Params, Options]:
    """The flags derive from the declared options and parameters."""
    namespace, left_over = _parser().parse_known_args(arguments)
    if left_over and not left_over[0].startswith("-"):
        word = left_over[0]
        hint = f"Did you mean '--mode {word}'?" if word in MODES else "A switch takes no value. See --help."
        raise InputError(f"{word!r} belongs to no flag. {hint}")
    if left_over:
        known = [*(each for spec in DECLARED.values() for each in flags_of(spec)), *HELP_FLAGS[1:]]
        raise unknown("flag", left_over[0], known)
    return load_settings(vars(namespace))


def _parser() -> argparse.ArgumentParser:
    # No abbreviations, or a new flag could break a script that shortened an old one.
    parser = _Parser(argument_default=argparse.SUPPRESS, add_help=False, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"carla_nn_car_following {__version__}")
    for spec in DECLARED.values():
        action: Any = "append" if spec.kind == "Sweep" else "store"
        if spec.kind == "bool":
            action = "store_true" if spec.default is False else argparse.BooleanOptionalAction
        parser.add_argument(*flags_of(spec), dest=spec.name, action=action)
    return parser
