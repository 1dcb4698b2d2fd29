"""Sound bounds over boxes of inputs, by affine arithmetic.

A box is centre + radius * u, with each u in -1..1. Every tanh is enclosed between two parallel lines, and
the distance between them is carried on as one more such variable. Halving a box quarters that distance.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...car.vehicle import BOOST_FROM, Vehicle
from ...nets.model import Model
from ...signals import Array


@dataclass(frozen=True)
class AffineBound:
    """In each of N boxes, a function lies within `slack` of middle + slopes · u."""

    middle: Array  # (N,)
    slopes: Array  # (N, inputs)
    slack: Array  # (N,)

    @property
    def lowest(self) -> Array:
        return self.middle - np.abs(self.slopes).sum(axis=1) - self.slack

    def lowest_where(self, condition: AffineBound) -> Array:
        """A lower bound over the part of each box in which `condition` is at most zero.

        There, adding a positive multiple of the condition can only lower the function. The best multiple
        is one that cancels a slope, so each of those is tried.
        """
        cancelling = -self.slopes / np.where(np.abs(condition.slopes) > 1e-9, condition.slopes, np.inf)
        best = self.lowest
        for multiple in np.maximum(cancelling, 0.0).T:
            added = AffineBound(
                self.middle + multiple * condition.middle,
                self.slopes + multiple[:, None] * condition.slopes,
                self.slack + multiple * condition.slack,
            )
            best = np.maximum(best, added.lowest)
        return best


def enclose_tanh(low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Slope, offset and slack such that |tanh(x) - slope * x - offset| <= slack from low to high."""
    at_low, at_high = np.tanh(low), np.tanh(high)
    slope = np.clip((at_high - at_low) / np.maximum(high - low, 1e-12), 1e-12, 1.0)
    # tanh(x) - slope * x is extreme at an end, or where tanh has that slope.
    height = np.sqrt(1 - slope)
    turn = np.arctanh(height)
    left, right, peak = at_low - slope * low, at_high - slope * high, height - slope * turn
    top = np.maximum(np.maximum(left, right), np.where((low < turn) & (turn < high), peak, left))
    bottom = np.minimum(np.minimum(left, right), np.where((low < -turn) & (-turn < high), -peak, left))
    return slope, (top + bottom) / 2, (top - bottom) / 2


def enclose_net(net: Model, mix: Array, centre: Array, radius: Array) -> tuple[AffineBound, Array]:
    """Bound outputs · mix over boxes inside the trained range. Also gives each input's part of the slack."""
    weights, biases = net.mlp.weights, net.mlp.biases
    inputs = centre.shape[1]
    middle = (centre - net.mean) / net.scale @ weights[0] + biases[0]
    terms = (radius / net.scale)[:, :, None] * weights[0]  # (N, variables, neurons)
    causes = np.tile(
        np.eye(inputs), (len(centre), 1, 1)
    )  # (N, variables, inputs): the inputs that cause each
    for weight, bias in zip(weights[1:], biases[1:], strict=True):
        if weight is weights[-1]:  # mixed before it is bounded, so that the outputs' errors may cancel
            weight, bias = weight @ (net.output_scale * mix)[:, None], bias @ (net.output_scale * mix)
        sizes = np.abs(terms)
        reach = sizes.sum(axis=1)
        causes = np.hstack([causes, sizes.swapaxes(1, 2) @ causes / (reach[..., None] + 1e-300)])
        slope, offset, slack = enclose_tanh(middle - reach, middle + reach)
        middle = (slope * middle + offset) @ weight + bias
        carried = (terms * slope[:, None]).reshape(-1, len(weight)) @ weight
        terms = np.concatenate(
            [carried.reshape(len(centre), -1, weight.shape[1]), slack[..., None] * weight], 1
        )
    skip, errors = net.skip @ mix, np.abs(terms[:, inputs:, 0])
    band = AffineBound(
        middle[:, 0] + net.output_mean @ mix + centre @ skip,
        terms[:, :inputs, 0] + radius * skip,
        errors.sum(axis=1),
    )
    return band, (errors[:, None] @ causes[:, inputs:])[:, 0]


def speed_sensitivity(vehicle: Vehicle, slowest: Array, fastest: Array) -> Array:
    """The most that `Vehicle.acceleration` changes for each m/s between two speeds, at any one pedal."""
    saturating = (1 - np.tanh(np.maximum(slowest, 0.0) / vehicle.drag_speed) ** 2) / vehicle.drag_speed
    engine = max(vehicle.drag, vehicle.drag_relief - vehicle.drag) * saturating
    strongest = vehicle.drive + max(vehicle.drag_relief - vehicle.drag, 0) + vehicle.boost * (1 - BOOST_FROM)
    limited_from = max(vehicle.power / strongest, 1.0)  # m/s: below it, the power limit adds no slope
    power = vehicle.power / np.maximum(slowest, limited_from) ** 2 * (fastest >= limited_from)
    return np.maximum(engine, power) + 2 * vehicle.aero * np.maximum(fastest, -slowest)
