"""How much of a body lies inside the radar's beams. That share is its detection probability."""

import numpy as np

from ..car.radar import Radar
from ..signals import Array

BODY_HEIGHT = 1.3  # m: a ray under it cannot pass over a car
LOWEST_BODY = 0.5  # m: a body is taken to be at least this high, since lower returns are the road's
MOST_PITCH = 0.05  # rad between the beam and the road, from braking or from a dip
USABLE_SHARE = 0.8  # of a beam's width. The beam is an ellipse, so few rays go to its very side.


class FieldOfView:
    def __init__(self, radar: Radar) -> None:
        self._mount, self._has_elevation = radar.mount, radar.has_elevation
        self._floor_slope = np.tan(np.radians(max(beam.vertical_fov for beam in radar.beams) / 2))
        self._ranges = np.sort([beam.range for beam in radar.beams])
        widest = [max(beam.fov for beam in radar.beams if beam.range >= each) for each in self._ranges]
        self._slopes = np.tan(USABLE_SHARE * np.radians([*widest, 0.0]) / 2)  # up to each range, and beyond

    def half_width(self, x: Array) -> Array:
        """Of the view, `x` metres ahead of the car's middle."""
        ahead = np.maximum(x - self._mount.x, 0.0)
        return ahead * self._slopes[self._ranges.searchsorted(ahead)]

    def share_across(self, x: Array, y: Array, width: Array) -> Array:
        """The share of a body's width that is in view. A body that fills the view counts as all in view."""
        half_view, width = self.half_width(x), np.maximum(width, 0.01)
        inside = half_view - np.abs(y - self._mount.y) + width / 2
        return (inside / np.minimum(width, 2 * half_view + 0.01)).clip(0.0, 1.0) * (half_view > 0)

    def may_meet_road(self, distance: Array) -> Array:
        return distance * (self._floor_slope + MOST_PITCH) > self._mount.z

    def share_up(self, distance: Array, height: Array) -> Array:
        """1 for a body that reaches well into the beam, and 0 if the beam passes over it.

        `height` is that of the body's returns, above the beam's axis.
        """
        floor, mount_z = np.maximum(distance, 0.5) * self._floor_slope, self._mount.z
        top = np.maximum(height, LOWEST_BODY - mount_z) if self._has_elevation else BODY_HEIGHT - mount_z
        return ((floor + top) / np.minimum(floor, LOWEST_BODY)).clip(0.0, 1.0)
