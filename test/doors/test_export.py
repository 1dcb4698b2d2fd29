import json
import sys
from pathlib import Path

import numpy as np
import pytest

from carla_nn_car_following.config import load_params
from carla_nn_car_following.nets.folder import load_control
from carla_nn_car_following.nn_controller import NNController
from carla_nn_car_following.perception.selector import load_selector

onnxruntime = pytest.importorskip("onnxruntime", reason="needs the onnx extra")


def answer(name, inputs):
    return onnxruntime.InferenceSession(f"out/{name}.onnx").run(["outputs"], {"inputs": inputs})[0]


def test_the_two_files_in_a_row_are_the_cascade_even_far_outside_the_trained_range(cli):
    assert cli("--mode", "export").status == 0
    nn = NNController.load()
    x = np.random.default_rng(1).uniform(-1, 2, (2000, 6)) * [150, 0.5, 30, 150, 60, 40]
    features = dict(zip(nn.perception.inputs, x.T, strict=True))
    lead = answer("perception", x)
    pedals = answer("control", np.column_stack([lead, features["v_ego"]]))
    assert pytest.approx(np.array(nn.estimate(features, features["v_ego"])), abs=1e-5) == lead.T
    assert pytest.approx(np.array(nn.labels(features, features["v_ego"])), abs=1e-5) == pedals.T
    assert (pedals > 0).any(axis=0).all() and not pedals.all(axis=1).any()


def test_the_mpc_net_is_exported_and_names_its_inputs(cli):
    assert cli("--mode", "export").status == 0
    net = load_control("models", "mpc/control.npz")
    described = onnxruntime.InferenceSession("out/mpc_control.onnx").get_modelmeta().custom_metadata_map
    assert tuple(json.loads(described["inputs"])) == net.inputs
    x = np.random.default_rng(2).uniform(net.low - 1, net.high + 1, (200, len(net.inputs)))
    assert answer("mpc_control", x) == pytest.approx(net(x), abs=1e-5)


def test_without_the_extra_it_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    outcome = cli("--mode", "export")
    assert outcome.status == 2 and "[onnx]" in outcome.err and not list(Path().glob("out/*"))


def test_the_selector_is_exported_too(cli):
    assert cli("--mode", "export").status == 0
    net = load_selector(load_params())
    described = onnxruntime.InferenceSession("out/selector.onnx").get_modelmeta().custom_metadata_map
    assert (tuple(json.loads(described["inputs"])), described["outputs"]) == (net.inputs, '["log_odds"]')
    x = np.random.default_rng(3).uniform(net.low - 1, net.high + 1, (200, len(net.inputs)))
    assert answer("selector", x) == pytest.approx(net(x), abs=1e-5) and np.ptp(net(x)) > 1
