"""A control net as a following law."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...config import Params
from ...nets.folder import ACCEL_OUTPUTS, command_of
from ...nets.net import NamedNet, Net, fields_of, stacked
from ...signals import STATE_FIELDS, Array, Goal, Lead, Situation
from .law import FREE_ROAD, LawMaker


@dataclass(frozen=True)
class NetMaker(LawMaker):
    net: NamedNet

    def shared(self, makers: Sequence[NetMaker], owners: Array, params: Params) -> NetLaw:
        nets = [maker.net for maker in makers if isinstance(maker.net, Net)]
        return NetLaw(self.net, NetsByRow(nets, owners) if len(makers) > 1 else None)

    @property
    def batch_key(self) -> Hashable:
        """Nets share a batch if they differ only in their numbers."""
        net = self.net
        if not isinstance(net, Net):
            return net.fingerprint
        trained_for = [net.provenance.get(key) for key in ("d0", "headway", "jerk_limited")]
        return repr(net), net.ranges.get("headway"), *trained_for


class NetsByRow:
    """Nets of one shape, each with its own rows of a batch. One matrix product serves them all."""

    def __init__(self, nets: Sequence[Net], owners: Array) -> None:
        order = np.argsort(owners, kind="stable")
        place = np.empty_like(owners)  # of each row, among the rows of its net
        place[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
        self._stack, self._at = stacked(nets), (owners, place)
        self._table = np.zeros((len(nets), place.max() + 1, len(nets[0].inputs)))

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        """The outputs of each row's net, and how far the row lies outside that net's trained range."""
        self._table[self._at] = inputs
        return self._stack(self._table)[self._at], self._stack.excess(self._table)[self._at]


class NetLaw:
    further_leads_on = ("radar",)

    def __init__(self, net: NamedNet, by_row: NetsByRow | None = None) -> None:
        self._net, self._by_row, self._fields = net, by_row, fields_of(net.inputs)
        self.output = "accel" if net.outputs == ACCEL_OUTPUTS else "pedal"
        self.jerk_limited = net.provenance.get("jerk_limited", self.output == "accel")
        self._headways: Any = net.ranges.get("headway", [net.provenance.get("headway")] * 2)
        self.excess: Array | float = 0.0  # of the last inputs over the trained range

    def propose(self, situation: Situation) -> Array:
        """Without a lead, only a net that takes `has_lead` is asked."""
        net, asked = self._net, situation.lead.present | ("has_lead" in self._fields)
        shifted = self._as_trained(situation) if "d0" in net.provenance else situation
        inputs = np.array([STATE_FIELDS[name](shifted) for name in self._fields], dtype=float).T
        if self._by_row:
            outputs, excess = self._by_row(inputs)
            self.excess = excess * asked
        else:
            inputs, self.excess = inputs[asked], np.zeros(len(asked))
            outputs = np.zeros((len(asked), len(net.outputs)))
            outputs[asked], self.excess[asked] = net(inputs), net.excess(inputs)
        return np.where(asked, command_of(net, outputs), FREE_ROAD if self.output == "accel" else 1.0)

    def _as_trained(self, now: Situation) -> Situation:
        """For another d0, or a headway outside the trained range, the gap is shifted. Its error stays."""
        lead, speed = now.lead, now.speed
        headway = np.minimum(np.maximum(now.goal.headway, self._headways[0]), self._headways[1])
        goal = Goal(now.goal.v_set, headway, self._net.provenance["d0"])
        gap = lead.gap + goal.desired_gap(speed) - now.goal.desired_gap(speed)
        return Situation(Lead(lead.present, gap, lead.v_rel, lead.accel), speed, now.accel, goal, {})
