"""The entry point: runs a mode, and turns whatever ends it into a message and an exit status."""

from __future__ import annotations

import importlib
import io
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from ..errors import INTERRUPTED, AccError
from . import job, output
from .options import MODES
from .parser import parse
from .vetting import vet

__all__ = ["main"]

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main(arguments: Sequence[str] | None = None) -> int:
    # Our matrices are tiny: BLAS threads would only spin. This must come before NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the console cannot show must not end the run
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(levelname)s: %(message)s", force=True)
    logging.getLogger("carla_nn_car_following").setLevel(logging.INFO)
    previous = {number: signal.signal(number, _interrupt) for number in _STOP_SIGNALS}
    try:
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
    finally:
        for number, handler in previous.items():
            if signal.getsignal(number) is _interrupt:
                signal.signal(number, handler)


def _interrupt(*_: object) -> None:
    """Only the first signal counts, so that a second cannot cut short the clean-up and the saving."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _run(arguments: Sequence[str]) -> int:
    params, options, flags = parse(arguments)
    vet(params, options, flags)
    mode = importlib.import_module(f".{MODES[options.mode][0]}", __package__)
    output.document.clear()
    with redirect_stdout(sys.stderr if options.json else sys.stdout), job.command():
        status = int(mode.run(params, options))
    if options.json:
        print(json.dumps(output.document, allow_nan=False))
    return status
