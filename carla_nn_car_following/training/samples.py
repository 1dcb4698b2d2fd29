"""Turns frames into the two nets' training tables, and accounts for every frame left out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..car.radar import RANGE_TO_GAP
from ..config import Params
from ..control.laws.classic import SmoothedClassicACC
from ..nets.folder import FEATURES, LEAD_OUTPUTS, PEDAL_OUTPUTS
from ..signals import Array
from ..support.errors import InputError
from .dataset import FEATURE_COLUMNS, STATE_COLUMNS, Dataset, label_settings
from .fitting import Samples, Shape
from .teachers import Teacher

HELD_OUT_SHARE = 0.2  # of episodes
OTHER_OBJECT = 5.0  # m or m/s between track and true lead, beyond which they are not the same thing
MIN_FRAMES = 20

_SKIP = np.zeros((len(FEATURES), 2))
_SKIP[FEATURES.index("d_radar"), 0], _SKIP[FEATURES.index("closing_rate"), 1] = 1.0, -1.0
PERCEPTION = Shape(FEATURES, LEAD_OUTPUTS, l2=1e-4, skip=_SKIP)


@dataclass(frozen=True)
class Frames:
    """A dataset with the teacher's labels and its split."""

    data: Dataset
    labels: Array
    held_out: Array

    def table(self, columns: Mapping[str, str], names: tuple[str, ...]) -> Array:
        return np.column_stack([self.data[columns[name]] for name in names]).astype(float)


def labels_fit(data: Dataset, teacher: Teacher, params: Params) -> bool:
    """Whether the stored labels are those of this teacher's law, before its smoothing."""
    same = all(data.provenance.get(key) == value for key, value in label_settings(params).items())
    return same and teacher.shape.outputs == PEDAL_OUTPUTS


def label(data: Dataset, teacher: Teacher, params: Params) -> Array:
    if labels_fit(data, teacher, params):
        stored = data["label_throttle"].astype(float) - data["label_brake"]
        return np.maximum(SmoothedClassicACC(params).smoothed(stored, data["v_ego"])[:, None] * [1, -1], 0.0)
    labels, present = np.zeros((len(data), len(teacher.shape.outputs))), data["lead_present"]
    states = {name: data[STATE_COLUMNS[name]][present].astype(float) for name in STATE_COLUMNS}
    labels[present] = teacher.labels(params, states)
    return labels


def split_by_episode(data: Dataset, rng: np.random.Generator) -> Array:
    """Neighbouring frames are near copies, so whole episodes are held out; of a lone one, the end."""
    episodes = np.unique(data["episode"][data["lead_present"]])
    if len(episodes) < 2:
        return np.arange(len(data)) >= (1 - HELD_OUT_SHARE) * len(data)
    return np.isin(
        data["episode"], rng.permutation(episodes)[: max(1, round(HELD_OUT_SHARE * len(episodes)))]
    )


def left_out(data: Dataset) -> dict[str, Array]:
    """Why a frame cannot teach the perception net. The control net loses only those with no lead."""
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


def perception_samples(frames: Frames) -> Samples:
    usable = ~np.any(list(left_out(frames.data).values()), axis=0)
    inputs, targets = frames.table(FEATURE_COLUMNS, FEATURES), frames.table(STATE_COLUMNS, LEAD_OUTPUTS)
    return _checked(Samples(inputs[usable], targets[usable], np.ones(usable.sum()), frames.held_out[usable]))


def control_samples(frames: Frames, teacher: Teacher, coverage: Samples | None) -> Samples:
    present = frames.data["lead_present"]
    inputs, targets = frames.table(STATE_COLUMNS, teacher.shape.inputs)[present], frames.labels[present]
    columns = [inputs, targets, np.ones(len(inputs)), frames.held_out[present]]
    if coverage:
        low, high = teacher.box
        inside = ((inputs >= low) & (inputs <= high)).all(axis=1)
        added = vars(coverage).values()
        columns = [
            np.concatenate([driven[inside], more]) for driven, more in zip(columns, added, strict=True)
        ]
    inputs, targets, weights, held_out = columns
    # At rest the car has under a metre to spare, so errors at a crawl weigh more.
    weights = weights * (1 + 4 * np.exp(-inputs[:, teacher.shape.inputs.index("v_ego")] / 1.5))
    return _checked(Samples(inputs, targets, weights, held_out))


def coverage_samples(teacher: Teacher, params: Params, count: int, rng: np.random.Generator) -> Samples:
    """States from all over the range, labelled, so that the net is also right where no drive went."""
    names, (low, high) = teacher.shape.inputs, teacher.box
    # Drawn from a wider box and clipped, so that its faces and corners are covered too.
    inputs = low + (high - low) * rng.uniform(-0.05, 1.05, (count, len(names)))
    if teacher.near_share:
        near = _near_states(params.d0, teacher.ranges, round(teacher.near_share * count), rng)
        inputs = np.vstack([inputs, np.column_stack([near[name] for name in names])])
    inputs = np.clip(inputs, low, high)
    labels = teacher.labels(params, dict(zip(names, inputs.T, strict=True)))
    weights = np.where(np.arange(len(inputs)) < count, teacher.range_weight, 1.0)
    return Samples(inputs, labels, weights, np.zeros(len(inputs), dtype=bool))


def _near_states(
    d0: float, ranges: Mapping[str, tuple[float, float]], count: int, rng: np.random.Generator
) -> dict[str, Array]:
    """States round steady following, at every scale from radar noise to an emergency."""
    speed = ranges["v_ego"][1] * rng.random(count) ** 1.5
    headway = rng.uniform(*ranges["headway"], count)
    gap_error, v_rel, a_lead = rng.normal(size=(3, count)) * rng.uniform(0.05, 1.0, (3, count))
    return {
        "gap": d0 + headway * speed + gap_error * (6.0 + speed),
        "v_rel": v_rel * 8.0,
        "v_ego": speed,
        "a_lead": a_lead * 4.0,
        "headway": headway,
    }


def _checked(samples: Samples) -> Samples:
    if (~samples.held_out).sum() < MIN_FRAMES or not samples.held_out.any():
        raise InputError(
            f"only {len(samples.inputs)} frames show a tracked lead, too few to train and validate on. "
            "Collect more, in a scenario with a lead."
        )
    return samples
