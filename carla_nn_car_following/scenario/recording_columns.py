"""What a recording's column names mean: which is the time, which the lead's speed, in what unit."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from ..errors import InputError, unknown
from .recording_table import Table

__all__ = [
    "SPEED_UNITS",
    "Columns",
    "FollowerColumns",
    "find_columns",
    "foreign_unit",
    "is_header",
    "is_unit",
    "speed_unit",
]

FOOT = 0.3048  # m
SPEED_UNITS = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704, "ft/s": FOOT}  # each in m/s

# The patterns match whole words of a name as `_words` spells it: "Speed (km/h)" is "speed km h".
_SECOND, _HOUR = "(per |p )?(s|secs?|seconds?)", "(per |p )?(h|hrs?|hours?)"
_SPEED_UNITS = {
    "km/h": f"kmh|kph|kmph|kmhr|(km|kilomet(er|re)s?) {_HOUR}|(公里|千米)[ 每]小?时",
    "mph": f"mph|(mi|miles?) {_HOUR}",
    "ft/s": f"fps|ftps|fts|(ft|feet) {_SECOND}",
    "m/s": f"mps|ms|(m|met(er|re)s?) {_SECOND}|米[ 每]秒",
}
_OTHER_SPEED_UNITS = f"knots?|kts?|kn|(cm|mm|km|in) {_SECOND}|(m|ft) min"
_TIME_UNITS = {
    1.0: "s|secs?|seconds?|秒",
    1e-3: "ms|msecs?|millis|millisec(ond)?s?|毫秒",
    1e-6: "us|μs|usecs?|micros|microseconds?",
    1e-9: "ns|nsecs?|nanos|nanoseconds?",
    60.0: "mins?|minutes?|分钟?",
    3600.0: "h|hrs?|hours?|小时",
}
_TIME = "t|time|stamp|datetime|clock|elapsed|secs?|seconds|millis|milliseconds|zeit|temps|tiempo|时间戳?|时刻"
_TIME_QUALIFIER = (
    "cyc|cycle|test|total|sim|simulation|gps|device|utc|local|unix|epoch|iso|date|log|sample|run|trip|rel|"
    "relative|header|ros|stamps|in|of|day|since|start|hh|mm|ss|sss|m|" + "|".join(_TIME_UNITS.values())
)
_SPEED = r"v|vel|velocity|spd|speeds?|geschwindigkeit|vitesse|velocidad|\w*(?<![加角对])速度|\w*车速"
_NOT_A_SPEED = (
    "rel|relative|closing|delta|diff|dv|error|limit|set|engine|motor|rpm|wind|angular|yaw|vertical|lateral|"
    "accuracy|accel|acceleration|units?|(m|ft) s 2|mps 2"
)
_LEAD = r"lead|leader|leading|preceding|front|前车\w*"
_RUN_LABEL = "(vehicle|veh|car|test|run|trip|track|episode|scenario|seed)( id| name)?|id"
_NGSIM = {"x leader", "x follower", "v leader", "v follower", "leader length", "spacing"}


@dataclass(frozen=True)
class FollowerColumns:
    name: str
    speed: int
    clearance: int
    driver: int | None  # the column that says row by row who drives
    usual_driver: str  # what the file says as a whole


@dataclass(frozen=True)
class Columns:
    time: int
    time_unit: float | None  # s, if the header states it
    speed: int
    layout: str | None  # "OpenACC" or "NGSIM"
    follower: FollowerColumns | None
    run_labels: list[int]  # columns that tell runs apart in a file that stacks several


@lru_cache(maxsize=1024)
def _words(name: str) -> str:
    """The same for 'leadSpeed_kmh', 'LEADSPEED (KMH)' and 'lead speed, kmh'."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", name[:100])).lower()
    glued = "cyc(?!le)|lead(?:er|ing)?|ego|vehicle|speeds?|time"
    return " ".join(re.findall(rf"{glued}|[a-z]+|\d+|[^\W\d_]+", spaced))


def _has(pattern: str, name: str) -> bool:
    return re.search(rf"\b({pattern})\b", _words(name)) is not None


def speed_unit(name: str) -> str | None:
    """The unit of speed that this text states."""
    return next((unit for unit, pattern in _SPEED_UNITS.items() if _has(pattern, name)), None)


