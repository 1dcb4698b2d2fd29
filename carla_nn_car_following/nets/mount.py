"""Perception nets and datasets take ranges from the standard mount, wherever the radar sits.

Files of earlier releases took them from the radar itself, and do not say where that was. Their gap minus
their range tells it, so they are converted when they are read.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..car.radar import RANGE_TO_GAP, Mount
from ..car.vehicle import VEHICLES
from ..config import Params
from ..signals import Array
from ..support.declared import specs
from .model import Model

RANGES = ("d_radar", "mean_depth")
STANDARD_RANGES = {"ranges_from_x": Mount.x}  # in the provenance of a file that needs no conversion
# A lead's shape also changes gap minus range, by up to this many m. More than that means another mount.
SIMULATED_BODIES, MEASURED_BODIES = 0.25, 1.25  # the second is for CARLA and for vehicle files


def from_standard_mount(
    features: Mapping[str, Array], mount: Mount, has_lead: Array | bool = True
) -> dict[str, Array]:
    """Without a lead the ranges stay zero."""
    return {**features, **{name: features[name] + mount.ahead_of_standard * has_lead for name in RANGES}}


def stored_mount(provenance: Mapping[str, Any], gap_minus_range: float) -> Mount:
    """The place from which a file's ranges were measured."""
    if STANDARD_RANGES.keys() <= provenance.keys():
        return Mount()
    x, (lowest, highest) = Mount.x + gap_minus_range - RANGE_TO_GAP, specs(Params)["radar_x"].within
    vehicles = np.atleast_1d(provenance.get("vehicle", Params.vehicle))
    simulated = provenance.get("backend") == "embedded" and all(each in VEHICLES for each in vehicles)
    margin = SIMULATED_BODIES if simulated else MEASURED_BODIES
    return Mount(x) if abs(x - Mount.x) > margin and lowest - margin < x < highest + margin else Mount()


def for_standard_mount(net: Model) -> Model:
    """A perception net that gives the same gap for the same lead, seen from the standard mount."""
    if "d_radar" not in net.inputs:
        return net
    offset = net(net.mean[None])[0, 0] - net.mean[net.inputs.index("d_radar")]
    shift = stored_mount(net.provenance, offset).ahead_of_standard * np.isin(net.inputs, RANGES)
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
