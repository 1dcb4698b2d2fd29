"""What the tick loop needs of a simulator."""

from __future__ import annotations

from typing import Protocol

from ..scenario.road_tables import Roads
from ..signals import Command, Observation, Truth


class Backend(Protocol):
    """A world with one ego for each episode. Once opened, it stands at t = 0, ready to be sensed."""

    name: str
    roads: Roads

    def sense(self) -> tuple[Observation, Truth]:
        """The present tick. Called once a tick."""

    def apply(self, command: Command) -> None:
        """Set the pedals and steering, which take effect on the next tick."""

    def tick(self) -> None:
        """Advance by dt."""

    def close(self) -> None:
        """Leave the world as it was found. Safe to call twice."""
