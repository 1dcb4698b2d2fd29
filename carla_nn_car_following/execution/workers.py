"""What a worker does with a piece, and worker processes on this machine."""

from __future__ import annotations

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from multiprocessing.connection import wait
from typing import Any, Protocol

from ..errors import AccError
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
    return pickle.dumps((work, item))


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
    """One pipe for each process. Unlike concurrent.futures, it can end a piece that is under way."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._processes: dict[Any, multiprocessing.process.BaseProcess] = {}  # by our end of its pipe
        self._busy: dict[Any, int] = {}
        self._unsent: list[tuple[Any, bytes]] = []

    def room(self) -> int:
        return self._jobs - len(self._busy)

    def submit(self, index: int, piece: bytes) -> None:
        pipe = next((pipe for pipe in self._processes if pipe not in self._busy), None)
        if pipe is None:  # sending would wait for it to start, and the others can start meanwhile
            self._unsent.append((pipe := self._start(), piece))
        else:
            with self._reporting_loss(pipe):
                pipe.send_bytes(piece)
        self._busy[pipe] = index

    def wait(self) -> tuple[int, bytes] | None:
        while self._unsent:
            pipe, piece = self._unsent.pop(0)
            with self._reporting_loss(pipe):
                pipe.send_bytes(piece)
        ready: list[Any] = wait(list(self._busy), timeout=1.0)
        if not ready:
            return None
        with self._reporting_loss(ready[0]):
            return self._busy.pop(ready[0]), ready[0].recv_bytes()

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
        for pipe, process in self._processes.items():
            process.join()
            pipe.close()

    def _start(self) -> Any:
        # Not forked: a fork would inherit the BLAS threads' settings, and Windows has none.
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        with _environment(ONE_THREAD), _interrupts_held_back(), theirs:
            process.start()
            self._processes[ours] = process
        return ours

    @contextmanager
    def _reporting_loss(self, pipe: Any) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError) as error:
            process = self._processes[pipe]
            process.join(1.0)
            raise WorkerError(
                f"worker process {process.pid} ended with status {process.exitcode}. "
                "If it ran out of memory, give fewer --jobs."
            ) from error


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches us too, but the parent acts on it
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.basicConfig(format="%(levelname)s: %(message)s")
    sys.stdout = sys.stderr  # what a user's controller prints must stay out of the --json document
    try:
        while True:
            pipe.send_bytes(run_piece(pipe.recv_bytes()))
    except (EOFError, OSError):
        return


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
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
            resource_tracker.ensure_running()  # first, since its own start clears the mask
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield
