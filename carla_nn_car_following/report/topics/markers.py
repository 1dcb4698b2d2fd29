"""What a viewer draws: the vehicles, the lane's edges and the estimated lead."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ...episode import Tick
from ...signals import LANE_WIDTH, Array
from ...vehicle import EGO_HEIGHT, EGO_LENGTH, EGO_WIDTH
from .parts import ODOM, Message, header, pose, xyz

CUBE, LINE_STRIP, TEXT = 1, 4, 9  # Marker's types
DELETE = 2
BLUE, ORANGE, GREY = (0.2, 0.5, 0.9, 0.8), (0.95, 0.6, 0.1, 0.8), (0.6, 0.6, 0.6, 0.8)
WHITE, GREEN = (1.0, 1.0, 1.0, 1.0), (0.1, 0.9, 0.4, 0.7)
PLATE = (0.1, 2.2, 2.0)  # m: stands where the nets put the lead's rear bumper


def markers(tick: Tick, lane: Array) -> Message:
    """`lane` is the centre line in the world."""
    direction = np.gradient(lane, axis=0)
    heading = np.unwrap(np.arctan2(direction[:, 1], direction[:, 0]))
    drawn = [*_vehicles(tick), *_edges(lane, heading), *_estimate(tick, lane, heading)]
    return {"markers": [{"header": header(tick.t, ODOM), **marker} for marker in drawn]}


def _marker(group: str, number: int, kind: int, size: Iterable[float], colour: Iterable[float]) -> Message:
    return {
        "ns": group,
        "id": number,
        "type": kind,
        "pose": pose((0, 0, 0)),
        "scale": xyz(size),
        "color": dict(zip("rgba", colour, strict=True)),
    }


def _box(
    group: str, number: int, place: Iterable[float], size: tuple[float, ...], colour: Iterable[float]
) -> Message:
    x, y, z, yaw = place
    return _marker(group, number, CUBE, size, colour) | {"pose": pose((x, y, z + size[2] / 2), yaw)}


def _vehicles(tick: Tick) -> list[Message]:
    truth = tick.truth
    ego, others = (np.array([*vars(poses).values()])[:, 0] for poses in (truth.ego, truth.others))
    boxes = [_box("ego", 0, ego, (EGO_LENGTH, EGO_WIDTH, EGO_HEIGHT), BLUE)]
    for number, (place, size) in enumerate(zip(others.T, truth.sizes[0], strict=True)):
        box = _box("vehicles", number, place, tuple(size), ORANGE if number == truth.lead_index[0] else GREY)
        boxes.append(box if size.any() else _gone("vehicles", number))
    return boxes


def _edges(lane: Array, heading: Array) -> list[Message]:
    to_left = LANE_WIDTH / 2 * np.column_stack([-np.sin(heading), np.cos(heading), np.zeros(len(lane))])
    return [
        _marker("lane", number, LINE_STRIP, (0.15, 0, 0), WHITE) | {"points": [*map(xyz, edge.tolist())]}
        for number, edge in enumerate([lane + to_left, lane - to_left])
    ]


def _estimate(tick: Tick, lane: Array, heading: Array) -> list[Message]:
    estimate = tick.decision.estimate
    if estimate is None:
        return []
    if not estimate.present[0]:
        return [_gone("estimate", 0), _gone("estimate", 1)]
    steps = np.linalg.norm(np.diff(lane, axis=0), axis=1)
    stations = np.cumsum([tick.observation.lane[0, 0, 0], *steps])
    ahead = EGO_LENGTH / 2 + estimate.clearance[0]
    x, y, z, yaw = (float(np.interp(ahead, stations, column)) for column in (*lane.T, heading))
    label = _marker("estimate", 1, TEXT, (0, 0, 1.0), WHITE) | {
        "pose": pose((x, y, z + PLATE[2] + 1.0)),
        "text": f"{estimate.gap[0]:.1f}m\n{estimate.v_rel[0]:+.1f}m/s",
    }
    return [_box("estimate", 0, (x, y, z, yaw), PLATE, GREEN), label]


def _gone(group: str, number: int) -> Message:
    return {"ns": group, "id": number, "action": DELETE}
