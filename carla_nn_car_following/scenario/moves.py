"""Moves across the road: how long they take, and how far they have come."""

import math

import numpy as np

from ..signals import Array
from .model import Event

_SINE, _CUBIC = 1, 2
_CURVES = {"sine": _SINE, "cubic": _CUBIC}
# Of a move of 1 m in 1 s.
_PEAK_SPEED = {"linear": 1.0, "sine": math.pi / 2, "cubic": 1.5}
_PEAK_ACCEL = {"sine": math.pi**2 / 2, "cubic": 6.0}


def move_time(event: Event, distance: float) -> float:
    distance = max(abs(distance), 1e-9)
    if event.lateral_speed is not None:
        peak = _PEAK_SPEED.get(event.shape, 1 / (1 - (event.ease_in + event.ease_out) / 2))
        return peak * distance / event.lateral_speed
    if event.lateral_accel is not None:
        return math.sqrt(_PEAK_ACCEL[event.shape] * distance / event.lateral_accel)
    return event.over


class LateralMoves:
    """The move that each vehicle of a (B, V) table is making."""

    def __init__(self, shape: tuple[int, ...], dt: float) -> None:
        self.moving = np.zeros(shape, dtype=bool)
        self._table = np.zeros((*shape, 7))  # start time, duration, ease in and out, start d, distance, curve
        self._dt, self._curved = dt, False

    def start(self, at: tuple[int, int], event: Event, t: float, start: float, distance: float) -> float:
        """Returns how long it will take."""
        over, curve = move_time(event, distance), _CURVES.get(event.shape, 0)
        eases = (event.ease_in, event.ease_out) if event.shape == "eased" else (0.0, 0.0)
        self._table[at] = t, over, *eases, start, distance, curve
        self.moving[at] = True
        self._curved |= bool(curve)
        return over

    def advance(self, times: Array, before: Array) -> Array:
        """Every vehicle's d at the (B,) `times`. In an eased move, sideways speed rises, holds and falls."""
        moving = self.moving.nonzero()
        t = times[moving[0]]
        began, over, ease_in, ease_out, start, distance, curve = self._table[moving].T
        progress = np.minimum((t - began) / over, 1.0)
        rising, falling = np.minimum(progress, ease_in), np.maximum(progress - (1 - ease_out), 0.0)
        covered = progress - rising + rising**2 / (2 * ease_in + 1e-12) - falling**2 / (2 * ease_out + 1e-12)
        if self._curved:
            covered = np.where(curve == _SINE, (1 - np.cos(np.pi * progress)) / 2, covered)
            covered = np.where(curve == _CUBIC, progress**2 * (3 - 2 * progress), covered)
        d = before.copy(order="F")
        d[moving] = start + distance * covered / (1 - (ease_in + ease_out) / 2)
        self.moving[moving] = t - self._dt < began + over  # one tick longer, to bring the speed back to zero
        return d
