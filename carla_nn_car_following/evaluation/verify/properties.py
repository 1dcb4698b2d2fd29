"""What a control net must do, and in which states."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf

from ...signals import Array

State = Mapping[str, Array]  # the net's inputs by name, with `clearance` and `gap_error`


@dataclass(frozen=True)
class Property:
    name: str
    statement: str
    limits: Mapping[str, tuple[float, float]]  # of inputs; a net without that input ignores the limit
    # At most zero where the property applies. It must be linear in the state: the proof relies on that.
    condition: Callable[[State], Array]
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
