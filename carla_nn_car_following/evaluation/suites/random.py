"""Seeded mixed traffic, by the kilometre."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count, islice

from ..confidence import poisson_upper_bound
from ..runs import Run
from .mixed_traffic import episode
from .suite import USUAL_SETUP, Entry, Job, Row, Suite, share_of_ticks, tally, values

_EPISODE_KM = 2.7  # about
_SPARE = 1.01  # so that an ego which trails its lead still drives the distance asked for


def entries(job: Job, seed: int) -> Iterator[Entry]:
    """A longer run starts with the episodes of a shorter one."""
    planned = 0.0
    for number in count():
        scenario, distance = episode(seed, number, job.params.headway)
        yield Entry(scenario, "mixed traffic")
        planned += distance / 1000
        if planned >= job.km * _SPARE:
            return


def drive(job: Job) -> list[Run]:
    runs = job.drive_seeded([(e, seed) for seed in job.seeds for e in islice(entries(job, seed), job.sample)])
    job.judge_collisions(runs)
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
        "collision that the reference survives": "reference_survives",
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
        "An episode fails on a collision, a phantom braking, or driving under 80 % of its distance.",
        "A collision is avoidable if full braking from 0.5 s after the danger began would have avoided it.",
        "'reference survives' counts the collisions that the reference driver avoids on the same episode.",
        "The traffic is far more eventful than a real road's, so the rates are not those of real driving.",
    ),
    drive,
    summarise,
    rates,
    size=lambda sample, km: min(km / _EPISODE_KM, sample or km),
)
