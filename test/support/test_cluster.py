"""A real Dask scheduler and workers, started here on loopback."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pieces
import pytest

from carla_nn_car_following import __version__
from carla_nn_car_following.cli.main import main
from carla_nn_car_following.support.execution.executor import Executor
from carla_nn_car_following.support.execution.workers import WorkerError
from carla_nn_car_following.support.release import RELEASE
from carla_nn_car_following.support.warnings import collected_warnings

pytest.importorskip("distributed", reason="it needs the 'dask' extra")

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def cluster(tmp_path, launch, until):
    def dask(*arguments):
        return launch("-m", "dask", *arguments, *LOOPBACK, output=subprocess.DEVNULL)

    file = tmp_path / "scheduler.json"
    scheduler = dask("scheduler", "--port", 0, "--scheduler-file", file)
    until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    address = json.loads(file.read_text())["address"]
    workers = [dask("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2)]
    return SimpleNamespace(address=address, scheduler=scheduler, workers=workers)


def evaluation(tmp_path, *flags):
    folders = ["--data-dir", str(tmp_path), "--out", str(tmp_path)]
    return main(["--mode", "eval", "--scenario", "all", "--duration", "4", "--json", *folders, *flags])


@pytest.mark.slow
def test_a_job_outlives_a_worker_but_not_its_scheduler(cluster, tmp_path, until, capsys):
    def start(name):
        (folder := tmp_path / name).mkdir()
        items = [(str(folder), number, number >= 3) for number in range(12)]
        return folder, thread.submit(list, Executor(scheduler=cluster.address).map(pieces.gated, items, ""))

    def waits_in(worker, folder):
        return any(int(file.name.split("-")[1]) >= 3 for file in folder.glob(f"began-*-{worker.pid}"))

    thread = ThreadPoolExecutor(1)
    folder, job = start("worker lost")
    until(lambda: job.done() or all(waits_in(worker, folder) for worker in cluster.workers))
    cluster.workers[0].kill()
    cluster.workers[0].wait()
    (folder / "gate").touch()
    assert sorted(job.result(60)) == [(number, number * number) for number in range(12)]

    assert evaluation(tmp_path, "--scheduler", cluster.address) == 0
    on_cluster = json.loads(capsys.readouterr().out)
    assert evaluation(tmp_path) == 0
    assert on_cluster == json.loads(capsys.readouterr().out)

    with collected_warnings() as warnings:
        list(Executor(scheduler=cluster.address).map(pieces.doubt, [1], ""))
    assert warnings == ["1 is 100% doubtful"]

    folder, job = start("scheduler lost")
    until(lambda: waits_in(cluster.workers[1], folder))
    cluster.scheduler.kill()
    with pytest.raises(WorkerError, match="was lost"):
        job.result(60)


def test_a_worker_with_another_release_is_named(cluster, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("carla_nn_car_following.support.execution.cluster.RELEASE", f"{__version__}+edited")
    assert evaluation(tmp_path, "--scheduler", cluster.address) == 3
    assert f"has release {RELEASE}" in capsys.readouterr().err


def test_a_scheduler_that_is_not_there_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("carla_nn_car_following.support.execution.cluster.TIMEOUT", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert evaluation(tmp_path, "--scheduler", address) == 3
    assert f"error: no Dask scheduler answers at {address}." in capsys.readouterr().err
    assert evaluation(tmp_path, "--scheduler", "tcp://127.0.0.1:port") == 2
    assert "not a scheduler's address" in capsys.readouterr().err
