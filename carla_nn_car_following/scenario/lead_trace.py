"""A recorded speed for the lead to replay, with the real car that followed it, where there was one."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..support.errors import InputError
from .recordings import samples
from .recordings.columns import (
    Wanted,
    follower_columns,
    is_header,
    label_columns,
    speed_columns,
    stated_time_unit,
    time_column_of,
)
from .recordings.speeds import Speed, lead_speed
from .recordings.table import (
    MAX_TITLE_LINES,
    NotARecording,
    Rows,
    Table,
    as_text,
    find_table,
    is_time_series,
    read_bytes,
)
from .recordings.units import FOOT, SPEED_UNITS, speed_unit
from .recordings.vehicles import one_vehicle
from .recordings.xml_files import xml_table

__all__ = ["SPEED_UNITS", "Follower", "LeadTrace", "NotARecording", "find_recordings", "read_lead_trace"]

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gpx", ".xml")  # each also packed as .gz
# Recordings also come in these formats. We cannot play them, and say so.
FOREIGN_SUFFIXES = (
    ".xlsx",
    ".xls",
    ".ods",
    ".mat",
    ".parquet",
    ".mf4",
    ".fit",
    ".tcx",
    ".kml",
    ".bag",
    ".zip",
)
MOVING = 5.0  # m/s; below it the standstill distance swamps the time gap

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Follower:
    """The real car directly behind the lead, on the lead's `t`. NaN where the recording has nothing."""

    name: str
    column: str
    driver: str  # "ACC", "human" or "unknown"
    speed: np.ndarray  # m/s
    clearance: np.ndarray  # m, bumper to bumper

    @property
    def time_gap(self) -> float | None:
        """Median of clearance / speed above 5 m/s, in s."""
        moving = (self.speed > MOVING) & ~np.isnan(self.clearance)
        return float(np.median(self.clearance[moving] / self.speed[moving])) if moving.any() else None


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
    follower: Follower | None = None
    warnings: tuple[str, ...] = ()  # what the user should check in the file

    def describe(self) -> str:
        return (
            f"{self.name}: column {self.column!r} in {self.unit} ({self.unit_source}), "
            f"{self.t[-1]:.1f} s, {self.speed.min():.1f} to {self.speed.max():.1f} m/s"
        )


def read_lead_trace(
    path: Path,
    column: str | None = None,
    unit: str | None = None,
    *,
    time_column: str | None = None,
    vehicle: str | None = None,
    time_unit: str | None = None,
) -> LeadTrace:
    """Read a recording. Raises NotARecording if the file is something else, InputError if it is damaged."""
    wanted = Wanted.checked(column, unit, time_column, vehicle, time_unit)
    try:
        trace = _read(Path(path), wanted)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error
    for warning in trace.warnings:
        log.warning("%s: %s.", path, warning)
    return trace


def find_recordings(
    folder: Path, column: str | None = None, *, time_column: str | None = None, vehicle: str | None = None
) -> list[Path]:
    """Every recording below a folder, sorted. Damaged ones are listed too, so that none goes unnoticed."""
    wanted = Wanted(column, None, time_column, vehicle)
    recordings = [
        path for path in files_below(folder) if may_be_recording(path) and _is_recording(path, wanted)
    ]
    if not recordings:
        raise no_recordings(folder)
    return recordings


