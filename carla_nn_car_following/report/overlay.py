"""Whether two runs of one case fit into one picture. They do if only the egos drove differently."""

from typing import Any

import numpy as np

from ..evaluation.runs import Run
from .replay import road_layout

MAX_APART = 100.0  # m between the two egos; further back the picture has no road
_SAME_SIDE, _SAME_SPEED = 0.2, 0.1  # m and m/s by which a road user may differ between the runs
_SAME_PLACE, _DRIFT = 0.5, 1e-3  # m, and m for each m driven: an ego's path is not exactly the lane's length


def overlay_of(run: Run, other: Run) -> dict[str, Any]:
    """`headStart` is how far the other ego starts ahead, in m. Or `apart` says why they do not fit."""
    if (
        run.case.scenario.road != other.case.scenario.road
        or road_layout(run).edges != road_layout(other).edges
    ):
        return {"apart": "The road differs between these two runs"}
    theirs = {round(frame.t, 6): frame for frame in other.frames}
    pairs = [(frame, theirs[t]) for frame in run.frames if (t := round(frame.t, 6)) in theirs]
    ours, others = (np.concatenate([frame.traffic for frame in side]) for side in zip(*pairs, strict=True))
    differs = {"apart": "The other traffic differs between these two runs"}
    if ours.shape != others.shape:
        return differs
    place, side, speed, length = (ours - others).T
    shifts = place[np.isfinite(place)]
    head_start = float(shifts[0]) if len(shifts) else 0.0
    limits = _SAME_PLACE + _DRIFT * pairs[-1][0].travelled, _SAME_SIDE, _SAME_SPEED, 0.0
    errors = shifts - head_start, side, speed, length
    if any((np.abs(error) > limit).any() for error, limit in zip(errors, limits, strict=True)):
        return differs
    if any(abs(head_start + b.travelled - a.travelled) > MAX_APART for a, b in pairs):
        return {"apart": f"The two egos get more than {MAX_APART:g} m apart"}
    return {"headStart": round(head_start, 2)}
