"""Compares radar with truth in the recorded datasets, and plots a control net beside its teacher."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..car.radar import RANGE_TO_GAP
from ..nets.net import CONTROL_NETS, Net
from ..report.console import console_table
from ..support.errors import InputError
from ..training.dagger import OTHER_OBJECT
from ..training.dataset import Dataset, find_datasets
from ..training.teachers import TEACHERS
from .job import Job, Outcome
from .variants import check_one_controller, variants_of

MAX_SPREAD, MAX_FAR_SHARE, MIN_TRACKED_SHARE = 1.0, 0.02, 0.5  # m; of frames; of frames with a lead
_INTRODUCTION = (
    "The table compares the radar with the ground truth, in the frames in which the lead is tracked.\n"
    "The mean and the spread are those of the true gap minus the radar's range, in m."
)


def analyze(job: Job) -> Outcome:
    where = Path(job.params.data_dir)
    paths = [where] if where.suffix == ".npz" else find_datasets(where)
    if not paths:
        raise InputError(f"{where} holds no dataset_*.npz. Record one with --mode collect.")
    rows, datasets = [], list(map(Dataset.load, paths))
    for data in datasets:
        rows += [{"backend": data.provenance.get("backend"), **row} for row in range_errors(data)]
    if job.options.plot:
        _plot_net(job, datasets)
    return Outcome({"datasets": rows}, f"{_INTRODUCTION}\n\n{console_table(rows)}")


def range_errors(data: Dataset) -> list[dict[str, Any]]:
    """A row for each scenario, with statistics of the true gap minus the radar range."""
    scenario = np.array(data.scenarios)[data["episode"]]
    return [{"scenario": name, **_figures(data, scenario == name)} for name in dict.fromkeys(data.scenarios)]


def _figures(data: Dataset, chosen: np.ndarray) -> dict[str, Any]:
    with_lead = chosen & data["lead_present"]
    both = with_lead & data["lead_tracked"]
    figures: dict[str, Any] = {"frames": int(chosen.sum()), "tracked": int(both.sum())}
    if both.sum() < 2:
        empty = dict.fromkeys(("mean", "spread", "share_over_5m", "correlation"))
        return figures | empty | {"verdict": "unusable: no frames with a tracked lead"}
    truth, radar = data["gap_true"][both].astype(float), data["radar_d"][both].astype(float)
    error = truth - radar
    far_share = float(np.mean(np.abs(error) > OTHER_OBJECT))
    # A change of lead gives a few very large errors. They are left out of this spread.
    spread_of_rest = error[np.abs(error) <= OTHER_OBJECT].std() if far_share < 1 else np.inf
    faults = (
        (both.sum() < MIN_TRACKED_SHARE * with_lead.sum(), "the lead is mostly not tracked"),
        (far_share > MAX_FAR_SHARE, "the radar often follows something else"),
        (spread_of_rest > MAX_SPREAD, "the range scatters"),
        (abs(np.median(error) - RANGE_TO_GAP) > MAX_SPREAD, f"the offset is far from {RANGE_TO_GAP} m"),
    )
    return figures | {
        "mean": float(error.mean()),
        "spread": float(error.std()),
        "share_over_5m": far_share,
        "correlation": float(np.corrcoef(truth, radar)[0, 1]) if min(truth.std(), radar.std()) > 0 else None,
        "verdict": next((f"poor: {why}" for applies, why in faults if applies), "good"),
    }


def _plot_net(job: Job, datasets: Sequence[Dataset]) -> None:
    from ..report.control_map import plot_control_map  # only here: it takes long to import

    check_one_controller(variants := variants_of(job, "nn"))
    controller = variants[0].controller
    if controller.source or not isinstance(controller.control, Net):
        raise InputError(
            f"{controller.name} has no control net to draw here. Give --controller nn or nn-mpc. "
            "Other nets are drawn when they are trained."
        )
    teacher = next(each for each in TEACHERS.values() if each.file == CONTROL_NETS[controller.name])
    plot_control_map(job.writing(job.options.plot), controller.control, teacher, job.params, datasets)
    job.say("The plot's last column shows only these datasets, without the frames of the DAgger rounds.")
