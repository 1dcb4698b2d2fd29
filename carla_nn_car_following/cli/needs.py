"""Prints the extras that a command line needs, so that main.sh can install them first."""

import sys

from ..config import Params
from ..workflows.options import Options
from .main import HELP_FLAGS, parse


def needed_extras(params: Params, options: Options) -> list[str]:
    named = [*(params.controller or "").split(","), *(options.vary or {}).get("controller", ())]
    controllers = [name.strip().lower() for name in (*named, options.teacher)]
    needed = {
        "carla": params.uses_carla or params.town.lower().endswith(".xodr") or options.mode == "diagnose",
        "mpc": "mpc" in controllers or options.mode == "falsify",
        "falsify": options.mode == "falsify",
        "onnx": (options.mode == "export" and "scenario" not in options.given)
        or any(name.endswith(".onnx") for name in controllers),
        "bag": options.bag,
        "dask": options.scheduler,
    }
    return [extra for extra, wanted in needed.items() if wanted]


if __name__ == "__main__" and not {*HELP_FLAGS, "--version"} & set(sys.argv):
    print(*needed_extras(*parse(sys.argv[1:])))
