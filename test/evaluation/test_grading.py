from functools import partial
from unittest.mock import Mock

import pytest

from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.evaluation.grading import fair_time_limit, grade
from carla_nn_car_following.evaluation.runs import evaluate
from carla_nn_car_following.evaluation.submissions import handed_in
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.scenario.format import parse_scenario
from carla_nn_car_following.support.errors import InputError
from carla_nn_car_following.support.execution.isolation import MAX_PRINTED

STOPPED_CAR = {
    "duration": 4,
    "ego": {"speed": 10},
    "vehicles": [{"clearance": 25, "speed": 0}],
    "expect": {"distance": {"min": 12}},
}


def examine(params, controller):
    return evaluate([make_case(parse_scenario(STOPPED_CAR), params)], controller), controller.name


def graded(folder, bodies, **options):
    for name, body in bodies.items():
        (folder / f"{name}.py").write_text(f"import os, sys\nclass ACC:\n  def accel(self, now): {body}\n")
    params = load_params()
    return grade(
        handed_in(folder), partial(load_controller, params=params), partial(examine, params), **options
    )


@pytest.mark.slow
def test_files_are_ranked_safety_first_and_broken_ones_say_why(tmp_path, capfd, caplog):
    (tmp_path / "._good.py").write_bytes(b"\0")
    bodies = {
        "a_crashes": "return 0",
        "b_too_timid": "return -8\n  perception = 'radar'",
        "good": "print('x' * 10**5); os.write(1, b'y'); return -3",
        "syntax": "return (",
        "raises": "raise KeyboardInterrupt",
        "vanishes": "os._exit(0)",
    }
    grading = graded(tmp_path, bodies, jobs=2)
    ranks = [(row["rank"], row["controller"]) for row in grading.ranking]
    assert ranks[:4] == [(1, "good"), (2, "b_too_timid"), (3, "a_crashes"), (None, "raises")]
    assert [run.result["controller"] for run in grading.runs] == [e.extra for e in grading.entries[:3]]
    assert list(grading.errors) == ["raises", "syntax", "vanishes"] and not grading.passed
    for reason, word in zip(grading.errors.values(), ("Keyboard", "SyntaxError", "status 0"), strict=True):
        assert word in reason
    assert grading.entries[0].printed == "x" * MAX_PRINTED and capfd.readouterr() == ("", "")
    assert "2 of the files see the truth" in caplog.text


def test_a_file_that_never_returns_is_stopped(tmp_path):
    grading = graded(tmp_path, {"sleeps": "__import__('time').sleep(600)"}, time_limit=1.5)
    assert "time limit of 1.5 s" in grading.errors["sleeps"]


@pytest.mark.parametrize(("took", "limit"), [(1, 60), (100, 600)])
def test_the_default_time_limit_grows_with_the_examination(monkeypatch, took, limit):
    clock = [0]
    monkeypatch.setattr("carla_nn_car_following.evaluation.grading.time", Mock(monotonic=lambda: clock[-1]))
    assert fair_time_limit(Mock(), lambda _: clock.append(took)) == limit


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.py file"):
        graded(tmp_path, {})


def test_every_entry_of_a_class_folder_is_graded_or_named(tmp_path):
    controller = "class C:\n    def accel(self, now): return 0\n"
    files = {
        "anna.py": controller,
        "ben.py.txt": controller,
        "Cho Li_12_assignsubmission_file_/acc.py": controller,
        "Cho Li_12_assignsubmission_file_/gains.py": "KP = 1",
        "Dan_13_assignsubmission_file_/deep/acc.py": "class C:\n    def acel(self, now): ...",
        "Eve_14_assignsubmission_file_/acc.ipynb": "{}",
        "Fay_15_assignsubmission_file_/report.pdf": "",
        "common/__init__.py": "",
        "common/units.py": "KMH = 3.6",
        "notes.md": controller,
        "gus/old.py": controller,
        "gus/final.py.txt": controller,
        "ivy.txt": controller,
        "__MACOSX/._anna.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    found = handed_in(tmp_path)
    assert {*found.files} == {
        "anna",
        "gus/old",
        "Cho Li_12_assignsubmission_file_/acc",
        "Dan_13_assignsubmission_file_/deep/acc",
    }
    assert {*found.unusable} == {
        "ben.py.txt",
        "gus/final.py.txt",
        "ivy.txt",
        "Eve_14_assignsubmission_file_/acc.ipynb",
    }
    assert found.others == [
        "Cho Li_12_assignsubmission_file_/gains.py",
        "Fay_15_assignsubmission_file_",
        "common",
        "notes.md",
    ]
