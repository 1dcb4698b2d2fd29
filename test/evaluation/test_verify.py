import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.car.vehicle import VEHICLES, Vehicle
from carla_nn_car_following.cli.main import main
from carla_nn_car_following.config import Params
from carla_nn_car_following.control.laws.nets import NetLaw
from carla_nn_car_following.evaluation.prover import (
    PROPERTIES,
    Claim,
    enclose_net,
    enclose_tanh,
    prove,
    speed_sensitivity,
)
from carla_nn_car_following.nets.folder import PEDAL_OUTPUTS, load_control
from carla_nn_car_following.nets.mlp import MLP
from carla_nn_car_following.nets.net import Net
from carla_nn_car_following.signals import Goal, Lead, Situation
from carla_nn_car_following.support.files import shipped

BRAKES, HOLDS_BACK, CATCHES_UP = PROPERTIES
LOW, HIGH = np.array([[0, -50, 0, -9, -9, 0.8], [220, 25, 52, 4, 4, 2.5]])
seeds = st.integers(0, 10_000)


def net_of(mlp, outputs=("accel",), skip=None):
    n, zero = len(mlp.weights[0]), np.zeros(len(outputs))
    low, high = LOW[:n], HIGH[:n]
    skip = np.zeros((n, len(outputs))) if skip is None else skip
    scaling = (low + high) / 2, (high - low) / 2, zero, zero + 1
    return Net(
        mlp,
        ("gap", "v_rel", "v_ego", "a_lead", "a_ego", "headway")[:n],
        outputs,
        low,
        high,
        zero,
        zero,
        *scaling,
        skip,
        {"d0": 5, "headway": 1.2},
    )


def random_net(rng):
    inputs, outputs = rng.choice([3, 6]), [("accel",), PEDAL_OUTPUTS][rng.integers(2)]
    mlp = MLP.random([inputs, *rng.integers(2, 12, rng.integers(1, 4)), len(outputs)], rng)
    mlp = MLP([3 * w for w in mlp.weights], [rng.normal(size=b.shape) for b in mlp.biases])
    net = net_of(mlp, outputs, rng.normal(0, 0.01, (inputs, len(outputs))))
    return replace(
        net, output_mean=rng.normal(size=len(outputs)), output_scale=rng.uniform(0.2, 2, len(outputs))
    )


def linear_net(per_gap, per_v_rel, per_v_ego, constant):
    silent = MLP([np.zeros((3, 1)), np.zeros((1, 1))], [np.zeros(1), np.array([constant])])
    return net_of(silent, skip=np.array([[per_gap], [per_v_rel], [per_v_ego]]))


def random_boxes(rng, low, high, boxes=30, points=200):
    """Large and tiny boxes, and in each, points inside, on faces and at corners."""
    radius = (high - low) / 2 * rng.random((boxes, len(low))) * 10 ** rng.uniform(-3, 0, (boxes, 1))
    centre = low + radius + (high - low - 2 * radius) * np.clip(rng.uniform(-0.3, 1.3, radius.shape), 0, 1)
    return centre, radius, np.clip(rng.uniform(-1.5, 1.5, (points, *radius.shape)), -1, 1)


@given(st.floats(-30, 30), st.floats(0, 40))
def test_tanh_lies_in_its_band_and_touches_it(low, width):
    x = np.linspace(low, low + width, 4001)
    slope, offset, slack = enclose_tanh(x[:1], x[-1:])
    farthest = np.abs(np.tanh(x) - slope * x - offset).max()
    assert slack - 1e-4 <= farthest <= slack + 1e-12


@given(seeds)
def test_no_sampled_output_leaves_the_band(seed):
    rng = np.random.default_rng(seed)
    net = random_net(rng)
    mix = rng.normal(size=len(net.outputs))
    centre, radius, u = random_boxes(rng, net.low, net.high)
    band, _ = enclose_net(net, mix, centre, radius)
    error = net(centre + radius * u) @ mix - band.middle - (band.slopes * u).sum(axis=2)
    assert (np.abs(error) <= band.slack + 1e-9).all()


@given(seeds, st.sampled_from(PROPERTIES), st.sampled_from(list(VEHICLES)))
def test_no_sampled_state_is_worse_than_its_bound(seed, wanted, vehicle):
    rng = np.random.default_rng(seed)
    claim = Claim(random_net(rng), wanted, Params(vehicle=vehicle, d0=7.0, headway=2.0))
    centre, radius, u = random_boxes(rng, claim.low, claim.high, boxes=100)
    x = (centre + radius * u).reshape(-1, centre.shape[1])
    margins = wanted.side * (claim.acceleration(x) - wanted.threshold)
    margins[wanted.condition(claim.state(x)) > 0] = np.inf
    assert (margins.reshape(u.shape[:2]) >= claim.bound(centre, radius)[0]).all()


