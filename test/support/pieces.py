"""Work for the executor's tests. Workers import it by name."""

import logging
import os
import threading
import time
from pathlib import Path

from carla_nn_car_following.support.errors import InputError

LOGS = []  # files that stay open, as a user's module may keep them


def write_log(item):
    folder, number = item
    LOGS.append(Path(folder, f"log-{number}").open("w"))  # noqa: SIM115
    LOGS[-1].write("written")


def square(number):
    return number * number


def refuse(number):
    raise InputError(f"piece {number} is wrong.")


def doubt(number):
    for _ in range(2):
        logging.getLogger("carla_nn_car_following.pieces").warning("%d is 100%% doubtful", number)
    return number or refuse(number)


def divide(number):
    return 1 / number


def threads(_):
    import numpy as np

    np.ones((600, 600)) @ np.ones((600, 600))
    return os.getpid(), len(list(Path("/proc/self/task").iterdir()))


def gated(item):
    """Says which process has it, and then waits for the test to open the gate."""
    folder, number, waits = item
    Path(folder, f"began-{number}-{os.getpid()}").touch()
    while waits and not Path(folder, "gate").exists():
        time.sleep(0.01)
    return number * number


def process(_):
    return os.getpid()


def meet(item):
    """Ends only once `count` pieces have begun, so they must run at the same time."""
    folder, number, count = item
    Path(folder, f"began-{number}").touch()
    deadline = time.monotonic() + 60
    while len(list(Path(folder).iterdir())) < count:
        assert time.monotonic() < deadline, "the other pieces did not begin"
        time.sleep(0.01)
    return os.getpid()


def fail_in_a_worker(item):
    home, how = item
    if os.getpid() != home:
        return os._exit(1) if how == "crash" else 1 / 0
    for thread in threading.enumerate():  # the first piece lasts until the other has been handed out
        if isinstance(thread, threading.Timer) and thread.function.__name__ == "start_workers":
            thread.join(60)
    return home
