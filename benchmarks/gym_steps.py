"""Steps a second of the Gymnasium environments, with a policy that follows and with one that crashes."""

import time

import gymnasium
import numpy as np

ENV = "carla_nn_car_following.gym_env:CarFollowing-v0"
STEPS = 500  # one whole episode
POLICIES = {
    "following": lambda seen: (0.04 * (seen[:, [1]] - seen[:, [7]]) + 0.25 * seen[:, [2]]).clip(-1, 1),
    "never braking": lambda seen: np.ones((len(seen), 1)),
}

for cars, mode in ((1, "sync"), (64, "vector_entry_point")):
    for name, policy in POLICIES.items():
        env = gymnasium.make_vec(ENV, cars, mode)
        seen, _ = env.reset(seed=0)
        crashes, start = 0, time.process_time()
        for _ in range(STEPS):
            seen, _, terminated, _, _ = env.step(policy(seen))
            crashes += terminated.sum()
        rate = cars * STEPS / (time.process_time() - start)
        print(f"{cars:>4} cars, {name}: {rate:,.0f} steps a CPU second, {crashes} collisions")
