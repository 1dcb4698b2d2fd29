"""Fits the vehicle formula to measured accelerations."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..car.vehicle import BOOST_FROM, Vehicle
from ..signals import Array

_DRAG_SPEEDS = np.arange(2.0, 41.0, 2.0)  # m/s


def fit_vehicle(start: Vehicle, pedal: Array, speed: Array, accel: Array) -> Vehicle:
    """`start` with its pedal terms refitted by least squares to (signed pedal, speed, acceleration) samples.

    Samples at its grip or power limit say nothing of those terms, and are left out. Engine braking
    must level off within the measured speeds, so that it is not extrapolated to grow.
    """
    pushed = accel + start.rolling + start.aero * speed**2
    free = (accel > -0.98 * start.grip) & (pushed * speed < 0.98 * start.power)
    throttle, over = np.maximum(pedal, 0.0), np.maximum(pedal - BOOST_FROM, 0.0)
    candidates = []
    for drag_speed in _DRAG_SPEEDS[max(speed.max(), _DRAG_SPEEDS[0]) >= _DRAG_SPEEDS]:
        saturation = np.tanh(speed / drag_speed)
        terms = {
            "drive": throttle,
            "drag": -saturation,
            "drag_relief": throttle * saturation,
            "braking": pedal - throttle,
        }
        if over[free].max() > 1e-6:
            terms["boost"] = over
        solution = np.linalg.lstsq(np.column_stack(list(terms.values()))[free], pushed[free], rcond=None)[0]
        fitted = {name: round(max(float(value), 0.0), 2) for name, value in zip(terms, solution, strict=True)}
        candidates.append(replace(start, drag_speed=float(drag_speed), **fitted))  # type: ignore[arg-type]
    return min(candidates, key=lambda vehicle: rmse(vehicle, pedal, speed, accel))


def rmse(vehicle: Vehicle, pedal: Array, speed: Array, accel: Array) -> float:
    return float(np.sqrt(np.mean((vehicle.acceleration(pedal, speed) - accel) ** 2)))
