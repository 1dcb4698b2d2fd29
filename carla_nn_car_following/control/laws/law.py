"""What every following law looks like."""

from typing import Protocol

from ...signals import Array, Situation


class Law(Protocol):
    output: str  # "pedal" (signed, throttle positive) or "accel" (m/s², through the pedal loop)
    # Optional: `jerk_limited`, and `minds_further`, which lists where ("radar", "truth") the law is also
    # asked about vehicles beyond the lead. Such a law must keep nothing between calls.

    def propose(self, situation: Situation) -> Array:
        """One value for each episode, also for those without a lead. The set speed caps it afterwards."""
