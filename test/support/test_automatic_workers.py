"""With `jobs=None`, the number of workers follows from the job's length and the machine."""

import logging
import multiprocessing
import os
import sys
import threading
from types import SimpleNamespace

import pieces
import pytest

from carla_nn_car_following.support.errors import InputError
from carla_nn_car_following.support.execution import resources
from carla_nn_car_following.support.execution.executor import Executor
from carla_nn_car_following.support.execution.isolation import map_isolated


@pytest.fixture
def long_job(monkeypatch):
    monkeypatch.setattr(resources, "LONG_JOB", 0.0)
    monkeypatch.setattr(resources, "usable_workers", lambda: 3)


def test_a_short_job_starts_no_workers(long_job, monkeypatch):
    monkeypatch.setattr(resources, "LONG_JOB", 3600.0)
    assert list(Executor(None).map(pieces.process, range(200), "")) == [(n, os.getpid()) for n in range(200)]


def test_workers_join_while_the_first_long_piece_runs_and_serve_the_next_map(long_job, tmp_path):
    with Executor(None) as executor:
        found = dict(executor.map(pieces.meet, [(tmp_path, number, 3) for number in range(3)], ""))
        assert found[0] == os.getpid() and len(set(found.values())) == 3
        assert os.getpid() not in dict(executor.map(pieces.process, range(2), "")).values()
        assert sorted(executor.map(pieces.square, range(30), "")) == [(n, n * n) for n in range(30)]
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("how", ["raise", "crash", threading.Lock()], ids=["raise", "crash", "unpicklable"])
def test_what_fails_only_in_a_worker_is_run_here(long_job, how, caplog):
    caplog.set_level(logging.INFO, "carla_nn_car_following")
    found = Executor(None).map(pieces.fail_in_a_worker, [(os.getpid(), how)] * 3, "")
    assert sorted(found) == [(number, os.getpid()) for number in range(3)]
    assert "goes on without workers" in caplog.text
    assert not multiprocessing.active_children()


def test_a_real_error_still_ends_the_job(long_job):
    with pytest.raises(InputError, match="piece 0 is wrong"):
        list(Executor(None).map(pieces.doubt, [1, 2, 0, 3], ""))
    assert not multiprocessing.active_children()


UNGUARDED = """
import pieces
from carla_nn_car_following.support.execution import resources
from carla_nn_car_following.support.execution.executor import Executor
print("began")
resources.LONG_JOB, resources.usable_workers = 0.0, lambda: 2
print(len({pid for _, pid in Executor(None).map(pieces.meet, [("met", n, 2) for n in range(2)], "")}))
"""


def test_a_script_without_a_main_guard_runs_once(launch, tmp_path):
    (tmp_path / "met").mkdir()
    (tmp_path / "script.py").write_text(UNGUARDED)
    assert launch("script.py").communicate(timeout=90) == ("began\n2\n", "")


INTERRUPTED = """
import multiprocessing, os, signal, threading, time
from multiprocessing import util
from carla_nn_car_following.support.execution import resources
from carla_nn_car_following.support.execution.executor import Executor

def interrupt_then_spawn(path, arguments, descriptors, spawn=util.spawnv_passfds):
    if "--multiprocessing-fork" in arguments:
        time.sleep(0.6)
        os.killpg(0, signal.SIGINT)
        time.sleep(0.5)
    return spawn(path, arguments, descriptors)

util.spawnv_passfds = interrupt_then_spawn
resources.LONG_JOB, resources.usable_workers = 0.0, lambda: 2
try:
    list(Executor(None).map(time.sleep, [{first_piece}, 60], ""))
except KeyboardInterrupt:
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.join()
    print(multiprocessing.active_children())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it signals a process group")
@pytest.mark.parametrize("first_piece", [60, 0.3])
def test_ctrl_c_while_workers_join_leaves_none_behind(launch, first_piece):
    """After the short first piece, the signal comes while the process waits for the timer's thread."""
    script = INTERRUPTED.format(first_piece=first_piece)
    assert launch("-c", script).communicate(timeout=50) == ("[]\n", "")


def test_isolated_pieces_of_a_long_job_run_side_by_side(long_job, tmp_path):
    found = dict(map_isolated(pieces.meet, [(tmp_path, number, 2) for number in range(2)], None, 90))
    assert [found[number].error for number in range(2)] == ["", ""]


@pytest.mark.parametrize(
    ("available", "files", "workers"),
    [
        (64e9, {}, 8),
        (1.6e9, {}, 3),
        (1e8, {}, 1),
        (64e9, {"job/cpu.max": "max 100000", "job/memory.max": "max"}, 8),
        (64e9, {"cpu.max": "250000 100000"}, 3),
        (64e9, {"job/memory.max": "3000000000", "job/memory.stat": "anon 900000000\nfile 2000000000"}, 4),
        (64e9, {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 8),
        (64e9, {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 2),
        (64e9, {"memory/job/memory.limit_in_bytes": "1100000000"}, 2),
    ],
)
def test_workers_fit_the_cores_the_memory_and_the_container(available, files, workers, tmp_path, monkeypatch):
    for name, text in (files | {"own": "4:memory:/job\n2:cpu,cpuacct:/job\n0::/job"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=available))
    assert resources.usable_workers() == workers
