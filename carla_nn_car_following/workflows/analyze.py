"""Compares radar with truth in the recorded datasets, and draws what a net learnt."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..report.table import format_table
from ..support.errors import InputError
from ..training.analysis import analyse
from ..training.dataset import Dataset, find_datasets
from ..training.teachers import TEACHERS
from .job import Job, Outcome
from .variants import check_one_controller, variants_of


def analyze(job: Job) -> Outcome:
    where = Path(job.params.data_dir)
    paths = [where] if where.suffix == ".npz" else find_datasets(where)
    if not paths:
        raise InputError(f"{where} holds no dataset_*.npz. Record one with --mode collect.")
    rows, datasets = [], list(map(Dataset.load, paths))
    for data in datasets:
        rows += [{"backend": data.provenance.get("backend"), **row} for row in analyse(data)]
    if job.options.plot:
        _plot_net(job, datasets)
    return Outcome({"datasets": rows}, f"true gap minus radar range, in m\n{format_table(rows)}")


def _plot_net(job: Job, datasets: Sequence[Dataset]) -> None:
    from ..report.learnt import plot_learnt  # only here: it takes long to import

    check_one_controller(variants := variants_of(job, "nn"))
    controller = variants[0].controller
    if controller.control is None:
        raise InputError(f"{controller.name} has no control net to draw. Give --controller nn or nn-mpc.")
    teacher = next(each for each in TEACHERS.values() if each.student == controller.name)
    plot_learnt(job.writing(job.options.plot), controller.control, teacher, job.params, datasets)
    job.say("its last column shows these datasets alone, without the frames of DAgger rounds")
