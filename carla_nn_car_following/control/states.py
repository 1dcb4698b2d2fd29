"""The states of an ACC after ISO 15622, the transitions between them, and the take-over request."""

from enum import IntEnum

import numpy as np

from ..config import Params
from ..signals import Array, Situation
from . import comfort

STANDSTILL_SPEED = 0.05  # m/s
_CLOSING_TIME = 4.0  # s

# The reasons for a take-over request, the most serious first. 0 stands for no request.
REQUESTS = ("", "radar", "braking", "fault")

RADAR_TIMEOUT = 0.5  # s without a fresh frame
SHOWN_FOR = 2.0  # s after its cause has gone, so that a person can notice it


class State(IntEnum):
    OFF = 0
    STANDBY = 1
    SPEED_CONTROL = 2
    FOLLOWING = 3
    HOLD = 4


class Button(IntEnum):
    NONE = 0
    ENGAGE = 1  # from off or standby
    CANCEL = 2
    RESUME = 3  # only from standby
    OFF = 4


# NumPy is many times faster with plain numbers than with members of an enumeration.
_OFF, _STANDBY, _SPEED_CONTROL, _FOLLOWING, _HOLD = map(int, State)
_, _ENGAGE, _CANCEL, _RESUME, _SWITCH_OFF = map(int, Button)

STATES = tuple(state.name.lower().replace("_", "-") for state in State)  # as traces and topics name them


def is_active(state: Array) -> Array:
    return state >= _SPEED_CONTROL


def held_back(situation: Situation, state: Array) -> Array:
    """Whether a lead keeps the car below the set speed. `state` adds hysteresis."""
    lead, speed, goal = situation.lead, situation.speed, situation.goal
    allowed = speed + lead.v_rel + (lead.gap - goal.desired_gap(speed)) / _CLOSING_TIME
    return lead.present & (allowed < goal.v_set + np.where(state == _FOLLOWING, 1.0, 0.3))


def transition(
    state: Array, button: Array, braking: Array, faulty: Array, held_back: Array, standing: Array
) -> Array:
    """The next state. `braking` is the person's brake pedal, and `faulty` is a dead radar.

    A fault prevents a start. It does not end control, as the person may not be ready.
    """
    engaged = np.where(standing, _HOLD, np.where(held_back, _FOLLOWING, _SPEED_CONTROL))
    if not (np.count_nonzero(button) or np.count_nonzero(braking | ~is_active(state))):
        return engaged
    off = state == _OFF
    starts = (button == _ENGAGE) | ((button == _RESUME) & ~off)
    stops = (button == _CANCEL) | braking
    active = (is_active(state) | (starts & ~faulty)) & ~stops
    switched_on = np.where(active, engaged, _STANDBY)
    return np.where((button == _SWITCH_OFF) | (off & (button != _ENGAGE)), _OFF, switched_on)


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
