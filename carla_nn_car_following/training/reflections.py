"""Measures what a backend's radar sees of each type of road user."""

from __future__ import annotations

import math
from contextlib import closing

import numpy as np

from ..backends.opening import open_backend
from ..car.radar import Radar, radar_of
from ..car.vehicle import Reflection
from ..config import Params
from ..scenario.case import make_case
from ..scenario.model import Actor, Ego, Scenario
from ..signals import Array, Command, RadarFrame, Truth
from ..support.declared import specs

__all__ = ["CLEARANCE", "TYPES", "measure_reflection"]

TYPES = ("car", "van", "truck", "motorcycle", "bicycle", "pedestrian")  # CARLA has bodies of their own
CLEARANCE, DURATION = 15.0, 4.0  # m, s
MARGIN = 0.1  # m beside a box
ABOVE_ROAD = 0.2  # m
_PLAIN_RADAR = ("radar", "radar_fov", "radar_vertical_fov", "radar_range", "radar_x", "radar_z")


def measure_reflection(kind: str, params: Params) -> tuple[Reflection | None, float]:
    """Seen from behind by the standard radar, with both at rest. Also the returns that it gives in a tick."""
    scenario = Scenario(kind, DURATION, ego=Ego(0.0, set_speed=0.0), vehicles=(Actor(CLEARANCE, 0.0, kind),))
    case = make_case(scenario, params.updated(**{name: getattr(Params, name) for name in _PLAIN_RADAR}))
    radar, frames = radar_of(case.params), []
    with closing(open_backend([case])) as backend:
        for _ in range(case.ticks):
            now, truth = backend.sense()
            if now.radar is not None and now.radar.valid.any():
                frames.append(now.radar)
            backend.apply(Command(-np.ones(1), np.zeros(1)))
            backend.tick()
    rear, side, size = _rear_face(truth, radar)
    depths = np.concatenate([[], *(_depths(frame, rear, side, size, radar) for frame in frames)])
    if not len(depths):
        return None, 0.0
    returns = len(depths) / len(frames)
    found = {"depth": np.median(depths), "share": returns / _rays_on(rear, side, size, radar)}
    limits = specs(Reflection)
    within = {name: round(float(np.clip(value, *limits[name].within)), 2) for name, value in found.items()}
    return Reflection(kind, **within), returns


def _rear_face(truth: Truth, radar: Radar) -> tuple[float, float, Array]:
    """How far ahead of the radar and to its left the middle of the face is; and the box's size."""
    ego, other, size = truth.ego, truth.others, truth.sizes[0, 0]
    place = complex(other.x[0, 0] - ego.x[0], other.y[0, 0] - ego.y[0]) * np.exp(-1j * ego.yaw[0])
    return place.real - size[0] / 2 - radar.mount.x, place.imag, size


def _depths(frame: RadarFrame, rear: float, side: float, size: Array, radar: Radar) -> Array:
    """Of the returns from the body: how far behind the face each lies."""
    level = frame.depth * np.cos(frame.altitude)
    behind, aside = level * np.cos(frame.azimuth) - rear, level * np.sin(frame.azimuth) - side
    height = radar.mount.z + frame.depth * np.sin(frame.altitude)
    least, most = specs(Reflection)["depth"].within
    widening = np.maximum(behind, 0.0) * size[1] / 2 / rear  # of the rays that entered at the face's edge
    on_body = (np.abs(aside) < size[1] / 2 + widening + MARGIN) & (height > ABOVE_ROAD)
    return behind[frame.valid & on_body & (behind > least - MARGIN) & (behind < max(most + MARGIN, size[0]))]


def _rays_on(rear: float, side: float, size: Array, radar: Radar) -> float:
    """The rays of a tick that meet the face. CARLA draws a radius and an angle, both uniformly."""
    (beam,), steps = radar.beams, (np.arange(300) + 0.5) / 300
    spread = rear * steps[:, None] * np.exp(2j * np.pi * steps)
    aside = spread.real * math.tan(math.radians(beam.fov / 2)) - side
    height = spread.imag * math.tan(math.radians(beam.vertical_fov / 2)) + radar.mount.z
    return beam.rays * float(np.mean((np.abs(aside) < size[1] / 2) & (height > 0) & (height < size[2])))
