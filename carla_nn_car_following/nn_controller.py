"""The perception net, from radar features to gap and relative speed, and then the control net."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .car.radar import Mount
from .nets.folder import FEATURES, from_standard_mount, load_control, load_perception, signed_pedal
from .nets.net import Net
from .signals import Array
from .support.errors import InputError


class NNController:
    """Both nets, for use on single readings or on arrays of them.

    `features` maps d_radar, azimuth, closing_rate, mean_depth and n_points to their values.
    `radar_x` is how far ahead of the car's middle the radar sits that measured them, in m.
    """

    def __init__(self, perception: Net, control: Net, radar_x: float = Mount.x) -> None:
        self.perception, self.control, self._mount = perception, control, Mount(radar_x)

    @classmethod
    def load(cls, models_dir: str | Path = "models", radar_x: float = Mount.x) -> NNController:
        return cls(load_perception(models_dir), load_control(models_dir), radar_x)

    def estimate(self, features: Mapping[str, Any], v_ego: Any) -> tuple[Any, Any]:
        """Gap in m and relative speed in m/s."""
        values = from_standard_mount(_checked({**features, "v_ego": v_ego}), self._mount)
        gap, v_rel = self.perception(self.perception.columns(values)).T
        return _shaped(gap, values["v_ego"]), _shaped(v_rel, values["v_ego"])

    def labels(self, features: Mapping[str, Any], v_ego: Any) -> tuple[Any, Any]:
        """Throttle and brake, each 0 to 1, before the set speed and the supervisor are applied."""
        gap, v_rel, speed = np.broadcast_arrays(*self.estimate(features, v_ego), v_ego)
        pedal = signed_pedal(self.control(self.control.columns({"gap": gap, "v_rel": v_rel, "v_ego": speed})))
        return _shaped(np.maximum(pedal, 0.0), gap), _shaped(np.maximum(-pedal, 0.0), gap)


def _checked(given: Mapping[str, Any]) -> dict[str, Array]:
    for name in FEATURES:
        if name not in given:
            raise InputError(f"the feature '{name}' is missing.")
        if not np.isfinite(np.asarray(given[name], dtype=float)).all():
            raise InputError(f"the feature '{name}' is not finite.")
    return dict(zip(FEATURES, np.broadcast_arrays(*(given[name] for name in FEATURES)), strict=True))


def _shaped(values: Array, like: Array) -> Any:
    return values.reshape(like.shape) if like.ndim else float(values[0])
