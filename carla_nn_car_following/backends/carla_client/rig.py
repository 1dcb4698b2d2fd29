"""The sensors on the ego, read into our records."""

import json
import time
from collections import Counter
from pathlib import Path
from typing import Any

import carla
import numpy as np
from PIL import Image

from ...car.radar import radar_of
from ...config import Params
from ...signals import Array, RadarFrame
from ...support.errors import SimulatorError
from ...support.files import write_text
from ..camera import Camera, through_jpeg
from . import axes
from .feeds import Feed
from .session import Session

__all__ = ["Rig"]

PATIENCE = 0.25  # share of the time-out for which a tick's measurements are awaited
MAX_MISSED = 5  # frames in a row
WAKING_TICKS = 10
RADAR_TRIES, SUBSCRIBING = 3, 0.02  # s that a subscription is given to reach the server
# Automatic exposure would make a frame depend on those before it. Releases differ in what they offer.
LOCKED_EXPOSURE = {
    "exposure_mode": "manual",
    "shutter_speed": 200.0,
    "iso": 100.0,
    "fstop": 3.2,  # with that shutter and ISO, EV 11: the middle of CARLA's daylight
    "exposure_compensation": 0.0,
    "exposure_min_bright": 11.0,
    "exposure_max_bright": 11.0,
    "motion_blur_intensity": 0.0,
}


class Rig:
    def __init__(self, session: Session, ego: carla.Vehicle, params: Params) -> None:
        self._session, self._ego, self._params = session, ego, params
        self._radar = radar_of(params)
        self._feeds: dict[str, Feed] = {}
        self._latest: dict[str, Array] = {}
        self._missed_in_a_row: Counter[str] = Counter()
        self.missed: Counter[str] = Counter()

        self.contacts = Feed(self._attach("sensor.other.collision"))
        self._start_radar()
        for name in dict.fromkeys(params.sensor_names):
            self._feeds[name] = Feed(
                self._camera() if name == "camera" else self._attach(f"sensor.other.{name}")
            )

    def wake(self) -> None:
        """A sensor sends nothing until its subscription stands, so wait on each tick for the silent."""
        for _ in range(WAKING_TICKS):
            frame = self._session.tick().frame
            for name in self._silent():
                self._feeds[name].take(frame, 1.0)
        if silent := self._silent():
            raise self._silence(silent[0])

    def read(self, frame: int) -> tuple[RadarFrame, dict[str, Array]]:
        """One tick's measurements. A radar says when its frame is lost; the others repeat their last."""
        columns, first = self._radar.ray_columns, 0
        returns, valid = np.zeros((columns, 4), np.float32), np.zeros(columns, bool)
        received, deadline = False, time.monotonic() + PATIENCE * self._params.timeout
        for index, beam in enumerate(self._radar.beams):
            if (data := self._take(f"radar {index}", frame, deadline)) is not None:
                points = np.frombuffer(data.raw_data, np.float32).reshape(-1, 4)[: beam.rays]
                used, received = slice(first, first + len(points)), True
                returns[used], valid[used] = points, True
            first += beam.rays
        velocity, azimuth, altitude, depth = returns.T[:, None]
        radar = RadarFrame(depth, -azimuth, altitude, velocity, valid[None], np.array([received]))

        for name, decode in (("camera", self._picture), ("gnss", _fix), ("imu", _inertia)):
            if name in self._feeds and (data := self._take(name, frame, deadline)) is not None:
                self._latest[name] = decode(data)[None]
        return radar, dict(self._latest)

    def _start_radar(self) -> None:
        """A radar draws rays only once it is listened to. So a seed repeats only if no beam starts late."""
        sensors: list[carla.Sensor] = []
        for _ in range(RADAR_TRIES):
            self._session.destroy(sensors)
            sensors = [self._beam(index) for index in range(len(self._radar.beams))]
            feeds = {f"radar {index}": Feed(sensor) for index, sensor in enumerate(sensors)}
            self._feeds |= feeds
            time.sleep(SUBSCRIBING)
            frame = self._session.tick().frame
            if all(feed.take(frame, 1.0) is not None for feed in feeds.values()):
                return

    def _beam(self, index: int) -> carla.Sensor:
        beam = self._radar.beams[index]
        attributes = {
            "horizontal_fov": beam.fov,
            "vertical_fov": beam.vertical_fov,
            "range": beam.range,
            "points_per_second": beam.points_per_second,
            "noise_seed": self._params.seed ^ (index << 29),
        }
        return self._attach("sensor.other.radar", attributes, tuple(self._radar.mount))

    def _take(self, name: str, frame: int, deadline: float) -> carla.SensorData | None:
        data = self._feeds[name].take(frame, deadline - time.monotonic())
        if data is not None:
            self._missed_in_a_row[name] = 0
            return data
        self._session.check_alive()  # if the server has gone, this is where it shows
        self.missed[name] += 1
        self._missed_in_a_row[name] += 1
        if self._missed_in_a_row[name] >= MAX_MISSED:
            raise self._silence(name)
        return None

    def _silent(self) -> list[str]:
        return [name for name, feed in self._feeds.items() if feed.newest < 0]

    def _silence(self, name: str) -> SimulatorError:
        return SimulatorError(
            f"the {name.split()[0]} sends no data from CARLA at {self._session.address}. "
            "On a slow server or network raise --timeout; otherwise restart CARLA."
        )

    def _attach(
        self, name: str, attributes: dict[str, Any] | None = None, place: tuple[float, ...] = (0, 0, 0)
    ) -> carla.Sensor:
        return self._session.spawn(
            self._session.blueprint(name, attributes), axes.transform(*place), self._ego
        )

    def _camera(self) -> carla.Sensor:
        camera, offered = Camera(), self._session.blueprint("sensor.camera.rgb")
        attributes: dict[str, Any] = {"image_size_x": camera.width, "image_size_y": camera.height}
        attributes["fov"] = camera.fov
        attributes |= {key: value for key, value in LOCKED_EXPOSURE.items() if offered.has_attribute(key)}
        applied = {
            "carla": self._session.version,
            "attributes": attributes,
            "not_offered": [key for key in LOCKED_EXPOSURE if key not in attributes],
            "jpeg_quality": self._params.jpeg_quality,
            "intrinsics": camera.intrinsics.tolist(),
            "extrinsics": camera.extrinsics.tolist(),
        }
        write_text(Path(self._params.out) / "camera_applied.json", json.dumps(applied, indent=2) + "\n")
        return self._attach("sensor.camera.rgb", attributes, camera.position)

    def _picture(self, image: carla.Image) -> Array:
        size = image.width, image.height
        rgb = np.asarray(Image.frombuffer("RGB", size, image.raw_data, "raw", "BGRX", 0, 1))
        return through_jpeg(rgb, self._params.jpeg_quality) if self._params.jpeg_quality else rgb


def _fix(gnss: carla.GnssMeasurement) -> Array:
    return np.array([gnss.latitude, gnss.longitude, gnss.altitude])


def _inertia(imu: carla.IMUMeasurement) -> Array:
    """Mirroring y negates an acceleration's y, and a rotation's x and z."""
    force, turn = imu.accelerometer, imu.gyroscope
    return np.array([force.x, -force.y, force.z, -turn.x, turn.y, -turn.z, imu.compass])
