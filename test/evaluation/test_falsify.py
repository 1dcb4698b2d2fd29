import json
import shlex

import numpy as np
import pytest
from drives import cases_of, fixed_pedal, steady
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.driving.scenarios import load_scenarios
from carla_nn_car_following.evaluation.falsify.families import FAMILIES
from carla_nn_car_following.evaluation.falsify.search import RunScore, score_runs, search
from carla_nn_car_following.scenario.format import read_scenario, write_scenario
from carla_nn_car_following.scenario.road import Bodies
from carla_nn_car_following.scenario.traffic import Traffic

pytest.importorskip("cmaes", reason="it needs the 'falsify' extra")

SLEEPY = "class Sleepy:\n    batched = True\n    def accel(self, now):\n        return 0.3 * now.v_rel\n"


def stopped_car(clearance, speed=20):
    return {"duration": 7, "ego": {"speed": speed}, "vehicles": [{"clearance": clearance, "speed": 0}]}


def corners_and_inside(family, rng):
    return np.clip(rng.uniform(-0.5, 1.5, family.dimensions), 0, 1)


@given(st.sampled_from(FAMILIES), st.integers(0, 10_000), st.sampled_from([None, 0, 8, 70]))
def test_every_point_is_a_scenario_that_reads_back_equal(tmp_path, family, seed, top):
    scenario = family.scenario(
        corners_and_inside(family, np.random.default_rng(seed)), load_params(v_set=top)
    )
    write_scenario(tmp_path / "found.yaml", scenario)
    assert read_scenario(tmp_path / "found.yaml") == scenario
    assert scenario.ego.speed <= scenario.ego.set_speed <= (36 if top is None else top)


@pytest.mark.parametrize("family", [f for f in FAMILIES if f.name in ("cut-out", "motorcycle")])
def test_scripted_vehicles_do_not_drive_through_each_other(family):
    rng = np.random.default_rng(0)
    traffic = Traffic(
        [family.scenario(corners_and_inside(family, rng), load_params()) for _ in range(300)], 0.05
    )
    for _ in range(500):
        traffic.step(Bodies(*np.zeros((6, 300, 1))))
        both = traffic.bodies
        along = np.abs(np.diff(both.s)[:, 0]) < both.half_length.sum(axis=1)
        assert not (along & (np.abs(np.diff(both.d)[:, 0]) < both.half_width.sum(axis=1))).any()


def test_hopeless_collisions_rank_below_everything_and_worse_the_more_hopeless():
    # From 20 m/s, half a second and full braking take some 40 m.
    far, near, nearer = score_runs(cases_of([stopped_car(c) for c in (60, 25, 15)]), steady())
    (stops,) = score_runs(cases_of(stopped_car(60)), fixed_pedal(-1.0))
    assert [each.outcome for each in (far, stops, near)] == [
        "avoidable collision",
        "safe",
        "unavoidable collision",
    ]
    assert [each.explanation["cause"] for each in (far, near)] == ["control", "unavoidable"]
    assert far.cost == pytest.approx(-1 - 20, abs=0.1)  # below zero by more than its impact speed
    assert far.cost < 0 < stops.cost < near.cost < nearer.cost


def test_a_close_call_is_a_near_miss_only_if_there_was_room():
    def stop(pedal, spare):
        def trial(clearance):
            return score_runs(cases_of(stopped_car(clearance, 12)), fixed_pedal(pedal))[0]

        low, high = 1.0, 60.0
        while high - low > spare:
            middle = (low + high) / 2
            low, high = (middle, high) if trial(middle).impact_speed else (low, middle)
        return trial(high)

    lazy, prompt = stop(-0.3, 0.2), stop(-1.0, 0.2)
    assert lazy.min_ttc_bumper < 0.5 and prompt.min_ttc_bumper < 0.5
    assert (lazy.outcome, prompt.outcome) == ("near miss", "safe")


class Landscape:
    """In place of driving: under a thousandth of each family collides."""

    def map(self, _, batches, __):
        def trial(case):
            scenario = case.scenario
            cost = abs(scenario.ego.speed - 12) / 0.16 + abs(scenario.vehicles[-1].offset) / 0.06 - 1
            return RunScore("avoidable collision" if cost < 0 else "safe", cost, 0.0, None)

        return reversed([(index, list(map(trial, batch))) for index, batch in enumerate(batches)])


def test_the_search_spends_its_budget_and_beats_chance():
    params = load_params(seed=9000)
    results = search(load_controller("classic", params), params, 7001, Landscape())
    assert sum(each.counts["runs"] for each in results.values()) == 7001
    assert sum(each.counts["avoidable_collisions"] for each in results.values()) > 60  # by chance: under 7


@pytest.mark.slow
def test_findings_replay_exactly_and_do_not_depend_on_the_workers(cli, tmp_path):
    (tmp_path / "own.py").write_text(SLEEPY)
    flags = (
        "--mode",
        "falsify",
        "--controller",
        "own.py",
        "--runs",
        110,
        "--seed",
        9000,
        "--json",
        "--dt",
        0.1,
    )
    flags += "--vehicle", "sedan", "--v-set", 30, "--k-speed", 0.5
    alone = cli(*flags, "--strict")
    assert alone.status == 1
    assert cli(*flags, "--jobs", 2).out == alone.out
    (found,) = json.loads(alone.out)["searches"]
    assert len(load_scenarios(tmp_path / "out/falsify/Sleepy")) == len(found["findings"])

    command = next(line for line in alone.err.splitlines() if "--mode run" in line)
    (replay,) = cli(*shlex.split(command[command.index("--mode") :]), "--json").runs
    assert replay["impact_speed"] == pytest.approx(found["findings"][0]["impact_speed"], abs=1e-9)
    assert replay["impact_speed"] > 0
    assert found["findings"][0]["cause"] == "control" and found["control"] == found["reference_survives"] > 0


@pytest.mark.slow
def test_a_clone_without_supervisor_collides_and_training_reads_the_findings(cli):
    own = "--models-dir", "clone", "--seed", 9000
    assert cli("--mode", "collect", *own).status == 0
    assert cli("--mode", "train", "--rounds", 0, "--epochs", 15, *own).status == 0
    outcome = cli("--mode", "falsify", "--runs", 96, "--no-supervisor", "--json", *own)
    findings = json.loads(outcome.out)["searches"][0]["findings"]
    assert findings[0]["outcome"] == "avoidable collision"
    replays = cli(
        "--mode",
        "eval",
        "--scenario",
        "out/falsify/nn",
        "--controller",
        "nn",
        "--no-supervisor",
        "--json",
        *own[:2],
    )
    impacts = {f"{run['scenario']}.yaml": run["impact_speed"] for run in replays.runs}
    assert impacts == pytest.approx({each["file"].split("/")[-1]: each["impact_speed"] for each in findings})
    again = "--rounds", 1, "--episodes", 8, "--epochs", 2, "--hard-cases", "out/falsify/nn"
    assert cli("--mode", "train", *again, *own).status == 0


def test_carla_is_refused(cli):
    outcome = cli("--mode", "falsify", "--backend", "carla")
    assert outcome.status == 2 and "embedded simulator" in outcome.err
