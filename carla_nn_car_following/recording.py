"""The signals of a tick by name: what traces, metrics and datasets are made of."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from .control.supervisor import REASONS
from .driver import SOURCES
from .episode import Tick
from .files import write_csv
from .signals import Array

__all__ = ["Trace"]

Trace = dict[str, Array]  # a value for each tick, by name; NaN where there is no lead or no estimate

TRACE_COLUMNS = (
    *("t", "v_ego", "a_ego", "v_lead", "gap_true", "v_rel_true", "gap_est", "v_rel_est"),
    *("throttle", "brake", "steer", "follow_state", "supervisor"),
)


def signals_of(tick: Tick) -> dict[str, Array]:
    """(B,) arrays. They are only gathered here, so that a tick costs little; `stacked` derives the rest."""
    now, truth, decision = tick.observation, tick.truth, tick.decision
    estimate = decision.estimate or truth.lead
    return {
        "t": np.full(len(now.speed), tick.t),
        "active": tick.active,
        "v_ego": now.speed,
        "a_ego": now.accel,
        "lane_offset": -now.lane[:, 0, 1],
        "lead_index": truth.lead_index,
        "gap_true": truth.lead.gap,
        "v_rel_true": truth.lead.v_rel,
        "a_lead": truth.lead.accel,
        "hazard": truth.hazard,
        "collision": truth.collision,
        "impact_speed": truth.impact_speed,
        "estimated": estimate.present & (decision.estimate is not None),
        "gap_est": estimate.gap,
        "v_rel_est": estimate.v_rel,
        "gap_desired": tick.goal.desired_gap(now.speed),
        "v_set": tick.goal.v_set.copy(),
        "pedal": decision.command.pedal,
        "steer": decision.command.steer,
        "follow_state": decision.follow_state,
        "source": decision.source,
        "reason": decision.reason,
        "clipped": decision.clipped,
    }


def stacked(ticks: list[dict[str, Array]]) -> Trace:
    """(T, B) arrays from the `signals_of` T ticks."""
    signals = {name: np.array([tick[name] for tick in ticks]) for name in ticks[0]}
    signals["lead_present"] = signals["lead_index"] >= 0
    for name in ("gap_true", "v_rel_true", "a_lead"):
        signals[name] = np.where(signals["lead_present"], signals[name], np.nan)
    for name in ("gap_est", "v_rel_est"):
        signals[name] = np.where(signals["estimated"], signals[name], np.nan)
    signals["v_lead"] = signals["v_ego"] + signals["v_rel_true"]
    signals["throttle"], signals["brake"] = np.maximum(signals["pedal"], 0), np.maximum(-signals["pedal"], 0)
    signals["supervisor"] = (signals["reason"] > 0).astype(int)
    return signals


def ticks_since(happens: Array) -> Array:
    """Along the first axis, the ticks since a mask was last true; before that, since the start."""
    index = np.arange(len(happens))[:, None]
    return index - np.maximum.accumulate(np.where(happens, index, 0), axis=0)


def since_lead_changed(signals: Trace) -> Array:
    """In ticks. The start counts as a change."""
    return ticks_since(np.diff(signals["lead_index"], axis=0, prepend=-2) != 0)


class TraceRecorder:
    """An observer that keeps every tick."""

    def __init__(self) -> None:
        self.ticks: list[dict[str, Array]] = []

    def __call__(self, tick: Tick) -> None:
        self.ticks.append(signals_of(tick))

    def traces(self) -> list[Trace]:
        """One for each episode, as long as it ran."""
        signals = stacked(self.ticks)
        lengths = signals["active"].sum(axis=0)
        return [{name: values[:n, row] for name, values in signals.items()} for row, n in enumerate(lengths)]


def write_trace(path: Path, trace: Trace) -> None:
    columns = [trace[name].tolist() for name in TRACE_COLUMNS]
    names = [SOURCES[index] for index in trace["source"]], [REASONS[index] for index in trace["reason"]]
    write_csv(path, (*TRACE_COLUMNS, "source", "reason"), zip(*columns, *names, strict=True))
