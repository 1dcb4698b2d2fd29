"""--mode collect: the teacher drives, and each scenario's frames become a dataset."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..config import Params
from ..controllers import Controller
from ..episode import Episode
from ..errors import InputError
from ..files import prepare_folder
from ..scenario.case import Case
from ..training.collect import FrameRecorder, collect
from ..training.dataset import Dataset, join
from . import job, output
from .options import Options
from .selection import select_cases, select_controller

DEFAULT_SEEDS = 5  # so that `train` has whole episodes to hold out
MAX_FRAMES = 5_000_000  # in one file, which must stay under the limit of what we read back


def run(params: Params, options: Options) -> int:
    controller = select_controller(params, "classic")
    by_file: dict[Path, list[Case]] = {}
    for case in select_cases(params, options, controller, DEFAULT_SEEDS):
        by_file.setdefault(
            Path(params.data_dir) / f"{output.file_name('dataset', case.scenario.name)}.npz", []
        ).append(case)
    if max(sum(case.ticks for case in cases) for cases in by_file.values()) > MAX_FRAMES:
        raise InputError(
            f"a dataset is limited to {MAX_FRAMES:,} frames. Give fewer --seeds or a shorter --duration."
        )
    prepare_folder(Path(params.data_dir))
    written = output.document["datasets"] = []
    for path, cases in by_file.items():
        if params.uses_carla:
            dataset = _collect_live(cases, controller, path.with_suffix(".partial.npz"))
        else:
            dataset = join(list(collect(cases, controller, job.executor(params, options))))
        print(f"{len(dataset):,} frames of {len(cases)} episodes ({params.backend_name})")
        dataset.save(output.announce(path))
        written.append({"path": str(path), "frames": len(dataset), "backend": params.backend_name})
    return 0


def _collect_live(cases: Sequence[Case], controller: Controller, partial: Path) -> Dataset:
    """Frames from CARLA are dear: if the run breaks off, they are saved beside the earlier dataset."""
    recorders = [FrameRecorder([case]) for case in cases]
    try:
        for case, recorder in zip(cases, recorders, strict=True):
            print(f"{controller.name} drives {case.scenario.name}, seed {case.params.seed}")
            with Episode([case], controller, with_radar=True) as episode:
                for tick in episode:
                    recorder(tick)
    except BaseException:
        if parts := [recorder.dataset() for recorder in recorders if recorder.ticks]:
            join(parts).save(output.announce(partial))
        raise
    return join([recorder.dataset() for recorder in recorders])
