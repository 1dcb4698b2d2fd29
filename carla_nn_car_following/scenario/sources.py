"""The recordings that the parameters name."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from ..config import Params
from ..support.errors import InputError
from .lead_trace import (
    LeadTrace,
    NotARecording,
    files_below,
    may_be_recording,
    no_recordings,
    read_lead_trace,
)


def recording_of(path: Path, params: Params) -> LeadTrace:
    return read_lead_trace(
        path,
        params.lead_column,
        params.speed_unit,
        time_column=params.time_column,
        vehicle=params.lead_vehicle,
        time_unit=params.time_unit,
    )


@dataclass(frozen=True)
class Recordings:
    """The files of a folder, sorted into three groups."""

    playable: dict[Path, LeadTrace] = field(default_factory=dict)
    refused: dict[Path, str] = field(default_factory=dict)  # with the reason
    others: list[Path] = field(default_factory=list)  # files that are not recordings


def recordings_of(folder: Path, params: Params) -> Recordings:
    """A folder in which nothing can be played is refused."""
    found = Recordings()
    for path in files_below(folder):
        try:
            if may_be_recording(path):
                found.playable[path] = recording_of(path, params)
            else:
                found.others.append(path)
        except NotARecording:
            found.others.append(path)
        except InputError as error:
            found.refused[path] = str(error).removeprefix(f"{path}: ")
    if found.playable:
        return found
    if found.refused:
        path, reason = next(iter(found.refused.items()))
        raise InputError(f"no recording in {folder} can be played. The first is {path.name}: {reason}")
    raise no_recordings(folder)
