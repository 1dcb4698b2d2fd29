"""Maps of a control net's output over gap and relative speed, beside its teacher's and the training data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ..config import Params
from ..nets.folder import PEDAL_OUTPUTS, command_of
from ..nets.net import GAINS, Net
from ..signals import Array
from ..training.dataset import Dataset
from ..training.states import inputs_of
from ..training.teachers import Teacher
from .plots import PAPER, save_figure

ROW_SPEEDS, SPEED_BAND = (5.0, 15.0, 25.0), 5.0  # m/s: each row shows the frames within this band
GAPS, V_RELS = np.linspace(4.0, 100.0, 49), np.linspace(-20.0, 10.0, 31)


def output_grids(net: Net, teacher: Teacher, params: Params, speed: float) -> Array:
    """The net's and the teacher's output as (V_RELS, GAPS). NaN where the steady lead would reverse."""
    trained = {key: net.provenance[key] for key in (*GAINS, "d0", "headway") if key in net.provenance}
    params = replace(params, **{key: value for key, value in trained.items() if not isinstance(value, list)})
    gap, v_rel = np.meshgrid(GAPS, V_RELS)
    possible = v_rel + speed >= 0
    states = {"gap": gap[possible], "v_rel": v_rel[possible], "speed": np.full(possible.sum(), speed)}
    grids = np.full((2, *gap.shape), np.nan)
    for grid, output in zip(
        grids, (net(inputs_of(net.inputs, states, params)), teacher.labels(params, states)), strict=True
    ):
        grid[possible] = command_of(net, output)
    return grids


@rc_context(PAPER)
def plot_control_map(
    path: Path, net: Net, teacher: Teacher, params: Params, datasets: Sequence[Dataset]
) -> None:
    own, taught = np.stack([output_grids(net, teacher, params, speed) for speed in ROW_SPEEDS], axis=1)
    output = "pedal (throttle positive)" if net.outputs == PEDAL_OUTPUTS else "acceleration (m/s²)"
    size, error = np.nanmax(np.abs(taught)), max(np.nanmax(np.abs(own - taught)), 1e-3)
    columns: list[tuple[str, Array, str, dict[str, Any]]] = [
        ("the net", own, output, {"cmap": "RdBu", "vmin": -size, "vmax": size}),
        (f"its teacher, {teacher.name}", taught, output, {"cmap": "RdBu", "vmin": -size, "vmax": size}),
        ("net minus teacher", own - taught, "difference", {"cmap": "PuOr", "vmin": -error, "vmax": error}),
    ]
    counts = np.array([_frames_near(datasets, speed) for speed in ROW_SPEEDS])
    if counts.any():
        style = {"cmap": "viridis", "norm": LogNorm(1, max(counts.max(), 10))}
        where = f"frames within {SPEED_BAND:g} m/s of that speed"
        columns.append(("where the driven data lay", np.where(counts, counts, np.nan), where, style))
    figure = Figure(figsize=(2.5 * len(columns), 6.4), constrained_layout=True)
    axes = figure.subplots(len(ROW_SPEEDS), len(columns), sharex=True, sharey=True)
    for column, (title, grids, label, style) in zip(axes.T, columns, strict=True):
        for axis, grid in zip(column, grids, strict=True):
            axis.set_facecolor("#d9d9d9")
            values = np.ma.masked_invalid(grid)
            mesh = axis.pcolormesh(GAPS, V_RELS, values, shading="nearest", rasterized=True, **style)
        column[0].set_title(title)
        column[-1].set_xlabel("gap (m)")
        figure.colorbar(mesh, ax=list(column), label=label, location="bottom", aspect=18, pad=0.02)
    for axis, speed in zip(axes[:, 0], ROW_SPEEDS, strict=True):
        axis.set_ylabel(f"at {speed:g} m/s\nrelative speed (m/s)")
    ranges = ", ".join(f"{name} {low:.3g} to {high:.3g}" for name, (low, high) in net.ranges.items())
    figure.suptitle(
        f"Behind a steady lead. Grey: {'no frames, or ' if counts.any() else ''}the lead would reverse.\n"
        f"Trained range: {ranges}.",
        fontsize=7,
    )
    save_figure(figure, path, dpi=200)


def _frames_near(datasets: Sequence[Dataset], speed: float) -> Array:
    edges = [np.append(grid, 2 * grid[-1] - grid[-2]) - (grid[1] - grid[0]) / 2 for grid in (V_RELS, GAPS)]
    counts = np.zeros((len(V_RELS), len(GAPS)))
    for data in datasets:
        near = (data["lead_present"] > 0) & (np.abs(data["v_ego"] - speed) <= SPEED_BAND)
        counts += np.histogram2d(data["v_rel_true"][near], data["gap_true"][near], edges)[0]
    return counts
