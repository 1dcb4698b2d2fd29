"""The classic ACC: the baseline, and the cascade's first teacher."""

from __future__ import annotations

import numpy as np

from ..config import Params
from ..signals import Array, Goal, Lead, Situation
from ..vehicle import Vehicle, load_vehicle

FREE, FOLLOWING, TOO_CLOSE = 0, 1, 2


class ClassicACC:
    """A constant-time-gap law with a feed-forward throttle."""

    output = "pedal"

    def __init__(self, params: Params) -> None:
        self._params, self._vehicle = params, load_vehicle(params.vehicle)

    def propose(self, situation: Situation) -> Array:
        p, lead, speed = self._params, situation.lead, situation.speed
        accel = p.kp * (lead.gap - situation.goal.desired_gap(speed)) + p.kv * lead.v_rel
        # Kept under the holding throttle: above it, the pedal would chatter round accel = 0.
        feed_forward = np.minimum(p.k_feedforward * speed, 0.9 * self._vehicle.hold(speed))
        pedal = np.where(accel >= 0, p.k_throttle * accel + feed_forward, p.k_brake * accel)
        return np.where(lead.present, np.minimum(np.maximum(pedal, -1.0), 1.0), 1.0)


def set_speed_cap(params: Params, vehicle: Vehicle, v_set: Array, speed: Array) -> Array:
    """The highest pedal that the set speed allows."""
    return vehicle.hold(speed) + params.k_throttle * params.k_speed * (v_set - speed)


def follow_state(lead: Lead, goal: Goal, speed: Array) -> Array:
    error = np.where(lead.present, lead.gap - goal.desired_gap(speed), np.inf)
    return np.where(error < -2, TOO_CLOSE, np.where(error < 3, FOLLOWING, FREE))
