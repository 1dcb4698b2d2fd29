"""The selector's inputs for each track, called cues. Left and right are mirrored into near and far."""

import numpy as np

from ..car.vehicle import EGO_LENGTH, EGO_WIDTH
from ..signals import Array
from .clutter_map import Clutter
from .course import course_shift
from .track_table import TrackTable
from .tracker import Tracker

CORRIDOR = EGO_WIDTH / 2 + 0.25  # m to each side of the path that an obstacle reaches into
PASSING = EGO_LENGTH + 2.0  # m that we drive alongside an object
OVERTAKING_WITHIN = 2.5  # s until we are level with a vehicle, under which we look farther ahead
OVERTAKING_HORIZON = 5.0  # s that we then look ahead
NEVER, LONG_AGO = 10.0, 3.0  # s that stand for any later time, and for any earlier one

# Roots, logarithms and asinh keep a few large values from hiding the small ones.
MEANINGS = {
    "distance": "the square root of the track's distance along the ego's path, in m",
    "own_speed": "the ego's speed, in m/s",
    "speed": "the track's speed along the ego's path, in m/s",
    "accel": "the track's acceleration, in m/s²",
    "reached_in": "the time until the ego reaches the track, at most 10 s",
    "existence": "the log-odds that the track is a real object",
    "age": "the square root of the track's age in s; an age over 3 s counts as 3 s",
    "seen_for": "log(1 + the time in s for which the track's rear was seen); over 3 s counts as 3 s",
    "unseen_for": "the time since the track's last radar return, at most 3 s",
    "detectable": "the share of the track's rear that lies inside the radar's beam",
    "standing": "1 if the track has never been seen to move, otherwise 0",
    "near_edge": "the distance from the middle of the ego's path to the track's nearer side, at most 6 m; "
    "negative if the track covers the middle",
    "width": "the track's width, in m",
    "crossing_nearby": "asinh of the highest sideways speed among slow tracks at the same distance, in m/s; "
    "0 for a track that moves along the road",
    "near_edge_speed": "asinh of the speed at which the track's nearer side leaves the ego's path, in m/s",
    "far_edge_speed": "asinh of the speed at which the track's farther side leaves the ego's path, in m/s",
    "strayed": "asinh of how much farther from the ego's path the track is than it usually was, in m",
    "intrusion": "asinh of how far the track will reach into the strip of road that the ego needs, "
    "if it keeps its sideways speed, in m",
    "edge_error": "the standard deviation of `near_edge`, in m",
    "edge_speed_error": "the standard deviation of the sideways speed of the track's nearer side, in m/s",
    "path_error": "log(0.03 + the uncertainty of the ego's path at the track, in m)",
    "curvature": "asinh(100 m times the path's curvature at the track); "
    "positive if it bends towards the track",
    "off_own_course": "how much farther the track is from the course that the ego's yaw rate predicts than "
    "from the path, in m; scaled down for a distant track",
    "course_shift": "how far the ego will leave its path towards the track in a tight bend, in m",
    "off_axis": "the track's angle from the radar's axis, scaled so that 1 is near the edge of the view",
    # The rest is zero for a moving track, so that its selection does not depend on how dense a radar is.
    "contrast": "asinh of how much the count of stationary returns at the track exceeds the count on the "
    "road, in standard errors",
    "peak": "log(1 + the count of recent stationary returns at the track)",
    "before": "like `peak`, but counted 3 to 6 m nearer than the track",
    "behind": "like `peak`, but counted 3 to 6 m beyond the track",
    "less_beside": "like `peak`, but counted next to the track, on the side with fewer returns",
    "more_beside": "like `peak`, but counted next to the track, on the side with more returns",
    "far_beside": "like `less_beside`, but counted farther to the side",
    "corners": "like `peak`, but counted in the four areas that lie diagonally from the track",
    "hits": "log(1 + the count of recent returns from the track)",
    "through": "log(1 + the count of recent rays that passed through the track's position)",
    "height": "asinh of the height of the track's returns above the ground around it, in m",
    "height_error": "the square root of the uncertainty of a height at the track's distance, in m",
    "in_beam": "the angle from the beam's axis up to the track's returns, in rad",
    "above_road": "asinh of the height of the returns from the track's rear above the road's returns, in m",
}
CUES = tuple(MEANINGS)


def look_ahead(distance: Array, own_speed: Array, speed: Array) -> tuple[Array, Array]:
    """The first and last time, in s from now, at which an object in our corridor is an obstacle.

    A moving vehicle is an obstacle from shortly before it enters our path, until just before it has left.
    One that we are about to overtake is an obstacle if it enters before we are past. A stationary or
    crossing object counts only around the time at which we get there.
    """
    closing = np.maximum(own_speed - speed, 1e-3)
    reached, passed = distance / closing, (distance + PASSING) / closing
    along = np.abs(speed) > 2.0
    first = np.where(along | (own_speed < 3.0), np.minimum(reached / 3, 0.3), (reached - 1.5).clip(0.0, 2.5))
    soon = np.where(along, (1.2 + 0.4 * (own_speed - speed)).clip(0.5, 2.5), 3.0)
    soon = np.where(along & (reached < OVERTAKING_WITHIN), OVERTAKING_HORIZON, soon)
    return first, np.maximum(np.minimum(passed, soon), first)


