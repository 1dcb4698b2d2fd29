"""--controller FOLDER: every .py file in it is evaluated in a process of its own, and ranked."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from ..config import flag
from ..control.laws.custom import Now
from ..driving.controllers import load_controller
from ..evaluation.grading import NOT_PYTHON, RANKING_RULE, Submission, find_submissions, ranking_of
from ..evaluation.runs import Row, Run
from ..report.console import console_table
from ..report.page import Feedback, link, write_failure_page, write_ranking_page
from ..report.table import write_table
from ..support.errors import InputError
from ..support.execution.isolation import IsolatedResult, map_isolated
from ..support.files import content_hash, file_name, prepare_folder
from ..support.warnings import collected_warnings
from .job import Job, Outcome
from .pages import write_pages
from .reproduce import job_command
from .results import not_played, saving_results, write_junit_and_plot
from .variants import labelled, variants_of

MIN_TIME_LIMIT = 60.0  # s, for each file
TIME_FACTOR = 6  # a file may take this many times as long as `_TimingController`
PAGE_TIME = 60.0  # s, to draw a page of feedback

log = logging.getLogger(__name__)


class _TimingController:
    """Its run time sets the time limit. So it is of the slowest usual kind: on radar, and not batched."""

    perception = "radar"

    def accel(self, now: Now) -> float:
        return min(0.3 * (now.gap - now.desired_gap - 2) + 1.4 * now.v_rel, 2.0)


def grade(job: Job, folder: Path) -> Outcome:
    _check(job)
    submissions = find_submissions(folder)
    job.backups.costly = True
    feedback = _feedback_folder(job) if job.writes_to("out") or job.options.report else None
    limit = time_limit(job)
    job.say(f"each file has {limit:g} s (--time-limit), and runs with your rights")
    with saving_results(job, folder=folder.resolve().name) as results:
        submissions = evaluate_submissions(job, submissions, limit)
        runs = [run for each in submissions for run in each.runs]
        results += [run.result for run in runs]
    ranking, errors = ranking_of(submissions), {each.name: each.error for each in submissions if each.error}
    _gather_messages(job, submissions)
    if job.options.table:
        write_table(job.writing(job.options.table), [ranking], [RANKING_RULE, *job.warnings])
    write_junit_and_plot(job, runs, errors)
    pages = _write_feedback(job, submissions, ranking, feedback, PAGE_TIME + limit) if feedback else {}
    if job.options.report:
        warnings = [*job.warnings, *filter(None, not_played(job.left_out))]
        write_ranking_page(job.writing(job.options.report), ranking, pages, warnings)

    document = {"runs": results, "ranking": ranking, "errors": errors, "notes": (RANKING_RULE,)}
    document |= {"left_out": job.left_out, "feedback": {name: str(path) for name, path in pages.items()}}
    table = console_table([row for row in ranking if "error" not in row])
    lines = [f"\nbackend: {job.params.backend_name}", "", table, "", RANKING_RULE]
    lines += [f"FAILED {name}: {reason}" for name, reason in errors.items()]
    good = sum(not each.error and each.passes == len(each.runs) for each in submissions)
    counts = f"{good} of {len(submissions)} files passed every run, {len(errors)} did not finish"
    if job.left_out:
        lines += not_played(job.left_out)
        counts += f", {len(job.left_out):,} cases could not be played"
    passed = good == len(submissions) and not job.left_out
    lines.append(f"{'PASSED' if passed else 'FAILED'}: {counts}")
    return Outcome(document, "\n".join(lines), passed, runs)


def time_limit(job: Job) -> float:
    """Drive with `_TimingController` first, to measure how long the job takes on this machine.

    It also lets a wrong setting stop the job, before the error could count against a student's file.
    """
    job = job.without_controller_values()
    options = replace(job.options, trace="")
    if options.time_limit:  # then a short drive is enough
        options = replace(options, sample=1 if options.suite else options.sample, seeds=1, km=1.0)
    start = time.monotonic()
    controller = load_controller(_TimingController, job.params, job.perception, job.selector)
    with collected_warnings(pass_on=False):  # the user did not ask for this drive
        replace(_for_one_file(replace(job, options=options)), controllers=[controller]).perform()
    return options.time_limit or max(MIN_TIME_LIMIT, round(TIME_FACTOR * (time.monotonic() - start)))


def evaluate_submissions(job: Job, submissions: list[Submission], limit: float) -> list[Submission]:
    """Each with its runs or its error, the best first. A broken file does not stop the others."""
    files, done = [each for each in submissions if not each.error], []
    for file, outcome in _each_isolated(job, _evaluate_file, files, limit):
        file = Submission(file.name, file.path, outcome.error, outcome.printed, *outcome.result or ())
        done.append(file)
        verdict = file.error or f"{file.passes} of {len(file.runs)} passed"
        job.say(f"[{len(done)}/{len(files)}] {file.name}: {verdict}")
    perceptions = Counter(each.runs[0].result["perception"] for each in done if each.runs)
    if len(perceptions) > 1:
        log.warning(
            "The ranking is unequal: %d of the files see the ground truth, and the others radar. "
            "Give --perception truth or --perception radar to treat all alike.",
            perceptions["truth"],
        )
    done += [each for each in submissions if each.error]
    return sorted(done, key=lambda each: (each.score, each.name))


def _each_isolated(
    job: Job, work: Callable[[Job, Any], Any], items: list[Any], limit: float
) -> Iterator[tuple[Any, IsolatedResult]]:
    """Each item with its outcome. Automatic workers may slow each other, so a late item gets a try alone."""
    work_on, late = partial(work, _for_one_file(job)), []
    may_share_cores = job.workers is None and len(items) > 1
    for index, outcome in map_isolated(work_on, items, job.workers, limit):
        if may_share_cores and outcome.timed_out:
            late.append(items[index])
        else:
            yield items[index], outcome
    for index, outcome in map_isolated(work_on, late, 1, limit):
        yield late[index], outcome


def _feedback_folder(job: Job) -> Path:
    """A new one for each grading, since an earlier ranking links to its own pages."""
    folder, numbers = Path(job.params.out) / "feedback", count(2)
    while folder.is_dir() and any(folder.iterdir()) and not job.options.overwrite:
        folder = folder.with_name(f"feedback-{next(numbers)}")
    prepare_folder(folder)
    return folder


def _gather_messages(job: Job, submissions: list[Submission]) -> None:
    """Collect the warnings, unplayed cases and kept files from the process of each graded file."""
    documents = {each.name: each.document for each in submissions if not each.error}
    for name, document in documents.items():
        job.left_out.update(document["left_out"])
        job.backups.kept.update(document["kept"])
        for warning in document["warnings"]:
            concerns_all = all(warning in each["warnings"] for each in documents.values())
            log.warning("%s", warning if concerns_all or warning.startswith(name) else f"{name}: {warning}")


def _check(job: Job) -> None:
    for name in job.options.swept:
        raise InputError(f"a folder is ranked on one setting. Give --vary one value of {name}.")
    for name in ("gif", "columns", "resume", "scheduler"):
        if getattr(job.options, name):
            raise InputError(f"{flag(name)} does not work with a folder of controllers. Leave it out.")
    if job.params.uses_carla:
        raise InputError("a folder is graded on the embedded simulator. Leave out --host.")


def _for_one_file(job: Job) -> Job:
    """A copy that can be sent to another process. It writes none of the job's own files."""
    params = replace(job.params, controller=None)
    options = replace(job.options, report="", table="", plot="", junit="", given=frozenset())
    return Job(params, options, log.debug, (), job.scenarios, job.perception, job.selector, from_python=True)


