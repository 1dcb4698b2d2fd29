import numpy as np
import pytest
from drives import ROOT

import carla_nn_car_following as acc

gymnasium = pytest.importorskip("gymnasium", reason="needs the gym extra")

from gymnasium.utils.env_checker import check_env  # noqa: E402

from carla_nn_car_following.gym_env import acceleration, observation  # noqa: E402

ID = "carla_nn_car_following.gym_env:CarFollowing-v0"
STOPPED_CAR = {"duration": 4, "ego": {"speed": 10}, "vehicles": [{"clearance": 15, "speed": 0}]}
ON_TRUTH = {"scenario": STOPPED_CAR, "perception": "truth"}


def episode(env, policy):
    seen, _ = env.reset(seed=0)
    steps = [env.step(policy(seen))]
    while not any(steps[-1][2:4]):
        steps.append(env.step(policy(steps[-1][0])))
    return steps


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("settings", [{}, {"scenario": "all", "radar": "automotive", "supervisor": True}])
def test_gymnasiums_own_checker_passes(settings):
    check_env(gymnasium.make(ID, **settings).unwrapped)


def test_a_policy_drives_alike_as_an_agent_and_as_an_own_controller():
    def policy(seen):
        return np.array([0.02 * (seen[1] - seen[7]) + 0.1 * seen[2]], dtype=np.float32).clip(-1, 1)

    class Wrapped:
        def accel(self, now):
            return acceleration(policy(observation(now)))

    steps = episode(gymnasium.make(ID, **ON_TRUTH), policy)
    gaps = acc.run(STOPPED_CAR, Wrapped).arrays["gap_true"]
    assert [step[4]["gap_true"] for step in steps] == list(gaps[1:])
    assert steps[-1][2:4] == (False, True)


def test_a_collision_terminates_and_costs():
    *before, (_, reward, terminated, truncated, info) = episode(
        gymnasium.make(ID, **ON_TRUTH), lambda _: [0.0]
    )
    assert (reward, terminated, truncated) == (-100, True, False)
    assert info["impact_speed"] == pytest.approx(10, abs=0.3) and len(before) == pytest.approx(30, abs=1)
    assert all(0 <= step[1] <= 1 for step in before)


def test_following_earns_more_than_standing():
    env = gymnasium.make(ID, scenario="constant", duration=8, perception="truth")
    holding, braking = (np.mean([step[1] for step in episode(env, lambda _, a=a: [a])]) for a in (0.0, -1.0))
    assert holding > 0.95 and braking < 0.2


EVENTFUL = [
    STOPPED_CAR | {"duration": 1.5, "faults": [{"type": "frozen", "over": 0.3}]},
    {
        "duration": 1.2,
        "road": {"guard_rails": True, "segments": [{"arc": 300, "radius": 200}], "overhead": [{"at": 70}]},
        "ego": {"speed": 20, "events": [{"at": 0.4, "set_speed": 10}, {"at": 0.8, "pedal": -1}]},
        "faults": [{"type": "lost_set_speed", "at": 0.2, "over": 0.1}],
        "vehicles": [
            {"clearance": 30, "speed": 20, "events": [{"at": 0.3, "speed": 0, "rate": 6}]},
            {"clearance": 12, "speed": 15, "lane": 1, "events": [{"when_clearance_below": 10, "lane": 0}]},
        ],
    },
    {"ego": {"speed": 20}, "vehicles": [{"clearance": 4, "speed": 5, "pivot": 1}], "until": {}},
    {"duration": 0.6, "ego": {"speed": 5}, "params": {"vehicle": "sedan"}},
]


