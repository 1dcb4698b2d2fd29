#!/usr/bin/env python3
"""Compare radar with truth in recorded datasets: `python analyze_dataset.py [FILE.npz or FOLDER] [flags]`."""

import sys

from carla_nn_car_following.cli.main import main

if __name__ == "__main__":
    arguments = sys.argv[1:]
    if arguments and not arguments[0].startswith("-"):
        arguments.insert(0, "--data-dir")
    raise SystemExit(main(["--mode", "analyze", *arguments]))
