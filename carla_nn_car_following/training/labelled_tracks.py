"""Records tracks, and labels each from the true future of the road user that it lies on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from ..car.vehicle import EGO_WIDTH
from ..driving.controllers import Controller
from ..driving.episode import Episode, Tick
from ..driving.labeller import TrackLabeller, lane_offsets
from ..perception.cues import CORRIDOR, CUES, look_ahead
from ..perception.track_table import MAX_BODY_WIDTH
from ..scenario.case import Case
from ..signals import Array
from ..support.files import write_csv
from .random_drivers import RandomDrivers

TRACK_COLUMNS = {  # of the file, before the cues
    "episode": "the number of the drive in this file; use it to split training data from test data",
    "seed": "the seed of the drive",
    "t": "the time since the start of the drive, in s",
    "track": "the track's slot in the tracker; a later track may get the same slot",
    "label": "1 if the track is an obstacle, otherwise 0",
    "object": "the index of the road user that the track belongs to, or -1 for the road and the scenery",
    "object_type": "the type of that road user, such as `truck`; `none` for the road and the scenery",
}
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
    row: Array  # of that episode in its batch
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


class TrackRecorder:
    """Records the judged tracks of one batch, in one tick of `every`, and labels them at the end."""

    def __init__(self, cases: Sequence[Case], every: int = KEEP_EVERY) -> None:
        self._cases, self._every, self._dt = cases, every, cases[0].params.dt
        self._labeller: TrackLabeller | None = None
        self._rows: list[list[Array]] = []
        self._edges: list[Array] = []  # for each tick, (B, V) of the true bodies
        self._spans: list[Array] = []
        self._lengths = np.zeros(len(cases), dtype=int)  # ticks before any collision

    def add(self, episode: Episode, tick: Tick) -> None:
        assert episode.driver.perception
        tracker, (_, _, at, cues) = episode.driver.perception.tracker, episode.driver.perception.selection
        self._labeller = self._labeller or TrackLabeller(tracker, len(self._cases))
        number, truth = len(self._edges), tick.truth
        self._lengths += tick.active & ~truth.collision
        self._edges.append((np.abs(lane_offsets(truth)) - truth.ahead.half_span).astype(np.float32))
        self._spans.append(2 * truth.ahead.half_span.astype(np.float32))
        if not len(at):
            return
        vehicle = self._labeller.match(truth, at)
        if number % self._every == 0:
            row, values = tracker.table.episode[at], np.array([cues[name] for name in CUES], np.float32)
            self._rows.append([values, np.full(len(at), number), row, tracker.table.slot[at], vehicle])

    def tracks(self) -> LabelledTracks:
        empty = [np.zeros((len(CUES), 0), np.float32), *np.zeros((4, 0), int)]
        columns = [np.concatenate(each, axis=-1) for each in zip(empty, *self._rows, strict=True)]
        planned = np.array([case.ticks for case in self._cases])
        usable = np.minimum(
            self._lengths, np.minimum(planned, len(self._edges)) - round(LAST_SECONDS / self._dt)
        )
        cues, number, row, slot, vehicle = (each[..., columns[1] < usable[columns[2]]] for each in columns)

        seeds, near_edges = np.array([case.params.seed for case in self._cases]), np.array(self._edges)
        near_edge, span = near_edges[number, row, vehicle], np.array(self._spans)[number, row, vehicle]
        # How near each track's road user comes to our path, at any tick of the look-ahead window.
        cue = dict(zip(CUES, cues, strict=True))
        first, last = (
            np.minimum(number + np.rint(t / self._dt).astype(int), len(near_edges) - 1)
            for t in look_ahead(cue["distance"] ** 2, cue["own_speed"], cue["speed"])
        )
        nearest = near_edges[last, row, vehicle]
        for later in range(0, (last - first).max(initial=0), KEEP_EVERY):
            nearest = np.minimum(nearest, near_edges[np.minimum(first + later, last), row, vehicle])
        obstacle = (vehicle >= 0) & _is_obstacle(cue, near_edge, span, nearest)
        near_edge = np.where(vehicle < 0, np.inf, near_edge)
        return LabelledTracks(
            cues.T, obstacle, seeds[row], row, number, slot, vehicle, near_edge, np.ones(len(row))
        )


def labelled_tracks(cases: Sequence[Case], every: int = KEEP_EVERY) -> tuple[LabelledTracks, float]:
    """Drive one batch with random drivers. Gives the tracks of one tick in `every`, and the metres driven."""
    drivers, recorder, driven = RandomDrivers(cases), TrackRecorder(cases, every), 0.0
    with Episode(cases, Controller("varied", lambda _: drivers), with_radar=True) as episode:
        for tick in episode:
            speed = tick.observation.speed
            drivers.look(tick.t, tick.truth, speed, tick.goal.v_set)
            recorder.add(episode, tick)
            driven += episode.params.dt * float(speed @ (tick.active & ~tick.truth.collision))
    return recorder.tracks(), driven


def write_tracks(path: Path, parts: Sequence[tuple[Sequence[Case], LabelledTracks]]) -> None:
    """A CSV file, from the tracks of each batch. Episodes are numbered in the order of the batches' cases."""

    def rows() -> Iterator[tuple[object, ...]]:
        first = 0
        for cases, tracks in parts:
            for row, case in enumerate(cases):
                own = tracks[tracks.row == row]
                types = [each.type for each in case.scenario.vehicles]
                columns = own.tick * case.params.dt, own.slot, own.obstacle.astype(int), own.vehicle, own.cues
                for t, slot, label, vehicle, cues in zip(*(each.tolist() for each in columns), strict=True):
                    kind = "none" if vehicle < 0 else types[vehicle] if vehicle < len(types) else "traffic"
                    yield first + row, case.params.seed, t, slot, label, vehicle, kind, *cues
            first += len(cases)

    write_csv(path, (*TRACK_COLUMNS, *CUES), rows())


def _is_obstacle(cue: dict[str, Array], near_edge: Array, span: Array, nearest: Array) -> Array:
    """The label. `near_edge` and `span` are the body's true ones now, and `nearest` is its edge to come."""
    # A body that stands across the road has several tracks. Each is judged by its own part of that body.
    own_part = np.maximum(np.minimum(cue["near_edge"] - near_edge - 1.0, span - MAX_BODY_WIDTH), 0.0)
    corridor = CORRIDOR - SQUEEZE * np.maximum(1 - cue["own_speed"] / SQUEEZE_SPEED, 0.0)
    being_passed = (cue["reached_in"] < TOO_LATE) & (near_edge > EGO_WIDTH / 2)
    return (nearest + own_part - cue["course_shift"] < corridor) & ~being_passed
