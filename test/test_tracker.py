"""Each way in which the original system lost or invented its lead, on both radars."""

import numpy as np
import pytest
from driving import fixed_pedal, over_time, runs_of, ticks_of

from carla_nn_car_following.vehicle import load_vehicle

both_radars = pytest.mark.parametrize("radar", ["standard", "automotive"])
DIP = {"segments": [{"straight": 120, "grade": -0.06}, {"straight": 150, "grade": 0.06}, {"straight": 99}]}


def has_lead(ticks):
    return over_time(ticks, lambda tick: tick.decision.tracks.has_lead)


def feature(ticks, name):
    return over_time(ticks, lambda tick: tick.decision.tracks.features[name])


def range_error(ticks):
    return feature(ticks, "d_radar") + 3.6 - over_time(ticks, lambda tick: tick.truth.lead.gap)


@both_radars
def test_neither_a_dip_nor_a_dive_nor_a_bridge_looks_like_a_stopped_car(radar):
    road = DIP | {"overhead": [{"at": 130}, {"at": 250, "type": "sign"}]}
    scenario = {"duration": 12, "ego": {"speed": 25}, "road": road}
    assert not has_lead(ticks_of(scenario, seeds=8, radar=radar)).any()
    assert not has_lead(ticks_of(scenario | {"duration": 4}, fixed_pedal(-1.0), seeds=8, radar=radar)).any()


@both_radars
def test_a_stopped_car_is_kept_in_our_lane_and_ignored_beside_it(radar):
    beside = [
        {"type": kind, "lane": lane, "clearance": 90, "speed": 0}
        for kind, lane in (("truck", 1), ("car", -1))
    ]
    scenario = {"duration": 5, "ego": {"speed": 25}, "vehicles": beside}
    assert not has_lead(ticks_of(scenario, seeds=8, radar=radar)).any()
    ticks = ticks_of(
        scenario | {"vehicles": [{"clearance": 150, "speed": 0}, *beside]}, seeds=8, radar=radar
    )[60:]
    assert np.abs(range_error(ticks)).max() < 0.5
    np.testing.assert_allclose(feature(ticks, "closing_rate"), 25, atol=0.5)


def test_a_distant_motorcycle_in_a_bend_is_confirmed_in_time_though_it_is_seldom_hit():
    road = {"segments": [{"arc": 600, "radius": 700}]}
    bike = {"type": "motorcycle", "clearance": 120, "speed": 0}
    scenario = {"duration": 1.3, "ego": {"speed": 33}, "road": road, "vehicles": [bike]}
    assert has_lead(ticks_of(scenario, seeds=200, radar="automotive"))[-1].mean() > 0.975


def test_a_truck_that_cuts_in_flank_first_ends_up_with_one_track():
    truck = {"type": "truck", "lane": 1, "clearance": 25, "speed": 30}
    cutting_in = truck | {"events": [{"at": 0.5, "lane": 0, "over": 4}]}
    scenario = {"duration": 9, "ego": {"speed": 30}, "vehicles": [cutting_in]}
    last = ticks_of(scenario, seeds=60, radar="automotive")[-1]
    assert (last.decision.tracks.confirmed.sum(axis=1) == 1).all()


def test_range_noise_does_not_pull_a_truck_that_we_pass_closely_into_our_lane():
    truck = {"type": "truck", "lane": -1, "offset": 0.4, "clearance": 6, "speed": 16}
    scenario = {"duration": 5, "ego": {"speed": 20}, "vehicles": [truck]}
    assert not has_lead(ticks_of(scenario, seeds=100, radar="automotive")).any()


@both_radars
@pytest.mark.parametrize("radius", [125, -125])
def test_the_lead_is_held_in_a_bend_beyond_8_degrees_and_rails_are_not_taken(radar, radius):
    road = {"guard_rails": True, "segments": [{"arc": 400, "radius": radius}]}
    scenario = {"duration": 6, "ego": {"speed": 16}, "road": road}
    ticks = ticks_of(scenario | {"vehicles": [{"clearance": 40, "speed": 16}]}, seeds=4, radar=radar)[20:]
    assert np.degrees(np.median(feature(ticks, "azimuth"))) * np.sign(radius) > 8
    assert np.abs(range_error(ticks)).max() < 1.0
    assert not has_lead(ticks_of(scenario, seeds=4, radar=radar)).any()


@both_radars
def test_a_cut_in_is_confirmed_within_a_few_ticks_while_the_old_lead_is_kept(radar):
    ticks = ticks_of("cutin", "classic", seeds=8, radar=radar, duration=4)
    entered = over_time(ticks, lambda tick: tick.truth.lead_index[0] == 1).argmax()
    assert (feature(ticks, "closing_rate")[entered + 6] > 4).all()
    tracks = ticks[entered + 6].decision.tracks
    assert (tracks.confirmed & (np.abs(tracks.speed - 16.67) < 1)).any(axis=1).all()


@both_radars
def test_a_track_coasts_for_at_most_1_25_s_and_is_then_found_again(radar):
    faults = [{"type": "blind", "at": 1, "over": 3}]
    scenario = {
        "duration": 5,
        "ego": {"speed": 20},
        "vehicles": [{"clearance": 40, "speed": 18}],
        "faults": faults,
    }
    ticks = ticks_of(scenario, seeds=8, radar=radar)
    assert has_lead(ticks)[10:44].all()
    assert not has_lead(ticks)[45:80].any()
    assert has_lead(ticks)[85:].all()
    # While it coasts, nothing is made up: the closing speed stays what it was.
    np.testing.assert_allclose(feature(ticks, "closing_rate")[20:44], 2.0, atol=0.7)


@both_radars
def test_a_lead_that_has_left_the_lane_is_let_go_before_it_would_have_faded(radar):
    lead = {"clearance": 30, "speed": 20, "events": [{"at": 1, "lane": 1, "over": 2}]}
    ticks = ticks_of({"duration": 4, "ego": {"speed": 20}, "vehicles": [lead]}, seeds=8, radar=radar)
    left = over_time(ticks, lambda tick: tick.truth.lead.present[0]).argmin()
    assert not has_lead(ticks)[left + 16 :].any()


@both_radars
def test_an_empty_first_frame_neither_brakes_nor_speeds_up(radar):
    for run in runs_of("constant", seeds=4, radar=radar, duration=1):
        blind = np.isnan(run.trace["gap_est"])
        assert blind[0]
        np.testing.assert_allclose(
            run.trace["throttle"][blind], load_vehicle("model3").hold(16.67), atol=0.01
        )
        assert np.abs(run.trace["v_ego"] - 16.67).max() < 0.3


@pytest.mark.parametrize("fault", ["blackout", "frozen"])
def test_missing_and_repeated_frames_count_as_stale(fault):
    scenario = {"duration": 2, "vehicles": [{"clearance": 30, "speed": 15}]}
    ticks = ticks_of(scenario | {"faults": [{"type": fault, "at": 1, "over": 0.5}]})
    stale_for = over_time(ticks, lambda tick: tick.decision.tracks.stale_for[0])
    assert stale_for.max() == pytest.approx(0.5)
    assert stale_for[-1] == 0
    assert np.abs(range_error(ticks)[5:]).max() < 0.2


def test_a_misaligned_radar_shifts_the_azimuth():
    scenario = {"duration": 2, "vehicles": [{"clearance": 30, "speed": 16.67}]}
    ticks = ticks_of(scenario | {"faults": [{"type": "misaligned", "angle": 1}]}, seeds=4)[5:]
    assert np.degrees(feature(ticks, "azimuth").mean()) == pytest.approx(-1, abs=0.1)
