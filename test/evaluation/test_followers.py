"""The followers suite, against recordings whose errors have a closed form."""

import shlex
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from drives import write_follower

import carla_nn_car_following as acc
from carla_nn_car_following.config import Params
from carla_nn_car_following.scenario.replayed import read_pairs

PLATOON = "Vehicle_order,A,Ford,BMW\nACC,1\nTime,Speed1,Speed2,Speed3,IVS1,IVS2\n" + "".join(
    f"{t},10,11,{12 if t > 1 else ''},{20 - t},{30 - t}\n" for t in range(8)
)


def holds_its_speed(now):
    return 0.0


def recording(tmp_path, lead, speed, clearance, seconds=10):
    t = np.arange(10 * seconds + 1) / 10
    rows = "".join(f"{each},{lead},{speed(each)},{clearance(each)}\n" for each in t)
    (tmp_path / "a.csv").write_text("t_s,lead_speed_mps,ego_speed_mps,clearance_m\n" + rows)
    return tmp_path / "a.csv"


def test_the_ego_starts_as_the_follower_and_the_errors_are_those_of_the_closed_form(tmp_path):
    """The follower brakes at 0.4 m/s² and the ego does not: the errors are 0.2 t² and 0.4 t."""
    path = recording(tmp_path, 10, lambda t: 11 - 0.4 * t, lambda t: 30 - t + 0.2 * t * t)
    (run,) = acc.evaluate(holds_its_speed, suite="followers", lead_trace=path).document["runs"]
    assert (run["vehicle"], run["final_clearance"]) == ("sedan", pytest.approx(20, abs=0.1))
    assert run["spacing_rmse"] == pytest.approx(0.2 * 10**2 / 5**0.5, rel=0.01)
    assert run["speed_rmse"] == pytest.approx(0.4 * 10 / 3**0.5, rel=0.01)


def test_a_collision_fails_and_is_not_spared_the_rest_of_the_recording(tmp_path):
    """The ego closes 2 m in the first second. Up to then its error is small."""
    path = recording(
        tmp_path, 10, lambda t: 12 if t < 0.5 else 9, lambda t: 2 - 2 * t if t < 0.5 else t + 0.5
    )
    (run,) = acc.evaluate(holds_its_speed, suite="followers", lead_trace=path).document["runs"]
    assert run["collision"] and not run["passed"] and run["duration"] < 1.2
    assert run["spacing_rmse"] == pytest.approx(((10.5**3 - 1.5**3) / 30) ** 0.5, rel=0.02)
    assert run["speed_rmse"] > 8


def test_each_car_of_a_platoon_is_a_case_and_a_failure_has_its_command(cli, tmp_path):
    (tmp_path / "p.csv").write_text(PLATOON)
    ford, bmw = read_pairs(str(tmp_path), Params(), [], {})
    assert (ford.lead.speed[0], ford.scenario.ego.speed, ford.scenario.vehicles[0].clearance) == (10, 11, 20)
    assert (bmw.lead.speed[0], bmw.scenario.ego.speed, bmw.scenario.vehicles[0].clearance) == (11, 12, 28)
    assert bmw.scenario.duration == 5
    (tmp_path / "fast.py").write_text(
        "class Fast:\n def __init__(self, a=0.0): self.a = a\n def accel(self, now): return self.a"
    )
    flags = "--mode", "eval", "--suite", "followers", "--lead-trace", ".", "--controller", "fast.py"
    first = cli(*flags, "--vary", "controller.a=3", "--json").runs[1]
    (again,) = cli(*shlex.split(first["replay"])[1:], "--json").runs
    assert first["collision"] and again["spacing_rmse"] == pytest.approx(first["spacing_rmse"])


def test_each_follower_of_a_platoon_gets_its_column_of_plots(tmp_path):
    (tmp_path / "p.csv").write_text(PLATOON)
    with patch("carla_nn_car_following.report.time_series.save_figure") as save:
        acc.evaluate("idm", suite="followers", lead_trace=tmp_path / "p.csv", plot=tmp_path / "a.png")
    assert [axis.lines[0].get_ydata()[0] for axis in save.call_args.args[0].axes[:2]] == [20, 28]


@pytest.mark.parametrize(
    ("header", "metres"),
    [("clearance (ft)", 0.3048), ("Clearance_cm", 0.01), ("CLEARANCE", 1), ("clearance_m [m]", 1)],
)
def test_a_clearance_is_read_in_its_unit(tmp_path, header, metres):
    (tmp_path / "a.csv").write_text(
        f"time_s;Lead speed (km/h);Ego speed (mph);{header}\n0;36;20;50\n2;36;20;50\n"
    )
    (pair,) = read_pairs(str(tmp_path), Params(), [], {})
    assert (pair.lead.speed[0], pair.follower.speed[0]) == pytest.approx((10, 8.9408))
    assert pair.follower.clearance[0] == pytest.approx(50 * metres)


@pytest.mark.parametrize(
    "flags",
    [
        "eval --suite followers --lead-trace .",
        "calibrate --controller idm --lead-trace .",
        "train --teacher .",
    ],
)
def test_recordings_without_a_follower_are_refused(cli, tmp_path, flags):
    (tmp_path / "a.csv").write_text("time_s,speed_mps\n0,10\n10,12\n")
    outcome = cli("--mode", *flags.split())
    assert outcome.status == 2 and "has a real follower" in outcome.err


@pytest.mark.parametrize(
    ("column", "factor", "message"),
    [("clearance_m", 1 / 0.3048, "its clearance"), ("ego_speed_mps", 3.6, "'ego_speed_mps'")],
)
def test_a_unit_that_the_other_columns_contradict_is_refused(tmp_path, column, factor, message):
    table = pd.read_csv(path := write_follower(tmp_path / "a.csv"))
    table.assign(**{column: table[column] * factor}).to_csv(path, index=False)
    with pytest.raises(acc.InputError, match=f"another unit for {message}"):
        read_pairs(str(path), Params(), [], {})


def test_a_loggers_no_target_is_a_hole_and_a_new_lead_is_reported(tmp_path, caplog):
    path = recording(tmp_path, 10, lambda t: 10, lambda t: 255 if 2 < t < 3 else 20 + 25 * (t > 6.5))
    (pair,) = read_pairs(str(path), Params(), [], {})
    assert np.nanmax(pair.follower.clearance) == 45 and "jumps by 25 m" in caplog.text


def test_a_follower_that_cannot_be_played_fails_the_suite(tmp_path):
    write_follower(tmp_path / "good.csv", seconds=2)
    recording(tmp_path, 10, lambda t: 10, lambda t: "", seconds=2)
    result = acc.evaluate("idm", suite="followers", lead_trace=tmp_path)
    assert len(result.runs) == 1 and "a.csv" in result.document["left_out"] and not result.passed


@pytest.mark.slow
def test_openacc_has_the_followers_and_clearances_that_its_notes_list(shared_data):
    pairs = read_pairs(str(shared_data / "openacc" / "vicolungo"), Params(), [], {})
    least = [np.nanmin(pair.follower.clearance) for pair in pairs]
    assert least == pytest.approx([19.7, 23.7, 20.7, 17.9, 14.8, 32.7, 25.9, 15.2], abs=0.06)
