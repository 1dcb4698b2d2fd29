"""The stopping model: how hard the car must brake to stay behind an object."""

import numpy as np

from ..car.vehicle import load_vehicle
from ..config import Params
from ..signals import Array

MIN_CLEARANCE = 2.2  # m: the aim behind any vehicle, so that at least 2 m remain
MARGIN_SHARE = 1 / 3  # of the clearance. Close to an object, the aim is this share instead.
# If the lead braked fully, we should need at most this share of our own braking. For each m/s² more
# that we would need, it is prudent to brake by RESERVE_GAIN m/s² now.
RESERVE_SHARE, RESERVE_GAIN = 0.8, 1.5


def decel_to_stop_short(room: Array, speed: Array, lead_speed: Array, lead_decel: Array | float) -> Array:
    """The least steady deceleration that uses no more than `room`, if the lead brakes on to a stop.

    We cannot back away from a lead that comes towards us, so the aim is to stand before it arrives.
    """
    twice_room, closing = 2 * np.maximum(room, 0.01), np.maximum(speed - lead_speed, 0.0)
    lead_decel, away = np.maximum(lead_decel, 1e-6), np.maximum(lead_speed, 0.0)
    to_match_speed = lead_decel + closing * closing / twice_room
    to_stop_behind = speed * (speed + 2 * (away - lead_speed)) / (twice_room + away * away / lead_decel)
    return np.where(twice_room * lead_decel < closing * lead_speed, to_match_speed, to_stop_behind)


class StoppingModel:
    """`decel_to_stop_short` for one car, with its reaction time and a margin."""

    def __init__(self, params: Params) -> None:
        vehicle = load_vehicle(params.vehicle)
        self.available = min(vehicle.grip, params.decel_limit or np.inf)  # m/s² at full braking
        self.reaction = params.dt + vehicle.delay + vehicle.lag  # s from a decision to its effect

    def needed(self, clearance: Array, speed: Array, lead_speed: Array, lead_accel: Array | float) -> Array:
        """The least deceleration that will do."""
        margin = np.minimum(MARGIN_SHARE * clearance, MIN_CLEARANCE)
        room = clearance - margin - np.maximum(speed - lead_speed, 0.0) * self.reaction
        return decel_to_stop_short(room, speed, lead_speed, -lead_accel)

    def prudent(self, clearance: Array, speed: Array, lead_speed: Array, needed: Array) -> Array:
        """The `needed` deceleration, or more if we could hardly stop behind a lead that brakes fully."""
        at_worst = self.needed(clearance, speed, lead_speed, -self.available)
        return np.maximum(needed, RESERVE_GAIN * (at_worst - RESERVE_SHARE * self.available))
