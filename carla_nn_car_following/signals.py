"""The records that cross between parts of the package.

Every array has a leading episode axis B. Units are SI, angles are radians, and axes are
right-handed: x forward, y left, z up.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

GAP_OFFSET = 4.25  # m: gap = clearance + this, the centre distance of the standard pair
NO_LEAD_GAP = 250.0  # m: without a lead, a user's law sees one this far ahead, at our own speed
LEAST_CLEARANCE = 0.01  # m that a user's law sees, so that it can divide by the clearance in a collision too
LANE_WIDTH = 3.5  # m
GRAVITY = 9.81  # m/s²
# Where the lane ahead is sampled, in m from the ego: close together nearby, where turns can be tight.
LANE_STATIONS = np.array([0, 2, 5, 8, 12, 17, 23, 30, 38, 47, 57, 68, 80, 93, 107, 123, 141, 161, 183, 210])


@dataclass(frozen=True)
class RadarFrame:
    """One tick's returns in the sensor's frame, as (B, R) float32; finite even where not `valid`."""

    depth: Array
    azimuth: Array  # positive left
    altitude: Array  # positive up
    velocity: Array  # along the ray, negative when closing
    valid: Array
    received: Array  # (B,) False when no frame came; a frame may also come and be empty
    # (B,) s: when it was measured, on the clock of `Observation.t`. A frozen radar repeats its old stamp.
    stamp: Array = field(default_factory=lambda: np.zeros(1))


@dataclass(frozen=True)
class Observation:
    """All that the car itself knows."""

    radar: RadarFrame | None  # None when nobody asked for it
    speed: Array
    accel: Array
    pitch: Array  # nose up from the horizontal: the road's slope plus the body's dive
    yaw_rate: Array
    # (B, K, 3) centre line of the own lane, from about the car's origin onward. Origin: the road
    # under the car's middle; x along its heading and level, z against gravity.
    # From a camera it is (B, K, 2), with no height; with neither map nor camera it is None.
    lane: Array | None
    sensors: dict[str, Array] = field(default_factory=dict)  # "camera", "gnss", "imu", when switched on
    t: Array = field(default_factory=lambda: np.zeros(1))  # (B,) s since each episode began

    @property
    def slope(self) -> Array:
        """Rise over run of the road under the car. Without a map, the pitch stands in for it."""
        if self.lane is None or self.lane.shape[2] < 3:
            return np.tan(self.pitch)
        ahead, left, up = (self.lane[:, 1] - self.lane[:, 0]).T
        return up / np.sqrt(ahead * ahead + left * left)


@dataclass(frozen=True)
class Lead:
    """The vehicle to follow, true or estimated. Unless `present`, the rest is finite but meaningless."""

    present: Array
    gap: Array
    v_rel: Array  # lead minus ego: negative when closing
    accel: Array  # the lead's own

    @property
    def clearance(self) -> Array:
        return self.gap - GAP_OFFSET


@dataclass(frozen=True)
class Poses:
    """Where bodies are in the world: the middle of their footprint. All four have one shape."""

    x: Array
    y: Array
    z: Array
    yaw: Array


@dataclass(frozen=True)
class Ahead:
    """Every road user as seen along the road from the ego, (B, V)."""

    clearance: Array  # infinite for one that is not ahead
    lateral: Array  # of its middle, left of the ego's
    half_span: Array  # half of its extent across the road
    v_rel: Array
    accel: Array
    in_lane: Array  # it is ahead, and its body overlaps the ego's lane


@dataclass(frozen=True)
class Truth:
    """What really is. For teachers, labels, metrics and steering only."""

    lead: Lead
    lead_index: Array  # its column in `others`, or -1
    ahead: Ahead
    collision: Array
    impact_speed: Array
    ego: Poses  # (B,)
    others: Poses  # (B, V)
    sizes: Array  # (B, V, 3) length, width and height of `others`; zero in unused columns
    settled: Array | bool = False  # (B,) for scenarios with `until`: the outcome is clear, so the run ends
    uneventful: Array | bool = False  # (B,) so far, the scenario's events have not all taken place
    radar_hits: Array | None = None  # (B, V) a ray returned from it in this tick; embedded simulator only
    exact: Observation | None = None  # the car's own state and lane without errors; `Episode` fills it in


@dataclass(frozen=True)
class Command:
    pedal: Array  # -1 (full brake) to 1 (full throttle)
    steer: Array  # -1 to 1 of the full lock, positive left

    @property
    def throttle(self) -> Array:
        return np.maximum(self.pedal, 0.0)

    @property
    def brake(self) -> Array:
        return np.maximum(-self.pedal, 0.0)


@dataclass(frozen=True)
class Goal:
    """What the person in the car has asked for. The arrays may be changed in place while driving."""

    v_set: Array
    headway: Array
    d0: float

    def desired_gap(self, speed: Array) -> Array:
        return self.d0 + self.headway * speed


@dataclass(frozen=True)
class Situation:
    """What a following law decides on."""

    lead: Lead
    speed: Array
    accel: Array
    goal: Goal
    features: dict[str, Array]  # the radar's six features by name; empty when the radar is not in use


def _gap(now: Situation) -> Array:
    return np.where(now.lead.present, now.lead.gap, NO_LEAD_GAP)


# The fields of `Now` that follow from one situation. A control net may take any of them.
STATE_FIELDS: dict[str, Callable[[Situation], Array]] = {
    "gap": _gap,
    "clearance": lambda now: np.maximum(_gap(now) - GAP_OFFSET, LEAST_CLEARANCE),
    "v_rel": lambda now: np.where(now.lead.present, now.lead.v_rel, 0.0),
    "lead_accel": lambda now: np.where(now.lead.present, now.lead.accel, 0.0),
    "has_lead": lambda now: now.lead.present.copy(),
    "speed": lambda now: now.speed.copy(),
    "accel": lambda now: now.accel.copy(),
    "set_speed": lambda now: np.where(np.isfinite(now.goal.v_set), now.goal.v_set, now.speed),
    "headway": lambda now: now.goal.headway.copy(),
    "desired_gap": lambda now: now.goal.desired_gap(now.speed),
}
