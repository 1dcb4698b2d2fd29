"""The figures of a run. Ticks are digested in blocks, so memory does not grow with its length."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..car.radar import radar_of
from ..control import comfort
from ..control.arbiter import LIMITS, SOURCES
from ..control.pedals import snaps_to_rest
from ..control.supervisor import REASONS
from ..driving.episode import Tick
from ..driving.recording import Trace, signals_of, since_lead_changed, stacked, ticks_since
from ..scenario.case import Case
from ..signals import GAP_OFFSET, Array
from .causes import Causes
from .completion import Completion
from .lead_choice import LeadChoice
from .pace import Pace

MOVING = 0.1  # m/s
SMOOTHING = 0.5  # s over which acceleration and jerk are taken
SETTLING = 0.5  # s after a change of lead in which estimates are not judged
PHANTOM_DECEL, CAUSE_MEMORY = 2.0, 2.0  # m/s²; s for which a cause excuses braking
_BLOCK, _HISTORY = 200, 4.0  # ticks digested at once; s of the past that the formulas look back on

METRICS = {
    "mean_abs_gap_error": "m from the controller's own desired gap, over ticks with a lead",
    "min_gap": "m, to the nearest vehicle in line with the ego; one that passes beside it does not count",
    "min_ttc": "s, that gap over the closing speed",
    "mean_v_ego": "m/s",
    "collision": "two bodies touched, which ended the run",
    "impact_speed": "m/s between the two bodies; 0 without a collision",
    "min_clearance": "m, bumper to bumper, to the nearest vehicle in line with the ego",
    "min_ttc_bumper": "s, that clearance over the closing speed",
    "final_v_ego": "m/s",
    "max_decel": "m/s², from the change of speed over 0.5 s",
    "rms_accel": "m/s², likewise",
    "rms_jerk": "m/s³, from the change of that acceleration over 0.5 s",
    "gap_rmse": "m, estimate against truth with a lead in radar range, apart from 0.5 s after it changes",
    "v_rel_rmse": "m/s, likewise",
    "lead_missed_share": "of those ticks, with no estimate",
    "supervisor_share": "of ticks in which the supervisor lowered the pedal of a moving car",
    "clipped_share": "of ticks in which a net's input was clipped to its trained range",
    "comfort_share": "of ticks within the limits after ISO 15622",
    "phantom_brakings": "brakings over 2 m/s² with no cause in the last 2 s. A cause is a bend, speeding, "
    "the driver, a scripted fault, or something that would meet us and is inside the desired gap, "
    "under 6 s away, or the nearest and closing or braking",
    "max_hesitation": "s in a row (counted up to 4) with a faster lead and no acceleration",
    "max_brake": "of the pedal, 0 to 1",
    "min_clearance_at_rest": "m, while the ego stands",
    "final_clearance": "m",
    "final_gap_error": "m beyond the desired gap",
    "min_v_ego": "m/s",
    "min_v_lead": "m/s",
    "std_v_ego": "m/s",
    "std_v_lead": "m/s",
    "max_lane_offset": "m from the middle of the lane",
    "distance": "m driven",
    "duration": "s driven",
    "max_accel": "m/s², from the change of speed over 0.5 s",
    "max_v_ego": "m/s",
    "min_time_gap": "s, clearance over own speed, above 1 m/s",
    "max_lateral_accel": "m/s², speed times the turn over 0.5 s; a run beyond the tyres' grip fails",
    "max_tailgating": "s in a row (counted up to 4) within 1 m/s of the lead's speed, above 3 m/s, at under "
    "half the desired clearance and under 0.8 s",
    "max_staying_behind": "s, the longest time in which the car was too slow for no reason; over 2.5 fails",
    "final_staying_behind": "s for which the car had been too slow when the run ended; over 1 fails",
    "pedal_travel": "the sum of the pedal's changes; from full brake to full throttle is 2",
    "limit_share": "of ticks in which a comfort limit, and not the law, set the pedal of a moving car",
    "takeover_requests": "times that the driver was asked to take over",
    "lead_acquired_late": "s, mean, from a new lead in radar range to an estimate within 3 m or 5 % of it",
    "lead_released_late": "s, mean, for which the estimate stays on a lead that has left the lane",
    "false_leads_per_km": "estimates of something that is not in our lane within 3 s before or after",
}


class Metrics:
    """An observer of a batch; `results` gives each episode's figures, with None for "has no meaning"."""

    def __init__(self, cases: Sequence[Case], uses_radar: bool = True) -> None:
        self._cases, self._dt = cases, cases[0].params.dt
        self._reach = radar_of(cases[0].params).reach
        self._ticks: list[dict[str, Array]] = []
        self._digested = 0  # of `_ticks`: they are kept only to look back on
        self._totals: dict[str, _Total] = {}
        self._estimates = False
        self._pace, self.completion = Pace(cases, uses_radar), Completion(cases)
        self._causes, self._choice = Causes(cases), LeadChoice(len(cases), self._dt, self._reach)

    def __call__(self, tick: Tick) -> None:
        self._ticks.append(signals_of(tick) | {"cause": self._causes(tick)})
        self._pace(tick)
        self.completion.add(tick, self._causes.meets)
        if estimate := tick.decision.estimate:
            self._estimates = True
            self._choice.add(tick.t, tick.truth, estimate, tick.active)
        if len(self._ticks) - self._digested == _BLOCK:
            self._digest()

    def results(self) -> list[dict[str, Any]]:
        if len(self._ticks) > self._digested:
            self._digest()
        columns = {name: total.value().tolist() for name, total in self._totals.items()}
        for name, values in self._choice.figures(self._totals["distance"].value()).items():
            columns[name] = _where(self._estimates, values).tolist()
        columns["max_staying_behind"] = self._pace.longest.tolist()
        columns["final_staying_behind"] = self._pace.latest.tolist()
        results = []
        for row in range(len(self._cases)):
            result = {
                name: columns[name][row] if math.isfinite(columns[name][row]) else None for name in METRICS
            }
            result["collision"] = bool(result["collision"])
            result |= {name: int(columns[name][row]) for name in ("phantom_brakings", "takeover_requests")}
            result["interventions"] = {
                why: int(columns[why][row]) for why in REASONS[1:] if columns[why][row]
            }
            result["limit_shares"] = {name: columns[name][row] for name in LIMITS if columns[name][row]}
            results.append(result)
        return results

    def _digest(self) -> None:
        signals, new = stacked(self._ticks), slice(self._digested, None)
        with np.errstate(divide="ignore", invalid="ignore"):
            for name, reduction, values in (
                *self._following(signals),
                *self._ride(signals),
                *self._judgement(signals),
            ):
                self._totals.setdefault(name, _Total(reduction)).add(values[new], signals["active"][new])
        self._ticks = self._ticks[-round(_HISTORY / self._dt) :]
        self._digested = len(self._ticks)

    # Each of these yields (name, reduction, values). NaN marks a tick that does not count.

    def _following(self, signals: Trace) -> Iterator[tuple[str, str, Array]]:
        gap, speed = signals["gap_true"], signals["v_ego"]
        clearance = gap - GAP_OFFSET
        yield "mean_abs_gap_error", "mean", np.abs(gap - signals["gap_desired"])
        yield "final_gap_error", "last", gap - signals["gap_desired"]
        yield "final_clearance", "last", clearance
        in_line, closing = signals["clearance_in_line"], -signals["v_rel_in_line"]
        closing = _where(closing > 1e-3, closing)
        yield "min_gap", "min", in_line + GAP_OFFSET
        yield "min_clearance", "min", in_line
        yield "min_clearance_at_rest", "min", _where(speed < MOVING, in_line)
        yield "min_ttc", "min", (in_line + GAP_OFFSET) / closing
        yield "min_ttc_bumper", "min", in_line / closing
        yield "min_time_gap", "min", _where(speed > 1.0, in_line / speed)
        yield "collision", "max", signals["collision"]
        yield "impact_speed", "max", signals["impact_speed"]
        hesitates = (signals["v_rel_true"] > 0) & (signals["a_ego"] < 1e-3)
        yield "max_hesitation", "max", np.minimum(ticks_since(~hesitates) * self._dt, _HISTORY)
        too_near = clearance < np.minimum((signals["gap_desired"] - GAP_OFFSET) / 2, 0.8 * speed)
        tailgates = too_near & (np.abs(signals["v_rel_true"]) < 1.0) & (speed > 3.0)
        yield "max_tailgating", "max", np.minimum(ticks_since(~tailgates) * self._dt, _HISTORY)
        yield "min_v_lead", "min", signals["v_lead"]
        yield "std_v_lead", "std", signals["v_lead"]

    def _ride(self, signals: Trace) -> Iterator[tuple[str, str, Array]]:
        speed = signals["v_ego"]
        accel = self._accel(signals, SMOOTHING)
        for reduction in ("mean", "min", "max", "std"):
            yield f"{reduction}_v_ego", reduction, speed
        yield "final_v_ego", "last", speed
        yield "max_accel", "max", np.fmax(accel, 0.0)
        turning, whole_turn = self._rate(signals["yaw"], SMOOTHING), 2 * np.pi / self._span(SMOOTHING)
        sideways = (turning - np.rint(turning / whole_turn) * whole_turn) * (speed - accel * SMOOTHING / 2)
        yield "max_lateral_accel", "max", np.fmax(np.abs(sideways), 0.0)
        yield "pedal_travel", "sum", np.abs(self._rate(signals["pedal"], self._dt)) * self._dt
        yield "max_decel", "max", np.fmax(-accel, 0.0)
        yield "rms_accel", "rms", accel
        yield "rms_jerk", "rms", self._rate(accel, SMOOTHING)
        yield "max_brake", "max", signals["brake"]
        yield "max_lane_offset", "max", np.abs(signals["lane_offset"])
        yield "distance", "sum", speed * self._dt
        yield "duration", "last", signals["t"] + self._dt
        uncomfortable = (
            (-self._accel(signals, comfort.DECEL_WINDOW) > comfort.max_decel(speed))
            | (self._accel(signals, comfort.ACCEL_WINDOW) > comfort.max_accel(speed))
            | (-self._rate(accel, comfort.JERK_WINDOW) > comfort.max_negative_jerk(speed))
        )
        yield "comfort_share", "mean", ~uncomfortable
        cause = signals["cause"]
        excused = np.maximum.accumulate(cause, axis=0) & (ticks_since(cause) * self._dt <= CAUSE_MEMORY)
        yield "phantom_brakings", "sum", _onsets(accel < -PHANTOM_DECEL) & ~excused

    def _judgement(self, signals: Trace) -> Iterator[tuple[str, str, Array]]:
        settled = since_lead_changed(signals) >= round(SETTLING / self._dt)
        judged = settled & (signals["gap_true"] - GAP_OFFSET < self._reach) & self._estimates
        yield "gap_rmse", "rms", _where(judged, signals["gap_est"] - signals["gap_true"])
        yield "v_rel_rmse", "rms", _where(judged, signals["v_rel_est"] - signals["v_rel_true"])
        yield "lead_missed_share", "mean", _where(judged, ~signals["estimated"])
        yield "clipped_share", "mean", signals["clipped"]
        yield "supervisor_share", "mean", (signals["reason"] > 0) & (signals["v_ego"] >= MOVING)
        for index, reason in enumerate(REASONS[1:], 1):
            yield reason, "sum", signals["reason"] == index
        limited = [
            (signals["source"] == SOURCES.index(name)) & (signals["v_ego"] >= MOVING) for name in LIMITS
        ]
        yield from ((name, "mean", ticks) for name, ticks in zip(LIMITS, limited, strict=True))
        yield "limit_share", "mean", np.any(limited, axis=0)
        yield "takeover_requests", "sum", _onsets(signals["takeover"] > 0)

    def _accel(self, signals: Trace, window: float) -> Array:
        """Over the last `window` seconds. In CARLA, none for a window in which the car snaps to rest."""
        accel = self._rate(signals["v_ego"], window)
        if not self._cases[0].params.uses_carla:
            return accel
        snaps = snaps_to_rest(signals["v_ego"], self._rate(signals["v_ego"], self._dt))
        snaps[1:] |= snaps[:-1].copy()  # its last tick may be too short to show
        return _where(self._rate(np.cumsum(snaps, axis=0), window) == 0, accel)

    def _rate(self, values: Array, window: float) -> Array:
        """The change over the last `window` seconds, for each second."""
        ticks = round(window / self._dt)
        rate = np.empty(values.shape)
        rate[:ticks] = np.nan
        np.subtract(values[ticks:], values[:-ticks], out=rate[ticks:])
        rate /= self._span(window)
        return rate

    def _span(self, window: float) -> float:
        """The window in whole ticks, in s."""
        return round(window / self._dt) * self._dt


