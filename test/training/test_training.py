"""collect, analyze and train, scaled down."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from drives import ROOT

from carla_nn_car_following.config import Params
from carla_nn_car_following.evaluation.prover import PROPERTIES, prove
from carla_nn_car_following.nets.net import Net
from carla_nn_car_following.training import selector
from carla_nn_car_following.training.dagger import split_by_episode
from carla_nn_car_following.training.dataset import Dataset
from carla_nn_car_following.training.labelled_tracks import labelled_tracks
from carla_nn_car_following.workflows.analyze import range_errors

SHIPPED = ROOT / "data" / "dataset_decelerate.npz"
ARRAYS = (
    "t radar_d radar_azimuth radar_closing radar_mean_depth radar_n_points gap_true v_rel_true v_ego "
    "label_throttle label_brake follow_state episode lead_present"
)


@pytest.fixture
def with_dataset(tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(SHIPPED, tmp_path / "data")


def contents(folder):
    return {path: path.read_bytes() for name in ("data", "models") for path in (folder / name).glob("*.*")}


def test_collect_writes_the_designed_arrays_and_says_when_it_replaces(cli):
    flags = "--mode", "collect", "--scenario", "emergency", "--duration", 5, "--seeds", 2
    assert "replacing" not in cli(*flags).out
    assert "replacing" in cli(*flags).out
    with np.load("data/dataset_emergency.npz") as data:
        assert all(data[name].shape == (200,) for name in ARRAYS.split())
        accel = 0.35 * (data["gap_true"] - 5 - 1.2 * data["v_ego"]) + 1.5 * data["v_rel_true"]
        np.testing.assert_allclose(data["label_brake"], np.clip(-0.35 * accel, 0, 1), atol=1e-4)
        assert data["label_brake"].max() > 0.05


def test_analysis_passes_our_radar_and_fails_one_locked_on_the_road():
    data = Dataset.load(SHIPPED)
    (row,) = range_errors(data)
    assert (row["verdict"], row["share_over_5m"]) == ("good", 0)
    assert (row["mean"], row["correlation"]) == pytest.approx((3.6, 1.0), abs=0.05)
    data.arrays["radar_d"][:] = 15.0
    assert range_errors(data)[0]["verdict"].startswith("poor")


def test_no_episode_is_on_both_sides_of_the_split():
    data = Dataset.load(SHIPPED)
    held_out = split_by_episode(data, np.random.default_rng(0))
    assert held_out.any()
    assert not set(data["episode"][held_out]) & set(data["episode"][~held_out])


@pytest.mark.usefixtures("with_dataset")
def test_cloning_is_repeatable_keeps_the_earlier_nets_and_can_drive_its_own_scenario(cli, tmp_path):
    flags = "--mode", "train", "--rounds", 0, "--epochs", 30
    report = json.loads(cli(*flags, "--json").out)
    assert report["validation_rmse"]["gap"] < 0.05
    assert 5 <= sum(report["left_out"].values()) <= 15  # each of five tracks takes one to three frames
    assert "--models-dir models/earlier-1" in cli(*flags).out
    new, old = (Net.load(tmp_path / "models" / name) for name in ("control.npz", "earlier-1/control.npz"))
    np.testing.assert_array_equal(new.mlp.weights[0], old.mlp.weights[0])
    assert cli("--mode", "eval", "--controller", "nn", "--no-supervisor", "--strict").status == 0


@pytest.mark.slow
@pytest.mark.usefixtures("with_dataset")
def test_dagger_widens_the_trained_range_to_every_radar(cli, tmp_path):
    assert cli("--mode", "train", "--rounds", 2, "--episodes", 16, "--epochs", 4).status == 0
    perception = Net.load(tmp_path / "models" / "perception.npz")
    assert perception.provenance["radar"] == ["standard", "automotive", "production"]
    assert perception.high[perception.inputs.index("v_ego")] > 30


@pytest.mark.usefixtures("with_dataset")
@pytest.mark.parametrize(
    ("failure", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left on device"), 2)]
)
@pytest.mark.parametrize("mode", ["train", "collect"])
def test_a_save_that_breaks_off_leaves_every_earlier_file_whole(
    cli, tmp_path, monkeypatch, mode, failure, status
):
    shutil.copytree(ROOT / "models", tmp_path / "models", ignore=shutil.ignore_patterns("mpc"))
    before, save, calls = contents(tmp_path), np.savez_compressed, []

    def save_until_the_last_file(path, **arrays):
        save(path, **arrays)
        if ".journal" not in str(path):  # a job outlives its journal
            calls.append(path)
        if len(calls) == (2 if mode == "train" else 1):
            raise failure

    monkeypatch.setattr(np, "savez_compressed", save_until_the_last_file)
    assert cli("--mode", mode, "--rounds", 0, "--epochs", 1, "--duration", 1).status == status
    assert contents(tmp_path) == before


@pytest.mark.slow
@pytest.mark.parametrize("hidden", ["5", "64, 64,3"])
def test_a_net_of_any_shape_trains_drives_and_is_judged(cli, with_dataset, hidden):
    own = "--models-dir", "own"
    assert cli("--mode", "train", "--rounds", 0, "--epochs", 1, "--hidden", hidden, *own).status == 0
    net = Net.load(Path("own/control.npz"))
    assert [len(bias) for bias in net.mlp.biases] == [*map(int, hidden.split(",")), 2]
    assert cli("--mode", "run", "--duration", 0.5, *own).status == 0
    assert prove(net, PROPERTIES[1], Params(), max_boxes=200).status in ("proved", "refuted", "undecided")


@pytest.mark.slow
def test_the_selector_alone_is_trained_further_with_a_hard_case_and_its_folder_drives(cli, tmp_path):
    car = "{offset: 2.15, clearance: 45, speed: 0}"  # it reaches 8 cm into our corridor
    (tmp_path / "hard.yaml").write_text(f"{{duration: 6, ego: {{speed: 12}}, vehicles: [{car}]}}")
    flags = (
        "--mode",
        "train",
        "--nets",
        "selector",
        "--rounds",
        1,
        "--episodes",
        4,
        "--epochs",
        12,
        "--dt",
        0.1,
    )
    assert cli(*flags, "--models-dir", "plain").status == 0
    assert cli(*flags, "--models-dir", "own", "--hard-cases", "hard.yaml").status == 0
    shipped, plain, own = (
        Net.load(Path(folder) / "selector.npz") for folder in (ROOT / "models", "plain", "own")
    )
    assert own.provenance["rounds"] == shipped.provenance["rounds"] + 1
    assert own.fingerprint != plain.fingerprint
    assert (
        cli("--mode", "run", "--controller", "nn-mpc", "--duration", 0.5, "--models-dir", "own").status == 0
    )


@pytest.mark.parametrize("more", [("--rounds", 0), ("--selector", "rule"), ("--teacher", "mpc")])
def test_training_only_the_selector_refuses_what_it_cannot_use(cli, more):
    outcome = cli("--mode", "train", "--nets", "selector", *more)
    assert outcome.status == 2 and "--nets selector" in outcome.err


def test_the_kept_rows_are_bounded_and_their_weights_stand_for_all_rows():
    batch = selector._Batch(Params(dt=0.1), range(16))
    everything, _ = labelled_tracks(batch.cases())
    sample = selector._sampled_tracks(None, 40, batch)
    assert len(sample.seed) < 1.15 * 40 * 16 < len(everything.seed) / 2
    assert sample.weights.sum() == pytest.approx(everything.weights.sum(), rel=0.15)


@pytest.mark.parametrize("hidden", ["0", "64,x", "9999", "1," * 9, "6.5"])
def test_an_impossible_shape_is_refused(cli, hidden):
    outcome = cli("--mode", "train", "--hidden", hidden)
    assert outcome.status == 2 and "64,64" in outcome.err
