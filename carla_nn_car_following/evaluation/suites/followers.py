"""The ego takes the place of each real follower, and is scored by how far it strays from that car."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from ...config import LEAD_TRACE_PARAMS, RECORDING_PARAMS
from ...scenario.replayed import read_pairs
from ..runs import PlannedRun, Row, Run
from .suite import USUAL_SETUP, Suite, SuiteContext, SuiteScenario, grouped, tally, values


def plan(context: SuiteContext) -> list[PlannedRun]:
    source, params = context.recordings, context.params
    key = source, *(getattr(params, name) for name in LEAD_TRACE_PARAMS + RECORDING_PARAMS)
    if key not in context.cache:
        context.cache[key] = [
            SuiteScenario(
                pair.scenario,
                f"{_folder(pair.recording, source)}/",
                labels={
                    "recording": pair.recording,
                    "real_follower": pair.follower.name,
                    "real_driver": pair.driver,
                },
            )
            for pair in read_pairs(source, params, context.notes, context.left_out)
        ]
    return context.plan(context.sampled(context.cache[key]))


def _folder(recording: str, source: str) -> str:
    return Path(recording).relative_to(source).parent.as_posix()


def summarise(runs: Sequence[Run]) -> list[Row]:
    groups = grouped(runs)
    return [
        {
            "folder": name,
            **tally(group),
            "spacing RMSE m": fmean(values(group, "spacing_rmse")),
            "speed RMSE m/s": fmean(values(group, "speed_rmse")),
            "min clearance m": min(values(group, "min_clearance"), default=None),
            "supervisor": fmean(values(group, "supervisor_share")),
        }
        for name, group in ((groups if len(groups) > 1 else {}) | {"all": runs}).items()
    ]


SUITE = Suite(
    "followers",
    "Real followers",
    USUAL_SETUP | {"vehicle": "sedan"},
    (
        "The ego starts with the real follower's speed and clearance. Each RMSE is a mean over the runs.",
        "After a collision, the rest of the recording counts with at least the run's largest error.",
    ),
    plan=plan,
    summarise=summarise,
    takes_recordings=True,
    expect={},  # real drivers tailgate too
)