def files_below(folder: Path) -> list[Path]:
    """Sorted, without the hidden ones."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    return [
        path
        for path in sorted(folder.rglob("*"))
        if not path.is_dir() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def may_be_recording(path: Path) -> bool:
    is_prose = path.stem.lower() in ("readme", "license", "licence", "notice", "copyright")
    return bool({*map(str.lower, path.suffixes)} & {*SUFFIXES, *FOREIGN_SUFFIXES}) and not is_prose


def no_recordings(folder: Path) -> InputError:
    return InputError(
        f"{folder} holds no {', '.join(SUFFIXES)} file with the time and speed of one vehicle. "
        "Give one file as --lead-trace to see why it is none."
    )


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _is_recording(path: Path, wanted: Wanted) -> bool:
    try:
        _read(path, wanted)
    except InputError as error:
        return not isinstance(error, NotARecording)
    return True


def _read(path: Path, wanted: Wanted) -> LeadTrace:
    notes: list[str] = []
    warnings: list[str] = []
    table = _table(path, wanted, notes)
    time = time_column_of(table, wanted.time_column)
    stated, candidates = stated_time_unit(table, time), speed_columns(table, wanted, time)
    time_unit = stated or wanted.time_unit
    if wanted.time_unit not in (None, time_unit):
        warnings.append("ignored --time-unit, since the file states another unit")
    _refuse_long_early(table, time, time_unit, candidates)
    rows = one_vehicle(_filled(table, time, candidates), time, wanted.vehicle, notes)
    times = rows[time]
    _, t = samples.read_times(times, time_unit, notes)
    samples.check_order(times, t)
    found = lead_speed(rows, candidates, t, wanted.unit, notes)
    speed = samples.possible_speeds(found.cells, found.values, found.unit, notes)
    kept = samples.rising_rows(times, t, speed, notes, warnings)
    if not stated and not found.confirms_time:
        samples.check_time_unit(times, t[kept], speed[kept], wanted.time_unit)
    samples.check_holes(times, t, speed, kept, notes)
    return LeadTrace(
        name=Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem,
        t=t[kept] - t[kept[0]],
        speed=speed[kept],
        column=found.cells.name,
        unit=found.unit,
        unit_source=found.source,
        notes=tuple(notes),
        follower=_follower(rows, found, kept),
        warnings=(*found.warnings, *warnings),
    )


def _table(path: Path, wanted: Wanted, notes: list[str]) -> Table:
    data, suffix = read_bytes(path), _suffix(path)
    if suffix in FOREIGN_SUFFIXES:
        raise InputError(f"we do not read {suffix} files. Export the drive as 'CSV UTF-8' or as GPX.")
    if suffix in (".gpx", ".xml") or data.lstrip().startswith((b"<?xml", b"<gpx", b"<fcd-export")):
        return xml_table(data.lstrip(), named_gpx=suffix == ".gpx")
    text = as_text(data)
    table = find_table(text, lambda row: is_header(row, wanted))
    if table is None:
        refusal = InputError if is_time_series(text) else NotARecording
        raise refusal(
            f"found no header with a time and a speed column in the first {MAX_TITLE_LINES} lines. "
            "Name them as in 'time_s,speed_mps', or give their names with --time-column and --lead-column."
        )
    if not table.header_line:
        notes.append("found no header, so took the two columns as time and speed")
    return table


def _filled(table: Table, time: int, speeds: list[int]) -> Rows:
    """Without the rows that have neither a time nor a speed."""
    rows = table.rows()
    rows = rows.where(np.any([rows[at].written() for at in (time, *speeds[:20])], axis=0))
    if not rows.lines:
        raise InputError("there are no rows of time and speed below the header.")
    return rows


def _refuse_long_early(table: Table, time: int, unit: float | None, speeds: list[int]) -> None:
    """Reading a large file takes seconds, and its ends already show whether it lasts too long."""
    try:
        ends = _filled(table.ends(), time, speeds)
    except InputError:
        return  # the full reading names the fault
    if not label_columns(table.header):  # or the ends may be of two vehicles
        samples.check_duration(ends[time], unit)


def _follower(rows: Rows, lead: Speed, kept: np.ndarray) -> Follower | None:
    found = None if lead.column is None else follower_columns(rows.table, lead.column)
    if found is None:
        return None
    driver = found.usual_driver
    if found.driver is not None:
        drivers = [cell.lower() for cell in rows[found.driver].text]
        if drivers.count("acc") or drivers.count("human"):
            driver = "ACC" if drivers.count("acc") >= drivers.count("human") else "human"
    speed = rows[found.speed]
    metres = FOOT if lead.unit == "ft/s" else 1.0  # lengths are in feet where speeds are
    return Follower(
        name=found.name,
        column=speed.name,
        driver=driver,
        speed=speed.numbers()[kept] * SPEED_UNITS[speed_unit(speed.name) or lead.unit],
        clearance=rows[found.clearance].numbers()[kept] * metres,
    )
