"""The cascade: a perception net from radar features to gap and relative speed, then a control net."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .config import Params
from .control.comfort import cruise_accel
from .errors import InputError
from .files import shipped
from .model import Model
from .perception.tracks import FEATURES, Tracks
from .signals import Array, Lead, Situation

__all__ = ["NNController"]

CONTROL_NETS = {"nn": "control.npz", "nn-mpc": "mpc/control.npz"}  # within the models folder
LEAD_OUTPUTS = ("gap", "v_rel")
PEDAL_OUTPUTS, ACCEL_OUTPUTS = ("throttle", "brake"), ("accel",)
CONTROL_INPUTS = ("gap", "v_rel", "v_ego", "a_lead", "a_ego", "headway")  # a net may use any of these


def find_model(models_dir: str | Path, name: str) -> Path:
    """Where the default folder holds no nets, the shipped ones stand in; for no other folder do they."""
    path = Path(models_dir) / name
    has_nets = any((path.parent / each).exists() for each in ("perception.npz", "control.npz"))
    return shipped("models") / name if Path(models_dir) == Path(Params.models_dir) and not has_nets else path


def load_perception(models_dir: str | Path) -> Model:
    return _load(find_model(models_dir, "perception.npz"), "perception", FEATURES, [LEAD_OUTPUTS])


def load_control(models_dir: str | Path, name: str = "control.npz") -> Model:
    return _load(find_model(models_dir, name), "control", CONTROL_INPUTS, [PEDAL_OUTPUTS, ACCEL_OUTPUTS])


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


def estimate_lead(perception: Model, tracks: Tracks) -> tuple[Lead, Array]:
    """The lead as the net sees it, and how far the features lie outside the trained range."""
    x = perception.columns(tracks.features)
    gap, v_rel = perception(x).T
    return Lead(tracks.has_lead, gap, v_rel, tracks.lead_accel), perception.excess(x) * tracks.has_lead


def control_inputs(situation: Situation) -> dict[str, Array]:
    lead = situation.lead
    values = lead.gap, lead.v_rel, situation.speed, lead.accel, situation.accel, situation.goal.headway
    return dict(zip(CONTROL_INPUTS, values, strict=True))


def signed_pedal(outputs: Array) -> Array:
    """One pedal from a net's throttle and brake, so that both are never pressed."""
    return np.minimum(np.maximum(outputs[:, 0] - outputs[:, 1], -1.0), 1.0)


class NetLaw:
    """A control net as a following law."""

    def __init__(self, control: Model) -> None:
        self._net = control
        self.output = "pedal" if control.outputs == PEDAL_OUTPUTS else "accel"
        self.eased = self.output == "accel"
        ranges = dict(zip(control.inputs, zip(control.low, control.high, strict=True), strict=True))
        self._headways = ranges.get("headway", [control.provenance["headway"]] * 2)
        self.excess: Array | float = 0.0  # of the last inputs over the trained range

    def propose(self, situation: Situation) -> Array:
        net, goal, present = self._net, situation.goal, situation.lead.present
        values = control_inputs(situation)
        # Another d0, or a headway outside the trained ones, is a shift of its gap input.
        values["headway"] = np.minimum(np.maximum(goal.headway, self._headways[0]), self._headways[1])
        trained_for = net.provenance["d0"] + values["headway"] * situation.speed
        values["gap"] = values["gap"] + trained_for - goal.desired_gap(situation.speed)
        x = net.columns(values)
        self.excess = net.excess(x) * present
        if self.output == "pedal":
            return np.where(present, signed_pedal(net(x)), 1.0)
        return np.minimum(np.where(present, net(x)[:, 0], np.inf), cruise_accel(situation))


class NNController:
    """Both nets, for use on single readings or on arrays of them.

    `features` maps d_radar, azimuth, closing_rate, mean_depth and n_points to their values.
    """

    def __init__(self, perception: Model, control: Model) -> None:
        self.perception, self.control = perception, control

    @classmethod
    def load(cls, models_dir: str | Path = "models") -> NNController:
        return cls(load_perception(models_dir), load_control(models_dir))

    def estimate(self, features: Mapping[str, Any], v_ego: Any) -> tuple[Any, Any]:
        """Gap in m and relative speed in m/s."""
        values = self._checked(features, v_ego)
        gap, v_rel = self.perception(self.perception.columns(values)).T
        return _shaped(gap, values["v_ego"]), _shaped(v_rel, values["v_ego"])

    def labels(self, features: Mapping[str, Any], v_ego: Any) -> tuple[Any, Any]:
        """Throttle and brake, each 0 to 1, before the set speed and the supervisor have their say."""
        gap, v_rel, speed = np.broadcast_arrays(*self.estimate(features, v_ego), v_ego)
        pedal = signed_pedal(self.control(self.control.columns({"gap": gap, "v_rel": v_rel, "v_ego": speed})))
        return _shaped(np.maximum(pedal, 0.0), gap), _shaped(np.maximum(-pedal, 0.0), gap)

    @staticmethod
    def _checked(features: Mapping[str, Any], v_ego: Any) -> dict[str, Array]:
        given = {**features, "v_ego": v_ego}
        for name in FEATURES:
            if name not in given:
                raise InputError(f"the feature '{name}' is missing.")
            if not np.isfinite(np.asarray(given[name], dtype=float)).all():
                raise InputError(f"the feature '{name}' is not finite.")
        return dict(zip(FEATURES, np.broadcast_arrays(*(given[name] for name in FEATURES)), strict=True))


def _shaped(values: Array, like: Array) -> Any:
    return values.reshape(like.shape) if like.ndim else float(values[0])
