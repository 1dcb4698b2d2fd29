"""Cloning, then DAgger: the student drives, the teacher labels what it met, and the nets are refitted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..config import Params
from ..driving.controllers import Controller, cascade
from ..nets.folder import PEDAL_OUTPUTS, signed_pedal
from ..nets.model import Model, radar_settings, save_models
from ..nets.mount import STANDARD_RANGES
from ..perception.selector import SELECTOR_FILE
from ..scenario.case import Case, make_case
from ..scenario.model import Scenario
from ..scenario.randomised import training_scenario
from ..support.execution import Executor
from . import samples
from .collect import collect
from .dataset import FEATURE_COLUMNS, STATE_COLUMNS, Dataset, join, label_settings
from .fitting import Samples, Schedule, fit
from .teachers import Teacher

LOG_COLUMNS = ("round", "net", "epoch", "train_loss", "val_loss")
FIRST_TRAINING_SEED = 1 << 30  # far from any seed that a user or a suite reports on
KEEP_EVERY = 6  # ticks: neighbouring frames add little
COVERAGE_PER_EPISODE = 100
SENSING: tuple[dict[str, Any], ...] = (
    {"radar": "standard", "lane": "map"},
    {"radar": "automotive", "lane": "map"},
    {"radar": "production", "lane": "camera"},
)


@dataclass
class Training:
    """One run of `train`. After `run`, it holds the nets and the figures."""

    params: Params
    teacher: Teacher
    rounds: int
    episodes: int  # in a round
    hard_cases: Sequence[Scenario] = ()
    executor: Executor = field(default_factory=Executor)
    say: Callable[[str], None] = print
    given_perception: Model | None = None  # to drive on, in place of fitting one

    perception: Model = field(init=False)
    control: Model = field(init=False)
    log: list[tuple[Any, ...]] = field(init=False, default_factory=list)
    validation: list[dict[str, float]] = field(init=False, default_factory=list)  # RMSE after each round
    left_out: dict[str, int] = field(init=False, default_factory=dict)
    data: Dataset = field(init=False)  # every frame that the nets were fitted to or validated on

    def __post_init__(self) -> None:
        self.params = replace(self.params, d0=max(self.params.d0, self.teacher.min_d0))

    def run(self, datasets: Sequence[Dataset]) -> Training:
        rng = np.random.default_rng([self.params.seed, FIRST_TRAINING_SEED])
        frames = self._frames(datasets, rng)
        self._fit(0, frames, None, rng)
        coverage = None
        for number in range(1, self.rounds + 1):
            coverage = coverage or samples.coverage_samples(
                self.teacher, self.params, COVERAGE_PER_EPISODE * self.episodes, rng
            )
            new = self._frames(
                list(collect(self._cases(rng), self._driver(number), self.executor, KEEP_EVERY)), rng
            )
            frames = samples.Frames(
                join([frames.data, new.data]),
                np.vstack([frames.labels, new.labels]),
                np.append(frames.held_out, new.held_out),
            )
            self._fit(number, frames, coverage, rng)
        self.data = frames.data
        self.left_out = {why: int(mask.sum()) for why, mask in samples.left_out(frames.data).items()}
        return self

    @property
    def frames(self) -> int:
        return len(self.data)

    def save(self, models_dir: Path, selector: Model | None = None) -> None:
        nets = {models_dir / self.teacher.file: self.control}
        if not (self.given_perception and (models_dir / "perception.npz").exists()):
            nets = {models_dir / "perception.npz": self.perception} | nets
        save_models(nets | ({models_dir / SELECTOR_FILE: selector} if selector else {}))

    def _frames(self, datasets: Sequence[Dataset], rng: np.random.Generator) -> samples.Frames:
        data = join(datasets)
        labels = np.vstack([samples.label(each, self.teacher, self.params) for each in datasets])
        return samples.Frames(data, labels, samples.split_by_episode(data, rng))

    def _driver(self, number: int) -> Controller:
        """A clone of a few drives would only crash in the first round, so a law drives that one.

        The rule picks the obstacles, so that a new selector net needs no new control net.
        """
        if number == 1:
            return Controller(self.teacher.name, self.teacher.stand_in or self.teacher.make_law)
        return cascade(self.teacher.student, self.perception, self.control, supervised=False)

    def _cases(self, rng: np.random.Generator) -> list[Case]:
        """Random scenarios on each radar, and the hard cases, several times each."""
        scenarios = [training_scenario(rng) for _ in range(self.episodes)]
        scenarios += [*self.hard_cases] * max(1, self.episodes // (4 * len(self.hard_cases) or 1))
        embedded = replace(
            self.params,
            backend="embedded",
            duration=None,
            initial_speed=None,
            lead_distance=None,
            v_set=None,
            given=frozenset({"seed", "vehicle", "d0", "headway"}),
        )
        seeds = FIRST_TRAINING_SEED + rng.integers(FIRST_TRAINING_SEED, size=len(scenarios))
        headways = [self.params.headway] * len(scenarios)
        if "headway" in self.teacher.shape.inputs:
            headways = rng.uniform(*self.teacher.ranges["headway"], len(scenarios)).tolist()
        return [
            make_case(
                scenario, replace(embedded, seed=int(seed), headway=headway, **SENSING[index % len(SENSING)])
            )
            for index, (scenario, seed, headway) in enumerate(zip(scenarios, seeds, headways, strict=True))
        ]

    def _fit(
        self,
        number: int,
        frames: samples.Frames,
        coverage: Samples | None,
        rng: np.random.Generator,
    ) -> None:
        p, found = self.params, frames.data.provenance
        # The nets of the rounds between only gather frames, and need not be as fine as the last.
        epochs = p.train_epochs if number == self.rounds else max(1, p.train_epochs // 4)
        common = {
            "backend": found.get("backend"),
            "seed": p.seed,
            "rounds": number,
            "frames": len(frames.data),
        }
        sensing = {key: found.get(key) for key in radar_settings(p)}
        perception_losses: list[tuple[float, float]] = []
        if self.given_perception:
            self.perception = self.given_perception
        else:
            self.perception, perception_losses = fit(
                samples.PERCEPTION,
                samples.perception_samples(frames),
                # It only corrects a skip connection, and so needs fewer epochs.
                Schedule(max(1, epochs // 3), p.train_lr, p.train_batch),
                rng,
                common | sensing | STANDARD_RANGES | {"vehicle": found.get("vehicle")},
            )
        self.control, control_losses = fit(
            self.teacher.shape,
            samples.control_samples(frames, self.teacher, coverage),
            Schedule(
                epochs * (self.teacher.effort if number == self.rounds else 1), p.train_lr, p.train_batch
            ),
            rng,
            common | sensing | self._label_settings() | {"teacher": self.teacher.name},
        )
        for net, losses in (("perception", perception_losses), ("control", control_losses)):
            self.log += [(number, net, epoch, *loss) for epoch, loss in enumerate(losses, 1)]
        self.validation.append(self._validate(frames))
        figures = ", ".join(f"{name} {value:.4f}" for name, value in self.validation[-1].items())
        self.say(f"round {number}: {len(frames.data):,} frames; validation RMSE: {figures}")

    def _label_settings(self) -> dict[str, Any]:
        """A net that gives accelerations depends on no vehicle and no gains."""
        if self.teacher.shape.outputs == PEDAL_OUTPUTS:
            return label_settings(self.params)
        return {"d0": self.params.d0, "headway": self.params.headway, "min_d0": self.teacher.min_d0}

    def _validate(self, frames: samples.Frames) -> dict[str, float]:
        """RMSE on the held-out episodes; for perception also with the frames that it was not fitted to."""
        present = frames.held_out & frames.data["lead_present"]
        tracked = present & frames.data["lead_tracked"]
        same_object = tracked & ~np.any(list(samples.left_out(frames.data).values()), axis=0)
        lead_error = self.perception(frames.table(FEATURE_COLUMNS, self.perception.inputs))
        lead_error -= frames.table(STATE_COLUMNS, self.perception.outputs)
        outputs = self.control(frames.table(STATE_COLUMNS, self.control.inputs))
        if self.control.outputs == PEDAL_OUTPUTS:
            outputs = np.maximum(signed_pedal(outputs)[:, None] * [1, -1], 0.0)
        names = *self.perception.outputs, *self.control.outputs, "gap_any_track", "v_rel_any_track"
        errors = lead_error[same_object], (outputs - frames.labels)[present], lead_error[tracked]
        return dict(
            zip(names, np.concatenate([np.sqrt(np.mean(e**2, axis=0)) for e in errors]).tolist(), strict=True)
        )
