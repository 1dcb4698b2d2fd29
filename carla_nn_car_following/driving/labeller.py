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
STALE_BEYOND = (
    6.0  # m, plus half its distance: a track that is unseen and this much too near has lost its body
)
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
        slots, episode = table.index[at], table.episode[at]
        middle = truth.others.x - ego.x[:, None] + 1j * (truth.others.y - ego.y[:, None])
        middle = (middle * np.exp(-1j * ego.yaw[:, None]))[episode]
        place = state.x[at] + 1j * state.y[at]
        inside = (place[:, None] - middle) * np.exp(1j * (ego.yaw[:, None] - truth.others.yaw))[episode]
        half_length, half_width = truth.sizes[episode, :, 0] / 2, truth.sizes[episode, :, 1] / 2
        # A frame may be a tick late, in which a fast body moves on.
        late = np.abs(truth.ahead.v_rel[episode]) * self._tracker.radar.delay
        along = (np.abs(inside.real) - half_length - late) / ALONG_TOLERANCE
        across = (
            np.abs(inside.imag)
            - half_width
            - np.maximum(table.width[at] / 2 - ACROSS_TOLERANCE, 0.0)[:, None]
        )
        outside = np.maximum(along, across / (ACROSS_TOLERANCE + ANGLE_TOLERANCE * np.abs(middle)))
        speed_error = (
            truth.ahead.v_rel[episode] + (self._tracker.car.speed[episode] - table.speed[at])[:, None]
        )
        outside = np.maximum(outside, np.abs(speed_error) / SPEED_TOLERANCE)
        # A track that lies on two bodies is matched to the one nearer our path.
        near_edge = (np.abs(lane_offsets(truth)) - truth.ahead.half_span)[episode]
        rank = np.where((outside < 1) & (half_length > 0), np.maximum(outside, 0.0) + 0.1 * near_edge, np.inf)
        found = np.where(np.isfinite(rank.min(axis=1)), rank.argmin(axis=1), -1)

        kept, rows = self._vehicle[slots], np.arange(len(at))
        beyond = np.abs(middle[rows, kept]) - half_length[rows, kept] - np.abs(place)
        is_stale = (beyond > STALE_BEYOND + np.abs(place) / 2) | (middle[rows, kept].real < 0)
        keeps = (
            (state.rear_unseen_for[at] > 0) & (kept >= 0) & ~is_stale & (state.age[at] > state.unseen_for[at])
        )
        vehicle = np.where(keeps, kept, found)
        self._vehicle[:] = -1
        self._vehicle[slots] = vehicle
        return vehicle


def lane_offsets(truth: Truth) -> Array:
    """(B, V) how far each road user's middle is left of the middle of our lane."""
    assert truth.exact and truth.exact.lane is not None
    return truth.ahead.lateral - truth.exact.lane[:, :1, 1]
