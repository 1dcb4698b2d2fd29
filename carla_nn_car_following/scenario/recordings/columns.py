"""Which columns of a recording are the time, the speeds, the positions and the real follower."""

import re
from dataclasses import dataclass

import numpy as np

from ...config import TIME_UNITS
from ...support.errors import InputError, unknown
from .names import (
    FOLLOWER,
    LATITUDE,
    LEAD,
    LONGITUDE,
    SPEED,
    WHEEL,
    bare,
    bracketed,
    has,
    is_time,
    listed,
    rules_out_speed,
    words,
)
from .table import Table
from .units import LENGTH_UNIT, SPEED_UNITS, is_speed_unit, speed_unit, split_unit, time_unit
from .values import seconds

_VEHICLE = "vehicle|veh|car|actor|agent|object|obj|role|车辆"
_RUN = "test|run|trip|track|trajectory|episode|scenario|seed"
_LABEL = f"({_VEHICLE}|{_RUN})( ?(id|name|no|nr|number|编号))?|id|name|label"
_UNIT = "units?|uom|einheit|unit é|unidad|eenheid|единица|单位"
_LAYOUTS = (
    ("NGSIM", {"x leader", "x follower", "v leader", "v follower", "leader length", "spacing"}),
    ("NGSIM", {"vehicle id", "global time", "v vel", "v length"}),
    ("SUMO", {"time step time", "vehicle id", "vehicle speed"}),
    ("Ultra-AV", {"time index", "speed lv", "speed fav"}),
    ("INTERACTION", {"track id", "frame id", "agent type", "v x", "v y"}),
    ("--trace", {"t", "v ego", "gap est", "v rel est"}),
)
# Each is the columns that make up a place: both axes of a plane, or one along the road.
_POSITIONS = (
    (LATITUDE, LONGITUDE),
    ("x", "y"),
    ("e|east(ing)?", "n|north(ing)?"),
    ("x|s|pos|position|odo|odometer|station|mileage|里程",),
    ("dist|distance",),
)
_OWNER = rf"{LEAD}|{FOLLOWER}|\d+"
_OF_ANY_VEHICLE = f"{_OWNER}|{LENGTH_UNIT}|vehicle|gps|local|pos|position|total|trip|travell?ed|deg(rees)?"


@dataclass(frozen=True)
class Wanted:
    """What the user asked for."""

    column: str | None = None
    unit: str | None = None
    time_column: str | None = None
    vehicle: str | None = None
    time_unit: float | None = None  # s

    @classmethod
    def checked(
        cls,
        column: str | None,
        unit: str | None,
        time_column: str | None,
        vehicle: str | None,
        time_in: str | None,
    ) -> "Wanted":
        """From the values of the flags, which may be empty."""
        if unit and not speed_unit(unit):
            raise unknown("--speed-unit", unit, SPEED_UNITS)
        if time_in and not time_unit(time_in):
            raise unknown("--time-unit", time_in, TIME_UNITS)
        return cls(column, speed_unit(unit or ""), time_column, vehicle, time_unit(time_in or ""))


@dataclass(frozen=True)
class FollowerColumns:
    name: str
    speed: int
    clearance: int
    driver: int | None  # the column that says row by row who drives
    usual_driver: str  # what the file says as a whole


def named(header: list[str], wanted: str) -> list[int]:
    """The columns of that name, be it in another letter case or without its unit."""
    spellings = [(spell, spell(wanted)) for spell in (str.strip, words, lambda name: words(bare(name)))]
    for spell, sought in (*spellings, (lambda name: split_unit(name)[0], words(bare(wanted)))):
        if found := [at for at, name in enumerate(header) if sought and spell(name) == sought]:
            return found
    return []


def is_header(row: list[str], wanted: Wanted) -> bool:
    asked_for = bool(wanted.column and named(row, wanted.column))
    has_speed = any(map(is_speed, row)) or asked_for or len(geographic_columns(row)) == 2
    return has_speed and has_time(row, wanted.time_column)


def has_time(row: list[str], wanted: str | None) -> bool:
    return bool(_time_columns(row) or (wanted and named(row, wanted)))


