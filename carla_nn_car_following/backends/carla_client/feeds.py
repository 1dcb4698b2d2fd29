"""A sensor's measurements, handed out by frame number."""

import threading
from collections import deque

import carla

__all__ = ["Feed"]

QUEUE_LENGTH = 4  # frames; older ones are of no use, and a picture takes 2 MB


class Feed:
    """`tick()` returns before sensor data has arrived, and some of it never does."""

    def __init__(self, sensor: carla.Sensor) -> None:
        self._queue: deque[carla.SensorData] = deque(maxlen=QUEUE_LENGTH)
        self._arrival = threading.Condition()
        self.newest = -1  # frame
        sensor.listen(self._receive)

    def take(self, frame: int, timeout: float) -> carla.SensorData | None:
        """The measurement of that frame, or None. Test for None: an empty radar frame is falsy."""
        with self._arrival:
            self._arrival.wait_for(lambda: self.newest >= frame, timeout)
            return next((data for data in self._queue if data.frame == frame), None)

    def latest(self) -> carla.SensorData | None:
        return self.take(self.newest, 0.0)

    def _receive(self, data: carla.SensorData) -> None:
        with self._arrival:
            self._queue.append(data)
            self.newest = max(self.newest, data.frame)
            self._arrival.notify()
