"""The one table of all variants, and the files made from it: --table, --plot and --junit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..evaluation.comparison import NOTES, intervals, paired
from ..evaluation.runs import Result
from ..report.junit import write_junit
from ..report.table import format_table, write_table
from .job import Job

MAX_PRINTED = 200  # rows


def printed(rows: Sequence[dict[str, Any]]) -> str:
    more = f"\n{len(rows) - MAX_PRINTED:,} more rows: --table and --json give all."
    return format_table(rows[:MAX_PRINTED]) + more * (len(rows) > MAX_PRINTED)


def compared(job: Job, results: Sequence[Result], several: bool) -> tuple[dict[str, Any], str]:
    """The document's part and the text. `several` tells whether there are several variants or suites."""
    if not (several or job.options.table):
        return {}, ""
    tables = {"intervals": intervals(results), "paired": paired(results)}
    notes = NOTES if tables["paired"] else NOTES[:-1]
    if job.options.table:
        where = f"Backend: {job.params.backend_name}."
        write_table(job.writing(job.options.table), list(tables.values()), [where, *notes])
    if len(tables["intervals"]) == len(results):  # single runs have no intervals: the summary says it all
        return tables, ""
    return tables, "\n\n".join(["", *map(printed, filter(None, tables.values())), "\n".join(notes)])


def write_figures(job: Job, results: Sequence[Result], errors: dict[str, str] | None = None) -> None:
    """`errors` holds why controllers could not be driven."""
    if job.options.junit:
        write_junit(job.writing(job.options.junit), results, errors, job.left_out, job.warnings)
    if job.options.plot and results:
        from ..report.sweep import write_plot  # only here: it takes long to import

        write_plot(job.writing(job.options.plot), results, job.options.metric)
