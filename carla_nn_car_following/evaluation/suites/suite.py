"""What the suites share: a suite's description, the planning of its runs, and the columns of its tables."""

from __future__ import annotations

import hashlib
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, TypeVar

from ...config import Params, flag
from ...driving.controllers import Controller
from ...scenario.case import Case, make_case
from ...scenario.format import SCENARIO_PARAMS
from ...scenario.model import Scenario
from ...signals import GAP_OFFSET
from ...support.declared import specs
from ...support.errors import InputError
from ...support.grouping import group_by
from ..runs import SETUP_PARAMS, PlannedRun, Row, Run, Runner
from ..summary import with_unit

T = TypeVar("T")

KMH = 1 / 3.6  # m/s
MAX_RUNS = 400_000
USUAL_SETUP = {"vehicle": "model3", "radar": "automotive", "lane": "map", "headway": 1.2, "decel_limit": None}
# These parameters would change the suite's own cases, so a suite refuses them.
_REFUSED = ("scenario", "duration", "initial_speed", "lead_distance", "traffic", "v_set", "town")
# These parameters change the car or its controller. They are listed in the printed set-up.
CAR_PARAMS = (
    *SETUP_PARAMS,
    *(
        key
        for key, spec in specs(Params).items()
        if spec.group in (specs(Params)["headway"].group, specs(Params)["vehicle"].group)
        and key not in (*SCENARIO_PARAMS, "controller", "v_set", "sensors", "jpeg_quality")
    ),
)


@dataclass(frozen=True)
class SuiteScenario:
    """A scenario of a suite, with the row of the summary that it counts in, and its place in a grid."""

    scenario: Scenario
    group: str
    axes: Mapping[str, float] = field(default_factory=dict)
    labels: Mapping[str, Any] = field(default_factory=dict)  # more keys for its result


def check_size(runs: float) -> None:
    if runs > MAX_RUNS:
        raise InputError(
            f"{runs:,.0f} runs are over the limit of {MAX_RUNS:,} in a suite. "
            "Give --sample, or fewer --seeds, controllers or values to vary."
        )


def grouped(runs: Sequence[Run], key: str = "group") -> dict[Any, list[Run]]:
    return group_by(runs, lambda run: run.result[key])


def values(runs: Sequence[Run], key: str) -> list[Any]:
    """One figure of each run that has it."""
    return [run.result[key] for run in runs if run.result.get(key) is not None]


def share_of_ticks(runs: Sequence[Run], key: str) -> float:
    return sum(run.result[key] * run.result["duration"] for run in runs) / sum(values(runs, "duration"))


def tally(runs: Sequence[Run]) -> Row:
    judged = "carla" not in values(runs, "backend")  # the reference drives only on the embedded simulator
    return {
        "passed": f"{sum(values(runs, 'passed'))}/{len(runs)}",
        "collisions": sum(values(runs, "collision")),
        "reference survives": sum(values(runs, "reference_survives")) if judged else None,
    }


def verdict_row(runs: Sequence[Run]) -> Row:
    return tally(runs) | {
        "min clearance m": min(values(runs, "min_clearance"), default=None),
        "max decel m/s2": max(values(runs, "max_decel"), default=None),
        "supervisor": fmean(values(runs, "supervisor_share")),
        "limits": fmean(values(runs, "limit_share")),
    }


def summarise_groups(runs: Sequence[Run]) -> list[Row]:
    return [{"test": name, **verdict_row(group)} for name, group in (grouped(runs) | {"all": runs}).items()]


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    setup: Mapping[str, Any]  # the parameters that it fixes
    notes: tuple[str, ...]  # printed below its table: its rules, and limits of the comparison
    # The runs that are known beforehand. Those of several variants share batches.
    plan: Callable[[SuiteContext], list[PlannedRun]] = lambda _: []
    # Called with the finished planned runs. It may add verdicts or drive more runs, and returns them all.
    finish: Callable[[SuiteContext, Runner, list[Run]], list[Run]] = lambda context, runner, runs: runs
    summarise: Callable[[Sequence[Run]], list[Row]] = summarise_groups
    compare: Callable[[Sequence[Run]], list[Row]] = lambda _: []  # a second table, against outside figures
    seeds: int = 1  # unless the user asks for a number
    takes_recordings: bool = False
    # Takes `sample` and `km`, and gives the least number of runs for one seed. It makes no cases.
    size: Callable[[int | None, float], float] = lambda sample, km: 1
    # Bounds for every case. A tailgater with quick brakes would otherwise pass.
    expect: Mapping[str, Any] = field(default_factory=lambda: {"max_tailgating": (None, 3.0)})


