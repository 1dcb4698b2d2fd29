"""The one way to run many pieces of work, wherever they run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from tqdm import tqdm

from ..warnings import collected_warnings, log_again
from .journal import Journal
from .workers import Processes, Workers, pack, unpack

Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor:
    """Workers start when first needed. Inside `with`, they serve every `map`; otherwise each has its own."""

    def __init__(self, jobs: int = 1, scheduler: str = "", journal: Journal | None = None) -> None:
        self.jobs, self.scheduler, self._journal = jobs, scheduler, journal
        self._workers: Workers | None = None
        self._keeps_workers = False

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> Iterator[tuple[int, Result]]:
        """Each item's index and result, as it finishes.

        `work` and the items must be picklable, and a result must depend on nothing else. A journal takes
        results made of numbers, text, arrays, containers and this package's dataclasses.
        """
        results = (
            self._journalled(work, items) if self._journal else self._run(work, items, range(len(items)))
        )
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

    def _journalled(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        assert self._journal
        chapter, left = self._journal.next_chapter(chain([work], items)), set(range(len(items)))
        for index, (result, warnings) in chapter.read(len(items)):
            left.remove(index)
            log_again(warnings)
            yield index, result
        for index, (result, warnings) in self._run(partial(_with_warnings, work), items, sorted(left)):
            chapter.write(index, (result, warnings))
            yield index, result

    def _run(
        self, work: Callable[[Any], Any], items: Sequence[Any], indices: Sequence[int]
    ) -> Iterator[tuple[int, Any]]:
        if not indices or (not self.scheduler and min(self.jobs, len(indices)) == 1):
            yield from ((index, work(items[index])) for index in indices)
            return
        workers = self._workers = self._workers or self._start_workers()
        waiting = iter(indices)

        def fill() -> None:
            for index in islice(waiting, workers.room()):
                workers.submit(index, pack(work, items[index]))

        unfinished = len(indices)
        try:
            fill()
            while unfinished:
                finished = workers.wait()
                fill()  # first, so that no worker idles while a result is digested
                if finished:
                    result = unpack(finished[1])
                    unfinished -= 1
                    yield finished[0], result
        finally:
            if unfinished or not self._keeps_workers:
                self._stop_workers()

    def _start_workers(self) -> Workers:
        if not self.scheduler:
            return Processes(self.jobs)
        from .cluster import Cluster  # only here: it needs an extra

        return Cluster(self.scheduler)

    def _stop_workers(self) -> None:
        workers, self._workers = self._workers, None
        if workers:
            workers.close()


def _with_warnings(work: Callable[[Any], Any], item: object) -> tuple[Any, list[str]]:
    with collected_warnings() as warnings:
        return work(item), warnings