@given(seeds)
def test_the_speed_sensitivity_holds_for_any_vehicle(seed):
    rng = np.random.default_rng(seed)
    spans = {
        "drive": 8,
        "boost": 20,
        "drag": 8,
        "drag_speed": 20,
        "drag_relief": 20,
        "power": 120,
        "aero": 0.01,
    }
    made_up = Vehicle(**{name: top * rng.uniform(0.04, 1) ** 2 for name, top in spans.items()})
    pedal, slow = np.minimum(rng.uniform(-1, 1.5, 5000), 1), np.maximum(rng.uniform(-5, 60, 5000), 0)
    fast = slow + 10 ** rng.uniform(-3, 1, 5000)
    for vehicle in (made_up, *VEHICLES.values()):
        change = vehicle.acceleration(pedal, fast) - vehicle.acceleration(pedal, slow)
        assert (np.abs(change) <= speed_sensitivity(vehicle, slow, fast) * (fast - slow) + 1e-12).all()
        assert (vehicle.acceleration(pedal - 0.01, slow) <= vehicle.acceleration(pedal, slow)).all()


@pytest.mark.parametrize(
    ("wanted", "gains", "critical", "harmful"),
    [
        (BRAKES, (0.2, 1.0, -0.24), -2 - (0.2 * (4.25 + 7.5) - 5), +1),  # worst at rest, closing at 5 m/s
        (HOLDS_BACK, (0.2, 1.0, -0.24), 0.5, +1),  # 0.2 * (gap - 1.2 v) is 0 at 5 m inside
        (CATCHES_UP, (0.2, 1.0, -0.24), -0.2 * 15, -1),
    ],
)
def test_a_linear_law_is_decided_where_algebra_says(wanted, gains, critical, harmful):
    assert prove(linear_net(*gains, critical - harmful * 0.001), wanted, Params()).status == "proved"
    assert prove(linear_net(*gains, critical + harmful * 0.001), wanted, Params()).status == "refuted"


def test_a_shorter_desired_gap_is_part_of_the_proof():
    net = linear_net(0.2, 1.0, -0.24, 0.6)  # brakes with 0.05 m/s² to spare
    assert prove(net, BRAKES, Params(d0=4.8)).status == "proved"
    assert prove(net, BRAKES, Params(d0=4.7)).status == "refuted"


def test_a_flaw_too_narrow_for_sampling_is_found():
    """Six steep neurons enclose a box of 4 cm by 4 cm/s by 4 cm/s, in which the net speeds up."""
    flaw, scale = np.array([20.0, -17.0, 31.0]), (HIGH - LOW)[:3] / 2
    first = np.hstack([np.diag(scale), -np.diag(scale)]) * 200
    biases = 4 - (flaw - (HIGH + LOW)[:3] / 2) / scale @ first
    net = net_of(
        MLP([first, np.full((6, 1), 5.0), np.full((1, 1), 3.0)], [biases, np.array([-25.0]), np.zeros(1)])
    )
    assert net(np.random.default_rng(0).uniform(LOW[:3], HIGH[:3], (200_000, 3))).max() < -2
    verdict = prove(net, BRAKES, Params())
    assert verdict.status == "refuted"
    assert list(verdict.counterexample.values()) == pytest.approx(flaw, abs=0.03)


def test_too_few_boxes_leave_a_share_undecided():
    net = load_control(shipped("models"))
    needed = prove(net, HOLDS_BACK, Params()).boxes
    little, more = (prove(net, HOLDS_BACK, Params(), boxes) for boxes in (1, needed - 1))
    assert little.status == more.status == "undecided"
    assert 0 < more.share_left < little.share_left == 1


def test_nothing_is_proved_of_states_that_the_net_never_met():
    net = linear_net(0, 0, 0, -5.0)
    assert prove(net, BRAKES, Params()).status == "proved"
    for narrow in ([0, -4, 0], [100, -50, 0]):  # never closing fast; never near
        assert prove(replace(net, low=np.array(narrow)), BRAKES, Params()).status == "undecided"


def test_the_shipped_nets_are_proved(capsys):
    assert main(["--mode", "verify", "--models-dir", str(shipped("models")), "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    nets = sum((shipped("models") / name).exists() for name in ("control.npz", "mpc/control.npz"))
    assert [each["status"] for each in document["properties"]] == ["proved"] * 3 * nets
    assert "not the radar" in document["scope"]


def test_a_damaged_net_is_refuted_by_a_state_in_which_the_car_really_fails(tmp_path, capsys):
    net = load_control(shipped("models"))
    net.mlp.weights[0][1] *= -1  # closing reads as opening
    net.save(tmp_path / "control.npz")
    assert main(["--mode", "verify", "--models-dir", str(tmp_path), "--json"]) == 1
    brakes = json.loads(capsys.readouterr().out)["properties"][0]
    assert brakes["status"] == "refuted"
    gap, v_rel, speed = np.array([list(brakes["counterexample"].values())]).T
    assert v_rel <= -5 and (gap - 4.25) / -v_rel <= 1.5
    lead, goal = Lead(gap >= 0, gap, v_rel, 0 * gap), Goal(speed + 99, 0 * gap + 1.2, 5.0)
    accel = Vehicle().acceleration(NetLaw(net).propose(Situation(lead, speed, 0 * gap, goal, {})), speed)
    assert accel[0] == pytest.approx(brakes["acceleration"]) and accel > -2


def test_a_law_without_a_net_is_refused(capsys):
    assert main(["--mode", "verify", "--controller", "classic"]) == 2
    assert "no control net" in capsys.readouterr().err
