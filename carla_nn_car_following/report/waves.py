"""The speeds along a platoon, for the page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..evaluation.comparison import variant_name
from ..evaluation.runs import Run
from ..evaluation.suites.suite import grouped
from ..support.grouping import group_by
from .cases import MAX_SIDES
from .curves import listed, thinned, thinned_times

POINTS = 600


def waves_of(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """For each controller, the leader's speed and then each car's, on the first seed."""
    waves = []
    platoons = group_by([run for run in runs if "car" in run.result], lambda run: variant_name(run.result))
    for name, own in list(platoons.items())[:MAX_SIDES]:
        platoon = next(iter(grouped(own, "suite_seed").values()))
        traces = [run.trace for run in platoon if run.trace]
        t = traces[0]["t"]
        # A car that collided has a shorter trace.
        speeds = [np.interp(t, trace["t"], trace["v_ego"], right=np.nan) for trace in traces]
        lines = [
            {"label": "leader", "values": listed(thinned(traces[0]["v_lead"], POINTS)), "style": "target"}
        ]
        for car, speed in enumerate(speeds):  # cars further back are darker
            colour = f"color-mix(in oklab, var(--blue) {100 * car // max(len(speeds) - 1, 1)}%, #f5c76a)"
            lines.append({"label": car + 1, "values": listed(thinned(speed, POINTS)), "colour": colour})
        waves.append({"title": name, "t": listed(thinned_times(t, POINTS)), "lines": lines})
    return waves
