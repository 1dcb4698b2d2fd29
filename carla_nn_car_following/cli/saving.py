"""The files that --mode eval writes, with or without a suite."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..config import Params
from ..evaluation.runs import Run, write_results
from ..files import prepare_folder
from ..recording import write_trace
from . import output
from .options import Options


def table_path(params: Params, *names: str) -> Path:
    """Where the results will go, in a folder that is known to take them."""
    prepare_folder(Path(params.data_dir))
    return Path(params.data_dir) / f"{output.file_name('eval', *names)}.csv"


@contextmanager
def keeping_partial(table: Path, finished: Collection[Run]) -> Iterator[None]:
    """If the block is cut short, the runs that it has put in `finished` are saved beside the table."""
    try:
        yield
    except BaseException:
        if finished:
            write_results(output.announce(table.with_suffix(".partial.csv")), [r.result for r in finished])
        raise


def save_runs(table: Path, runs: Sequence[Run], options: Options, label: Sequence[object]) -> None:
    write_results(output.announce(table), [run.result for run in runs])
    if options.trace:
        for run, own in zip(runs, output.labels([run.case for run in runs]), strict=True):
            assert run.trace is not None
            write_trace(output.labelled(Path(options.trace), [*label, *own]), run.trace)
