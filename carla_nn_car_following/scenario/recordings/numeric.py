"""Named columns of numbers in SI units, from a log as it was saved."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...support.errors import InputError, unknown
from .columns import Wanted, has_time, is_speed, named, stated_time_unit, time_column_of
from .names import LEAD, WHEEL, bracketed, has, listed
from .samples import read_times
from .table import as_text, find_table, read_bytes
from .units import QUANTITIES, hints_at_unit, speed_unit, split_unit

_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_QUANTITY_OF = {"x|y": "length", "speed|v_rel": "speed", "yaw_rate.*": "turn rate"}


@dataclass(frozen=True)
class Numeric:
    """The rows are sorted by `t`, in seconds on the file's own clock, so that two logs of one drive agree.

    NaN stands for an empty cell, and an optional column without any value is left out.
    """

    columns: dict[str, np.ndarray]  # `line` says where each row stood
    stated_units: dict[str, float]  # in SI. A column without one is taken as it is written.


def read_numeric(
    path: Path, required: Sequence[str], optional: Sequence[str], wanted: Wanted, own_names: Mapping[str, str]
) -> Numeric:
    """The time and these columns. `own_names` has the file's name for a column, perhaps with a unit."""
    try:
        return _read(path, required, optional, wanted, own_names)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read(
    path: Path, required: Sequence[str], optional: Sequence[str], wanted: Wanted, own_names: Mapping[str, str]
) -> Numeric:
    text = as_text(read_bytes(path))

    def is_header(row: list[str]) -> bool:
        """It may lack columns, which the message then names."""
        return len(row) > 1 and has_time(row, wanted.time_column)

    table = find_table(text, is_header)
    if table is None or not table.header_line:
        raise InputError(
            f"found no header with the columns t, {', '.join(required)}. "
            "Give other names with --time-column and --log-columns."
        )
    time = time_column_of(table, wanted.time_column)
    places = {name: _find(table.header, name, own_names.get(name)) for name in (*required, *optional)}
    if absent := [name for name in required if places[name] is None]:
        raise InputError(
            f"there is no column {absent[0]!r} among {listed(table.header)}. "
            f"Name it with --log-columns {absent[0]}=NAME."
        )
    rows = table.rows()
    if not rows.lines:
        raise InputError("there are no rows below the header.")
    start, t = read_times(rows[time], stated_time_unit(table, time) or wanted.time_unit, [])
    columns, units = {"line": np.array(rows.lines), "t": start + t}, {}
    for name, at in places.items():
        if at is None:
            continue
        cells = rows[at]
        cells = replace(cells, text=[_TRUTHS.get(cell.lower(), cell) for cell in cells.text])
        if unit := _unit(name, cells.name, own_names.get(name, "")):
            units[name] = unit
        values, written = cells.numbers() * (unit or 1.0), cells.written()
        cells.refuse_any(written & np.isnan(values), "is not a number. Write it like 12.5.")
        if name in required or written.any():
            columns[name] = values
    order = np.argsort(columns["t"], kind="stable")
    return Numeric({name: values[order] for name, values in columns.items()}, units)


def _find(header: list[str], name: str, own_name: str | None) -> int | None:
    found = named(header, own_name or name)
    if own_name and not found:
        raise unknown("column in --log-columns", own_name, [each[:60] for each in header[:20]])
    if name == "speed" and not found:
        found = [at for at, each in enumerate(header) if _is_own_speed(each)]
    if len(found) > 1:
        raise InputError(
            f"several columns could be {name!r}: {listed([header[at] for at in found])}. "
            f"Pick one with --log-columns {name}=NAME."
        )
    return found[0] if found else None


def _is_own_speed(name: str) -> bool:
    unknown_unit = hints_at_unit(name) and not speed_unit(name)
    return is_speed(name) and not has(f"{LEAD}|{WHEEL}", name) and not unknown_unit


def _unit(name: str, in_file: str, own_name: str) -> float | None:
    """In SI: the one in the file's header, or else the one that the user put in brackets."""
    quantity = next((kind for names, kind in _QUANTITY_OF.items() if re.fullmatch(names, name)), None)
    for label in (in_file, own_name if bracketed(own_name) else ""):
        if quantity and (unit := split_unit(label)[1]):
            sizes = (size for size, spelt in QUANTITIES[quantity].items() if re.fullmatch(spelt, unit))
            if size := next(sizes, None):
                return size
            raise InputError(
                f"the unit of {label[:60]!r} is not one that we know for a {quantity}. Convert it to SI."
            )
    return None
