"""Turns ideal returns into a real sensor's: noise, losses, ghosts, latency and scripted faults."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from ..radar import radar_of
from ..scenario.case import Case
from ..seeding import random_table, runs, table_offsets
from ..signals import Array, RadarFrame

_STREAM = 1 << 40  # keeps this noise apart from the ray directions of the same tick
_GHOST_SPEEDS = (-40.0, 10.0)  # m/s


class RadarFaults:
    """Call `apply` once a tick, with a frame that has `Radar.rays` columns for each beam."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._radar, self._dt = radar_of(cases[0].params), cases[0].params.dt
        self._seeds = np.array([case.params.seed for case in cases])
        self._faults = [(row, fault) for row, case in enumerate(cases) for fault in case.scenario.faults]
        self._spells = np.array([(f.at, f.at + f.over) for _, f in self._faults]).reshape(-1, 2).T
        columns = self._radar.rays * len(self._radar.beams)
        self._normal = runs(random_table("normal", 11, columns))
        self._uniform = runs(random_table("uniform", 12, columns + 5))
        self._azimuth_noise = self._radar.column_azimuth_noise()[:columns]
        self._ticks = 0
        self._in_transit: RadarFrame | None = None
        self._delivered: RadarFrame | None = None

    def apply(self, frame: RadarFrame) -> RadarFrame:
        if self._radar.range_noise:
            frame = self._with_noise(frame)
        if self._radar.late:
            nothing_yet = replace(
                frame, valid=np.zeros_like(frame.valid), received=np.zeros_like(frame.received)
            )
            frame, self._in_transit = self._in_transit or nothing_yet, frame
        t = self._ticks * self._dt + 1e-9
        if len(active := np.flatnonzero((self._spells[0] <= t) & (t < self._spells[1]))):
            frame = self._with_faults(frame, active)
        self._ticks += 1
        self._delivered = frame
        return frame

    def _with_noise(self, frame: RadarFrame) -> RadarFrame:
        radar = self._radar
        for_depth, for_azimuth, for_velocity, for_chance = table_offsets(self._seeds, _STREAM + self._ticks)
        chance = self._uniform[for_chance]
        appears, far, across, up, speed = chance[:, :5].T
        beam = radar.beams[self._ticks % len(radar.beams)]

        def with_ghost(returns: Array, ghost: Array) -> Array:
            return np.concatenate([returns, ghost[:, None].astype(returns.dtype)], axis=1)

        return RadarFrame(
            with_ghost(frame.depth + radar.range_noise * self._normal[for_depth], 1 + far * (beam.range - 1)),
            with_ghost(
                frame.azimuth + self._azimuth_noise * self._normal[for_azimuth],
                np.radians(beam.fov * (across - 0.5)),
            ),
            with_ghost(frame.altitude, np.radians(beam.vertical_fov * (up - 0.5))),
            with_ghost(
                frame.velocity + radar.doppler_noise * self._normal[for_velocity],
                np.interp(speed, (0, 1), _GHOST_SPEEDS),
            ),
            with_ghost(
                frame.valid & (chance[:, 5:] >= radar.lost_share),
                (appears < radar.ghost_rate) & frame.received,
            ),
            frame.received,
        )

    def _with_faults(self, frame: RadarFrame, active: Array) -> RadarFrame:
        names = [field.name for field in fields(frame)]
        frame = RadarFrame(*(getattr(frame, name).copy() for name in names))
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
