"""Reads the lead's speed and finds its unit. Other columns check the unit, and it is never guessed."""

import re
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from ...config import SPEED_UNITS
from ...signals import Array
from ...support.errors import InputError
from .columns import (
    acceleration_column,
    geographic_columns,
    layout_of,
    position_columns,
    unit_column,
    y_component,
)
from .names import (
    FOLLOWER,
    LATITUDE,
    SPEED_WORDS,
    WHEEL,
    has_word,
    hints_at_unit,
    is_speed_unit,
    length_unit,
    quoted,
    speed_unit,
    words,
)
from .samples import ROAD_CAR_ACCEL, ROAD_CAR_DECEL
from .table import Column, TableRows

SAME_UNIT = 0.045  # relative tolerance; the two closest units, km/h and ft/s, differ by 10 %
MAX_SPEED_RATIO = 1.25  # the factor by which positions and a speedometer may differ
TYRE_RADII = (0.26, 0.4)  # m, of cars
CRAWL_SPEED = 1.0  # m/s
SHORTEST_IN_FEET, LONGEST_IN_METRES = 6.0, 19.0  # vehicle lengths: a moped in ft, a long truck in m
TRUCK_SPEED, TRUCK_ACCEL = 30.0, 2.0  # m/s and m/s², the most that a truck reaches
EARTH_RADIUS = 6_371_000.0  # m
WINDOW = 1.0  # s; over a shorter time, the noise of positions would count as speed
MIN_SAMPLES = 5
MAX_RATIO_SPREAD = 0.15  # interquartile range over median, up to which a ratio counts as constant
_ASK_SPEED_UNIT = f"Give --speed-unit, one of {', '.join(SPEED_UNITS)}"
_BAD_CELL = "is not a speed. Write it like 12.5, or leave the cell empty."
_WITH_UNIT = re.compile(r"([-+]?[\d.,]+) ?([^\W\d].{0,20})")  # 54 km/h


@dataclass(frozen=True)
class LeadSpeed:
    column: int  # that of the latitude, if the speed comes from positions
    cells: Column
    written: Array  # in `unit`; NaN where there is none
    unit: str
    source: str  # of the unit
    warnings: list[str] = field(default_factory=list)
    confirms_time: bool = False  # another column agrees with it, so the time's unit is right

    @property
    def values(self) -> Array:
        return self.written * SPEED_UNITS[self.unit]


def lead_speed(
    rows: TableRows, candidates: list[int], t: Array, given: str | None, notes: list[str]
) -> LeadSpeed:
    """If several candidate columns agree, it takes the one with the most values."""
    if not candidates:
        return _from_positions(rows, t)
    filled = [at for at in candidates[:20] if rows[at].filled().any()] or candidates[:1]
    if len(filled) == 1:
        return _read(rows, filled[0], t, given, notes)
    names = [rows[at].name for at in filled]
    ambiguous = InputError(
        f"several columns could be the lead's speed: {quoted(names)}. Pick one with --lead-column."
    )
    try:
        speeds = [_read(rows, at, t, given, []) for at in filled]
    except InputError as error:
        raise ambiguous from error
    best = max(speeds, key=lambda speed: (not speed.warnings, speed.cells.filled().sum()))
    two_cars = 0 < sum(has_word(FOLLOWER, name) for name in names) < len(names)
    if two_cars or not all(_agree(best.values, speed.values) for speed in speeds):
        raise ambiguous
    notes.append(f"the columns {quoted(names)} agree")
    return best


def _from_positions(rows: TableRows, t: Array) -> LeadSpeed:
    columns = geographic_columns(rows.table.header)
    if not columns:
        raise InputError("there is no speed column beside the time. Name it with --lead-column.")
    speed = _speed_from(t, _positions(rows, columns)[0])
    cells = replace(rows[columns[0]], name="speed from positions", text=[f"{each:.1f}" for each in speed])
    moves = bool((speed > CRAWL_SPEED).any())  # milliseconds that are read as seconds give a crawl
    return LeadSpeed(columns[0], cells, speed, "m/s", "latitude and longitude", confirms_time=moves)


