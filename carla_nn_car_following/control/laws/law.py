"""The interface of a following law, and of what makes one."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ...config import Params
from ...signals import Array, Situation
from ...support.declared import Spec, specs

FREE_ROAD = 100.0  # m/s²: a law's answer without a lead. Any other proposal is lower.


class Law(Protocol):
    output: str  # "pedal" (signed, throttle positive) or "accel" (m/s², through the pedal loop)
    # Optional: `jerk_limited`, and `further_leads_on`. That lists the inputs ("radar", "truth") on which the
    # law is also asked about vehicles beyond the lead. Such a law must keep no state between calls.

    def propose(self, situation: Situation) -> Array:
        """One value for each episode, also for those without a lead. The set speed caps it afterwards."""


@dataclass(frozen=True)
class LawMaker:
    """Makes a law for each batch. Its declared fields are the parameters that `controller.NAME` sets."""

    def __call__(self, params: Params) -> Law:
        return self.shared([self], np.zeros(1, dtype=int), params)

    def shared(self, makers: Sequence[Any], owners: Array, params: Params) -> Law:
        """One law for makers with equal `batch_key`. `owners` has the index of each row's maker."""
        raise NotImplementedError

    @property
    def batch_key(self) -> Hashable:
        return self

    @property
    def parameters(self) -> Mapping[str, Spec]:
        return specs(self.__class__)  # type: ignore[arg-type]

    def tuned(self, texts: Mapping[str, str]) -> LawMaker:
        """A copy with other values for some of its `parameters`."""
        return replace(self, **{name: self.parameters[name].parse(text) for name, text in texts.items()})

    def numbers(self, params: Params) -> dict[str, float]:
        """The present values of the parameters that a calibration fits."""
        return {name: getattr(self, name) for name in self.parameters}
