"""Whether the reference driver, at the wheel from the start of an episode, comes through it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..config import Params
from ..driving.controllers import load_controller
from ..driving.episode import Episode
from ..scenario.case import Case

REFERENCE_DRIVER = load_controller("reference", Params())
# These keep their defaults. The run's own values would change the reference driver, or slow it down.
_FIXED = {
    key: getattr(Params, key) for key in ("lane", "steering", "k_speed", "k_throttle", "sensors", "realtime")
}


def reference_survives(cases: Sequence[Case]) -> list[bool]:
    """For one batch of embedded cases."""
    collided = np.zeros(len(cases), dtype=bool)
    fixed = [replace(case, params=replace(case.params, **_FIXED)) for case in cases]
    with Episode(fixed, REFERENCE_DRIVER) as episode:
        for tick in episode:
            collided |= tick.truth.collision & tick.active
    return (~collided).tolist()