def _read(rows: TableRows, at: int, t: Array, given: str | None, notes: list[str]) -> LeadSpeed:
    cells, row_units = _split_units(rows, at)
    written = cells.checked_numbers(_BAD_CELL)
    if (across := y_component(rows.table.header, at)) is not None:
        written = np.hypot(written, _split_units(rows, across)[0].checked_numbers(_BAD_CELL))
        notes.append(f"the speed is the magnitude of {quoted([cells.name, rows[across].name])}")
    no_fix_yet = np.logical_and.accumulate((written == -1) | np.isnan(written))  # as phones write it
    written[no_fix_yet] = np.nan
    speed = LeadSpeed(at, cells, written, "m/s", "at rest")
    if np.isnan(written).all():
        return speed
    stated = _with_stated_unit(rows, speed, row_units, given) or _with_layout_unit(speed, rows, t, given)
    if given and not stated:
        stated = replace(speed, unit=given, source="--speed-unit")
    if not stated:
        return _with_measured_unit(speed, rows, t)
    speed = _cross_checked(stated, rows, t, given)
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


def _split_units(rows: TableRows, at: int) -> tuple[Column, list[str]]:
    """The numbers, and each row's own unit if it has one."""
    cells = rows[at]
    if any((match := _WITH_UNIT.fullmatch(cell)) and is_speed_unit(match[2]) for cell in cells.text[:100]):
        parts = [match.groups() if (match := _WITH_UNIT.fullmatch(c)) else (c, "") for c in cells.text]
        return replace(cells, text=[number for number, _ in parts]), [unit for _, unit in parts]
    column = unit_column(rows.table, at)
    return cells, [] if column is None else rows[column].text


def _with_stated_unit(
    rows: TableRows, speed: LeadSpeed, row_units: list[str], given: str | None
) -> LeadSpeed | None:
    """None if the file states no unit. For a unit that we do not know, the user must give one."""
    name, known = speed.cells.name, ~np.isnan(speed.written)
    in_header = speed_unit(name)
    spellings = {unit: speed_unit(unit) for unit in compress(row_units, known) if unit}
    if in_header and set(spellings.values()) <= {in_header, None}:
        return replace(speed, unit=in_header, source="header")
    if in_header:
        raise InputError(
            f"the header {name[:60]!r} and the rows' units ({quoted([*spellings])}) differ. Keep one."
        )
    strange = [unit for unit in spellings if not spellings[unit]]
    if strange and not given:
        raise InputError(
            f"the unit {strange[0][:40]!r} is not one that we know. {_ASK_SPEED_UNIT}, or convert the column."
        )
    if len(strange) < len(spellings):
        unit = first = next(filter(None, spellings.values()))
        factors = []
        for each in row_units:  # a row without a unit keeps that of the row before
            unit = (spellings[each] or given or unit) if each in spellings else unit
            factors.append(SPEED_UNITS[unit] / SPEED_UNITS[first])
        return replace(speed, written=speed.written * factors, unit=first, source="the rows' unit")
    if hints_at_unit(name) and not given:
        raise InputError(
            f"{name[:60]!r} may name a unit that we do not know. {_ASK_SPEED_UNIT}, or convert the column."
        )
    for title in map(" ".join, rows.table.titles):
        said = re.search(rf"\b(({SPEED_WORDS}) (units? |is |are )?(in )?|units? )(?P<unit>\D+)", words(title))
        if said and not given and (unit_in_title := speed_unit(" ".join(said["unit"].split()[:3]))):
            return replace(speed, unit=unit_in_title, source="title")
    return None


def _with_layout_unit(speed: LeadSpeed, rows: TableRows, t: Array, given: str | None) -> LeadSpeed | None:
    """The unit of a known data set: ft/s for NGSIM, and m/s for the others."""
    layout, table = layout_of(rows.table), rows.table
    if layout == "OpenACC" and not table.titles and not position_columns(table.header, speed.column):
        return None  # the column names alone do not prove that it is OpenACC
    if not layout or (layout == "NGSIM" and given):
        return None
    speed = replace(speed, unit="ft/s" if layout == "NGSIM" else "m/s", source=f"{layout} layout")
    return _with_ngsim_unit(speed, rows, t) if layout == "NGSIM" else speed


