"""An adaptive cruise control made of three small NumPy networks."""

# ruff: noqa: F405 - `__getattr__` provides the names of the API
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .support.errors import AccError, InputError, SimulatorError

if TYPE_CHECKING:
    from .api import *  # noqa: F403

__version__ = "0.3.0"
__all__ = [
    "AccError",
    "Evaluation",
    "Findings",
    "InputError",
    "Net",
    "Now",
    "Result",
    "Seen",
    "SimulatorError",
    "analyze",
    "calibrate",
    "collect",
    "evaluate",
    "export",
    "falsify",
    "load_scenario",
    "replay",
    "run",
    "train",
    "verify",
]


def __getattr__(name: str) -> Any:
    """The API is imported on first use: --help must not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".api", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
