"""Steps a second of the Gymnasium environments, with a policy that follows and with one that crashes."""

import time

import gymnasium
import numpy as np

ENV = "carla_nn_car_following.gym_env:CarFollowing-v0"
STEPS = 499  # one whole episode


def following(seen):
    return (0.04 * (seen[:, [1]] - seen[:, [7]]) + 0.25 * seen[:, [2]]).clip(-1, 1)


def never_braking(seen):
    return np.ones((len(seen), 1))


for cars, policy, autoreset in (
    (1, following, "NextStep"),
    (64, following, "NextStep"),
    (64, never_braking, "NextStep"),
    (64, never_braking, "Disabled"),
):
    env = gymnasium.make_vec(ENV, cars, autoreset_mode=autoreset)
    seen, _ = env.reset(seed=0)
    steps, ended, start = 0, np.zeros(cars, dtype=bool), time.process_time()
    for _ in range(STEPS):
        steps += (~ended).sum()  # a car that waits or restarts is not counted
        seen, _, terminated, truncated, _ = env.step(policy(seen))
        ended = terminated | truncated
    rate = steps / (time.process_time() - start)
    print(f"{cars:>3} cars, {policy.__name__}, autoreset {autoreset}: {rate:,.0f} steps a CPU second")
