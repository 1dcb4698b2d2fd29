from __future__ import annotations

from math import asinh, atan2, log, log1p, sqrt

from ...signals import Array
from ...support.fast import helper, kernel
from ..cues import CORRIDOR, NEVER, OVERTAKING, PASSING
from .records import DISTANCE, LEFT, OFFSET, RIGHT, SPEED, Record, clip
from .returns import of_road_height
from .scenery import standing_out
from .track_table import lateral_of, slow, standing


@helper
def look_ahead(distance: float, own_speed: float, speed: float) -> tuple[float, float]:
    closing = max(own_speed - speed, 1e-3)
    reached, passed = distance / closing, (distance + PASSING) / closing
    along = abs(speed) > 2.0
    first = min(reached / 3, 0.3) if along or own_speed < 3.0 else clip(reached - 1.5, 0.0, 2.5)
    soon = clip(1.2 + 0.4 * (own_speed - speed), 0.5, 2.5) if along else 3.0
    soon = OVERTAKING[1] if along and reached < OVERTAKING[0] else soon
    return first, max(min(passed, soon), first)


@helper
def intrusion(near_edge: float, width: float, outward_speed: float, first: float, last: float) -> float:
    early, late = near_edge + width / 2 + outward_speed * first, near_edge + width / 2 + outward_speed * last
    return CORRIDOR + width / 2 - max(min(early, late), -max(early, late), 0.0)


@helper
def _cues(own: Record, car: Record, setup: Record) -> tuple[float, ...]:
    lateral, distance, speed = lateral_of(own), max(own.along[DISTANCE], 0.0), own.along[SPEED]
    side, near, far = (1.0, RIGHT, LEFT) if lateral > 0 else (-1.0, LEFT, RIGHT)
    near_edge, near_speed = side * own.edges[near, OFFSET], side * own.edges[near, SPEED]
    width = side * own.edges[far, OFFSET] - near_edge
    off_course = own.y - car.yaw_rate / max(car.speed, 2.0) * own.x * own.x / 2 - own.lateral
    stands, is_slow = 1.0 * standing(own), 1.0 * slow(own)
    peak, before, behind, left, right, far_left, far_right, corners, height = own.around
    height_error = sqrt(of_road_height(setup, distance)) + distance * sqrt(setup.elevation_noise) / 3
    first, last = look_ahead(distance, car.speed, speed)
    return (
        sqrt(distance),
        car.speed,
        speed,
        min(distance / max(car.speed - speed, 1e-3), NEVER),
        own.existence,
        sqrt(min(own.age, 3.0)),
        own.unseen_for,
        min(near_edge, 6.0),
        width,
        asinh(near_speed),
        asinh(side * own.edges[far, SPEED]),
        asinh(side * (lateral - own.usual_lateral)),
        asinh(intrusion(near_edge, width, near_speed, first, last)),
        sqrt(own.edges_covariance[near, 0, 0]),
        sqrt(own.edges_covariance[near, 1, 1]),
        log(own.path_error + 0.03),
        side * clip(off_course, -3.0, 3.0) / (1 + (distance / 25) ** 2),
        min(abs(atan2(own.y, own.x - setup.mount_x)) / setup.edge_of_view, 2.0),
        stands,
        asinh(standing_out(peak, (before + behind) / 2)),
        log1p(peak * is_slow),
        log1p(before * is_slow),
        log1p(behind * is_slow),
        log1p(min(left, right) * is_slow),
        log1p(max(left, right) * is_slow),
        log1p(min(far_left, far_right) * is_slow),
        log1p(corners * is_slow),
        log1p(own.hits * is_slow),
        log1p(own.through * is_slow),
        asinh(height),
        sqrt(height_error) * is_slow,
    )


@kernel
def cues_of(setups: Array, cars: Array, tracks: Array, episodes: Array, slots: Array, cues: Array) -> None:
    """Fills in the (CUES, M) `cues`."""
    for k in range(len(slots)):
        values = _cues(tracks[episodes[k], slots[k]], cars[episodes[k]], setups[0])
        for cue in range(len(values)):
            cues[cue, k] = values[cue]
