"""The tracks of a batch: Kalman filters for their motion and their edges, and their chance of existing.

The table is one flat list of the M tracks that are alive, sorted by episode and slot.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from ..car.radar import Radar
from ..signals import GRAVITY, Array
from ..support.arrays import Groups
from .association import FEATURE_DEPTH, GATE_SIGMAS, Gates, Measurement
from .beam import BODY_HEIGHT, FieldOfView
from .clutter_map import Clutter
from .kalman import KalmanFilter
from .path import Path
from .returns import MIN_MOVING_SPEED, RadarNoise

SLOTS = 12  # tracks that an episode can have. A track keeps its slot for life.
_OUTWARD = np.array([[1.0], [-1.0]])  # the sign of "outward" for the left edge and the right edge

# Motion. A drift is process noise: the variance that a state gains in a second.
ACCEL_DRIFT, MANOEUVRE_DRIFT = 0.5, 40.0  # (m/s²)²; the second while the speed departs from its prediction
OUTLIER_SIGMAS = 2.5  # standard deviations from which a measurement counts as such a departure
UNSEEN_ACCEL = 2.5  # m/s²: standard deviation of a vehicle's acceleration between two returns
DISTANCE_DRIFT, EDGE_DRIFT, LATERAL_SPEED_DRIFT = 0.03, 0.01, 0.25  # m², m², (m/s)²
SLOW_DRIFT, CROSSING_DRIFT = 0.08, 150.0  # (m/s)², sideways; the second while both edges jump to one side
CROSSING_SPEED = 0.7  # m/s sideways from which one frame with such a jump is enough; else it takes two
STOPPING_TIME = 0.3  # s in which the lateral speed of a vehicle that has stopped dies away
LASTING_DECEL = 1.0  # m/s²: an unseen track that slows harder is expected to go on doing so
DECAY_TIME = 1.5  # s in which an unseen track's acceleration and lateral speed die away
USUAL_LATERAL_TIME = 2.0  # s over which a track's usual offset is averaged
MIN_BODY_WIDTH, MAX_BODY_WIDTH, MAX_BODY_LENGTH = 0.3, 2.8, 13.0  # m
MAX_STANDING_WIDTH = 4.0  # m: a vehicle may stand across the road
MAX_OVERHANG = 0.8  # m: a track that sticks out farther beside a body is another vehicle

# Existence, as log-odds.
AT_BIRTH, DELETE_BELOW, MAX_EXISTENCE = -3.0, -5.0, 8.0
ESTABLISHED = 2.0  # a less certain track takes only returns from its rear, since it may be false
FOR_A_HIT, FOR_A_RAY_THROUGH = 3.0, -0.7
FADING, FADING_UNSEEN, FADING_UNCONFIRMED = 1.0, 0.2, 5.0  # per second with no hit or ray through
FEW_RAYS_BEYOND = 70.0  # m: farther off, few rays hit a body
COUNT_TIME = 0.5  # s over which hits and rays through are counted
YOUNG_AGE = 0.5  # s: a younger track may not share an older one's place
LOST_AFTER = 0.5  # s without a return, after which a track is only predicted

# A track is hidden if less than half of its rear lies in the beam. Then a miss is no evidence against it.
HIDDEN_DECEL = 1.0  # m/s² by which a track that is lost below the beam is assumed to slow
DRIVING_OFF = 0.3  # m/s from which a new track beyond a hidden one may be the same vehicle
SAME_HEIGHT = 0.15  # m by which that new track may be higher
HEIGHT_GAIN = 0.3  # the weight of each frame in a track's height in the beam, which changes as we brake
HEIGHT_FRAMES = 10  # frames over which its height above the road is averaged


@dataclass
class TrackState:
    """(M,) all that is known of each track, apart from its Kalman filters."""

    existence: Array
    moved: Array  # 1 once it has been seen to move
    age: Array
    unseen_for: Array  # s since its last return
    rear_unseen_for: Array  # s since its last return from its rear
    frames: Array  # the number of frames in which its rear was seen
    depth: Array  # m from its rear to the part that we still see, while the rear is below the beam
    detectable: Array  # its detection probability: the share of its rear that lies in the beam
    hits: Array  # faded counts
    through: Array
    usual_lateral: Array
    innovation: Array  # of its last measured speed, in standard deviations
    jump: Array  # 1 or -1 if both edges lay far to that side in its last frame, else 0
    height: Array  # m from the beam's axis up to the returns on its rear
    above_road: Array  # m by which those returns lie above the road's returns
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
    spread: Array
    points: Array


_STATE_ROWS = len(fields(TrackState))


class Births(NamedTuple):
    """The returns from which new tracks start, at most one for each episode."""

    episode: Array
    distance: Array
    lateral: Array
    speed: Array
    x: Array
    y: Array
    height: Array


class TrackTable:
    def __init__(self, radar: Radar, noise: RadarNoise, episodes: int, dt: float) -> None:
        self._radar, self._noise, self._dt = radar, noise, dt
        self._view = FieldOfView(radar)
        self._first_slots = np.arange(episodes + 1) * SLOTS
        self._rows = np.zeros((_STATE_ROWS + len(Clutter._fields), 0))
        self.index = np.zeros(0, np.intp)  # episode * SLOTS + slot
        self.along = KalmanFilter(3, dt)  # distance of the rear from the radar, speed, acceleration
        self.edges = KalmanFilter(2, dt, (2,))  # offset and its speed, of the left and the right edge
        self._keep(self.index)

    def restart(self, rows: Array) -> None:
        self._keep(np.flatnonzero(~np.isin(self.episode, rows)))

    def in_slots(self, values: Array) -> Array:
        """(B, SLOTS) from (M,). Free slots hold zero."""
        spread_out = np.zeros(self._first_slots[-1], values.dtype)
        spread_out[self.index] = values
        return spread_out.reshape(-1, SLOTS)

    @property
    def lateral(self) -> Array:
        return _of_both(self.edges.mean[0])

    @property
    def width(self) -> Array:
        return self.edges.mean[0, 0] - self.edges.mean[0, 1]

    @property
    def slow(self) -> Array:
        return np.abs(self.speed) < MIN_MOVING_SPEED

    @property
    def standing(self) -> Array:
        """Tracks that have never been seen to move, and so may be clutter."""
        return self.slow & (self.state.moved == 0)

    @property
    def hidden(self) -> Array:
        return (self.state.detectable < 0.5) & (self.state.existence > 0)

    @property
    def _below_beam(self) -> Array:
        return self._view.share_up(self.distance, self.state.height) < 0.5

    def predict(self, travelled: Array, turned: Array, path: Path) -> None:
        """One tick ahead. `travelled` and `turned` are (B,), of our own car."""
        state, dt = self.state, self._dt
        reversing = self.speed < np.where(state.unseen_for > 0, -1.0, 0.0)
        for each in (state.age, state.unseen_for, state.rear_unseen_for):
            each += dt
        lost = state.unseen_for > LOST_AFTER
        decay = np.where(lost, np.exp(-dt / DECAY_TIME), 1.0)
        self.along.predict(ACCEL_DRIFT)
        # A track that was really moving back into the beam would be seen, so its lateral speed is wrong.
        returning = self.hidden & (state.unseen_for > dt) & (self.edges.mean[1] * state.y < 0)
        slow = self.slow
        stopped = (slow & (state.moved > 0)) | returning
        self.edges.predict(np.where(slow, SLOW_DRIFT, LATERAL_SPEED_DRIFT))
        self.along.covariance[0, 0] += DISTANCE_DRIFT * dt
        self.edges.covariance[0, 0] += EDGE_DRIFT * dt
        rolls_on = (self.speed >= 0) | reversing  # a braking car stops; it does not back up
        self.speed *= rolls_on
        if lost.any():
            self.speed -= self.speed.clip(0.0, HIDDEN_DECEL * dt) * (lost & self._below_beam)
        self.accel *= rolls_on * np.where((self.accel < -LASTING_DECEL) & (self.speed > 0), 1.0, decay)
        self.edges.mean[1] *= np.where(stopped, np.exp(-dt / STOPPING_TIME), decay)
        self._move_onto(path, travelled[self.episode], turned[self.episode])
        share_up = self._view.share_up(self.distance, state.height)
        state.detectable[:] = share_up * self._view.share_across(state.x, state.y, self.width)

    def _move_onto(self, path: Path, travelled: Array, turned: Array) -> None:
        """Objects follow the road. Places are kept in the car's frame, so a new path moves none of them."""
        state, lateral, mount_x = self.state, self.lateral, self._radar.mount.x
        ahead = self.distance - state.distance
        left = lateral - state.lateral + state.curvature * ahead**2 / 2
        x = state.x + ahead * state.cos - left * state.sin - travelled
        y = state.y + ahead * state.sin + left * state.cos - travelled * turned / 2
        cos, sin = np.cos(turned), np.sin(turned)
        state.x[:], state.y[:] = x * cos + y * sin, y * cos - x * sin
        place = path.locate(state.x, state.y, self.episode, self.distance + mount_x - travelled)
        self.edges.mean[0] += place.lateral - lateral
        state.distance[:] = self.distance[:] = place.station - mount_x
        state.lateral[:], state.cos[:], state.sin[:] = place.lateral, place.cos, place.sin
        state.curvature[:], state.path_error[:], state.road_height[:] = (
            place.curvature,
            place.error,
            place.height,
        )

    def gates(self, has_map: bool) -> Gates:
        """Where each track expects its returns. The gates grow wider while a track is unseen."""
        state, mount, noise, edges = self.state, self._radar.mount, self._noise, self.edges
        x, y = state.x - mount.x, state.y - mount.y
        reach, (left, right) = np.maximum(np.sqrt(x * x + y * y), 0.5), edges.mean[0]
        width, hidden = self.width, self.hidden
        # A body may stand out of the beam, like a low trailer. Its track then lives on the part beyond.
        length = np.where(self.slow, 1.5 + np.maximum(1.5 * state.moved, state.depth), MAX_BODY_LENGTH)
        distance_gate = np.minimum(0.5 + GATE_SIGMAS * np.sqrt(self.along.variance(0) + noise.range), 2.5)
        beyond_rear = np.where(hidden, length, distance_gate + FEATURE_DEPTH)
        top = state.road_height + BODY_HEIGHT + 2 * np.sqrt(noise.of_road_height(reach, has_map))
        return Gates(
            episode=self.episode,
            distance=self.distance,
            distance_gate=distance_gate,
            length=length,
            nearest_within=np.where(state.existence > ESTABLISHED, beyond_rear, distance_gate),
            speed=self.speed,
            speed_variance=self.along.variance(1) + (UNSEEN_ACCEL * state.unseen_for) ** 2,
            left=left,
            right=right,
            edge_variance=_of_both(edges.variance(0)),
            lateral_speed=_of_both(edges.mean[1]),
            lateral_speed_variance=np.minimum(_of_both(edges.variance(1)), 1.0),
            azimuth=np.arctan2(y, x),
            half_angle=np.maximum(0.3 * width, 0.15) / reach,
            range=reach,
            highest_rise=(top - mount.z) / reach,
            width_in_view=width * self._view.share_across(state.x, state.y, width),
            # The gates of a lost, hidden track are wide, so one ghost could move it.
            min_hits=1 + (hidden & (state.unseen_for > LOST_AFTER)),
        )

    def correct(self, measured: Measurement, gates: Gates, tilt: Array, road_slope: Array) -> None:
        """The Kalman update. The radar's `tilt` and the `road_slope` that it sees are (B,)."""
        state, along, seen = self.state, self.along, measured.hits > 0
        on_rear = seen & (measured.distance_error < gates.distance_gate)
        height = (measured.rise - tilt[self.episode]) * self.distance
        state.height += HEIGHT_GAIN * on_rear * (height - state.height)
        state.frames += on_rear
        above_road = measured.height - road_slope[self.episode] * self.distance
        state.above_road += on_rear / state.frames.clip(1, HEIGHT_FRAMES) * (above_road - state.above_road)
        unless_seen = np.where(seen, 0.0, np.inf)  # added to a variance, it switches the update off
        innovation = measured.speed_error / np.sqrt(along.variance(1) + measured.speed_variance + 1e-9)
        # One return may have a wrong Doppler. A manoeuvre shows in several, or twice in a row.
        outlier = np.abs(innovation) > OUTLIER_SIGMAS
        manoeuvre = outlier & ((measured.hits > 1) | (state.innovation * np.sign(innovation) > 2))
        np.copyto(state.innovation, innovation, where=seen)
        along.add_noise(MANOEUVRE_DRIFT * manoeuvre * state.unseen_for / self._dt)
        predicted = self.distance.copy()
        variance = np.where(outlier & ~manoeuvre, np.inf, measured.speed_variance + unless_seen)
        along.update(1, measured.speed_error, variance)
        self.accel.clip(-GRAVITY, GRAVITY, out=self.accel)  # no tyre gives more
        # Returns that begin farther off move the rear only if we would have seen it by now. Otherwise the
        # track would slide up the flank or the roof, or on to the next vehicle.
        missing = ~on_rear & (state.rear_unseen_for < LOST_AFTER)
        variance = self._noise.range / measured.face_count + 0.05**2
        variance += np.where((self.hidden | missing) & (measured.distance_error > 0), np.inf, unless_seen)
        # A jump of the reflecting surface is not motion, so the distance corrects only itself.
        gain = along.variance(0) / (along.variance(0) + variance)
        self.distance += gain * (measured.distance_error + predicted - self.distance)
        along.covariance[0] *= 1 - gain
        along.covariance[1:, 0] = along.covariance[0, 1:]

        self._correct_edges(measured, unless_seen)
        for name in ("azimuth", "spread", "points"):
            np.copyto(getattr(state, name), getattr(measured, name), where=seen)
        state.unseen_for *= ~seen
        state.rear_unseen_for *= ~on_rear
        state.depth[:] = np.maximum(state.depth, measured.distance_error * seen) * self._below_beam
        share = self._dt / np.minimum(np.maximum(state.age, self._dt), USUAL_LATERAL_TIME)
        state.usual_lateral += share * (self.lateral - state.usual_lateral)

    def _correct_edges(self, measured: Measurement, unless_seen: Array) -> None:
        state, standing, (place, speed) = self.state, self.standing, self.edges.mean
        # The edge that is farther from the axis leaves the beam first. The body must not seem to move.
        in_view = self._view.half_width(state.x)
        cut_off = (state.y * _OUTWARD > 0) & (np.abs(state.y) + (place[0] - place[1]) / 2 > in_view)
        residual, variance = measured.edges - place, measured.edge_variances + unless_seen
        variance[cut_off & (residual * _OUTWARD < 0)] = np.inf
        # A stray return makes an outlier of an edge. It counts for less the farther off it lies.
        outlying = residual**2 / (OUTLIER_SIGMAS**2 * (self.edges.variance(0) + variance))
        # But if both edges of a stationary track jump to one side, it is a vehicle that crosses the road.
        jumps = standing & (measured.face_count >= 3) & (residual[0] * residual[1] > 0)
        jumps &= (outlying[0] + outlying[1] > 1.5) & ((np.abs(residual) > 0.1) & (outlying > 0.1)).all(axis=0)
        jump = jumps * np.sign(residual[0])
        crossing = (jump * state.jump > 0) | (jump * _of_both(speed) > CROSSING_SPEED)
        np.copyto(state.jump, jump, where=measured.hits > 0)
        if crossing.any():
            self.edges.add_noise(CROSSING_DRIFT * crossing)
        self.edges.update(0, residual, variance * np.where(crossing, 1.0, np.maximum(outlying, 1.0)))

        width, widest = place[0] - place[1], np.where(standing, MAX_STANDING_WIDTH, MAX_BODY_WIDTH)
        excess = width - np.minimum(np.maximum(width, MIN_BODY_WIDTH), widest)
        # Two vehicles side by side may look like one. The track keeps the one that is more in our way.
        outer = self.lateral * _OUTWARD > 0
        place -= _OUTWARD * outer * excess
        np.copyto(speed, speed[::-1].copy(), where=cut_off | (outer & (excess != 0)))
        # A body that blocks the whole road has no edge in the track, so the track does not move sideways.
        speed *= ~(standing & (excess > 0) & (place[0] * place[1] < 0))
        # With few returns the width is not measured, so both edges move together.
        np.copyto(speed, _of_both(speed), where=(excess != 0) | (measured.face_count < 4))

    def update_existence(self, measured: Measurement, contrast: Array, own_speed: Array) -> None:
        """Deletes a track when its place is seen empty. Unobserved, it fades as we and it drive on."""
        state, dt, slow, hidden = self.state, self._dt, self.slow, self.hidden
        through = measured.through * ~hidden
        for count, more in ((state.hits, measured.hits), (state.through, through)):
            count *= np.exp(-dt / COUNT_TIME)
            count += more
        # The road gives returns too, so a slow track must also stand out from it.
        may_be_road = (
            slow & self._view.may_meet_road(self.distance) & (state.moved * measured.moving_hits == 0)
        )
        stands_out = (contrast - 1 + state.moved / 2).clip(-1.0, FOR_A_HIT)
        gain = np.where(may_be_road, stands_out, FOR_A_HIT * np.minimum(measured.hits, 3))
        moving = np.minimum((own_speed[self.episode] + np.abs(self.speed)) / 10, 1.0)
        fading = np.where(hidden, FADING_UNSEEN, FADING) * moving
        # Far off, few rays meet a body, so a new track gets more time for its next return.
        patience = np.maximum(self.distance / FEW_RAYS_BEYOND, 1.0) ** 2
        fading = np.where(state.existence > 0, fading, FADING_UNCONFIRMED / patience)
        change = np.where(measured.hits > 0, gain, FOR_A_RAY_THROUGH * np.minimum(through, 4) - fading * dt)
        state.existence[:] = np.minimum(state.existence + change, MAX_EXISTENCE)
        state.moved[(state.existence > ESTABLISHED) & (np.abs(self.speed) > MIN_MOVING_SPEED)] = 1.0
        alive = (state.existence > DELETE_BELOW) & (self.distance > -2.0)
        alive[self._redundant()] = False
        if not alive.all():
            self._keep(alive.nonzero()[0])

    def _redundant(self) -> Array:
        """The tracks that lie on another's body, and lost ones that were found again or are hidden."""
        state, (left, right) = self.state, self.edges.mean[0]
        # Each track that has just been seen is compared with each other track of its episode.
        has_company = self.episodes.sizes[self.episode] > 1
        (seen,) = ((state.existence > 0) & (state.rear_unseen_for == 0) & has_company).nonzero()
        if not len(seen):
            return seen
        pairs, other = self.episodes.gather(self.episode[seen])
        seen = pairs.repeat(seen)
        seen, other = seen[seen != other], other[seen != other]

        behind = self.distance[other] - self.distance[seen]
        overlap = np.minimum(left[other], left[seen]) - np.maximum(right[other], right[seen])
        overhang = np.maximum(left[other] - left[seen], right[seen] - right[other])
        same_speed = np.abs(self.speed[other] - self.speed[seen]) < 1.0
        seniority = state.age - 1e-6 * self.slot
        older, certain = seniority[seen] > seniority[other], state.existence[seen] > 4
        # Of two tracks on a moving vehicle, the one on its rear stays. On a stationary one the older stays,
        # since the nearer may be the road before it.
        on_flank = (behind > np.where(older, -0.5, 0.5)) & (behind < MAX_BODY_LENGTH / 2)
        twin = same_speed & (overhang <= MAX_OVERHANG)
        twin &= np.where(self.slow[seen], older & (np.abs(behind) < 1.5), on_flank)
        # A successor is a new track on the same vehicle as an older track that is no longer seen.
        # A hidden track is not replaced by one farther off, unless that drives away and is just as low.
        hidden = self.hidden[other]
        as_low = state.height[seen] < state.height[other] + SAME_HEIGHT
        drove_off = np.where(hidden, as_low & (self.speed[seen] > DRIVING_OFF), state.moved[seen] > 0)
        successor = (state.age[seen] < state.unseen_for[other]) & (drove_off | (behind > -2.0 * ~hidden))
        lost = state.unseen_for[other] > np.where(successor, LOST_AFTER, 2.5 * LOST_AFTER)
        replaced = lost & certain & (overlap > -0.5 * successor) & (behind > -MAX_BODY_LENGTH * successor)
        # Among a near body's many returns, a few have a wrong Doppler that suits any new track.
        ghost = (
            (state.age[other] < YOUNG_AGE)
            & older
            & certain
            & (np.abs(behind) < 1.0)
            & (overlap > MIN_BODY_WIDTH)
        )
        same_vehicle = twin | (replaced & successor & (np.abs(behind) < 5.0))
        state.moved[seen[same_vehicle & (state.moved[other] > 0)]] = 1.0
        return other[twin | replaced | ghost]

    def start(self, rounds: Sequence[Births]) -> None:
        """Each new track takes a free slot of its episode, or that of a track that matters less."""
        costs, holder = np.full(self._first_slots[-1], np.inf), np.full(self._first_slots[-1], -1)
        costs[self.index] = slot_cost(self.distance, self.lateral, self.state.existence < 0)
        holder[self.index] = np.arange(len(self.index))
        for new in rounds:
            slots = new.episode * SLOTS + costs.reshape(-1, SLOTS)[new.episode].argmax(axis=1)
            cost = slot_cost(new.distance, new.lateral, True)
            (wins,) = (costs[slots] > cost).nonzero()
            costs[slots[wins]], holder[slots[wins]] = cost[wins], len(self.index) + wins
            self.index = np.concatenate([self.index, slots])

        new = Births(*map(np.concatenate, zip(*rounds, strict=True)))
        rows = np.zeros((len(self._rows), len(new.episode)))
        state = TrackState(*rows[:_STATE_ROWS])
        state.existence[:], state.hits[:], state.points[:], state.cos[:] = AT_BIRTH, 1.0, 1.0, 1.0
        state.x[:], state.y[:], state.distance[:], state.lateral[:] = new.x, new.y, new.distance, new.lateral
        state.height[:], state.detectable[:] = new.height, 1.0
        self._rows = np.concatenate([self._rows, rows], axis=1)
        self.along.append((new.distance, new.speed), (0.7, 0.3, 1.5))
        self.edges.append((new.lateral + 0.5 * _OUTWARD,), (0.7, 0.5))
        self._keep(holder.compress(holder >= 0))

    def _keep(self, tracks: Array) -> None:
        """Keeps only these tracks, in this order, and renews the views of the arrays."""
        self._rows, self.index = self._rows.take(tracks, axis=1), self.index[tracks]
        self.along.keep(tracks)
        self.edges.keep(tracks)
        self.episode, self.slot = np.divmod(self.index, SLOTS)
        self.episodes = Groups(self.index.searchsorted(self._first_slots))
        self.state, self.clutter_rows = TrackState(*self._rows[:_STATE_ROWS]), self._rows[_STATE_ROWS:]
        self.clutter = Clutter(*self.clutter_rows)  # zero unless a track is slow
        self.distance, self.speed, self.accel = self.along.mean


def slot_cost(distance: Array, lateral: Array, unconfirmed: Array | bool) -> Array:
    """When slots are short, the track with the highest cost goes. Near tracks in our lane cost least."""
    return 0.3 * distance + 20 * np.maximum(np.abs(lateral) - 1.5, 0.0) + 20 * unconfirmed


def _of_both(edges: Array) -> Array:
    """The mean of the left and the right edge."""
    return (edges[0] + edges[1]) / 2
