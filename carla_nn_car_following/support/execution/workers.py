"""What a worker does with a piece, and worker processes on this machine."""

from __future__ import annotations

import logging
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from tqdm import tqdm

from ..errors import AccError, InputError
from ..interrupts import Interrupts

# Our matrices are tiny: more threads would only fight the other workers. BLAS reads these as it loads.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerError(AccError):
    """A worker or the scheduler is unreachable or was lost."""

    exit_status = 3


class Workers(Protocol):
    def room(self) -> int:
        """How many more pieces may be submitted now. This bounds the memory of a long job."""

    def submit(self, index: int, piece: bytes) -> None: ...

    def wait(self) -> tuple[int, bytes] | None:
        """A piece's index and outcome, or None after a short wait for one."""

    def close(self) -> None:
        """Drop whatever is unfinished."""


def pack(work: Callable[[Any], Any], item: object) -> bytes:
    """Workers start afresh, and must be able to import a user's class. That rules out a notebook's."""
    try:
        piece = pickle.dumps((work, item))
        if b"__main__" in piece and not hasattr(sys.modules["__main__"], "__file__"):
            raise pickle.PicklingError("it is defined in no file")
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"a class cannot be sent to worker processes: {error}. "
            "Define it at the top level of a .py file, or leave out jobs."
        ) from error
    return piece


def run_piece(piece: bytes) -> bytes:
    """In a worker: the result, or the error with its traceback."""
    try:
        work, item = pickle.loads(piece)
        return pickle.dumps((work(item), None, ""))
    except Exception as error:
        # The type of a stranger's error may not survive the journey.
        sent = error if isinstance(error, (AccError, OSError)) else RuntimeError(repr(error))
        return pickle.dumps((None, sent, traceback.format_exc()))


def unpack(outcome: bytes) -> Any:
    result, error, where = pickle.loads(outcome)
    if error:
        raise error from RuntimeError(f"in a worker:\n{where}")
    return result


class Processes:
    """The standard library's pool, whose workers can be ended at any moment.

    Pieces and outcomes travel as files: the pool would wait for ever for the rest of a long message.
    """

    def __init__(self, jobs: int) -> None:
        self._jobs, self._folder = jobs, TemporaryDirectory(prefix="carla-acc-")
        # Not forked: a fork would inherit the BLAS threads' settings, and Windows has none.
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(jobs, context, _prepare_worker, (self._folder.name,))
        self._running: dict[Future[None], int] = {}
        self._processes: set[BaseProcess] = set()

    def room(self) -> int:
        return self._jobs - len(self._running)

    def submit(self, index: int, piece: bytes) -> None:
        self._file(index).write_bytes(piece)
        others = multiprocessing.active_children()
        with _environment(ONE_THREAD), _interrupts_held_back():
            try:
                self._running[self._pool.submit(_run_file, self._file(index))] = index
            except BrokenExecutor as error:
                raise self._loss() from error
            self._processes |= {*multiprocessing.active_children()} - {*others}

    def wait(self, timeout: float = 1.0) -> tuple[int, bytes] | None:
        for future in wait(self._running, timeout, FIRST_COMPLETED).done:
            if isinstance(future.exception(), BrokenExecutor):
                raise self._loss()
            future.result()
            index = self._running.pop(future)
            outcome = self._file(index).read_bytes()
            self._file(index).unlink()
            return index, outcome
        if not all(process.is_alive() for process in self._processes):  # the pool can miss its newest one
            raise self._loss()
        return None

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        self._pool.shutdown()
        self._folder.cleanup()

    def _file(self, index: int) -> Path:
        return Path(self._folder.name, str(index))

    def _loss(self) -> WorkerError:
        time.sleep(0.2)  # for the exit status to arrive; the pool ends the other workers with SIGTERM
        lost = min(self._processes, key=lambda each: each.exitcode in (None, -signal.SIGTERM), default=None)
        how = f"{lost.pid} ended with status {lost.exitcode}" if lost else "ended as it started"
        return WorkerError(f"worker process {how}. If it ran out of memory, give fewer --jobs.")


def _prepare_worker(folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches us too, but the parent acts on it
    threading.Thread(target=_end_with_parent, args=(folder,), daemon=True).start()
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leak
    logging.basicConfig(format="%(levelname)s: %(message)s")
    sys.stdout = sys.stderr  # what a user's controller prints must stay out of the --json document


def _run_file(file: Path) -> None:
    file.write_bytes(run_piece(file.read_bytes()))


def _end_with_parent(folder: str) -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _interrupts_held_back() -> Iterator[None]:
    """Ctrl-C must neither cut a child's start in half nor break into its imports."""
    with ExitStack() as stack:
        interrupts = Interrupts()
        stack.callback(interrupts.release)
        stack.enter_context(interrupts.held())
        if sys.platform != "win32":  # the child inherits the mask
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield
