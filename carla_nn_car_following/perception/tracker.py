"""Follows the nearest objects in our lane from frame to frame."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from ..radar import Radar
from ..signals import Array, Observation, RadarFrame
from .association import Evidence, Gates, associate, nearest_of_each
from .returns import Returns, place_returns
from .tracks import FEATURES, Tracks

SLOTS = 4
CONFIRM_FRAMES = 3  # frames with a return that is surely in the lane
MAX_COAST = 1.25  # s without a return
# An unconfirmed track may go unseen for longer the farther it is: a distant motorcycle is seldom hit.
TENTATIVE_COAST, TENTATIVE_COAST_PER_METRE = 0.2, 0.008  # s; the second for each frame that saw it
NEAR_SUPPORT = 5  # returns that confirm a near object on a radar with ghosts, of which three can line up
# Returns that speak against a track: its object beside the lane, or something else in its place.
SUPPORT_NEEDED = 0.2  # returns for it to each one against, to confirm it
DISPROOF_RETURNS, DISPROOF_TIME = 12, 0.15  # against it with none for it, over this many s, end it
NEAR = 12.0  # m
TWINS_WITHIN = 0.1  # m and m/s: two tracks fed by the same returns soon agree so well
ACCEL_SMOOTHING = 0.25  # s


@dataclass
class _Slots:
    """(N, B) arrays. A slot is free while `frames` is 0."""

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
        self._azimuth_noise = (
            radar.column_azimuth_noise()[:, None] if radar.range_noise else np.zeros(1, np.float32)
        )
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

        returns = place_returns(frame, fresh, then, self._azimuth_noise, self._radar.range_noise)
        self._predict(then.speed)
        evidence, unclaimed = associate(returns, self._gates(then.speed))
        self._correct(evidence)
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

    def _gates(self, ego_speed: Array) -> Gates:
        """They widen while a track goes unseen."""
        radar, slots = self._radar, self._slots
        return Gates(
            live=slots.frames > 0,
            confirmed=slots.confirmed > 0,
            distance=slots.distance,
            closing=ego_speed - slots.speed,
            lateral=slots.lateral,
            distance_margin=0.8 + 3 * radar.range_noise + 2 * slots.unseen_for,
            closing_margin=0.5 + 4 * radar.doppler_noise + np.minimum(6 * slots.unseen_for, 3.0),
            face_depth=0.25 + 4 * radar.range_noise,
        )

    def _correct(self, found: Evidence) -> None:
        radar, slots, seen, unseen = self._radar, self._slots, found.seen, self._slots.unseen_for
        slots.frames += seen & (found.sure > 0)
        slots.support += found.sure
        slots.against[:] = (slots.against + found.against) * ~(seen & (slots.confirmed > 0))

        young = 1 / np.maximum(slots.frames, 1.0)
        speed_gain = _gain(0.03 + 1.2 * unseen, (radar.doppler_noise**2 + 0.03**2) / found.on_body, young)
        distance_gain = _gain(0.02 + 0.4 * unseen, (radar.range_noise**2 + 0.1**2) / found.on_face, young)
        speed_change = speed_gain * found.speed_error * seen
        slots.speed += speed_change
        slots.accel += speed_change / (ACCEL_SMOOTHING + unseen) * (slots.frames > 2)
        # At the edge of view the rear corner may be cut off; the track must not slide up the flank.
        slides = (
            (found.distance_error > 0)
            & (np.abs(found.azimuth) > radar.edge_of_view)
            & (slots.distance < NEAR)
        )
        slots.distance += distance_gain * found.distance_error * (seen & ~slides)
        for state, measured in (
            (slots.lateral, found.lateral),
            (slots.azimuth, found.azimuth),
            (slots.slant, found.slant),
            (slots.spread, found.mean_depth - slots.distance - found.slant),
            (slots.points, found.on_body),
            (slots.unseen_for, 0.0),
        ):
            np.copyto(state, measured, where=seen)

    def _confirm_and_drop(self) -> None:
        slots = self._slots
        proven = (slots.frames >= CONFIRM_FRAMES) & (slots.support >= SUPPORT_NEEDED * slots.against)
        if self._radar.ghost_rate:
            proven &= (slots.support >= NEAR_SUPPORT) | (slots.distance > NEAR)
        confirmed = (slots.confirmed > 0) | proven
        earned = TENTATIVE_COAST_PER_METRE * slots.distance * slots.frames
        patience = np.minimum(np.maximum(earned, TENTATIVE_COAST), MAX_COAST)
        disproved = (slots.against >= DISPROOF_RETURNS) & (slots.unseen_for > DISPROOF_TIME - 1e-6)
        # One that lingers unproven starts afresh, so that old evidence cannot delay a real cut-in.
        lingering = ~confirmed & (slots.frames > CONFIRM_FRAMES + 1)
        faded = slots.unseen_for > np.where(confirmed, MAX_COAST, patience) + 1e-6
        kept = ~(disproved | lingering | faded | (slots.distance < -0.5) | self._twins(confirmed))
        slots.confirmed[:] = confirmed & kept
        slots.frames *= kept

    def _twins(self, confirmed: Array) -> Array:
        """Tracks that repeat an earlier slot's object. They would fill the slots that a new one needs."""
        slots = self._slots
        distance = np.where(confirmed & (slots.unseen_for == 0), slots.distance, np.nan)
        twins = np.zeros_like(confirmed)
        for slot in range(1, SLOTS):
            apart = np.hypot(distance[:slot] - distance[slot], slots.speed[:slot] - slots.speed[slot])
            twins[slot] = (apart < TWINS_WITHIN).any(axis=0)
        return twins

    def _start_tracks(self, returns: Returns, unclaimed: Array, ego_speed: Array) -> None:
        """The nearest unexplained return takes a free slot, or that of the farthest track beyond it."""
        if not unclaimed.any():
            return
        slots, nearest = self._slots, nearest_of_each(returns, unclaimed)
        rows = returns.episode[nearest]
        rank = np.where(slots.frames > 0, slots.distance - 1e3 * slots.confirmed, np.inf)
        slot = rank[:, rows].argmax(axis=0)
        free = (slots.frames[slot, rows] == 0) | (slots.distance[slot, rows] > returns.distance[nearest])
        nearest, at = nearest[free], (slot[free], rows[free])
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
        return Tracks(
            confirmed.T,
            (slots.frames >= CONFIRM_FRAMES - 1).T,
            distance.T,
            speed.T,
            slots.accel.copy().T,
            slots.azimuth.copy().T,
            slots.unseen_for.copy().T,
            has_lead,
            slots.accel[lead] * has_lead,
            features,
            self._frames >= CONFIRM_FRAMES,
            self._stale_for,
        )


def _gain(drift: Array, noise_variance: Array, at_least: Array) -> Array:
    """Weighs how far the prediction may have drifted against the noise of the measurement."""
    return np.maximum(drift**2 / (drift**2 + noise_variance), at_least)
