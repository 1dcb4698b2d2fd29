"""What a column's name says that it holds. The patterns match whole words, as `words` spells them."""

import re
import unicodedata
from functools import lru_cache

TIME_UNITS = {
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
    "rel|relative|header|ros|stamps|in|of|day|since|start|hh|mm|ss|sss|m|" + "|".join(TIME_UNITS.values())
)
SPEED = (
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


@lru_cache(maxsize=1024)
def words(name: str) -> str:
    """The same for 'leadSpeed_kmh', 'LEADSPEED (KMH)' and 'lead speed, kmh'."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", _plain(name)).lower()
    glued = "cyc(?!le)|lead(?:er|ing)?|ego|vehicle|speeds?|time|v(?=[xyz](?![a-z]))"
    return " ".join(re.findall(rf"{glued}|[a-z]+|\d+|[^\W\d_a-z]+", spaced))


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name[:100])


def bare(name: str) -> str:
    """Without what stands in brackets."""
    return _BRACKETS.sub(" ", _plain(name)).strip()


def bracketed(name: str) -> list[str]:
    return [part.strip() for part in _BRACKETS.findall(_plain(name))]


def has(pattern: str, name: str) -> bool:
    return re.search(rf"\b({pattern})\b", words(name)) is not None


def is_time(name: str) -> bool:
    known = all(re.fullmatch(f"{_TIME}|{_TIME_QUALIFIER}", word) for word in words(name).split())
    return (has(_TIME, name) and known) or words(name) == "time step time"  # SUMO's


def rules_out_speed(name: str) -> bool:
    return has(_NOT_A_SPEED, name) or is_time(name)


def listed(names: list[str], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name[:60]) for name in names[:most]) + more
