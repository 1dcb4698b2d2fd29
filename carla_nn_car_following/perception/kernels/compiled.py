"""A `Tracker` whose arrays are views of the kernels' records, so that it is read and restarted alike."""

from __future__ import annotations

import numpy as np

from ...car.radar import Radar
from ...nets.folder import FEATURES
from ...signals import Array, Observation
from ..cues import CUES
from ..path import _CAMERA_ERROR, _MAP_ERROR, PIECES, Path
from ..report import READY_FRAMES, Report
from ..returns import USUAL_DIVE, Motion
from ..road_filter import KNOWN
from ..scenery import Around
from ..track_table import SLOTS, Columns
from ..tracker import Tracker
from ..tracks import Tracks
from .cues import cues_of
from .path import run_on
from .records import CAR, COLUMNS, PIECE, RETURN, SETUP, TRACK
from .report import FLAGS, NUMBERS, report
from .road_filter import ROAD, road_paths
from .scenery import BANDS, PATCH_WIDTH
from .tracker import update


class _BuiltPath(Path):
    def __init__(self, points: Array, pieces: Array, known: int) -> None:
        self.points, self.known, self.has_height = points, known, points.shape[2] == 3
        self.table = pieces.view(np.float32).reshape(*pieces.shape, -1).transpose(2, 0, 1)


class CompiledTracker(Tracker):
    def __init__(self, radar: Radar, dt: float, episodes: int) -> None:
        super().__init__(radar, dt, episodes)
        self._setup, self._cars = np.zeros(1, SETUP), np.zeros(episodes, CAR)
        self._tracks, self._roads = np.zeros((episodes, SLOTS), TRACK), np.zeros(episodes, ROAD)
        cells = self._scenery.cells.reshape(episodes, -1)
        bands = np.zeros((BANDS, 2 * PATCH_WIDTH), np.float32)
        room = np.zeros(radar.columns, RETURN), np.zeros(radar.columns, np.intp), bands
        self._state = self._setup, self._cars, self._tracks, cells, self._roads, self.noise.azimuth, *room
        self._describe()
        self._view_records()
        self.restart(np.arange(episodes))

    def _describe(self) -> None:
        setup, radar, noise, table = self._setup, self.radar, self.noise, self.table
        setup["dt"], setup["edge_of_view"] = self._dt, radar.edge_of_view
        setup["mount_x"], setup["mount_y"], setup["mount_z"] = radar.mount
        setup["dive"] = np.radians(USUAL_DIVE if radar.dive is None else radar.dive)
        setup["has_elevation"], setup["beam_floor"] = radar.has_elevation, table.beam_floor
        setup["aligns_itself"] = radar.aligns_itself
        for name in ("range", "doppler", "elevation", "tilt"):
            setup[f"{name}_noise"] = getattr(noise, name)
        setup["along_step"], setup["along_noise"] = table.along.step, table.along.unit_noise
        setup["edge_step"], setup["edge_noise"] = table.edges.step, table.edges.unit_noise

    def _view_records(self) -> None:
        table, tracks, cars, road, roads = self.table, self._tracks, self._cars, self._road, self._roads
        table.state = tracks.view(float).reshape(*tracks.shape, -1).transpose(2, 0, 1)[: len(COLUMNS)]
        table.columns = Columns(*table.state)
        table.distance, table.speed, table.accel = table.along.mean = tracks["along"].transpose(2, 0, 1)
        table.along.covariance = tracks["along_covariance"].transpose(2, 3, 0, 1)
        table.edges.mean = tracks["edges"].transpose(3, 2, 0, 1)
        table.edges.covariance = tracks["edges_covariance"].transpose(3, 4, 2, 0, 1)
        self.around = Around(*tracks["around"].transpose(2, 0, 1))
        self.car = Motion(*(cars[name] for name in Motion._fields))
        self.frames, self.stale_for, self._ticks = cars["frames"], cars["stale_for"], cars["ticks"]
        self._stamp, self._speed, self._radar_yaw = cars["stamp"], cars["speed"], cars["radar_yaw"]
        self._scenery.odometer, self._scenery.weight = cars["odometer"], cars["weight"]
        self.alignment.state = cars["alignment"].T
        self.alignment.yaw, self.alignment.scale = self.alignment.state[:2]
        road._curvature, road._covariance = roads["curvature"][..., None], roads["covariance"]
        road._beside, road._weights, road._sums = roads["beside"], roads["weights"], roads["sums"]  # type: ignore[assignment]

    def update(self, now: Observation) -> None:
        frame, setup, cars = now.radar, self._setup, self._cars
        assert frame is not None and frame.valid.shape == (len(cars), len(self.noise.azimuth))
        then = self._when_measured(now)
        cars["received"], cars["told_stamp"], cars["told_speed"] = frame.received, frame.stamp, then.speed
        cars["yaw_rate"], cars["accel"], cars["pitch"] = then.yaw_rate, then.accel, then.pitch
        points, errors, known = self._path_points(then.lane)
        setup["recent"], setup["has_lane"] = len(self._recent), then.lane is not None
        setup["has_map"] = points.shape[2] == 3

        numbers = frame.depth, frame.azimuth, frame.altitude, frame.velocity
        rays = [np.ascontiguousarray(each, np.float32) for each in numbers]
        pieces = np.zeros((len(cars), PIECES), PIECE)
        update((*rays, np.ascontiguousarray(frame.valid)), points, errors, pieces, self._state)
        self.path, self.stale_for = _BuiltPath(points, pieces, known), cars["stale_for"].copy()

    def restart(self, rows: Array) -> None:
        self.stale_for = self._cars["stale_for"]
        super().restart(rows)

    def cues(self, at: tuple[Array, ...]) -> dict[str, Array]:
        """`cues_of`."""
        cues = np.empty((len(CUES), len(at[0])))
        cues_of(self._setup, self._cars, self._tracks, at[0].copy(), at[1].copy(), cues)
        return dict(zip(CUES, cues, strict=True))

    def _path_points(self, lane: Array | None) -> tuple[Array, Array, int]:
        known, axes = (KNOWN, 2) if lane is None else lane.shape[1:]
        shape = len(self._cars), PIECES + 1
        points, errors = np.empty((*shape, axes)), np.empty(shape)
        if lane is None:
            road_paths(self._roads, self._cars, self._dt, points, errors)
        else:
            points[:, :known], errors[:] = lane, _MAP_ERROR if axes == 3 else _CAMERA_ERROR
            if known <= PIECES:
                run_on(points, errors, known)
        return points, errors, known


