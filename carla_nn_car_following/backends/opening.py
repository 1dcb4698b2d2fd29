"""What the tick loop needs of a simulator, and how the one that the parameters ask for is opened."""

import logging
from collections.abc import Sequence
from typing import Protocol

from ..scenario.case import Case
from ..scenario.road import Roads
from ..signals import Command, Observation, Truth
from .carla_client import is_map_file, require_carla
from .embedded.navigation import NavigatedBackend
from .embedded.world import EmbeddedBackend
from .geo import GeoReference

log = logging.getLogger(__name__)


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


def open_backend(cases: Sequence[Case], with_radar: bool = True) -> Backend:
    """The cases must share one `Case.setup`; CARLA takes one at a time."""
    params = cases[0].params
    if params.uses_carla:
        require_carla()
        from .carla_client.backend import CarlaBackend

        (case,) = cases
        return CarlaBackend(case)

    routes, origin = None, GeoReference()
    if is_map_file(params.town):
        require_carla()
        from .carla_client.routes import geo_reference, load_town_file, routes_through

        town = load_town_file(params.town)
        routes, origin = routes_through(town, cases), geo_reference(town)
    elif "town" in params.given:
        log.warning(
            "%s needs CARLA (--host), or its .xodr file; the scenario's own road is used", params.town
        )
    if "camera" in params.sensor_names:
        log.warning("the embedded simulator has no camera; pictures need CARLA (--host)")
    if {"gnss", "imu"} & set(params.sensor_names):
        return NavigatedBackend(cases, with_radar, routes, origin)
    return EmbeddedBackend(cases, with_radar, routes)
