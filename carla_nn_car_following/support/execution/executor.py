"""The one way to run many pieces of work, wherever they run."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from tqdm import tqdm

from ..interrupts import interrupts_deferred
from ..user_code import working_folder
from ..warnings import collected_warnings, log_again
from . import resources
from .journal import Journal
from .workers import Processes, Workers, pack, unpack

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Output = TypeVar("Output")


class Executor:
    """Workers start when first needed. Inside `with`, all calls of `map` share them.

    With `jobs=None`, the work starts in this process, and workers join once the job has taken
    `resources.LONG_JOB` seconds. If a piece fails in such a worker, the job goes on in this process alone.
    """

    def __init__(self, jobs: int | None = 1, scheduler: str = "", journal: Journal | None = None) -> None:
        self._jobs, self._scheduler, self._journal = jobs, scheduler, journal
        self._automatic = jobs is None and not scheduler
        self._workers: Workers | None = None
        self._keeps_workers = False
        self._time_spent = 0.0  # s, on pieces in this process
        self._folder = working_folder()  # read now: a user's code may change it while workers start

    def map(
        self, work: Callable[[Item], Output], items: Sequence[Item], label: str
    ) -> Iterator[tuple[int, Output]]:
        """Each item's index and result, as it finishes.

        `work` and the items must be picklable, and a result must depend on nothing else. A journal takes
        results made of numbers, text, arrays, containers and this package's dataclasses.
        """
        if self._journal:
            results = self._run_with_journal(work, items, self._journal)
        else:
            results = self._run(work, items, range(len(items)))
        with tqdm(desc=label, total=len(items), leave=False, delay=1.0, disable=None) as progress:
            for finished in results:
                progress.update()
                yield finished

    def __enter__(self) -> Executor:
        self._keeps_workers = True
        return self

    def __exit__(self, *_: object) -> None:
        self._keeps_workers = False
        self._stop_workers()

    def _run_with_journal(
        self, work: Callable[[Any], Any], items: Sequence[Any], journal: Journal
    ) -> Iterator[tuple[int, Any]]:
        folder, left = journal.begin_map(chain([work], items)), set(range(len(items)))
        for index, (result, warnings) in journal.read(folder, len(items)):
            left.remove(index)
            log_again(warnings)
            yield index, result
        for index, (result, warnings) in self._run(partial(_with_warnings, work), items, sorted(left)):
            journal.write(folder, index, (result, warnings))
            yield index, result

    def _run(
        self, work: Callable[[Any], Any], items: Sequence[Any], indices: Sequence[int]
    ) -> Iterator[tuple[int, Any]]:
        waiting, running = deque(indices), set[int]()

        def hand_out(reserved: int = 0) -> Workers:
            """Give waiting pieces to the idle workers, but leave `reserved` of them idle."""
            workers = self._started_workers()
            for _ in range(min(workers.room() - reserved, len(waiting))):
                workers.submit(waiting[0], pack(work, items[waiting[0]]))
                running.add(waiting.popleft())
            return workers

        try:
            while waiting or running:
                if not (running or self._scheduler or min(self._jobs or 1, len(waiting)) > 1):
                    index = waiting.popleft()
                    yield index, self._run_here(partial(work, items[index]), hand_out)
                    continue
                try:
                    if finished := hand_out().wait():
                        hand_out()  # at once, so that no worker idles while the result is used
                        index, result = finished[0], unpack(finished[1])
                        running.remove(index)
                        yield index, result
                except Exception:
                    if not self._automatic:
                        raise
                    # Workers that nobody asked for must not fail the job. A real error happens again here.
                    log.info("the work failed in a worker process, so the job goes on without workers.")
                    self._jobs = 1
                    self._stop_workers()
                    waiting.extendleft(sorted(running, reverse=True))
                    running.clear()
        finally:
            if waiting or running or not self._keeps_workers:
                self._stop_workers()

    def _run_here(self, piece: Callable[[], Output], hand_out: Callable[[int], object]) -> Output:
        """If the job turns long during this piece, a timer thread gives each worker its first piece."""
        if self._jobs is not None:
            return piece()

        def start_workers() -> None:
            with suppress(Exception):  # `_run` meets the same error later, and handles it
                self._jobs = resources.usable_workers()
                hand_out(1)  # this process still needs its own core

        timer, began = threading.Timer(resources.LONG_JOB - self._time_spent, start_workers), time.monotonic()
        with interrupts_deferred():  # or the thread could start workers after we have stopped them
            timer.start()
            try:
                with interrupts_deferred(False):
                    return piece()
            finally:
                timer.cancel()
                timer.join()
                self._time_spent += time.monotonic() - began

    def _started_workers(self) -> Workers:
        if not self._workers and self._scheduler:
            from .cluster import Cluster  # only here: it needs an extra

            self._workers = Cluster(self._scheduler)
        elif not self._workers:
            self._workers = Processes(self._jobs or 1, self._folder, import_script=not self._automatic)
        return self._workers

    def _stop_workers(self) -> None:
        workers, self._workers = self._workers, None
        if workers:
            workers.close()


def _with_warnings(work: Callable[[Any], Any], item: object) -> tuple[Any, list[str]]:
    with collected_warnings() as warnings:
        return work(item), warnings
