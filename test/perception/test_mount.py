"""The gap is right wherever the radar sits, and wherever it sat when a net was trained."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from drives import ROOT, runs_of

import carla_nn_car_following as acc
from carla_nn_car_following.driving.open_loop import TRACK_LIST
from carla_nn_car_following.nets.folder import load_perception
from carla_nn_car_following.nets.net import Net
from carla_nn_car_following.nn_controller import NNController
from carla_nn_car_following.training.dataset import Dataset
from carla_nn_car_following.workflows.analyze import range_errors

FORMATS = ROOT / "test" / "formats"
CLOSING = {"duration": 4, "ego": {"speed": 15}, "vehicles": [{"clearance": 25, "speed": 12}]}
MOUNTS = [
    {},
    {"radar_x": 0},
    {"radar_x": -2, "radar_z": 1.6, "radar_vertical_fov": 10},
    {"radar_x": 2.5, "radar_z": 0.4},
    {"radar": str(FORMATS / "v2" / "radar.yaml")},
    {"radar": str(TRACK_LIST)},
]


def gap_error(**settings):
    (run,) = runs_of(CLOSING, **settings)
    return np.mean((run.trace["gap_est"] - run.trace["gap_true"])[20:])


def as_released(stored):
    """Without the mark that says where its ranges are measured from."""
    return {key: value for key, value in stored.provenance.items() if key != "ranges_from_x"}


@pytest.mark.parametrize("mount", MOUNTS)
@pytest.mark.parametrize("models", [ROOT / "models", FORMATS / "v1"], ids=["shipped", "v1"])
def test_any_mount_gives_the_true_gap(mount, models):
    assert gap_error(models_dir=models, **mount) == pytest.approx(0, abs=0.15)


def test_a_reading_from_another_mount_gives_the_same_estimate():
    reading = {"d_radar": 21.2, "azimuth": 0.0, "closing_rate": 0.0, "mean_depth": 21.4, "n_points": 20}
    farther = reading | {"d_radar": 23.2, "mean_depth": 23.4}
    standard = NNController.load().estimate(reading, 16.7)
    assert standard[0] == pytest.approx(21.2 + 3.6, abs=0.1)
    assert NNController.load(radar_x=0).estimate(farther, 16.7) == pytest.approx(standard)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with a dataset and nets, made with the radar in the car's middle."""
    folder = tmp_path_factory.mktemp("trained")
    acc.collect(scenario=CLOSING, radar_x=0, seeds=3, data_dir=folder)
    acc.train(models_dir=folder, data_dir=folder, radar_x=0, rounds=0, epochs=9)
    return folder


@pytest.mark.parametrize("radar_x", [0, 2])
def test_a_net_trained_on_another_mount_serves_any(trained, radar_x):
    error = gap_error(controller="classic", perception="radar", models_dir=trained, radar_x=radar_x)
    assert error == pytest.approx(0, abs=0.15)


def test_a_released_dataset_of_another_mount_is_converted(trained, tmp_path):
    data = Dataset.load(next(trained.glob("dataset_*.npz")))
    assert range_errors(data)[0]["mean"] == pytest.approx(3.6, abs=0.05)
    measured = {name: data[name] + 2 * data["lead_tracked"] for name in ("radar_d", "radar_mean_depth")}
    Dataset(data.arrays | measured, as_released(data), data.scenarios).save(tmp_path / "old.npz")
    for name in measured:
        assert Dataset.load(tmp_path / "old.npz")[name] == pytest.approx(data[name], abs=0.05)


def net_with_offset(folder, more, **provenance):
    """The released net, as if its gap minus its range had been larger by `more` metres."""
    net = Net.load(FORMATS / "v1" / "perception.npz")
    shift = -more * np.isin(net.inputs, ["d_radar", "mean_depth"])
    moved = {name: getattr(net, name) + shift for name in ("low", "high", "mean")}
    net = replace(net, **moved, output_mean=net.output_mean + np.array([more, 0]))
    replace(net, provenance=net.provenance | provenance).save(folder / "perception.npz")
    shutil.copy(FORMATS / "v1" / "control.npz", folder)


@pytest.mark.parametrize(("trained_at", "radar_x"), [(0, 0), (0, 2), (2.3, 2.3)])
def test_a_released_net_of_another_mount_is_converted(tmp_path, trained_at, radar_x):
    net_with_offset(tmp_path, trained_at - 2)
    assert gap_error(models_dir=tmp_path, radar_x=radar_x) == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize(
    "provenance", [{"vehicle": "vehicle_carla"}, {"backend": "carla"}, {"ranges_from_x": 2.0}]
)
def test_a_net_keeps_what_it_has_learnt_of_deep_reflections(tmp_path, provenance):
    net_with_offset(tmp_path, -0.95, **provenance)
    assert np.array_equal(load_perception(tmp_path).mean, Net.load(tmp_path / "perception.npz").mean)
