"""Frames of radar features, truth and the teacher's pedals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..config import Params
from ..nets.model import pedal_settings, radar_settings
from ..nets.mount import RANGES, STANDARD_RANGES, stored_mount
from ..signals import Array
from ..support.errors import InputError
from ..support.files import read_npz, write_npz

__all__ = ["Dataset"]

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
    "v_ego": "v_ego",
    "a_lead": "a_lead",
    "a_ego": "a_ego",
    "headway": "headway",
}
COLUMNS = (
    "t",
    *dict.fromkeys([*FEATURE_COLUMNS.values(), *STATE_COLUMNS.values()]),
    *("label_throttle", "label_brake", "follow_state", "episode", "lead_present", "lead_tracked", "lead_age"),
)
_STEADY_OFFSET = 1.0  # m: if gap minus range has quartiles further apart, it does not show the mount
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

    def save(self, path: Path) -> None:
        write_npz(path, "dataset", self.arrays, {"provenance": self.provenance, "scenarios": self.scenarios})

    @classmethod
    def load(cls, path: Path) -> Dataset:
        arrays, meta = read_npz(path, "dataset", _REMEDY)
        if not isinstance(meta.get("provenance"), dict) or not isinstance(meta.get("scenarios"), list):
            raise InputError(f"{path} is a damaged dataset: it lacks its provenance. {_REMEDY}")
        for name in COLUMNS:
            if fault := _fault(arrays, name, len(meta["scenarios"])):
                raise InputError(f"{path} is a damaged dataset: the array '{name}' {fault}. {_REMEDY}")
        return _with_standard_ranges(cls(arrays, meta["provenance"], meta["scenarios"]))


def _with_standard_ranges(data: Dataset) -> Dataset:
    both = data["lead_present"] & data["lead_tracked"]
    offsets = (data["gap_true"] - data["radar_d"])[both]
    low, middle, high = np.percentile(offsets, [25, 50, 75]) if both.any() else (0.0, 0.0, np.inf)
    if high - low > _STEADY_OFFSET:
        return data
    shift = np.float32(stored_mount(data.provenance, middle).ahead_of_standard) * data["lead_tracked"]
    ranges = {FEATURE_COLUMNS[name]: data[FEATURE_COLUMNS[name]] + shift for name in RANGES}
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
    """One dataset with episodes numbered through. A setting in which the parts differ becomes a list."""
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


def label_settings(params: Params) -> dict[str, Any]:
    """What the teacher's pedals depend on."""
    return {**pedal_settings(params), "headway": params.headway, "d0": params.d0}


def provenance_of(params: Params) -> dict[str, Any]:
    return {
        "backend": params.backend_name,
        **radar_settings(params),
        **STANDARD_RANGES,
        **label_settings(params),
        "seed": params.seed,
    }


def find_datasets(folder: Path) -> list[Path]:
    """What an interrupted `collect` saved is left out until the user renames it."""
    return sorted(path for path in folder.glob("dataset_*.npz") if not path.name.endswith(".partial.npz"))
