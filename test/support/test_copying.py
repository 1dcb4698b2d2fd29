import gc
import queue
import re
import tempfile
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import carla_nn_car_following as acc
from carla_nn_car_following.support.errors import InputError
from carla_nn_car_following.support.execution.executor import Executor
from carla_nn_car_following.support.execution.journal import Journal
from carla_nn_car_following.support.execution.workers import pack
from carla_nn_car_following.support.user_code import independent_copy

QUICK = {"duration": 1, "scenario": "constant"}


class Holder:
    def __init__(self, resource):
        self.parts = {"helper": SimpleNamespace(resources=(resource, []), weights=np.zeros(2))}
        self.step, self.law, self.pattern = self.accel, lambda gap: gap, re.compile("a")

    def accel(self, now):
        helper = self.parts["helper"]
        resource, times = helper.resources
        times.append(now.t)
        assert len(times) == round(now.t / now.dt) + 1, "another car has this list too"
        return float(resource.run(None, {"x": np.zeros(1, np.float32)})[0][0])


@pytest.fixture
def session():
    runtime, onnx = pytest.importorskip("onnxruntime"), pytest.importorskip("onnx")
    text = '<ir_version: 8, opset_import: ["" : 13]> net (float[1] x) => (float[1] y) { y = Neg(x) }'
    return runtime.InferenceSession(onnx.parser.parse_model(text).SerializeToString())


@pytest.mark.parametrize(
    "make", [threading.Lock, threading.Event, queue.Queue, tempfile.TemporaryFile, lambda: np]
)
def test_state_is_copied_and_a_resource_is_shared(make):
    original = Holder(resource := make())
    copied = independent_copy(original)
    helper = copied.parts["helper"]
    helper.resources[1].append(1)
    helper.weights += 1
    assert helper.resources[0] is resource and copied.step.__self__ is copied
    assert original.parts["helper"].resources[1] == [] and not original.parts["helper"].weights.any()
    getattr(resource, "close", int)()


def test_a_copy_does_not_close_a_shared_file():
    with tempfile.NamedTemporaryFile() as file:
        independent_copy(Holder(file))
        gc.collect()
        file.write(b"still open")


def test_state_that_cannot_be_copied_is_never_shared():
    class Sealed:
        def __reduce__(self):
            raise TypeError("cannot be copied")

    for instance in Sealed(), Holder(number for number in range(3)):
        with pytest.raises(TypeError, match="cannot"):
            independent_copy(instance)


def test_an_instance_with_a_session_is_evaluated(session, tmp_path):
    instance = Holder(session)
    assert len(acc.run(controller=instance, **QUICK).to_frame()) > 1
    found = acc.evaluate(controller=instance, seeds=3, out=tmp_path, report=tmp_path / "page.html", **QUICK)
    assert len(found.runs) == 3 and (tmp_path / "page.html").is_file()


def test_what_workers_cannot_receive_is_named():
    with pytest.raises(InputError, match=r"cannot pickle '_thread\.lock' object\. Give its class"):
        pack(repr, SimpleNamespace(lock=threading.Lock()))


def test_an_instance_that_cannot_be_pickled_runs_with_a_journal_but_is_not_resumed(tmp_path):
    def job(resume):
        return list(Executor(journal=Journal(tmp_path, "job", {}, resume)).map(bool, [Holder(None)], ""))

    assert job(resume=False) == [(0, True)]
    with pytest.raises(InputError, match="cannot be pickled"):
        job(resume=True)
