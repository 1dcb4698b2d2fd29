"""The OpenDRIVE that we write, as CARLA's own parser reads it."""

import numpy as np
import pytest

from carla_nn_car_following.openscenario.write_road import ROAD_ID, lane_id, opendrive
from carla_nn_car_following.scenario.model import Road, Segment
from carla_nn_car_following.scenario.road import Roads, centre_line


@pytest.mark.parametrize("lane", [2, 0, -1])
def test_carla_finds_each_lane_where_the_embedded_simulator_has_it(lane):
    carla = pytest.importorskip("carla")
    segments = (
        Segment(straight=20, grade=0.02),
        Segment(spiral=80, radius=120, grade=-0.03),
        Segment(arc=150, radius=120),
        Segment(arc=40, radius=-30, grade=0.05),
    )
    road = Road(guard_rails=True, segments=segments, lane_width=3.2, lanes_left=2)
    world = carla.Map("written", opendrive(road, ahead=500, behind=50))
    s = np.arange(0.0, 490, 7)
    ours, _, _ = Roads([centre_line(road, 500)]).locate(s[None], np.full((1, len(s)), lane * 3.2))
    theirs = [world.get_waypoint_xodr(ROAD_ID, lane_id(road, lane), at + 50).transform.location for at in s]
    found = np.array([(place.x, -place.y, place.z) for place in theirs])
    assert found == pytest.approx(np.column_stack([ours.x[0], ours.y[0], ours.z[0]]), abs=0.02)
