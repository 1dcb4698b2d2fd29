from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.config import SPEED_UNITS
from carla_nn_car_following.scenario.recordings.radar_log import read_radar_log
from carla_nn_car_following.support.errors import InputError

RADAR = "t,x,y,v_rel\n0.5,20,-1.5,-2\n0.5,40,3,-10\n1,19,-1.5,-2\n"
EGO = "t,speed,yaw_rate\n0,10,0.1\n2,10,0.1\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("log")

    def read(radar=RADAR, ego=EGO, **options):
        (folder / "radar.csv").write_text(radar, encoding="utf-8")
        (folder / "EGO.csv").write_text(ego, encoding="utf-8")
        return read_radar_log(folder, **options)

    return read


@pytest.mark.parametrize(
    "radar",
    [
        RADAR,
        "My drive\n\nT;X;Y;V_REL\n0,5;20;-1,5;-2\n\n0,5;40;3;-10\n1;19;-1,5;-2\n",
        "v_rel (km/h),y (cm),x [m],time_ms\n-7.2,-150,19,1000\n-7.2,-150,20,500\n-36,300,40,500\n",
        "time,x_m,y_cm,v_rel_kmh\ns,,,\n0.5,20,-150,-7.2\n0.5,40,300,-36\n1,19,-150,-7.2\n",
        "t,x,y,v_rel,valid\n0.5,20,-1.5,-2,TRUE\n0.5,40,3,-10,1\n0.5,,,,false\n1,19,-1.5,-2,1\n",
        "t,x,y,v_rel,valid\n0.5,20,-1.5,-2,\n0.5,40,3,-10,\n1,19,-1.5,-2,\n",
    ],
)
def test_every_way_of_saving_gives_the_same_entries(read, radar):
    found = read(radar).radar
    rows = np.column_stack([found.t, found.x, found.y, found.v_rel])[found.valid]
    np.testing.assert_allclose(rows, [[0.5, 20, -1.5, -2], [0.5, 40, 3, -10], [1, 19, -1.5, -2]])


@pytest.mark.parametrize(
    "ego",
    [
        EGO,
        "t,speed (km/h),yaw_rate_can (deg/s)\n0,36,5.72958\n2,36,5.72958\n",
        "t,speed_kmh,yaw_rate_deg_s\n0,36,5.72958\n2,36,5.72958\n",
        "time_ms,v_ego,yaw rate [°/s]\n0,10,5.72958\n2000,10,5.72958\n",
        "t,yaw_rate_can,speed,yaw_rate_gyro\n2,0.3,10,0.1\n0,0.3,10,0.1\n0,0.3,10,0.1\n",
        "t,speed,yaw_rate\n0,10,\n1,,0.1\n2,10,\n",
    ],
)
def test_every_way_of_saving_gives_the_same_motion(read, ego):
    found = read(ego=ego).ego
    np.testing.assert_allclose([found.t, found.speed, found.yaw_rate], [[0, 2], [10, 10], [0.1, 0.1]], 1e-5)


@pytest.mark.parametrize(
    ("radar", "ego", "message"),
    [
        ("t,x,y\n0,1,1\n", EGO, "radar.csv: there is no column 'v_rel'"),
        (RADAR + "1,far,0,0\n", EGO, "line 5.*not a number"),
        (RADAR + "0,,0,0\n", EGO, "line 5 has no x"),
        (RADAR + "1,9,0,-900\n", EGO, "line 5.*v_rel over"),
        (RADAR.replace("x,", "x (yards),"), EGO, "not one that we know"),
        (RADAR, "t,speed\n0,100\n2,100\n", "line 2.*km/h"),
        (RADAR, "t,speed\n0,10\n", "two rows"),
        (RADAR, EGO.replace("0.1", "5.7"), "deg/s"),
        (RADAR, "t,speed\n900,10\n902,10\n", "one clock"),
        (RADAR, "t,speed\n0,10\n2000,10\n", "no speed from 0.0 to 2000.0 s.*--time-unit"),
        (RADAR.replace("x,", "x (km/h),"), EGO, "for a length"),
        (RADAR, "t,gps_speed,can_speed\n0,10,10\n2,10,10\n", "--log-columns speed=NAME"),
        (RADAR, "", "empty"),
    ],
)
def test_a_damaged_log_is_refused_with_its_cause(read, radar, ego, message):
    with pytest.raises(InputError, match=message):
        read(radar, ego)


def drive(speed=15.0, speed_unit="m/s", v_rel_unit="m/s", sign=1, per_second=1, seed=0):
    """4 s behind a lead, past posts, with a real radar's noise. No header states a unit."""
    rng, radar = np.random.default_rng(seed), "t,x,y,v_rel\n"
    objects = [(30, 0, -1.5), *((x, 5, -speed) for x in range(20, 200, 25))]
    for t in np.arange(0, 4, 0.05):
        for x, y, v_rel in objects:
            if 0 < x + v_rel * t < 100:
                seen = rng.normal([x + v_rel * t, y, v_rel], [0.1, 0.1, 0.05])
                radar += f"{t * per_second},{seen[0]},{seen[1]},{sign * seen[2] / SPEED_UNITS[v_rel_unit]}\n"
    rows = (f"{t * per_second},{speed / SPEED_UNITS[speed_unit]},0\n" for t in np.arange(0, 4.1, 0.1))
    return radar, "t,speed,yaw_rate\n" + "".join(rows)


