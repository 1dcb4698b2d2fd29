"""`train --teacher mpc` and `train --hard-cases`, at a small size."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from carla_nn_car_following.control.laws.mpc import MIN_D0
from carla_nn_car_following.nets.net import Net
from carla_nn_car_following.support.files import shipped

QUICK = ("--mode", "train", "--rounds", 1, "--episodes", 8, "--epochs", 4)


@pytest.fixture(autouse=True)
def dataset(cli):
    assert cli("--mode", "collect", "--seeds", 2, "--duration", 6).status == 0


@pytest.mark.slow
def test_the_mpc_teacher_leaves_the_other_nets_and_their_log_alone(cli):
    Path("models").mkdir()
    for name in ("perception.npz", "control.npz"):
        shutil.copy(shipped("models") / name, "models")
    before = {path: path.read_bytes() for path in Path("models").iterdir()}
    assert cli(*QUICK, "--teacher", "mpc").status == 0
    assert {path: path.read_bytes() for path in Path("models").glob("*.npz")} == before
    assert [path.name for path in Path("data").glob("training_log*")] == ["training_log_mpc.csv"]
    assert [path.name for path in Path("out").glob("training*")] == ["training_loss_mpc.png"]


@pytest.mark.slow
def test_a_fresh_models_folder_can_be_driven(cli):
    assert cli(*QUICK, "--teacher", "mpc", "--models-dir", "mine").status == 0
    net = Net.load(Path("mine/mpc/control.npz"))
    assert net.outputs == ("accel",)
    assert net.provenance["d0"] == net.provenance["min_d0"] == MIN_D0
    assert cli("--mode", "run", "--controller", "nn-mpc", "--models-dir", "mine", "--duration", 1).status == 0


@pytest.mark.slow
@pytest.mark.parametrize("teacher, file", [("classic", "control.npz"), ("mpc", "mpc/control.npz")])
def test_hard_cases_are_driven_and_change_the_net(cli, teacher, file):
    Path("hard").mkdir()
    Path("hard/crawl.yaml").write_text("duration: 6\nego: {speed: 3}\nvehicles: [{clearance: 6, speed: 3}]\n")
    frames, nets = [], []
    for more in ((), ("--hard-cases", "hard")):
        outcome = cli(*QUICK, "--teacher", teacher, "--selector", "rule", "--json", *more)
        assert outcome.status == 0
        frames.append(json.loads(outcome.out)["frames"])
        nets.append(Net.load(Path("models") / file))
    assert frames[1] - frames[0] == 2 * 6 / 0.05 / 6  # driven twice, with one frame in six kept
    assert not np.allclose(nets[0].mlp.weights[0], nets[1].mlp.weights[0])


def test_hard_cases_without_a_round_to_drive_them_in_are_refused(cli):
    outcome = cli("--mode", "train", "--rounds", 0, "--hard-cases", shipped("scenario/standard"))
    assert outcome.status == 2
    assert "--rounds 1" in outcome.err
