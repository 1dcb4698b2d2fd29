"""Find the table in a recording: its separator, its header and the cells of its columns."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ..errors import InputError

__all__ = ["NotARecording", "Table", "read_table"]

MAX_BYTES = 50_000_000
MAX_LINES = 500_000  # six hours at 20 Hz, with room to spare
MAX_CELLS = 5_000_000
MAX_TITLE_LINES = 100
HEAD_CHARACTERS = 100_000
SEPARATORS = "\t;,| "  # the comma and the space come late, since they also occur inside cells
# Remarks (but not a spreadsheet's #DIV/0!), code fences and summary rows.
_NO_DATA = re.compile(r"#(?![A-Z/0]+[!?]?$)|```|(?i:total|sum|mean|average|合计|平均)\b")


class NotARecording(InputError):
    """The file holds something other than one speed trace, as opposed to a damaged one."""


@dataclass(frozen=True)
class Table:
    """The cells stay as text until asked for: a recording has many columns that nobody needs."""

    text: str
    separator: str
    titles: list[list[str]]  # the rows above the header
    header: list[str]
    header_line: int  # 0 if the file starts with its numbers

    def read(self, columns: Iterable[int]) -> tuple[list[int], dict[int, list[str]]]:
        """The line number of each data row, and the cells of these columns."""
        width, lines = len(self.header), []
        cells: dict[int, list[str]] = {column: [] for column in columns}
        appends = [(column, kept.append) for column, kept in cells.items()]
        for line, row in _rows(self.text, self.separator, skip=self.header_line, strict=True):
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"line {line} has {len(row)} cells, but the header has {width}. "
                        "Remove the extra cells; with decimal commas, separate the cells by semicolons."
                    )
                row += [""] * (width - len(row))
            if _NO_DATA.match(row[0]) or row == self.header:
                continue
            lines.append(line)
            for column, append in appends:
                append(row[column].strip())
        return lines, cells

    def ends(self) -> "Table":
        """The first and last rows alone, on their own lines: a quick look at a large table."""
        lines = self.text.rstrip().split("\n")
        middle = slice(self.header_line + 10, -10)
        lines[middle] = [""] * len(lines[middle])
        return replace(self, text="\n".join(lines))


def read_table(path: Path, is_header: Callable[[list[str]], bool], is_units: Callable[[str], bool]) -> Table:
    """The header is the first row that `is_header`; a row of units below it becomes part of it."""
    text = _read_text(path)
    if not text.strip():
        raise InputError("the file is empty.")
    table = _with_header(text, is_header, is_units) or _without_header(text)
    if table is None:
        raise NotARecording(
            f"found no header with a time and a speed column in the first {MAX_TITLE_LINES} lines. "
            "Name them as in 'time_s,speed_mps', or name the speed column with --lead-column."
        )
    lines = text.count("\n")
    if max(text.count(table.separator), lines * len(table.header)) > MAX_CELLS:
        raise InputError(f"the table has over {MAX_CELLS:,} cells. Keep only the columns of time and speed.")
    return table


def _read_text(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError("this is a folder. Name one file in it." if path.is_dir() else "no such file.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"the file is over {MAX_BYTES // 10**6} MB. Cut it, or drop unused columns.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("this is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}.") from error
    if text.count("\n") > MAX_LINES:
        raise InputError(f"the file has over {MAX_LINES:,} lines. Cut it, or thin it to 20 rows a second.")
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


def _with_header(
    text: str, is_header: Callable[[list[str]], bool], is_units: Callable[[str], bool]
) -> Table | None:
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
        if any(cell == "-" or is_units(cell) for cell in below) and not _is_data(below):
            line, header = rows[at + 1][0], _with_units(header, below, is_units)
        if is_header(header):  # still, now that it has its units
            return Table(text, separator, [row for _, row in rows[:at]], header, line)
    return None


def _with_units(header: list[str], units: list[str], is_units: Callable[[str], bool]) -> list[str]:
    pairs = zip(header, units + [""] * len(header), strict=False)
    return [f"{name} [{unit.strip('[]()')}]" if is_units(unit) else name for name, unit in pairs]


def _without_header(text: str) -> Table | None:
    """Two bare columns of numbers can only be time and speed."""
    for separator in SEPARATORS:
        rows = [row for _, row in _head(text, separator) if not _NO_DATA.match(row[0])][:5]
        if rows and all(len(row) == 2 and _is_data(row[:1]) and _is_data(row[1:]) for row in rows):
            return Table(text, separator, [], ["time", "speed"], 0)
    return None
