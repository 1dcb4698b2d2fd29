"""One page of how the same runs differ between CARLA and the embedded simulator."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..driving.recording import Trace
from ..evaluation.runs import Row
from .curves import clearances, for_json, thinned, thinned_times
from .provenance import versions
from .rendering import render

_SIGNALS = {"clearance_true": "clearance, m", "v_ego": "speed, m/s"}


def write_differences_page(
    path: Path,
    title: str,
    tables: Mapping[str, Sequence[Row]],
    notes: Sequence[str],
    traces: Mapping[str, Mapping[str, Trace]],
    warnings: Sequence[str] = (),
) -> None:
    """The keys of `tables` are headings. Those of `traces` are the names of runs, and then backends."""
    charts = [chart for name, by_backend in traces.items() for chart in _charts(name, by_backend)]
    render(
        path,
        "differences.html.j2",
        charts=charts,
        warnings=warnings,
        title=title,
        tables=tables,
        notes=notes,
        provenance=versions(),
    )


def _charts(name: str, traces: Mapping[str, Trace]) -> Iterator[dict[str, Any]]:
    t = max((trace["t"] for trace in traces.values()), key=len)  # a collision ends a run early
    for signal, label in _SIGNALS.items():
        lines = []
        for (backend, trace), style in zip(traces.items(), ("blue", "orange dotted"), strict=False):
            values = np.interp(t, trace["t"], (trace | clearances(trace))[signal], right=np.nan)
            lines.append({"label": backend, "values": for_json(thinned(values)), "style": style})
        yield {"title": f"{name}: {label}", "t": for_json(thinned_times(t)), "lines": lines}
