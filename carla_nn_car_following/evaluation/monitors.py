"""Monitors for the metrics that need all of the true traffic, and not only the true lead."""

from collections.abc import Sequence

import numpy as np

from ..car.vehicle import EGO_WIDTH
from ..config import Params
from ..control.arbiter import DRIVER
from ..control.limits import bend_limit
from ..control.obstacles import PASSING_MARGIN
from ..control.stopping import decel_to_stop_short
from ..driving.episode import Tick
from ..driving.recording import Trace
from ..scenario.case import Case
from ..scenario.model import Actor, Ego, Fault
from ..scenario.timeline import CONTACT_HORIZON, MEETING_DISTANCE, MEETING_TIME_GAP, event_times
from ..signals import GAP_OFFSET, LANE_WIDTH, Ahead, Array, Lead, Truth

HAZARD_TTC = 6.0  # s
HARD_BRAKING = 2.5  # m/s²: a vehicle that brakes harder counts as stationary
LANE_CHANGE_TIME = 3.0  # s for which a vehicle's sideways speed is expected to last
CROSSING_MARGIN = 1.0  # s before and after our arrival
_NOTABLE_DECEL = 1.0  # m/s²: a bend is checked as a cause only while the car slows this much

PACE_ACCEL = 0.5  # m/s²: the pace rises this fast. It brakes for a vehicle once it must brake harder.
SLOW_SHARE, SLOW_MARGIN = 0.75, 0.5  # a car is slow if speed < SLOW_SHARE * pace - SLOW_MARGIN, in m/s
CATCHING_UP = 0.3  # m/s²: while a slow car speeds up this fast, its time is not counted
FULL_THROTTLE = 0.95  # above this pedal position, the car cannot go faster
# A car may be slow while a vehicle is near. Near is the desired gap plus the largest of three distances:
NEAR_DISTANCE = 10.0  # m
NEAR_TIME_GAP = 3.0  # s, times the ego's speed
NEAR_TTC = 6.0  # s, times the closing speed
# At a set speed of 10 km/h, 10 m is far. So NEAR_DISTANCE is cut to this time at the set speed.
NEAR_AT_SET_SPEED = 2.0  # s
_INTERVAL = 0.25  # s between two checks; a check in every tick would slow the simulation

# A car is on a collision course if it needs to brake hard for a vehicle, and does less than half of that.
# Hard means over EMERGENCY. If the time to collision is under HAZARD_TTC, it means over DANGER.
EMERGENCY, DANGER = 3.0, 1.0  # m/s²
TIME_TO_RESPOND = 1.0  # s that a run must go on after its first event
CHANGE_OF_SPEED = 1.0  # m/s: a recorded lead whose speed varies less than this counts as steady

SAME_WITHIN, SAME_SHARE = 3.0, 0.05  # m, or this share of the clearance: the estimate is of that vehicle
LANE_TOLERANCE = 3.0  # s before and after its time in our lane in which a vehicle is no false lead
MAX_SUSPECTS = 3  # events that a message names; a longer list would not help


def outages(cases: Sequence[Case]) -> list[tuple[int, Fault]]:
    """The scripted faults in which an input is lost, each with its row. A misaligned radar is no outage."""
    faults = [(row, fault) for row, case in enumerate(cases) for fault in case.scenario.faults]
    return [(row, fault) for row, fault in faults if fault.type != "misaligned"]


def cause_to_brake(
    signals: Trace, hazard: Array, lanes: Sequence[Array], faults: Sequence[tuple[int, Fault]], params: Params
) -> Array:
    """(T, B): whether there is a real cause to brake. Braking without one is phantom braking.

    `hazard` is from `traffic_hazard`, and `lanes` has each tick's lane.
    """
    t, speed = signals["t"], signals["v_ego"]
    cause = hazard | (speed > signals["v_set"] + 0.5) | (signals["source"] == DRIVER)
    for row, fault in faults:
        cause[:, row] |= (fault.at <= t[:, row]) & (t[:, row] < fault.at + fault.over)
    unexplained = (signals["a_ego"] < -_NOTABLE_DECEL) & ~cause
    for tick in np.flatnonzero(unexplained.any(axis=1)).tolist():
        rows = np.flatnonzero(unexplained[tick])
        for_bend = bend_limit(lanes[tick][rows, :, :2], speed[tick, rows], params.max_lateral_accel)
        cause[tick, rows] = for_bend < -_NOTABLE_DECEL / 2
    return cause


