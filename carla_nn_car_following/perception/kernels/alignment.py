from __future__ import annotations

from ...signals import Array
from ...support.fast import helper
from ..alignment import MIN_SPEED, SCALE_DRIFT, YAW_DRIFT

YAW, SCALE = 0, 1


@helper
def _inverse(first: float, shared: float, second: float) -> tuple[float, float, float]:
    determinant = first * second - shared * shared
    return second / determinant, -shared / determinant, first / determinant


@helper
def align(state: Array, speed: float, returns: Array, dt: float, learns_yaw: bool) -> None:
    """`Alignment.update`."""
    yaw_yaw = yaw_scale = scale_scale = yaw_error = scale_error = 0.0
    for each in returns:
        if each.still and not each.claimed and speed > MIN_SPEED:
            by_yaw, by_scale = each.sin * learns_yaw, -each.cos
            weight = (1 + each.sideways**2) / each.speed_variance
            yaw_yaw += by_yaw * by_yaw * weight
            yaw_scale += by_yaw * by_scale * weight
            scale_scale += by_scale * by_scale * weight
            yaw_error += by_yaw * each.ground_speed * weight
            scale_error += by_scale * each.ground_speed * weight
    of_yaw, shared, of_scale = _inverse(state[2] + YAW_DRIFT * dt, state[3], state[4] + SCALE_DRIFT * dt)
    of_yaw, shared, of_scale = _inverse(
        of_yaw + yaw_yaw * speed**2, shared + yaw_scale * speed**2, of_scale + scale_scale * speed**2
    )
    state[2], state[3], state[4] = of_yaw, shared, of_scale
    state[YAW] += (of_yaw * yaw_error + shared * scale_error) * speed
    state[SCALE] += (shared * yaw_error + of_scale * scale_error) * speed
