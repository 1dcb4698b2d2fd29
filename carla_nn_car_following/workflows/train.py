"""Fits the nets to the recorded frames, adds DAgger rounds, and saves the nets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..config import Params, flag
from ..driving.scenarios import load_scenarios
from ..nets.folder import CONTROL_NETS, find_model, load_perception, warn_if_unpaired
from ..nets.model import Model, save_models
from ..perception.cues import CUES
from ..perception.selector import SELECTOR_FILE, load_selector
from ..report.control_map import plot_control_map
from ..report.plots import plot_losses
from ..scenario.model import Scenario
from ..support.errors import InputError
from ..support.files import content_hash, prepare_folder, shipped, write_csv
from ..training.dagger import LOG_COLUMNS, Training, unused_frames
from ..training.dataset import Dataset, find_datasets
from ..training.selector import train_selector
from ..training.teachers import TEACHERS, Teacher
from .collect import recorded
from .job import Job, Outcome
from .validation import refuse_scenario_values


def train(job: Job) -> Outcome:
    params, options = job.params, job.options
    teacher = TEACHERS[options.teacher].with_hidden(options.hidden)
    models_dir, data_dir, out = Path(params.models_dir), Path(params.data_dir), Path(params.out)
    hard_cases = load_scenarios(options.hard_cases) if options.hard_cases else []
    if hard_cases and not options.rounds:
        raise InputError("--hard-cases are driven in the rounds of training. Give --rounds 1 or more.")
    if options.nets == "selector":
        return _train_selector_further(job, hard_cases)
    teacher.make_law(params)  # a missing extra is reported before any work is done
    perception = None
    if not teacher.trains_perception:
        has_one = (models_dir / "perception.npz").exists()
        perception = load_perception(models_dir if has_one else shipped("models"))
    datasets = _datasets(job, teacher)
    prepare_folder((models_dir / teacher.file).parent)
    for name in filter(job.writes_to, ("data_dir", "out")):
        prepare_folder(Path(getattr(params, name)))

    training = Training(
        params, teacher, options.rounds, options.episodes, hard_cases, job.executor, job.say, perception
    ).run(datasets)
    frames, selector = len(training.data), None
    unused = {why: int(rows.sum()) for why, rows in unused_frames(training.data).items()}
    if teacher.trains_perception:
        job.say(f"of {frames:,} frames, left out of the perception fit (the first, of both fits):")
        for why, count in unused.items():
            job.say(f"  {count:>8,}  {why}")
        if options.rounds and params.selector in (None, "net"):
            selector = train_selector(params, options.episodes, hard_cases, None, job.executor, job.say)
    _save(job, training, selector, models_dir)
    suffix = "" if teacher.trains_perception else f"_{teacher.name}"
    if job.writes_to("data_dir"):
        write_csv(job.writing(data_dir / f"training_log{suffix}.csv"), LOG_COLUMNS, training.log)
    if job.writes_to("out"):
        plot_losses(job.writing(out / f"training_loss{suffix}.png"), training.log)
        picture = job.writing(out / f"learnt{suffix}.png")
        plot_control_map(picture, training.control, teacher, training.params, [training.data])
    figures = {"validation_rmse": training.validation[-1], "rounds": training.validation}
    return Outcome(figures | {"frames": frames, "left_out": unused}, f"the nets are in {models_dir}")


def _train_selector_further(job: Job, hard_cases: Sequence[Scenario]) -> Outcome:
    """Each round drives fresh scenes, and goes on from the net of the round before."""
    params, options, models_dir = job.params, job.options, Path(job.params.models_dir)
    if unused := options.given & {"teacher", "hidden"}:
        raise InputError(
            f"{flag(min(unused))} is for the control net. Leave it out, or leave out --nets selector."
        )
    net = load_selector(params)
    if not (net and options.rounds):
        raise InputError(
            "--nets selector needs --rounds 1 or more, and cannot take --selector rule or truth."
        )
    if net.inputs != CUES:
        job.say(
            f"the selector in {models_dir} lacks today's inputs, so training goes on from the shipped one"
        )
        net = Model.load(shipped("models") / SELECTOR_FILE)
    prepare_folder(models_dir)
    for _ in range(options.rounds):
        net = train_selector(params, options.episodes, hard_cases, net, job.executor, job.say)
    # A new folder gets copies of the other nets, so that it can drive.
    others = ("perception.npz", *CONTROL_NETS.values())
    is_new = not any((models_dir / name).exists() for name in others)
    nets = {name: Model.load(shipped("models") / name) for name in others if is_new} | {SELECTOR_FILE: net}
    _keep_nets(job, models_dir)
    save_models({models_dir / name: each for name, each in nets.items()})
    return Outcome({"selector_rounds": net.provenance["rounds"]}, f"the nets are in {models_dir}")


def _datasets(job: Job, teacher: Teacher) -> list[Dataset]:
    """The data folder's datasets. From Python, more are recorded if a scenario is given or none exist."""
    paths = find_datasets(Path(job.params.data_dir)) if job.writes_to("data_dir") else []
    datasets = []
    if job.from_python and (job.scenarios or job.options.given & {"scenario", "lead_trace"} or not paths):
        datasets = [data for _, data in recorded(replace(job, controllers=["classic"]))]
    elif not paths:
        raise InputError(f"{job.params.data_dir} holds no dataset_*.npz. Record one with --mode collect.")
    else:
        refuse_scenario_values(job.options, "train")
    for path in paths:
        datasets.append(data := Dataset.load(path))
        reused = teacher.can_reuse_labels(job.params, data)
        note = "" if reused else "; relabelled for this teacher and these gains"
        backend = data.provenance.get("backend")
        job.say(f"{path}: {len(data):,} frames, {len(data.scenarios)} episodes, {backend}{note}")
    if sum(len(data.scenarios) for data in datasets) == 1:
        job.say(
            "with one episode only, its last fifth is held out; collect more --seeds for an honest figure"
        )
    return datasets


def _save(job: Job, training: Training, selector: Model | None, models_dir: Path) -> None:
    _keep_nets(job, models_dir)
    perception, control, teacher = training.perception, training.control, training.teacher
    # The control net stores a hash of its perception net, so that a wrong pair can be detected.
    if teacher.trains_perception:
        perception.provenance["pair"] = content_hash(b"".join(w.tobytes() for w in perception.mlp.weights))
    control.provenance["pair"] = perception.provenance.get("pair")
    nets = {teacher.file: control, SELECTOR_FILE: selector}
    if teacher.trains_perception or not (models_dir / "perception.npz").exists():
        nets = {"perception.npz": perception} | nets
    save_models({models_dir / name: net for name, net in nets.items() if net})
    for file in CONTROL_NETS.values():
        warn_if_unpaired(models_dir, file)


def _keep_nets(job: Job, models_dir: Path) -> None:
    """Copy the whole set of nets, so that the copy works as a --models-dir."""
    names = "perception.npz", SELECTOR_FILE, *CONTROL_NETS.values()
    if nets := {name: path for name in names if (path := find_model(models_dir, name)).is_file()}:
        are_shipped = all(path.resolve().is_relative_to(shipped("models")) for path in nets.values())
        is_default_folder = models_dir.resolve() in (shipped("models"), Path(Params.models_dir).resolve())
        is_first = are_shipped and is_default_folder and not (models_dir / "shipped").exists()
        kept = job.backups.keep_together(nets, models_dir, "shipped" if is_first else "")
        job.say(f"to drive with the earlier nets, give --models-dir {kept}")
