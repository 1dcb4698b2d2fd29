"""Metrics on runs whose figures can be worked out by hand."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from drives import cases_of, fixed_pedal, runs_of, steady, ticks_of

from carla_nn_car_following.evaluation.metrics import Metrics
from carla_nn_car_following.evaluation.monitors import LeadSelection
from carla_nn_car_following.signals import Ahead, Lead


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
        "min_time_gap": last_clearance / 20,
        "max_v_ego": 20,
        "max_accel": 0,
        "pedal_travel": 0,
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


def test_braking_for_what_would_never_have_met_us_is_phantom():
    def crossing(clearance):
        events = [{"at": 0, "offset": -9, "lateral_speed": 4, "shape": "linear"}]
        return {"clearance": clearance, "speed": 0, "offset": 3.4, "heading": 90, "events": events}

    beside, in_the_way = (
        {"type": "van", "offset": offset, "clearance": 50, "speed": 0} for offset in (2.6, 1.9)
    )
    scenarios = [
        {"duration": 1, "vehicles": [each]} for each in (beside, in_the_way, crossing(70), crossing(22))
    ]
    runs = runs_of(scenarios, fixed_pedal(-1.0))
    assert all(run.trace["lead_present"][8] for run in runs)
    assert [run.result["phantom_brakings"] for run in runs] == [1, 0, 1, 0]


def test_the_lateral_acceleration_in_a_circle():
    road = {"segments": [{"spiral": 60, "radius": 80}, {"arc": 400, "radius": 80}]}
    (run,) = runs_of({"duration": 20, "road": road, "ego": {"speed": 20}}, steady(), dt=0.1)
    assert run.result["max_lateral_accel"] == pytest.approx(20**2 / 80, rel=0.03)


def test_carlas_snap_to_rest_is_no_deceleration():
    scenario = {"duration": 3}
    speeds = np.r_[10 - 0.2 * np.arange(33), 2.2, 0.8, 0.3, np.zeros(24)]  # 4 m/s², then 28
    ticks = ticks_of(scenario)
    found = {}
    for backend in ("embedded", "carla"):
        metrics = Metrics(cases_of(scenario, backend=backend), uses_radar=True)
        for tick, speed in zip(ticks, speeds, strict=True):
            metrics(replace(tick, observation=replace(tick.observation, speed=np.array([speed]))))
        found[backend] = metrics.results()[0]["max_decel"]
    assert found["embedded"] > 8
    assert found["carla"] == pytest.approx(4)


def test_the_choice_of_the_lead_is_timed_and_false_leads_are_counted():
    """A car at 30 m is in the lane from 1 to 3 s, and one at 60 m from 9 s on."""
    estimates = {(15, 33): 30, (50, 55): 80, (70, 200): 60}  # ticks of 0.1 s: late, invented, and early
    choice, zero = LeadSelection(1, 0.1, reach=100), np.zeros(1)
    for tick in range(120):
        in_lane, clearances = np.array([[10 <= tick < 30, tick >= 90]]), np.array([[30.0, 60.0]])
        index = np.where(in_lane.any(), in_lane.argmax(axis=1), -1)
        truth = SimpleNamespace(
            ahead=Ahead(clearances, *[0 * clearances] * 4, in_lane),
            lead=Lead(index >= 0, clearances[0, index] + 4.25, zero, zero),
            lead_index=index,
        )
        seen = sum(clearance for (first, last), clearance in estimates.items() if first <= tick < last)
        choice.add(tick / 10, truth, Lead(zero < seen, zero + seen + 4.25, zero, zero), zero == 0)
    assert choice.figures(zero + 500) == pytest.approx(
        {"lead_acquired_late": 0.25, "lead_released_late": 0.3, "false_leads_per_km": 2}
    )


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
