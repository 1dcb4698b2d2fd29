"""The input and the output of a workflow."""

from __future__ import annotations

import importlib
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..config import OF_CONTROLLER, Params
from ..evaluation.runs import Run
from ..support.backups import Backups
from ..support.execution.executor import Executor
from ..support.execution.journal import Journal
from ..support.warnings import collected_warnings
from .modes import MODES
from .options import Options
from .validation import validate

# These decide where a job runs or how it is shown. They change no result, so --resume lets them differ.
_IGNORED_BY_RESUME = "jobs scheduler resume json strict params given overwrite warnings"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    document: dict[str, Any]  # what --json prints
    text: str = ""  # what is printed without --json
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
    selector: Any = None
    teacher: Any = None
    from_python: bool = False
    # `started` provides these, and the workflow fills them. They become part of its outcome.
    warnings: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # why each case cannot be played, by its name
    _backups: Backups | None = field(default=None, repr=False)
    _resources: ExitStack = field(default_factory=ExitStack, repr=False)

    def perform(self) -> Outcome:
        name = MODES[self.options.mode].workflow or self.options.mode
        with self.started() as job:
            validate(self.params, self.options, self.from_python)
            outcome = getattr(importlib.import_module(f".{name}", __package__), name)(job)
        return replace(
            outcome, document=outcome.document | {"warnings": sorted(job.warnings), "kept": job.backups.kept}
        )

    @contextmanager
    def started(self) -> Iterator[Job]:
        """A copy that can do the work. At the end its workers stop, and a success removes its journal."""
        params, options, is_costly = self.params, self.options, MODES[self.options.mode].is_costly
        backups = Backups(Path(params.out), self.say, options.overwrite and not is_costly)
        backups.costly = is_costly or params.uses_carla or options.resume
        with collected_warnings() as warnings, backups, ExitStack() as resources:
            warnings += options.warnings
            yield replace(self, warnings=warnings, left_out={}, _backups=backups, _resources=resources)

    @property
    def backups(self) -> Backups:
        assert self._backups, "only a job that has been started writes files"
        return self._backups

    @property
    def workers(self) -> int | None:
        """None lets the executor choose. In Python the default is 1, as a script may lack a main guard."""
        return 1 if self.from_python and "jobs" not in self.options.given else self.options.jobs

    def without_controller_values(self) -> Job:
        """For a controller to which the values of `controller.NAME` do not apply."""
        vary = {k: v for k, v in (self.options.vary or {}).items() if not k.startswith(OF_CONTROLLER)}
        params = replace(self.params, controller_values=())
        return replace(self, params=params, options=replace(self.options, vary=vary))

    def writes_to(self, folder: str) -> bool:
        """Whether the usual files go to `out` or `data_dir`. From Python, only if a keyword names it."""
        return not self.from_python or folder in self.options.given

    def writing(self, path: str | Path) -> Path:
        """Tell the user that a file will be written, and back up the file that it replaces."""
        self.backups.before_writing(Path(path))
        self.say(f"{'replacing' if Path(path).exists() else 'writing'} {path}")
        return Path(path)

    @cached_property
    def executor(self) -> Executor:
        """The job's one executor. A CARLA server takes one run at a time, so there it has no workers."""
        params, options, journal = self.params, self.options, None
        if self.writes_to("out") or options.resume:
            from ..support.release import RELEASE  # only here: it hashes the package's source

            settings = {"release": RELEASE, **asdict(params), **asdict(options), "vary": str(options.vary)}
            settings["controller_values"] = str(params.controller_values)  # JSON has no tuples
            settings = {
                key: value for key, value in settings.items() if key not in _IGNORED_BY_RESUME.split()
            }
            journal = Journal(Path(params.out), options.mode, settings, options.resume)
            self._resources.enter_context(journal)
        jobs, scheduler = (1, "") if params.uses_carla else (self.workers, options.scheduler)
        return self._resources.enter_context(Executor(jobs, scheduler, journal))
