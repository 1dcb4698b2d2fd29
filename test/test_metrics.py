"""Metrics on runs whose figures can be worked out by hand."""

import numpy as np
import pytest
from driving import fixed_pedal, runs_of, steady


def test_closing_steadily_on_a_slower_car():
    (run,) = runs_of(
        {"duration": 25, "ego": {"speed": 20}, "vehicles": [{"clearance": 80, "speed": 18}]}, steady()
    )
    last_clearance = 80 - 2 * 24.95
    expected = {
        "min_gap": last_clearance + 4.25,
        "min_ttc": (last_clearance + 4.25) / 2,
        "min_ttc_bumper": last_clearance / 2,
        "mean_abs_gap_error": (80 + last_clearance) / 2 + 4.25 - 29,
        "mean_v_ego": 20,
        "distance": 500,
        "duration": 25,
        "comfort_share": 1,
        "rms_jerk": 0,
        "impact_speed": 0,
    }
    assert {name: run.result[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_figures_without_a_meaning_are_none():
    (run,) = runs_of({"duration": 2}, steady())
    assert [run.result[name] for name in ("min_gap", "min_ttc", "gap_rmse")] == [None] * 3


def test_braking_for_nothing_is_one_phantom_and_braking_for_a_car_is_none():
    stopped_car = {"vehicles": [{"clearance": 90, "speed": 0}]}
    empty, blocked = runs_of([{"duration": 15}, {"duration": 15} | stopped_car], fixed_pedal(-1.0))
    assert (empty.result["phantom_brakings"], blocked.result["phantom_brakings"]) == (1, 0)
    assert empty.result["comfort_share"] < 0.95


def test_blockwise_figures_equal_those_of_the_whole_trace():
    (run,) = runs_of("cutin")
    trace, result = run.trace, run.result
    accel = (trace["v_ego"][10:] - trace["v_ego"][:-10]) / 0.5
    assert result["max_decel"] == pytest.approx(-accel.min())
    assert result["rms_jerk"] == pytest.approx(np.sqrt(np.mean(((accel[10:] - accel[:-10]) / 0.5) ** 2)))
    assert result["std_v_ego"] == pytest.approx(trace["v_ego"].std())
    changed = np.argmax(trace["lead_index"] == 1)
    error = np.delete(trace["gap_est"] - trace["gap_true"], np.r_[:10, changed : changed + 10])
    assert result["gap_rmse"] == pytest.approx(np.sqrt(np.mean(error**2)))


@pytest.mark.parametrize(
    ("limits", "reason"), [({"max": 10}, "16.7 is over 10"), ({"min": 16.7}, "16.67 is under 16.7")]
)
def test_a_scenarios_expectation_decides_the_verdict(limits, reason):
    (run,) = runs_of({"duration": 1, "expect": {"final_v_ego": limits}}, steady())
    assert (run.result["passed"], run.result["reason"]) == (False, f"final_v_ego {reason}")
