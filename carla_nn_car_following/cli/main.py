"""The entry point: runs a mode, and turns whatever ends it into a message and an exit status."""

import io
import json
import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from ..support.errors import INTERRUPTED, AccError
from ..support.interrupts import stopping_on_signals
from .parser import parse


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
    print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text), flush=True)
