"""What a viewer draws: the vehicles, the lane's edges, the tracks and the estimated lead."""

from collections.abc import Iterable

import numpy as np

from ..car.vehicle import EGO_HEIGHT, EGO_LENGTH, EGO_WIDTH
from ..driving.episode import Tick
from ..perception.tracks import Tracks
from ..signals import Array
from .cloud import track_places
from .parts import BASE, ODOM, Message, header, pose, xyz

CUBE, LINE_STRIP, TEXT = 1, 4, 9  # Marker's types
DELETE = 2
EGO_COLOUR, LEAD_RGB, OTHER_COLOUR = (0.2, 0.5, 0.9, 0.8), (0.95, 0.6, 0.1, 0.8), (0.6, 0.6, 0.6, 0.8)
WHITE, GREEN = (1.0, 1.0, 1.0, 1.0), (0.1, 0.9, 0.4, 0.7)
LABEL_HEIGHT = 4.6  # m: above the estimate
ESTIMATE_SIZE = (0.1, 2.2, 2.0)  # m: a thin box at the estimated place of the lead's rear bumper


def markers(tick: Tick, lane: Array, lane_width: float) -> Message:
    """`lane` is the centre line in the world."""
    direction = np.gradient(lane, axis=0)
    heading = np.unwrap(np.arctan2(direction[:, 1], direction[:, 0]))
    drawn = [*_vehicles(tick), *_edges(lane, heading, lane_width), *_estimate(tick, lane, heading)]
    frames = (ODOM, drawn), (BASE, _probabilities(tick.decision.tracks) if tick.decision.tracks else [])
    return {"markers": [{"header": header(tick.t, name), **each} for name, some in frames for each in some]}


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
    boxes = [_box("ego", 0, ego, (EGO_LENGTH, EGO_WIDTH, EGO_HEIGHT), EGO_COLOUR)]
    for number, (place, size) in enumerate(zip(others.T, truth.sizes[0], strict=True)):
        colour = LEAD_RGB if number == truth.lead_index[0] else OTHER_COLOUR
        box = _box("vehicles", number, place, tuple(size), colour)
        boxes.append(box if size.any() else _deletion("vehicles", number))
    return boxes


def _edges(lane: Array, heading: Array, width: float) -> list[Message]:
    to_left = width / 2 * np.column_stack([-np.sin(heading), np.cos(heading), np.zeros(len(lane))])
    return [
        _marker("lane", number, LINE_STRIP, (0.15, 0, 0), WHITE) | {"points": [*map(xyz, edge.tolist())]}
        for number, edge in enumerate([lane + to_left, lane - to_left])
    ]


def _estimate(tick: Tick, lane: Array, heading: Array) -> list[Message]:
    estimate = tick.decision.estimate
    if estimate is None:
        return []
    if not estimate.present[0]:
        return [_deletion("estimate", 0), _deletion("estimate", 1)]
    assert tick.observation.lane is not None
    steps = np.linalg.norm(np.diff(lane, axis=0), axis=1)
    stations = np.cumsum([tick.observation.lane[0, 0, 0], *steps])
    ahead = EGO_LENGTH / 2 + estimate.clearance[0]
    x, y, z, yaw = (float(np.interp(ahead, stations, column)) for column in (*lane.T, heading))
    label = _marker("estimate", 1, TEXT, (0, 0, 1.0), WHITE) | {
        "pose": pose((x, y, z + ESTIMATE_SIZE[2] + 1.0)),
        "text": f"{estimate.gap[0]:.1f}m\n{estimate.v_rel[0]:+.1f}m/s",
    }
    return [_box("estimate", 0, (x, y, z, yaw), ESTIMATE_SIZE, GREEN), label]


def _probabilities(tracks: Tracks) -> list[Message]:
    """A label for each track. It is green if the track is selected as an obstacle."""
    labels = []
    for number, (x, y, _) in enumerate(track_places(tracks)):
        probability, colour = tracks.probability[0, number], GREEN if tracks.confirmed[0, number] else WHITE
        text = {"pose": pose((x, y, LABEL_HEIGHT)), "text": f"{probability:.0%}"}
        label = _marker("tracks", number, TEXT, (0, 0, 0.8), colour) | text
        labels.append(label if probability > 0 else _deletion("tracks", number))
    return labels


def _deletion(group: str, number: int) -> Message:
    return {"ns": group, "id": number, "action": DELETE}
