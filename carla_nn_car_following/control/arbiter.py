"""From proposals to a pedal: the lowest acceleration wins, one comfort clip follows, then the supervisor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..config import Params
from ..perception.tracks import Tracks
from ..signals import Array, Lead, Situation
from .belief import assess
from .comfort import ComfortClip, cruise_accel
from .laws.classic import set_speed_cap
from .laws.law import Law
from .limits import RoadLimits, smoothed
from .pedals import PedalLoop
from .stopping import StoppingModel
from .supervisor import Supervisor

COMFORT_LIMITS = ("bend", "lead-unseen", "stop", "caution", "accel-limit", "braking-limit", "jerk-limit")
SOURCES = ("law", "set-speed", *COMFORT_LIMITS, "supervisor", "driver")  # the proposals come first
ACCEL_LIMIT, BRAKING_LIMIT, JERK_LIMIT, SUPERVISOR, DRIVER = range(SOURCES.index("accel-limit"), len(SOURCES))


@dataclass(frozen=True)
class Arbitration:
    pedal: Array
    source: Array  # index into SOURCES
    reason: Array  # index into supervisor.REASONS, whichever proposal won
    excess: Array  # how far a net's inputs lay outside its trained range
    needed: Array  # m/s² of deceleration that the road ahead calls for
    fault: Array  # the law or the set speed gave no number


class Arbiter:
    def __init__(
        self, law: Law, supervised: bool, on_radar: bool, pedals: PedalLoop, params: Params, episodes: int
    ) -> None:
        self._law, self._supervised, self._on_radar = law, supervised, on_radar
        self._pedals, self._params, self._stopping = pedals, params, StoppingModel(params)
        self._limits, self._clip = RoadLimits(params, episodes), ComfortClip(params.dt, episodes)
        self._supervisor = Supervisor(self._stopping.available, episodes)

    def restart(self, rows: Array) -> None:
        for part in (self._limits, self._clip, self._supervisor):
            part.restart(rows)

    def __call__(
        self, now: Situation, further: Sequence[Lead], tracks: Tracks | None, excess: Array, ready: Array
    ) -> Arbitration:
        """`further` are vehicles beyond the lead. Until perception is `ready`, the car holds its speed."""
        pedals, speed, reason = self._pedals, now.speed, np.zeros(len(ready), dtype=int)
        asked, excess = self._ask_law(now, further, excess)
        wanted = np.array(
            [asked, set_speed_cap(self._params, pedals.map, now.goal.v_set, speed)], dtype=float
        )
        broken = ~np.isfinite(wanted)
        wanted[broken] = 1.0 if self._supervised else 0.0  # the supervisor will brake; without it, coast
        wanted, fault = np.minimum(np.maximum(wanted, -1.0), 1.0), broken[0] | broken[1]
        if not ready.all():
            wanted[0] = np.where(ready, wanted[0], pedals.pedal(0.0))
        # A law that has no supervisor, or that sees the truth, is trusted fully.
        needs = np.zeros((2, len(speed)))
        for lead in () if self._supervised and self._on_radar else (now.lead, *further):
            need = self._stopping.needed(lead.clearance, speed, speed + lead.v_rel, lead.accel)
            needs = np.maximum(needs, need * lead.present)
        if not (self._supervised or getattr(self._law, "jerk_limited", False)):
            return Arbitration(
                np.minimum(*wanted), (wanted[1] < wanted[0]) * 1, reason, excess, needs[0], fault
            )

        following, capped = pedals.accel(wanted)
        proposals, last = [following, cruise_accel(now, capped)], pedals.accel(pedals.last)
        if supervised := tracks if self._supervised else None:
            threat, limits = (
                assess(supervised, speed, self._stopping),
                self._limits(supervised, speed, now.goal),
            )
            proposals = [smoothed(following, last, self._params.dt), proposals[1], *limits, threat.caution]
            needs = np.maximum(np.maximum(needs, (threat.needed, threat.prudent)), -limits.min(axis=0))
        accel, source = np.min(proposals, axis=0), np.argmin(proposals, axis=0)

        highest, for_braking, for_jerk = self._clip(now, last, needs[1])
        for_braking = np.minimum(for_braking, threat.caution) if supervised else -np.inf
        lowest = np.fmax(for_braking, for_jerk)
        source[accel > highest] = ACCEL_LIMIT
        source = np.where(accel < lowest, np.where(for_braking > for_jerk, BRAKING_LIMIT, JERK_LIMIT), source)
        accel = np.fmax(np.minimum(accel, highest), lowest)

        if supervised:
            limit, reason = self._supervisor(supervised, threat, speed, self._limits.stopping, fault, excess)
            accel, source = np.minimum(accel, limit), np.where(limit < accel, SUPERVISOR, source)
        return Arbitration(pedals.pedal(accel), source, reason, excess, needs[0], fault)

    def _ask_law(self, now: Situation, further: Sequence[Lead], excess: Array) -> tuple[Array, Array]:
        """The law's lowest answer for any vehicle, as a pedal. Also `excess`, with the law's own."""
        lowest = self._law.propose(now)
        excess = np.maximum(excess, getattr(self._law, "excess", 0.0))
        for lead in further:
            lowest = np.where(
                lead.present, np.minimum(lowest, self._law.propose(replace(now, lead=lead))), lowest
            )
        return self._pedals.pedal(lowest) if self._law.output == "accel" else lowest, excess
