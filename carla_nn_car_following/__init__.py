"""An adaptive cruise control made of two small NumPy networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import AccError, InputError, SimulatorError

if TYPE_CHECKING:
    from .api import Evaluation, Now, Result, evaluate, load_scenario, run, train

__version__ = "0.1.0"
__all__ = [
    "AccError",
    "Evaluation",
    "InputError",
    "Now",
    "Result",
    "SimulatorError",
    "evaluate",
    "load_scenario",
    "run",
    "train",
]


def __getattr__(name: str) -> Any:
    """The API is imported on first use: --help must not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".api", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
