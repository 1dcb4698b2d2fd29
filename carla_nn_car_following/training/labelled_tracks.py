"""Drives scenes, and labels each track from the true future of the road user that it lies on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ..car.vehicle import EGO_WIDTH
from ..driving.controllers import Controller
from ..driving.episode import Episode
from ..driving.labeller import TrackLabeller, lane_offsets
from ..perception.cues import CORRIDOR, CUES, look_ahead
from ..perception.track_table import MAX_BODY_WIDTH
from ..scenario.case import Case
from ..signals import Array, Situation, Truth

KEEP_EVERY = 3  # ticks between the frames that are kept; neighbouring frames are nearly equal
LAST_SECONDS = 2.5  # of a scene are left out, since their future is not known
DISTRACTED_SHARE, NERVOUS_SHARE = 0.2, 0.3  # of the drivers
TOO_LATE = 0.3  # s: braking cannot help with what is still beside us this shortly before we pass it
SQUEEZE, SQUEEZE_SPEED = 0.15, 8.0  # m by which the corridor narrows, as we slow from this many m/s to a stop


@dataclass(frozen=True)
class LabelledTracks:
    """A row for each judged track in each frame."""

    cues: Array  # (rows, CUES)
    obstacle: Array  # the label
    seed: Array  # of its episode
    tick: Array
    slot: Array
    vehicle: Array  # the column of the road user that it lies on, or -1
    near_edge: Array  # m from the middle of our lane to that road user's true near edge
    share: Array  # the probability with which such a row was kept

    def __getitem__(self, rows: Array) -> LabelledTracks:
        return LabelledTracks(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[LabelledTracks]) -> LabelledTracks:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def by_name(self) -> dict[str, Array]:
        return dict(zip(CUES, self.cues.T, strict=True))

    @property
    def weights(self) -> Array:
        """In the loss. A row counts for the dropped rows too, and for more if it would take hard braking.

        The weight does not depend on the label, so the net's probabilities stay calibrated.
        """
        cue = self.by_name
        needed = np.maximum(cue["own_speed"] - cue["speed"], 0.0) / (2 * cue["reached_in"] + 0.1)
        return (1 + np.minimum(needed, 3.0)) / self.share


class _RandomDrivers:
    """A driver for each scene. Some brake too late, and some stop for what is only beside the lane.

    If all drove well, the net would learn from our own speed whether an object is in the way.
    """

    output = "accel"

    def __init__(self, cases: Sequence[Case]) -> None:
        drawn = np.array([np.random.default_rng(case.params.seed).random(10) for case in cases]).T
        self._usual_decel, self._time_gap, self._phase = (
            0.7 + 3.5 * drawn[0],
            0.5 + 1.3 * drawn[1],
            7 * drawn[2],
        )
        self._notices_at = np.where(drawn[3] < DISTRACTED_SHARE, 2.5 * drawn[4], np.inf)  # s to the collision
        self._nervous_until = (drawn[5] < NERVOUS_SHARE) * (8 + 14 * drawn[6])  # s
        self._wide_corridor, self._at_rest = CORRIDOR + 1.5 * drawn[7], 0.7 + 4 * drawn[8] ** 2  # m
        self._sight = 1.2 + 5 * drawn[9] ** 2  # s to an object, from which the driver minds it
        self._accel: Array = np.zeros(len(cases))

    def look(self, t: float, truth: Truth, speed: Array, set_speed: Array) -> None:
        ahead = truth.ahead
        corridor = np.where(t < self._nervous_until, self._wide_corridor, CORRIDOR)[:, None]
        in_way = np.abs(lane_offsets(truth)) - ahead.half_span < corridor
        in_way &= ahead.clearance < np.maximum(
            self._sight[:, None] * -ahead.v_rel, 10 + 2 * (speed[:, None] + ahead.v_rel)
        )
        room = np.where(in_way, np.maximum(ahead.clearance - self._at_rest[:, None], 0.05), np.inf)
        closing, usual = np.maximum(-ahead.v_rel, 0.0), self._usual_decel
        needed = (
            closing**2 / (2 * room) - np.minimum(ahead.accel, 0.0) * (room < 3 * speed[:, None]) / 2
        ).max(axis=1)
        following = (0.4 * (room - (self._time_gap * speed)[:, None]) + 0.8 * ahead.v_rel).min(axis=1)
        accel = np.where(needed > usual, -1.2 * needed, np.maximum(following, -usual))
        self._notices_at[(room / np.maximum(closing, 1.0)).min(axis=1) < self._notices_at] = np.inf
        cruising = np.minimum(set_speed - speed, 1.5) - (1 + np.sin(self._phase + 0.6 * t)) * (usual > 3)
        self._accel = np.minimum(np.where(np.isinf(self._notices_at), accel, np.inf), cruising)

    def propose(self, now: Situation) -> Array:
        return self._accel


def labelled_tracks(cases: Sequence[Case], every: int = KEEP_EVERY) -> tuple[LabelledTracks, float]:
    """Drive one batch. Gives the tracks of one tick in `every`, and the metres driven."""
    params, drivers = cases[0].params, _RandomDrivers(cases)
    usable_ticks = np.array([case.ticks for case in cases]) - round(LAST_SECONDS / params.dt)
    rows, edges, spans, driven = [], [], [], 0.0

    def keep(truth: Truth, at: Array, cues: dict[str, Array]) -> Array:
        """Stands in for the selector, whose answer these drivers do not need."""
        vehicle = labeller.match(truth, at)
        if episode.ticks % every == 0:
            row, slot = table.episode[at], table.slot[at]
            columns = (
                np.array([cues[name] for name in CUES], np.float32),
                0 * row + episode.ticks,
                row,
                slot,
                vehicle,
            )
            rows.append([each[..., (active & (episode.ticks < usable_ticks))[row]] for each in columns])
        return np.zeros(len(at))

    with Episode(cases, Controller("varied", lambda _: drivers), with_radar=True) as episode:
        assert episode.driver.perception
        tracker, active = episode.driver.perception.tracker, np.ones(len(cases), dtype=bool)
        table, labeller, episode.driver.judge = tracker.table, TrackLabeller(tracker, len(cases)), keep
        for tick in episode:
            speed, active = tick.observation.speed, tick.active & ~tick.truth.collision
            drivers.look(tick.t, tick.truth, speed, tick.goal.v_set)
            edges.append((np.abs(lane_offsets(tick.truth)) - tick.truth.ahead.half_span).astype(np.float32))
            spans.append(2 * tick.truth.ahead.half_span.astype(np.float32))
            driven += params.dt * float(speed @ active)
    empty = [np.zeros((len(CUES), 0), np.float32), *np.zeros((4, 0), int)]
    cues, number, row, slot, vehicle = (
        np.concatenate(each, axis=-1) for each in zip(empty, *rows, strict=True)
    )

    # A track is an obstacle if its road user is in our corridor at any tick of the look-ahead window.
    cue, near_edges = dict(zip(CUES, cues, strict=True)), np.array(edges)
    first, last = (
        np.minimum(number + np.rint(t / params.dt).astype(int), len(edges) - 1)
        for t in look_ahead(cue["distance"] ** 2, cue["own_speed"], cue["speed"])
    )
    nearest = near_edges[last, row, vehicle]
    for later in range(0, (last - first).max(initial=0), KEEP_EVERY):
        nearest = np.minimum(nearest, near_edges[np.minimum(first + later, last), row, vehicle])
    corridor = CORRIDOR - SQUEEZE * np.maximum(1 - cue["own_speed"] / SQUEEZE_SPEED, 0.0)
    near_edge = np.where(vehicle < 0, np.inf, near_edges[number, row, vehicle])
    # A body that stands across the road has several tracks. Each is judged by its own part of that body.
    overhang = np.array(spans)[number, row, vehicle] - MAX_BODY_WIDTH
    nearest += np.maximum(np.minimum(cue["near_edge"] - near_edge - 1.0, overhang), 0.0)
    being_passed = (cue["reached_in"] < TOO_LATE) & (near_edge > EGO_WIDTH / 2)
    obstacle = (vehicle >= 0) & (nearest - cue["course_shift"] < corridor) & ~being_passed
    seeds = np.array([case.params.seed for case in cases])
    return LabelledTracks(
        cues.T, obstacle, seeds[row], number, slot, vehicle, near_edge, np.ones(len(row))
    ), driven
