"""Drives a net behind recorded leads, and gives the gradient of its spacing error through the whole drive.

The car is the embedded simulator's on a level road: the net's acceleration is clipped, delayed and lagged.
Every table is (ticks, drives).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..car.vehicle import Actuator, Vehicle
from ..nets.net import Net, fields_of
from ..scenario.replayed import Pair
from ..signals import GAP_OFFSET, Array

STEP = 0.1  # s: the usual interval of recordings
SAFE_CLEARANCE, INTRUSION_WEIGHT = 1.0, 50.0  # m; the loss for each m² under that, as a mean over the drive
# Each input is a weighted sum of these: our clearance, speed and acceleration, the lead's speed and
# acceleration, and 1. The first three are the state, which the net's earlier answers have decided.
INPUT_WEIGHTS = {
    "gap": (1, 0, 0, 0, 0, GAP_OFFSET),
    "clearance": (1, 0, 0, 0, 0, 0),
    "v_rel": (0, -1, 0, 1, 0, 0),
    "speed": (0, 1, 0, 0, 0, 0),
    "accel": (0, 0, 1, 0, 0, 0),
    "lead_accel": (0, 0, 0, 0, 1, 0),
}


@dataclass(frozen=True)
class Drives:
    """Recorded pairs at every `STEP`. The follower is NaN in its holes, and after a drive's end."""

    lead_speed: Array
    speed: Array
    clearance: Array
    weights: Array  # (drives,) of the spacing error in the loss. Coming too near always counts in full.

    @classmethod
    def of(cls, pairs: Sequence[Pair], starts: Sequence[float], seconds: float) -> Drives:
        """From each pair's own start time, at which its follower must be known."""
        t, tables = np.arange(round(seconds / STEP) + 1) * STEP, []
        for pair, start in zip(pairs, starts, strict=True):
            real, lead_speed = pair.follower, np.interp(start + t, pair.lead.t, pair.lead.speed)
            follower = [
                np.interp(start + t, real.t, each, right=np.nan) for each in (real.speed, real.clearance)
            ]
            tables.append([lead_speed, *follower])
        lead_speeds, speeds, clearances = np.transpose(tables, (1, 2, 0))
        return cls(lead_speeds, speeds, clearances, np.ones(len(pairs)))

    def started_nearer(self, shares: Array) -> Drives:
        """Each drive starts at this share of the real clearance. If under 1, its spacing is not scored."""
        return replace(self, clearance=self.clearance * shares, weights=self.weights * (shares == 1))

    def inputs(self, names: Sequence[str], clearance: Array, speed: Array) -> Array:
        """(ticks, drives, names) for a car with this clearance and speed."""
        terms = (
            clearance,
            speed,
            rate_of(speed),
            self.lead_speed,
            rate_of(self.lead_speed),
            np.ones_like(speed),
        )
        return np.stack(terms, axis=-1) @ input_weights(names)


def input_weights(names: Sequence[str]) -> Array:
    return np.array([INPUT_WEIGHTS[name] for name in fields_of(names)], dtype=float).T


def rate_of(values: Array) -> Array:
    """The change over the last tick, as a car measures its acceleration."""
    return np.diff(values, axis=0, prepend=values[:1]) / STEP


