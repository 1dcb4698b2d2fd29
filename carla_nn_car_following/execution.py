"""Runs independent pieces of work, here or in worker processes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Executor:
    jobs: int = 1

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> Iterator[tuple[int, Result]]:
        """Each item's index and result, as it finishes. `work` and the items must be picklable."""
        yield from tqdm(self._results(work, items), label, len(items), leave=False, delay=1.0, disable=None)

    def _results(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[tuple[int, Result]]:
        if self.jobs == 1 or len(items) == 1:
            yield from enumerate(map(work, items))
            return
        with ProcessPoolExecutor(self.jobs) as pool:
            futures = {pool.submit(work, item): index for index, item in enumerate(items)}
            for future in as_completed(futures):
                yield futures[future], future.result()
