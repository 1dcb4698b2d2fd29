"""The perception and control nets: their inputs and outputs, and how they are loaded from a models folder.

Nets and datasets use ranges from the standard radar mount, wherever the radar is. Files of earlier releases
used ranges from the radar itself. They are converted when they are read.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..car.radar import RANGE_TO_GAP, Mount
from ..car.vehicle import VEHICLES
from ..config import Params
from ..signals import STATE_FIELDS, Array
from ..support.declared import specs
from ..support.errors import InputError
from ..support.files import shipped
from .net import SYNONYMS, NamedNet, Net

FEATURES = ("d_radar", "azimuth", "closing_rate", "mean_depth", "n_points", "v_ego")
LEAD_OUTPUTS = ("gap", "v_rel")
PEDAL_OUTPUTS, ACCEL_OUTPUTS = ("throttle", "brake"), ("accel",)
CONTROL_OUTPUTS = (PEDAL_OUTPUTS, ACCEL_OUTPUTS, ("pedal",))
RANGE_FEATURES = ("d_radar", "mean_depth")
STANDARD_RANGES = {"ranges_from_x": Mount.x}  # in the provenance of a file that needs no conversion
# m: the lead's shape changes gap minus range by up to this. A larger change means another mount.
SIMULATED_SHAPE_ERROR, MEASURED_SHAPE_ERROR = 0.25, 1.25  # the second is for CARLA and for vehicle files

log = logging.getLogger(__name__)


def find_model(models_dir: str | Path, name: str) -> Path:
    """The path of a net. The shipped nets are used only if the folder is the default one and has none."""
    path = Path(models_dir) / name
    has_nets = any((path.parent / each).exists() for each in ("perception.npz", "control.npz"))
    return shipped("models") / name if Path(models_dir) == Path(Params.models_dir) and not has_nets else path


def own_nets(models_dir: str | Path) -> list[Path]:
    """The control nets that were trained from another teacher, or with other inputs."""
    return sorted(Path(models_dir).glob("control_*.npz"))


def perception_folder(models_dir: str | Path) -> str | Path:
    """For a control net that has no perception net of its own: this folder's, or else the shipped one."""
    return models_dir if (Path(models_dir) / "perception.npz").exists() else shipped("models")


def load_perception(models_dir: str | Path) -> Net:
    """A net that was trained on another mount is shifted, so that it takes ranges from the standard one."""
    net = Net.load(path := find_model(models_dir, "perception.npz"))
    _check_names(net, path, "perception", FEATURES, [LEAD_OUTPUTS])
    if "d_radar" not in net.inputs:
        return net
    offset = net(net.mean[None])[0, 0] - net.mean[net.inputs.index("d_radar")]
    shift = stored_mount(net.provenance, offset).ahead_of_standard * np.isin(net.inputs, RANGE_FEATURES)
    if not shift.any():
        return net
    return replace(
        net,
        low=net.low + shift,
        high=net.high + shift,
        mean=net.mean + shift,
        output_mean=net.output_mean - shift @ net.skip,
        provenance=net.provenance | STANDARD_RANGES,
    )


def load_control(models_dir: str | Path, name: str = "control.npz") -> Net:
    control = Net.load(path := find_model(models_dir, name))
    check_control(control, path)
    warn_if_unpaired(models_dir, name)
    return control


def warn_if_unpaired(models_dir: str | Path, name: str) -> None:
    """Warn if this control net was trained with another perception net than the one in the folder."""
    paths = [find_model(models_dir, each) for each in (name, "perception.npz")]
    with suppress(InputError):  # a net that is missing or damaged is reported by whoever needs it
        control, perception = (Net.load(path).provenance for path in paths)
        if control.get("pair") != perception.get("pair"):
            log.warning(
                "%s was not trained with the perception net %s, and may drive worse on it. "
                "Train it again with --teacher %s, or give another --models-dir.",
                *(*paths, control.get("teacher", "classic")),
            )


def check_control(net: NamedNet, where: object) -> None:
    _check_names(net, where, "control", [*STATE_FIELDS, *SYNONYMS], CONTROL_OUTPUTS)
    if not all(isinstance(net.provenance.get(key), (int, float)) for key in ("d0", "headway")) and (
        isinstance(net, Net) or net.provenance.keys() & {"d0", "headway"}  # others' ONNX files state neither
    ):
        raise InputError(f"{where} is a damaged model: it does not state its d0 and headway.")


def _check_names(
    net: NamedNet, where: object, role: str, inputs: Sequence[str], outputs: Sequence[tuple[str, ...]]
) -> None:
    if net.outputs not in outputs or not set(net.inputs) <= set(inputs):
        raise InputError(
            f"{where} is not a {role} net: it maps ({', '.join(net.inputs)}) to ({', '.join(net.outputs)}). "
            f"A {role} net maps any of {', '.join(inputs)} to {' or '.join(map(' and '.join, outputs))}."
        )


def from_standard_mount(
    features: Mapping[str, Array], mount: Mount, has_lead: Array | bool = True
) -> dict[str, Array]:
    """The features with ranges from the standard mount. Without a lead, the ranges stay zero."""
    shift = mount.ahead_of_standard * has_lead
    return {**features, **{name: features[name] + shift for name in RANGE_FEATURES}}


def stored_mount(provenance: Mapping[str, Any], gap_minus_range: float) -> Mount:
    """Where a file's ranges were measured from. For an old file, it follows from gap minus range."""
    if STANDARD_RANGES.keys() <= provenance.keys():
        return Mount()
    x, (lowest, highest) = Mount.x + gap_minus_range - RANGE_TO_GAP, specs(Params)["radar_x"].within
    vehicles = np.atleast_1d(provenance.get("vehicle", Params.vehicle))
    simulated = provenance.get("backend") == "embedded" and all(each in VEHICLES for each in vehicles)
    margin = SIMULATED_SHAPE_ERROR if simulated else MEASURED_SHAPE_ERROR
    return Mount(x) if abs(x - Mount.x) > margin and lowest - margin < x < highest + margin else Mount()


def signed_pedal(outputs: Array) -> Array:
    """One pedal from a net's throttle and brake, so that both are never pressed."""
    return np.minimum(np.maximum(outputs[:, 0] - outputs[:, 1], -1.0), 1.0)


def command_of(net: NamedNet, outputs: Array) -> Array:
    """(N,) what a control net asks for: a signed pedal, or m/s²."""
    return signed_pedal(outputs) if net.outputs == PEDAL_OUTPUTS else outputs[:, 0]


def split_pedal(pedal: Array) -> Array:
    """(N, 2) throttle and brake from (N,) signed pedals."""
    return np.maximum(pedal[:, None] * [1, -1], 0.0)


def applied_outputs(net: Net, x: Array) -> Array:
    """The net's outputs as the car gets them: never throttle and brake together."""
    return split_pedal(signed_pedal(net(x))) if net.outputs == PEDAL_OUTPUTS else net(x)
