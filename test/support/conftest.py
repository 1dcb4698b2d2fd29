import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


@pytest.fixture
def until():
    def wait_for(condition):
        deadline = time.monotonic() + 60
        while not (found := condition()):
            assert time.monotonic() < deadline, "it did not happen within a minute"
            time.sleep(0.01)
        return found

    return wait_for


@pytest.fixture
def launch(tmp_path):
    """Starts Python in a process group of its own, as a shell does, and ends it after the test."""
    started = []

    def start(*arguments, path=(ROOT, HERE), output=subprocess.PIPE):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
        command = [sys.executable, *map(str, arguments)]
        started.append(
            subprocess.Popen(
                command,
                cwd=tmp_path,
                env=environment,
                stdout=output,
                stderr=output,
                text=True,
                start_new_session=True,
                # Tests that were started in the background would hand down an ignored Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate(timeout=60)
