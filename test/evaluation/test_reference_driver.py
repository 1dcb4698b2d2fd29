import pytest
from drives import fixed_pedal, runs_of, steady

from carla_nn_car_following.evaluation.avoidable import REFERENCE_DRIVER, avoidable

SPEED, DECEL = 20.0, 5.0
EGO = {"speed": SPEED, "set_speed": SPEED}


def test_it_survives_a_stopped_car_only_beyond_its_stopping_distance():
    stopping = SPEED * 0.6 + SPEED**2 / (2 * DECEL)  # 0.5 s late, and about 0.1 s for the pedal to bite
    scenarios = [
        {"duration": 8, "ego": EGO, "vehicles": [{"clearance": clearance, "speed": 0}]}
        for clearance in (stopping - 4, stopping + 4, 400)
    ]
    runs = runs_of(scenarios, steady(), decel_limit=DECEL)
    assert [run.result["reference_survives"] for run in runs] == [False, True, None]


def test_a_tailgater_is_not_excused():
    """The lead brakes long after the start, so the reference has fallen back to its own time gap."""
    lead = {"clearance": 3, "speed": SPEED, "events": [{"at": 15, "speed": 0, "rate": 8}]}
    scenario = {"duration": 20, "ego": EGO, "vehicles": [lead]}
    (run,) = runs_of(scenario, steady(), headway=0.5, dt=0.1)
    assert run.result["collision"] and run.result["reference_survives"]
    assert avoidable([run.case], steady()) == [False]


def test_the_yardstick_does_not_move():
    """If this fails, a change to the pedal loop or the driver has changed every `reference_survives`."""
    found = [run.result["min_clearance"] for run in runs_of("all", REFERENCE_DRIVER, duration=12)]
    assert found == pytest.approx([20.75, 8.14, 1.61, 8.67], abs=0.05)


@pytest.mark.parametrize(
    ("expect", "reason"),
    [
        ({"min_ttc": {"min": 2}, "min_ttc_bumper": {"min": 2}}, ""),
        ({"min_ttc": {"max": 2}}, "min_ttc inf is over 2"),
    ],
)
def test_no_closing_is_an_infinite_ttc(expect, reason):
    scenario = {"duration": 1, "vehicles": [{"clearance": 30, "speed": 25}], "expect": expect}
    (run,) = runs_of(scenario, fixed_pedal(0.0))
    assert (run.result["reason"], run.result["min_ttc"]) == (reason, None)


@pytest.mark.parametrize(("limit", "passed"), [(5.0, True), (4.999, False)])
def test_keeping_exactly_to_a_limit_passes(limit, passed):
    scenario = {"duration": 2, "ego": EGO, "expect": {"max_decel": {"max": limit}}}
    (run,) = runs_of(scenario, fixed_pedal(-1.0), decel_limit=5)
    assert run.result["passed"] == passed
