"""Finds the table in a text file, and converts its cells to numbers or times. A bad cell becomes NaN."""

import csv
import gzip
import io
import math
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from itertools import compress, islice
from pathlib import Path
from statistics import median_high
from typing import NoReturn

import numpy as np

from ...support.errors import InputError
from .names import is_unit

MAX_FILE_BYTES = 50_000_000
MAX_LINES = 500_000  # six hours at 20 Hz, with room to spare
MAX_TABLE_CELLS = 5_000_000
MAX_TITLE_LINES = 100
HEAD_CHARACTERS = 100_000
SEPARATORS = "\t;,| "  # the comma and the space come late, since they also occur inside cells
# Remarks (but not a spreadsheet's #DIV/0!), code fences and summary rows.
_NO_DATA = re.compile(r"#(?![A-Z/0]+[!?]?$)|```|(?i:total|sum|mean|average|合计|平均)\b")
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


class NotARecording(InputError):
    """The file holds something other than a drive, as opposed to a drive that we cannot play."""


@dataclass(frozen=True)
class Table:
    """A table as text. Only the columns that are used get converted to numbers."""

    text: str
    separator: str
    titles: list[list[str]]  # the rows above the header
    header: list[str]
    header_line: int  # 0 if the text starts with its numbers
    row_name: str = "line"  # what a message calls a row

    def rows(self) -> "TableRows":
        found = list(self._data())
        return TableRows(self, [line for line, _ in found], [row for _, row in found])

    def first_cells(self, column: int) -> list[str]:
        return [row[column].strip() for _, row in islice(self._data(), MAX_TITLE_LINES)]

    def ends(self) -> "Table":
        """Only the first and the last rows, with their line numbers. It is quick for a large table."""
        lines = self.text.rstrip().split("\n")
        middle = slice(self.header_line + 10, -10)
        lines[middle] = [""] * len(lines[middle])
        return replace(self, text="\n".join(lines))

    def _data(self) -> Iterator[tuple[int, list[str]]]:
        width = len(self.header)
        for line, row in _rows(self.text, self.separator, skip=self.header_line, strict=True):
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"line {line} has {len(row)} cells, but the header has {width}. "
                        "Remove the extra cells; with decimal commas, separate the cells by semicolons."
                    )
                row += [""] * (width - len(row))
            if not (_NO_DATA.match(row[0]) or row == self.header):
                yield line, row


@dataclass(frozen=True)
class Column:
    """The cells of one column, as text."""

    name: str
    text: list[str]
    lines: list[int]
    separator: str
    row_name: str

    def numbers(self) -> np.ndarray:
        return _numbers(self.text, self.separator)

    def checked_numbers(self, reason: str) -> np.ndarray:
        """Refuses a cell that is neither empty nor a number."""
        values = self.numbers()
        self.refuse_any(self.filled() & np.isnan(values), reason)
        return values

    def seconds(self) -> np.ndarray:
        return seconds(self.text, self.separator)

    def filled(self) -> np.ndarray:
        return ~np.fromiter(map(is_missing, self.text), bool, len(self.text))

    def place(self, row: int) -> str:
        return f"{self.row_name} {self.lines[row]}"

    def refuse(self, row: int, reason: str) -> NoReturn:
        raise InputError(f"{self.place(row)}: {self.name[:60]} {self.text[row][:40]!r} {reason}")

    def refuse_any(self, bad: np.ndarray, reason: str) -> None:
        if bad.any():
            self.refuse(int(bad.argmax()), reason)


@dataclass(frozen=True)
class TableRows:
    """Some rows of a table. Indexing gives a column."""

    table: Table
    lines: list[int]
    cells: list[list[str]]

    def __getitem__(self, column: int) -> Column:
        table, text = self.table, [row[column].strip() for row in self.cells]
        return Column(table.header[column], text, self.lines, table.separator, table.row_name)

    def where(self, kept: Sequence[bool] | np.ndarray) -> "TableRows":
        return TableRows(self.table, list(compress(self.lines, kept)), list(compress(self.cells, kept)))


