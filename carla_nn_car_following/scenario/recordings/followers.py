"""Finds the real cars that follow the lead in a recording."""

from dataclasses import dataclass

import numpy as np

from ...config import FOOT, MAX_SPEED, SPEED_UNITS
from ...signals import GAP_OFFSET, Array
from .columns import car_number, columns_named, layout_of, title_row
from .names import FOLLOWER, has_word, is_speed, length_unit, speed_unit, words
from .table import TableRows

MIN_TIME_GAP_SPEED = 5.0  # m/s; below it, the clearance at rest distorts the time gap
MAX_CLEARANCE = 250.0  # m: loggers write 250, 255 or more when they see no car ahead
_USUAL_MISMATCH = 0.3  # m in a second, between the clearance's change and the difference of the speeds
_BETTER = 4.0  # another unit is the true one if it makes the mismatch this many times smaller
_OTHER_SPEED_UNITS = [SPEED_UNITS[name] ** power for name in ("km/h", "mph", "ft/s") for power in (1, -1)]
_SPEED_NOISE = 0.5  # m/s that a car at rest may seem to roll backwards


@dataclass(frozen=True, eq=False)
class RecordedFollower:
    """A real car behind another, on the lead's `t`. NaN where the recording has nothing."""

    name: str
    column: str
    driver: str  # "ACC", "human" or "unknown"
    speed: Array  # m/s
    clearance: Array  # m, bumper to bumper

    @property
    def time_gap(self) -> float | None:
        """Median of clearance / speed above 5 m/s, in s."""
        moving = (self.speed > MIN_TIME_GAP_SPEED) & ~np.isnan(self.clearance)
        return float(np.median(self.clearance[moving] / self.speed[moving])) if moving.any() else None

    def mismatches(self, t: Array, ahead: Array, metres: float = 1.0, speed_factor: float = 1.0) -> Array:
        """For each second: the m of the clearance's change that the two speeds do not explain."""
        seconds = np.arange(t[0], t[-1], 1.0)
        change = np.diff(np.interp(seconds, t, self.clearance * metres))
        errors = np.abs(change - np.interp(seconds[1:] - 0.5, t, ahead - self.speed * speed_factor))
        return errors[np.isfinite(errors)] if np.isfinite(errors).any() else np.zeros(1)

    def wrong_unit(self, t: Array, ahead: Array) -> str:
        """Names the column whose unit the other columns contradict, if there is one."""
        guesses = [("its clearance", factor, 1.0) for factor in (FOOT, 1 / FOOT)]
        guesses += [(repr(self.column), 1.0, factor) for factor in _OTHER_SPEED_UNITS]
        as_read = np.median(self.mismatches(t, ahead))
        best, column = min(
            (np.median(self.mismatches(t, ahead, *factors)), what) for what, *factors in guesses
        )
        return column if as_read > max(_USUAL_MISMATCH, _BETTER * best) else ""


def followers_of(rows: TableRows, lead: int, unit: str, kept: Array) -> tuple[RecordedFollower, ...]:
    """The line of cars behind the lead, at the rows `kept`. `lead` and `unit` are those of its speed."""
    header, found = rows.table.header, []
    for name, driver, speed, distance in _follower_columns(rows, lead):
        speeds = rows[speed].numbers()[kept] * SPEED_UNITS[speed_unit(header[speed]) or unit]
        metres = length_unit(header[distance]) or (FOOT if unit == "ft/s" else 1.0)  # feet go with ft/s
        clearances = rows[distance].numbers()[kept] * metres
        clearances -= GAP_OFFSET if words(header[distance]) == "gap true" else 0.0
        speeds[(speeds < -_SPEED_NOISE) | (speeds > MAX_SPEED)] = np.nan
        clearances[np.abs(clearances) >= MAX_CLEARANCE] = np.nan
        found.append(RecordedFollower(name, header[speed], driver, np.maximum(speeds, 0.0), clearances))
    return tuple(found)


def _follower_columns(rows: TableRows, lead: int) -> list[tuple[str, str, int, int]]:
    """For each follower: its name, who drives it, and the columns of its speed and its clearance."""
    header, layout = rows.table.header, layout_of(rows.table)
    names = [words(name) for name in header]
    gaps = [at for at, name in enumerate(names) if name in ("spatial gap", "space gap")]
    if layout == "NGSIM" and names[lead] == "v leader":
        return [("follower", "human", names.index("v follower"), names.index("spacing"))]
    if layout == "Ultra-AV" and names[lead] == "speed lv" and gaps:
        return [("FAV", "ACC", names.index("speed fav"), gaps[0])]
    if layout == "--trace" and names[lead] == "v lead" and "gap true" in names:
        return [("ego", "unknown", names.index("v ego"), names.index("gap true"))]
    if layout == "OpenACC":
        return _platoon(rows, car_number(header[lead]))
    # In other files, "gap" and "spacing" may or may not include a car's length. "Clearance" never does.
    speeds = [at for at, name in enumerate(header) if is_speed(name) and has_word(FOLLOWER, name)]
    clearances = columns_named(header, "clearance")
    if len(speeds) != 1 or len(clearances) != 1 or lead in speeds:
        return []
    return [("follower", "unknown", speeds[0], clearances[0])]


def _platoon(rows: TableRows, car: int) -> list[tuple[str, str, int, int]]:
    """The cars of an OpenACC file behind this one, as far as their speeds and gaps are recorded."""
    cars, names = ([read(name) for name in rows.table.header] for read in (car_number, words))
    found = []
    while car and car + 1 in cars and f"ivs {car}" in names:
        name = "".join(title_row(rows.table, "vehicle order")[car : car + 1]) or f"car {car + 1}"
        found.append((name, _openacc_driver(rows, car + 1), cars.index(car + 1), names.index(f"ivs {car}")))
        car += 1
    return found


def _openacc_driver(rows: TableRows, car: int) -> str:
    """Whether the ACC or a human drives in most rows. Without such a column, a title row may say it."""
    names = [words(name) for name in rows.table.header]
    if f"driver {car}" in names:
        drivers = [cell.lower() for cell in rows[names.index(f"driver {car}")].text]
        if drivers.count("acc") or drivers.count("human"):
            return "ACC" if drivers.count("acc") >= drivers.count("human") else "human"
    return {"0": "human", "1": "ACC"}.get("".join(title_row(rows.table, "acc")), "unknown")
