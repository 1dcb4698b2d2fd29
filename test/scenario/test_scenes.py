"""The general scenes that the selector is trained on."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.scenario.format import read_scenario, write_scenario
from carla_nn_car_following.scenario.scenes import random_scene


@given(st.integers(0, 2**31))
def test_every_scene_is_a_valid_scenario_file(tmp_path, seed):
    scene = random_scene(np.random.default_rng(seed))
    write_scenario(tmp_path / "scene.yaml", scene)
    assert read_scenario(tmp_path / "scene.yaml") == scene


def test_the_scenes_cover_the_unusual_situations_too():
    users = [user for seed in range(300) for user in random_scene(np.random.default_rng(seed)).vehicles]
    kinds = {
        "a long body crosses": lambda user: user.crosses and user.size[1] > 8 and user.events,
        "a body stands askew": lambda user: user.heading % 90,
        "a low trailer": lambda user: user.type == "obstacle" and user.speed > 6 and user.height < 1.2,
        "it reverses": lambda user: any((event.speed or 0) < 0 for event in user.events),
        "it stops beside us": lambda user: user.lane and any(event.speed == 0 for event in user.events),
        "traffic changes lanes": lambda user: user.keeps_distance and any(e.lane == 0 for e in user.events),
    }
    assert [name for name, holds in kinds.items() if not any(map(holds, users))] == []
