"""Triggers, moves and endings, against closed forms, beside an ego that holds its speed."""

from types import SimpleNamespace

import numpy as np
import pytest

from carla_nn_car_following.scenario.format import parse_scenario
from carla_nn_car_following.scenario.road import Bodies
from carla_nn_car_following.scenario.traffic import Traffic
from carla_nn_car_following.scenario.triggers import EgoScript
from carla_nn_car_following.signals import GAP_OFFSET, Lead
from carla_nn_car_following.support.errors import InputError

DT = 0.05
AHEAD = {"clearance": 100, "speed": 10}  # of an ego at 20 m/s


def played(*vehicles, seconds=12, **more):
    """The first vehicle's state after each tick."""
    traffic = Traffic([parse_scenario({"ego": {"speed": 20}, "vehicles": list(vehicles), **more})], DT)
    zero, rows = np.zeros((1, 1)), []
    for tick in range(round(seconds / DT)):
        traffic.step(Bodies(zero + 20 * tick * DT, zero, zero, zero + 20, zero, np.zeros(3)))
        ending = traffic.settled[0], traffic.uneventful[0]
        rows.append(((tick + 1) * DT, traffic.bodies.speed[0, 0], traffic.bodies.d[0, 0], *ending))
    names = ("t", "speed", "d", "settled", "uneventful")
    return SimpleNamespace(**dict(zip(names, np.transpose(rows), strict=True)))


@pytest.mark.parametrize(
    ("trigger", "fires_at"),
    [
        ({"when_distance_below": 60}, 4),
        ({"when_distance_below": 60, "delay": 1.5}, 5.5),
        ({"when_distance_below": 60, "not_before": 7}, 7),
        ({"when_distance_below": 60, "between": "pivots"}, 4 + GAP_OFFSET / 10),
        ({"when_distance_below": 5, "direct": True, "between": "pivots"}, 10 + (GAP_OFFSET - 4) / 10),
        ({"when_distance_above": 5, "on_change": True}, 10.5 + GAP_OFFSET / 5),
        ({"when_time_gap_below": 2}, 6),
        ({"when_ttc_below": 2}, 8),
        ({"when_time_gap_above": 4, "not_before": 1}, 1),
        ({"when_ttc_below": 20, "since": "second"}, 2),
        ({"after": 1, "since": "first, second"}, 3),
        ({"after_end": 1, "since": "first, second"}, 7),
    ],
)
def test_a_trigger_fires_when_its_formula_says(trigger, fires_at):
    events = [{"name": "first", "at": 1, "speed": 5, "rate": 1}, {"name": "second", "at": 2}]
    other = {"lane": 1, "clearance": 500, "speed": 10, "events": events}
    run = played(AHEAD | {"offset": 3, "events": [trigger | {"speed": 0}]}, other)
    assert run.t[run.speed == 10][-1] == pytest.approx(fires_at, abs=1.01 * DT)


@pytest.mark.parametrize("shape", ["linear", "eased", "sine", "cubic"])
def test_a_move_peaks_at_its_lateral_speed(shape):
    run = played(AHEAD | {"events": [{"at": 1, "lane": 1, "shape": shape, "lateral_speed": 1.5}]})
    assert np.diff(run.d).max() / DT == pytest.approx(1.5, abs=0.02)
    assert run.d[-1] == pytest.approx(3.5)


def test_an_event_stops_another_where_it_is():
    move = {"name": "move", "at": 0, "lane": 1, "shape": "linear", "over": 7}
    run = played(AHEAD | {"events": [move, {"at": 2, "speed": 4, "stops": "move"}]})
    assert (run.d[-1], run.speed[-1]) == pytest.approx((1, 4))


def test_a_vehicle_keeps_to_its_limits():
    events = [{"at": 0, "speed": 0, "rate": 9}, {"after_end": 0, "relative_speed": 5, "speed_over": 1}]
    run = played(AHEAD | {"events": events, "max_decel": 5, "max_accel": 4, "max_speed": 22})
    accel = np.diff(run.speed) / DT
    assert (accel.min(), accel.max(), run.speed[-1]) == pytest.approx((-5, 4, 22))


def test_an_outcome_is_plain_three_seconds_after_the_last_change():
    run = played(AHEAD | {"events": [{"at": 2, "speed": 20, "rate": 5}]}, until={})
    assert run.t[run.settled == 0][-1] == pytest.approx(7, abs=0.1)
    assert not run.uneventful[-1]


@pytest.mark.parametrize(
    "vehicle",
    [{"clearance": -300, "speed": 0}, AHEAD | {"lane": 1, "events": [{"when_distance_below": 0, "lane": 0}]}],
)
def test_nothing_happens_if_nobody_is_met_or_an_event_never_fires(vehicle):
    run = played(vehicle, seconds=15, until={})
    assert run.settled[-1]
    assert run.uneventful[-1]


def test_the_drivers_events_fire_on_time_and_on_the_lead():
    events = [{"at": 1, "pedal": 0.5, "over": 2}, {"after_end": 1, "resume": True}]
    egos = [{"events": events}, {"events": [{"when_clearance_below": 50, "headway": 2}]}]
    script, fired = EgoScript([parse_scenario({"ego": ego}) for ego in egos]), []
    for t in range(8):
        lead = Lead(np.ones(2, bool), np.full(2, 75.0 - 10 * t + GAP_OFFSET), np.full(2, -10.0), np.zeros(2))
        fired += [(t, row) for row, _ in script.due(t, lead, np.full(2, 20.0))]
    assert fired == [(1, 0), (3, 1), (4, 0)]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"duration": 10**400}, "duration"),
        ({"expect": {"min_gap": {"min": 10**400}}}, "min_gap: min"),
        ({"ego": {"events": [{"at": 1}]}}, "needs 'set_speed'"),
        (
            {"vehicles": [AHEAD | {"events": [{"after": 1, "since": "x", "speed": 0}]}]},
            "no event has the name",
        ),
        ({"vehicles": [AHEAD | {"lane": 2}]}, "lanes_left"),
    ],
)
def test_a_bad_script_is_refused(document, message):
    with pytest.raises(InputError, match=message):
        parse_scenario(document)
