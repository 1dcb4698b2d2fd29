import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carla_nn_car_following.scenario.lead_trace import NotARecording, find_recordings, read_lead_trace
from carla_nn_car_following.scenario.recordings import table as recording_table
from carla_nn_car_following.support.errors import InputError

PLATOON = """Date,27,10,2020
Vehicle_order,Target,Rexton,Hyundai
ACC,2
Time,Speed3,Speed2,IVS2,Driver3
100.0,10,11,15,ACC
100.1,,11,15,Human
100.2,10,11,nan,Human
100.3,10,11,15,Human
100.4,4,11,15,ACC
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("traces") / "前车 drive 1.csv"

    def read(content, unit="m/s", **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_lead_trace(path, unit=unit, **options)

    return read


def log(times, speeds=None):
    return "t,v_mps\n" + "".join(
        f"{t},{v}\n" for t, v in zip(times, speeds or [10] * len(times), strict=True)
    )


@pytest.mark.parametrize(
    "text",
    [
        "time,speed\n0,10\n1.5,12.5\n",
        "\ufeffTIME;SPEED\r\n0;10\r\n1,5;12,5\r\n",
        "t\tv\r7\t10\r8.5\t12.5",
        "t   v\n  0  10\n1.5  12.5 \n",
        "t (s) v (km/h)\n0 36\n1.5 45\n",
        "t,v\n-,-\n0,１０．０\n1.5,12.5\nTotal,22.5\n",
        "t;v\n59\xa0948,0;10\n59\xa0949,5;12,5\n",
        "time,speed\n45413.5,10\n45413.50001736111,12.5\n",
        "# t v\n0 10\n1.5 12.5\n",
        "0,10\n1.5,12.5\n",
        "0;10\n1,5;12,5\n",
        'time, speed\n"0", "10"\n"1,5", "12,5"\n',
        "Speed over time\nTime, speed\n\n,,\nt,v,\n\n0,10,\n,,\n# a remark\nt,v,\n1.5,12.5,\n\n",
        "Time,Speed\ns,km/h\n0,36\n1.5,45\n",
        'time_ms,"Speed\n[km/h]"\n0,36\n1500,45\n',
        "time (ms);speed_ms\n1.000,0;10\n2.500,0;12,5\n",
        'time (ms),speed\n"1,000.0",10\n"2,500.0",12.5\n',
        "Test Time, secs\tTarget Speed, kph\n0\t36\n1.5\t45\n",
        "CYCSECS,CYCMPS\n0,10\n1.5,12.5\n",
        "时间（秒）,车速（公里/小时）,加速度\n0,36,0\n1.5,45,1\n",
        "time_min,v\n0,10\n0.025,12.5\n",
        "timestamp,speed\n1714572187000,10\n1714572188500,12.5\n",
        "time,speed\n23:59:59,10\n00:00:00.5,12.5\n",
        "time,speed\n11:59:59 AM,10\n12:00:00.5 PM,12.5\n",
        "time,speed\n0:59,10\n1:00.5,12.5\n",
        "date,time,speed\n2024-05-01,14:03:07,10\n2024-05-01,14:03:08.5,12.5\n",
        "time;speed\n01.05.2024 14:03:07;10\n01.05.2024 14:03:08,5;12,5\n",
        "timestamp,speed\n2024-02-29T23:59:59Z,10\n2024-03-01T08:00:00.5+08:00,12.5\n",
        "t,ego_speed,rel_speed,leadSpeed,speed_limit\n0,1,1,10,30\n1.5,1,1,12.5,30\n",
        "t,v_leader,v_follower\n0,10,1\n1.5,12.5,1\n",
        "t,v\n-1,\n0,10\n0,10\n1.5,12.5\n2,\n",
    ],
)
def test_every_way_of_saving_gives_the_same_trace(read, text):
    trace = read(text)
    assert trace.t == pytest.approx([0, 1.5])
    assert trace.speed == pytest.approx([10, 12.5])


@pytest.mark.parametrize(
    ("name", "option", "metres_per_second", "source"),
    [
        ("speed", "km/h", 10, "--speed-unit"),
        ("speed_KMH", "mph", 10, "header"),
        ("speedKmH", None, 10, "header"),
        ("Speed (MPH)", None, 16.09344, "header"),
        ("v [ft/s]", None, 10.9728, "header"),
        ("v_m_s", "km/h", 36, "header"),
    ],
)
def test_the_header_outranks_the_option(read, name, option, metres_per_second, source):
    trace = read(f"t,{name}\n0,36\n1,36\n", unit=option)
    assert trace.speed[0] == pytest.approx(metres_per_second)
    assert trace.unit_source == source
    assert bool(trace.warnings) == (source == "header" and option is not None)


def test_describe_names_the_column_and_unit(read):
    line = read("t,speed_kmh\n5,36\n25,72\n").describe()
    assert line == "前车 drive 1: column 'speed_kmh' in km/h (header), 20.0 s, 10.0 to 20.0 m/s"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n\nt,v\n0,1\n2,1\n1,1\n", "line 6.*back in time"),
        ("id,t,v\n1,0,1\n2,2,1\n3,1,1\n", "line 4.*back in time"),
        ("t,v\n0,1\n1,1\n1,2\n", "line 4.*twice"),
        ("t,v\n0,1\n1,fast\n2,1\n", "line 3.*not a speed"),
        ("t,v\n0,1\n1,inf\n2,1\n", "line 3.*not a speed"),
        ("t,v\n0,1\ninf,1\n", "line 3.*not a time"),
        ("t,v\n0,1\n,1\n2,1\n", "line 3.*not a time"),
        ('time_ms,v\n0,1\n"1,500",1\n', "line 3.*not a time"),
        ("t,v\n2024-02-30T10:00:00,1\n2024-03-01T10:00:01,1\n", "line 2.*not a time"),
        ("t,v\n0,1\n1,-3\n", "line 3.*negative"),
        ("t,v\n0,60\n1,100\n", "line 3.*--speed-unit"),
        ("t,v\n0,1\n21601,1\n", "line 3.*6 hours"),
        ("t,v\n08:00:00,1\n14:00:01,1\n", "line 3.*6 hours"),
        ("t,v\n0,10,5\n1,10,5\n", "line 2.*semicolons"),
        ('t,v,note\n0,1,a\n1,1,"b\n2,1,c\n', "line 3.*quotes"),
        ("t,v\n0,1\n5,\n10,1\n", "10 s between line 2 and line 4"),
        (log([*range(20), 40, 41]), "21 s between line 21 and line 22"),
        ("t,speed_a,speed_b\n0,1,1\n1,1,1\n", "'speed_a', 'speed_b'.*--lead-column"),
        ("t,v\n0,1\n", "at least two rows"),
        ("t,v\n", "no rows"),
        ("\n", "empty"),
        ("t,v\n0,1\n#DIV/0!,1\n2,1\n", "line 3.*not a time"),
        ("t,v\n0,1\n1,1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_damaged_recording_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(text)
    assert not isinstance(refusal.value, NotARecording)
    assert "drive 1.csv" in str(refusal.value)


def test_the_lead_column_can_be_any_column(read):
    text = "t,Speed A (km/h),speed_b,truck\n0,36,2,3\n1,36,2,3\n"
    assert [read(text, column=name).speed[0] for name in ("speed a", "SPEED_B", "truck")] == [10, 2, 3]
    with pytest.raises(InputError, match="Did you mean 'speed_b'"):
        read(text, column="sped_b")
    with pytest.raises(InputError, match="--speed-unit 'mach'"):
        read(text, unit="mach")


def test_short_holes_are_bridged_and_noted(read):
    trace = read(log([*range(12), 14], [0, 1, "", *range(3, 12), 14]))
    assert np.interp([2, 13], trace.t, trace.speed) == pytest.approx([2, 13])
    assert trace.notes == ("bridged 2 holes, the longest 3 s after line 13",)


@pytest.mark.parametrize("times", [range(0, 300, 10), [0, 3, 4, 5, 60], [*range(0, 100, 5), 400]])
def test_waypoints_written_by_hand_are_no_holes(read, times):
    trace = read(log(times))
    assert list(trace.t) == list(times)
    assert trace.notes == ()


def test_a_repair_is_a_note_and_a_jump_is_a_warning(read, caplog):
    trace = read("t,v\n0,-0.1\n0.1,20\n")
    assert list(trace.speed) == [0, 20] and trace.notes == ("set 1 slightly negative speed to 0",)
    assert "jumps faster than a car can, first at line 3" in caplog.text


def test_the_follower_may_have_holes(read):
    trace = read(PLATOON)
    follower = trace.follower
    assert (trace.column, follower.column, follower.name) == ("Speed2", "Speed3", "Hyundai")
    assert (follower.driver, follower.time_gap) == ("human", 1.5)
    np.testing.assert_array_equal(follower.speed, [10, np.nan, 10, 10, 4])
    assert read(PLATOON, column="Speed3").follower is None
    assert read(PLATOON.replace(",10,", ",1,")).follower.time_gap is None


@pytest.mark.parametrize(
    ("limit", "word"), [("MAX_FILE_BYTES", "MB"), ("MAX_LINES", "lines"), ("MAX_TABLE_CELLS", "cells")]
)
def test_a_file_past_a_limit_is_refused(read, monkeypatch, limit, word):
    monkeypatch.setattr(recording_table, limit, 50)
    with pytest.raises(InputError, match=f"over .* {word}"):
        read(log(range(60)))


def test_a_folder_yields_sound_and_damaged_recordings_only(tmp_path):
    files = {
        "b/sound.CSV": log([0, 1]),
        "a damaged.csv": log([1, 0]),
        "pedals.csv": "default,0,1\n0,1,2\n",
        "stacked.csv": "run,t,v\n1,0,1\n1,1,1\n2,0,1\n2,1,1\n",
        "b/._sound.csv": log([0, 1]),
    }
    (tmp_path / "b").mkdir()
    with pytest.raises(InputError, match="holds no"):
        find_recordings(tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert find_recordings(tmp_path) == [
        tmp_path / name for name in ("a damaged.csv", "b/sound.CSV", "stacked.csv")
    ]
    for name, message in [("b", "folder"), ("absent.csv", "no such file")]:
        with pytest.raises(InputError, match=message):
            read_lead_trace(tmp_path / name)


@pytest.mark.slow
def test_all_public_recordings_are_found(shared_data):
    folders = [path.relative_to(shared_data).parts[0] for path in find_recordings(shared_data)]
    counts = {folder: folders.count(folder) for folder in folders}
    assert counts == {"carla-runs": 3, "cycles": 4, "ngsim": 60, "openacc": 11}


@pytest.mark.parametrize(
    ("file", "column", "name", "driver", "time_gap"),
    [
        ("casale/part10", None, "Hyundai", "ACC", 1.13),
        ("jrc-low-speed/part11", "Speed2", "Ford", "ACC", 2.20),
        ("jrc-low-speed/part23", None, "Hyundai", "unknown", 1.44),
        ("vicolungo/JRC-VC_280219_part3", "Speed4", "Mini(Cooper)", "human", 0.88),
        ("zalazone/handling_part38", None, "BMW_I3", "ACC", 3.10),
        ("zalazone/handling_part40", None, "BMW_I3", "human", 1.72),
    ],
)
def test_openacc_followers_keep_their_known_time_gap(shared_data, file, column, name, driver, time_gap):
    follower = read_lead_trace(shared_data / f"openacc/{file}.csv", column).follower
    assert (follower.name, follower.driver) == (name, driver)
    assert follower.time_gap == pytest.approx(time_gap, abs=0.005)


@pytest.mark.parametrize(("cycle", "seconds", "km"), [("us06", 600, 12.89), ("wltc_3b", 1800, 23.27)])
def test_drive_cycles_have_their_official_length(shared_data, cycle, seconds, km):
    trace = read_lead_trace(shared_data / f"cycles/{cycle}.csv")
    assert trace.t[-1] == seconds
    assert trace.speed.sum() / 1000 == pytest.approx(km, abs=0.005)


@pytest.mark.slow
def test_ngsim_pairs_come_out_in_metres(shared_data):
    traces = [read_lead_trace(path) for path in (shared_data / "ngsim").glob("*.csv")]
    assert all(
        trace.speed.max() < 5 for trace in traces if trace.warnings
    )  # a crawl could be a truck's in m/s
    assert 17 < max(trace.speed.max() for trace in traces) < 18
    assert min(trace.follower.clearance.min() for trace in traces) == pytest.approx(0.53, abs=0.005)


PIECES = st.sampled_from(
    [*',;\t\n\r" #-.:\0', "", "0", "7", "1e308", "nan", "1,5", "1.000,5", "12:00:01", "2024-13-01T", "٣", "²"]
    + ["time", "Speed2", "speed", "IVS2", "km/h", "ms", "run", "Vehicle_order"]
)


@settings(max_examples=150)
@given(
    st.sampled_from([PLATOON, log(range(12)), "time;v\n12:00:00;1,5\n12:00:01;2\n", "0 1\n1 1\n", ""]),
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 6), PIECES | st.text(max_size=3)), max_size=5),
    st.sampled_from([None, None, "Speed3", "time", ""]),
    st.sampled_from([None, "m/s", "m/s"]),
)
@pytest.mark.filterwarnings("error")
def test_whatever_the_file_it_loads_or_is_refused(read, text, edits, column, unit):
    for place, cut, piece in edits:
        at = place % (len(text) + 1)
        text = text[:at] + piece + text[at + cut :]
    try:
        trace = read(text, unit, column=column)
    except InputError:
        return
    assert trace.t[0] == 0 and (np.diff(trace.t) > 0).all() and trace.t[-1] <= 6 * 3600
    assert ((trace.speed >= 0) & (trace.speed <= 70)).all()
    if trace.follower:
        assert trace.follower.speed.shape == trace.follower.clearance.shape == trace.t.shape
        assert trace.follower.time_gap is None or np.isfinite(trace.follower.time_gap)
