"""Chooses and opens the backend that the parameters ask for."""

from __future__ import annotations

from collections.abc import Sequence

from ..scenario.case import Case
from .embedded.world import EmbeddedBackend
from .protocol import Backend


def open_backend(cases: Sequence[Case], with_radar: bool = True) -> Backend:
    """The cases must share one `Case.setup`; CARLA takes one at a time."""
    return EmbeddedBackend(cases, with_radar)
