"""The lead's speed in m/s: which column, and in what unit. A unit that nothing settles is refused."""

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
    wheel_column,
    y_component,
)
from .names import FOLLOWER, LATITUDE, SPEED, WHEEL, has, listed, words
from .table import Cells, Rows
from .units import SPEED_UNITS, hints_at_unit, is_speed_unit, length_unit, speed_unit

SAME_UNIT = 0.045  # relative tolerance; the two closest units, km/h and ft/s, differ by 10 %
SAME_SPEED = 1.25  # the factor by which positions and a speedometer may differ
TYRE_RADII = (0.26, 0.4)  # m, of cars
WALKING_PACE = 1.0  # m/s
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
    confirms_time: bool = False  # another column agrees with it, so the time's unit is right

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
    moves = bool((speed > WALKING_PACE).any())  # milliseconds that are read as seconds give a crawl
    return Speed(None, cells, speed, "m/s", "latitude and longitude", confirms_time=moves)


def _read(rows: Rows, at: int, t: Array, given: str | None, notes: list[str]) -> Speed:
    cells, row_units = _split_units(rows, at)
    written = _numbers(cells)
    if (across := y_component(rows.table.header, at)) is not None:
        written = np.hypot(written, _numbers(_split_units(rows, across)[0]))
        notes.append(f"the speed is the magnitude of {listed([cells.name, rows[across].name])}")
    no_fix_yet = np.logical_and.accumulate((written == -1) | np.isnan(written))  # as phones write it
    written[no_fix_yet] = np.nan
    speed = Speed(at, cells, written, "m/s", "at rest")
    if np.isnan(written).all():
        return speed
    stated = _stated(rows, speed, row_units, given) or _by_layout(speed, rows, t, given)
    if given and not stated:
        stated = replace(speed, unit=given, source="--speed-unit")
    if not stated:
        return _measured(speed, rows, t)
    speed = _checked(stated, rows, t, given)
    if given not in (None, speed.unit):
        # The layout is known only by its column names, so we cannot tell whether it or the flag is right.
        if "layout" in speed.source and not speed.confirms_time:
            raise InputError(
                f"the {speed.source} is in {speed.unit}, but --speed-unit says {given}. Leave out the flag, "
                f"or state the unit in the header, as in '{speed.cells.name[:60]} ({given})'."
            )
        speed.warnings.append(
            f"ignored --speed-unit {given}, since the file is in {speed.unit} ({speed.source})"
        )
    return speed


def _numbers(cells: Cells) -> Array:
    written = cells.numbers()
    cells.refuse_any(
        cells.written() & np.isnan(written), "is not a speed. Write it like 12.5, or leave the cell empty."
    )
    return written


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


def _by_layout(speed: Speed, rows: Rows, t: Array, given: str | None) -> Speed | None:
    """All known layouts but NGSIM are in m/s."""
    layout, table = layout_of(rows.table), rows.table
    assert speed.column is not None
    if layout == "OpenACC" and not table.titles and not position_columns(table.header, speed.column):
        return None  # the column names alone do not prove that it is OpenACC
    if not layout or (layout == "NGSIM" and given):
        return None
    speed = replace(speed, unit="ft/s" if layout == "NGSIM" else "m/s", source=f"{layout} layout")
    return _by_length(speed, rows, t) if layout == "NGSIM" else speed


