"""GNSS and IMU for the embedded simulator. Like CARLA's by default, they have no noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...scenario.case import Case
from ...scenario.road import CentreLine
from ...signals import GRAVITY, Array, Observation, Truth
from ..geo import GeoReference, compass
from .world import EmbeddedBackend


class NavigatedBackend(EmbeddedBackend):
    """Adds "gnss" (latitude, longitude, altitude) and "imu" (specific force, turn rates, compass)."""

    def __init__(
        self,
        cases: Sequence[Case],
        with_radar: bool,
        routes: Sequence[CentreLine] | None,
        origin: GeoReference,
    ) -> None:
        super().__init__(cases, with_radar, routes)
        self._origin, self._wanted = origin, cases[0].params.sensor_names
        self._angles_before = np.zeros((2, len(cases)))

    def sense(self) -> tuple[Observation, Truth]:
        now, truth = super().sense()
        ego = truth.ego
        readings = {
            "gnss": self._origin.to_degrees(np.column_stack([ego.x, ego.y, ego.z])),
            "imu": np.column_stack([*self._inertia(now), compass(ego.yaw)]),
        }
        return replace(now, sensors={k: v for k, v in readings.items() if k in self._wanted}), truth

    def _inertia(self, now: Observation) -> list[Array]:
        angles = np.array([np.arctan(self._grade[:, 0]), now.pitch])
        before, self._angles_before = np.where(self._ticks > 0, self._angles_before, angles), angles
        slope_rate, pitch_rate = (angles - before) / self._dt
        (slope, pitch), level_speed = angles, now.speed * np.cos(angles[0])
        along, normal = now.accel + GRAVITY * np.sin(slope), now.speed * slope_rate + GRAVITY * np.cos(slope)
        cos, sin = np.cos(pitch - slope), np.sin(pitch - slope)  # the body dives on its springs
        force = [along * cos + normal * sin, level_speed * now.yaw_rate, normal * cos - along * sin]
        return [*force, now.yaw_rate * np.sin(pitch), -pitch_rate, now.yaw_rate * np.cos(pitch)]
