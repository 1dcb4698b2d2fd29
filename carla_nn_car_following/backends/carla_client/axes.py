"""Conversion between CARLA's left-handed axes in degrees and our right-handed ones in radians."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import carla
import numpy as np

from ...signals import Array


def location(x: float, y: float, z: float) -> carla.Location:
    return carla.Location(float(x), -float(y), float(z))


def vector(x: float, y: float, z: float) -> carla.Vector3D:
    return carla.Vector3D(float(x), -float(y), float(z))


def transform(x: float, y: float, z: float, yaw: float = 0.0, pitch: float = 0.0) -> carla.Transform:
    """`yaw` turns left and `pitch` lifts the nose."""
    rotation = carla.Rotation(pitch=math.degrees(pitch), yaw=-math.degrees(math.remainder(yaw, math.tau)))
    return carla.Transform(location(x, y, z), rotation)


def place_of(pose: carla.Transform) -> tuple[float, float, float, float]:
    """x, y, z and yaw."""
    point = pose.location
    return point.x, -point.y, point.z, -math.radians(pose.rotation.yaw)


@dataclass(frozen=True)
class ActorStates:
    """The state of N actors in the world, in our axes."""

    alive: Array  # the other fields are zero for a destroyed actor
    position: Array  # (N, 3)
    yaw: Array
    pitch: Array
    velocity: Array  # (N, 3)
    acceleration: Array  # (N, 3)
    yaw_rate: Array

    @cached_property
    def forward(self) -> Array:
        level = np.cos(self.pitch)
        return np.column_stack([level * np.cos(self.yaw), level * np.sin(self.yaw), np.sin(self.pitch)])

    @cached_property
    def speed(self) -> Array:
        """Along each actor's own axis."""
        return (self.velocity * self.forward).sum(axis=1)


def actor_states(snapshot: carla.WorldSnapshot, ids: Sequence[int]) -> ActorStates:
    table = np.zeros((len(ids), 13))
    for row, state in enumerate(map(snapshot.find, ids)):
        if state is not None:
            pose, v, a = state.get_transform(), state.get_velocity(), state.get_acceleration()
            pitch, yaw_rate = math.radians(pose.rotation.pitch), -math.radians(state.get_angular_velocity().z)
            table[row] = 1, *place_of(pose), pitch, v.x, -v.y, v.z, a.x, -a.y, a.z, yaw_rate
    return ActorStates(
        table[:, 0] > 0, table[:, 1:4], table[:, 4], table[:, 5], table[:, 6:9], table[:, 9:12], table[:, 12]
    )
