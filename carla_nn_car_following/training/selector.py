"""Trains the selector net on labelled tracks, most of all on those that it gets wrong so far."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..config import Params
from ..nets.net import Net, radar_settings
from ..perception.cues import CUES
from ..perception.selector import SELECTOR_OUTPUTS, log_odds_of, probability_of
from ..scenario.case import Case, make_case
from ..scenario.model import Scenario
from ..scenario.scenes import DURATION, random_scene
from ..support.execution.executor import Executor
from .fitting import Architecture, Samples, fit
from .labelled_tracks import LAST_SECONDS, LabelledTracks, labelled_tracks

FIRST_SELECTOR_SEED = 3 << 29  # far from the seeds of suites, and of the other nets' training
FIRST_SCENE_SEED = 1 << 29  # of `collect --scenes`; no shipped net has seen those
SCENES_PER_EPISODE = 8  # the episodes are those of `train --episodes`
SCENES_PER_BATCH = 400
HARD_SHARE = 0.1  # the hard cases add this share to the driving time
# At most this many rows are kept, however many scenes are driven. That bounds the memory.
MAX_ROWS, ROWS_PER_SCENE = 1_500_000, 150
LEAST_IMPORTANCE = 0.05  # of a row that the selector gets right; one that it gets wrong has 1
_SHEETS = Path(__file__).with_name("radars")
# One net serves all set-ups: (radar, lane source, share of the scenes). The user's set-up is added.
SENSOR_SHARES = (
    ("production", "camera", 0.42),
    ("production", "none", 0.12),
    ("production", "map", 0.03),
    ("automotive", "map", 0.13),
    ("automotive", "camera", 0.03),
    ("standard", "map", 0.1),
    ("standard", "camera", 0.04),
    ("standard", "none", 0.04),
    (str(_SHEETS / "roof.yaml"), "none", 0.02),
    (str(_SHEETS / "roof.yaml"), "map", 0.02),
    (str(_SHEETS / "bumper.yaml"), "camera", 0.05),
)
USER_SETUP_SHARE = 0.2
SELECTOR_NET = Architecture(CUES, SELECTOR_OUTPUTS, hidden=(64, 32), l2=2e-5, logistic=True)


@dataclass(frozen=True)
class _Batch:
    """A worker makes the scenes from their seeds, so that they are never all in memory."""

    params: Params
    seeds: range
    hard_cases: Sequence[Scenario] = ()  # if given, one for each seed in place of its random scene

    def cases(self) -> list[Case]:
        scenes = self.hard_cases or [random_scene(np.random.default_rng(n)) for n in self.seeds]
        return [
            make_case(scene, replace(self.params, seed=n))
            for scene, n in zip(scenes, self.seeds, strict=True)
        ]


def train_selector(
    params: Params,
    episodes: int,
    hard_cases: Sequence[Scenario],
    start: Net | None,
    executor: Executor,
    say: Callable[[str], None],
) -> Net:
    """One round on fresh scenes. It goes on from the net `start`, or from random weights."""
    rounds = start.provenance.get("rounds", 0) if start else 0
    rng = np.random.default_rng([params.seed, FIRST_SELECTOR_SEED, rounds])
    scenes = SCENES_PER_EPISODE * episodes
    tracks = training_tracks(params, scenes, hard_cases, start, executor, rng)
    say(f"The selector net learns from {len(tracks.obstacle):,} labelled tracks of {scenes:,} scenes.")
    held_out = tracks.seed % 20 == tracks.seed[0] % 20
    samples = Samples(tracks.cues, tracks.obstacle[:, None].astype(np.float32), tracks.weights, held_out)
    # A net that is already good takes smaller steps, so that it keeps what earlier rounds taught it.
    steps = replace(params, train_batch=2 * params.train_batch, train_lr=params.train_lr / (1 + 2 * rounds))
    net, losses = fit(SELECTOR_NET, samples, max(params.train_epochs // 12, 1), steps, rng, start)
    say(f"  validation loss (cross-entropy): {losses[-1][1]:.4f}")
    return replace(net, provenance={"backend": "embedded", "seed": params.seed, "rounds": rounds + 1})


def scene_tracks(params: Params, scenes: int, executor: Executor) -> list[tuple[list[Case], LabelledTracks]]:
    """All labelled tracks of random scenes on the user's radar and lane, with the cases of each batch."""
    # The first seed is drawn, so that another --seed gives other scenes and not the same ones shifted by one.
    first = FIRST_SCENE_SEED + int(np.random.default_rng(params.seed).integers(FIRST_SCENE_SEED - scenes))
    seeds = range(first, first + scenes)
    batches = [
        _Batch(params, seeds[n : n + SCENES_PER_BATCH]).cases() for n in range(0, scenes, SCENES_PER_BATCH)
    ]
    finished = dict(executor.map(labelled_tracks, batches, "labelling tracks"))
    return [(cases, finished[number][0]) for number, cases in enumerate(batches)]


