"""The workers and the journal of the command that is running."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from .. import __version__
from ..config import Params
from .options import Options

if TYPE_CHECKING:
    from ..execution import Executor

# These decide where and how a job runs, or how it is shown, and never what a piece gives.
_FREE_TO_CHANGE = {"jobs", "scheduler", "resume", "json", "strict", "params", "given"}

_resources = ExitStack()
_executors: list[Executor] = []


@contextmanager
def command() -> Iterator[None]:
    """At its end the workers stop and, unless it failed, the journal is removed."""
    with _resources:
        _resources.callback(_executors.clear)
        yield


def executor(params: Params, options: Options) -> Executor:
    """The command's one executor. A CARLA server takes one run at a time, so there it has no workers."""
    from ..execution import Executor, Journal  # not at the top: --help must not wait for NumPy

    if not _executors:
        settings = {"release": __version__, **asdict(params), **asdict(options)}
        settings = {key: value for key, value in settings.items() if key not in _FREE_TO_CHANGE}
        journal = _resources.enter_context(Journal(Path(params.out), options.mode, settings, options.resume))
        jobs, scheduler = (1, "") if params.uses_carla else (options.jobs, options.scheduler)
        _executors.append(_resources.enter_context(Executor(jobs, scheduler, journal)))
    return _executors[0]
