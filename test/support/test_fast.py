"""The `fast` extra as a user meets it."""

import json
import os
import subprocess
import sys

import pytest
from drives import ROOT

from carla_nn_car_following.evaluation import runs
from carla_nn_car_following.support import fast

CUT_IN = "--mode eval --controller nn-mpc --scenario cutin --lane camera --radar production --jobs 1 --json"


def test_a_run_replays_alone_as_it_ran_in_a_batch_and_names_its_path(cli, either_path):
    in_batch = cli(*CUT_IN.split(), "--duration", 4, "--seed", 900, "--seeds", 19).runs[17]
    (alone,) = cli(*CUT_IN.split(), "--duration", 4, "--seed", 917).runs
    assert alone["fast_path"] is fast.enabled() and alone["max_decel"] > 1
    for key, value in alone.items():
        assert in_batch[key] == (pytest.approx(value, rel=1e-9) if isinstance(value, float) else value), key


@pytest.mark.parametrize(
    ("installed", "launcher", "said"), [(False, "", 1), (False, "./main.sh", 1), (True, "", 0)]
)
def test_a_long_job_mentions_a_missing_extra_once(cli, monkeypatch, installed, launcher, said):
    monkeypatch.setenv(fast.SWITCH, "0")
    monkeypatch.setenv("ACC_LAUNCHER", launcher)
    monkeypatch.setattr(fast, "_installed", lambda: installed)
    monkeypatch.setattr(runs, "_LONG_JOB", 5)
    fast.mention.cache_clear()
    job = ["--mode", "eval", "--controller", "nn,nn-mpc", "--scenario", "constant", "--jobs", 1, "--duration"]
    assert "'fast' extra" not in cli(*job, 0.2).err
    command = "./main.sh install fast" if launcher else "pip install '.[fast]'"
    assert cli(*job, 0.5).err.count(command) == said


def short_run(folder, **variables):
    flags = ["--mode", "eval", "--controller", "nn", "--scenario", "constant", "--duration", "0.2", "--json"]
    command = [sys.executable, ROOT / "main.py", *flags]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.slow
def test_a_second_process_does_not_compile(cli, monkeypatch, tmp_path):
    pytest.importorskip("numba")
    monkeypatch.setenv(fast.SWITCH, "1")
    cli("--mode", "eval", "--controller", "nn", "--scenario", "constant", "--duration", 0.2)
    second = short_run(tmp_path)
    assert json.loads(second.stdout)["runs"][0]["fast_path"] and "Compiling" not in second.stderr


def test_a_numba_that_does_not_load_is_named_with_a_remedy_that_works(tmp_path):
    (tmp_path / "numba.py").write_text("raise ImportError('Numba needs NumPy 1.24 or less')")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    refused, remedied = (short_run(tmp_path, PYTHONPATH=path, **{fast.SWITCH: on}) for on in "10")
    assert refused.returncode == 2 and "NumPy 1.24" in refused.stderr and "CARLA_ACC_FAST=0" in refused.stderr
    assert json.loads(remedied.stdout)["runs"][0]["fast_path"] is False