def training_tracks(
    params: Params,
    scenes: int,
    hard_cases: Sequence[Scenario],
    net: Net | None,
    executor: Executor,
    rng: np.random.Generator,
) -> LabelledTracks:
    """The rows that `net` gets wrong are kept most often. Without a net, those that the rule gets wrong."""
    first_seed = FIRST_SELECTOR_SEED + int(rng.integers(FIRST_SELECTOR_SEED // 4))
    batches = list(_batches(params, scenes, hard_cases, first_seed))
    rows_per_scene = min(ROWS_PER_SCENE, MAX_ROWS / sum(len(batch.seeds) for batch in batches))
    finished = executor.map(partial(_sampled_tracks, net, rows_per_scene), batches, "labelling tracks")
    return LabelledTracks.joined([tracks for _, tracks in sorted(finished)])


def _batches(params: Params, scenes: int, hard_cases: Sequence[Scenario], seed: int) -> Iterator[_Batch]:
    own = Params(vehicle=params.vehicle, dt=params.dt)
    sensing = [(replace(own, radar=radar, lane=lane), share) for radar, lane, share in SENSOR_SHARES]
    users = replace(own, lane=params.lane, radar_x=params.radar_x, radar_z=params.radar_z)
    users = replace(users, **radar_settings(params))
    if users not in [setup for setup, _ in sensing]:
        sensing.append((users, USER_SETUP_SHARE))
    for setup, share in sensing:
        seeds = range(seed, seed := seed + round(share * scenes))
        yield from (
            _Batch(setup, seeds[n : n + SCENES_PER_BATCH]) for n in range(0, len(seeds), SCENES_PER_BATCH)
        )
    # Hard cases are driven on the user's set-up, where they failed. Each gets the same driving time.
    drives: list[Scenario] = []
    for case in sorted(hard_cases, key=lambda each: -each.duration):
        longer = replace(case, duration=case.duration + LAST_SECONDS, params={}, until=None)
        drives += [longer] * max(
            round(HARD_SHARE * scenes * DURATION / (len(hard_cases) * longer.duration)), 1
        )
    while drives:
        size = min(
            max(round(SCENES_PER_BATCH * DURATION / drives[0].duration), 1), SCENES_PER_BATCH, len(drives)
        )
        yield _Batch(users, range(seed, seed := seed + size), drives[:size])
        drives = drives[size:]


def _sampled_tracks(net: Net | None, rows_per_scene: float, batch: _Batch) -> LabelledTracks:
    """Importance sampling. A kept row's weight makes up for the dropped ones, so the sample is unbiased."""
    tracks, _ = labelled_tracks(batch.cases())
    error = np.abs(probability_of(log_odds_of(net, tracks.by_name)) - tracks.obstacle)
    importance, wanted = (
        (LEAST_IMPORTANCE + np.sqrt(error)) * tracks.weights,
        rows_per_scene * len(batch.seeds),
    )
    share = np.minimum(importance * wanted / max(importance.sum(), 1e-9), 1.0)
    return replace(tracks, share=share)[np.random.default_rng(batch.seeds[0]).random(len(share)) < share]
