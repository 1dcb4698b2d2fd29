"""The command line as a user meets it."""

import csv
import json
import subprocess
import sys

import pytest
from drives import ROOT

from carla_nn_car_following.cli import reference
from carla_nn_car_following.cli.main import parse
from carla_nn_car_following.cli.needs import needed_extras

FIRST_SIX = ["weather", "scenario", "mean_abs_gap_error", "min_gap", "min_ttc", "mean_v_ego"]
PROMISED = (
    "controller backend seed collision impact_speed min_clearance min_ttc_bumper final_v_ego max_decel "
    "rms_accel rms_jerk gap_rmse v_rel_rmse supervisor_share"
)
TRACE = (
    "t v_ego a_ego v_lead gap_true v_rel_true gap_est v_rel_est throttle brake steer follow_state supervisor"
)


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_run_from_an_empty_folder_gives_json_a_trace_and_a_plot(cli, tmp_path):
    outcome = cli("--mode", "run", "--duration", 6, "--json", "--trace", "drive.csv")
    (run,) = outcome.runs
    assert all(run[key] is not None for key in (*FIRST_SIX, *PROMISED.split()))
    assert (run["controller"], run["scenario"], run["backend"]) == ("nn", "decelerate", "embedded")
    rows = table(tmp_path / "drive.csv")
    assert (list(rows[0])[:13], len(rows)) == (TRACE.split(), 120)
    assert min(float(row["gap_true"]) for row in rows) == pytest.approx(run["min_gap"])
    assert sum(line.endswith(("following", "not detected")) for line in outcome.err.splitlines()) == 12
    assert "never used the brake" in outcome.err and "time to collision (TTC)" in outcome.err
    assert "|" not in outcome.err and "reference" not in outcome.err
    assert (tmp_path / "out" / "nn_decelerate.png").read_bytes().startswith(b"\x89PNG")


def test_eval_crosses_scenarios_weathers_seeds_and_controllers(cli, tmp_path):
    flags = (
        "--mode eval --scenario all --weather-all --seed 5 --seeds 2 --controller classic,idm --duration 1"
    )
    assert len(cli(*flags.split(), "--json").runs) == 4 * 3 * 2 * 2
    rows = table(tmp_path / "data" / "eval_idm.csv")
    assert (list(rows[0])[:6], len(rows), {row["seed"] for row in rows}) == (FIRST_SIX, 24, {"5", "6"})


def test_strict_turns_a_collision_into_status_1_and_a_name_stays_text(cli, tmp_path):
    (tmp_path / "wall.yaml").write_text("name: '=1+1/../$x^'\nvehicles: [{clearance: 3, speed: 0}]")
    flags = "--scenario", "wall.yaml", "--controller", "classic"
    assert [cli("--mode", "eval", *flags, *more).status for more in ([], ["--strict"])] == [0, 1]
    assert table(tmp_path / "data" / "eval_classic.csv")[0]["scenario"] == "'=1+1/../$x^"
    assert "collision at" in cli(*flags).out
    assert len(list((tmp_path / "out").glob("*.png"))) == 1


def test_a_lead_trace_sets_the_length_and_starts_in_steady_following(cli, tmp_path):
    (tmp_path / "lead.csv").write_text("time,speed (km/h)\n0,36\n2,36\n4,54\n6,54\n")
    outcome = cli("--mode", "run", "--lead-trace", "lead.csv", "--trace", "drive.csv")
    rows = table(tmp_path / "drive.csv")
    assert "km/h" in outcome.out
    assert len(rows) == 120
    assert [float(rows[n][key]) for n, key in ((0, "v_ego"), (0, "gap_true"), (60, "v_lead"))] == [
        10,
        17,
        12.5,
    ]


def test_a_model_on_another_vehicle_or_gains_warns_and_names_the_difference(cli):
    warning = cli(
        "--mode", "eval", "--controller", "nn", "--duration", 1, "--vehicle", "sedan", "--kp", 0.5
    ).err
    assert "vehicle model3, not sedan" in warning
    assert "kp 0.35, not 0.5" in warning


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--scenario emergancy", "Did you mean 'emergency'"),
        ("--scenario nowhere.yaml", "cannot read nowhere.yaml"),
        ("--hedway 2", "Did you mean '--headway'"),
        ("--headway nan", "headway must be from 0.5 to 5 s"),
        ("--duration -1", "duration must be from"),
        ("--seed 1.5", "whole number"),
        ("--mode dance", "unknown mode"),
        ("--controller pid", "unknown controller"),
        ("--controller nn,classic", "needs --mode eval"),
        ("--vehicle tank", "unknown vehicle"),
        ("--sensors lidar", "unknown sensor"),
        ("--mode run --models-dir nowhere", "there is no model at nowhere"),
        ("--mode train", "holds no dataset"),
        ("--lead-trace nowhere.csv", "nowhere.csv"),
        ("--out a-file/plots", "cannot write in"),
        ("--mode collect --data-dir a-file", "cannot write in"),
        ("run", "Did you mean '--mode run'"),
        ("--trace a-file --report a-file", "would overwrite"),
        ("--gif replay.mp4", "writes a .gif file"),
        ("--report results.csv", "writes a .html file"),
        ("--trace .", "is a folder"),
        ("--mode eval --bag x", "--bag needs --mode scene or run"),
        ("--port", "expected one argument"),
    ],
)
def test_bad_input_gets_status_2_and_one_line(cli, tmp_path, flags, message):
    (tmp_path / "a-file").touch()
    outcome = cli(*flags.split())
    assert (outcome.status, len(outcome.err.splitlines())) == (2, 1)
    assert message in outcome.err


def test_the_recording_that_is_driven_is_never_overwritten_by_a_trace(cli, tmp_path):
    (tmp_path / "lead.csv").write_text("time,speed\n0,10\n2,10\n")
    assert cli("--lead-trace", "lead.csv", "--trace", "./lead.csv").status == 2
    assert (tmp_path / "lead.csv").read_text().startswith("time,speed")


def test_a_flag_without_effect_is_pointed_out_and_a_foreign_models_folder_is_no_obstacle(cli, tmp_path):
    (tmp_path / "models").mkdir()
    outcome = cli("--mode", "eval", "--duration", 0.2, "--port", 3000)
    assert (outcome.status, "--port has no effect" in outcome.err) == (0, True)


@pytest.mark.filterwarnings("error:Glyph")
def test_a_chinese_name_is_plotted_without_complaint(cli, tmp_path):
    (tmp_path / "前车 急刹.yaml").write_text("duration: 0.5")
    assert cli("--scenario", "前车 急刹.yaml", "--gif", "a.gif").status == 0


def test_main_py_keeps_standard_output_for_the_json(tmp_path):
    command = [sys.executable, ROOT / "main.py", "--duration", "1", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["runs"][0]["controller"] == "classic"


def test_help_imports_no_numpy():
    command = [sys.executable, "-X", "importtime", ROOT / "main.py", "--mode", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "examples:" in done.stdout
    assert "numpy" not in done.stderr


@pytest.mark.parametrize(
    ("flags", "extras"),
    [("--mode run", []), ("--host 127.0.0.1", ["carla"]), ("--mode eval --controller nn-mpc,mpc", ["mpc"])],
)
def test_main_sh_installs_only_what_a_command_needs(flags, extras):
    assert needed_extras(*parse(flags.split())[:2]) == extras


@pytest.mark.parametrize("name", reference.DERIVED)
def test_derived_files_match_the_declarations(name):
    assert (ROOT / name).read_text(encoding="utf-8") == reference.DERIVED[name]()
