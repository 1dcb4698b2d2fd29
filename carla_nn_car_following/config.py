"""Every parameter, declared once. Flags, YAML keys, ROS parameters and the reference derive from here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from .declared import declare, parse_values, specs
from .errors import InputError, unknown
from .files import read_yaml

__all__ = ["Params", "load_params"]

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
SUITES = ("ncap", "maneuvers", "r157", "everyday", "random", "traces", "platoon")
SENSORS = ("camera", "gnss", "imu")

_drive = partial(declare, group="the drive")
_control = partial(declare, group="the controller")
_car = partial(declare, group="vehicle and sensors")
_carla = partial(declare, group="CARLA")
_train = partial(declare, group="collect and train")


@dataclass(frozen=True)
class Params:
    """The settings of a drive. `None` stands for `auto`. Build one with `load_params`, which checks it."""

    scenario: str = _drive("decelerate", "a built-in name, 'all', a YAML file or a folder of them")
    duration: float | None = _drive(None, "auto: the scenario's own", "s", (0.1, MAX_DURATION))
    dt: float = _drive(0.05, "length of a tick", "s", (0.01, 0.1))
    seed: int = _drive(0, "seed of all that is random", "", (0, 2**31 - 1))
    initial_speed: float | None = _drive(
        None, "of the ego and cars that start as fast", "m/s", (0, MAX_SPEED)
    )
    lead_distance: float | None = _drive(None, "starting gap to the lead", "m", (4.5, 1000))
    lead_trace: str = _drive("", "a recording whose speed the lead replays (a folder for --suite traces)")
    lead_column: str = _drive("", "the recording's speed column, if it has several")
    speed_unit: str = _drive(
        "", "of a recording whose header states none", choices=("", "m/s", "km/h", "mph", "ft/s")
    )
    traffic: int = _drive(0, "background cars", "", (0, 50))
    traffic_style: str = _drive("calm", "how background cars drive", choices=("calm", "aggressive"))
    friction: float = _drive(1.0, "tyre grip, as a share of a dry road's", "", (0.1, 1))
    out: str = _drive("out", "folder for plots and other output")
    realtime: bool = _drive(False, "keep real time on the embedded simulator")
    fast: bool = _drive(False, "do not keep real time in CARLA or the ROS node")

    controller: str | None = _control(
        None, "classic, nn, idm, mpc, nn-mpc or FILE.py:Class; a comma list in eval"
    )
    perception: str | None = _control(None, "auto: radar for nets, else truth", choices=("truth", "radar"))
    supervisor: bool | None = _control(None, "the safety rules; auto: on for cascades")
    steering: str = _control("lane", "follow the lane, or the lead's trail", choices=("lane", "breadcrumb"))
    models_dir: str = _control("models", "the nets' folder; without a local 'models', the shipped ones")
    v_set: float | None = _control(
        None, "auto: the scenario's, else initial speed + margin", "m/s", (0, MAX_SPEED)
    )
    v_set_margin: float = _control(2.0, "set speed over the initial speed", "m/s", (0, 30))
    headway: float = _control(1.2, "time gap", "s", (0.5, 5))
    d0: float = _control(5.0, "desired gap at rest; 4.25 is contact", "m", (4.3, 30))
    kp: float = _control(0.35, "gain on the gap error", "1/s²", (0, 10))
    kv: float = _control(1.5, "gain on the relative speed", "1/s", (0, 10))
    k_speed: float = _control(1.0, "gain on the set-speed error", "1/s", (0.01, 10))
    k_throttle: float = _control(0.25, "throttle for each m/s² asked", "s²/m", (0.01, 5))
    k_brake: float = _control(0.35, "brake for each m/s² asked", "s²/m", (0, 5))
    k_feedforward: float = _control(0.03, "throttle for each m/s of speed", "s/m", (0, 1))

    vehicle: str = _car("model3", "model3, sedan, or a file from --mode calibrate")
    decel_limit: float | None = _car(None, "clamp on the embedded car's deceleration", "m/s²", (1, 15))
    pedal_gain: float = _car(1.0, "scales the embedded car's pedals, unknown to the controller", "", (0.3, 3))
    extra_delay: float = _car(0.0, "delays the embedded car's pedals, unknown to the controller", "s", (0, 1))
    radar: str = _car(
        "standard", "CARLA's ideal radar, or a production-like one", choices=("standard", "automotive")
    )
    radar_fov: float = _car(30.0, "width of the standard radar's cone", "°", (2, 120))
    radar_vertical_fov: float = _car(4.0, "height of the radar's cone", "°", (0.5, 40))
    radar_range: float = _car(100.0, "reach of the standard radar", "m", (10, 200))
    sensors: str = _car("", "more sensors, a comma list of camera, gnss, imu")
    jpeg_quality: int | None = _car(None, "pass camera frames through JPEG; auto: do not", "", (1, 100))

    backend: str | None = _carla(None, "auto: carla if a host is given", choices=("embedded", "carla"))
    host: str = _carla("", "address of the CARLA server")
    port: int = _carla(2000, "its port; the next one must be open too", "", (1, 65534))
    timeout: float = _carla(4.0, "longest wait for an answer from the server", "s", (0.1, 600))
    town: str = _carla("Town03", "CARLA's map, or FILE.xodr on either backend")
    spawn_index: int = _carla(0, "first spawn point to try", "", (0, 100_000))
    weather: str = _carla("ClearNoon", "a CARLA preset; it changes the picture only", choices=WEATHERS)
    fog: float | None = _carla(None, "fog density; auto: the preset's", "%", (0, 100))
    rain: float | None = _carla(None, "precipitation; auto: the preset's", "%", (0, 100))
    sun_altitude: float | None = _carla(None, "auto: the preset's", "°", (-90, 90))
    follow: bool = _carla(True, "the spectator follows the ego")
    rendering: bool = _carla(True, "the server draws the scene")
    tm_port: int = _carla(8000, "port of the Traffic Manager", "", (1, 65535))

    data_dir: str = _train("data", "folder of datasets, training logs and eval tables")
    train_epochs: int = _train(60, "passes over the frames", "", (1, 100_000))
    train_lr: float = _train(0.005, "Adam's first learning rate", "", (1e-6, 1))
    train_batch: int = _train(256, "frames in a step", "", (1, 1_000_000))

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

    def updated(self, **values: Any) -> Params:
        """A copy with these values checked and marked as given."""
        parsed = parse_values(Params, values)
        params = replace(self, **parsed, given=self.given | parsed.keys())
        for name in params.sensor_names:
            if name not in SENSORS:
                raise unknown("sensor", name, SENSORS)
        return params

    def defaulting(self, values: Mapping[str, Any]) -> Params:
        """A copy with these values wherever the user gave none."""
        return replace(self, **{key: value for key, value in values.items() if key not in self.given})

    def changed(self) -> dict[str, Any]:
        """The values that differ from the defaults."""
        return {k: getattr(self, k) for k, spec in specs(Params).items() if getattr(self, k) != spec.default}


def load_params(path: str | Path | None = None, /, **overrides: Any) -> Params:
    """Parameters by precedence: `overrides`, then the file, then the defaults."""
    from_file = _read_file(Path(path)) if path else {}
    if len(from_file) > len(specs(Params)) / 2:  # a full listing says nothing on purpose by its defaults
        from_file = replace(Params(), **from_file).changed()
    if overrides.keys() & {"scenario", "lead_trace"}:  # two ways to say one thing
        from_file = {key: value for key, value in from_file.items() if key not in ("scenario", "lead_trace")}
    return Params().updated(**from_file | overrides)


def _read_file(path: Path) -> dict[str, Any]:
    """A ROS parameter file, or a plain mapping of the same keys."""
    document = read_yaml(path) or {}
    try:
        if isinstance(document, dict) and isinstance(next(iter(document.values()), None), dict):
            document = _ros_parameters(document)
        return parse_values(Params, document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _ros_parameters(document: dict[Any, Any]) -> object:
    section = next(iter(document.values()))
    if len(document) != 1 or [str(key).lower() for key in section] != ["ros__parameters"]:
        raise InputError("expected flat keys, or one section '/**' that holds 'ros__parameters'.")
    return next(iter(section.values())) or {}
