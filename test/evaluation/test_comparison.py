import math
from xml.etree import ElementTree

import numpy as np
import pytest
from drives import cases_of
from scipy import stats

from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.evaluation.runs import evaluate
from carla_nn_car_following.evaluation.summary import (
    estimate,
    intervals,
    mean_interval,
    paired,
    poisson_upper_bound,
    share_difference,
    share_interval,
)
from carla_nn_car_following.report.junit import write_junit
from carla_nn_car_following.scenario.case import batches

FIGURES = ("min_clearance", "mean_abs_gap_error", "max_decel", "rms_jerk", "mean_v_ego")


def result(value=1.0, seed=0, **more):
    labels = {"controller": "a", "scenario": "s", "weather": "ClearNoon", "sees": "truth", "seed": seed}
    labels |= {"setup": {}, "perception": "truth"}
    return labels | {"passed": True, "reason": "", "collision": False} | dict.fromkeys(FIGURES, value) | more


@pytest.mark.parametrize(("count", "bound"), [(0, -math.log(0.05)), (1, 4.7439), (10, 16.962), (100, 118.08)])
def test_poisson_bound_matches_the_tables(count, bound):
    assert poisson_upper_bound(count) == pytest.approx(bound, rel=1e-4)


@pytest.mark.parametrize(("count", "t"), [(2, 12.706), (3, 4.303), (10, 2.262), (121, 1.980)])
def test_interval_matches_students_table(count, t):
    samples = np.arange(count, dtype=float)
    mean, margin = samples.mean(), t * samples.std(ddof=1) / math.sqrt(count)
    assert mean_interval(samples.tolist()) == pytest.approx((mean, mean - margin, mean + margin), rel=1e-3)


def test_a_share_leaves_doubt_when_all_pass():
    assert share_interval(10, 10) == pytest.approx((1, 0.025**0.1, 1))
    assert share_interval(5, 10) == pytest.approx((0.5, 0.1871, 0.8129), abs=1e-4)


@pytest.mark.parametrize(("gained", "lost"), [(0.02, 0.0), (0.2, 0.05), (0.5, 0.5), (0.95, 0.0)])
def test_the_interval_of_a_changed_share_covers_the_truth(gained, lost):
    draws = np.random.default_rng(0).choice([1, -1, 0], (400, 20), p=[gained, lost, 1 - gained - lost])
    found = [share_difference(changes) for changes in draws.tolist()]
    assert np.mean([low <= gained - lost <= high for _, low, high in found]) > 0.93
    assert all(-1 - 1e-9 <= low < high <= 1 + 1e-9 for _, low, high in found)


def test_repeating_a_suites_cases_does_not_narrow_its_interval():
    once = [result(value, suite="x", scenario=str(value)) for value in (1, 2, 6)]
    repeated = [each | {"seed": seed} for each in once for seed in range(10)]
    assert estimate(repeated, "rms_jerk") == estimate(once, "rms_jerk") == mean_interval([1, 2, 6])


def test_a_difference_is_paired_by_seed_whatever_the_order():
    rng = np.random.default_rng(1)
    a = rng.normal(10, 5, 12)
    b = a + rng.normal(0.5, 0.1, 12)
    first, second = (
        [result(value, seed, varied={"headway": headway}) for seed, value in enumerate(values)]
        for headway, values in ((1.0, a), (2.0, b))
    )
    (row,) = paired(first + second[::-1])
    expected = stats.t.interval(0.95, 11, (b - a).mean(), stats.sem(b - a))
    assert (row["difference"], row["pairs"]) == ("headway=2.0 minus headway=1.0", 12)
    assert row["jerk m/s3"][1:] == pytest.approx(expected)
    one, other = (each["jerk m/s3"] for each in intervals(first + second))
    assert other.low < one.high  # unpaired, the two could not be told apart


def test_only_two_variants_are_paired_and_a_missing_figure_is_left_out():
    results = [result(controller=name, min_clearance=None) for name in "abc"]
    assert paired(results) == paired(results[:1]) == []
    (row,) = paired(results[:2])
    assert (row["difference"], row["mean min clearance m"], row["jerk m/s3"]) == ("b minus a", None, 0)


def test_junit_has_a_case_for_each_run_and_keeps_names_as_text(tmp_path):
    crash = result(scenario="<b>&\x1b急刹", passed=False, reason="collision", reference_survives=True)
    write_junit(tmp_path / "a.xml", [result(), result(), crash], {"broken": "it exited"}, {}, [])
    root = ElementTree.parse(tmp_path / "a.xml").getroot()
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert len({case.get("name") for case in root.iter("testcase")}) == 4
    assert root.find(".//failure/..").get("name").startswith("<b>&急刹")
    assert root.find(".//failure").text == "collision (the reference driver avoids it)"


@pytest.mark.parametrize("controller", ["classic", "nn", "mpc"])
def test_a_sweep_of_the_gains_is_one_batch_and_gives_what_each_case_gives_alone(controller):
    if controller == "mpc":
        pytest.importorskip("daqp")
    other = {
        "d0": 9,
        "kp": 0.2,
        "kv": 1.0,
        "k_speed": 2,
        "k_throttle": 0.3,
        "k_brake": 0.5,
        "k_feedforward": 0,
    }
    other |= {"friction": 0.5, "pedal_gain": 0.8, "headway": 1.5, "initial_speed": 12}
    cases = [*cases_of("emergency", duration=5, dt=0.1), *cases_of("emergency", duration=6, dt=0.1, **other)]
    driver = load_controller(controller, cases[0].params)
    assert len(batches(cases)) == 1
    for together in evaluate(cases, driver):
        (alone,) = evaluate([together.case], driver)
        for metric in FIGURES:
            assert together.result[metric] == pytest.approx(alone.result[metric], rel=1e-6)
