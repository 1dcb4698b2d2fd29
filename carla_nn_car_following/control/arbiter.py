"""The law, the set speed, the limits and the supervisor each propose a pedal. The lowest wins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..config import Params
from ..perception.tracks import Tracks
from ..signals import Array, Lead, Situation
from . import comfort, limits
from .laws.classic import set_speed_cap
from .laws.law import Law
from .obstacles import needed_decel, safe_accel
from .pedals import PedalLoop
from .supervisor import Supervisor

COMFORT_LIMITS = (*limits.CEILINGS, "jerk-limit", "opening-gap", "beside")
SOURCES = ("law", "set-speed", "supervisor", *COMFORT_LIMITS, "driver")
LAW, SET_SPEED, SUPERVISOR, FIRST_LIMIT = range(4)
JERK_LIMIT, OPENING_GAP, STILL_BESIDE, DRIVER = range(FIRST_LIMIT + len(limits.CEILINGS), len(SOURCES))


@dataclass(frozen=True)
class Arbitration:
    pedal: Array
    source: Array  # index into SOURCES
    reason: Array  # index into supervisor.REASONS, whichever proposal won
    excess: Array  # how far a net's inputs lay outside its trained range
    needed: Array  # m/s² of deceleration that the road ahead calls for
    fault: Array  # the law or the set speed gave no number


class Arbiter:
    def __init__(self, law: Law, supervised: bool, pedals: PedalLoop, params: Params, episodes: int) -> None:
        self._law, self._pedals, self._params = law, pedals, params
        self._supervisor = Supervisor(params, episodes) if supervised else None
        self._ceilings = limits.Ceilings(params, episodes)
        self._jerk_limit = comfort.JerkLimit(params.dt, episodes)
        self._smooths = supervised or getattr(law, "jerk_limited", False)

    def restart(self, rows: Array) -> None:
        self._ceilings.stopping[rows] = False
        self._jerk_limit.restart(rows)
        if self._supervisor:
            self._supervisor.restart(rows)

    def __call__(
        self,
        situation: Situation,
        further: Sequence[Lead],
        tracks: Tracks | None,
        excess: Array,
        ready: Array,
    ) -> Arbitration:
        """`further` are vehicles beyond the lead. Until perception is `ready`, the car holds its speed."""
        speed, pedals = situation.speed, self._pedals
        proposals, excess = self._proposals(situation, further, excess)
        broken = ~np.isfinite(proposals)
        proposals[broken] = 1.0 if self._supervisor else 0.0  # the supervisor will brake; without it, coast
        proposals, fault = np.minimum(np.maximum(proposals, -1.0), 1.0), np.logical_or.reduce(broken)
        if not ready.all():
            proposals[:-1] = np.where(ready, proposals[:-1], pedals.pedal(0.0))
        fields = zip(*(vars(each).values() for each in (situation.lead, *further)), strict=True)
        leads = Lead(*map(np.array, fields))  # (L, B)
        needs, laws_pedal = needed_decel(leads, speed), proposals[:-1].min(axis=0)
        needed, reason = needs.max(axis=0), np.zeros(len(speed), dtype=int)
        if not self._smooths:
            return Arbitration(
                *_lower(laws_pedal, LAW, proposals[-1], SET_SPEED), reason, excess, needed, fault
            )

        # Floors on the acceleration: one behind each vehicle, and one for slowing to the set speed.
        safe, floors = safe_accel(leads, speed), np.full(proposals.shape, -limits.GENTLE_DECEL)
        floors[:-1], why = -np.inf, np.full(len(speed), OPENING_GAP)
        if self._supervisor and tracks:
            floors[:-1] = np.minimum(limits.opening_gap_floor(leads, speed), safe)
            if np.count_nonzero(beside := limits.still_beside(leads, speed, tracks)):
                easing = np.where(beside, -limits.BESIDE_DECEL - comfort.urgency(needs), -np.inf)
                floors[:-1], safe = np.maximum(floors[:-1], easing), np.maximum(safe, easing)
                why[beside.any(axis=0)] = STILL_BESIDE
        raised = np.maximum(proposals, pedals.pedal(floors))
        pedal = raised[:-1].min(axis=0)
        pedal, source = _lower(pedal, np.where(pedal > laws_pedal, why, LAW), raised[-1], SET_SPEED)
        if self._supervisor and tracks:
            pedal = limits.smoothed(pedal, pedals.last, self._params.dt)
            ceilings = self._ceilings(tracks, speed, situation.goal, pedals.accel(pedals.last))
            lowest = pedals.pedal(ceilings.min(axis=0))
            if np.count_nonzero(lowest < pedal):
                pedal, source = _lower(pedal, source, lowest, FIRST_LIMIT + ceilings.argmin(axis=0))
            needed = np.maximum(needed, -ceilings[limits.BEND])
        floor = pedals.pedal(np.minimum(self._jerk_limit(speed, situation.accel, needed), safe.min(axis=0)))
        pedal, source = np.fmax(pedal, floor), np.where(floor > pedal, JERK_LIMIT, source)
        if self._supervisor and tracks:
            limit, reason = self._supervisor.limit(tracks, speed, self._ceilings.stopping, fault, excess)
            if np.count_nonzero(acts := np.isfinite(limit)):
                highest = np.where(acts, pedals.pedal(np.minimum(limit, 0.0)), np.inf)
                pedal, source = _lower(pedal, source, highest, SUPERVISOR)
        return Arbitration(pedal, source, reason, excess, needed, fault)

    def _proposals(self, situation: Situation, further: Sequence[Lead], excess: Array) -> tuple[Array, Array]:
        """Pedals for the lead, each further vehicle and the set speed. Also `excess`, with the law's own."""
        answers = [self._law.propose(situation)]
        excess = np.maximum(excess, getattr(self._law, "excess", 0.0))
        answers += [self._law.propose(replace(situation, lead=lead)) for lead in further]
        asked = map(self._pedals.pedal, answers) if self._law.output == "accel" else answers
        cap = set_speed_cap(self._params, self._pedals.map, situation.goal.v_set, situation.speed)
        proposals = np.array([*asked, cap], dtype=float)
        for row, lead in enumerate(further, 1):
            proposals[row, ~lead.present] = 1.0
        return proposals, excess


def _lower(pedal: Array, source: Array | int, other: Array, its_source: Array | int) -> tuple[Array, Array]:
    wins = other < pedal
    return np.where(wins, other, pedal), np.where(wins, its_source, source)
