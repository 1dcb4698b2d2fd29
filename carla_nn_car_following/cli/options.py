"""The modes, and the flags that belong to the command line alone."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from ..config import SUITES
from ..declared import declare

# Mode: the module in this package whose `run(params, options)` does it, and a line of help.
MODES = {
    "scene": ("drive", "one run, with the classic ACC unless --controller says otherwise"),
    "run": ("drive", "one run with the nets, showing their estimate and its error"),
    "collect": ("collect", "the teacher drives, and its frames are recorded"),
    "train": ("train", "fit the nets to the recorded frames, then add DAgger rounds"),
    "eval": ("evaluate", "scenarios x weathers x seeds, or a --suite, for each controller"),
    "analyze": ("analyze", "compare radar with truth in the recorded datasets"),
    "verify": ("verify", "prove properties of the control nets"),
    "falsify": ("falsify", "search for avoidable collisions and near misses"),
    "export": ("export", "write the nets as ONNX"),
    "check": ("check", "test the environment"),
    "diagnose": ("diagnose", "try each of CARLA's spawn points at full throttle"),
    "calibrate": ("calibrate", "measure the vehicle's pedal response and write a vehicle file"),
}

_any = partial(declare, group="every mode")
_output = partial(declare, group="scene, run and eval")
_eval = partial(declare, group="eval")
_many = partial(declare, group="eval, collect, train and falsify")
_train = partial(declare, group="collect and train")


@dataclass(frozen=True)
class Options:
    mode: str = _any("scene", "what to do", choices=tuple(MODES))
    params: str = _any("", "a parameter file such as config/params.yaml")
    json: bool = _any(False, "print one JSON document, and all else to standard error")

    trace: str = _output("", "write a row for each tick to this CSV file")
    report: str = _output("", "write a self-contained HTML page to this file")
    gif: str = _output("", "write the replay beside the curves to this GIF file")
    bag: str = _output("", "write the ROS topics of a scene or run to this rosbag2 folder")
    seeds: int | None = _output(
        None, "run this many seeds from --seed on; auto: 1, in collect 5", "", (1, 100_000)
    )
    weather_all: bool = _output(False, "run in ClearNoon, HardRainNoon and ClearNight")

    suite: str = _eval("", "a test suite to run in place of --scenario", choices=("", *SUITES))
    sample: int | None = _eval(
        None, "run only this many of the suite's cases; auto: all", "", (1, 10_000_000)
    )
    km: float = _eval(1000.0, "length of the random suite", "km", (1, 1_000_000))
    strict: bool = _eval(False, "exit with status 1 if a run fails")

    jobs: int = _many(1, "worker processes", "", (1, 256))
    scheduler: str = _many("", "address of a Dask scheduler to run on")
    resume: bool = _many(False, "go on with an interrupted job")

    rounds: int = _train(3, "DAgger rounds; 0 is plain behaviour cloning", "", (0, 100))
    episodes: int = _train(1024, "random episodes in a round", "", (4, 20_000))
    teacher: str = _train("classic", "whom the control net copies", choices=("classic", "mpc"))
    hard_cases: str = _train("", "a folder of scenario files to add to each round")

    runs: int = declare(2000, "runs that the search may spend", "", (16, 10_000_000), group="falsify")

    @property
    def wants_pages(self) -> bool:
        return bool(self.report or self.gif)
