"""What every following law looks like."""

from __future__ import annotations

from typing import Protocol

from ..signals import Array, Situation


class Law(Protocol):
    output: str  # "pedal" (signed, throttle positive) or "accel" (m/s², through the pedal loop)

    def propose(self, situation: Situation) -> Array:
        """One value for each episode, also for those without a lead. The set speed caps it afterwards."""
