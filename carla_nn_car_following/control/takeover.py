"""The request that the person in the car take over."""

import numpy as np

from ..config import Params
from ..signals import Array
from . import comfort

# The reasons for a request, the most serious first. 0 stands for no request.
REQUESTS = ("", "radar", "braking", "fault")

RADAR_TIMEOUT = 0.5  # s without a fresh frame
SHOWN_FOR = 2.0  # s after its cause has gone, so that a person can notice it


class TakeOver:
    """It only makes the request. The car goes on braking as hard as it must until the person takes over."""

    def __init__(self, params: Params, episodes: int) -> None:
        self._dt, self._decel_limit = params.dt, params.decel_limit or np.inf
        self._always_allowed = min(*comfort.MAX_DECELS, self._decel_limit)  # at any speed
        self._request, self._left = np.zeros(episodes, dtype=int), np.zeros(episodes)

    def restart(self, rows: Array) -> None:
        self._left[rows] = 0.0

    def __call__(self, active: Array, dead_radar: Array, needed: Array, speed: Array, fault: Array) -> Array:
        """An index into REQUESTS. `needed` is the deceleration that the road ahead calls for."""
        if not np.count_nonzero(dead_radar | fault | (needed > self._always_allowed) | (self._left > 0)):
            return np.zeros(len(speed), dtype=int)
        too_hard = (needed > np.minimum(comfort.max_decel(speed), self._decel_limit)) & (speed > 1.0)
        cause = np.where(dead_radar, 1, np.where(too_hard, 2, 3 * fault))
        self._left = np.where(cause > 0, SHOWN_FOR, self._left - self._dt) * active
        self._request = np.where(cause > 0, cause, self._request) * (self._left > 1e-9)
        return self._request
