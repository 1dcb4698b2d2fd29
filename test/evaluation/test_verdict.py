"""A pass must mean something: the car kept up, and its test took place."""

import numpy as np
import pytest
from drives import runs_of
from hypothesis import given, settings
from hypothesis import strategies as st

import carla_nn_car_following as acc
from carla_nn_car_following.evaluation.verdict import MAX_STAYING_BEHIND

FREE_ROAD = {"duration": 12, "ego": {"speed": 20, "set_speed": 20}}


class Steady:
    batched = True

    def __init__(self, accel):
        self.wanted = accel

    def accel(self, now):
        return np.full_like(now.speed, self.wanted)


class Follows:
    """A sound law, which drives at a share of the set speed."""

    batched = True

    def __init__(self, share=1.0):
        self.share = share

    def accel(self, now):
        following = 0.3 * (now.gap - now.desired_gap - 2) + 1.4 * now.v_rel
        return np.minimum(np.minimum(following, self.share * now.set_speed - now.speed), 2.0)


def reasons(controller, **settings):
    return list(acc.evaluate(controller, dt=0.1, **settings).runs["reason"])


@pytest.mark.parametrize("accel", [-8, -2.5])
def test_a_parked_car_fails_the_standard_scenarios_and_a_recording(accel, tmp_path):
    (tmp_path / "lead.csv").write_text("time_s,speed_mps\n0,15\n6,10\n12,15\n")
    found = reasons(Steady(accel), scenario="all") + reasons(Steady(accel), lead_trace=tmp_path / "lead.csv")
    assert [reason.partition(":")[0] for reason in found] == ["stayed behind"] * 5


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["ncap/**/CCR[smb].xosc", "alks/*/*/*4_3_2*.xosc"])
def test_a_parked_car_fails_public_files_that_a_sound_one_passes(shared_data, pattern):
    files = sorted((shared_data.parent / "openscenario").glob(pattern))[:2]
    assert files and not any(reasons(Follows(), scenario=files))
    assert all(reason.startswith("stayed behind") for reason in reasons(Steady(-8), scenario=files))


def test_a_parked_car_fails_at_walking_pace_too():
    slow = {
        "until": {},
        "ego": {"speed": 2.78, "set_speed": 2.78},
        "vehicles": [{"clearance": 9.7, "speed": 0}],
    }
    assert acc.run(slow, Steady(-8)).metrics["reason"].startswith("stayed behind")
    assert acc.run(slow, Follows()).metrics["passed"]


def test_half_the_set_speed_fails_the_maneuvers():
    runs = acc.evaluate([Follows(), Follows(0.5)], suite="maneuvers").runs
    assert list(runs.groupby("controller")["passed"].all()) == [True, False]


@pytest.mark.parametrize(("share", "passes"), [(0.8, True), (0.65, False)])
def test_on_a_free_road_the_limit_lies_at_three_quarters_of_the_set_speed(share, passes):
    assert acc.run(FREE_ROAD, Follows(share)).metrics["passed"] == passes


def test_the_time_behind_is_that_of_the_closed_form():
    """At -1 m/s² it is under 0.75 * 20 - 0.5 m/s from 5.5 s on."""
    assert acc.run(FREE_ROAD, Steady(-1)).metrics["max_staying_behind"] == pytest.approx(6.5, abs=0.5)


def test_stopping_and_starting_in_turns_is_staying_behind():
    class Hops:
        def accel(self, now):
            return 1.0 if now.t % 2 < 1 else -2.0

    hopping = acc.run({"duration": 20, "ego": {"speed": 0, "set_speed": 20}}, Hops)
    assert hopping.metrics["reason"].startswith("stayed behind")


def ego(*events):
    return FREE_ROAD | {"ego": FREE_ROAD["ego"] | {"events": list(events)}}


def behind(**lead):
    return {"duration": 15, "ego": {"speed": lead["speed"], "set_speed": 30}, "vehicles": [lead]}


REASONS_TO_BE_SLOW = {
    "a queue": (behind(clearance=3, speed=0), "idm", {}),
    "a slow lead at a long time gap": (behind(clearance=42, speed=8), "idm", {"headway": 5}),
    "a tight bend": (
        FREE_ROAD | {"road": {"segments": [{"straight": 90}, {"arc": 150, "radius": 25}]}},
        "nn-mpc",
        {},
    ),
    "a lower set speed": (ego({"at": 1, "set_speed": 5}), "classic", {}),
    "the driver's foot": (ego({"at": 1, "pedal": -0.5, "over": 3}), "classic", {}),
    "a dead radar": (FREE_ROAD | {"faults": [{"type": "blackout", "at": 1}]}, "nn-mpc", {}),
    "a start from rest on ice": (
        {"duration": 10, "ego": {"speed": 0, "set_speed": 30}},
        "idm",
        {"friction": 0.1},
    ),
    "a stopped car far ahead, for which it brakes gently": (
        {"duration": 30, "ego": {"speed": 20}, "vehicles": [{"clearance": 300, "speed": 0}]},
        Steady(-0.7),
        {"vehicle": "sedan"},
    ),
}


