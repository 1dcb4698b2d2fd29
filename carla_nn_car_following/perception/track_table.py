"""The tracks of a batch: a Kalman filter along the path and one for each edge, and a chance of existing."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from ..car.radar import Radar
from ..signals import Array
from .association import GATE_SIGMAS, Evidence, Gates
from .kalman import Kalman
from .path import Path
from .returns import Noise

SLOTS = 12
_OUTWARD = np.array([1.0, -1.0])[:, None, None]  # of the left edge and the right

# Motion. A drift is the variance gained in a second.
ACCEL_DRIFT, MANOEUVRE_DRIFT = 0.5, 40.0  # (m/s²)²; the second while the speed departs from its prediction
SURPRISE = 2.5  # standard deviations of such a departure
UNSEEN_ACCEL = 2.5  # m/s²: standard deviation of what a vehicle may do between two returns
DISTANCE_DRIFT, EDGE_DRIFT, LATERAL_SPEED_DRIFT = 0.03, 0.01, 0.25  # m², m², (m/s)²
SLOW_DRIFT, CROSSING_DRIFT = 0.08, 150.0  # (m/s)², sideways; the second while both edges run away
UNDER_WAY = 0.7  # m/s sideways from which one such frame is believed; else it takes two
STOPPING = 0.3  # s in which the sideways speed of a vehicle that has stopped dies away
BRAKING = 1.0  # m/s²: a track that slows harder is expected to go on doing so
SETTLING = 1.5  # s in which an unseen track's acceleration and sideways speed die away
USUAL_LATERAL_TIME = 2.0  # s over which a track's usual offset is averaged
NARROWEST, WIDEST, LONGEST = 0.3, 2.8, 13.0  # m of a body
STICKS_OUT = 0.8  # m beside a body, from which a track is another vehicle's
WIDEST_STANDING = 4.0  # m: it may stand across the road
MOVING = 1.5  # m/s

# Existence, as log-odds.
BORN, DEAD, CERTAIN = -3.0, -5.0, 8.0
FOR_A_HIT, FOR_A_RAY_THROUGH = 3.0, -0.7
FADING, FADING_OUT_OF_VIEW, FADING_UNPROVEN = 1.0, 0.4, 5.0  # in a second without either
COUNT_TIME = 0.5  # s over which hits and rays through are counted
NEW = 0.5  # s of age under which a track may not share an older one's place
LOST = 0.5  # s without a return after which a track is only remembered
BODY_HEIGHT = 1.3  # m under which a ray cannot pass over a car

# Close by, a high radar looks over a car, and any radar over something low.
SUNK_SHARE = 0.5  # of the way from the beam's axis to its floor, below which such a body's returns lie
CLOSE_BY = 10.0  # m
LOWEST_BODY = 0.5  # m: where the beam reaches lower, low returns are the road's
SUNK_SLOWING = 1.0  # m/s² by which a track that is lost below the beam is taken to slow, until it shows again
TO_SHOW_AGAIN = 2.0  # returns in a frame. Its gates are wide by then, and a ghost would drive it away.
ROOF_SPEED = 0.3  # m/s under which a new track just beyond a sunk one is its roof, and not its heir
ELEVATION_GAIN = 0.3  # of each frame, in a track's mean elevation


@dataclass
class Columns:
    """(B, N) arrays. A slot is free while `live` is 0."""

    live: Array
    existence: Array
    moved: Array  # 1 once it has been seen to move
    age: Array
    unseen_for: Array  # s since its last return
    unobserved_for: Array  # s since a ray hit it or went through its place
    hits: Array  # faded counts
    through: Array
    usual_lateral: Array
    surprise: Array  # of its last speed, in standard deviations
    running: Array  # 1 or -1 if both edges lay far to that side in its last frame, else 0
    elevation: Array  # of its returns, from the beam's axis
    # Where it was last put on the path: the middle of its rear in the car's frame, and the path there.
    x: Array
    y: Array
    distance: Array
    lateral: Array
    cos: Array
    sin: Array
    curvature: Array
    path_error: Array
    road_height: Array
    # From its last returns, for the perception net.
    azimuth: Array
    slant: Array
    spread: Array
    points: Array


class TrackTable:
    def __init__(self, radar: Radar, noise: Noise, episodes: int, dt: float) -> None:
        self._radar, self._noise, self._dt = radar, noise, dt
        self.beam_floor = float(np.radians(max(beam.vertical_fov for beam in radar.beams) / 2))
        self.state = np.zeros((len(fields(Columns)), episodes, SLOTS))
        self.columns = Columns(*self.state)
        self.along = Kalman(3, (episodes, SLOTS), dt)  # distance of the rear from the radar, speed, accel
        self.edges = Kalman(2, (2, episodes, SLOTS), dt)  # offset and its speed, of the left and right edge
        self.distance, self.speed, self.accel = self.along.mean

    @property
    def lateral(self) -> Array:
        return (self.edges.mean[0, 0] + self.edges.mean[0, 1]) / 2

    @property
    def slow(self) -> Array:
        return (self.columns.live > 0) & (np.abs(self.speed) < MOVING)

    @property
    def standing(self) -> Array:
        """Live tracks that have never been seen to move, and so may be scenery."""
        return self.slow & (self.columns.moved == 0)

    @property
    def sunk(self) -> Array:
        """Tracks of which the beam shows the top at most. Rays that miss them say nothing."""
        own, height, reach = self.columns, self._radar.mount.z, np.maximum(self.distance, 0.5)
        elevation = own.elevation if self._radar.has_elevation else (BODY_HEIGHT - height) / reach
        low = (elevation < -SUNK_SHARE * self.beam_floor) & (reach * self.beam_floor < height - LOWEST_BODY)
        return low & (own.existence > 0)

    @property
    def _out_of_view(self) -> Array:
        own = self.columns
        return np.abs(own.y) > (own.x - self._radar.mount.x) * np.tan(self._radar.edge_of_view)

    def predict(self, travelled: Array, turned: Array, path: Path) -> None:
        """Objects follow the road. Places are kept in the car's frame, so a new path moves none."""
        own, dt, before = self.columns, self._dt, self.speed.copy()
        for each in (own.age, own.unseen_for, own.unobserved_for):
            each += dt
        settling = np.where(own.unseen_for > LOST, np.exp(-dt / SETTLING), 1.0) * own.live
        self.along.predict(ACCEL_DRIFT)
        # Were it really coming back into the beam, it would be seen.
        returning = self._out_of_view & (own.unseen_for > dt) & (self.edges.mean[1] * own.y < 0)
        stopped = (self.slow & ~self.standing) | returning
        self.edges.predict(np.where(self.slow, SLOW_DRIFT, LATERAL_SPEED_DRIFT))
        self.along.covariance[0, 0] += DISTANCE_DRIFT * dt
        self.edges.covariance[0, 0] += EDGE_DRIFT * dt
        rolls_on = (
            (self.speed >= 0) | (before < -1.0)
        ) * own.live  # a braking car stops; it does not back up
        self.speed *= rolls_on
        self.speed -= np.clip(self.speed, 0.0, SUNK_SLOWING * dt) * (self.sunk & (own.unseen_for > LOST))
        self.accel *= rolls_on * np.where(self.accel > -BRAKING, settling, 1.0)
        self.edges.mean[1] *= np.where(stopped, np.exp(-dt / STOPPING), settling)

        ahead = self.distance - own.distance
        left = self.lateral - own.lateral + own.curvature * ahead**2 / 2
        turned, travelled = turned[:, None], travelled[:, None]
        x = own.x + ahead * own.cos - left * own.sin - travelled
        y = own.y + ahead * own.sin + left * own.cos - travelled * turned / 2
        cos, sin = np.cos(turned), np.sin(turned)
        own.x[:], own.y[:] = (x * cos + y * sin) * own.live, (y * cos - x * sin) * own.live
        place = path.locate(own.x, own.y, (self.distance + self._radar.mount.x - travelled) * own.live)
        self.edges.mean[0] += place.lateral - self.lateral
        own.distance[:] = self.distance[:] = place.station - self._radar.mount.x
        own.lateral[:], own.cos[:], own.sin[:], own.curvature[:], own.path_error[:] = place[1:6]
        own.road_height[:] = place.height

    def gates(self, at: tuple[Array, ...], has_map: bool) -> Gates:
        """Of the live tracks `at`. They widen with the covariance while a track goes unseen."""
        own, mount, noise = self.columns, self._radar.mount, self._noise
        x, y, unseen = own.x[at] - mount.x, own.y[at] - mount.y, own.unseen_for[at]
        reach = np.maximum(np.hypot(x, y), 0.5)
        (left, right), lateral_speeds = self.edges.mean[:, :, at[0], at[1]]
        variances = self.edges.covariance[[0, 1], [0, 1]][:, :, at[0], at[1]].mean(axis=1)
        top = own.road_height[at] + BODY_HEIGHT + 2 * np.sqrt(noise.of_road_height(reach, has_map))
        return Gates(
            at[0],
            self.distance[at],
            np.minimum(0.5 + GATE_SIGMAS * np.sqrt(self.along.variance(0)[at] + noise.range), 2.5),
            np.where(np.abs(self.speed[at]) < MOVING, 1.5 + 1.5 * own.moved[at], LONGEST),
            self.speed[at],
            self.along.variance(1)[at] + (UNSEEN_ACCEL * unseen) ** 2,
            left,
            right,
            variances[0],
            lateral_speeds.mean(axis=0),
            np.minimum(variances[1], 1.0),
            np.arctan2(y, x),
            np.maximum(0.3 * (left - right), 0.15) / reach,
            reach,
            (top - mount.z) / reach,
            np.minimum(left - right, x * np.tan(self._radar.edge_of_view) - np.abs(y) + (left - right) / 2),
            np.where(self.sunk[at] & (unseen > LOST), TO_SHOW_AGAIN, 1.0),
        )

    def correct(self, found: Evidence, tilt: Array) -> None:
        """`found` is (B, N) here."""
        own, along, seen = self.columns, self.along, found.hits > 0
        own.elevation += ELEVATION_GAIN * seen * (found.rise - tilt[:, None] - own.elevation)
        sunk = self.sunk
        unless_seen = np.where(seen, 0.0, np.inf)
        surprise = found.speed_error / np.sqrt(along.variance(1) + found.speed_variance + 1e-9)
        # One return may have a wrong Doppler. A manoeuvre shows in several, or twice in a row.
        surprising = np.abs(surprise) > SURPRISE
        manoeuvre = surprising & ((found.hits > 1) | (own.surprise * np.sign(surprise) > 1))
        np.copyto(own.surprise, surprise, where=seen)
        along.add_noise(MANOEUVRE_DRIFT * manoeuvre * own.unseen_for / self._dt)
        predicted = self.distance.copy()
        variance = np.where(surprising & ~manoeuvre, np.inf, found.speed_variance + unless_seen)
        along.update(1, found.speed_error, variance)
        # At the edge of view the rear may be cut off. The track must not slide up the flank or the roof.
        cut_off = (found.distance_error > 0) & (sunk | (np.abs(found.azimuth) > self._radar.edge_of_view))
        variance = self._noise.range / np.maximum(found.distance_count, 1) + 0.05**2
        # A jump in the surface that reflects is not motion, so the distance corrects only itself.
        gain = along.variance(0) / (along.variance(0) + variance + np.where(cut_off, np.inf, unless_seen))
        self.distance += gain * (found.distance_error + predicted - self.distance)
        along.covariance[0] *= 1 - gain
        along.covariance[1:, 0] = along.covariance[0, 1:]

        self._correct_edges(found, unless_seen)
        for name in ("azimuth", "slant", "spread", "points"):
            np.copyto(getattr(own, name), getattr(found, name), where=seen)
        own.unseen_for *= ~seen
        own.unobserved_for *= sunk | (~seen & (found.through == 0))
        share = self._dt / np.clip(own.age, self._dt, USUAL_LATERAL_TIME)
        own.usual_lateral += share * (self.lateral - own.usual_lateral)

    def _correct_edges(self, found: Evidence, unless_seen: Array) -> None:
        own, (place, speed) = self.columns, self.edges.mean
        # The edge that is farther from the axis leaves the beam first. The body must not seem to move.
        in_view = np.maximum(own.x - self._radar.mount.x, 0.0) * np.tan(self._radar.edge_of_view)
        is_far = own.y * _OUTWARD > 0
        cut_off = is_far & (np.abs(own.y) + (place[0] - place[1]) / 2 > in_view)
        residual = np.array([found.left, found.right]) - place
        variance = np.array([found.left_variance, found.right_variance]) + unless_seen
        variance[cut_off & (residual * _OUTWARD < 0)] = np.inf
        # A stray return makes an outlier of an edge. It counts for less the farther off it lies.
        outlying = residual**2 / (SURPRISE**2 * (self.edges.variance(0) + variance))
        crossing = self.standing & (found.distance_count >= 3) & (residual.prod(axis=0) > 0)
        crossing &= (outlying.sum(axis=0) > 1.5) & (np.abs(residual).min(axis=0) > 0.1)
        crossing &= outlying.min(axis=0) > 0.1
        running = crossing * np.sign(residual[0])
        crossing = (running * own.running > 0) | (running * speed.mean(axis=0) > UNDER_WAY)
        np.copyto(own.running, running, where=found.hits > 0)
        self.edges.add_noise(CROSSING_DRIFT * crossing)
        self.edges.update(0, residual, variance * np.where(crossing, 1.0, np.maximum(outlying, 1.0)))

        width = place[0] - place[1]
        excess = width - np.clip(width, NARROWEST, np.where(self.standing, WIDEST_STANDING, WIDEST))
        # Two vehicles side by side may look like one. The track keeps the one that is more in our way.
        outer = self.lateral * _OUTWARD > 0
        place -= _OUTWARD * outer * excess
        np.copyto(speed, speed[::-1].copy(), where=cut_off | (outer & (excess != 0)))
        few = (excess != 0) | (found.distance_count < 4)  # returns say nothing of the width
        np.copyto(speed, speed.mean(axis=0), where=few)

    def weigh(self, found: Evidence, contrast: Array, own_speed: Array) -> None:
        """A track ends when its place is seen empty. Unobserved, it fades as we and it drive on."""
        own, dt = self.columns, self._dt
        beside = self.slow & self._out_of_view & (self.distance < CLOSE_BY) & (own.existence > 0)
        slipping_out = self.sunk | beside  # of the beam, so that what is left of it says little
        through = found.through * ~slipping_out
        for count, more in ((own.hits, found.hits), (own.through, through)):
            count *= np.exp(-dt / COUNT_TIME)
            count += more
        # The road gives returns too, so what stands must also stand out from it.
        may_be_road = self.slow & ~slipping_out & (own.moved * found.moving_hits == 0)
        stands_out = np.clip(contrast - 1 + own.moved / 2, -1, 3)
        support = np.where(may_be_road, stands_out, FOR_A_HIT * np.minimum(found.hits, 3))
        moving = np.minimum((own_speed[:, None] + np.abs(self.speed)) / 10, 1.0)
        fading = (
            np.where(
                own.existence > 0,
                np.where(self._out_of_view, FADING_OUT_OF_VIEW, FADING) * moving,
                FADING_UNPROVEN,
            )
            * dt
        )
        doubt = FOR_A_RAY_THROUGH * np.minimum(through, 4) - fading
        own.existence[:] = np.minimum(own.existence + np.where(found.hits > 0, support, doubt), CERTAIN)
        own.moved[(own.existence > 2) & (np.abs(self.speed) > MOVING)] = 1.0
        own.live *= (own.existence > DEAD) & (self.distance > -2.0) & ~self._superseded()

    def _superseded(self) -> Array:
        """Tracks on another's body, and lost ones that are found again or hidden by a nearer one."""
        own, (left, right) = self.columns, self.edges.mean[0]
        episode, slot = np.nonzero((own.live > 0) & (own.existence > 0) & (own.unseen_for == 0))
        at = (episode, slot, None)
        behind = self.distance[episode] - self.distance[at]
        overlap = np.minimum(left[episode], left[at]) - np.maximum(right[episode], right[at])
        same_speed = np.abs(self.speed[episode] - self.speed[at]) < 1.0
        older = own.age[at] - 1e-6 * slot[:, None] > own.age[episode] - 1e-6 * np.arange(SLOTS)
        # Of two on a vehicle that moves, the one on its rear stays. Before one that stands lies the road.
        on_flank = (behind > np.where(older, -0.5, 0.5)) & (behind < LONGEST / 2)
        sticks_out = np.maximum(left[episode] - left[at], right[at] - right[episode]) > STICKS_OUT
        twin = same_speed & ~sticks_out & np.where(self.slow[at], older & (np.abs(behind) < 1.5), on_flank)
        twin[np.arange(len(slot)), slot] = False
        is_new = (own.age[at] < own.unseen_for[episode]) & ((own.moved[at] > 0) | (behind > -2.0))
        is_new &= ~(self.sunk[episode] & (behind < 0) & (np.abs(self.speed[at]) < ROOF_SPEED))
        lost = own.unseen_for[episode] > np.where(is_new, LOST, 2.5 * LOST)
        replaced = lost & (overlap > -0.5 * is_new) & (behind > -LONGEST * is_new) & (own.existence[at] > 4)
        # Among a near body's many returns, a few have a wrong Doppler that suits any new track.
        inside = (own.age[episode] < NEW) & older & (np.abs(behind) < 1.0) & (overlap > NARROWEST)
        pair, other = np.nonzero(
            (twin | replaced | (inside & (own.existence[at] > 4))) & (own.live[episode] > 0)
        )
        heirs = (twin | (replaced & is_new & (np.abs(behind) < 5.0)))[pair, other]
        heirs &= own.moved[episode[pair], other] > 0
        own.moved[episode[pair[heirs]], slot[pair[heirs]]] = 1.0
        superseded = np.zeros(own.live.shape, dtype=bool)
        superseded[episode[pair], other] = True
        return superseded

    def start(self, rows: Array, distance: Array, lateral: Array, speed: Array, x: Array, y: Array) -> None:
        """A new track in each of these rows takes a free slot, or that of a track that matters less."""
        own = self.columns
        costs = irrelevance(self.distance[rows], self.lateral[rows], own.existence[rows] < 0)
        costs = np.where(own.live[rows] > 0, costs, np.inf)
        wins = costs.max(axis=1) > irrelevance(distance, lateral, True)
        at = rows[wins], costs.argmax(axis=1)[wins]
        distance, lateral = distance[wins], lateral[wins]
        self.state[:, at[0], at[1]] = 0.0
        own.live[at], own.existence[at], own.hits[at], own.points[at], own.cos[at] = 1.0, BORN, 1.0, 1.0, 1.0
        own.x[at], own.y[at], own.distance[at], own.lateral[at] = x[wins], y[wins], distance, lateral
        self.along.start(at, (distance, speed[wins], 0.0), (0.7, 0.3, 1.5))
        self.edges.start(at, (lateral + np.array([[0.5], [-0.5]]), 0.0), (0.7, 0.5))


def irrelevance(distance: Array, lateral: Array, unproven: Array | bool) -> Array:
    """What is near and in our lane matters most."""
    return 0.3 * distance + 20 * np.maximum(np.abs(lateral) - 1.5, 0.0) + 20 * unproven
