"""The path ahead for a car that is given no lane: from its yaw rate, the rails, and other cars' trails.

A Kalman filter holds the curvature of each stretch ahead. The stretches slide towards the car as it drives.
Rails and vehicles are taken to keep their distance from the path, so any change in it is a measurement.
"""

import numpy as np

from ..signals import LANE_STATIONS, Array
from .path import PIECE_AT_METRE, PIECES, Path, middles
from .returns import Returns

STRETCHES = np.append(LANE_STATIONS[::2], LANE_STATIONS[-1]).astype(float)  # their ends, in m
SIDEWAYS_SIGMA, MAX_CURVATURE_SIGMA = 2.8, 0.025  # m/s² that bends take at our speed; 1/m
BEND_LENGTH = 600.0  # m over which a curvature persists
EVIDENCE_LENGTH = 40.0  # m of travel after which a measurement is forgotten
YAW_RATE_SIGMA = np.radians(0.3)  # rad/s, with the driver's own weaving
MAX_TURN = 2.0  # rad: a predicted bend ends here, before it curls back into view
KNOWN = 7  # points of the path, to 23 m, that are more than a guess
TRAIL_SIGMA = 0.5  # m, for each second of a vehicle's trail
RAIL_SIGMA, RAIL_RANGE, RAIL_MEMORY = 0.4, 50.0, 1.5  # m; m within which rails are looked for; s
RAIL_BINS, RAIL_BIN, RAIL_NEAREST = 20, 0.5, 2.0  # on each side; m; m from the path
RAIL_CONTRAST = 4.0  # returns in a rail's bins, over the mean of that side


def _effect(stations: Array, power: int) -> Array:
    """(stations, stretches): how each stretch's curvature turns (power 1) or shifts (2) the path there."""
    past = np.maximum(stations[:, None] - STRETCHES, 0.0) ** power / power
    return past[:, :-1] - past[:, 1:]


_CENTRES, _LENGTHS = middles(STRETCHES), np.diff(STRETCHES)
_ALIKE = np.exp(-np.abs(_CENTRES[:, None] - _CENTRES) / BEND_LENGTH)
_SLIDE = (np.eye(len(_CENTRES), k=1) - np.eye(len(_CENTRES))) / _LENGTHS[:, None]
_SLIDE[-1] = 0.0
_TURN, _SHIFT = _effect(middles(LANE_STATIONS), 1), _effect(LANE_STATIONS, 2)
_MEASURED = np.vstack([_effect(middles(LANE_STATIONS), 2), np.eye(1, len(_CENTRES))])  # last: the yaw rate


class RoadFilter:
    def __init__(self, episodes: int, dt: float) -> None:
        self._dt = dt
        self._curvature = np.zeros((episodes, len(_CENTRES), 1))
        self._covariance = np.zeros((episodes, *_ALIKE.shape))
        self._beside = np.zeros((episodes, 2, RAIL_BINS))  # faded counts of still returns, left and right
        self._weights, self._sums = np.zeros((2, episodes, len(_MEASURED)))  # evidence for the next `path`
        self.restart(np.arange(episodes))

    def restart(self, rows: Array) -> None:
        self._curvature[rows] = self._covariance[rows] = self._beside[rows] = 0.0
        self._weights[rows] = self._sums[rows] = 0.0

    def path(self, speed: Array, yaw_rate: Array) -> Path:
        """Call it once a tick."""
        travelled = np.minimum(speed * self._dt, _LENGTHS[0])[:, None, None]
        sigma = np.minimum(SIDEWAYS_SIGMA / (speed**2 + 1), MAX_CURVATURE_SIGMA)[:, None, None]
        kept = np.exp(-(travelled + self._dt) / EVIDENCE_LENGTH) * (self._covariance[:, :1, :1] > 0)
        slide = np.eye(len(_CENTRES)) + travelled * _SLIDE
        curvature = slide @ self._curvature * np.exp(-travelled / (2 * EVIDENCE_LENGTH))
        prior = kept * (slide @ self._covariance @ slide.swapaxes(1, 2)) + (1 - kept) * sigma**2 * _ALIKE

        weights, sums = self._weights, self._sums
        weights[:, -1] = (speed / YAW_RATE_SIGMA) ** 2
        sums[:, -1] = speed * (yaw_rate - speed * curvature[:, 0, 0]) / YAW_RATE_SIGMA**2
        information = _MEASURED.T @ (weights[..., None] * _MEASURED)
        self._covariance = np.linalg.solve(np.eye(len(_CENTRES)) + prior @ information, prior)
        self._curvature = curvature + self._covariance @ (sums @ _MEASURED)[..., None]
        weights[:] = sums[:] = 0.0

        heading = np.clip(self._curvature[..., 0] @ _TURN.T, -MAX_TURN, MAX_TURN)
        steps = np.diff(LANE_STATIONS)[:, None] * np.stack([np.cos(heading), np.sin(heading)], axis=2)
        points = np.concatenate([np.zeros_like(steps[:, :1]), np.cumsum(steps, axis=1)], axis=1)
        return Path(points, np.sqrt(((_SHIFT @ self._covariance) * _SHIFT).sum(axis=2) + 0.1**2), KNOWN)

    def see_rails(self, still: Returns) -> None:
        """Finds a rail on each side nearby. Then each return counts as far as it is likely to be on one."""
        episode, distance, lateral, path_error = (
            still.episodes.numbers,
            still.distance,
            still.lateral,
            still.path_error,
        )
        bins = np.floor((np.abs(lateral) - RAIL_NEAREST) / RAIL_BIN).astype(np.intp)
        near = (distance < RAIL_RANGE) & (bins >= 0) & (bins < RAIL_BINS) & (path_error < 1.0)
        self._beside *= np.exp(-self._dt / RAIL_MEMORY)
        np.add.at(self._beside, (episode[near], (lateral[near] < 0) * 1, bins[near]), 1.0)
        pairs = self._beside[..., 1:] + self._beside[..., :-1]
        best = pairs.argmax(axis=2)[..., None]
        most, outer = (np.take_along_axis(each, best, 2)[..., 0] for each in (pairs, self._beside[..., 1:]))
        rails = (RAIL_NEAREST + RAIL_BIN * (best[..., 0] + 0.5 + outer / (most + 1e-9))) * [1, -1]
        rails[most < RAIL_CONTRAST * pairs.mean(axis=2) + 5] = 1e3

        off = lateral[:, None] - rails[episode]
        variance = (path_error**2 + still.lateral_variance + RAIL_SIGMA**2)[:, None]
        likely = np.exp(-0.5 * off**2 / variance) / np.sqrt(variance)
        share = likely / (likely.sum(axis=1, keepdims=True) + 0.15)  # the rest is the ground's
        weight = share / (4 * variance)
        self._add(episode, distance, weight.sum(axis=1), (weight * off).sum(axis=1))

    def see_trails(self, episode: Array, distance: Array, deviation: Array) -> None:
        """Vehicles, with how far left of their usual offset each now seems to be."""
        weight = self._dt / (TRAIL_SIGMA**2 * (1 + (distance / 60) ** 2))
        self._add(episode, distance, weight, weight * deviation)

    def _add(self, episode: Array, distance: Array, weight: Array, weighted: Array) -> None:
        piece = np.minimum(PIECE_AT_METRE.take(distance.astype(np.intp) + 2, mode="clip"), PIECES - 1)
        np.add.at(self._weights, (episode, piece), weight)
        np.add.at(self._sums, (episode, piece), weighted)
