"""The imperfect world: the lane, the car's own sensors, and radars with errors."""

import numpy as np
import pytest
from drives import ROOT, cases_of, over_time

import carla_nn_car_following as acc
from carla_nn_car_following.backends.opening import open_backend
from carla_nn_car_following.backends.own_sensors import CAMERA_STATIONS, OwnSensors
from carla_nn_car_following.backends.radar_faults import as_if_tilted, mounting_error
from carla_nn_car_following.car.radar import radar_of
from carla_nn_car_following.config import load_params
from carla_nn_car_following.signals import Command
from carla_nn_car_following.support.errors import InputError

SAMPLE = str(ROOT / "test/formats/v2/radar.yaml")
EMPTY = {"name": "empty", "duration": 10, "ego": {"speed": 20}}
BEAMS = "beams: [{fov: 30, vertical_fov: 8, range: 100}]\n"


def sensed(scenario, ticks, seeds=1, pedal=0.4, **parameters):
    backend, found = open_backend(cases_of(scenario, seeds, **parameters)), []
    for _ in range(ticks):
        found.append(backend.sense()[0])
        backend.apply(Command(np.full(seeds, pedal), np.zeros(seeds)))
        backend.tick()
    return found


def told(scenario, ticks, seeds, lane):
    """The exact first observation, and what the car is told of it, again and again."""
    sensors, (exact,) = OwnSensors(cases_of(scenario, seeds, lane=lane)), sensed(scenario, 1, seeds)
    return exact, [sensors.measure(exact, np.full(seeds, tick)) for tick in range(ticks)]


@pytest.fixture
def sheet(tmp_path):
    def written(text):
        (tmp_path / "radar.yaml").write_text(text)
        return str(tmp_path / "radar.yaml")

    return written


def test_the_camera_lane_has_the_stated_errors():
    _, seen = told(EMPTY, 41, 1500, "camera")
    lanes, share = over_time(seen, lambda now: now.lane), CAMERA_STATIONS / 100
    assert lanes.shape[-1] == 2 and lanes[..., -1, 0] == pytest.approx(120, abs=1e-3)
    wanted = np.sqrt(0.1**2 + (0.2 * share) ** 2 + (0.4 * share**2) ** 2)
    for tick in (0, 40):
        assert lanes[tick, ..., 1].std(axis=0) == pytest.approx(wanted, rel=0.07)
    assert np.corrcoef(lanes[0, :, -1, 1], lanes[40, :, -1, 1])[0, 1] == pytest.approx(1 / np.e, abs=0.07)


def test_the_camera_lane_ends_on_the_bend():
    _, (now,) = told(EMPTY | {"road": {"segments": [{"arc": 400, "radius": 250}]}}, 1, 1500, "camera")
    wanted = 250 * np.sin(120 / 250), 250 * (1 - np.cos(120 / 250))
    assert now.lane[:, -1].mean(axis=0) == pytest.approx(wanted, abs=0.05)


@pytest.mark.parametrize("lane", ["camera", "none"])
def test_the_own_sensors_have_the_stated_errors(lane):
    exact, seen = told(EMPTY, 100, 500, lane)
    pitch, yaw_rate = np.degrees(over_time(seen, lambda now: (now.pitch, now.yaw_rate))).swapaxes(0, 1)
    assert pitch.std() == pytest.approx(0.15, rel=0.07)
    assert yaw_rate.std(axis=0).mean() == pytest.approx(0.1, rel=0.03)
    assert yaw_rate.mean(axis=0).std() == pytest.approx(np.hypot(0.05 / 3**0.5, 0.01), rel=0.1)
    scale = over_time(seen, lambda now: now.speed / exact.speed) - 1
    assert (scale == scale[0]).all() and -0.01 < scale.min() < -0.009 < 0.009 < scale.max() < 0.01
    assert (seen[0].lane is None) == (lane == "none")
    assert seen[0].slope == pytest.approx(np.tan(seen[0].pitch))


