"""--mode train."""

from __future__ import annotations

from pathlib import Path

from ..config import Params
from ..errors import InputError
from ..files import prepare_folder, shipped, write_csv
from ..nn_controller import load_perception
from ..report.plots import plot_losses
from ..scenario.format import load_scenarios
from ..training.dagger import LOG_COLUMNS, Training
from ..training.dataset import Dataset, find_datasets
from ..training.samples import labels_fit
from ..training.teachers import TEACHERS
from . import job, output
from .options import Options


def run(params: Params, options: Options) -> int:
    teacher, data_dir, models_dir = TEACHERS[options.teacher], Path(params.data_dir), Path(params.models_dir)
    hard_cases = load_scenarios(options.hard_cases) if options.hard_cases else []
    if hard_cases and not options.rounds:
        raise InputError("--hard-cases are driven in the DAgger rounds. Give --rounds 1 or more.")
    teacher.make_law(params)  # a missing extra is reported before any work is done
    perception = None
    if not teacher.trains_perception:
        perception = load_perception(
            models_dir if (models_dir / "perception.npz").exists() else shipped("models")
        )
    datasets = []
    for path in find_datasets(data_dir):
        datasets.append(data := Dataset.load(path))
        note = "" if labels_fit(data, teacher, params) else "; relabelled for this teacher and these gains"
        backend = data.provenance.get("backend")
        print(f"{path}: {len(data):,} frames, {len(data.scenarios)} episodes, {backend}{note}")
    if not datasets:
        raise InputError(f"{data_dir} holds no dataset_*.npz. Record one with --mode collect.")
    if sum(len(data.scenarios) for data in datasets) == 1:
        print("with one episode only, its last fifth is held out; collect more --seeds for an honest figure")
    for folder in ((models_dir / teacher.file).parent, data_dir, Path(params.out)):
        prepare_folder(folder)

    executor = job.executor(params, options)
    training = Training(
        params, teacher, options.rounds, options.episodes, hard_cases, executor, given_perception=perception
    ).run(datasets)
    if teacher.trains_perception:
        print(f"of {training.frames:,} frames, left out of the perception fit (the first, of both fits):")
        for why, count in training.left_out.items():
            print(f"  {count:>8,}  {why}")
    for path in training.save(models_dir):
        print(f"replaced {path}; the earlier one is {path.with_suffix('.previous.npz').name}")
    print(f"the nets are in {models_dir}")
    suffix = "" if teacher.trains_perception else f"_{teacher.name}"
    write_csv(output.announce(data_dir / f"training_log{suffix}.csv"), LOG_COLUMNS, training.log)
    plot_losses(output.announce(Path(params.out) / f"training_loss{suffix}.png"), training.log)
    output.document.update(
        validation_rmse=training.validation[-1], frames=training.frames, left_out=training.left_out
    )
    return 0
