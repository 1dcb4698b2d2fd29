"""The stand-in's actors, in CARLA's axes: y points right, and angles are degrees."""

import math

import carla
import catalogue
import numpy as np
import wire

from carla_nn_car_following.car.vehicle import VEHICLES, Actuator
from carla_nn_car_following.signals import GRAVITY

MODEL = VEHICLES["model3"]
DIVE = 1.0 / 8.0  # degrees of pitch for each m/s²
GEARBOX_WAKES = 2.0  # s of throttle before a new car finds a gear by itself
# Under full brake the logged Model 3 stops dead from this speed. That a lighter brake does so from a lower
# speed, by its square root, is a guess.
SNAP_SPEED, SNAP_DECEL = 3.5, 27.0  # m/s, m/s²
SPEED_LIMIT = 30.0  # km/h
ACTIVE, GREEN, CAR_TAG = 1, 2, 14


def matrix_of(location, rotation):
    """By CARLA's own geometry code, so that no sign here is ours."""
    pose = carla.Transform(carla.Location(*map(float, location)), carla.Rotation(*map(float, rotation)))
    return np.array(pose.get_matrix())


class Actor:
    token, tags, parent = b"", b"", None
    size = np.zeros(3)

    def __init__(self, actor_id, description, transform):
        self.id, self.description, self.type = actor_id, description, description[1]
        self.velocity, self.acceleration, self.yaw_rate = np.zeros(3), np.zeros(3), 0.0
        self.control = [0.0, 0.0, 0.0, False, False, False, 0]
        self.place(transform)

    def place(self, transform):
        self.position, self.rotation = (np.array(part, dtype=float) for part in transform)

    def pose(self):
        return [*self.position, *self.rotation]

    def axes(self):
        """Columns: forward, right and up."""
        return matrix_of(self.position, self.rotation)[:3, :3]

    def box(self):
        return [[0.0, 0.0, self.size[2] / 2], self.size / 2, [0.0, 0.0, 0.0]]

    def record(self):
        return [
            self.id,
            self.parent.id if self.parent else 0,
            self.description,
            self.box(),
            self.tags,
            self.token,
        ]

    def state(self):
        motion = [*self.pose(), *self.velocity, 0.0, 0.0, self.yaw_rate, *self.acceleration]
        return wire.ACTOR_STATE.pack(self.id, ACTIVE, *motion, *self.control, SPEED_LIMIT, GREEN, 0, 0, 0)


class Body(Actor):
    """What rays and other bodies can hit."""

    raised = 0.0  # m from its underside to its origin
    speed, has_physics, wedged, on_rail = 0.0, True, False, False

    def corners(self, length=None):
        length = length or self.size[0]
        offsets = np.array([[1, -1, 0], [1, 1, 0], [-1, -1, 0], [-1, 1, 0]]) * [length, self.size[1], 0] / 2
        return self.position + offsets @ self.axes().T

    def touches(self, other):
        """Whether no side of either footprint separates the two."""
        if math.dist(self.position, other.position) > (self.size[0] + other.size[0]) / 2 + 1:
            return False
        sides = np.hstack([self.axes()[:2, :2], other.axes()[:2, :2]])
        mine, theirs = self.corners()[:, :2] @ sides, other.corners()[:, :2] @ sides
        return bool(((mine.min(0) <= theirs.max(0)) & (theirs.min(0) <= mine.max(0))).all())


class Walker(Body):
    """Its origin is its middle. It has no inertia, and only a walker's control moves it."""

    def __init__(self, actor_id, description, transform):
        super().__init__(actor_id, description, transform)
        self.size = np.array(catalogue.WALKERS[self.type])
        self.raised = self.size[2] / 2

    def box(self):
        return [[0.0, 0.0, 0.0], self.size / 2, [0.0, 0.0, 0.0]]

    def walk(self, direction, speed, jump):
        self.velocity = np.array(direction) * speed

    def ground(self, town):
        return town.get_waypoint(carla.Location(*self.position)).transform.location.z, 0.0

    def move(self, town, dt):
        self.position += self.velocity * dt
        self.position[2] = self.ground(town)[0] + self.raised
        if self.velocity.any():
            self.rotation[1] = math.degrees(math.atan2(self.velocity[1], self.velocity[0]))


