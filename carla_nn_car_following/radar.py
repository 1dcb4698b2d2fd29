"""The radars' data sheets: what the simulators build, and all that the tracker may assume."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .config import Params
from .signals import Array

MOUNT_X, MOUNT_Z = 2.0, 1.2  # m ahead of the ego's middle, and above the road
POINTS_PER_SECOND = 1500  # of each beam


def mount_position(cos_pitch: Array, sin_pitch: Array) -> tuple[Array, Array]:
    """The radar's x and z in the level frame of `Observation.lane`."""
    return MOUNT_X * cos_pitch - MOUNT_Z * sin_pitch, MOUNT_X * sin_pitch + MOUNT_Z * cos_pitch


@dataclass(frozen=True)
class Beam:
    fov: float  # degrees, full width
    vertical_fov: float  # degrees
    range: float  # m along the axis
    azimuth_noise: float = 0.0  # degrees, standard deviation


@dataclass(frozen=True)
class Radar:
    """A frame has `rays` columns for each beam in turn, then one for a ghost if there are ghosts."""

    beams: tuple[Beam, ...]
    rays: int  # of each beam, in one tick
    range_noise: float = 0.0  # m
    doppler_noise: float = 0.0  # m/s
    late: bool = False  # frames come one tick after they were measured
    lost_share: float = 0.0
    ghost_rate: float = 0.0  # ghosts in a frame

    @property
    def reach(self) -> float:
        return max(beam.range for beam in self.beams)

    @property
    def edge_of_view(self) -> float:
        """The azimuth beyond which part of an object may lie outside every beam."""
        return 0.7 * math.radians(max(beam.fov for beam in self.beams) / 2)

    def column_azimuth_noise(self) -> Array:
        """Standard deviation in radians, for each column of a frame."""
        noise = np.repeat([beam.azimuth_noise for beam in self.beams], self.rays)
        return np.radians(np.append(noise, noise.max()) if self.ghost_rate else noise).astype(np.float32)


def radar_of(params: Params) -> Radar:
    rays, height = int(POINTS_PER_SECOND * params.dt + 1e-6), params.radar_vertical_fov
    if params.radar == "standard":
        return Radar((Beam(params.radar_fov, height, params.radar_range),), rays)
    return Radar(
        (Beam(18.0, height, 200.0, azimuth_noise=0.2), Beam(90.0, height, 60.0, azimuth_noise=0.5)),
        rays,
        range_noise=0.25,
        doppler_noise=0.12,
        late=True,
        lost_share=0.1,
        ghost_rate=0.5,
    )