def _time_columns(header: list[str]) -> list[int]:
    """Ultra-AV's Time_Index is in seconds. In other tables such an index may count frames."""
    if _layout_by_names(header) == "Ultra-AV":
        return named(header, "time index")
    return [at for at, name in enumerate(header) if is_time(name)]


def is_speed(name: str) -> bool:
    by_unit = speed_unit(name) is not None and not has("ms|fps|kn|kts?", name)
    return (has(SPEED, bare(name)) or by_unit) and not rules_out_speed(name)


def layout_of(table: Table) -> str | None:
    names = [words(name) for name in table.header]
    platoon = _title(table, "vehicle order") or any(re.fullmatch(r"ivs \d+", name) for name in names)
    if platoon and any(map(_car_number, names)):
        return "OpenACC"
    return _layout_by_names(table.header)


def _layout_by_names(header: list[str]) -> str | None:
    names = {words(name) for name in header}
    return next((layout for layout, needed in _LAYOUTS if needed.issubset(names)), None)


def time_column_of(table: Table, wanted: str | None) -> int:
    """Of several, the first of those that tell the first rows apart best."""
    if wanted:
        return _one_named(table.header, "--time-column", wanted, table.header)

    def steps(at: int) -> int:
        rises = np.diff(seconds([cell for cell in table.first_cells(at) if cell], table.separator))
        return 0 if (rises < 0).any() else int((rises > 0).sum())

    return max(_time_columns(table.header), key=steps)


def stated_time_unit(table: Table, time: int) -> float | None:
    """In s: what a unit column, the column's name or the layout says."""
    name = table.header[time]
    for at in _unit_columns(table, time):
        unit = "".join(table.first_cells(at)[:1])
        if (at == time + 1 or " " in words(table.header[at])) and " " not in words(unit) and time_unit(unit):
            return time_unit(unit)
    if not time_unit(name) and not is_time(name) and any(bracketed(name)):
        raise InputError(f"the unit of {name[:60]!r} is not one that we know. Convert the column to seconds.")
    in_seconds = layout_of(table) not in (None, "NGSIM") and time in _time_columns(table.header)
    return time_unit(name) or (1.0 if in_seconds else None)


def speed_columns(table: Table, wanted: Wanted, time: int) -> list[int]:
    """Those that could be the lead's speed, as far as names tell. None, if there are only positions."""
    header = table.header
    speeds = [at for at, name in enumerate(header) if is_speed(name) and at != time]
    if wanted.column:
        others = [name if at != time else "" for at, name in enumerate(header)]
        return [_one_named(others, "--lead-column", wanted.column, [header[at] for at in speeds])]
    if layout_of(table) == "OpenACC":
        first = min(filter(None, map(_car_number, header)))
        return [at for at, name in enumerate(header) if _car_number(name) == first]
    speeds = [at for at in speeds if not has(WHEEL, header[at])] or speeds
    if len(speeds) > 2 and any(has("rear", header[at]) for at in speeds):  # then "front" may be an axle
        return speeds
    speeds = [at for at in speeds if has(LEAD, header[at])] or speeds
    whole = [at for at in speeds if not has("[xyz]", bare(header[at]))]
    return whole or [at for at in speeds if has("x", bare(header[at]))] or speeds


def y_component(header: list[str], speed: int) -> int | None:
    """If that column is the x component of a velocity, as vx is of vx and vy."""
    stem = split_unit(header[speed])[0]
    found = named(header, re.sub(r"\bx\b", "y", stem)) if has("x", stem) and has(SPEED, stem) else []
    if found and speed_unit(header[found[0]]) != speed_unit(header[speed]):
        raise InputError(f"{listed([header[speed], header[found[0]]])} differ in their units. Give both one.")
    return found[0] if found else None


def wheel_column(header: list[str]) -> int | None:
    return next((at for at, name in enumerate(header) if has(WHEEL, name) and has(SPEED, name)), None)


def unit_column(table: Table, speed: int) -> int | None:
    """The column that gives this speed's unit row by row, known by its name or by what it holds."""
    found = _unit_columns(table, speed)
    if not found and speed + 1 < len(table.header) and any(map(is_speed_unit, table.first_cells(speed + 1))):
        return speed + 1
    return found[0] if found else None


