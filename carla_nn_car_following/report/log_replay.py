"""The page of a real radar's log. A log has no ground truth, so it shows only the estimates."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..car.vehicle import EGO_LENGTH
from ..driving.controllers import Controller
from ..driving.recording import Trace
from ..evaluation.hardest_braking import Braking
from ..scenario.recordings.radar_log import RadarEntries
from ..signals import GAP_OFFSET, Array
from .rendering import FRAME_BUDGET, described, marks_of, player_data, render, versions
from .replay import FRAME_TIME, MAX_RETURNS, Frame, RoadLayout, most_probable

HARDEST = "Hardest braking"
_TRACK_SIGNALS = ("x", "y", "probability", "confirmed")
_STRAIGHT = np.array([[-60.0, 0.0], [0.0, 0.0], [260.0, 0.0]])  # drawn as the lane, since a log has none


def write_log_page(
    path: Path,
    title: str,
    trace: Trace,
    entries: RadarEntries,
    figures: Mapping[str, Any],
    braking: Braking | None,
    command: str,
    controller: Controller,
    warnings: Sequence[str],
) -> None:
    """`trace` is that of `replay_open_loop`."""
    t, shown = trace["t"], plottable(trace)
    travelled = np.cumsum(trace["v_ego"] * np.diff(t, prepend=t[0]))
    count = min(len(t), FRAME_BUDGET, round(shown["t"][-1] / FRAME_TIME) + 2)
    marks = ({HARDEST: braking.tick} if braking else {}) | marks_of(trace)
    ticks = {*np.linspace(0, len(t) - 1, count).round().astype(int).tolist(), *marks.values()}
    frames = [
        _frame(shown, tick, travelled[tick], _entries_before(entries, t[tick])) for tick in sorted(ticks)
    ]
    replay: dict[str, Any] = player_data(shown, frames, RoadLayout(), marks) | {"overlays": {}}
    if braking and braking.place:
        replay["culprit"] = {"t": replay["marks"][HARDEST], "place": braking.place}
    provenance = versions() | {f"controller {controller.name}": described(controller)}
    values: dict[str, Any] = {"figures": figures, "command": command, "provenance": provenance}
    values |= {"braking": braking, "braking_at": replay["marks"].get(HARDEST), "start": float(t[0])}
    render(path, "log.html.j2", [replay], warnings=warnings, title=title, **values)


def plottable(trace: Trace) -> Trace:
    """With times from 0, and with the estimated speed of the lead."""
    return trace | {"t": trace["t"] - trace["t"][0], "v_lead": trace["v_ego"] + trace["v_rel_est"]}


def _entries_before(entries: RadarEntries, t: float) -> Array:
    rows = slice(*np.searchsorted(entries.t, [t - FRAME_TIME, t], "right"))
    return np.column_stack([entries.x[rows], entries.y[rows]])[entries.valid[rows]][-MAX_RETURNS:]


def _frame(trace: Trace, tick: int, travelled: float, returns: Array) -> Frame:
    ahead = trace["gap_est"][tick] - GAP_OFFSET + EGO_LENGTH / 2
    tracks = most_probable(np.column_stack([trace[f"track_{name}"][tick] for name in _TRACK_SIGNALS]))
    estimate = None if np.isnan(ahead) else np.array([ahead, trace["lateral_est"][tick], 0.0])
    t, no_cars = float(trace["t"][tick]), np.zeros((0, 7))
    return Frame(t, travelled, _STRAIGHT, no_cars, -1, estimate, returns, tracks)
