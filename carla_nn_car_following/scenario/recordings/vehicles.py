"""The rows of one vehicle, from a table that holds several."""

import unicodedata
from dataclasses import replace

import numpy as np

from ...support.errors import InputError, unknown
from .columns import label_columns, names_vehicles
from .names import LEAD, has, listed
from .table import Cells, Rows
from .values import seconds

_MOST_SEARCHED = 50  # columns


def one_vehicle(rows: Rows, time: int, wanted: str | None, notes: list[str]) -> Rows:
    """The one that is asked for, or else the one that is named as the lead."""
    labels = label_columns(rows.table.header)
    if wanted:
        rows = _asked_for(rows, labels or _text_columns(rows, time), wanted)
    for at in labels:
        label = _spelt_alike(rows[at])
        if not _tells_apart(label, rows[time]):
            continue
        names = [name for name in dict.fromkeys(label.text) if name]
        leads = [name for name in names if has(LEAD, name)]
        if wanted or len(leads) != 1:
            remedy = "Save each in a file of its own." if wanted else "Pick one with --lead-vehicle."
            raise InputError(
                f"there are several runs or vehicles: {rows[at].name[:60]!r} is {listed(names)}. {remedy}"
            )
        notes.append(f"took {leads[0][:60]!r} of {len(names)} vehicles; --lead-vehicle picks another")
        rows = rows.where([name == leads[0] for name in label.text])
    return rows


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _spelt_alike(label: Cells) -> Cells:
    """'LEAD' and 'lead' are one vehicle, in the spelling that came first."""
    first = {_plain(name): name for name in reversed(dict.fromkeys(label.text))}
    return replace(label, text=[first[_plain(name)] for name in label.text])


def _tells_apart(label: Cells, time: Cells) -> bool:
    """As opposed to counting the rows, or naming the parts of one drive."""
    names = [name for name in label.text if name]
    count = len(set(names))
    if count < 2 or count == len(names):
        return False
    changes = np.array(label.text[1:]) != np.array(label.text[:-1])
    starts_again = (np.diff(seconds(time.text, time.separator)) <= 0) & changes
    take_turns = changes.sum() > max(count, len(names) / 4)
    return names_vehicles(label.name) or bool(starts_again.any() or take_turns)


def _text_columns(rows: Rows, time: int) -> list[int]:
    columns = [at for at in range(len(rows.table.header))[:_MOST_SEARCHED] if at != time]
    return sorted(columns, key=lambda at: not np.isnan(rows[at].numbers()).all())


def _asked_for(rows: Rows, columns: list[int], wanted: str) -> Rows:
    for at in columns:
        if matches := {
            name for name in set(rows[at].text) if _plain(name) in (_plain(wanted), f"{wanted}.0")
        }:
            return rows.where([name in matches for name in rows[at].text])
    if not label_columns(rows.table.header):
        raise InputError(
            f"no column names the vehicle {wanted[:60]!r}. Leave out --lead-vehicle; "
            "if each vehicle has a speed column of its own, pick it with --lead-column."
        )
    names = dict.fromkeys(name[:60] for at in columns for name in rows[at].text if name)
    raise unknown("--lead-vehicle", wanted, list(names)[:20])