class Vehicle(Body):
    """A bicycle on the map's surface. Every type has the embedded Model 3's pedals."""

    tags = bytes([CAR_TAG])

    def __init__(self, actor_id, description, transform):
        super().__init__(actor_id, description, transform)
        *size, self._wheelbase = catalogue.VEHICLES[self.type]
        self.size = np.array(size)
        self.tyre_friction = catalogue.TYRE_FRICTION
        self._falling, self._gearbox_asleep = 0.0, GEARBOX_WAKES
        self._actuator, self._actuator_step = None, None

    def push(self, velocity):
        self.speed = float(self.axes()[:, 0] @ velocity)

    def ground(self, town):
        """Height and slope of the road under the car."""
        lane = town.get_waypoint(carla.Location(*self.position)).transform
        ahead = math.cos(math.radians(lane.rotation.yaw - self.rotation[1]))
        return lane.location.z, math.atan(math.tan(math.radians(lane.rotation.pitch)) * ahead)

    def move(self, town, dt):
        if not self.has_physics:
            self.velocity = np.zeros(3)
            return
        height, slope = self.ground(town)
        if self.position[2] > height + 0.1 + abs(self.speed) * dt * 0.2 or self._falling:
            self._fall(height, dt)
            return
        grip = MODEL.grip * self.tyre_friction / catalogue.TYRE_FRICTION
        accel = min(max(self._engine(dt), -grip), grip) - GRAVITY * math.sin(slope)
        if self.speed < SNAP_SPEED * math.sqrt(max(self.control[2], 0.0)):
            accel = -SNAP_DECEL
        before, self.speed = self.speed, max(self.speed + accel * dt, 0.0) * (not self.wedged)

        share = np.interp(3.6 * self.speed, *zip(*catalogue.STEERING_CURVE, strict=True))
        curvature = (
            math.tan(math.radians(self.control[1] * catalogue.MAX_STEER_DEGREES * share)) / self._wheelbase
        )
        most = 1.2 * grip / max(self.speed**2, 1.0)
        curvature = min(max(curvature, -most), most)
        distance = (before + self.speed) / 2 * dt * math.cos(slope)
        yaw, slip = math.radians(self.rotation[1]), math.atan(curvature * self._wheelbase / 2)
        course = yaw + slip + curvature * distance / 2
        self.position += [
            distance * math.cos(course),
            distance * math.sin(course),
            distance * math.tan(slope),
        ]
        yaw += curvature * distance
        self.rotation[1] = math.remainder(math.degrees(yaw), 360)
        self.position[2], slope = self.ground(town)
        self.rotation[0] = math.degrees(slope) + DIVE * max((self.speed - before) / dt, -grip)
        self.yaw_rate = math.degrees(curvature * distance / dt)
        level = math.cos(slope)
        direction = [level * math.cos(yaw + slip), level * math.sin(yaw + slip), math.sin(slope)]
        self._set_velocity(self.speed * np.array(direction), dt)

    def wheel_positions(self):
        return self.corners(self._wheelbase)

    def _engine(self, dt):
        throttle, _, brake, _, _, manual, _ = self.control
        self._gearbox_asleep = 0.0 if manual else self._gearbox_asleep - dt * (throttle > 0)
        pedal = -brake if brake else throttle * (self._gearbox_asleep <= 0)
        if dt != self._actuator_step:
            self._actuator, self._actuator_step = Actuator(MODEL.delay, MODEL.lag, dt, 1), dt
        return self._actuator.step(MODEL.acceleration(pedal, self.speed)).item()

    def _fall(self, height, dt):
        self._falling += GRAVITY * dt
        self.position[2] -= self._falling * dt
        if self.position[2] <= height:
            self.position[2], self._falling = height, 0.0
        self._set_velocity(np.array([0.0, 0.0, -self._falling]), dt)

    def _set_velocity(self, velocity, dt):
        self.acceleration, self.velocity = (velocity - self.velocity) / dt, velocity
