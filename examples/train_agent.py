"""Train an agent with Stable-Baselines3 on 256 cars at once, and score it on Euro NCAP's ACC runs.

pip install '.[gym]' stable-baselines3 && python examples/train_agent.py [STEPS]
"""

import sys

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

import carla_nn_car_following as acc
from carla_nn_car_following.gym_env import acceleration, observation

RADAR = "automotive"


class Cars(VecEnv):
    """Our vector environment, as Stable-Baselines3 wants one. A restart costs the car one idle step."""

    def __init__(self, count):
        self.env = gymnasium.make_vec("CarFollowing-v0", count, radar=RADAR)
        super().__init__(count, self.env.single_observation_space, self.env.single_action_space)

    def reset(self):
        return self.env.reset(seed=self._seeds)[0]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        seen, reward, crashed, timed_out, _ = self.env.step(self.actions)
        infos = [{} for _ in seen]
        for car in timed_out.nonzero()[0]:
            infos[car] = {"TimeLimit.truncated": True, "terminal_observation": seen[car]}
        return seen, reward, crashed | timed_out, infos

    def get_attr(self, name, indices=None):
        return [getattr(self.env, name)] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = lambda *_, **__: None


def train(steps):
    cars = VecNormalize(Cars(256))
    gentle = {"log_std_init": -1.0}  # or the first actions are all full throttle and full brake
    agent = PPO(
        "MlpPolicy", cars, 1e-3, n_steps=64, batch_size=1024, n_epochs=5, policy_kwargs=gentle, seed=0
    )
    agent.learn(steps)

    class Agent:
        perception, batched = "radar", True

        def accel(self, now):
            actions, _ = agent.predict(cars.normalize_obs(observation(now)), deterministic=True)
            return acceleration(actions)

    return Agent


if __name__ == "__main__":
    trained = train(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
    print(acc.evaluate([trained, "nn-mpc"], suite="ncap", radar=RADAR))