def traffic_hazard(ahead: Ahead, in_path: Array, speed: Array, desired_gap: Array) -> Array:
    """Whether a vehicle in our path is near or coming near, or is the nearest and closes in or brakes."""
    clearance, closing = np.where(in_path, ahead.clearance, np.inf), -ahead.v_rel
    worst_closing = np.where(ahead.accel < -HARD_BRAKING, np.maximum(speed[..., None], closing), closing)
    near = clearance < np.maximum(HAZARD_TTC * worst_closing, desired_gap[..., None] - GAP_OFFSET)
    nearest = in_path & (clearance == clearance.min(axis=-1, keepdims=True))
    return (near | (nearest & ((closing > 0.5) | (ahead.accel < -0.5)))).any(axis=-1)


def would_meet(ahead: Ahead, speed: Array, lateral_speed: Array) -> Array:
    """Whether each vehicle is in our path: now, during its lane change, or, if it crosses, as we arrive."""
    nearest = np.abs(ahead.lateral)  # the least distance of its middle from ours, across the road
    if lateral_speed.any():
        arrival = np.minimum(ahead.clearance / np.maximum(-ahead.v_rel, 0.1), 1e3)
        crosses = np.abs(lateral_speed) > np.abs(speed[..., None] + ahead.v_rel)
        first = np.where(crosses, np.maximum(arrival - CROSSING_MARGIN, 0.0), 0.0)
        last = np.where(crosses, arrival + CROSSING_MARGIN, np.minimum(arrival, LANE_CHANGE_TIME))
        middle = ahead.lateral + lateral_speed * (first + last) / 2
        nearest = np.abs(middle) - np.abs(lateral_speed) * (last - first) / 2
    return (nearest < ahead.half_span + (EGO_WIDTH / 2 + PASSING_MARGIN)) & np.isfinite(ahead.clearance)


class StayingBehind:
    """Counts for how many seconds in a row each car of a batch is far slower than the pace, with no reason.

    The pace is the speed of a very cautious driver in the ego's place. That driver speeds up gently to the
    set speed, and slows only as much as the bends and the traffic ahead require.
    `latest` is the present count, and `longest` is the highest count so far.
    """

    def __init__(self, cases: Sequence[Case], uses_radar: bool) -> None:
        self._params = cases[0].params
        self._every = max(round(_INTERVAL / self._params.dt), 1)
        self._step = self._every * self._params.dt
        self._faults = [each for each in outages(cases) if uses_radar or each[1].type == "lost_set_speed"]
        self._lateral: Array | None = None
        self._pace, self._speed, self.latest, self.longest = np.zeros((4, len(cases)))

    def __call__(self, tick: Tick) -> None:
        if round(tick.t / self._params.dt) % self._every:
            return
        speed, ahead = tick.observation.speed, tick.truth.ahead
        in_way = self._in_way(ahead)
        beyond_desired = ahead.clearance - (tick.goal.desired_gap(speed) - GAP_OFFSET)[:, None]
        near = np.fmin(NEAR_DISTANCE, NEAR_AT_SET_SPEED * tick.goal.v_set)
        self._move_pace(tick, in_way, beyond_desired - near[:, None])

        reach = np.maximum(np.maximum(near, NEAR_TIME_GAP * speed)[:, None], NEAR_TTC * -ahead.v_rel)
        has_reason = (in_way & (beyond_desired < reach)).any(axis=1)
        has_reason |= tick.decision.command.pedal > FULL_THROTTLE
        slow = (speed < SLOW_SHARE * self._pace - SLOW_MARGIN) & ~has_reason
        counts = speed - self._speed < CATCHING_UP * self._step
        self.latest = np.where(tick.active, (self.latest + self._step * counts) * slow, self.latest)
        self._speed, self.longest = speed.copy(), np.maximum(self.longest, self.latest)

    def _in_way(self, ahead: Ahead) -> Array:
        """(B, V) the vehicles ahead that are in our lane, or are moving so that they soon will be."""
        before, self._lateral = ahead.lateral if self._lateral is None else self._lateral, ahead.lateral
        inwards = np.maximum(np.abs(before) - np.abs(ahead.lateral), 0.0) / self._step
        soon = np.abs(ahead.lateral) - ahead.half_span - inwards * NEAR_TTC < LANE_WIDTH / 2
        return ahead.in_lane | (soon & np.isfinite(ahead.clearance))

    def _move_pace(self, tick: Tick, in_way: Array, rooms: Array) -> None:
        """Update the pace. `rooms` is (B, V): the distance that is left until each vehicle is near."""
        speed, lane, ahead = tick.observation.speed, tick.observation.lane, tick.truth.ahead
        assert lane is not None  # `tick.observation` always has the true lane
        pace = np.maximum(self._pace, speed)
        needs = decel_to_stop_short(rooms, pace[:, None], speed[:, None] + ahead.v_rel, -ahead.accel)
        needed = np.where(in_way, needs, 0.0).max(axis=1)
        accel = np.where(needed > PACE_ACCEL, -needed, PACE_ACCEL)
        accel = np.minimum(accel, bend_limit(lane[..., :2], pace, self._params.max_lateral_accel))
        # While the person drives, or an input has failed, any speed is accepted.
        excused = tick.decision.source == DRIVER
        for row, fault in self._faults:
            if fault.at <= tick.t < fault.at + fault.over:
                # Empty frames look like an empty road: a reason not to speed up, but none to brake.
                accel[row] = min(accel[row], 0.0)
                excused[row] |= fault.type != "blind"
        self._pace = np.where(excused, speed, np.fmin(pace + accel * self._step, tick.goal.v_set))


