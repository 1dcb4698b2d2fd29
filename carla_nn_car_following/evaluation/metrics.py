"""The figures of a run. Ticks are processed in blocks, so memory does not grow with its length."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..car.radar import radar_of
from ..control import comfort
from ..control.arbiter import COMFORT_LIMITS, SOURCES
from ..control.pedals import snaps_to_rest
from ..control.supervisor import REASONS
from ..driving.episode import Tick
from ..driving.recording import Trace, nearest_in_line, signals_of, stacked
from ..scenario.case import Case
from ..signals import GAP_OFFSET, Ahead, Array
from .causes import Causes
from .follower_errors import FollowerErrors
from .meanings import METRICS
from .monitors import (
    Completion,
    LeadSelection,
    StayingBehind,
    cause_to_brake,
    outages,
    traffic_hazard,
    would_meet,
)

AT_REST_BELOW = 0.1  # m/s
SMOOTHING = 0.5  # s over which acceleration and jerk are taken
AFTER_NEW_LEAD = 0.5  # s after a change of lead in which estimates are not judged
PHANTOM_DECEL, CAUSE_MEMORY = 2.0, 2.0  # m/s²; s for which a cause excuses braking
LONGEST_SPELL = 4.0  # s up to which hesitation and tailgating are counted
_BLOCK_TICKS = 40  # ticks that are processed at once: few enough for the cache, and for counts in int8


class Metrics:
    """An observer of a batch; `results` gives each episode's figures, with None for "has no meaning"."""

    def __init__(self, cases: Sequence[Case], uses_radar: bool) -> None:
        self._params, self._dt, self._faults = cases[0].params, cases[0].params.dt, outages(cases)
        self._reach = radar_of(self._params).reach
        self._block: list[tuple[dict[str, Array], Ahead, Any]] = []  # each tick's signals, traffic and lane
        self._past, self._totals = _History(self._dt), _Totals(len(cases))
        self._estimates = False
        self._behind, self._completion = StayingBehind(cases, uses_radar), Completion(cases)
        self.causes, self._followers = Causes(cases), FollowerErrors(cases)
        self._selection = LeadSelection(len(cases), self._dt, self._reach)

    def __call__(self, tick: Tick) -> None:
        signals = signals_of(tick) | {"uneventful": tick.truth.uneventful & tick.active}
        self._block.append((signals, tick.truth.ahead, tick.observation.lane))
        self._behind(tick)
        self.causes(tick)
        if estimate := tick.decision.estimate:
            self._estimates = True
            self._selection.add(tick.t, tick.truth, estimate, tick.active)
        if len(self._block) == _BLOCK_TICKS:
            self._process_block()

    @property
    def completion(self) -> Completion:
        self._process_block()
        return self._completion

    def results(self) -> list[dict[str, Any]]:
        self._process_block()
        value = self._totals.value
        figures = {name: value(name) for name in METRICS} | self._followers.figures()
        figures |= self._selection.figures(figures["distance"]) if self._estimates else {}
        figures |= {"max_staying_behind": self._behind.longest, "final_staying_behind": self._behind.latest}
        columns = {name: np.where(np.isfinite(each), each, np.array(None)) for name, each in figures.items()}
        columns["collision"] = figures["collision"] > 0
        columns |= {name: figures[name].astype(int) for name in ("phantom_brakings", "takeover_requests")}
        results: list[dict[str, Any]] = [
            dict(zip(METRICS, row, strict=True), interventions={}, limit_shares={})
            for row in zip(*(column.tolist() for column in columns.values()), strict=True)
        ]
        for key, names, kind in (
            ("interventions", REASONS[1:], int),
            ("limit_shares", COMFORT_LIMITS, float),
        ):
            for name, values in zip(names, map(value, names), strict=True):
                for row in np.flatnonzero(values > 0):
                    results[row][key][name] = kind(values[row])
        return results

    def _process_block(self) -> None:
        if not self._block:
            return
        each_tick, traffic, lanes = zip(*self._block, strict=True)
        self._block = []
        signals = stacked(each_tick)
        # (T, B, V), with B last in memory, so that reductions over V are fast.
        fields = zip(*(vars(each).values() for each in traffic), strict=True)
        ahead = Ahead(*(np.array([each.T for each in field]).swapaxes(1, 2) for field in fields))
        signals["clearance_in_line"], signals["v_rel_in_line"] = nearest_in_line(ahead)
        if (ended := ~signals["active"]).any():
            for values in signals.values():
                if values.dtype.kind == "f":
                    values[ended] = np.nan

        speed = signals["v_ego"]
        lateral_before = self._past.earlier("lateral", ahead.lateral, first=ahead.lateral[0])
        in_path = would_meet(ahead, speed, (ahead.lateral - lateral_before) / self._dt)
        hazard = traffic_hazard(ahead, in_path, speed, signals["gap_desired"])
        signals["cause"] = cause_to_brake(signals, hazard, lanes, self._faults, self._params)
        self._completion.add(signals, ahead, in_path)
        self._followers.add(signals)
        with np.errstate(divide="ignore", invalid="ignore"):
            figures = chain(
                self._following(signals), self._ride(signals), self._perception_and_control(signals)
            )
            self._totals.add(figures, signals["active"])

    # Each of these yields (name, reduction, values). NaN marks a tick that does not count.

    def _following(self, signals: Trace) -> Iterator[tuple[str, str, Array]]:
        gap, speed = signals["gap_true"], signals["v_ego"]
        clearance, gap_error = gap - GAP_OFFSET, gap - signals["gap_desired"]
        yield "mean_abs_gap_error", "mean", np.abs(gap_error)
        yield "final_gap_error", "last", gap_error
        yield "final_clearance", "last", clearance
        in_line, closing = signals["clearance_in_line"], -signals["v_rel_in_line"]
        gap_in_line, closing = in_line + GAP_OFFSET, _where(closing > 1e-3, closing)
        yield "min_gap", "min", gap_in_line
        yield "min_clearance", "min", in_line
        yield "min_clearance_at_rest", "min", _where(speed < AT_REST_BELOW, in_line)
        yield "min_ttc", "min", gap_in_line / closing
        yield "min_ttc_bumper", "min", in_line / closing
        yield "min_time_gap", "min", _where(speed > 1.0, in_line / speed)
        yield "collision", "sum", signals["collision"]
        yield "impact_speed", "max", signals["impact_speed"]
        hesitates = (signals["v_rel_true"] > 0) & (signals["a_ego"] < 1e-3)
        too_near = clearance < np.minimum((signals["gap_desired"] - GAP_OFFSET) / 2, 0.8 * speed)
        tailgates = too_near & (np.abs(signals["v_rel_true"]) < 1.0) & (speed > 3.0)
        for name, holds in (("max_hesitation", hesitates), ("max_tailgating", tailgates)):
            longest = self._past.ticks_in_a_row(name, holds).max(axis=0, keepdims=True)
            yield name, "max", np.minimum(longest * self._dt, LONGEST_SPELL)
        yield "min_v_lead", "min", signals["v_lead"]
        yield "std_v_lead", "std", signals["v_lead"]

    def _ride(self, signals: Trace) -> Iterator[tuple[str, str, Array]]:
        speed, past = signals["v_ego"], self._past
        accel, for_decel, for_accel = self._accels(speed)
        for reduction in ("mean", "min", "max", "std"):
            yield f"{reduction}_v_ego", reduction, speed
        yield "final_v_ego", "last", speed
        yield "max_accel", "peak", accel
        yield "max_decel", "peak", -accel
        yield "rms_accel", "rms", accel
        yield "rms_jerk", "rms", past.rate("jerk", accel, SMOOTHING)
        turning, whole_turn = past.rate("yaw", signals["yaw"], SMOOTHING), 2 * np.pi / past.span(SMOOTHING)
        sideways = (turning - np.rint(turning / whole_turn) * whole_turn) * (speed - accel * (SMOOTHING / 2))
        yield "max_lateral_accel", "peak", np.abs(sideways)
        yield "pedal_travel", "sum", np.abs(signals["pedal"] - past.earlier("pedal", signals["pedal"]))
        yield "max_brake", "peak", -signals["pedal"]
        yield "max_lane_offset", "max", np.abs(signals["lane_offset"])
        yield "distance", "sum", speed * self._dt
        yield "duration", "last", signals["t"] + self._dt
        uncomfortable = np.zeros(speed.shape, dtype=bool)
        for values, limit in (
            (-for_decel, comfort.max_decel),
            (for_accel, comfort.max_accel),
            (-past.rate("comfort jerk", accel, comfort.JERK_WINDOW), comfort.max_negative_jerk),
        ):
            near_limit = values > limit(np.array(np.inf))  # each limit is lowest at high speed
            uncomfortable[near_limit] |= values[near_limit] > limit(speed[near_limit])
        yield "comfort_share", "mean", ~uncomfortable
        without_cause = past.ticks_in_a_row("no cause", ~signals["cause"], before=round(1e3 / self._dt))
        onsets = past.onsets("braking", accel < -PHANTOM_DECEL)
        phantoms = onsets & (without_cause * self._dt > CAUSE_MEMORY)
        for tick, row in np.argwhere(phantoms).tolist():
            self.causes.add_phantom(signals["t"][tick, row], row)
        yield "phantom_brakings", "sum", phantoms

    def _perception_and_control(self, signals: Trace) -> Iterator[tuple[str, str, Array]]:
        if self._estimates:
            same_lead = signals["lead_index"] == self._past.earlier("lead", signals["lead_index"], first=-2)
            settled = self._past.ticks_in_a_row("same lead", same_lead) >= round(AFTER_NEW_LEAD / self._dt)
            judged = settled & (signals["gap_true"] - GAP_OFFSET < self._reach)
            yield "gap_rmse", "rms", _where(judged, signals["gap_est"] - signals["gap_true"])
            yield "v_rel_rmse", "rms", _where(judged, signals["v_rel_est"] - signals["v_rel_true"])
            yield "lead_missed_share", "mean", _where(judged, ~signals["estimated"])
        yield "clipped_share", "mean", signals["clipped"]
        moving, reasons = signals["v_ego"] >= AT_REST_BELOW, signals["reason"].astype(np.int8)
        yield "supervisor_share", "mean", (reasons > 0) & moving
        for index, reason in enumerate(REASONS[1:], 1):
            yield reason, "sum", reasons == index
        sources = signals["source"].astype(np.int8)
        limited = [(sources == SOURCES.index(name)) & moving for name in COMFORT_LIMITS]
        yield from ((name, "mean", ticks) for name, ticks in zip(COMFORT_LIMITS, limited, strict=True))
        yield "limit_share", "mean", np.any(limited, axis=0)
        yield "takeover_requests", "sum", self._past.onsets("takeover", signals["takeover"] > 0)

    def _accels(self, speed: Array) -> list[Array]:
        """The acceleration over 0.5 s, and over the windows of the deceleration and acceleration limits."""
        past, windows = self._past, (SMOOTHING, comfort.DECEL_WINDOW, comfort.ACCEL_WINDOW)
        accels = [past.rate(f"speed {index}", speed, window) for index, window in enumerate(windows)]
        if self._params.uses_carla:  # a window in which the car snaps to rest does not count
            snaps = snaps_to_rest(speed, past.rate("snap", speed, self._dt))
            snaps = snaps | past.earlier("snapped", snaps, first=False)  # its last tick may be too short
            since_snap = past.ticks_in_a_row("no snap", ~snaps)
            for accel, window in zip(accels, windows, strict=True):
                accel[since_snap < round(window / self._dt)] = np.nan
        return accels