def _cross_checked(speed: LeadSpeed, rows: TableRows, t: Array, given: str | None) -> LeadSpeed:
    """Refuses a stated unit that other columns contradict, unless the user gives the unit that they show."""
    name, size, by_layout = repr(speed.cells.name[:60]), SPEED_UNITS[speed.unit], "layout" in speed.source
    ratio, in_metres, columns = _against_positions(speed, rows, t)
    shown = _unit_of(ratio, speed)
    # Positions without a unit may share the speed's unit of length, as feet do with ft/s.
    if shown == speed.unit or (shown == "m/s" and not in_metres and speed.unit.endswith("/s")):
        return replace(speed, confirms_time=True)
    if ratio and not shown and (in_metres or by_layout):
        whole_way = by_layout or len(columns) > 1  # one axis alone may cover less than the way
        if ratio / size > MAX_SPEED_RATIO or (whole_way and size / ratio > MAX_SPEED_RATIO):
            raise InputError(
                f"the positions in {quoted(columns)} change {ratio / size:.3g} times as fast as {name} "
                f"in {speed.unit} says. Check the units in the header, or give --time-unit."
            )
    if not shown:
        shown, columns = _against_acceleration(speed, rows, t)
    if shown and shown == given:
        return replace(speed, unit=shown, source="--speed-unit", warnings=[], confirms_time=True)
    if shown not in (None, speed.unit):
        raise InputError(
            f"by {quoted(columns)}, {name} is in {shown}, not {speed.unit} ({speed.source}). "
            f"Give --speed-unit {shown}, or correct or remove the column that is wrong."
        )
    if by_layout and (rate := _impossible_rate(t, speed.values)):
        raise InputError(
            f"in {speed.unit} ({speed.source}), {name} changes by {rate:.0f} m/s², as no car can. "
            "State its unit in the header, as in 'speed (km/h)'."
        )
    return speed


def _with_measured_unit(speed: LeadSpeed, rows: TableRows, t: Array) -> LeadSpeed:
    """Finds a unit that the file does not state, from positions in a known unit or a wheel's rotation."""
    ratio, in_metres, columns = _against_positions(speed, rows, t)
    shown = _unit_of(ratio, speed)
    if shown and in_metres:
        return replace(speed, unit=shown, source="positions", confirms_time=True)
    if not np.nan_to_num(speed.written).any():  # zero in every unit
        return speed
    header = rows.table.header
    wheels = [at for at, name in enumerate(header) if has_word(WHEEL, name) and has_word(SPEED_WORDS, name)]
    if wheels:
        radius = _steady_ratio(speed.written, rows[wheels[0]].numbers())
        if radius and TYRE_RADII[0] <= radius <= TYRE_RADII[1]:
            return replace(speed, source=f"wheel's rotation, at a radius of {radius:.2f} m")
    reason = ""
    if has_word(WHEEL, speed.cells.name):
        reason = ", and a wheel's speed is often in rad/s"
    elif shown:
        reason = f". It is {shown} if the positions in {quoted(columns)} are in metres"
    elif ratio and in_metres:
        reason = f", and the positions in {quoted(columns)} fit none: check --time-unit too"
    raise InputError(
        f"nothing states the unit of {speed.cells.name[:60]!r}{reason}. "
        f"{_ASK_SPEED_UNIT}, or name the column like 'speed_kmh'."
    )


def _with_ngsim_unit(speed: LeadSpeed, rows: TableRows, t: Array) -> LeadSpeed:
    """NGSIM is in feet, but its columns are often kept when it is converted."""
    at = next(at for at, name in enumerate(rows.table.header) if words(name) in ("leader length", "v length"))
    lengths = rows[at].numbers()
    length = float(np.median(lengths[lengths > 0])) if (lengths > 0).any() else np.inf
    if length < SHORTEST_IN_FEET:
        return replace(speed, unit="m/s", source=f"NGSIM layout in metres: no car is {length:g} ft long")
    too_quick_for_truck = (_acceleration_from(t, speed.written) > TRUCK_ACCEL).any()
    if length < LONGEST_IN_METRES and np.nanmax(speed.written) < TRUCK_SPEED and not too_quick_for_truck:
        speed.warnings.append(
            f"it is taken to be in feet, as NGSIM is. If the lead is {length:g} m long, give --speed-unit m/s"
        )
    return speed


def _against_positions(speed: LeadSpeed, rows: TableRows, t: Array) -> tuple[float | None, bool, list[str]]:
    """The positions' speed over the written one, whether their unit is known, and their columns' names."""
    columns = position_columns(rows.table.header, speed.column)
    if not columns:
        return None, False, []
    positions, in_metres = _positions(rows, columns)
    ratio = _steady_ratio(_speed_from(t, positions), speed.written)
    return ratio, in_metres, [rows[at].name for at in columns]


def _against_acceleration(speed: LeadSpeed, rows: TableRows, t: Array) -> tuple[str | None, list[str]]:
    """The unit that the vehicle's acceleration suggests, if that is in m/s², and the name of its column."""
    if (at := acceleration_column(rows.table.header, speed.column)) is None:
        return None, []
    ratio = _steady_ratio(rows[at].numbers(), _acceleration_from(t, speed.written))
    shown = _unit_of(ratio, speed)
    # A ratio of 1 only says that the two share a unit, as km/h and km/h per second do.
    return None if shown == "m/s" else shown, [rows[at].name]


