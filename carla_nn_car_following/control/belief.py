"""Responds to each track in proportion to the probability that it is an obstacle."""

from typing import NamedTuple

import numpy as np

from ..perception.returns import MIN_MOVING_SPEED
from ..perception.tracks import Tracks
from ..signals import Array
from .comfort import ACCEL_LIMIT
from .stopping import StoppingModel

CAUTIOUS_DECEL = 1.7  # m/s²: the most for a track that has no trust at all
NEGLIGIBLE, LIKELY = 0.25, 0.75  # the probabilities between which the gentle response grows to its full size
COASTING_NEED = 1.0  # m/s²: at this needed deceleration, caution stops the car from speeding up
URGENCY = 0.2, 0.65  # the share of full braking that is needed: with time to spare, and with none
HARMFUL_SPEED = 12.0  # m/s of closing speed. Below it a collision does less harm, so braking is less urgent.
# The log-odds from which a track is fully trusted, at those two urgencies. When it is urgent, we cannot wait.
TRUSTED_MOVING = 2.5, -0.3
TRUSTED_STANDING = 3.5, 1.7  # higher: a road has far fewer stationary obstacles than the training scenes


class Threat(NamedTuple):
    """(B,) what the tracks ahead call for."""

    caution: Array  # the highest acceleration
    needed: Array  # m/s² of deceleration, as far as the tracks are trusted
    prudent: Array  # the same with a reserve: the braking that is justified
    trusted: Array  # (B, N) the tracks that are certain enough for hard braking


def assess(tracks: Tracks, speed: Array, stopping: StoppingModel, braking: Array) -> Threat:
    """`braking` marks the cars that are in an emergency stop already."""
    at = np.nonzero(tracks.probability > NEGLIGIBLE)  # a few of the tracks, as a flat list
    probability, state = tracks.probability[at], (tracks.clearance[at], speed[at[0]], tracks.speed[at])
    need = stopping.needed(*state, tracks.accel[at])
    # Limit the need, or a small trust times a huge need would brake hard.
    need, prudent = np.minimum([need, stopping.prudent(*state, need)], stopping.available + 1)

    harm = np.minimum((speed[at[0]] - tracks.speed[at]) / HARMFUL_SPEED, 1.0)
    harm[braking[at[0]]] = 1.0  # or the stop would be given up as the closing speed falls
    urgency = harm * need / stopping.available
    for_moving, for_standing = (
        np.interp(urgency, URGENCY, each) for each in (TRUSTED_MOVING, TRUSTED_STANDING)
    )
    trusted_from = np.where(tracks.speed[at] > MIN_MOVING_SPEED, for_moving, for_standing)
    log_odds = np.log(probability / (1 + 1e-9 - probability))
    trust = (1 + log_odds - trusted_from).clip(0.0, 1.0)  # it begins one unit of log-odds earlier

    # As the risk grows, the car first stops speeding up. Then it slows, but never harder than needed.
    risk = np.interp(probability, (NEGLIGIBLE, LIKELY), (0.0, 1.0)) * np.minimum(
        prudent, URGENCY[1] * stopping.available
    )
    hardest = np.maximum(np.minimum(prudent, CAUTIOUS_DECEL), trust * need)
    response = np.maximum(ACCEL_LIMIT * (1 - risk / COASTING_NEED), -hardest)

    # Of each episode's tracks, the most demanding one counts.
    table, trusted = np.zeros((3, *tracks.confirmed.shape[::-1])), np.zeros_like(tracks.confirmed)
    table[0] = -np.inf
    table[:, at[1], at[0]], trusted[at] = (-response, trust * need, trust * prudent), trust == 1
    slowing, needed, prudent = table.max(axis=1)
    return Threat(-slowing, needed, prudent, trusted)
