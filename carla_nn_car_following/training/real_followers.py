"""Fits a control net to real followers: to their accelerations, then in closed loop to their spacing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..car.vehicle import load_vehicle
from ..config import Params
from ..nets.folder import ACCEL_OUTPUTS
from ..nets.mlp import Adam
from ..nets.net import Net
from ..scenario.replayed import Pair
from ..signals import Array
from ..support.errors import InputError
from ..support.grouping import group_by
from .closed_loop import STEP, Drives, Rollout, rate_of
from .fitting import HELD_OUT_SHARE, MIN_STEPS_IN_EPOCH, Architecture, Samples, cosine_decay, fit
from .made_up_drives import MadeUpDrives

FOLLOWER_NET = Architecture(("gap", "v_rel", "speed", "lead_accel"), ACCEL_OUTPUTS, l2=1e-4)
DRIVE_TIME = 60.0  # s
# Each step of Adam has three kinds of drives. Most are random parts of the recordings.
REAL_DRIVES = 56
# Real drivers are seldom too near, so they do not show what to do there. These drives start nearer.
NEAR_DRIVES, NEAR_SHARES = 8, (0.1, 0.5)  # the range of their share of the real clearance
# Made-up drives have a low weight, so they matter mostly in situations that the recordings lack.
MADE_UP_DRIVES, MADE_UP_WEIGHT = 6, 0.3
STEPS_IN_EPOCH = 20
RATE_FACTOR = 2.0  # times the usual learning rate, since there are few steps
COPYING_EPOCHS = 3
L2 = 1e-3  # in closed loop
MAX_GRADIENT = 3.0  # its norm: one unstable drive must not throw the weights far
RANGE_MARGIN = 0.2  # of the recorded range, on each side: the net's own drives leave that range
REPORT_EVERY = 5  # epochs


@dataclass
class FollowerTraining:
    """One run of `train --teacher FOLDER`. After `run`, it holds the net and the figures."""

    params: Params
    architecture: Architecture
    pairs: Sequence[Pair]
    say: Callable[[str], None]

    log: list[tuple[int, str, int, float, float]] = field(init=False, default_factory=list)  # LOG_COLUMNS
    validation: list[dict[str, float]] = field(init=False, default_factory=list)  # after copying; at the end

    def __post_init__(self) -> None:
        self._rng, self._vehicle = np.random.default_rng(self.params.seed), load_vehicle(self.params.vehicle)
        self.held_out = held_out_pairs(self.pairs, self._rng)
        self._training = [pair for pair in self.pairs if pair not in self.held_out]
        self._seconds = np.array([pair.lead.t[-1] for pair in self._training])
        self._drive_time = min(DRIVE_TIME, self._seconds.max())
        self._made_up = MadeUpDrives(self._training, self._drive_time, self._rng)

    def run(self) -> FollowerTraining:
        self.net = self._copied()
        self.validation.append(self._validate("copying accelerations"))
        epochs, adam = self.params.train_epochs, Adam(self.net.mlp.parameters)
        for epoch in range(1, epochs + 1):
            progress = (epoch - 1 + np.arange(STEPS_IN_EPOCH) / STEPS_IN_EPOCH) / epochs
            errors = [
                self._step(adam, rate) for rate in RATE_FACTOR * self.params.train_lr * cosine_decay(progress)
            ]
            if epoch % REPORT_EVERY == 0 or epoch in (1, epochs):
                figures = self._validate(f"closed loop, epoch {epoch} of {epochs}")
                self.log.append((1, "control", epoch, float(np.mean(errors)), figures["spacing_rmse"]))
        self.validation.append(figures)
        # The gap is not shifted at the default d0 and headway.
        usual = {"d0": Params.d0, "headway": Params.headway, "jerk_limited": False}
        self.net.provenance = usual | {"real_followers": len(self._training), "seed": self.params.seed}
        return self

    def _copied(self) -> Net:
        """A net to start from. With random weights, the gradients of a drive would explode."""
        table = self._ticks_of(self._training)
        if len(table) < MIN_STEPS_IN_EPOCH:
            raise InputError(
                f"the followers drive for {len(table) * STEP:.1f} s in all, too short to learn from."
            )
        count = round(self._seconds.sum() / self._drive_time * MADE_UP_DRIVES / REAL_DRIVES)
        table = np.vstack([table, self._ticks_of(self._made_up.pairs(max(count, MADE_UP_DRIVES)))])
        samples = Samples(table[:, :-1], table[:, -1:], np.ones(len(table)), np.zeros(len(table), dtype=bool))
        net, _ = fit(self.architecture, samples, COPYING_EPOCHS, self.params, self._rng)
        margin = RANGE_MARGIN * (net.high - net.low)
        return replace(net, low=net.low - margin, high=net.high + margin)

    def _ticks_of(self, pairs: Sequence[Pair]) -> Array:
        """A row for each complete tick: the net's inputs, and then the follower's acceleration."""
        tables = []
        for pair in pairs:
            drive = Drives.of([pair], [0.0], pair.lead.t[-1])
            inputs = drive.inputs(self.architecture.inputs, drive.clearance, drive.speed)[:-1, 0]
            tables.append(np.column_stack([inputs, rate_of(drive.speed)[1:]]))
        table = np.vstack(tables)
        return table[np.isfinite(table).all(axis=1)]

    def _random_drives(self) -> Drives:
        """The real drives come first, then the near ones, and then the made-up ones."""
        chances = self._seconds / self._seconds.sum()
        real = [
            self._training[i] for i in self._rng.choice(len(chances), REAL_DRIVES + NEAR_DRIVES, p=chances)
        ]
        starts = [*map(self._start_in, real), *[0.0] * MADE_UP_DRIVES]
        drives = Drives.of(real + self._made_up.pairs(MADE_UP_DRIVES), starts, self._drive_time)
        shares, weights = np.ones((2, len(starts)))
        shares[REAL_DRIVES : len(real)] = self._rng.uniform(*NEAR_SHARES, NEAR_DRIVES)
        weights[len(real) :] = MADE_UP_WEIGHT
        return replace(drives, weights=weights).started_nearer(shares)

    def _step(self, adam: Adam, learning_rate: float) -> float:
        """Gives the spacing RMSE of its real drives."""
        rollout = Rollout(self.net, self._random_drives(), self._vehicle)
        gradients = rollout.gradients(L2)
        norm = np.sqrt(sum(np.vdot(each, each) for each in gradients))
        if not np.isfinite(norm):
            raise InputError("training diverged. Give a lower --lr.")
        adam.step([each * MAX_GRADIENT / max(norm, MAX_GRADIENT) for each in gradients], learning_rate)
        return float(rollout.spacing_rmse[:REAL_DRIVES].mean())

    def _start_in(self, pair: Pair) -> float:
        """A random time at which the follower is known, and after which much of a drive is left."""
        real = pair.follower
        usable = (real.t <= max(real.t[-1] - DRIVE_TIME / 2, 0.0)) & (real.clearance > 0) & (real.speed >= 0)
        return float(self._rng.choice(real.t[usable]))

    def _validate(self, stage: str) -> dict[str, float]:
        """On whole recordings: the held-out ones, or the only one."""
        pairs = self.held_out or self._training
        drives = Drives.of(pairs, [0.0] * len(pairs), max(pair.lead.t[-1] for pair in pairs))
        rollout, where = Rollout(self.net, drives, self._vehicle), "held-out" if self.held_out else "training"
        error = float(rollout.spacing_rmse.mean())
        collisions = f"{where} drives with a collision: {rollout.collisions} of {len(pairs)}"
        self.say(f"{stage}: spacing RMSE {error:.2f} m; {collisions}")
        return {"spacing_rmse": error, "collisions": rollout.collisions}


def held_out_pairs(pairs: Sequence[Pair], rng: np.random.Generator) -> list[Pair]:
    """Whole recordings, up to a fifth of the driving time. If each is longer than that, the shortest.

    Copies of a recording count as one. With only one recording, nothing is held out.
    """
    files = group_by(pairs, lambda pair: pair.recording).values()
    copies = group_by(files, lambda own: own[0].follower.clearance.tobytes()).values()
    recordings = [[pair for own in alike for pair in own] for alike in copies]
    if len(recordings) < 2:
        return []
    seconds: Array = np.array([sum(pair.lead.t[-1] for pair in own) for own in recordings])
    chosen, room = [], HELD_OUT_SHARE * seconds.sum()
    for index in rng.permutation(len(recordings)):
        if seconds[index] <= room:
            chosen.append(index)
            room -= seconds[index]
    return [pair for index in chosen or [seconds.argmin()] for pair in recordings[index]]
