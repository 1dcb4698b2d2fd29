"""Units as people spell them."""

import math
import re

from .names import FOLLOWER, LEAD, SPEED, TIME_UNITS, WHEEL, bare, bracketed, has, words

FOOT = 0.3048  # m
SPEED_UNITS = {  # each in m/s
    "m/s": 1.0,
    "km/h": 1 / 3.6,
    "mph": 0.44704,
    "ft/s": FOOT,
    "knots": 1852 / 3600,
    "cm/s": 0.01,
    "mm/s": 0.001,
}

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
_LENGTH_SPELLINGS = {
    1.0: "m|met(er|re)s?|米",
    1e3: "km|kilomet(er|re)s?",
    0.01: "cm",
    0.001: "mm",
    FOOT: "ft|feet",
    1609.344: "mi|miles?",
}
LENGTH_UNIT = "|".join(_LENGTH_SPELLINGS.values())
# For each quantity, the spellings of its units by their size in SI.
QUANTITIES = {
    "speed": {SPEED_UNITS[unit]: pattern for unit, pattern in _SPEED_SPELLINGS.items()},
    "length": _LENGTH_SPELLINGS,
    "turn rate": {
        1.0: f"rad(ians?)?( {_SECOND})?|radps|rads|1 s",
        math.radians(1): f"deg(rees?)?( {_SECOND})?|dps|degps|degs",
    },
}
_ANY_UNIT = "|".join(
    [*(pattern for units in QUANTITIES.values() for pattern in units.values()), *TIME_UNITS.values()]
)
# Words that may follow "speed" without being its unit.
_DESCRIPTION = (
    rf"{SPEED}|{LEAD}|{FOLLOWER}|{WHEEL}|\d+|vehicle|veh|car|truck|van|bus|target|other|left|right|rear|"
    "f[lr]|r[lr]|gps|gnss|obd|can|imu|ins|ecu|abs|radar|lidar|sensor|odom|odometry|ometer|dash|display(ed)?|"
    "raw|filt(ered)?|smooth(ed)?|corrected|fused|interp(olated)?|calc(ulated)?|est(imated?)?|meas(ured)?|"
    "true|truth|gt|real|act(ual)?|current|ref(erence)?|desired|cmd|sim(ulated)?|mean|avg|average|"
    "lon|long|longitudinal|forward|linear|horizontal|over|ground|mag(nitude)?|norm|total|"
    "[xyz]|data|val(ue)?|signal|profile|trace|of|the|in"
)


def speed_unit(name: str) -> str | None:
    """The unit of speed that this text states. A multiple, such as 0.1 km/h, is none of ours."""
    if has(f"({_ANY_SPEED_UNIT}) (x )?({_FACTOR})|x ({_FACTOR})|0 0*1", name) or any(
        has(_FACTOR, part) and has(_ANY_SPEED_UNIT, part) for part in bracketed(name)
    ):
        return None
    return next((unit for unit, pattern in _SPEED_SPELLINGS.items() if has(pattern, name)), None)


def hints_at_unit(name: str) -> bool:
    """Whether a speed's name holds something that may be a unit: in brackets, or after the word for speed."""
    after = re.split(rf"\b(?:{SPEED})\b", words(bare(name)), maxsplit=1)[1:]
    trailing, enclosed = (
        [word for word in " ".join(parts).split() if not re.fullmatch(_DESCRIPTION, word)]
        for parts in (after, map(words, bracketed(name)))
    )
    a_label = len(trailing) == 1 and re.fullmatch("[a-z]", trailing[0]) and "/" not in name  # as in speed_b
    return bool(enclosed or (trailing and not a_label) or "%" in name[1:] or has(_ANY_SPEED_UNIT, name))


def split_unit(name: str) -> tuple[str, str]:
    """The words of a name, and those of the unit that it has in brackets or at its end."""
    if enclosed := bracketed(name):
        return words(bare(name)), words(enclosed[-1].replace("°", "deg "))
    match = re.fullmatch(f"(?P<stem>.+?) (in )?(?P<unit>{_ANY_UNIT})", words(name))
    return (match["stem"], match["unit"]) if match else (words(name), "")


def time_unit(name: str) -> float | None:
    """In s."""
    return next((seconds for seconds, pattern in TIME_UNITS.items() if has(pattern, name)), None)


def length_unit(name: str) -> float | None:
    """In m."""
    return next((metres for metres, pattern in _LENGTH_SPELLINGS.items() if has(pattern, name)), None)


def is_speed_unit(cell: str) -> bool:
    return re.fullmatch(_ANY_SPEED_UNIT, words(cell)) is not None


def is_unit(cell: str) -> bool:
    return is_speed_unit(cell) or re.fullmatch("|".join(TIME_UNITS.values()), words(cell)) is not None
