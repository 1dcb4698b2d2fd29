"""The driving of the road users that have a script."""

from collections.abc import Sequence
from dataclasses import replace

import carla
import numpy as np

from ...car.vehicle import VEHICLES
from ...scenario.model import Scenario
from ...scenario.road_tables import Roads
from ...scenario.traffic import Bodies, Traffic
from .cars import facing_of, mover_of
from .fleet import Fleet, columns

__all__ = ["Scripts"]

CATCH_UP = 2.0, 1.0  # 1/s and at most m/s: speed added for each metre that a car is behind its script
LATERAL_BANDWIDTH = 2.0  # rad/s
SNAP_SPEED = 5.0  # m/s; somewhere below it, the brake would stop a car dead
WHEELBASE_SHARE = 0.65  # of a vehicle's length


class Scripts:
    """Keeps real cars on their scripts: steered by their wheels, with their speed set anew on every tick.

    Pedals alone cannot hold a profile on engines that nobody has measured, and a teleported car has no
    speed for the radar to read. Whoever walks, or crosses the road, is given a velocity and is not steered.
    """

    def __init__(self, scenario: Scenario, cars: Sequence[carla.Actor], dt: float, roads: Roads) -> None:
        actors, extents = scenario.vehicles, [car.bounding_box.extent for car in cars]
        as_built = [
            replace(actor, length=2 * extent.x, width=2 * extent.y)
            for actor, extent in zip(actors, extents, strict=True)
        ]
        self.traffic = Traffic([replace(scenario, vehicles=tuple(as_built))], dt, roads)
        self.movers = [mover_of(car) for car in cars]
        self._dt, self._used = dt, slice(len(cars))
        self._facing = np.where(np.cos([facing_of(actor) for actor in actors]) < 0, -1.0, 1.0)
        self._steered = np.array([not each.crosses and each.type != "pedestrian" for each in actors], bool)

    @property
    def planned(self) -> Bodies:
        return columns(self.traffic.bodies, self._used)

    def advance(self, fleet: Fleet) -> list[object]:
        """Move the scripts on by a tick. Returns the commands that take the cars along."""
        traffic, own = self.traffic, slice(1, len(self.movers) + 1)
        before, drift_before = self.planned, traffic.lateral_speed[0, self._used]
        along = traffic.along_speed[0, self._used]
        traffic.step(columns(fleet.bodies, slice(1)))
        after, drift = self.planned, traffic.lateral_speed[0, self._used]
        actual, motion = columns(fleet.bodies, own), fleet.motion

        gain, limit = CATCH_UP
        moving = ((before.speed != 0) | (after.speed != 0))[0]
        along = moving * (along + np.clip(gain * (before.s - actual.s)[0], -limit, limit))
        along *= 1 - fleet.curvature[own] * actual.d[0]  # the inside of a bend is shorter
        speed = self._facing * along / np.maximum(np.cos(actual.turn[0]), 0.5) / np.cos(motion.pitch[own])
        velocity = motion.velocity[own] + (speed - motion.speed[own])[:, None] * motion.forward[own]

        wheelbase, pace = WHEELBASE_SHARE * actual.size[0, :, 0].clip(1.0), np.maximum(abs(speed), 2.0)
        bandwidth = np.minimum(pace / (2 * wheelbase), LATERAL_BANDWIDTH)  # lower when slow, or it shimmies
        off_line = (before.d - actual.d)[0]
        sideways = (
            (drift - drift_before) / self._dt
            + 2 * bandwidth * (drift_before - fleet.lateral_speed[own])
            + bandwidth**2 * off_line
        )
        angle = np.arctan(self._facing * wheelbase * (fleet.curvature[own] + sideways / pace**2))

        across = (drift != 0) * (drift + np.clip(gain * off_line, -limit, limit))
        free = (along + 1j * across) * np.exp(1j * fleet.road_heading[own])
        unsteered = ~self._steered
        velocity[unsteered, :2] = np.column_stack([free.real, free.imag])[unsteered]
        speed, moving = np.where(unsteered, abs(free), speed), np.where(unsteered, free != 0, moving)
        pedal = np.where(moving, VEHICLES["model3"].pedal_for(self._facing * after.accel[0], abs(speed)), -1)
        pedal = np.where(moving & (abs(speed) < SNAP_SPEED), np.maximum(pedal, 0.0), pedal)
        states = zip(self.movers, velocity, pedal, angle * self._steered, strict=True)
        return [command for mover, *state in states for command in mover.commands(*state)]
