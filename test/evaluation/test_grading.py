from unittest.mock import Mock

import pytest

from carla_nn_car_following.evaluation.grading import NOT_PYTHON, find_submissions, ranking_of
from carla_nn_car_following.support.errors import InputError
from carla_nn_car_following.support.execution.isolation import MAX_PRINTED, IsolatedResult
from carla_nn_car_following.workflows import grade
from carla_nn_car_following.workflows.job import Job
from carla_nn_car_following.workflows.options import load_settings

STOPPED_CAR = {
    "duration": 4,
    "ego": {"speed": 10},
    "vehicles": [{"clearance": 25, "speed": 0}],
    "expect": {"distance": {"min": 12}},
}


def job_with(**settings):
    return Job(*load_settings({"mode": "eval", **settings}), scenarios=[STOPPED_CAR])


def graded(folder, bodies, time_limit=120, **settings):
    for name, body in bodies.items():
        (folder / f"{name}.py").write_text(f"import os, sys\nclass ACC:\n  def accel(self, now): {body}\n")
    return grade.evaluate_submissions(job_with(**settings), find_submissions(folder), time_limit)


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
    files = graded(tmp_path, bodies, jobs=2)
    ranks = [(row["rank"], row["controller"]) for row in ranking_of(files)]
    assert ranks[:4] == [(1, "good"), (2, "b_too_timid"), (3, "a_crashes"), (None, "raises")]
    assert [run.result["controller"] for file in files for run in file.runs] == [f.name for f in files[:3]]
    errors = {file.name: file.error for file in files if file.error}
    assert list(errors) == ["raises", "syntax", "vanishes"]
    for reason, word in zip(errors.values(), ("Keyboard", "SyntaxError", "status 0"), strict=True):
        assert word in reason
    assert files[0].printed == "x" * MAX_PRINTED and capfd.readouterr() == ("", "")
    assert "2 of the files see the ground truth" in caplog.text


def test_a_file_that_never_returns_is_stopped(tmp_path):
    (file,) = graded(tmp_path, {"sleeps": "__import__('time').sleep(600)"}, time_limit=1.5)
    assert "time limit of 1.5 s" in file.error


@pytest.mark.parametrize(("took", "limit"), [(1, 60), (100, 600)])
def test_the_default_time_limit_grows_with_the_examination(monkeypatch, took, limit):
    monkeypatch.setattr(grade, "time", Mock(monotonic=Mock(side_effect=[0, took])))
    assert grade.time_limit(job_with()) == limit


@pytest.mark.parametrize(("jobs", "error"), [("auto", ""), (2, "late")])
def test_a_file_that_is_late_beside_automatic_workers_gets_a_try_alone(tmp_path, monkeypatch, jobs, error):
    def late_unless_alone(work, items, workers, limit):
        for index, item in enumerate(items):
            is_late = workers != 1 and item.name == "b"
            yield (
                index,
                IsolatedResult(error="late", timed_out=True) if is_late else IsolatedResult(work(item)),
            )

    monkeypatch.setattr(grade, "map_isolated", late_unless_alone)
    files = graded(tmp_path, {"a": "return -3", "b": "return -3"}, jobs=jobs)
    assert [(file.name, file.error) for file in files] == [("a", ""), ("b", error)]


def test_the_timing_drive_shows_no_warning(caplog):
    job = job_with(headway=5, initial_speed=30)  # its desired gap is beyond the radar's reach
    with job.started() as job:
        grade.time_limit(job)
    assert not job.warnings and not caplog.messages


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.py file"):
        graded(tmp_path, {})


def test_every_entry_of_a_class_folder_is_graded_or_named(tmp_path, caplog):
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
    found = find_submissions(tmp_path)
    assert {file.name for file in found if not file.error} == {
        "anna",
        "gus/old",
        "Cho Li_12_assignsubmission_file_/acc",
        "Dan_13_assignsubmission_file_/deep/acc",
    }
    assert {file.name for file in found if file.error == NOT_PYTHON} == {
        "ben.py.txt",
        "gus/final.py.txt",
        "ivy.txt",
        "Eve_14_assignsubmission_file_/acc.ipynb",
    }
    assert caplog.messages[-1].partition(": ")[2].split(", ") == [
        "Cho Li_12_assignsubmission_file_/gains.py",
        "Fay_15_assignsubmission_file_",
        "common",
        "notes.md",
    ]
