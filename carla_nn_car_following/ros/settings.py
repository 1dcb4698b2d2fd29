"""From a node's ROS parameters to `Params`, and the few parameters that only nodes have."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..config import MAX_DURATION, Params, load_params
from ..declared import Spec, declare, keyed, parse_values, specs

LIVE = ("headway", "v_set")  # these can be changed while driving

_controller = partial(declare, group="the controller node")


@dataclass(frozen=True)
class NodeOptions:
    params: str = declare("", "a parameter file, as for --params; single parameters override it")
    paused: bool = declare(False, "the scene waits for its resume service")
    default_duration: float | None = declare(
        None, "of the scene, if nothing gives a duration; auto: the scenario's own", "s", (0.1, MAX_DURATION)
    )
    stale_after: float = _controller(
        0.3, "release the throttle after this long without input", "s", (0.02, 60)
    )
    radar_x: float | None = _controller(None, "the radar ahead of the car's middle; auto: ours", "m", (-3, 5))
    radar_z: float | None = _controller(None, "the radar above the road; auto: ours", "m", (0.1, 4))


SPECS = specs(Params) | specs(NodeOptions)
# Those that mean something to the scene node. It takes the others too, since one file serves every mode.
SCENE_SPECS = {
    name: spec
    for name, spec in SPECS.items()
    if spec.group not in ("collect and train", "the controller node") and name != "realtime"
}


def read_settings(values: Mapping[str, object], from_ros_file: bool = False) -> tuple[Params, NodeOptions]:
    """Checked settings from the parameters that a node was started with.

    ROS does not tell which of them came from a `--params-file`. Such a file may list every default,
    so where there is one, only other values count as set on purpose.
    """
    given = keyed(values, list(SPECS))
    own = {name: given.pop(name) for name in specs(NodeOptions) if name in given}
    options = NodeOptions(**parse_values(NodeOptions, own))
    if from_ros_file and not options.params:  # the launch file names `params`, and passes only what was given
        given = Params().updated(**given).changed()
    params = load_params(options.params, **given)
    return params.defaulting({"duration": options.default_duration}), options


def describe(spec: Spec) -> str:
    return f"[{spec.unit}] {spec.help}" if spec.unit else spec.help


def shown(value: Any) -> Any:
    return "auto" if value is None else value


def without_flags(message: str) -> str:
    """A message for the command line, with parameters spelt as a ROS user gives them."""

    def spelt(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return f"'{name}'" if name in SPECS else flag[0]

    return re.sub(r"(?<!\S)--([a-z][a-z0-9-]*)", spelt, message)
