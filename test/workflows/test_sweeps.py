"""--vary, lists of suites, and the files that compare."""

import csv
import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

import carla_nn_car_following as acc

QUICK = ("--controller", "classic", "--dt", 0.1, "--duration", 2, "--json")
WALL = "{name: wall, duration: 3, ego: {speed: 10}, vehicles: [{clearance: 3, speed: 0}]}"


def test_a_sweep_is_the_product_and_each_run_equals_its_plain_twin(cli):
    runs = cli("--mode=eval", *QUICK, "--vary", "headway=1,2", "--vary", "vehicles.0.clearance=10,15").runs
    assert [(*run["varied"].values(), run["headway"]) for run in runs] == [
        (1, 10, 1),
        (1, 15, 1),
        (2, 10, 2),
        (2, 15, 2),
    ]
    (plain,) = cli("--mode=eval", *QUICK, "--headway", 2, "--lead-distance", 15 + 4.25).runs
    for key in ("min_gap", "mean_abs_gap_error", "distance"):
        assert runs[-1][key] == pytest.approx(plain[key])


def test_python_varies_alike(cli):
    evaluation = acc.evaluate("classic", vary={"vehicles.0.speed": [10, 20]}, duration=2, dt=0.1)
    runs = cli("--mode=eval", *QUICK, "--vary", "vehicles.0.speed=10,20").runs
    assert list(evaluation.runs["min_gap"]) == [run["min_gap"] for run in runs]
    assert runs[0]["min_gap"] < runs[1]["min_gap"] == 25


@pytest.mark.parametrize(
    ("values", "files"), [("2", ["t.csv"]), ("1,2", ["t_headway-1.0.csv", "t_headway-2.0.csv"])]
)
def test_only_several_values_label_the_files(cli, values, files):
    runs = cli("--mode=eval", *QUICK, "--vary", f"headway={values}", "--trace", "t.csv").runs
    assert (runs[-1]["headway"], sorted(path.name for path in Path().glob("t*.csv"))) == (2, files)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vary hedway=1,2", "Did you mean 'headway'"),
        ("--vary headway", "a name and its values"),
        ("--vary headway=1,99", "from 0.5 to 5"),
        ("--vary headway=1 --vary headway=2", "twice"),
        ("--vary vehicles.3.speed=1,2", "no entry '3' among 1"),
        ("--vary vehicles.0.sped=1,2", "Did you mean 'speed'"),
        ("--vary vehicles.0=1", "must end at a single value"),
        ("--vary vehicles.0.speed=1,fast", "must be a number"),
        ("--vary vehicles.0.clearance=-1", "starts inside the ego"),
        ("--vary out=a,b", "cannot vary"),
        ("--suite ncap --vary ego.speed=1,2", "makes its own cases"),
        ("--suite ncap,evryday", "Did you mean 'everyday'"),
        ("--mode collect --vary headway=1,2", "need --mode eval"),
        ("--table t.xls", "writes a .md or .csv or .tex file"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(cli, flags, message):
    outcome = cli("--mode", "eval", *flags.split())
    assert (outcome.status, message in outcome.err, list(Path().rglob("*.csv"))) == (2, True, [])


def test_two_variants_get_their_paired_difference_a_table_and_junit(cli):
    Path("wall.yaml").write_text(WALL)
    flags = "--scenario wall.yaml --vary vehicles.0.clearance=3,60 --seeds 2 --table t.csv --junit j.xml"
    for _ in range(2):  # our own files are replaced
        outcome = cli("--mode=eval", *QUICK, *flags.split(), "--strict")
        assert outcome.status == 1 and "FAILED wall, seed 1: collision at" in outcome.err
    (difference,) = json.loads(outcome.out)["paired"]
    assert difference["pass rate"][0] == 1
    rows = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert [row["pass rate"] for row in rows] == ["0", "1", "1"]
    cases = ElementTree.parse("j.xml").findall(".//testcase")
    assert [case.find("failure") is None for case in cases] == [False, False, True, True]


def test_a_list_of_suites_gives_the_runs_of_each(cli):
    flags = ("--mode=eval", "--controller=idm", "--dt=0.1", "--sample=1", "--json", "--suite")
    both = cli(*flags, "ncap,r157")
    assert both.runs == cli(*flags, "ncap").runs + cli(*flags, "r157").runs
    assert [row["suite"] for row in json.loads(both.out)["intervals"]] == ["ncap", "r157"]


@pytest.mark.parametrize(
    "flags",
    [
        "--scenario wall.yaml --seed 4 --vary vehicles.0.speed=1,2 --vary kp=0.2,0.5",
        "--scenario cutin --duration 6 --decel-limit 1 --vary vehicles.1.speed=5,6 --params p.yaml",
        "--scenario wall.yaml --initial-speed 14 --lead-distance 9 --traffic 2 --perception radar",
        "--lead-trace stop.csv --speed-unit km/h --decel-limit 1 --vary headway=0.6,0.7",
        "--suite ncap --sample 3 --vary decel_limit=1,1.2 --params p.yaml",
    ],
)
def test_a_replay_command_gives_the_same_figures_even_after_later_jobs(cli, flags):
    Path("wall.yaml").write_text(WALL)
    Path("p.yaml").write_text("{headway: 0.9, k_brake: 0.3}")
    Path("stop.csv").write_text("t,v\n0,72\n1,72\n4,0\n6,0\n")
    common = ("--mode=eval", "--controller=classic", "--dt=0.1", "--json")
    failed = [run for run in cli(*common, *flags.split()).runs if not run["passed"]][-1]
    Path("wall.yaml").write_text(WALL.replace("10", "12"))
    cli(*common, *flags.split(), "--friction=0.5")
    (again,) = cli(*shlex.split(failed["replay"])[1:], "--json").runs
    for key in ("reason", "seed", "impact_speed", "mean_abs_gap_error", "rms_jerk", "gap_rmse"):
        assert again[key] == pytest.approx(failed[key])


def test_analyze_draws_a_stored_net(cli):
    cli("--mode=collect", "--duration=2", "--seeds=1")
    assert cli("--mode=analyze", "--plot=net.svg").status == 0
    assert "net minus teacher" in Path("net.svg").read_text(encoding="utf-8")
    assert "no control net" in cli("--mode=analyze", "--plot=net.svg", "--controller=idm").err


def test_a_varied_name_keeps_its_column_beside_a_figure_of_that_name(cli):
    flags = "--mode eval --controller idm --duration 0.2 --vary supervisor=on,off --json"
    rows = json.loads(cli(*flags.split()).out)["summary"]
    assert [(row["supervisor (varied)"], row["supervisor"]) for row in rows] == [("True", 0), ("False", 0)]
