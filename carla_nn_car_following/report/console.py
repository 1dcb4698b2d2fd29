"""Fits tables into the width of a terminal. A table stays Markdown, and loses no cell."""

from collections.abc import Sequence

from ..evaluation.columns import readable
from ..evaluation.runs import Row
from ..support.grouping import group_by
from ..support.terminal import WIDTH, filled, listed
from .table import markdown_table, markdown_width, text_lines

Column = Sequence[str]  # its heading, then its cells


def console_table(rows: Sequence[Row], minor: Sequence[str] = ()) -> str:
    """The rows as one table if they fit, and otherwise as several.

    Before it is split, the columns with the keys in `minor` are left out, in that order. A note names them.
    """
    whole = kept = _columns(rows)
    for key in [key for key in minor if any(key in row for row in rows)]:
        if _in_one_table(kept):
            break
        rows = [row | {key: None} for row in rows]
        kept = _columns(rows)
    parts = _in_several_tables(kept)
    if left_out := [column[0] for column in whole if column not in kept]:
        parts.append(listed("Not shown (--columns chooses the metrics)", left_out))
    return "\n\n".join(filter(None, parts))


def _columns(rows: Sequence[Row]) -> list[Column]:
    return _without_empty(list(zip(*text_lines(readable(rows)), strict=True)))


def _without_empty(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if set(column[1:]) != {"-"}]


def _in_one_table(columns: Sequence[Column]) -> list[str]:
    """Sentences for what the rows have in common, and the table, upright or transposed. Empty if too wide."""
    for figures_too in (False, True):
        said, rest = _said_once(columns, figures_too)
        if markdown_width(rest) <= WIDTH:
            return [said, markdown_table(list(zip(*rest, strict=True)))]
        if _are_distinct(rest[:1]) and markdown_width(list(zip(*rest, strict=True))) <= WIDTH:
            return [said, markdown_table(rest)]
    return []


def _in_several_tables(columns: Sequence[Column]) -> list[str]:
    if parts := _in_one_table(columns):
        return parts
    said, rest = _said_once(columns, figures_too=True, where="the tables below")
    groups = _rows_by_cell(rest[0]).values()
    if len(groups) > 1 and min(map(len, groups)) > 1:  # such as one table for each controller
        tables = [[[column[row] for row in (0, *group)] for column in rest] for group in groups]
        return [said, *(part for each in tables for part in _in_several_tables(_without_empty(each)))]
    return [said, *_split(rest)]


def _split(columns: Sequence[Column]) -> list[str]:
    """Each part starts with the columns that tell the rows apart. If those leave no room, rows are listed."""
    count = next((n for n in range(1, len(columns)) if _are_distinct(columns[:n])), 1)
    count = max(count, next((n for n, column in enumerate(columns[:2], 1) if _is_words(column)), 0))  # a name
    labels, others = columns[:count], columns[count:]
    if not others or any(markdown_width([*labels, column]) > WIDTH for column in others):
        return [
            "\n".join(filled(f"- {column[0]}: {column[row]}", "  ", break_words=True) for column in columns)
            for row in range(1, len(columns[0]))
        ]
    parts = [[*labels]]
    for column in others:
        if markdown_width([*parts[-1], column]) > WIDTH:
            parts.append([*labels])
        parts[-1].append(column)
    return [markdown_table(list(zip(*part, strict=True))) for part in parts]


def _said_once(
    columns: Sequence[Column], figures_too: bool, where: str = "this table"
) -> tuple[str, list[Column]]:
    """Takes out the columns that are constant, or that follow from the first one. They become sentences."""
    varying = [column for column in columns if len(set(column[1:])) > 1]
    if not varying:
        return "", list(columns)
    first, groups = varying[0], _rows_by_cell(varying[0])
    movable = [column for column in columns if column is not first and (figures_too or _is_words(column))]
    constant = [column for column in movable if column not in varying]
    dependent = [
        column
        for column in movable
        if column in varying and _is_words(column) and min(map(len, groups.values())) > 1
        if all(len({column[row] for row in group}) == 1 for group in groups.values())
    ]
    lines = [_sentence(f"In {where}", constant, 1)] if constant else []
    lines += [
        _sentence(f"For {first[0]} {name}", dependent, row) for name, (row, *_) in groups.items() if dependent
    ]
    return "\n".join(lines), [column for column in columns if column not in (*constant, *dependent)]


def _sentence(start: str, columns: Sequence[Column], row: int) -> str:
    return listed(start, [f"{column[0]} = {column[row]}" for column in columns])


def _is_words(column: Column) -> bool:
    return any(map(str.isalpha, "".join(column[1:])))


def _rows_by_cell(column: Column) -> dict[str, list[int]]:
    return group_by(range(1, len(column)), column.__getitem__)


def _are_distinct(columns: Sequence[Column]) -> bool:
    _, *rows = zip(*columns, strict=True)
    return len(set(rows)) == len(rows)