UNITS = st.sampled_from(["m/s", "km/h", "mph", "ft/s", "knots"])


@given(st.floats(5, 35), UNITS, UNITS, st.sampled_from([1, 1, 1000]), st.integers(0, 99))
def test_a_log_is_refused_until_each_of_its_units_is_given(read, speed, unit, v_rel_unit, per_second, seed):
    files = drive(speed, unit, v_rel_unit, per_second=per_second, seed=seed)
    needed = {
        **({"unit": unit} if unit != "m/s" else {}),
        **({"columns": f"v_rel=v_rel ({v_rel_unit})"} if v_rel_unit != "m/s" else {}),
        **({"time_unit": "ms"} if per_second > 1 else {}),
    }
    for forgotten in needed:
        with pytest.raises(InputError):
            read(*files, **{key: value for key, value in needed.items() if key != forgotten})
    log = read(*files, **needed)
    assert log.ego.speed == pytest.approx(speed) and log.radar.t[-1] == pytest.approx(3.95)
    assert log.radar.v_rel.min() == pytest.approx(-speed, abs=0.3)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"speed_unit": "km/h"}, "in km/h, not m/s. Give --speed-unit km/h"),
        ({"v_rel_unit": "mph"}, r"name the column 'v_rel \(mph\)'"),
        ({"speed_unit": "km/h", "v_rel_unit": "km/h"}, "v_rel seems to be in km/h"),
        ({"sign": -1}, "positive when closing"),
        ({"per_second": 1000}, "--time-unit ms"),
    ],
)
def test_the_message_names_the_mistake(read, mistake, message):
    with pytest.raises(InputError, match=message):
        read(*drive(**mistake))


def test_slower_traffic_that_looks_like_scenery_is_settled_by_the_flag(read, caplog):
    radar, ego = drive(8.0)[0], drive(3.6 * 8)[1]
    assert read(radar, ego, unit="m/s").ego.speed == pytest.approx(28.8)
    assert "taken to be moving vehicles" in caplog.text


def test_columns_may_have_any_name(read):
    radar = RADAR.replace("t,x,y,v_rel", "Laufzeit,range,side,rate")
    names = "x=range, y=side,v_rel=rate,speed=Tacho (km/h)"
    log = read(radar, "Laufzeit,Tacho\n0,36\n2,36\n", columns=names, time_column="Laufzeit")
    assert log.radar.x.tolist() == [20, 40, 19] and log.ego.speed == pytest.approx(10)
    for wrong, message in [("x=rnage", "Did you mean 'range'"), ("z=range", "unknown"), ("range", "pairs")]:
        with pytest.raises(InputError, match=message):
            read(radar, columns=wrong, time_column="Laufzeit")


@pytest.mark.parametrize(("name", "unit"), [("log_kmh", "km/h"), ("log_mph", "mph")])
def test_a_real_log_in_another_unit_than_it_says_is_refused(shared_data, name, unit):
    folder = shared_data.parent / "cases" / "faults" / name
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    with pytest.raises(InputError, match=f"Give --speed-unit {unit},"):
        read_radar_log(folder)
    assert read_radar_log(folder, unit=unit).ego.speed[0] == pytest.approx(10.64, abs=0.01)


def test_a_column_in_metres_a_second_that_is_named_kmh_is_read_as_the_roadside_shows(shared_data, caplog):
    folder = shared_data.parent / "cases" / "faults" / "log_speed_kmh"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    assert read_radar_log(folder).ego.speed[0] == pytest.approx(10.64, abs=0.01)
    assert "in m/s, not km/h" in caplog.text


@pytest.mark.parametrize(
    ("name", "rows", "valid"), [("comma2k19", 11_359, 10_100), ("verifiedcan", 6_897, 3_414)]
)
def test_the_real_logs_are_read_whole(shared_data, caplog, name, rows, valid):
    radar = read_radar_log(shared_data.parent / "radar-logs" / name).radar
    assert (len(radar.t), radar.valid.sum()) == (rows, valid)
    assert not caplog.messages


def test_the_stored_sample_opens():
    log = read_radar_log(Path(__file__).parents[1] / "formats" / "v2" / "radar-log")
    assert log.radar.x[log.radar.valid].tolist() == [20, 19.9] and log.ego.yaw_rate.tolist() == [0.01, 0.01]


@pytest.mark.parametrize("name", ["comma2k19", "verifiedcan"])
def test_a_real_log_with_its_yaw_rate_in_degrees_is_refused(shared_data, tmp_path, name):
    source = shared_data.parent / "radar-logs" / name
    ego = read_radar_log(source).ego
    (tmp_path / "radar.csv").write_bytes((source / "radar.csv").read_bytes())
    rows = np.column_stack([ego.t, ego.speed, np.degrees(ego.yaw_rate)])
    np.savetxt(tmp_path / "ego.csv", rows, "%.5f", ",", header="t,speed,yaw_rate", comments="")
    with pytest.raises(InputError, match="deg/s"):
        read_radar_log(tmp_path)