def find_table(text: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The header is the first row that `is_header`; a row of units below it becomes part of it."""
    table = _with_header(text, is_header) or _without_header(text)
    if table and max(text.count(table.separator), text.count("\n") * len(table.header)) > MAX_TABLE_CELLS:
        raise InputError(
            f"the table has over {MAX_TABLE_CELLS:,} cells. Keep only the columns that are needed."
        )
    return table


def is_time_series(text: str) -> bool:
    """Whether it has the shape of a log, whatever its header says: a rising column beside other numbers."""
    for separator in SEPARATORS:
        rows = [row for _, row in _head(text, separator)]
        data = [row for row in rows if any(map(_is_number, row))]
        width = median_high([len(row) for row in data] or [0])
        data = [row for row in data if len(row) == width]
        if len(data) < 2:
            continue
        columns = [list(cells) for cells in zip(*data, strict=True)]
        values = [seconds(cells, separator) for cells in columns]
        numeric = [each[~np.isnan(each)] for each in values if np.isnan(each).mean() <= 0.5]
        rises = any((np.diff(each) >= 0).all() and each[-1] > each[0] for each in numeric)
        # A list that names each row is not a log. Nor is a look-up table, whose header holds numbers.
        is_index = any(len(set(cells)) == len(cells) and not _is_data(cells) for cells in columns)
        is_lookup = data[0] is rows[0] and not _is_data(data[0][:1]) and _is_data(data[1][:1])
        if rises and len(numeric) > 1 and not is_index and not is_lookup:
            return True
    return False


def read_bytes(path: Path) -> bytes:
    """Unpacks a .gz file. It stops reading just past the size limit."""
    try:
        if not path.is_file():
            raise InputError("this is a folder. Name one file in it." if path.is_dir() else "no such file.")
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            return stream.read(MAX_FILE_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"cannot unpack the file ({error}). Copy or pack it again.") from error
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}.") from error


def check_file_size(data: bytes) -> None:
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"the file is over {MAX_FILE_BYTES // 10**6} MB. Cut it, or drop unused columns.")


def decode_text(data: bytes) -> str:
    check_file_size(data)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError("this is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    if text.count("\n") > MAX_LINES:
        raise InputError(f"the file has over {MAX_LINES:,} lines. Cut it, or thin it to 20 rows a second.")
    if not text.strip():
        raise InputError("the file is empty.")
    return text


def _rows(text: str, separator: str, skip: int = 0, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its last line."""
    lines: Iterator[str] = islice(io.StringIO(text), skip, None)
    if separator == " ":
        lines = map(str.strip, lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    done = 0
    try:
        for row in reader:
            done = reader.line_num
            if "".join(row).strip():
                yield skip + done, row
    except csv.Error as error:
        raise InputError(f"line {skip + done + 1} is not valid CSV ({error}). Check its quotes.") from error


def _head(text: str, separator: str) -> list[tuple[int, list[str]]]:
    rows = islice(_rows(text[:HEAD_CHARACTERS], separator), MAX_TITLE_LINES)
    return [(line, [cell.strip() for cell in row]) for line, row in rows]


def _is_data(row: list[str]) -> bool:
    return any(cell.lstrip("+-.")[:1].isdigit() for cell in row)


def _is_number(cell: str) -> bool:
    """A unit such as 1/min or 0.1 km/h is not a number."""
    return _is_data([cell]) and not re.search(r"[^\W\d]{2}|/[^\W\d]", cell)


def _with_header(text: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    for separator in SEPARATORS:
        rows = _head(text, separator)
        found = [at for at, (_, row) in enumerate(rows) if is_header(row)]
        if not found:
            continue
        # A title may also speak of time and speed: the header is the last such row before the numbers.
        data = next((at for at in range(found[0] + 1, len(rows)) if _is_data(rows[at][1])), len(rows))
        at = max(at for at in found if at < data)
        line, header = rows[at]
        if separator == " ":  # "# t (s) v (km/h)" names two columns
            header = re.findall(r"[^\s#]+(?: [(\[]\S+)?", " ".join(header))
        below = rows[at + 1][1] if at + 1 < len(rows) else []
        if any(cell == "-" or is_unit(cell) for cell in below) and not any(map(_is_number, below)):
            line, header = rows[at + 1][0], _with_units(header, below)
        if is_header(header):  # the units may show that it is not one
            return Table(text, separator, [row for _, row in rows[:at]], header, line)
    return None


def _with_units(header: list[str], units: list[str]) -> list[str]:
    pairs = zip(header, units + [""] * len(header), strict=False)
    return [name if is_missing(unit) else f"{name} [{unit.strip('[]()')}]" for name, unit in pairs]


def _without_header(text: str) -> Table | None:
    """Two bare columns of numbers can only be time and speed."""
    for separator in SEPARATORS:
        rows = [row for _, row in _head(text, separator) if not _NO_DATA.match(row[0])][:5]
        numeric = (_is_data([cell]) or is_missing(cell) for row in rows for cell in row)
        if rows and all(len(row) == 2 and _is_data(row) for row in rows) and all(numeric):
            return Table(text, separator, [], ["time", "speed"], 0)
    return None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def seconds(cells: list[str], separator: str) -> np.ndarray:
    """The cells may be numbers or clock times."""
    return _clock_seconds(cells) if cells and ":" in cells[0] else _numbers(cells, separator)


def _numbers(cells: list[str], separator: str) -> np.ndarray:
    """All cells together decide whether a comma is a decimal mark or a thousands separator."""
    column = "".join(cells)
    if not column.isascii() or " " in column:
        cells = [_THOUSANDS_SPACE.sub("", unicodedata.normalize("NFKC", c)).replace("−", "-") for c in cells]
        column = "".join(cells)
    if "," in column:
        if (separator == "," or "." in column) and _groups_thousands(",", cells):
            if "." not in column:  # "1,500" in a comma-separated file is ambiguous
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


def _clock_seconds(cells: list[str]) -> np.ndarray:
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