class Completion:
    """Finds the episodes of a batch that end before their test took place. Such a run has not passed."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases, self._last_time = cases, np.zeros(len(cases))
        self._met = np.zeros(len(cases), dtype=bool)  # the ego has come near a vehicle in its path
        # What was true in each episode's last tick.
        self._collided, self._uneventful, self._in_danger, self._approaching = np.zeros((4, len(cases)), bool)

    def add(self, signals: Trace, ahead: Ahead, in_path: Array) -> None:
        """A block of ticks. `in_path` is (T, B, V): the vehicles that the ego would hit if it drove on."""
        active = signals["active"]
        if not self._met.all():
            near = ahead.clearance < MEETING_DISTANCE + MEETING_TIME_GAP * signals["v_ego"][..., None]
            self._met |= ((near & in_path).any(axis=2) & active).any(axis=0)

        rows = np.flatnonzero(active[0])
        last = active.sum(axis=0)[rows] - 1, rows
        speed, clearance, v_rel = signals["v_ego"][last][:, None], ahead.clearance[last], ahead.v_rel[last]
        needed = decel_to_stop_short(clearance, speed, speed + v_rel, -ahead.accel[last])
        limit = np.where(clearance < HAZARD_TTC * -v_rel, DANGER, EMERGENCY)
        braking = -signals["a_ego"][last][:, None]
        self._in_danger[rows] = (in_path[last] & (needed > limit) & (needed > 2 * braking)).any(axis=1)
        self._approaching[rows] = (in_path[last] & (clearance < CONTACT_HORIZON * -v_rel)).any(axis=1)
        self._collided[rows], self._uneventful[rows] = signals["collision"][last], signals["uneventful"][last]
        self._last_time[rows] = signals["t"][last]

    def missing(self) -> list[str]:
        """For each episode, the part of its test that did not take place. Empty if the test was complete."""
        return [self._missing(row, t) for row, t in enumerate(self._last_time.tolist())]

    def _missing(self, row: int, t: float) -> str:
        if self._collided[row]:
            return ""
        ends = f"the run ends after {t + self._cases[row].params.dt:g} s"
        if too_soon := _too_soon(self._cases[row], t):
            return f"{ends}, {too_soon}"
        if _never_drives(self._cases[row]):
            return "the ego is at rest, and its set speed is 0. Give --v-set"
        if self._uneventful[row]:
            return "an event never started, or the ego never came near another road user" + _suspects(
                self._cases[row]
            )
        if self._in_danger[row]:
            return f"{ends}, on a collision course"
        if self._approaching[row] and not self._met[row]:
            return f"{ends}, before the ego comes near the vehicle ahead"
        return ""


def _suspects(case: Case) -> str:
    """Names the events that wait for a condition, as --vary does. Timed events have all started."""
    owners: dict[str, Ego | Actor] = {"ego": case.scenario.ego} | {
        f"vehicles.{n}": each for n, each in enumerate(case.scenario.vehicles)
    }
    paths = [
        f"{path}.events.{number}"
        for path, owner in owners.items()
        for number, event in enumerate(owner.events)
        if event.at is None
    ]
    return f". Check the trigger of {' and '.join(paths)}" if 0 < len(paths) <= MAX_SUSPECTS else ""


def _never_drives(case: Case) -> bool:
    """An OpenSCENARIO file often gives the ego no speed, because it expects its own controller."""
    ego = case.scenario.ego
    return not (ego.speed or case.v_set or any(event.set_speed or event.pedal for event in ego.events))


def _too_soon(case: Case, t: float) -> str:
    """Say which timed event a run misses if its last tick is at `t`. Empty if it misses none."""
    times = event_times(case.scenario, untimed_too=True)
    if late := [time for time in times if time > t + 1e-9]:
        return f"before the event at {min(late):g} s"
    if (first := min(times, default=0.0)) and t + case.params.dt < first + TIME_TO_RESPOND - 1e-9:
        return f"too soon after the event at {first:g} s"
    if not case.params.duration:  # only --duration can cut a recording short
        return ""
    for profile in filter(None, (actor.profile for actor in case.scenario.vehicles)):
        played = [*profile.speed[profile.t < t], np.interp(t, profile.t, profile.speed)]
        if np.ptp(played) < CHANGE_OF_SPEED <= np.ptp(profile.speed):
            return "before the recorded lead changes its speed"
    return ""


class LeadSelection:
    """How well perception selects the lead: how late it acquires and releases one, and its false leads."""

    def __init__(self, episodes: int, dt: float, reach: float) -> None:
        self._dt, self._reach, self._rows = dt, reach, np.arange(episodes)
        self._lead, self._former = np.full((2, episodes), -1)  # columns of `Truth.ahead`
        self._waiting, self._is_false = np.zeros((2, episodes), dtype=bool)
        self._appeared, self._waited, self._left, self._lingered, self._false = np.zeros((5, episodes))
        self._wrong_at = 0.0  # s: when an estimate in the batch was last wrong, or a lead new
        self._in_lane_at: Array | float = -np.inf
        self._taken_at: Array | float = -np.inf  # when each vehicle was selected as a false lead

    def add(self, t: float, truth: Truth, estimate: Lead, active: Array) -> None:
        ahead, rows = truth.ahead, self._rows
        clearance = estimate.clearance[:, None]
        same = np.abs(ahead.clearance - clearance) < np.maximum(SAME_WITHIN, SAME_SHARE * clearance)
        same &= estimate.present[:, None]
        lead = np.where(truth.lead.clearance < self._reach, truth.lead_index, -1)
        held, changed = (lead >= 0) & same[rows, lead], (lead != self._lead) & active
        self._in_lane_at = np.where(ahead.in_lane, t, self._in_lane_at)
        if np.count_nonzero(changed | (held != (lead >= 0)) | (held != estimate.present)):
            self._wrong_at = t
        elif t - self._wrong_at > LANE_TOLERANCE:
            return  # all estimates have been correct for a while, so there is nothing to count

        self._appeared += changed & (lead >= 0)
        self._waiting = (self._waiting | changed) & (lead >= 0) & ~held & active
        self._waited += self._waiting

        left = changed & (self._lead >= 0) & ~ahead.in_lane[rows, self._lead]
        former = np.where(left, self._lead, self._former)
        self._former = np.where(same[rows, former] & ~held & active, former, -1)
        self._left += left
        self._lingered += self._former >= 0
        self._lead = lead

        is_false = estimate.present & ~(same & (t - self._in_lane_at <= LANE_TOLERANCE)).any(axis=1)
        begins, self._is_false = is_false & ~self._is_false & active, is_false
        came_in = (ahead.in_lane & (t - self._taken_at <= LANE_TOLERANCE)).any(axis=1) & active
        self._taken_at = np.where(
            same & begins[:, None], t, np.where(came_in[:, None], -np.inf, self._taken_at)
        )
        self._false += begins.astype(int) - came_in

    def figures(self, distance: Array) -> dict[str, Array]:
        """NaN where there was nothing to count."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "lead_acquired_late": self._waited * self._dt / self._appeared,
                "lead_released_late": self._lingered * self._dt / self._left,
                "false_leads_per_km": 1000 * self._false / distance,
            }
