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
from ..signals import Array, Truth
from .random_drivers import RandomDrivers

KEEP_EVERY = 3  # ticks between the frames that are kept; neighbouring frames are nearly equal
LAST_SECONDS = 2.5  # of a scene are left out, since their future is not known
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


def labelled_tracks(cases: Sequence[Case], every: int = KEEP_EVERY) -> tuple[LabelledTracks, float]:
    """Drive one batch. Gives the tracks of one tick in `every`, and the metres driven."""
    params, drivers = cases[0].params, RandomDrivers(cases)
    usable_ticks = np.array([case.ticks for case in cases]) - round(LAST_SECONDS / params.dt)
    rows: list[list[Array]] = []
    edges, spans, driven = [], [], 0.0

    def keep(truth: Truth, at: Array, cues: dict[str, Array]) -> Array:
        """Stands in for the selector, whose answer these drivers do not need."""
        vehicle = labeller.match(truth, at)
        if episode.ticks % every == 0:
            row, values = table.episode[at], np.array([cues[name] for name in CUES], np.float32)
            usable = (active & (episode.ticks < usable_ticks))[row]
            columns = values, np.full(len(at), episode.ticks), row, table.slot[at], vehicle
            rows.append([each[..., usable] for each in columns])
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

    seeds, near_edges = np.array([case.params.seed for case in cases]), np.array(edges)
    near_edge, span = near_edges[number, row, vehicle], np.array(spans)[number, row, vehicle]

    # How near each track's road user comes to our path, at any tick of the look-ahead window.
    cue = dict(zip(CUES, cues, strict=True))
    first, last = (
        np.minimum(number + np.rint(t / params.dt).astype(int), len(edges) - 1)
        for t in look_ahead(cue["distance"] ** 2, cue["own_speed"], cue["speed"])
    )
    nearest = near_edges[last, row, vehicle]
    for later in range(0, (last - first).max(initial=0), KEEP_EVERY):
        nearest = np.minimum(nearest, near_edges[np.minimum(first + later, last), row, vehicle])
    obstacle = (vehicle >= 0) & _is_obstacle(cue, near_edge, span, nearest)
    columns = seeds[row], number, slot, vehicle, np.where(vehicle < 0, np.inf, near_edge), np.ones(len(row))
    return LabelledTracks(cues.T, obstacle, *columns), driven


def _is_obstacle(cue: dict[str, Array], near_edge: Array, span: Array, nearest: Array) -> Array:
    """The label. `near_edge` and `span` are the body's true ones now, and `nearest` is its edge to come."""
    # A body that stands across the road has several tracks. Each is judged by its own part of that body.
    own_part = np.maximum(np.minimum(cue["near_edge"] - near_edge - 1.0, span - MAX_BODY_WIDTH), 0.0)
    corridor = CORRIDOR - SQUEEZE * np.maximum(1 - cue["own_speed"] / SQUEEZE_SPEED, 0.0)
    being_passed = (cue["reached_in"] < TOO_LATE) & (near_edge > EGO_WIDTH / 2)
    return (nearest + own_part - cue["course_shift"] < corridor) & ~being_passed
