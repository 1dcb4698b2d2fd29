"""--report and --gif, for scene, run and eval alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..evaluation.comparison import variant_name
from ..evaluation.runs import Run
from ..evaluation.suites.suite import grouped
from ..report.cases import severity_rank, worst_runs
from ..report.page import Page, driven_again, write_page
from ..report.provenance import provenance
from ..report.replay import Replay
from ..support.grouping import group_by
from .job import Job
from .reproduce import replay_command
from .variants import Variant, suites_of


def write_pages(
    job: Job, variants: Mapping[str, Variant], runs: Sequence[Run], document: dict[str, Any]
) -> None:
    """The keys of `variants` are their names. A run that is shown but has no frames is driven again."""

    def variant_of(run: Run) -> Variant:
        return variants[variant_name(run.result)]

    options = job.options
    worst = worst_runs(runs) if options.report else [min(runs, key=severity_rank)]
    replays = {run: Replay(run, run.trace, list(run.frames)) for run in worst if run.trace and run.frames}
    missing = [run for run in worst if run not in replays]
    for own in group_by(missing, lambda run: variant_of(run).controller_key).values():
        replays |= {replay.run: replay for replay in driven_again(own, variant_of(own[0]).controller)}

    if options.report:
        suites = suites_of(job) if options.suite else []
        # A controller that several variants share is listed once.
        sharing = group_by(variants.values(), lambda variant: variant.controller_key).values()
        controllers = {v.controller.name if others else v.title: v.controller for v, *others in sharing}
        page = Page(
            "; ".join(suite.title for suite in suites) or _title(runs),
            runs,
            [replays[run] for run in worst],
            [replay_command(job, variant_of(run), run) for run in worst],
            provenance(controllers, runs),
            job.params.defaulting(suites[0].setup) if len(suites) == 1 else job.params,
            document,
            job.warnings,
        )
        write_page(job.writing(options.report), page)
    if options.gif:
        from ..report.gif import write_gif  # only here: matplotlib takes long to import

        write_gif(job.writing(options.gif), replays[worst[0]])


def _title(runs: Sequence[Run]) -> str:
    controllers, scenarios = (list(grouped(runs, key)) for key in ("controller", "scenario"))
    where = scenarios[0] if len(scenarios) == 1 else f"{len(scenarios)} scenarios"
    return f"{', '.join(controllers)} in {where}"
