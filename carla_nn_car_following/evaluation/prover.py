"""What a control net must do over its whole trained range, and the proof of that by branch and bound.

A box of inputs that the bounds cannot decide is halved, until all are proved or one holds a violation.

The bounds use affine arithmetic. A box is centre + radius * u, with each u in -1..1. Every tanh is enclosed
between two parallel lines, and the distance between them is carried on as one more such variable.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf

import numpy as np

from ..car.vehicle import BOOST_FROM, Vehicle, load_vehicle
from ..config import MAX_SPEED, Params
from ..nets.folder import PEDAL_OUTPUTS, signed_pedal
from ..nets.net import Net, fields_of
from ..signals import GAP_OFFSET, Array
from ..support.errors import InputError

MAX_BOXES = 2_000_000  # for one property; a count and not a time, so that every machine agrees
ROUNDING = 1e-6  # safety margin of every bound; float64 errors are a million times smaller
_NUMBERS_AT_ONCE = 400_000  # numbers that are bounded at once, so that they fit the CPU cache
_SAMPLES = 20_000

NetState = Mapping[str, Array]  # the net's inputs by their fields of `Now`, with `clearance` and `gap_error`


@dataclass(frozen=True)
class Property:
    name: str
    statement: str
    limits: Mapping[str, tuple[float, float]]  # of inputs; a net without that input ignores the limit
    # At most zero where the property applies. It must be linear in the state: the proof relies on that.
    condition: Callable[[NetState], Array]
    side: int  # +1: the acceleration is above `threshold`; -1: at or below it
    threshold: float  # m/s²


PROPERTIES = (
    Property(
        "brakes",
        "with a TTC of at most 1.5 s and closing at 5 m/s or more, it brakes at 2 m/s² or more",
        {"v_rel": (-inf, -5.0), "lead_accel": (-inf, 0.0)},
        lambda state: state["clearance"] + 1.5 * state["v_rel"],
        side=-1,
        threshold=-2.0,
    ),
    Property(
        "holds-back",
        "5 m or more inside the desired gap and closing at 0.5 m/s or more, it does not speed up",
        {"v_rel": (-inf, -0.5), "lead_accel": (-inf, 0.0)},
        lambda state: state["gap_error"] + 5.0,
        side=-1,
        threshold=0.0,
    ),
    Property(
        "catches-up",
        "10 m or more beyond the desired gap, not closing, and with the lead not braking, it speeds up",
        {"v_rel": (0.0, inf), "lead_accel": (0.0, 0.0), "set_speed": (MAX_SPEED, inf)},
        lambda state: 10.0 - state["gap_error"],
        side=+1,
        threshold=0.0,
    ),
)


@dataclass(frozen=True)
class ProofResult:
    status: str  # proved, refuted or undecided
    boxes: int = 0
    counterexample: dict[str, float] | None = None  # the net's inputs
    acceleration: float | None = None  # m/s² that they give
    share_left: float = 0.0  # of the trained range within the property's limits
    note: str = ""


def prove(net: Net, wanted: Property, params: Params, max_boxes: int = MAX_BOXES) -> ProofResult:
    """`params` gives the vehicle, d0 and, unless the net takes it as an input, the headway."""
    claim = Claim(net, wanted, params)
    centre, radius = (claim.high + claim.low)[None] / 2, (claim.high - claim.low)[None] / 2
    if (radius < 0).any() or claim.condition_band(centre, radius).lowest[0] > 0:
        return ProofResult("undecided", share_left=1.0, note="the net was not trained on any such state")
    # Drawn from a wider box and clipped, since a net is most often wrong on the faces of its range.
    draws = np.random.default_rng(0).uniform(-1.2, 1.2, (_SAMPLES, len(net.inputs)))
    suspects, boxes, share_of_box = centre + radius * np.clip(draws, -1, 1), 0, 1.0
    widths = [len(bias) for bias in net.mlp.biases]
    size = max(_NUMBERS_AT_ONCE // (sum(widths) * max(widths)), 1)
    while len(centre):
        if found := claim.worst_violation(suspects):
            return ProofResult("refuted", boxes, *found)
        if boxes + len(centre) > max_boxes or share_of_box < 1e-60:
            return ProofResult("undecided", boxes, share_left=len(centre) * share_of_box)
        boxes, share_of_box = boxes + len(centre), share_of_box / 2
        chunks = [slice(start, start + size) for start in range(0, len(centre), size)]
        halves = [_halve_open_boxes(claim, centre[chunk], radius[chunk]) for chunk in chunks]
        centre, radius, suspects = map(np.concatenate, zip(*halves, strict=True))
    return ProofResult("proved", boxes)


def _halve_open_boxes(claim: Claim, centre: Array, radius: Array) -> tuple[Array, Array, Array]:
    """Halve the undecided boxes. Gives centres, radii, and the points most likely to be a violation."""
    margin, looseness, downhill = claim.bound(centre, radius)
    still_open = ~(margin > 0)  # so that a NaN proves nothing
    centre, radius, looseness, downhill = (each[still_open] for each in (centre, radius, looseness, downhill))
    split_input = (looseness + 1e-12 * radius).argmax(axis=1)
    step = radius / 2 * (np.arange(centre.shape[1]) == split_input[:, None])
    return (
        np.vstack([centre - step, centre + step]),
        np.vstack([radius - step, radius - step]),
        np.vstack([centre, centre + radius * downhill]),
    )


class Claim:
    """One property of one net, to be judged at points or over boxes of its inputs."""

    def __init__(self, net: Net, wanted: Property, params: Params) -> None:
        self._fields = fields = fields_of(net.inputs)
        # An input that follows from the others would be varied on its own, through states that cannot be.
        has_one_distance = len({"gap", "clearance"} & {*fields}) == 1 and "desired_gap" not in fields
        if not (has_one_distance and {"v_rel", "speed"} <= {*fields}) or len(net.mlp.weights) < 2:
            raise InputError(
                "verify needs a net with a hidden layer that takes v_rel, speed, "
                "and either gap or clearance. It cannot take desired_gap."
            )
        self._net, self._wanted, self._params = net, wanted, params
        self._vehicle = load_vehicle(params.vehicle) if net.outputs == PEDAL_OUTPUTS else None
        self._speed = fields.index("speed")
        low, high = np.array([wanted.limits.get(name, (-np.inf, np.inf)) for name in fields]).T
        self.low, self.high = np.maximum(net.low, low), np.minimum(net.high, high)

    def state(self, x: Array) -> NetState:
        """NetLaw shifts the gap to keep the gap error, so the real clearance follows from that error."""
        state, trained = dict(zip(self._fields, x.T, strict=True)), self._net.provenance
        gap = state["gap"] if "gap" in state else state["clearance"] + GAP_OFFSET
        error = gap - trained["d0"] - state.get("headway", trained["headway"]) * state["speed"]
        desired = self._params.d0 + state.get("headway", self._params.headway) * state["speed"]
        return state | {"gap_error": error, "clearance": error + desired - GAP_OFFSET}

    def acceleration(self, x: Array) -> Array:
        if self._vehicle is None:
            return self._net(x)[:, 0]
        return self._vehicle.acceleration(signed_pedal(self._net(x)), x[:, self._speed])

    def worst_violation(self, x: Array) -> tuple[dict[str, float], float] | None:
        wanted, x = self._wanted, np.clip(x, self.low, self.high)
        x = x[wanted.condition(self.state(x)) <= 0]
        if not len(x):
            return None
        accel = np.concatenate([self.acceleration(part) for part in np.array_split(x, len(x) // 4096 + 1)])
        worst = (wanted.side * accel).argmin()
        if (accel[worst] > wanted.threshold) == (wanted.side > 0):
            return None
        return dict(zip(self._net.inputs, x[worst].tolist(), strict=True)), float(accel[worst])

    def condition_band(self, centre: Array, radius: Array) -> AffineBound:
        """The condition is linear except for headway * speed. A corner gives the error of that term."""

        def at(x: Array) -> Array:
            return self._wanted.condition(self.state(x))

        middle = at(centre)
        slopes = np.column_stack([at(centre + radius * axis) - middle for axis in np.eye(centre.shape[1])])
        return AffineBound(
            middle, slopes, np.abs(at(centre + radius) - middle - slopes.sum(axis=1)) + ROUNDING
        )

    def bound(self, centre: Array, radius: Array) -> tuple[Array, Array, Array]:
        """For each box: the least m/s² by which the property holds, how much each input loosens that
        bound, and the direction of the worst corner."""
        side, vehicle = self._wanted.side, self._vehicle
        mix = side * np.array([1.0, -1.0] if vehicle else [1.0])
        band, looseness = enclose_net(self._net, mix, centre, radius)
        condition = self.condition_band(centre, radius)
        worst = side * (band.lowest_where(condition) - ROUNDING)
        spread = np.zeros(len(centre))
        if vehicle:  # more pedal never gives less acceleration, so the worst pedal is the worst case
            speed, half = centre[:, self._speed], radius[:, self._speed]
            worst = vehicle.acceleration(np.clip(worst, -1.0, 1.0), speed)
            spread = speed_sensitivity(vehicle, speed - half, speed + half) * half + ROUNDING
            looseness[:, self._speed] += spread / vehicle.braking  # in units of pedal, like the rest
        # Where the condition's border crosses a box, halving one of the condition's inputs helps too.
        cut = np.abs(condition.middle) < np.abs(condition.slopes).sum(axis=1)
        looseness += 0.1 * np.abs(band.slopes) * (cut[:, None] & (condition.slopes != 0))
        margin = side * (worst - self._wanted.threshold) - spread
        return np.where(condition.lowest > 0, np.inf, margin), looseness, -np.sign(band.slopes)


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


def enclose_net(net: Net, mix: Array, centre: Array, radius: Array) -> tuple[AffineBound, Array]:
    """Bound outputs · mix over boxes inside the trained range. Also gives each input's part of the slack."""
    weights, biases = net.mlp.weights, net.mlp.biases
    inputs = centre.shape[1]
    middle = (centre - net.mean) / net.scale @ weights[0] + biases[0]
    terms = (radius / net.scale)[:, :, None] * weights[0]  # (N, variables, neurons)
    causes = np.tile(np.eye(inputs), (len(centre), 1, 1))  # (N, variables, inputs): each input's share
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
