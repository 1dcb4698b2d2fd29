"""Trains the selector net. Random scenes are driven, and each track is labelled from the true future."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..config import Params
from ..driving.controllers import Controller
from ..driving.episode import Episode, Tick
from ..nets.model import Model
from ..perception.cues import CORRIDOR, CUES, cues_of, look_ahead
from ..perception.path import path_of_lane
from ..perception.selector import SELECTOR_OUTPUTS, judged
from ..perception.track_table import SLOTS
from ..perception.tracker import Tracker
from ..scenario.case import Case, make_case
from ..signals import Array, Situation
from ..support.execution.executor import Executor
from .fitting import Architecture, Samples, fit
from .selector_scenes import HARMLESS, selector_scene

FIRST_SELECTOR_SEED = 3 << 29  # far from the seeds of suites, and of the other nets' training
SCENES_PER_EPISODE, MAX_SCENES = 8, 12_800  # the episodes are those of `train --episodes`
SCENES_PER_BATCH = 128
_SHEETS = Path(__file__).with_name("radars")
# One net serves all set-ups: (radar, lane source, share of the scenes). The user's set-up is added.
SENSOR_SHARES = (
    ("production", "camera", 0.42),
    ("production", "none", 0.16),
    ("production", "map", 0.05),
    ("automotive", "map", 0.07),
    ("automotive", "camera", 0.03),
    ("standard", "map", 0.1),
    ("standard", "camera", 0.04),
    ("standard", "none", 0.04),
    (str(_SHEETS / "roof.yaml"), "none", 0.02),
    (str(_SHEETS / "roof.yaml"), "map", 0.02),
    (str(_SHEETS / "bumper.yaml"), "camera", 0.05),
)
USER_SETUP_SHARE = 0.2
DISTRACTED_SHARE = 0.4  # of the drivers
SELECTOR_NET = Architecture(CUES, SELECTOR_OUTPUTS, hidden=(48, 24), l2=1e-5, logistic=True)


@dataclass(frozen=True)
class LabelledTracks:
    """A row for each judged track in each tick."""

    cues: Array  # (rows, CUES)
    obstacle: Array  # the label
    seed: Array  # of its episode
    tick: Array
    slot: Array
    vehicle: Array  # the column of the road user that it lies on, or -1
    near_edge: Array  # m from the middle of our lane to that road user's true near edge
    share: Array  # the probability with which such a row is kept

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
        """In the loss. A row also counts for the dropped rows. Static scenery counts three times."""
        return np.where((self.vehicle < 0) & (self.by_name["standing"] > 0), 3.0, 1.0) / self.share


def train_selector(params: Params, episodes: int, executor: Executor, say: Callable[[str], None]) -> Model:
    tracks = training_tracks(params, min(SCENES_PER_EPISODE * episodes, MAX_SCENES), executor)
    say(f"selector: {len(tracks.obstacle):,} labelled tracks")
    rng = np.random.default_rng([params.seed, FIRST_SELECTOR_SEED])
    samples = Samples(tracks.cues, tracks.obstacle[:, None] * 1.0, tracks.weights, tracks.seed % 10 == 0)
    larger_batches = replace(params, train_batch=2 * params.train_batch)
    net, losses = fit(SELECTOR_NET, samples, max(params.train_epochs // 3, 1), larger_batches, rng)
    say(f"selector: validation cross-entropy {losses[-1][1]:.4f}")
    return replace(net, provenance={"backend": "embedded", "seed": params.seed})


def training_tracks(params: Params, scenes: int, executor: Executor) -> LabelledTracks:
    finished = executor.map(_subsampled_tracks, list(_batches(params, scenes)), "labelling tracks")
    return LabelledTracks.joined([tracks for _, tracks in sorted(finished)])


def _batches(params: Params, scenes: int) -> Iterator[list[Case]]:
    sensing = list(SENSOR_SHARES)
    if (params.radar, params.lane) not in [each[:2] for each in SENSOR_SHARES]:
        sensing.append((params.radar, params.lane, USER_SETUP_SHARE))
    seed = FIRST_SELECTOR_SEED + params.seed % 1000 * 200_000
    for radar, lane, share in sensing:
        own = replace(params, radar=radar, lane=lane, duration=None, backend="embedded", given=frozenset())
        seeds = range(seed, seed := seed + round(share * scenes))
        for first in range(0, len(seeds), SCENES_PER_BATCH):
            yield [
                make_case(selector_scene(np.random.default_rng(each)), replace(own, seed=each))
                for each in seeds[first : first + SCENES_PER_BATCH]
            ]


def _subsampled_tracks(cases: list[Case]) -> LabelledTracks:
    """Keep a random share of the rows. Obvious obstacles and obvious non-obstacles are mostly dropped."""
    tracks, _ = labelled_tracks(cases)
    cue = tracks.by_name
    obvious = (np.abs(cue["intrusion"]) > 1.0) & ((cue["intrusion"] > 0) == tracks.obstacle)
    share = np.where(obvious, 0.04 + 0.08 * cue["standing"], 0.3)
    share[(tracks.vehicle < 0) & (cue["contrast"] > 1.5) & (cue["intrusion"] > 0)] = 1.0
    kept = np.random.default_rng(cases[0].params.seed).random(len(share)) < share
    return replace(tracks, share=share)[kept]


class _RandomDriver:
    """Some drivers notice their lead early, some late, and some too late.

    If all braked in time, the net would learn that an object is harmless whenever we have not braked.
    """

    output = "accel"

    def __init__(self, cases: Sequence[Case], _: Params) -> None:
        drawn = np.array([np.random.default_rng(case.params.seed).random(5) for case in cases]).T
        self._follows = np.array([HARMLESS not in case.scenario.tags for case in cases])
        self._usual_decel, self._time_gap, self._phase = 1 + 4 * drawn[0], 0.5 + drawn[1], 7 * drawn[2]
        self._notices_at = np.where(drawn[3] < DISTRACTED_SHARE, 2.0 * drawn[4], np.inf)  # s to the collision

    def propose(self, now: Situation) -> Array:
        self._phase = self._phase + 0.03
        lead, closing = now.lead, np.maximum(-now.lead.v_rel, 0.0)
        room = np.maximum(lead.clearance - 2.0, 0.1)
        needed = closing**2 / (2 * room)
        following = np.minimum(0.4 * (room - self._time_gap * now.speed) + 0.8 * lead.v_rel, 1.0)
        accel = np.where(needed > self._usual_decel, -1.2 * needed, np.maximum(following, -self._usual_decel))
        self._notices_at[lead.present & (room < self._notices_at * np.maximum(closing, 1.0))] = np.inf
        follows = lead.present & self._follows & np.isinf(self._notices_at)
        wandering = np.sin(self._phase) * (self._usual_decel > 3)
        return np.minimum(np.where(follows, accel, np.inf), wandering)


def labelled_tracks(cases: Sequence[Case]) -> tuple[LabelledTracks, float]:
    """Drive one batch. Gives its tracks, and the metres driven."""
    params = cases[0].params
    matched = np.full(len(cases) * SLOTS, -1)
    rows, edges, driven = [], [], 0.0
    with Episode(cases, Controller("varied", partial(_RandomDriver, cases)), with_radar=True) as episode:
        assert episode.driver.perception
        tracker = episode.driver.perception.tracker
        for index, tick in enumerate(episode):
            near_edge, on_body = _match_to_truth(tick, tracker)
            table = tracker.table
            matched[table.index] = np.where(table.state.unseen_for > 0, matched[table.index], on_body)
            at = judged(tracker)
            at = at[tick.active[table.episode[at]]]
            cues = np.array(list(cues_of(tracker, at).values()), dtype=np.float32)
            rows.append(
                (cues, np.full(len(at), index), table.episode[at], table.slot[at], matched[table.index[at]])
            )
            edges.append(near_edge)
            driven += params.dt * float(tick.observation.speed @ tick.active)
    cues, number, row, slot, vehicle = (np.concatenate(each, axis=-1) for each in zip(*rows, strict=True))

    # A track is an obstacle if its road user is in our corridor at any tick of the look-ahead window.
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
    return LabelledTracks(cues.T, *labels), driven


def _match_to_truth(tick: Tick, tracker: Tracker) -> tuple[Array, Array]:
    """(B, V) how near each road user comes to the middle of our lane; (M,) which one each track lies on."""
    truth, table, lane = tick.truth, tracker.table, tick.observation.lane
    assert lane is not None
    middle = truth.others.x - truth.ego.x[:, None] + 1j * (truth.others.y - truth.ego.y[:, None])
    middle *= np.exp(-1j * truth.ego.yaw[:, None])
    heading = np.exp(1j * (truth.others.yaw - truth.ego.yaw[:, None]))
    half_length, half_width = truth.sizes[..., 0] / 2, truth.sizes[..., 1] / 2

    path, episode = path_of_lane(lane), np.arange(len(lane))[:, None]
    rough = path.locate(middle.real, middle.imag, episode, np.abs(middle) * (middle.real > 0))
    place = path.locate(middle.real, middle.imag, episode, rough.station)
    turn = heading * (place.cos - 1j * place.sin)
    near_edge = np.abs(place.lateral) - half_width * np.abs(turn.real) - half_length * np.abs(turn.imag)

    middle, heading, half_length, half_width, edge = (
        each[table.episode] for each in (middle, heading, half_length, half_width, near_edge)
    )
    inside = ((table.state.x + 1j * table.state.y)[:, None] - middle) * heading.conj()
    along, across = np.abs(inside.real) - half_length, np.abs(inside.imag) - half_width
    # A track that is wider than a car may lie on two bodies. It is matched to the one nearer our path.
    left, right = table.edges.mean[0]
    across -= np.maximum((left - right) / 2 - 0.6, 0.0)[:, None]
    outside = np.maximum(along / 2.5, across / (0.6 + 0.008 * np.abs(middle)))
    outside = np.where(half_length > 0, outside, np.inf)
    rank = np.where(outside < 1, np.maximum(outside, 0.0) + 0.1 * edge, np.inf)
    return near_edge, np.where(outside.min(axis=1) < 1, rank.argmin(axis=1), -1)
