"""Matches the tracker's tracks to the true road users: for `--selector truth`, and for training labels."""

import numpy as np

from ..perception.cues import intrusion, look_ahead
from ..perception.track_table import SLOTS
from ..perception.tracker import Tracker
from ..signals import Array, Truth

CERTAIN = 10.0  # log-odds
ALONG_TOLERANCE, ACROSS_TOLERANCE = 2.5, 0.6  # m by which a track may lie outside its body
ANGLE_TOLERANCE = 0.008  # rad more, across
SPEED_TOLERANCE = 3.0  # m/s
STALE_BEYOND = 6.0  # m, plus half its distance: an unseen track that is this much too near is stale
MOVE_LASTS = 1.0  # s for which the true sideways speed of a moving vehicle is expected to last


class TrackLabeller:
    def __init__(self, tracker: Tracker, episodes: int) -> None:
        self._tracker = tracker
        self._vehicle = np.full(episodes * SLOTS, -1)  # by slot: its column of `Truth.ahead`, or -1
        self._lateral = np.zeros(episodes * SLOTS)

    def __call__(self, truth: Truth, at: Array, cues: dict[str, Array]) -> Array:
        """The log-odds of the tracks `at`, from where their road users truly are and how they move."""
        table = self._tracker.table
        slots, episode, before = table.index[at], table.episode[at], self._vehicle[table.index[at]]
        vehicle = self.match(truth, at)
        lateral, half_span = lane_offsets(truth)[episode, vehicle], truth.ahead.half_span[episode, vehicle]
        outwards = (np.abs(lateral) - np.abs(self._lateral[slots])) / self._tracker.dt
        outwards *= (vehicle == before) & (np.abs(lateral - self._lateral[slots]) < 1.0)
        self._lateral[slots] = lateral
        first, last = look_ahead(cues["distance"] ** 2, cues["own_speed"], cues["speed"])
        last = np.where(cues["standing"], last, np.minimum(last, np.maximum(first, MOVE_LASTS)))
        near_edge = np.abs(lateral) - half_span - cues["course_shift"]
        obstacle = (vehicle >= 0) & (intrusion(near_edge, 2 * half_span, outwards, first, last) > 0)
        return np.where(obstacle, CERTAIN, -CERTAIN)

    def match(self, truth: Truth, at: Array) -> Array:
        """The road user of each of the tracks `at`, or -1. An unseen track keeps the one that it had."""
        table, state, ego = self._tracker.table, self._tracker.table.state, truth.ego
        slots, episode, rows = table.index[at], table.episode[at], np.arange(len(at))
        middle = truth.others.x - ego.x[:, None] + 1j * (truth.others.y - ego.y[:, None])
        middle, place = (middle * np.exp(-1j * ego.yaw[:, None]))[episode], state.x[at] + 1j * state.y[at]
        outside = self._outside(truth, at, place[:, None] - middle, np.abs(middle))
        # A track that lies on two bodies is matched to the one nearer our path.
        near_edge = (np.abs(lane_offsets(truth)) - truth.ahead.half_span)[episode]
        rank = np.where(outside < 1, outside + 0.1 * near_edge, np.inf)
        found = np.where(np.isfinite(rank.min(axis=1)), rank.argmin(axis=1), -1)

        kept = self._vehicle[slots]
        beyond = np.abs(middle[rows, kept]) - truth.sizes[episode, kept, 0] / 2 - np.abs(place)
        is_stale = (beyond > STALE_BEYOND + np.abs(place) / 2) | (middle[rows, kept].real < 0)
        was_seen = (kept >= 0) & (state.age[at] > state.unseen_for[at])
        vehicle = np.where(was_seen & (state.rear_unseen_for[at] > 0) & ~is_stale, kept, found)
        self._vehicle[:] = -1
        self._vehicle[slots] = vehicle
        return vehicle

    def _outside(self, truth: Truth, at: Array, offset: Array, distance: Array) -> Array:
        """(tracks, V) how far each track is from each body in place or in speed. 1 is the tolerance."""
        table, episode = self._tracker.table, self._tracker.table.episode[at]
        offset = (
            offset * np.exp(1j * (truth.ego.yaw[:, None] - truth.others.yaw))[episode]
        )  # in the body's frame
        length, width, v_rel = (
            truth.sizes[episode, :, 0],
            truth.sizes[episode, :, 1],
            truth.ahead.v_rel[episode],
        )
        late = np.abs(v_rel) * self._tracker.radar.delay  # m that a body has moved since a late frame
        along = (np.abs(offset.real) - length / 2 - late) / ALONG_TOLERANCE
        own_reach = np.maximum(table.width[at] / 2 - ACROSS_TOLERANCE, 0.0)[:, None]
        across = (np.abs(offset.imag) - width / 2 - own_reach) / (
            ACROSS_TOLERANCE + ANGLE_TOLERANCE * distance
        )
        in_speed = (
            np.abs(v_rel + (self._tracker.car.speed[episode] - table.speed[at])[:, None]) / SPEED_TOLERANCE
        )
        return np.where(length > 0, np.maximum(np.maximum(along, across), in_speed), np.inf)


def lane_offsets(truth: Truth) -> Array:
    """(B, V) how far each road user's middle is left of the middle of our lane."""
    assert truth.exact and truth.exact.lane is not None
    return truth.ahead.lateral - truth.exact.lane[:, :1, 1]
