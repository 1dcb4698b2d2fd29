"""Plain-text tables. They are valid Markdown, so that they can be pasted into a write-up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import east_asian_width


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if 0 < abs(value) < 0.1 else f"{value:.2f}"
    return " ".join(str(value).split()).replace("|", "\\|")


def format_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """The keys are the headings."""
    headings = list(dict.fromkeys(key for row in rows for key in row))
    lines = [headings, *([cell(row.get(key)) for key in headings] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(_padded, line, widths)) + " |" for line in lines)


def _width(text: str) -> int:
    """A Chinese character takes two columns of a terminal."""
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))
