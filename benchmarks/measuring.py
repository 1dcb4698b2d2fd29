"""The runs behind figures.py. Each measurement is one call of `acc.evaluate`, kept in a file of its own."""

import inspect
import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import stopped_cars

import carla_nn_car_following as acc
from carla_nn_car_following.config import Params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.support.execution.executor import Executor
from carla_nn_car_following.support.execution.journal import fingerprint
from carla_nn_car_following.support.files import prepare_folder, write_text

FIRST_SEED, FRESH_SEED = 200, 1000  # training uses seeds from 1,000,000 on
KM_A_SEED = 5000  # in one call: each call drives its few collisions again, at the cost of a whole batch

DRIVERS = {
    **{
        net + variant: {"controller": net, **flags}
        for net in ("nn-mpc", "nn")
        for variant, flags in {
            "": {},
            " without supervisor": {"supervisor": False},
            ", tracker": {"perception": "tracker"},
            ", net": {"selector": "net"},
            ", rule": {"selector": "rule"},
            ", truth": {"selector": "truth"},
        }.items()
    },
    **{law: {"controller": law} for law in ("classic", "idm", "mpc", "reference")},
}
SEES = {"tracker": "radar, no perception net", "truth": "ground truth"}
WORLDS = {
    "camera": {"lane": "camera", "radar": "production"},
    "none": {"lane": "none", "radar": "production"},
    "map": {"lane": "map", "radar": "automotive"},
    "default": {"lane": "map", "radar": "standard"},
}
WORLDS |= {f"{name}, closest": WORLDS[name] | {"headway": 0.8} for name in ("camera", "map")}


@dataclass(frozen=True)
class Size:
    seeds: int
    km: int
    sample: int | None
    recordings: str
    tiny: bool

    def calls(self, test):
        """The keywords of the calls that make up a test. A longer `random` starts with a shorter one's."""
        seeds = {"seed": FIRST_SEED, "seeds": 1 if self.tiny else self.seeds}
        few = {"sample": 1 if test in ("random", "long", "platoon") else 3, "dt": 0.1} if self.tiny else {}
        if test in ("random", "long"):
            first, km = (FIRST_SEED, self.km) if test == "random" else (FRESH_SEED, 10 * self.km)
            starts = range(0, 1 if self.tiny else km, KM_A_SEED)
            return [
                {"suite": "random", "seed": first + n, "km": min(km - start, KM_A_SEED), **few}
                for n, start in enumerate(starts)
            ]
        if test == "standard":
            return [{"scenario": "all", **seeds} | ({"duration": 2} if self.tiny else {})]
        if test == "harmless":
            return [
                {"scenario": harmless_drives(6 * seeds["seeds"]), **({"duration": 2} if self.tiny else {})}
            ]
        if test == "stopped":
            drives = stopped_cars.drives(range(FIRST_SEED, FIRST_SEED + seeds["seeds"]))
            return [{"scenario": drives} | ({"duration": 1} if self.tiny else {})]
        once = {"r157": {"sample": self.sample}, "traces": {"lead_trace": self.recordings}}
        return [{"suite": test, **seeds} | ({"seeds": 1} | once[test] if test in once else {}) | few]


def harmless_drives(count):
    """Half a minute on an empty lane, through bends and hills, between rails and past slow vehicles."""
    drives = []
    for number in range(count):
        rng = np.random.default_rng([FIRST_SEED, number])
        speed = rng.uniform(14, 33)
        segments = [
            {"arc": 180, "radius": side * speed**2 / rng.uniform(0.3, 2), "grade": rng.uniform(-0.04, 0.04)}
            for side in rng.choice([-1, 1], 7).tolist()
        ]
        beside = [
            {"lane": lane, "clearance": rng.uniform(60, 300), "speed": speed * rng.uniform(0, 0.8)}
            for lane in (-1, 1)
        ]
        drives.append(
            {
                "name": f"harmless-{number}",
                "duration": 30,
                "road": {"guard_rails": True, "segments": [{"straight": 100}, *segments]},
                "ego": {"speed": speed, "set_speed": speed},
                "vehicles": beside,
                "params": {"seed": FIRST_SEED + number},
            }
        )
    return drives


def _measure(keywords):
    start = time.process_time()
    return acc.evaluate(**keywords).runs.to_json(orient="records"), time.process_time() - start


class Bench:
    def __init__(self, size, folder, jobs, resume, only):
        prepare_folder(folder)
        self.size, self.folder, self.resume, self._jobs, self._only = size, folder, resume, jobs, only
        self._usual_selector = load_controller("nn", Params()).perception_setup.selector_name
        self._measured = set(folder.glob("*.json")) if resume else set()

    def table(self, title, drivers, world, figures):
        """A row for each driver. The names of the arguments of `figures` say which tests it needs."""
        drivers = [each for each in drivers if each in (self._only or DRIVERS)]
        if self.size.tiny:  # so that all parts share the same few runs
            drivers, world = ["idm"], "map"
        tests = inspect.signature(figures).parameters
        calls = {
            (driver, test): [DRIVERS[driver] | WORLDS[world] | call for call in self.size.calls(test)]
            for driver in drivers
            for test in tests
        }
        self._measure_missing(calls)
        rows = []
        for driver in drivers:
            runs = [self._read(calls[driver, test]) for test in tests]
            first = runs[0].iloc[0]
            labels = {
                "controller": driver,
                "sees": SEES.get(first.perception, first.perception),
                "supervisor": "on" if first.supervisor else "off",
            }
            rows.append(labels | figures(*runs))
        flags = " ".join(f"--{key} {value}" for key, value in WORLDS[world].items())
        seeds = self.size.calls("ncap")[0]["seeds"]
        repeated = f"; each case on {seeds} seeds" if {*tests} - {"random", "long", "r157", "traces"} else ""
        return f"{title} (embedded simulator, `{flags}`{repeated})", rows

    def file(self, name):
        """Where a part keeps its output. What --tiny makes never replaces a real measurement."""
        return self.folder / f"{'tiny-' * self.size.tiny}{name}"

    def _measure_missing(self, calls):
        missing = [
            (key, call) for key in calls for call in calls[key] if self._file(call) not in self._measured
        ]
        for index, (runs, cpu) in Executor(self._jobs).map(
            _measure, [call for _, call in missing], "figures"
        ):
            (driver, test), call = missing[index]
            write_text(self._file(call), runs)
            self._measured.add(self._file(call))
            print(f"{driver}; {test}: {cpu:.0f} s of CPU", file=sys.stderr)

    def _read(self, calls):
        return pd.DataFrame([run for call in calls for run in json.loads(self._file(call).read_text())])

    def _file(self, call) -> Path:
        # Naming the default selector measures the same as leaving it out.
        same = call | {"selector": call.get("selector", self._usual_selector)}
        name = f"{call['controller']}-{call.get('suite', 'scenarios')}-{fingerprint(sorted(same.items()))}"
        return self.folder / f"{name}.json"
