"""The things in the world that the radar's rays can meet as boxes: road users, bridges and signs."""

from collections.abc import Sequence

import numpy as np

from ...car.vehicle import load_vehicle
from ...scenario.case import Case
from ...scenario.model import BODY_SIZES, OVERHEAD_SIZES
from ...scenario.road import Roads
from ...scenario.traffic import Traffic
from ...signals import Array, Poses
from ...support.errors import unknown
from ...support.seeding import TABLE_LENGTH, table_offsets

STANDARD_RECESS, MAX_RECESS = 0.25, 0.4  # m from a vehicle's box to its reflecting surface
# Rows of the table: x, y, z and yaw, grade, size, velocity, recess, and the share of rays that return.
SIZE, VELOCITY, RECESS, SHARE, ROWS = slice(5, 8), slice(8, 11), 11, 12, 13


class Reflectors:
    """A (13, B, N) table in the world's axes: the road users, then what is overhead.

    Unused columns have no size.
    """

    def __init__(self, cases: Sequence[Case]) -> None:
        self._measured = {each.type: each for each in load_vehicle(cases[0].params.vehicle).reflections}
        for name in self._measured.keys() - BODY_SIZES.keys():
            raise unknown(f"type in the reflections of {cases[0].params.vehicle}:", name, BODY_SIZES)
        self._moving, self._fixed = np.zeros((2, ROWS, len(cases), 0))
        self._table = self._moving

    def restart(self, rows: Array, cases: Sequence[Case], traffic: Traffic, roads: Roads) -> None:
        size, overheads = traffic.bodies.size, [case.scenario.road.overhead for case in cases]
        moving = self._moving = _widened(self._moving, size.shape[1])
        fixed = self._fixed = _widened(self._fixed, max(map(len, overheads)))
        moving[SIZE, rows], moving[SHARE, rows], fixed[:, rows] = size[rows].transpose(2, 0, 1), 1.0, 0.0
        seeds, columns = np.array([case.params.seed for case in cases]), np.arange(size.shape[1])
        drawn = table_offsets(seeds.repeat(len(columns)), np.tile(-2 - columns, len(seeds)))[0]
        deepest = np.minimum(MAX_RECESS, size[rows, :, 0] / 2)
        moving[RECESS, rows] = drawn.reshape(len(seeds), -1) / TABLE_LENGTH * deepest
        for row, case, overhead in zip(rows, cases, overheads, strict=True):
            for column, actor in enumerate(case.scenario.vehicles):
                if measured := self._measured.get(actor.type):
                    moving[RECESS:, row, column] = measured.depth, measured.share
                elif column == 0 and actor.type == "car":  # the standard lead
                    moving[RECESS, row, column] = STANDARD_RECESS
            for column, thing in enumerate(overhead):
                fixed[: SIZE.stop, row, column] = thing.at, 0, thing.height, 0, 0, *OVERHEAD_SIZES[thing.type]
        if any(overheads):
            below, _, grade = roads.locate(fixed[0], fixed[1])
            placed = np.array([below.x, below.y, below.z + fixed[2], below.yaw, grade])
            fixed[: SIZE.start, rows], fixed[SHARE] = placed[:, rows], 1.0
        self._table = np.concatenate([moving, fixed], axis=2)

    def at(self, traffic: Traffic, poses: Poses, curvature: Array, grade: Array) -> Array:
        """The table, with the road users where they are now."""
        others = traffic.bodies
        heading = poses.yaw - others.turn
        cos, sin = np.cos(heading), np.sin(heading)
        along, across = traffic.along_speed * (1 - curvature * others.d), traffic.lateral_speed
        moving = self._table[..., : along.shape[1]]
        moving[: SIZE.start] = poses.x, poses.y, poses.z, poses.yaw, grade
        moving[VELOCITY] = along * cos - across * sin, along * sin + across * cos, traffic.along_speed * grade
        return self._table


def _widened(table: Array, columns: int) -> Array:
    extra = columns - table.shape[2]
    return np.concatenate([table, np.zeros((*table.shape[:2], extra))], axis=2) if extra > 0 else table
