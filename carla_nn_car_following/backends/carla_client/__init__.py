"""The CARLA backend. Its modules import `carla`: call `require_carla` before importing them."""

import importlib
import sys

from ...support.errors import InputError, pip_install

CARLA_VERSION = "0.9.16"


def require_carla() -> None:
    try:
        importlib.import_module("carla")
    except ImportError as error:
        raise InputError(
            f"this needs CARLA's Python client ({error}). Run: {install_command()}. "
            f"It exists for Python 3.10 to 3.12 on x86-64 Linux and Windows; "
            f"this is Python {sys.version.split()[0]}."
        ) from error


def install_command() -> str:
    return pip_install(f"carla=={CARLA_VERSION}")


def is_map_file(town: str) -> bool:
    return town.lower().endswith(".xodr")
