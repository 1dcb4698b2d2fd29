"""How much of a CARLA tick is our own work: `python benchmarks/carla_tick.py [--tiny] [key=value ...]`.

It starts the stand-in server. The arguments are parameters, such as `radar=automotive` or `sensors=gnss,imu`.
Time spent waiting for the server (its batch, its step and its sensors) is measured apart. On a busy
machine the clock also counts other programs' turns, so read the loop's processor time.
"""

import argparse
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from carla_nn_car_following.config import load_params  # noqa: E402
from carla_nn_car_following.driving.controllers import load_controller  # noqa: E402
from carla_nn_car_following.driving.episode import Episode  # noqa: E402
from carla_nn_car_following.driving.scenarios import load_scenarios  # noqa: E402
from carla_nn_car_following.scenario.case import make_case  # noqa: E402

waits = []


def timed(function):
    def wrapper(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        waits.append(time.perf_counter() - start)
        return result

    return wrapper


def measure(params, scenarios):
    """(ticks, 3) ms: our processor time, our work by the clock, and waiting."""
    from carla_nn_car_following.backends.carla_client.sensors import SensorQueue
    from carla_nn_car_following.backends.carla_client.session import Session

    Session.send, Session.tick, SensorQueue.take = map(timed, (Session.send, Session.tick, SensorQueue.take))
    rows = []
    for scenario in load_scenarios(scenarios):
        with Episode([make_case(scenario, params)], load_controller("nn", params)) as episode:
            while not episode.done:
                waits.clear()
                start, used = time.perf_counter(), time.thread_time()
                episode.step()
                rows.append((time.thread_time() - used, time.perf_counter() - start - sum(waits), sum(waits)))
    return 1000 * np.array(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parameters", nargs="*", metavar="key=value")
    parser.add_argument("--tiny", action="store_true", help="one second, to see that it runs")
    asked = parser.parse_args()
    if not (find_spec("carla") and find_spec("msgpack")):
        print("skipped: this needs carla and msgpack")
        return
    command = [sys.executable, ROOT / "test" / "carla_standin", "--port", "0", "--missing", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            host, port = server.stdout.readline().split()[-1].split(":")
            chosen = {"town": "Oval", "timeout": 20, "duration": 1 if asked.tiny else None}
            chosen |= dict(argument.split("=", 1) for argument in asked.parameters)
            times = measure(load_params(**chosen, host=host, port=port), "constant" if asked.tiny else "all")
        finally:
            server.kill()
    for name, column in zip(
        ("our processor time", "our work by the clock", "waiting for the stand-in"), times.T, strict=True
    ):
        median, p99 = np.percentile(column, [50, 99])
        print(f"{name}: median {median:.2f} ms, 99th percentile {p99:.2f} ms ({len(column)} ticks)")


if __name__ == "__main__":
    main()
