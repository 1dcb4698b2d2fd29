"""The net as the loop runs it, compiled or not, against `Model` itself."""

import numpy as np
import pytest
from drives import ROOT

from carla_nn_car_following.nets.model import Model
from carla_nn_car_following.nets.running import RunningNet


def drawn_inputs(model, count):
    """A third of them lie outside the trained range."""
    shares = np.random.default_rng(3).uniform(-0.25, 1.25, (count, len(model.inputs)))
    return model.low + shares * (model.high - model.low)


def by_name(model, x):
    return dict(zip(model.inputs, x.T, strict=True))


@pytest.mark.parametrize("gain", [1, 30], ids=["as trained", "saturated"])
@pytest.mark.parametrize("name", ["perception", "control", "selector", "mpc/control"])
def test_it_gives_the_models_outputs_and_excess(either_path, name, gain):
    model = Model.load(ROOT / "models" / f"{name}.npz")
    model.mlp.weights[0] *= gain
    x = drawn_inputs(model, 150)
    x[3, 0], x[70, 1] = np.nan, np.inf
    expected = np.vstack([model(x).T, model.excess(x)])
    np.testing.assert_allclose(RunningNet(model)(by_name(model, x)), expected, rtol=1e-11, atol=1e-11)


def test_columns_that_are_not_wanted_are_zero_and_change_no_others(either_path):
    model = Model.load(ROOT / "models/control.npz")
    net, values, wanted = RunningNet(model), by_name(model, drawn_inputs(model, 9)), np.arange(9) % 3 == 1
    np.testing.assert_allclose(net(values, wanted), net(values) * wanted, atol=1e-12)
    assert not net(values, np.zeros(9, dtype=bool)).any()
