"""Fits the nets to a teacher or to real followers, and saves them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..config import Params, flag
from ..driving.scenarios import load_scenarios
from ..evaluation.suites.followers import SUITE as FOLLOWERS
from ..nets.folder import find_model, load_perception, perception_folder, warn_if_unpaired
from ..nets.net import CONTROL_NETS, Net, save_models
from ..perception.cues import CUES
from ..perception.selector import SELECTOR_FILE, load_selector
from ..report.control_map import plot_control_map
from ..report.plots import plot_losses
from ..scenario.model import Scenario
from ..scenario.replayed import read_pairs
from ..support.errors import InputError
from ..support.files import content_hash, file_name, prepare_folder, shipped, write_csv
from ..training.closed_loop import INPUT_WEIGHTS
from ..training.dagger import LOG_COLUMNS, Training, unused_frames
from ..training.dataset import Dataset, find_datasets
from ..training.real_followers import FOLLOWER_NET, FollowerTraining
from ..training.selector import train_selector
from ..training.teachers import Teacher, chosen_inputs, net_file, short_name
from .collect import load_teacher, recorded
from .job import Job, Outcome
from .results import not_played
from .validation import names_recordings, refuse_scenario_values

log = logging.getLogger(__name__)


def train(job: Job) -> Outcome:
    params, options = job.params, job.options
    models_dir = Path(params.models_dir)
    hard_cases = load_scenarios(options.hard_cases) if options.hard_cases else []
    if hard_cases and not options.rounds:
        raise InputError("--hard-cases are driven in the rounds of training. Give --rounds 1 or more.")
    if options.nets == "selector":
        return _train_selector_further(job, hard_cases)
    if job.teacher is None and names_recordings(options.teacher):
        return _train_on_followers(job)
    # The teacher may need nets, and a new folder has none yet.
    teachers_job = replace(job, params=replace(params, models_dir=str(perception_folder(models_dir))))
    teacher = load_teacher(teachers_job)
    teacher = replace(teacher, architecture=teacher.architecture.with_hidden(options.hidden))
    perception = None if teacher.trains_perception else load_perception(perception_folder(models_dir))
    job.say(f"The control net learns from {teacher.name}. Inputs: {', '.join(teacher.architecture.inputs)}.")
    if teacher.keeps_state:
        job.say(
            f"{teacher.name} remembers earlier ticks. The net cannot, so it learns only from driven states."
        )
    datasets = _datasets(teachers_job, teacher)
    _prepare_folders(job, models_dir / teacher.file)

    training = Training(
        params, teacher, options.rounds, options.episodes, hard_cases, job.executor, job.say, perception
    ).run(datasets)
    frames, selector = len(training.data), None
    unused = {why: int(rows.sum()) for why, rows in unused_frames(training.data).items()}
    if teacher.trains_perception:
        job.say(f"Of {frames:,} frames, the perception net was not trained on these:")
        for why, count in unused.items():
            job.say(f"  {count:>8,}  {why}")
        if options.rounds and params.selector in (None, "net"):
            selector = train_selector(params, options.episodes, hard_cases, None, job.executor, job.say)
    _save(job, training, selector, models_dir)
    suffix = "" if teacher.trains_perception else f"_{file_name(short_name(teacher.controller))}"
    _write_log(job, suffix, training.log, "loss, standardised")
    if job.writes_to("out"):
        picture = job.writing(Path(params.out) / f"learnt{suffix}.png")
        plot_control_map(picture, training.control, teacher, training.params, [training.data])
    figures: dict[str, Any] = {"validation_rmse": training.validation[-1], "rounds": training.validation}
    figures |= {"frames": frames, "left_out": unused, "path": str(models_dir / teacher.file)}
    is_built_in = teacher.file in CONTROL_NETS.values()
    return Outcome(
        figures,
        f"The nets are in the folder {models_dir}." if is_built_in else _usage(models_dir / teacher.file),
    )


def _train_on_followers(job: Job) -> Outcome:
    options, params = job.options, job.params.defaulting({"vehicle": FOLLOWERS.setup["vehicle"]})
    if (
        options.hard_cases
        or job.scenarios
        or options.given & {"scenario", "lead_trace"}
        or params.controller_values
    ):
        raise InputError(
            "real followers are known only from their recordings. Leave out scenarios and controller.NAME."
        )
    for unused in sorted(options.given & {"rounds", "episodes"}):
        log.warning("%s has no effect when the teacher is a recording.", flag(unused))
    inputs = chosen_inputs(options.inputs, [*INPUT_WEIGHTS]) or FOLLOWER_NET.inputs
    design, source = (
        replace(FOLLOWER_NET, inputs=inputs).with_hidden(options.hidden),
        Path(options.teacher).resolve(),
    )
    notes: list[str] = []
    training = FollowerTraining(
        params, design, read_pairs(options.teacher, params, notes, job.left_out), job.say
    )
    name = source.name if source.is_dir() else source.stem
    _prepare_folders(job, path := Path(params.models_dir) / net_file(name))
    held_out = list(dict.fromkeys(pair.recording for pair in training.held_out))
    split = f"Found {len(training.pairs)} real followers. Held out for validation: {len(training.held_out)}."
    for line in (*notes, *not_played(job.left_out)[1:], split):
        job.say(line)

    net = training.run().net
    net.provenance["teacher"] = name
    net.save(job.writing(path), overwrite=True)  # the job has made the backup
    _write_log(job, f"_{file_name(name)}", training.log, "spacing RMSE (m)")
    figures = {"validation_rmse": training.validation[-1], "rounds": training.validation}
    return Outcome(
        figures | {"held_out": held_out, "left_out": job.left_out, "path": str(path)}, _usage(path)
    )


def _usage(net: Path) -> str:
    return f"To drive with this net, give --controller {net}"


def _prepare_folders(job: Job, net: Path) -> None:
    prepare_folder(net.parent)
    for name in filter(job.writes_to, ("data_dir", "out")):
        prepare_folder(Path(getattr(job.params, name)))


def _write_log(job: Job, suffix: str, rows: Sequence[Sequence[Any]], quantity: str) -> None:
    if job.writes_to("data_dir"):
        write_csv(job.writing(Path(job.params.data_dir) / f"training_log{suffix}.csv"), LOG_COLUMNS, rows)
    if job.writes_to("out"):
        plot_losses(job.writing(Path(job.params.out) / f"training_loss{suffix}.png"), rows, quantity)


def _train_selector_further(job: Job, hard_cases: Sequence[Scenario]) -> Outcome:
    """Each round drives fresh scenes, and goes on from the net of the round before."""
    params, options, models_dir = job.params, job.options, Path(job.params.models_dir)
    if unused := options.given & {"teacher", "inputs", "hidden"}:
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
            f"The selector net in {models_dir} has other inputs, so training starts from the shipped net."
        )
        net = Net.load(shipped("models") / SELECTOR_FILE)
    prepare_folder(models_dir)
    for _ in range(options.rounds):
        net = train_selector(params, options.episodes, hard_cases, net, job.executor, job.say)
    # A new folder gets copies of the other nets, so that it can drive.
    others = ("perception.npz", *CONTROL_NETS.values())
    is_new = not any((models_dir / name).exists() for name in others)
    nets = {name: Net.load(shipped("models") / name) for name in others if is_new} | {SELECTOR_FILE: net}
    _keep_nets(job, models_dir)
    save_models({models_dir / name: each for name, each in nets.items()})
    return Outcome({"selector_rounds": net.provenance["rounds"]}, f"The nets are in the folder {models_dir}.")


def _datasets(job: Job, teacher: Teacher) -> list[Dataset]:
    """The data folder's datasets. The teacher drives first if there are none, or if Python gives a scenario.

    The command line does not do that for the perception net, which should learn from the user's own radar.
    """
    paths = find_datasets(Path(job.params.data_dir)) if job.writes_to("data_dir") else []
    datasets = []
    if not paths and teacher.trains_perception and not job.from_python:
        raise InputError(f"{job.params.data_dir} holds no dataset_*.npz. Record one with --mode collect.")
    if not paths or job.scenarios or (job.from_python and job.options.given & {"scenario", "lead_trace"}):
        without_driver = replace(job, params=replace(job.params, controller=None))
        datasets = [each.dataset for each in recorded(without_driver, teacher)]
    else:
        refuse_scenario_values(job.options, "train")
    for path in paths:
        datasets.append(data := Dataset.load(path))
        reused = teacher.can_reuse_labels(job.params, data)
        note = "" if reused else ", relabelled"
        backend = data.provenance.get("backend")
        job.say(
            f"Read {path}: {len(data):,} frames in {len(data.scenarios)} episodes (backend: {backend}){note}."
        )
    if sum(len(data.scenarios) for data in datasets) == 1:
        job.say(
            "There is only one episode, so its last fifth is held out for validation. "
            "Collect more --seeds to get reliable errors."
        )
    return datasets


def _save(job: Job, training: Training, selector: Net | None, models_dir: Path) -> None:
    perception, control, teacher = training.perception, training.control, training.teacher
    if teacher.file not in CONTROL_NETS.values():  # it stands alone, and replaces none of the folder's nets
        control.save(job.writing(models_dir / teacher.file), overwrite=True)
        return
    _keep_nets(job, models_dir)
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
        job.say(f"To drive with the earlier nets, give --models-dir {kept}")
