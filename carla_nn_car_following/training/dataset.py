"""Datasets: frames of radar features, truth and a teacher's answers. Records, saves and loads them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..car.radar import radar_of
from ..control.laws.classic import follow_state
from ..driving.controllers import Controller
from ..driving.episode import Episode, Tick
from ..driving.recording import signals_of, since_lead_changed, stacked, ticks_since
from ..nets.folder import RANGE_FEATURES, STANDARD_RANGES, from_standard_mount, stored_mount
from ..nets.net import pedal_settings, radar_settings
from ..scenario.case import Case
from ..signals import Array
from ..support.errors import InputError
from ..support.files import read_npz, write_npz
from .labelled_tracks import TrackRecorder

# The dataset's column for each input of the perception net, and for each part of a state.
FEATURE_COLUMNS = {
    "d_radar": "radar_d",
    "azimuth": "radar_azimuth",
    "closing_rate": "radar_closing",
    "mean_depth": "radar_mean_depth",
    "n_points": "radar_n_points",
    "v_ego": "v_ego",
}
STATE_COLUMNS = {
    "gap": "gap_true",
    "v_rel": "v_rel_true",
    "speed": "v_ego",
    "lead_accel": "a_lead",
    "accel": "a_ego",
    "headway": "headway",
}
_COLUMN_OF = FEATURE_COLUMNS | STATE_COLUMNS
DATASET_COLUMNS = (
    "t",
    *_COLUMN_OF.values(),
    *("label_throttle", "label_brake", "follow_state", "episode", "lead_present", "lead_tracked", "lead_age"),
)
_STORED_SENSORS = ("gnss", "imu")
_NEWER_COLUMNS = ("v_set",)  # files of earlier releases lack them
_MAX_OFFSET_SPREAD = 1.0  # m between the quartiles of gap minus range; with more, the mount is unknown
_REMEDY = "Record one with --mode collect."


@dataclass(frozen=True)
class Dataset:
    """Arrays with a row for each frame. Without a lead, or a track, its columns are zero.

    Ranges are those from the standard mount.
    """

    arrays: dict[str, Array]
    provenance: dict[str, Any]
    scenarios: list[str]  # of each episode

    def __len__(self) -> int:
        return len(self.arrays["t"])

    def __getitem__(self, column: str) -> Array:
        return self.arrays[column]

    @property
    def states(self) -> dict[str, Array]:
        """The true state of each frame."""
        columns = STATE_COLUMNS | {"set_speed": "v_set"}
        return {name: self[column].astype(float) for name, column in columns.items() if column in self.arrays}

    @property
    def ticks(self) -> Array:
        """Each frame's number within its episode."""
        return ticks_since(np.diff(self["episode"], prepend=-1)[:, None] != 0)[:, 0]

    @property
    def dt(self) -> float:
        """The time between two frames; 0 if no episode has two."""
        return round(float(np.diff(self["t"]).max(initial=0.0)), 3)

    def table(self, names: Sequence[str]) -> Array:
        """(frames, names), for the names of a net's inputs or outputs."""
        return np.column_stack([self[_COLUMN_OF[name]] for name in names]).astype(float)

    def save(self, path: Path) -> None:
        write_npz(path, "dataset", self.arrays, {"provenance": self.provenance, "scenarios": self.scenarios})

    @classmethod
    def load(cls, path: Path) -> Dataset:
        arrays, meta = read_npz(path, "dataset", _REMEDY)
        if not isinstance(meta.get("provenance"), dict) or not isinstance(meta.get("scenarios"), list):
            raise InputError(f"{path} is a damaged dataset: it lacks its provenance. {_REMEDY}")
        for name in (*DATASET_COLUMNS, *filter(arrays.__contains__, _NEWER_COLUMNS)):
            if fault := _fault(arrays, name, len(meta["scenarios"])):
                raise InputError(f"{path} is a damaged dataset: the array '{name}' {fault}. {_REMEDY}")
        return _with_standard_ranges(cls(arrays, meta["provenance"], meta["scenarios"]))