def test_errors_depend_on_the_own_seed_alone():
    alone, together = (told(EMPTY, 5, seeds, "camera")[1][-1] for seeds in (1, 4))
    assert (alone.lane[0] == together.lane[0]).all() and alone.pitch[0] == together.pitch[0]
    alone, together = (sensed(EMPTY, 5, seeds, radar="production")[-1].radar for seeds in (1, 4))
    assert (alone.altitude[0] == together.altitude[0]).all()


def angles_from_the_road(now):
    """By how much the road's returns say that the radar points left and up, for a car that drives level."""
    frame = now.radar
    for row, valid in enumerate(frame.valid):
        azimuth, altitude = frame.azimuth[row, valid], frame.altitude[row, valid]
        axes = np.column_stack([np.cos(azimuth), np.sin(azimuth)]) * np.cos(altitude)[:, None]
        ahead, left = np.linalg.lstsq(axes, frame.velocity[row, valid], rcond=None)[0]
        yield -np.arctan(left / ahead), np.mean(-np.arcsin(1.2 / frame.depth[row, valid]) - altitude)


def test_mounting_errors_show_in_the_returns_of_both_backends(sheet):
    (straight,) = sensed(EMPTY, 1, 50, radar=sheet(BEAMS))
    path = sheet(BEAMS + "yaw_error: 1\npitch_error: 0.5")
    radar, seeds = radar_of(load_params(radar=path)), 7000 + np.arange(50)
    drawn = mounting_error(radar, seeds)
    assert np.degrees(np.abs(drawn).max(axis=1)) == pytest.approx([0.95, 0.475], rel=0.053)
    for now in (sensed(EMPTY, 1, 50, radar=path)[0], as_if_tilted(straight, radar, seeds)):
        assert pytest.approx(drawn, abs=5e-4) == np.array(list(angles_from_the_road(now))).T


def test_the_production_radar_dives_and_has_a_noisy_elevation(sheet):
    now = sensed(EMPTY, 20, pedal=-0.3, radar="production")[-1]
    assert np.degrees(now.pitch) == pytest.approx(0.29 * now.accel) and now.accel < -3
    plain = sensed(EMPTY, 20, pedal=-0.3)[-1]
    added = as_if_tilted(plain, radar_of(load_params(radar="production")), np.zeros(1, int))
    assert added.pitch == pytest.approx(now.pitch)
    exact, noisy = (sensed(EMPTY, 1, 40, radar=sheet(BEAMS + f"elevation_noise: {n}"))[0] for n in (0, 0.5))
    assert np.degrees(noisy.radar.altitude - exact.radar.altitude).std() == pytest.approx(0.5, rel=0.05)


def test_a_radar_file_sets_the_mount(sheet):
    parked = EMPTY | {"vehicles": [{"clearance": 15, "speed": 0}]}
    frame = sensed(parked, 1, 40, radar=sheet(BEAMS + "mount: {x: 1, y: 0.6, z: 0.5}"))[0].radar
    depth, azimuth, altitude = (each[frame.valid] for each in (frame.depth, frame.azimuth, frame.altitude))
    level, height = depth * np.cos(altitude), 0.5 + depth * np.sin(altitude)
    on_car = height > 0.05
    assert height.min() == pytest.approx(0, abs=0.02)
    assert np.median((level * np.cos(azimuth))[on_car]) == pytest.approx(15 + 2.396 - 1 + 0.25, abs=0.02)
    left = (level * np.sin(azimuth))[on_car]
    assert (left.min() + left.max()) / 2 == pytest.approx(-0.6, abs=0.05)


def test_the_sample_file_gives_late_frames_with_ghosts_and_no_elevation():
    frames = [now.radar for now in sensed(EMPTY, 12, 40, radar=SAMPLE)]
    assert [frame.received.all() for frame in frames[:3]] == [False, False, True]
    assert frames[-1].stamp == pytest.approx(11 * 0.05 - 0.1)
    assert frames[-1].valid.shape == (40, 100 + 50 + 2) and not frames[-1].altitude.any()
    assert np.mean([frame.valid[:, 150:].sum(axis=1) for frame in frames[2:]]) == pytest.approx(1.5, abs=0.1)


