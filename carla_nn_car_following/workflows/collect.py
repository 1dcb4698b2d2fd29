"""The teacher drives, and each scenario's frames become a dataset."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..driving.controllers import Controller
from ..scenario.case import Case
from ..support.errors import InputError
from ..support.files import prepare_folder
from ..support.grouping import group_by
from ..training.dataset import Dataset, DatasetRecorder, join, record_datasets
from .job import Job, Outcome
from .variants import cases_of, check_one_controller, file_name, variants_of

DEFAULT_SEEDS = 5  # so that `train` has whole episodes to hold out
MAX_DATASET_FRAMES = 5_000_000  # a larger file would be over the size limit for loading


def collect(job: Job) -> Outcome:
    backend, written = job.params.backend_name, []
    prepare_folder(Path(job.params.data_dir))
    for path, dataset in recorded(job):
        job.say(f"{len(dataset):,} frames of {len(dataset.scenarios)} episodes ({backend})")
        dataset.save(job.writing(path))
        written.append({"path": str(path), "frames": len(dataset), "backend": backend})
    return Outcome({"datasets": written})


def recorded(job: Job) -> Iterator[tuple[Path, Dataset]]:
    """Each scenario's dataset, and the file that it belongs in."""
    check_one_controller(variants := variants_of(job, "classic"))
    folder, cases = Path(job.params.data_dir), cases_of(job, variants, DEFAULT_SEEDS)[0]
    by_file = group_by(cases, lambda case: folder / f"{file_name('dataset', case.scenario.name)}.npz")
    if max(sum(case.ticks for case in cases) for cases in by_file.values()) > MAX_DATASET_FRAMES:
        remedy = "Give fewer --seeds or a shorter --duration."
        raise InputError(f"a dataset is limited to {MAX_DATASET_FRAMES:,} frames. {remedy}")
    controller = variants[0].controller
    for path, cases in by_file.items():
        if job.params.uses_carla:
            yield path, _record_live(job, cases, controller, path.with_suffix(".partial.npz"))
        else:
            yield path, join(record_datasets(cases, controller, job.executor))


def _record_live(job: Job, cases: Sequence[Case], controller: Controller, partial: Path) -> Dataset:
    """Recording in CARLA is slow. So if a run breaks off, the frames so far are saved as `partial`."""
    recorders = [DatasetRecorder([case]) for case in cases]
    try:
        for case, recorder in zip(cases, recorders, strict=True):
            job.say(f"{controller.name} drives {case.scenario.name}, seed {case.params.seed}")
            recorder.drive(controller)
    except BaseException:
        if parts := [recorder.dataset() for recorder in recorders if recorder.ticks]:
            join(parts).save(job.writing(partial))
        raise
    return join([recorder.dataset() for recorder in recorders])
