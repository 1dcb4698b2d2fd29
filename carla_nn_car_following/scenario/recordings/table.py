"""Find the table in a recording: its separator, its header and the cells of its columns."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice
from pathlib import Path
from statistics import median_high
from typing import NoReturn

import numpy as np

from ...support.errors import InputError
from .units import is_unit
from .values import is_missing, numbers, seconds

MAX_BYTES = 50_000_000
MAX_LINES = 500_000  # six hours at 20 Hz, with room to spare
MAX_CELLS = 5_000_000
MAX_TITLE_LINES = 100
HEAD_CHARACTERS = 100_000
SEPARATORS = "\t;,| "  # the comma and the space come late, since they also occur inside cells
# Remarks (but not a spreadsheet's #DIV/0!), code fences and summary rows.
_NO_DATA = re.compile(r"#(?![A-Z/0]+[!?]?$)|```|(?i:total|sum|mean|average|合计|平均)\b")


class NotARecording(InputError):
    """The file holds something other than a drive, as opposed to a drive that we cannot play."""


@dataclass(frozen=True)
class Table:
    """The cells stay as text until asked for: a recording has many columns that nobody needs."""

    text: str
    separator: str
    titles: list[list[str]]  # the rows above the header
    header: list[str]
    header_line: int  # 0 if the text starts with its numbers
    row_name: str = "line"  # what a message calls a row

    def rows(self) -> "Rows":
        found = list(self._data())
        return Rows(self, [line for line, _ in found], [row for _, row in found])

    def first_cells(self, column: int) -> list[str]:
        return [row[column].strip() for _, row in islice(self._data(), MAX_TITLE_LINES)]

    def ends(self) -> "Table":
        """The first and last rows alone, on their own lines: a quick look at a large table."""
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
class Cells:
    """One column as it was written."""

    name: str
    text: list[str]
    lines: list[int]
    separator: str
    row_name: str

    def numbers(self) -> np.ndarray:
        return numbers(self.text, self.separator)

    def written(self) -> np.ndarray:
        return ~np.fromiter(map(is_missing, self.text), bool, len(self.text))

    def place(self, row: int) -> str:
        return f"{self.row_name} {self.lines[row]}"

    def refuse(self, row: int, reason: str) -> NoReturn:
        raise InputError(f"{self.place(row)}: {self.name[:60]} {self.text[row][:40]!r} {reason}")

    def refuse_any(self, bad: np.ndarray, reason: str) -> None:
        if bad.any():
            self.refuse(int(bad.argmax()), reason)


@dataclass(frozen=True)
class Rows:
    """Some rows of a table. Indexing gives a column."""

    table: Table
    lines: list[int]
    cells: list[list[str]]

    def __getitem__(self, column: int) -> Cells:
        table, text = self.table, [row[column].strip() for row in self.cells]
        return Cells(table.header[column], text, self.lines, table.separator, table.row_name)

    def where(self, kept: Sequence[bool] | np.ndarray) -> "Rows":
        return Rows(self.table, list(compress(self.lines, kept)), list(compress(self.cells, kept)))


def find_table(text: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The header is the first row that `is_header`; a row of units below it becomes part of it."""
    table = _with_header(text, is_header) or _without_header(text)
    if table and max(text.count(table.separator), text.count("\n") * len(table.header)) > MAX_CELLS:
        raise InputError(f"the table has over {MAX_CELLS:,} cells. Keep only the columns that are needed.")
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
        # An index gives each row a name, and a look-up table has numbers for a header.
        is_index = any(len(set(cells)) == len(cells) and not _is_data(cells) for cells in columns)
        is_lookup = data[0] is rows[0] and not _is_data(data[0][:1]) and _is_data(data[1][:1])
        if rises and len(numeric) > 1 and not is_index and not is_lookup:
            return True
    return False


def read_bytes(path: Path) -> bytes:
    """Unpacked, and cut off just past the size limit."""
    try:
        if not path.is_file():
            raise InputError("this is a folder. Name one file in it." if path.is_dir() else "no such file.")
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"cannot unpack the file ({error}). Copy or pack it again.") from error
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}.") from error


def check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise InputError(f"the file is over {MAX_BYTES // 10**6} MB. Cut it, or drop unused columns.")


def as_text(data: bytes) -> str:
    check_size(data)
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
    """A unit such as 1/min or 0.1 km/h is none."""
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
        if is_header(header):  # still, now that it has its units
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
