"""Time plots of a run, and loss curves."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..files import replacing
from ..recording import Trace

# From Okabe and Ito's palette, which stays distinct without telling red from green.
BLUE, ORANGE, GREY, PURPLE = "#0072B2", "#E69F00", "#666666", "#CC79A7"
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "SimHei", "PingFang SC")


def draw_curves(axes: Sequence[Axes], trace: Trace) -> None:
    """Gap, speeds and pedals on three axes, with the supervisor's interventions shaded."""
    t, (gap, speed, pedals) = trace["t"], axes
    gap.plot(t, trace["gap_true"], color=BLUE, lw=2.2, label="true")
    if trace["estimated"].any():
        gap.plot(t, trace["gap_est"], color=ORANGE, lw=1, label="estimated")
    gap.plot(t, trace["gap_desired"], "--", color=GREY, lw=1.2, label="desired")
    speed.plot(t, trace["v_ego"], color=BLUE, lw=2.2, label="ego")
    speed.plot(t, trace["v_lead"], color=ORANGE, lw=1.2, label="lead")
    speed.plot(t, trace["v_set"], "--", color=GREY, lw=1.2, label="set speed")
    pedals.plot(t, trace["throttle"], color=BLUE, lw=1.2, label="throttle")
    pedals.plot(t, trace["brake"], color=ORANGE, lw=1.2, label="brake")
    if trace["supervisor"].any():
        pedals.fill_between(
            t, trace["supervisor"], step="post", color=PURPLE, alpha=0.25, lw=0, label="supervisor"
        )
    pedals.set(ylim=(-0.03, 1.03), xlabel="time (s)")
    for axis, label in zip(axes, ("gap (m)", "speed (m/s)", "pedal"), strict=True):
        if trace["collision"][-1]:
            axis.axvline(t[-1], color="black", ls=":", label="collision" if axis is gap else None)
        axis.set_ylabel(label)
        axis.grid(alpha=0.25)
        axis.legend(loc="upper left", bbox_to_anchor=(1.0, 1.0), frameon=False)


def plain_text(title: str) -> dict[str, Any]:
    """Arguments of `Figure.text` that keep a user's name text, in a font that has its letters if any does."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    families = ["DejaVu Sans", *(family for family in _CJK_FONTS if family in installed)]
    letters = {name: font_manager.get_font(font_manager.findfont(name)).get_charmap() for name in families}
    family = min(families, key=lambda name: sum(ord(letter) not in letters[name] for letter in title))
    shown = "".join(letter if ord(letter) in letters[family] else "?" for letter in title)
    return {"s": shown.replace("$", r"\$"), "fontfamily": family}


def plot_run(path: Path, trace: Trace, title: str) -> None:
    figure = Figure(figsize=(10, 7))
    figure.subplots_adjust(left=0.07, right=0.86, top=0.93, bottom=0.08, hspace=0.1)
    draw_curves(figure.subplots(3, sharex=True), trace)
    figure.text(0.5, 0.955, ha="center", fontsize=12, **plain_text(title))
    _save(figure, path)


def plot_losses(path: Path, log: Sequence[Sequence[Any]]) -> None:
    """`log` has the rows of the training log: round, net, epoch, training loss, validation loss."""
    nets = list(dict.fromkeys(row[1] for row in log))
    figure = Figure(figsize=(10, 4))
    figure.subplots_adjust(left=0.1, right=0.98, bottom=0.13, wspace=0.3)
    for axis, net in zip(figure.subplots(1, len(nets), squeeze=False)[0], nets, strict=True):
        rounds, training, validation = np.array([(row[0], *row[3:]) for row in log if row[1] == net]).T
        epochs = np.arange(1, len(rounds) + 1)
        for number in np.unique(rounds):
            own, first = rounds == number, number == rounds[0]
            axis.semilogy(
                epochs[own], training[own], ".-", color=BLUE, ms=3, label="training" if first else None
            )
            axis.semilogy(
                epochs[own], validation[own], ".--", color=ORANGE, ms=3, label="validation" if first else None
            )
            axis.axvline(epochs[own][0] - 0.5, color=GREY, lw=0.6)
        axis.set(title=f"{net} net", xlabel="epoch (each round starts afresh)", ylabel="loss, standardised")
        axis.legend(frameon=False)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=100)
