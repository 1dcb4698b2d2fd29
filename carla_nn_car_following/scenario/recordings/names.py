"""Recognises quantities and units in the names of columns, in many languages and spellings.

Each pattern matches whole words of a name, after `words` has normalised it.
"""

import math
import re
import unicodedata
from functools import lru_cache

from ...config import FOOT, SPEED_UNITS
from ...support.errors import InputError

_TIME_SPELLINGS = {  # by the unit's size in s
    1.0: "s|secs?|seconds?|sek|秒|с|сек",
    1e-3: "ms|msecs?|millis|millisec(ond)?s?|毫秒|мс",
    1e-6: "us|μs|usecs?|micros|microseconds?",
    1e-9: "ns|nsecs?|nanos|nanoseconds?",
    60.0: "mins?|minutes?|分钟?|мин",
    3600.0: "h|hrs?|hours?|小时",
    86_400.0: "days",
}
_TIME = (
    "t|time|stamp|datetime|clock|elapsed|secs?|seconds|millis|milliseconds|"
    "zeit|temps|tiempo|tijd|tid|czas|время|时间戳?|时刻|時間|時刻|시간"
)
_TIME_QUALIFIER = (
    "cyc|cycle|test|total|sim|simulation|gps|device|utc|local|global|unix|epoch|iso|date|log|sample|run|trip|"
    "rel|relative|header|ros|stamps|in|of|day|since|start|hh|mm|ss|sss|m|"
    + "|".join(_TIME_SPELLINGS.values())
)
SPEED_WORDS = (
    "v|vel|velocity|spd|speeds?|geschwindigkeit|vitesse|velocidade?|velocit à|snelheid|hastighe[td]|"
    r"скорость|속도|\w*(?<![加角对])速度|\w*车速"
)
_NOT_A_SPEED = (
    "rel|relative|closing|delta|diff|dv|error|err|limit|set|engine|motor|fan|pump|shaft|turbine|wind|angular|"
    "yaw|steering|vertical|lateral|lat|accuracy|accel|acceleration|units?|valid|status|flag|length|width|"
    "class|v acc|battery|batt?|voltage|rpm|(rad|deg) (s|sec)|(m|ft) s 2|mps 2"
)
LEAD = r"lead|leader|leading|lv|preceding|front(?! (left|right|axle|wheel))|前车\w*"
FOLLOWER = r"ego|follower|following|fav|host|own|(自|本|后)车\w*"
WHEEL = r"wheels?|whl|t[iy]res?|axle|\w*轮\w*"
LATITUDE, LONGITUDE = "lat|latitude|纬度", "lon|lng|long|longitude|经度"
_BRACKETS = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]?")


_SECOND = "(per |p )?(s|secs?|seconds?|sek|с|сек)"
_HOUR = "(per |p )?(h|hrs?|hours?|heure|hora|u|uur|t|tim|std|hod|godz|sa|saat|ora|jam|ч|час|год|小?[时時]|시)"
_SPEED_SPELLINGS = {
    "km/h": f"kmh|kph|kmph|kmhr|kmu|кмч|(km|км|kilomet(er|re)s?) {_HOUR}|(公里|千米)[ 每]小?[时時]",
    "mph": f"mph|(mi|miles?) {_HOUR}",
    "ft/s": f"fps|ftps|fts|(ft|feet) {_SECOND}",
    "knots": "knots?|kts?|kn|节",
    "cm/s": f"cms|cmps|(cm|см|centimet(er|re)s?) {_SECOND}",
    "mm/s": f"mms|mmps|(mm|мм|millimet(er|re)s?) {_SECOND}",
    "m/s": f"mps|ms|(m|м|met(er|re)s?) {_SECOND}|米[ 每]秒",
}
_ANY_SPEED_UNIT = "|".join(_SPEED_SPELLINGS.values())
_FACTOR = r"10+|0 0*1|1 e \d"
_LENGTH_SPELLINGS = {  # by the unit's size in m
    1.0: "m|met(er|re)s?|米",
    1e3: "km|kilomet(er|re)s?",
    0.01: "cm",
    0.001: "mm",
    FOOT: "ft|feet",
    1609.344: "mi|miles?",
}
LENGTH_UNIT = "|".join(_LENGTH_SPELLINGS.values())
# For each quantity, the spellings of its units by their size in SI.
_QUANTITIES = {
    "speed": {SPEED_UNITS[unit]: pattern for unit, pattern in _SPEED_SPELLINGS.items()},
    "length": _LENGTH_SPELLINGS,
    "turn rate": {
        1.0: f"rad(ians?)?( {_SECOND})?|radps|rads|1 s",
        math.radians(1): f"deg(rees?)?( {_SECOND})?|dps|degps|degs",
    },
}
_ANY_UNIT = "|".join(
    [*(pattern for units in _QUANTITIES.values() for pattern in units.values()), *_TIME_SPELLINGS.values()]
)
# Words that may follow "speed" without being its unit.
_DESCRIPTION = (
    rf"{SPEED_WORDS}|{LEAD}|{FOLLOWER}|{WHEEL}|\d+|vehicle|veh|car|truck|van|bus|target|other|left|right|rear|"
    "f[lr]|r[lr]|gps|gnss|obd|can|imu|ins|ecu|abs|radar|lidar|sensor|odom|odometry|ometer|dash|display(ed)?|"
    "raw|filt(ered)?|smooth(ed)?|corrected|fused|interp(olated)?|calc(ulated)?|est(imated?)?|meas(ured)?|"
    "true|truth|gt|real|act(ual)?|current|ref(erence)?|desired|cmd|sim(ulated)?|mean|avg|average|"
    "lon|long|longitudinal|forward|linear|horizontal|over|ground|mag(nitude)?|norm|total|"
    "[xyz]|data|val(ue)?|signal|profile|trace|of|the|in"
)


