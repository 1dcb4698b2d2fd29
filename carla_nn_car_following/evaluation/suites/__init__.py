"""The tests by which ACCs are judged. Each module holds one suite, as its `SUITE`."""

import importlib
from pathlib import Path

from ...config import SUITES
from ...support.errors import unknown
from .suite import Suite


def load_suite(name: str) -> Suite:
    """By its name, or from an OpenSCENARIO parameter distribution or a folder of them."""
    if name.lower() in SUITES:
        return importlib.import_module(f".{name.lower()}", __name__).SUITE
    if not (name.lower().endswith(".xosc") or Path(name).is_dir()):
        raise unknown("suite", name, SUITES)
    from .distribution import suite_of

    return suite_of(Path(name))
