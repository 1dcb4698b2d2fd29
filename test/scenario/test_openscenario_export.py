"""Export and import again gives the same traffic, road and set-up."""

import re
from dataclasses import replace

import numpy as np
import pytest
from drives import ROOT

import carla_nn_car_following as acc
from carla_nn_car_following.driving.scenarios import load_scenarios
from carla_nn_car_following.evaluation.suites.mixed_traffic import episode
from carla_nn_car_following.openscenario.export import to_openscenario
from carla_nn_car_following.scenario.format import read_scenario
from carla_nn_car_following.scenario.randomised import random_scenario
from carla_nn_car_following.scenario.road import Bodies, Roads, centre_line
from carla_nn_car_following.scenario.traffic import Traffic

STORED = ROOT / "test" / "formats" / "v2"


def again(scenario, folder, change=lambda text: text):
    files = to_openscenario(scenario, "road.xodr")
    (folder / "road.xodr").write_text(files.road, encoding="utf-8")
    (folder / "out.xosc").write_text(change(files.scenario), encoding="utf-8")
    return load_scenarios(folder / "out.xosc")[0]


def poses(scenarios, seconds=60):
    roads = Roads([centre_line(each.road, 5000) for each in scenarios])
    traffic, found = Traffic(scenarios, 0.1, roads), []
    speed = np.array([[each.ego.speed] for each in scenarios])
    for tick in range(10 * seconds):
        traffic.step(Bodies(speed * tick / 10, 0 * speed, 0 * speed, speed, 0 * speed, speed[..., None]))
        if tick % 5 == 0:
            bodies = traffic.bodies
            place = roads.locate(np.maximum(bodies.s, -1e4), bodies.d, bodies.turn)[0]
            found.append(
                [place.x, place.y, place.z, place.yaw, bodies.speed, *bodies.size.transpose(2, 0, 1)]
            )
    return np.array(found)


def assert_same(scenarios, copies):
    np.testing.assert_allclose(poses(copies), poses(scenarios), atol=1e-6)
    for one, copy in zip(scenarios, copies, strict=True):
        assert replace(copy, vehicles=(), road=None) == replace(one, vehicles=(), road=None)
        assert replace(copy.road, segments=(), overhead=()) == replace(one.road, segments=(), overhead=())
        assert [each.type for each in copy.vehicles] == [each.type for each in one.vehicles]


def test_built_in_and_random_scenarios_come_back_the_same(tmp_path):
    scenarios = [
        *load_scenarios("all"),
        read_scenario(STORED / "scenario.yaml"),
        *(episode(seed, 0, 1.2)[0] for seed in range(6)),
        *(random_scenario(np.random.default_rng(seed)) for seed in range(20)),
    ]
    assert_same(scenarios, [again(each, tmp_path) for each in scenarios])


def test_the_standard_elements_alone_come_near(tmp_path):
    scenarios = load_scenarios("all")
    bare = [again(each, tmp_path, lambda text: re.sub("<Property .*", "", text)) for each in scenarios]
    assert np.abs(poses(bare, 6) - poses(scenarios, 6)).max() < 0.5


def test_a_stored_export_opens():
    assert_same([read_scenario(STORED / "scenario.yaml")], load_scenarios(STORED / "every-key.xosc"))


def test_the_command_writes_files_that_give_the_same_run_and_keeps_edited_ones(cli, tmp_path):
    flags = ("--mode", "export", "--scenario", "cutin", "--headway", "1.6", "--duration", "6", "--out", "to")
    assert cli(*flags).status == 0
    original, copy = acc.run("cutin", headway=1.6, duration=6), acc.run(tmp_path / "to" / "cutin.xosc")
    assert copy.arrays["v_ego"] == pytest.approx(original.arrays["v_ego"], abs=1e-6)
    edited = (tmp_path / "to" / "cutin.xosc").read_text() + "<!-- mine -->"
    (tmp_path / "to" / "cutin.xosc").write_text(edited)
    assert "kept in to/earlier-1" in cli(*flags).out
    assert (tmp_path / "to" / "earlier-1" / "cutin.xosc").read_text() == edited
    assert acc.load_scenario(tmp_path / "to" / "earlier-1" / "cutin.xosc").vehicles  # with its road
