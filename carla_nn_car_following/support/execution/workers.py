"""What a worker does with a piece, and worker processes on this machine."""

import io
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
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, Protocol

from tqdm import tqdm

from ..errors import AccError, InputError
from ..interrupts import interrupts_deferred
from ..user_code import folder_restored
from ..warnings import collected_warnings, log_again

# Our matrices are tiny: more threads would only slow the other workers. BLAS reads these as it loads.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
POLL_TIME = 0.05  # s that one call of `wait` may take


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
            with folder_restored():  # this imports the module of a user's class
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
    """The standard library's pool, whose workers can be ended at any moment.

    Pieces and outcomes travel as files. If a worker died halfway through a long message, the pool would hang.
    """

    def __init__(self, jobs: int, working_folder: str, import_script: bool = True) -> None:
        """Without `import_script`, workers do not run the user's main script, nor find classes in it."""
        self._modules = {} if import_script else {"__main__": ModuleType("__main__")}
        self._jobs, self._folder = jobs, TemporaryDirectory(prefix="carla-acc-")
        # Not forked: a fork would inherit the BLAS threads' settings, and Windows has none.
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(jobs, context, _prepare_worker, (self._folder.name, working_folder))
        self._running: dict[Future[None], int] = {}
        self._processes: set[BaseProcess] = set()

    def room(self) -> int:
        return self._jobs - len(self._running)

    def submit(self, index: int, piece: bytes) -> None:
        self._file(index).write_bytes(piece)
        others = multiprocessing.active_children()
        with _patched(os.environ, ONE_THREAD), _patched(sys.modules, self._modules), _ctrl_c_blocked():
            try:
                self._running[self._pool.submit(_run_file, self._file(index))] = index
            except BrokenExecutor as error:
                raise self._loss() from error
            self._processes |= {*multiprocessing.active_children()} - {*others}

    def wait(self) -> tuple[int, bytes] | None:
        for future in wait(self._running, POLL_TIME, FIRST_COMPLETED).done:
            if isinstance(future.exception(), BrokenExecutor):
                raise self._loss()
            future.result()
            index = self._running.pop(future)
            outcome = self._file(index).read_bytes()
            self._file(index).unlink()
            return index, outcome
        if not all(process.is_alive() for process in self._processes):  # the pool may not notice it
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


def _prepare_worker(folder: str, working_folder: str) -> None:
    os.chdir(working_folder)  # the user's script has just been imported, and may have changed it
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches us too, but the parent acts on it
    threading.Thread(target=_end_with_parent, args=(folder,), daemon=True).start()
    tqdm.set_lock(threading.RLock())  # tqdm's own lock is a semaphore, which a killed worker would leak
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
def _ctrl_c_blocked() -> Iterator[None]:
    """Ctrl-C must neither stop us halfway through starting a worker, nor break into that worker's imports."""
    with interrupts_deferred(), ExitStack() as stack:
        if sys.platform != "win32":  # the worker inherits the mask
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield
