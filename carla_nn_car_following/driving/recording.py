"""The signals of a tick by name: what traces, metrics and datasets are made of."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from ..car.vehicle import EGO_WIDTH
from ..control.arbiter import SOURCES
from ..control.states import REQUESTS, STATES
from ..control.supervisor import REASONS
from ..signals import Ahead, Array
from ..support.files import csv_cell, replacing, write_csv
from .episode import Tick

Trace = dict[str, Array]  # a value for each tick, by name; NaN where there is no lead or no estimate

NAMED_SIGNALS = {"source": SOURCES, "reason": REASONS, "acc_state": STATES, "takeover": REQUESTS}
CSV_COLUMNS = (
    *("t", "v_ego", "a_ego", "v_lead", "gap_true", "v_rel_true", "gap_est", "v_rel_est"),
    *("throttle", "brake", "steer", "follow_state", "supervisor", *NAMED_SIGNALS, "lead_probability"),
)
_BLOCK = 200  # ticks that are stacked at once


def signals_of(tick: Tick) -> dict[str, Array]:
    """(B,) arrays. They are only gathered here, so that a tick costs little; `stacked` derives the rest."""
    now, truth, decision = tick.observation, tick.truth, tick.decision
    estimate = decision.estimate or truth.lead
    assert now.lane is not None  # a tick's observation is the exact one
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
        "yaw": truth.ego.yaw,
        "collision": truth.collision,
        "impact_speed": truth.impact_speed,
        "estimated": estimate.present & (decision.estimate is not None),
        "gap_est": estimate.gap,
        "v_rel_est": estimate.v_rel,
        "gap_desired": tick.goal.desired_gap(now.speed),
        "v_set": tick.goal.v_set.copy(),
        "pedal": decision.command.pedal,
        "source": decision.source,
        "reason": decision.reason,
        "clipped": decision.clipped,
        "takeover": decision.takeover,
    }


def nearest_in_line(ahead: Ahead) -> tuple[Array, Array]:
    """The clearance (or NaN) and v_rel of the nearest vehicle that overlaps the ego's width.

    It may not be the lead, which can be beside us.
    """
    in_line = (np.abs(ahead.lateral) < ahead.half_span + EGO_WIDTH / 2) & np.isfinite(ahead.clearance)
    clearances = np.where(in_line, ahead.clearance, np.nan)
    clearance = np.fmin.reduce(clearances, axis=-1)
    return clearance, np.where(clearances == clearance[..., None], ahead.v_rel, np.inf).min(axis=-1)


def _traced(tick: Tick) -> dict[str, Array]:
    """`signals_of`, and what only a trace needs."""
    probability = np.full(len(tick.active), np.nan)
    if tracks := tick.decision.tracks:  # the highest of the confirmed tracks, or else of all tracks
        counts = tracks.confirmed | ~tracks.has_lead[:, None]
        probability = (tracks.probability * counts).max(axis=1, initial=0.0)
    return signals_of(tick) | {
        "clearance_in_line": nearest_in_line(tick.truth.ahead)[0],
        "steer": tick.decision.command.steer,
        "throttle": tick.decision.command.throttle,
        "brake": tick.decision.command.brake,
        "follow_state": tick.decision.follow_state,
        "supervisor": (tick.decision.reason > 0).astype(int),
        "acc_state": tick.decision.state,
        "lead_probability": probability,
    }


def stacked(ticks: Sequence[dict[str, Array]]) -> Trace:
    """(T, B) arrays from what `signals_of` gave for T ticks."""
    signals = {name: np.array([tick[name] for tick in ticks]) for name in ticks[0]}
    signals["lead_present"] = signals["lead_index"] >= 0
    for name in ("gap_true", "v_rel_true", "a_lead"):
        signals[name][~signals["lead_present"]] = np.nan
    for name in ("gap_est", "v_rel_est"):
        signals[name][~signals["estimated"]] = np.nan
    signals["v_lead"] = signals["v_ego"] + signals["v_rel_true"]
    return signals


def ticks_since(happens: Array) -> Array:
    """Along the first axis, the ticks since a mask was last true; before that, since the start."""
    index = np.arange(len(happens), dtype=np.int32)[:, None]
    return index - np.maximum.accumulate(happens * index, axis=0)


def since_lead_changed(signals: Trace) -> Array:
    """In ticks. The start counts as a change."""
    return ticks_since(np.diff(signals["lead_index"], axis=0, prepend=-2) != 0)


class TraceRecorder:
    """An observer that keeps every tick."""

    def __init__(self) -> None:
        self._blocks: list[Trace] = []
        self._latest: list[dict[str, Array]] = []

    @property
    def ticks(self) -> int:
        return _BLOCK * len(self._blocks) + len(self._latest)

    def __call__(self, tick: Tick) -> None:
        self._latest.append(_traced(tick))
        if len(self._latest) == _BLOCK:
            self._blocks.append(stacked(self._latest))
            self._latest = []

    def traces(self) -> list[Trace]:
        """One for each episode, as long as it ran."""
        blocks = [*self._blocks, stacked(self._latest)] if self._latest else self._blocks
        signals = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        lengths = signals["active"].sum(axis=0)
        return [{name: values[:n, row] for name, values in signals.items()} for row, n in enumerate(lengths)]


def write_trace(path: Path, trace: Trace) -> None:
    write_csv(path, CSV_COLUMNS, _rows(trace))


@contextmanager
def trace_writer(*paths: Path) -> Iterator[Callable[[Tick], None]]:
    """An observer that writes each episode's trace to its path, a few seconds at a time.

    The files get their final names at the end, also if the run fails or is interrupted after its first tick.
    """
    latest: list[dict[str, Array]] = []
    broke_off: BaseException | None = None

    def flush() -> None:
        block = stacked(latest)
        latest.clear()
        for row, scratch in enumerate(scratches):
            own = {name: block[name][block["active"][:, row], row] for name in CSV_COLUMNS}
            with scratch.open("a", newline="", encoding="utf-8") as stream:
                csv.writer(stream, lineterminator="\n").writerows(map(csv_cell, line) for line in _rows(own))

    def observe(tick: Tick) -> None:
        if len(latest) == _BLOCK:
            flush()
        latest.append(_traced(tick))

    with ExitStack() as files:
        scratches = [files.enter_context(replacing(path)) for path in paths]
        for scratch in scratches:
            scratch.write_text(",".join(CSV_COLUMNS) + "\n", newline="")
        try:
            yield observe
        except BaseException as error:
            if isinstance(error, OSError) or not latest:
                raise
            broke_off = error
        flush()
    if broke_off:
        raise broke_off


def trace_columns(trace: Trace) -> Trace:
    """What --trace writes: its columns in their order, with words in place of indices."""
    words = {name: np.take(names, trace[name]) for name, names in NAMED_SIGNALS.items()}
    return {name: words.get(name, trace[name]) for name in CSV_COLUMNS}


def _rows(trace: Trace) -> Iterator[tuple[object, ...]]:
    return zip(*(column.tolist() for column in trace_columns(trace).values()), strict=True)
