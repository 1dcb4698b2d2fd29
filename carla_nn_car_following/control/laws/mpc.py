"""A model-predictive ACC: one small quadratic programme for each decision. docs/mpc.md derives it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np

from ...car.vehicle import load_vehicle
from ...config import Params
from ...signals import GAP_OFFSET, Array, Situation
from ...support.declared import declare
from ...support.errors import import_extra
from .. import comfort
from ..stopping import MIN_CLEARANCE
from .law import FREE_ROAD, LawMaker

MIN_D0 = GAP_OFFSET + 2.5  # m: the gap at rest
COMFORT_SHARE = 0.9  # of the comfort limits; the rest is room for the errors of pedals and student

# s for which each command of the plan is held: 15 s in all, enough to stop from motorway speed.
STEP_LENGTHS = np.array([0.3, 0.3, 0.4, 0.5, 0.6, 0.7, 0.9, 1.1, 1.3, 1.6, 2.0, 2.4, 2.9])
TIMES = np.cumsum(STEP_LENGTHS)

HEADWAY_OFFSET = 0.2  # s
STOP_RATE, STOP_RATE_SPEED = 0.6, 3.0  # 1/s added at rest, against creeping; half of it at this many m/s
FAR_SPEED = 12.0  # m/s: each 12 m beyond the desired gap add a second to the time scale
NEAR_ERROR = 10.0  # m inside the desired gap at which the urge to drop back has halved
LASTING_BRAKING = 2.5  # m/s²: if the lead brakes this hard, half of that is expected to last

# The braking reserve is the room that we have to stop in, if the lead starts to brake fully right now.
FULL_BRAKING = 8.0  # m/s², of either car
RESERVE_DELAY, RESERVE_MARGIN = 0.3, 1.0  # s until we brake; m that must remain
RESERVE_RATE = 2.0  # 1/s: the share of the reserve that may be used up in a second
_SPEED_OFFSET = 2.0  # m/s added to the speed, so that the limit stays finite at rest

_N = len(STEP_LENGTHS)
_CHUNK = 2048  # programmes built at once, to bound memory


@dataclass(frozen=True)
class MPCWeights(LawMaker):
    """A second costs accel² + jerk_weight jerk² + (v_rel² + (gap_rate gap error)²) / time scale².

    The time scale is time_scale_share * (headway - HEADWAY_OFFSET). With it, waves in a platoon die away.
    """

    jerk_weight: float = declare(
        0.1, "cost of the squared jerk, relative to that of the squared acceleration", "s²", (0, 100)
    )
    time_scale_share: float = declare(
        0.6, "a lower value follows the lead's speed more tightly", "", (0.05, 10)
    )
    gap_rate: float = declare(0.23, "rate at which a small gap error dies away", "1/s", (0.01, 5))
    discomfort_weight: float = declare(
        200.0, "cost of the squared acceleration beyond the comfort limits", "", (1, 100_000)
    )
    intrusion_weight: float = declare(
        1000.0, "cost of the squared distance by which the ego comes too near", "", (1, 100_000)
    )

    def shared(self, makers: Sequence[LawMaker], owners: Array, params: Params) -> "MPC":
        return MPC(params, self)


class MPC:
    """It keeps no state between decisions, so it can label any state."""

    output = "accel"
    jerk_limited = True
    further_leads_on = ("radar", "truth")

    def __init__(self, params: Params, weights: MPCWeights) -> None:
        self._solve, self._weights = import_extra("daqp", "mpc").solve, weights
        vehicle = load_vehicle(params.vehicle)
        self._grip = min(vehicle.grip, params.decel_limit or np.inf)
        # The ego's motion is linear in (its acceleration now, the N commands).
        self._speed, self._travel = lagged_motion(params.dt + vehicle.delay + vehicle.lag)
        changes = np.diff(np.eye(_N + 1), axis=0)
        spans = np.append(comfort.JERK_WINDOW, (STEP_LENGTHS[:-1] + STEP_LENGTHS[1:]) / 2)
        jerk = changes / spans[:, None]
        self._ride_cost = np.diag(np.append(0.0, STEP_LENGTHS)) + weights.jerk_weight * jerk.T @ changes
        # The unknowns are the commands, then the slack variables of comfort and of clearance.
        ones, zeros = np.ones((_N, 1)), np.zeros((_N, 1))
        self._constraints = np.block(
            [
                [-np.eye(_N), -ones, zeros],
                [-jerk[1:, 1:], -2 * ones[1:], zeros[1:]],  # the first change is left to `ComfortClip`
                [self._travel[:, 1:], zeros, -ones],
            ]
        )

    def propose(self, situation: Situation) -> Array:
        lead, goal = situation.lead, situation.goal
        states = np.array(
            [lead.gap, lead.v_rel, situation.speed, lead.accel, situation.accel, goal.headway], dtype=float
        )
        accel = np.where(lead.present, np.nan, FREE_ROAD)
        rows = np.flatnonzero(lead.present & np.isfinite(states).all(axis=0))
        d0 = np.broadcast_to(goal.d0, len(accel))
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            accel[chunk] = self.plan(states[:, chunk], d0[chunk, None])[:, 0]
        return accel

    def plan(self, states: Array, d0: Array | float) -> Array:
        """(B, N) commands in m/s², from the (6, B) gap, v_rel, v_ego, a_lead, a_ego and headway."""
        gap, v_rel, speed, a_lead, a_ego, headway = states[:, :, None]
        lead_speed, lead_travel = lead_motion(speed + v_rel, a_lead)
        # What would happen with every command at zero.
        free_speed = speed + a_ego * self._speed[:, 0]
        free_gap = gap + lead_travel - speed * TIMES - a_ego * self._travel[:, 0]

        speed_weight, gap_weight = _tracking_weights(
            self._weights, gap - d0 - headway * speed, headway, speed
        )
        gain = np.hstack(
            [
                -gap_weight[..., None] * (self._travel[:, 1:] + headway[..., None] * self._speed[:, 1:]),
                -speed_weight[..., None] * self._speed[:, 1:],
            ]
        )
        residual = np.hstack(
            [gap_weight * (free_gap - d0 - headway * free_speed), speed_weight * (lead_speed - free_speed)]
        )
        hessian, gradient = np.zeros((len(gap), _N + 2, _N + 2)), np.zeros((len(gap), _N + 2))
        hessian[:, :_N, :_N] = gain.swapaxes(1, 2) @ gain + self._ride_cost[1:, 1:]
        hessian[:, _N, _N], hessian[:, -1, -1] = (
            self._weights.discomfort_weight,
            self._weights.intrusion_weight,
        )
        gradient[:, :_N] = np.einsum("bij,bi->bj", gain, residual) + a_ego * self._ride_cost[1:, 0]

        upper = self._upper_bounds(gap, speed, free_gap)
        in_reserve = reserve_accel_limit(gap - GAP_OFFSET, speed, speed + v_rel, a_lead)
        upper[:, :1] = np.clip(in_reserve, -self._grip, upper[:, :1])
        return np.array(list(starmap(self._commands, zip(hessian, gradient, upper, strict=True))))

    def _upper_bounds(self, gap: Array, speed: Array, free_gap: Array) -> Array:
        """Of the commands themselves, then of the rows of `_constraints`."""
        each_step = np.ones(_N)
        # Behind a car that has cut in too near, the plan keeps the clearance that is left.
        defended = np.minimum(MIN_CLEARANCE, gap - GAP_OFFSET)
        return np.hstack(
            [
                comfort.gentle_accel(speed) * each_step,
                COMFORT_SHARE * comfort.max_decel(speed) * each_step,
                COMFORT_SHARE * comfort.max_negative_jerk(speed) * each_step[1:],
                free_gap - GAP_OFFSET - defended,
            ]
        )

    def _commands(self, hessian: Array, gradient: Array, upper: Array) -> Array:
        lower = np.full(len(upper), -np.inf)
        lower[:_N] = -self._grip
        solution, _, status, _ = self._solve(hessian, gradient, self._constraints, upper, lower)
        # Both slacks are free, so there is always a solution. Should the solver miss it, brake.
        return solution[:_N] if status > 0 else lower[:_N]


def reserve_accel_limit(clearance: Array, speed: Array, lead_speed: Array, lead_accel: Array) -> Array:
    """The highest acceleration under which d(reserve)/dt >= -RESERVE_RATE * reserve: a control barrier."""
    longer_stop = (speed**2 - lead_speed * np.abs(lead_speed)) / (2 * FULL_BRAKING)
    reserve = clearance - RESERVE_MARGIN - RESERVE_DELAY * speed - longer_stop
    # The speed of the point at which the lead would stop.
    stop_speed = lead_speed + np.maximum(lead_speed, 0.0) * np.minimum(lead_accel, 0.0) / FULL_BRAKING
    return FULL_BRAKING * (stop_speed - speed + RESERVE_RATE * reserve) / (speed + _SPEED_OFFSET)


def lagged_motion(lag: float) -> tuple[Array, Array]:
    """Speed and distance gained at `TIMES` behind a first-order lag.

    Each is (N, 1 + N): the response to a unit of present acceleration, then to a unit of each command.
    """
    since = np.maximum(TIMES[:, None] - np.append(0.0, TIMES), 0.0)
    accel = 1 - np.exp(-since / lag)  # the step response, and its two integrals
    speed = since - lag * accel
    travel = since**2 / 2 - lag * speed
    return (
        np.column_stack([lag * accel[:, 0], -np.diff(speed)]),
        np.column_stack([lag * speed[:, 0], -np.diff(travel)]),
    )


def lead_motion(speed: Array, accel: Array) -> tuple[Array, Array]:
    """The lead's speed and distance at `TIMES`. Only hard braking is taken to last until it stops."""
    braking = np.maximum(-accel, 0.0)
    lasting = braking**3 / (braking**2 + LASTING_BRAKING**2)
    braking_for = np.minimum(TIMES, np.maximum(speed, 0.0) / np.maximum(lasting, 1e-9))
    return speed - lasting * braking_for, speed * TIMES - lasting * braking_for * (TIMES - braking_for / 2)


def _tracking_weights(weights: MPCWeights, error: Array, headway: Array, speed: Array) -> tuple[Array, Array]:
    """The square roots of the weights of v_rel and gap error at `TIMES`.

    Near the desired gap, the car takes up its lead's speed with the headway as time constant, which
    damps waves. Far behind, a longer time scale spreads the braking over the whole approach.
    """
    beyond, inside = np.maximum(error, 0.0), np.maximum(-error, 0.0)
    time_scale = weights.time_scale_share * (headway - HEADWAY_OFFSET)
    time_scale = time_scale + beyond**2 / (beyond + NEAR_ERROR) / FAR_SPEED
    speed_weight = np.sqrt(STEP_LENGTHS) / time_scale
    rate = weights.gap_rate + STOP_RATE / (1 + (speed / STOP_RATE_SPEED) ** 2)
    return speed_weight, speed_weight * rate / (1 + inside / NEAR_ERROR)
