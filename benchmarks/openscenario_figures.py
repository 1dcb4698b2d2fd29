"""The OpenSCENARIO figures of docs/results.md: agreement with esmini, time to import, and runs passed.

It needs the ALKS and Euro NCAP files and esmini's trajectories, in --data.
--examples holds esmini's and ASAM's example files, with esmini's trajectories in reference/.
"""

import argparse
import cmath
import csv
import json
import math
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import carla_nn_car_following as acc
from carla_nn_car_following.car.vehicle import EGO_LENGTH
from carla_nn_car_following.evaluation.verdict import explained
from carla_nn_car_following.openscenario.distribution import distribution_files, draw
from carla_nn_car_following.openscenario.entities import InitialScene
from carla_nn_car_following.openscenario.events import EventBuilder
from carla_nn_car_following.openscenario.importer import import_scenario, read_file
from carla_nn_car_following.openscenario.parameters import with_parameters
from carla_nn_car_following.report.table import format_table
from carla_nn_car_following.scenario.road import Bodies, Roads, centre_line
from carla_nn_car_following.scenario.traffic import Traffic

DATA = Path(__file__).resolve().parents[2] / "shared" / "openscenario"
EXAMPLES = DATA.with_name("openscenario-examples")
DT = 0.05  # s, as esmini was run
WORLDS = {
    "ideal": {"lane": "map", "radar": "automotive"},
    "camera": {"lane": "camera", "radar": "production"},
}


def played(scenarios, seconds):
    """The ego and the traffic in each tick. The ego holds its speed."""
    traffic = Traffic(scenarios, DT, Roads([centre_line(each.road, 70 * seconds) for each in scenarios]))
    speed = np.array([[each.ego.speed] for each in scenarios])
    zero = np.zeros_like(speed)
    for tick in range(round(seconds / DT) + 1):
        ego = Bodies(speed * tick * DT, zero, zero, speed, zero, zero[..., None])
        yield ego, traffic
        traffic.step(ego)


def trajectories(scenarios, seconds):
    """(tick, scenario, vehicle, 3) clearance, lateral place and speed, beside an ego that holds its speed."""
    to_rear, slides = np.zeros((2, len(scenarios), max(1, *(len(each.vehicles) for each in scenarios))))
    quarters = np.zeros_like(to_rear)
    for row, scenario in enumerate(scenarios):
        for column, actor in enumerate(scenario.vehicles):
            to_rear[row, column], slides[row, column] = (
                (actor.length or actor.size[0]) / 2,
                not actor.path_speed,
            )
            quarters[row, column] = math.pi / 2 * round(actor.heading / 90)
    found = []
    for ego, traffic in played(scenarios, seconds):
        others = traffic.bodies
        rear = others.s - to_rear * np.cos(others.turn + quarters)
        pace = np.copysign(np.hypot(others.speed, traffic.lateral_speed * slides), others.speed)
        found.append(np.stack([rear - ego.s - EGO_LENGTH / 2, others.d, pace], axis=-1))
    return np.array(found)


def agreement(data):
    """For each of esmini's runs, our largest difference in clearance, lateral place and speed."""
    index = json.loads((data / "reference" / "index.json").read_text())
    scenarios = [import_scenario(data / run["file"], run["parameters"]).scenario for run in index]
    ours, worst = trajectories(scenarios, max(run["end_time"] for run in index)), {}
    for row, (run, scenario) in enumerate(zip(index, scenarios, strict=True)):
        columns, differences = [actor.name for actor in scenario.vehicles], [np.zeros(3)]
        with (data / "reference" / run["reference"]).open() as stream:
            for sample in csv.DictReader(stream):
                if sample["clearance"]:
                    own = ours[round(float(sample["t"]) / DT), row, columns.index(sample["entity"])]
                    differences.append(
                        own - [float(sample[key]) for key in ("clearance", "lateral", "speed")]
                    )
        worst[Path(run["reference"]).stem] = np.abs(differences).max(axis=0)
    return worst


