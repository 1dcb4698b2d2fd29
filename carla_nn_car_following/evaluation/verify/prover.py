"""What a control net must do, and its proof by branch and bound.

A box of inputs that the bounds cannot decide is halved, until all are proved or one holds a violation.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf

import numpy as np

from ...car.vehicle import load_vehicle
from ...config import Params
from ...nets.folder import PEDAL_OUTPUTS, signed_pedal
from ...nets.model import Model
from ...signals import GAP_OFFSET, Array
from ...support.errors import InputError
from .bounds import AffineBound, enclose_net, speed_sensitivity

MAX_BOXES = 2_000_000  # for one property; a count and not a time, so that every machine agrees
ROUNDING = 1e-6  # safety margin of every bound; float64 errors are a million times smaller
_NUMBERS_AT_ONCE = 400_000  # numbers that are bounded at once, so that they fit the CPU cache
_SAMPLES = 20_000

NetState = Mapping[str, Array]  # the net's inputs by name, with `clearance` and `gap_error`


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
        {"v_rel": (-inf, -5.0), "a_lead": (-inf, 0.0)},
        lambda state: state["clearance"] + 1.5 * state["v_rel"],
        side=-1,
        threshold=-2.0,
    ),
    Property(
        "holds-back",
        "5 m or more inside the desired gap and closing at 0.5 m/s or more, it does not speed up",
        {"v_rel": (-inf, -0.5), "a_lead": (-inf, 0.0)},
        lambda state: state["gap_error"] + 5.0,
        side=-1,
        threshold=0.0,
    ),
    Property(
        "catches-up",
        "10 m or more beyond the desired gap, not closing, and with the lead not braking, it speeds up",
        {"v_rel": (0.0, inf), "a_lead": (0.0, 0.0)},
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


def prove(net: Model, wanted: Property, params: Params, max_boxes: int = MAX_BOXES) -> ProofResult:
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

    def __init__(self, net: Model, wanted: Property, params: Params) -> None:
        if not {"gap", "v_rel", "v_ego"} <= set(net.inputs) or len(net.mlp.weights) < 2:
            raise InputError("verify needs a net with a hidden layer that takes gap, v_rel and v_ego.")
        self._net, self._wanted, self._params = net, wanted, params
        self._vehicle = load_vehicle(params.vehicle) if net.outputs == PEDAL_OUTPUTS else None
        self._speed = net.inputs.index("v_ego")
        low, high = np.array([wanted.limits.get(name, (-np.inf, np.inf)) for name in net.inputs]).T
        self.low, self.high = np.maximum(net.low, low), np.minimum(net.high, high)

    def state(self, x: Array) -> NetState:
        """NetLaw shifts the gap to keep the gap error, so the real clearance follows from that error."""
        state, trained = dict(zip(self._net.inputs, x.T, strict=True)), self._net.provenance
        error = state["gap"] - trained["d0"] - state.get("headway", trained["headway"]) * state["v_ego"]
        desired = self._params.d0 + state.get("headway", self._params.headway) * state["v_ego"]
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
        """The condition is linear except for headway * v_ego. A corner gives the error of that term."""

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
