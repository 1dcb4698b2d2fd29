"""Which returns belong to which track, and what they say of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..rays_first import FAR, or_far, pick
from ..signals import Array
from .returns import Returns

BODY_DEPTH = 4.0  # m behind an object's nearest surface in which returns are taken for its own


class Gates(NamedTuple):
    """Where each of (N, B) tracks expects its returns."""

    live: Array
    confirmed: Array
    distance: Array
    closing: Array
    lateral: Array
    distance_margin: Array
    closing_margin: Array
    face_depth: float  # m behind its nearest return in which others lie on the same face


class Evidence(NamedTuple):
    """(N, B) figures from a frame. The means hold only where a track is `seen`."""

    seen: Array
    sure: Array  # its returns that are surely in the lane
    against: Array  # returns of its object beside the lane, or of something else in its place
    on_body: Array  # its returns in the lane; at least 1
    on_face: Array  # those on its nearest face; at least 1
    speed_error: Array
    distance_error: Array  # the mean over the face, since the nearest of many noisy returns is too near
    lateral: Array
    azimuth: Array
    mean_depth: Array
    slant: Array  # range minus distance along the lane


def associate(returns: Returns, gates: Gates) -> tuple[Evidence, Array]:
    """The evidence, and a mask of the returns surely in the lane that no track explains."""
    shape = gates.live.shape
    table = (
        np.where(gates.live, gates.distance, 1e6),
        gates.distance_margin,
        gates.closing,
        gates.closing_margin,
    )
    distance, margin, closing, closing_margin, side = np.array([*table, gates.lateral], dtype=np.float32)

    # From here on, an entry is a pair of a track and a return that lies in its place.
    offsets = returns.distance - pick(distance, returns.episode, axis=1)
    (pair,) = ((offsets > pick(-margin, returns.episode, axis=1)) & (offsets < BODY_DEPTH)).ravel().nonzero()
    slot = pair // max(len(returns.episode), 1)
    which = pair - slot * len(returns.episode)
    own = Returns(*(pick(values, which) for values in returns))
    track, offset = slot * shape[1] + own.episode, pick(offsets, pair)
    faster = pick(closing, track) - own.closing

    def total(values: Array) -> Array:
        return np.bincount(track, values, gates.live.size).reshape(shape)

    def least(values: Array, chosen: Array) -> Array:
        return _least(track, or_far(values, chosen), gates.live.size).reshape(shape)

    matching = np.abs(faster) < pick(closing_margin, track)
    hits = matching & own.in_lane
    front = least(offset, hits)
    face = hits & (offset < pick(front, track) + gates.face_depth)
    # The shoulder counts only on the side where the track already lies.
    beside = matching & ~own.in_lane & (own.lateral * pick(side, track) > 1.0)
    sure = total(hits & own.surely_in_lane)
    seen = (front < margin) & ((sure > 0) | gates.confirmed)
    on_body, on_face = np.maximum(total(hits), 1.0), np.maximum(total(face), 1.0)
    evidence = Evidence(
        seen,
        sure,
        total(beside | (own.in_lane ^ hits)),
        on_body,
        on_face,
        speed_error=total(faster * hits) / on_body,
        distance_error=total(offset * face) / on_face,
        lateral=total(own.lateral * hits) / on_body,
        azimuth=total(own.azimuth * face) / on_face,
        mean_depth=total(own.depth * hits) / on_body,
        slant=least(own.depth - own.distance, face),
    )
    # A track that is seen also explains the returns with a wrong Doppler on its body.
    unclaimed = returns.surely_in_lane.copy()
    unclaimed[which[matching | pick(seen, track)]] = False
    return evidence, unclaimed


def nearest_of_each(returns: Returns, chosen: Array) -> Array:
    """The index of the nearest chosen return, for each episode that has one."""
    (index,) = chosen.nonzero()
    index = index[np.argsort(returns.distance[index], kind="stable")]
    return index[np.unique(returns.episode[index], return_index=True)[1]]


def _least(group: Array, values: Array, groups: int) -> Array:
    least = np.full(groups, FAR)
    np.minimum.at(least, group, values)
    return least
