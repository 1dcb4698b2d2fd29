"""What the suites share: a suite's description, and the job that turns its scenarios into runs."""

from __future__ import annotations

import hashlib
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, TypeVar

from ...config import Params
from ...driving.controllers import Controller
from ...scenario.case import Case, make_case
from ...scenario.format import SCENARIO_PARAMS
from ...scenario.model import Scenario
from ...signals import GAP_OFFSET
from ...support.declared import specs
from ...support.errors import InputError
from ...support.execution import Executor
from ...support.grouping import group_by
from ..avoidable import avoidable
from ..runs import Run, evaluate_as_finished
from ..setups import SETUP_PARAMS, with_unit

T = TypeVar("T")
Row = dict[str, Any]

KMH = 1 / 3.6  # m/s
MAX_RUNS = 400_000
USUAL_SETUP = {"vehicle": "model3", "radar": "automotive", "lane": "map", "headway": 1.2, "decel_limit": None}
# These would rewrite the cases themselves, so that the result would not be the suite's any more.
_REFUSED = ("scenario", "duration", "initial_speed", "lead_distance", "traffic", "v_set", "town")
# These change the car or its driver, and are named with the set-up.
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
class Entry:
    """A scenario of a suite, with the row of the summary that it counts in, and its place in a grid."""

    scenario: Scenario
    group: str
    axes: Mapping[str, float] = field(default_factory=dict)
    labels: Mapping[str, Any] = field(default_factory=dict)  # more keys for its result


Seeded = Sequence[tuple[Entry, int]]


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
class Listed:
    """The `drive` of a suite whose cases are all known beforehand. Its variants can share batches."""

    entries: Callable[[Job], Iterable[Entry]]
    samples_itself: bool = False  # since it has too many cases to make them all

    def seeded(self, job: Job) -> Seeded:
        entries = list(self.entries(job))
        return job.on_every_seed(entries if self.samples_itself else job.sampled(entries))

    def __call__(self, job: Job) -> list[Run]:
        return job.drive_seeded(self.seeded(job))


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    setup: Mapping[str, Any]  # the parameters that it fixes
    notes: tuple[str, ...]  # its rules, and what is unequal in a comparison
    drive: Callable[[Job], list[Run]]
    summarise: Callable[[Sequence[Run]], list[Row]] = summarise_groups
    compare: Callable[[Sequence[Run]], list[Row]] = lambda _: []
    seeds: int = 1  # unless the user asks for a number
    takes_recordings: bool = False
    # Takes `sample` and `km`, and gives the least number of runs for one seed. It makes no cases.
    size: Callable[[int | None, float], float] = lambda sample, km: 1
    # Of every case. A tailgater with quick brakes would otherwise pass.
    expect: Mapping[str, Any] = field(default_factory=lambda: {"max_tailgating": (None, 3.0)})


