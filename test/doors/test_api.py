import re
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import carla_nn_car_following as acc

ROOT = Path(__file__).parents[2]


def test_importing_the_package_does_not_import_numpy():
    code = "import sys, carla_nn_car_following; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for name in acc.__all__:
        assert getattr(acc, name).__doc__ and re.search(rf"`{name}\b", page)


def test_a_run_is_the_command_lines(cli):
    result = acc.run("cutin", "nn", duration=5, seed=3, headway=1.5)
    flags = "--scenario cutin --duration 5 --seed 3 --headway 1.5 --trace t.csv --json"
    assert cli("--mode", "run", *flags.split()).runs == [result.metrics]
    frame = result.to_frame()
    pd.testing.assert_frame_equal(pd.read_csv("t.csv"), frame, check_dtype=False)


@pytest.mark.slow
def test_a_suite_is_the_command_lines(cli):
    evaluation = acc.evaluate("idm", suite="r157", sample=6)
    runs = cli("--mode", "eval", "--suite", "r157", "--sample", 6, "--controller", "idm", "--json").runs
    for key in ("scenario", "passed", "distance"):
        assert list(evaluation.runs[key]) == [run[key] for run in runs]


def test_a_collision_fails_an_evaluation():
    wall = {"duration": 2, "vehicles": [{"clearance": 3, "speed": 0}]}
    evaluation = acc.evaluate(["classic", "idm"], scenario=wall, seeds=2)
    assert not evaluation.passed
    assert list(evaluation.summary["collisions"]) == [2, 2] and list(evaluation.runs["seed"]) == [0, 1, 0, 1]


def test_trained_nets_drive(tmp_path):
    validation = acc.train(tmp_path, duration=10, seeds=2, rounds=0, train_epochs=30)
    assert validation["gap"][0] < 0.5
    own, shipped = (acc.run(duration=6, **where).metrics for where in ({"models_dir": tmp_path}, {}))
    assert own["passed"] and own["gap_rmse"] != shipped["gap_rmse"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: acc.run("all"), "names 4 scenarios"),
        (lambda: acc.run(headwya=2), "Did you mean 'headway'"),
        (lambda: acc.run(controller=object()), "exactly one of the methods"),
        (lambda: acc.load_scenario({"vehicle": []}), "Did you mean 'vehicles'"),
        (lambda: acc.evaluate(suite="ncap", scenario="cutin"), "either a scenario"),
        (lambda: acc.evaluate(sample=3), "either a scenario"),
        (lambda: acc.evaluate(suite="encap"), "Did you mean 'ncap'"),
        (lambda: acc.evaluate(seeds=0), "seeds must be"),
        (lambda: acc.evaluate(seeds=2.5), "seeds must be"),
        (lambda: acc.evaluate([]), "empty"),
        (lambda: acc.evaluate(["idm", "idm"]), "two controllers are called"),
    ],
)
def test_bad_arguments_are_input_errors(call, message):
    with pytest.raises(acc.InputError, match=message):
        call()


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def output_of(name):
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return output_of


@pytest.mark.slow
def test_the_own_controller_example_scores_on_ncap(example):
    assert re.search(
        r"controller = MyController\s+.* all .*\n.*\n\| passed .* \d+/36", example("own_controller.py")
    )
    lines = (ROOT / "examples" / "own_controller.py").read_text().splitlines()
    assert len([line for line in lines if line.strip()]) <= 15


def test_the_own_scenario_example_finds_the_limit(example):
    output = example("own_scenario.py")
    assert re.search(r"at 30 m +False", output) and re.search(r"at 70 m +True", output)


@pytest.mark.slow
def test_the_training_example_shows_what_dagger_buys(example):
    printed = example("train_and_compare.py")
    cloned, dagger = (re.findall(r"(\d)/5", row) for row in re.findall(r"^\| passed .*", printed, re.M))
    emergency = 2  # the third of the standard scenarios
    assert cloned[emergency] < dagger[emergency] == "5"


@pytest.mark.slow
def test_the_code_in_the_manual_runs(cli):
    for extra in ("gymnasium", "onnx", "onnxruntime"):
        pytest.importorskip(extra)
    assert cli("--mode", "export").status == 0
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.S)
    assert blocks
    exec("\n".join(blocks), {})
