"""The states after ISO 15622, the person's events and the request to take over."""

from itertools import product

import numpy as np
import pytest
from drives import cases_of, runs_of

from carla_nn_car_following.control.arbiter import SOURCES
from carla_nn_car_following.control.states import REQUESTS, STATES, Button, State, is_active, transition
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.driving.episode import Episode


@pytest.mark.parametrize(
    ("before", "inputs", "after"),
    [
        (State.OFF, {"button": Button.ENGAGE}, State.SPEED_CONTROL),
        (State.OFF, {"button": Button.RESUME}, State.OFF),
        (State.OFF, {"button": Button.ENGAGE, "faulty": True}, State.STANDBY),
        (State.STANDBY, {"held_back": True}, State.STANDBY),
        (State.STANDBY, {"button": Button.RESUME, "held_back": True}, State.FOLLOWING),
        (State.FOLLOWING, {}, State.SPEED_CONTROL),
        (State.FOLLOWING, {"held_back": True, "standing": True}, State.HOLD),
        (State.FOLLOWING, {"held_back": True, "faulty": True}, State.FOLLOWING),
        (State.HOLD, {"button": Button.OFF}, State.OFF),
    ],
)
def test_transitions(before, inputs, after):
    usual = {"button": Button.NONE} | dict.fromkeys(("braking", "faulty", "held_back", "standing"), False)
    assert transition(np.array([before]), **{k: np.array([v]) for k, v in (usual | inputs).items()}) == after


def test_the_brake_always_ends_control_and_only_a_button_starts_it():
    state, button, *flags = np.array(list(product(State, Button, *[(0, 1)] * 4))).T
    braking, *others = (flag > 0 for flag in flags)
    active = is_active(transition(state, button, braking, *others))
    assert not active[braking | (button == Button.CANCEL)].any()
    assert set(button[active & ~is_active(state)]) == {Button.ENGAGE, Button.RESUME}


def spells(values, names):
    return [names[value] for value in values[np.diff(values, prepend=-1) != 0]]


def test_the_persons_events():
    def with_events(*events, **more):
        return {"duration": 12, "ego": {"speed": 15, "set_speed": 15, "events": list(events)}, **more}

    lead = [{"clearance": 20.5, "speed": 15}]
    lowered, cancelled, braked, overridden, farther = runs_of(
        [
            with_events({"at": 1, "set_speed": 10}),
            with_events({"at": 1, "cancel": True}, {"after": 2, "resume": True}),
            with_events({"at": 1, "pedal": -0.2, "over": 0.5}),
            with_events({"at": 1, "pedal": 0.9, "over": 1}),
            with_events({"when_clearance_below": 30, "headway": 1.6}, vehicles=lead),
        ],
        "nn-mpc",
        dt=0.1,
    )
    assert lowered.result["final_v_ego"] == pytest.approx(10, abs=0.1)
    assert lowered.result["max_decel"] < 1.2
    assert spells(cancelled.trace["acc_state"], STATES) == ["speed-control", "standby", "speed-control"]
    assert not cancelled.trace["pedal"][10:30].any()
    assert cancelled.result["final_v_ego"] == pytest.approx(15, abs=0.2)
    assert spells(braked.trace["acc_state"], STATES) == ["speed-control", "standby"]
    assert braked.trace["brake"][9:16].tolist() == [0, *[0.2] * 5, 0]
    assert spells(overridden.trace["acc_state"], STATES) == ["speed-control"]
    assert (overridden.trace["source"] == SOURCES.index("driver")).sum() == 10
    assert overridden.result["max_v_ego"] > 17
    assert overridden.result["final_v_ego"] == pytest.approx(15, abs=0.2)
    assert farther.result["final_clearance"] > 25
    assert cancelled.result["phantom_brakings"] == braked.result["phantom_brakings"] == 0


def test_it_asks_for_the_driver_only_when_it_cannot_cope():
    def stopping(rate):
        lead = {"clearance": 20.5, "speed": 15, "events": [{"at": 1, "speed": 0, "rate": rate}]}
        return {"duration": 13, "ego": {"speed": 15}, "vehicles": [lead]}

    too_near = {"duration": 2, "ego": {"speed": 25}, "vehicles": [{"clearance": 55, "speed": 0}]}
    dead = {"duration": 8, "faults": [{"type": "blackout", "at": 1, "over": 2}]}
    calm, hard, blind = runs_of([stopping(2.5), too_near, dead], "nn-mpc")
    assert spells(calm.trace["acc_state"], STATES)[-2:] == ["following", "hold"]
    assert calm.result["takeover_requests"] == 0
    assert REQUESTS[hard.trace["takeover"][-1]] == "braking"
    assert hard.result["max_decel"] > 5  # it goes on braking while it asks
    assert spells(blind.trace["takeover"], REQUESTS) == ["", "radar", ""]


def test_a_button_reaches_only_its_own_car():
    cases = cases_of("constant", seeds=2)
    with Episode(cases, load_controller("classic", cases[0].params)) as episode:
        episode.driver.press(Button.CANCEL, 1)
        assert episode.step().decision.state.tolist() == [State.FOLLOWING, State.STANDBY]
