"""Map metres to latitude and longitude and back, as CARLA 0.9.16 does it: a spherical transverse Mercator.

Positions here are ours (y left). CARLA's y points the other way and its latitude grows with it, while its
compass has north at its -y. So the GNSS track and the compass are mirror images, here as there.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["GeoReference", "compass"]

SCALED_RADIUS = 0.9996 * 6378137.0  # m


@dataclass(frozen=True)
class GeoReference:
    """Latitude and longitude of the map's origin, in degrees. The default is that of CARLA's towns."""

    latitude: float = 0.0
    longitude: float = 0.0

    def to_degrees(self, position: ArrayLike) -> np.ndarray:
        """(..., 3) x, y, z in m -> (..., 3) latitude, longitude, altitude."""
        x, y, z = np.moveaxis(np.asarray(position, dtype=float), -1, 0)
        east, north = x / SCALED_RADIUS, np.radians(self.latitude) - y / SCALED_RADIUS
        latitude = np.degrees(np.arcsin(np.sin(north) / np.cosh(east)))
        longitude = self.longitude + np.degrees(np.arctan2(np.sinh(east), np.cos(north)))
        return np.stack([latitude, longitude, z], axis=-1)

    def to_metres(self, fix: ArrayLike) -> np.ndarray:
        """(..., 3) latitude, longitude, altitude -> (..., 3) x, y, z in m."""
        latitude, longitude, altitude = np.moveaxis(np.asarray(fix, dtype=float), -1, 0)
        latitude, turn = np.radians(latitude), np.radians(longitude - self.longitude)
        east = np.arctanh(np.cos(latitude) * np.sin(turn))
        north = np.arctan2(np.tan(latitude), np.cos(turn))
        y = SCALED_RADIUS * (np.radians(self.latitude) - north)
        return np.stack([SCALED_RADIUS * east, y, altitude], axis=-1)


def compass(heading: ArrayLike) -> np.ndarray:
    """CARLA's compass for one of our headings: radians clockwise from our +y, 0 to 2π."""
    return np.mod(np.pi / 2 - np.asarray(heading), 2 * np.pi)
