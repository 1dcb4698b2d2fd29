"""A dash-cam GIF, with the radar's returns and the tracked lead drawn where the camera would see them."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..backends.camera import Camera
from ..car.radar import Mount
from ..driving.episode import Tick
from ..scenario.model import BODY_SIZES
from ..signals import Array
from ..support.files import replacing
from . import MARK

__all__ = ["Dashcam"]

FRAME_TIME = 0.1  # s
MAX_FRAMES = 600  # a longer drive becomes a time-lapse
SCREEN = Camera(width=768, height=384)  # the same view, smaller
FAST_OCTREE = 2  # Pillow's name for it moved between the releases that we support
STANDARD_MOUNT = Mount()
RETURN_COLOUR, LEAD_COLOUR = (0, 255, 255), (255, 230, 0)


class Dashcam:
    """Give it every tick of a CARLA run. Ticks without a picture are passed over."""

    def __init__(self, mount: Mount = STANDARD_MOUNT) -> None:
        self._mount = mount
        self._frames: list[io.BytesIO] = []
        self._spacing = FRAME_TIME

    def add(self, tick: Tick) -> None:
        if "camera" not in tick.observation.sensors or tick.t < len(self._frames) * self._spacing - 1e-6:
            return
        self._frames.append(io.BytesIO())
        annotated(tick, self._mount).save(self._frames[-1], "JPEG", quality=90, subsampling=0)
        if len(self._frames) > MAX_FRAMES:
            self._frames, self._spacing = self._frames[::2], 2 * self._spacing

    def save(self, path: Path) -> bool:
        """Whether there was anything to write."""
        frames = (Image.open(frame).quantize(method=FAST_OCTREE) for frame in self._frames)
        if first := next(frames, None):
            with replacing(path) as scratch:
                first.save(
                    scratch,
                    "GIF",
                    save_all=True,
                    append_images=frames,
                    duration=1000 * FRAME_TIME,
                    loop=0,
                    comment=MARK,
                )
        return first is not None


def annotated(tick: Tick, mount: Mount = STANDARD_MOUNT) -> Image.Image:
    now, tracks, command = tick.observation, tick.decision.tracks, tick.decision.command
    image = Image.fromarray(now.sensors["camera"][0]).resize((SCREEN.width, SCREEN.height))
    draw = ImageDraw.Draw(image)
    if radar := now.radar:
        points = _from_radar(mount, radar.depth, radar.azimuth, radar.altitude)[radar.valid]
        for column, row in np.nan_to_num(SCREEN.project(points), nan=-10.0):
            draw.rectangle([column - 1, row - 1, column, row], RETURN_COLOUR)
    caption = f"t {tick.t:5.1f} s   {now.speed[0]:4.1f} m/s   pedal {command.pedal[0]:+.2f}"
    if tracks and tracks.has_lead[0]:
        distance = tracks.features["d_radar"][:1]
        _, width, height = BODY_SIZES["car"]
        rear = _from_radar(mount, distance, tracks.features["azimuth"][:1], np.zeros(1)) * [1, 1, 0]
        corners = SCREEN.project(rear + np.array([[0, width / 2, height], [0, -width / 2, 0]]))
        if np.isfinite(corners).all():
            draw.rectangle((corners + np.array([[-3], [3]])).ravel().tolist(), outline=LEAD_COLOUR, width=2)
        caption += f"   lead {distance[0]:.1f} m from the radar"
    draw.rectangle([0, 0, SCREEN.width, 18], "black")
    draw.text((6, 3), caption, "white")
    return image


def _from_radar(mount: Mount, depth: Array, azimuth: Array, altitude: Array) -> Array:
    """Points in the ego's axes."""
    level = depth * np.cos(altitude)
    ray = level * np.cos(azimuth), level * np.sin(azimuth), depth * np.sin(altitude)
    return np.stack(ray, axis=-1) + np.array([*mount])
