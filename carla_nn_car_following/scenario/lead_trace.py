"""A recorded speed for the lead to replay, with the real car that followed it, where there was one."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from ..errors import InputError, unknown
from .recording_columns import (
    SPEED_UNITS,
    Columns,
    find_columns,
    foreign_unit,
    is_header,
    is_unit,
    speed_unit,
)
from .recording_samples import Cells, check_duration, check_holes, read_speeds, read_times, rising_rows
from .recording_table import NotARecording, Table, read_table

__all__ = ["SPEED_UNITS", "Follower", "LeadTrace", "NotARecording", "find_recordings", "read_lead_trace"]

LAYOUT_UNITS = {"OpenACC": "m/s", "NGSIM": "ft/s"}
MOVING = 5.0  # m/s; below it the standstill distance swamps the time gap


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

    def describe(self) -> str:
        return (
            f"{self.name}: column {self.column!r} in {self.unit} ({self.unit_source}), "
            f"{self.t[-1]:.1f} s, {self.speed.min():.1f} to {self.speed.max():.1f} m/s"
        )


def read_lead_trace(path: Path, column: str | None = None, unit: str | None = None) -> LeadTrace:
    """Read a recording. Raises NotARecording if the file is something else, InputError if it is damaged."""
    if unit is not None and speed_unit(unit) is None:
        raise unknown("--speed-unit", unit, SPEED_UNITS)
    try:
        return _read(Path(path), column, speed_unit(unit or ""))
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error


def find_recordings(folder: Path, column: str | None = None) -> list[Path]:
    """Every recording below a folder, sorted. Damaged ones are listed too, so that none goes unnoticed."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    tables = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (".csv", ".tsv")
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    recordings = [path for path in tables if _is_recording(path, column)]
    if not recordings:
        raise InputError(f"{folder} holds no .csv or .tsv file with a time and a speed column.")
    return recordings


def _is_recording(path: Path, column: str | None) -> bool:
    try:
        read_lead_trace(path, column)
    except InputError as error:
        return not isinstance(error, NotARecording)
    return True


def _read(path: Path, column: str | None, given_unit: str | None) -> LeadTrace:
    notes = []
    table = read_table(path, lambda row: is_header(row, column), is_unit)
    if not table.header_line:
        notes.append("found no header, so took the two columns as time and speed")
    columns = find_columns(table, column)
    unit, unit_source = _choose_unit(table, columns, given_unit, notes)
    _refuse_long_early(table, columns)
    cells = _data_cells(table, columns)
    t = read_times(cells[columns.time], columns.time_unit, notes)
    _refuse_stacked_runs(t, [cells[label] for label in columns.run_labels])
    speed = read_speeds(cells[columns.speed], unit, notes)
    rows = rising_rows(cells[columns.time], t, speed, notes)
    check_holes(cells[columns.time].lines, t, speed, rows, notes)
    return LeadTrace(
        name=path.stem,
        t=t[rows] - t[rows[0]],
        speed=speed[rows],
        column=table.header[columns.speed],
        unit=unit,
        unit_source=unit_source,
        notes=tuple(notes),
        follower=_follower(columns, cells, rows, unit),
    )


def _choose_unit(table: Table, columns: Columns, given: str | None, notes: list[str]) -> tuple[str, str]:
    name = table.header[columns.speed]
    if foreign_unit(name):
        raise InputError(
            f"the unit of {name[:60]!r} is none of {', '.join(SPEED_UNITS)}. Convert the column."
        )
    if stated := speed_unit(name):
        if given not in (None, stated):
            notes.append(f"ignored --speed-unit {given}, since the header states {stated}")
        return stated, "header"
    if given:
        return given, "--speed-unit"
    if columns.layout:
        return LAYOUT_UNITS[columns.layout], f"{columns.layout} layout"
    # A title such as "cut-in at 50 km/h" need not give the column's unit, so it only earns a note.
    for hint in sorted({speed_unit(cell) or "m/s" for row in table.titles for cell in row} - {"m/s"}):
        notes.append(f"the title mentions {hint}; if the speeds are in it, give --speed-unit {hint}")
    return "m/s", "default"


def _data_cells(table: Table, columns: Columns) -> dict[int, Cells]:
    """The columns in use, without the rows that have neither a time nor a speed."""
    used = [columns.time, columns.speed, *columns.run_labels]
    if follower := columns.follower:
        used += [at for at in (follower.speed, follower.clearance, follower.driver) if at is not None]
    lines, text = table.read(used)
    filled = [bool(t or speed) for t, speed in zip(text[columns.time], text[columns.speed], strict=True)]
    lines = list(compress(lines, filled))
    if not lines:
        raise InputError("there are no rows of time and speed below the header.")
    return {
        at: Cells(table.header[at], list(compress(text[at], filled)), lines, table.separator) for at in used
    }


def _refuse_long_early(table: Table, columns: Columns) -> None:
    """Reading a large file takes seconds, and its ends already show whether it lasts too long."""
    try:
        ends = _data_cells(table.ends(), columns)
    except InputError:
        return  # the full reading names the fault
    check_duration(ends[columns.time], columns.time_unit)


def _refuse_stacked_runs(t: np.ndarray, labels: list[Cells]) -> None:
    for row in np.flatnonzero(np.diff(t) <= 0)[:1] + 1:
        for label in labels:
            counts_rows = len(set(label.text)) == len(label.text)
            if label.text[row] != label.text[row - 1] and not counts_rows:
                raise NotARecording(
                    f"this table holds several runs: at line {label.lines[row]} the time starts again "
                    f"and {label.name[:60]!r} changes. Save each run in a file of its own."
                )


def _follower(columns: Columns, cells: dict[int, Cells], rows: np.ndarray, unit: str) -> Follower | None:
    found = columns.follower
    if found is None:
        return None
    driver = found.usual_driver
    if found.driver is not None:
        drivers = [cell.lower() for cell in cells[found.driver].text]
        if drivers.count("acc") or drivers.count("human"):
            driver = "ACC" if drivers.count("acc") >= drivers.count("human") else "human"
    speed = cells[found.speed]
    metres = SPEED_UNITS["ft/s"] if unit == "ft/s" else 1.0  # lengths are in feet where speeds are
    return Follower(
        name=found.name,
        column=speed.name,
        driver=driver,
        speed=speed.numbers()[rows] * SPEED_UNITS[speed_unit(speed.name) or unit],
        clearance=cells[found.clearance].numbers()[rows] * metres,
    )
