"""--plot: a metric against one varied value, or a map over two. Sized for a column of a paper."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..config import OF_CONTROLLER, Params
from ..control.laws.idm import IDMParameters
from ..control.laws.mpc import MPCWeights
from ..evaluation.columns import shown_heading
from ..evaluation.meanings import METRICS, unit_of
from ..evaluation.runs import RunResult
from ..evaluation.summary import RATES, estimate
from ..scenario.model import PARTS
from ..support.declared import specs
from ..support.errors import InputError, unknown
from ..support.grouping import group_by
from .fonts import plain_text, plain_texts
from .plots import PALETTE, PAPER, save_figure
from .table import with_powers

MAX_TESTS = 6  # with more suites or scenarios than this, one panel pools them
MAX_TICKS = 12
PANEL_SIZE = (3.4, 2.6)  # inches

Panels = dict[str, list[RunResult]]


def check_plot(varied: Mapping[str, Sequence[Any]], metric: str) -> None:
    if metric and metric not in (*RATES, *METRICS):
        raise unknown("--metric", metric, ["passed", *METRICS])
    swept = [name for name, values in varied.items() if len(set(values)) > 1 and name != "controller"]
    if len(swept) > 2:
        raise InputError(f"--plot shows one or two varied names, not {len(swept)}. Use --table for more.")


@rc_context(PAPER)
def write_plot(path: Path, results: Sequence[RunResult], metric: str) -> None:
    """With nothing varied, the controllers are shown side by side."""
    varied = {name: _values(results, name) for name in results[0].get("varied", {})}
    swept = {name: values for name, values in varied.items() if len(values) > 1 and name != "controller"}
    tests = group_by(results, lambda result: str(result.get("suite") or result["scenario"]))
    if len(tests) > MAX_TESTS:
        tests = {f"{len(tests)} {'suites' if results[0].get('suite') else 'scenarios'}": list(results)}
    usual = "spacing_rmse" if [*tests] == ["followers"] else "min_clearance"
    if len(swept) == 2:
        figure = _maps(tests, swept, metric or "passed")
    else:
        figure = _lines(tests, next(iter(swept), "controller"), metric or usual)
    save_figure(figure, path, dpi=300)


def _lines(tests: Panels, name: str, metric: str) -> Figure:
    everything = [result for results in tests.values() for result in results]
    values = _values(everything, name)
    places = np.array(values if _are_numbers(values) else range(len(values)), dtype=float)
    series = [""] if name == "controller" else list(group_by(everything, _series_label))
    wide = 0.3 * len(values) if name == "controller" else 0.0
    figure, axes = _panels(tests, (max(PANEL_SIZE[0], wide), PANEL_SIZE[1] + 0.15 * len(series)))
    for axis, results in zip(axes, tests.values(), strict=True):
        cells = group_by(results, lambda result: (series[0] and _series_label(result), _value(result, name)))
        for index, (driver, colour, marker) in enumerate(zip(series, cycle(PALETTE), cycle("os^Dv"))):
            found = [estimate(cells.get((driver, value), []), metric) for value in values]
            mean, low, high = np.array([each or [None] * 3 for each in found], dtype=float).T
            style: dict[str, Any] = {
                "color": colour,
                "marker": marker if len(values) <= 40 else "",
                "ms": 3.5,
            }
            if _are_numbers(values):
                axis.plot(places, mean, label=str(index), **style)
                axis.fill_between(places, low, high, color=colour, alpha=0.2, lw=0)
            else:
                dodged = places + 0.4 * ((index + 0.5) / len(series) - 0.5)
                errors = np.abs([mean - low, high - mean])
                axis.errorbar(dodged, mean, errors, ls="", label=str(index), **style)
        if not _are_numbers(values):
            _name_ticks(axis, "x", values, most=40)
            axis.set_xlim(-0.5, len(values) - 0.5)
        if metric in RATES:
            axis.set_ylim(-0.04, 1.04)
        axis.set_xlabel(**plain_text(_axis_label(name), "xlabel"))
        axis.set_ylabel(_metric_label(metric))
        axis.grid(alpha=0.25)
    if series[0]:
        labels, font = plain_texts(series)
        handles = axes[0].get_legend_handles_labels()[0]
        axes[0].legend(handles, labels, prop=font, frameon=False, loc="lower left", bbox_to_anchor=(0, 1.08))
    _caption(figure, everything, "means with 95 % intervals")
    return figure


def _maps(tests: Panels, swept: Mapping[str, list[Any]], metric: str) -> Figure:
    (across, columns), (up, rows) = swept.items()
    panels = {
        f"{test}\n{driver}": own
        for test, results in tests.items()
        for driver, own in group_by(results, _series_label).items()
    }
    grids = []
    for results in panels.values():
        cells = group_by(results, lambda result: (_value(result, across), _value(result, up)))
        grids.append(np.array([[_mean(cells.get((x, y), []), metric) for x in columns] for y in rows]))
    known = np.array(grids)[np.isfinite(grids)]
    low, high = (0, 1) if metric in RATES or not known.size else (known.min(), known.max())
    figure, axes = _panels(panels, (PANEL_SIZE[0], PANEL_SIZE[1] + 0.3))
    edges = np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    for axis, grid in zip(axes, grids, strict=True):
        mesh = axis.pcolormesh(*edges, np.ma.masked_invalid(grid), cmap="cividis", vmin=low, vmax=high)
        for (y, x), value in np.ndenumerate(grid if len(columns) <= 8 and len(rows) <= MAX_TICKS else []):
            text = "" if np.isnan(value) else _share(value) if metric in RATES else f"{value:.3g}"
            ink = "black" if value > (low + high) / 2 else "white"
            axis.text(x, y, text, color=ink, ha="center", va="center", fontsize=6.5)
        _name_ticks(axis, "x", columns)
        _name_ticks(axis, "y", rows)
        axis.set_xlabel(**plain_text(_axis_label(across), "xlabel"))
        axis.set_ylabel(**plain_text(_axis_label(up), "ylabel"))
    figure.colorbar(mesh, ax=axes, label=_metric_label(metric))
    _caption(figure, next(iter(tests.values())), "each cell is the mean of its runs")
    return figure


def _mean(results: Sequence[RunResult], metric: str) -> float:
    values = [result[metric] for result in results if result.get(metric) is not None]
    return sum(values) / len(values) if values else math.nan


def _share(value: float) -> str:
    """As a percentage. Only exactly 0 and 1 are shown as 0% and 100%."""
    return f"{value if value in (0, 1) else min(max(value, 0.01), 0.99):.0%}"


def _panels(panels: Panels, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    columns = min(len(panels), 2)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(columns * size[0], rows * size[1]), constrained_layout=True)
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(len(panels))]
    for axis, title in zip(axes, panels, strict=True):
        lines, font = plain_texts(title.rsplit("\n", 1))
        axis.set_title("\n".join(lines), fontproperties=font, loc="left")
    return figure, axes


def _caption(figure: Figure, results: Sequence[RunResult], what: str) -> None:
    figure.supxlabel(f"{what}; backend: {results[0]['backend']}", fontsize=6, color="#555555")


def _name_ticks(axis: Axes, side: str, values: Sequence[Any], most: int = MAX_TICKS) -> None:
    places = range(0, len(values), math.ceil(len(values) / most))
    labels, font = plain_texts(["auto" if values[at] is None else values[at] for at in places])
    crowded = side == "x" and max(map(len, labels)) * len(labels) > 48
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    own = axis.xaxis if side == "x" else axis.yaxis
    own.set_ticks(places)
    own.set_ticklabels(labels, fontproperties=font, **slant)


def _series_label(result: RunResult) -> str:
    """A line's label. It leaves out the perception and the supervisor if one of them is on an axis."""
    on_an_axis = {"perception", "supervisor"} & result.get("varied", {}).keys()
    return result["controller"] + ("" if on_an_axis else f" ({result['sees']})")


def _value(result: RunResult, name: str) -> Any:
    return _series_label(result) if name == "controller" else result["varied"][name]


def _values(results: Sequence[RunResult], name: str) -> list[Any]:
    values = list(dict.fromkeys(_value(result, name) for result in results))
    return sorted(values) if _are_numbers(values) else values


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, (int, float)) and not isinstance(value, bool) for value in values)


def _axis_label(name: str) -> str:
    """A varied name with its unit. A path such as vehicles.0.speed has the unit of its last key."""
    key = name.rpartition(".")[2].lower()
    of_controller = name.startswith(OF_CONTROLLER)
    owners = (IDMParameters, MPCWeights) if of_controller else (*PARTS.values(), Params)
    units = [spec.unit for owner in owners for spec in specs(owner).values() if spec.name.lower() == key]
    return f"{name} ({units[0]})" if any(units[:1]) else name


def _metric_label(metric: str) -> str:
    unit = unit_of(metric) or "share of ticks" * metric.endswith("_share")
    name = with_powers(shown_heading(metric)).removesuffix(f" {unit}").replace("TTC", "time to collision")
    return RATES.get(metric) or name + (f" ({unit})" if unit else "")
