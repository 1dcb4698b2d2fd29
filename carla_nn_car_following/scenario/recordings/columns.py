"""Finds the columns of a recording that hold the time, the speeds and the positions."""

import re
from dataclasses import dataclass

import numpy as np

from ...config import SPEED_UNITS, TIME_UNITS
from ...support.errors import InputError, unknown
from .names import (
    FOLLOWER,
    LATITUDE,
    LEAD,
    LENGTH_UNIT,
    LONGITUDE,
    SPEED_WORDS,
    WHEEL,
    bracketed,
    has_word,
    hints_at_unit,
    is_speed,
    is_speed_unit,
    is_time,
    quoted,
    speed_unit,
    split_unit,
    time_unit,
    without_brackets,
    words,
)
from .table import Table, seconds

VEHICLE_WORDS = "vehicle|veh|car|actor|agent|object|obj|role|车辆"
_RUN = "test|run|trip|track|trajectory|episode|scenario|seed"
_LABEL = f"({VEHICLE_WORDS}|{_RUN})( ?(id|name|no|nr|number|编号))?|id|name|label"
_UNIT_WORDS = "units?|uom|einheit|unit é|unidad|eenheid|единица|单位"
_LAYOUTS = (
    ("NGSIM", {"x leader", "x follower", "v leader", "v follower", "leader length", "spacing"}),
    ("NGSIM", {"vehicle id", "global time", "v vel", "v length"}),
    ("SUMO", {"time step time", "vehicle id", "vehicle speed"}),
    ("Ultra-AV", {"time index", "speed lv", "speed fav"}),
    ("INTERACTION", {"track id", "frame id", "agent type", "v x", "v y"}),
    ("--trace", {"t", "v ego", "gap est", "v rel est"}),
)
# The columns of a position: two axes of a plane, or one distance along the road.
_POSITIONS = (
    (LATITUDE, LONGITUDE),
    ("x", "y"),
    ("e|east(ing)?", "n|north(ing)?"),
    ("x|s|pos|position|odo|odometer|station|mileage|里程",),
    ("dist|distance",),
)
_OWNER = rf"{LEAD}|{FOLLOWER}|\d+"
_OF_ANY_VEHICLE = f"{_OWNER}|{LENGTH_UNIT}|vehicle|gps|local|pos|position|total|trip|travell?ed|deg(rees)?"


@dataclass
class ReadOptions:
    """The user's flags. Each may be empty."""

    column: str | None = None
    unit: str | None = None
    time_column: str | None = None
    vehicle: str | None = None
    time_unit: str | None = None

    def __post_init__(self) -> None:
        if self.unit and not speed_unit(self.unit):
            raise unknown("--speed-unit", self.unit, SPEED_UNITS)
        if self.time_unit and not time_unit(self.time_unit):
            raise unknown("--time-unit", self.time_unit, TIME_UNITS)
        self.unit, self.seconds_per_unit = speed_unit(self.unit or ""), time_unit(self.time_unit or "")


def columns_named(header: list[str], wanted: str) -> list[int]:
    """The columns with that name. If none matches exactly, letter case and units are ignored."""
    spellings = [
        (spell, spell(wanted)) for spell in (str.strip, words, lambda name: words(without_brackets(name)))
    ]
    for spell, sought in (
        *spellings,
        (lambda name: split_unit(without_brackets(name))[0], words(without_brackets(wanted))),
    ):
        if found := [at for at, name in enumerate(header) if sought and spell(name) == sought]:
            return found
    return []


def is_header(row: list[str], options: ReadOptions) -> bool:
    asked_for = bool(options.column and columns_named(row, options.column))
    has_speed = any(map(is_speed, row)) or asked_for or len(geographic_columns(row)) == 2
    return has_speed and has_time(row, options.time_column)


def has_time(row: list[str], wanted: str | None) -> bool:
    return bool(_time_columns(row) or (wanted and columns_named(row, wanted)))


def _time_columns(header: list[str]) -> list[int]:
    """Ultra-AV's Time_Index is in seconds. In other tables such an index may count frames."""
    if _layout_by_names(header) == "Ultra-AV":
        return columns_named(header, "time index")
    return [at for at, name in enumerate(header) if is_time(name)]


def layout_of(table: Table) -> str | None:
    names = [words(name) for name in table.header]
    platoon = title_row(table, "vehicle order") or any(re.fullmatch(r"ivs \d+", name) for name in names)
    if platoon and any(map(car_number, names)):
        return "OpenACC"
    return _layout_by_names(table.header)


def _layout_by_names(header: list[str]) -> str | None:
    names = {words(name) for name in header}
    return next((layout for layout, needed in _LAYOUTS if needed.issubset(names)), None)


def time_column_of(table: Table, wanted: str | None) -> int:
    """Of several time columns, the one that rises most often in the first rows."""
    if wanted:
        return _one_named(table.header, "--time-column", wanted, table.header)

    def steps(at: int) -> int:
        rises = np.diff(seconds([cell for cell in table.first_cells(at) if cell], table.separator))
        return 0 if (rises < 0).any() else int((rises > 0).sum())

    return max(_time_columns(table.header), key=steps)


def stated_time_unit(table: Table, time: int) -> float | None:
    """The time's unit in s, if a unit column, the column's name or the layout states it."""
    name = table.header[time]
    for at in _unit_columns(table, time):
        unit = "".join(table.first_cells(at)[:1])
        if (at == time + 1 or " " in words(table.header[at])) and " " not in words(unit) and time_unit(unit):
            return time_unit(unit)
    if not time_unit(name) and not is_time(name) and any(bracketed(name)):
        raise InputError(f"the unit of {name[:60]!r} is not one that we know. Convert the column to seconds.")
    in_seconds = layout_of(table) not in (None, "NGSIM") and time in _time_columns(table.header)
    return time_unit(name) or (1.0 if in_seconds else None)


