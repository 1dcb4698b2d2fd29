"""Short scenes that each show one behaviour of the tracker or of the selector's memory."""

import numpy as np
import pytest
from frames import Bench, rear

from carla_nn_car_following.car.radar import Mount
from carla_nn_car_following.perception.selector import Selector
from carla_nn_car_following.perception.track_table import Births


def following(distance=30.0, **sheet):
    return Bench(20, **sheet).show(1, lambda t: rear(distance, speed=20))


def only(bench):
    assert len(bench.tracks) == 1
    return bench.tracks[0]


def test_one_ghost_makes_no_track():
    assert not len(Bench(20).show(0.05, lambda t: rear(40, speed=10, count=1)).tracks)


def test_the_road_is_no_object():
    assert not len(Bench(20).show(1, lambda t: rear(50 - 20 * t, height=0.0)).tracks)


def test_a_sign_overhead_is_no_object():
    assert not len(Bench(20).show(1, lambda t: rear(120 - 20 * t, height=4.6)).tracks)


def test_a_pole_beyond_the_next_lane_takes_no_slot():
    assert not len(Bench(20).show(1, lambda t: rear(60 - 20 * t, y=6.5, width=0.2)).tracks)


def test_returns_that_spread_along_the_road_start_no_track():
    rng = np.random.default_rng(1)
    bench = Bench(20, has_elevation=False)
    bench.show(2, lambda t: [(x, 0, 0, 0, 0) for x in np.arange(15, 50, 0.25) + rng.random()])
    assert not (np.abs(bench.table.distance - 30) < 12).any()


def test_a_track_ends_when_rays_go_through_its_place():
    bench = following().show(0.4, lambda t: rear(70, speed=20))
    assert only(bench).distance == pytest.approx(70, abs=0.2)


def test_an_unseen_track_fades():
    bench = following()
    assert only(bench.show(4, lambda t: [])).distance == pytest.approx(30, abs=0.5)
    assert not len(bench.show(5, lambda t: []).tracks)


def test_hard_braking_shows_within_a_quarter_second():
    bench = following().show(0.25, lambda t: rear(30 - 3 * t * t, speed=20 - 6 * t))
    assert only(bench).accel < -4.5


def test_one_wrong_doppler_is_no_manoeuvre():
    bench = following(100).show(0.3, lambda t: []).show(0.05, lambda t: rear(100, speed=18, count=1))
    assert abs(only(bench).accel) < 0.3


def test_a_vehicle_that_braked_unseen_is_found_again():
    bench = following(100).show(0.4, lambda t: []).show(0.3, lambda t: rear(99.6 - 2 * t, speed=18))
    assert only(bench).age > 1.5


def test_a_slow_vehicle_takes_no_return_that_stands():
    bench = Bench(2).show(1, lambda t: rear(30, speed=2)).show(0.5, lambda t: [])
    bench.show(0.1, lambda t: rear(30 - 2 * t))
    assert bench.tracks[bench.tracks.age > 1].speed == pytest.approx([2], abs=0.1)


def test_a_neighbour_does_not_take_the_leads_rear_for_its_own_flank():
    neighbour, _ = Bench(20).show(2, lambda t: rear(30, y=3.2, speed=20) + rear(38, y=0.9, speed=20)).tracks
    assert neighbour.right > 2.1


def test_a_lead_close_beside_a_truck_is_not_its_flank():
    points = rear(14, y=-2.8, speed=20, width=3) + rear(17, y=-0.6, speed=20, width=2.2)
    tracks = Bench(20).show(2, lambda t: points).tracks
    assert tracks.age[tracks.distance > 16].max() > 1.5


def test_what_is_too_wide_for_a_vehicle_keeps_the_part_in_our_way():
    first = Bench(20).show(2, lambda t: rear(30, y=1.75, speed=20, width=6, count=20)).tracks
    nearest = first[first.right.argmin()]
    assert nearest.right < 0 and nearest.left - nearest.right < 2.9


def test_a_trucks_flank_is_part_of_the_truck():
    flank = [(20 + along, 2.4, 1.0, 20, 0) for along in (3, 6, 9, 11)]
    assert only(Bench(20).show(2, lambda t: rear(20, y=3.5, speed=20, width=2.5) + flank)).distance < 21


def test_a_car_that_crosses_keeps_its_track():
    bench = Bench(10).show(1.2, lambda t: rear(50 - 10 * t, y=3.5 - 6 * t, width=3.7, sideways=-6, count=12))
    assert only(bench).sideways == pytest.approx(-6, abs=1)


def test_a_vehicle_that_has_stopped_does_not_slide_on_sideways():
    bench = Bench(0).show(2, lambda t: rear(30 + 4 * t - t * t, y=0.5 * t, speed=4 - 2 * t, sideways=0.5))
    assert abs(only(bench.show(0.45, lambda t: [])).sideways) < 0.15


def test_an_unseen_vehicle_does_not_change_lane_for_ever():
    bench = Bench(20).show(1, lambda t: rear(30, y=t, speed=20, sideways=1)).show(5, lambda t: [])
    assert only(bench).right < 3


def test_something_low_is_kept_when_the_beam_passes_over_it():
    def points(t):
        x = 12 - 2 * t
        return rear(x, height=0.95) * (x > 7) + [(60, y, 1.0, 0, 0) for y in (-1, 0, 1)]

    assert Bench(2).show(4, points).tracks[0].distance == pytest.approx(4.1, abs=0.3)


def test_a_high_radar_without_elevation_does_not_slide_along_a_roof():
    def points(t):
        return rear(max(14 - 2 * t, 11), height=1.5) * (t < 2.2)

    bench = Bench(2, mount=Mount(z=1.9), has_elevation=False).show(3, points)
    assert bench.tracks[0].distance == pytest.approx(8.1, abs=0.3)


