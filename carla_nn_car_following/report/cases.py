"""Arranges runs for a page: the table of cases, the runs that get a replay, and the charts of suites."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from math import ceil, inf
from typing import Any

import numpy as np

from ..evaluation.runs import Run
from ..evaluation.suites.suite import grouped
from ..evaluation.summary import variant_name
from ..support.grouping import group_by
from .curves import for_json, thinned, thinned_times
from .names import case_parts, names_of, variant_title

MAX_SIDES = 12
MAX_COLUMNS = 4  # with more variants than this, each run gets a row
MAX_CELLS = 2000
USUAL_REPLAYS, MAX_REPLAYS = 16, 32  # a page has more than usual only if many runs failed
WORST = 8  # the worst runs that a page shows. Its other replays are there to compare with these.

MAX_MAP_COLUMNS, MAX_MAP_ROWS = 12, 14  # beyond these, neighbouring values share a cell
MIN_OWN_MAP = 24  # cells; a smaller grid is one row of a common map
WAVE_POINTS = 600
_UNITS = {"kmh": "km/h", "mps": "m/s"}


@dataclass(frozen=True)
class CaseTable:
    columns: list[str]
    rows: list[tuple[str, list[Run | None]]]
    left_out: int  # rows


def by_side(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """The groups that a page compares: the variants or, if those are too many, the controllers."""
    variants = group_by(runs, lambda run: variant_title(run.result))
    return variants if len(variants) <= MAX_SIDES else group_by(runs, lambda run: run.result["controller"])


def by_case(runs: Sequence[Run]) -> list[list[Run]]:
    """Each list holds one case, as the variants drove it. Scenarios of one name are matched by order."""
    seen: Counter[Hashable] = Counter()

    def case(run: Run) -> Hashable:
        name = tuple(case_parts(run.result).values())
        seen[variant_name(run.result), name] += 1
        return name, seen[variant_name(run.result), name]

    return list(group_by(runs, case).values())


def case_table(runs: Sequence[Run], replays: Container[Run] = ()) -> CaseTable:
    """The order is: failures with a replay, other failures, passed runs.

    If there are too many rows, those with the largest clearance are left out first.
    """

    def place(run: Run) -> int:
        return 2 if run.result["passed"] else 0 if run in replays else 1

    columns = list(group_by(runs, lambda run: variant_title(run.result)))
    rows: list[tuple[str, list[Run | None]]]
    if len(columns) > MAX_COLUMNS:
        columns, names = ["result"], names_of(runs)
        rows = [(names[run], [run]) for run in runs]
    else:
        cases = by_case(runs)
        names = names_of([case[0] for case in cases], with_variant=False)
        own = {names[case[0]]: {variant_title(run.result): run for run in case} for case in cases}
        rows = [(name, [case.get(each) for each in columns]) for name, case in own.items()]
    most = MAX_CELLS // len(columns)
    if len(rows) > most:
        rows.sort(key=lambda row: min(_clearance(run) for run in row[1] if run))
    rows.sort(key=lambda row: min(place(run) for run in row[1] if run))
    return CaseTable(columns, rows[:most], max(len(rows) - most, 0))


def severity_rank(run: Run) -> tuple[float, ...]:
    """Lower is worse: by failure, by whether it was avoidable, by impact speed and clearance."""
    result = run.result
    return result["passed"], not result.get("avoidable"), -(result["impact_speed"] or 0.0), _clearance(run)


def closest_run(runs: Sequence[Run]) -> Run:
    return min(runs, key=lambda run: (_clearance(run), severity_rank(run)))


def _clearance(run: Run) -> float:
    return inf if run.result["min_clearance"] is None else run.result["min_clearance"]


def worst_runs(runs: Sequence[Run]) -> list[Run]:
    """The runs that get a replay, worst first. A passed run gets one only if every failed run has one."""
    sides = list(by_side(sorted(runs, key=severity_rank)).values())
    failed, passed = (
        _interleaved(_by_interest([run for run in own if run.result["passed"] == verdict]) for own in sides)
        for verdict in (False, True)
    )
    failed = sorted(failed[:MAX_REPLAYS], key=severity_rank)
    closest = [run for run in map(closest_run, sides) if run.result["passed"]]
    worst = [*failed, *sorted({*closest, *passed[: max(WORST - len(failed), 0)]}, key=passed.index)]
    same_case = {run: case for case in by_case(runs) for run in case}
    partners = _interleaved([other for other in same_case[run] if other is not run] for run in worst)
    most = min(max(USUAL_REPLAYS, len(failed) + WORST), MAX_REPLAYS)
    return sorted(list(dict.fromkeys([*worst, *partners]))[:most], key=severity_rank)


def mixed_by_test(runs: Sequence[Run]) -> list[Run]:
    """The first run of each kind of test, then the second of each, and so on."""
    return _interleaved(group_by(runs, lambda run: run.result.get("group", run.result["scenario"])).values())


def _by_interest(ranked: list[Run]) -> list[Run]:
    """The worst run and the closest one, and then each kind of test in turn."""
    return list(dict.fromkeys([ranked[0], closest_run(ranked), *mixed_by_test(ranked)])) if ranked else []


def _interleaved(groups: Iterable[Sequence[Run]]) -> list[Run]:
    return [run for run in chain(*zip_longest(*groups)) if run]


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
    """The pass/fail maps of the cases that lie on a grid: one for each grid and controller."""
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
    """A chart for each controller's platoon: the leader's speed and each car's, on the first seed."""
    waves = []
    platoons = group_by([run for run in runs if "car" in run.result], lambda run: variant_title(run.result))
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
