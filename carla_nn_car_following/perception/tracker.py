"""Follows the nearest objects in our lane from frame to frame."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from ..radar import Radar
from ..signals import Array, Observation, RadarFrame
from .returns import Returns, place_returns
from .tracks import FEATURES, Tracks

SLOTS = 4
CONFIRM_FRAMES = 3  # frames with a return that is surely in the lane
MAX_COAST, MAX_TENTATIVE_COAST = 1.25, 0.25  # s without a return
BODY_DEPTH = 4.0  # m behind an object's nearest surface in which returns are taken for its own
# Returns that speak against a track: its object beside the lane, or something else in its place.
SUPPORT_NEEDED = 0.2  # returns for it to each one against, to confirm it
DISPROOF_RETURNS, DISPROOF_TIME = 12, 0.15  # against it with none for it, over this many s, end it
ACCEL_SMOOTHING = 0.25  # s


@dataclass
class _Slots:
    """(N, B) arrays, or (P,) for a choice of tracks. A slot is free while `frames` is 0."""

    frames: Array  # in which it surely had a return
    confirmed: Array  # 0 or 1
    unseen_for: Array
    support: Array
    against: Array
    distance: Array
    speed: Array
    accel: Array
    lateral: Array
    azimuth: Array
    slant: Array  # nearest range minus distance along the lane
    spread: Array  # mean range minus nearest range
    points: Array


class Tracker:
    """Range is filtered with Doppler; nothing is updated without a return."""

    def __init__(self, radar: Radar, dt: float, episodes: int) -> None:
        self._radar, self._dt = radar, dt
        self._azimuth_noise = radar.column_azimuth_noise() if radar.range_noise else np.zeros(1, np.float32)
        self._state = np.zeros((len(fields(_Slots)), SLOTS, episodes))
        self._slots = _Slots(*self._state)
        self._previous: Observation | None = None
        self._ego_speed: Array | None = None  # at the time of the last frame
        self._frames, self._stale_for = np.zeros((2, episodes))

    def update(self, now: Observation) -> Tracks:
        frame = now.radar
        assert frame is not None
        fresh = frame.received & ~self._is_repeat(frame)
        # A late frame is read with the pose, lane and speed of its own moment.
        then = self._previous if self._radar.late and self._previous else now
        self._previous = now
        self._frames += fresh
        self._stale_for = np.where(fresh, 0.0, self._stale_for + self._dt)

        if not fresh.all():
            frame = RadarFrame(**{**vars(frame), "valid": frame.valid & fresh[:, None]})
        returns = place_returns(frame, then.lane, then.pitch, then.yaw_rate, self._azimuth_noise)
        self._predict(then.speed)
        unclaimed = self._correct(returns, then.speed)
        self._confirm_and_drop()
        self._start_tracks(returns, unclaimed, then.speed)
        return self._report(now.speed)

    def _is_repeat(self, frame: RadarFrame) -> Array:
        """A working radar never sends the same returns twice."""
        last = self._previous.radar if self._previous else None
        if last is None or last.depth.shape != frame.depth.shape:
            return np.zeros_like(frame.received)
        return (frame.azimuth == last.azimuth).all(axis=1) & frame.valid.any(axis=1)

    def _predict(self, ego_speed: Array) -> None:
        slots, dt = self._slots, self._dt
        before = ego_speed if self._ego_speed is None else self._ego_speed
        self._ego_speed = ego_speed
        speed = slots.speed + slots.accel * dt
        rolls_on = (speed >= 0) | (slots.speed < -1.0)  # a braking car stops; it does not back up
        speed *= rolls_on
        slots.distance += (slots.speed + speed - before - ego_speed) * (dt / 2)
        slots.speed[:] = speed
        slots.accel *= rolls_on
        slots.unseen_for += dt

    def _correct(self, returns: Returns, ego_speed: Array) -> Array:
        """Update every live track from the returns in its gate. Gives the returns that no track explains."""
        unclaimed = returns.surely_in_lane.copy()
        for slot in np.flatnonzero(self._slots.frames.any(axis=1)):
            live = self._slots.frames[slot] > 0
            rows = slice(None) if live.all() else np.flatnonzero(live)
            chosen = self._state[:, slot, rows]
            own = Returns(*(array[rows] for array in vars(returns).values()))
            unclaimed[rows] &= ~self._correct_tracks(_Slots(*chosen), own, ego_speed[rows])
            self._state[:, slot, rows] = chosen
        return unclaimed

    def _correct_tracks(self, track: _Slots, returns: Returns, ego_speed: Array) -> Array:
        radar, unseen = self._radar, track.unseen_for
        gate = 0.8 + 3 * radar.range_noise + 2 * unseen
        speed_gate = 0.5 + 4 * radar.doppler_noise + np.minimum(6 * unseen, 3.0)
        offset = returns.distance - _column(track.distance)
        faster = _column(ego_speed - track.speed) - returns.closing
        in_place = (offset > _column(-gate)) & (offset < BODY_DEPTH)
        matching = in_place & (np.abs(faster) < _column(speed_gate))
        hits = matching & returns.in_lane
        # The shoulder counts only on the side where the track already lies.
        beside = matching & returns.on_shoulder & (returns.lateral * _column(track.lateral) > 1.0)
        against = _count(beside | (in_place & returns.in_lane & ~hits))
        sure = _count(hits & returns.surely_in_lane)

        front = np.where(hits, offset, np.float32(np.inf)).min(axis=1)
        seen = (front < gate) & ((sure > 0) | (track.confirmed > 0))
        # The mean over the nearest face, since the nearest of many noisy returns is too near.
        face = hits & (offset < _column(front + 0.25 + 4 * radar.range_noise))
        on_body, on_face = _Mean(hits), _Mean(face)
        track.frames += seen & (sure > 0)
        track.support += sure
        track.against[:] = np.where(seen & (track.confirmed > 0), 0.0, track.against + against)

        # Each gain weighs how far the prediction may have drifted against the noise of the mean.
        young = 1 / np.maximum(track.frames, 1)
        speed_gain = (
            _gain(0.03 + 1.2 * unseen, (radar.doppler_noise**2 + 0.03**2) / on_body.count, young) * seen
        )
        distance_gain = (
            _gain(0.02 + 0.4 * unseen, (radar.range_noise**2 + 0.1**2) / on_face.count, young) * seen
        )
        speed_change = speed_gain * on_body(faster)
        track.speed += speed_change
        track.accel += speed_change / (ACCEL_SMOOTHING + unseen) * (track.frames > 2)
        track.distance += distance_gain * on_face(offset)
        slant = np.where(face, returns.depth - returns.distance, np.float32(1e3)).min(axis=1)
        for state, measured in (
            (track.lateral, on_body(returns.lateral)),
            (track.azimuth, on_face(returns.azimuth)),
            (track.slant, slant),
            (track.spread, on_body(returns.depth) - track.distance - slant),
            (track.points, on_body.count),
            (track.unseen_for, 0.0),
        ):
            np.copyto(state, measured, where=seen)
        # A track that is seen also explains the returns with a wrong Doppler on its body.
        return in_place & (seen[:, None] | matching)

    def _confirm_and_drop(self) -> None:
        slots = self._slots
        proven = (slots.frames >= CONFIRM_FRAMES) & (slots.support >= SUPPORT_NEEDED * slots.against)
        confirmed = (slots.confirmed > 0) | proven
        disproved = (slots.against >= DISPROOF_RETURNS) & (slots.unseen_for > DISPROOF_TIME - 1e-6)
        # One that lingers unproven starts afresh, so that old evidence cannot delay a real cut-in.
        lingering = ~confirmed & (slots.frames > CONFIRM_FRAMES + 1)
        faded = slots.unseen_for > np.where(confirmed, MAX_COAST, MAX_TENTATIVE_COAST) + 1e-6
        kept = ~(disproved | lingering | faded | (slots.distance < -0.5))
        slots.confirmed[:] = confirmed & kept
        slots.frames *= kept

    def _start_tracks(self, returns: Returns, unclaimed: Array, ego_speed: Array) -> None:
        """The nearest unexplained return takes a free slot, or that of the farthest track beyond it."""
        rows = np.flatnonzero(unclaimed.any(axis=1))
        if not len(rows):
            return
        nearest = rows, np.where(unclaimed[rows], returns.distance[rows], np.inf).argmin(axis=1)
        slots = self._slots
        rank = np.where(
            slots.frames[:, rows] > 0, slots.distance[:, rows] - 1e3 * slots.confirmed[:, rows], np.inf
        )
        slot = rank.argmax(axis=0)
        taken = (slots.frames[slot, rows] > 0) & (slots.distance[slot, rows] < returns.distance[nearest])
        nearest, at = (rows[~taken], nearest[1][~taken]), (slot[~taken], rows[~taken])
        self._state[:, at[0], at[1]] = 0.0
        slots.frames[at] = slots.support[at] = slots.points[at] = 1
        slots.distance[at], slots.lateral[at] = returns.distance[nearest], returns.lateral[nearest]
        slots.speed[at] = ego_speed[at[1]] - returns.closing[nearest]

    def _report(self, ego_speed: Array) -> Tracks:
        slots, age = self._slots, self._dt * self._radar.late
        confirmed = slots.confirmed > 0
        speed = slots.speed + slots.accel * age
        distance = slots.distance + (speed - ego_speed) * age
        lead = np.where(confirmed, distance, np.inf).argmin(axis=0), np.arange(len(ego_speed))
        has_lead = confirmed[lead]
        d_radar = distance[lead] + slots.slant[lead]
        values = (
            d_radar,
            slots.azimuth[lead],
            ego_speed - speed[lead],
            d_radar + slots.spread[lead],
            slots.points[lead],
        )
        features = dict(zip(FEATURES, [*(np.array(values) * has_lead), ego_speed], strict=True))
        columns = np.array([distance, speed, slots.accel, slots.azimuth, slots.unseen_for]).transpose(0, 2, 1)
        ready = self._frames >= CONFIRM_FRAMES
        return Tracks(
            confirmed.T, *columns, has_lead, slots.accel[lead] * has_lead, features, ready, self._stale_for
        )


class _Mean:
    """The mean of each row's chosen returns, or zero."""

    def __init__(self, chosen: Array) -> None:
        self._weights = chosen.astype(np.float32)
        self.count = np.maximum(_count(chosen), 1).astype(np.float32)

    def __call__(self, values: Array) -> Array:
        return np.einsum("ij,ij->i", self._weights, values) / self.count


def _count(chosen: Array) -> Array:
    return np.einsum("ij->i", chosen.astype(np.float32))


def _column(values: Array) -> Array:
    return values.astype(np.float32)[:, None]


def _gain(drift: Array, noise_variance: Array, at_least: Array) -> Array:
    return np.maximum(drift**2 / (drift**2 + noise_variance), at_least)
