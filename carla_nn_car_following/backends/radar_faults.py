"""Turns ideal returns into a real sensor's: noise, losses, ghosts, latency and scripted faults."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..car.radar import Radar, radar_of
from ..scenario.case import Case
from ..scenario.model import Fault
from ..signals import Array, Observation, RadarFrame
from ..support.seeding import RandomTables, Stream, random_table, table_offsets, within_one

_GHOST_FASTEST, _GHOST_SPAN = -40.0, 50.0  # m/s: a ghost's Doppler is anything from -40 to 10


def mounting_error(radar: Radar, seeds: Array) -> Array:
    """(2, B) radians by which each episode's radar points to the left of, and above, where it should."""
    bounds = np.radians([[radar.yaw_error], [radar.pitch_error]])
    return (bounds * within_one(seeds, Stream.MOUNTING)[:2]).astype(np.float32)


def as_if_tilted(exact: Observation, radar: Radar, seeds: Array) -> Observation:
    """Adds the mounting error and the sheet's dive to a straight radar's returns, such as CARLA's."""
    frame, (yaw, pitch) = exact.radar, mounting_error(radar, seeds)
    assert frame is not None
    body = exact.pitch
    if radar.dive is not None:
        body = np.arctan(exact.slope) + np.radians(radar.dive) * exact.accel
    up = (pitch + body - exact.pitch).astype(np.float32)[:, None]
    altitude = frame.altitude - up * np.cos(frame.azimuth)
    frame = replace(frame, azimuth=frame.azimuth - yaw[:, None], altitude=altitude)
    return replace(exact, radar=frame, pitch=body)


class _Noise(NamedTuple):
    """Rows and columns of four are depth, azimuth, altitude and velocity."""

    drawn: RandomTables  # four of standard deviation 1, and the chance that decides a loss
    scales: Array  # (4, R)
    ghosts: RandomTables  # whether each appears, then four shares of the spans
    lowest: Array  # (beams, 4) of a ghost
    spans: Array


@lru_cache(maxsize=4)
def _noise_of(radar: Radar) -> _Noise | None:
    rays = radar.ray_columns
    in_azimuth, in_altitude = radar.column_azimuth_noise()[:rays], np.radians(radar.elevation_noise)
    scales = np.array(np.broadcast_arrays(radar.range_noise, in_azimuth, in_altitude, radar.doppler_noise))
    if not (scales.any() or radar.lost_share or radar.ghost_rate):
        return None
    normals = (random_table("normal", stream, rays) for stream in (11, 12, 16, 13))
    spans = np.array([(b.range - 1, *np.radians([b.fov, b.vertical_fov]), _GHOST_SPAN) for b in radar.beams])
    return _Noise(
        RandomTables(*normals, random_table("uniform", 14, rays)),
        scales.astype(np.float32),
        RandomTables(random_table("uniform", 15, 5 * radar.ghost_columns)),
        (spans * [0, -0.5, -0.5, 0] + [1, 0, 0, _GHOST_FASTEST]).astype(np.float32),
        spans.astype(np.float32),
    )


class RadarFaults:
    """Call `apply` once a tick, with a frame of `Radar.ray_columns` columns."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._radar, self._dt = radar_of(cases[0].params), cases[0].params.dt
        self._noise = _noise_of(self._radar)
        self._seeds, self._ticks = np.zeros((2, len(cases)), dtype=np.int64)
        self._faults: list[tuple[int, Fault]] = []
        self._late = round(self._radar.delay / self._dt)
        self._in_transit: deque[RadarFrame] = deque(maxlen=self._late + 1)
        self._delivered: RadarFrame | None = None
        self.restart(np.arange(len(cases)), cases)

    def restart(self, rows: Array, cases: Sequence[Case]) -> None:
        self._seeds[rows], self._ticks[rows] = [case.params.seed for case in cases], 0
        self._faults = [(row, fault) for row, fault in self._faults if row not in rows]
        self._faults += [
            (row, f) for row, case in zip(rows, cases, strict=True) for f in case.scenario.faults
        ]
        periods = np.array([(row, f.at, f.at + f.over) for row, f in self._faults]).reshape(-1, 3).T
        self._fault_rows, self._periods = periods[0].astype(np.intp), periods[1:]

    def apply(self, frame: RadarFrame) -> RadarFrame:
        returns, valid = [frame.depth, frame.azimuth, frame.altitude, frame.velocity], frame.valid
        if self._noise:
            returns, valid = self._with_noise(self._noise, returns, valid)
            valid[:, self._radar.ray_columns :] &= frame.received[:, None]
        depth, azimuth, altitude, velocity = returns
        altitude = altitude if self._radar.has_elevation else np.zeros_like(altitude)
        t = (self._ticks * self._dt).round(9)
        self._in_transit.append(RadarFrame(depth, azimuth, altitude, velocity, valid, frame.received, t))
        frame = self._in_transit[0]
        if self._late and not (arrived := self._ticks >= self._late).all():
            valid, received = frame.valid & arrived[:, None], frame.received & arrived
            frame = replace(frame, valid=valid, received=received, stamp=frame.stamp * arrived)
        if self._faults:
            t = t[self._fault_rows] + 1e-9
            if len(active := np.flatnonzero((self._periods[0] <= t) & (t < self._periods[1]))):
                frame = self._with_faults(frame, active)
        self._ticks += 1
        self._delivered = frame
        return frame

    def _with_noise(self, noise: _Noise, ideal: Sequence[Array], valid: Array) -> tuple[list[Array], Array]:
        """The returns with their errors, and then the ghosts, which take turns among the beams."""
        radar, ghosts, beam = self._radar, self._radar.ghost_columns, self._ticks % len(self._radar.beams)
        for_noise, for_ghosts, *_ = table_offsets(self._seeds, Stream.RADAR_NOISE + self._ticks)
        (for_each_ghost,) = noise.ghosts.draw(for_ghosts)
        appears, *shares = for_each_ghost.reshape(len(beam), 5, ghosts).swapaxes(0, 1)
        false = noise.lowest[beam].T[..., None] + noise.spans[beam].T[..., None] * shares
        drawn, returns = noise.drawn.draw(for_noise), []
        for exact, scale, of_ghosts, noisy in zip(ideal, noise.scales, false, drawn, strict=False):
            noisy *= scale
            noisy += exact
            returns.append(np.concatenate([noisy, of_ghosts], axis=1))
        kept = valid & (next(drawn) >= radar.lost_share)
        return returns, np.concatenate([kept, appears * ghosts < radar.ghost_rate], axis=1)

    def _with_faults(self, frame: RadarFrame, active: Array) -> RadarFrame:
        frame = RadarFrame(*(array.copy(order="K") for array in vars(frame).values()))
        for row, fault in (self._faults[index] for index in active):
            if fault.type in ("blackout", "blind"):
                frame.valid[row] = False
                frame.received[row] &= fault.type == "blind"
            elif fault.type == "misaligned":
                frame.azimuth[row] -= np.radians(fault.angle)
            elif fault.type == "frozen" and self._delivered and self._ticks[row]:
                for name, array in vars(frame).items():
                    array[row] = getattr(self._delivered, name)[row]
        return frame