def foreign_unit(name: str) -> bool:
    return _has(_OTHER_SPEED_UNITS, name)


def is_unit(cell: str) -> bool:
    known = [*_SPEED_UNITS.values(), *_TIME_UNITS.values(), _OTHER_SPEED_UNITS]
    return re.fullmatch("|".join(known), _words(cell)) is not None


def _is_time(name: str) -> bool:
    return _has(_TIME, name) and all(
        re.fullmatch(f"{_TIME}|{_TIME_QUALIFIER}", word) for word in _words(name).split()
    )


def _is_speed(name: str) -> bool:
    named = _has(_SPEED, name) or (speed_unit(name) is not None and not _has("ms|fps", name))
    return named and not _has(_NOT_A_SPEED, name) and not _is_time(name)


def _named(header: list[str], wanted: str) -> list[int]:
    """The columns of that name, be it in another letter case or without the unit in brackets."""
    for spell in (str.strip, _words, lambda name: _words(re.split(r"[(\[（]", name)[0])):
        if found := [at for at, name in enumerate(header) if spell(name) and spell(name) == spell(wanted)]:
            return found
    return []


def is_header(row: list[str], wanted: str | None) -> bool:
    return any(map(_is_time, row)) and (any(map(_is_speed, row)) or bool(wanted and _named(row, wanted)))


def find_columns(table: Table, wanted: str | None) -> Columns:
    names = [_words(name) for name in table.header]
    time = next(at for at, name in enumerate(table.header) if _is_time(name))
    time_unit = next((s for s, pattern in _TIME_UNITS.items() if _has(pattern, table.header[time])), None)
    layout = _layout(table, names)
    speed = _wanted_speed(table.header, wanted, time) if wanted else _evident_speed(table.header, layout)
    follower = None
    if layout == "OpenACC":
        follower = _openacc_follower(table, names, speed)
    elif layout == "NGSIM" and names[speed] == "v leader":
        follower = FollowerColumns(
            "follower", names.index("v follower"), names.index("spacing"), None, "human"
        )
    labels = [at for at, name in enumerate(names) if re.fullmatch(_RUN_LABEL, name)]
    return Columns(time, time_unit, speed, layout, follower, labels)


def _layout(table: Table, names: list[str]) -> str | None:
    if _NGSIM.issubset(names):
        return "NGSIM"
    platoon = _title(table, "vehicle order") or any(re.fullmatch(r"ivs \d+", name) for name in names)
    return "OpenACC" if platoon and any(map(_car_number, names)) else None


def _title(table: Table, key: str) -> list[str]:
    return next((row[1:] for row in table.titles if _words(row[0]) == key), [])


def _car_number(name: str) -> int:
    """Its place in an OpenACC platoon, from 1; 0 for any column but Speed<i>."""
    match = re.fullmatch(r"speed (\d{1,3})( \D+)?", _words(name))
    return int(match[1]) if match else 0


def _wanted_speed(header: list[str], wanted: str, time: int) -> int:
    found = [at for at in _named(header, wanted) if at != time]
    if not found:
        raise unknown("--lead-column", wanted, [name[:60] for name in header if _is_speed(name)][:20])
    if len(found) > 1:
        raise InputError(f"{len(found)} columns answer to {wanted[:60]!r}. Give each a name of its own.")
    return found[0]


def _evident_speed(header: list[str], layout: str | None) -> int:
    speeds = [at for at, name in enumerate(header) if _is_speed(name)]
    if layout == "OpenACC":
        first = min(filter(None, map(_car_number, header)))
        leads = [at for at, name in enumerate(header) if _car_number(name) == first]
    else:
        leads = [at for at in speeds if _has(_LEAD, header[at])] or speeds
    if len(leads) > 1:
        listed = ", ".join(repr(header[at][:60]) for at in leads[:20])
        raise InputError(f"several columns could be the lead's speed: {listed}. Pick one with --lead-column.")
    return leads[0]


def _openacc_follower(table: Table, names: list[str], lead: int) -> FollowerColumns | None:
    cars = [_car_number(name) for name in table.header]
    car = cars[lead]
    if not car or car + 1 not in cars or f"ivs {car}" not in names:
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
