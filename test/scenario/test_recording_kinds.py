"""One drive as other programs export it: 12 s, from 15 m/s down to 10 m/s and back."""

import gzip
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.config import SPEED_UNITS
from carla_nn_car_following.scenario.lead_trace import NotARecording, find_recordings, read_lead_trace
from carla_nn_car_following.support.errors import InputError

T = np.arange(0, 12.5, 0.5)
V = 12.5 + 2.5 * np.cos(np.pi * T / 6)
X = 12.5 * T + 15 / np.pi * np.sin(np.pi * T / 6)
A = -2.5 * np.pi / 6 * np.sin(np.pi * T / 6)
LATITUDE = 50 + np.degrees(X / 6_371_000)


def table(header, *columns):
    columns = [np.broadcast_to(column, T.shape).tolist() for column in columns]
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def ngsim(metre):
    header = "t,x_follower,v_follower,x_leader,v_leader,leader_length,spacing"
    return table(header, T, *(metre * each for each in (X - 25, V, X, V, 4.6, 20.4)))


def stacked(header, lead, other):
    return header + "\n" + "".join(f"{t},{other},3\n{t},{lead},{v}\n" for t, v in zip(T, V, strict=True))


def gpx(inside=lambda speed: ""):
    points = "".join(
        f'<trkpt lat="{latitude}" lon="6"><time>2026-03-07T09:15:{t:06.3f}Z</time>{inside(v)}</trkpt>'
        for t, latitude, v in zip(T, LATITUDE, V, strict=True)
    )
    return f'<?xml version="1.0"?><gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>'


FCD = "<fcd-export>{}</fcd-export>".format(
    "".join(
        f'<timestep time="{t}"><vehicle id="v.0" speed="{v}"/><vehicle id="v.1" speed="3"/></timestep>'
        for t, v in zip(T, V, strict=True)
    )
)

