"""Trains the selector net on tracks that the simulator has labelled."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..config import Params
from ..nets.model import Model
from ..perception.cues import CUES
from ..perception.selector import SELECTOR_OUTPUTS
from ..scenario.case import Case, make_case
from ..signals import Array
from ..support.execution import Executor
from .fitting import Samples, Schedule, Shape, fit
from .selector_frames import Frames, labelled_frames
from .selector_scenes import selector_scene

FIRST_SEED = 3 << 29  # far from the seeds of suites, and of the other nets' training
SCENES_PER_EPISODE, MOST_SCENES = 8, 12_800  # of `train --episodes`
BATCH = 128
_SHEETS = Path(__file__).with_name("radars")
# One net serves every radar and lane: each with its share of the scenes. The user's own pair is added.
SENSING = (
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
OWN_SHARE = 0.2
SHAPE = Shape(CUES, SELECTOR_OUTPUTS, hidden=(48, 24), l2=1e-5, logistic=True)


def train_selector(
    params: Params, episodes: int, executor: Executor, say: Callable[[str], None]
) -> tuple[Model, list[tuple[float, float]]]:
    """The net, and each epoch's training and validation loss."""
    frames = training_frames(params, min(SCENES_PER_EPISODE * episodes, MOST_SCENES), executor)
    say(f"selector: {len(frames.obstacle):,} labelled tracks")
    rng = np.random.default_rng([params.seed, FIRST_SEED])
    samples = Samples(frames.cues, frames.obstacle[:, None] * 1.0, weights_of(frames), frames.seed % 10 == 0)
    schedule = Schedule(max(params.train_epochs // 3, 1), params.train_lr, 2 * params.train_batch)
    return fit(SHAPE, samples, schedule, rng, {"backend": "embedded", "seed": params.seed})


def training_frames(params: Params, scenes: int, executor: Executor) -> Frames:
    finished = dict(executor.map(_thinned_frames, list(_batches(params, scenes)), "labelling tracks"))
    return Frames.joined([finished[index] for index in sorted(finished)])


def weights_of(frames: Frames) -> Array:
    """Each row stands for those that were thinned out. Braking for scenery costs most."""
    return np.where((frames.vehicle < 0) & (frames.by_name["standing"] > 0), 3.0, 1.0) / frames.share


def _batches(params: Params, scenes: int) -> Iterator[list[Case]]:
    sensing = list(SENSING)
    if (params.radar, params.lane) not in [each[:2] for each in SENSING]:
        sensing.append((params.radar, params.lane, OWN_SHARE))
    seed = FIRST_SEED + params.seed % 1000 * 200_000
    for radar, lane, share in sensing:
        own = replace(params, radar=radar, lane=lane, duration=None, backend="embedded", given=frozenset())
        seeds = range(seed, seed := seed + round(share * scenes))
        for first in range(0, len(seeds), BATCH):
            yield [
                make_case(selector_scene(np.random.default_rng(each)), replace(own, seed=each))
                for each in seeds[first : first + BATCH]
            ]


def _thinned_frames(cases: list[Case]) -> Frames:
    """Neighbouring ticks add little, and neither does what plainly is or is not in the way."""
    frames, _ = labelled_frames(cases)
    cue = frames.by_name
    plain = (np.abs(cue["intrusion"]) > 1.0) & ((cue["intrusion"] > 0) == frames.obstacle)
    share = np.where(plain, 0.04 + 0.08 * cue["standing"], 0.3)
    share[(frames.vehicle < 0) & (cue["contrast"] > 1.5) & (cue["intrusion"] > 0)] = 1.0
    kept = np.random.default_rng(cases[0].params.seed).random(len(share)) < share
    return replace(frames, share=share)[kept]