@lru_cache(maxsize=1024)
def words(name: str) -> str:
    """The same for 'leadSpeed_kmh', 'LEADSPEED (KMH)' and 'lead speed, kmh'."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", _plain(name)).lower()
    glued = "cyc(?!le)|lead(?:er|ing)?|ego|vehicle|speeds?|time|v(?=[xyz](?![a-z]))"
    return " ".join(re.findall(rf"{glued}|[a-z]+|\d+|[^\W\d_a-z]+", spaced))


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name[:100])


def without_brackets(name: str) -> str:
    return _BRACKETS.sub(" ", _plain(name)).strip()


def bracketed(name: str) -> list[str]:
    return [part.strip() for part in _BRACKETS.findall(_plain(name))]


def has_word(pattern: str, name: str) -> bool:
    return re.search(rf"\b({pattern})\b", words(name)) is not None


def is_time(name: str) -> bool:
    known = all(re.fullmatch(f"{_TIME}|{_TIME_QUALIFIER}", word) for word in words(name).split())
    return (has_word(_TIME, name) and known) or words(name) == "time step time"  # SUMO's


def is_speed(name: str) -> bool:
    by_unit = speed_unit(name) is not None and not has_word("ms|fps|kn|kts?", name)  # these are ambiguous
    ruled_out = has_word(_NOT_A_SPEED, name) or is_time(name)
    return (has_word(SPEED_WORDS, without_brackets(name)) or by_unit) and not ruled_out


def quoted(names: list[str]) -> str:
    """For a message: the first 20, in quotes."""
    more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
    return ", ".join(repr(name[:60]) for name in names[:20]) + more


def speed_unit(name: str) -> str | None:
    """The unit of speed that this text states. None for a multiple, such as 0.1 km/h."""
    in_brackets = any(has_word(_FACTOR, part) and has_word(_ANY_SPEED_UNIT, part) for part in bracketed(name))
    if in_brackets or has_word(f"({_ANY_SPEED_UNIT}) (x )?({_FACTOR})|x ({_FACTOR})|0 0*1", name):
        return None
    return next((unit for unit, pattern in _SPEED_SPELLINGS.items() if has_word(pattern, name)), None)


def hints_at_unit(name: str) -> bool:
    """Whether a speed's name holds something that may be a unit: in brackets, or after the word for speed."""
    after = re.split(rf"\b(?:{SPEED_WORDS})\b", words(without_brackets(name)), maxsplit=1)[1:]
    trailing, enclosed = (
        [word for word in " ".join(parts).split() if not re.fullmatch(_DESCRIPTION, word)]
        for parts in (after, map(words, bracketed(name)))
    )
    is_label = len(trailing) == 1 and re.fullmatch("[a-z]", trailing[0]) and "/" not in name  # as in speed_b
    return bool(enclosed or (trailing and not is_label) or "%" in name[1:] or has_word(_ANY_SPEED_UNIT, name))


def split_unit(name: str) -> tuple[str, str]:
    """The words of a name, and those of the unit that it has in brackets or at its end."""
    if enclosed := bracketed(name):
        return words(without_brackets(name)), words(enclosed[-1].replace("°", "deg "))
    match = re.fullmatch(f"(?P<stem>.+?) (in )?(?P<unit>{_ANY_UNIT})", words(name))
    return (match["stem"], match["unit"]) if match else (words(name), "")


def stated_unit(quantity: str | None, name: str, given_name: str) -> float | None:
    """The size in SI of the unit in a column's name, or else of the one that the user put in brackets."""
    for label in (name, given_name if bracketed(given_name) else ""):
        if quantity and (unit := split_unit(label)[1]):
            for size, pattern in _QUANTITIES[quantity].items():
                if re.fullmatch(pattern, unit):
                    return size
            raise InputError(
                f"the unit of {label[:60]!r} is not one that we know for a {quantity}. Convert it to SI."
            )
    return None


def time_unit(name: str) -> float | None:
    """In s."""
    return next((seconds for seconds, pattern in _TIME_SPELLINGS.items() if has_word(pattern, name)), None)


def length_unit(name: str) -> float | None:
    """In m."""
    return next((metres for metres, pattern in _LENGTH_SPELLINGS.items() if has_word(pattern, name)), None)


def is_speed_unit(cell: str) -> bool:
    return re.fullmatch(_ANY_SPEED_UNIT, words(cell)) is not None


def is_unit(cell: str) -> bool:
    return is_speed_unit(cell) or re.fullmatch("|".join(_TIME_SPELLINGS.values()), words(cell)) is not None
