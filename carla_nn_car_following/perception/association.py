"""Which returns belong to which track, and what they say of its rear, its edges and its speed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..signals import Array
from .returns import Returns

GATE_SIGMAS = 3.5
SPEED_MARGIN, MAX_SPEED_GATE = 0.3, 3.5  # m/s
SIDE_MARGIN, MAX_SIDE_GATE = 0.25, 1.5  # m
CLEAN_SIGMAS = 2.0
FLANK_GATE, FLANK_SIGMA = 0.6, 0.25  # m from the rear's edge, and of noise. Others may be the next vehicle's.
CREEPING = 1.3  # m/s: a faster track takes no return that stands still
CAR_LENGTH = 4.0  # m behind the rear from which the perception net's features are taken
BEYOND = 2.0  # m past a track's rear at which a ray has gone through it


class Gates(NamedTuple):
    """Where each of M live tracks expects its returns."""

    episode: Array
    distance: Array
    distance_gate: Array
    length: Array  # of the body behind its rear
    speed: Array
    speed_variance: Array
    left: Array
    right: Array
    edge_variance: Array
    lateral_speed: Array
    lateral_speed_variance: Array
    azimuth: Array
    half_angle: Array  # of the middle of its body
    range: Array
    highest_rise: Array  # of a ray that cannot pass over it
    width_in_view: Array
    least_hits: Array  # in a frame, for it to count as seen


class Evidence(NamedTuple):
    """(M,) figures from a frame. All after `through` hold only where there are `hits`."""

    hits: Array  # returns on its body
    through: Array  # rays that went through its place, or met something else there
    distance_error: Array
    distance_count: Array
    speed_error: Array
    speed_variance: Array
    left: Array
    right: Array
    left_variance: Array
    right_variance: Array
    azimuth: Array
    slant: Array  # range minus distance along the path
    spread: Array  # mean range minus nearest range
    points: Array
    rise: Array  # mean, of the rays that hit it
    moving_hits: Array


def associate(returns: Returns, gates: Gates, face_depth: float) -> tuple[Evidence, Array]:
    """The evidence, and a (B, R) mask of the returns that a track explains.

    `face_depth` is how far behind its nearest return others still lie on an object's rear face.
    """
    rows, count = gates.episode, len(gates.episode)
    near = Gates(rows, *np.array(gates[1:], dtype=np.float32)[..., None])
    offsets = np.where(returns.valid & (returns.solid > 0.05), returns.distance, np.float32(1e6))[rows]
    offsets -= near.distance
    pair = np.flatnonzero((offsets > -near.distance_gate) & (offsets < near.length))
    track = pair // offsets.shape[1]
    at = pair + (rows[track] - track) * offsets.shape[1]  # flat indices are several times faster
    lateral, variance = returns.lateral.take(at), returns.lateral_variance.take(at)
    side_gate = SIDE_MARGIN + GATE_SIGMAS * np.sqrt(gates.edge_variance[track] + variance)
    outside = np.maximum(lateral - gates.left[track], gates.right[track] - lateral)
    (inside,) = np.nonzero(outside < np.minimum(side_gate, MAX_SIDE_GATE))

    # From here on, an entry is a pair of a track and a return that lies in its place.
    track, at, lateral, variance = track[inside], at[inside], lateral[inside], variance[inside]
    offset, solid, still = offsets.take(pair[inside]), returns.solid.take(at), returns.still.take(at)
    firsts = np.flatnonzero(np.diff(track, prepend=-1))  # a track's pairs follow each other
    paired = track[firsts]

    def total(values: Array) -> Array:
        found = np.zeros(count)
        found[paired] = np.add.reduceat(values.astype(float), firsts)
        return found

    def least(values: Array, chosen: Array) -> Array:
        found = np.full(count, 1e6)
        found[paired] = np.minimum.reduceat(np.where(chosen, values, 1e6), firsts)
        return found

    sideways, noise = returns.sideways.take(at), returns.speed_variance.take(at)
    faster = returns.speed.take(at) - sideways * gates.lateral_speed[track] - gates.speed[track]
    unknown = sideways**2 * gates.lateral_speed_variance[track]
    speed_gate = SPEED_MARGIN + GATE_SIGMAS * np.sqrt(gates.speed_variance[track] + noise + unknown)
    matching = np.abs(faster) < np.minimum(speed_gate, MAX_SPEED_GATE)
    matching &= ~still | (np.abs(gates.speed) < CREEPING)[track]

    # The mean over the face, since the nearest of many noisy returns is too near.
    front = least(offset, matching)
    seen = (front < gates.distance_gate + CAR_LENGTH) & (total(matching) >= gates.least_hits)
    hit = matching & seen[track]
    face = hit & (offset < np.maximum(front + face_depth, face_depth / 2)[track])
    weight = solid * face
    hits, on_face = total(hit), np.maximum(total(face), 1)
    some = np.maximum(hits, 1)

    # Of the flanks, only the one that faces us reflects. Where it does, it marks that edge itself.
    width = np.clip(gates.width_in_view, 0.4, 2.0)
    # Only the outermost returns tell an edge, so for what stands the road's must be kept out more strictly.
    blur = np.sqrt(gates.edge_variance[track] + variance)
    clean = (outside[inside] < CLEAN_SIGMAS * blur) & (np.abs(offset) < face_depth / 2) & (solid > 0.6)
    clean |= ~still | (total(clean & face) == 0)[track]
    flank = hit & ~face & (variance < FLANK_SIGMA**2)
    heading = np.abs(gates.lateral_speed) / np.maximum(np.abs(gates.speed), CAR_LENGTH)
    flank_gate = FLANK_GATE + heading[track] * (offset - front[track])
    edges, edge_variances = [], []
    for side in (1, -1):
        on_flank = (
            flank
            & (side * sideways < 0)
            & (side * lateral + least(-side * lateral, face)[track] < flank_gate)
        )
        telling = (face | on_flank) & clean
        outermost = -least(-side * lateral, telling)
        band = telling & (side * lateral > outermost[track] - 2 * np.sqrt(variance))
        in_band = np.maximum(total(band), 1)
        unseen_rim = width / (on_face + 1) * (total(band & on_flank) == 0)
        edges.append(total(lateral * band) / in_band + side * unseen_rim)
        edge_variances.append(total(variance * band) / in_band * (0.5 + 0.5 / in_band) + 0.5 * unseen_rim**2)

    azimuth = np.where(returns.valid, returns.azimuth, np.float32(9))[rows]
    passes = (np.abs(azimuth - near.azimuth) < near.half_angle) & (returns.rise[rows] < near.highest_rise)
    through = (passes & (returns.depth[rows] > near.range + BEYOND)).sum(axis=1)
    other = ~matching & (offset < gates.distance_gate[track]) & (outside[inside] < 0)
    on_car = hit & (offset < (front + CAR_LENGTH)[track])
    points, depth = np.maximum(total(on_car), 1), returns.depth.take(at)
    distance_error = total(offset * weight) / np.maximum(total(weight), 1e-6)
    slant = least(depth - returns.distance.take(at), face) * seen
    evidence = Evidence(
        total(solid * hit),
        through + total(other * solid),
        distance_error,
        on_face,
        total(faster * hit) / some,
        (total(noise * hit) / some + total(unknown * hit)) / some,
        edges[0],
        edges[1],
        edge_variances[0],
        edge_variances[1],
        total(returns.azimuth.take(at) * face) / on_face,
        slant,
        total(depth * on_car) / points - gates.distance - distance_error - slant,
        points,
        total(returns.rise.take(at) * hit) / some,
        total(hit & ~still),
    )
    # A track that is seen also explains the returns with a wrong Doppler on its body.
    claimed = np.zeros(returns.valid.shape, dtype=bool)
    own = hit | (seen[track] & (hits > total(~matching))[track])
    claimed.ravel()[at[own]] = True
    return evidence, claimed
