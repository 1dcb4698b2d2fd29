"""Names for the files that a job writes."""

import re
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from ..scenario.case import Case
from ..support.files import shortened

MAX_PART_BYTES, MAX_NAME_BYTES = 60, 180  # a file system takes 255, and a scratch file's name is longer


def file_name(*parts: object) -> str:
    """Users' names, joined into one that is safe in any folder and shell."""
    safe = (re.sub(r"[^\w.-]+", "-", str(part)).strip(".-") or "unnamed" for part in parts)
    return shortened("_".join(shortened(part, MAX_PART_BYTES) for part in safe), MAX_NAME_BYTES)


def labels(cases: Sequence[Case]) -> list[list[object]]:
    """For each case, its scenario, weather and seed, as far as these differ between the cases."""
    full = [(case.scenario.name, case.params.weather, f"seed{case.params.seed}") for case in cases]
    varies = [len(set(column)) > 1 for column in zip(*full, strict=True)]
    return told_apart([list(compress(label, varies)) for label in full])


def told_apart(names: Sequence[Sequence[object]]) -> list[list[object]]:
    """The names, each with a number added if any two would give the same file name."""
    if len({file_name(*name).lower() for name in names}) == len(names):
        return list(map(list, names))
    return [[*name, number] for number, name in enumerate(names, 1)]


def labelled(path: Path, label: Sequence[object]) -> Path:
    """The file of one run among several."""
    if not label:
        return path
    return path.with_name(shortened(f"{path.stem}_{file_name(*label)}", MAX_NAME_BYTES) + path.suffix)