@pytest.mark.parametrize(
    "settings", [{"perception": "truth"}, {"lane": "camera", "radar": "production", "supervisor": True}]
)
def test_the_vector_environment_equals_single_ones_through_every_restart(settings):
    native, copies = (
        gymnasium.make_vec(ID, 3, mode, scenario=EVENTFUL, **settings)
        for mode in ("vector_entry_point", "sync")
    )
    assert np.array_equal(native.reset(seed=[4, 9, 2])[0], copies.reset(seed=[4, 9, 2])[0])
    actions, ends = np.array([[0.0], [-1.0], [0.4]], dtype=np.float32), np.zeros(2)
    for _ in range(130):
        ours, theirs = native.step(actions), copies.step(actions)
        for mine, other in zip(ours[:4], theirs[:4], strict=True):
            assert mine == pytest.approx(other, abs=1e-4)
        assert ours[4]["gap_true"] == pytest.approx(theirs[4]["gap_true"], abs=1e-4)
        ends += np.sum(ours[2:4], axis=1)
    assert ends.min() >= 4


def test_one_seed_counts_on_and_a_list_needs_one_for_each_car():
    env = gymnasium.make_vec(ID, 2, perception="truth")
    assert np.array_equal(env.reset(seed=5)[0], env.reset(seed=[5, 6])[0])
    with pytest.raises(acc.InputError, match="needs 2 entries"):
        env.reset(seed=[1, 2, 3])


def test_without_autoreset_a_crashed_car_waits_until_it_is_reset():
    env = gymnasium.make_vec(ID, 2, autoreset_mode="Disabled", **ON_TRUTH)
    first, _ = env.reset(seed=0)
    *_, before, (seen, reward, terminated, _, _) = (env.step([[0.0], [-1.0]]) for _ in range(40))
    assert list(terminated) == [True, False] and reward[0] == 0 and np.array_equal(seen[0], before[0][0])
    again, _ = env.reset(options={"reset_mask": terminated})
    assert np.array_equal(again, [first[0], seen[1]]) and not env.step([[0.0], [0.0]])[2].any()


def test_random_episodes_repeat_with_the_seed_and_stay_in_their_space():
    def rollout(seed):
        env = gymnasium.make_vec(ID, 8, duration=1)
        return env, np.array([env.reset(seed=seed)[0], *(env.step(np.ones((8, 1)))[0] for _ in range(45))])

    env, seen = rollout(1)
    assert all(each in env.observation_space for each in seen)
    assert np.array_equal(seen, rollout(1)[1]) and not np.array_equal(seen, rollout(2)[1])


def test_an_action_that_is_not_finite_is_refused():
    env = gymnasium.make(ID, **ON_TRUTH).unwrapped
    env.reset()
    with pytest.raises(acc.InputError, match="tick 0"):
        env.step([np.nan])


class Counting:
    """A perception with a memory: its lead comes nearer with each call."""

    gap = 40.0

    def lead(self, seen):
        self.gap -= 0.1
        return self.gap, -2.0 - seen.t


def drawn_scenario(rng):
    def maybe(items):
        return [each for each in items if rng.random() < 0.4]

    speed = float(rng.choice([0.0, 8.0, 22.0]))
    vehicles = [
        {
            "clearance": 3 + 11 * number + rng.uniform(0, 5),
            "speed": speed * rng.uniform(0, 1.1),
            "offset": float(rng.choice([0.0, -2.45, 2.45])),  # 2.45 m: in our lane, but we could pass it
            "events": maybe([{"at": 0.1, "speed": 0, "rate": 6}, {"at": 0.2, "offset": 0.5, "over": 1}]),
        }
        for number in range(rng.integers(5))
    ]
    params = {"d0": rng.uniform(5, 12), "headway": 2, "friction": 0.5, "pedal_gain": 0.7, "seed": 3}
    return {
        "duration": rng.uniform(0.4, 1.2),
        "road": {
            "guard_rails": True,
            "segments": [{"arc": 300, "radius": rng.uniform(80, 900), "grade": 0.02}],
        },
        "ego": {
            "speed": speed,
            "events": maybe(
                [{"at": 0.3, "pedal": -1}, {"at": 0.2, "cancel": True}, {"at": 0.1, "headway": 3}]
            ),
        },
        "faults": maybe(
            [{"type": kind, "at": 0.3, "over": 2} for kind in ("frozen", "blackout", "lost_set_speed")]
        ),
        "vehicles": vehicles,
        "params": dict(maybe(params.items())),
    }