def example_agreement(folder):
    """For each of esmini's runs of the examples, the largest distance from its vehicles to ours, in m."""
    worst = {}
    for reference in sorted(folder.glob("reference/*.csv")):
        path = next(folder.glob(f"**/{reference.stem}.xosc"))
        scenario, scene = import_scenario(path).scenario, InitialScene(with_parameters(read_file(path)), {})
        EventBuilder(scene)  # it places the ego, and so fixes our coordinates
        with reference.open() as stream:
            samples = [each for each in csv.DictReader(stream) if each["entity"] != scene.ego.name]
        ticks = played([scenario], float(samples[-1]["t"]))
        poses = np.array([[each.bodies.s[0], each.bodies.d[0], each.bodies.turn[0]] for _, each in ticks])
        distances = []
        for sample in samples:
            column = [actor.name for actor in scenario.vehicles].index(sample["entity"])
            s, d, turn = poses[round(float(sample["t"]) / DT), :, column]
            axle = complex(s, d) - cmath.rect(scenario.vehicles[column].pivot, turn)
            frame, along = scene.frame, scene.frame.direction * axle
            ours = scene.road.point(scene.road.advance(frame.s, frame.t, along.real), frame.t + along.imag)
            distances.append(abs(ours - complex(float(sample["x"]), float(sample["y"]))))
        worst[reference.stem] = max(distances)
    return worst


def import_times(data, sample):
    start = time.process_time()
    import_scenario(next(data.glob("alks/*/*/*4_1_3*.xosc")))
    middle = time.process_time()
    draw(next(data.glob("alks/*/*4_4_1*.xosc")), sample)
    end = time.process_time()
    return f"CPU time: {middle - start:.2f} s for one file, {end - middle:.1f} s for {sample} cases."


def cases(data, sample, seed):
    """A sample of each ALKS file and every NCAP rear case, with seeds of their own and their set as a tag."""
    alks = [(file, sample, "ALKS") for file in distribution_files(data / "alks" / "logical_scenarios")]
    ncap = [(file, None, "NCAP") for file in sorted(data.glob("ncap/**/Variations/**/*.xosc"))]
    drawn = [(each, tag) for file, size, tag in alks + ncap for each, _ in draw(file, size, seed).cases]
    return [
        replace(each, name=f"{each.name}.{number}", tags=(tag,), params={"seed": seed * 10_000 + number})
        for number, (each, tag) in enumerate(drawn)
    ]


def results(scenarios, controllers, **more):
    """The rows of the table. Each failure is printed on the way."""
    rows, named = [], {each.name: each for each in scenarios}
    for world, flags in WORLDS.items():
        for controller in controllers:
            found = acc.evaluate(controller, scenario=scenarios, **flags, **more)
            runs = found.runs
            avoidable = runs.reference_survives.eq(True)
            for run in (each for each in found.document["runs"] if not each["passed"]):
                name = run["scenario"]
                print(
                    f"{controller}, {world}: {name}: {explained(run)}; {named[name].description}", flush=True
                )
            rows += [
                {
                    "set": tag,
                    "set-up": world,
                    "controller": controller,
                    "sees": own.perception.iloc[0].replace("truth", "ground truth"),
                    "supervisor": "on" if own.supervisor.iloc[0] else "off",
                    "runs": len(own),
                    "passed": int(own.passed.sum()),
                    "nothing happened": int((own.nothing_happened & ~own.collision).sum()),
                    "collisions": int(own.collision.sum()),
                    "reference driver avoids": int(avoidable[own.index].sum()),
                }
                for tag, own in runs.groupby(runs.scenario.map(lambda name: named[name].tags[0]))
            ]
    return sorted(rows, key=lambda row: row["set"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--examples", type=Path, default=EXAMPLES)
    parser.add_argument("--sample", type=int, default=10, help="cases of each ALKS file")
    parser.add_argument("--seed", type=int, default=200)
    parser.add_argument("--controllers", default="nn-mpc,nn,reference")
    parser.add_argument("--tiny", action="store_true", help="a few seconds, to see that it runs")
    options = parser.parse_args()
    if not options.data.is_dir():
        print(f"skipped: {options.data} is absent.")
        return
    print(import_times(options.data, 10 if options.tiny else 1000))
    worst = agreement(options.data)
    along, across, speed = np.max(list(worst.values()), axis=0)
    print(f"{len(worst)} runs agree with esmini to {along:.2f} m, {across:.2f} m across, {speed:.3f} m/s.\n")
    for name, distance in example_agreement(options.examples).items():
        print(f"{name} agrees with esmini to {distance:.2f} m.")
    if options.tiny:
        rows = results(cases(options.data, 1, options.seed)[::50], ["reference"], duration=2)
    else:
        rows = results(cases(options.data, options.sample, options.seed), options.controllers.split(","))
    print(format_table(rows), f"{time.process_time():.0f} s of CPU in all.", sep="\n")


if __name__ == "__main__":
    main()
