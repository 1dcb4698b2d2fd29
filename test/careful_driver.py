"""UN R157's careful and competent driver. A test checks our grids against its known crash rates."""

from collections.abc import Sequence

import numpy as np

from carla_nn_car_following.backends.truth import touching
from carla_nn_car_following.car.vehicle import EGO_LENGTH
from carla_nn_car_following.evaluation.suites.r157 import (
    CAR_LENGTH,
    CAR_WIDTH,
    DURATION,
    STEP,
    GridPoint,
    scenario_at,
)
from carla_nn_car_following.scenario.road import Bodies
from carla_nn_car_following.scenario.traffic import Traffic
from carla_nn_car_following.signals import Array

TIME_GAP, REACTION_TIME, CUT_IN_TTC = 2.0, 0.75, 2.0  # s
COASTING, MAX_DECEL, JERK = 0.4, 7.59, 12.65  # m/s², m/s², m/s³
NOTICED_SWERVE = 0.375  # m


def crashes(points: Sequence[GridPoint]) -> Array:
    """Whether the careful driver crashes at each point of the grids."""
    scenarios = [scenario_at(point, lambda speed: TIME_GAP * speed).scenario for point in points]
    cut_in, cut_out = (
        np.array([grid.startswith(kind) for grid, _ in points]) for kind in ("cut-in", "cut-out")
    )
    traffic, zero = Traffic(scenarios, STEP), np.zeros((len(points), 1))
    speed = np.array([[scenario.ego.speed] for scenario in scenarios])
    size = np.tile([CAR_LENGTH, CAR_WIDTH, 1.5], (len(points), 1, 1))
    ego = Bodies(zero + (EGO_LENGTH - CAR_LENGTH) / 2, zero, zero, speed, zero, size)
    crashed, safe, alarmed = np.zeros((3, len(points)), dtype=bool)
    alarmed_for, decel = np.zeros((2, len(points)))
    for _ in range(round(DURATION / STEP)):
        other = traffic.bodies
        aside, closing = np.abs(other.d[:, 0]), ego.speed[:, 0] - other.speed[:, 0]
        clearance = other.s[:, 0] - ego.s[:, 0] - CAR_LENGTH
        in_the_way = cut_in & (aside < CAR_WIDTH) & (clearance > 0)
        safe |= in_the_way & ~alarmed & (clearance > CUT_IN_TTC * closing)
        alarmed |= np.where(cut_in, in_the_way, ~cut_out | (aside > NOTICED_SWERVE))
        alarmed_for += STEP * alarmed
        decel = np.where(
            alarmed_for > REACTION_TIME, np.minimum(decel + JERK * STEP, MAX_DECEL), COASTING * alarmed
        )
        ego.speed = np.maximum(ego.speed - decel[:, None] * STEP, 0.0)
        ego.s = ego.s + ego.speed * STEP
        traffic.step(ego)
        crashed |= touching(ego, traffic.bodies).any(axis=1) & ~safe
    return crashed
