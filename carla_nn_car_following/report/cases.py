"""Runs by who drove and by what was driven, and the table with a row for each case."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ..evaluation.comparison import variant_name
from ..evaluation.runs import Result, Run
from ..support.grouping import group_by

MAX_SIDES = 12  # with more variants than this, those of one controller count as one side
MAX_COLUMNS = 4  # with more variants than this, each run gets a row
MAX_CELLS = 2000


@dataclass(frozen=True)
class CaseTable:
    columns: list[str]
    rows: list[tuple[str, list[Run | None]]]
    left_out: int  # rows


def by_side(runs: Sequence[Run]) -> dict[str, list[Run]]:
    variants = group_by(runs, lambda run: variant_name(run.result))
    return variants if len(variants) <= MAX_SIDES else group_by(runs, lambda run: run.result["controller"])


def by_case(runs: Sequence[Run]) -> list[list[Run]]:
    """Each list holds one case, as the variants drove it. Scenarios of one name go by their order."""
    seen: Counter[Hashable] = Counter()

    def case(run: Run) -> Hashable:
        name = case_name(run.result), run.result["weather"]
        seen[variant_name(run.result), name] += 1
        return name, seen[variant_name(run.result), name]

    return list(group_by(runs, case).values())


def case_name(result: Result) -> str:
    suite, scenario = result.get("suite") or "", result["scenario"]
    name = scenario if scenario.startswith(suite) else f"{suite}: {scenario}"
    return f"{name}, seed {result.get('suite_seed', result['seed'])}"


def case_table(runs: Sequence[Run]) -> CaseTable:
    """In the order in which they were listed. If there are too many, failures and close calls stay."""
    weathers = len({run.result["weather"] for run in runs}) > 1
    columns = list(group_by(runs, lambda run: variant_name(run.result)))

    def name(run: Run) -> str:
        return case_name(run.result) + f", {run.result['weather']}" * weathers

    rows: list[tuple[str, list[Run | None]]]
    if len(columns) > MAX_COLUMNS:
        columns = ["result"]
        rows = [(f"{variant_name(run.result)} in {name(run)}", [run]) for run in runs]
    else:
        cases = [{variant_name(run.result): run for run in case} for case in by_case(runs)]
        rows = [(name(next(iter(case.values()))), [case.get(each) for each in columns]) for case in cases]
    most = MAX_CELLS // len(columns)
    if len(rows) > most:
        rows.sort(key=lambda row: min(_margin(run) for run in row[1] if run))
    return CaseTable(columns, rows[:most], max(len(rows) - most, 0))


def _margin(run: Run) -> tuple[bool, bool, float]:
    clearance = run.result["min_clearance"]
    return run.result["passed"], clearance is None, clearance or 0.0
