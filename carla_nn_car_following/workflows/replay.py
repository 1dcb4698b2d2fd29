"""Runs perception and a controller on a real radar's log, in open loop."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..driving.open_loop import TRACK_LIST, replay_open_loop, write_open_loop_trace
from ..driving.recording import Trace
from ..evaluation.hardest_braking import hardest_braking, requested_decel
from ..evaluation.metrics import AT_REST_BELOW, PHANTOM_DECEL
from ..report.log_replay import plottable, write_log_page
from ..report.table import cell, printable
from ..scenario.recordings.radar_log import read_radar_log
from ..signals import GAP_OFFSET
from ..support.errors import InputError
from ..support.files import file_name
from ..support.terminal import ascii_powers
from .job import Job, Outcome
from .reproduce import command, given
from .variants import check_one_controller, variants_of

_LABELS = {
    "duration": "duration, s",
    "lead_share": "share of the time with a lead",
    "min_clearance_est": "min estimated clearance, m",
    "max_decel_request": "hardest braking asked for, m/s²",
    "braking_requests": f"brakings of over {PHANTOM_DECEL:g} m/s²",
    "supervisor_share": "share of the time in which the supervisor set the pedal",
    "takeover_requests": "take-over requests",
}


def replay(job: Job) -> Outcome:
    options = job.options
    check_one_controller(variants := variants_of(_with_log_radar(job), "nn-mpc"))
    controller, params = variants[0].controller, variants[0].params
    log = read_radar_log(
        options.radar_log,
        params.log_columns,
        params.speed_unit,
        time_column=params.time_column,
        time_unit=params.time_unit,
    )
    title = f"{controller.name} on the radar log {printable(log.name)} (open loop)"
    job.say(title)
    trace = replay_open_loop(log, controller, params)
    figures = _figures(trace, params.dt)
    shown = {_LABELS[name]: value for name, value in figures.items()}
    braking = hardest_braking(trace, log.radar, params)
    if options.trace:
        write_open_loop_trace(job.writing(options.trace), trace)
    if job.writes_to("out"):
        from ..report.plots import plot_run  # only here: matplotlib takes long to import

        path = Path(params.out) / f"{file_name(controller.name, 'replay', log.name)}.png"
        plot_run(job.writing(path), plottable(trace), title)
    if options.report:
        again = command(controller, {"mode": "replay", "radar_log": options.radar_log, **given(job.params)})
        write_log_page(
            job.writing(options.report),
            title,
            trace,
            log.radar,
            shown,
            braking,
            again,
            controller,
            job.warnings,
        )
    labels = {"radar_log": options.radar_log, "controller": controller.name, "sees": controller.sees}
    lines = [ascii_powers(f"{label}: {cell(value)}") for label, value in shown.items()]
    if braking:
        at = trace["t"][braking.tick]
        lines.append(f"The hardest braking came at {at:.2f} s on the log's clock. {braking.sentences}")
    lines.append("A log has no ground truth, so there is no verdict.")
    return Outcome(labels | figures, "\n".join(lines))


def _with_log_radar(job: Job) -> Job:
    params = job.params
    if not job.options.radar_log:
        raise InputError("replay needs a log. Give --radar-log FOLDER, with radar.csv and ego.csv in it.")
    for key in ("perception", "selector"):
        if getattr(params, key) == "truth":
            raise InputError(f"a radar log holds no ground truth. Leave out --{key} truth.")
    own_sheet = Path(params.radar).suffix
    if not own_sheet and params.radar != type(params).radar:
        raise InputError(f"the log has its own radar, not '{params.radar}'. Give --radar FILE.yaml, or none.")
    radar = params.radar if own_sheet else str(TRACK_LIST)
    return replace(
        job, params=params.updated(radar=radar, lane="none", perception=params.perception or "radar")
    )


def _figures(trace: Trace, dt: float) -> dict[str, Any]:
    def count_starts(happens: np.ndarray) -> int:
        return int((np.diff(happens.astype(int), prepend=0) > 0).sum())

    gaps, moving = trace["gap_est"][~np.isnan(trace["gap_est"])], trace["v_ego"] >= AT_REST_BELOW
    decel = requested_decel(trace)
    return {
        "duration": len(decel) * dt,
        "lead_share": len(gaps) / len(decel),
        "min_clearance_est": float(gaps.min() - GAP_OFFSET) if gaps.size else None,
        "max_decel_request": max(float(decel.max()), 0.0),
        "braking_requests": count_starts(decel > PHANTOM_DECEL),
        "supervisor_share": float(np.mean((trace["reason"] > 0) & moving)),
        "takeover_requests": count_starts(trace["takeover"] > 0),
    }
