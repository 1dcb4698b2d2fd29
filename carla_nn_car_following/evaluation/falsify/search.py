"""Searches each family with CMA-ES, scores the runs, and keeps the worst."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from heapq import nsmallest
from math import ceil
from typing import Any

import numpy as np
from tqdm import tqdm

from ...car.vehicle import load_vehicle
from ...config import Params
from ...driving.controllers import Controller
from ...driving.episode import Tick
from ...driving.recording import ticks_since
from ...scenario.case import Case, make_case
from ...scenario.format import SCENARIO_PARAMS
from ...signals import Array
from ...support.errors import import_extra
from ...support.execution.executor import Executor
from ..avoidable import BRAKE_REACTION_TIME, avoidable, braking_demand, in_danger, reference_survives
from ..causes import CAUSES, DISTANCES
from ..runs import RunResult, drive, judge_collisions
from .families import FAMILIES, Family

POPULATION, MIN_POPULATION = 32, 8
GENERATIONS, MIN_GENERATIONS = 25, 5  # with more runs there are more optimisers, not more generations
MAX_OPTIMISERS = 64  # for each family
FINDINGS_PER_FAMILY = 3
_SEED_COUNT = 2**31
NEAR_MISS_TTC = 0.5  # s between the bumpers
_SAFE_TTC = 5.0  # s: a longer TTC costs the same as this one
_UNAVOIDABLE_COST = 2.0  # s of TTC, times the log of needed over available braking
_COST_OF_IMPACT = 0.01  # s of TTC for each m/s
_COUNTED_AS = {
    "avoidable collision": "avoidable_collisions",
    "near miss": "near_misses",
    "unavoidable collision": "unavoidable_collisions",
}
COUNTS = ("runs", *_COUNTED_AS.values(), "reference_survives")
STAGES = [cause for cause in CAUSES if cause != "unavoidable"]


@dataclass(frozen=True)
class RunScore:
    """How one run of the search ended."""

    outcome: str  # avoidable collision, unavoidable collision, near miss or safe
    cost: float  # lower is worse for the controller; negative only if the reference driver survives
    impact_speed: float
    min_ttc_bumper: float | None
    reference_survives: bool | None = None  # None without a collision
    explanation: dict[str, Any] = field(default_factory=dict)  # a collision's cause and its distances

    @property
    def is_finding(self) -> bool:
        return bool(self.reference_survives) or self.outcome in ("avoidable collision", "near miss")

    @property
    def rank(self) -> tuple[bool, float, float]:
        """A key that sorts the most severe findings first."""
        return not self.reference_survives, -self.impact_speed, self.cost


@dataclass
class FamilyResult:
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    # Of the collisions that the reference driver survives.
    causes: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STAGES, 0))
    worst: list[tuple[RunScore, Case]] = field(default_factory=list)

    def add(self, score: RunScore, case: Case) -> None:
        self.counts["runs"] += 1
        if score.reference_survives:
            self.counts["reference_survives"] += 1
            self.causes[score.explanation["cause"]] += 1
        if score.outcome in _COUNTED_AS:
            self.counts[_COUNTED_AS[score.outcome]] += 1
        if score.is_finding:
            self.worst = nsmallest(FINDINGS_PER_FAMILY, [*self.worst, (score, case)], lambda x: x[0].rank)


def search(controller: Controller, params: Params, runs: int, executor: Executor) -> dict[str, FamilyResult]:
    """Try exactly `runs` scenarios, each with a seed of its own from `params.seed` on."""
    share = runs // len(FAMILIES)
    population = min(max(share // MIN_GENERATIONS, MIN_POPULATION), POPULATION)
    each = min(max(share // (population * GENERATIONS), 1), MAX_OPTIMISERS)
    rng = np.random.default_rng(params.seed)
    optimisers = [_Optimiser(family, population, rng) for _ in range(each) for family in FAMILIES]
    results = {family.name: FamilyResult() for family in FAMILIES}
    generation = population * len(optimisers)
    for spent in tqdm(range(0, runs, generation), "generations", leave=False, delay=1.0, disable=None):
        # All optimisers share a batch. Their points alternate, so a last, short batch is shared evenly.
        asked = [(each.family, each.ask()) for _ in range(population) for each in optimisers][: runs - spent]
        cases = [
            _case(family, point, controller, replace(params, seed=(params.seed + number) % _SEED_COUNT))
            for number, (family, point) in enumerate(asked, spent)
        ]
        scores = _drive(cases, controller, executor, pieces=max(each, 2))
        for number, ((family, point), case, score) in enumerate(zip(asked, cases, scores, strict=True)):
            results[family.name].add(score, case)
            optimisers[number % len(optimisers)].tell(point, score.cost)
    return results


def _case(family: Family, point: Array, controller: Controller, params: Params) -> Case:
    """The scenario includes its seed and the car's set-up, so that its file gives the same run."""
    carried = {key: value for key, value in params.changed().items() if key in SCENARIO_PARAMS}
    scenario = replace(
        family.scenario(point, controller.adjusted(params)),
        name=f"{family.name}-{params.seed}",
        params=carried | {"seed": params.seed},
    )
    return make_case(scenario, replace(params, v_set=None))


