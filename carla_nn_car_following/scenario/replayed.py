"""Scenarios in which the lead replays a recording."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..config import MAX_SPEED, Params
from ..signals import GAP_OFFSET
from ..support.errors import InputError
from .lead_trace import LeadTrace, recordings_of
from .model import Actor, Ego, RealFollower, Scenario, SpeedProfile
from .recordings.names import quoted

# The real follower's set speed is not known. Ours is so high that it does not hold the ego back.
LEAST_SET_SPEED, SPARE_SPEED = 120 / 3.6, 5.0  # m/s; m/s over the lead's highest speed
MIN_SECONDS = 1.0  # of a follower's drive
MAX_JUMP = 10.0  # m in one second. The part of the clearance's change that the speeds do not explain.

log = logging.getLogger(__name__)


def replay_scenario(trace: LeadTrace, params: Params) -> Scenario:
    """The ego starts in steady following, at its own desired gap."""
    speed, real = float(trace.speed[0]), trace.follower
    clearance = params.d0 + params.headway * speed - GAP_OFFSET
    return Scenario(
        trace.name,
        duration=float(trace.t[-1]),
        ego=Ego(speed, set_speed=min(float(trace.speed.max()) + max(params.v_set_margin, 0.5), MAX_SPEED)),
        vehicles=(Actor(clearance, speed, profile=SpeedProfile(trace.t, trace.speed)),),
        real_follower=RealFollower(real.name, trace.t, real.speed, real.clearance) if real else None,
    )


@dataclass(frozen=True, eq=False)
class Pair:
    """A real follower and the car ahead of it."""

    name: str
    recording: str  # the file
    driver: str  # "ACC", "human" or "unknown"
    lead: SpeedProfile
    follower: RealFollower  # on the same times; its first sample is complete

    @property
    def scenario(self) -> Scenario:
        """The ego starts in the follower's state."""
        lead, real = self.lead, self.follower
        set_speed = max(LEAST_SET_SPEED, max(lead.speed.max(), real.speed[0]) + SPARE_SPEED)
        return Scenario(
            self.name,
            duration=float(lead.t[-1]),
            ego=Ego(float(real.speed[0]), min(float(set_speed), MAX_SPEED)),
            vehicles=(Actor(float(real.clearance[0]), float(lead.speed[0]), profile=lead),),
            real_follower=real,
        )


def read_pairs(source: str, params: Params, notes: list[str], left_out: dict[str, str]) -> list[Pair]:
    """Every real follower in a file or below a folder, or those that `params.follower` names."""
    recordings = recordings_of(Path(source), params, notes, left_out)
    refused: dict[str, str] = {}
    pairs = [pair for path, trace in recordings.items() for pair in _pairs_in(path, trace, refused)]
    left_out.update(refused)
    if refused and not pairs:
        name, reason = next(iter(refused.items()))
        raise InputError(f"no follower can be played. The first is in {name}: {reason}")
    if not pairs:
        raise InputError(
            f"no recording in {source} has a real follower. It needs NGSIM's, OpenACC's or Ultra-AV's "
            "columns, or columns such as time_s, lead_speed_mps, ego_speed_mps and clearance_m. "
            "A column named gap is not used, since it may include a car's length."
        )
    if alone := [trace.name for trace in recordings.values() if not trace.followers]:
        notes.append(f"These recordings have no follower: {quoted(alone)}.")
    chosen = [pair for pair in pairs if params.follower.lower() in pair.follower.name.lower()]
    if not chosen:
        names = quoted(sorted({pair.follower.name for pair in pairs}))
        raise InputError(f"no follower has {params.follower[:60]!r} in its name. {source} has {names}.")
    return chosen


def _pairs_in(path: str, trace: LeadTrace, left_out: dict[str, str]) -> Iterator[Pair]:
    """Each pair runs from its first complete row to its last. Holes in the lead's speed are bridged."""
    aheads = [trace.speed, *(car.speed for car in trace.followers)]
    for place, (ahead, car) in enumerate(zip(aheads, trace.followers, strict=False), 1):
        name = f"{trace.name} follower {place} {car.name}" if len(trace.followers) > 1 else trace.name
        known = ~np.isnan(ahead)
        complete = np.flatnonzero(known & ~np.isnan(car.speed) & (car.clearance > 0))
        if not len(complete) or trace.t[complete[-1]] - trace.t[complete[0]] < MIN_SECONDS:
            left_out[name] = f"under {MIN_SECONDS:g} s of it have both speeds and a clearance above zero."
            continue
        if column := car.wrong_unit(trace.t, ahead):
            left_out[name] = (
                f"the clearance and the speeds agree only with another unit for {column}. "
                "State the right unit in the header."
            )
            continue
        if (jump := car.mismatches(trace.t, ahead).max()) > MAX_JUMP:
            log.warning("%s: the clearance jumps by %.0f m. Another car may have come between.", name, jump)
        rows = slice(complete[0], complete[-1] + 1)
        t = trace.t[rows] - trace.t[complete[0]]
        lead = SpeedProfile(t, np.interp(trace.t[rows], trace.t[known], ahead[known]))
        yield Pair(
            name, path, car.driver, lead, RealFollower(car.name, t, car.speed[rows], car.clearance[rows])
        )
