"""Tables as Markdown, CSV and LaTeX. The printed ones are Markdown, so that they can be pasted."""

import re
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from ..evaluation.columns import readable
from ..evaluation.runs import Row
from ..support.errors import InputError
from ..support.files import write_csv, write_text
from ..support.terminal import with_fillers
from . import MARK, TABLE_SUFFIXES

# A terminal's escape sequences, other control codes, and the marks that turn the direction of writing.
_CODES = re.compile(
    r"(\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)"
    r"|[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_MARKDOWN = re.compile(r"[|`*~$]|\\(?![^\W_])|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[])|&(?=#?\w+;)")
_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: f"${sign}$" for sign in "<>|"},
    **{sign: f"{{{sign}}}" for sign in "[*"},  # after a row's \\ they would be read as its options
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\textasciitilde{}",
    "²": "$^2$",
    "³": "$^3$",
    "°": r"$^\circ$",
    "±": r"$\pm$",
    "−": "$-$",
}


def printable(text: object) -> str:
    """A user's text on one line, without the codes that a terminal would obey."""
    return " ".join(_CODES.sub("", str(text)).split())


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{round(value, 3) + 0.0:.3f}" if 0 < abs(value) < 0.1 else f"{value + 0.0:.2f}"  # never -0
    if isinstance(value, tuple):
        figure, low, high = map(cell, value)
        return figure if low == high == "-" else f"{figure} [{low}, {high}]"
    return printable(value)


def headings_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def format_table(rows: Sequence[Row]) -> str:
    """One table, however wide. The console gets `console_table`."""
    return markdown_table(text_lines(rows))


def markdown_table(texts: Sequence[Sequence[str]]) -> str:
    """From lines of cells. The first line holds the headings."""
    if not any(texts):
        return ""
    # The headings go in as a row, because tabulate pads real headers. It knows that a Chinese character is
    # two columns wide only with wcwidth, which rosdep lacks. So each gets a filler, which is removed after.
    lines = [[with_fillers(_markdown(text)) for text in line] for line in texts]
    rule, headings, *body = tabulate(lines, tablefmt="github", disable_numparse=True).split("\n")
    return "\n".join([headings, rule, *body]).replace("\0", "")


def markdown_width(columns: Sequence[Sequence[str]]) -> int:
    """Of the table that has these columns of cells."""
    return 1 + sum(3 + max(len(with_fillers(_markdown(text))) for text in {*column}) for column in columns)


def write_table(path: Path, tables: Sequence[Sequence[Row]], notes: Sequence[str] = ()) -> None:
    """In the format that the file's ending names. CSV has all rows under one header, and no notes."""
    suffix, tables, notes = path.suffix.lower(), [rows for rows in tables if rows], [*map(printable, notes)]
    if suffix == ".csv":
        rows = [_with_interval_columns(row) for rows in tables for row in rows]
        headings = headings_of(rows)
        write_csv(path, headings, ([row.get(key) for key in headings] for row in rows))
    elif suffix == ".md":
        parts = f"<!-- {MARK} -->", *map(format_table, map(readable, tables)), *map(_markdown, notes)
        write_text(path, "\n\n".join(parts) + "\n")
    elif suffix == ".tex":
        remarks = "".join(f"% {note}\n" for note in (MARK, *notes))
        write_text(path, remarks + "\n\n".join(map(_latex_table, map(readable, tables))) + "\n")
    else:
        raise InputError(f"cannot write a table as {path.name}. End it in {', '.join(TABLE_SUFFIXES)}.")


def is_text(rows: Sequence[Row], heading: str) -> bool:
    return any(isinstance(row.get(heading), str) for row in rows)


def with_powers(heading: str) -> str:
    """A heading with m/s² for m/s2. Printed headings are ASCII, since old consoles show nothing else."""
    return heading.replace("m/s2", "m/s²").replace("m/s3", "m/s³")


def text_lines(rows: Sequence[Row]) -> list[list[str]]:
    headings = headings_of(rows)
    return [[*map(printable, headings)], *([cell(row.get(key)) for key in headings] for row in rows)]


def _markdown(text: str) -> str:
    return re.sub(r"<(?=[^\s\d=])", "&lt;", _MARKDOWN.sub(r"\\\g<0>", text))


def _with_interval_columns(row: Row) -> Row:
    columns: Row = {}
    for key, value in row.items():
        if isinstance(value, tuple):
            columns.update(zip((key, f"{key} 95% low", f"{key} 95% high"), value, strict=True))
        else:
            columns[key] = printable(value) if isinstance(value, str) else value
    return columns


def _latex_table(rows: Sequence[Row]) -> str:
    """A plain tabular, which needs no package. tabulate's own escapes leave out brackets and powers."""
    headings, *body = text_lines(rows)
    lines = [[*map(with_powers, headings)], *body]
    headings, *body = ([text.translate(str.maketrans(_LATEX)) for text in line] for line in lines)
    sides = ["left" if is_text(rows, key) else "right" for key in headings_of(rows)]
    return tabulate(body, headings, "latex_raw", disable_numparse=True, colalign=sides)
