"""CMA-ES over each family. All optimisers move in step, so that a generation fills whole batches."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from tqdm import tqdm

from ...config import Params
from ...driving.controllers import Controller
from ...scenario.case import Case, make_case
from ...scenario.format import SCENARIO_PARAMS
from ...signals import Array
from ...support.errors import import_extra
from ...support.execution import Executor
from .families import FAMILIES, Family
from .trials import Trial, run_trials

POPULATION, MIN_POPULATION = 32, 8
GENERATIONS, MIN_GENERATIONS = 25, 5  # a larger budget buys more optimisers, not more generations
MAX_OPTIMISERS = 64  # for each family
KEPT = 3  # findings of each family
_SEEDS = 2**31


@dataclass
class Tally:
    """What the search met in one family."""

    outcomes: Counter[str] = field(default_factory=Counter)
    reference_survives: int = 0  # collisions in which that driver has none
    worst: list[tuple[Trial, Case]] = field(default_factory=list)

    def add(self, trial: Trial, case: Case) -> None:
        self.outcomes[trial.outcome] += 1
        self.reference_survives += bool(trial.reference_survives)
        if trial.is_finding:
            self.worst = sorted([*self.worst, (trial, case)], key=lambda found: found[0].rank)[:KEPT]


def search(controller: Controller, params: Params, runs: int, executor: Executor) -> dict[str, Tally]:
    """Try exactly `runs` scenarios, each with a seed of its own from `params.seed` on."""
    share = runs // len(FAMILIES)
    population = min(max(share // MIN_GENERATIONS, MIN_POPULATION), POPULATION)
    each = min(max(share // (population * GENERATIONS), 1), MAX_OPTIMISERS)
    rng = np.random.default_rng(params.seed)
    optimisers = [_Optimiser(family, population, rng) for _ in range(each) for family in FAMILIES]
    tallies = {family.name: Tally() for family in FAMILIES}
    generation = population * len(optimisers)
    for spent in tqdm(range(0, runs, generation), "generations", leave=False, delay=1.0, disable=None):
        # Dealt in turns, so that a last, short generation is shared fairly.
        asked = [(each.family, each.ask()) for _ in range(population) for each in optimisers][: runs - spent]
        cases = [
            _case(family, point, controller, replace(params, seed=(params.seed + number) % _SEEDS))
            for number, (family, point) in enumerate(asked, spent)
        ]
        trials = _drive(cases, controller, executor, pieces=max(each, 2))
        for number, ((family, point), case, trial) in enumerate(zip(asked, cases, trials, strict=True)):
            tallies[family.name].add(trial, case)
            optimisers[number % len(optimisers)].tell(point, trial.cost)
    return tallies


def _case(family: Family, point: Array, controller: Controller, params: Params) -> Case:
    """The scenario carries its seed and the car's set-up, so that its file replays it."""
    carried = {key: value for key, value in params.changed().items() if key in SCENARIO_PARAMS}
    scenario = replace(
        family.scenario(point, controller.adjusted(params)),
        name=f"{family.name}-{params.seed}",
        params=carried | {"seed": params.seed},
    )
    return make_case(scenario, replace(params, v_set=None))


def _drive(cases: list[Case], controller: Controller, executor: Executor, pieces: int) -> list[Trial]:
    size = max(ceil(len(cases) / pieces), POPULATION * len(FAMILIES) // 2)
    batches = [cases[start : start + size] for start in range(0, len(cases), size)]
    finished = dict(executor.map(partial(run_trials, controller=controller), batches, controller.name))
    return [trial for index in range(len(batches)) for trial in finished[index]]


class _Optimiser:
    """Starts at a random place, and at another whenever it has converged."""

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
        dimensions = len(self.family.ranges)
        return import_extra("cmaes", "falsify").CMA(
            self._rng.uniform(0.25, 0.75, dimensions),
            sigma=0.3,
            bounds=np.tile([0.0, 1.0], (dimensions, 1)),
            n_max_resampling=1,  # then it clips: the worst cases often lie on a face of the cube
            seed=int(self._rng.integers(_SEEDS)),
            population_size=self._population,
        )
