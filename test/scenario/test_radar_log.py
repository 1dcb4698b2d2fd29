from pathlib import Path

import numpy as np
import pytest

from carla_nn_car_following.scenario.recordings.radar_log import read_radar_log
from carla_nn_car_following.support.errors import InputError

RADAR = "t,x,y,v_rel\n0.5,20,-1.5,-2\n0.5,40,3,-10\n1,19,-1.5,-2\n"
EGO = "t,speed,yaw_rate\n0,10,0.1\n2,10,0.1\n"


@pytest.fixture
def read(tmp_path):
    def read(radar=RADAR, ego=EGO):
        (tmp_path / "radar.csv").write_text(radar, encoding="utf-8")
        (tmp_path / "EGO.csv").write_text(ego, encoding="utf-8")
        return read_radar_log(tmp_path)

    return read


@pytest.mark.parametrize(
    "radar",
    [
        RADAR,
        "My drive\n\nT;X;Y;V_REL\n0,5;20;-1,5;-2\n\n0,5;40;3;-10\n1;19;-1,5;-2\n",
        "v_rel (km/h),y (cm),x [m],time_ms\n-7.2,-150,19,1000\n-7.2,-150,20,500\n-36,300,40,500\n",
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
        (RADAR, "", "empty"),
    ],
)
def test_a_damaged_log_is_refused_with_its_cause(read, radar, ego, message):
    with pytest.raises(InputError, match=message):
        read(radar, ego)


@pytest.mark.parametrize(
    ("v_rel", "speed", "doubt"), [(10, 10, "positive"), (-10, 36, "speed"), (-36, 10, "v_rel")]
)
def test_the_scenery_shows_a_wrong_sign_or_unit(read, caplog, v_rel, speed, doubt):
    read("t,x,y,v_rel\n" + f"1,50,6,{v_rel}\n" * 30, f"t,speed\n0,{speed}\n2,{speed}\n")
    assert len(caplog.messages) == 1 and doubt in caplog.messages[0].split(": ")[1]


@pytest.mark.parametrize(
    ("name", "rows", "valid"), [("comma2k19", 11_359, 10_100), ("verifiedcan", 6_897, 3_414)]
)
def test_the_real_logs_are_read_whole(shared_data, caplog, name, rows, valid):
    radar = read_radar_log(shared_data.parent / "radar-logs" / name).radar
    assert (len(radar.t), radar.valid.sum()) == (rows, valid) and len(radar.frame) == rows
    assert not caplog.messages


def test_the_stored_sample_opens():
    log = read_radar_log(Path(__file__).parents[1] / "formats" / "v2" / "radar-log")
    assert log.radar.x[log.radar.valid].tolist() == [20, 19.9] and log.ego.yaw_rate.tolist() == [0.01, 0.01]
