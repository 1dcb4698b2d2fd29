"""Asks a server to load a town or a road. `loading` runs this file as a process of its own.

During that call CARLA's client renews its subscription to the world's state. If a state arrives at that
moment, the client frees memory that it still uses, and its process crashes or hangs. The server loads anyway.
"""

import json
import sys

import carla


def ask(host: str, port: int, timeout: float, town: str, wall_height: float | None) -> None:
    """With a `wall_height`, `town` is OpenDRIVE text. Without, it is a name."""
    client = carla.Client(host, port)
    client.set_timeout(timeout)
    if wall_height is None:
        client.load_world(town, reset_settings=False)
    else:
        how = carla.OpendriveGenerationParameters()
        how.wall_height, how.enable_pedestrian_navigation = wall_height, False
        client.generate_opendrive_world(town, how, reset_settings=False)


if __name__ == "__main__":
    try:
        ask(*json.load(sys.stdin))
    except RuntimeError as refusal:
        sys.exit(str(refusal))
