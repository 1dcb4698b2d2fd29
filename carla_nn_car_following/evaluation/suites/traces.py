"""Every recording in a folder as the lead, with the real follower's figures beside ours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np

from ...config import Params
from ...scenario.case import replay_scenario
from ...scenario.lead_trace import MOVING, Follower, LeadTrace
from ...scenario.model import SpeedProfile
from ...scenario.recordings.names import listed
from ...scenario.sources import recording_of, recordings_of
from ...signals import GAP_OFFSET
from ...support.declared import specs
from ...support.errors import InputError
from ..runs import Run
from .suite import USUAL_SETUP, Entry, Job, Row, Suite, grouped, share_of_ticks, tally, values

MATCHED = "at a real ACC's time gap"
MATCHED_SETUP = {"vehicle": "sedan", "radar": "automotive"}
CLOSE_ENOUGH, STILL_FAIR = 0.02, 0.05  # shares of the real time gap
FIGURES = {
    "time_gap": "time gap s",
    "rms_accel_1s": "RMS accel m/s2",
    "oscillation_ratio": "oscillation ratio",
}


def drive(job: Job) -> list[Run]:
    recordings = _read(job)
    job.check_size(2 * len(recordings))
    usual = {
        path: _entry(job, path, trace, Path(trace.name).parent.as_posix())
        for path, trace in recordings.items()
    }
    alone = [entry for path, entry in usual.items() if not recordings[path].follower]
    followed = [entry for path, entry in usual.items() if recordings[path].follower]
    followed += [
        _matched(job, path, trace, headway)
        for path, trace in recordings.items()
        if (headway := _first_headway(job, trace)) is not None
    ]
    runs = _drive_beside(job, [(entry, seed) for entry in followed for seed in job.seeds], recordings)
    runs = _match_better(job, runs, recordings) + job.drive(alone)
    return sorted(runs, key=lambda run: (run.result["group"] == MATCHED, run.result["recording"]))


def _read(job: Job) -> dict[str, LeadTrace]:
    """By path. Each is named by its place below the folder, since two folders may hold the same name."""
    params, root = job.params, Path(job.params.lead_trace)
    if not params.lead_trace:
        raise InputError("the traces suite needs recordings. Give --lead-trace FOLDER.")
    if root.is_file():
        return {str(root): replace(recording_of(root, params), name=root.name)}
    found = recordings_of(root, params)

    def name(path: Path) -> str:
        return path.relative_to(root).as_posix()

    job.left_out.update({name(path): reason for path, reason in found.refused.items()})
    if found.others:
        job.notes.append(f"These files are no recordings: {listed([*map(name, found.others)])}.")
    return {
        str(path): replace(found.playable[path], name=name(path)) for path in job.sampled([*found.playable])
    }


def _entry(job: Job, path: str, trace: LeadTrace, group: str, **own: object) -> Entry:
    params = job.controller.adjusted(job.params.defaulting(own))
    scenario = replay_scenario(trace.name, SpeedProfile(trace.t, trace.speed), params)
    own = {key: getattr(params, key) for key in own}
    scenario = replace(scenario, params=own)
    return Entry(scenario, group, labels={"recording": path})


def _matched(job: Job, path: str, trace: LeadTrace, headway: float) -> Entry:
    headway = round(float(np.clip(headway, *specs(Params)["headway"].within)), 3)
    return _entry(
        job, path, replace(trace, name=f"{trace.name} matched"), MATCHED, headway=headway, **MATCHED_SETUP
    )


def _first_headway(job: Job, trace: LeadTrace) -> float | None:
    """A measured time gap includes the clearance kept at rest; a headway does not."""
    real = trace.follower
    if not real or real.driver != "ACC" or not real.time_gap:
        return None
    return real.time_gap - job.steady_clearance(0.0) / float(np.median(real.speed[real.speed > MOVING]))


def _match_better(job: Job, runs: list[Run], recordings: dict[str, LeadTrace]) -> list[Run]:
    """Few controllers keep just the gap that they aim for, so drive again with the headway corrected."""
    kept, again = [], []
    for run in runs:
        result, path = run.result, run.result["recording"]
        adjustable = result["group"] == MATCHED and result["time_gap"] and "headway" not in job.params.given
        if adjustable and abs(result["time_gap"] / result["real_time_gap"] - 1) > CLOSE_ENOUGH:
            wanted = result["real_time_gap"]  # the clearance at rest is taken to be stretched alike
            headway = result["headway"] + wanted * (wanted / result["time_gap"] - 1)
            again.append((_matched(job, path, recordings[path], headway), result["suite_seed"]))
        else:
            kept.append(run)
    return kept + _drive_beside(job, again, recordings)


def _drive_beside(job: Job, seeded: list[tuple[Entry, int]], recordings: dict[str, LeadTrace]) -> list[Run]:
    runs = job.drive_seeded(seeded, keep_traces=True)
    for run in runs:
        lead = recordings[run.result["recording"]]
        real, trace = lead.follower, run.trace
        assert real and trace
        run.result.update({f"real_{name}": value for name, value in figures(lead, real).items()})
        run.result.update(dict.fromkeys(FIGURES), real_follower=real.name, real_driver=real.driver)
        if not run.result["collision"]:  # ours has the real car's holes, so that both cover the same rows
            speed = np.interp(lead.t, trace["t"], trace["v_ego"]) + 0 * real.speed
            clearance = np.interp(lead.t, trace["t"], trace["gap_true"] - GAP_OFFSET) + 0 * real.clearance
            run.result.update(figures(lead, replace(real, speed=speed, clearance=clearance)))
    return [replace(run, trace=None) for run in runs]


def figures(lead: LeadTrace, car: Follower) -> dict[str, float | None]:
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
        row[f"{heading}: ours, real"] = ", ".join(pair) or None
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
    """Under the real car in both measures, without the help of a longer gap."""
    ours, real = ([run.result[prefix + key] for key in FIGURES] for prefix in ("", "real_"))
    if None in (*ours, *real) or not run.result["passed"]:
        return False
    return ours[0] <= real[0] * (1 + STILL_FAIR) and ours[1] < real[1] and ours[2] < real[2]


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
        "A run fails on a collision, or if the car stays behind. Pairs are medians.",
        "Behind a real ACC's leader we also drive the sedan, at a headway that gives that car's time gap.",
        "'smoother' counts runs under the real car in RMS acceleration and ratio, at most 5 % further back.",
        "The real car also met gradients, bends and a set speed, and its speed has measurement noise.",
    ),
    drive,
    summarise,
    compare,
    takes_recordings=True,
)
