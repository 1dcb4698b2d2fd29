"""The modes as a user runs them, through the real client."""

import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from carla_nn_car_following.car.vehicle import VEHICLES, Reflection, load_vehicle
from carla_nn_car_following.config import load_params
from carla_nn_car_following.training.calibration import fit_measurements, measure, measure_reflection

PEDALS, SPEEDS = np.meshgrid(np.linspace(-1, 1, 11), np.linspace(2, 22, 6))


def document(result, status=0):
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def verdicts(result):
    return [line.split()[0] for line in result.stdout.splitlines() if line[:4].isupper()]


def test_check_passes_with_a_server(server, cli):
    result = cli(*server.flags(), script="check_env.py")
    assert verdicts(result)[:3] == ["PASS"] * 3 and len(verdicts(result)) == 4 and result.returncode == 0


def test_check_skips_carla_without_a_host_and_fails_a_broken_ros(cli, monkeypatch, tmp_path):
    (tmp_path / "rclpy.py").write_text("raise ImportError('built for another Python')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("ROS_DISTRO", "humble")
    result = cli("--mode", "check")
    assert verdicts(result)[1:] == ["SKIP", "SKIP", "FAIL"] and result.returncode == 1
    assert "built for another Python" in result.stdout


def test_check_fails_with_a_remedy_when_nobody_answers(cli, dead_port):
    pytest.importorskip("carla")
    result = cli("--mode", "check", "--host", "127.0.0.1", "--port", dead_port, "--timeout", 0.2, "--json")
    checks = document(result, status=1)["checks"]
    assert [check["verdict"] for check in checks[:3]] == ["PASS", "FAIL", "SKIP"]
    assert "firewall" in checks[1]["detail"]


@pytest.mark.slow
def test_check_fails_a_radar_that_sees_nothing(start_standin, cli):
    result = cli("--mode", "check", *start_standin("--empty", 1).flags())
    assert verdicts(result)[:3] == ["PASS", "PASS", "FAIL"] and result.returncode == 1


@pytest.mark.slow
def test_diagnose_finds_the_blocked_spawn_points(start_standin, cli):
    server = start_standin("--occupied", 3, "--wedged", 5)
    rows = document(cli(*server.flags(), "--json", script="diagnose_drive.py"))["spawn_points"]
    assert [row["verdict"] for row in rows[:7]] == ["ok", "ok", "ok", "occupied", "ok", "stuck", "ok"]
    assert rows[36]["verdict"] == "hit something"  # straight on in a bend
    assert rows[-1]["road_ahead"] < 20 and server.actors() == []


def test_diagnose_needs_carla(cli):
    result = cli(script="diagnose_drive.py")
    assert result.returncode == 2 and "--host" in result.stderr


@pytest.mark.slow
def test_run_names_its_backend_and_films_the_drive(server, cli, tmp_path):
    flags = "--mode run --scenario decelerate --duration 2 --sensors camera --fast --json"
    (run,) = document(cli(*server.flags(), *flags.split()))["runs"]
    assert run["backend"] == "carla" and not run["collision"] and run["gap_rmse"] < 0.5
    (film,) = (tmp_path / "out").glob("*dashcam*.gif")
    assert Image.open(film).n_frames == 20 and (tmp_path / "out" / "camera_applied.json").is_file()


@pytest.mark.slow
def test_collect_train_and_eval(server, cli, tmp_path):
    flags = [*server.flags(), "--fast", "--json", "--models-dir", "mine"]
    every = [*flags, "--scenario", "all"]
    document(cli("--mode", "collect", *every, "--duration", 12, "--seeds", 2, "--sensors", "gnss,imu"))
    with np.load(tmp_path / "data" / "dataset_cutin.npz") as dataset:
        assert dataset["gnss"].shape == (480, 3) and dataset["imu"].shape == (480, 7)
        assert np.ptp(dataset["gnss"][:20], axis=0).max() > 1e-5
        assert len(np.unique(dataset["gnss"][:20, :2], axis=0)) == 20
    document(
        cli("--mode", "train", *flags, "--rounds", 1, "--episodes", 64, "--epochs", 15, "--selector", "rule")
    )
    runs = document(cli("--mode", "eval", *every, "--controller", "nn", "--duration", 8, "--weather-all"))[
        "runs"
    ]
    assert len(runs) == 12 and {run["backend"] for run in runs} == {"carla"}
    assert not any(run["collision"] for run in runs)


@pytest.mark.slow
def test_nn_drives_town03_as_it_does_on_the_embedded_simulator(start_standin, cli, shared_data):
    town = shared_data / "maps" / "Town03.xodr"
    server = start_standin("--map", town, "--missing", 499)
    flags = ["--mode", "eval", "--scenario", "all", "--controller", "nn", "--json"]
    in_carla = document(cli(*flags, "--host", server.host, "--port", server.port, "--fast"))["runs"]
    embedded = document(cli(*flags, "--town", town))["runs"]
    assert len(in_carla) == 4
    for there, here in zip(in_carla, embedded, strict=True):
        assert not there["collision"] and not here["collision"]
        # In town bends the ego slows and the lead does not, so the gap error can be over 10 m.
        assert there["mean_abs_gap_error"] == pytest.approx(here["mean_abs_gap_error"], abs=0.5, rel=0.1)


@pytest.mark.parametrize(("name", "gain", "delay"), [("model3", 1.0, 0.1), ("sedan", 0.8, 0.0)])
def test_calibration_recovers_a_car_that_it_was_not_told_about(name, gain, delay):
    true = VEHICLES[name]
    fitted = fit_measurements(measure(load_params(vehicle=name, pedal_gain=gain, extra_delay=delay)), true)
    assert (fitted.delay, fitted.lag) == pytest.approx((true.delay + delay, true.lag))
    assert fitted.acceleration(PEDALS, SPEEDS) == pytest.approx(
        true.acceleration(gain * PEDALS, SPEEDS), abs=0.15
    )


@pytest.mark.slow
def test_calibrate_writes_a_file_that_vehicle_accepts(cli, tmp_path):
    result = document(cli("--mode", "calibrate", "--pedal-gain", 0.7, "--json"))
    assert result["distance_from_built_in"] > 1 and result["fit_rmse"] < 0.1
    assert load_vehicle(str(tmp_path / result["path"])).braking == pytest.approx(
        0.7 * VEHICLES["model3"].braking, rel=0.03
    )


def test_a_stored_vehicle_file_with_reflections_opens():
    vehicle = load_vehicle(str(Path(__file__).parents[2] / "formats" / "v2" / "vehicle.yaml"))
    assert (vehicle.braking, vehicle.reflections[1]) == (5.3, Reflection("van", depth=0.8, share=0.95))


def test_calibration_recovers_reflections_that_it_was_not_told_about(tmp_path):
    (file := tmp_path / "deep.yaml").write_text("reflections: [{type: van, depth: 1.2, share: 0.5}]")
    params = load_params(vehicle=str(file), radar="production")
    (van, _), (car, returns) = (measure_reflection(kind, params) for kind in ("van", "car"))
    assert (van.depth, van.share, car.depth, car.share) == pytest.approx((1.2, 0.5, 0.25, 1.0), abs=0.04)
    assert 25 < returns < 44  # worked out for 20 and 10 m


@pytest.mark.slow
def test_calibrate_in_carla_measures_and_compares(start_standin, cli, tmp_path):
    server = replace(start_standin("--recess", 0.8), town=None)
    flags = "--controller", "nn", "--duration", 3, "--json"
    result = document(cli("--mode", "calibrate", *server.flags(), *flags))
    # The stand-in has the built-in car, apart from its snap to rest.
    assert (
        result["backend"] == "carla" and result["distance_from_built_in"] < 0.1 and result["fit_rmse"] < 0.1
    )
    depths = {each.type: each.depth for each in load_vehicle(str(tmp_path / result["path"])).reflections}
    assert len(depths) == 6 and [depths["car"], depths["truck"]] == pytest.approx([0.8, 0.8], abs=0.03)
    there, built_in, calibrated = (row["gap RMSE m"] for row in result["differences"][:3])
    assert calibrated == pytest.approx(there, abs=0.15) and built_in < there - 0.2
    page = (tmp_path / result["page"]).read_text(encoding="utf-8")
    assert f"CARLA {version('carla')}" in page and "in 4 of 4 runs" in page and "motorcycle" in page


@pytest.mark.slow
@pytest.mark.parametrize("controller", ["nn", "nn-mpc"])
def test_a_lead_that_reflects_far_behind_its_box_is_not_hit(start_standin, cli, controller):
    flags = "--mode run --scenario emergency --duration 22 --fast --json --controller"
    (run,) = document(cli(*start_standin("--recess", 1.2).flags(), *flags.split(), controller))["runs"]
    assert not run["collision"] and run["final_v_ego"] < 0.1 and run["max_decel"] < 8.5