class Rollout:
    """One net's drives. Each starts in its real follower's state, and goes on through a collision."""

    def __init__(self, net: Net, drives: Drives, vehicle: Vehicle) -> None:
        self._net, self._drives, self._vehicle = net, drives, vehicle
        self._limits = -vehicle.grip, float(vehicle.acceleration(np.ones(1), np.zeros(1))[0])
        zero, lead_travel = (
            np.zeros_like(drives.speed),
            STEP * (drives.lead_speed[:-1] + drives.lead_speed[1:]) / 2,
        )
        of_lead, of_state = drives.inputs(net.inputs, zero, zero), input_weights(net.inputs)[:3]
        states, actuator = np.zeros((len(zero), 3, zero.shape[1])), self._actuator()
        states[0, :2] = drives.clearance[0], drives.speed[0]
        for tick in range(len(zero) - 1):
            clearance, speed, _ = states[tick]
            asked = net(of_lead[tick] + states[tick].T @ of_state)[:, 0]
            new_speed = np.maximum(speed + STEP * actuator.step(asked.clip(*self._limits)), 0.0)
            new_clearance = clearance + lead_travel[tick] - STEP * (speed + new_speed) / 2
            states[tick + 1] = new_clearance, new_speed, (new_speed - speed) / STEP
        self.clearance, self.speed = states[:, 0], states[:, 1]

        self._recorded = np.isfinite(drives.clearance)
        self._share = self._recorded / self._recorded.sum(axis=0)  # of each tick, in its drive's mean
        self._error = np.where(self._recorded, self.clearance - drives.clearance, 0.0)
        self._intrusion = np.maximum(SAFE_CLEARANCE - self.clearance, 0.0)
        self.spacing_rmse = np.sqrt((self._share * self._error**2).sum(axis=0) + 1e-12)  # of each drive

    @property
    def collisions(self) -> int:
        return int(((self.clearance <= 0) & self._recorded).any(axis=0).sum())

    @property
    def loss(self) -> float:
        """The mean spacing RMSE, plus a penalty for coming too near."""
        penalty = INTRUSION_WEIGHT * (self._share * self._intrusion**2).sum(axis=0)
        return float(np.mean(self._drives.weights * self.spacing_rmse + penalty))

    def gradients(self, l2: float) -> list[Array]:
        """Of `loss` plus the MLP's `penalty`, for each of its parameters."""
        net, shape = self._net, self.speed.shape
        x = self._drives.inputs(net.inputs, self.clearance, self.speed).reshape(-1, len(net.inputs))
        clipped = np.clip(x, net.low, net.high)
        layers = net.mlp.forward((clipped - net.mean) / net.scale)
        asked = layers[-1] * net.output_scale + net.output_mean + clipped @ net.skip
        unclipped = (self._limits[0] < asked) & (asked < self._limits[1])
        # The net has one output. So one backward pass gives its slopes in all ticks, to be weighted later.
        deltas = net.mlp.backward(layers, net.output_scale * unclipped)
        by_input = (deltas[0] @ net.mlp.weights[0].T / net.scale + net.skip.T * unclipped) * (x == clipped)
        by_state = (by_input @ input_weights(net.inputs)[:3].T).reshape(*shape, 3)
        by_answer = self._backwards(by_state).reshape(-1, 1)
        return net.mlp.gradients(layers, [delta * by_answer for delta in deltas], l2)

    def _backwards(self, slopes: Array) -> Array:
        """The loss's derivative by each tick's answer. `slopes` are those of the answer by the state.

        It undoes the lines of the drive one by one, from the last tick to the first. Each `d_` is the
        derivative of the loss by that quantity.
        """
        of_spacing = self._drives.weights * self._error / self.spacing_rmse
        direct = self._share * (of_spacing - 2 * INTRUSION_WEIGHT * self._intrusion)
        direct /= direct.shape[1]
        d_answers, moving = np.zeros_like(direct), self.speed > 0
        d_clearance, d_speed, d_accel = direct[-1], 0.0, 0.0
        # A delay and a lag pass derivatives backwards as they pass values forwards.
        actuator = self._actuator()
        for tick in reversed(range(len(direct) - 1)):
            d_new_speed = (d_speed + d_accel / STEP - d_clearance * STEP / 2) * moving[tick + 1]
            d_answers[tick] = actuator.step(STEP * d_new_speed)
            through_net = slopes[tick].T * d_answers[tick]
            d_speed = d_new_speed - d_accel / STEP - d_clearance * STEP / 2 + through_net[1]
            d_clearance, d_accel = d_clearance + direct[tick] + through_net[0], through_net[2]
        return d_answers

    def _actuator(self) -> Actuator:
        return Actuator(self._vehicle.delay, self._vehicle.lag, STEP, self._drives.speed.shape[1])
