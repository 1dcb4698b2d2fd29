"""Fitting a net to real followers in closed loop."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from drives import write_follower
from hypothesis import given
from hypothesis import strategies as st

import carla_nn_car_following as acc
from carla_nn_car_following.car.vehicle import VEHICLES
from carla_nn_car_following.config import Params
from carla_nn_car_following.nets.mlp import MLP
from carla_nn_car_following.scenario.model import RealFollower, SpeedProfile
from carla_nn_car_following.scenario.replayed import Pair, read_pairs
from carla_nn_car_following.training.closed_loop import INPUT_WEIGHTS, Drives, Rollout
from carla_nn_car_following.training.made_up_drives import MadeUpDrives
from carla_nn_car_following.training.real_followers import held_out_pairs


def pair(lead_speeds, clearance, seconds=8.0, recording=""):
    t = np.linspace(0, seconds, len(lead_speeds))
    speed = np.array(lead_speeds, dtype=float)
    follower = RealFollower("a", t, speed + 1, np.full(len(t), float(clearance)))
    return Pair("a", recording, "human", SpeedProfile(t, speed), follower)


def linear_law_with_a_random_net(inputs, net_share):
    """0.4 (gap - 7 - 1.2 speed) + v_rel, and a net on top."""
    n, gains = len(inputs), {"gap": 0.4, "v_rel": 1.0, "speed": -0.48}
    mlp = MLP.random([n, 5, 4, 1], np.random.default_rng(0))
    skip, one = np.array([[gains.get(name, 0.0)] for name in inputs]), np.ones(1)
    ranges = np.full(n, -30.0), np.full(n, 45.0), -one, one
    scaling = np.full(n, 2.0), np.full(n, 8.0), -2.8 * one, net_share * one
    return acc.Net(
        mlp,
        inputs,
        ("accel",),
        *ranges,
        *scaling,
        skip,
        {"d0": 5, "headway": 1.2, "jerk_limited": False, "real_followers": 1},
    )


@pytest.mark.parametrize("vehicle", VEHICLES.values(), ids=list(VEHICLES))
def test_the_gradient_through_a_drive_agrees_with_finite_differences(vehicle):
    """One drive stops, one collides, one is beyond the net's range, and one ends early."""
    pairs = [pair([4, 0, 0, 0, 3], 4), pair([14, 0, 0, 0, 0], 1), pair([9, 12, 9], 70), pair([8, 6], 15, 3.0)]
    drives = replace(Drives.of(pairs, [0.0] * 4, 8.0), weights=np.array([1, 1, 0.3, 1]))
    drives = drives.started_nearer(np.array([1, 0.5, 1, 1]))
    net = linear_law_with_a_random_net(tuple(INPUT_WEIGHTS), 1.0)
    rollout = Rollout(net, drives, vehicle)
    assert rollout.collisions and (rollout.speed[:, 0] == 0).any()

    def loss(weights):
        changed = net.with_weights(weights)
        return Rollout(changed, drives, vehicle).loss + changed.mlp.penalty(0.01)

    gradients = rollout.gradients(0.01)
    gradient = MLP(gradients[:3], gradients[3:]).vector
    for direction in np.random.default_rng(1).normal(size=(6, len(gradient))):
        step = 1e-7 * direction
        slope = (loss(net.weights + step) - loss(net.weights - step)) / 2e-7
        assert gradient @ direction == pytest.approx(slope, rel=1e-5)


def test_the_drive_of_the_fit_is_that_of_the_simulator(tmp_path):
    path = write_follower(tmp_path / "a.csv", time_gap=2.0, seconds=20)
    net = linear_law_with_a_random_net(("gap", "v_rel", "speed", "lead_accel", "accel"), 0.5)
    drives = Drives.of(read_pairs(str(path), Params(), [], {}), [0.0], 20.0)
    (simulated,) = acc.evaluate(net, suite="followers", lead_trace=path).runs["spacing_rmse"]
    assert simulated > 3
    assert Rollout(net, drives, VEHICLES["sedan"]).spacing_rmse[0] == pytest.approx(simulated, rel=0.02)


@given(st.integers(0, 1000))
def test_a_made_up_follower_keeps_the_real_ones_spacing_and_never_collides(seed):
    t, speed = np.arange(4.0), np.array([0.0, 10.0, np.nan, 20.0])
    real = Pair("a", "", "human", SpeedProfile(t, speed), RealFollower("a", t, speed, 3 + 1.7 * speed))
    (made_up,) = MadeUpDrives([real], 60.0, np.random.default_rng(seed)).pairs(1)
    follower, steady = (
        made_up.follower,
        np.convolve(np.diff(made_up.lead.speed) == 0, np.ones(18))[:600] == 18,
    )
    assert follower.clearance.min() > 2.9
    np.testing.assert_allclose(
        follower.clearance[1:][steady], 3 + 1.7 * follower.speed[1:][steady], atol=0.01
    )


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(2, 60)), min_size=1, max_size=12))
def test_no_recording_and_no_copy_of_one_is_on_both_sides(files):
    pairs = []
    for number, (content, seconds) in enumerate(files):
        first = pair([5, 5], 10 + content, seconds, recording=str(number))
        pairs += [first, replace(first, name="the car behind it")]
    held_out = held_out_pairs(pairs, np.random.default_rng(0))
    held, rest = (
        {each.follower.clearance[0] for each in pairs if (each in held_out) == side} for side in (True, False)
    )
    assert rest and not held & rest
    assert bool(held) == (len(held | rest) > 1)


@pytest.mark.slow
def test_a_net_learns_the_time_gap_of_its_followers_and_keeps_it_on_another_drive(cli, tmp_path):
    for period in (14, 20, 30):
        write_follower(tmp_path / "my drives" / f"{period}.csv", 2.0, 20, period)
    trained = cli("--mode", "train", "--teacher", "my drives/", "--epochs", 10, "--json")
    report = json.loads(trained.out)
    assert len(report["held_out"]) == 1 and "epoch 5 of 10" in trained.err
    assert [path.name for path in Path("models").iterdir()] == ["control_my-drives.npz"]
    other = write_follower(tmp_path / "other.csv", 2.0, 20, 17)
    runs = acc.evaluate([report["path"], "classic"], suite="followers", lead_trace=other).runs
    assert list(runs["sees"]) == ["ground truth"] * 2
    assert runs["spacing_rmse"][0] < 0.5 < 5 < runs["spacing_rmse"][1]
    stop = {
        "ego": {"speed": 12},
        "vehicles": [{"clearance": 26, "speed": 12, "events": [{"at": 1, "speed": 0, "rate": 2}]}],
    }
    assert acc.run(stop, report["path"], vehicle="sedan", duration=15).metrics[
        "passed"
    ]  # no recording has a stop


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--inputs", "gap,set_speed"), "cannot learn from the input set_speed"),
        (("--follower", "BMW"), "no follower has 'BMW'"),
        (("--hard-cases", "cutin"), "only from their recordings"),
        ((), "too short"),
    ],
)
def test_what_cannot_be_learnt_from_a_recording_is_refused(cli, tmp_path, flags, message):
    outcome = cli("--mode", "train", "--teacher", write_follower(tmp_path / "a.csv", seconds=2), *flags)
    assert outcome.status == 2 and message in outcome.err
    assert not list(tmp_path.rglob("*.npz"))
