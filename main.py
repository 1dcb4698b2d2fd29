#!/usr/bin/env python3
"""The command line, from a checkout. See `python main.py --help`."""

from carla_nn_car_following.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
