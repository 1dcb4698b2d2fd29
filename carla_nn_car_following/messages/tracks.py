"""The tracks, each with the selector's probability that it is an obstacle in our path."""

from __future__ import annotations

import numpy as np

from ..car.vehicle import EGO_LENGTH
from ..perception.tracks import Tracks
from ..signals import Array
from .cloud import point_cloud
from .parts import Message

TRACK_FIELDS = "x", "y", "z", "probability", "confirmed", "speed", "lateral_speed"
TRACK_OFFSETS = {name: 4 * index for index, name in enumerate(TRACK_FIELDS)}
TRACK_HEIGHT = 0.8  # m; the tracker does not estimate a height


def track_places(tracks: Tracks) -> Array:
    """(N, 3) each track's rear bumper in the car's frame. Beyond its end, the path runs straight on."""
    path = tracks.path[0, :, 0] + 1j * tracks.path[0, :, 1].astype(float)
    steps = np.diff(path)
    stations = path[0].real + np.append(0.0, np.cumsum(np.abs(steps)))
    ahead = EGO_LENGTH / 2 + tracks.clearance[0]
    step = np.clip(np.searchsorted(stations, ahead) - 1, 0, len(steps) - 1)
    direction = np.exp(1j * np.angle(steps[step]))
    place = path[step] + direction * (ahead - stations[step] + 1j * tracks.lateral[0])
    return np.column_stack([place.real, place.imag, np.full(len(place), TRACK_HEIGHT)])


def track_cloud(message_header: Message, tracks: Tracks) -> Message:
    """The tracks, each with the selector's probability that it is an obstacle in our path."""
    values = tracks.probability, tracks.confirmed, tracks.speed, tracks.lateral_speed
    table = np.column_stack([track_places(tracks), *(each[0] for each in values)])
    return point_cloud(message_header, TRACK_OFFSETS, table[tracks.probability[0] > 0])
