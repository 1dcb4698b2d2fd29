"""A models folder: which net lies where, and what each may take and give."""

from __future__ import annotations

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..config import Params
from ..signals import Array
from ..support.errors import InputError
from ..support.files import content_hash, shipped
from .model import Model
from .mount import for_standard_mount

FEATURES = ("d_radar", "azimuth", "closing_rate", "mean_depth", "n_points", "v_ego")
CONTROL_NETS = {"nn": "control.npz", "nn-mpc": "mpc/control.npz"}  # within the models folder
LEAD_OUTPUTS = ("gap", "v_rel")
PEDAL_OUTPUTS, ACCEL_OUTPUTS = ("throttle", "brake"), ("accel",)
CONTROL_INPUTS = ("gap", "v_rel", "v_ego", "a_lead", "a_ego", "headway")  # a net may use any of these

log = logging.getLogger(__name__)


def find_model(models_dir: str | Path, name: str) -> Path:
    """Where the default folder holds no nets, the shipped ones stand in; for no other folder do they."""
    path = Path(models_dir) / name
    has_nets = any((path.parent / each).exists() for each in ("perception.npz", "control.npz"))
    return shipped("models") / name if Path(models_dir) == Path(Params.models_dir) and not has_nets else path


def load_perception(models_dir: str | Path) -> Model:
    path = find_model(models_dir, "perception.npz")
    return for_standard_mount(_load(path, "perception", FEATURES, [LEAD_OUTPUTS]))


def load_control(models_dir: str | Path, name: str = "control.npz") -> Model:
    control = _load(find_model(models_dir, name), "control", CONTROL_INPUTS, [PEDAL_OUTPUTS, ACCEL_OUTPUTS])
    warn_if_unpaired(models_dir, name)
    return control


def mark_pair(perception: Model, control: Model, new_perception: bool) -> None:
    """A control net carries the mark of the perception net that it was trained with."""
    if new_perception:
        perception.provenance["pair"] = content_hash(
            b"".join(each.tobytes() for each in perception.mlp.weights)
        )
    control.provenance["pair"] = perception.provenance.get("pair")


def warn_if_unpaired(models_dir: str | Path, name: str) -> None:
    paths = [find_model(models_dir, each) for each in (name, "perception.npz")]
    with suppress(InputError):  # a net that is missing or damaged is reported by whoever needs it
        control, perception = (Model.load(path).provenance for path in paths)
        if control.get("pair") != perception.get("pair"):
            log.warning(
                "%s was not trained with the perception net %s, and may drive worse on it. "
                "Train it again with --teacher %s, or give another --models-dir.",
                *(*paths, control.get("teacher", "classic")),
            )


def _load(path: Path, role: str, inputs: tuple[str, ...], outputs: list[tuple[str, ...]]) -> Model:
    model = Model.load(path)
    if model.outputs not in outputs or not set(model.inputs) <= set(inputs):
        maps = f"({', '.join(model.inputs)}) to ({', '.join(model.outputs)})"
        raise InputError(f"{path} is not a {role} net: it maps {maps}.")
    if role == "control" and not all(
        isinstance(model.provenance.get(k), (int, float)) for k in ("d0", "headway")
    ):
        raise InputError(f"{path} is a damaged model: it does not state its d0 and headway.")
    return model


def signed_pedal(outputs: Array) -> Array:
    """One pedal from a net's throttle and brake, so that both are never pressed."""
    return np.minimum(np.maximum(outputs[:, 0] - outputs[:, 1], -1.0), 1.0)