def _with_standard_ranges(data: Dataset) -> Dataset:
    """Convert a dataset of an earlier release, whose ranges were measured from the radar itself."""
    both = data["lead_present"] & data["lead_tracked"]
    offsets = (data["gap_true"] - data["radar_d"])[both]
    low, middle, high = np.percentile(offsets, [25, 50, 75]) if both.any() else (0.0, 0.0, np.inf)
    if high - low > _MAX_OFFSET_SPREAD:
        return data
    shift = np.float32(stored_mount(data.provenance, middle).ahead_of_standard) * data["lead_tracked"]
    ranges = {FEATURE_COLUMNS[name]: data[FEATURE_COLUMNS[name]] + shift for name in RANGE_FEATURES}
    return Dataset(data.arrays | ranges, data.provenance | STANDARD_RANGES, data.scenarios)


def _fault(arrays: dict[str, Array], name: str, episodes: int) -> str:
    if name not in arrays:
        return "is missing"
    column = arrays[name]
    kinds = {"episode": "iu", "lead_present": "b", "lead_tracked": "b"}.get(name, "fiu")
    if column.ndim != 1 or column.shape != arrays["t"].shape or column.dtype.kind not in kinds:
        return "has the wrong length or type"
    if name == "episode" and ((column < 0) | (column >= episodes)).any():
        return "names an episode that it does not describe"
    return "" if np.isfinite(column).all() else "holds numbers that are not finite"


def join(parts: Sequence[Dataset]) -> Dataset:
    """One dataset, with its episodes renumbered. A setting in which the parts differ becomes a list."""
    names = [name for name in parts[0].arrays if all(name in part.arrays for part in parts)]
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in names}
    first_episodes = np.cumsum([0, *(len(part.scenarios) for part in parts[:-1])])
    arrays["episode"] = arrays["episode"] + np.repeat(first_episodes, [len(part) for part in parts])
    provenance: dict[str, list[Any]] = {}
    for part in parts:
        for key, value in part.provenance.items():
            seen = provenance.setdefault(key, [])
            seen += [each for each in (value if isinstance(value, list) else [value]) if each not in seen]
    merged = {key: values[0] if len(values) == 1 else values for key, values in provenance.items()}
    return Dataset(arrays, merged, [name for part in parts for name in part.scenarios])


def find_datasets(folder: Path) -> list[Path]:
    """The partial file of an interrupted `collect` is left out until the user renames it."""
    return sorted(path for path in folder.glob("dataset_*.npz") if not path.name.endswith(".partial.npz"))


class DatasetRecorder:
    """Drives one batch and records its frames. A teacher labels them afterwards."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases, self._mount = cases, radar_of(cases[0].params).mount
        self.ticks: list[dict[str, Array]] = []

    def drive(self, controller: Controller, tracks: TrackRecorder | None = None) -> DatasetRecorder:
        with Episode(self.cases, controller, with_radar=True) as episode:
            for tick in episode:
                self.ticks.append(self._frame(tick))
                if tracks:
                    tracks.add(episode, tick)
        return self

    def dataset(self) -> Dataset:
        """The frames so far, episode by episode."""
        signals, params = stacked(self.ticks), self.cases[0].params
        signals["lead_age"] = since_lead_changed(signals) * params.dt
        signals["episode"] = np.broadcast_to(np.arange(len(self.cases)), signals["t"].shape)
        kept, arrays = signals["active"].T, {}
        for name in filter(signals.__contains__, (*DATASET_COLUMNS, *_NEWER_COLUMNS, *_STORED_SENSORS)):
            arrays[name] = signals[name].swapaxes(0, 1)[kept]
            if name not in _STORED_SENSORS and arrays[name].dtype.kind == "f":
                arrays[name] = np.nan_to_num(arrays[name]).astype(np.float32)
        settings = radar_settings(params) | STANDARD_RANGES | {"vehicle": pedal_settings(params)["vehicle"]}
        provenance = {"backend": params.backend_name, **settings, "seed": params.seed}
        return Dataset(arrays, provenance, [case.scenario.name for case in self.cases])

    def _frame(self, tick: Tick) -> dict[str, Array]:
        now, lead, tracks = tick.observation, tick.truth.lead, tick.decision.built_in_tracks
        assert tracks is not None
        features = from_standard_mount(tracks.features, self._mount, tracks.has_lead)
        return {
            **signals_of(tick),
            **{column: features[name] for name, column in FEATURE_COLUMNS.items()},
            **{name: now.sensors[name] for name in _STORED_SENSORS if name in now.sensors},
            "follow_state": follow_state(lead, tick.goal, now.speed),
            "lead_tracked": tracks.has_lead,
            "headway": tick.goal.headway.copy(),
        }
