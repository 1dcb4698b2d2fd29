"""Workers behind a Dask scheduler. It gives the pieces of a lost worker to another."""

import logging
import pkgutil
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from ..errors import InputError, import_extra
from ..release import RELEASE
from ..warnings import ADVICE
from .workers import WorkerError, run_piece

TIMEOUT = 5.0  # s for the scheduler to answer
PIECES_PER_THREAD = 2  # one at work, and one ready
_POLL = 0.01  # s
_INSTALL_HINT = (
    f"Install this carla_nn_car_following ({RELEASE}) for the scheduler and every worker, and restart them."
)

log = logging.getLogger(__name__)


class Cluster:
    def __init__(self, address: str) -> None:
        self._dask = import_extra("distributed", "dask")
        # It would print tracebacks for what we report in a line.
        logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
        self._address, self._threads, self._counted_at = address, -1, -float("inf")
        self._running: dict[Any, int] = {}
        self._checked: set[str] = set()
        try:
            self._client = self._dask.Client(address, timeout=TIMEOUT, set_as_default=False)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{address!r} is not a scheduler's address ({error}). Give one such as tcp://127.0.0.1:8786."
            ) from error
        except OSError as error:
            raise WorkerError(
                f"no Dask scheduler answers at {address}. Start one with `dask scheduler`, or use --jobs."
            ) from error

    def room(self) -> int:
        if time.monotonic() - self._counted_at > 1.0:  # workers come and go
            with self._reporting_loss():
                workers = self._client.nthreads()
                self._check_release(workers.keys() - self._checked)
            threads = sum(workers.values())
            if not threads and self._threads:
                log.warning(
                    "waiting for a worker. Start one with `dask worker %s`.", self._address, extra=ADVICE
                )
            self._threads, self._counted_at = threads, time.monotonic()
        return max(PIECES_PER_THREAD * self._threads - len(self._running), 0)

    def submit(self, index: int, piece: bytes) -> None:
        with self._reporting_loss():
            self._running[self._client.submit(run_piece, piece, pure=False)] = index

    def wait(self) -> tuple[int, bytes] | None:
        future = next((future for future in self._running if future.done()), None)
        if future is None:
            time.sleep(_POLL)
            return None
        with self._reporting_loss():
            return self._running.pop(future), future.result()

    def close(self) -> None:
        self._running.clear()
        self._client.close()

    def _check_release(self, workers: set[str]) -> None:
        """Asks with the standard library alone: code of ours would crash a worker that lacks the package."""
        if not workers:
            return
        name = "carla_nn_car_following.support.release:RELEASE"
        answers = self._client.run(pkgutil.resolve_name, name, workers=list(workers), on_error="return")
        for worker, release in answers.items():
            if release != RELEASE and not isinstance(release, OSError):  # else it has just left
                found = f"has release {release}" if isinstance(release, str) else "has an old release or none"
                raise WorkerError(f"the Dask worker {worker} {found}. {_INSTALL_HINT}")
        self._checked |= workers

    @contextmanager
    def _reporting_loss(self) -> Iterator[None]:
        try:
            yield
        except self._dask.KilledWorker as error:
            raise WorkerError("one piece ended several Dask workers. Do they lack memory?") from error
        except WorkerError:
            raise
        except (Exception, CancelledError) as error:  # Dask raises many kinds, also a bare Exception
            if isinstance(error, (OSError, CancelledError)) or self._client.status != "running":
                raise WorkerError(f"the Dask scheduler at {self._address} was lost.") from error
            cause = " ".join(str(error).split()).split(". ")[0][:200]
            raise WorkerError(f"the Dask cluster cannot run our work: {cause}. {_INSTALL_HINT}") from error
