"""How hard the car brakes for one track, by its probability."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.config import Params
from carla_nn_car_following.control.belief import assess
from carla_nn_car_following.control.stopping import StoppingModel

PHANTOM_DECEL = 2.0


def threat(probabilities, clearance, speed, its_speed=0.0):
    column = np.array(probabilities, dtype=float)[:, None]
    tracks = SimpleNamespace(
        probability=column,
        confirmed=column > 0.75,
        clearance=0 * column + clearance,
        speed=0 * column + its_speed,
        accel=0 * column,
    )
    return assess(tracks, np.full(len(column), speed), StoppingModel(Params()), np.zeros(len(column), bool))


@given(st.floats(1, 200), st.floats(0, 40), st.floats(0, 1))
def test_more_belief_never_means_less_braking(clearance, speed, share):
    found = threat(np.linspace(0.26, 1, 60), clearance, speed, share * speed)
    assert (np.diff(found.caution) <= 1e-9).all() and (np.diff(found.needed) >= -1e-9).all()


@given(st.floats(0.5, 200), st.floats(0, 40))
def test_an_even_chance_of_a_stationary_obstacle_never_causes_hard_braking(clearance, speed):
    found = threat([0.58], clearance, speed)
    assert found.caution > -PHANTOM_DECEL and found.needed == 0


def test_a_distant_object_gets_gentle_braking_while_unsure_and_all_that_it_takes_once_sure():
    unlikely, unsure, sure = threat([0.2, 0.55, 0.999], 150.0, 30.0).caution
    assert unlikely == np.inf and -PHANTOM_DECEL < unsure < -1
    assert sure == pytest.approx(-(30**2) / (2 * (150 - 2.2 - 0.15 * 30)))


def test_less_confidence_is_enough_when_waiting_would_make_the_collision_certain():
    with_time, at_the_last_moment = (threat([0.88], clearance, 20.0) for clearance in (120.0, 32.0))
    assert with_time.needed == 0 and at_the_last_moment.needed > 7
