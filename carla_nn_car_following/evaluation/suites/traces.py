"""Every recording in a folder as the lead, with the real follower's figures beside ours."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np

from ...config import Params
from ...scenario.lead_trace import LeadTrace, recordings_of
from ...scenario.recordings.followers import MIN_TIME_GAP_SPEED, RecordedFollower
from ...scenario.replayed import replay_scenario
from ...signals import GAP_OFFSET
from ...support.declared import specs
from ..columns import OURS_AND_REAL
from ..runs import PlannedRun, Row, Run, Runner
from .suite import USUAL_SETUP, Suite, SuiteContext, SuiteScenario, grouped, share_of_ticks, tally, values

MATCHED = "at a real ACC's time gap"
MATCHED_SETUP = {"vehicle": "sedan", "radar": "automotive"}
TIME_GAP_TOLERANCE, MAX_EXTRA_TIME_GAP = 0.02, 0.05  # shares of the real time gap
FIGURES = {
    "time_gap": "time gap s",
    "rms_accel_1s": "RMS accel m/s2",
    "oscillation_ratio": "oscillation ratio",
}


def drive(context: SuiteContext, runner: Runner, _planned: list[Run]) -> list[Run]:
    recordings = _read(context)
    context.check_size(2 * len(recordings))
    usual = {
        path: _replayed(context, path, trace, Path(trace.name).parent.as_posix())
        for path, trace in recordings.items()
    }
    alone = [item for path, item in usual.items() if not recordings[path].follower]
    followed = [item for path, item in usual.items() if recordings[path].follower]
    followed += [
        _matched(context, path, trace, headway)
        for path, trace in recordings.items()
        if (headway := _first_headway(context, trace)) is not None
    ]
    runs = _drive_and_compare(context, runner, context.plan(followed), recordings)
    runs = _correct_headways(context, runner, runs, recordings)
    runs += runner.drive(context.plan(alone), context.keep_traces)
    return sorted(runs, key=lambda run: (run.result["group"] == MATCHED, run.result["recording"]))


def _read(context: SuiteContext) -> dict[str, LeadTrace]:
    found = recordings_of(Path(context.recordings), context.params, context.notes, context.left_out)
    return {path: found[path] for path in context.sampled(found)}


def _replayed(context: SuiteContext, path: str, trace: LeadTrace, group: str, **own: object) -> SuiteScenario:
    params = context.controller.adjusted(context.params.defaulting(own))
    scenario = replay_scenario(trace, params)
    own = {key: getattr(params, key) for key in own}
    scenario = replace(scenario, params=own)
    return SuiteScenario(scenario, group, labels={"recording": path})


def _matched(context: SuiteContext, path: str, trace: LeadTrace, headway: float) -> SuiteScenario:
    headway = round(float(np.clip(headway, *specs(Params)["headway"].within)), 3)
    return _replayed(
        context, path, replace(trace, name=f"{trace.name} matched"), MATCHED, headway=headway, **MATCHED_SETUP
    )


def _first_headway(context: SuiteContext, trace: LeadTrace) -> float | None:
    """The headway that matches a real ACC's time gap, which also includes the clearance at rest."""
    real = trace.follower
    if not real or real.driver != "ACC" or not real.time_gap:
        return None
    speed = float(np.median(real.speed[real.speed > MIN_TIME_GAP_SPEED]))
    return real.time_gap - context.steady_clearance(0.0) / speed


def _correct_headways(
    context: SuiteContext, runner: Runner, runs: list[Run], recordings: dict[str, LeadTrace]
) -> list[Run]:
    """Few controllers keep exactly the gap that they aim for, so drive again with the headway corrected."""
    kept, again = [], []
    for run in runs:
        result, path = run.result, run.result["recording"]
        adjustable = (
            result["group"] == MATCHED and result["time_gap"] and "headway" not in context.params.given
        )
        if adjustable and abs(result["time_gap"] / result["real_time_gap"] - 1) > TIME_GAP_TOLERANCE:
            wanted = result["real_time_gap"]  # assume that the clearance at rest is off by the same factor
            headway = result["headway"] + wanted * (wanted / result["time_gap"] - 1)
            again.append(
                context.planned(_matched(context, path, recordings[path], headway), result["suite_seed"])
            )
        else:
            kept.append(run)
    return kept + _drive_and_compare(context, runner, again, recordings)


