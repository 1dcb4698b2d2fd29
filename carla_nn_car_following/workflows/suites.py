"""Evaluation in suites: the set-up and the tables of each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..config import SUITES
from ..driving.recording import write_trace
from ..evaluation.runs import Run
from ..evaluation.setups import differences
from ..evaluation.suites import SuiteResult, load_suite, run_suites
from ..evaluation.suites.suite import check_size
from ..report.table import format_table
from ..support.errors import InputError
from ..support.files import prepare_folder
from ..support.grouping import group_by
from .job import Job, Outcome
from .results import Driven, concluded, saving_runs, trace_paths, with_values
from .variants import Variant, refuse_scenario_values, swept_names, without


def evaluate_suites(job: Job, variants: Sequence[Variant]) -> Outcome:
    names, options = suite_names(job), job.options
    for suite in map(load_suite, names):
        check_size(suite.size(options.sample, options.km) * (options.seeds or suite.seeds) * len(variants))
    driven, parts, lines = [], [], []
    for name in names:
        results = drive_suite(job, name, variants, names)
        driven += [Driven(variant, result.runs) for variant, result in results.items()]
        parts.append(_document(job, results))
        lines += _described(results[variants[0]], parts[-1])
    document = parts[0]
    if len(parts) > 1:
        document = {"suite": ",".join(part["suite"] for part in parts), "suites": parts} | {
            table: [{"suite": part["suite"], **row} for part in parts for row in part[table]]
            for table in ("summary", "comparison")
        }
    return concluded(job, driven, document, "\n".join(lines))


def suite_names(job: Job) -> list[str]:
    """Checked before the first suite is driven. `all` takes in `traces` only if there are recordings."""
    if job.options.weather_all:
        raise InputError(
            "weather changes only CARLA's picture, and suites run without it. Leave out --weather-all."
        )
    names, given = [], job.options.suite
    for name in [given] if Path(given).is_file() else filter(None, map(str.strip, given.split(","))):
        if name.lower() == "all":
            names += [each for each in SUITES if each != "traces" or job.params.lead_trace]
        else:
            load_suite(name)
            names.append(name.lower() if name.lower() in SUITES else name)
    if not names:
        raise InputError(f"--suite names no suite. Choose from: {', '.join(SUITES)}, all.")
    refuse_scenario_values(job, "a suite", takes_declared=not set(names) & {*SUITES})
    return list(dict.fromkeys(names))


def drive_suite(
    job: Job, name: str, variants: Sequence[Variant], listed: Sequence[str]
) -> dict[Variant, SuiteResult]:
    """The variants of one controller are driven together, so that a sweep fills the batches."""
    options, suite, results = job.options, load_suite(name), {}
    # Recordings are meant for those suites of a list that take them.
    unwanted = not suite.takes_recordings and any(load_suite(each).takes_recordings for each in listed)
    if job.fills("out"):
        prepare_folder(Path(job.params.out))
    for controller, namesakes in group_by(variants, lambda each: each.controller.name).items():
        with saving_runs(job, controller, suite.name) as saved, _spool_beside(options.trace) as spool:
            for together in group_by(namesakes, lambda each: id(each.controller)).values():
                start = len(saved)
                found = run_suites(
                    name,
                    together[0].controller,
                    [without(each.params, ["lead_trace"] * unwanted) for each in together],
                    sample=options.sample,
                    km=options.km,
                    seeds=options.seeds,
                    executor=job.executor,
                    keep_traces=bool(options.trace),
                    declared=[each.declared for each in together],
                    all_variants=len(variants),
                    on_run=partial(_keep, saved, spool),
                )
                saved[start:] = [run for result in found for run in result.runs]
                for variant, result in zip(together, found, strict=True):
                    _label(job, variant, result.runs, [suite.name] * (len(listed) > 1), spool)
                    job.left_out.update(result.left_out)
                    results[variant] = result
    return {variant: results[variant] for variant in variants}


def _keep(saved: list[Run], spool: Path | None, run: Run) -> None:
    """A trace waits on disk, since the name of its file depends on the other runs."""
    saved.append(replace(run, trace=None))
    if spool and run.trace:
        write_trace(spool / str(id(run.result)), run.trace)


def _label(job: Job, variant: Variant, runs: Sequence[Run], suite: Sequence[str], spool: Path | None) -> None:
    (paths,) = trace_paths(job, [variant], [[run.case for run in runs]], suite)
    for run, path in zip(runs, paths, strict=True):
        run.result.update(variant.result_keys)
        if path and spool:
            (spool / str(id(run.result))).replace(path)


@contextmanager
def _spool_beside(trace: str) -> Iterator[Path | None]:
    with TemporaryDirectory(prefix=".", dir=Path(trace).parent) if trace else nullcontext("") as folder:
        yield Path(folder) if folder else None


def _document(job: Job, results: dict[Variant, SuiteResult]) -> dict[str, Any]:
    first = next(iter(results.values()))
    setup = first.setup | {name: "varied" for name in swept_names(job) if name != "controller"}
    document: dict[str, Any] = {
        "suite": first.name,
        "setup": setup,
        "notes": first.notes,
        "left_out": first.left_out,
    }
    own = differences([[run.result for run in result.runs] for result in results.values()])
    setup |= dict.fromkeys(own[0].keys() & setup.keys(), "differs, see the table")
    for table in ("summary", "comparison"):
        document[table] = [
            row
            for (variant, result), cells in zip(results.items(), own, strict=True)
            for row in with_values(
                job, variant, [{"sees": row["sees"], **cells, **row} for row in getattr(result, table)]
            )
        ]
    return document


def _described(first: SuiteResult, document: dict[str, Any]) -> list[str]:
    lines = [f"\n{first.name}: {first.title}", "; ".join(f"{k} {v}" for k, v in document["setup"].items())]
    lines += [f"\n{format_table(document[table])}" for table in ("summary", "comparison") if document[table]]
    return [*lines, "", *first.notes]
