"""The figures of a run. Ticks are digested in blocks, so memory does not grow with its length."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..control import comfort
from ..control.supervisor import REASONS
from ..episode import Tick
from ..radar import radar_of
from ..recording import Trace, signals_of, since_lead_changed, stacked, ticks_since
from ..scenario.case import Case
from ..signals import GAP_OFFSET, Array

MOVING = 0.1  # m/s
SMOOTHING = 0.5  # s over which acceleration and jerk are taken
SETTLING = 0.5  # s after a change of lead in which estimates are not judged
PHANTOM_DECEL, CAUSE_MEMORY = 2.0, 2.0  # m/s²; s for which a cause excuses braking
_BLOCK, _HISTORY = 200, 4.0  # ticks digested at once; s of the past that the formulas look back on

METRICS = {
    "mean_abs_gap_error": "m from the controller's own desired gap, over ticks with a lead",
    "min_gap": "m",
    "min_ttc": "s, gap over closing speed",
    "mean_v_ego": "m/s",
    "collision": "two bodies touched, which ended the run",
    "impact_speed": "m/s between the two bodies; 0 without a collision",
    "min_clearance": "m",
    "min_ttc_bumper": "s, clearance over closing speed",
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
    "phantom_brakings": "brakings over 2 m/s² with no cause in the last 2 s: no lead that is closing, "
    "braking or inside the desired gap, nothing in the lane under 6 s away (one that brakes hard counts as "
    "standing), no speeding, no scripted fault",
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
}


class Metrics:
    """An observer of a batch; `results` gives each episode's figures, with None for "has no meaning"."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases, self._dt = cases, cases[0].params.dt
        self._reach = radar_of(cases[0].params).reach
        self._ticks: list[dict[str, Array]] = []
        self._digested = 0  # of `_ticks`: they are kept only to look back on
        self._totals: dict[str, _Total] = {}
        self._estimates = False

    def __call__(self, tick: Tick) -> None:
        self._ticks.append(signals_of(tick))
        self._estimates = tick.decision.estimate is not None
        if len(self._ticks) - self._digested == _BLOCK:
            self._digest()

    def results(self) -> list[dict[str, Any]]:
        if len(self._ticks) > self._digested:
            self._digest()
        columns = {name: total.value().tolist() for name, total in self._totals.items()}
        results = []
        for row in range(len(self._cases)):
            result = {
                name: columns[name][row] if np.isfinite(columns[name][row]) else None for name in METRICS
            }
            result |= {
                "collision": bool(result["collision"]),
                "phantom_brakings": int(columns["phantom_brakings"][row]),
            }
            result["interventions"] = {
                why: int(columns[why][row]) for why in REASONS[1:] if columns[why][row]
            }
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
        clearance, closing = gap - GAP_OFFSET, _where(signals["v_rel_true"] < -1e-3, -signals["v_rel_true"])
        yield "mean_abs_gap_error", "mean", np.abs(gap - signals["gap_desired"])
        yield "final_gap_error", "last", gap - signals["gap_desired"]
        yield "min_gap", "min", gap
        yield "min_clearance", "min", clearance
        yield "final_clearance", "last", clearance
        yield "min_clearance_at_rest", "min", _where(speed < MOVING, clearance)
        yield "min_ttc", "min", gap / closing
        yield "min_ttc_bumper", "min", clearance / closing
        yield "collision", "max", signals["collision"]
        yield "impact_speed", "max", signals["impact_speed"]
        hesitates = (signals["v_rel_true"] > 0) & (signals["a_ego"] < 1e-3)
        yield "max_hesitation", "max", np.minimum(ticks_since(~hesitates) * self._dt, _HISTORY)
        yield "min_v_lead", "min", signals["v_lead"]
        yield "std_v_lead", "std", signals["v_lead"]

    def _ride(self, signals: Trace) -> Iterator[tuple[str, str, Array]]:
        speed = signals["v_ego"]
        accel = self._rate(speed, SMOOTHING)
        for name, reduction in (("mean", "mean"), ("final", "last"), ("min", "min"), ("std", "std")):
            yield f"{name}_v_ego", reduction, speed
        yield "max_decel", "max", np.fmax(-accel, 0.0)
        yield "rms_accel", "rms", accel
        yield "rms_jerk", "rms", self._rate(accel, SMOOTHING)
        yield "max_brake", "max", signals["brake"]
        yield "max_lane_offset", "max", np.abs(signals["lane_offset"])
        yield "distance", "sum", speed * self._dt
        yield "duration", "last", signals["t"] + self._dt
        uncomfortable = (
            (-self._rate(speed, comfort.DECEL_WINDOW) > comfort.max_decel(speed))
            | (self._rate(speed, comfort.ACCEL_WINDOW) > comfort.max_accel(speed))
            | (-self._rate(accel, comfort.JERK_WINDOW) > comfort.max_negative_jerk(speed))
        )
        yield "comfort_share", "mean", ~uncomfortable
        braking = accel < -PHANTOM_DECEL
        starts = braking & ~np.vstack([braking[:1], braking[:-1]])
        cause = self._cause_to_brake(signals)
        excused = np.maximum.accumulate(cause, axis=0) & (ticks_since(cause) * self._dt <= CAUSE_MEMORY)
        yield "phantom_brakings", "sum", starts & ~excused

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

    def _cause_to_brake(self, signals: Trace) -> Array:
        cause = (signals["v_rel_true"] < -0.5) | (signals["a_lead"] < -0.5)
        cause |= (signals["gap_true"] < signals["gap_desired"]) | signals["hazard"]
        cause |= signals["v_ego"] > signals["v_set"] + 0.5
        t = signals["t"][:, 0]
        for row, case in enumerate(self._cases):
            for fault in case.scenario.faults:
                cause[:, row] |= (t >= fault.at) & (t < fault.at + fault.over) & (fault.type != "misaligned")
        return cause

    def _rate(self, values: Array, window: float) -> Array:
        """The change over the last `window` seconds, for each second."""
        ticks = round(window / self._dt)
        rate = np.full(values.shape, np.nan)
        rate[ticks:] = (values[ticks:] - values[:-ticks]) / (ticks * self._dt)
        return rate


def _where(counts: Array, values: Array) -> Array:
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
        values = _where(active, values)
        if self._reduction == "last":
            last = values[active.sum(axis=0) - 1, np.arange(values.shape[1])]
            self._kept = np.where(active[0], last, self._kept)
        elif self._reduction in ("min", "max"):
            extreme = np.fmin if self._reduction == "min" else np.fmax
            self._kept = extreme(self._kept, extreme.reduce(values, axis=0))
        else:
            counted = values == values
            values = np.where(counted, values, 0.0)
            self._count += counted.sum(axis=0)
            self._sum += values.sum(axis=0)
            self._squares += (values * values).sum(axis=0)

    def value(self) -> Array:
        count = _where(self._count > 0, self._count)
        mean, mean_square = self._sum / count, self._squares / count
        spread = np.sqrt(np.maximum(mean_square - mean**2, 0.0))
        derived = {"sum": self._sum, "mean": mean, "rms": np.sqrt(mean_square), "std": spread}
        return derived.get(self._reduction, self._kept)
