"""Drives cases and records their frames, labelled by the classic ACC whoever is driving."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ..car.radar import radar_of
from ..control.laws.classic import ClassicACC, follow_state
from ..driving.controllers import Controller
from ..driving.episode import Episode, Tick
from ..driving.recording import signals_of, since_lead_changed, stacked
from ..nets.mount import from_standard_mount
from ..scenario.case import Case, batches
from ..signals import Array, Situation
from ..support.execution import Executor
from .dataset import COLUMNS, FEATURE_COLUMNS, Dataset, provenance_of

_STORED_SENSORS = ("gnss", "imu")


class FrameRecorder:
    """An observer of one batch."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases, self._teacher = cases, ClassicACC(cases[0].params)
        self._mount = radar_of(cases[0].params).mount
        self.ticks: list[dict[str, Array]] = []

    def __call__(self, tick: Tick) -> None:
        now, lead, tracks = tick.observation, tick.truth.lead, tick.decision.built_in_tracks
        assert tracks is not None
        features = from_standard_mount(tracks.features, self._mount, tracks.has_lead)
        # The label is the following term alone: the set speed caps it after the net.
        label = self._teacher.propose(Situation(lead, now.speed, now.accel, tick.goal, {})) * lead.present
        self.ticks.append(
            signals_of(tick)
            | {column: features[name] for name, column in FEATURE_COLUMNS.items()}
            | {name: now.sensors[name] for name in _STORED_SENSORS if name in now.sensors}
            | {
                "label_throttle": np.maximum(label, 0.0),
                "label_brake": np.maximum(-label, 0.0),
                "follow_state": follow_state(lead, tick.goal, now.speed),
                "lead_tracked": tracks.has_lead,
                "headway": tick.goal.headway.copy(),
            }
        )

    def dataset(self, every: int = 1) -> Dataset:
        """The frames so far, episode by episode; one in `every`."""
        signals, params = stacked(self.ticks), self._cases[0].params
        signals["lead_age"] = since_lead_changed(signals) * params.dt
        signals["episode"] = np.broadcast_to(np.arange(len(self._cases)), signals["t"].shape)
        kept = signals["active"][::every].T
        arrays = {
            name: signals[name][::every].swapaxes(0, 1)[kept]
            for name in (*COLUMNS, *_STORED_SENSORS)
            if name in signals
        }
        for name in COLUMNS:
            if arrays[name].dtype.kind == "f":
                arrays[name] = np.nan_to_num(arrays[name]).astype(np.float32)
        return Dataset(arrays, provenance_of(params), [case.scenario.name for case in self._cases])


def record(cases: Sequence[Case], driver: Controller, every: int = 1) -> Dataset:
    """The frames of one batch."""
    recorder = FrameRecorder(cases)
    with Episode(cases, driver, with_radar=True) as episode:
        for tick in episode:
            recorder(tick)
    return recorder.dataset(every)


def collect(
    cases: Sequence[Case], driver: Controller, executor: Executor, every: int = 1
) -> Iterator[Dataset]:
    """A dataset for each batch, in an order that does not depend on the workers."""
    pieces = [[cases[index] for index in group] for group in batches(cases)]
    finished = dict(
        executor.map(partial(record, driver=driver, every=every), pieces, f"{driver.name} drives")
    )
    return (finished[index] for index in range(len(pieces)))
