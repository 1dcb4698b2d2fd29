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
SAME_MOUNT = 0.2  # m by which the leads' own bodies may move the offset
_BODY_DEPTH = 0.75  # m by which a measured body may reflect nearer than the standard lead's


def from_standard_mount(
    features: Mapping[str, Array], mount: Mount, has_lead: Array | bool = True
) -> dict[str, Array]:
    """Without a lead the ranges stay zero."""
    return {**features, **{name: features[name] + mount.ahead_of_standard * has_lead for name in RANGES}}


def stored_mount(provenance: Mapping[str, Any], gap_minus_range: float) -> Mount:
    """The place from which a file's ranges were measured."""
    ahead = RANGE_TO_GAP - gap_minus_range
    lowest, highest = specs(Params)["radar_x"].within
    # A vehicle file may hold measured reflections. They move the offset too, and a net must keep that.
    vehicles = np.atleast_1d(provenance.get("vehicle", Params.vehicle))
    by_reflections = ahead > -_BODY_DEPTH and not all(each in VEHICLES for each in vehicles)
    is_a_mount = lowest - SAME_MOUNT < Mount.x + ahead < highest + SAME_MOUNT
    if STANDARD_RANGES.keys() <= provenance.keys() or abs(ahead) < SAME_MOUNT or by_reflections:
        return Mount()
    return Mount(Mount.x + ahead) if is_a_mount else Mount()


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
