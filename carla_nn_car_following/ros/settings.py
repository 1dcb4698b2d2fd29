"""From a node's ROS parameters to `Params`, and the few parameters that only nodes have."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..config import MAX_DURATION, OF_CONTROLLER, Params, read_parameters, with_overrides
from ..support.declared import Spec, declare, keyed, parse_values, specs
from ..support.ros_files import SCENE_NODE

# If this is set, Ctrl-C ends a node with status 0: `ros2 launch` reports any other as a crash.
LAUNCHED = "CARLA_ACC_LAUNCHED"
LIVE = ("headway", "v_set")  # these can be changed while driving
RADAR_TYPES = {"PointCloud2": "sensor_msgs/msg/PointCloud2", "RadarScan": "radar_msgs/msg/RadarScan"}

# Help for the parameters of which a node accepts fewer values than the command line.
_HELP = {
    "scenario": "one built-in name, or a .yaml or .xosc file",
    "controller": "classic, nn, idm, mpc, nn-mpc, FILE.py:Class, FILE.npz or FILE.onnx",
    "duration": "length of the run. With auto, it is default_duration",
}
_CONTROLLER_NODE = "the controller node"
_controller_option = partial(declare, group=_CONTROLLER_NODE)


@dataclass(frozen=True)
class NodeOptions:
    params: str = declare("", "a parameter file, as for --params. Single parameters override it")
    paused: bool = declare(False, "the scene waits for its resume service")
    default_duration: float | None = declare(
        None, "of the scene, if nothing gives a duration; auto: the scenario's own", "s", (0.1, MAX_DURATION)
    )
    stale_after: float = _controller_option(
        0.3, "release the throttle after this long without input", "s", (0.02, 60)
    )
    radar_message: str = _controller_option("PointCloud2", "the radar's type", choices=tuple(RADAR_TYPES))
    velocity_field: str = _controller_option("Velocity", "the cloud's field with the radial velocity")
    closing_is_positive: bool = _controller_option(False, "the radar's velocity is positive when closing")
    stamp_on_arrival: bool = _controller_option(False, "stamp each radar frame with the node's clock")


SPECS = specs(Params) | specs(NodeOptions)
# The parameters that the scene node uses. It accepts the others too, since one file serves every mode.
SCENE_SPECS = {
    name: spec
    for name, spec in SPECS.items()
    if spec.group not in ("collect and train", _CONTROLLER_NODE) and name != "realtime"
}


def read_settings(
    values: Mapping[str, object], from_ros_file: bool = False, node: str = SCENE_NODE
) -> tuple[Params, NodeOptions]:
    """Checked settings from the parameters that a node was started with.

    ROS does not tell which of them came from a `--params-file`. A file without a format version may list
    every default. With such a file, only values that differ from their default count as given.
    """
    given = keyed(values, [*SPECS, OF_CONTROLLER, "format_version"])
    lists_defaults = given.pop("format_version", 1) == 1 and from_ros_file
    own = {name: given.pop(name) for name in specs(NodeOptions) if name in given}
    file = parse_values(NodeOptions, own).get("params", "")
    from_file, own_in_file = read_parameters(file, node) if file else ({}, {})
    options = NodeOptions(**parse_values(NodeOptions, own_in_file | own))
    # The launch file passes `params` and only the given values. `ros2 param dump` writes `params` and all.
    if lists_defaults and (not file or len(given) > len(specs(Params)) / 2):
        given = Params().updated(**given).changed()
    params = with_overrides(from_file, given)
    return params.defaulting({"duration": options.default_duration}), options


def describe(spec: Spec) -> str:
    text = _HELP.get(spec.name, spec.help)
    return f"[{spec.unit}] {text}" if spec.unit else text


def shown(value: Any) -> Any:
    return "auto" if value is None else value


def as_argument(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(shown(value))


def without_flags(message: str) -> str:
    """A message for the command line, with parameters spelt as a ROS user gives them."""

    def spelt(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return f"'{name}'" if name in SPECS else flag[0]

    return re.sub(r"(?<!\S)--([a-z][a-z0-9-]*)", spelt, message)
