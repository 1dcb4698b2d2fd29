"""The failures that a user can fix. Each message names the cause and the remedy."""

import difflib
import importlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

INTERRUPTED = 130  # the exit status after Ctrl-C
_MIN_SIMILARITY = 0.75  # share of matching letters: one wrong letter in a word of four
_MAX_CHOICES_SHOWN = 30


class AccError(Exception):
    """Shown as one or two lines, never as a traceback."""

    exit_status = 2


class InputError(AccError):
    """A flag, parameter or file is wrong."""


class SimulatorError(AccError):
    """The simulator is unreachable or was lost."""

    exit_status = 3


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with a close one suggested."""
    choices, word = list(known), str(name)[:60]
    by_letters = {_letters(choice): choice for choice in choices}
    if nearest := difflib.get_close_matches(_letters(word), by_letters, n=1, cutoff=_MIN_SIMILARITY):
        hint = f"Did you mean '{by_letters[nearest[0]]}'?"
    elif len(choices) > _MAX_CHOICES_SHOWN:
        hint = f"There are {len(choices)}, such as {', '.join(choices[:3])}; docs/reference.md lists ours."
    else:
        hint = f"Choose from: {', '.join(filter(None, choices))}."
    return InputError(f"unknown {kind} {word!r}. {hint}")


def _letters(name: str) -> str:
    """The name without leading dashes, which would make any two flags look similar."""
    return name.lower().strip("-").replace("-", "_")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        command = pip_install(f"'.[{extra}]'")
        raise InputError(
            f"this needs the '{extra}' extra ({error}). In the project folder run: {command}"
        ) from error


def pip_install(what: str) -> str:
    """The pip command. ROS uses the system's Python, for which Ubuntu 24.04 needs an extra flag."""
    managed = (
        sys.prefix == sys.base_prefix and Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists()
    )
    return (
        f"python3 -m pip install --user --break-system-packages {what}" if managed else f"pip install {what}"
    )


@contextmanager
def error_prefix(where: object) -> Iterator[None]:
    """Puts a place, such as a file's path, before the message of an InputError in the block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{where}: {error}") from error
