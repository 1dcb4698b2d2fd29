"""From proposals to a pedal: the lowest acceleration wins, one comfort clip follows, then the supervisor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..config import Params
from ..perception.tracks import Tracks
from ..signals import Array, Lead, Situation
from .belief import assess
from .comfort import CLIPS, ComfortClip, cruise_accel
from .laws.classic import set_speed_cap
from .laws.law import Law
from .limits import RoadLimits, smoothed
from .pedals import PedalLoop
from .stopping import StoppingModel
from .supervisor import Supervisor

PROPOSALS = ("law", "set-speed", "bend", "lead-unseen", "stop", "caution")
SOURCES = (*PROPOSALS, *CLIPS, "supervisor", "driver")
COMFORT_LIMITS = SOURCES[2:-2]  # what a result counts in `limit_shares`
SUPERVISOR, DRIVER = SOURCES.index("supervisor"), SOURCES.index("driver")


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
        (of_law, of_set_speed), fault, excess = self._wanted_pedals(now, further, excess, ready)
        # Without a supervisor, or on the truth, the law's own leads decide how hard it may brake.
        leads = () if self._supervised and self._on_radar else (now.lead, *further)
        needed = prudent = np.zeros(len(speed))
        has_clip = self._supervised or getattr(self._law, "jerk_limited", False)
        for lead in leads:
            state = lead.clearance, speed, speed + lead.v_rel
            need = self._stopping.needed(*state, lead.accel)
            needed = np.maximum(needed, need * lead.present)
            if has_clip:
                prudent = np.maximum(prudent, self._stopping.prudent(*state, need) * lead.present)
        if not has_clip:
            source = (of_set_speed < of_law).astype(int)
            return Arbitration(np.minimum(of_law, of_set_speed), source, reason, excess, needed, fault)

        following, capped, last = pedals.accel(np.array([of_law, of_set_speed, pedals.last]))
        proposals, threat = [following, cruise_accel(now, capped)], None
        if self._supervised and tracks:
            threat = assess(tracks, speed, self._stopping, self._supervisor.braking)
            limits = self._limits(tracks, speed, now.goal)
            proposals = [smoothed(following, last, self._params.dt), proposals[1], *limits, threat.caution]
            needed = np.maximum(threat.needed, np.maximum(needed, -limits.min(axis=0)))
            prudent = np.maximum(threat.prudent, np.maximum(prudent, needed))
        accel, source = np.min(proposals, axis=0), np.argmin(proposals, axis=0)

        accel, bound = self._clip(accel, now, last, prudent, threat.caution if threat else -np.inf)
        source = np.where(bound < 0, source, len(PROPOSALS) + bound)

        if threat and tracks:
            limit, reason = self._supervisor(tracks, threat, speed, self._limits.stopping, fault, excess)
            accel, source = np.minimum(accel, limit), np.where(limit < accel, SUPERVISOR, source)
        return Arbitration(pedals.pedal(accel), source, reason, excess, needed, fault)

    def _wanted_pedals(
        self, now: Situation, further: Sequence[Lead], excess: Array, ready: Array
    ) -> tuple[Array, Array, Array]:
        """The pedals of the law and of the set speed; whether one was no number; and the new `excess`."""
        asked, pedals = self._law.propose(now), self._pedals
        excess = np.maximum(excess, getattr(self._law, "excess", 0.0))
        for lead in further:
            answer = self._law.propose(replace(now, lead=lead))
            asked = np.where(lead.present, np.minimum(asked, answer), asked)
        cap = set_speed_cap(self._params, pedals.map, now.goal.v_set, now.speed)
        wanted = np.array([pedals.pedal(asked) if self._law.output == "accel" else asked, cap], dtype=float)
        broken = ~np.isfinite(wanted)
        wanted[broken] = 1.0 if self._supervised else 0.0  # the supervisor will brake; without it, coast
        if not ready.all():
            wanted[0] = np.where(ready, wanted[0], pedals.pedal(0.0))
        return np.minimum(np.maximum(wanted, -1.0), 1.0), broken[0] | broken[1], excess
