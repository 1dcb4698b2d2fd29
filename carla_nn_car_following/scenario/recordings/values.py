"""Turn a recording's cells into numbers and seconds. A cell that is neither becomes NaN."""

import math
import re
import unicodedata
from datetime import date
from functools import lru_cache

import numpy as np

DAY = 86_400.0  # s
_MISSING = {"", "-", "--", "---", "–", "—", "?", "nan", "-nan", "na", "n/a", "#n/a", "null", "none"}
_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_THOUSANDS_SPACE = re.compile(r"(?<=\d) (?=\d{3}\b)")
_CLOCK = re.compile(
    r"(?:[a-z]{3},? )?(?:(?:(\d{4}[-/]\d\d?[-/]\d\d?)|\d\d?[-/. ](?:\d\d?|[^\W\d]{3,9})[-/. ]{1,2}\d{2,4}"
    r"|[a-z]{3,9} \d\d?(?:,? \d{4})?),?[T ] *)?"
    r"(?:(\d{1,2}):)?(\d{1,3}):([0-5]\d(?:[.,]\d{1,9})?) ?([AP]M)? ?"
    r"(?:Z|UTC|GMT|[A-Z]{1,3}T)? ?(?:([-+])(\d\d):?(\d\d)?)?(?: \d{4})?",
    re.IGNORECASE,
)


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def seconds(cells: list[str], separator: str) -> np.ndarray:
    """Of a column of times, be they numbers or clock times."""
    return clock_seconds(cells) if cells and ":" in cells[0] else numbers(cells, separator)


def numbers(cells: list[str], separator: str) -> np.ndarray:
    """The column decides as a whole whether its commas are decimal marks or group thousands."""
    column = "".join(cells)
    if not column.isascii() or " " in column:
        cells = [_THOUSANDS_SPACE.sub("", unicodedata.normalize("NFKC", c)).replace("−", "-") for c in cells]
        column = "".join(cells)
    if "," in column:
        if (separator == "," or "." in column) and _groups_thousands(",", cells):
            if "." not in column:  # "1,500" between commas may be either
                return np.array([math.nan if "," in cell else _number(cell) for cell in cells])
            cells = [cell.replace(",", "") for cell in cells]
        elif _groups_thousands(".", cells):
            cells = [cell.replace(".", "").replace(",", ".") for cell in cells]
        else:
            cells = [cell.replace(",", ".") for cell in cells]
    values = np.fromiter(map(_number, cells), float, len(cells))
    return np.where(np.abs(values) < 1e30, values, np.nan)


def _groups_thousands(mark: str, cells: list[str]) -> bool:
    return all(_GROUPED[mark].fullmatch(cell) for cell in cells if mark in cell)


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def clock_seconds(cells: list[str]) -> np.ndarray:
    """Seconds since the first of these clock times or timestamps. A bare clock may pass midnight."""
    days, seconds = np.array([_day_and_seconds(cell) for cell in cells]).T
    if not days.any():
        days[1:] = np.cumsum(np.diff(seconds) < -0.75 * DAY)
    return (days - days[0]) * DAY + seconds


def _day_and_seconds(cell: str) -> tuple[float, float]:
    match = _CLOCK.fullmatch(cell := " ".join(cell.split()))
    if match is None:
        return 0, math.nan
    day, hour, minute, second, half, sign, zone_hours, zone_minutes = match.groups()
    if hour is None and (half or " " in cell or day):  # a time of day that has lost its seconds
        return 0, math.nan
    hours = int(hour or 0)
    if half:
        hours = hours % 12 + 12 * (half.upper() == "PM")
    minutes = 60 * hours + int(minute)
    if sign:
        minutes -= int(sign + "1") * (60 * int(zone_hours) + int(zone_minutes or 0))
    try:
        return _day_number(day) if day else 0, 60 * minutes + float(second.replace(",", "."))
    except ValueError:
        return 0, math.nan


@lru_cache(maxsize=8)
def _day_number(day: str) -> int:
    return date(*map(int, re.split("[-/]", day))).toordinal()
