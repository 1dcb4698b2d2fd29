"""Spawning and actuating cars and pedestrians, and testing whether a car can leave its place."""

import math
from dataclasses import dataclass

import carla
import numpy as np

from ...scenario.model import Actor
from ...scenario.road import Roads
from ...signals import Array
from . import axes
from .session import Session

EGO_BLUEPRINT = "vehicle.tesla.model3"
BLUEPRINTS = {
    "car": "vehicle.audi.a2",
    "van": "vehicle.mercedes.sprinter",
    "truck": "vehicle.carlamotors.firetruck",
    "motorcycle": "vehicle.kawasaki.ninja",
    "bicycle": "vehicle.diamondback.century",
    "pedestrian": "walker.pedestrian.0001",
    "bus": "vehicle.carlamotors.firetruck",  # CARLA's own bus is 3.9 m wide, which is more than a lane
    "obstacle": "vehicle.audi.a2",
}
SPAWN_HEIGHT = 0.5  # m; a car that touches the road is not spawned
WALKER_ORIGIN = 0.93  # m above its feet
LANDING_TIME = 1.0  # s
SHORTEST_TRIAL = 1.5  # s
UNBLOCKED_DISTANCE = 2.0  # m; a free car covers about 7 in the shortest trial


class VehicleActuator:
    """Turns a wheel angle into CARLA's steer, which is positive to the right and weaker at high speed."""

    def __init__(self, car: carla.Vehicle) -> None:
        self._id, physics = car.id, car.get_physics_control()
        self._max_angle = np.radians(max(wheel.max_steer_angle for wheel in physics.wheels))
        self._curve = np.array([(point.x / 3.6, point.y) for point in physics.steering_curve]).T

    def control(self, pedal: float, angle: float, speed: float) -> carla.VehicleControl:
        steer = float(-angle / (self._max_angle * np.interp(abs(speed), *self._curve)))
        throttle, brake = max(float(pedal), 0.0), max(-float(pedal), 0.0)
        return carla.VehicleControl(throttle=throttle, steer=min(max(steer, -1.0), 1.0), brake=brake)

    def commands(self, velocity: Array, pedal: float, angle: float) -> list[object]:
        control = self.control(pedal, angle, math.hypot(*velocity))
        return [
            carla.command.ApplyVehicleControl(self._id, control),
            carla.command.ApplyTargetVelocity(self._id, axes.vector(*velocity)),
        ]


class WalkerActuator:
    def __init__(self, walker: carla.Walker) -> None:
        self._id = walker.id

    def commands(self, velocity: Array, pedal: float, angle: float) -> list[object]:
        speed = math.hypot(*velocity[:2])
        east, north = velocity[:2] / speed if speed else (1.0, 0.0)
        direction = axes.vector(east, north, 0.0)
        return [carla.command.ApplyWalkerControl(self._id, carla.WalkerControl(direction, speed))]


def actuator_of(actor: carla.Actor) -> VehicleActuator | WalkerActuator:
    return WalkerActuator(actor) if isinstance(actor, carla.Walker) else VehicleActuator(actor)


def facing_of(actor: Actor) -> float:
    """Radians to the left of the road's direction. An oncoming car is turned round, so it drives forward."""
    backwards = actor.speed * math.cos(math.radians(actor.heading)) < -1e-6
    return math.radians(actor.heading) + math.pi * backwards


def places_on(roads: Roads, s: Array, d: Array, facing: Array) -> Array:
    """(N, 5) x, y, z, yaw and pitch of cars that stand on the road."""
    pose, _, grade = roads.locate(s[None], d[None], facing)
    return np.concatenate([pose.x, pose.y, pose.z, pose.yaw, np.arctan(grade * np.cos(facing))]).T


def spawn_at(session: Session, name: str, place: Array, role: str | None = None) -> carla.Vehicle | None:
    """Spawn a vehicle just above x, y, z, yaw and pitch. None if the place is taken."""
    x, y, z, *angles = place
    blueprint = session.blueprint(name, {"role_name": role} if role else None)
    if name.startswith("walker."):
        z, angles = z + WALKER_ORIGIN, angles[:1]
    return session.spawn(blueprint, axes.transform(x, y, z + SPAWN_HEIGHT, *angles))


def settle(session: Session, cars: list[carla.Vehicle]) -> carla.WorldSnapshot:
    """Wait until new cars have dropped onto the road. Before the first tick, they are at (0, 0, 0)."""
    _control_all(session, cars, carla.VehicleControl(brake=1.0))
    return session.tick(round(LANDING_TIME / session.dt))


def engage_gear(session: Session, cars: list[carla.Vehicle]) -> None:
    """Without this a new car ignores the throttle for about 2 s."""
    _control_all(session, cars, carla.VehicleControl(manual_gear_shift=True, gear=1))
    session.tick()


def _control_all(session: Session, actors: list[carla.Actor], control: carla.VehicleControl) -> None:
    cars = [actor for actor in actors if isinstance(actor, carla.Vehicle)]
    session.send([carla.command.ApplyVehicleControl(car.id, control) for car in cars])


@dataclass(frozen=True)
class ThrottleTrial:
    distance: float  # m from the start, at the end
    top_speed: float
    final_speed: float

    @property
    def moved(self) -> bool:
        return self.distance >= UNBLOCKED_DISTANCE


def throttle_trial(session: Session, place: Array, duration: float) -> ThrottleTrial | None:
    """Drive a spare ego straight ahead at full throttle, then remove it. None if it cannot be spawned."""
    car = spawn_at(session, EGO_BLUEPRINT, place)
    if car is None:
        return None
    start = axes.actor_states(settle(session, [car]), [car.id])
    engage_gear(session, [car])
    session.send([carla.command.ApplyVehicleControl(car.id, carla.VehicleControl(throttle=1.0))])
    run = [axes.actor_states(session.tick(), [car.id]) for _ in range(round(duration / session.dt))]
    session.destroy([car])
    session.tick()  # only now is its place free
    speeds = [motion.speed.item() for motion in run]
    return ThrottleTrial(
        float(np.hypot(*(run[-1].position - start.position)[0, :2])), max(speeds), speeds[-1]
    )
