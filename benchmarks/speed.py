"""Our closed loop beside SUMO, and the other figures of speed and memory, side by side in one run.

    pip install '.[bench,gym]' && python benchmarks/speed.py

Use an idle machine. Rates are the best of several tries, taken in turn so that all meet the same load.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil

import carla_nn_car_following as acc
from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.driving.driver import Driver
from carla_nn_car_following.driving.episode import Episode
from carla_nn_car_following.driving.scenarios import load_scenarios
from carla_nn_car_following.evaluation.runs import drive
from carla_nn_car_following.report.table import format_table
from carla_nn_car_following.scenario.case import BATCH_SIZE, batches, make_case
from carla_nn_car_following.support.errors import import_extra

MAIN = Path(__file__).resolve().parents[1] / "main.py"
SUMO_NET = """<net version="1.20">
<location netOffset="0,0" convBoundary="0,0,1e5,0" origBoundary="0,0,1e5,0" projParameter="!"/>
<edge id="road" from="a" to="b"><lane id="road_0" index="0" speed="50" length="1e5" shape="0,0 1e5,0"/></edge>
<junction id="a" type="dead_end" x="0" y="0" incLanes="" intLanes="" shape="0,0"/>
<junction id="b" type="dead_end" x="1e5" y="0" incLanes="road_0" intLanes="" shape="1e5,0"/>
</net>"""


def decelerate(episodes: int, duration: float, with_radar: bool = True, **settings: str) -> list:
    """One batch of the standard scenario, with at most so many seeds."""
    (scenario,), params = load_scenarios("decelerate"), load_params(duration=duration, **settings)
    cases = [make_case(scenario, params.updated(seed=seed)) for seed in range(episodes)]
    return [cases[index] for index in batches(cases, with_radar)[0]]


def ours(name: str, episodes: int, duration: float, **settings: str) -> float:
    """Ego-steps for each CPU second: rays, tracker, nets, supervisor, vehicle and metrics."""
    controller = load_controller(name, load_params(**settings))
    cases = decelerate(episodes, duration, controller.uses_radar, **settings)
    drive(decelerate(min(episodes, 2), 0.5, **settings), controller)  # fills the tables of random numbers
    start = time.process_time()
    drive(cases, controller)
    return len(cases) * cases[0].ticks / (time.process_time() - start)


def gym(crashing: bool, steps: int) -> float:
    """Steps of 64 cars for each CPU second. The step in which a car restarts is not counted."""
    env = import_extra("gymnasium", "gym").make_vec("carla_nn_car_following.gym_env:CarFollowing-v0", 64)
    seen, _ = env.reset(seed=0)
    counted, start = 0, time.process_time()
    for _ in range(steps):
        following = (0.04 * (seen[:, [1]] - seen[:, [7]]) + 0.25 * seen[:, [2]]).clip(-1, 1)
        seen, _, terminated, truncated, _ = env.step(np.ones((64, 1)) if crashing else following)
        counted += (~terminated & ~truncated).sum()
    return counted / (time.process_time() - start)


def candidates(as_nets: bool, duration: float) -> float:
    """Evaluations for each CPU second: of 64 nets on one seed, or of one net on 64 seeds."""
    net, rng = acc.Net.load("nn-mpc"), np.random.default_rng(0)
    nets = [net.with_weights(rng.normal(net.weights, 1e-3)) for _ in range(64 if as_nets else 1)]
    start = time.process_time()
    acc.evaluate(nets, scenario="constant", seeds=64 // len(nets), duration=duration)
    return 1 / (time.process_time() - start)


def sumo(steps: int) -> float:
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


def decision_ms(duration: float) -> float:
    """The 99th percentile of tracker, nets, supervisor and steering for one car, in CPU time."""
    cases, times = decelerate(2, duration), []
    controller = load_controller("nn", cases[0].params)
    for case in cases:
        episode = Episode([case], controller)
        driver = Driver(controller, episode.params, episode.goal)
        for tick in episode:
            start = time.thread_time()
            driver.decide(tick.seen)
            times.append(time.thread_time() - start)
    return float(np.percentile(times, 99)) * 1e3


def command(flags: str, tries: int = 1) -> tuple[float, float, float]:
    """Of main.py with its workers: seconds on the clock, CPU seconds, and the peak MB of all together."""
    measured = []
    for _ in range(tries):
        start, cpu, peak = time.perf_counter(), sum(os.times()[2:4]), 0
        process = psutil.Popen([sys.executable, MAIN, *flags.split()], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = process, *process.children(recursive=True)
                peak = max(peak, sum(each.memory_info().rss for each in family))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.5)
        if process.returncode:
            raise SystemExit(f"main.py {flags} failed")
        measured.append((time.perf_counter() - start, sum(os.times()[2:4]) - cpu, peak / 1e6))
    return min(measured)


def r157(sample: int | None):
    flags = "--mode eval --controller nn --suite r157 --jobs 2" + (f" --sample {sample}" if sample else "")
    seconds, cpu, peak = command(flags)
    what = f"{f'{sample:,} cases' if sample else 'all'} of r157 on two cores"
    yield f"{what}: by the clock", f"{seconds / 60:.1f} min"
    yield f"{what}: CPU time", f"{cpu / 60:.1f} min"
    yield f"{what}: memory", f"{peak:.0f} MB"


def scaling():
    yield "--help", f"{command('--help', 3)[0]:.2f} s"
    yield "a 30 s run, from start of process to result", f"{command('--mode run', 3)[0]:.1f} s"
    evaluate = "--mode eval --controller nn --seeds"
    base, _, base_mb = command(f"{evaluate} 1000 --jobs 1")
    cases, _, cases_mb = command(f"{evaluate} 10000 --jobs 1")
    long, _, long_mb = command(f"{evaluate} 1000 --duration 300 --jobs 1")
    yield "1,000 runs", f"{base:.0f} s"
    yield "1,000 runs: memory", f"{base_mb:.0f} MB"
    for what, seconds, peak in (("runs", cases, cases_mb), ("duration", long, long_mb)):
        yield f"ten times the {what}", f"{seconds / base:.1f} times as long"
        yield f"ten times the {what}: memory", f"{peak:.0f} MB"
    yield "--jobs 2 over one job", f"{cases / command(f'{evaluate} 10000 --jobs 2')[0]:.2f}"


def rates(tiny: bool, more: bool, tries: int):
    episodes, duration, steps = (4, 0.5, 5) if tiny else (BATCH_SIZE, 30.0, 1000)
    loops = {
        "nn on the standard radar": lambda: ours("nn", episodes, duration),
        "nn-mpc, camera, production": lambda: ours(
            "nn-mpc", episodes, duration, lane="camera", radar="production"
        ),
        "idm on ground truth": lambda: ours("idm", episodes, duration),
    }
    trials = loops | {"single": lambda: ours("nn", 1, duration), "decision": lambda: -decision_ms(duration)}
    trials |= {"nets": lambda: candidates(True, duration), "seeds": lambda: candidates(False, duration)}
    optional = {
        "libsumo": {"libsumo": lambda: sumo(100 * steps)},
        "gymnasium": {"following": lambda: gym(False, steps), "crashing": lambda: gym(True, steps)},
    } | ({"highway_env": {"highway-env": highway_env}} if more else {})
    for module, measures in optional.items():
        if find_spec(module):
            trials |= measures
        else:
            print(f"{module} is not installed, so its figures are left out.")
    best = dict.fromkeys(trials, -np.inf)
    for name in [*trials] * tries:
        best[name] = max(best[name], trials[name]())
        print(f"{name}: {abs(best[name]):.5g}", file=sys.stderr)

    for name in ("libsumo", "highway-env"):
        if name in best:
            yield f"{name} with a Python ACC and no sensor", f"{best[name]:,.0f} steps/s"
    for name in loops:
        yield name, f"{best[name]:,.0f} steps/s"
        if "libsumo" in best:
            yield f"{name}, over libsumo", f"{best[name] / best['libsumo']:.2f} times as fast"
    if "crashing" in best:
        yield "vector Gymnasium, 64 cars, following", f"{best['following']:,.0f} steps/s"
        yield "the same, crashing", f"{best['crashing'] / best['following']:.2f} times that"
    yield "64 nets on one seed, over one net on 64 seeds", f"{best['seeds'] / best['nets']:.2f} times as long"
    yield "one run over real time", f"{best['single'] * load_params().dt:.0f}"
    yield "one decision, 99th percentile", f"{-best['decision']:.2f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--r157", action=argparse.BooleanOptionalAction, default=True, help="takes minutes")
    parser.add_argument("--sample", type=int, help="only so many cases of r157")
    parser.add_argument("--more", action="store_true", help="also start-up, scaling and highway-env")
    parser.add_argument("--tries", type=int, default=3, choices=range(1, 10))
    parser.add_argument("--tiny", action="store_true", help="only see that it runs")
    flags = parser.parse_args()
    more, tries = flags.more and not flags.tiny, 1 if flags.tiny else flags.tries
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        figures = list(rates(flags.tiny, more, tries))
        figures += r157(flags.sample) if flags.r157 and not flags.tiny else []
        figures += scaling() if more else []
        os.chdir(MAIN.parent)
    print(format_table([{"what": what, "measured": value} for what, value in figures]))


if __name__ == "__main__":
    main()
