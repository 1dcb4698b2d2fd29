"""--controller FOLDER: every .py file in it is evaluated in a process of its own, and ranked."""

from __future__ import annotations

import logging
import os
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from ..driving.controllers import Controller, load_controller
from ..evaluation import grading
from ..evaluation.runs import Run
from ..evaluation.submissions import handed_in
from ..report.table import format_table, write_table
from ..support.errors import InputError
from ..support.execution.isolation import map_isolated
from ..support.files import content_hash, prepare_folder
from .comparing import write_figures
from .job import Job, Outcome
from .names import file_name, labelled
from .options import flag
from .results import Driven, not_played, saving_runs
from .variants import swept_names, variants_of

PAGE_TIME = 60.0  # s, to draw a page of feedback

log = logging.getLogger(__name__)


def grade(job: Job, folder: Path) -> Outcome:
    _check(job)
    files = handed_in(folder)
    job.keeper.costly = True
    pages = _feedback_folder(job) if job.fills("out") or job.options.report else None
    limit = _time_limit(job)
    job.say(f"each file has {limit:g} s (--time-limit), and runs with your rights")
    examine = partial(_examine, _for_one_file(job))
    with saving_runs(job, folder.resolve().name) as saved:
        found = grading.grade(files, _loader(job), examine, limit, job.options.jobs, job.say)
        saved += found.runs
    results = [run.result for run in found.runs]
    _gather_messages(job, found)
    if job.options.table:
        write_table(job.writing(job.options.table), [found.ranking], [*found.notes, *job.warnings])
    write_figures(job, results, found.errors)
    links = _write_feedback(job, found, pages, PAGE_TIME + limit) if pages else {}
    if job.options.report:
        from ..report.grades import write_ranking_page

        beside = Path(job.options.report).parent
        hrefs = {name: Path(os.path.relpath(path, beside)).as_posix() for name, path in links.items()}
        write_ranking_page(
            job.writing(job.options.report),
            found,
            hrefs,
            [*job.warnings, *filter(None, not_played(job.left_out))],
        )

    document = {"runs": results, "ranking": found.ranking, "errors": found.errors, "notes": found.notes}
    document["left_out"] = job.left_out
    document["feedback"] = {name: str(path) for name, path in links.items()}
    table = format_table([{k: v for k, v in row.items() if k != "error"} for row in found.ranking])
    lines = [f"\nbackend: {job.params.backend_name}", table, "", *found.notes]
    lines += [f"FAILED {name}: {reason}" for name, reason in found.errors.items()]
    good = sum(not entry.error and entry.passes == len(entry.runs) for entry in found.entries)
    counts = f"{good} of {len(found.entries)} files passed every run, {len(found.errors)} did not finish"
    if job.left_out:
        lines += not_played(job.left_out)
        counts += f", {len(job.left_out):,} cases could not be played"
    passed = found.passed and not job.left_out
    lines.append(f"{'PASSED' if passed else 'FAILED'}: {counts}")
    return Outcome(document, "\n".join(lines), passed, found.runs)


def _feedback_folder(job: Job) -> Path:
    """A new one for each grading, since an earlier ranking links to its own pages."""
    folder, numbers = Path(job.params.out) / "feedback", count(2)
    while folder.is_dir() and any(folder.iterdir()) and not job.options.overwrite:
        folder = folder.with_name(f"feedback-{next(numbers)}")
    prepare_folder(folder)
    return folder


def _gather_messages(job: Job, found: grading.Grading) -> None:
    """Collect the warnings, unplayed cases and kept files from the process of each graded file."""
    documents = {entry.name: entry.extra for entry in found.entries if not entry.error}
    for name, document in documents.items():
        job.left_out.update(document["left_out"])
        job.keeper.kept.update(document["kept"])
        for warning in document["warnings"]:
            concerns_all = all(warning in each["warnings"] for each in documents.values())
            log.warning("%s", warning if concerns_all or warning.startswith(name) else f"{name}: {warning}")


def _check(job: Job) -> None:
    for name in swept_names(job):
        raise InputError(f"a folder is ranked on one setting. Give --vary one value of {name}.")
    for name in ("gif", "resume", "scheduler"):
        if getattr(job.options, name):
            raise InputError(f"{flag(name)} does not work with a folder of controllers. Leave it out.")
    if job.params.uses_carla:
        raise InputError("a folder is graded on the embedded simulator. Leave out --host.")


def _time_limit(job: Job) -> float:
    """A sound controller drives first, so that a wrong setting stops the job and counts against no file."""
    options = replace(job.options, trace="")
    if options.time_limit:  # then a little of it is enough
        options = replace(options, sample=1 if options.suite else options.sample, seeds=1, km=1.0)
    rehearse = partial(_examine, _for_one_file(replace(job, options=options)))
    fair = grading.fair_time_limit(_loader(job), rehearse)
    return options.time_limit or fair


def _loader(job: Job) -> grading.Load:
    return partial(load_controller, params=job.params, perception=job.perception)


def _for_one_file(job: Job) -> Job:
    """It can be sent to another process, and writes none of the job's own files."""
    params = replace(job.params, controller=None)
    options = replace(job.options, jobs=1, report="", table="", plot="", junit="", given=frozenset())
    return Job(params, options, _ignore, (), job.scenarios, job.perception, from_python=True)


def _ignore(_: str) -> None:
    pass


def _examine(job: Job, controller: Controller) -> tuple[list[Run], dict[str, Any]]:
    trace = job.options.trace and str(labelled(Path(job.options.trace), [_safe(controller.name)]))
    outcome = replace(job, options=replace(job.options, trace=trace), controllers=[controller]).perform()
    return list(outcome.runs), outcome.document


def _write_feedback(job: Job, found: grading.Grading, folder: Path, limit: float) -> dict[str, Path]:
    """A page drives some runs again. So it too is made in a process of its own, with its own time limit."""
    from ..report.grades import write_failure_page  # only here: it takes long to import

    pages = {entry.name: folder / f"{_safe(entry.name)}.html" for entry in found.entries}
    ranked = [
        (entry, f"Rank {row['rank']} of {len(found.entries)}. {grading.RULE}", pages[entry.name])
        for entry, row in zip(found.entries, found.ranking, strict=True)
        if not entry.error
    ]
    job.say(f"writing a page of feedback for each file in {folder}")
    work = partial(_write_page, _for_one_file(job))
    broken = [entry for entry in found.entries if entry.error]
    for index, ending in map_isolated(work, ranked, job.options.jobs, limit):
        if ending.error:
            broken.append(replace(ranked[index][0], error=f"when driven again for this page: {ending.error}"))
    for entry in broken:
        write_failure_page(pages[entry.name], entry)
    return pages


def _write_page(job: Job, task: tuple[grading.Submission, str, Path]) -> None:
    from .pages import write_pages

    entry, rank, path = task
    controller = replace(_loader(job)(str(entry.path)), name=entry.name)
    job = replace(job, options=replace(job.options, report=str(path)), controllers=[controller])
    document = entry.extra | {"headline": rank}
    with job.started() as job:
        job.keeper.costly = True
        job.warnings[:] = document["warnings"]
        write_pages(job, [Driven(variants_of(job, "")[0], entry.runs)], document, ())


def _safe(name: str) -> str:
    """Different names stay different."""
    return name if file_name(name) == name else file_name(name, content_hash(name.encode(errors="replace")))
