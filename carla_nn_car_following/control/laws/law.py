"""The interface of a following law."""

from typing import Protocol

from ...signals import Array, Situation

FREE_ROAD = 100.0  # m/s²: a law's answer without a lead. Any other proposal is lower.


class Law(Protocol):
    output: str  # "pedal" (signed, throttle positive) or "accel" (m/s², through the pedal loop)
    # Optional: `jerk_limited`, and `further_leads_on`. That lists the inputs ("radar", "truth") on which the
    # law is also asked about vehicles beyond the lead. Such a law must keep no state between calls.

    def propose(self, situation: Situation) -> Array:
        """One value for each episode, also for those without a lead. The set speed caps it afterwards."""