@dataclass(frozen=True)
class Job:
    """One controller's way through one suite."""

    suite: Suite
    controller: Controller
    asked: Params  # as the user gave them
    sample: int | None
    km: float
    seed_count: int | None
    executor: Executor
    keep_traces: bool
    on_run: Callable[[Run], None]
    declared: Mapping[str, Any]  # values for the parameters that a distribution file declares
    variants: int = 1  # how many variants this command sends through the suite
    # The suite fills these as it makes its cases.
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # why, by the name of the case

    def __post_init__(self) -> None:
        for key in (*_REFUSED, *(() if self.suite.takes_recordings else ("lead_trace",))):
            if key in self.asked.given:
                flag = "--" + key.replace("_", "-")
                raise InputError(f"the {self.suite.name} suite makes its own cases. Leave out {flag}.")
        self.controller.warn_of_differences(self.params)

    @cached_property
    def params(self) -> Params:
        """The suite's set-up, where the user gave no other. Each case will bring its own seed."""
        return replace(self.asked.defaulting(self.suite.setup), given=self.asked.given - {"seed"})

    @property
    def seeds(self) -> range:
        return range(self.asked.seed, self.asked.seed + (self.seed_count or self.suite.seeds))

    def steady_clearance(self, speed: float) -> float:
        """What this controller keeps behind a steady lead."""
        return self._rest_clearance + self.params.headway * speed

    @cached_property
    def _rest_clearance(self) -> float:
        return self.controller.adjusted(self.params).d0 - GAP_OFFSET

    def sampled(self, items: Sequence[T]) -> list[T]:
        """As many as --sample asks for, drawn by the seed and kept in their order."""
        if self.sample is None or self.sample >= len(items):
            return list(items)
        chosen = random.Random(self.asked.seed).sample(range(len(items)), self.sample)
        return [items[index] for index in sorted(chosen)]

    def case(self, scenario: Scenario, seed: int) -> Case:
        """The scenario takes in its set-up and a seed of its own, so that a saved copy replays it."""
        digest = hashlib.sha256(f"{self.suite.name}/{scenario.name}/{seed}".encode()).digest()
        own = {**self._fixed, **scenario.params, "seed": int.from_bytes(digest[:4], "big") >> 1}
        expect = {**self.suite.expect, **scenario.expect}
        return make_case(replace(scenario, params=own, expect=expect), self.params)

    @cached_property
    def _fixed(self) -> dict[str, Any]:
        keys = self.suite.setup.keys() | self.params.given
        return {key: getattr(self.params, key) for key in SCENARIO_PARAMS if key in keys}

    def on_every_seed(self, entries: Sequence[Entry]) -> Seeded:
        self.check_size(len(entries))
        return [(entry, seed) for entry in entries for seed in self.seeds]

    def drive(self, entries: Sequence[Entry]) -> list[Run]:
        return self.drive_seeded(self.on_every_seed(entries))

    def check_size(self, runs_a_seed: float) -> None:
        check_size(runs_a_seed * len(self.seeds) * self.variants)

    def drive_seeded(self, seeded: Seeded, keep_traces: bool = False) -> list[Run]:
        return self.drive_cases(self.cases(seeded), seeded, keep_traces)

    def cases(self, seeded: Seeded) -> list[Case]:
        return [self.case(entry.scenario, seed) for entry, seed in seeded]

    def drive_cases(self, cases: Sequence[Case], seeded: Seeded, keep_traces: bool = False) -> list[Run]:
        runs: dict[int, Run] = {}
        for index, run in evaluate_as_finished(
            cases, self.controller, self.executor, keep_traces or self.keep_traces
        ):
            entry, seed = seeded[index]
            run.result.update(
                suite=self.suite.name, suite_seed=seed, group=entry.group, axes=entry.axes, **entry.labels
            )
            runs[index] = run if keep_traces else replace(run, trace=None)
            self.on_run(run)
        return [runs[index] for index in range(len(cases))]

    def judge_collisions(self, runs: Sequence[Run]) -> None:
        """Add `avoidable` to each result: None without a collision, and in CARLA."""
        collided = [run for run in runs if run.result["collision"] and not self.params.uses_carla]
        verdicts = avoidable([run.case for run in collided], self.controller, self.executor)
        for run in runs:
            run.result["avoidable"] = None
        for run, verdict in zip(collided, verdicts, strict=True):
            run.result["avoidable"] = verdict

    def describe(self) -> dict[str, str]:
        usual = Params().defaulting(self.suite.setup)
        setup = {"backend": self.params.backend_name}
        for key in dict.fromkeys([*self.suite.setup, *CAR_PARAMS]):
            value, fixed = getattr(self.params, key), getattr(usual, key)
            if key in self.suite.setup:
                overridden = f" (overridden: the suite has {with_unit(key, fixed)})" * (value != fixed)
                setup[key] = with_unit(key, value) + overridden
            elif key == "selector":
                setup[key] = self.controller.perception_setup.selector_name
            elif value != fixed:
                setup[key] = f"{with_unit(key, value)} (given)"
        first, last = self.seeds[0], self.seeds[-1]
        setup["seeds"] = f"{first} to {last}" if last > first else str(first)
        return setup | ({"sample": f"at most {self.sample} cases"} if self.sample else {})
