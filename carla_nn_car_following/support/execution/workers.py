"""What a worker does with a piece, and worker processes on this machine."""

import atexit
import io
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from types import ModuleType
from typing import Any, Protocol

from tqdm import tqdm

from ..errors import AccError, InputError
from ..interrupts import in_background, interrupts_deferred
from ..user_code import folder_of
from ..warnings import collected_warnings, log_again

# Our matrices are tiny: more threads would only slow the other workers. BLAS reads these as it loads.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
POLL_TIME = 0.05  # s that one call of `wait` may take
EXIT_TIME = 2.0  # s for idle workers to exit by themselves, which saves the open files of a user's code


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
        """End the workers, and drop the unfinished pieces."""


def pack(work: Callable[[Any], Any], item: object) -> bytes:
    try:
        return pickle.dumps((work, item))
    except (pickle.PicklingError, AttributeError) as error:  # pickle cannot find it by its name
        raise _not_importable(str(error)) from error
    except Exception as error:
        raise InputError(
            f"an instance cannot be sent to worker processes: {error}. "
            "Give its class, and create that object in __init__, or leave out jobs."
        ) from error


def _not_importable(cause: str) -> InputError:
    return InputError(
        f"a class cannot be sent to worker processes: {cause}. "
        "Define it at the top level of a .py file, or leave out jobs."
    )


class _Unpickler(pickle.Unpickler):
    """Workers start afresh, and must be able to import a user's class. That rules out a notebook's."""

    def find_class(self, module: str, name: str) -> Any:
        try:
            return super().find_class(module, name)
        except (AttributeError, ImportError) as error:
            raise _not_importable(f"they cannot import {name} from {module}") from error


def run_piece(piece: bytes) -> bytes:
    """In a worker: the result, or the error with its traceback, and the warnings in both cases."""
    with collected_warnings(pass_on=False) as warnings:
        try:
            with folder_of(object()):  # this imports the module of a user's class, which may call os.chdir
                work, item = _Unpickler(io.BytesIO(piece)).load()
            return pickle.dumps((work(item), warnings, None, ""))
        except Exception as error:
            # The main process may be unable to unpickle an error from other people's code.
            sent = error if isinstance(error, (AccError, OSError)) else RuntimeError(repr(error))
            return pickle.dumps((None, warnings, sent, traceback.format_exc()))


def unpack(outcome: bytes) -> Any:
    """Logs the piece's warnings here, and then gives its result or raises its error."""
    result, warnings, error, where = pickle.loads(outcome)
    log_again(warnings)
    if error:
        raise error from RuntimeError(f"in a worker:\n{where}")
    return result


class Processes:
    """Worker processes, each with a pipe of its own. So any of them can die or be killed at any moment.

    The standard library's pools share one pipe, and hang if a worker dies halfway through a long message.
    """

    def __init__(self, jobs: int, working_folder: str, import_script: bool = True) -> None:
        """Without `import_script`, workers do not run the user's main script, nor find classes in it."""
        self._jobs, self._folder = jobs, working_folder
        self._modules = {} if import_script else {"__main__": ModuleType("__main__")}
        self._processes: dict[Connection, BaseProcess] = {}
        self._idle: list[Connection] = []
        self._running: dict[Future[bytes], tuple[int, Connection]] = {}
        atexit.register(self.close)  # or Python would wait for the workers for ever

    def room(self) -> int:
        return self._jobs - len(self._running)

    def submit(self, index: int, piece: bytes) -> None:
        pipe = self._idle.pop() if self._idle else self._start_worker()

        def exchange() -> bytes:
            pipe.send_bytes(piece)
            return pipe.recv_bytes()

        self._running[in_background(exchange)] = index, pipe

    def wait(self) -> tuple[int, bytes] | None:
        for future in wait(self._running, POLL_TIME, FIRST_COMPLETED).done:
            index, pipe = self._running[future]
            if not future.exception():
                del self._running[future]
                self._idle.append(pipe)
                return index, future.result()
            self._processes[pipe].join(EXIT_TIME)  # its pipe has broken, so it is about to exit
            self._processes[pipe].kill()
        for process in self._processes.values():
            if not process.is_alive():
                raise WorkerError(
                    f"worker process {process.pid} ended with status {process.exitcode}. "
                    "If it ran out of memory, give fewer --jobs."
                )
        return None

    def close(self, exit_time: float = EXIT_TIME) -> None:
        deadline = time.monotonic() + exit_time
        with interrupts_deferred():
            atexit.unregister(self.close)
            for pipe in self._idle:
                pipe.close()
            for pipe, process in self._processes.items():
                process.join(max(deadline - time.monotonic(), 0.0) if pipe.closed else 0.0)
                process.kill()
                process.join()

    def _start_worker(self) -> Connection:
        # Not forked: a fork would inherit the BLAS threads' settings, and Windows cannot fork.
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._folder))
        with (
            theirs,
            _patched(os.environ, ONE_THREAD),
            _patched(sys.modules, self._modules),
            _sigint_blocked(),
        ):
            process.start()
            self._processes[ours] = process
        return ours


def _serve(pipe: Connection, working_folder: str) -> None:
    """The main function of a worker. It returns when the parent closes the pipe."""
    os.chdir(working_folder)  # the user's script has just been imported, and may have changed it
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches us too, but the parent acts on it
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # tqdm's own lock is a semaphore, which a killed worker would leak
    logging.basicConfig(format="%(levelname)s: %(message)s")
    sys.stdout = sys.stderr  # what a user's controller prints must stay out of the --json document
    with suppress(EOFError, OSError):
        while True:
            pipe.send_bytes(run_piece(pipe.recv_bytes()))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


@contextmanager
def _patched(target: MutableMapping[str, Any], values: Mapping[str, Any]) -> Iterator[None]:
    before = {name: target[name] for name in values if name in target}
    target.update(values)
    try:
        yield
    finally:
        target.update(before)
        for name in values.keys() - before.keys():
            del target[name]


@contextmanager
def _sigint_blocked() -> Iterator[None]:
    """Ctrl-C must neither stop us halfway through starting a worker, nor break into that worker's imports."""
    with interrupts_deferred(), ExitStack() as stack:
        if sys.platform != "win32":  # the worker inherits the mask
            resource_tracker.ensure_running()  # first, because starting it unblocks the signal
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield
