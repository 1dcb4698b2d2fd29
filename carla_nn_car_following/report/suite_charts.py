"""The page's charts for suites: pass/fail maps of cases on a grid, and the speed waves of a platoon."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from ..evaluation.comparison import variant_name
from ..evaluation.runs import Run
from ..evaluation.suites.suite import grouped
from ..support.grouping import group_by
from .cases import MAX_SIDES, by_side
from .curves import for_json, thinned, thinned_times

MAX_MAP_COLUMNS, MAX_MAP_ROWS = 12, 14  # beyond these, neighbouring values share a cell
MIN_OWN_MAP = 24  # cells; a smaller grid is one row of a common map
WAVE_POINTS = 600
_UNITS = {"kmh": "km/h", "mps": "m/s"}


@dataclass(frozen=True)
class Cell:
    runs: int
    failed: int

    @property
    def percent(self) -> int:
        """Failures in %. It is shown only for a cell with both outcomes, so it is never 0 or 100."""
        return min(max(round(100 * self.failed / self.runs), 1), 99)

    @property
    def shade(self) -> int:
        """0 if all passed, 4 if all failed, and 1 to 3 by thirds between."""
        return 4 if self.failed == self.runs else ceil(3 * self.failed / self.runs)


@dataclass(frozen=True)
class PassFailMap:
    title: str
    across: str
    down: str  # empty if the rows are named tests
    pooled: list[str]  # the other axes, which each cell sums over
    columns: list[str]
    rows: dict[str, list[Cell | None]]


def axis_label(key: str) -> str:
    """An axis's key ends in its unit, as in ego_kmh."""
    name, _, unit = key.rpartition("_")
    return f"{name} ({_UNITS.get(unit, unit)})" if name else key


def maps_of(runs: Sequence[Run]) -> list[PassFailMap]:
    """Each grid's maps side by side, one for each controller."""
    maps: list[PassFailMap] = []
    small: list[Run] = []
    for name, grid in grouped([run for run in runs if len(run.result.get("axes", ())) > 1]).items():
        spread = {axis: {run.result["axes"][axis] for run in grid} for axis in grid[0].result["axes"]}
        varying = sorted((axis for axis in spread if len(spread[axis]) > 1), key=lambda a: -len(spread[a]))
        if len(varying) < 2 or len(spread[varying[0]]) * len(spread[varying[1]]) < MIN_OWN_MAP:
            small += grid
            continue
        across, down, *pooled = varying
        columns, rows = _bins(spread[across], MAX_MAP_COLUMNS), _bins(spread[down], MAX_MAP_ROWS)
        for controller, own in by_side(grid).items():
            places = [(rows[run.result["axes"][down]], columns[run.result["axes"][across]]) for run in own]
            table = _table(own, places, list(rows.values())[::-1], list(columns.values()))
            maps.append(PassFailMap(f"{controller}: {name}", across, down, pooled, *table))
    return [*maps, *_common_maps(small)]


def _common_maps(runs: Sequence[Run]) -> Iterator[PassFailMap]:
    """One map for all small grids: the first axis runs across, and each test is a row."""
    for controller, own in by_side(runs).items():
        across = next(iter(own[0].result["axes"]))
        own = [run for run in own if across in run.result["axes"]]
        columns = _bins({run.result["axes"][across] for run in own}, MAX_MAP_COLUMNS)
        places = [(run.result["group"], columns[run.result["axes"][across]]) for run in own]
        if len(columns) > 1:
            table = _table(own, places, [row for row, _ in places], list(columns.values()))
            yield PassFailMap(controller, across, "", [], *table)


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


def waves_of(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """For each controller, the leader's speed and then each car's, on the first seed."""
    waves = []
    platoons = group_by([run for run in runs if "car" in run.result], lambda run: variant_name(run.result))
    for name, own in list(platoons.items())[:MAX_SIDES]:
        platoon = next(iter(grouped(own, "suite_seed").values()))
        traces = [run.trace for run in platoon if run.trace]
        t = traces[0]["t"]
        # A car that collided has a shorter trace.
        speeds = [np.interp(t, trace["t"], trace["v_ego"], right=np.nan) for trace in traces]
        leader = for_json(thinned(traces[0]["v_lead"], WAVE_POINTS))
        lines = [{"label": "leader", "values": leader, "style": "target"}]
        for car, speed in enumerate(speeds):  # cars further back are darker
            colour = f"color-mix(in oklab, var(--blue) {100 * car // max(len(speeds) - 1, 1)}%, #f5c76a)"
            lines.append(
                {"label": car + 1, "values": for_json(thinned(speed, WAVE_POINTS)), "colour": colour}
            )
        waves.append({"title": name, "t": for_json(thinned_times(t, WAVE_POINTS)), "lines": lines})
    return waves
