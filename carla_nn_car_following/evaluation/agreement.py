"""How much the embedded simulator differs from a CARLA server, in the same runs."""

from collections.abc import Sequence

import numpy as np

from .runs import Row, Run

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
            "gap off CARLA m": _rms_difference(run, runs[0], "gap_true"),
            "speed off CARLA m/s": _rms_difference(run, runs[0], "v_ego"),
        }
        for runs in comparisons
        for side, run in zip(SIDES, runs, strict=True)
    ]


def verdict(comparisons: Sequence[Comparison]) -> list[str]:
    """A sentence for the embedded simulator as it is, and one for it with the calibrated file."""
    sentences = []
    for index, car in ((1, "As it is"), (2, "With the calibrated file")):
        pairs = [(runs[0].result, runs[index].result) for runs in comparisons]
        agreed = sum(carla["collision"] == embedded["collision"] for carla, embedded in pairs)
        extra_clearance = [
            (embedded["min_clearance"] or 0.0) - (carla["min_clearance"] or 0.0) for carla, embedded in pairs
        ]
        sentences.append(
            f"{car}, the embedded simulator agrees with CARLA on a collision or none in {agreed} of "
            f"{len(pairs)} runs. Its least clearance minus CARLA's is "
            f"{min(extra_clearance):+.2f} to {max(extra_clearance):+.2f} m."
        )
    return sentences


def _rms_difference(one: Run, other: Run, signal: str) -> float | None:
    """Over the ticks that both runs have."""
    assert one.trace and other.trace
    ticks = min(len(one.trace[signal]), len(other.trace[signal]))
    difference = one.trace[signal][:ticks] - other.trace[signal][:ticks]
    difference = difference[np.isfinite(difference)]
    return None if one is other or not len(difference) else float(np.sqrt(np.mean(difference**2)))
