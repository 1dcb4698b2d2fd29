"""What all pages share. Each is one file that opens offline."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..car.vehicle import EGO_LENGTH, EGO_WIDTH
from ..driving.recording import Trace
from ..evaluation.runs import Row
from ..support.files import write_text
from .curves import closest_tick, curves_of, for_json, spells_of
from .replay import VIEW_BEHIND, Frame, RoadLayout, some_frames, view_lengths
from .suite_charts import axis_label
from .table import cell, headings_of, is_text, printable, with_powers

_TEMPLATES = Path(__file__).parent / "templates"
# Pages always say "least" and "clearance". The error of the gap equals the error of the clearance.
_WORDS = {r"\bmin\b": "least", r"(?<!time )\bgap (?=error|RMSE)": "clearance "}


def render(
    path: Path,
    template: str,
    replays: Sequence[Any] = (),
    charts: Sequence[Any] = (),
    warnings: Sequence[str] = (),
    **values: Any,
) -> None:
    """A chart is {title, t, lines}, and a line {label, values, style}."""
    templates = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(cell=cell, axis=axis_label, columns=_columns, printable=printable)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    geometry = {"behind": VIEW_BEHIND, "ego": (EGO_LENGTH, EGO_WIDTH)}
    data = {"geometry": geometry, "replays": list(replays), "charts": list(charts)}
    html = templates.get_template(template).render(data=data, warnings=warnings, **values)
    write_text(path, html.encode(errors="replace").decode())  # a file's name need not be valid Unicode


def _columns(rows: Sequence[Row]) -> list[tuple[str, str, bool]]:
    """The key, the heading and whether it holds text, of each column that has a value."""
    keys = [key for key in headings_of(rows) if any(row.get(key) is not None for row in rows)]
    return [(key, _heading(key), is_text(rows, key)) for key in keys]


def _heading(key: str) -> str:
    for pattern, word in _WORDS.items():
        key = re.sub(pattern, word, key)
    return with_powers(key)


def player_data(trace: Trace, frames: list[Frame], scenery: RoadLayout, most_frames: int) -> dict[str, Any]:
    """One run, for player.js."""
    tick = closest_tick(trace)
    closest = None if tick is None else float(trace["t"][tick])
    frames = some_frames(frames, most_frames, closest)
    views = view_lengths(frames, trace["t"], trace["gap_true" if "gap_true" in trace else "gap_est"])
    return {
        "closest": None if closest is None else for_json(closest, 3),
        "curves": curves_of(trace),
        "spells": spells_of(trace),
        "scenery": asdict(scenery),
        "frameTimes": for_json([frame.t for frame in frames], 3),
        "frames": [_frame_data(frame, view) for frame, view in zip(frames, views, strict=True)],
    }


def _frame_data(frame: Frame, view: float) -> dict[str, Any]:
    return {
        "view": for_json(view),
        "travelled": for_json(frame.travelled),
        "lane": for_json(frame.lane, 1),
        "cars": for_json(frame.cars),
        "lead": frame.lead,
        "estimate": None if frame.estimate is None else for_json(frame.estimate),
        "returns": for_json(frame.returns, 1),
        "tracks": for_json(frame.tracks),
    }
