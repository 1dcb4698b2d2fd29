"""Gymnasium environments, single and vectorised. The agent is the following law of an ordinary `Episode`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .api import Scenarios, given_scenarios, take_objects
from .backends.carla_client import is_map_file
from .config import (
    CARLA_PARAMS,
    LEAD_TRACE_PARAMS,
    MAX_SPEED,
    RECORDING_PARAMS,
    STANDARD_RADAR_PARAMS,
    Params,
    load_params,
)
from .control.laws.custom import Now, NowBuilder
from .driving.controllers import Controller, load_perception_setup, tuned_controllers
from .driving.episode import Episode
from .scenario.case import Case, make_case
from .scenario.randomised import random_scenario
from .signals import NO_LEAD_GAP, Array, Situation
from .support.errors import InputError, import_extra
from .training.dagger import FIRST_TRAINING_SEED

if TYPE_CHECKING:
    import gymnasium
    from gymnasium.vector import AutoresetMode
else:
    gymnasium = import_extra("gymnasium", "gym")
    AutoresetMode = gymnasium.vector.AutoresetMode

# Fields of `Now`, and the bounds that they are clipped to.
OBSERVED = {
    "has_lead": (0.0, 1.0),
    "gap": (0.0, NO_LEAD_GAP),
    "v_rel": (-2 * MAX_SPEED, MAX_SPEED),
    "lead_accel": (-15.0, 15.0),
    "speed": (0.0, MAX_SPEED),
    "accel": (-15.0, 15.0),
    "set_speed": (0.0, MAX_SPEED),
    "desired_gap": (0.0, NO_LEAD_GAP),
}
_LOW, _HIGH = np.array(list(OBSERVED.values()), dtype=np.float32).T
FULL_ACCEL, FULL_DECEL = 3.0, 8.0  # m/s² that the actions 1 and -1 ask for
COLLISION_REWARD = -100.0


def observation(now: Now) -> Array:
    """The agent's observation, from the input of a user's controller. It lets a policy drive the suites."""
    values = np.stack([getattr(now, name) for name in OBSERVED], axis=-1)
    return np.clip(values, _LOW, _HIGH).astype(np.float32)


def acceleration(action: Any) -> Array:
    """The m/s² that actions of shape (..., 1) ask for."""
    return np.interp(np.asarray(action)[..., 0], (-1.0, 0.0, 1.0), (-FULL_DECEL, 0.0, FULL_ACCEL))


class _Agent:
    """A following law that asks for the acceleration of the latest action."""

    output = "accel"
    wanted: Array

    def propose(self, _: Situation) -> Array:
        return self.wanted


class _Task:
    """The scenarios to draw from, and how the car is set up."""

    def __init__(self, scenario: Scenarios, settings: dict[str, Any]) -> None:
        vary, sample = settings.pop("vary", None), settings.pop("sample", None)
        own = take_objects(settings, ("perception", "selector"))
        self.params = params = load_params(**settings)
        perception_setup = load_perception_setup(
            own.get("perception") or params.perception or "radar", params, own.get("selector")
        )
        self.controller = Controller("agent", lambda _: _Agent(), perception_setup, bool(params.supervisor))
        _refuse_unused(params, *tuned_controllers([self.controller], params))
        named = scenario is not None or params.lead_trace or vary
        if sample is not None and not named:
            raise InputError("the environment would not use sample: it needs an .xosc file as scenario.")
        self._scenarios = given_scenarios(scenario, params, vary, sample) if named else []
        self.controller.warn_of_differences(params)

    def draw(self, rng: np.random.Generator) -> Case:
        pool = self._scenarios
        scenario = pool[rng.integers(len(pool))] if pool else random_scenario(rng)
        seed = int(FIRST_TRAINING_SEED + rng.integers(FIRST_TRAINING_SEED))
        return make_case(scenario, self.params.updated(seed=seed))


def _refuse_unused(params: Params, controller: Controller) -> None:
    perception_setup, on_radar = controller.perception_setup, controller.uses_radar
    in_carla, has_trace = params.uses_carla, bool(params.lead_trace)
    for names, is_used, why in (
        ("controller kp kv k_brake k_feedforward", False, "the agent is the controller"),
        ("seed", False, "give it to reset(seed=...)"),
        ("realtime fast", False, "it runs as fast as you call step"),
        ("out data_dir train_epochs train_lr train_batch", False, "it trains and writes nothing"),
        ("sensors jpeg_quality", False, "the agent's observation holds no other sensor"),
        (" ".join(("host", *CARLA_PARAMS)), in_carla, "it needs CARLA"),
        ("town spawn_index", in_carla or is_map_file(params.town), "it needs CARLA or an .xodr town"),
        (" ".join(LEAD_TRACE_PARAMS + RECORDING_PARAMS), has_trace, "it needs lead_trace"),
        ("log_columns", False, "it replays no radar log"),
        ("traffic_style", params.traffic, "it needs traffic"),
        ("max_lateral_accel", controller.supervised, "it needs supervisor=True"),
        ("radar_x radar_z radar_vertical_fov radar_fov radar_range", on_radar, "nothing reads the radar"),
        (" ".join(STANDARD_RADAR_PARAMS), params.radar == "standard", "it needs the standard radar"),
        ("radar_vertical_fov", not Path(params.radar).suffix, "a radar file has its own"),
        ("selector models_dir", on_radar and not perception_setup.own, "our perception is not in use"),
    ):
        for name in names.split():
            if not is_used and name in params.given and getattr(params, name) is not None:
                raise InputError(f"the environment would not use {name}: {why}. Leave it out.")


class _Batch:
    """Episodes of one setup. Each step stops between sensing and acting, to wait for the agent."""

    def __init__(self, task: _Task, cases: Sequence[Case]) -> None:
        self._agent, self._build_now = _Agent(), NowBuilder(cases[0].params.dt)
        controller = replace(task.controller, make_law=lambda _: self._agent)
        self.episode, self.setup = Episode(cases, controller), cases[0].setup
        self._sense({})

    def step(self, actions: Array, restarts: Mapping[int, Case]) -> tuple[Array, Array, Array]:
        """Reward, terminated and truncated. The rows in `restarts` begin a new case instead."""
        if not np.isfinite(actions).all():
            raise InputError(f"the action at tick {self.episode.ticks} is not finite.")
        self._agent.wanted = acceleration(actions)
        self.episode.act(self._perceived)
        if restarts:
            self._build_now.restart(np.array(list(restarts)))
        self._sense(restarts)
        terminated = self._truth.collision
        return self._reward(), terminated, ~terminated & self.episode.is_last(self._truth)

    def _sense(self, restarts: Mapping[int, Case]) -> None:
        self._perceived = self.episode.sense(restarts)
        assert self._perceived.truth is not None
        self._truth, self._now = self._perceived.truth, self._build_now(self._perceived.situation)
        self.observations = observation(self._now)
        lead = self._truth.lead
        self.info = {
            "gap_true": np.where(lead.present, lead.gap, NO_LEAD_GAP),
            "v_rel_true": np.where(lead.present, lead.v_rel, 0.0),
            "impact_speed": self._truth.impact_speed,
        }

    def _reward(self) -> Array:
        """1 at the desired gap, or beyond it at the set speed. Never under 0, or a crash would pay off."""
        now = self._now
        off_gap = self.info["gap_true"] / now.desired_gap - 1
        off_speed = np.abs(now.speed - now.set_speed) / np.maximum(now.set_speed, 1.0)
        error = np.where(off_gap < 0, -2 * off_gap, np.minimum(off_gap, off_speed))
        reward = np.maximum(1 - error - (now.accel / FULL_DECEL) ** 2, 0.0)
        return np.where(self._truth.collision, COLLISION_REWARD, reward)


def _spaces() -> tuple[Any, Any]:
    box = gymnasium.spaces.Box
    return box(_LOW, _HIGH, dtype=np.float32), box(-1.0, 1.0, (1,), np.float32)


class CarFollowingEnv(gymnasium.Env):
    """One car. With no `scenario`, each episode is a new random one. Other keywords are parameters."""

    def __init__(self, scenario: Scenarios = None, render_mode: None = None, **params: Any) -> None:
        self._task = _Task(scenario, params)
        self._batch: _Batch | None = None
        self.observation_space, self.action_space = _spaces()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.close()
        self._batch = _Batch(self._task, [self._task.draw(self.np_random)])
        return self._observe(self._batch)

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._batch:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        reward, terminated, truncated = self._batch.step(np.reshape(action, (1, 1)), {})
        seen, info = self._observe(self._batch)
        return seen, reward.item(), terminated.item(), truncated.item(), info

    def close(self) -> None:
        if self._batch:
            self._batch.episode.close()
        self._batch = None

    @staticmethod
    def _observe(batch: _Batch) -> tuple[Array, dict[str, Any]]:
        return batch.observations[0], {name: values.item() for name, values in batch.info.items()}


class CarFollowingVectorEnv(gymnasium.vector.VectorEnv):
    """`num_envs` cars in one batch of the simulator. A car whose episode has ended restarts in its row.

    Car i draws its episodes as a single environment with the seed `seed + i` would, or the i-th of a list.
    With autoreset disabled, a car whose episode has ended waits, without reward, until it is reset.
    `max_episode_steps` truncates each car's episode, as Gymnasium's `TimeLimit` does.
    """

    def __init__(
        self,
        num_envs: int,
        scenario: Scenarios = None,
        render_mode: None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **params: Any,
    ) -> None:
        self._task, self.num_envs = _Task(scenario, params), num_envs
        if self._task.params.uses_carla or num_envs < 1:
            raise InputError("a vector environment needs the embedded simulator, and num_envs of 1 or more.")
        if getattr(autoreset_mode, "value", autoreset_mode) not in ("NextStep", "Disabled"):
            raise InputError(f"autoreset_mode must be 'NextStep' or 'Disabled', not {autoreset_mode!r}.")
        if max_episode_steps in (None, -1):  # -1 is `gymnasium.make`'s word for no limit
            self._max_steps = np.inf
        elif isinstance(max_episode_steps, (int, np.integer)) and max_episode_steps > 0:
            self._max_steps = max_episode_steps
        else:
            raise InputError(f"max_episode_steps must be a whole number above 0, not {max_episode_steps!r}.")
        self._steps = np.zeros(num_envs, dtype=int)
        self.metadata = {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self.single_observation_space, self.single_action_space = spaces = _spaces()
        self.observation_space, self.action_space = (
            gymnasium.vector.utils.batch_space(space, num_envs) for space in spaces
        )
        # The car in each row of a batch, or -1. Scenarios with other `params` need a batch of their own.
        self._batches: dict[_Batch, Array] = {}
        self._generators = [np.random.default_rng() for _ in range(num_envs)]
        self._terminated, self._truncated = np.zeros((2, num_envs), dtype=bool)
        self._observations, self._info = np.zeros((num_envs, len(OBSERVED)), np.float32), dict[str, Array]()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Any = None
    ) -> tuple[Array, dict[str, Any]]:
        seeds: Any = seed
        if np.ndim(seeds) == 0:
            super().reset(seed=None if seed is None else int(seeds))
            seeds = [None if seed is None else seeds + car for car in range(self.num_envs)]
        chosen = np.asarray((options or {}).get("reset_mask", [True] * self.num_envs), dtype=bool)
        if len(seeds) != self.num_envs or chosen.shape != (self.num_envs,):
            raise InputError(f"a list of seeds, or a reset_mask, needs {self.num_envs} entries: one a car.")
        for car in np.flatnonzero(chosen):
            if seeds[car] is not None:
                self._generators[car] = gymnasium.utils.seeding.np_random(int(seeds[car]))[0]
        self._release(chosen)
        self._start_batches(self._draw(chosen))
        self._terminated[chosen] = self._truncated[chosen] = False
        self._steps[chosen] = 0
        return self._observe()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        if not self._info:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        actions, reward = np.reshape(actions, (self.num_envs, 1)), np.zeros(self.num_envs)
        ended, new = self._terminated | self._truncated, {}
        if ended.any():
            self._release(ended)
            if self.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP:
                new = self._draw(ended)
        outcomes = reward, self._terminated, self._truncated
        for batch, cars in list(self._batches.items()):
            restarts = (
                self._fill_rows(new.get(batch.setup, {}), cars) if new and batch.episode.can_restart else {}
            )
            if not (live := cars >= 0).any():
                del self._batches[batch]
                continue
            for whole, part in zip(outcomes, batch.step(actions[cars], restarts), strict=True):
                whole[cars[live]] = part[live]
        self._steps += ~ended
        self._truncated |= self._steps >= self._max_steps
        if new:
            self._start_batches(new)
            for each in (*outcomes, self._steps):
                each[ended] = 0
        seen, info = self._observe()
        return seen, reward, self._terminated.copy(), self._truncated.copy(), info

    def _release(self, chosen: Array) -> None:
        """Free the rows of these cars."""
        for cars in self._batches.values():
            cars[chosen[cars]] = -1

    def _draw(self, chosen: Array) -> dict[Params, dict[int, Case]]:
        """A new case for each chosen car, by setup."""
        drawn: dict[Params, dict[int, Case]] = {}
        for car in np.flatnonzero(chosen).tolist():
            case = self._task.draw(self._generators[car])
            drawn.setdefault(case.setup, {})[car] = case
        return drawn

    @staticmethod
    def _fill_rows(waiting: dict[int, Case], cars: Array) -> dict[int, Case]:
        """Move waiting cars into the free rows of a batch. Gives their cases by row."""
        rows = dict(zip(np.flatnonzero(cars < 0).tolist(), waiting, strict=False))
        cars[list(rows)] = list(rows.values())
        return {row: waiting.pop(car) for row, car in rows.items()}

    def _start_batches(self, drawn: dict[Params, dict[int, Case]]) -> None:
        """Drop the empty batches, and start a batch for the cars that found no free row."""
        self._batches = {batch: cars for batch, cars in self._batches.items() if cars.max() >= 0}
        for cases in filter(None, drawn.values()):
            self._batches[_Batch(self._task, list(cases.values()))] = np.array(list(cases))

    def _observe(self) -> tuple[Array, dict[str, Any]]:
        for batch, cars in self._batches.items():
            live = cars >= 0
            self._observations[cars[live]] = batch.observations[live]
            for name, values in batch.info.items():
                self._info.setdefault(name, np.zeros(self.num_envs))[cars[live]] = values[live]
        masks = {f"_{name}": np.ones(self.num_envs, dtype=bool) for name in self._info}
        return self._observations.copy(), {name: values.copy() for name, values in self._info.items()} | masks


gymnasium.register(
    "CarFollowing-v0", f"{__name__}:CarFollowingEnv", vector_entry_point=f"{__name__}:CarFollowingVectorEnv"
)
