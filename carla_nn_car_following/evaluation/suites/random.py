"""Seeded mixed traffic, by the kilometre."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, islice

from ..avoidable import avoidable
from ..runs import PlannedRun, Row, Run, Runner, judge_collisions
from ..summary import poisson_upper_bound
from .mixed_traffic import episode
from .suite import USUAL_SETUP, Suite, SuiteContext, SuiteScenario, share_of_ticks, tally, values

_EPISODE_KM = 2.7  # the usual length of an episode
_SPARE = 1.01  # so that an ego which trails its lead still drives the distance asked for


def scenarios(context: SuiteContext, seed: int) -> Iterator[SuiteScenario]:
    """A longer run starts with the episodes of a shorter one."""
    planned = 0.0
    for number in count():
        scenario, distance = episode(seed, number, context.params.headway)
        yield SuiteScenario(scenario, "mixed traffic")
        planned += distance / 1000
        if planned >= context.km * _SPARE:
            return


def plan(context: SuiteContext) -> list[PlannedRun]:
    return [
        context.planned(item, seed)
        for seed in context.seeds
        for item in islice(scenarios(context, seed), context.sample)
    ]


def add_avoidable(_: SuiteContext, runner: Runner, runs: list[Run]) -> list[Run]:
    judge = partial(avoidable, controller=runner.controller, executor=runner.executor)
    judge_collisions("avoidable", judge, [run.case for run in runs], [run.result for run in runs])
    return runs


def summarise(runs: Sequence[Run]) -> list[Row]:
    return [
        {
            "km": sum(values(runs, "distance")) / 1000,
            "hours": sum(values(runs, "duration")) / 3600,
            **tally(runs),
            "avoidable": sum(values(runs, "avoidable")),
            "phantom brakings": sum(values(runs, "phantom_brakings")),
            "comfort %": 100 * share_of_ticks(runs, "comfort_share"),
            "supervisor": share_of_ticks(runs, "supervisor_share"),
            "limits": share_of_ticks(runs, "limit_share"),
        }
    ]


def rates(runs: Sequence[Run]) -> list[Row]:
    thousands = sum(values(runs, "distance")) / 1e6
    events = {
        "collision": "collision",
        "avoidable collision": "avoidable",
        "collision that the reference driver avoids": "reference_survives",
        "phantom braking": "phantom_brakings",
    }
    counts = {event: sum(values(runs, key)) for event, key in events.items()}
    return [
        {
            "event": event,
            "count": seen,
            "per 1000 km": seen / thousands,
            "95 % upper bound": poisson_upper_bound(seen) / thousands,
        }
        for event, seen in counts.items()
    ]


SUITE = Suite(
    "random",
    "Seeded mixed traffic",
    USUAL_SETUP,
    (
        "An episode fails on a collision, a phantom braking, or if under 80 % of its distance is driven.",
        "A collision is avoidable if full braking 0.5 s after the danger began would have prevented it.",
        "Each episode with a collision is driven again by the reference driver, which sees the ground truth.",
        "The traffic is far more eventful than a real road's, so the rates are not those of real driving.",
    ),
    plan,
    add_avoidable,
    summarise,
    rates,
    size=lambda sample, km: min(km / _EPISODE_KM, sample or km),
)
