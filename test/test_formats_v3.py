"""The files of teachers, followers and selectors, as they were first stored. Never make them again."""

import pandas as pd
import pytest
from drives import ROOT

import carla_nn_car_following as acc
from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.perception.cues import CUES
from carla_nn_car_following.training.dataset import Dataset
from carla_nn_car_following.training.labelled_tracks import TRACK_COLUMNS

V3 = ROOT / "test" / "formats" / "v3"


def test_a_calibration_still_gives_the_error_that_its_file_states():
    params = load_params(V3 / "idm.yaml")
    assert load_controller(params.controller, params).make_law.T == 1.289
    runs = acc.evaluate(suite="followers", lead_trace=V3 / "follower.csv", params=V3 / "idm.yaml").runs
    assert runs["spacing_rmse"][0] == pytest.approx(0.16, abs=0.02)


@pytest.mark.parametrize(
    ("name", "sees", "accel"),
    [
        ("control_follower.npz", "ground truth", -0.6508),
        ("control_idm.npz", "radar, with supervisor", -1.2546),
        ("control_idm.onnx", "radar, with supervisor", -1.2546),
    ],
)
def test_a_stored_net_gives_the_same_answer_and_keeps_its_set_up(name, sees, accel):
    if name.endswith("onnx"):
        pytest.importorskip("onnxruntime")
    controller = load_controller(V3 / name, load_params())
    state = controller.control.columns({"gap": 25, "v_rel": -1, "speed": 15, "lead_accel": 0})
    assert (controller.sees, controller.control(state)[0, 0]) == (sees, pytest.approx(accel, abs=1e-4))


def test_a_dataset_has_its_teachers_labels():
    data = Dataset.load(V3 / "dataset.npz")
    wanted_clearance = 2 + 1.2 * 15 + 15 * 1 / (2 * (1.5 * 2) ** 0.5)  # IDM at 15 m/s, closing at 1 m/s
    assert data["label_accel"][0] == pytest.approx(1.5 * (1 - (15 / 17) ** 4 - (wanted_clearance / 20) ** 2))
    assert (data.provenance["teacher"], data["v_set"][0]) == ("idm", 17)


def test_a_selector_that_was_fitted_to_stored_tracks_gets_the_same_columns_today():
    assert list(pd.read_csv(V3 / "tracks.csv")) == [*TRACK_COLUMNS, *CUES]