def _drive_and_compare(
    context: SuiteContext, runner: Runner, plan: list[PlannedRun], recordings: dict[str, LeadTrace]
) -> list[Run]:
    """Each result also gets the figures of the real follower."""
    runs = runner.drive(plan, keep_traces=True)
    for run in runs:
        lead = recordings[run.result["recording"]]
        real, trace = lead.follower, run.trace
        assert real
        run.result.update({f"real_{name}": value for name, value in figures(lead, real).items()})
        run.result.update(dict.fromkeys(FIGURES), real_follower=real.name, real_driver=real.driver)
        if not run.result["collision"]:  # adding 0 * NaN blanks the rows that the real car's data lacks
            speed = np.interp(lead.t, trace["t"], trace["v_ego"]) + 0 * real.speed
            clearance = np.interp(lead.t, trace["t"], trace["gap_true"] - GAP_OFFSET) + 0 * real.clearance
            run.result.update(figures(lead, replace(real, speed=speed, clearance=clearance)))
    return runs if context.keep_traces else [replace(run, trace={}) for run in runs]


def figures(lead: LeadTrace, car: RecordedFollower) -> dict[str, float | None]:
    """Over the rows that have a gap and both speeds. Acceleration is a centred 1 s difference of speed."""
    rows = ~np.isnan(car.speed + car.clearance)
    later, earlier = (np.interp(lead.t + shift, lead.t, car.speed, np.nan, np.nan) for shift in (0.5, -0.5))
    accel = (later - earlier)[rows & ~np.isnan(later - earlier)]
    varies = rows.any() and np.ptp(lead.speed[rows]) > 0
    return {
        "time_gap": car.time_gap,
        "rms_accel_1s": float(np.sqrt(np.mean(accel**2))) if len(accel) else None,
        "oscillation_ratio": float(car.speed[rows].std() / lead.speed[rows].std()) if varies else None,
    }


def _medians(runs: Sequence[Run]) -> Row:
    """Ours and the real follower's, over the runs that have both."""
    row = {}
    for key, heading in FIGURES.items():
        both = [run for run in runs if None not in (run.result.get(key), run.result.get(f"real_{key}"))]
        pair = [f"{median(values(both, name)):.2f}" for name in (key, f"real_{key}") if both]
        row[heading + OURS_AND_REAL] = ", ".join(pair) or None
    return row


def summarise(runs: Sequence[Run]) -> list[Row]:
    usual = [run for run in runs if run.result["group"] != MATCHED]
    groups = {f"{folder}/": group for folder, group in grouped(usual).items()} | {"all": usual}
    return [
        {
            "folder": name,
            **tally(group),
            "min clearance m": min(values(group, "min_clearance"), default=None),
            "comfort %": 100 * share_of_ticks(group, "comfort_share"),
            "supervisor": share_of_ticks(group, "supervisor_share"),
            **_medians(group),
        }
        for name, group in groups.items()
    ]


def _smoother(run: Run) -> bool:
    """Whether both measures are lower than the real car's, at about the same time gap."""
    ours, real = ([run.result[prefix + key] for key in FIGURES] for prefix in ("", "real_"))
    if None in (*ours, *real) or not run.result["passed"]:
        return False
    return ours[0] <= real[0] * (1 + MAX_EXTRA_TIME_GAP) and ours[1] < real[1] and ours[2] < real[2]


def compare(runs: Sequence[Run]) -> list[Row]:
    matched = grouped(runs).get(MATCHED)
    if not matched:
        return []
    return [
        {
            MATCHED: name.removesuffix(" matched"),
            **tally(group),
            **_medians(group),
            "smoother": f"{sum(map(_smoother, group))}/{len(group)}",
        }
        for name, group in (grouped(matched, "scenario") | {"all": matched}).items()
    ]


SUITE = Suite(
    "traces",
    "Recorded leads",
    USUAL_SETUP,
    (
        "A run fails on a collision, or if the ego stays behind without a reason.",
        "The time gap, the RMS acceleration and the oscillation ratio are medians over the recordings. "
        "A column that starts with 'real' is that of the real follower.",
        "Where the real follower used an ACC, the sedan also drives at the time gap of that follower.",
        "A run is 'smoother' if its RMS acceleration and its oscillation ratio are lower than the real "
        "follower's, at a time gap that is at most 5 % longer.",
        "The real car also met gradients, bends and a set speed, and its speed has measurement noise.",
    ),
    finish=drive,
    summarise=summarise,
    compare=compare,
    takes_recordings=True,
)
