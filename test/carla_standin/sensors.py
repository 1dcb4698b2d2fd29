"""The stand-in's sensors, after CARLA's Radar.cpp, InertialMeasurementUnit.cpp and camera examples."""

import itertools
import math
import struct

import carla
import msgpack
import numpy as np
import wire
from actors import Actor
from PIL import Image, ImageDraw

from carla_nn_car_following.backends.embedded.raycast import Rays, box_terms, hit_box
from carla_nn_car_following.signals import GRAVITY

SKY, ASPHALT, PAINT, BODYWORK = (110, 160, 230), (70, 70, 70), (235, 235, 235), (200, 30, 30)


def pack(value):
    return msgpack.packb(value, default=lambda array: array.tolist())


class Sensor(Actor):
    """`measure` gives a message's payload, or None for no message."""

    def __init__(self, actor_id, description, transform, parent):
        super().__init__(actor_id, description, transform)
        self.parent, self._mount = parent, self.position
        self._attributes = {name: value for name, _, value in description[2]}
        self.track = [np.zeros(3)] * 3  # the last positions; like CARLA's, they start at zero
        self.age = 0  # ticks that were listened to; rays and faults go by it, and not by the server's past

    def number(self, name):
        return float(self._attributes[name])

    def is_every(self, period):
        return period > 0 and self.age % period == 0

    def follow_parent(self):
        self.position = self.parent.position + self.parent.axes() @ self._mount
        self.rotation = self.parent.rotation
        self.track = [*self.track[1:], self.position]

    def others(self, world):
        return [vehicle for vehicle in world.bodies() if vehicle is not self.parent]


class Radar(Sensor):
    kind = wire.RADAR

    def measure(self, world, dt):
        if self.is_every(world.habits.empty):
            return b""
        rng = np.random.default_rng([int(self._attributes["noise_seed"]), self.age])
        radius, angle = rng.random((2, int(self.number("points_per_second") * dt + 1e-6)))
        wide, tall = (
            math.tan(math.radians(self.number(f"{way}_fov") / 2)) for way in ("horizontal", "vertical")
        )
        right, up = wide * radius * np.cos(math.tau * angle), tall * radius * np.sin(math.tau * angle)
        stretch = np.sqrt(1 + right**2 + up**2)
        rays = np.column_stack([np.ones_like(up), right, up]) / stretch[:, None] @ self.axes().T
        reach = self.number("range") * stretch

        depth, target_velocity = world.terrain.distances(self.position, rays, reach), np.zeros_like(rays)
        for vehicle in self.others(world):
            if math.dist(vehicle.position, self.position) < reach.max() + vehicle.size[0]:
                to_body = self._distances_to(vehicle, rays, world.habits.recess)
                target_velocity[to_body < depth] = vehicle.velocity
                depth = np.minimum(depth, to_body)
        if world.habits.own_body:
            to_body = self._distances_to_own_body(rays)
            target_velocity[to_body < depth] = self.parent.velocity
            depth = np.minimum(depth, to_body)
        own_velocity = (self.track[2] - self.track[1]) / dt
        velocity = ((target_velocity - own_velocity) * rays).sum(axis=1)
        returns = np.column_stack([velocity, np.arctan(right), np.arcsin(up / stretch), depth])
        return returns[depth <= reach].astype("<f4").tobytes()

    def _distances_to_own_body(self, rays):
        """From inside the box, every ray ends on its front face."""
        length, width, height = self.parent.size
        x, y, z = self._mount
        if abs(x) < length / 2 and abs(y) < width / 2 and z < height:
            return (length / 2 - x) / (rays @ self.axes())[:, 0]
        return self._distances_to(self.parent, rays, 0.0)

    def _distances_to(self, vehicle, rays, recess):
        """The embedded simulator's ray casting, which holds in mirrored axes too."""
        pitch, yaw, _ = np.radians(vehicle.rotation)
        size = vehicle.size - [min(2 * recess, 0.9 * vehicle.size[0]), 0, 0]
        with np.errstate(divide="ignore", invalid="ignore"):
            place = vehicle.position - [0, 0, vehicle.raised] - self.position
            return hit_box(Rays(*rays.T), box_terms(*place, yaw, math.tan(pitch), size))


class Camera(Sensor):
    """Sky, asphalt, dotted lane edges and red boxes."""

    kind = wire.CAMERA

    def measure(self, world, dt):
        width, height = int(self.number("image_size_x")), int(self.number("image_size_y"))
        head = struct.pack("<IIf", width, height, self.number("fov"))
        if not world.renders:
            return head + bytes(4 * width * height)
        focal, axes = width / (2 * math.tan(math.radians(self.number("fov") / 2))), self.axes()
        daylight = 1.0 if world.weather[5] > 0 else 0.3

        def lit(colour):
            return tuple(int(daylight * channel) for channel in colour)

        def pixels(points):
            forward, right, up = ((points - self.position) @ axes).T
            seen = (forward > 0.5) & (forward < 150)
            return np.column_stack([right, -up])[seen] * focal / forward[seen, None] + [width / 2, height / 2]

        image = Image.new("RGB", (width, height), lit(SKY))
        draw = ImageDraw.Draw(image)
        horizon = height / 2 + focal * math.tan(math.radians(self.rotation[0]))
        draw.rectangle([0, horizon, width, height], lit(ASPHALT))
        draw.point(pixels(world.terrain.lane_edges).ravel().tolist(), lit(PAINT))
        for vehicle in self.others(world):
            corners = pixels(np.vstack([vehicle.corners(), vehicle.corners() + [0, 0, vehicle.size[2]]]))
            for triangle in itertools.combinations(map(tuple, corners), 3):  # together, the convex hull
                draw.polygon(triangle, lit(BODYWORK))
        return head + image.tobytes("raw", "BGRX")


class Gnss(Sensor):
    kind = wire.GNSS

    def measure(self, world, dt):
        fix = world.map.transform_to_geolocation(carla.Location(*self.position))
        return pack([fix.latitude, fix.longitude, fix.altitude])


class Imu(Sensor):
    kind = wire.IMU

    def measure(self, world, dt):
        force = np.diff(self.track, 2, axis=0)[0] / dt**2 + [0, 0, GRAVITY]
        turn = np.array([0, 0, math.radians(self.parent.yaw_rate)])
        return pack([force @ self.axes(), turn @ self.axes(), math.radians(self.rotation[1] + 90) % math.tau])


class Collision(Sensor):
    kind = wire.COLLISION
    RAIL = Actor(0, [0, "static.guardrail", []], np.zeros((2, 3)))

    def measure(self, world, dt):
        hit = [two if one is self.parent else one for one, two in world.contacts if self.parent in (one, two)]
        if self.parent.on_rail:
            hit.append(self.RAIL)
        return pack([self.parent.record(), hit[0].record(), [0.0, 0.0, 0.0]]) if hit else None


TYPES = {
    "sensor.other.radar": Radar,
    "sensor.camera.rgb": Camera,
    "sensor.other.gnss": Gnss,
    "sensor.other.imu": Imu,
    "sensor.other.collision": Collision,
}
