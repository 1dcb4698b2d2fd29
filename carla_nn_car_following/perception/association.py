"""Data association: which returns belong to which track, and what they measure of it.

Each step works on a flat list of pairs of a track and a return, and hands a shorter list to the next.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..signals import Array
from ..support.arrays import Groups, pick
from .returns import Returns

GATE_SIGMAS = 3.5
SPEED_MARGIN, MAX_SPEED_GATE = 0.3, 3.5  # m/s
LATERAL_MARGIN, MAX_LATERAL_GATE = 0.25, 1.5  # m
EDGE_SIGMAS = 2.0  # the narrower gate for a stationary return that is to mark an edge
FLANK_GATE = 0.6  # m beyond the edge of the rear. A return that is farther out may be the next vehicle's.
FLANK_SIGMA = 0.25  # m: a return with more lateral noise does not count as a flank
MAX_SPEED_FOR_STILL = 1.3  # m/s: a faster track takes no stationary return
FEATURE_DEPTH = 4.0  # m behind the rear from which the perception net's features are taken
PASS_THROUGH = 2.0  # m: a ray that ends this far behind a track's rear has gone through the track


class Gates(NamedTuple):
    """Where each of M tracks expects its returns."""

    episode: Array
    distance: Array
    distance_gate: Array
    length: Array  # of the body behind its rear
    nearest_within: Array  # m behind its rear within which its returns must begin
    speed: Array
    speed_variance: Array
    left: Array
    right: Array
    edge_variance: Array
    lateral_speed: Array
    lateral_speed_variance: Array
    azimuth: Array
    half_angle: Array  # of the middle part of its body
    range: Array
    highest_rise: Array  # of a ray that cannot pass over it
    width_in_view: Array
    min_hits: Array  # returns in a frame that it needs to count as seen


class Measurement(NamedTuple):
    """(M,) what one frame says of each track. A track without `hits` has only `through`."""

    hits: Array  # returns on its body
    through: Array  # rays that went through its place, or met something else there
    moving_hits: Array
    rise: Array  # the mean sine of the elevation of the rays that hit its rear
    height: Array  # the mean height of those returns
    speed_error: Array
    speed_variance: Array
    distance_error: Array
    face_count: Array  # returns on its rear face
    edges: Array  # (2, M) left and right
    edge_variances: Array
    azimuth: Array
    spread: Array  # m from its rear to the mean of its returns
    points: Array


class Pairs(NamedTuple):
    """Pairs of a track and a return, sorted by track."""

    tracks: Groups
    returns: Array  # an index into the returns
    offset: Array  # m by which the return lies behind the track's rear

    def where(self, mask: Array) -> tuple[Pairs, Array]:
        """The pairs in `mask`, and their places in this list."""
        tracks, kept = self.tracks.select(mask)
        return Pairs(tracks, pick(self.returns, kept), pick(self.offset, kept)), kept

    def of(self, per_return: Array) -> Array:
        return pick(per_return, self.returns)

    def mean(self, values: Array) -> Array:
        return self.tracks.sum(values) / np.maximum(self.tracks.sizes, 1)


def associate(returns: Returns, gates: Gates, face_depth: float) -> tuple[Measurement, Array]:
    """Each track's measurement, and a mask of the returns that a track explains.

    `face_depth` is how far behind its nearest return others still lie on an object's rear face.
    """
    gated, outside = _lateral_gate(_distance_gate(returns, gates), returns, gates)
    matching, speed_error, sideways_variance = _speed_gate(gated, returns, gates)
    hits, kept, nearest = _hits(gated, matching, gates)
    others, left_over = gated.where(~matching)

    # The distance is the mean over the rear face, since the nearest of many noisy returns is too near.
    on_face = hits.offset < hits.tracks.repeat(np.maximum(nearest + face_depth, face_depth / 2))
    face, _ = hits.where(on_face)
    weight = face.of(returns.solid)
    distance_error = face.tracks.sum(face.offset * weight) / np.maximum(face.tracks.sum(weight), 1e-6)
    on_car = hits.offset < hits.tracks.repeat(nearest + FEATURE_DEPTH)
    points = np.maximum(hits.tracks.sum(on_car), 1)

    reliable = _reliable_for_edges(hits, on_face, pick(outside, kept), returns, gates, face_depth)
    edges, edge_variances = _edges(hits, face, on_face, reliable, nearest, returns, gates)
    in_its_place = (others.offset < others.tracks.repeat(gates.distance_gate)) & (outside[left_over] < 0)
    measurement = Measurement(
        hits=hits.tracks.sum(hits.of(returns.solid)),
        through=_rays_through(returns, gates) + others.tracks.sum(others.of(returns.solid) * in_its_place),
        moving_hits=hits.tracks.sizes - hits.tracks.sum(hits.of(returns.still)),
        rise=face.mean(face.of(returns.rise)),
        height=face.mean(face.of(returns.height)),
        speed_error=hits.mean(pick(speed_error, kept)),
        speed_variance=hits.mean(hits.of(returns.speed_variance)) / np.maximum(hits.tracks.sizes, 1)
        + hits.mean(pick(sideways_variance, kept)),
        distance_error=distance_error,
        face_count=np.maximum(face.tracks.sizes, 1),
        edges=edges,
        edge_variances=edge_variances,
        azimuth=face.mean(face.of(returns.azimuth)),
        spread=hits.tracks.sum(hits.offset * on_car) / points - distance_error,
        points=points,
    )
    return measurement, _explained(hits, others, len(returns.depth))


def _distance_gate(returns: Returns, gates: Gates) -> Pairs:
    """Pairs each track with the returns of its episode that lie at its distance."""
    tracks, index = returns.episodes.gather(gates.episode)
    distance = returns.distance + np.float32(1e6) * (returns.solid <= 0.05)  # no gate reaches the road
    rear, before, behind = np.array([gates.distance, -gates.distance_gate, gates.length], np.float32)
    offset = pick(distance, index) - tracks.repeat(rear)
    inside = (offset > tracks.repeat(before)) & (offset < tracks.repeat(behind))
    return Pairs(tracks, index, offset).where(inside)[0]


def _lateral_gate(pairs: Pairs, returns: Returns, gates: Gates) -> tuple[Pairs, Array]:
    """The pairs that also fit across the road, and how far each of their returns lies outside the body."""
    lateral, per_pair = pairs.of(returns.lateral), pairs.tracks.repeat
    outside = np.maximum(lateral - per_pair(gates.left), per_pair(gates.right) - lateral)
    sigma = np.sqrt(per_pair(gates.edge_variance) + pairs.of(returns.lateral_variance))
    pairs, kept = pairs.where((outside < LATERAL_MARGIN + GATE_SIGMAS * sigma) & (outside < MAX_LATERAL_GATE))
    return pairs, pick(outside, kept)


def _speed_gate(pairs: Pairs, returns: Returns, gates: Gates) -> tuple[Array, Array, Array]:
    """For each pair: whether the speeds match, their difference, and the variance due to sideways motion."""
    sideways, per_pair = pairs.of(returns.sideways), pairs.tracks.repeat
    error = pairs.of(returns.speed) - sideways * per_pair(gates.lateral_speed) - per_pair(gates.speed)
    sideways_variance = sideways**2 * per_pair(gates.lateral_speed_variance)
    sigma = np.sqrt(per_pair(gates.speed_variance) + pairs.of(returns.speed_variance) + sideways_variance)
    size = np.abs(error)
    matching = (size < SPEED_MARGIN + GATE_SIGMAS * sigma) & (size < MAX_SPEED_GATE)
    matching &= ~pairs.of(returns.still) | per_pair(np.abs(gates.speed) < MAX_SPEED_FOR_STILL)
    return matching, error, sideways_variance


def _hits(pairs: Pairs, matching: Array, gates: Gates) -> tuple[Pairs, Array, Array]:
    """The matching pairs of the tracks that are seen, their places in `pairs`, and each nearest offset."""
    nearest = pairs.tracks.min(pairs.offset + np.float32(1e6) * ~matching).astype(float)
    seen = (nearest < gates.nearest_within) & (pairs.tracks.sum(matching) >= gates.min_hits)
    return *pairs.where(matching & pairs.tracks.repeat(seen)), nearest


def _reliable_for_edges(
    hits: Pairs, on_face: Array, outside: Array, returns: Returns, gates: Gates, face_depth: float
) -> Array:
    """A mask of the hits that may mark an edge.

    Only the outermost returns mark an edge, so a single return from the road would shift it. A stationary
    return must therefore pass narrower gates, unless no return on the face does.
    """
    still = hits.of(returns.still)
    if not still.any():
        return ~still
    sigma = np.sqrt(hits.tracks.repeat(gates.edge_variance) + hits.of(returns.lateral_variance))
    close = (outside < EDGE_SIGMAS * sigma) & (np.abs(hits.offset) < face_depth / 2)
    close &= hits.of(returns.solid > 0.6)
    return close | ~still | hits.tracks.repeat(hits.tracks.sum(close & on_face) == 0)


def _edges(
    hits: Pairs, face: Pairs, on_face: Array, reliable: Array, nearest: Array, returns: Returns, gates: Gates
) -> tuple[Array, Array]:
    """(2, M) the left and right edge of each track, and their variances."""
    lateral, variance = hits.of(returns.lateral), hits.of(returns.lateral_variance)
    face_lateral, band_width = face.of(returns.lateral), 2 * np.sqrt(variance)
    flank, flank_at = hits.where(~on_face & reliable & (variance < FLANK_SIGMA**2))
    # The heading is in rad. A speed under 4 m/s counts as 4, so that it stays small for a slow track.
    heading = np.abs(gates.lateral_speed) / np.maximum(np.abs(gates.speed), 4.0)
    flank_gate = FLANK_GATE + flank.tracks.repeat(heading) * (flank.offset - flank.tracks.repeat(nearest))
    # With n returns on a face, its edge lies about width / (n + 1) beyond the outermost of them.
    rim = np.minimum(np.maximum(gates.width_in_view, 0.4), 2.0) / (np.maximum(face.tracks.sizes, 1) + 1)
    edges, edge_variances = np.empty((2, 2, len(rim)))
    for row, side in enumerate((1, -1)):
        inward = -side * lateral
        # Only the flank that faces us reflects. Its returns mark that edge directly.
        beyond_face = flank.tracks.repeat(face.tracks.min(-side * face_lateral)) - inward[flank_at]
        usable = on_face & reliable
        usable[flank_at] = (side * flank.of(returns.sideways) < 0) & (beyond_face < flank_gate)
        outermost = hits.tracks.min(inward + np.float32(1e6) * ~usable)
        band, at = hits.tracks.select(usable & (inward < hits.tracks.repeat(outermost) + band_width))
        count, unseen = np.maximum(band.sizes, 1), rim * (band.sum(~on_face[at]) == 0)
        edges[row] = band.sum(lateral[at]) / count + side * unseen
        edge_variances[row] = band.sum(variance[at]) / count * (0.5 + 0.5 / count) + 0.5 * unseen**2
    return edges, edge_variances


def _rays_through(returns: Returns, gates: Gates) -> Array:
    """For each track, the number of rays that aimed at its middle and ended far behind it."""
    limits = [gates.range, gates.azimuth, gates.half_angle, gates.highest_rise]
    reach, azimuth, half_angle, highest_rise = np.array(limits, np.float32)
    # Most returns lie on the nearest track of their episode, and so cannot have gone through any.
    by_episode = Groups(gates.episode.searchsorted(np.arange(len(returns.episodes.bounds))))
    beyond = reach + PASS_THROUGH
    episodes, far = returns.episodes.select(returns.depth > returns.episodes.repeat(by_episode.min(beyond)))
    tracks, index = episodes.gather(gates.episode)
    index = pick(far, index)
    aimed = np.abs(pick(returns.azimuth, index) - tracks.repeat(azimuth)) < tracks.repeat(half_angle)
    tracks, kept = tracks.select(aimed & (pick(returns.depth, index) > tracks.repeat(beyond)))
    return tracks.sum(returns.rise[index[kept]] < tracks.repeat(highest_rise))


def _explained(hits: Pairs, others: Pairs, count: int) -> Array:
    """A track that matches most returns on its body also explains the rest, whose Doppler is wrong."""
    explained = np.zeros(count, dtype=bool)
    explained[hits.returns] = True
    explained[others.returns[others.tracks.repeat(hits.tracks.sizes > others.tracks.sizes)]] = True
    return explained
