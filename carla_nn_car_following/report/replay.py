"""A run from above, as frames of bounded size and number. The page and the GIF both draw these."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..car.radar import radar_of
from ..car.vehicle import EGO_LENGTH
from ..driving.episode import Tick
from ..evaluation.runs import Run
from ..signals import LANE_WIDTH, Array

FRAME_TIME = 0.1  # s
MAX_REPLAY_FRAMES = 2400
# In a frame: the nearest cars, an even choice of returns, and the likeliest tracks.
MAX_CARS, MAX_RETURNS, MAX_TRACKS = 10, 60, 8
VIEW_BEHIND = 0.16  # share of the view that lies behind the ego
_VIEW = (42.0, 230.0)  # m from edge to edge, at the closest and at the widest


@dataclass(frozen=True)
class Frame:
    """In the ego's frame: x ahead of its middle, y to its left."""

    t: float
    travelled: float
    lane: Array  # (K, 2) centre of the ego's lane, from behind it to far ahead
    cars: Array  # (N, 7) number, x, y, yaw, length, width, and its clearance or infinity
    lead: int  # the true lead's number, or -1
    estimate: Array | None  # x, y and yaw of the estimated lead's rear
    returns: Array  # (R, 2) from the radar, which `RoadLayout.mount` places
    tracks: Array  # (N, 4) x and y from the radar; the probability of an obstacle; 1 if it is selected
    # (V, 4) every road user, so that two runs can be compared: its place along the road from the ego's start
    # (NaN unless it is ahead), its place left of the lane's centre, its speed and its length
    traffic: Array = field(default_factory=lambda: np.zeros((0, 4)))


@dataclass(frozen=True)
class RoadLayout:
    """Lines as metres left of the lane's centre, beams as (half angle, range), and the radar's x and y."""

    edges: tuple[float, float] = (LANE_WIDTH / 2, -LANE_WIDTH / 2)
    dashed: tuple[float, ...] = ()
    rails: tuple[float, ...] = ()
    beams: tuple[tuple[float, float], ...] = ()
    mount: tuple[float, float] = (EGO_LENGTH / 2, 0.0)


def road_layout(run: Run) -> RoadLayout:
    case, radar_ran = run.case, np.isfinite(run.trace["lead_probability"]).any()
    radar, road = radar_of(case.params), case.scenario.road
    beams = tuple((float(np.radians(beam.fov / 2)), beam.range) for beam in radar.beams if radar_ran)
    mount = radar.mount.x, radar.mount.y
    if case.params.uses_carla:  # only the ego's lane is known
        return RoadLayout(beams=beams, mount=mount)
    dashed = tuple((lane + 0.5) * road.lane_width for lane in range(-road.lanes_right, road.lanes_left))
    return RoadLayout(road.edges, dashed, road.rails if road.guard_rails else (), beams, mount)


def spaced_frames(frames: Sequence[Frame], most: int, also_at: Sequence[float] = ()) -> list[Frame]:
    """At most `most` evenly spaced frames, from the first to the last, and those at the times `also_at`."""
    chosen = np.linspace(0, len(frames) - 1, min(len(frames), most)).round().astype(int)
    return [frames[i] for i in sorted({*chosen, *(i for i, each in enumerate(frames) if each.t in also_at)})]


def view_lengths(frames: list[Frame], t: Array, gap: Array) -> Array:
    """The length of road in m that each frame shows. It includes the lead, and changes smoothly."""
    gap = np.interp([frame.t for frame in frames], t, gap)
    wanted = np.clip(1.25 * np.nan_to_num(gap, nan=55.0) + 22.0, *_VIEW)
    reach = max(1, round(1.5 * len(frames) / max(t[-1], 1.5)))  # frames in 1.5 s
    windows = np.lib.stride_tricks.sliding_window_view
    roomy = windows(np.pad(wanted, reach, "edge"), 2 * reach + 1).max(axis=1)
    return windows(np.pad(roomy, reach, "edge"), 2 * reach + 1).mean(axis=1)


