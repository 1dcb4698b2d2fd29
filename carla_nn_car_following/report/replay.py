"""A run from above, as frames of bounded size and number. The page and the GIF both draw these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..controllers import Controller
from ..episode import Tick
from ..evaluation.runs import Result, Run, drive
from ..radar import MOUNT_X, radar_of
from ..recording import Trace, TraceRecorder
from ..scenario.case import Case
from ..scenario.road import RAIL_OFFSET
from ..signals import LANE_WIDTH, Array
from ..vehicle import EGO_LENGTH

MAX_FRAMES = 2400
MAX_CARS, MAX_RETURNS = 10, 60  # in a frame: the nearest cars, and an even choice of returns
BEHIND = 0.16  # share of the view that lies behind the ego
_VIEW = (42.0, 230.0)  # m from edge to edge, at the closest and at the widest


@dataclass(frozen=True)
class Frame:
    """In the ego's frame: x ahead of its middle, y to its left."""

    t: float
    travelled: float
    lane: Array  # (K, 2) centre of the ego's lane, from behind it to far ahead
    cars: Array  # (N, 6) number, x, y, yaw, length, width
    lead: int  # the true lead's number, or -1
    estimate: Array | None  # x, y and yaw of the estimated lead's rear
    returns: Array  # (R, 2)


@dataclass(frozen=True)
class Replay:
    run: Run
    trace: Trace
    frames: list[Frame]
    note: str = ""

    @property
    def title(self) -> str:
        return f"{self.run.result['controller']} in {self.run.result['scenario']}"

    def thinned(self, most: int) -> list[Frame]:
        """At most so many frames, with the first and the last."""
        count = len(self.frames)
        return [self.frames[i] for i in np.linspace(0, count - 1, min(count, most)).round().astype(int)]

    def view_lengths(self, frames: list[Frame]) -> Array:
        """Metres to show in each frame: enough for the lead, and changing gently."""
        gap = np.interp([frame.t for frame in frames], self.trace["t"], self.trace["gap_true"])
        wanted = np.clip(1.25 * np.nan_to_num(gap, nan=55.0) + 22.0, *_VIEW)
        reach = max(1, round(1.5 * len(frames) / max(self.trace["t"][-1], 1.5)))  # frames in 1.5 s
        windows = np.lib.stride_tricks.sliding_window_view
        roomy = windows(np.pad(wanted, reach, "edge"), 2 * reach + 1).max(axis=1)
        return windows(np.pad(roomy, reach, "edge"), 2 * reach + 1).mean(axis=1)


@dataclass(frozen=True)
class Scenery:
    """Lines as metres left of the lane's centre, and beams as (half angle, range)."""

    edge: float
    dashed: tuple[float, ...]
    rails: tuple[float, ...]
    beams: tuple[tuple[float, float], ...]


def scenery_of(case: Case) -> Scenery:
    params = case.params
    beams = tuple((float(np.radians(beam.fov / 2)), beam.range) for beam in radar_of(params).beams)
    if params.uses_carla:  # only the ego's lane is known
        return Scenery(LANE_WIDTH / 2, (), (), beams)
    rails = (-RAIL_OFFSET, RAIL_OFFSET) if case.scenario.road.guard_rails else ()
    return Scenery(1.5 * LANE_WIDTH, (-LANE_WIDTH / 2, LANE_WIDTH / 2), rails, beams)


class ReplayRecorder:
    """An observer of one episode of a batch. When it has too many frames, it drops every second."""

    def __init__(self, row: int = 0) -> None:
        self._row, self._ticks, self._every, self._travelled = row, 0, 1, 0.0
        self._frames: list[Frame] = []
        self._last: Tick | None = None

    def __call__(self, tick: Tick) -> None:
        if not tick.active[self._row]:
            return
        if self._last:
            self._travelled += float(tick.observation.speed[self._row]) * (tick.t - self._last.t)
        if self._ticks % self._every == 0:
            self._frames.append(_frame(tick, self._row, self._travelled))
            if len(self._frames) > MAX_FRAMES:
                self._frames, self._every = self._frames[::2], 2 * self._every
        self._ticks, self._last = self._ticks + 1, tick

    def frames(self) -> list[Frame]:
        if self._last and self._last.t > self._frames[-1].t:
            return [*self._frames, _frame(self._last, self._row, self._travelled)]
        return self._frames


def record(cases: Sequence[Case], controller: Controller) -> list[tuple[Result, Trace, list[Frame]]]:
    """Drive one batch, keeping all that a replay needs."""
    traces, views = TraceRecorder(), [ReplayRecorder(row) for row in range(len(cases))]
    results = drive(cases, controller, [traces, *views], with_radar=True)
    return list(zip(results, traces.traces(), (view.frames() for view in views), strict=True))


def _frame(tick: Tick, row: int, travelled: float) -> Frame:
    ahead, estimate = tick.observation.lane[row, :, :2].astype(float), tick.decision.estimate
    # Nothing records the lane behind the car. It is taken to bend as it does ahead.
    behind = (ahead[8:0:-2] - ahead[0]) * (-1, 1) + ahead[0]
    rear = None
    if estimate and estimate.present[row]:
        rear = _along(ahead, float(estimate.clearance[row]) + EGO_LENGTH / 2)
    lead = int(tick.truth.lead_index[row])
    return Frame(
        tick.t, travelled, np.vstack([behind, ahead]), _cars(tick, row), lead, rear, _returns(tick, row)
    )


def _along(lane: Array, distance: float) -> Array:
    dx, dy = np.diff(lane, axis=0).T
    stations = lane[0, 0] + np.append(0.0, np.cumsum(np.hypot(dx, dy)))
    x, y = (np.interp(distance, stations, column) for column in lane.T)
    return np.array([x, y, np.interp(distance, (stations[1:] + stations[:-1]) / 2, np.arctan2(dy, dx))])


def _cars(tick: Tick, row: int) -> Array:
    ego, others, sizes = tick.truth.ego, tick.truth.others, tick.truth.sizes[row]
    place = (others.x[row] - ego.x[row] + 1j * (others.y[row] - ego.y[row])) * np.exp(-1j * ego.yaw[row])
    yaw = np.angle(np.exp(1j * (others.yaw[row] - ego.yaw[row])))
    numbers = np.arange(len(place))
    distance = np.where(numbers == tick.truth.lead_index[row], 0.0, np.abs(place))
    nearest = np.argsort(distance)
    shown = nearest[(sizes[nearest, 0] > 0) & (np.abs(place[nearest]) < _VIEW[1])][:MAX_CARS]
    return np.column_stack([numbers, place.real, place.imag, yaw, sizes[:, :2]])[np.sort(shown)]


def _returns(tick: Tick, row: int) -> Array:
    radar = tick.observation.radar
    if radar is None:
        return np.zeros((0, 2))
    valid = np.flatnonzero(radar.valid[row])
    shown = valid[np.linspace(0, len(valid) - 1, min(len(valid), MAX_RETURNS)).astype(int)]
    level, azimuth = radar.depth[row, shown] * np.cos(radar.altitude[row, shown]), radar.azimuth[row, shown]
    return np.column_stack([MOUNT_X + level * np.cos(azimuth), level * np.sin(azimuth)]).astype(float)