def _positions(rows: TableRows, columns: list[int]) -> tuple[Array, bool]:
    name, axes = rows[columns[0]].name, [rows[at].numbers() for at in columns]
    openacc = layout_of(rows.table) == "OpenACC"
    if has_word(LATITUDE, name):
        in_radians = openacc or has_word("rad", name)
        return _earth_centred(*(np.degrees(axis) if in_radians else axis for axis in axes)), True
    metres = length_unit(name)
    return np.column_stack(axes) * (metres or 1.0), bool(metres) or openacc


def _unit_of(ratio: float | None, speed: LeadSpeed) -> str | None:
    """The unit of `ratio` m/s. None if the vehicle would only crawl in that unit."""
    fitting = (unit for unit, size in SPEED_UNITS.items() if ratio and abs(ratio / size - 1) < SAME_UNIT)
    top = np.nanmax(speed.written)
    return next((unit for unit in fitting if unit == "m/s" or SPEED_UNITS[unit] * top > CRAWL_SPEED), None)


def _earth_centred(latitude: Array, longitude: Array) -> Array:
    """Cartesian coordinates, (N, 3) in m, from degrees."""
    north, east = np.radians(latitude), np.radians(longitude)
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    no_fix = (latitude == 0) & (longitude == 0)
    return np.where(no_fix[:, None], np.nan, EARTH_RADIUS * np.column_stack(axes))


def _speed_from(t: Array, positions: Array) -> Array:
    """The speed at each row that has a position. `positions` is (N, axes)."""
    known = ~np.isnan(positions).any(axis=1)
    if not known.any():
        return np.full(len(t), np.nan)
    # A logger that is faster than its receiver repeats each fix. A fix that lasts much longer is a stop.
    times, positions = t[known], positions[known]
    moved = np.append(True, np.diff(positions, axis=0).any(axis=1))
    arrivals = np.append(times[moved], np.inf)
    fresh = moved | (np.diff(arrivals)[np.cumsum(moved) - 1] > 1.5 * WINDOW)
    times, positions = times[fresh], positions[fresh]
    middle = np.clip(t, times[0], times[-1])
    start, end = (np.clip(middle + shift, times[0], times[-1]) for shift in (-WINDOW / 2, WINDOW / 2))
    way = [np.interp(end, times, axis) - np.interp(start, times, axis) for axis in positions.T]
    return np.where(known, np.linalg.norm(way, axis=0) / np.maximum(end - start, 1e-9), np.nan)


def _acceleration_from(t: Array, speed: Array) -> Array:
    known = ~np.isnan(speed)
    later = np.interp(t + WINDOW / 2, t[known], speed[known], np.nan, np.nan)
    earlier = np.interp(t - WINDOW / 2, t[known], speed[known], np.nan, np.nan)
    return (later - earlier) / WINDOW


def _steady_ratio(measured: Array, written: Array) -> float | None:
    """measured / written, if that is nearly constant wherever the written value is large."""
    both = ~np.isnan(measured + written) & (written != 0)
    if both.sum() < MIN_SAMPLES:
        return None
    measured, written = measured[both], written[both]
    large = np.abs(written) >= 0.4 * np.percentile(np.abs(written), 95)
    low, middle, high = np.percentile(measured[large] / written[large], [25, 50, 75])
    return float(middle) if middle > 0 and high - low <= MAX_RATIO_SPREAD * middle else None


def _agree(one: Array, other: Array) -> bool:
    """Whether two speeds in m/s differ by no more than two instruments in one car do."""
    both = ~np.isnan(one + other)
    if both.sum() < MIN_SAMPLES:
        return False
    apart = np.abs(one - other)[both]
    return bool(apart.mean() <= 0.1 + 0.02 * one[both].mean() and np.percentile(apart, 95) <= 1.0)


def _impossible_rate(t: Array, speed: Array) -> float | None:
    """The hardest acceleration or braking, in m/s², that lasts for 2 s. None if a car can do it."""
    known, step = ~np.isnan(speed), 0.5
    rates = np.diff(np.interp(np.arange(0, t[-1] + 1e-6, step), t[known], speed[known])) / step
    if len(rates) < 4:
        return None
    windows = np.lib.stride_tricks.sliding_window_view(rates, 4)
    accel, decel = windows.min(axis=1).max(), -windows.max(axis=1).min()
    return float(max(accel, decel)) if accel > ROAD_CAR_ACCEL or decel > ROAD_CAR_DECEL else None