def _checked(speed: Speed, rows: Rows, t: Array, given: str | None) -> Speed:
    """A stated unit stands unless other columns contradict it. Then only the unit that they show is taken."""
    name, size, by_layout = repr(speed.cells.name[:60]), SPEED_UNITS[speed.unit], "layout" in speed.source
    ratio, in_metres, columns = _against_positions(speed, rows, t)
    shown = _unit_of(ratio, speed)
    # Positions without a unit may share the speed's unit of length, as feet do with ft/s.
    if shown == speed.unit or (shown == "m/s" and not in_metres and speed.unit.endswith("/s")):
        return replace(speed, confirms_time=True)
    if ratio and not shown and (in_metres or by_layout):
        whole_way = by_layout or len(columns) > 1  # one axis alone may cover less than the way
        if ratio / size > SAME_SPEED or (whole_way and size / ratio > SAME_SPEED):
            raise InputError(
                f"the positions in {listed(columns)} change {ratio / size:.3g} times as fast as {name} "
                f"in {speed.unit} says. Check the units in the header, or give --time-unit."
            )
    if not shown:
        shown, columns = _against_acceleration(speed, rows, t)
    if shown and shown == given:
        return replace(speed, unit=shown, source="--speed-unit", warnings=[], confirms_time=True)
    if shown not in (None, speed.unit):
        raise InputError(
            f"by {listed(columns)}, {name} is in {shown}, not {speed.unit} ({speed.source}). "
            f"Give --speed-unit {shown}, or correct or remove the column that is wrong."
        )
    if by_layout and (rate := physics.impossible_rate(t, speed.values)):
        raise InputError(
            f"in {speed.unit} ({speed.source}), {name} changes by {rate:.0f} m/s², as no car can. "
            "State its unit in the header, as in 'speed (km/h)'."
        )
    return speed


def _measured(speed: Speed, rows: Rows, t: Array) -> Speed:
    """Where nothing states the unit, only positions in a known unit or a wheel's rotation can settle it."""
    ratio, in_metres, columns = _against_positions(speed, rows, t)
    shown = _unit_of(ratio, speed)
    if shown and in_metres:
        return replace(speed, unit=shown, source="positions", confirms_time=True)
    if not np.nan_to_num(speed.written).any():  # zero in every unit
        return speed
    if (wheel := wheel_column(rows.table.header)) is not None:
        radius = physics.steady_ratio(speed.written, rows[wheel].numbers())
        if radius and TYRE_RADII[0] <= radius <= TYRE_RADII[1]:
            return replace(speed, source=f"wheel's rotation, at a radius of {radius:.2f} m")
    reason = ""
    if has(WHEEL, speed.cells.name):
        reason = ", and a wheel's speed is often in rad/s"
    elif shown:
        reason = f". It is {shown} if the positions in {listed(columns)} are in metres"
    elif ratio and in_metres:
        reason = f", and the positions in {listed(columns)} fit none: check --time-unit too"
    raise InputError(
        f"nothing states the unit of {speed.cells.name[:60]!r}{reason}. "
        f"{_ASK}, or name the column like 'speed_kmh'."
    )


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


def _against_positions(speed: Speed, rows: Rows, t: Array) -> tuple[float | None, bool, list[str]]:
    """How much faster the positions change than is written, whether their unit is known, and their names."""
    assert speed.column is not None
    columns = position_columns(rows.table.header, speed.column)
    if not columns:
        return None, False, []
    places, in_metres = _places(rows, columns)
    ratio = physics.steady_ratio(physics.speed_from(t, places), speed.written)
    return ratio, in_metres, [rows[at].name for at in columns]


def _against_acceleration(speed: Speed, rows: Rows, t: Array) -> tuple[str | None, list[str]]:
    """The unit that the vehicle's acceleration suggests, if that is in m/s², and the name of its column."""
    assert speed.column is not None
    if (at := acceleration_column(rows.table.header, speed.column)) is None:
        return None, []
    ratio = physics.steady_ratio(rows[at].numbers(), physics.acceleration_from(t, speed.written))
    shown = _unit_of(ratio, speed)
    # A ratio of 1 only says that the two share a unit, as km/h and km/h per second do.
    return None if shown == "m/s" else shown, [rows[at].name]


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
    top = np.nanmax(speed.written)
    return next((unit for unit in fitting if unit == "m/s" or SPEED_UNITS[unit] * top > WALKING_PACE), None)