def test_a_roof_does_not_replace_the_rear_that_sank_before_it():
    def points(t):
        return rear(14 - t, height=1.5) * (t < 1) + rear(15.8 - t, height=1.5) * (t > 2)

    bench = Bench(1, mount=Mount(z=1.9)).show(3, points)
    assert bench.tracks.distance.min() == pytest.approx(11.05, abs=0.3)


def test_what_creeps_on_below_the_beam_may_have_stopped():
    bench = Bench(2, mount=Mount(z=1.9)).show(1, lambda t: rear(12, speed=2, height=1.5))
    assert only(bench.show(3, lambda t: [])).speed == pytest.approx(0, abs=0.05)


def test_one_ghost_does_not_drive_away_what_stands_below_the_beam():
    bench = Bench(0, mount=Mount(z=1.9)).show(1, lambda t: rear(11, height=1.5)).show(3, lambda t: [])
    bench.show(0.05, lambda t: rear(11, speed=3, height=1.8, width=0, count=1)).show(2, lambda t: [])
    assert only(bench).distance == pytest.approx(11, abs=0.1)


def test_with_exact_heights_a_few_returns_prove_what_stands_far_off():
    def seldom(t):
        return rear(130 - 20 * t, width=0, count=1) * (round(20 * t) % 4 == 0)

    assert len(Bench(20).show(0.9, seldom).tracks)


def test_a_ghost_does_not_live_on_the_wrong_dopplers_of_a_near_body():
    bench = following(8)
    bench.table.start([Births(np.zeros(1, int), *np.array([[8.4, 0, 12, 10.4, 0, 0]]).T)])
    assert only(bench.show(0.1, lambda t: rear(8, speed=20) + rear(8, speed=12, count=3))).speed > 19


def test_what_creeps_too_fast_to_be_scenery_and_too_slowly_to_drive_is_found():
    assert only(Bench(12).show(1.5, lambda t: rear(60 - 11 * t, speed=1))).confirmed


def test_a_lost_track_gives_way_to_the_one_that_finds_its_vehicle_again():
    bench = following().show(1, lambda t: []).show(0.3, lambda t: rear(27, speed=14, height=1.6))
    assert only(bench).speed == pytest.approx(14, abs=0.5)


def test_a_lead_that_has_left_the_beam_stays_the_lead():
    assert only(following().show(3, lambda t: [])).confirmed


def test_a_track_is_released_at_a_lower_probability_than_it_is_selected():
    tracker, selector = following().tracker, Selector(None, 1)

    def confirmed_at(probability):
        return selector(tracker, lambda at, cues: np.log([probability / (1 - probability)])).confirmed[0]

    assert [confirmed_at(each) for each in (0.6, 0.8, 0.6, 0.4, 0.6)] == [False, True, True, False, False]


def test_what_slips_out_of_the_side_of_the_beam_is_kept():
    def points(t):
        return rear(4 - t, y=2.0, width=0.8, height=1.2) if t < 1.5 else rear(9, y=18 / (4 - t), height=1.2)

    assert Bench(1).show(2.4, points).tracks.distance[:1] == pytest.approx([1.65], abs=0.3)


def test_what_stands_close_before_us_is_kept_however_it_looks():
    bench = Bench(0).show(1, lambda t: rear(5, height=1.2))
    wall = [(5, y, 1.2, 0, 0) for y in (-2.4, -2, -1.7, 1.7, 2, 2.4)] * 4
    tracks = bench.show(2, lambda t: rear(5, height=1.2) + wall).tracks
    assert tracks.confirmed[tracks.age.argmax()]


def test_a_low_trailer_keeps_its_place_and_moves_with_the_van_that_tows_it():
    def rig(x, speed):
        return rear(x, speed=speed, height=0.65, count=3) * (x > 16) + rear(x + 6, speed=speed, height=1.2)

    bench = Bench(4).show(6, lambda t: rig(20 - 2 * t, 2))
    assert bench.tracks[0].distance == pytest.approx(8.1, abs=0.3)
    bench.show(3, lambda t: rig(8 - 2 * t + t * t / 2, 2 + t))
    assert (bench.tracks[0].distance, bench.tracks[0].speed) == pytest.approx((6.45, 4.95), abs=0.3)


def test_a_car_that_drives_off_beyond_something_low_does_not_replace_it():
    bench = Bench(2).show(4, lambda t: rear(12 - 2 * t, height=0.95) * (t < 2.5))
    bench.show(1, lambda t: []).show(0.5, lambda t: rear(9 + t, speed=3, height=1.3))
    assert bench.tracks[0].distance == pytest.approx(1.1, abs=0.3)


def test_a_ghost_before_a_vehicle_does_not_take_over_its_returns():
    bench = following(20).show(0.05, lambda t: rear(20, speed=20) + rear(14, speed=20, height=0.7, count=1))
    assert only(bench.show(2, lambda t: rear(20, speed=20))).distance == pytest.approx(20, abs=0.2)


def test_a_vehicle_that_begins_to_reverse_has_its_true_acceleration():
    bench = Bench(0).show(1, lambda t: rear(30))
    bench.show(0.6, lambda t: rear(30 - 0.75 * t * t, speed=-1.5 * t))
    assert only(bench).accel == pytest.approx(-1.5, abs=0.7)


def test_two_ghosts_in_a_row_are_no_lead():
    assert not Bench(20).show(0.1, lambda t: rear(30 - 10 * t, speed=10, width=0, count=1)).confirmed.any()
