"""How the same runs differ between CARLA and the embedded simulator: a table, a verdict and a page."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..evaluation.runs import Row, Run
from .curves import clearances, for_json, thinned, thinned_times
from .rendering import render

Comparison = Sequence[Run]  # one case and controller, driven on each of the SIDES

SIDES = "CARLA", "embedded", "calibrated"
_HEADINGS = {
    "min_clearance": "min clearance m",
    "mean_abs_gap_error": "gap error m",
    "max_decel": "max decel m/s2",
    "gap_rmse": "gap RMSE m",
}

_SIGNALS = {"clearance_true": "clearance, m", "v_ego": "speed, m/s"}


def difference_rows(comparisons: Sequence[Comparison]) -> list[Row]:
    return [
        {
            "scenario": run.result["scenario"],
            "controller": run.result["controller"],
            "sees": run.result["sees"],
            "on": side,
            "collision": run.result["collision"],
            **{heading: run.result[key] for key, heading in _HEADINGS.items()},
            "gap off CARLA m": _rms_difference(run, runs[0], "gap_true"),
            "speed off CARLA m/s": _rms_difference(run, runs[0], "v_ego"),
        }
        for runs in comparisons
        for side, run in zip(SIDES, runs, strict=True)
    ]


def verdict(comparisons: Sequence[Comparison]) -> list[str]:
    """A sentence for the embedded simulator as it is, and one for it with the calibrated file."""
    sentences = []
    for index, car in ((1, "As it is"), (2, "With the calibrated file")):
        pairs = [(runs[0].result, runs[index].result) for runs in comparisons]
        agreed = sum(carla["collision"] == embedded["collision"] for carla, embedded in pairs)
        extra_clearance = [
            (embedded["min_clearance"] or 0.0) - (carla["min_clearance"] or 0.0) for carla, embedded in pairs
        ]
        sentences.append(
            f"{car}, the embedded simulator agrees with CARLA on a collision or none in {agreed} of "
            f"{len(pairs)} runs. Its minimum clearance minus CARLA's is "
            f"{min(extra_clearance):+.2f} to {max(extra_clearance):+.2f} m."
        )
    return sentences


def _rms_difference(one: Run, other: Run, signal: str) -> float | None:
    """Over the ticks that both runs have."""
    ticks = min(len(one.trace[signal]), len(other.trace[signal]))
    difference = one.trace[signal][:ticks] - other.trace[signal][:ticks]
    difference = difference[np.isfinite(difference)]
    return None if one is other or not len(difference) else float(np.sqrt(np.mean(difference**2)))


def write_differences_page(
    path: Path,
    comparisons: Sequence[Comparison],
    tables: Mapping[str, Sequence[Row]],
    notes: Sequence[str],
    warnings: Sequence[str],
) -> None:
    """The keys of `tables` are headings."""
    charts = [chart for carla, embedded, _ in comparisons for chart in _charts(carla, embedded)]
    title = "CARLA beside the embedded simulator"
    render(path, "differences.html.j2", (), charts, warnings, title=title, tables=tables, notes=notes)


def _charts(carla: Run, embedded: Run) -> Iterator[dict[str, Any]]:
    name, traces = "{controller}, {scenario}".format(**carla.result), (carla.trace, embedded.trace)
    t = max((trace["t"] for trace in traces), key=len)  # a collision ends a run early
    for signal, label in _SIGNALS.items():
        lines = []
        for backend, trace, style in zip(SIDES, traces, ("blue", "orange dotted"), strict=False):
            values = np.interp(t, trace["t"], (trace | clearances(trace))[signal], right=np.nan)
            lines.append({"label": backend, "values": for_json(thinned(values)), "style": style})
        yield {"title": f"{name}: {label}", "t": for_json(thinned_times(t)), "lines": lines}