ULTRA_AV = table(
    "Trajectory_ID,Time_Index,ID_LV,Pos_LV,Speed_LV,ID_FAV,Pos_FAV,Speed_FAV,Spatial_Gap",
    *(7, T, 1, X + 25, V, 0, X, V - 1, 20.2),
)
INTERACTION = table(
    "track_id,frame_id,timestamp_ms,agent_type,x,y,vx,vy",
    *(1, range(len(T)), 100 + 1000 * T, "car", -0.6 * X, 0.8 * X, -0.6 * V, 0.8 * V),
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drives")

    def read(text, **options):
        path = folder / ("drive.xml" if text.startswith("<") else "drive.csv")
        path.write_text(text, encoding="utf-8")
        return read_lead_trace(path, **options)

    return read


RIGHT = {
    "dutch": (table("time (s),speed (km/u)", T, 3.6 * V), {}),
    "russian": (table("время (с),скорость (км/ч)", T, 3.6 * V), {}),
    "swedish": (table("tid,hastighet [km/tim]", T, 3.6 * V), {}),
    "cm/s": (table("t,speed_cms", T, 100 * V), {}),
    "knots": (table("t,speed (kn)", T, V * 3600 / 1852), {}),
    "unit column": (table("time,speed,unit", T, 3.6 * V, "km/h"), {}),
    "unit in each cell": (table("time,speed", T, [f"{v / 0.44704} mph" for v in V]), {}),
    "unit in the title": ("Speeds in km/h\n" + table("t,v", T, 3.6 * V), {}),
    "unknown unit, given": (table("t,speed (ق/س)", T, 3.6 * V), {"unit": "km/h"}),
    "unit by positions": (table("t,x (m),speed", T, X, 3.6 * V), {}),
    "unit by latitude": (table("t,lat,lon,speed", T, LATITUDE, 6, V / 0.44704), {}),
    "wheel speed": (table("t,wheel_speed_front,vehicle_speed_mps", T, V / 0.33, V), {}),
    "two that agree": (table("t,GPS speed (m/s),OBD speed (km/h)", T, V, (3.6 * V).round()), {}),
    "NGSIM in feet": (ngsim(1 / 0.3048), {}),
    "NGSIM in metres": (ngsim(1), {}),
    "the vehicle named lead": (stacked("time,vehicle,speed_mps", "lead", "ego"), {}),
    "a name in two spellings": (stacked("t,car,speed_mps", "lead", "ego").replace("lead", "LEAD", 3), {}),
    "a vehicle by number": (stacked("time,id,speed_mps", 7, 8), {"vehicle": "7"}),
    "a named time": (table("Laufzeit,speed_mps", T, V), {"time_column": "laufzeit"}),
    "positions alone": (table("time,latitude,longitude", T, LATITUDE, 6), {}),
    "GPX": (gpx(), {}),
    "GPX with km/h": (gpx(lambda v: f"<extensions><speed>{3.6 * v}</speed></extensions>"), {}),
    "SUMO": (FCD, {"vehicle": "v.0"}),
    "Ultra-AV": (ULTRA_AV, {}),
    "INTERACTION": (INTERACTION, {}),
    "components": (table("t,vel_x (km/h),vel_y (km/h)", T, -2.16 * V, 2.88 * V), {}),
    "components with positions": (table("t,x_m,y_m,vx,vy", T, 0.6 * X, 0.8 * X, 0.6 * V, 0.8 * V), {}),
    "a speed beside its components": (table("t,vx,vy,speed_mps", T, 0.6 * V, 0.8 * V, V), {}),
    "unit by a wheel's rotation": (table("time,vehicle_speed,wheel_speed_front", T, V, V / 0.33), {}),
    "no unit, given": (stacked("time,vehicle,speed", "lead", "ego"), {"unit": "m/s"}),
    "milliseconds, given": (table("time,speed_mps", 1000 * T, V), {"time_unit": "ms"}),
    "days, given": (table("time,speed_mps", 0.5 + T / 86_400, V), {"time_unit": "days"}),
    "the header outranks --time-unit": (table("time_s,speed_mps", T, V), {"time_unit": "ms"}),
    "a layout outranks the flags": (ULTRA_AV, {"unit": "km/h", "time_unit": "ms"}),
    "a wrong header, corrected": (table("t,x (m),speed (m/s)", T, X, 3.6 * V), {"unit": "km/h"}),
}


@pytest.mark.parametrize("kind", RIGHT)
def test_each_export_gives_the_drive(read, kind):
    text, options = RIGHT[kind]
    trace = read(text, **options)
    assert trace.t == pytest.approx(T) and trace.speed == pytest.approx(V, abs=0.15)
    assert all(warning.startswith("ignored --") for warning in trace.warnings)


REFUSED = {
    "unknown unit": (table("t,speed (ق/س)", T, V), "do not know.*--speed-unit"),
    "unknown suffix": (table("t,speed_dms", T, V), "do not know.*--speed-unit"),
    "a wheel alone": (table("t,wheel_speed", T, V / 0.33), "rad/s"),
    "a multiple": (table("t,speed (0.1 km/h)", T, V), "do not know"),
    "unknown unit column": (table("t,speed,unit", T, V, "verst/h"), "'verst/h' is not one that we know"),
    "a wrong header": (table("t,x (m),speed (m/s)", T, X, 3.6 * V), "in km/h, not m/s"),
    "positions disagree": (table("t,x,speed", T, X, 3.6 * V), "km/h if the positions in 'x' are in metres"),
    "no unit": (table("time,speed", T, 3.6 * V), "nothing states the unit of 'speed'.*--speed-unit"),
    "metres or feet": (table("t,x,speed", T, X, V), "--speed-unit"),
    "a title about something else": ("Cut-in at 50 km/h\n" + table("t,v", T, V), "--speed-unit"),
    "only OpenACC's names": (table("Time,Speed1,Speed2,IVS1", T, V, V, 20), "--speed-unit"),
    "accelerations disagree": (table("t,speed_mps,accel", T, 3.6 * V, A), "in km/h, not m/s"),
    "bare positions disagree": (table("t,speed_mps,x", T, 3.6 * V, X), "in km/h, not m/s"),
    "components in two units": (table("t,vx (m/s),vy (km/h)", T, V, V), "differ in their units"),
    "milliseconds": (table("time,speed_mps", 1000 * T, V), "12000 s or 12 s.*--time-unit"),
    "minutes": (table("time,speed_mps", T / 60, np.where(T < 5, 15, 10)), "--time-unit"),
    "a share of a day": (table("time,speed_mps", 0.5 + T / 86_400, V), "--time-unit"),
    "frames": (table("time,lat,lon,speed_mps", 10 * T, LATITUDE, 6, V), "0.1 times as fast.*--time-unit"),
    "two that disagree": (table("t,GPS speed (m/s),OBD speed (m/s)", T, V, V + 3), "--lead-column"),
    "several vehicles": (stacked("time,vehicle,speed", "a", "b"), "'b', 'a'.*--lead-vehicle"),
    "several in SUMO": (FCD, "'v.0', 'v.1'.*--lead-vehicle"),
    "XML cut short": (FCD[:-30], "not valid XML"),
    "XML entities": ('<!DOCTYPE gpx [<!ENTITY a "b">]><gpx>&a;</gpx>', "entities"),
    "a planned route": ('<gpx version="1.1"><wpt lat="1" lon="2"/></gpx>', "no track points"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_is_in_doubt_is_refused(read, kind):
    text, message = REFUSED[kind]
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("nothing", ["NaN", "-", "", "-1"])
def test_the_trace_starts_at_the_first_fix(read, nothing):
    trace = read(table("t,speed_mps", T, [nothing, nothing, *V[2:]]))
    assert trace.t[-1] == 11 and trace.speed == pytest.approx(V[2:])


@given(
    st.sampled_from([("s", 1), ("ms", 1000), ("us", 10**6)]),
    st.sampled_from(list(SPEED_UNITS)),
    st.sampled_from([1, 2, 10, 50]),
    st.integers(3, 60),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_whatever_the_file_leaves_unsaid_it_gives_the_drive_or_names_a_flag(
    read, time, unit, rate, span, said
):
    t = np.arange(span * rate + 1) / rate
    v, x = 12.5 + 2.5 * np.cos(t / 2), 12.5 * t + 5 * np.sin(t / 2)
    names = [f"time ({time[0]})" if said[0] else "time", f"speed ({unit})" if said[1] else "speed"]
    rows = np.column_stack([t * time[1], v / SPEED_UNITS[unit], x]).tolist()
    header = ",".join([*names, "x (m)" if said[2] else "remark"])
    text = "\n".join([header, *(",".join(map(str, row)) for row in rows)])
    try:
        trace = read(text)
    except InputError as error:
        assert "-unit" in str(error)
        trace = read(text, unit=unit, time_unit=time[0])
    assert trace.t == pytest.approx(t) and trace.speed == pytest.approx(v)


def test_a_stop_logged_in_milliseconds_needs_its_unit(read):
    text = "time,speed_kmh\n" + "".join(f"{20 * n},{np.clip(60 - n / 2, 0, 50)}\n" for n in range(130))
    with pytest.raises(InputError, match=r"2580 s or 2\.58 s.*--time-unit"):
        read(text)
    assert read(text, time_unit="ms").t[-1] == 2.58 and read(text, time_unit="s").t[-1] == 2580


def test_a_long_drive_at_one_row_a_second_is_too_lively_for_milliseconds(read):
    text = "time,speed_mps\n" + "".join(f"{t},{15 + 10 * math.sin(t / 60)}\n" for t in range(1801))
    assert read(text).t[-1] == 1800


def test_ultra_av_has_a_real_follower_and_a_choice_of_trajectories(read):
    follower = read(ULTRA_AV).follower
    assert follower.speed == pytest.approx(V - 1) and follower.clearance == pytest.approx(20.2)
    two = ULTRA_AV + ULTRA_AV.partition("\n")[2].replace("\n7,", "\n8,").replace("7,", "8,", 1)
    with pytest.raises(InputError, match=r"'7', '8'.*--lead-vehicle"):
        read(two)
    assert read(two, vehicle="8").speed == pytest.approx(V)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gpx", gpx().replace("?>", ' encoding="ISO-8859-1"?><!-- München -->').encode("latin-1")),
        ("a.gpx", gpx().replace("<gpx", '<gpx xmlns="http://www.topografix.com/GPX/1/1"').encode("utf-16")),
        ("a.xml.gz", gzip.compress(FCD.replace("v.0", "lead").encode())),
        ("a.csv.gz", gzip.compress(table("t,v_mps", T, V).encode())),
    ],
    ids=["Latin-1", "UTF-16", "packed XML", "packed CSV"],
)
def test_encoded_and_packed_files_give_the_drive(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    trace = read_lead_trace(tmp_path / name)
    assert trace.name == "a" and trace.speed == pytest.approx(V, abs=0.15)
    (tmp_path / name).write_bytes(content[:-30])
    with pytest.raises(InputError, match=r"cut short|cannot unpack"):
        read_lead_trace(tmp_path / name)


def test_our_own_trace_is_a_lead_trace(cli, tmp_path):
    assert cli("--controller", "idm", "--duration", "5", "--trace", "own.csv").status == 0
    trace = read_lead_trace(tmp_path / "own.csv")
    assert (trace.column, trace.unit) == ("v_lead", "m/s") and trace.speed[0] == pytest.approx(16.67)


def test_a_misspelt_vehicle_is_named(read):
    with pytest.raises(InputError, match="Did you mean 'truck'"):
        read(stacked("time,vehicle,speed", "truck", "ego"), vehicle="truk")


def test_other_xml_files_in_a_folder_are_no_recordings(tmp_path):
    files = {"a.gpx": gpx(), "net.xml": "<net/>", "broken.xml": "<", "fcd.xml": FCD, "torn.xml": FCD + "<<"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert [path.name for path in find_recordings(tmp_path)] == ["a.gpx", "fcd.xml", "torn.xml"]
    with pytest.raises(NotARecording, match="<net>"):
        read_lead_trace(tmp_path / "net.xml")


def test_the_flags_reach_the_reader(cli, tmp_path):
    (tmp_path / "a.csv").write_text(stacked("Laufzeit,id,speed_mps", 7, 8))
    flags = "--mode eval --controller idm --lead-trace a.csv --time-column Laufzeit --lead-vehicle 8 --json"
    assert cli(*flags.split(), "--time-unit", "s").runs[0]["final_v_ego"] == pytest.approx(3, abs=1)


@pytest.mark.parametrize(("other", "values"), [("x", X), ("accel", A)])
def test_a_stated_unit_that_another_column_fits_stands(read, other, values):
    for name, speed, factor in [("speed_kmh", 3.6 * V, 1), ("speed_fps", V / 0.3048, 1 / 0.3048)]:
        assert read(table(f"t,{name},{other}", T, speed, values * factor)).speed == pytest.approx(V)


def test_a_flag_that_the_positions_contradict_is_refused(read):
    with pytest.raises(InputError, match="in m/s, not km/h"):
        read(table("t,x (m),speed", T, X, V), unit="km/h")


def test_the_front_axle_is_not_taken_for_the_car_in_front(read):
    with pytest.raises(InputError, match="vehicle_speed"):
        read(table("t,speed_front,speed_rear,vehicle_speed", T, 3 * V, 3 * V, V))
