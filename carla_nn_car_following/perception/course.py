"""Where the car will really be. A driver who aims ahead cuts into a tight bend, and swings wide after it."""

from __future__ import annotations

import numpy as np

from ..car.driver_models import aiming_distance
from ..signals import LANE_STATIONS, Array
from .path import Path
from .tracker import Tracker

STEP, STEPS = 3.0, 9  # m
REACH = STEP * STEPS
_BENT = 2.0, 0.25  # m that the lane lies to the side, at REACH and here. With less, the car keeps to it.
CAUTION = 0.05  # more for each m ahead: the lane's points round off a bend, and the car's corners swing out
_NEAR = 2.5  # m from the path, beyond which nothing is met
_ALONGSIDE = np.array([[2.0], [7.0]])  # m more to drive, until we are beside a body's rear and its front
_AT_REACH = int(np.searchsorted(LANE_STATIONS, REACH))


def from_our_course(tracker: Tracker, at: tuple[Array, ...], cues: dict[str, Array]) -> dict[str, Array]:
    """What stands beside the lane is nearer than its cues say where the car will stray towards it."""
    path, table, edge = tracker.path, tracker.table, cues["near_edge"]
    bent: Array = np.asarray((np.abs(path.points[:, [_AT_REACH, 0], 1]) > _BENT).any(axis=1))
    if not (tracker.has_lane and bent.any()):
        return cues
    beside = bent[at[0]] & table.standing[at] & (table.distance[at] < REACH) & (edge > 0) & (edge < _NEAR)
    if beside.any():
        chosen = at[0][beside], at[1][beside]
        distances = table.distance[chosen] + _ALONGSIDE
        left = strayed(path, tracker.car.speed, np.tile(chosen[0], len(distances)), distances.ravel())
        towards = left.reshape(distances.shape) * np.sign(table.lateral[chosen])
        nearer = (1 + CAUTION * distances[0]) * towards.max(axis=0, initial=0.0)
        edge[beside] -= nearer
        cues["intrusion"][beside] = np.arcsinh(np.sinh(cues["intrusion"][beside]) + nearer)
    return cues


def strayed(path: Path, speed: Array, episode: Array, distance: Array) -> Array:
    """How far left of the path pure pursuit has taken the car, once it has driven each distance."""
    lanes = (path.points[episode, :, 0] + 1j * path.points[episode, :, 1]).ravel()
    first = 1e3 * np.arange(len(episode))  # lays the lanes end to end
    stations, aim = (first[:, None] + LANE_STATIONS).ravel(), aiming_distance(speed[episode])
    place, heading = np.zeros(len(episode), complex), np.ones(len(episode), complex)
    step = np.minimum(distance, REACH) / STEPS
    for number in range(STEPS):
        towards = (np.interp(first + number * step + aim, stations, lanes) - place) / heading
        half_turn = np.exp(1j * step * towards.imag / np.abs(towards) ** 2)
        place, heading = place + step * heading * half_turn, heading * half_turn**2
    return path.locate(place.real[:, None], place.imag[:, None], episode=episode).lateral[:, 0]
