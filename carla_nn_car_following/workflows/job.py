"""What a workflow is given and what it gives back."""

from __future__ import annotations

import importlib
import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import __version__
from ..config import Params
from ..evaluation.runs import Run
from ..support.execution import Executor, Journal
from .options import MODES, Options
from .vetting import vet

# These decide where and how a job runs, or how it is shown, and never what a piece gives.
_FREE_TO_CHANGE = {"jobs", "scheduler", "resume", "json", "strict", "params", "given", "overwrite"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    document: dict[str, Any]  # what --json prints
    text: str = ""  # what people read
    passed: bool = True
    runs: Sequence[Run] = ()


@dataclass(frozen=True)
class Job:
    params: Params
    options: Options = field(default_factory=Options)
    say: Callable[[str], None] = log.info  # gets each line of progress
    # From Python: classes, instances and mappings, in place of the parameters of these names.
    controllers: Sequence[Any] = ()
    scenarios: Sequence[Any] = ()
    perception: Any = None
    from_python: bool = False
    _resources: ExitStack = field(default_factory=ExitStack, repr=False)

    def perform(self) -> Outcome:
        """At the end the workers stop and, unless the job failed, its journal is removed."""
        vet(self.params, self.options, self.from_python)
        name = MODES[self.options.mode].workflow
        if name == "export" and ("scenario" in self.options.given or self.scenarios):  # never from a file
            name = "export_scenario"
        with self._resources:
            return getattr(importlib.import_module(f".{name}", __package__), name)(self)

    def fills(self, folder: str) -> bool:
        """Whether the usual files go to `out` or `data_dir`. From Python, only if a keyword names it."""
        return not self.from_python or folder in self.options.given

    def writing(self, path: str | Path) -> Path:
        """Say that a file is about to be written, and whether it replaces one."""
        self.say(f"{'replacing' if Path(path).exists() else 'writing'} {path}")
        return Path(path)

    @cached_property
    def executor(self) -> Executor:
        """The job's one executor. A CARLA server takes one run at a time, so there it has no workers."""
        params, options, journal = self.params, self.options, None
        if self.fills("out") or options.resume:
            settings = {
                "release": __version__,
                **asdict(params),
                **asdict(options),
                "vary": str(options.vary),
            }
            settings = {key: value for key, value in settings.items() if key not in _FREE_TO_CHANGE}
            journal = Journal(Path(params.out), options.mode, settings, options.resume)
            self._resources.enter_context(journal)
        jobs, scheduler = (1, "") if params.uses_carla else (options.jobs, options.scheduler)
        return self._resources.enter_context(Executor(jobs, scheduler, journal))
