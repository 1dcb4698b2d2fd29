"""Any controller as the teacher, and any inputs for its student."""

from pathlib import Path

import numpy as np
import pytest
from drives import ROOT

import carla_nn_car_following as acc
from carla_nn_car_following.config import Params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.training.dataset import Dataset
from carla_nn_car_following.training.teachers import teacher_of

SHIPPED = ROOT / "data" / "dataset_decelerate.npz"


def linear(now):
    return 0.2 * (now.clearance - 2 - 1.5 * now.speed) + 0.8 * now.v_rel + 0.3 * now.lead_accel


class Filtered:
    """It moves a tenth of the way to `linear` in each tick."""

    last = 0.0

    def accel(self, now):
        self.last += 0.1 * (linear(now) - self.last)
        return self.last


def teacher(controller, *inputs):
    return teacher_of(load_controller(controller, Params()), Params(), inputs)


@pytest.mark.parametrize(
    ("controller", "more_inputs", "keeps_state"),
    [
        ("idm", ("headway", "set_speed"), False),
        ("reference", ("headway", "set_speed"), True),
        (linear, ("lead_accel",), False),
        (Filtered, ("lead_accel",), True),
    ],
)
def test_what_a_teacher_depends_on_is_found(controller, more_inputs, keeps_state):
    found = teacher(controller)
    assert (found.architecture.inputs, found.keeps_state) == (
        ("gap", "v_rel", "speed", *more_inputs),
        keeps_state,
    )


def test_a_teacher_with_a_memory_labels_each_episode_from_its_start():
    data = Dataset.load(SHIPPED)
    wanted = (
        0.2 * (data["gap_true"] - 6.25 - 1.5 * data["v_ego"])
        + 0.8 * data["v_rel_true"]
        + 0.3 * data["a_lead"]
    )
    expected = [np.convolve(each, 0.1 * 0.9 ** np.arange(600))[:600:6] for each in wanted.reshape(-1, 600)]
    labels = teacher(Filtered).frames(Params(), data, every=6)["labels"]
    np.testing.assert_allclose(labels[:, 0], np.ravel(expected), atol=1e-5)


def test_a_teacher_is_asked_without_the_settings_that_its_student_cannot_see():
    states = {"gap": [34.25], "v_rel": [0.0], "speed": [20.0], "set_speed": [20.0], "headway": [2.0]}
    states = {name: np.array(values) for name, values in states.items()}
    blind, seeing = teacher("idm", "gap", "speed"), teacher("idm")
    assert seeing.labels(Params(d0=6.25), states)[0, 0] == pytest.approx(-1.5 * (42 / 30) ** 2)
    assert blind.labels(Params(d0=6.25), states)[0, 0] == pytest.approx(
        1.5 * (1 - (20 / 70) ** 4 - (26 / 30) ** 2)
    )


def test_the_teacher_drives_and_labels_in_collect(tmp_path):
    acc.collect("emergency", teacher=linear, data_dir=tmp_path, seeds=1, duration=5, dt=0.1)
    data = Dataset.load(tmp_path / "dataset_emergency.npz")
    wanted = (
        0.2 * (data["gap_true"] - 6.25 - 1.5 * data["v_ego"])
        + 0.8 * data["v_rel_true"]
        + 0.3 * data["a_lead"]
    )
    np.testing.assert_allclose(data["label_accel"], wanted, atol=1e-4)
    assert data.provenance["teacher"] == "linear" and data["label_brake"].max() > 0
    assert np.abs(data["a_ego"][10:25] - wanted[10:25]).max() < 0.2


@pytest.mark.slow
def test_a_student_with_chosen_inputs_copies_its_teacher_and_replaces_no_other_net(cli, tmp_path):
    inputs, sizes = ["clearance", "v_rel", "speed", "lead_accel"], {"rounds": 1, "episodes": 32, "epochs": 10}
    acc.train(tmp_path, teacher=linear, inputs=inputs, duration=4, dt=0.1, **sizes)
    (path,) = tmp_path.iterdir()
    net = acc.Net.load(path)
    assert (path.name, net.inputs) == ("control_linear.npz", tuple(inputs))
    assert net(clearance=30, v_rel=-1, speed=20, lead_accel=-2)[0] == pytest.approx(-1.8, abs=0.25)
    assert acc.verify(path).table["status"].isin(["proved", "refuted"]).all()


@pytest.mark.parametrize(
    ("given", "stem"), [("nn", "nn"), (ROOT / "examples/own_controller.py", "own_controller")]
)
def test_a_teacher_on_radar_trains_into_a_new_folder_under_its_name_or_files_stem(tmp_path, given, stem):
    acc.train(tmp_path / "new", teacher=given, rounds=0, epochs=1, duration=2, dt=0.1)
    assert [path.name for path in (tmp_path / "new").iterdir()] == [f"control_{stem}.npz"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("train --teacher nan.py", "returned NaN"),
        ("collect --teacher nan.py --duration 1", "returned NaN"),
        ("train --teacher idn", "unknown controller 'idn'"),
        ("train --teacher idm --inputs gap,sped", "Did you mean 'speed'"),
        ("train --inputs gap,t", "cannot learn from the input t"),
        ("train --inputs speed,v_ego", "names speed twice"),
        ("train --teacher my/drivs", "no file or folder my/drivs"),
        ("collect --teacher .", "cannot label frames"),
    ],
)
def test_a_wrong_teacher_or_input_is_refused_before_anything_is_written(cli, flags, message):
    Path("nan.py").write_text("class Wrong:\n  def accel(self, now): return float('nan')")
    outcome = cli("--mode", *flags.split())
    assert outcome.status == 2 and message in outcome.err
    assert not list(Path().rglob("*.npz"))
