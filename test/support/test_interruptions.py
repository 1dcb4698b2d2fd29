"""The real command, with real signals."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it sends signals and reads /proc")

MAIN = Path(__file__).resolve().parents[2] / "main.py"
# Three batches, since their dt differs. The controller waits in the second and third until `gate` exists.
COMMAND = [MAIN, "--mode", "eval", "--scenario", "roads", "--controller", "nn,own.py", "--seeds", 2, "--json"]
CONTROLLER = """
import os, pathlib, time

class Own:
    def accel(self, now):
        if now.t == 0:
            print("a user's own output")
            pathlib.Path(f"began-{now.dt}-{os.getpid()}").touch()
            while now.dt > 0.06 and not os.path.exists("gate"):
                time.sleep(0.01)
        return 0.2 * (now.gap - now.desired_gap) + now.v_rel
"""


@pytest.fixture
def stuck(tmp_path, launch, until):
    """The command with four of its six pieces finished, and its workers' process ids."""
    (tmp_path / "own.py").write_text(CONTROLLER)
    (tmp_path / "roads").mkdir()
    for dt in (0.05, 0.08, 0.1):
        text = f"{{duration: 2, params: {{dt: {dt}}}, vehicles: [{{clearance: 20, speed: 15}}]}}"
        (tmp_path / "roads" / f"dt{dt}.yaml").write_text(text)
    command = launch(*COMMAND, "--jobs", 2)
    until(
        lambda: (
            len(list(tmp_path.glob("out/*/*/[0-9].npz"))) == 4 and len(list(tmp_path.glob("began-*"))) == 3
        )
    )
    return command, {int(file.name.split("-")[-1]) for file in tmp_path.glob("began-*")}


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def finish(process, status):
    out, err = process.communicate(timeout=60)
    assert process.returncode == status, err
    assert "Traceback" not in err
    return json.loads(out) if status == 0 else err


@pytest.mark.parametrize("how", ["ctrl-c", "kill-9", "worker killed"])
@pytest.mark.slow
def test_an_interrupted_command_leaves_no_worker_and_resumes_exactly(stuck, tmp_path, launch, until, how):
    command, workers = stuck
    if how == "ctrl-c":
        os.killpg(command.pid, signal.SIGINT)
        assert "--resume" in finish(command, 130)
    elif how == "kill-9":
        command.kill()
        finish(command, -9)
    else:
        os.kill(min(workers), signal.SIGKILL)
        assert f"worker process {min(workers)} ended" in finish(command, 3)
    until(lambda: not any(map(alive, workers)))

    (tmp_path / "gate").touch()
    resumed = finish(launch(*COMMAND, "--resume"), 0)
    assert len(list(tmp_path.glob("began-0.05-*"))) == 1
    assert not list(tmp_path.glob("out/*.journal"))
    assert len(resumed["runs"]) == 12
    assert resumed == finish(launch(*COMMAND, "--jobs", 3 if how == "ctrl-c" else 1), 0)


def test_resume_refuses_what_has_changed(stuck, tmp_path, launch):
    stuck[0].kill()
    (tmp_path / "gate").touch()
    assert "headway 1.2, not 2.0" in finish(launch(*COMMAND, "--resume", "--headway", 2), 2)
    for name, old, new in (("own.py", "0.2 *", "0.3 *"), ("roads/dt0.1.yaml", "20", "21")):
        before = (tmp_path / name).read_text()
        (tmp_path / name).write_text(before.replace(old, new))
        assert "has changed" in finish(launch(*COMMAND, "--resume"), 2)
        (tmp_path / name).write_text(before)


AT_START = """
import os, signal, sys, threading, time
from multiprocessing import util
import pieces
from carla_nn_car_following.support.execution.executor import Executor

def spawn_then_interrupt(path, arguments, descriptors, spawn=util.spawnv_passfds):
    pid = spawn(path, arguments, descriptors)
    if "--multiprocessing-fork" in arguments:
        os.killpg(0, signal.SIGINT)
        time.sleep(0.2)
    return pid

util.spawnv_passfds = spawn_then_interrupt
threading.Thread(target=time.sleep, args=(60,), daemon=True).start()  # any thread may take the signal
try:
    list(Executor(2).map(pieces.square, [1, 2], ""))
except KeyboardInterrupt:
    sys.exit(130)
"""


def test_ctrl_c_while_a_worker_starts_is_quiet(launch):
    assert finish(launch("-c", AT_START), 130) == ""
