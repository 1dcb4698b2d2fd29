"""Turns ideal returns into a real sensor's: noise, losses, ghosts, latency and scripted faults."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from ..radar import radar_of
from ..scenario.case import Case
from ..seeding import draw_runs, random_table, runs, table_offsets
from ..signals import Array, RadarFrame

_STREAM = 1 << 40  # keeps this noise apart from the ray directions of the same tick
_GHOST_FASTEST, _GHOST_SPAN = -40.0, 50.0  # m/s: a ghost's Doppler is anything from -40 to 10


class RadarFaults:
    """Call `apply` once a tick, with a frame that has `Radar.rays` columns for each beam."""

    def __init__(self, cases: Sequence[Case]) -> None:
        radar = self._radar = radar_of(cases[0].params)
        self._dt = cases[0].params.dt
        self._seeds = np.array([case.params.seed for case in cases])
        self._faults = [(row, fault) for row, case in enumerate(cases) for fault in case.scenario.faults]
        self._spells = np.array([(f.at, f.at + f.over) for _, f in self._faults]).reshape(-1, 2).T
        rays = radar.rays * len(radar.beams)
        in_depth, in_azimuth, in_doppler = (random_table("normal", stream, rays) for stream in (11, 12, 13))
        noise = radar.range_noise * in_depth, in_azimuth, radar.doppler_noise * in_doppler
        self._noise = runs(*noise, random_table("uniform", 14, rays)) if radar.range_noise else None
        self._ghosts = runs(random_table("uniform", 15, 5))
        self._azimuth_noise = radar.column_azimuth_noise()[:rays, None]
        self._ticks = 0
        self._in_transit: RadarFrame | None = None
        self._delivered: RadarFrame | None = None

    def apply(self, frame: RadarFrame) -> RadarFrame:
        if self._noise is not None:
            frame = self._with_noise(frame, self._noise)
        if self._radar.late:
            nothing_yet = replace(
                frame, valid=np.zeros_like(frame.valid), received=np.zeros_like(frame.received)
            )
            frame, self._in_transit = self._in_transit or nothing_yet, frame
        t = self._ticks * self._dt + 1e-9
        if self._faults and len(active := np.flatnonzero((self._spells[0] <= t) & (t < self._spells[1]))):
            frame = self._with_faults(frame, active)
        self._ticks += 1
        self._delivered = frame
        return frame

    def _with_noise(self, frame: RadarFrame, noise: Array) -> RadarFrame:
        """Rays come first in here, as in the ray caster and the tracker."""
        radar = self._radar
        for_noise, for_ghost, *_ = table_offsets(self._seeds, _STREAM + self._ticks)
        in_depth, in_azimuth, in_doppler, chance = draw_runs(noise, for_noise)
        appears, far, across, up, speed = draw_runs(self._ghosts, for_ghost)[0]
        beam = radar.beams[self._ticks % len(radar.beams)]
        real_and_ghost = (
            (frame.depth.T + in_depth, 1 + far * (beam.range - 1)),
            (frame.azimuth.T + self._azimuth_noise * in_azimuth, np.radians(beam.fov * (across - 0.5))),
            (frame.altitude.T, np.radians(beam.vertical_fov * (up - 0.5))),
            (frame.velocity.T + in_doppler, _GHOST_FASTEST + speed * _GHOST_SPAN),
            (frame.valid.T & (chance >= radar.lost_share), (appears < radar.ghost_rate) & frame.received),
        )
        depth, azimuth, altitude, velocity, valid = (
            np.concatenate([a, b[None]]).T for a, b in real_and_ghost
        )
        return RadarFrame(depth, azimuth, altitude, velocity, valid, frame.received)

    def _with_faults(self, frame: RadarFrame, active: Array) -> RadarFrame:
        names = [field.name for field in fields(frame)]
        frame = RadarFrame(*(getattr(frame, name).copy(order="K") for name in names))
        for row, fault in (self._faults[index] for index in active):
            if fault.type in ("blackout", "blind"):
                frame.valid[row] = False
                frame.received[row] &= fault.type == "blind"
            elif fault.type == "misaligned":
                frame.azimuth[row] -= np.radians(fault.angle)
            elif fault.type == "frozen" and self._delivered:
                for name in names:
                    getattr(frame, name)[row] = getattr(self._delivered, name)[row]
        return frame