SETUPS = [
    {"perception": "truth", "supervisor": True},
    {"perception": "truth", "lane": "none", "steering": "breadcrumb", "vehicle": "sedan"},
    {"perception": "radar", "supervisor": True, "lane": "camera", "radar": "production"},
    {"perception": "radar", "radar": str(ROOT / "test/formats/v2/radar.yaml"), "extra_delay": 0.2},
    {"perception": "tracker", "supervisor": True, "lane": "none", "radar": "automotive", "selector": "rule"},
    {"perception": Counting, "supervisor": True, "traffic": 2},
]


@pytest.mark.parametrize("seed", range(len(SETUPS)))
def test_a_restarted_row_equals_a_fresh_episode(seed):
    """Each single environment builds every episode anew."""
    rng = np.random.default_rng(seed)
    settings = SETUPS[seed % len(SETUPS)] | {"scenario": [drawn_scenario(rng) for _ in range(12)]}
    native, fresh = (gymnasium.make_vec(ID, 2, mode, **settings) for mode in ("vector_entry_point", "sync"))
    assert np.array_equal(native.reset(seed=seed)[0], fresh.reset(seed=seed)[0])
    for actions in rng.uniform(-0.5, 1, (100, 2, 1)).astype(np.float32):
        for mine, other in zip(native.step(actions)[:4], fresh.step(actions)[:4], strict=True):
            assert mine == pytest.approx(other, abs=1e-4)


def test_a_row_may_restart_with_more_vehicles_and_another_d0():
    cars = [{"clearance": 30 * number, "speed": 10} for number in (1, 2, 3)]
    pool = [
        {"duration": 0.2, "ego": {"speed": 10}, "vehicles": cars[:n], "params": {"d0": 3 * n}} for n in (2, 3)
    ]
    env, found = gymnasium.make_vec(ID, 1, scenario=pool, perception="truth", supervisor=True), set()
    env.reset(seed=1)
    for _ in range(40):
        seen = env.step([[0.0]])[0][0]
        found.add(round(seen[7] - 1.2 * seen[4]))
    assert found == {6, 9}


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_max_episode_steps_truncates_each_episode(mode):
    env = gymnasium.make_vec(ID, 2, mode, max_episode_steps=5, **ON_TRUTH)
    first, _ = env.reset(seed=0)
    steps = [env.step(np.zeros((2, 1), np.float32)) for _ in range(12)]
    assert [number for number, step in enumerate(steps, 1) if step[3].all()] == [5, 11]
    assert np.array_equal(steps[5][0], first)


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
@pytest.mark.parametrize(
    "unused",
    [
        {"controller": "idm"},
        {"seed": 0},
        {"kp": 1},
        {"weather": "ClearNight"},
        {"town": "Town04"},
        {"speed_unit": "km/h"},
        {"sample": 3},
        {"radar_range": 50, "radar": "automotive"},
        {"models_dir": "models", "perception": "truth"},
    ],
    ids=lambda unused: next(iter(unused)),
)
def test_a_keyword_that_would_not_be_used_is_refused(make, unused):
    with pytest.raises(acc.InputError, match=f"would not use {next(iter(unused))}:"):
        make(ID, **unused)


def test_the_vehicle_of_a_rows_last_episode_does_not_seem_to_swerve_into_the_next():
    """Both vehicles leave us room to pass, so neither is a lead."""
    pool = [
        {"duration": 0.1, "vehicles": [{"clearance": 30, "speed": 10, **place}]}
        for place in ({"lane": 1}, {"offset": 2.45})
    ]
    env = gymnasium.make_vec(ID, 1, scenario=pool, perception="truth", supervisor=True)
    env.reset(seed=0)
    assert not any(env.step([[0.0]])[0][0, 0] for _ in range(30))
