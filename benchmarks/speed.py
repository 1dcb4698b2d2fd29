"""Our closed loop beside SUMO and highway-env, and the other speed and memory figures, in one run.

    pip install '.[bench]' && python benchmarks/speed.py [--r157]

Use an idle machine. Rates are the best of several tries, taken in turn so that all meet the same load.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from carla_nn_car_following.config import Params
from carla_nn_car_following.controllers import load_controller
from carla_nn_car_following.driver import Driver
from carla_nn_car_following.episode import Episode
from carla_nn_car_following.errors import import_extra
from carla_nn_car_following.evaluation.runs import drive
from carla_nn_car_following.report.table import format_table
from carla_nn_car_following.scenario.case import BATCH_SIZE, make_case
from carla_nn_car_following.scenario.format import load_scenarios

MAIN = Path(__file__).resolve().parents[1] / "main.py"
PARAMS, TRIES = Params(), 3
SUMO_NET = """<net version="1.20">
<location netOffset="0,0" convBoundary="0,0,1e5,0" origBoundary="0,0,1e5,0" projParameter="!"/>
<edge id="road" from="a" to="b"><lane id="road_0" index="0" speed="50" length="1e5" shape="0,0 1e5,0"/></edge>
<junction id="a" type="dead_end" x="0" y="0" incLanes="" intLanes="" shape="0,0"/>
<junction id="b" type="dead_end" x="1e5" y="0" incLanes="road_0" intLanes="" shape="1e5,0"/>
</net>"""


def decelerate(episodes: int) -> list:
    (scenario,) = load_scenarios("decelerate")
    return [make_case(scenario, replace(PARAMS, seed=seed)) for seed in range(episodes)]


def ours(episodes: int) -> float:
    """Ego-steps for each CPU-second: rays, tracker, both nets, supervisor, vehicle and metrics."""
    cases, controller = decelerate(episodes), load_controller("nn", PARAMS)
    start = time.process_time()
    drive(cases, controller)
    return episodes * cases[0].ticks / (time.process_time() - start)


def sumo(steps: int = 100_000) -> float:
    """A Python ACC behind a lead: no sensor, three reads and one write a step."""
    libsumo = import_extra("libsumo", "bench")
    Path("road.net.xml").write_text(SUMO_NET)
    libsumo.start(["sumo", "-n", "road.net.xml", "--step-length", "0.05", "--no-step-log", "--no-warnings"])
    vehicle = libsumo.vehicle
    libsumo.route.add("route", ["road"])
    for name, position in (("lead", "60"), ("ego", "20")):
        vehicle.add(name, "route", departPos=position, departSpeed="15")
    libsumo.simulationStep()
    vehicle.setSpeed("lead", 15)
    vehicle.setSpeedMode("ego", 0)
    start = time.process_time()
    for _ in range(steps):
        gap, speed = vehicle.getLeader("ego", 200)[1], vehicle.getSpeed("ego")
        accel = 0.35 * (gap - 5 - 1.2 * speed) + 1.5 * (vehicle.getSpeed("lead") - speed)
        vehicle.setSpeed("ego", max(speed + accel * 0.05, 0.0))
        libsumo.simulationStep()
    spent = time.process_time() - start
    libsumo.close()
    return steps / spent


def highway_env(steps: int = 600) -> float:
    """Two cars, and one simulation step for each decision."""
    import_extra("highway_env", "bench")
    config = {"vehicles_count": 1, "lanes_count": 1, "duration": 1e6, "action": {"type": "ContinuousAction"}}
    config |= {"simulation_frequency": 20, "policy_frequency": 20}
    env = import_extra("gymnasium", "bench").make("highway-v0", config=config)
    env.reset(seed=0)
    start = time.process_time()
    for _ in range(steps):
        env.step(np.array([-0.02, 0.0]))
    return steps / (time.process_time() - start)


def decision_ms() -> float:
    """The 99th percentile of tracker, nets, supervisor and steering for one car."""
    controller, times = load_controller("nn", PARAMS), []
    for case in decelerate(3):
        episode = Episode([case], controller)
        driver = Driver(controller, episode.params, episode.goal)
        for tick in episode:
            start = time.perf_counter()
            driver.decide(tick.observation)
            times.append(time.perf_counter() - start)
    return float(np.percentile(times, 99)) * 1e3


def command(flags: str, tries: int = 1) -> tuple[float, float]:
    """Seconds from start to end of main.py, and the peak MB of its largest process."""
    measured = []
    for _ in range(tries):
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, MAIN, *flags.split()], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"main.py {flags} failed")
        measured.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
    return min(measured)


def figures():
    # Processes come first: one that starts later would inherit this one's peak memory.
    yield "--help, s", command("--help", TRIES)[0]
    yield "a 30 s run, start of process to result, s", command("--mode run", TRIES)[0]
    evaluate = "--mode eval --controller nn --seeds"
    (base, base_mb), (cases, cases_mb) = command(f"{evaluate} 1000"), command(f"{evaluate} 10000")
    long, long_mb = command(f"{evaluate} 1000 --duration 300")
    yield "ten times the cases: time ratio", cases / base
    yield "ten times the duration: time ratio", long / base
    yield (
        "peak MB: 1,000 runs, ten times the cases, the duration",
        f"{base_mb:.0f}, {cases_mb:.0f}, {long_mb:.0f}",
    )
    yield "--jobs 2 over one job", cases / command(f"{evaluate} 10000 --jobs 2")[0]
    if "--r157" in sys.argv:
        seconds, peak = command("--mode eval --controller nn --suite r157 --jobs 2")
        yield "the r157 suite with --jobs 2: s, peak MB of a process", f"{seconds:.0f}, {peak:.0f}"
    rates = [(ours(BATCH_SIZE), sumo(), highway_env(), ours(1)) for _ in range(TRIES)]
    batched, libsumo, highway, single = np.max(rates, axis=0).tolist()
    yield "steps a CPU-second: ours, libsumo, highway-env", f"{batched:,.0f}; {libsumo:,.0f}; {highway:,.0f}"
    yield "ours over libsumo", batched / libsumo
    yield "ours over highway-env", batched / highway
    yield "one run over real time", single * PARAMS.dt
    yield "one decision, 99th percentile, ms", decision_ms()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print(format_table([{"what": what, "measured": value} for what, value in figures()]))
        os.chdir(MAIN.parent)
