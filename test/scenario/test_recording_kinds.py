"""One drive as other programs export it: 12 s, from 15 m/s down to 10 m/s and back."""

import numpy as np
import pytest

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


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / ("drive.xml" if text.startswith("<") else "drive.csv")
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
}


@pytest.mark.parametrize("kind", RIGHT)
def test_each_export_gives_the_drive(read, kind):
    text, options = RIGHT[kind]
    trace = read(text, **options)
    assert trace.t == pytest.approx(T) and trace.speed == pytest.approx(V, abs=0.15)
    assert not trace.warnings


REFUSED = {
    "unknown unit": (table("t,speed (ق/س)", T, V), "do not know.*--speed-unit"),
    "unknown suffix": (table("t,speed_dms", T, V), "do not know.*--speed-unit"),
    "a wheel alone": (table("t,wheel_speed", T, V / 0.33), "rad/s"),
    "a multiple": (table("t,speed (0.1 km/h)", T, V), "do not know"),
    "unknown unit column": (table("t,speed,unit", T, V, "verst/h"), "'verst/h' is not one that we know"),
    "a wrong header": (table("t,x (m),speed (m/s)", T, X, 3.6 * V), "in km/h, not m/s"),
    "positions disagree": (table("t,x,speed", T, X, 3.6 * V), "as if it were in km/h"),
    "accelerations disagree": (table("t,speed,accel", T, 3.6 * V, A), "suggests km/h"),
    "too sudden for m/s": (table("t,speed", T, np.clip(60 - 20 * T, 0, 60)), "as no car can"),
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


@pytest.mark.parametrize("text", [table("t,speed", T, V), table("Time,Speed1,Speed2,IVS1", T, V, V, 20)])
def test_a_unit_that_nothing_states_is_a_warning(read, caplog, text):
    assert read(text).speed == pytest.approx(V)
    assert "nothing states the unit" in caplog.text and caplog.records[0].levelname == "WARNING"


def test_a_misspelt_vehicle_is_named(read):
    with pytest.raises(InputError, match="Did you mean 'truck'"):
        read(stacked("time,vehicle,speed", "truck", "ego"), vehicle="truk")


def test_other_xml_files_in_a_folder_are_no_recordings(tmp_path):
    for name, text in {"a.gpx": gpx(), "net.xml": "<net/>", "broken.xml": "<", "fcd.xml": FCD}.items():
        (tmp_path / name).write_text(text)
    assert [path.name for path in find_recordings(tmp_path)] == ["a.gpx"]
    assert [path.name for path in find_recordings(tmp_path, vehicle="v.1")] == ["a.gpx", "fcd.xml"]
    with pytest.raises(NotARecording, match="<net>"):
        read_lead_trace(tmp_path / "net.xml")


def test_the_flags_reach_the_reader(cli, tmp_path):
    (tmp_path / "a.csv").write_text(stacked("Laufzeit,id,speed_mps", 7, 8))
    flags = "--mode eval --controller idm --lead-trace a.csv --time-column Laufzeit --lead-vehicle 8 --json"
    assert cli(*flags.split()).runs[0]["final_v_ego"] == pytest.approx(3, abs=1)


@pytest.mark.parametrize(("other", "values"), [("x", X), ("accel", A)])
def test_a_stated_unit_that_another_column_speaks_against_earns_a_warning(read, other, values):
    (warning,) = read(table(f"t,speed_mps,{other}", T, 3.6 * V, values)).warnings
    assert f"'{other}' suggests km/h" in warning
    assert not read(table(f"t,speed_kmh,{other}", T, 3.6 * V, values)).warnings
    assert not read(table(f"t,speed_fps,{other}", T, V / 0.3048, values / 0.3048)).warnings


def test_the_front_axle_is_not_taken_for_the_car_in_front(read):
    with pytest.raises(InputError, match="vehicle_speed"):
        read(table("t,speed_front,speed_rear,vehicle_speed", T, 3 * V, 3 * V, V))
