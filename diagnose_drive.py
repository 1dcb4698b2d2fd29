#!/usr/bin/env python3
"""Try each of CARLA's spawn points at full throttle: `python diagnose_drive.py --host HOST [flags]`."""

import sys

from carla_nn_car_following.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["--mode", "diagnose", *sys.argv[1:]]))
