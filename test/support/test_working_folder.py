"""A user's os.chdir holds for that user's code, and for nothing else."""

import os
from pathlib import Path

import pytest

from carla_nn_car_following.support.errors import InputError
from carla_nn_car_following.support.execution.executor import Executor
from carla_nn_car_following.support.user_code import load_class

SOURCE = """
import os
def move(when):
    if when == {when!r}:
        os.chdir(os.path.dirname(os.path.abspath(__file__)))
move("import")
class Own:
    def __init__(self):
        move("init")
        self.calls = 0
    def accel(self, now):
        self.calls += 1
        move(self.calls)
        with open("gains.txt") as gains:
            return float(gains.read())
"""
PERCEPTION = """
import os
os.chdir(os.path.dirname(os.path.abspath(__file__)))
class Own:
    def lead(self, seen):
        return os.path.getsize("lead.txt"), 0.0
"""


@pytest.fixture
def student(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, when, gain=0.0):
        (folder := tmp_path / name).mkdir()
        (folder / "gains.txt").write_text(str(gain))
        (folder / "own.py").write_text(f"# {tmp_path}{SOURCE.format(when=when)}")
        return f"{name}/own.py"

    return write


def two_calls(own):
    with own.running("failed"):
        accel = own.instance().accel
    answers = []
    for _ in range(2):
        with own.running("failed"):
            answers.append(accel(None))
    return answers, Path.cwd()


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_file_keeps_its_folder_and_we_keep_ours(student, tmp_path, jobs):
    files = [student(f"s{gain}", when, gain) for gain, when in enumerate(["import", "init", 1])]
    classes = [load_class(file, "controller", ["accel"]) for file in files]
    found = dict(Executor(jobs).map(two_calls, classes * 2, ""))
    assert found == {index: ([index % 3] * 2, tmp_path) for index in range(6)}


def test_a_class_that_moves_and_then_fails_leaves_us_where_we_were(student, tmp_path):
    class Lost:
        def accel(self, now):
            os.chdir("..")
            raise ValueError

    with pytest.raises(InputError):
        two_calls(load_class(Lost(), "controller", ["accel"]))
    assert Path.cwd() == tmp_path


def test_a_controller_and_a_perception_find_their_own_files(cli, student, tmp_path):
    (folder := tmp_path / "eyes").mkdir()
    (folder / "lead.txt").write_text(40 * "x")
    (folder / "own.py").write_text(PERCEPTION)
    flags = "--controller", student("a", "import"), "--perception", "eyes/own.py", "--trace", "trace.csv"
    assert cli("--duration", 0.5, *flags).status == 0
    assert (tmp_path / "trace.csv").is_file() and Path.cwd() == tmp_path


@pytest.mark.slow
def test_grading_writes_nothing_into_the_class_folder(cli, student, tmp_path):
    student("class", "import")
    flags = "--controller", "class", "--out", "out", "--trace", "trace.csv", "--time-limit", 60
    assert cli("--mode", "eval", "--scenario", "constant", "--duration", 1, *flags).status == 0
    assert sorted(path.name for path in (tmp_path / "class").iterdir()) == ["gains.txt", "own.py"]
    assert "Rank 1" in (tmp_path / "out/feedback/own.html").read_text(encoding="utf-8")
    assert list(tmp_path.glob("trace*.csv"))
