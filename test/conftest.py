import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from carla_nn_car_following.cli.main import main

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # threads only slow our tiny matrices

ROOT = Path(__file__).resolve().parents[1]

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the recordings in ../shared/data are absent")
    return folder


@pytest.fixture(autouse=True)
def no_handler_left_behind():
    """main() adds a log handler, whose stream ends with the test."""
    yield
    logging.root.handlers[:] = [h for h in logging.root.handlers if type(h) is not logging.StreamHandler]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def runs(self):
        return json.loads(self.out)["runs"]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])  # or main() would close pytest's

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run
