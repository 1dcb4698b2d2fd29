"""Named columns of numbers in SI units, from a log as it was saved."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...support.errors import InputError
from .names import bracketed, is_time, named, words
from .samples import read_times
from .table import as_text, find_table, read_bytes
from .units import LENGTH_UNIT, SPEED_UNITS, is_speed_unit, length_unit, speed_unit, time_unit

_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def read_numeric(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """NaN stands for an empty cell, and an optional column without any value is left out.

    The rows are sorted by `t`, in seconds on the file's own clock, so that two logs of one drive agree.
    The column `line` says where each row stood.
    """
    try:
        return _read(path, required, optional)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read(path: Path, required: Sequence[str], optional: Sequence[str]) -> dict[str, np.ndarray]:
    def is_header(row: list[str]) -> bool:
        """It may lack one of many columns, which the message then names."""
        return sum(bool(_find(row, name)) for name in required) >= max(len(required) - 1, 2)

    table = find_table(as_text(read_bytes(path)), is_header)
    if table is None or not table.header_line:
        raise InputError(f"found no header with the columns {', '.join(required)}.")
    places = {name: found for name in (*required, *optional) if (found := _find(table.header, name))}
    if absent := [name for name in required if name not in places]:
        raise InputError(f"there is no column {absent[0]!r}. It needs {', '.join(required)}.")
    if twice := [name for name, found in places.items() if len(found) > 1]:
        raise InputError(f"several columns answer to {twice[0]!r}. Give each a name of its own.")
    rows = table.rows()
    if not rows.lines:
        raise InputError("there are no rows below the header.")
    columns = {"line": np.array(rows.lines)}
    for name, (at,) in places.items():
        cells = rows[at]
        cells = replace(cells, text=[_TRUTHS.get(cell.lower(), cell) for cell in cells.text])
        if name == "t":
            start, t = read_times(cells, time_unit(cells.name), [])
            columns[name] = start + t
            continue
        values, written = cells.numbers() * _in_si(cells.name), cells.written()
        cells.refuse_any(written & np.isnan(values), "is not a number. Write it like 12.5.")
        if name in required or written.any():
            columns[name] = values
    order = np.argsort(columns["t"], kind="stable")
    return {name: values[order] for name, values in columns.items()}


def _find(header: list[str], name: str) -> list[int]:
    return named(header, name) or [at for at, each in enumerate(header) if name == "t" and is_time(each)][:1]


def _in_si(name: str) -> float:
    unit = "".join(bracketed(name)[-1:])
    if re.fullmatch(r"(°|deg(rees?)?)(/s(ec)?)?", unit.lower()):
        return math.radians(1)
    if re.fullmatch(r"rad( s| sec)?|m s 2|", words(unit)):
        return 1.0
    if is_speed_unit(unit):
        return SPEED_UNITS[speed_unit(unit) or "m/s"]
    if re.fullmatch(LENGTH_UNIT, words(unit)):
        return length_unit(unit) or 1.0
    raise InputError(f"the unit of {name[:60]!r} is not one that we know. Convert the column to SI units.")