def _where(counts: Array, values: Array) -> Array:
    return np.where(counts, values, np.nan)


class _History:
    """Lets a formula on a (T, B) block look back into earlier blocks. Give each signal its own `name`."""

    def __init__(self, dt: float) -> None:
        self._dt = dt
        self._kept: dict[str, Array] = {}

    def earlier(self, name: str, values: Array, ticks: int = 1, first: Array | float = np.nan) -> Array:
        """The values so many ticks earlier. `first` stands for those before the run."""
        if name not in self._kept:
            self._kept[name] = np.full_like(values, first, shape=(ticks, *values.shape[1:]))
        joined = np.concatenate([self._kept[name], values])
        self._kept[name] = joined[len(values) :]
        return joined[: len(values)]

    def span(self, window: float) -> float:
        """The window, rounded to whole ticks, in s."""
        return round(window / self._dt) * self._dt

    def rate(self, name: str, values: Array, window: float) -> Array:
        """The mean rate of change over the last `window` seconds."""
        return (values - self.earlier(name, values, round(window / self._dt))) / self.span(window)

    def onsets(self, name: str, holds: Array) -> Array:
        return holds & ~self.earlier(name, holds, first=False)

    def ticks_in_a_row(self, name: str, holds: Array, before: int = -1) -> Array:
        """For how many ticks a mask has been true. `before` is the count before the run."""
        counts, count = holds.astype(np.int32), self._kept.get(name, before)
        for row in counts:
            count = np.multiply(row, count + 1, out=row)
        self._kept[name] = counts[-1]
        return counts


