"""Pass/fail maps of the suites whose cases lie on a grid."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

from ..evaluation.runs import Run
from ..evaluation.suites.suite import grouped
from .cases import by_side

MAX_COLUMNS, MAX_ROWS = 12, 14  # beyond these, neighbouring values share a cell
MIN_OWN_MAP = 24  # cells; a smaller grid is one row of a common map
_UNITS = {"kmh": "km/h", "mps": "m/s"}


@dataclass(frozen=True)
class Cell:
    runs: int
    failed: int

    @property
    def percent(self) -> int:
        """Of a cell with both outcomes, so never rounded to 0 or 100."""
        return min(max(round(100 * self.failed / self.runs), 1), 99)

    @property
    def shade(self) -> int:
        """0 if all passed, 4 if all failed, and 1 to 3 by thirds between."""
        return 4 if self.failed == self.runs else ceil(3 * self.failed / self.runs)


@dataclass(frozen=True)
class Map:
    title: str
    across: str
    down: str  # empty if the rows are named tests
    pooled: list[str]  # the axes that each cell sums over
    columns: list[str]
    rows: dict[str, list[Cell | None]]


def axis_label(key: str) -> str:
    """An axis's key ends in its unit, as in ego_kmh."""
    name, _, unit = key.rpartition("_")
    return f"{name} ({_UNITS.get(unit, unit)})" if name else key


def maps_of(runs: Sequence[Run]) -> list[Map]:
    """Each grid's maps side by side, one for each controller."""
    maps: list[Map] = []
    small: list[Run] = []
    for name, grid in grouped([run for run in runs if len(run.result.get("axes", ())) > 1]).items():
        spread = {axis: {run.result["axes"][axis] for run in grid} for axis in grid[0].result["axes"]}
        varying = sorted((axis for axis in spread if len(spread[axis]) > 1), key=lambda a: -len(spread[a]))
        if len(varying) < 2 or len(spread[varying[0]]) * len(spread[varying[1]]) < MIN_OWN_MAP:
            small += grid
            continue
        across, down, *pooled = varying
        columns, rows = _bins(spread[across], MAX_COLUMNS), _bins(spread[down], MAX_ROWS)
        for controller, own in by_side(grid).items():
            places = [(rows[run.result["axes"][down]], columns[run.result["axes"][across]]) for run in own]
            table = _table(own, places, list(rows.values())[::-1], list(columns.values()))
            maps.append(Map(f"{controller}: {name}", across, down, pooled, *table))
    return [*maps, *_common_maps(small)]


def _common_maps(runs: Sequence[Run]) -> Iterator[Map]:
    """The first axis runs across; each test is a row."""
    for controller, own in by_side(runs).items():
        across = next(iter(own[0].result["axes"]))
        own = [run for run in own if across in run.result["axes"]]
        columns = _bins({run.result["axes"][across] for run in own}, MAX_COLUMNS)
        places = [(run.result["group"], columns[run.result["axes"][across]]) for run in own]
        if len(columns) > 1:
            yield Map(
                controller, across, "", [], *_table(own, places, [r for r, _ in places], [*columns.values()])
            )


def _bins(values: set[float], most: int) -> dict[float, str]:
    """Each value's label, in rising order: the lowest of the values that share its cell."""
    ordered = sorted(values)
    size = ceil(len(ordered) / most)
    return {value: f"{ordered[index - index % size]:.3g}" for index, value in enumerate(ordered)}


def _table(
    runs: Sequence[Run], places: list[tuple[str, str]], rows: list[str], columns: list[str]
) -> tuple[list[str], dict[str, list[Any]]]:
    driven = Counter(places)
    failed = Counter(place for place, run in zip(places, runs, strict=True) if not run.result["passed"])
    columns = list(dict.fromkeys(columns))
    return columns, {
        row: [Cell(driven[row, c], failed[row, c]) if driven[row, c] else None for c in columns]
        for row in dict.fromkeys(rows)
    }
