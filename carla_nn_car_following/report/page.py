"""The HTML report: one file that opens offline, of bounded size however much was driven."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..config import Params
from ..declared import specs
from ..evaluation.runs import Run
from ..evaluation.suites.suite import grouped
from ..evaluation.summary import summarise
from ..files import write_text
from ..radar import MOUNT_X
from ..vehicle import EGO_LENGTH, EGO_WIDTH
from .curves import curves_of, listed
from .maps import axis_label, maps_of
from .provenance import senses
from .replay import BEHIND, Frame, Replay, scenery_of
from .table import cell
from .waves import waves_of

FRAME_BUDGET = 2400  # shared by the replays of a page; a frame takes 1.2 kB at most
MAX_TABLE_ROWS = 200
_TEMPLATES = Path(__file__).parent / "templates"

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Page:
    title: str
    runs: Sequence[Run]
    replays: Sequence[Replay]  # worst first
    commands: Sequence[str]  # for each replay, the one that drives it again
    provenance: Mapping[str, str]
    params: Params
    tables: Sequence[Sequence[Row]] = ()
    notes: Sequence[str] = ()
    setup: Mapping[str, str] = field(default_factory=dict)


def write_page(path: Path, page: Page) -> None:
    templates = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["cell"] = lambda value: value if isinstance(value, str) else cell(value)
    templates.filters["axis"] = axis_label
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    data = {
        "geometry": {"behind": BEHIND, "radar": MOUNT_X, "ego": (EGO_LENGTH, EGO_WIDTH)},
        "replays": [_replay_data(replay, FRAME_BUDGET // len(page.replays)) for replay in page.replays],
        "waves": waves_of(page.runs),
    }
    html = templates.get_template("page.html.j2").render(
        page=page,
        data=data,
        verdicts={name: _verdict(runs) for name, runs in grouped(page.runs, "controller").items()},
        tables=[_table(rows) for rows in _bounded(page) if rows],
        maps=maps_of(page.runs),
        parameters={name: (getattr(page.params, name), spec.unit) for name, spec in specs(Params).items()},
    )
    write_text(path, html)


def _verdict(runs: Sequence[Run]) -> dict[str, Any]:
    def total(key: str) -> Any:
        return sum(run.result[key] for run in runs)

    return {
        "senses": senses(runs[0].result["perception"] == "radar", runs[0].result["supervisor"]),
        "runs": len(runs),
        "passed": total("passed"),
        "collisions": total("collision"),
        "km": total("distance") / 1e3,
    }


def _bounded(page: Page) -> Sequence[Sequence[Row]]:
    """Too long a table gives way to a row for each controller; the CSV file has the rest."""
    if all(len(rows) <= MAX_TABLE_ROWS for rows in page.tables):
        return page.tables
    short = [rows for rows in page.tables if len(rows) <= MAX_TABLE_ROWS]
    return [summarise([run.result for run in page.runs], ["controller"]), *short]


def _table(rows: Sequence[Row]) -> dict[str, Any]:
    """Columns without any value are left out. For each of the others, whether it holds text."""
    headings = dict.fromkeys(key for row in rows for key in row)
    keys = [key for key in headings if any(row.get(key) is not None for row in rows)]
    return {
        "rows": rows,
        "columns": {key: any(isinstance(row.get(key), str) for row in rows) for key in keys},
    }


def _replay_data(replay: Replay, most_frames: int) -> dict[str, Any]:
    frames = replay.thinned(most_frames)
    views = replay.view_lengths(frames)
    return {
        "reason": replay.run.result["reason"],
        "note": replay.note,
        "opensAt": _tensest_moment(replay),
        "curves": curves_of(replay.trace),
        "scenery": asdict(scenery_of(replay.run.case)),
        "frameTimes": listed([frame.t for frame in frames]),
        "frames": [_frame_data(frame, view) for frame, view in zip(frames, views, strict=True)],
    }


def _tensest_moment(replay: Replay) -> float:
    """When the gap shrinks fastest for its size."""
    trace = replay.trace
    urgency = np.nan_to_num(-trace["v_rel_true"] / trace["gap_true"])
    return float(trace["t"][-1 if trace["collision"][-1] else urgency.argmax()])


def _frame_data(frame: Frame, view: float) -> dict[str, Any]:
    return {
        "view": listed(view),
        "travelled": listed(frame.travelled),
        "lane": listed(frame.lane, 1),
        "cars": listed(frame.cars),
        "lead": frame.lead,
        "estimate": None if frame.estimate is None else listed(frame.estimate),
        "returns": listed(frame.returns, 1),
    }
