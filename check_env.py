#!/usr/bin/env python3
"""Test the environment: `python check_env.py [--host HOST] [flags]`."""

import sys

from carla_nn_car_following.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["--mode", "check", *sys.argv[1:]]))