def _unit_columns(table: Table, of: int) -> list[int]:
    """Those named 'unit', alone or with words of that column's name; nearest first, on its right."""
    own = "|".join([_UNIT, "of|measure(ment)?", *words(table.header[of]).split()])
    found = [
        at
        for at, name in enumerate(table.header)
        if has(_UNIT, name) and at != of and re.fullmatch(f"(({own}) ?)+", words(name))
    ]
    return sorted(found, key=lambda at: (at - of) % len(table.header))


def label_columns(header: list[str]) -> list[int]:
    """Those that tell vehicles or runs apart."""
    return [at for at, name in enumerate(header) if re.fullmatch(_LABEL, words(name))]


def names_vehicles(name: str) -> bool:
    return has(_VEHICLE, name)


def geographic_columns(header: list[str]) -> list[int]:
    return _measures(header, "", (LATITUDE, LONGITUDE))


def position_columns(header: list[str], speed: int) -> list[int]:
    """Those that give the place of the vehicle whose speed that is."""
    return next(filter(None, (_measures(header, header[speed], axes) for axes in _POSITIONS)), [])


def acceleration_column(header: list[str], speed: int) -> int | None:
    found = _measures(header, header[speed], ("a|ax|acc|accel|acceleration|加速度",))
    return found[0] if found else None


def _measures(header: list[str], speed: str, axes: tuple[str, ...]) -> list[int]:
    """A column for each axis, of the same vehicle as that speed; or nothing."""

    def fits(name: str, axis: str) -> bool:
        name = re.sub(r"(?i)[_ ]?m[/_p]?s\^?2$", "", bare(name))
        rest = re.sub(rf"\b({axis})\b", "", words(name), count=1).split()
        known = all(re.fullmatch(_OF_ANY_VEHICLE, word) for word in rest)
        return has(axis, name) and known and _owner(name) == _owner(bare(speed))

    found = [[at for at, name in enumerate(header) if fits(name, axis)] for axis in axes]
    return [columns[0] for columns in found] if all(found) else []


def _owner(name: str) -> list[str]:
    return [word[:4] for word in words(name).split() if re.fullmatch(_OWNER, word)]


def length_column(header: list[str]) -> int:
    """Of an NGSIM table."""
    return next(at for at, name in enumerate(header) if words(name) in ("leader length", "v length"))


def follower_columns(table: Table, lead: int) -> FollowerColumns | None:
    names, layout = [words(name) for name in table.header], layout_of(table)
    if layout == "NGSIM" and names[lead] == "v leader":
        return FollowerColumns("follower", names.index("v follower"), names.index("spacing"), None, "human")
    gaps = [at for at, name in enumerate(names) if name in ("spatial gap", "space gap")]
    if layout == "Ultra-AV" and names[lead] == "speed lv" and gaps:
        return FollowerColumns("FAV", names.index("speed fav"), gaps[0], None, "ACC")
    cars = [_car_number(name) for name in table.header]
    car = cars[lead]
    if layout != "OpenACC" or not car or car + 1 not in cars or f"ivs {car}" not in names:
        return None
    model = "".join(_title(table, "vehicle order")[car : car + 1])
    driver = f"driver {car + 1}"
    return FollowerColumns(
        name=model or f"car {car + 1}",
        speed=cars.index(car + 1),
        clearance=names.index(f"ivs {car}"),
        driver=names.index(driver) if driver in names else None,
        usual_driver={"0": "human", "1": "ACC"}.get("".join(_title(table, "acc")), "unknown"),
    )


def _title(table: Table, key: str) -> list[str]:
    return next((row[1:] for row in table.titles if words(row[0]) == key), [])


def _car_number(name: str) -> int:
    """Its place in an OpenACC platoon, from 1; 0 for any column but Speed<i>."""
    match = re.fullmatch(r"speed (\d{1,3})( \D+)?", words(name))
    return int(match[1]) if match else 0


def _one_named(header: list[str], flag: str, wanted: str, likely: list[str]) -> int:
    found = named(header, wanted)
    if not found:
        raise unknown(flag, wanted, [name[:60] for name in likely or header][:20])
    if len(found) > 1:
        raise InputError(f"{len(found)} columns answer to {wanted[:60]!r}. Give each a name of its own.")
    return found[0]
