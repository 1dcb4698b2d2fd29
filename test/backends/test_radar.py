"""The ray-cast radar against geometry worked by hand, and against a slow march along each ray."""

import numpy as np
import pytest
from drives import fixed_pedal, over_time, ticks_of
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.carla_fit import range_offsets
from carla_nn_car_following.backends.embedded.raycast import Rays, box_terms, hit_box


def returns_of(ticks):
    """Every valid return, as x, y, z from the sensor (for a level car) and Doppler."""
    depth, azimuth, altitude, velocity, valid = (
        over_time(ticks, lambda tick, name=name: getattr(tick.observation.radar, name))
        for name in ("depth", "azimuth", "altitude", "velocity", "valid")
    )
    level = depth * np.cos(altitude)
    return np.array([level * np.cos(azimuth), level * np.sin(azimuth), depth * np.sin(altitude), velocity])[
        :, valid
    ]


def parked(vehicles, **more):
    return {"duration": 2, "ego": {"speed": 0}, "vehicles": vehicles, **more}


def test_on_an_empty_road_about_15_rays_hit_the_ground_from_34_m_on():
    x, y, z, velocity = returns_of(ticks_of({"duration": 2, "ego": {"speed": 20}}, seeds=10))
    assert len(x) / 400 == pytest.approx(15, abs=1)
    assert x.min() == pytest.approx(1.2 / np.tan(np.radians(2)), abs=1)
    np.testing.assert_allclose(z, -1.2, atol=0.01)
    np.testing.assert_allclose(velocity, -20 * x / np.sqrt(x**2 + y**2 + z**2), atol=0.01)


@pytest.mark.parametrize(("distance", "hits"), [(10, 44), (20, 25), (50, 11), (90, 6)])
def test_hits_on_the_standard_lead_are_as_worked_out_for_carla(distance, hits):
    x, _, z, _ = returns_of(ticks_of(parked([{"clearance": distance - 0.4, "speed": 0}]), seeds=10))
    assert np.sum((z > -1.19) & (x < distance + 1)) / 400 == pytest.approx(hits, rel=0.12)


def test_gap_minus_range_is_carlas():
    assert range_offsets() == pytest.approx((3.6, 3.6), abs=0.15)


def test_a_car_to_the_left_is_seen_to_the_left_and_one_in_fifty_dopplers_is_wrong():
    scenario = parked([{"clearance": 20, "speed": 3, "lane": 1}])
    _, y, z, velocity = returns_of(ticks_of(scenario, seeds=40))
    on_car = z > -1.19
    assert 2.5 < y[on_car].min() < y[on_car].max() < 4.6
    assert np.median(velocity[on_car]) == pytest.approx(3 * np.cos(np.arctan(3.3 / 23)), abs=0.02)
    assert np.mean(np.abs(velocity[on_car] - 3) > 0.1) == pytest.approx(0.02, abs=0.005)


def test_a_truck_hides_the_car_beyond_it():
    x, _, z, _ = returns_of(
        ticks_of(parked([{"clearance": 40, "speed": 0}, {"type": "truck", "clearance": 15, "speed": 0}]))
    )
    assert 15 < x[z > -1.19].max() < 16.2


@pytest.mark.parametrize("radius", [150, -150])
def test_rails_and_poles_stand_on_circles_round_the_bends_centre(radius):
    road = {"guard_rails": True, "segments": [{"arc": 300, "radius": radius}]}
    x, y, z, _ = returns_of(ticks_of(parked([], road=road), seeds=20))
    off_centre_line = np.abs(np.hypot(x + 2, y - radius) - abs(radius))
    np.testing.assert_allclose(off_centre_line[z > -1.19], 5.75, atol=0.3)
    on_poles = z > -0.39
    station = abs(radius) * np.arctan2(x + 2, np.abs(y - radius))[on_poles]
    assert on_poles.sum() > 50
    np.testing.assert_allclose((station + 12.5) % 25, 12.5, atol=0.7)


def test_a_hill_ahead_is_hit_where_it_rises():
    road = {"segments": [{"straight": 40}, {"straight": 300, "grade": 0.1}]}
    x, y, z, _ = returns_of(ticks_of(parked([], road=road), seeds=10))
    s = np.hypot(x, y) + 2
    np.testing.assert_allclose(
        z + 1.2, np.where(s < 70, 0.1 * (s - 10) ** 2 / 120, 0.1 * (s - 40)), atol=0.08
    )


def test_full_braking_tips_the_car_by_a_degree():
    ticks = ticks_of({"duration": 1.5, "ego": {"speed": 30}}, fixed_pedal(-1.0))
    assert np.degrees(ticks[-1].observation.pitch[0]) == pytest.approx(-1.0, abs=0.01)


@given(st.floats(6, 30), st.floats(-4, 4), st.floats(-3.1, 3.1), st.integers(0, 99))
def test_a_box_is_entered_where_a_march_along_the_ray_first_lies_inside(x, y, yaw, seed):
    dy, dz = np.random.default_rng(seed).uniform([[-0.3], [-0.05]], [[0.3], [0.05]], (2, 30))
    t = hit_box(Rays(np.ones(30), dy, dz), box_terms(x, y, -1.2, yaw, 0.0, np.array([4.0, 2.0, 1.5])))
    steps = np.arange(0, 40, 0.002)[:, None]
    local = (steps - x + 1j * (steps * dy - y)) * np.exp(-1j * yaw)
    inside = (np.abs(local.real) < 2) & (np.abs(local.imag) < 1) & (np.abs(steps * dz + 0.45) < 0.75)
    hit = inside.any(axis=0)
    np.testing.assert_allclose(t[hit], steps[inside.argmax(axis=0), 0][hit], atol=0.003)
    assert np.sum(t[~hit] < 40) <= 1  # the march can step over a corner


def test_the_automotive_radar_has_its_noise_losses_ghosts_and_delay():
    scenario = parked([{"clearance": 30, "speed": 0}], duration=5)
    ticks = ticks_of(scenario, seeds=20, radar="automotive")
    assert not ticks[0].observation.radar.received.any()
    x, y, z, velocity = returns_of(ticks)
    on_car = (z > -1.1) & (np.abs(x - 30.65) < 1.2) & (np.abs(y) < 2) & (np.abs(velocity) < 0.5)
    assert x[on_car].std() == pytest.approx(0.25, abs=0.02)
    assert velocity[on_car].std() == pytest.approx(0.12, abs=0.01)
    assert over_time(ticks, lambda tick: tick.observation.radar.valid[:, -1]).mean() == pytest.approx(
        0.5, abs=0.04
    )
    wall = ticks_of(parked([{"type": "truck", "clearance": 0.3, "speed": 0}]), seeds=20, radar="automotive")
    assert over_time(wall[1:], lambda tick: tick.observation.radar.valid[:, :-1]).mean() == pytest.approx(
        0.9, abs=0.01
    )
