#!/usr/bin/env python3
"""The command line, from a checkout. See `python main.py --help`."""

import sys

if __name__ == "__main__":
    try:
        from carla_nn_car_following.cli.main import main

        raise SystemExit(main())
    except ModuleNotFoundError as error:
        print(f"error: {error}. Use ./main.sh (or main.bat), which installs what it needs.", file=sys.stderr)
        raise SystemExit(2) from None
