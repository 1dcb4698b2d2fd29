"""Putting cars on the road, and the trial that finds out whether one can leave its place."""

from dataclasses import dataclass

import carla
import numpy as np

from ...scenario.road import Roads
from ...signals import Array
from . import axes
from .session import Session

__all__ = [
    "BLUEPRINTS",
    "EGO",
    "Trial",
    "Wheels",
    "engage_gear",
    "places_on",
    "set_down",
    "settle",
    "throttle_trial",
]

EGO = "vehicle.tesla.model3"
BLUEPRINTS = {
    "car": "vehicle.audi.a2",
    "van": "vehicle.mercedes.sprinter",
    "truck": "vehicle.carlamotors.firetruck",
    "motorcycle": "vehicle.kawasaki.ninja",
}
LIFT = 0.5  # m; a car that touches the road is not spawned
SETTLING = 1.0  # s
SHORTEST_TRIAL = 1.5  # s
UNBLOCKED_DISTANCE = 2.0  # m; a free car covers about 7 in the shortest trial


class Wheels:
    """Turns a wheel angle into CARLA's steer, which is positive to the right and does less at speed."""

    def __init__(self, physics: carla.VehiclePhysicsControl) -> None:
        self._lock = np.radians(max(wheel.max_steer_angle for wheel in physics.wheels))
        self._curve = np.array([(point.x / 3.6, point.y) for point in physics.steering_curve]).T

    def control(self, pedal: float, angle: float, speed: float) -> carla.VehicleControl:
        steer = float(-angle / (self._lock * np.interp(abs(speed), *self._curve)))
        throttle, brake = max(float(pedal), 0.0), max(-float(pedal), 0.0)
        return carla.VehicleControl(throttle=throttle, steer=min(max(steer, -1.0), 1.0), brake=brake)


def places_on(roads: Roads, s: Array, d: Array, facing: Array) -> Array:
    """(N, 5) x, y, z, yaw and pitch of cars that stand on the road."""
    pose, _, grade = roads.locate(s[None], d[None], np.where(facing < 0, np.pi, 0.0))
    return np.concatenate([pose.x, pose.y, pose.z, pose.yaw, np.arctan(grade) * facing]).T


def set_down(session: Session, name: str, place: Array, role: str | None = None) -> carla.Vehicle | None:
    """Spawn a vehicle just above x, y, z, yaw and pitch. None if the place is taken."""
    x, y, z, *angles = place
    blueprint = session.blueprint(name, {"role_name": role} if role else None)
    return session.spawn(blueprint, axes.transform(x, y, z + LIFT, *angles))


def settle(session: Session, cars: list[carla.Vehicle]) -> carla.WorldSnapshot:
    """Until it has been ticked a new car reads as standing at (0, 0, 0), and then it still has to land."""
    session.send([carla.command.ApplyVehicleControl(car.id, carla.VehicleControl(brake=1.0)) for car in cars])
    return session.tick(round(SETTLING / session.dt))


def engage_gear(session: Session, cars: list[carla.Vehicle]) -> None:
    """Without this a new car ignores the throttle for about 2 s."""
    first_gear = carla.VehicleControl(manual_gear_shift=True, gear=1)
    session.send([carla.command.ApplyVehicleControl(car.id, first_gear) for car in cars])
    session.tick()


@dataclass(frozen=True)
class Trial:
    distance: float  # m from the start, at the end
    top_speed: float
    final_speed: float

    @property
    def moved(self) -> bool:
        return self.distance >= UNBLOCKED_DISTANCE


def throttle_trial(session: Session, place: Array, duration: float) -> Trial | None:
    """Drive a spare ego straight ahead at full throttle, then remove it. None if it cannot be spawned."""
    car = set_down(session, EGO, place)
    if car is None:
        return None
    start = axes.motion_of(settle(session, [car]), [car.id])
    engage_gear(session, [car])
    session.send([carla.command.ApplyVehicleControl(car.id, carla.VehicleControl(throttle=1.0))])
    run = [axes.motion_of(session.tick(), [car.id]) for _ in range(round(duration / session.dt))]
    session.destroy([car])
    session.tick()  # only now is its place free
    speeds = [motion.speed.item() for motion in run]
    return Trial(float(np.hypot(*(run[-1].position - start.position)[0, :2])), max(speeds), speeds[-1])
