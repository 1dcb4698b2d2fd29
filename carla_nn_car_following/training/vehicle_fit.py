from ..car.vehicle import Vehicle
from ..signals import Array
from .calibration import fit_vehicle, rms  # noqa: F401


def rmse(vehicle: Vehicle, pedal: Array, speed: Array, accel: Array) -> float:
    return rms(vehicle.acceleration(pedal, speed) - accel)
