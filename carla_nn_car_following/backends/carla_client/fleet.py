"""The road users in CARLA, as bodies in road coordinates."""

from collections.abc import Sequence

import carla
import numpy as np

from ...scenario.model import Actor
from ...scenario.road_tables import CentreLine, Roads
from ...scenario.traffic import Bodies
from ...signals import LANE_STATIONS, LANE_WIDTH, Array, Poses
from . import axes

__all__ = ["Fleet", "columns"]

NOBODY = 0  # no actor has this id
SEARCH = -60, int(LANE_STATIONS[-1])  # m from the ego in which a vehicle with no script is looked for
OFF_ROUTE = 2.5 * LANE_WIDTH, 3.0  # m aside and above; farther away it is on another road


def columns(bodies: Bodies, which: slice) -> Bodies:
    return Bodies(*(values[:, which] for values in vars(bodies).values()))


class Fleet:
    """The ego, then the scripted vehicles, then all others: background traffic and other clients' cars."""

    def __init__(
        self, line: CentreLine, cars: Sequence[carla.Actor], scripted: Sequence[Actor], known_s: Array
    ) -> None:
        self._line, self._roads = line, Roads([line])
        self.ids = [car.id for car in cars] + [NOBODY] * (len(cars) == 1)  # truth needs a column
        boxes = [car.bounding_box for car in cars] + [carla.BoundingBox()] * (len(cars) == 1)
        self.sizes = np.array([(2 * box.extent.x, 2 * box.extent.y, 2 * box.extent.z) for box in boxes])
        self.middle = np.array([0.0, *(box.location.x for box in boxes[1:])])  # m ahead of the actor's origin
        self._raised = np.array([box.extent.z - box.location.z for box in boxes])  # m: a walker's origin
        # As on the embedded simulator, a body that crosses the road has its quarter turn in its size.
        self._crosses, self._walks = np.zeros((2, len(self.ids)), bool)
        self._crosses[1 : len(scripted) + 1] = [actor.crosses for actor in scripted]
        self._walks[1 : len(scripted) + 1] = [actor.type == "pedestrian" for actor in scripted]
        self.sizes[self._crosses, :2] = self.sizes[self._crosses, 1::-1]
        self._s = np.append(known_s, np.zeros(len(self.ids) - len(known_s)))
        self._strangers = slice(len(known_s), None)

    def read(self, snapshot: carla.WorldSnapshot) -> None:
        motion = self.motion = axes.motion_of(snapshot, self.ids)
        x, y, z = (motion.position + motion.forward * self.middle[:, None]).T
        z, yaw = z - self._raised * self._walks, motion.yaw - self._crosses * np.pi / 2
        self.poses = Poses(x[None], y[None], z[None], yaw[None])
        if len(x[self._strangers]):
            self._s[self._strangers] = self._nearest_metre(x[self._strangers], y[self._strangers])
        s, d = self._s[None], np.zeros((1, len(x)))
        for _ in range(2):  # Newton's method, from the last known place: a route may cross itself
            centre, curvature, _ = self._roads.locate(s, 0 * d)
            cos, sin = np.cos(centre.yaw), np.sin(centre.yaw)
            d = (y - centre.y) * cos - (x - centre.x) * sin
            short = (x - centre.x) * cos + (y - centre.y) * sin
            s = s + short / np.maximum(1 - curvature * d, 0.5)
        self._s, self.curvature, self.road_height = s[0], curvature[0], centre.z[0]
        self.road_heading = centre.yaw[0]

        def along_road(vectors: Array) -> Array:
            return vectors[:, 0] * cos + vectors[:, 1] * sin

        self.lateral_speed = (motion.velocity[:, 1] * cos - motion.velocity[:, 0] * sin)[0]
        near = (np.hypot(d, short) < OFF_ROUTE[0]) | (np.arange(len(x)) < self._strangers.start)
        near &= motion.alive & (np.abs(z - centre.z) < OFF_ROUTE[1])
        near[:, 0] = True
        turn = np.arcsin(np.sin(yaw - centre.yaw) * np.sign(np.cos(yaw - centre.yaw))) * ~self._walks
        speed = along_road(motion.velocity) / np.cos(motion.pitch)
        self.bodies = Bodies(s, d, turn, speed, along_road(motion.acceleration), self.sizes * near[..., None])

    def _nearest_metre(self, x: Array, y: Array) -> Array:
        last = len(self._line.points) - 1
        first, end = (min(max(int(self._s[0]) + offset - self._line.start, 0), last) for offset in SEARCH)
        points = self._line.points[first : end + 1]
        apart = (x[:, None] - points[:, 0]) ** 2 + (y[:, None] - points[:, 1]) ** 2
        return apart.argmin(axis=1) + first + self._line.start