def test_a_frozen_radar_repeats_its_stamp():
    frozen = EMPTY | {"faults": [{"type": "frozen", "at": 0.1, "over": 0.1}]}
    assert [now.radar.stamp[0] for now in sensed(frozen, 5)] == pytest.approx([0, 0.05, 0.05, 0.05, 0.2])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("range_noise: 0.2", "'beams' is missing"),
        ("beams: {fov: 30}", "must be a list"),
        ("beams: [{fov: 30, range: 100}]", "beam 1: 'vertical_fov' is missing"),
        (BEAMS + "range_nose: 1", "Did you mean 'range_noise'"),
        (BEAMS + "mount: {z: 120}", "z must be from 0.1 to 4 m"),
        ("", "found nothing"),
    ],
)
def test_a_wrong_radar_file_is_refused_with_the_cause(sheet, text, named):
    with pytest.raises(InputError, match=rf"radar\.yaml: .*{named}"):
        radar_of(load_params(radar=sheet(text)))


def on_body(body, seeds=200, **parameters):
    """x and y, from the sensor, of the returns above the road."""
    frame = sensed(EMPTY | {"vehicles": [{"clearance": 12, "speed": 0} | body]}, 1, seeds, **parameters)[
        0
    ].radar
    level = frame.depth * np.cos(frame.altitude)
    chosen = frame.valid & (frame.depth * np.sin(frame.altitude) > -1.1)
    return (level * np.cos(frame.azimuth))[chosen], (level * np.sin(frame.azimuth))[chosen]


@pytest.mark.parametrize(
    ("vehicle", "width"),
    [
        ({"type": "pedestrian"}, 0.5),
        ({"type": "bicycle"}, 0.5),
        ({"type": "bus"}, 2.55),
        ({"type": "bicycle", "heading": 90}, 1.9),
        ({"type": "van", "heading": -90}, 5.9),
    ],
)
def test_the_radar_sees_each_road_user_as_wide_as_it_stands(vehicle, width):
    x, y = on_body(vehicle)
    assert np.ptp(y) == pytest.approx(width, rel=0.05) and 12.396 < np.median(x) < 12.396 + 0.4


def test_a_calibration_file_sets_where_and_how_often_a_type_reflects(tmp_path):
    path = tmp_path / "measured.yaml"
    path.write_text("reflections: [{type: Van, depth: 1.2, share: 0.4}]")
    (whole, _), (x, _) = on_body({"type": "van"}), on_body({"type": "van"}, vehicle=str(path))
    assert len(x) / len(whole) == pytest.approx(0.4, abs=0.03)
    assert np.median(x) == pytest.approx(12.396 + 1.2, abs=0.02)
    np.testing.assert_array_equal(on_body({}, 5), on_body({}, 5, vehicle=str(path)))
    path.write_text("reflections: [{type: trukc, depth: 1}]")
    with pytest.raises(InputError, match="Did you mean 'truck'"):
        on_body({}, 1, vehicle=str(path))


def test_a_high_mount_is_warned_of_and_is_blind_where_the_warning_says(caplog):
    high = {"radar_z": 2.0, "radar_vertical_fov": 10.5}
    acc.run(EMPTY, duration=0.1, radar=SAMPLE)
    assert "blind" not in caplog.text
    blind_within = radar_of(load_params(**high)).blind_within
    nearer, farther = (
        sensed(
            EMPTY | {"vehicles": [{"clearance": clearance, "speed": 20, "height": 1.4, "length": 0.1}]},
            1,
            200,
            **high,
        )[0].radar
        for clearance in (blind_within - 0.3, blind_within + 0.5)
    )
    assert not (nearer.valid & (nearer.depth < 12)).any() and (farther.valid & (farther.depth < 12)).any()
    for _ in range(2):  # a second job of one process is warned too
        caplog.clear()
        acc.evaluate(scenario=EMPTY, duration=0.1, seeds=3, **high)
        assert caplog.text.count("misses a car that is less than 6.1 m ahead") == 1
        assert caplog.text.count("the perception net was trained for") == 1