def intrusion(near_edge: Array, width: Array, outward_speed: Array, first: Array, last: Array) -> Array:
    """How far, at most, a body that holds its sideways speed reaches into our corridor in that time."""
    middles = [near_edge + width / 2 + outward_speed * t for t in (first, last)]
    nearest = np.maximum(np.maximum(np.minimum(*middles), -np.maximum(*middles)), 0.0)
    return CORRIDOR + width / 2 - nearest


def _crossing_nearby(table: TrackTable, at: Array) -> Array:
    """The lateral speed of the fastest crossing track at the same distance, which may be the same body."""
    distance, sideways = (
        table.in_slots(table.distance),
        table.in_slots(table.edges.mean[1].mean(axis=0) * table.slow),
    )
    level = np.abs(distance[table.episode[at]] - table.distance[at, None]) < EGO_WIDTH
    speeds = sideways[table.episode[at]] * level
    return speeds[np.arange(len(at)), np.abs(speeds).argmax(axis=1)]


def cues_of(tracker: Tracker, at: Array) -> dict[str, Array]:
    """Of the tracks with the index `at`, by the names in CUES."""
    table, state, episode = tracker.table, tracker.table.state, tracker.table.episode[at]
    lateral, distance, speed = table.lateral[at], np.maximum(table.distance[at], 0.0), table.speed[at]
    own_speed, on_left, slow = tracker.car.speed[episode], lateral > 0, table.slow[at]
    side, near = np.where(on_left, 1.0, -1.0), on_left * 1
    (near_edge, near_speed), (far_edge, far_speed) = (
        side * table.edges.mean[:, edge, at] for edge in (near, 1 - near)
    )
    width, x, y = far_edge - near_edge, state.x[at], state.y[at]
    shift = course_shift(tracker, at, near_edge)
    near_edge = near_edge - shift
    own_course = tracker.car.yaw_rate[episode] / np.maximum(own_speed, 2.0) * x * x / 2
    clutter = Clutter(*table.clutter_rows.take(at, axis=1))
    height_error = np.sqrt(tracker.noise.of_road_height(distance, tracker.path.has_height))
    height_error += distance * tracker.noise.elevation**0.5 / 3
    off_axis = np.abs(np.arctan2(y, x - tracker.radar.mount.x)) / tracker.radar.edge_of_view
    return {
        "distance": np.sqrt(distance),
        "own_speed": own_speed,
        "speed": speed,
        "accel": table.accel[at].clip(-8.0, 4.0),
        "reached_in": np.minimum(distance / np.maximum(own_speed - speed, 1e-3), NEVER),
        "existence": state.existence[at],
        "age": np.sqrt(np.minimum(state.age[at], LONG_AGO)),
        "seen_for": np.log1p(np.minimum(state.frames[at] * tracker.dt, LONG_AGO)),
        "unseen_for": np.minimum(state.unseen_for[at], LONG_AGO),
        "detectable": state.detectable[at],
        "near_edge": np.minimum(near_edge, 6.0),
        "width": width,
        "near_edge_speed": np.arcsinh(near_speed),
        "far_edge_speed": np.arcsinh(far_speed),
        "crossing_nearby": np.arcsinh(side * _crossing_nearby(table, at)) * slow,
        "strayed": np.arcsinh(side * (lateral - state.usual_lateral[at])),
        "intrusion": np.arcsinh(
            intrusion(near_edge, width, near_speed, *look_ahead(distance, own_speed, speed))
        ),
        "edge_error": np.sqrt(table.edges.variance(0)[near, at]),
        "edge_speed_error": np.sqrt(table.edges.variance(1)[near, at]),
        "path_error": np.log(state.path_error[at] + 0.03),
        "curvature": np.arcsinh(100 * side * state.curvature[at]),
        "course_shift": shift,
        "off_own_course": side
        * (y - own_course - state.lateral[at]).clip(-3.0, 3.0)
        / (1 + (distance / 25) ** 2),
        "off_axis": np.minimum(off_axis, 2.0),
        "standing": table.standing[at] * 1.0,
        "contrast": np.arcsinh(clutter.contrast),
        "peak": np.log1p(clutter.peak),
        "before": np.log1p(clutter.before),
        "behind": np.log1p(clutter.behind),
        "less_beside": np.log1p(np.minimum(clutter.left, clutter.right)),
        "more_beside": np.log1p(np.maximum(clutter.left, clutter.right)),
        "far_beside": np.log1p(np.minimum(clutter.far_left, clutter.far_right)),
        "corners": np.log1p(clutter.corners),
        "hits": np.log1p(state.hits[at] * slow),
        "through": np.log1p(state.through[at] * slow),
        "height": np.arcsinh(clutter.height),
        "height_error": np.sqrt(height_error) * slow,
        "in_beam": np.arctan2(state.height[at], distance + 1.0) * slow,
        "above_road": np.arcsinh(state.above_road[at]) * slow,
    }
