"""The failures that a user can mend. Each message names the cause and the remedy."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType

__all__ = ["AccError", "InputError", "SimulatorError"]

INTERRUPTED = 130  # the exit status after Ctrl-C


class AccError(Exception):
    """Shown as one or two lines, never as a traceback."""

    exit_status = 2


class InputError(AccError):
    """A flag, parameter or file is wrong."""


class SimulatorError(AccError):
    """The simulator is unreachable or was lost."""

    exit_status = 3


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest suggested."""
    choices, word = list(known), str(name)[:60]
    nearest = difflib.get_close_matches(word, choices, n=1, cutoff=0.5)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"unknown {kind} {word!r}. {hint}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs the '{extra}' extra ({error}). In the project folder run: pip install '.[{extra}]'"
        ) from error
