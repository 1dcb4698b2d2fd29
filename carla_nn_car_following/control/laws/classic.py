"""The classic ACC: the baseline, and the first teacher of the nets."""

import numpy as np

from ...car.vehicle import PedalMap, Vehicle, load_vehicle
from ...config import Params
from ...signals import Array, Goal, Lead, Situation


class ClassicACC:
    """A constant-time-gap law with a feed-forward throttle."""

    output = "pedal"
    further_leads_on = ("radar",)

    def __init__(self, params: Params) -> None:
        self._params, self._vehicle = params, load_vehicle(params.vehicle)

    def propose(self, situation: Situation) -> Array:
        p, lead, speed = self._params, situation.lead, situation.speed
        accel = p.kp * (lead.gap - situation.goal.desired_gap(speed)) + p.kv * lead.v_rel
        throttle = p.k_throttle * accel + _feed_forward(p, self._vehicle, speed)
        pedal = np.where(accel >= 0, throttle, p.k_brake * accel)
        return np.where(lead.present, np.minimum(np.maximum(pedal, -1.0), 1.0), 1.0)


def _feed_forward(params: Params, vehicle: Vehicle, speed: Array) -> Array:
    """It stays under the throttle that holds the speed. Above that, the pedal would jump up and down."""
    return np.minimum(params.k_feedforward * speed, 0.9 * vehicle.hold(speed))


def smoothed_pedal(params: Params, pedal: Array, speed: Array) -> Array:
    """What `nn` learns from the classic law's pedal: the feed-forward fades out on the way to full brake.

    The classic law drops its whole feed-forward at accel = 0, and so its pedal jumps up and down there.
    """
    return pedal + (pedal < 0) * _feed_forward(params, load_vehicle(params.vehicle), speed) * (1 + pedal)


def set_speed_cap(params: Params, pedal_map: PedalMap, v_set: Array, speed: Array) -> Array:
    """The highest pedal that the set speed allows."""
    return pedal_map.pedal_for(0.0) + params.k_throttle * params.k_speed * (v_set - speed)


def follow_state(lead: Lead, goal: Goal, speed: Array) -> Array:
    """0 on a free road, 1 when following, and 2 when too close."""
    error = np.where(lead.present, lead.gap - goal.desired_gap(speed), np.inf)
    return (error < 3).astype(int) + (error < -2)
