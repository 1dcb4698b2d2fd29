"""What the modes share in telling the user."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..scenario.case import Case

# A mode adds its results here; with --json, this is what standard output gets.
document: dict[str, Any] = {}


def file_name(*parts: object) -> str:
    """Users' names, joined into one that is safe in any folder and shell."""
    return "_".join(re.sub(r"[^\w.-]+", "-", str(part)).strip(".-")[:60] or "unnamed" for part in parts)


def announce(path: Path) -> Path:
    """Say that a file is about to be written, and whether it replaces one."""
    print(f"{'replacing' if path.exists() else 'writing'} {path}")
    return path


def labels(cases: Sequence[Case]) -> list[list[object]]:
    """For each case, whichever of scenario, weather and seed tell it from the others."""
    full = [(case.scenario.name, case.params.weather, f"seed{case.params.seed}") for case in cases]
    varies = [len(set(column)) > 1 for column in zip(*full, strict=True)]
    short: list[list[object]] = [list(compress(label, varies)) for label in full]
    if len({file_name(*label).lower() for label in short}) < len(short):
        return [[*label, number] for number, label in enumerate(short, 1)]
    return short


def run_name(controller: str, case: Case, label: Sequence[object]) -> str:
    return file_name(controller, *dict.fromkeys([case.scenario.name, *label]))


def labelled(path: Path, label: Sequence[object]) -> Path:
    """The file of one run among several."""
    return path.with_name(f"{path.stem}_{file_name(*label)}{path.suffix}") if label else path
