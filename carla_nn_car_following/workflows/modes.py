"""The modes, with what each takes and the words of its --help. This must not import NumPy."""

from dataclasses import dataclass
from functools import partial


@dataclass(frozen=True)
class Mode:
    help: str  # one line
    details: str  # for the mode's own help
    main_flags: str  # those that its help lists
    examples: tuple[str, ...]  # the flags after --mode NAME
    options: str = ""  # the options that it takes besides those of the group "every mode"
    inputs: str = ""  # which of INPUTS it uses
    is_costly: bool = False  # the files that it replaces always get a backup
    workflow: str = ""  # its module in this package, and the function in it; empty: the mode's name


INPUTS = ("controller", "perception", "scenario", "lead_trace")
CONTROL_INPUTS, _ALL_INPUTS = "controller perception", " ".join(INPUTS)
SEED_OPTIONS = "vary seeds weather_all sample"
_RUNS = f"{SEED_OPTIONS} case trace report gif table columns plot metric junit strict"
_WORKERS = "jobs scheduler resume"
_drive = partial(
    Mode,
    main_flags="scenario controller headway v_set duration seed lead_trace supervisor host trace report out",
    options=f"{_RUNS} bag",
    inputs=_ALL_INPUTS,
    workflow="drive",
)
_WHAT_A_RUN_GIVES = "It prints a line every half second, then the result, and saves a plot."

MODES = {
    "scene": _drive(
        "drive one scenario with the classic ACC (the default mode)",
        "Drives one scenario with the classic adaptive cruise control (ACC). That controller is a formula, "
        f"and it knows the true gap to the car ahead. {_WHAT_A_RUN_GIVES}",
        examples=("--scenario emergency", "--scenario cutin --controller idm --headway 1.8"),
    ),
    "run": _drive(
        "drive one scenario with the nets",
        "Drives one scenario with the nets (the controller nn), which find the car ahead by radar. "
        + _WHAT_A_RUN_GIVES,
        examples=("--scenario cutin", "--scenario emergency --headway 1.8 --report out/run.html"),
    ),
    "collect": Mode(
        "record training data while a teacher drives",
        "Records the data that --mode train learns from. A controller, the teacher, drives each scenario. "
        "At each tick, the radar's readings, the ground truth and the teacher's pedals are saved as a frame "
        "in data/dataset_SCENARIO.npz. The radar tracks are saved in a CSV file, with their labels.",
        "scenario teacher seeds duration lead_trace scenes data_dir host jobs",
        ("--scenario all", "--scenario cutin --seeds 10 --teacher idm"),
        f"{SEED_OPTIONS} {_WORKERS} teacher scenes",
        _ALL_INPUTS,
        is_costly=True,
    ),
    "train": Mode(
        "train the nets to copy a teacher, or to drive like recorded cars",
        "Trains the nets on the data of --mode collect. More rounds follow, in which the new nets drive and "
        "the teacher says what it would have done (the DAgger method). Only the teacher classic trains all "
        "three nets. Another teacher trains only a control net. Replaced nets are kept as a backup.",
        "teacher rounds episodes train_epochs train_lr hidden hard_cases data_dir models_dir jobs",
        ("--models-dir my_models --rounds 1 --episodes 64 --epochs 10", "--teacher idm"),
        f"{_WORKERS} vary rounds episodes teacher inputs hard_cases hidden nets",
        is_costly=True,
    ),
    "eval": Mode(
        "compare controllers on scenarios or on a test suite",
        "Drives each controller through the scenarios or a test suite, and prints a table. Without "
        "--controller, it compares classic and nn, and a suite tests nn. --controller also takes a comma "
        "list, or a folder of files to rank. The runs are saved in data/eval_CONTROLLER.csv.",
        "controller scenario suite seeds vary sample columns report table plot strict",
        (
            "--scenario all --controller classic,nn --seeds 5",
            "--suite ncap --report out/ncap.html",
            "--scenario cutin --controller nn --vary headway=1,1.5,2",
        ),
        f"{_RUNS} {_WORKERS} suite km time_limit",
        _ALL_INPUTS,
        workflow="evaluate",
    ),
    "analyze": Mode(
        "compare the radar with the ground truth in recorded data",
        "Checks the datasets of --mode collect: it compares the radar's range with the true gap. With "
        "--plot, it also draws the control net's pedals beside those of its teacher.",
        "data_dir plot models_dir json",
        ("", "--plot out/net.png"),
        "plot",
    ),
    "verify": Mode(
        "prove safety properties of the control nets",
        "Proves three properties of a control net for all inputs in its trained range, such as that it "
        "brakes when a collision is near. If a property does not hold, it prints a counterexample and exits "
        "with status 1. Without --controller, it checks every control net in the models folder.",
        "controller models_dir headway vehicle json",
        ("--controller nn",),
        "vary strict",
        "controller",
    ),
    "falsify": Mode(
        "search for scenarios in which a controller fails",
        "Searches for avoidable collisions and near misses, by changing the speeds, distances and timing "
        "of scenarios. It saves the worst cases as scenario files, which you can replay or train on. "
        "Without --controller, it tests nn.",
        "controller runs radar lane seed jobs strict out",
        ("--controller nn --runs 200",),
        f"{_WORKERS} vary runs strict",
        CONTROL_INPUTS,
    ),
    "export": Mode(
        "write the nets as ONNX files, or a scenario as OpenSCENARIO",
        "Writes the nets as ONNX files, which other machine learning tools read. With --scenario, it "
        "writes that scenario as OpenSCENARIO instead, which other simulators read.",
        "models_dir scenario out",
        ("--out out/onnx", "--scenario cutin"),
        "vary sample",
        "scenario",
    ),
    "replay": Mode(
        "run a controller on the log of a real radar",
        "Runs the perception and a controller on a recorded radar log. The recorded car does not react to "
        "the pedals (open loop), so the result shows what the controller would have asked for. Without "
        "--controller, it uses nn-mpc.",
        "radar_log controller log_columns speed_unit trace report out",
        ("--radar-log my_log --report out/log.html",),
        "vary radar_log trace report",
        CONTROL_INPUTS,
    ),
    "check": Mode(
        "check that the installation, CARLA and ROS 2 work",
        "Checks Python, the nets, the connection to CARLA, CARLA's sensors and ROS 2. Each check prints "
        "PASS, SKIP, or FAIL with a remedy. The exit status is 1 if a check fails.",
        "host port timeout models_dir",
        ("", "--host 192.168.56.1"),
    ),
    "diagnose": Mode(
        "find the spawn points in CARLA from which a car can drive off",
        "Puts a car on each spawn point of a CARLA town, and drives straight ahead at full throttle. It "
        "prints where the car is stuck or hits something. This mode needs a CARLA server.",
        "host port town duration",
        ("--host 192.168.56.1 --town Town04",),
        "vary",
    ),
    "calibrate": Mode(
        "measure the simulated car, or fit a controller to recorded cars",
        "Measures how the car responds to its pedals, and writes a file for --vehicle. With --host, it "
        "measures CARLA's car and compares the two simulators. With --lead-trace, it instead fits a "
        "controller's parameters to the real followers in recordings, and writes a file for --params.",
        "host vehicle lead_trace controller out",
        ("--vehicle sedan", "--host 192.168.56.1", "--controller idm --lead-trace my_recordings"),
        "vary jobs",
    ),
}