class _Totals:
    """Reductions over time, carried from block to block. "peak" is the maximum, but at least 0."""

    def __init__(self, episodes: int) -> None:
        self._reductions: dict[str, str] = {}
        self._kept: dict[str, Array] = defaultdict(lambda: np.full(episodes, np.nan))
        self._sums: dict[str, Array] = defaultdict(lambda: np.zeros((3, episodes)))  # count, sum, squares

    def add(self, figures: Iterable[tuple[str, str, Array]], active: Array) -> None:
        ticks = active.sum(axis=0)
        last = ticks - 1, np.arange(len(ticks))
        for name, reduction, values in figures:
            self._reductions[name], kept = reduction, self._kept[name]
            if reduction == "last":
                np.copyto(kept, values[last], where=active[0])
            elif reduction == "min":
                np.fmin(kept, np.fmin.reduce(values), out=kept)
            elif reduction in ("max", "peak"):
                np.fmax(
                    kept, np.fmax.reduce(values, initial=0.0 if reduction == "peak" else np.nan), out=kept
                )
            elif values.dtype == bool:
                self._sums[name][0] += ticks
                if values.any():
                    self._sums[name][1] += np.add.reduce(values & active, dtype=np.int8)
            else:
                self._add_sums(self._sums[name], values, reduction in ("rms", "std"))

    def _add_sums(self, sums: Array, values: Array, with_squares: bool) -> None:
        sums[0] += len(values)
        if (skipped := np.isnan(values)).any():
            sums[0] -= np.add.reduce(skipped, dtype=np.int8)
            values = np.where(skipped, 0.0, values)
        sums[1] += values.sum(axis=0)
        if with_squares:
            sums[2] += np.einsum("tb,tb->b", values, values)

    def value(self, name: str) -> Array:
        """NaN where nothing counted."""
        count, total, squares = self._sums[name]
        mean, mean_square = np.array([total, squares]) / _where(count > 0, count)
        spread = np.sqrt(np.maximum(mean_square - mean**2, 0.0))
        derived = {"sum": total, "mean": mean, "rms": np.sqrt(mean_square), "std": spread}
        return derived.get(self._reductions.get(name, ""), self._kept[name]) + 0.0  # turns -0.0 into 0.0
