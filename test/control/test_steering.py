import numpy as np
import pytest
from drives import over_time, runs_of, ticks_of


@pytest.mark.parametrize("radius", [80, -250])
def test_in_a_steady_bend_the_wheel_takes_the_ackermann_angle(radius):
    (run,) = runs_of(
        {"duration": 12, "road": {"segments": [{"straight": 30}, {"arc": 400, "radius": radius}]}}, "classic"
    )
    assert run.trace["steer"][-40:].mean() * np.radians(70) == pytest.approx(
        np.arctan(3.0 / radius), rel=0.02
    )
    assert run.result["max_lane_offset"] < 0.3


@pytest.mark.parametrize(("steering", "final_y"), [("lane", 0.0), ("breadcrumb", 3.5)])
def test_only_breadcrumbs_take_the_leads_branch(steering, final_y):
    lead = {"clearance": 20.75, "speed": 16.67, "events": [{"at": 2, "lane": 1, "over": 6}]}
    ticks = ticks_of({"duration": 12, "vehicles": [lead]}, "classic", steering=steering)
    assert ticks[-1].truth.ego.y[0] == pytest.approx(final_y, abs=0.1)


def test_without_a_trail_breadcrumbs_keep_the_lane():
    scenario = {"duration": 5, "road": {"segments": [{"arc": 400, "radius": 100}]}}
    lane, crumbs = (
        over_time(ticks_of(scenario, "classic", steering=steering), lambda tick: tick.decision.command.steer)
        for steering in ("lane", "breadcrumb")
    )
    np.testing.assert_array_equal(lane, crumbs)
