"""Predicts our own course in a tight bend, where steering for a point ahead makes the car cut the corner."""

import numpy as np

from ..car.driver_models import aiming_distance
from ..signals import LANE_STATIONS, Array
from .path import Path
from .tracker import Tracker

COURSE_LENGTH, COURSE_STEPS = 27.0, 9  # m of the course that are predicted, and in how many steps
# The lane counts as bent if it lies this many m to the side, at COURSE_LENGTH ahead or at the car.
_BENT = 2.0, 0.25
CAUTION = 0.08  # share added for each m ahead, since the predicted course is not exact in a bend
_NEAR = 2.5  # m: the car never strays as far from the path
_ALONGSIDE = np.array([[2.0], [7.0]])  # m more to drive, until we are beside a body's rear and its front
_AT_COURSE_END = int(np.searchsorted(LANE_STATIONS, COURSE_LENGTH))


def course_shift(tracker: Tracker, at: Array, near_edge: Array) -> Array:
    """How many m the car will stray towards each of these tracks, if it stands beside the lane."""
    path, table, shift = tracker.path, tracker.table, np.zeros(len(at))
    beside = table.standing[at] & (table.distance[at] < COURSE_LENGTH) & (near_edge > 0) & (near_edge < _NEAR)
    if tracker.has_lane and beside.any():
        beside &= (np.abs(path.points[:, [_AT_COURSE_END, 0], 1]) > _BENT)[table.episode[at]].any(axis=1)
        if len(chosen := at[beside]):
            distances = table.distance[chosen] + _ALONGSIDE
            episode = np.tile(table.episode[chosen], len(distances))
            left = course_offset(path, tracker.car.speed, episode, distances.ravel())
            towards = left.reshape(distances.shape) * np.sign(table.lateral[chosen])
            shift[beside] = (1 + CAUTION * distances[0]) * towards.max(axis=0, initial=0.0)
    return shift


def course_offset(path: Path, speed: Array, episode: Array, distance: Array) -> Array:
    """How far left of the path pure pursuit has taken the car, once it has driven each distance."""
    lanes = (path.points[episode, :, 0] + 1j * path.points[episode, :, 1]).ravel()
    first = 1e3 * np.arange(len(episode))  # lays the lanes end to end
    stations, aim = (first[:, None] + LANE_STATIONS).ravel(), aiming_distance(speed[episode])
    place, heading = np.zeros(len(episode), complex), np.ones(len(episode), complex)
    step = np.minimum(distance, COURSE_LENGTH) / COURSE_STEPS
    for number in range(COURSE_STEPS):
        towards = (np.interp(first + number * step + aim, stations, lanes) - place) / heading
        half_turn = np.exp(1j * step * towards.imag / np.abs(towards) ** 2)
        place, heading = place + step * heading * half_turn, heading * half_turn**2
    return path.locate(place.real, place.imag, episode).lateral
