"""The CARLA backend. Its modules import `carla`: call `require_carla` before importing them."""

import importlib
import sys

from ...support.errors import InputError, pip_install

CARLA_VERSIONS = "0.9.15", "0.9.16"


def require_carla() -> None:
    try:
        importlib.import_module("carla")
    except ImportError as error:
        raise InputError(
            f"this needs CARLA's Python client ({error}). Run: {install_command()}. "
            f"It exists for Python 3.10 to 3.12 on x86-64 Linux and Windows; "
            f"this is Python {sys.version.split()[0]}."
        ) from error


def install_command(version: str | None = None) -> str:
    """For the newest version, unless one is given."""
    command = pip_install(f"carla=={version or CARLA_VERSIONS[-1]}")
    if version == "0.9.15" and sys.version_info >= (3, 11):
        return f"{command} (with Python 3.10, the newest that has this client; see docs/carla.md)"
    # main.sh does not activate its environment, so a bare `pip` would install somewhere else.
    return command if sys.prefix == sys.base_prefix else f"{sys.executable} -m {command}"


def is_map_file(town: str) -> bool:
    return town.lower().endswith(".xodr")