class ReplayRecorder:
    """An observer of one episode of a batch. With too many frames, it drops every second one."""

    def __init__(self, row: int = 0) -> None:
        self._row, self._spacing, self._least_gap = row, FRAME_TIME, np.inf
        self._frames: list[Frame] = []
        self._moments: dict[str, tuple[Tick, float]] = {}  # each with the distance driven so far

    def __call__(self, tick: Tick) -> None:
        row, lead = self._row, tick.truth.lead
        if not tick.active[row]:
            return
        before, travelled = self._moments.get("last", (tick, 0.0))
        mean_speed = float(before.observation.speed[row] + tick.observation.speed[row]) / 2
        travelled += mean_speed * (tick.t - before.t)
        self._moments["last"] = tick, travelled
        if lead.present[row] and lead.gap[row] < self._least_gap:
            self._moments["closest"], self._least_gap = (tick, travelled), lead.gap[row]
        if tick.t >= len(self._frames) * self._spacing - 1e-6:
            self._frames.append(_frame(tick, row, travelled))
            if len(self._frames) > MAX_REPLAY_FRAMES:
                self._frames, self._spacing = self._frames[::2], 2 * self._spacing

    def frames(self) -> list[Frame]:
        """The regular frames, plus those of the closest tick and of the last tick."""
        extra = [_frame(tick, self._row, travelled) for tick, travelled in self._moments.values()]
        return sorted({frame.t: frame for frame in (*self._frames, *extra)}.values(), key=lambda each: each.t)


def _frame(tick: Tick, row: int, travelled: float) -> Frame:
    assert tick.observation.lane is not None  # a tick has the exact lane
    ahead, estimate = tick.observation.lane[row, :, :2].astype(float), tick.decision.estimate
    # Nothing records the lane behind the car. It is taken to bend as it does ahead.
    behind = (ahead[8:0:-2] - ahead[0]) * (-1, 1) + ahead[0]
    rear = None
    if estimate and estimate.present[row]:
        rear = _along(ahead, float(estimate.clearance[row]) + EGO_LENGTH / 2)
    lane, lead = np.vstack([behind, ahead]), int(tick.truth.lead_index[row])
    cars, returns, tracks = _cars(tick, row), _returns(tick, row), _tracks(tick, row)
    traffic = _traffic(tick, row, travelled, ahead[0, 1])
    return Frame(tick.t, travelled, lane, cars, lead, rear, returns, tracks, traffic)


def _traffic(tick: Tick, row: int, travelled: float, lane_centre: float) -> Array:
    ahead, length = tick.truth.ahead, tick.truth.sizes[row, :, 0]
    clearance = ahead.clearance[row]
    place = np.where((clearance > 0) & np.isfinite(clearance), travelled + clearance, np.nan)
    speed = ahead.v_rel[row] + tick.observation.speed[row]
    return np.column_stack([place, ahead.lateral[row] - lane_centre, speed, length])[length > 0]


def _along(lane: Array, distance: float) -> Array:
    """x, y and heading of the point at this distance along the lane."""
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
    columns = numbers, place.real, place.imag, yaw, sizes[:, :2], tick.truth.ahead.clearance[row]
    return np.column_stack(columns)[np.sort(shown)]


def _returns(tick: Tick, row: int) -> Array:
    radar = tick.observation.radar
    if radar is None:
        return np.zeros((0, 2))
    valid = np.flatnonzero(radar.valid[row])
    shown = valid[np.linspace(0, len(valid) - 1, min(len(valid), MAX_RETURNS)).astype(int)]
    level, azimuth = radar.depth[row, shown] * np.cos(radar.altitude[row, shown]), radar.azimuth[row, shown]
    return np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth)]).astype(float)


def _tracks(tick: Tick, row: int) -> Array:
    if (tracks := tick.decision.tracks) is None:
        return np.zeros((0, 4))
    place = tracks.distance[row] * np.exp(1j * tracks.azimuth[row])
    columns = place.real, place.imag, tracks.probability[row], tracks.confirmed[row]
    return most_probable(np.column_stack(columns))


def most_probable(tracks: Array) -> Array:
    """The most probable tracks, from rows as in `Frame.tracks`. Empty rows are dropped."""
    tracks = tracks[(tracks[:, 2] > 0) & np.isfinite(tracks).all(axis=1)].astype(float)
    return tracks[np.argsort(-tracks[:, 2])[:MAX_TRACKS]]
