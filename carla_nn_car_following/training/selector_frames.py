"""Drives the selector's scenes, and labels each track with what the simulator knows of its future."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from ..config import Params
from ..driving.controllers import Controller
from ..driving.episode import Episode, Tick
from ..perception.cues import CORRIDOR, CUES, look_ahead
from ..perception.path import path_of_lane
from ..perception.selector import judged
from ..perception.tracker import Tracker
from ..scenario.case import Case
from ..signals import Array, Situation
from .selector_scenes import HARMLESS

DISTRACTED = 0.4  # share of the drivers


@dataclass(frozen=True)
class Frames:
    """A row for each judged track in each tick."""

    cues: Array  # (rows, CUES)
    obstacle: Array  # the label
    seed: Array  # of its episode
    tick: Array
    slot: Array
    vehicle: Array  # the column of the road user that it lies on, or -1
    near_edge: Array  # m: truly, of that road user
    share: Array  # of its kind of row that was kept

    def __getitem__(self, rows: Array) -> Frames:
        return Frames(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Frames]) -> Frames:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def by_name(self) -> dict[str, Array]:
        return dict(zip(CUES, self.cues.T, strict=True))


class _Driver:
    """Some cars notice their lead early, some late, and some only when it is too late.

    Were all in time, the net would learn that whatever we have not braked for is harmless.
    """

    output = "accel"

    def __init__(self, cases: Sequence[Case], _: Params) -> None:
        drawn = np.array([np.random.default_rng(case.params.seed).random(5) for case in cases]).T
        self._heeds = np.array([HARMLESS not in case.scenario.tags for case in cases])
        self._patience, self._time_gap, self._phase = 1 + 4 * drawn[0], 0.5 + drawn[1], 7 * drawn[2]
        self._notices_at = np.where(drawn[3] < DISTRACTED, 2.0 * drawn[4], np.inf)  # s to the collision

    def propose(self, now: Situation) -> Array:
        self._phase = self._phase + 0.03
        lead, closing = now.lead, np.maximum(-now.lead.v_rel, 0.0)
        room = np.maximum(lead.clearance - 2.0, 0.1)
        needed = closing**2 / (2 * room)
        following = np.minimum(0.4 * (room - self._time_gap * now.speed) + 0.8 * lead.v_rel, 1.0)
        accel = np.where(needed > self._patience, -1.2 * needed, np.maximum(following, -self._patience))
        self._notices_at[lead.present & (room < self._notices_at * np.maximum(closing, 1.0))] = np.inf
        heeds = lead.present & self._heeds & np.isinf(self._notices_at)
        wandering = np.sin(self._phase) * (self._patience > 3)
        return np.minimum(np.where(heeds, accel, np.inf), wandering)


def labelled_frames(cases: Sequence[Case]) -> tuple[Frames, float]:
    """Of cases that share one setup. Also the metres driven."""
    params = cases[0].params
    matched = np.full((len(cases), 1), -1)
    rows, edges, driven = [], [], 0.0
    with Episode(cases, Controller("varied", partial(_Driver, cases)), with_radar=True) as episode:
        assert episode.driver.perception
        tracker = episode.driver.perception.tracker
        for index, tick in enumerate(episode):
            near_edge, on_body = _bodies(tick, tracker)
            matched = np.where(tracker.table.columns.unseen_for > 0, matched, on_body)
            at = np.nonzero(judged(tracker) & tick.active[:, None])
            cues = np.array(list(tracker.cues(at).values()), dtype=np.float32)
            rows.append((cues, np.full(len(at[0]), index), *at, matched[at]))
            edges.append(near_edge)
            driven += params.dt * float(tick.observation.speed @ tick.active)
    cues, number, row, slot, vehicle = (np.concatenate(each, axis=-1) for each in zip(*rows, strict=True))

    cue, near_edges = dict(zip(CUES, cues, strict=True)), np.array(edges)
    first, last = (
        np.minimum(number + np.rint(t / params.dt).astype(int), len(edges) - 1)
        for t in look_ahead(cue["distance"] ** 2, cue["own_speed"], cue["speed"])
    )
    in_corridor = near_edges < CORRIDOR
    so_far = np.cumsum(in_corridor, axis=0)
    obstacle = so_far[last, row, vehicle] - so_far[first, row, vehicle] + in_corridor[first, row, vehicle] > 0
    seeds = np.array([case.params.seed for case in cases])
    near_edge = np.where(vehicle < 0, np.inf, near_edges[number, row, vehicle])
    labels = obstacle & (vehicle >= 0), seeds[row], number, slot, vehicle, near_edge, np.ones(len(row))
    return Frames(cues.T, *labels), driven


def _bodies(tick: Tick, tracker: Tracker) -> tuple[Array, Array]:
    """(B, V) how near each road user comes to the middle of our lane; (B, N) which one each track lies on."""
    truth, own, lane = tick.truth, tracker.table.columns, tick.observation.lane
    assert lane is not None
    middle = truth.others.x - truth.ego.x[:, None] + 1j * (truth.others.y - truth.ego.y[:, None])
    middle *= np.exp(-1j * truth.ego.yaw[:, None])
    heading = np.exp(1j * (truth.others.yaw - truth.ego.yaw[:, None]))
    half_length, half_width = truth.sizes[..., 0] / 2, truth.sizes[..., 1] / 2

    path = path_of_lane(lane)
    rough = path.locate(middle.real, middle.imag, np.abs(middle) * (middle.real > 0))
    place = path.locate(middle.real, middle.imag, rough.station)
    turn = heading * (place.cos - 1j * place.sin)
    near_edge = np.abs(place.lateral) - half_width * np.abs(turn.real) - half_length * np.abs(turn.imag)

    inside = ((own.x + 1j * own.y)[..., None] - middle[:, None]) * heading.conj()[:, None]
    along, across = np.abs(inside.real) - half_length[:, None], np.abs(inside.imag) - half_width[:, None]
    # A track that is wider than a car may lie on two bodies. It stands for the one that is more in our way.
    left, right = tracker.table.edges.mean[0]
    across -= np.maximum((left - right) / 2 - 0.6, 0.0)[..., None]
    outside = np.maximum(along / 2.5, across / (0.6 + 0.008 * np.abs(middle))[:, None])
    outside = np.where(half_length[:, None] > 0, outside, np.inf)
    rank = np.where(outside < 1, np.maximum(outside, 0.0) + 0.1 * near_edge[:, None], np.inf)
    return near_edge, np.where(outside.min(axis=2) < 1, rank.argmin(axis=2), -1)
