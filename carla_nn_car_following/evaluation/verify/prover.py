"""Branch and bound: halve the boxes left open, until there is none or one holds a violation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...car.vehicle import load_vehicle
from ...config import Params
from ...nets.folder import PEDAL_OUTPUTS, signed_pedal
from ...nets.model import Model
from ...signals import GAP_OFFSET, Array
from ...support.errors import InputError
from .bounds import Band, enclose_net, speed_sensitivity
from .properties import Property, State

MAX_BOXES = 2_000_000  # for one property; a count and not a time, so that every machine agrees
ROUNDING = 1e-6  # kept in hand by every bound; float64 errs some million times less
_CHUNK = 400_000  # numbers in the bounds of the boxes that are taken at once: they fit the cache
_SAMPLES = 20_000


@dataclass(frozen=True)
class Verdict:
    status: str  # proved, refuted or undecided
    boxes: int = 0
    counterexample: dict[str, float] | None = None  # the net's inputs
    acceleration: float | None = None  # m/s² that they give
    share_left: float = 0.0  # of the trained range within the property's limits
    note: str = ""


def verify(net: Model, wanted: Property, params: Params, max_boxes: int = MAX_BOXES) -> Verdict:
    """`params` gives the vehicle, d0 and, unless the net takes it as an input, the headway."""
    claim = Claim(net, wanted, params)
    centre, radius = (claim.high + claim.low)[None] / 2, (claim.high - claim.low)[None] / 2
    if (radius < 0).any() or claim.condition_band(centre, radius).lowest[0] > 0:
        return Verdict("undecided", share_left=1.0, note="the net was not trained on any such state")
    # Drawn from a wider box and clipped, since a net is most often wrong on the faces of its range.
    draws = np.random.default_rng(0).uniform(-1.2, 1.2, (_SAMPLES, len(net.inputs)))
    suspects, boxes, share_of_box = centre + radius * np.clip(draws, -1, 1), 0, 1.0
    widths = [len(bias) for bias in net.mlp.biases]
    size = max(_CHUNK // (sum(widths) * max(widths)), 1)
    while len(centre):
        if found := claim.worst_violation(suspects):
            return Verdict("refuted", boxes, *found)
        if boxes + len(centre) > max_boxes or share_of_box < 1e-60:
            return Verdict("undecided", boxes, share_left=len(centre) * share_of_box)
        boxes, share_of_box = boxes + len(centre), share_of_box / 2
        chunks = [slice(start, start + size) for start in range(0, len(centre), size)]
        halves = [_halve_open_boxes(claim, centre[chunk], radius[chunk]) for chunk in chunks]
        centre, radius, suspects = map(np.concatenate, zip(*halves, strict=True))
    return Verdict("proved", boxes)


def _halve_open_boxes(claim: Claim, centre: Array, radius: Array) -> tuple[Array, Array, Array]:
    """Centres and radii of the halves, and the points at which a violation is most likely."""
    margin, blame, downhill = claim.bound(centre, radius)
    still_open = ~(margin > 0)  # so that a NaN proves nothing
    centre, radius, blame, downhill = (each[still_open] for each in (centre, radius, blame, downhill))
    step = radius / 2 * (np.arange(centre.shape[1]) == (blame + 1e-12 * radius).argmax(axis=1)[:, None])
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

    def state(self, x: Array) -> State:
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

    def condition_band(self, centre: Array, radius: Array) -> Band:
        """Differences give exact slopes, and a corner shows what the one product, headway * v_ego, adds."""

        def at(x: Array) -> Array:
            return self._wanted.condition(self.state(x))

        middle = at(centre)
        slopes = np.column_stack([at(centre + radius * axis) - middle for axis in np.eye(centre.shape[1])])
        return Band(middle, slopes, np.abs(at(centre + radius) - middle - slopes.sum(axis=1)) + ROUNDING)

    def bound(self, centre: Array, radius: Array) -> tuple[Array, Array, Array]:
        """For each box: the least m/s² by which the property holds, how much each input loosens that
        bound, and the direction of the worst corner."""
        side, vehicle = self._wanted.side, self._vehicle
        mix = side * np.array([1.0, -1.0] if vehicle else [1.0])
        band, blame = enclose_net(self._net, mix, centre, radius)
        condition = self.condition_band(centre, radius)
        worst = side * (band.lowest_where(condition) - ROUNDING)
        spread = np.zeros(len(centre))
        if vehicle:  # more pedal never gives less acceleration, so the worst pedal is the worst case
            speed, half = centre[:, self._speed], radius[:, self._speed]
            worst = vehicle.acceleration(np.clip(worst, -1.0, 1.0), speed)
            spread = speed_sensitivity(vehicle, speed - half, speed + half) * half + ROUNDING
            blame[:, self._speed] += spread / vehicle.braking  # in pedal, like the rest
        # A box that the condition cuts gets tighter also when it is halved along the condition's inputs.
        cut = np.abs(condition.middle) < np.abs(condition.slopes).sum(axis=1)
        blame += 0.1 * np.abs(band.slopes) * (cut[:, None] & (condition.slopes != 0))
        margin = side * (worst - self._wanted.threshold) - spread
        return np.where(condition.lowest > 0, np.inf, margin), blame, -np.sign(band.slopes)
