"""Whatever a flag can do, Python can do; and what was released stays where it was."""

import importlib
import json
from pathlib import Path

import pytest

import carla_nn_car_following as acc
from carla_nn_car_following.cli.main import flags_of, parse
from carla_nn_car_following.config import Params, flag
from carla_nn_car_following.support.declared import specs
from carla_nn_car_following.workflows.job import Job
from carla_nn_car_following.workflows.options import MODES, Options, options_of

FUNCTIONS = {"eval": "evaluate", "scene": "run"}
OF_THE_TERMINAL = {"check", "diagnose"}  # they test a set-up, and are no jobs
RELEASED = {
    "": "AccError Evaluation InputError Now Result SimulatorError evaluate load_scenario run train",
    ".nn_controller": "NNController",
    ".gym_env": "observation acceleration",
    ".scenario.lead_trace": "find_recordings read_lead_trace NotARecording",
    ".cli.main": "main",
}


class StartedError(Exception):
    pass


def other_than_default(spec):
    if spec.name in ("vary", "sensors", "params"):
        return {"vary": "headway=2", "sensors": "imu", "params": "p.yaml"}[spec.name]
    if spec.kind == "bool":
        return not spec.default
    if spec.kind != "str":
        return next(value for value in spec.within if value != spec.default)
    return next(each for each in (*spec.choices, "other") if each and each != spec.default)


@pytest.mark.parametrize("mode", sorted(MODES.keys() - OF_THE_TERMINAL - {"scene"}))
def test_each_flag_of_a_job_has_a_keyword_that_sets_the_same(mode, monkeypatch, tmp_path):
    def stop(job):
        raise StartedError(job)

    monkeypatch.setattr(Job, "perform", stop)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.yaml").write_text("d0: 9")
    needed = {"radar_log": "log"} if mode == "replay" else {}
    declared = specs(Params) | {name: specs(Options)[name] for name in options_of(mode)}
    declared = {each[2:].replace("-", "_"): spec for spec in declared.values() for each in flags_of(spec)}
    for name in declared.keys() - {"mode", "json"}:
        keywords = needed | {name: other_than_default(declared[name])}
        keywords |= {"suite": "ncap"} if (mode, name) == ("eval", "sample") else {}
        words = [
            (flag(key) if value else flag(f"no_{key}")) if isinstance(value, bool) else f"{flag(key)}={value}"
            for key, value in keywords.items()
        ]
        with pytest.raises(StartedError) as started:
            getattr(acc, FUNCTIONS.get(mode, mode))(**keywords)
        (job,) = started.value.args
        assert (job.params, job.options) == parse(["--mode", mode, *words]), name


def test_each_flag_belongs_to_a_mode():
    assert {name for mode in MODES for name in options_of(mode)} == specs(Options).keys()


@pytest.mark.parametrize("module", RELEASED)
def test_released_names_are_importable_where_they_were(module):
    if module == ".gym_env":
        pytest.importorskip("gymnasium")
    found = importlib.import_module(f"carla_nn_car_following{module}")
    assert all(callable(getattr(found, name)) for name in RELEASED[module].split())


def test_a_job_from_python_prints_and_writes_only_what_it_is_asked_to(cli, capsys, tmp_path):
    acc.run("cutin", "idm", duration=1)
    acc.evaluate("idm", duration=1, junit="runs.xml")
    assert ([path.name for path in tmp_path.iterdir()], capsys.readouterr().out) == (["runs.xml"], "")


def test_train_needs_no_folder_and_records_the_seeds_that_it_is_given(caplog, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    lines = []
    acc.train(seeds=2, duration=2, rounds=0, epochs=1, progress=lines.append)
    assert Path("models/control.npz").exists() and Path("models/shipped/control.npz").exists()
    assert "Of 80 frames" in "".join(lines) and "no effect" not in caplog.text


def test_collect_and_analyze_give_what_the_command_line_gives(cli):
    found = acc.collect(duration=2, seeds=2, data_dir="mine")
    assert list(found.table["frames"]) == [2 * 40]
    assert acc.analyze("mine").document == json.loads(cli("--mode=analyze", "--data-dir=mine", "--json").out)


def test_perception_takes_a_class_or_an_instance():
    class Fixed:
        def __init__(self, gap=30.0):
            self.gap = gap

        def lead(self, seen):
            assert isinstance(seen, acc.Seen)
            return self.gap, 0.0

    results = [acc.run("constant", "idm", perception=each, duration=0.5) for each in (Fixed, Fixed(40.0))]
    assert [result.arrays["gap_est"][-1] for result in results] == [30, 40]


def test_the_command_line_chooses_its_workers_and_python_starts_none_unless_asked():
    assert Job(*parse(["--mode=eval"])).workers is None
    assert Job(*parse(["--mode=eval"]), from_python=True).workers == 1
    assert Job(*parse(["--mode=eval", "--jobs=auto"]), from_python=True).workers is None
