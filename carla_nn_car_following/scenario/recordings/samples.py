"""Check a recording's times and speeds. What is repaired gets a note; what is refused names its line."""

import re

import numpy as np

from ...support.errors import InputError
from .table import Cells
from .values import DAY, seconds

MIN_DURATION, MAX_DURATION = 0.1, 6 * 3600.0  # s
MAX_SPEED = 70.0  # m/s
MAX_HOLE = 3.0  # s; a longer one could hide a whole emergency stop
STANDSTILL_NOISE = 0.5  # m/s below zero that a sensor may read at rest
MAX_ACCELERATION = 15.0  # m/s², more than tyres give
LOG_ROWS, LOG_STEP = 10, 1.5  # with fewer rows, or more seconds between them, a trace is a list of waypoints
EPOCH_UNITS = [(1e17, 1e-9, "nanoseconds"), (1e14, 1e-6, "microseconds"), (1e11, 1e-3, "milliseconds")]
_TOO_LONG = (
    f"is over {MAX_DURATION / 3600:g} hours after the start. Cut the trace, "
    "or state the unit in the header if it is not seconds, as in 'time_ms'."
)


def read_times(cells: Cells, unit: float | None, notes: list[str]) -> tuple[float, np.ndarray]:
    """The first row's time, and the seconds from there."""
    start, t = _seconds(cells, unit, notes)
    cells.refuse_any(np.isnan(t), "is not a time. Write it like 1500.5, 14:03:07.5 or 2024-05-01T14:03:07.5.")
    cells.refuse_any(t > MAX_DURATION, _TOO_LONG)
    return start, t


def check_order(cells: Cells, t: np.ndarray) -> None:
    cells.refuse_any(np.diff(t, prepend=0) < 0, "goes back in time. Sort the rows, or keep one run a file.")


def doubt_about_seconds(cells: Cells, t: np.ndarray) -> list[str]:
    """For a time with no unit: nobody logs a drive in many rows that are so far apart."""
    step = float(np.median(np.diff(t)))
    if len(t) < 2 * LOG_ROWS or step < 10 or ":" in cells.text[0]:
        return []
    return [f"the rows are taken to be {step:g} s apart. If that is milliseconds, name the column 'time_ms'"]


def check_duration(cells: Cells, unit: float | None) -> None:
    cells.refuse_any(_seconds(cells, unit, [])[1] > MAX_DURATION, _TOO_LONG)


def _seconds(cells: Cells, unit: float | None, notes: list[str]) -> tuple[float, np.ndarray]:
    colons = cells.text[0].count(":")
    t = seconds(cells.text, cells.separator)
    if colons == 1:
        unit = 60.0 if re.search("h:mm?(?![m:])", cells.name.lower()) else 1.0
        notes.append(f"read the time as {'hours:minutes' if unit > 1 else 'minutes:seconds'}")
    elif colons:
        unit = 1.0
    unit = unit or _evident_time_unit(t, notes)
    return t[0] * unit, np.round((t - t[0]) * unit, 6)


def _evident_time_unit(t: np.ndarray, notes: list[str]) -> float:
    """Seconds, unless the numbers make no sense as seconds."""
    for least, unit, name in EPOCH_UNITS:
        if t[0] > least:
            notes.append(f"read the time as Unix {name}")
            return unit
    span = t[-1] - t[0]
    if 0 < span <= MAX_DURATION / DAY and span / (len(np.unique(t)) - 1) < 0.001:
        notes.append("read the time as days, as a spreadsheet stores it")
        return DAY
    return 1.0


def possible_speeds(cells: Cells, speed: np.ndarray, unit: str, notes: list[str]) -> np.ndarray:
    cells.refuse_any(
        speed < -STANDSTILL_NOISE, "is negative. The lead cannot reverse: correct or cut the row."
    )
    cells.refuse_any(
        speed > MAX_SPEED,
        f"in {unit} is over {MAX_SPEED:g} m/s. If the unit is wrong, state it in the header, "
        "as in 'speed_kmh', or give --speed-unit.",
    )
    if below := int((speed < 0).sum()):
        notes.append(f"set {_count(below, 'slightly negative speed')} to 0")
    return np.maximum(speed, 0.0)


def rising_rows(cells: Cells, t: np.ndarray, speed: np.ndarray, notes: list[str]) -> np.ndarray:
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
        raise InputError(f"a trace needs at least two rows with a time and a speed, {MIN_DURATION} s apart.")
    for end, lost in (("start", t[rows[0]]), ("end", t[-1] - t[rows[-1]])):
        if lost > 0:
            notes.append(f"left out {lost:g} s without a speed at the {end}")
    sudden = np.abs(np.diff(speed[rows])) > 1 + MAX_ACCELERATION * np.diff(t[rows])  # 1 m/s for noise
    if sudden.any():
        jumps = f"the speed jumps faster than a car can, first at {cells.place(rows[1:][sudden][0])}"
        if sudden.sum() >= max(LOG_ROWS, len(sudden) / 2):
            raise InputError(
                f"{jumps}, and then in most rows. Check the units, or pick one vehicle with --lead-vehicle."
            )
        notes.append(jumps)
    return rows


def check_holes(cells: Cells, t: np.ndarray, speed: np.ndarray, rows: np.ndarray, notes: list[str]) -> None:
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
    return f"{number} {noun}{'s' * (number != 1)}"