def _onsets(happens: Array) -> Array:
    onsets = happens.copy()
    onsets[1:] &= ~happens[:-1]
    return onsets


def _where(counts: Array | bool, values: Array) -> Array:
    return np.where(counts, values, np.nan)


class _Total:
    """One reduction over time, carried from block to block."""

    def __init__(self, reduction: str) -> None:
        self._reduction = reduction
        self._kept: Any = np.nan
        self._count: Any = 0
        self._sum: Any = 0.0
        self._squares: Any = 0.0

    def add(self, values: Array, active: Array) -> None:
        if values.dtype == bool and self._reduction in ("sum", "mean"):
            self._count += np.add.reduce(active, dtype=np.int32)
            self._sum += np.add.reduce(values & active, dtype=np.int32)
            return
        values = values if active[-1].all() else _where(active, values)
        if self._reduction == "last":
            last = values[active.sum(axis=0) - 1, np.arange(values.shape[1])]
            self._kept = np.where(active[0], last, self._kept)
        elif self._reduction in ("min", "max"):
            extreme = np.fmin if self._reduction == "min" else np.fmax
            self._kept = extreme(self._kept, extreme.reduce(values, axis=0))
        else:
            counted = values == values
            values = values if counted.all() else np.where(counted, values, 0.0)
            self._count += np.add.reduce(counted, dtype=np.int32)
            self._sum += values.sum(axis=0)
            if self._reduction in ("rms", "std"):
                self._squares += (values * values).sum(axis=0)

    def value(self) -> Array:
        count = _where(self._count > 0, self._count)
        mean, mean_square = self._sum / count, self._squares / count
        spread = np.sqrt(np.maximum(mean_square - mean**2, 0.0))
        derived = {"sum": self._sum, "mean": mean, "rms": np.sqrt(mean_square), "std": spread}
        return derived.get(self._reduction, self._kept)
