"""Selects the rows of one vehicle, and checks their times and speeds. Each repair gets a note."""

import re
import unicodedata
from dataclasses import replace

import numpy as np

from ...config import MAX_DURATION, MAX_SPEED, TIME_UNITS
from ...signals import Array
from ...support.errors import InputError, unknown
from .columns import VEHICLE_WORDS, label_columns
from .names import LEAD, has_word, quoted
from .table import DAY, Column, TableRows

MIN_DURATION = 0.1  # s
MAX_HOLE = 3.0  # s; a longer one could hide a whole emergency stop
STANDSTILL_NOISE = 0.5  # m/s below zero that a sensor may read at rest
JUMP_ACCEL = 15.0  # m/s², more than tyres give
ROAD_CAR_ACCEL, ROAD_CAR_DECEL = 10.0, 12.0  # m/s²; no road car keeps these up for 2 s
LOG_ROWS, LOG_STEP = 10, 1.5  # with fewer rows, or more seconds between them, a trace is a list of waypoints
UNIX_TIMES = (1e9, 4.1e9)  # s: the years 2001 to 2099
UNIX_UNITS = {"seconds": 1.0, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
SPREADSHEET_DATES = (36_526, 73_050)  # days: the years 2000 to 2099
SHORTEST_DRIVE, SHORTEST_STEP = 1.0, 0.0009  # s; a logger writes at most 1,000 rows a second, with jitter
ASK_TIME_UNIT = f"Give --time-unit, one of {', '.join(TIME_UNITS)}, or name the column like 'time_s'"
_MAX_SEARCHED_COLUMNS = 50
_TOO_LONG = (
    f"is over {MAX_DURATION / 3600:g} hours after the start. Cut the trace or, "
    "if the time is not in seconds, give --time-unit."
)


def read_times(cells: Column, unit: float | None, notes: list[str]) -> tuple[float, Array]:
    """The first row's time, and the seconds from there."""
    start, t = _seconds(cells, unit, notes)
    cells.refuse_any(np.isnan(t), "is not a time. Write it like 1500.5, 14:03:07.5 or 2024-05-01T14:03:07.5.")
    cells.refuse_any(t > MAX_DURATION, _TOO_LONG)
    return start, t


def check_order(cells: Column, t: Array) -> None:
    cells.refuse_any(np.diff(t, prepend=0) < 0, "goes back in time. Sort the rows, or keep one run a file.")


def check_time_unit(cells: Column, t: Array, speed: Array, given: float | None) -> None:
    """Check a time with no stated unit. We read it as seconds only if milliseconds are impossible."""
    if ":" in cells.text[0] or (not given and _calendar_unit(cells.seconds(), [])):
        return
    name, span, step = repr(cells.name[:60]), t[-1] - t[0], float(np.median(np.diff(t)))
    if (step < SHORTEST_STEP and span < SHORTEST_DRIVE) or not _is_drivable(t, speed):
        raise InputError(
            f"the drive would last {span:.3g} s, which is too short for its rows and speeds. "
            f"Is the unit of {name} right? {ASK_TIME_UNIT}."
        )
    fits_ms = span / 1000 >= SHORTEST_DRIVE and step / 1000 >= SHORTEST_STEP
    if not given and fits_ms and _is_drivable(t / 1000, speed):
        raise InputError(
            f"nothing states the unit of {name}: the drive may last {span:g} s or {span / 1000:g} s. "
            f"{ASK_TIME_UNIT}."
        )


def _is_drivable(t: Array, speed: Array) -> bool:
    """Whether the mean acceleration is within a car's. Medians over 0.1 s keep noise and glitches out."""
    grid = np.arange(t[0], t[-1], 0.01)
    if len(grid) < 20:
        return True
    smooth = np.median(np.interp(grid[: len(grid) // 10 * 10], t, speed).reshape(-1, 10), axis=1)
    return bool(np.abs(np.diff(smooth)).mean() / 0.1 <= ROAD_CAR_DECEL)


def check_duration(cells: Column, unit: float | None) -> None:
    cells.refuse_any(_seconds(cells, unit, [])[1] > MAX_DURATION, _TOO_LONG)


def _seconds(cells: Column, unit: float | None, notes: list[str]) -> tuple[float, Array]:
    colons = cells.text[0].count(":")
    t = cells.seconds()
    if colons == 1:
        unit = 60.0 if re.search("h:mm?(?![m:])", cells.name.lower()) else 1.0
        notes.append(f"read the time as {'hours:minutes' if unit > 1 else 'minutes:seconds'}")
    elif colons:
        unit = 1.0
    unit = unit or _calendar_unit(t, notes) or 1.0
    return t[0] * unit, np.round((t - t[0]) * unit, 6)


def _calendar_unit(t: Array, notes: list[str]) -> float | None:
    """The unit in which these numbers are a date of this century, if there is one."""
    for name, unit in UNIX_UNITS.items():
        if UNIX_TIMES[0] <= t[0] * unit <= UNIX_TIMES[1]:
            notes.append(f"read the time as Unix {name}")
            return unit
    span = t[-1] - t[0]
    too_dense = 0 < span <= MAX_DURATION / DAY and span / (len(np.unique(t)) - 1) < SHORTEST_STEP
    if too_dense and SPREADSHEET_DATES[0] <= t[0] <= SPREADSHEET_DATES[1]:
        notes.append("read the time as days, as a spreadsheet stores it")
        return DAY
    return None


def checked_speeds(cells: Column, speed: Array, unit: str, notes: list[str]) -> Array:
    reversing = speed < -STANDSTILL_NOISE
    cells.refuse_any(reversing, "is negative. The lead cannot reverse: correct or cut the row.")
    cells.refuse_any(
        speed > MAX_SPEED,
        f"in {unit} is over {MAX_SPEED:g} m/s. If the unit is wrong, state it in the header, "
        "as in 'speed_kmh', or give --speed-unit.",
    )
    if below := int((speed < 0).sum()):
        notes.append(f"set {_count(below, 'slightly negative speed')} to 0")
    return np.maximum(speed, 0.0)


def rising_rows(cells: Column, t: Array, speed: Array, notes: list[str], warnings: list[str]) -> Array:
    """The indices of the rows that have a speed, each at a later time than the one before."""
    rows = np.flatnonzero(~np.isnan(speed))
    repeated = np.diff(t[rows], prepend=-1) == 0
    for row in rows[repeated & (np.diff(speed[rows], prepend=0) != 0)][:1]:
        cells.refuse(
            row,
            "comes twice, with two speeds. Write the times with more decimals or, "
            "if these are two vehicles, pick one with --lead-vehicle.",
        )
    if repeated.any():
        notes.append(f"dropped {_count(int(repeated.sum()), 'repeated row')}")
    rows = rows[~repeated]
    if len(rows) < 2 or t[rows[-1]] - t[rows[0]] < MIN_DURATION:
        raise InputError(
            f"a trace needs at least two rows with a time and a speed, {MIN_DURATION} s apart. "
            "If the time is not in seconds, give --time-unit."
        )
    for end, lost in (("start", t[rows[0]]), ("end", t[-1] - t[rows[-1]])):
        if lost > 0:
            notes.append(f"left out {lost:g} s without a speed at the {end}")
    sudden = np.abs(np.diff(speed[rows])) > 1 + JUMP_ACCEL * np.diff(t[rows])  # 1 m/s for noise
    if sudden.any():
        jumps = f"the speed jumps faster than a car can, first at {cells.place(rows[1:][sudden][0])}"
        if sudden.sum() >= max(LOG_ROWS, len(sudden) / 2):
            raise InputError(
                f"{jumps}, and then in most rows. Check the units, or pick one vehicle with --lead-vehicle."
            )
        warnings.append(jumps)
    return rows


def check_holes(cells: Column, t: Array, speed: Array, rows: Array, notes: list[str]) -> None:
    """A hole is a run of empty cells or, in a regular log, of missing rows."""
    steps = np.diff(t[rows])
    holes = np.diff(np.cumsum(np.isnan(speed))[rows]) > 0
    usual = float(np.median(steps))
    if len(rows) >= LOG_ROWS and usual <= LOG_STEP:
        holes |= steps > 1.9 * usual
    for at in np.flatnonzero(holes & (steps > MAX_HOLE + 1e-6))[:1]:
        raise InputError(
            f"no speed for {steps[at]:g} s between {cells.place(rows[at])} and {cells.place(rows[at + 1])}. "
            f"Holes up to {MAX_HOLE:g} s are bridged: fill this one, or cut the file there."
        )
    if holes.any():
        longest = int(np.where(holes, steps, 0).argmax())
        notes.append(
            f"bridged {_count(int(holes.sum()), 'hole')}, "
            f"the longest {steps[longest]:.3g} s after {cells.place(rows[longest])}"
        )


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def one_vehicle(rows: TableRows, time: int, wanted: str | None, notes: list[str]) -> TableRows:
    """The rows of the `wanted` vehicle, or else of the one that is named as the lead."""
    labels = label_columns(rows.table.header)
    if wanted:
        rows = _rows_named(rows, labels or _text_columns(rows, time), wanted)
    for at in labels:
        label = _unify_spelling(rows[at])
        if not _separates_vehicles(label, rows[time]):
            continue
        names = [name for name in dict.fromkeys(label.text) if name]
        leads = [name for name in names if has_word(LEAD, name)]
        if wanted or len(leads) != 1:
            remedy = "Save each in a file of its own." if wanted else "Pick one with --lead-vehicle."
            raise InputError(
                f"there are several runs or vehicles: {rows[at].name[:60]!r} is {quoted(names)}. {remedy}"
            )
        notes.append(f"took {leads[0][:60]!r} of {len(names)} vehicles; --lead-vehicle picks another")
        rows = rows.where([name == leads[0] for name in label.text])
    return rows


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _unify_spelling(label: Column) -> Column:
    """'LEAD' and 'lead' are one vehicle, in the spelling that came first."""
    first = {_folded(name): name for name in reversed(dict.fromkeys(label.text))}
    return replace(label, text=[first[_folded(name)] for name in label.text])


def _separates_vehicles(label: Column, time: Column) -> bool:
    """False if the column only numbers the rows, or names the parts of one drive."""
    names = [name for name in label.text if name]
    count = len(set(names))
    if count < 2 or count == len(names):
        return False
    changes = np.array(label.text[1:]) != np.array(label.text[:-1])
    starts_again = (np.diff(time.seconds()) <= 0) & changes
    take_turns = changes.sum() > max(count, len(names) / 4)
    return has_word(VEHICLE_WORDS, label.name) or bool(starts_again.any() or take_turns)


def _text_columns(rows: TableRows, time: int) -> list[int]:
    columns = [at for at in range(len(rows.table.header))[:_MAX_SEARCHED_COLUMNS] if at != time]
    return sorted(columns, key=lambda at: not np.isnan(rows[at].numbers()).all())


def _rows_named(rows: TableRows, columns: list[int], wanted: str) -> TableRows:
    for at in columns:
        matches = {name for name in set(rows[at].text) if _folded(name) in (_folded(wanted), f"{wanted}.0")}
        if matches:
            return rows.where([name in matches for name in rows[at].text])
    if not label_columns(rows.table.header):
        raise InputError(
            f"no column names the vehicle {wanted[:60]!r}. Leave out --lead-vehicle; "
            "if each vehicle has a speed column of its own, pick it with --lead-column."
        )
    names = dict.fromkeys(name[:60] for at in columns for name in rows[at].text if name)
    raise unknown("--lead-vehicle", wanted, list(names)[:20])
