"""The lead's speed in m/s: which column, and in what unit. A name is a guess until physics has checked it."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from ...signals import Array
from ...support.errors import InputError
from . import physics
from .columns import (
    acceleration_column,
    geographic_columns,
    layout_of,
    length_column,
    position_columns,
    unit_column,
)
from .names import FOLLOWER, LATITUDE, SPEED, WHEEL, has, listed, words
from .table import Cells, Rows
from .units import SPEED_UNITS, hints_at_unit, is_speed_unit, length_unit, speed_unit

LAYOUT_UNITS = {"OpenACC": "m/s", "NGSIM": "ft/s", "SUMO": "m/s"}
SAME_UNIT = 0.045  # under half the way from km/h to ft/s, which are the closest two
SHORTEST_IN_FEET, LONGEST_IN_METRES = 6.0, 19.0  # of vehicles: a moped, and a truck with its trailer
TRUCK_SPEED, TRUCK_ACCEL = 30.0, 2.0  # m/s and m/s², the most that one reaches
_ASK = f"Give --speed-unit, one of {', '.join(SPEED_UNITS)}"
_WITH_UNIT = re.compile(r"([-+]?[\d.,]+) ?([^\W\d].{0,20})")  # 54 km/h


@dataclass(frozen=True)
class Speed:
    column: int | None  # None: it is worked out from positions
    cells: Cells
    written: Array  # in `unit`; NaN where there is none
    unit: str
    source: str  # of the unit
    warnings: list[str] = field(default_factory=list)

    @property
    def values(self) -> Array:
        return self.written * SPEED_UNITS[self.unit]


def lead_speed(rows: Rows, candidates: list[int], t: Array, given: str | None, notes: list[str]) -> Speed:
    """Of several candidates that agree, the fullest."""
    if not candidates:
        return _from_positions(rows, t)
    filled = [at for at in candidates[:20] if rows[at].written().any()] or candidates[:1]
    if len(filled) == 1:
        return _read(rows, filled[0], t, given, notes)
    names = [rows[at].name for at in filled]
    ambiguous = InputError(
        f"several columns could be the lead's speed: {listed(names)}. Pick one with --lead-column."
    )
    try:
        speeds = [_read(rows, at, t, given, []) for at in filled]
    except InputError as error:
        raise ambiguous from error
    best = max(speeds, key=lambda speed: (not speed.warnings, speed.cells.written().sum()))
    two_cars = any(has(FOLLOWER, name) for name in names) and not all(has(FOLLOWER, name) for name in names)
    if two_cars or not all(physics.agree(best.values, speed.values) for speed in speeds):
        raise ambiguous
    notes.append(f"the columns {listed(names)} agree")
    return best


def _from_positions(rows: Rows, t: Array) -> Speed:
    columns = geographic_columns(rows.table.header)
    if not columns:
        raise InputError("there is no speed column beside the time. Name it with --lead-column.")
    speed = physics.speed_from(t, _places(rows, columns)[0])
    cells = replace(rows[columns[0]], name="speed from positions", text=[f"{each:.1f}" for each in speed])
    return Speed(None, cells, speed, "m/s", "latitude and longitude")


def _read(rows: Rows, at: int, t: Array, given: str | None, notes: list[str]) -> Speed:
    cells, row_units = _split_units(rows, at)
    written = cells.numbers()
    cells.refuse_any(
        cells.written() & np.isnan(written), "is not a speed. Write it like 12.5, or leave the cell empty."
    )
    no_fix_yet = np.logical_and.accumulate((written == -1) | np.isnan(written))  # as phones write it
    written[no_fix_yet] = np.nan
    speed = Speed(at, cells, written, "m/s", "default")
    if np.isnan(written).all():
        return speed
    if stated := _stated(rows, speed, row_units, given):
        return _checked(stated, rows, t, given, notes)
    if given:
        return _checked(replace(speed, unit=given, source="--speed-unit"), rows, t, given, notes)
    return _guessed(speed, rows, t, notes)


def _split_units(rows: Rows, at: int) -> tuple[Cells, list[str]]:
    """The numbers, and each row's own unit if it has one."""
    cells = rows[at]
    if any((match := _WITH_UNIT.fullmatch(cell)) and is_speed_unit(match[2]) for cell in cells.text[:100]):
        parts = [match.groups() if (match := _WITH_UNIT.fullmatch(c)) else (c, "") for c in cells.text]
        return replace(cells, text=[number for number, _ in parts]), [unit for _, unit in parts]
    column = unit_column(rows.table, at)
    return cells, [] if column is None else rows[column].text