@pytest.mark.parametrize("case", REASONS_TO_BE_SLOW)
def test_a_car_with_a_reason_to_be_slow_passes(case):
    scenario, controller, settings = REASONS_TO_BE_SLOW[case]
    metrics = acc.run(scenario, controller, **settings).metrics
    assert metrics["min_v_ego"] < 11 and metrics["passed"], metrics["reason"]


@settings(max_examples=4)
@given(st.integers(0, 2**31))
def test_no_sound_law_stays_behind_in_random_following(seed):
    rng = np.random.default_rng(seed)
    scenarios = []
    for speed, later, clearance in rng.uniform(0, (30, 30, 150), (30, 3)).tolist():
        events = [{"at": 2, "speed": later}, {"at": 12, "lane": int(rng.integers(2))}]
        lead = {"clearance": 10 + clearance, "speed": speed, "events": events}
        scenarios.append({"duration": 22, "ego": {"speed": speed, "set_speed": 32}, "vehicles": [lead]})
    for law in ("classic", "idm"):
        runs = runs_of(scenarios, law, dt=0.1, headway=rng.uniform(0.8, 3))
        assert max(run.result["max_staying_behind"] for run in runs) <= MAX_STAYING_BEHIND


def lead_with(*events, **more):
    lead = {"clearance": 40, "speed": 25, "events": list(events)}
    return {"duration": 6, "ego": {"speed": 25, "set_speed": 25}, "vehicles": [lead], **more}


NEVER_HAPPENED = {
    "before the event at 35 s": lead_with({"at": 35, "speed": 0, "rate": 8}),
    "before the event at 6 s": lead_with({"at": 1, "speed": 26}, {"at": 6, "speed": 0}),
    "before the event at 7 s": lead_with(faults=[{"type": "blackout", "at": 7}]),
    "an event never started": lead_with({"when_clearance_below": 10, "speed": 0}),
    "Check the trigger of vehicles.0.events.1": lead_with({"at": 1, "speed": 26}, {"after": 20, "speed": 0}),
    "before the event at 9 s": lead_with(
        {"at": 1, "speed": 26}, {"when_ttc_below": 9, "not_before": 9, "speed": 0}
    ),
    "too soon after the event": lead_with({"at": 5.5, "speed": 0, "rate": 1}),
    "on a collision course": lead_with({"at": 4.5, "speed": 0, "rate": 8}),
    "collision course": lead_with() | {"vehicles": [{"clearance": 270, "speed": 0}]},
    "before the ego comes near": lead_with() | {"vehicles": [{"clearance": 600, "speed": 0}]},
}


@pytest.mark.parametrize("why", NEVER_HAPPENED)
def test_a_test_that_never_happened_is_not_passed(why):
    metrics = acc.run(NEVER_HAPPENED[why], Steady(0), dt=0.1).metrics
    assert metrics["nothing_happened"] and not metrics["passed"] and why in metrics["reason"]


def test_a_recording_that_is_cut_before_its_lead_brakes_is_not_passed(tmp_path):
    (tmp_path / "stop.csv").write_text("time_s,speed_kmh\n0,50\n4,50\n7,0\n9,0\n")
    (reason,) = reasons(Steady(0), lead_trace=tmp_path / "stop.csv", duration=3)
    assert reason.endswith("before the recorded lead changes its speed")


def test_a_free_drive_far_behind_a_slightly_slower_car_passes():
    assert reasons("idm", scenario=lead_with() | {"vehicles": [{"clearance": 250, "speed": 24}]}) == [""]


def test_neither_a_short_run_nor_a_radar_that_it_does_not_use_saves_a_parked_car():
    blackout = FREE_ROAD | {"faults": [{"type": "blackout", "at": 1}]}
    found = reasons(Steady(-8), scenario="constant", duration=3) + reasons(Steady(-8), scenario=blackout)
    assert [reason.partition(":")[0] for reason in found] == ["stayed behind"] * 2


def test_each_run_of_a_batch_is_judged_at_its_own_end():
    scenarios = [lead_with({"at": 3, "speed": 26}, duration=duration) for duration in (2, 5, 2.5, 6)]
    assert [run.result["passed"] for run in runs_of(scenarios, "idm", dt=0.1)] == [False, True, False, True]


def test_a_good_driver_need_not_set_off_every_later_trigger():
    scenario = lead_with({"at": 1, "speed": 26}, {"when_clearance_below": 10, "speed": 0})
    assert acc.run(scenario, "idm", dt=0.1).metrics["passed"]


def test_a_run_that_ends_by_itself_waits_for_its_faults():
    metrics = acc.run(
        lead_with(duration=60, until={}, faults=[{"type": "blind", "at": 9}]), Steady(0)
    ).metrics
    assert metrics["passed"] and 9 < metrics["duration"] < 15


def test_a_vehicle_that_passes_beside_us_sets_no_least_clearance():
    bus = {"type": "bus", "lane": 1, "offset": -0.6, "clearance": 60, "speed": -15}
    lead = {"clearance": 80, "speed": 20}
    beside, ahead = (
        acc.run(FREE_ROAD | {"duration": 4, "vehicles": vehicles}, Steady(0), vehicle="sedan").metrics
        for vehicles in ([bus], [bus, lead])
    )
    assert [beside[key] for key in ("min_clearance", "min_gap", "min_ttc", "min_ttc_bumper")] == [None] * 4
    assert ahead["min_clearance"] == pytest.approx(80, abs=0.5)
