"""controller.NAME in a sweep and in a file, and the calibration that writes such a file."""

import numpy as np
import pytest
from drives import write_follower

import carla_nn_car_following as acc
from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.workflows import calibrate_controller

STEADY = {"duration": 40, "ego": {"speed": 20, "set_speed": 40}, "vehicles": [{"clearance": 35, "speed": 20}]}
OWN = """
class Keeper:
    def __init__(self, time_gap=1.0, stiffness=1, lazy=False):
        self.time_gap, self.gain = time_gap, 0.0 if lazy else 0.5 * [0, 1, 2][stiffness]

    def accel(self, now):
        return self.gain * (now.clearance - 2 - self.time_gap * now.speed) + now.v_rel / self.time_gap
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    return str(tmp_path / "own.py")


def test_idm_settles_at_the_equilibrium_of_each_set_of_parameters():
    vary = {"controller.T": [1.0, 1.5], "controller.V0": [30], "controller.delta": [2, 4], "controller.s0": 3}
    runs = acc.evaluate("idm", scenario=STEADY, vary=vary, dt=0.1).runs
    expected = (3 + 20 * runs["controller.T"]) / np.sqrt(1 - (20 / 30) ** runs["controller.delta"])
    assert len(runs) == 4 and list(runs["final_clearance"]) == pytest.approx(list(expected), rel=0.02)


def test_a_class_gets_its_keywords_in_the_types_of_their_defaults(own):
    vary = {"controller.time_gap": [1, 2], "controller.stiffness": 2, "controller.lazy": ["no", "yes"]}
    runs = acc.evaluate(own, scenario=STEADY, vary=vary, dt=0.1).runs
    assert list(runs["final_clearance"]) == pytest.approx([22, 35, 42, 35], abs=0.2)


def test_a_higher_jerk_weight_makes_the_mpc_smoother():
    pytest.importorskip("daqp")
    runs = acc.evaluate("mpc", vary={"controller.jerk_weight": [0.1, 20]}, duration=6, dt=0.1).runs
    assert runs["rms_jerk"][1] < 0.9 * runs["rms_jerk"][0]


@pytest.mark.parametrize(
    "text",
    [
        "Controller: idm\nCONTROLLER.T: 2",
        "/**:\n  ros__parameters: {controller: idm, controller.T: 2}\nother:\n  ros__parameters: {}",
    ],
)
def test_a_file_sets_them_and_a_flag_wins(tmp_path, text):
    (tmp_path / "p.yaml").write_text(text)
    assert load_params(tmp_path / "p.yaml").changed() == {"controller": "idm", "controller.idm.T": "2"}
    assert load_controller("idm", load_params(tmp_path / "p.yaml", **{"controller.t": 1})).make_law.T == 1


def test_a_files_values_are_for_the_controller_that_it_names(tmp_path):
    class Other:
        def __init__(self, a=0.0):
            self.accel = lambda now: a

        def accel(self, now): ...

    def speeds(text):
        (tmp_path / "p.yaml").write_text(text)
        free_road = {"ego": {"speed": 5, "set_speed": 50}, "vehicles": [], "duration": 2}
        runs = acc.evaluate(["idm", Other], scenario=free_road, params=tmp_path / "p.yaml", dt=0.1).runs
        return list(runs["final_v_ego"])

    assert speeds("controller: idm\ncontroller.a: 1") == pytest.approx([7, 5], abs=0.25)
    assert speeds("controller.idm.a: 0.5\ncontroller.Other.a: 1") == pytest.approx([6, 7], abs=0.25)
    with pytest.raises(acc.InputError, match="are for mpc, but the controller is idm or Other"):
        speeds("controller: mpc\ncontroller.a: 1")
    with pytest.raises(acc.InputError, match="on one line"):
        speeds("controller: {a: 1}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("eval --controller idm --vary controller.detla=1,2", "Did you mean 'controller.delta'"),
        ("eval --controller idm --vary controller.a=1,-2", "a must be from 0.1 to 6"),
        ("eval --controller classic,nn --vary controller.a=1", "no parameter of classic or nn"),
        ("run --controller own.py --vary controller.time_gap=long", "time_gap must be a number"),
        ("calibrate --controller classic --lead-trace a.csv", "no parameters to fit"),
        ("calibrate --controller idm", "add --lead-trace"),
    ],
)
@pytest.mark.usefixtures("own")
def test_a_wrong_parameter_is_refused_with_its_cause(cli, flags, message):
    outcome = cli("--mode", *flags.split())
    assert outcome.status == 2 and message in outcome.err


def test_a_calibration_finds_the_followers_time_gap_and_its_file_gives_that_error(cli, tmp_path, own):
    path = write_follower(tmp_path / "a.csv", time_gap=1.7, seconds=8)
    found = acc.calibrate(own, lead_trace=path, out=tmp_path, dt=0.1)
    assert found.table[["parameter", "fitted"]].values.tolist() == [
        ["time_gap", pytest.approx(1.7, abs=0.03)]
    ]
    flags = "--suite", "followers", "--lead-trace", path, "--params", "Keeper.yaml", "--dt", 0.1
    (run,) = cli("--mode", "eval", *flags, "--json").runs
    assert run["spacing_rmse"] == pytest.approx(found.document["spacing_rmse"], abs=0.01)


def test_a_large_error_does_not_throw_a_calibration_against_its_bounds(tmp_path, monkeypatch):
    monkeypatch.setattr(calibrate_controller, "MAX_EVALUATIONS", 1)
    path = write_follower(tmp_path / "a.csv", time_gap=0.5, seconds=8)
    table = acc.calibrate("idm", lead_trace=path, out=tmp_path, dt=0.1).table
    assert 0.2 < (table["fitted"] / table["before"] - 1).pow(2).sum() ** 0.5 < 0.3
