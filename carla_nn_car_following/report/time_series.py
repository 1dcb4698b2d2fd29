"""--plot of one scenario: each controller's clearance, speed and acceleration over time."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..evaluation.metrics import SMOOTHING
from ..evaluation.runs import Run, user_seed
from ..evaluation.suites.suite import grouped
from ..signals import GAP_OFFSET, Array
from .fonts import plain_text, plain_texts
from .plots import PALETTE, PAPER, save_figure

LABELS = ("clearance (m)", "speed (m/s)", "acceleration (m/s²)")
SIZE = (6.8, 5.2)  # inches: two columns of a paper
_DASHES = ("-", "--", "-.")  # so that the lines differ in a grey print too


@rc_context(PAPER)
def write_time_series(path: Path, runs: Sequence[Run]) -> None:
    """The runs have their traces. Each scenario gets a column of plots; in a platoon, each follower."""
    cases, first = grouped(runs, "scenario").values(), runs[0].result
    figure = Figure(figsize=(SIZE[0] * len(cases), SIZE[1]), constrained_layout=True)
    for axes, own in zip(figure.subplots(3, len(cases), sharex="col", squeeze=False).T, cases, strict=True):
        _draw_case(axes, own)
    name = Path(first["recording"]).name if "recording" in first else first["scenario"]
    caption = f"{name[-90:]}, seed {user_seed(first)}"
    figure.supxlabel(
        fontsize=6, color="#555555", **plain_text(f"{caption}; backend: {first['backend']}", "t")
    )
    save_figure(figure, path, dpi=300)


def _draw_case(axes: Sequence[Axes], runs: Sequence[Run]) -> None:
    lead, names = max((run.trace for run in runs), key=lambda trace: len(trace["t"])), ["lead"]
    lines = axes[1].plot(lead["t"], lead["v_lead"], color="#999999", lw=1.0, ls=":")
    if real := runs[0].case.scenario.real_follower:
        shown = real.t <= runs[0].case.scenario.duration
        lines += _draw(axes, real.t[shown], real.clearance[shown], real.speed[shown], color="black", lw=1.4)
        names.append("real follower" + ("" if real.name == "follower" else f" ({real.name})"))
    for run, colour, dashes in zip(runs, cycle(PALETTE), cycle(_DASHES)):
        t, clearance, speed = run.trace["t"], run.trace["gap_true"] - GAP_OFFSET, run.trace["v_ego"]
        lines += _draw(axes, t, clearance, speed, color=colour, ls=dashes, lw=1.1)
        crashed = run.result["collision"]
        if crashed:
            axes[0].plot(t[-1], 0.0, "x", color=colour, ms=7, mew=1.5, clip_on=False)
        names.append(f"{run.result['controller']} ({run.result['sees']})" + ", collides at x" * crashed)
    for axis, label in zip(axes, LABELS, strict=True):
        axis.set_ylabel(label)
        axis.grid(alpha=0.25)
    axes[0].set_ylim(bottom=min(axes[0].get_ylim()[0], 0.0))
    axes[-1].set_xlabel("time (s)")
    labels, font = plain_texts(names)
    axes[0].legend(lines, labels, prop=font, frameon=False, ncol=3, loc="lower left", bbox_to_anchor=(0, 1))


def _draw(axes: Sequence[Axes], t: Array, clearance: Array, speed: Array, **style: Any) -> list[Any]:
    """Gives one of the lines, for the legend. Acceleration is the change of speed over 0.5 s."""
    later, earlier = (np.interp(t + side * SMOOTHING / 2, t, speed, np.nan, np.nan) for side in (1, -1))
    axes[2].plot(t, (later - earlier) / SMOOTHING, **style)
    axes[1].plot(t, speed, **style)
    return list(axes[0].plot(t, clearance, **style))
