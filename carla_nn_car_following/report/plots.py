"""Time plots of a run, and loss curves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..driving.recording import Trace
from ..support.files import replacing
from . import MARK
from .curves import clearances, closest_tick
from .fonts import plain_text

# From Okabe and Ito's palette, which stays distinct without telling red from green.
BLUE, ORANGE, GREY, PURPLE, RED = "#0072B2", "#E69F00", "#666666", "#CC79A7", "#D55E00"
PALETTE = (BLUE, ORANGE, "#009E73", PURPLE, RED, "#56B4E9", GREY)
PAPER: Any = {"font.size": 8, "axes.titlesize": 8, "axes.spines.top": False, "axes.spines.right": False}


def draw_curves(axes: Sequence[Axes], trace: Trace) -> None:
    """Clearance, speeds and pedals on three axes. A radar log has no ground truth, and so fewer lines."""
    t, (clearance, speed, pedals), signals = trace["t"], axes, trace | clearances(trace)
    thin: dict[str, Any] = {"color": ORANGE, "lw": 1.2}
    dashed: dict[str, Any] = {"color": GREY, "lw": 1.2, "ls": "--"}
    for axis, name, label, style in (
        (clearance, "clearance_true", "true", {"color": BLUE, "lw": 2.2}),
        (clearance, "clearance_est", "estimated", thin),
        (clearance, "clearance_desired", "desired", dashed),
        (speed, "v_ego", "ego", {"color": BLUE, "lw": 2.2}),
        (speed, "v_lead", "lead", thin),
        (speed, "v_set", "set speed", dashed),
        (pedals, "throttle", "throttle", {"color": BLUE, "lw": 1.2}),
        (pedals, "brake", "brake", thin),
    ):
        if name in signals and np.isfinite(signals[name]).any():
            axis.plot(t, signals[name], label=label, **style)
    for name, label, colour in (
        ("reason", "supervisor acts", PURPLE),
        ("takeover", "take-over request", RED),
    ):
        if name in trace and trace[name].any():
            pedals.fill_between(t, trace[name] > 0, step="post", color=colour, alpha=0.25, lw=0, label=label)
    if (tick := closest_tick(trace)) is not None and "gap_true" in trace:
        label = (
            "collision"
            if trace["collision"][-1]
            else f"min clearance\n{trace['clearance_in_line'][tick]:.2f} m"
        )
        for axis in axes:
            axis.axvline(t[tick], color="black", ls=":", lw=1, label=label if axis is clearance else None)
    pedals.set(ylim=(-0.03, 1.03), xlabel="time (s)")
    for axis, label in zip(axes, ("clearance (m)", "speed (m/s)", "pedal"), strict=True):
        axis.set_ylabel(label)
        axis.grid(alpha=0.25)
        if axis.lines:
            axis.legend(loc="upper left", bbox_to_anchor=(1.0, 1.0), frameon=False)


def plot_run(path: Path, trace: Trace, title: str) -> None:
    figure = Figure(figsize=(10, 7))
    figure.subplots_adjust(left=0.07, right=0.82, top=0.93, bottom=0.08, hspace=0.1)
    draw_curves(figure.subplots(3, sharex=True), trace)
    figure.text(0.5, 0.955, ha="center", fontsize=12, **plain_text(title))
    save_figure(figure, path)


def plot_losses(path: Path, log: Sequence[Sequence[Any]], quantity: str) -> None:
    """`log` has the rows of the training log: round, net, epoch, training loss, validation loss."""
    nets = list(dict.fromkeys(row[1] for row in log))
    figure = Figure(figsize=(10, 4))
    figure.subplots_adjust(left=0.1, right=0.98, bottom=0.13, wspace=0.3)
    for axis, net in zip(figure.subplots(1, len(nets), squeeze=False)[0], nets, strict=True):
        rounds, own_epochs, training, validation = np.array(
            [(row[0], *row[2:]) for row in log if row[1] == net]
        ).T
        epochs = np.cumsum(np.maximum(np.diff(own_epochs, prepend=0), 1))  # counted on through the rounds
        lines = ("training", training, ".-", BLUE), ("validation", validation, ".--", ORANGE)
        for number in np.unique(rounds):
            own = rounds == number
            for label, loss, style, colour in lines:
                axis.semilogy(epochs[own], loss[own], style, color=colour, ms=3, label=label)
            axis.axvline(epochs[own][0] - 0.5, color=GREY, lw=0.6)
        xlabel = "epoch (each round starts afresh)" if np.ptp(rounds) else "epoch"
        axis.set(title=f"{net} net", xlabel=xlabel, ylabel=quantity)
        axis.legend(handles=list(axis.lines)[:2], frameon=False)
    save_figure(figure, path)


def save_figure(figure: Figure, path: Path, dpi: int = 100) -> None:
    """A PDF gets TrueType fonts, because publishers refuse the default Type 3 ones."""
    metadata = {"Software" if path.suffix.lower() == ".png" else "Creator": MARK}
    with replacing(path) as scratch, rc_context({"pdf.fonttype": 42}):
        figure.savefig(scratch, metadata=metadata, dpi=dpi)
