"""The files of --report and --gif: which runs they show, and driving those again to record them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from ..evaluation.runs import PlannedRun, Run, Runner
from ..evaluation.suites.suite import grouped
from ..evaluation.summary import variant_name
from ..report.cases import severity_rank, worst_runs
from ..report.names import variant_title
from ..report.page import Feedback, Page, write_page
from ..report.rendering import provenance
from ..report.replay import ReplayRecorder
from ..support.grouping import group_by
from .job import Job
from .reproduce import replay_command
from .variants import Variant, suites_of


def write_pages(
    job: Job,
    variants: Mapping[str, Variant],
    runs: Sequence[Run],
    document: dict[str, Any],
    feedback: Feedback | None = None,
) -> None:
    """Write the files of --report and --gif. The keys of `variants` are their names."""

    def variant_of(run: Run) -> Variant:
        return variants[variant_name(run.result)]

    options = job.options
    worst = worst_runs(runs) if options.report else [min(runs, key=severity_rank)]
    replays = {run: run for run in worst}
    # An embedded episode depends on its case alone, so only the runs that are shown need recording.
    missing = [run for run in worst if not run.frames]
    for own in group_by(missing, lambda run: variant_of(run).controller_key).values():
        plan = [PlannedRun(replace(run.case, params=replace(run.case.params, realtime=False))) for run in own]
        runner = Runner(variant_of(own[0]).controller, frame_recorder=ReplayRecorder)
        replays.update(zip(own, runner.drive(plan), strict=True))

    if options.report:
        suites = suites_of(job) if options.suite else []
        # A controller that several variants share is listed once.
        sharing = group_by(variants.values(), lambda variant: variant.controller_key).values()
        controllers = {v.controller.name if others else v.title: v.controller for v, *others in sharing}
        page = Page(
            "; ".join(suite.title for suite in suites) or _title(runs),
            runs,
            replays,
            cache(lambda run: replay_command(job, variant_of(run), run, as_file=run in replays)),
            provenance(controllers, runs),
            job.params.defaulting(suites[0].setup) if len(suites) == 1 else job.params,
            document,
            job.warnings,
            feedback,
        )
        write_page(job.writing(options.report), page)
    if options.gif:
        from ..report.gif import write_gif  # only here: matplotlib takes long to import

        title = f"{variant_title(worst[0].result)} in {worst[0].result['scenario']}"
        write_gif(job.writing(options.gif), replays[worst[0]], title)


def _title(runs: Sequence[Run]) -> str:
    controllers, scenarios = (list(grouped(runs, key)) for key in ("controller", "scenario"))
    where = scenarios[0] if len(scenarios) == 1 else f"{len(scenarios)} scenarios"
    return f"{', '.join(controllers)} in {where}"
