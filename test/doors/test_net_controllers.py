"""The public Net, and nets, ONNX files and functions as controllers."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from drives import ROOT

import carla_nn_car_following as acc
from carla_nn_car_following.evaluation import runs

QUICK = {"duration": 4, "dt": 0.1, "perception": "truth", "supervisor": False}
FIGURES = ["final_v_ego", "final_clearance", "rms_jerk"]


def figures(controller, **settings):
    return acc.evaluate(controller, **QUICK | settings).runs[FIGURES].to_numpy()


def test_a_net_is_called_changed_and_saved(tmp_path):
    net = acc.Net.load("nn")
    throttle, brake = net(gap=25.0, v_rel=-3.0, speed=16.7)
    assert brake > 0.9 and abs(throttle) < 0.1  # the classic law brakes fully there
    np.testing.assert_allclose(net([[25.0, -3.0, 16.7]] * 2), [[throttle, brake]] * 2)
    frame = pd.DataFrame({"speed": [16.7], "note": ["x"], "v_rel": [-3.0], "gap": [25.0]})
    np.testing.assert_allclose(net(frame), [[throttle, brake]])
    weights = net.weights
    weights[-1] += 1.0  # the bias of the brake
    net.with_weights(weights).save(str(tmp_path / "a.npz"))
    change = acc.Net.load(tmp_path / "a.npz")([25.0, -3.0, 16.7]) - net([25.0, -3.0, 16.7])
    assert len(weights) == 530 and change == pytest.approx([0, net.output_scale[1]])


def test_saving_a_net_keeps_the_one_that_it_replaces(tmp_path):
    for name, overwrite in (("nn-mpc", False), ("nn", False), ("nn", True)):
        acc.Net.load(name).save(tmp_path / "a.npz", overwrite)
    assert {path.name: len(acc.Net.load(path).inputs) for path in tmp_path.iterdir()} == {
        "earlier-1_a.npz": 5,
        "a.npz": 3,
    }


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: net(gap=1, v_rel=0), "takes gap, v_rel, v_ego"),
        (lambda net: net([[1.0]]), "shape"),
        (lambda net: net(pd.DataFrame({"gap": [1], "v_rel": [0], "v": [2]})), "takes gap, v_rel, v_ego"),
        (lambda net: net.load("a.onnx"), "give its path as the controller"),
        (lambda net: net.with_weights([1, 2]), "530 finite weights"),
        (lambda net: net.with_weights(net.weights * np.nan), "530 finite weights"),
        (lambda net: acc.run(controller=ROOT / "models" / "perception.npz"), "not a control net"),
        (lambda net: acc.run(controller="missing.npz"), "no model at missing.npz"),
    ],
)
def test_a_wrong_use_of_a_net_is_named(call, message):
    with pytest.raises(acc.InputError, match=message):
        call(acc.Net.load("nn"))


class Gain:
    def __init__(self, gain):
        self.gain, self.ticks = gain, 0

    def accel(self, now):
        self.ticks += 1
        return self.gain * now.v_rel - 0.01 * self.ticks


class BatchedGain(Gain):
    batched = True


def nets():
    net, rng = acc.Net.load("nn-mpc"), np.random.default_rng(0)
    return [net.with_weights(net.weights + rng.normal(0, 0.01, len(net.weights))) for _ in range(3)]


@pytest.mark.parametrize(
    "make",
    [
        nets,
        lambda: [Gain(gain) for gain in (0.2, 1.0, 2.0)],
        lambda: [BatchedGain(gain) for gain in (0.2, 1.0, 2.0)],
        lambda: [lambda now, gain=gain: gain * now.v_rel for gain in (0.2, 1.0, 2.0)],
    ],
    ids=["nets", "instances", "batched", "functions"],
)
def test_a_list_is_one_batch_and_each_drives_as_it_does_alone(make):
    candidates, scenario = make(), ["emergency", "decelerate"]
    with patch.object(runs, "Episode", wraps=runs.Episode) as episodes:
        together = figures(candidates, scenario=scenario)
    assert episodes.call_count == 1 and len({*together[:, 0]}) == 6
    np.testing.assert_allclose(together, np.vstack([figures(each, scenario=scenario) for each in candidates]))


def test_a_file_drives_as_its_name_does_and_each_of_a_list_gets_its_table(cli, tmp_path):
    for folder in "ab":
        acc.Net.load("nn-mpc").save(tmp_path / folder / "mine.npz")
    flags = "--mode", "eval", "--duration", 1, "--headway", 0.6, "--d0", 8, "--json"
    results = cli(*flags, "--controller", "nn-mpc,a/mine.npz,b/mine.npz").runs
    assert len({(run["sees"], round(run["final_v_ego"], 9)) for run in results}) == 1
    assert {path.name for path in tmp_path.glob("data/*")} == {
        f"eval_{n}.csv" for n in ("nn-mpc", "mine-1", "mine-2")
    }


@pytest.fixture
def onnx_file(tmp_path):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    helper = onnx.helper

    def write(ports, weights, **metadata):
        """A linear map of the input tensors."""
        inputs = [
            helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, shape) for n, shape in ports.items()
        ]
        nodes = [
            helper.make_node("Concat", [*ports], ["x"], axis=-1),
            helper.make_node("MatMul", ["x", "w"], ["y"]),
        ]
        output = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
        constants = [onnx.numpy_helper.from_array(np.float32(weights), "w")]
        graph = helper.make_graph(nodes, "own", inputs, [output], constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
        helper.set_model_props(model, metadata)
        onnx.save(model, tmp_path / "own.onnx")
        return tmp_path / "own.onnx"

    return write


@pytest.mark.parametrize(
    ("ports", "metadata"),
    [
        ({"table": ["N", 3]}, {"inputs": "gap, desired_gap, v_rel"}),
        ({"table": [1, 3]}, {"inputs": '["gap", "desired_gap", "v_rel"]', "outputs": "accel"}),
        ({"gap": ["N", 1], "desired_gap": ["N", 1], "v_rel": ["N", 1]}, {}),
    ],
)
def test_an_onnx_file_drives_as_the_function_that_it_holds(onnx_file, ports, metadata):
    path = onnx_file(ports, [[0.3], [-0.3], [1.4]], **metadata)
    expected = figures(lambda now: 0.3 * (now.gap - now.desired_gap) + 1.4 * now.v_rel, seeds=2)
    np.testing.assert_allclose(figures(path, seeds=2), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("ports", "weights", "metadata", "message"),
    [
        ({"x0": ["N", 2]}, [[1], [1]], {"inputs": "gap,v_rel,speed"}, "has the shape ['N', 2]"),
        ({"x0": ["N", 2]}, [[1], [1]], {}, "names a table's columns"),
        ({"gap": ["N", 1]}, [[1, 2, 3]], {}, "its output has the shape (3, 3)"),
        ({"distance": ["N", 1]}, [[1]], {}, "maps any of gap"),
        ({"gap": ["N", 1]}, [[np.nan]], {}, "must give a finite number"),
    ],
)
def test_a_wrong_onnx_file_is_refused_with_its_cause(cli, onnx_file, ports, weights, metadata, message):
    outcome = cli("--mode", "run", "--controller", onnx_file(ports, weights, **metadata))
    assert outcome.status == 2 and message in outcome.err and "own.onnx" in outcome.err


@pytest.mark.usefixtures("onnx_file")
@pytest.mark.parametrize("name", ["nn", "nn-mpc"])
def test_an_exported_net_drives_as_its_npz_file(tmp_path, name):
    acc.Net.load(name).save(tmp_path / "control_mine.npz")
    acc.export(models_dir=tmp_path, out=tmp_path, selector="rule")
    np.testing.assert_allclose(figures(tmp_path / "control_mine.onnx", headway=3), figures(name, headway=3))
    with pytest.raises(acc.InputError, match="cannot read ONNX"):
        acc.verify(tmp_path / "control_mine.onnx")