def _stated(rows: Rows, speed: Speed, row_units: list[str], given: str | None) -> Speed | None:
    """In the unit that the file states. One that we do not know must be given."""
    name, known = speed.cells.name, ~np.isnan(speed.written)
    in_header = speed_unit(name)
    spelt = (
        {unit: speed_unit(unit) for unit in np.array(row_units)[known].tolist() if unit} if row_units else {}
    )
    if in_header and set(spelt.values()) <= {in_header, None}:
        return replace(speed, unit=in_header, source="header")
    if in_header:
        raise InputError(
            f"the header {name[:60]!r} and the rows' units ({listed([*spelt])}) differ. Keep one."
        )
    strange = [unit for unit in spelt if not spelt[unit]]
    if strange and not given:
        raise InputError(
            f"the unit {strange[0][:40]!r} is not one that we know. {_ASK}, or convert the column."
        )
    if len(strange) < len(spelt):
        unit = first = next(filter(None, spelt.values()))
        factors = []
        for each in row_units:  # a row without a unit keeps that of the row before
            unit = (spelt[each] or given or unit) if each in spelt else unit
            factors.append(SPEED_UNITS[unit] / SPEED_UNITS[first])
        return replace(speed, written=speed.written * factors, unit=first, source="the rows' unit")
    if hints_at_unit(name) and not given:
        raise InputError(f"{name[:60]!r} may name a unit that we do not know. {_ASK}, or convert the column.")
    for title in map(" ".join, rows.table.titles):
        said = re.search(rf"\b(({SPEED}) (units? |is |are )?(in )?|units? )(?P<unit>\D+)", words(title))
        if said and not given and (unit_in_title := speed_unit(" ".join(said["unit"].split()[:3]))):
            return replace(speed, unit=unit_in_title, source="title")
    return None


def _checked(speed: Speed, rows: Rows, t: Array, given: str | None, notes: list[str]) -> Speed:
    """A stated unit stands, unless positions in a known unit show another one. Weaker signs only warn."""
    ratio, in_metres, columns = _against_positions(speed, rows, t)
    shown = _unit_of(ratio, speed)
    if not (in_metres and ratio):
        for hint, sign in ((shown, columns), _against_acceleration(speed, rows, t)):
            if hint not in (None, "m/s", speed.unit):  # "m/s" only says that the two share a unit of length
                speed.warnings.append(
                    f"{speed.cells.name[:60]!r} is read in {speed.unit}, but {sign} suggests {hint}"
                )
                break
    elif shown not in (None, speed.unit):
        clash = (
            f"the positions in {columns} say that {speed.cells.name[:60]!r} is in {shown}, not {speed.unit}"
        )
        if not given:
            raise InputError(f"{clash}. Correct the file, or settle it with --speed-unit.")
        return replace(speed, unit=given, source="--speed-unit", warnings=[clash] * (given != shown))
    if given not in (None, speed.unit):
        notes.append(
            f"ignored --speed-unit {given}, since the {speed.source.split()[-1]} states {speed.unit}"
        )
    return speed


