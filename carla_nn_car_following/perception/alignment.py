"""Estimates the radar's yaw error and the speedometer's scale error, from stationary returns.

A stationary object closes at speed * cos(azimuth). A turned radar tilts that curve, and a wrong speed
scales it. A Kalman filter with those two states fits the curve, frame after frame.
The heights of the road's returns show how the road ahead lies, seen from a radar that may be tilted.
"""

import numpy as np

from ..signals import Array
from .returns import Returns

YAW_SIGMA, YAW_DRIFT = np.radians(1.5), np.radians(0.04) ** 2  # at the start; variance gained in a second
SCALE_SIGMA, SCALE_DRIFT = 0.01, 3e-4**2
MIN_ALIGNING_SPEED = 3.0  # m/s: below it, a creeping object cannot be told from a stationary one
ROAD_FROM, ROAD_BESIDE = 50.0, 4.0  # m ahead and to each side, where stationary returns are mostly the road's
ROAD_MEMORY = 0.7  # s


class Alignment:
    def __init__(self, episodes: int, dt: float, learns_yaw: bool = True) -> None:
        self._dt, self._learns_yaw = dt, learns_yaw
        self.state = np.zeros((5, episodes))
        self.yaw, self.scale = self.state[:2]  # add to an azimuth; multiply the speed by
        self._road = np.zeros((2, episodes))  # the count of recent road returns, and the sum of their slopes
        self.restart(np.arange(episodes))

    def restart(self, rows: Array) -> None:
        self.state[:, rows] = np.array([[0.0, 1.0, YAW_SIGMA**2, 0.0, SCALE_SIGMA**2]]).T
        self._road[:, rows] = 0.0

    @property
    def road_slope(self) -> Array:
        """The height of the road's returns over their distance. It is zero if all is level."""
        return self._road[1] / (self._road[0] + 1)

    def update(self, speed: Array, returns: Returns) -> None:
        """The ground speed of a stationary return is the residual, since it should be zero."""
        on_road = returns.still & (returns.distance > ROAD_FROM) & (np.abs(returns.lateral) < ROAD_BESIDE)
        self._road *= 1 - self._dt / ROAD_MEMORY
        self._road += (
            returns.episodes.sum(on_road),
            returns.episodes.sum(on_road * returns.height / returns.depth),
        )

        weight = returns.still * (1 + returns.sideways**2) / returns.speed_variance  # 1 / its variance
        by_yaw, by_scale = np.sin(returns.azimuth) * self._learns_yaw, -np.cos(returns.azimuth)
        products = [by_yaw * by_yaw, by_yaw * by_scale, by_scale * by_scale]
        products += by_yaw * returns.ground_speed, by_scale * returns.ground_speed
        sums = np.array([returns.episodes.sum(each * weight) for each in products])
        sums *= speed > MIN_ALIGNING_SPEED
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
