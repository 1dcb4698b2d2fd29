"""Behaviour cloning, then DAgger: the student drives, the teacher labels it, and the nets are refitted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, cycle
from math import ceil
from typing import Any

import numpy as np

from ..car.radar import RANGE_TO_GAP
from ..config import Params
from ..driving.controllers import Controller, net_controller
from ..nets.folder import FEATURES, LEAD_OUTPUTS, PEDAL_OUTPUTS, STANDARD_RANGES, applied_outputs
from ..nets.net import Net, radar_settings
from ..scenario.case import Case, in_batches, make_case
from ..scenario.model import Scenario
from ..scenario.randomised import random_scenario
from ..scenario.scenes import random_scene
from ..signals import Array
from ..support.errors import InputError
from ..support.execution.executor import Executor
from .dataset import Dataset, DatasetRecorder, join
from .fitting import HELD_OUT_SHARE, Architecture, Samples, fit
from .states import RANGES
from .teachers import Teacher, label_settings, speed_weight

LOG_COLUMNS = ("round", "net", "epoch", "train_loss", "val_loss")
FIRST_TRAINING_SEED = 1 << 30  # far from any seed that a user or a suite reports on
KEEP_EVERY = 6  # ticks between the frames that are kept; neighbouring frames are nearly equal
COVERAGE_PER_EPISODE = 100  # states drawn from the whole input range, for each episode of a round
OTHER_OBJECT = 5.0  # m or m/s: a track that differs more from the true lead is another object
USUAL_ERROR = 0.03  # m or m/s of a good track
MIN_FRAMES = 20
# At most this many are kept, however many episodes are driven. That bounds the memory.
MAX_FRAMES, MAX_COVERAGE = 2_000_000, 400_000
SENSOR_SETUPS: tuple[dict[str, Any], ...] = (
    {"radar": "standard", "lane": "map"},
    {"radar": "automotive", "lane": "map"},
    {"radar": "production", "lane": "camera"},
)
_ERRORS = {"gap": "gap {:.4f} m", "v_rel": "relative speed {:.4f} m/s", "accel": "acceleration {:.4f} m/s2"}
# The skip connection gives gap = range and v_rel = -closing rate. The perception net learns the rest.
_RANGE_SKIP = np.zeros((len(FEATURES), 2))
_RANGE_SKIP[FEATURES.index("d_radar"), 0], _RANGE_SKIP[FEATURES.index("closing_rate"), 1] = 1.0, -1.0
PERCEPTION_NET = Architecture(FEATURES, LEAD_OUTPUTS, l2=1e-3, skip=_RANGE_SKIP)


@dataclass
class Training:
    """One run of `train`. After `run`, it holds the nets and the figures."""

    params: Params
    teacher: Teacher
    rounds: int
    episodes: int  # in a round
    hard_cases: Sequence[Scenario]
    executor: Executor
    say: Callable[[str], None]
    given_perception: Net | None  # used in place of fitting a perception net

    data: Dataset = field(
        init=False
    )  # all frames so far, with the extra columns "inputs", "labels" and "held_out"
    log: list[tuple[Any, ...]] = field(init=False, default_factory=list)  # rows of LOG_COLUMNS
    validation: list[dict[str, float]] = field(init=False, default_factory=list)  # RMSE after each round

    def __post_init__(self) -> None:
        self.params = self.teacher.controller.adjusted(self.params)
        self._rng = np.random.default_rng([self.params.seed, FIRST_TRAINING_SEED])

    def run(self, datasets: Sequence[Dataset]) -> Training:
        self.data, coverage = self._split([self.teacher.frames(self.params, data) for data in datasets]), None
        self._fit_round(0, None)
        if self.rounds and not self.teacher.keeps_state:  # a drawn state has no history
            count = min(COVERAGE_PER_EPISODE * self.episodes, MAX_COVERAGE)
            coverage = self.teacher.coverage_samples(self.params, count, self._rng)
        for number in range(1, self.rounds + 1):
            cases, controller = self._cases(), self._controller(number)
            every = max(KEEP_EVERY, ceil(self.rounds * sum(case.ticks for case in cases) / MAX_FRAMES))
            work = partial(driven_frames, controller, self.teacher, self.params, every)
            driven = sorted(self.executor.map(work, in_batches(cases), f"{controller.name} drives"))
            self.data = join([self.data, self._split([frames for _, frames in driven])])
            self._fit_round(number, coverage)
        return self

    def _split(self, datasets: Sequence[Dataset]) -> Dataset:
        data = join(datasets)
        data.arrays["held_out"] = split_by_episode(data, self._rng)
        return data

    def _controller(self, number: int) -> Controller:
        """A law drives round 1, because a net that has seen only a few drives would mostly crash.

        The rule selects the obstacles, so that the control net does not depend on the selector net.
        """
        if number == 1:
            return Controller(self.teacher.name, self.teacher.fast_law or self.teacher.controller.make_law)
        return net_controller("the student", self.control, self.perception)

    def _cases(self) -> list[Case]:
        """Random scenarios on each radar, and the hard cases, several times each."""
        params, rng = self.params, self._rng
        scenarios = [(random_scenario if n % 4 else random_scene)(rng) for n in range(self.episodes)]
        scenarios += [*self.hard_cases] * max(1, self.episodes // (4 * len(self.hard_cases) or 1))
        embedded = replace(
            params.updated(duration=None, initial_speed=None, lead_distance=None, v_set=None),
            backend="embedded",
            given=frozenset({"seed", "vehicle", "d0", "headway"}),
        )
        seeds = (FIRST_TRAINING_SEED + rng.integers(FIRST_TRAINING_SEED, size=len(scenarios))).tolist()
        headways = [params.headway] * len(scenarios)
        if "headway" in self.teacher.drawn:
            headways = rng.uniform(*RANGES["headway"], len(scenarios)).tolist()
        return [
            make_case(scenario, replace(embedded, seed=seed, headway=headway, **sensors))
            for scenario, seed, headway, sensors in zip(scenarios, seeds, headways, cycle(SENSOR_SETUPS))
        ]

    def _fit_round(self, number: int, coverage: Samples | None) -> None:
        params, teacher, data, is_last = self.params, self.teacher, self.data, number == self.rounds
        # The nets of earlier rounds only collect frames, so they get fewer epochs.
        epochs = params.train_epochs if is_last else max(1, params.train_epochs // 4)
        provenance = {"backend": data.provenance.get("backend"), "seed": params.seed, "rounds": number}
        provenance |= {"frames": len(data)} | {
            key: data.provenance.get(key) for key in radar_settings(params)
        }

        if self.given_perception:
            self.perception = self.given_perception
        else:
            samples = _samples(data, data.table(FEATURES), data.table(LEAD_OUTPUTS), _tracks_the_lead(data))
            # Frames far from the usual offset count less, or a few wrong tracks would shift every estimate.
            offset = samples.targets - samples.inputs @ _RANGE_SKIP
            unusual = np.linalg.norm(offset - np.median(offset, axis=0), axis=1) if len(offset) else 0.0
            samples = samples._replace(weights=samples.weights / (USUAL_ERROR + unusual))
            # It only corrects a skip connection, and so needs fewer epochs.
            self.perception = self._fit(number, "perception", PERCEPTION_NET, samples, max(1, epochs // 3))
            vehicle = data.provenance.get("vehicle")
            self.perception.provenance = provenance | STANDARD_RANGES | {"vehicle": vehicle}

        epochs *= teacher.epoch_factor if is_last else 1
        self.control = self._fit(
            number, "control", teacher.architecture, self._control_samples(coverage), epochs
        )
        # A net that gives accelerations depends on no vehicle and no gains.
        settings = label_settings(params) if self.control.outputs == PEDAL_OUTPUTS else {}
        self.control.provenance = (
            provenance
            | settings
            | {
                "teacher": teacher.name,
                "d0": params.d0,
                "headway": params.headway,
                "min_d0": teacher.controller.min_d0,
                "jerk_limited": getattr(teacher.controller.make_law(params), "jerk_limited", False),
            }
        )

        self.validation.append(self._validate())
        self.say(f"Round {number}: {len(data):,} frames. Validation error (root mean square):")
        trained = {"perception": self.perception} if not self.given_perception else {}
        for role, net in (trained | {"control": self.control}).items():
            errors = (
                _ERRORS.get(key, f"{key} {{:.4f}}").format(self.validation[-1][key]) for key in net.outputs
            )
            self.say(f"  {role} net: {', '.join(errors)}")

    def _fit(self, number: int, role: str, design: Architecture, samples: Samples, epochs: int) -> Net:
        if (~samples.held_out).sum() < MIN_FRAMES or not samples.held_out.any():
            raise InputError(
                f"only {len(samples.inputs)} frames show a tracked lead, too few to train and validate on. "
                "Collect more, in a scenario with a lead."
            )
        net, losses = fit(design, samples, epochs, self.params, self._rng)
        self.log += [(number, role, epoch, *loss) for epoch, loss in enumerate(losses, 1)]
        return net

    def _control_samples(self, coverage: Samples | None) -> Samples:
        data, present = self.data, self.data["lead_present"]
        samples = _samples(data, data["inputs"], data["labels"], present)
        samples = samples._replace(weights=speed_weight(data["v_ego"][present].astype(float)))
        if not coverage:
            return samples
        # The trained range must not grow beyond the drawn states, or the net would be unknown in parts of it.
        low, high = coverage.inputs.min(axis=0), coverage.inputs.max(axis=0)
        inside = ((samples.inputs >= low) & (samples.inputs <= high)).all(axis=1)
        pairs = zip(samples, coverage, strict=True)
        return Samples(*(np.concatenate([driven[inside], drawn]) for driven, drawn in pairs))

    def _validate(self) -> dict[str, float]:
        """RMSE on the held-out episodes. The `any_track` figures include tracks of other objects."""
        data, perception, control = self.data, self.perception, self.control
        present = data["held_out"] & data["lead_present"]
        lead_error = perception(data.table(perception.inputs)) - data.table(perception.outputs)
        errors = {
            perception.outputs: lead_error[present & _tracks_the_lead(data)],
            control.outputs: (applied_outputs(control, data["inputs"]) - data["labels"])[present],
            ("gap_any_track", "v_rel_any_track"): lead_error[present & data["lead_tracked"]],
        }
        rmse = np.concatenate([np.sqrt(np.mean(error**2, axis=0)) for error in errors.values()])
        return dict(zip(chain(*errors), rmse.tolist(), strict=True))


def driven_frames(
    controller: Controller, teacher: Teacher, params: Params, every: int, cases: Sequence[Case]
) -> Dataset:
    """Drive one batch, and keep one tick in `every` with the teacher's label."""
    return teacher.frames(params, DatasetRecorder(cases).drive(controller).dataset(), every)


