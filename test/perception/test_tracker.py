"""Ways to lose or invent a lead, in the embedded simulator and with the shipped selector."""

import numpy as np
import pytest
from drives import fixed_pedal, over_time, runs_of, steady, ticks_of

from carla_nn_car_following.car.vehicle import load_vehicle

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


def test_a_stopped_motorcycle_in_a_bend_is_taken_in_time_though_it_is_seldom_hit():
    road = {"segments": [{"arc": 600, "radius": 700}]}
    bike = {"type": "motorcycle", "clearance": 150, "speed": 0}
    scenario = {"duration": 2.1, "ego": {"speed": 33}, "road": road, "vehicles": [bike]}  # to 80 m
    assert has_lead(ticks_of(scenario, seeds=40, radar="automotive"))[-1].mean() > 0.95


@pytest.mark.parametrize(("radar", "lane"), [("standard", "map"), ("production", "camera")])
def test_a_lead_is_taken_at_every_speed_between_standing_and_driving(radar, lane):
    leads = [{"clearance": 90, "speed": speed} for speed in np.arange(0, 2.1, 0.15).tolist()]
    scenarios = [{"duration": 2, "ego": {"speed": 20}, "vehicles": [lead]} for lead in leads]
    assert has_lead(ticks_of(scenarios, radar=radar, lane=lane))[-1].all()


def test_what_stands_in_our_way_is_taken_and_kept_though_we_do_not_brake():
    bodies = [("truck", 0.6), ("truck", -2.0), ("van", 1.7), ("car", 0.0)]
    leads = [{"type": kind, "offset": offset, "clearance": 110, "speed": 0} for kind, offset in bodies]
    scenarios = [{"duration": 2.6, "ego": {"speed": 36}, "vehicles": [lead]} for lead in leads]
    assert has_lead(ticks_of(scenarios, seeds=5))[25:].all()  # from 65 m


def test_a_truck_that_cuts_in_flank_first_ends_up_with_one_track():
    truck = {"type": "truck", "lane": 1, "clearance": 25, "speed": 30}
    cutting_in = truck | {"events": [{"at": 0.5, "lane": 0, "over": 4}]}
    scenario = {"duration": 9, "ego": {"speed": 30}, "vehicles": [cutting_in]}
    last = ticks_of(scenario, seeds=30, radar="automotive")[-1]
    assert (last.decision.tracks.confirmed.sum(axis=1) == 1).all()


def test_range_noise_does_not_pull_a_truck_that_we_pass_closely_into_our_lane():
    truck = {"type": "truck", "lane": -1, "offset": 0.4, "clearance": 6, "speed": 16}
    scenario = {"duration": 5, "ego": {"speed": 20}, "vehicles": [truck]}
    assert not has_lead(ticks_of(scenario, seeds=30, radar="automotive"))[20:].any()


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
def test_a_lead_is_remembered_while_the_radar_is_blind(radar):
    faults = [{"type": "blind", "at": 1, "over": 3}]
    scenario = {
        "duration": 5,
        "ego": {"speed": 20},
        "vehicles": [{"clearance": 40, "speed": 18}],
        "faults": faults,
    }
    ticks = ticks_of(scenario, seeds=8, radar=radar)
    assert has_lead(ticks)[10:].all()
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


def test_a_misaligned_radar_is_set_right():
    scenario = {"duration": 3, "vehicles": [{"clearance": 30, "speed": 16.67}]}
    ticks = ticks_of(scenario | {"faults": [{"type": "misaligned", "angle": 2}]}, seeds=4)[40:]
    assert np.degrees(feature(ticks, "azimuth").mean()) == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("selector", ["net", "rule"])
@pytest.mark.parametrize("lane", ["camera", "none"])
def test_a_real_cars_senses_hold_the_lead_over_hills_and_invent_none(lane, selector):
    bends = [{"arc": 120, "radius": 600 * side, "grade": 0.03 * side} for side in (1, -1, 1)]
    scenario = {"duration": 8, "ego": {"speed": 22}, "road": {"guard_rails": True, "segments": bends}}
    runs = runs_of(
        [scenario, scenario | {"vehicles": [{"clearance": 30, "speed": 22}]}],
        "nn-mpc",
        seeds=4,
        radar="production",
        lane=lane,
        selector=selector,
    )
    assert max(run.result["max_decel"] for run in runs) < 2
    assert max(run.result["lead_missed_share"] for run in runs[4:]) < 0.05


def test_a_van_that_the_steering_would_graze_after_a_tight_bend_is_stopped_for():
    road = {"segments": [{"straight": 40}, {"arc": 35, "radius": 22}, {"straight": 99}]}
    van = {"type": "van", "lane": -1, "offset": 0.85, "speed": 0, "clearance": 75}
    scenario = {"duration": 14, "ego": {"speed": 7, "set_speed": 9}, "road": road, "vehicles": [van]}
    assert runs_of(scenario, steady())[0].result["collision"]
    assert not runs_of(scenario, "nn-mpc", radar="automotive")[0].result["collision"]
