"""No file in a folder of recordings vanishes: each is played, refused or named."""

import json

import pytest

from carla_nn_car_following.config import Params
from carla_nn_car_following.scenario.lead_trace import recordings_of
from carla_nn_car_following.support.errors import InputError

PLAYABLE = {"a.csv": "time_s,speed_kmh\n0,50\n2,50\n4,40\n", "sub/a.csv.txt": "t\tv_mps\n0\t9\n2\t9\n"}
REFUSED = {
    "b.csv": "time_s,value\n0,15\n10,15\n12,0\n30,0\n",
    "c.csv": "Sekunden,Tacho\n0,15\n10,15\n12,0\n30,0\n",
    "clock.csv": "My drive\nAuto;Uhr;Tacho\nGolf;10:00:00;15,5\nGolf;10:00:01;15,0\n",
    "no header.csv": "0,15,1\n1,15,1\n2,14,1\n",
    "no unit.csv": "time,speed\n0,50\n1,50\n",
    "two cars.csv": "t,car,v_mps\n0,a,1\n0,b,2\n1,a,1\n1,b,2\n",
    "drive.xlsx": "PK",
    "cut short.gpx": "<gp",
}
OTHERS = {
    "README.txt": "",
    "LICENSE": "MIT",
    "about.txt": "Recorded in 2024 on the A7.\nTwo drivers took turns.\n",
    "index.csv": "id,file,length\n1,a.csv,30\n2,b.csv,30\n",
    "pedals.csv": "default,0,1\n0,1,2\n0.1,2,3\n",
    "net.xml": "<net/>",
}


def fill(folder, files):
    (folder / "sub").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def test_each_file_is_played_refused_or_named(cli, tmp_path):
    fill(tmp_path / "drives", PLAYABLE | REFUSED | OTHERS)
    outcome = cli("--mode=eval", "--suite=traces", "--controller=idm", "--lead-trace=drives", "--json")
    suite = json.loads(outcome.out)
    assert {run["scenario"] for run in outcome.runs} == {*PLAYABLE}
    assert {*suite["left_out"]} == {*REFUSED} and "--lead-column" in suite["left_out"]["b.csv"]
    assert all(name in " ".join(suite["notes"]) for name in OTHERS)


@pytest.mark.parametrize(("files", "message"), [(REFUSED, "b.csv: found no header"), (OTHERS, "holds no")])
def test_a_folder_with_nothing_to_play_is_refused(tmp_path, files, message):
    fill(tmp_path, files)
    with pytest.raises(InputError, match=message):
        recordings_of(tmp_path, Params(), [], {})


@pytest.mark.slow
def test_of_the_public_data_only_the_table_of_several_vehicles_is_refused(shared_data):
    refused = {}
    assert len(recordings_of(shared_data, Params(), [], refused)) == 77
    assert [*refused] == ["carla-runs/vehicle_dynamics_traces.csv"]