@dataclass(frozen=True)
class SuiteContext:
    """One variant in one suite: what the suite needs to know to plan its runs."""

    suite: Suite
    controller: Controller
    asked: Params  # as the user gave them
    sample: int | None
    km: float
    seed_count: int | None
    keep_traces: bool  # whether the runs that `Suite.finish` drives must keep their traces
    declared: Mapping[str, Any]  # values for the parameters that a distribution file declares
    variants: int  # how many variants this command sends through the suite
    cache: dict[Any, Any] = field(default_factory=dict)  # the variants share it, so that files are read once
    # The suite fills these as it makes its cases.
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # why, by the name of the case

    def __post_init__(self) -> None:
        for key in (*_REFUSED, *(() if self.suite.takes_recordings else ("lead_trace",))):
            if key in self.asked.given:
                raise InputError(f"the {self.suite.name} suite makes its own cases. Leave out {flag(key)}.")
        self.controller.warn_of_differences(self.params)

    @cached_property
    def params(self) -> Params:
        """The suite's set-up, where the user gave no other. Each case will bring its own seed."""
        return replace(self.asked.defaulting(self.suite.setup), given=self.asked.given - {"seed"})

    @property
    def seeds(self) -> range:
        return range(self.asked.seed, self.asked.seed + (self.seed_count or self.suite.seeds))

    @property
    def recordings(self) -> str:
        """The file or folder, for a suite that cannot do without."""
        if not self.params.lead_trace:
            raise InputError(f"the {self.suite.name} suite needs recordings. Give --lead-trace FOLDER.")
        return self.params.lead_trace

    def steady_clearance(self, speed: float) -> float:
        """The clearance that this controller keeps behind a steady lead."""
        return self._rest_clearance + self.params.headway * speed

    @cached_property
    def _rest_clearance(self) -> float:
        return self.controller.adjusted(self.params).d0 - GAP_OFFSET

    def sampled(self, all_items: Iterable[T]) -> list[T]:
        """As many as --sample asks for, drawn by the seed and kept in their order."""
        items = list(all_items)
        if self.sample is None or self.sample >= len(items):
            return items
        chosen = random.Random(self.asked.seed).sample(range(len(items)), self.sample)
        return [items[index] for index in sorted(chosen)]

    def case(self, scenario: Scenario, seed: int) -> Case:
        """The set-up and the case's own seed are stored in the scenario, so that a saved copy replays it."""
        digest = hashlib.sha256(f"{self.suite.name}/{scenario.name}/{seed}".encode()).digest()
        own = {**self._fixed, **scenario.params, "seed": int.from_bytes(digest[:4], "big") >> 1}
        expect = {**self.suite.expect, **scenario.expect}
        return make_case(replace(scenario, params=own, expect=expect), self.params)

    @cached_property
    def _fixed(self) -> dict[str, Any]:
        keys = self.suite.setup.keys() | self.params.given
        return {key: getattr(self.params, key) for key in SCENARIO_PARAMS if key in keys}

    def planned(self, item: SuiteScenario, seed: int) -> PlannedRun:
        labels = {"suite": self.suite.name, "suite_seed": seed, "group": item.group, "axes": item.axes}
        return PlannedRun(self.case(item.scenario, seed), {**labels, **item.labels})

    def plan(self, items: Sequence[SuiteScenario]) -> list[PlannedRun]:
        """Each scenario on every seed."""
        self.check_size(len(items))
        return [self.planned(item, seed) for item in items for seed in self.seeds]

    def check_size(self, runs_per_seed: float) -> None:
        check_size(runs_per_seed * len(self.seeds) * self.variants)

    def describe(self) -> dict[str, str]:
        """The set-up, ready to print. It says what the user overrode."""
        usual = Params().defaulting(self.suite.setup)
        setup = {"backend": self.params.backend_name}
        for key in dict.fromkeys([*self.suite.setup, *CAR_PARAMS]):
            value, fixed = getattr(self.params, key), getattr(usual, key)
            if key in self.suite.setup:
                overridden = f" (overridden: the suite has {with_unit(key, fixed)})" if value != fixed else ""
                setup[key] = with_unit(key, value) + overridden
            elif key == "selector":
                setup[key] = self.controller.perception_setup.selector_name
            elif value != fixed:
                setup[key] = f"{with_unit(key, value)} (given)"
        setup |= {name: f"{text} (given)" for name, text in self.params.controller_values}
        first, last = self.seeds[0], self.seeds[-1]
        setup["seeds"] = f"{first} to {last}" if last > first else str(first)
        return setup | ({"sample": f"at most {self.sample} cases"} if self.sample else {})
