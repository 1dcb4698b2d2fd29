"""Runs work that may crash, hang or print without end: each piece in a process of its own."""

import io
import logging
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from ..errors import AccError
from ..user_code import working_folder
from ..warnings import collected_warnings
from . import resources
from .workers import Processes, WorkerError, pack, unpack

MAX_PRINTED = 2000  # characters that are kept


@dataclass(frozen=True)
class IsolatedResult:
    """How a piece ended: with a `result`, or with an `error` in one line."""

    result: Any = None
    error: str = ""
    printed: str = ""
    timed_out: bool = False


def map_isolated(
    work: Callable[[Any], Any], items: Sequence[Any], jobs: int | None, time_limit: float
) -> Iterator[tuple[int, IsolatedResult]]:
    """Each item's index and outcome, as it ends.

    `time_limit` is in seconds by the clock, for each. It counts from when the process has imported `work`.
    With `jobs=None`, one piece runs at a time until the job turns out to be long.
    """
    waiting = iter(range(len(items)))
    running: dict[Processes, tuple[int, float]] = {}  # a pool of one, with its item and its deadline
    began = time.monotonic()
    try:
        while True:
            if jobs is None and time.monotonic() - began >= resources.LONG_JOB:
                jobs = resources.usable_workers()
            for index in islice(waiting, (jobs or 1) - len(running)):
                running[pool := Processes(1, working_folder())] = index, math.inf
                pool.submit(index, pack(_import_only, work))
            if not running:
                return
            for pool, (index, deadline) in list(running.items()):
                outcome = _poll(pool)
                if outcome and not outcome.error and deadline == math.inf:
                    pool.submit(index, pack(partial(_quietly, work), items[index]))
                    running[pool] = index, time.monotonic() + time_limit
                elif outcome or time.monotonic() > deadline:
                    pool.close(exit_time=0.0)
                    del running[pool]
                    late = f"it did not finish within the time limit of {time_limit:g} s (--time-limit)."
                    yield index, outcome or IsolatedResult(error=late, timed_out=True)
    finally:
        for pool in running:
            pool.close(exit_time=0.0)


def _import_only(_: object) -> IsolatedResult:
    """The first piece of each process. Receiving it makes the process import the work."""
    return IsolatedResult()


def _poll(pool: Processes) -> IsolatedResult | None:
    try:
        finished = pool.wait()
        return unpack(finished[1]) if finished else None
    except WorkerError as error:
        return IsolatedResult(error=f"it exited or crashed: its {str(error).partition('. ')[0]}.")
    except RuntimeError as error:
        return IsolatedResult(error=str(error))


class _LimitedOutput(io.StringIO):
    """Keeps the start of what is written to it."""

    def write(self, text: str) -> int:
        super().write(text[: max(MAX_PRINTED - self.tell(), 0)])
        return len(text)


def _quietly(work: Callable[[Any], Any], item: object) -> IsolatedResult:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(nowhere, descriptor)
    printed = sys.stdout = sys.stderr = _LimitedOutput()
    logging.basicConfig(format="%(levelname)s: %(message)s", force=True)
    with collected_warnings(pass_on=False) as warnings:  # they concern this piece, not the parent's job
        try:
            return IsolatedResult(work(item), printed=printed.getvalue())
        except BaseException as error:  # a worker ignores Ctrl-C, so the work itself raised this
            reason = str(error) if isinstance(error, AccError) else f"it raised {error!r}"
            printed.writelines(f"WARNING: {each}\n" for each in warnings)  # there is no result to carry them
            return IsolatedResult(error=reason, printed=printed.getvalue())
