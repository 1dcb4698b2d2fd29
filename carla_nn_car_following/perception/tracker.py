"""Follows the objects in our lane and beside it, from frame to frame. It does not say which ones matter."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..car.radar import Radar
from ..signals import Array, Observation
from .alignment import Alignment
from .association import Evidence, associate
from .cues import cues_of
from .path import Path, path_of_lane
from .returns import USUAL_DIVE, Motion, Noise, Returns, place_returns
from .road_filter import RoadFilter
from .scenery import Around, Scenery, standing_out
from .track_table import TrackTable, irrelevance

START_WITHIN_MOVING, START_WITHIN_STILL = 6.5, 4.6  # m from the path: the next lanes, but not the rails
START_CONTRAST = 1.5  # standard errors by which a still return's place must stand out from the road
FOR_EXACT_HEIGHT = 1.0  # standard errors that are waived where no return of the road can be counted
TRAIL_SPEED = 3.0  # m/s above which a vehicle shows where the road goes


class Tracker:
    # As of the last frame, like the table.
    car: Motion
    path: Path
    around: Around  # (B, N); zero unless a track is slow

    def __init__(self, radar: Radar, dt: float, episodes: int) -> None:
        self.radar, self.noise, self._dt = radar, Noise.of(radar), dt
        self.table = TrackTable(radar, self.noise, episodes, dt)
        self.alignment = Alignment(episodes, dt, not radar.aligns_itself)
        self._scenery, self._road = Scenery(episodes, dt), RoadFilter(episodes, dt)
        self._recent: list[Observation] = []
        self.frames, self.stale_for, self._ticks, self._stamp = np.zeros((4, episodes))
        self._speed, self._radar_yaw = np.zeros((2, episodes))  # of the tick before

    def restart(self, rows: Array) -> None:
        for part in (self.alignment, self._scenery, self._road):
            part.restart(rows)
        self.table.columns.live[rows] = self.frames[rows] = self.stale_for[rows] = self._ticks[rows] = 0.0

    def update(self, now: Observation) -> None:
        frame, table = now.radar, self.table
        assert frame is not None
        fresh = frame.received & ((frame.stamp != self._stamp) | (self.frames == 0))  # a frozen radar repeats
        self._stamp = np.where(fresh, frame.stamp, self._stamp)
        self.frames += fresh
        self.stale_for = np.where(fresh, 0.0, self.stale_for + self._dt)

        then = self._when_measured(now)
        speed = then.speed * self.alignment.scale
        path = self._road.path(speed, then.yaw_rate) if then.lane is None else path_of_lane(then.lane)
        dive = np.radians(USUAL_DIVE if self.radar.dive is None else self.radar.dive) * then.accel
        car = Motion(speed, then.yaw_rate, then.pitch if path.has_height else dive, self.alignment.yaw.copy())
        self._ticks += 1
        travelled = (self._speed + speed) * (self._dt / 2) * (self._ticks > len(self._recent))
        # A better estimate of the radar's yaw turns all that it has seen. That is not their own motion.
        turned = then.yaw_rate * self._dt - (car.radar_yaw - self._radar_yaw)
        self._speed, self._radar_yaw = speed, car.radar_yaw

        returns = place_returns(frame, fresh, car, path, self.radar, self.noise)
        self._scenery.advance(travelled)
        self._scenery.add(returns)
        table.predict(travelled, turned, path)
        live = np.nonzero(table.columns.live)
        face_depth = 0.1 + 4 * self.noise.range**0.5
        evidence, claimed = associate(returns, table.gates(live, path.has_height), face_depth)
        found = Evidence(*self._in_slots(live, evidence))
        table.correct(found, car.tilt)
        slow = np.nonzero(table.slow)
        counts = self._scenery.around(slow[0], table.distance[slow], table.lateral[slow])
        around = Around(*self._in_slots(slow, counts))
        exact = path.has_height and self.noise.elevation + self.noise.tilt == 0
        contrast = standing_out(around.peak, (around.before + around.behind) / 2) + FOR_EXACT_HEIGHT * exact
        table.weigh(found, contrast, speed)

        free = returns.valid & ~claimed
        scenery = free & returns.still
        weight = scenery * (1 + returns.sideways**2) / returns.speed_variance  # of the speed along the ray
        self.alignment.update(speed, returns.azimuth, returns.ground_speed, weight)
        self._start_tracks(returns, free)
        if then.lane is None:
            self._learn_road(returns, scenery)
        self.car, self.path, self.around = car, path, around

    @property
    def has_lane(self) -> bool:
        return self._recent[0].lane is not None

    def cues(self, at: tuple[Array, ...]) -> dict[str, Array]:
        return cues_of(self, at)

    def _when_measured(self, now: Observation) -> Observation:
        """A late frame is read with the pose, lane and speed of its own moment, or of the episode's first."""
        if self.radar.delay and not self._ticks.all():
            self._recent = [_with_rows(each, now, self._ticks == 0) for each in self._recent]
        self._recent = [*self._recent, now][-round(self.radar.delay / self._dt) - 1 :]
        return self._recent[0]

    def _in_slots(self, at: tuple[Array, ...], values: tuple[Array, ...]) -> Array:
        spread_out = np.zeros((len(values), *self.table.distance.shape))
        spread_out[:, at[0], at[1]] = values
        return spread_out

    def _start_tracks(self, returns: Returns, free: Array) -> None:
        """In each frame, from the moving return and the still one that matter most."""
        aside = np.abs(returns.lateral)
        moving = free & ~returns.still & (aside < START_WITHIN_MOVING + 2 * returns.path_error)
        still = free & returns.still & (aside < START_WITHIN_STILL) & (returns.solid > 0.3)
        at = np.nonzero(still)
        still[at] = self._scenery.contrast(at[0], returns.distance[at], returns.lateral[at]) > START_CONTRAST
        costs, mount = irrelevance(returns.distance, returns.lateral, True), self.radar.mount
        for chosen in (moving, still):
            (rows,) = np.nonzero(chosen.any(axis=1))
            if len(rows):
                at = rows, np.where(chosen[rows], costs[rows], np.inf).argmin(axis=1)
                depth, azimuth = returns.depth[at] * np.sqrt(1 - returns.rise[at] ** 2), returns.azimuth[at]
                x, y = mount.x + depth * np.cos(azimuth), mount.y + depth * np.sin(azimuth)
                speed = returns.speed[at] * ~returns.still[at]
                self.table.start(rows, returns.distance[at], returns.lateral[at], speed, x, y)

    def _learn_road(self, returns: Returns, scenery: Array) -> None:
        table, own = self.table, self.table.columns
        self._road.see_rails(returns, scenery)
        at = np.nonzero(
            own.live * (own.existence > 2) * (own.unseen_for < 0.3) * (np.abs(table.speed) > TRAIL_SPEED)
        )
        usual = np.clip(own.usual_lateral[at], -4.0, 4.0)  # it is on the road
        self._road.see_trails(at[0], table.distance[at], table.lateral[at] - usual)


def _with_rows(old: Observation, new: Observation, rows: Array) -> Observation:
    names = [
        name for name in ("speed", "accel", "pitch", "yaw_rate", "lane") if getattr(new, name) is not None
    ]
    return replace(
        old, **{name: np.where(rows, getattr(new, name).T, getattr(old, name).T).T for name in names}
    )
