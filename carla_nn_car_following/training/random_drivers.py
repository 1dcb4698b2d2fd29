"""The drivers of the selector's training scenes. They see the truth, and each has its own habits.

If all drove well, the net would learn from our own speed whether an object is in the way. So some react
to an object late or too late, and some stop for what is only beside the lane.
"""

from collections.abc import Sequence

import numpy as np

from ..driving.labeller import lane_offsets
from ..perception.cues import CORRIDOR
from ..scenario.case import Case
from ..signals import Array, Situation, Truth

DISTRACTED_SHARE, NERVOUS_SHARE = 0.2, 0.3  # of the drivers


class RandomDrivers:
    """A following law with a driver for each case. Call `look` after every tick."""

    output = "accel"

    def __init__(self, cases: Sequence[Case]) -> None:
        # The 1 gives other numbers than the scene has, or habits would go with its speed.
        drawn = np.array([np.random.default_rng([case.params.seed, 1]).random(10) for case in cases]).T
        self._usual_decel, self._time_gap = 0.7 + 3.5 * drawn[0], 0.5 + 1.3 * drawn[1]  # m/s² and s
        self._phase = 7 * drawn[2]  # of a slow wave in the speed
        self._wakes_at = np.where(drawn[3] < DISTRACTED_SHARE, 2.5 * drawn[4], np.inf)  # s to the collision
        self._nervous_until = (drawn[5] < NERVOUS_SHARE) * (8 + 14 * drawn[6])  # s
        self._wide_corridor, self._at_rest = CORRIDOR + 1.5 * drawn[7], 0.7 + 4 * drawn[8] ** 2  # m
        self._sight = 1.2 + 5 * drawn[9] ** 2  # s to an object, from which the driver reacts to it
        self._accel: Array = np.zeros(len(cases))

    def look(self, t: float, truth: Truth, speed: Array, set_speed: Array) -> None:
        ahead, own_speed, usual = truth.ahead, speed[:, None], self._usual_decel
        corridor = np.where(t < self._nervous_until, self._wide_corridor, CORRIDOR)[:, None]
        sight = np.maximum(self._sight[:, None] * -ahead.v_rel, 10 + 2 * (own_speed + ahead.v_rel))
        noticed = (np.abs(lane_offsets(truth)) - ahead.half_span < corridor) & (ahead.clearance < sight)
        room = np.where(noticed, np.maximum(ahead.clearance - self._at_rest[:, None], 0.05), np.inf)
        closing, lead_braking = np.maximum(-ahead.v_rel, 0.0), np.maximum(-ahead.accel, 0.0)

        needed = (closing**2 / (2 * room) + lead_braking * (room < 3 * own_speed) / 2).max(axis=1)
        following = (0.4 * (room - self._time_gap[:, None] * own_speed) + 0.8 * ahead.v_rel).min(axis=1)
        accel = np.where(needed > usual, -1.2 * needed, np.maximum(following, -usual))
        self._wakes_at[(room / np.maximum(closing, 1.0)).min(axis=1) < self._wakes_at] = np.inf
        cruising = np.minimum(set_speed - speed, 1.5) - (1 + np.sin(self._phase + 0.6 * t)) * (usual > 3)
        self._accel = np.minimum(np.where(np.isinf(self._wakes_at), accel, np.inf), cruising)

    def propose(self, now: Situation) -> Array:
        return self._accel
