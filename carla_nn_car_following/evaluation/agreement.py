"""How far the embedded simulator lies from a CARLA server, in the same runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .runs import Run

__all__ = ["SIDES", "Comparison", "differences", "verdict"]

Row = dict[str, Any]
Comparison = Sequence[Run]  # one case and controller, driven on each of the SIDES

SIDES = "CARLA", "embedded", "calibrated"
_FIGURES = {
    "min_clearance": "min clearance m",
    "mean_abs_gap_error": "gap error m",
    "max_decel": "max decel m/s2",
    "gap_rmse": "gap RMSE m",
}


def differences(comparisons: Sequence[Comparison]) -> list[Row]:
    return [
        {
            "scenario": run.result["scenario"],
            "controller": run.result["controller"],
            "sees": run.result["sees"],
            "on": side,
            "collision": run.result["collision"],
            **{heading: run.result[key] for key, heading in _FIGURES.items()},
            "gap off CARLA m": _apart(run, runs[0], "gap_true"),
            "speed off CARLA m/s": _apart(run, runs[0], "v_ego"),
        }
        for runs in comparisons
        for side, run in zip(SIDES, runs, strict=True)
    ]


def verdict(comparisons: Sequence[Comparison]) -> list[str]:
    """A sentence for each side but CARLA's."""
    sentences = []
    for index, car in ((1, "As it is"), (2, "With the calibrated file")):
        pairs = [(runs[0].result, runs[index].result) for runs in comparisons]
        agreed = sum(there["collision"] == here["collision"] for there, here in pairs)
        kinder = [(here["min_clearance"] or 0.0) - (there["min_clearance"] or 0.0) for there, here in pairs]
        sentences.append(
            f"{car}, the embedded simulator agrees with CARLA on a collision or none in {agreed} of "
            f"{len(pairs)} runs. Its least clearance minus CARLA's is "
            f"{min(kinder):+.2f} to {max(kinder):+.2f} m."
        )
    return sentences


def _apart(one: Run, other: Run, signal: str) -> float | None:
    """RMS, over the ticks that both have."""
    assert one.trace and other.trace
    ticks = min(len(one.trace[signal]), len(other.trace[signal]))
    apart = one.trace[signal][:ticks] - other.trace[signal][:ticks]
    apart = apart[np.isfinite(apart)]
    return None if one is other or not len(apart) else float(np.sqrt(np.mean(apart**2)))
