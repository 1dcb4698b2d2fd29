"""Follows the objects in our lane and beside it, from frame to frame. It does not say which ones matter."""

from dataclasses import replace

import numpy as np

from ..car.radar import Radar
from ..signals import Array, Observation
from .alignment import Alignment
from .association import associate
from .clutter_map import ClutterMap
from .path import Path, path_of_lane
from .returns import USUAL_DIVE, EgoMotion, RadarNoise, Returns, place_returns
from .road_filter import RoadFilter
from .track_table import ESTABLISHED, Births, TrackTable, slot_cost

START_WITHIN_MOVING, START_WITHIN_STILL = 6.5, 4.6  # m from the path: the next lanes, but not the rails
START_CONTRAST = 1.5  # standard errors by which a stationary return's place must stand out from the road
EXACT_HEIGHT_BONUS = 1.0  # standard errors added where exact heights keep the road out of the clutter map
TRAIL_SPEED = 3.0  # m/s above which a vehicle shows where the road goes


class Tracker:
    # As of the last frame, like the table.
    car: EgoMotion
    path: Path

    def __init__(self, radar: Radar, dt: float, episodes: int) -> None:
        self.radar, self.noise, self.dt = radar, RadarNoise.of(radar), dt
        self.table = TrackTable(radar, self.noise, episodes, dt)
        self.alignment = Alignment(episodes, dt, not radar.aligns_itself)
        self._clutter, self._road = ClutterMap(episodes, dt), RoadFilter(episodes, dt)
        self._recent: list[Observation] = []
        self.frames, self.stale_for, self._ticks, self._stamp = np.zeros((4, episodes))
        self._speed, self._radar_yaw = np.zeros((2, episodes))  # of the tick before

    def restart(self, rows: Array) -> None:
        for part in (self.table, self.alignment, self._clutter, self._road):
            part.restart(rows)
        self.frames[rows] = self.stale_for[rows] = self._ticks[rows] = 0.0

    def update(self, now: Observation) -> None:
        frame, table = now.radar, self.table
        assert frame is not None
        fresh = frame.received & ((frame.stamp != self._stamp) | (self.frames == 0))  # a frozen radar repeats
        self._stamp = np.where(fresh, frame.stamp, self._stamp)
        self.frames += fresh
        self.stale_for = np.where(fresh, 0.0, self.stale_for + self.dt)

        travelled, turned = self._follow_ego(self._when_measured(now))
        returns = place_returns(frame, fresh, self.car, self.path, self.radar, self.noise)
        self._clutter.advance(travelled)
        self._clutter.add(returns)
        table.predict(travelled, turned, self.path)
        face_depth = 0.1 + 4 * self.noise.range**0.5
        gates = table.gates(self.path.has_height)
        measured, explained = associate(returns, gates, face_depth)
        table.correct(measured, gates, self.car.tilt, self.alignment.road_slope)
        table.update_existence(measured, self._read_clutter(), self.car.speed)

        free = returns.where(~explained)
        self.alignment.update(self.car.speed, free)
        self._start_tracks(free)
        if not self.has_lane:
            self._learn_road(free)

    @property
    def has_lane(self) -> bool:
        return self._recent[0].lane is not None

    def _when_measured(self, now: Observation) -> Observation:
        """A late frame is read with the pose, lane and speed of its own moment, or of the episode's first."""
        if self.radar.delay and not self._ticks.all():
            self._recent = [_with_rows(each, now, self._ticks == 0) for each in self._recent]
        self._recent = [*self._recent, now][-round(self.radar.delay / self.dt) - 1 :]
        return self._recent[0]

    def _follow_ego(self, then: Observation) -> tuple[Array, Array]:
        """Sets `car` and `path`. Returns how far the radar has travelled and turned since the last tick."""
        speed, radar_yaw = then.speed * self.alignment.scale, self.alignment.yaw.copy()
        self.path = self._road.path(speed, then.yaw_rate) if then.lane is None else path_of_lane(then.lane)
        dive = np.radians(USUAL_DIVE if self.radar.dive is None else self.radar.dive) * then.accel
        self.car = EgoMotion(speed, then.yaw_rate, then.pitch if self.path.has_height else dive, radar_yaw)
        self._ticks += 1
        travelled = (self._speed + speed) * (self.dt / 2) * (self._ticks > len(self._recent))
        # A new estimate of the radar's yaw turns all tracks. That must not look like their own motion.
        turned = then.yaw_rate * self.dt - (radar_yaw - self._radar_yaw)
        self._speed, self._radar_yaw = speed, radar_yaw
        return travelled, turned

    def _read_clutter(self) -> Array:
        """Stores the clutter around each slow track in the table. Returns each track's contrast to it."""
        table = self.table
        table.clutter_rows[:] = 0.0
        if len(slow := table.slow.nonzero()[0]):
            places = table.episode[slow], table.distance[slow], table.lateral[slow]
            table.clutter_rows[:, slow] = self._clutter.around(*places)
        exact_heights = self.path.has_height and self.noise.elevation + self.noise.tilt == 0
        return table.clutter.contrast + (EXACT_HEIGHT_BONUS if exact_heights else 0.0)

    def _start_tracks(self, free: Returns) -> None:
        """Each episode may start two tracks in a frame: at its best moving return and its best still one."""
        aside = np.abs(free.lateral)
        moving = ~free.still & (aside < START_WITHIN_MOVING + 2 * free.path_error)
        still = free.still & (aside < START_WITHIN_STILL) & (free.solid > 0.3)
        # The nearest moving return goes first, and the still one that stands out most from the road.
        cost = slot_cost(free.distance, free.lateral, True)
        if still.any():
            episodes, at = free.episodes.select(still)
            cost[at] = -self._clutter.contrast(episodes.numbers, free.distance[at], free.lateral[at])
            still[at] = cost[at] < -START_CONTRAST
        if rounds := [self._best_of(free, mask, cost) for mask in (moving, still) if mask.any()]:
            self.table.start(rounds)

    def _best_of(self, free: Returns, candidates: Array, cost: Array) -> Births:
        episodes, at = free.episodes.select(candidates)
        at = at[episodes.argmin(cost[at])]
        level, mount = free.depth[at] * np.sqrt(1 - free.rise[at] ** 2), self.radar.mount
        x, y = mount.x + level * np.cos(free.azimuth[at]), mount.y + level * np.sin(free.azimuth[at])
        height = (free.rise[at] - self.car.tilt[episodes.filled]) * free.depth[at]
        speed = free.speed[at] * ~free.still[at]
        return Births(episodes.filled, free.distance[at], free.lateral[at], speed, x, y, height)

    def _learn_road(self, free: Returns) -> None:
        table, state = self.table, self.table.state
        self._road.see_rails(free.where(free.still))
        at = (state.existence > ESTABLISHED) & (state.unseen_for < 0.3) & (np.abs(table.speed) > TRAIL_SPEED)
        usual = np.clip(state.usual_lateral[at], -4.0, 4.0)  # a vehicle is on the road
        self._road.see_trails(table.episode[at], table.distance[at], table.lateral[at] - usual)


def _with_rows(old: Observation, new: Observation, rows: Array) -> Observation:
    names = [
        name for name in ("speed", "accel", "pitch", "yaw_rate", "lane") if getattr(new, name) is not None
    ]
    return replace(
        old, **{name: np.where(rows, getattr(new, name).T, getattr(old, name).T).T for name in names}
    )
