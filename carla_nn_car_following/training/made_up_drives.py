"""Made-up drives for the situations that recordings lack, such as a full stop in a motorway recording."""

from collections.abc import Sequence

import numpy as np

from ..scenario.model import RealFollower, SpeedProfile
from ..scenario.replayed import Pair
from ..signals import Array
from .closed_loop import STEP

TOP_SPEED = 36.0  # m/s
STOP_SHARE = 0.3  # of the lead's changes of speed
ACCELERATIONS, DECELERATIONS = (0.3, 2.0), (0.3, 7.0)  # m/s²
HOLD_TIMES = (1.0, 10.0)  # s between two changes of speed
TIME_GAPS = (0.5, 3.0)  # s
LEAST_CLEARANCE = 2.0  # m at rest
AT_REST = 1.0  # m/s: a slower follower shows its clearance at rest


class MadeUpDrives:
    """The lead changes its speed at random. The follower repeats that speed one time gap later.

    That is Newell's model of car following. Its time gap and its clearance at rest are the real followers'.
    """

    def __init__(self, real: Sequence[Pair], seconds: float, rng: np.random.Generator) -> None:
        self._t, self._rng = np.arange(round(seconds / STEP) + 1) * STEP, rng
        table = np.hstack([[pair.follower.speed, pair.follower.clearance] for pair in real])
        speed, clearance = table[:, np.isfinite(table).all(axis=0)]
        standing = clearance[speed < AT_REST]
        self.at_rest = max(float(np.median(standing)) if len(standing) else 0.0, LEAST_CLEARANCE)
        self.time_gap = np.clip((clearance.mean() - self.at_rest) / max(speed.mean(), AT_REST), *TIME_GAPS)

    def pairs(self, count: int) -> list[Pair]:
        return [self._behind(self._lead_speeds()) for _ in range(count)]

    def _behind(self, lead: Array) -> Pair:
        t = self._t
        speed = np.interp(t - self.time_gap, t, lead)
        clearance = self.at_rest + self.time_gap * lead[0] + np.cumsum(lead - speed) * STEP
        return Pair("made up", "", "unknown", SpeedProfile(t, lead), RealFollower("", t, speed, clearance))

    def _lead_speeds(self) -> Array:
        rng = self._rng
        times, speeds = [0.0], [rng.uniform(0, TOP_SPEED)]
        while times[-1] < self._t[-1]:
            target = rng.uniform(0, TOP_SPEED) * (rng.random() > STOP_SHARE)
            rate = rng.uniform(*(ACCELERATIONS if target > speeds[-1] else DECELERATIONS))
            start = times[-1] + rng.uniform(*HOLD_TIMES)
            times += [start, start + abs(target - speeds[-1]) / rate]
            speeds += [speeds[-1], target]
        return np.interp(self._t, times, speeds)