def _samples(data: Dataset, inputs: Array, targets: Array, rows: Array) -> Samples:
    return Samples(inputs[rows], targets[rows], np.ones(rows.sum()), data["held_out"][rows])


def split_by_episode(data: Dataset, rng: np.random.Generator) -> Array:
    """The validation frames: whole episodes, since neighbouring frames are alike, or a lone one's end."""
    episodes = np.unique(data["episode"][data["lead_present"]])
    if len(episodes) < 2:
        return np.arange(len(data)) >= (1 - HELD_OUT_SHARE) * len(data)
    count = max(1, round(HELD_OUT_SHARE * len(episodes)))
    return np.isin(data["episode"], rng.permutation(episodes)[:count])


def unused_frames(data: Dataset) -> dict[str, Array]:
    """The frames that the perception net is not fitted to, by reason. The control net needs only a lead."""
    present, tracked = data["lead_present"], data["lead_tracked"]
    apart = np.maximum(
        np.abs(data["gap_true"] - data["radar_d"] - RANGE_TO_GAP),
        np.abs(data["v_rel_true"] + data["radar_closing"]),
    )
    return {
        "no lead": ~present,
        "lead not tracked (out of range or view, or not yet confirmed)": present & ~tracked,
        "the track is of another object than the lead": present & tracked & (apart > OTHER_OBJECT),
    }


def _tracks_the_lead(data: Dataset) -> Array:
    return ~np.any(list(unused_frames(data).values()), axis=0)