def speed_columns(table: Table, options: ReadOptions, time: int) -> list[int]:
    """The columns whose names fit the lead's speed. The list is empty if there are only positions."""
    header = table.header
    speeds = [at for at, name in enumerate(header) if is_speed(name) and at != time]
    if options.column:
        others = [name if at != time else "" for at, name in enumerate(header)]
        return [_one_named(others, "--lead-column", options.column, [header[at] for at in speeds])]
    if layout_of(table) == "OpenACC":
        first = min(filter(None, map(car_number, header)))
        return [at for at, name in enumerate(header) if car_number(name) == first]
    speeds = [at for at in speeds if not has_word(WHEEL, header[at])] or speeds
    if len(speeds) > 2 and any(has_word("rear", header[at]) for at in speeds):  # then "front" may be an axle
        return speeds
    speeds = [at for at in speeds if has_word(LEAD, header[at])] or speeds
    whole = [at for at in speeds if not has_word("[xyz]", without_brackets(header[at]))]
    return whole or [at for at in speeds if has_word("x", without_brackets(header[at]))] or speeds


def log_column(header: list[str], name: str, own_name: str | None) -> list[int]:
    """The column `name` of a radar log, or none. `own_name` is the user's name for it."""
    found = columns_named(header, own_name or name)
    if own_name and not found:
        raise unknown("column in --log-columns", own_name, [each[:60] for each in header[:20]])
    if name == "speed" and not found:
        own = [
            at for at, each in enumerate(header) if is_speed(each) and not has_word(f"{LEAD}|{WHEEL}", each)
        ]
        found = [at for at in own if speed_unit(header[at]) or not hints_at_unit(header[at])]
    if len(found) > 1:
        raise InputError(
            f"several columns could be {name!r}: {quoted([header[at] for at in found])}. "
            f"Pick one with --log-columns {name}=NAME."
        )
    return found


def y_component(header: list[str], speed: int) -> int | None:
    """The column vy, if the column `speed` is vx."""
    stem = split_unit(header[speed])[0]
    if not (has_word("x", stem) and has_word(SPEED_WORDS, stem)):
        return None
    found = columns_named(header, re.sub(r"\bx\b", "y", stem))
    if found and speed_unit(header[found[0]]) != speed_unit(header[speed]):
        raise InputError(f"{quoted([header[speed], header[found[0]]])} differ in their units. Give both one.")
    return found[0] if found else None


def unit_column(table: Table, speed: int) -> int | None:
    """The column that gives this speed's unit row by row, known by its name or by what it holds."""
    found = _unit_columns(table, speed)
    if not found and speed + 1 < len(table.header) and any(map(is_speed_unit, table.first_cells(speed + 1))):
        return speed + 1
    return found[0] if found else None


def _unit_columns(table: Table, of: int) -> list[int]:
    """The columns named like 'unit' or 'speed unit'. The nearest to the right of column `of` comes first."""
    own = "|".join([_UNIT_WORDS, "of|measure(ment)?", *words(table.header[of]).split()])
    found = [
        at
        for at, name in enumerate(table.header)
        if has_word(_UNIT_WORDS, name) and at != of and re.fullmatch(f"(({own}) ?)+", words(name))
    ]
    return sorted(found, key=lambda at: (at - of) % len(table.header))


def label_columns(header: list[str]) -> list[int]:
    """The columns that name a vehicle or a run."""
    return [at for at, name in enumerate(header) if re.fullmatch(_LABEL, words(name))]


def geographic_columns(header: list[str]) -> list[int]:
    return _axis_columns(header, "", (LATITUDE, LONGITUDE))


def position_columns(header: list[str], speed: int) -> list[int]:
    """The position of the vehicle whose speed is in the column `speed`."""
    return next(filter(None, (_axis_columns(header, header[speed], axes) for axes in _POSITIONS)), [])


def acceleration_column(header: list[str], speed: int) -> int | None:
    found = _axis_columns(header, header[speed], ("a|ax|acc|accel|acceleration|加速度",))
    return found[0] if found else None


def _axis_columns(header: list[str], speed: str, axes: tuple[str, ...]) -> list[int]:
    """A column for each axis, of the same vehicle as the column named `speed`. Empty if one is missing."""

    def fits(name: str, axis: str) -> bool:
        name = re.sub(r"(?i)[_ ]?m[/_p]?s\^?2$", "", without_brackets(name))
        rest = re.sub(rf"\b({axis})\b", "", words(name), count=1).split()
        known = all(re.fullmatch(_OF_ANY_VEHICLE, word) for word in rest)
        return has_word(axis, name) and known and _owner(name) == _owner(without_brackets(speed))

    found = [[at for at, name in enumerate(header) if fits(name, axis)] for axis in axes]
    return [columns[0] for columns in found] if all(found) else []


def _owner(name: str) -> list[str]:
    return [word[:4] for word in words(name).split() if re.fullmatch(_OWNER, word)]


def title_row(table: Table, key: str) -> list[str]:
    return next((row[1:] for row in table.titles if words(row[0]) == key), [])


def car_number(name: str) -> int:
    """Its place in an OpenACC platoon, from 1; 0 for any column but LeadSpeed<i>."""
    match = re.fullmatch(r"speed (\d{1,3})( \D+)?", words(name))
    return int(match[1]) if match else 0


def _one_named(header: list[str], flag: str, wanted: str, likely: list[str]) -> int:
    found = columns_named(header, wanted)
    if not found:
        raise unknown(flag, wanted, [name[:60] for name in likely or header][:20])
    if len(found) > 1:
        raise InputError(f"{len(found)} columns answer to {wanted[:60]!r}. Give each a name of its own.")
    return found[0]
