"""The detection probability, against the geometry of the beams."""

import numpy as np
import pytest

from carla_nn_car_following.car.radar import radar_of
from carla_nn_car_following.config import load_params
from carla_nn_car_following.perception.beam import FieldOfView

VIEW = FieldOfView(radar_of(load_params(radar="automotive")))


def test_a_low_body_sinks_under_the_beam_where_the_beams_floor_meets_it():
    sinks_at = 0.5 / np.tan(np.radians(2))  # it is 0.5 m lower than the radar
    near, just_beyond, far = VIEW.share_up(sinks_at * np.array([0.99, 1.2, 3.0]), np.full(3, -0.5))
    assert near == 0 < just_beyond < 0.5 and far == 1
    assert VIEW.share_up(np.array([1.0, 50.0]), np.zeros(2)).tolist() == [1, 1]


def test_beyond_the_wide_beams_range_only_the_narrow_beam_counts():
    ahead = np.array([55.0, 65.0, 65.0, 205.0])
    shares = VIEW.share_across(ahead + 2, np.array([20.0, 20.0, 0.0, 0.0]), np.full(4, 2.0))
    assert shares.tolist() == [1, 0, 1, 0]


def test_half_of_a_body_on_the_edge_of_the_view_is_in_view():
    x = np.array([12.0])
    assert VIEW.share_across(x, VIEW.half_width(x), np.array([2.0])) == pytest.approx(0.5)
