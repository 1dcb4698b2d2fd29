"""How well a dataset's radar range agrees with its truth: the check to run before training on it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..car.radar import RANGE_TO_GAP
from .dagger import OTHER_OBJECT
from .dataset import Dataset

MAX_SPREAD, MAX_FAR_SHARE, MIN_TRACKED_SHARE = 1.0, 0.02, 0.5  # m; of frames; of frames with a lead


def analyse(data: Dataset) -> list[dict[str, Any]]:
    """A row for each scenario, on truth minus radar range."""
    scenario = np.array(data.scenarios)[data["episode"]]
    return [{"scenario": name, **_figures(data, scenario == name)} for name in dict.fromkeys(data.scenarios)]


def _figures(data: Dataset, chosen: np.ndarray) -> dict[str, Any]:
    with_lead = chosen & data["lead_present"]
    both = with_lead & data["lead_tracked"]
    figures: dict[str, Any] = {"frames": int(chosen.sum()), "tracked": int(both.sum())}
    if both.sum() < 2:
        empty = dict.fromkeys(("mean", "spread", "share_over_5m", "correlation"))
        return figures | empty | {"verdict": "unusable: no frames with a tracked lead"}
    truth, radar = data["gap_true"][both].astype(float), data["radar_d"][both].astype(float)
    error = truth - radar
    far_share = float(np.mean(np.abs(error) > OTHER_OBJECT))
    # The ticks of a change of lead are few but far off, and would swamp the spread of the rest.
    spread_of_rest = error[np.abs(error) <= OTHER_OBJECT].std() if far_share < 1 else np.inf
    faults = (
        (both.sum() < MIN_TRACKED_SHARE * with_lead.sum(), "the lead is mostly not tracked"),
        (far_share > MAX_FAR_SHARE, "the radar often follows something else"),
        (spread_of_rest > MAX_SPREAD, "the range scatters"),
        (abs(np.median(error) - RANGE_TO_GAP) > MAX_SPREAD, f"the offset is far from {RANGE_TO_GAP} m"),
    )
    return figures | {
        "mean": float(error.mean()),
        "spread": float(error.std()),
        "share_over_5m": far_share,
        "correlation": float(np.corrcoef(truth, radar)[0, 1]) if min(truth.std(), radar.std()) > 0 else None,
        "verdict": next((f"poor: {why}" for applies, why in faults if applies), "good"),
    }
