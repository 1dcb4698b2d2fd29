"""Reads a recorded speed for the lead to replay, from a file or from each file in a folder."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..config import Params
from ..support.errors import InputError, error_prefix
from .recordings import columns, samples
from .recordings.columns import ReadOptions
from .recordings.followers import RecordedFollower, followers_of
from .recordings.names import quoted
from .recordings.speeds import lead_speed
from .recordings.table import (
    MAX_TITLE_LINES,
    NotARecording,
    Table,
    TableRows,
    decode_text,
    find_table,
    is_time_series,
    read_bytes,
)

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gpx", ".xml")  # each also packed as .gz
# Recordings also come in these formats. We cannot play them, and say so.
UNSUPPORTED = (".xlsx", ".xls", ".ods", ".mat", ".parquet", ".mf4", ".fit", ".tcx", ".kml", ".bag", ".zip")
_TEXT_FILES = ("readme", "license", "licence", "notice", "copyright")

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class LeadTrace:
    """The speed is linear between the samples, which need not be evenly spaced."""

    name: str
    t: np.ndarray  # s, from 0, increasing
    speed: np.ndarray  # m/s, finite and not negative
    column: str
    unit: str  # of the column in the file
    unit_source: str
    notes: tuple[str, ...] = ()
    followers: tuple[RecordedFollower, ...] = ()  # each follows the one before it
    warnings: tuple[str, ...] = ()  # what the user should check in the file

    @property
    def follower(self) -> RecordedFollower | None:
        """The car directly behind the lead."""
        return self.followers[0] if self.followers else None

    def describe(self) -> str:
        return (
            f"{self.name}: column {self.column!r} in {self.unit} ({self.unit_source}), "
            f"{self.t[-1]:.1f} s, {self.speed.min():.1f} to {self.speed.max():.1f} m/s"
        )


@dataclass(frozen=True)
class Recordings:
    """The files of a folder, sorted into three groups."""

    playable: dict[Path, LeadTrace]
    refused: dict[Path, str]  # with the reason
    others: list[Path]  # files that are not recordings


def read_lead_trace(
    path: Path,
    column: str | None = None,
    unit: str | None = None,
    time_column: str | None = None,
    vehicle: str | None = None,
    time_unit: str | None = None,
) -> LeadTrace:
    """Read a recording. Raises NotARecording if the file is something else, InputError if it is damaged."""
    options = ReadOptions(column, unit, time_column, vehicle, time_unit)
    with error_prefix(path := Path(path)):
        trace = _read(path, options)
    for warning in trace.warnings:
        log.warning("%s: %s.", path, warning)
    return trace


def recording_of(path: Path, params: Params) -> LeadTrace:
    """Read a recording with the columns and units that the parameters name."""
    return read_lead_trace(
        path, params.lead_column, params.speed_unit, params.time_column, params.lead_vehicle, params.time_unit
    )


def find_recordings(
    folder: Path, column: str | None = None, *, time_column: str | None = None, vehicle: str | None = None
) -> list[Path]:
    """Every recording below a folder, sorted. Damaged ones are listed too, so that none goes unnoticed."""
    options = ReadOptions(column, time_column=time_column, vehicle=vehicle)
    found = _read_folder(Path(folder), lambda path: _read(path, options))
    return sorted([*found.playable, *found.refused])


def recordings_of(
    root: Path, params: Params, notes: list[str], left_out: dict[str, str]
) -> dict[str, LeadTrace]:
    """One file, or every file below a folder, by path. It is an error if none of them can be played.

    Each is named by its place below the folder, since two folders may hold the same name. `left_out` gets
    the reason for each that cannot be played.
    """
    if root.is_file():
        return {str(root): replace(recording_of(root, params), name=root.name)}
    if not root.exists():
        raise InputError(f"there is no file or folder {root}.")
    found = _read_folder(root, lambda path: recording_of(path, params))
    if not found.playable:
        path, reason = next(iter(found.refused.items()))
        raise InputError(f"no recording in {root} can be played. The first is {path.name}: {reason}")

    def name(path: Path) -> str:
        return path.relative_to(root).as_posix()

    left_out.update({name(path): reason for path, reason in found.refused.items()})
    if found.others:
        notes.append(f"These files are no recordings: {quoted([*map(name, found.others)])}.")
    return {str(path): replace(trace, name=name(path)) for path, trace in found.playable.items()}


def _read_folder(folder: Path, read: Callable[[Path], LeadTrace]) -> Recordings:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    found = Recordings({}, {}, [])
    for path in sorted(folder.rglob("*")):
        if path.is_dir() or any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        known_format = any(suffix.lower() in SUFFIXES + UNSUPPORTED for suffix in path.suffixes)
        try:
            if known_format and path.stem.lower() not in _TEXT_FILES:
                found.playable[path] = read(path)
            else:
                found.others.append(path)
        except NotARecording:
            found.others.append(path)
        except InputError as error:
            found.refused[path] = str(error).removeprefix(f"{path}: ")
    if not (found.playable or found.refused):
        raise InputError(
            f"{folder} holds no {', '.join(SUFFIXES)} file with the time and speed of one vehicle. "
            "Give one file as --lead-trace to see why it is none."
        )
    return found


def _read(path: Path, options: ReadOptions) -> LeadTrace:
    notes: list[str] = []
    warnings: list[str] = []
    table = _table(path, options, notes)
    time = columns.time_column_of(table, options.time_column)
    stated, candidates = columns.stated_time_unit(table, time), columns.speed_columns(table, options, time)
    time_unit = stated or options.seconds_per_unit
    if options.seconds_per_unit not in (None, time_unit):
        warnings.append("ignored --time-unit, since the file states another unit")
    _check_duration_early(table, time, time_unit, candidates)
    rows = samples.one_vehicle(_filled_rows(table, time, candidates), time, options.vehicle, notes)
    times = rows[time]
    _, t = samples.read_times(times, time_unit, notes)
    samples.check_order(times, t)
    found = lead_speed(rows, candidates, t, options.unit, notes)
    speed = samples.checked_speeds(found.cells, found.values, found.unit, notes)
    kept = samples.rising_rows(times, t, speed, notes, warnings)
    if not stated and not found.confirms_time:
        samples.check_time_unit(times, t[kept], speed[kept], options.seconds_per_unit)
    samples.check_holes(times, t, speed, kept, notes)
    return LeadTrace(
        name=Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem,
        t=t[kept] - t[kept[0]],
        speed=speed[kept],
        column=found.cells.name,
        unit=found.unit,
        unit_source=found.source,
        notes=tuple(notes),
        followers=followers_of(rows, found.column, found.unit, kept),
        warnings=(*found.warnings, *warnings),
    )


def _table(path: Path, options: ReadOptions, notes: list[str]) -> Table:
    data, suffix = read_bytes(path), Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in UNSUPPORTED:
        raise InputError(f"we do not read {suffix} files. Export the drive as 'CSV UTF-8' or as GPX.")
    if suffix in (".gpx", ".xml") or data.lstrip().startswith((b"<?xml", b"<gpx", b"<fcd-export")):
        from .recordings.xml_files import xml_table  # here, so that other runs do not load lxml

        return xml_table(data.lstrip(), named_gpx=suffix == ".gpx")
    text = decode_text(data)
    table = find_table(text, lambda row: columns.is_header(row, options))
    if table is None:
        refusal = InputError if is_time_series(text) else NotARecording
        raise refusal(
            f"found no header with a time and a speed column in the first {MAX_TITLE_LINES} lines. "
            "Name them as in 'time_s,speed_mps', or give their names with --time-column and --lead-column."
        )
    if not table.header_line:
        notes.append("found no header, so took the two columns as time and speed")
    return table


def _filled_rows(table: Table, time: int, speeds: list[int]) -> TableRows:
    """The rows that have a time or a speed."""
    rows = table.rows()
    rows = rows.where(np.any([rows[at].filled() for at in (time, *speeds[:20])], axis=0))
    if not rows.lines:
        raise InputError("there are no rows of time and speed below the header.")
    return rows


def _check_duration_early(table: Table, time: int, unit: float | None, speeds: list[int]) -> None:
    """Reading a large file takes seconds. Its first and last rows already show whether it lasts too long."""
    try:
        ends = _filled_rows(table.ends(), time, speeds)
    except InputError:
        return  # the full reading names the fault
    if not columns.label_columns(table.header):  # with labels, the two ends may belong to different vehicles
        samples.check_duration(ends[time], unit)
