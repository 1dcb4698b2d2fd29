"""The Intelligent Driver Model (Treiber, Hennecke and Helbing 2000) as a law, and as the reference driver."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...car.driver_models import idm_accel
from ...config import MAX_SPEED, Params
from ...signals import GAP_OFFSET, Array, Lead, Situation
from ...support.declared import declare
from .law import LawMaker

MIN_D0 = GAP_OFFSET + 2.0  # m: the textbook clearance at rest
TEXTBOOK_SPEED = 120 / 3.6  # m/s: the textbook's desired speed

# The reference driver has its own numbers, so that verdicts stay comparable when `idm` is tuned.
REFERENCE_ACCEL, REFERENCE_DECEL = 1.5, 2.0  # m/s²
REFERENCE_TIME_GAP, REFERENCE_DELAY = 1.2, 0.5  # s
REFERENCE_CLEARANCE = 2.0  # m at rest
REFERENCE_D0 = GAP_OFFSET + REFERENCE_CLEARANCE


@dataclass(frozen=True)
class IDMParameters(LawMaker):
    """By the names that they have in the literature."""

    a: float = declare(1.5, "highest acceleration", "m/s²", (0.1, 6))
    b: float = declare(2.0, "comfortable deceleration", "m/s²", (0.1, 9))
    T: float | None = declare(
        None,
        "time gap. With auto, it is `headway`. The metrics still measure against `headway`",
        "s",
        (0.1, 5),
    )
    s0: float | None = declare(
        None,
        "clearance at rest. With auto, it is d0 - 4.25 m, but at least 2 m. The metrics still measure "
        "against `d0`",
        "m",
        (0.1, 25),
    )
    v0: float | None = declare(None, "desired speed. With auto, it is the set speed", "m/s", (1, MAX_SPEED))
    delta: float = declare(4.0, "exponent of the free-road term", "", (1, 10))

    def shared(self, makers: Sequence[IDMParameters], owners: Array, params: Params) -> IDM:
        table = np.array([[getattr(maker, name) for name in self.parameters] for maker in makers], float)
        return IDM(dict(zip(self.parameters, table[owners].T, strict=True)))

    @property
    def batch_key(self) -> Hashable:
        return "idm", *(getattr(self, name) is None for name in self.parameters)

    def numbers(self, params: Params) -> dict[str, float]:
        auto = {"T": params.headway, "s0": max(params.d0, MIN_D0) - GAP_OFFSET, "v0": TEXTBOOK_SPEED}
        return {name: value or auto[name] for name, value in super().numbers(params).items()}


class IDM:
    output = "accel"
    further_leads_on = ("radar",)

    def __init__(self, values: dict[str, Array]) -> None:
        """`values` has each row's parameters, with NaN for auto."""
        self._values = {name: each for name, each in values.items() if not np.isnan(each).any()}

    def propose(self, situation: Situation) -> Array:
        goal = situation.goal
        p: dict[str, Any] = {"v0": goal.v_set, "T": goal.headway, "s0": goal.d0 - GAP_OFFSET} | self._values
        return idm_accel(
            situation.lead, situation.speed, p["v0"], p["T"], p["s0"], p["a"], p["b"], p["delta"]
        )


class ReferenceDriver:
    """The IDM on the truth, half a second late. It shows whether an ordinary driver avoids a collision."""

    output = "accel"

    def __init__(self, params: Params) -> None:
        self._seen: deque[Lead] = deque(maxlen=round(REFERENCE_DELAY / params.dt) + 1)

    def propose(self, situation: Situation) -> Array:
        speed, goal = situation.speed, situation.goal
        self._seen.append(situation.lead)
        if len(self._seen) != self._seen.maxlen:  # it has seen nothing yet
            return np.zeros_like(speed)
        lead, time_gap = self._seen[0], np.maximum(goal.headway, REFERENCE_TIME_GAP)
        return idm_accel(
            lead, speed, goal.v_set, time_gap, REFERENCE_CLEARANCE, REFERENCE_ACCEL, REFERENCE_DECEL
        )