def _drive(cases: list[Case], controller: Controller, executor: Executor, pieces: int) -> list[RunScore]:
    size = max(ceil(len(cases) / pieces), POPULATION * len(FAMILIES) // 2)
    batches = [cases[start : start + size] for start in range(0, len(cases), size)]
    finished = executor.map(partial(score_runs, controller=controller), batches, controller.name)
    return [score for _, scores in sorted(finished) for score in scores]


class _Optimiser:
    """CMA-ES on one family. It starts at a random point, and restarts whenever it has converged."""

    def __init__(self, family: Family, population: int, rng: np.random.Generator) -> None:
        self.family, self._population, self._rng = family, population, rng
        self._told: list[tuple[Array, float]] = []
        self._cma = self._started()

    def ask(self) -> Array:
        return np.asarray(self._cma.ask())

    def tell(self, point: Array, cost: float) -> None:
        self._told.append((point, cost))
        if len(self._told) == self._population:
            self._cma.tell(self._told)
            if self._cma.should_stop() or np.ptp([point for point, _ in self._told], axis=0).max() < 0.02:
                self._cma = self._started()
            self._told = []

    def _started(self) -> Any:
        dimensions = self.family.dimensions
        return import_extra("cmaes", "falsify").CMA(
            self._rng.uniform(0.25, 0.75, dimensions),
            sigma=0.3,
            bounds=np.tile([0.0, 1.0], (dimensions, 1)),
            n_max_resampling=1,  # then it clips: the worst cases often lie on a face of the cube
            seed=int(self._rng.integers(_SEED_COUNT)),
            population_size=self._population,
        )


def score_runs(cases: Sequence[Case], controller: Controller) -> list[RunScore]:
    """Drive and score one batch. Collisions are driven again to find out whether they were avoidable."""
    demands = _BrakingDemand(cases[0])
    results = drive(cases, controller, [demands])
    judge_collisions("reference_survives", reference_survives, cases, results)
    judge_collisions("avoidable", partial(avoidable, controller=controller), cases, results)
    return list(map(_score, results, demands.at_reaction().tolist()))


def _is_close(result: RunResult) -> bool:
    return result["min_ttc_bumper"] is not None and result["min_ttc_bumper"] < NEAR_MISS_TTC


def _score(result: RunResult, demand: float) -> RunScore:
    ttc, impact = result["min_ttc_bumper"], result["impact_speed"]
    penalty = _UNAVOIDABLE_COST * float(np.log(max(demand, 1.0)))
    if result["collision"]:
        survives, was_avoidable = result["reference_survives"], result["avoidable"]
        # If the reference driver collides too, a softer impact is nearer to a case that it survives.
        cost = _COST_OF_IMPACT * impact + (0.0 if was_avoidable else _SAFE_TTC + penalty)
        explanation = {key: result[key] for key in ("cause", *DISTANCES)}
        outcome = "avoidable collision" if was_avoidable else "unavoidable collision"
        return RunScore(outcome, -1.0 - impact if survives else cost, impact, ttc, survives, explanation)
    outcome = "near miss" if _is_close(result) and not penalty else "safe"
    return RunScore(outcome, min(_SAFE_TTC if ttc is None else ttc, _SAFE_TTC) + penalty, impact, ttc)


class _BrakingDemand:
    """An observer: the braking needed to stop short of the true lead, as a share of full braking.

    This estimate changes gradually and so guides the search. `avoidable` only says yes or no.
    """

    def __init__(self, case: Case) -> None:
        self._params, self._vehicle = case.params, load_vehicle(case.params.vehicle)
        self._ticks: list[tuple[Array, ...]] = []

    def __call__(self, tick: Tick) -> None:
        lead, speed = tick.truth.lead, tick.observation.speed
        demand = (
            braking_demand(lead, speed, tick.observation.slope, self._vehicle, self._params) * lead.present
        )
        ttc = np.where(lead.present & tick.active, lead.clearance / np.maximum(-lead.v_rel, 1e-6), np.inf)
        self._ticks.append((demand, ttc, in_danger(lead, speed)))

    def at_reaction(self) -> Array:
        """Each episode's demand one reaction time after the start of the danger with the lowest TTC."""
        demand, ttc, danger = np.array(self._ticks).swapaxes(0, 1)
        closest, episodes = ttc.argmin(axis=0), np.arange(ttc.shape[1])
        began = closest - ticks_since(danger == 0)[closest, episodes] + 1
        return demand[np.minimum(began + round(BRAKE_REACTION_TIME / self._params.dt), closest), episodes]
