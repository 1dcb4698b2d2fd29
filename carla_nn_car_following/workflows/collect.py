"""The teacher drives. Each scenario's frames become a dataset, and its tracks a table for selectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..config import flag
from ..driving.controllers import Controller, load_law, tuned_controllers
from ..scenario.case import Case, in_batches
from ..support.errors import InputError
from ..support.files import file_name, prepare_folder
from ..support.grouping import group_by
from ..training.dataset import Dataset, DatasetRecorder, join
from ..training.labelled_tracks import LabelledTracks, TrackRecorder, write_tracks
from ..training.selector import scene_tracks
from ..training.teachers import Teacher, chosen_inputs, teacher_of
from .job import Job, Outcome
from .validation import names_recordings
from .variants import cases_of, check_one_controller, variants_of

DEFAULT_SEEDS = 5  # so that `train` has whole episodes to hold out
MAX_DATASET_FRAMES = 5_000_000  # a larger file would be over the size limit for loading
_NOT_FOR_SCENES = {"scenario", "lead_trace", "controller", "teacher", "seeds", "duration", "host", "backend"}

Tracks = list[tuple[Sequence[Case], LabelledTracks]]  # of each batch, with its cases


@dataclass(frozen=True)
class Recorded:
    scenario: str  # as part of a file's name
    dataset: Dataset
    tracks: Tracks


def collect(job: Job) -> Outcome:
    backend, folder, written = job.params.backend_name, Path(job.params.data_dir), []
    if job.options.scenes:
        return _collect_scenes(job, job.options.scenes)
    teacher = load_teacher(job)
    prepare_folder(folder)
    for each in recorded(job, teacher):
        dataset, path = each.dataset, folder / f"dataset_{each.scenario}.npz"
        frames = f"{len(dataset):,} frames in {len(dataset.scenarios)} episodes"
        job.say(f"Recorded {frames} (backend: {backend}). The teacher {teacher.name} labelled them.")
        dataset.save(job.writing(path))
        tracks = _save_tracks(job, each.scenario, each.tracks)
        written.append({"path": str(path), "frames": len(dataset), "backend": backend, "tracks": tracks})
    return Outcome({"datasets": written})


def load_teacher(job: Job) -> Teacher:
    """Its perception is of no use here: a teacher is asked about the true lead."""
    wanted = job.options.teacher if job.teacher is None else job.teacher
    if names_recordings(wanted):
        raise InputError(f"{wanted} holds recordings, which cannot label frames. Give it to --mode train.")
    (controller,) = tuned_controllers([load_law(wanted, job.params)[0]], job.params)
    return teacher_of(controller, job.params, chosen_inputs(job.options.inputs))


def recorded(job: Job, teacher: Teacher) -> Iterator[Recorded]:
    """For each scenario. The teacher drives, unless the job names a controller."""
    if job.controllers or job.params.controller:  # the values of `controller.NAME` are the teacher's
        job = job.without_controller_values()
    else:
        job = replace(job, controllers=[job.options.teacher if job.teacher is None else job.teacher])
    check_one_controller(variants := variants_of(job, "classic"))
    controller, cases = variants[0].controller, cases_of(job, variants, DEFAULT_SEEDS)[0]
    by_name = group_by(cases, lambda case: file_name(case.scenario.name))
    if max(sum(case.ticks for case in cases) for cases in by_name.values()) > MAX_DATASET_FRAMES:
        remedy = "Give fewer --seeds or a shorter --duration."
        raise InputError(f"a dataset is limited to {MAX_DATASET_FRAMES:,} frames. {remedy}")
    for name, cases in by_name.items():
        batches = in_batches(cases)
        if job.params.uses_carla:
            parts = _record_live(job, controller, teacher, batches, name)
        else:
            work = partial(_record_batch, controller, teacher)
            parts = [part for _, part in sorted(job.executor.map(work, batches, f"{controller.name} drives"))]
        datasets, tracks = zip(*parts, strict=True)
        yield Recorded(name, join(datasets), list(zip(batches, tracks, strict=True)))


def _record_batch(
    controller: Controller, teacher: Teacher, cases: Sequence[Case], recorder: DatasetRecorder | None = None
) -> tuple[Dataset, LabelledTracks]:
    tracks = TrackRecorder(cases)
    frames = (recorder or DatasetRecorder(cases)).drive(controller, tracks).dataset()
    return teacher.with_labels(cases[0].params, frames), tracks.tracks()


def _record_live(
    job: Job, controller: Controller, teacher: Teacher, batches: Sequence[Sequence[Case]], name: str
) -> list[tuple[Dataset, LabelledTracks]]:
    """Recording in CARLA is slow. So if a run breaks off, the frames so far are saved in a partial file."""
    recorders, parts = list(map(DatasetRecorder, batches)), []
    try:
        for (case,), recorder in zip(batches, recorders, strict=True):
            job.say(f"{controller.name} drives {case.scenario.name}, seed {case.params.seed}")
            parts.append(_record_batch(controller, teacher, [case], recorder))
    except BaseException:
        if frames := [each.dataset() for each in recorders if each.ticks]:
            path = Path(job.params.data_dir) / f"dataset_{name}.partial.npz"
            teacher.with_labels(batches[0][0].params, join(frames)).save(job.writing(path))
        raise
    return parts


def _collect_scenes(job: Job, scenes: int) -> Outcome:
    for name in sorted(job.options.given_or_varied & _NOT_FOR_SCENES):
        raise InputError(
            f"--scenes makes its own scenes and drivers, on the embedded simulator. Leave out {flag(name)}."
        )
    prepare_folder(Path(job.params.data_dir))
    params = replace(
        job.params.updated(duration=None, initial_speed=None, lead_distance=None), backend="embedded"
    )
    tracks = _save_tracks(job, "scenes", [*scene_tracks(params, scenes, job.executor)])
    return Outcome({"datasets": [{"backend": "embedded", "tracks": tracks}]})


def _save_tracks(job: Job, name: str, parts: Tracks) -> str:
    rows, obstacles = sum(len(each.seed) for _, each in parts), sum(each.obstacle.sum() for _, each in parts)
    job.say(f"Recorded {rows:,} labelled radar tracks, of which {obstacles:,} are obstacles.")
    write_tracks(path := job.writing(Path(job.params.data_dir) / f"tracks_{name}.csv"), parts)
    return str(path)
