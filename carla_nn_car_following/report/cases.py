"""Groups and ranks runs for a page: the table of cases, and the few runs that get a replay."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from math import inf

from ..evaluation.comparison import variant_name
from ..evaluation.runs import Run, RunResult, user_seed
from ..support.grouping import group_by

MAX_SIDES = 12
MAX_COLUMNS = 4  # with more variants than this, each run gets a row
MAX_CELLS = 2000
WORST, MAX_REPLAYS = 8, 16  # the replays after the worst show other variants in the same cases


@dataclass(frozen=True)
class CaseTable:
    columns: list[str]
    rows: list[tuple[str, list[Run | None]]]
    left_out: int  # rows


def by_side(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """The sides that a page compares: the variants or, if those are too many, the controllers."""
    variants = group_by(runs, lambda run: variant_name(run.result))
    return variants if len(variants) <= MAX_SIDES else group_by(runs, lambda run: run.result["controller"])


def by_case(runs: Sequence[Run]) -> list[list[Run]]:
    """Each list holds one case, as the variants drove it. Scenarios of one name are matched by order."""
    seen: Counter[Hashable] = Counter()

    def case(run: Run) -> Hashable:
        name = case_name(run.result), run.result["weather"]
        seen[variant_name(run.result), name] += 1
        return name, seen[variant_name(run.result), name]

    return list(group_by(runs, case).values())


def case_name(result: RunResult) -> str:
    suite, scenario = result.get("suite") or "", result["scenario"]
    name = scenario if scenario.startswith(suite) else f"{suite}: {scenario}"
    return f"{name}, seed {user_seed(result)}"


def case_table(runs: Sequence[Run]) -> CaseTable:
    """In the order in which they were listed. If there are too many, failures and close calls stay."""
    weathers = len({run.result["weather"] for run in runs}) > 1
    columns = list(group_by(runs, lambda run: variant_name(run.result)))

    def name(run: Run) -> str:
        return case_name(run.result) + (f", {run.result['weather']}" if weathers else "")

    rows: list[tuple[str, list[Run | None]]]
    if len(columns) > MAX_COLUMNS:
        columns = ["result"]
        rows = [(f"{variant_name(run.result)} in {name(run)}", [run]) for run in runs]
    else:
        cases = [{variant_name(run.result): run for run in case} for case in by_case(runs)]
        rows = [(name(next(iter(case.values()))), [case.get(each) for each in columns]) for case in cases]
    most = MAX_CELLS // len(columns)
    if len(rows) > most:
        rows.sort(key=lambda row: min((run.result["passed"], _clearance(run)) for run in row[1] if run))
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
    """Worst first. Every side gets its share, whether it failed or not, starting with its closest run."""
    sides = [_by_interest(own) for own in by_side(sorted(runs, key=severity_rank)).values()][:MAX_SIDES]
    worst = sorted(_interleaved(sides)[: max(WORST, len(sides))], key=severity_rank)
    same_case = {run: case for case in by_case(runs) for run in case}
    partners = _interleaved([other for other in same_case[run] if other is not run] for run in worst)
    return list(dict.fromkeys([*worst, *partners]))[:MAX_REPLAYS]


def mixed_by_test(runs: Sequence[Run]) -> list[Run]:
    """The first run of each kind of test, then the second of each, and so on."""
    return _interleaved(group_by(runs, lambda run: run.result.get("group", run.result["scenario"])).values())


def _by_interest(ranked: list[Run]) -> list[Run]:
    """The closest run, then the failures, then the passes."""
    by_verdict = group_by(ranked, lambda run: run.result["passed"]).values()
    return list(dict.fromkeys([closest_run(ranked), *chain(*map(mixed_by_test, by_verdict))]))


def _interleaved(groups: Iterable[Sequence[Run]]) -> list[Run]:
    return [run for run in chain(*zip_longest(*groups)) if run]
