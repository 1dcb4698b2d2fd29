from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from carla_nn_car_following.config import Params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.support.errors import InputError
from carla_nn_car_following.support.execution.executor import Executor
from carla_nn_car_following.support.execution.journal import Journal, fingerprint, load_result, save_result
from carla_nn_car_following.support.files import write_npz
from carla_nn_car_following.training.dataset import Dataset

calls = []


def scaled(number, by):
    calls.append(number * by)
    return number * by


def job(folder, resume, stop_after=None, factors=(1, 10), seed=0):
    """Two maps of four pieces."""
    calls.clear()
    results = []
    with Journal(folder, "job", {"seed": seed}, resume) as journal:
        executor = Executor(journal=journal)
        for by in factors:
            for _, result in executor.map(partial(scaled, by=by), [1, 2, 3, 4], ""):
                results.append(result)
                if len(results) == stop_after:
                    raise KeyboardInterrupt
    return sorted(results)


def interrupted(folder, after, resume=False, **changes):
    with pytest.raises(KeyboardInterrupt):
        job(folder, resume, after, **changes)


ALL = [1, 2, 3, 4, 10, 20, 30, 40]


@pytest.mark.parametrize("after", range(1, 9))
def test_resuming_repeats_nothing_and_loses_nothing(tmp_path, after):
    interrupted(tmp_path, after)
    assert job(tmp_path, resume=True) == ALL
    assert calls == ALL[after:]
    assert not list(tmp_path.iterdir())


def test_forgetting_resume_or_running_another_job_costs_nothing(tmp_path):
    interrupted(tmp_path, 6)
    interrupted(tmp_path, 1)
    assert calls == [1]
    assert job(tmp_path, resume=False, seed=1) == ALL
    assert job(tmp_path, resume=True) == ALL
    assert calls == [30, 40]


def test_a_change_is_refused_and_the_journal_survives(tmp_path):
    interrupted(tmp_path, 6)
    with pytest.raises(InputError, match="had seed 0, not 1"):
        job(tmp_path, resume=True, seed=1)
    with pytest.raises(InputError, match="has changed"):
        job(tmp_path, resume=True, factors=(1, 11))
    assert job(tmp_path, resume=True) == ALL
    assert calls == [30, 40]


def test_a_job_begun_again_after_a_change_can_be_resumed(tmp_path):
    interrupted(tmp_path, 6)
    interrupted(tmp_path, 2, factors=(2, 100))
    assert job(tmp_path, resume=True, factors=(2, 100)) == [2, 4, 6, 8, 100, 200, 300, 400]
    assert calls == [6, 8, 100, 200, 300, 400]


def test_a_damaged_piece_is_run_again(tmp_path):
    interrupted(tmp_path, 8)
    (file,) = tmp_path.glob("*/2-*/1.npz")
    file.write_bytes(file.read_bytes()[:100])
    assert job(tmp_path, resume=True) == ALL
    assert calls == [20]


def test_a_journal_that_cannot_be_written_warns_once_and_stops_nothing(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert job(tmp_path / "file", resume=False) == ALL
    assert caplog.text.count("cannot write") == 1


leaves = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    st.floats(width=32).map(np.float32),
    st.floats().map(np.float64),
    arrays(st.sampled_from(["f8", "f4", "i2", "?"]), array_shapes(min_dims=0, min_side=0)).map(np.transpose),
)
trees = st.recursive(
    leaves,
    lambda each: st.lists(each) | st.tuples(each, each) | st.dictionaries(st.text() | st.integers(), each),
    max_leaves=12,
)


@given(trees)
def test_a_result_reads_back_exactly(tmp_path, tree):
    result = Dataset({"t": np.arange(3.0)}, {"tree": tree}, ["a"])
    save_result(tmp_path / "0.npz", result)
    with np.printoptions(floatmode="unique"):
        assert repr(load_result(tmp_path / "0.npz")) == repr(result)


def test_only_our_own_records_are_built(tmp_path):
    no_fields = ["dict", ["list"], ["list"]]
    tree = ["record", "carla_nn_car_following.support.execution.journal", "Path", no_fields]
    write_npz(tmp_path / "0.npz", "journal entry", {"data": np.zeros(0, np.uint8)}, {"result": tree})
    with pytest.raises(InputError, match="not one of our records"):
        load_result(tmp_path / "0.npz")


def test_a_fingerprint_follows_weights_and_the_vehicle_file(tmp_path):
    (vehicle := tmp_path / "car.yaml").write_text("grip: 8")
    params = replace(Params(), vehicle=str(vehicle))
    controller = load_controller("nn", params)
    before = fingerprint([controller, params])
    assert fingerprint([load_controller("nn", params), replace(params)]) == before
    vehicle.write_text("grip: 7")
    other_car = fingerprint([controller, params])
    controller.perception_setup.net.mlp.weights[1][3, 3] += 1e-12
    assert len({before, other_car, fingerprint([controller, params])}) == 3
