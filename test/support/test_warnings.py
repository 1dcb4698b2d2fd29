import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pieces
import pytest

from carla_nn_car_following.support.errors import InputError
from carla_nn_car_following.support.execution.executor import Executor
from carla_nn_car_following.support.execution.isolation import map_isolated
from carla_nn_car_following.support.execution.journal import Journal
from carla_nn_car_following.support.warnings import ADVICE, collected_warnings, package_log

log = logging.getLogger("carla_nn_car_following.some.module")


def test_each_warning_is_collected_and_printed_once(caplog):
    with collected_warnings() as warnings:
        for name in "bab":
            log.warning("%s is 100%% odd", name)
        assert warnings == caplog.messages == ["b is 100% odd", "a is 100% odd"]
    log.warning("b is 100% odd")
    assert len(warnings) == 2 and len(caplog.messages) == 3


def test_an_inner_block_gets_what_the_outer_one_has_already(caplog):
    with collected_warnings() as outer:
        log.warning("a")
        with collected_warnings() as inner:
            log.warning("b")
            log.warning("a")
        with collected_warnings(pass_on=False) as held_back:
            log.warning("c")
    assert (outer, inner, held_back, caplog.messages) == (["a", "b"], ["b", "a"], ["c"], ["a", "b"])


def test_advice_other_levels_and_other_loggers_are_only_printed(caplog):
    caplog.set_level(logging.INFO)
    with collected_warnings(pass_on=False) as warnings:
        log.warning("advice", extra=ADVICE)
        log.info("progress")
        log.error("error")
        logging.getLogger("other").warning("foreign")
    assert not warnings and caplog.messages == ["advice", "progress", "error", "foreign"]


@pytest.mark.parametrize("silenced", [None, package_log.name])
def test_a_higher_level_stops_the_printing_only(caplog, silenced):
    caplog.set_level(logging.NOTSET, package_log.name)  # the command line sets it
    caplog.set_level(logging.ERROR, silenced)
    caplog.handler.setLevel(logging.NOTSET)
    before = package_log.level, [*package_log.handlers], package_log.propagate
    with pytest.raises(KeyError), collected_warnings() as warnings:
        log.warning("a")
        raise KeyError
    assert warnings == ["a"] and not caplog.messages
    assert (package_log.level, package_log.handlers, package_log.propagate) == before


def test_python_prints_a_warning_where_logging_is_not_set_up(monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(package_log, "handlers", [])
    with collected_warnings():
        log.warning("a")
    assert capsys.readouterr().err == "a\n"


def test_threads_keep_their_warnings_apart():
    together = threading.Barrier(2, timeout=10)

    def work(name):
        with collected_warnings() as warnings:
            together.wait()
            log.warning(name)
            together.wait()
        return warnings

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, "ab")) == [["a"], ["b"]]
    assert package_log.propagate


def test_a_workers_warnings_are_logged_in_the_parent_also_after_an_error(caplog, capfd):
    with Executor(2) as executor, collected_warnings() as warnings:
        list(executor.map(pieces.doubt, [1, 2, 1], ""))
        with pytest.raises(InputError):
            list(executor.map(pieces.doubt, [0, 0], ""))
    assert sorted(warnings) == sorted(caplog.messages) == [f"{n} is 100% doubtful" for n in range(3)]
    assert "doubtful" not in capfd.readouterr().err


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_resumed_job_has_the_warnings_of_its_finished_pieces_but_not_the_journals(tmp_path, jobs):
    def job(jobs):  # its journal stays, as after an interruption
        executor = Executor(jobs, journal=Journal(tmp_path, "job", {}, resume=True))
        with collected_warnings() as warnings:
            assert dict(executor.map(pieces.doubt, [1, 2], "")) == {0: 1, 1: 2}
        return sorted(warnings)

    assert job(jobs) == job(1) == ["1 is 100% doubtful", "2 is 100% doubtful"]
    next(tmp_path.glob("*/*/0.npz")).write_text("damaged")
    assert len(job(1)) == 2


def test_an_isolated_piece_keeps_its_warnings_to_itself(caplog):
    endings = dict(map_isolated(pieces.doubt, [0, 1], 2, 60))
    assert endings[0].printed == "WARNING: 0 is 100% doubtful\n" and endings[1].result == 1
    assert not caplog.messages
