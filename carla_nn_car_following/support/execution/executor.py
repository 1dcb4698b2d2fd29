"""The one way to run many pieces of work, wherever they run."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from tqdm import tqdm

from ..user_code import working_folder
from ..warnings import collected_warnings, log_again
from . import resources
from .journal import Journal
from .workers import Processes, Workers, pack, unpack

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Output = TypeVar("Output")


class Executor:
    """Workers start when first needed. Inside `with`, they serve every `map`; otherwise each has its own.

    With `jobs=None` it chooses by itself. It works in this process, and workers join once the job has taken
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
        pieces = _Pieces(work, items, indices)
        try:
            while pieces.unfinished:
                if pieces.sent or self._scheduler or min(self._jobs or 1, len(pieces.unfinished)) > 1:
                    yield from self._results_of_workers(pieces)
                else:
                    index = pieces.waiting.popleft()
                    with self._workers_joining(pieces):
                        result = work(items[index])
                    pieces.unfinished.remove(index)
                    yield index, result
        finally:
            if pieces.unfinished or not self._keeps_workers:
                self._stop_workers()

    def _results_of_workers(self, pieces: _Pieces) -> Iterator[tuple[int, Any]]:
        with self._falling_back(pieces):
            if not pieces.outcomes:
                pieces.exchange(self._started_workers())
            while pieces.outcomes:
                index, outcome = pieces.outcomes.popleft()
                result = unpack(outcome)
                pieces.sent.remove(index)
                pieces.unfinished.remove(index)
                yield index, result

    @contextmanager
    def _workers_joining(self, pieces: _Pieces) -> Iterator[None]:
        """Around a piece in this process. If the job turns long meanwhile, a thread hands out the others."""
        if self._jobs is not None:
            yield
            return
        done, began = threading.Event(), time.monotonic()

        def hand_out() -> None:
            with self._falling_back(pieces):
                self._jobs = resources.usable_workers()
                while self._jobs > 1 and pieces.waiting and not done.is_set():
                    pieces.exchange(self._started_workers(), reserved=1)

        timer = threading.Timer(resources.LONG_JOB - self._time_spent, hand_out)
        try:
            timer.start()
            yield
        finally:
            done.set()
            timer.cancel()
            if timer.is_alive():
                timer.join()
            self._time_spent += time.monotonic() - began

    @contextmanager
    def _falling_back(self, pieces: _Pieces) -> Iterator[None]:
        """Workers that nobody asked for must not fail the job. A real error happens again in this process."""
        try:
            yield
        except Exception:
            if not self._automatic:
                raise
            log.info("the work failed in a worker process, so the job goes on without workers.")
            self._jobs = 1
            self._stop_workers()
            pieces.take_back()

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


class _Pieces:
    """The state of one call of `map`. Pieces are known by their indices."""

    def __init__(self, work: Callable[[Any], Any], items: Sequence[Any], indices: Sequence[int]) -> None:
        self._work, self._items = work, items
        self.unfinished = set(indices)
        self.waiting = deque(indices)
        self.sent: set[int] = set()
        self.outcomes: deque[tuple[int, bytes]] = deque()  # back from the workers, and still packed

    def exchange(self, workers: Workers, reserved: int = 0) -> None:
        """Keep all workers busy but `reserved`, and wait a moment for an outcome."""
        self._send(workers, reserved)
        if outcome := workers.wait():
            self.outcomes.append(outcome)
            self._send(workers, reserved)  # at once, so that no worker idles while the result is used

    def take_back(self) -> None:
        self.waiting = deque(sorted({*self.waiting, *self.sent}))
        self.sent.clear()
        self.outcomes.clear()

    def _send(self, workers: Workers, reserved: int) -> None:
        for _ in range(min(workers.room() - reserved, len(self.waiting))):
            self.sent.add(index := self.waiting.popleft())
            workers.submit(index, pack(self._work, self._items[index]))


def _with_warnings(work: Callable[[Any], Any], item: object) -> tuple[Any, list[str]]:
    with collected_warnings() as warnings:
        return work(item), warnings
