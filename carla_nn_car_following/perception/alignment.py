"""How far the radar is turned, and the speedometer off, from the Doppler of the scenery.

Whatever stands still closes at speed * cos(azimuth). A turned radar tilts that curve, and a wrong
speed scales it. A Kalman filter with those two states fits it, frame after frame.
"""

from __future__ import annotations

import numpy as np

from ..signals import Array

YAW_SIGMA, YAW_DRIFT = np.radians(1.5), np.radians(0.04) ** 2  # at the start; variance gained in a second
SCALE_SIGMA, SCALE_DRIFT = 0.01, 3e-4**2
MIN_SPEED = 3.0  # m/s: below it, what creeps cannot be told from what stands


class Alignment:
    def __init__(self, episodes: int, dt: float, learns_yaw: bool = True) -> None:
        self._dt, self._learns_yaw = dt, learns_yaw
        self.state = np.zeros((5, episodes))
        self.yaw, self.scale = self.state[:2]  # add to an azimuth; multiply the speed by
        self.restart(np.arange(episodes))

    def restart(self, rows: Array) -> None:
        self.state[:, rows] = np.array([[0.0, 1.0, YAW_SIGMA**2, 0.0, SCALE_SIGMA**2]]).T

    def update(self, speed: Array, azimuth: Array, ground_speed: Array, weight: Array) -> None:
        """(B, R) `ground_speed` is the Doppler that is left over; `weight` is 1 / its variance, or 0."""
        by_yaw, by_scale = np.sin(azimuth) * self._learns_yaw, -np.cos(azimuth)
        products = [by_yaw * by_yaw, by_yaw * by_scale, by_scale * by_scale]
        products += by_yaw * ground_speed, by_scale * ground_speed
        sums = (np.array(products) * weight).sum(axis=2, dtype=float) * (speed > MIN_SPEED)
        of_yaw, shared, of_scale = self.state[2:]
        of_yaw, of_scale = of_yaw + YAW_DRIFT * self._dt, of_scale + SCALE_DRIFT * self._dt
        # In information form, in which all of a frame's returns simply add up.
        known = np.array(_inverse(of_yaw, shared, of_scale)) + sums[:3] * speed**2
        self.state[2:] = of_yaw, shared, of_scale = _inverse(*known)
        self.yaw += (of_yaw * sums[3] + shared * sums[4]) * speed
        self.scale += (shared * sums[3] + of_scale * sums[4]) * speed


def _inverse(first: Array, shared: Array, second: Array) -> tuple[Array, Array, Array]:
    """Of a symmetric 2 x 2 matrix."""
    determinant = first * second - shared * shared
    return second / determinant, -shared / determinant, first / determinant