class CompiledReport(Report):
    tracker: CompiledTracker

    def __call__(self, own_speed: Array) -> tuple[Tracks, tuple[Array, Array]]:
        tracker, selector, episodes = self.tracker, self._selector, len(own_speed)
        numbers, flags = (
            np.zeros((len(NUMBERS), episodes, SLOTS)),
            np.zeros((len(FLAGS), episodes, SLOTS), bool),
        )
        slots, of_lead = np.zeros(episodes, np.intp), np.zeros((len(FEATURES), episodes))
        memory = selector.judge(tracker), selector._log_odds, selector._confirmed
        late, out = float(tracker.radar.delay), (numbers, flags, slots, of_lead)
        report(tracker._cars, tracker._tracks, late, own_speed.astype(float), memory, out)
        lead, named = (
            (np.arange(episodes), slots),
            dict(zip(NUMBERS + FLAGS, [*numbers, *flags], strict=True)),
        )
        tracks = Tracks(
            **named,
            clearance=named["distance"] - self._to_clearance,
            width=np.subtract(*tracker.table.edges.mean[0]),
            path=tracker.path.points[:, : tracker.path.known, :2],
            has_lead=named["confirmed"][lead],
            lead_accel=of_lead[-1],
            features=dict(zip(FEATURES, [*of_lead[:-1], own_speed], strict=True)),
            ready=tracker.frames >= READY_FRAMES,
            stale_for=tracker.stale_for,
        )
        return tracks, lead
