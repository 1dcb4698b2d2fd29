"""Drives the search's candidates, and ranks them so that hopeless cases gain nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...car.vehicle import load_vehicle
from ...control.supervisor import decel_to_stop_short
from ...driving.controllers import Controller
from ...driving.episode import Tick
from ...driving.recording import ticks_since
from ...scenario.case import Case
from ...signals import GRAVITY, Array
from ..avoidable import REACTION, avoidable, in_danger
from ..runs import Result, add_reference_verdicts, drive

NEAR_MISS_TTC = 0.5  # s between the bumpers
_CALM = 5.0  # s: runs with a longer TTC are all equally dull
_HOPELESS_COST = 2.0  # s of TTC for each e-fold of braking beyond what the car has
_COST_OF_IMPACT = 0.01  # s of TTC for each m/s


@dataclass(frozen=True)
class Trial:
    outcome: str  # avoidable collision, unavoidable collision, near miss or safe
    cost: float  # lower is worse for the controller; negative only if the reference driver survives
    impact_speed: float
    min_ttc_bumper: float | None
    reference_survives: bool | None = None  # None without a collision

    @property
    def is_finding(self) -> bool:
        return bool(self.reference_survives) or self.outcome in ("avoidable collision", "near miss")

    @property
    def rank(self) -> tuple[bool, float, float]:
        """Sorts findings, the gravest first."""
        return not self.reference_survives, -self.impact_speed, self.cost


def run_trials(cases: Sequence[Case], controller: Controller) -> list[Trial]:
    """One batch. Collisions are driven again to learn whether they had to happen."""
    demands = _Demands(cases[0])
    results = drive(cases, controller, [demands])
    add_reference_verdicts(cases, results)
    collided = [index for index, result in enumerate(results) if result["collision"]]
    verdicts = dict(zip(collided, avoidable([cases[index] for index in collided], controller), strict=True))
    return [
        _ranked(result, demand, bool(verdicts.get(index)))
        for index, (result, demand) in enumerate(zip(results, demands.at_reaction().tolist(), strict=True))
    ]


def is_close(result: Result) -> bool:
    return result["min_ttc_bumper"] is not None and result["min_ttc_bumper"] < NEAR_MISS_TTC


def _ranked(result: Result, demand: float, was_avoidable: bool) -> Trial:
    ttc, impact = result["min_ttc_bumper"], result["impact_speed"]
    hopeless = _HOPELESS_COST * float(np.log(max(demand, 1.0)))
    if result["collision"]:
        survives = result["reference_survives"]
        # Where the reference driver collides too, a softer impact lies nearer to where it does not.
        cost = (
            -1.0 - impact if survives else _COST_OF_IMPACT * impact + (not was_avoidable) * (_CALM + hopeless)
        )
        return Trial(f"{'' if was_avoidable else 'un'}avoidable collision", cost, impact, ttc, survives)
    outcome = "near miss" if is_close(result) and not hopeless else "safe"
    return Trial(outcome, min(_CALM if ttc is None else ttc, _CALM) + hopeless, impact, ttc)


class _Demands:
    """An observer: the braking needed to stop short of the true lead, as a share of what the car has.

    It is an estimate. It gives the search a slope to follow, where `avoidable` only says yes or no.
    """

    def __init__(self, case: Case) -> None:
        self._params, self._vehicle = case.params, load_vehicle(case.params.vehicle)
        self._ticks: list[tuple[Array, ...]] = []

    def __call__(self, tick: Tick) -> None:
        lead, speed, params, vehicle = tick.truth.lead, tick.observation.speed, self._params, self._vehicle
        closing = np.maximum(-lead.v_rel, 1e-6)
        room = lead.clearance - closing * (params.dt + vehicle.delay + vehicle.lag + params.extra_delay)
        needed = decel_to_stop_short(room, speed, speed + lead.v_rel, -lead.accel) * lead.present
        full_brake = -vehicle.acceleration(np.full_like(speed, -params.pedal_gain), speed - closing / 2)
        available = np.minimum(full_brake, min(vehicle.grip * params.friction, params.decel_limit or np.inf))
        available = np.maximum(available + GRAVITY * tick.observation.slope, 0.1)
        ttc = np.where(lead.present & tick.active, lead.clearance / closing, np.inf)
        self._ticks.append((needed / available, ttc, in_danger(tick)))

    def at_reaction(self) -> Array:
        """For each episode, a reaction time into the danger that led to its closest moment."""
        demand, ttc, danger = np.array(self._ticks).swapaxes(0, 1)
        closest, episodes = ttc.argmin(axis=0), np.arange(ttc.shape[1])
        began = closest - ticks_since(danger == 0)[closest, episodes] + 1
        return demand[np.minimum(began + round(REACTION / self._params.dt), closest), episodes]
