"""Fits the nets to the recorded frames, adds DAgger rounds, and saves the nets."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ..config import Params
from ..driving.scenarios import load_scenarios
from ..nets.folder import CONTROL_NETS, find_model, load_perception, mark_pair, warn_if_unpaired
from ..nets.model import Model
from ..perception.selector import SELECTOR_FILE
from ..report.learnt import plot_learnt
from ..report.plots import plot_losses
from ..support.errors import InputError
from ..support.files import prepare_folder, shipped, write_csv
from ..training.dagger import LOG_COLUMNS, Training
from ..training.dataset import Dataset, find_datasets
from ..training.samples import labels_fit
from ..training.selector import train_selector
from ..training.teachers import TEACHERS, Teacher
from .collect import recorded
from .job import Job, Outcome
from .variants import refuse_scenario_values, refuse_sweep


def train(job: Job) -> Outcome:
    params, options = job.params, job.options
    teacher = TEACHERS[options.teacher].with_hidden(options.hidden)
    models_dir, data_dir, out = Path(params.models_dir), Path(params.data_dir), Path(params.out)
    hard_cases = load_scenarios(options.hard_cases) if options.hard_cases else []
    if hard_cases and not options.rounds:
        raise InputError("--hard-cases are driven in the DAgger rounds. Give --rounds 1 or more.")
    teacher.make_law(params)  # a missing extra is reported before any work is done
    perception = None
    if not teacher.trains_perception:
        has_one = (models_dir / "perception.npz").exists()
        perception = load_perception(models_dir if has_one else shipped("models"))
    datasets = _datasets(job, teacher)
    for folder in [
        (models_dir / teacher.file).parent,
        *[data_dir] * job.fills("data_dir"),
        *[out] * job.fills("out"),
    ]:
        prepare_folder(folder)

    training = Training(
        params, teacher, options.rounds, options.episodes, hard_cases, job.executor, job.say, perception
    ).run(datasets)
    if teacher.trains_perception:
        job.say(f"of {training.frames:,} frames, left out of the perception fit (the first, of both fits):")
        for why, count in training.left_out.items():
            job.say(f"  {count:>8,}  {why}")
    selector = None
    if teacher.trains_perception and options.rounds and params.selector != "rule":
        selector, losses = train_selector(params, options.episodes, job.executor, job.say)
        job.say(f"selector: validation cross-entropy {losses[-1][1]:.4f}")
    _save(job, training, selector, models_dir)
    suffix = "" if teacher.trains_perception else f"_{teacher.name}"
    if job.fills("data_dir"):
        write_csv(job.writing(data_dir / f"training_log{suffix}.csv"), LOG_COLUMNS, training.log)
    if job.fills("out"):
        plot_losses(job.writing(out / f"training_loss{suffix}.png"), training.log)
        picture = job.writing(out / f"learnt{suffix}.png")
        plot_learnt(picture, training.control, teacher, training.params, [training.data])
    figures = {"validation_rmse": training.validation[-1], "rounds": training.validation}
    document = figures | {"frames": training.frames, "left_out": training.left_out}
    return Outcome(document, f"the nets are in {models_dir}")


def _datasets(job: Job, teacher: Teacher) -> list[Dataset]:
    """The data folder's datasets. From Python, more are recorded if a scenario is given or none exist."""
    paths = find_datasets(Path(job.params.data_dir)) if job.fills("data_dir") else []
    datasets = []
    if job.from_python and (job.scenarios or job.options.given & {"scenario", "lead_trace"} or not paths):
        datasets = [data for _, data in recorded(replace(job, controllers=["classic"]))]
    elif not paths:
        raise InputError(f"{job.params.data_dir} holds no dataset_*.npz. Record one with --mode collect.")
    else:
        refuse_sweep(job)
        refuse_scenario_values(job, "train")
    for path in paths:
        datasets.append(data := Dataset.load(path))
        note = (
            "" if labels_fit(data, teacher, job.params) else "; relabelled for this teacher and these gains"
        )
        backend = data.provenance.get("backend")
        job.say(f"{path}: {len(data):,} frames, {len(data.scenarios)} episodes, {backend}{note}")
    if sum(len(data.scenarios) for data in datasets) == 1:
        job.say(
            "with one episode only, its last fifth is held out; collect more --seeds for an honest figure"
        )
    return datasets


def _save(job: Job, training: Training, selector: Model | None, models_dir: Path) -> None:
    _keep_nets(job, models_dir)
    mark_pair(training.perception, training.control, training.teacher.trains_perception)
    training.save(models_dir, selector)
    for file in CONTROL_NETS.values():
        warn_if_unpaired(models_dir, file)


def _keep_nets(job: Job, models_dir: Path) -> None:
    """Copy the whole set of nets, so that the copy works as a --models-dir."""
    paths = {
        name: find_model(models_dir, name)
        for name in ("perception.npz", SELECTOR_FILE, *CONTROL_NETS.values())
    }
    if nets := {name: path for name, path in paths.items() if path.is_file()}:
        are_ours = all(path.resolve().is_relative_to(shipped("models")) for path in nets.values())
        at_home = models_dir.resolve() in (shipped("models"), Path(Params.models_dir).resolve())
        is_first = are_ours and at_home and not (models_dir / "shipped").exists()
        kept = job.keeper.keep_together(nets, models_dir, "shipped" if is_first else "")
        job.say(f"to drive with the earlier nets, give --models-dir {kept}")