def _with_controller(job: Job, file: Submission) -> Job:
    """This runs the student's code, so call it only in the file's own process."""
    controller = load_controller(str(file.path), job.params, job.perception, job.selector)
    return replace(job, controllers=[replace(controller, name=file.name)])


def _evaluate_file(job: Job, file: Submission) -> tuple[list[Run], dict[str, Any]]:
    trace = job.options.trace and str(labelled(Path(job.options.trace), [_file_stem(file.name)]))
    outcome = _with_controller(replace(job, options=replace(job.options, trace=trace)), file).perform()
    return list(outcome.runs), outcome.document


def _write_feedback(
    job: Job, submissions: list[Submission], ranking: list[Row], folder: Path, limit: float
) -> dict[str, Path]:
    """A page drives some runs again. So it too is made in a process of its own, with its own time limit."""
    pages = {each.name: folder / f"{_file_stem(each.name)}.html" for each in submissions}
    back = link(folder / "page", Path(job.options.report)) if job.options.report else ""
    ranked = [
        (
            each,
            Feedback(each.name, f"Rank {row['rank']} of {len(ranking)}. {RANKING_RULE}", back),
            pages[each.name],
        )
        for each, row in zip(submissions, ranking, strict=True)
        if not each.error
    ]
    job.say(f"writing a page of feedback for each file in {folder}")
    broken = [each for each in submissions if each.error]
    for (file, *_), outcome in _each_isolated(job, _write_page, ranked, limit):
        if outcome.error:
            broken.append(replace(file, error=f"When it was driven again for this page: {outcome.error}"))
    for each in broken:
        again = "" if each.error == NOT_PYTHON else job_command(job, each.path)
        write_failure_page(pages[each.name], each, Feedback(each.name, ranking=back), again)
    return pages


def _write_page(job: Job, task: tuple[Submission, Feedback, Path]) -> None:
    file, feedback, path = task
    job = replace(job, options=replace(job.options, report=str(path)))
    with _with_controller(job, file).started() as job:
        job.backups.costly = True
        job.warnings[:] = file.document["warnings"]
        (variant,) = variants_of(job, "")
        write_pages(job, {variant.name: variant}, file.runs, file.document, feedback)


def _file_stem(name: str) -> str:
    """A name that is safe for a file. Different names stay different."""
    return name if file_name(name) == name else file_name(name, content_hash(name.encode(errors="replace")))
