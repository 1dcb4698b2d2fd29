import multiprocessing
import os
import sys
from types import ModuleType

import pieces
import pytest

from carla_nn_car_following.support.errors import InputError
from carla_nn_car_following.support.execution.executor import Executor


class Counted(list):
    reads = 0

    def __getitem__(self, index):
        self.reads += 1
        return super().__getitem__(index)


def test_few_pieces_are_in_flight_and_each_finishes_once():
    items, finished = Counted(range(50)), []
    for pair in Executor(2).map(pieces.square, items, ""):
        finished.append(pair)
        assert items.reads <= len(finished) + 2
    assert sorted(finished) == [(n, n * n) for n in range(50)]
    assert not multiprocessing.active_children()


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_workers_serve_every_map_with_blas_on_one_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with Executor(2) as executor:
        threads = dict(found for _ in range(2) for _, found in executor.map(pieces.threads, range(4), ""))
        assert threads.keys() <= {process.pid for process in multiprocessing.active_children()}
    assert set(threads.values()) == {2}  # the work, and the watch on the parent
    assert os.environ["OPENBLAS_NUM_THREADS"] == "2"
    assert not multiprocessing.active_children()


def test_errors_cross_from_a_worker_and_leave_the_executor_usable():
    with Executor(2) as executor:
        with pytest.raises(InputError, match="piece 7 is wrong"):
            list(executor.map(pieces.refuse, [7, 7], ""))
        with pytest.raises(RuntimeError, match="ZeroDivisionError") as caught:
            list(executor.map(pieces.divide, [1, 0, 2], ""))
        assert "in divide" in str(caught.value.__cause__)
        assert dict(executor.map(pieces.square, [3, 4], "")) == {0: 9, 1: 16}


def test_a_source_that_mentions_the_main_module_reaches_a_worker(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))  # as in a notebook
    source = b'if __name__ == "__main__": pass'
    assert dict(Executor(2).map(bytes, [source, source], "")) == {0: source, 1: source}


def test_the_class_of_a_notebook_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
    exec("class Mine: ...", vars(notebook))
    with pytest.raises(InputError, match=r"cannot import Mine from __main__\. Define it at the top level"):
        list(Executor(2).map(repr, [notebook.Mine, notebook.Mine()], ""))


def test_leaving_a_map_early_ends_the_piece_under_way(tmp_path):
    results = Executor(2).map(pieces.gated, [(str(tmp_path), 3, False), (str(tmp_path), 4, True)], "")
    assert next(results) == (0, 9)
    results.close()
    assert not multiprocessing.active_children()


def test_files_that_the_work_leaves_open_are_saved(tmp_path):
    list(Executor(2).map(pieces.write_log, [(tmp_path, number) for number in range(2)], ""))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["written"] * 2


UNFINISHED = """
import pieces
from carla_nn_car_following.support.execution.executor import Executor
results = Executor(2).map(pieces.gated, [(".", 3, False), (".", 4, True)], "")
print(next(results))
"""


def test_a_program_can_exit_in_the_middle_of_a_map(launch):
    assert launch("-c", UNFINISHED).communicate(timeout=60) == ("(0, 9)\n", "")
