from __future__ import annotations

from math import sqrt

from ...signals import Array
from ...support.fast import helper
from ..association import (
    BEYOND,
    CAR_LENGTH,
    CLEAN_SIGMAS,
    CREEPING,
    FLANK_GATE,
    FLANK_SIGMA,
    GATE_SIGMAS,
    MAX_SIDE_GATE,
    MAX_SPEED_GATE,
    SIDE_MARGIN,
    SPEED_MARGIN,
    Evidence,
    Gates,
)
from .records import clip


@helper
def _edge(
    returns: Array, inside: Array, side: float, rim: float, any_clean: bool, heading: float, front: float
) -> tuple[float, float]:
    """Its offset and variance."""
    outermost = of_face = -1e6
    for index in inside:
        if returns[index].face:
            of_face = max(of_face, side * returns[index].lateral)
    for index in inside:
        each = returns[index]
        on_flank = (side * each.sideways < 0) & (each.lateral_variance < FLANK_SIGMA**2)
        on_flank &= side * each.lateral - of_face < FLANK_GATE + heading * (each.offset - front)
        each.telling = each.matching & (each.face | on_flank)
        each.telling &= each.clean | (not each.still) | (not any_clean)
        if each.telling:
            outermost = max(outermost, side * each.lateral)
    in_band = lateral = variance = 0.0
    for index in inside:
        each = returns[index]
        if each.telling and side * each.lateral > outermost - 2 * sqrt(each.lateral_variance):
            in_band, lateral, variance = in_band + 1, lateral + each.lateral, variance + each.lateral_variance
            rim = rim if each.face else 0.0
    return lateral / in_band + side * rim, variance / in_band * (0.5 + 0.5 / in_band) + 0.5 * rim**2


@helper
def associate(returns: Array, gates: Gates, face_depth: float, inside: Array) -> Evidence:
    """Of one track. It marks the returns that it claims; `inside` is room for those in its place."""
    count, matches, through, front = 0, 0, 0.0, 1e6
    for index in range(len(returns)):
        each = returns[index]
        passes = (abs(each.azimuth - gates.azimuth) < gates.half_angle) & (each.rise < gates.highest_rise)
        through += passes & (each.depth > gates.range + BEYOND)
        offset = each.distance - gates.distance
        outside = max(each.lateral - gates.left, gates.right - each.lateral)
        level = (offset > -gates.distance_gate) & (offset < gates.length)
        if not (level & (each.solid > 0.05) & (outside < MAX_SIDE_GATE)):
            continue
        blur = sqrt(gates.edge_variance + each.lateral_variance)
        if outside >= SIDE_MARGIN + GATE_SIGMAS * blur:
            continue
        each.clean = (outside < CLEAN_SIGMAS * blur) & (abs(offset) < face_depth / 2) & (each.solid > 0.6)
        inside[count], each.offset = index, offset
        count += 1
        each.faster = each.speed - each.sideways * gates.lateral_speed - gates.speed
        each.unknown = each.sideways**2 * gates.lateral_speed_variance
        speed_gate = SPEED_MARGIN + GATE_SIGMAS * sqrt(
            gates.speed_variance + each.speed_variance + each.unknown
        )
        each.matching = abs(each.faster) < min(speed_gate, MAX_SPEED_GATE)
        each.matching &= not each.still or abs(gates.speed) < CREEPING
        if each.matching:
            front, matches = min(front, offset), matches + 1
        elif offset < gates.distance_gate and outside < 0:
            through += each.solid
    if front >= gates.distance_gate + CAR_LENGTH or matches < gates.least_hits:
        return Evidence(0.0, through, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)

    inside, slant, any_clean, rise, moving = inside[:count], 1e6, False, 0.0, 0.0
    hits = solid = faster = noise = unknown = on_face = weight = offsets = azimuth = points = depth = 0.0
    for index in inside:
        each = returns[index]
        each.face = each.matching and each.offset < max(front + face_depth, face_depth / 2)
        any_clean |= each.face & each.clean
        if each.matching:
            hits, solid, faster = hits + 1, solid + each.solid, faster + each.faster
            noise, unknown, rise = noise + each.speed_variance, unknown + each.unknown, rise + each.rise
            moving += not each.still
        if each.face:
            on_face, weight, offsets = on_face + 1, weight + each.solid, offsets + each.offset * each.solid
            azimuth, slant = azimuth + each.azimuth, min(slant, each.depth - each.distance)
        if each.matching and each.offset < front + CAR_LENGTH:
            points, depth = points + 1, depth + each.depth
    for index in inside:
        returns[index].claimed |= returns[index].matching or hits > count - hits

    rim = clip(gates.width_in_view, 0.4, 2.0) / (on_face + 1)
    heading = abs(gates.lateral_speed) / max(abs(gates.speed), CAR_LENGTH)
    left, left_variance = _edge(returns, inside, 1.0, rim, any_clean, heading, front)
    right, right_variance = _edge(returns, inside, -1.0, rim, any_clean, heading, front)
    distance_error = offsets / weight
    return Evidence(
        solid,
        through,
        distance_error,
        on_face,
        faster / hits,
        (noise / hits + unknown) / hits,
        left,
        right,
        left_variance,
        right_variance,
        azimuth / on_face,
        slant,
        depth / points - gates.distance - distance_error - slant,
        points,
        rise / hits,
        moving,
    )
