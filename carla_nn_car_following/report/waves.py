"""The speeds along a platoon, for the page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..evaluation.runs import Run
from ..evaluation.suites.suite import grouped
from .curves import listed, thinned, thinned_times

POINTS = 600


def waves_of(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """For each controller, the leader's speed and then each car's, on the first seed."""
    waves = []
    for controller, own in grouped([run for run in runs if "car" in run.result], "controller").items():
        platoon = next(iter(grouped(own, "suite_seed").values()))
        traces = [run.trace for run in platoon if run.trace]
        t = traces[0]["t"]
        # A car that collided has a shorter trace.
        speeds = [np.interp(t, trace["t"], trace["v_ego"], right=np.nan) for trace in traces]
        lines = [listed(thinned(speed, POINTS)) for speed in (traces[0]["v_lead"], *speeds)]
        waves.append({"title": controller, "t": listed(thinned_times(t, POINTS)), "speeds": lines})
    return waves