def _guessed(speed: Speed, rows: Rows, t: Array, notes: list[str]) -> Speed:
    """Where nothing states the unit: by the positions, by the layout, or else m/s."""
    name, layout = repr(speed.cells.name[:60]), layout_of(rows.table)
    unstated = f"nothing states the unit of {name}"
    ratio, in_metres, columns = _against_positions(speed, rows, t)
    shown = _unit_of(ratio, speed)
    if layout == "OpenACC" and not ratio and not rows.table.titles:
        layout = None  # only its columns' names speak for it
    if layout and (shown == "m/s" or not ratio) and (layout != "NGSIM" or not in_metres):
        speed = replace(speed, unit=LAYOUT_UNITS[layout], source=f"{layout} layout")
        speed = _by_length(speed, rows, t) if layout == "NGSIM" else speed
    elif shown and in_metres:
        return replace(speed, unit=shown, source="positions")
    elif ratio and shown != "m/s" and (shown or not has("dist|distance", columns)):  # that may be a gap
        likely = f", as if it were in {shown}" if shown else ""
        raise InputError(
            f"{unstated}, and the positions in {columns} change {ratio:.3g} times as fast{likely}. "
            f"{_ASK}; if the time is not in seconds, name it like 'time_ms'."
        )
    elif has(WHEEL, speed.cells.name):
        raise InputError(f"{unstated}, and a wheel's speed is often in rad/s. {_ASK}, or convert the column.")
    else:
        speed.warnings.append(f"{unstated}, so it is taken as m/s. If that is wrong, give --speed-unit")
    shown, columns = _against_acceleration(speed, rows, t)
    if not layout and shown not in (None, "m/s"):
        raise InputError(f"{unstated}, and {columns} suggests {shown}. {_ASK}.")
    if rate := physics.impossible_rate(t, speed.values):
        raise InputError(
            f"{unstated}, and in {speed.unit} it changes by {rate:.0f} m/s², as no car can. {_ASK}."
        )
    # A title such as "cut-in at 50 km/h" need not give the column's unit, so it only earns a note.
    hints = {speed_unit(cell) or "m/s" for row in rows.table.titles for cell in row if not layout}
    for hint in sorted(hints - {"m/s"}):
        notes.append(f"the title mentions {hint}; if the speeds are in it, give --speed-unit {hint}")
    return speed


def _by_length(speed: Speed, rows: Rows, t: Array) -> Speed:
    """NGSIM is in feet, but its columns are often kept when it is converted."""
    lengths = rows[length_column(rows.table.header)].numbers()
    length = float(np.median(lengths[lengths > 0])) if (lengths > 0).any() else np.inf
    if length < SHORTEST_IN_FEET:
        return replace(speed, unit="m/s", source=f"NGSIM layout in metres: no car is {length:g} ft long")
    lively = (physics.acceleration_from(t, speed.written) > TRUCK_ACCEL).any()
    if length < LONGEST_IN_METRES and np.nanmax(speed.written) < TRUCK_SPEED and not lively:
        speed.warnings.append(
            f"it is taken to be in feet, as NGSIM is. If the lead is {length:g} m long, give --speed-unit m/s"
        )
    return speed


def _against_positions(speed: Speed, rows: Rows, t: Array) -> tuple[float | None, bool, str]:
    """How much faster the positions change than is written, whether their unit is known, and their names."""
    assert speed.column is not None
    columns = position_columns(rows.table.header, speed.column)
    if not columns:
        return None, False, ""
    places, in_metres = _places(rows, columns)
    ratio = physics.steady_ratio(physics.speed_from(t, places), speed.written)
    return ratio, in_metres, listed([rows[at].name for at in columns])


def _against_acceleration(speed: Speed, rows: Rows, t: Array) -> tuple[str | None, str]:
    """The unit that the vehicle's acceleration suggests, if that is in m/s², and the name of its column."""
    assert speed.column is not None
    if (at := acceleration_column(rows.table.header, speed.column)) is None:
        return None, ""
    ratio = physics.steady_ratio(rows[at].numbers(), physics.acceleration_from(t, speed.written))
    return _unit_of(ratio, speed), listed([rows[at].name])


def _places(rows: Rows, columns: list[int]) -> tuple[Array, bool]:
    name, axes = rows[columns[0]].name, [rows[at].numbers() for at in columns]
    openacc = layout_of(rows.table) == "OpenACC"
    if has(LATITUDE, name):
        in_radians = openacc or has("rad", name)
        return physics.on_the_globe(*(np.degrees(axis) if in_radians else axis for axis in axes)), True
    metres = length_unit(name)
    return np.column_stack(axes) * (metres or 1.0), bool(metres) or openacc


def _unit_of(ratio: float | None, speed: Speed) -> str | None:
    """The unit that is so many m/s, unless the vehicle would then never pass a walking pace."""
    fitting = (unit for unit, size in SPEED_UNITS.items() if ratio and abs(ratio / size - 1) < SAME_UNIT)
    return next((u for u in fitting if u == "m/s" or SPEED_UNITS[u] * np.nanmax(speed.written) > 1.0), None)
