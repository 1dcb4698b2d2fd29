"""Every parameter, declared once. Flags, YAML keys, ROS parameters and the reference derive from here."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from .support.declared import Spec, build, declare, keyed, specs
from .support.errors import InputError, error_prefix, unknown
from .support.files import read_yaml
from .support.ros_files import NODE_KEYS, SCENE_NODE, node_values

MAX_DURATION = 6 * 3600.0  # s
MAX_SPEED = 70.0  # m/s
ALL_WEATHERS = ("ClearNoon", "HardRainNoon", "ClearNight")
WEATHERS = (
    *(
        sky + time
        for sky in ("Clear", "Cloudy", "Wet", "WetCloudy", "SoftRain", "HardRain")
        for time in ("Noon", "Sunset", "Night")
    ),
    *("MidRainyNoon", "MidRainSunset", "MidRainyNight", "DustStorm", "Default"),
)
SUITES = ("ncap", "maneuvers", "r157", "everyday", "random", "traces", "followers", "platoon")
OF_CONTROLLER = "controller."  # starts the name of each parameter of a controller, as in controller.a
FOOT = 0.3048  # m
SPEED_UNITS = {  # each in m/s
    "m/s": 1.0,
    "km/h": 1 / 3.6,
    "mph": 0.44704,
    "ft/s": FOOT,
    "knots": 1852 / 3600,
    "cm/s": 0.01,
    "mm/s": 0.001,
}
TIME_UNITS = ("s", "ms", "us", "ns", "min", "h", "days")
SENSORS = ("camera", "gnss", "imu")

# Parameters that have an effect only with CARLA, a lead trace, any recording, or the standard radar.
CARLA_PARAMS = ("port", "timeout", "tm_port", "weather", "fog", "rain", "sun_altitude", "follow", "rendering")
LEAD_TRACE_PARAMS = ("lead_column", "lead_vehicle", "follower")
RECORDING_PARAMS = ("time_column", "speed_unit", "time_unit")
STANDARD_RADAR_PARAMS = ("radar_fov", "radar_range")

FORMAT_VERSION = 2  # of parameter files
# Never change this list. A file with no version and over half of these keys is a copy of the old defaults.
_VERSION_1_KEYS = frozenset(
    """
    scenario duration dt seed initial_speed lead_distance lead_trace lead_column speed_unit traffic
    traffic_style friction out realtime fast controller perception supervisor steering models_dir v_set
    v_set_margin headway d0 kp kv k_speed k_throttle k_brake k_feedforward vehicle decel_limit
    pedal_gain extra_delay radar radar_fov radar_vertical_fov radar_range sensors jpeg_quality backend
    host port timeout town spawn_index weather fog rain sun_altitude follow rendering tm_port data_dir
    train_epochs train_lr train_batch
    """.split()  # noqa: SIM905
)
_VERSION_1_TM_PORT = ("tm_port", 8000)  # its default in those files

_drive = partial(declare, group="the drive")
_control = partial(declare, group="the controller")
_car = partial(declare, group="vehicle and sensors")
_carla = partial(declare, group="CARLA")
_train = partial(declare, group="collect and train")


@dataclass(frozen=True)
class Params:
    """The settings of a drive. `None` stands for `auto`. Build one with `load_params`, which checks it."""

    scenario: str = _drive(
        "decelerate",
        "constant, decelerate, emergency, cutin, all, or a file. The file is a .yaml or .xosc file. A "
        "folder stands for all files in it",
    )
    duration: float | None = _drive(
        None, "length of a run. With auto, the scenario sets it", "s", (0.1, MAX_DURATION)
    )
    dt: float = _drive(0.05, "length of one simulation step (a tick)", "s", (0.01, 0.1))
    seed: int = _drive(0, "seed of the random numbers. The same seed gives the same run", "", (0, 2**31 - 1))
    initial_speed: float | None = _drive(
        None,
        "the ego's speed at the start. Vehicles that start at the ego's speed get it too. With auto, the "
        "scenario sets it",
        "m/s",
        (0, MAX_SPEED),
    )
    lead_distance: float | None = _drive(
        None, "gap to the lead at the start. With auto, the scenario sets it", "m", (4.5, 1000)
    )
    lead_trace: str = _drive(
        "", "a recording whose speed the lead replays. A suite also takes a folder of recordings"
    )
    lead_column: str = _drive(
        "", "the recording's column that holds the lead's speed. Give it if there are several speed columns"
    )
    time_column: str = _drive(
        "", "the recording's column that holds the time. Give it if the column's name is not recognised"
    )
    lead_vehicle: str = _drive("", "the vehicle to replay, if the recording holds several")
    follower: str = _drive("", "use only the real followers whose name contains this text, such as BMW")
    speed_unit: str = _drive(
        "", "unit of a recording's speeds, if the recording does not state it", choices=("", *SPEED_UNITS)
    )
    time_unit: str = _drive(
        "", "unit of a recording's times, if the recording does not state it", choices=("", *TIME_UNITS)
    )
    log_columns: str = _drive("", "a radar log's own column names, as in 'x=range,v_rel=rate (km/h)'")
    traffic: int = _drive(0, "number of background cars", "", (0, 50))
    traffic_style: str = _drive("calm", "how the background cars drive", choices=("calm", "aggressive"))
    friction: float = _drive(1.0, "grip of the tyres, where 1 is a dry road", "", (0.1, 1))
    out: str = _drive("out", "folder for plots and other output")
    realtime: bool = _drive(False, "slow the embedded simulator down to real time")
    fast: bool = _drive(False, "run CARLA or the ROS node as fast as possible, and not in real time")

    controller: str | None = _control(
        None,
        "classic, nn, idm, mpc, nn-mpc, reference, or a file. The file is FILE.py:Class, FILE.npz or "
        "FILE.onnx. In eval, give a comma list to compare controllers, or a folder to rank its files. With "
        "auto, the mode chooses",
    )
    perception: str | None = _control(
        None,
        "how the controller finds the lead. truth is the ground truth, tracker is the radar tracker alone, "
        "and radar adds the perception net. FILE.py:Class is your own. With auto, nets use radar and other "
        "controllers use truth",
        choices=("truth", "radar", "tracker"),
        or_file=r"\.py(:.*)?",
    )
    selector: str | None = _control(
        None,
        "what picks the radar tracks that are obstacles. FILE.py:Class is your own selector. With auto, the "
        "selector net does",
        choices=("net", "rule", "truth"),
        or_file=r"\.py(:.*)?",
    )
    supervisor: bool | None = _control(
        None, "the safety rules that can overrule the controller. With auto, they are on for the nets"
    )
    steering: str = _control(
        "lane",
        "how the ego steers. lane follows the lane, and breadcrumb follows the lead's path",
        choices=("lane", "breadcrumb"),
    )
    models_dir: str = _control(
        "models", "folder of the nets. If the current folder has no 'models', the shipped nets are used"
    )
    v_set: float | None = _control(
        None,
        "the set speed, which the ego keeps on a free road. With auto, the scenario sets it, or else it is "
        "the initial speed plus v_set_margin",
        "m/s",
        (0, MAX_SPEED),
    )
    v_set_margin: float = _control(
        2.0, "how far an automatic set speed is above the initial speed", "m/s", (0, 30)
    )
    headway: float = _control(
        1.2, "the time gap to keep to the lead. The desired gap is d0 + headway * speed", "s", (0.5, 5)
    )
    d0: float = _control(
        5.0, "the desired gap at rest (centre to centre). The bumpers touch at 4.25 m", "m", (4.3, 30)
    )
    max_lateral_accel: float = _control(
        3.0,
        "highest lateral acceleration in a bend. With supervisor, the ego slows down to stay under it",
        "m/s²",
        (0.5, 10),
    )
    kp: float = _control(0.35, "the classic ACC's gain on the gap error", "1/s²", (0, 10))
    kv: float = _control(1.5, "the classic ACC's gain on the relative speed", "1/s", (0, 10))
    k_speed: float = _control(
        1.0, "gain on the difference between the set speed and the ego's speed", "1/s", (0.01, 10)
    )
    k_throttle: float = _control(
        0.25, "throttle for each m/s² of acceleration that the classic ACC asks for", "s²/m", (0.01, 5)
    )
    k_brake: float = _control(
        0.35, "brake for each m/s² of deceleration that the classic ACC asks for", "s²/m", (0, 5)
    )
    k_feedforward: float = _control(
        0.03, "throttle that the classic ACC adds for each m/s of speed", "s/m", (0, 1)
    )

    vehicle: str = _car("model3", "the ego: model3, sedan, or a file from --mode calibrate")
    decel_limit: float | None = _car(
        None,
        "highest deceleration of the ego in the embedded simulator. With auto, only the brakes and the "
        "tyres limit it",
        "m/s²",
        (1, 15),
    )
    pedal_gain: float = _car(
        1.0,
        "factor on the ego's pedals in the embedded simulator. The controller is not told of it",
        "",
        (0.3, 3),
    )
    extra_delay: float = _car(
        0.0,
        "extra delay of the ego's pedals in the embedded simulator. The controller is not told of it",
        "s",
        (0, 1),
    )
    radar: str = _car(
        "standard",
        "standard, automotive, production, or a .yaml file. The file is the data sheet of your own radar",
        choices=("standard", "automotive", "production"),
        or_file=r"\.ya?ml",
    )
    lane: str = _car(
        "map", "how the ego knows its lane: map, camera or none", choices=("map", "camera", "none")
    )
    radar_fov: float = _car(30.0, "horizontal field of view of the standard radar", "°", (2, 120))
    radar_vertical_fov: float = _car(4.0, "vertical field of view of the radar", "°", (0.5, 40))
    radar_range: float = _car(100.0, "range of the standard radar", "m", (10, 200))
    radar_x: float | None = _car(
        None,
        "how far the radar is ahead of the ego's centre. With auto, the radar's data sheet sets it",
        "m",
        (-3, 5),
    )
    radar_z: float | None = _car(
        None, "height of the radar above the road. With auto, the radar's data sheet sets it", "m", (0.1, 4)
    )
    sensors: str = _car("", "more sensors, as a comma list of camera, gnss and imu")
    jpeg_quality: int | None = _car(
        None,
        "JPEG quality to which camera images are compressed. With auto, they are not compressed",
        "",
        (1, 100),
    )

    backend: str | None = _carla(
        None,
        "the simulator. With auto, it is CARLA if a host is given, and else the embedded simulator",
        choices=("embedded", "carla"),
    )
    host: str = _carla("", "address of the CARLA server. Without it, the embedded simulator is used")
    port: int = _carla(2000, "port of the CARLA server. The next port must be open too", "", (1, 65534))
    timeout: float = _carla(4.0, "longest wait for an answer from CARLA", "s", (0.1, 600))
    town: str = _carla(
        "Town03",
        "the map in CARLA. An OpenDRIVE file (.xodr) works in both simulators. Unless you give a town, only "
        "the standard scenarios use one",
    )
    spawn_index: int = _carla(0, "the first spawn point to try", "", (0, 100_000))
    weather: str = _carla(
        "ClearNoon", "a weather preset of CARLA. It changes only the picture", choices=WEATHERS
    )
    fog: float | None = _carla(
        None, "density of the fog. With auto, the weather preset sets it", "%", (0, 100)
    )
    rain: float | None = _carla(
        None, "strength of the rain. With auto, the weather preset sets it", "%", (0, 100)
    )
    sun_altitude: float | None = _carla(
        None, "angle of the sun above the horizon. With auto, the weather preset sets it", "°", (-90, 90)
    )
    follow: bool = _carla(True, "let the view in CARLA's window follow the ego")
    rendering: bool = _carla(True, "let the CARLA server draw the scene")
    tm_port: int | None = _carla(
        None, "port of CARLA's Traffic Manager. With auto, a free port is chosen", "", (1, 65535)
    )

    data_dir: str = _train("data", "folder of datasets, training logs and eval results")
    train_epochs: int = _train(
        60,
        "epochs of the control net's last training. An epoch has at least 50 steps. The teacher mpc takes 4 "
        "times as many epochs, and the other trainings take fewer",
        "",
        (1, 100_000),
    )
    train_lr: float = _train(
        0.005, "learning rate at the start of training. The optimiser is Adam", "", (1e-6, 1)
    )
    train_batch: int = _train(256, "frames in one training step (the batch size)", "", (1, 1_000_000))

    # The text of each `controller.NAME`, by that whole name. The controller checks it when it is loaded.
    controller_values: tuple[tuple[str, str], ...] = ()
    # What the user set on purpose. A scenario's own parameters give way to these.
    given: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    @property
    def uses_carla(self) -> bool:
        return self.backend == "carla" or (self.backend is None and bool(self.host))

    @property
    def backend_name(self) -> str:
        return "carla" if self.uses_carla else "embedded"

    @property
    def sensor_names(self) -> tuple[str, ...]:
        return tuple(name.strip().lower() for name in self.sensors.split(",") if name.strip())

    @property
    def named_files(self) -> tuple[str, ...]:
        """The values that may name a file on which a run depends."""
        return self.vehicle, self.town, self.radar

    def updated(self, **values: Any) -> Params:
        """A copy with these values checked and marked as given."""
        parsed = parse_parameters(values)
        own = {name: parsed.pop(name) for name in [*parsed] if name.startswith(OF_CONTROLLER)}
        controller_values = tuple((dict(self.controller_values) | own).items())
        params = replace(
            self, **parsed, controller_values=controller_values, given=self.given | parsed.keys()
        )
        for name in params.sensor_names:
            if name not in SENSORS:
                raise unknown("sensor", name, SENSORS)
        return params

    def defaulting(self, values: Mapping[str, Any]) -> Params:
        """A copy with these values wherever the user gave none."""
        return replace(self, **{key: value for key, value in values.items() if key not in self.given})

    def changed(self) -> dict[str, Any]:
        """The values that differ from the defaults."""
        ours = {k: getattr(self, k) for k, spec in specs(Params).items() if getattr(self, k) != spec.default}
        return ours | dict(self.controller_values)


PARAMETER_KEYS = (*specs(Params), OF_CONTROLLER)  # for `keyed`


def is_parameter(name: str) -> bool:
    return name in specs(Params) or name.startswith(OF_CONTROLLER)


def owner_and_name(key: str) -> tuple[str, str]:
    """`controller.idm.a` gives ("idm", "a"). `controller.a` has no owner, and gives ("", "a")."""
    owner, _, name = key.removeprefix(OF_CONTROLLER).rpartition(".")
    return owner, name


def parse_parameters(mapping: object) -> dict[str, Any]:
    values = keyed(mapping, [*PARAMETER_KEYS])
    if isinstance(values.get("controller"), Mapping):
        raise InputError("write each parameter of a controller on one line, as in 'controller.T: 2'.")
    return {
        name: (specs(Params).get(name) or Spec(name, "str", False, "", "")).parse(value)
        for name, value in values.items()
    }


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class _Header:
    format_version: int = declare(1, "from 2 on, every value in the file counts", "", (1, 1000))


def load_params(path: str | Path | None = None, /, **overrides: Any) -> Params:
    """Parameters by precedence: `overrides`, then the file, then the defaults."""
    return with_overrides(read_parameters(Path(path))[0] if path else {}, overrides)


def with_overrides(from_file: Mapping[str, Any], overrides: Mapping[str, Any]) -> Params:
    if overrides.keys() & {"scenario", "lead_trace"}:  # either one replaces both of the file's values
        from_file = {key: value for key, value in from_file.items() if key not in ("scenario", "lead_trace")}
    return Params().updated(**{**_with_owner(from_file), **overrides})


def _with_owner(from_file: Mapping[str, Any]) -> dict[str, Any]:
    """In a file that names one controller, `controller.a` means `controller.THAT_NAME.a`.

    Otherwise a calibration of `idm` would also change another model that has a parameter `a`.
    """
    owner = re.fullmatch(r"(?:[^,]*:)?(\w+)", from_file.get("controller") or "")
    return {
        key.replace(".", f".{owner[1]}.") if owner and key.count(".") == 1 else key: value
        for key, value in from_file.items()
    }


def read_parameters(path: str | Path, node: str = SCENE_NODE) -> tuple[dict[str, Any], dict[str, Any]]:
    """From a ROS parameter file or a plain mapping: our values, and those that only nodes have, unchecked."""
    document, known = read_yaml(Path(path)) or {}, [*PARAMETER_KEYS, *specs(_Header), *NODE_KEYS]
    with error_prefix(path):
        written = keyed(node_values(document, node, known), known)
        of_nodes = {key: written.pop(key) for key in NODE_KEYS if key in written}
        version = build(_Header, {"format_version": written.pop("format_version", 1)}).format_version
        if version > FORMAT_VERSION:
            raise InputError(
                f"it has format version {version}; this release reads {FORMAT_VERSION}. Upgrade."
            )
        values = parse_parameters(written)
    if version == 1 and len(values.keys() & _VERSION_1_KEYS) > len(_VERSION_1_KEYS) / 2:
        listed = Params().updated(**values).changed()  # its defaults were not set on purpose
        values = {key: value for key, value in listed.items() if (key, value) != _VERSION_1_TM_PORT}
    return values, of_nodes
