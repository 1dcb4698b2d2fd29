"""What all pages share: the templates, the player's data and the provenance. A page opens offline."""

import hashlib
import platform
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..car.vehicle import EGO_LENGTH, EGO_WIDTH
from ..driving.controllers import Controller
from ..driving.recording import Trace
from ..evaluation.columns import readable, shown_heading
from ..evaluation.meanings import METRICS
from ..evaluation.runs import Row, Run, user_seed
from ..nets.net import NamedNet
from ..support.files import write_text
from ..support.user_code import UserClass
from .cases import axis_label
from .curves import MAX_POINTS, closest_tick, curves_of, for_json, spells_of
from .failures import sentence
from .replay import VIEW_BEHIND, Frame, RoadLayout, spaced_frames, view_lengths
from .table import cell, headings_of, is_text, printable, with_powers
from .terms import COUNT_COLUMNS, STATUS, terms_in

_TEMPLATES = Path(__file__).parent / "templates"
# All the replays of a page share these, which bounds its size. A frame takes 1.3 kB at most.
FRAME_BUDGET, POINT_BUDGET = 2400, 16 * MAX_POINTS
CLOSEST = "Closest moment"
_NOT_PROSE = re.compile(r"<code.*?</code>|<pre.*?</pre>|<details id=.*?</details>|<[^>]*>", re.DOTALL)


def render(
    path: Path,
    template: str,
    replays: Sequence[Any] = (),
    charts: Sequence[Any] = (),
    warnings: Sequence[str] = (),
    **values: Any,
) -> None:
    """A chart is {title, t, lines}, and a line {label, values, style}."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # only here: a run need not wait

    templates = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(cell=cell, axis=axis_label, printable=printable, readable=readable)
    templates.filters.update(columns=_columns, constants=_constants, meanings=_meanings, terms=_terms)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    geometry = {"behind": VIEW_BEHIND, "ego": (EGO_LENGTH, EGO_WIDTH)}
    data: dict[str, Any] = {"geometry": geometry, "replays": list(replays), "charts": list(charts)}
    data["status"] = {
        signal: {name: words[name] for each in replays for _, _, name in each["spells"][signal]}
        for signal, words in STATUS.items()
    }
    html = templates.get_template(template).render(data=data, warnings=warnings, versions=versions, **values)
    write_text(path, html.encode(errors="replace").decode())  # a file's name need not be valid Unicode


def _columns(rows: Sequence[Row]) -> list[tuple[str, str, bool]]:
    """The key, the heading and whether it holds text, of each column that has a value."""
    keys = [key for key in headings_of(rows) if any(row.get(key) is not None for row in rows)]
    return [(key, with_powers(key), is_text(rows, key)) for key in keys]


def _constants(rows: Sequence[Row]) -> Row:
    """The texts that all rows share. They are said once, above the table, which leaves it more room."""
    keys = [key for key in rows[0] if key != "passed" and isinstance(rows[0][key], str)]
    return {
        key: rows[0][key]
        for key in keys
        if len(rows) > 1 and all(row.get(key) == rows[0][key] for row in rows)
    }


def _meanings(tables: Iterable[Sequence[Row]]) -> dict[str, str]:
    """The description of each column, in the order of the tables. A mean is described like its metric."""
    texts = {
        shown_heading(metric): sentence(re.sub("`(.*?)`", lambda name: shown_heading(name[1]), text))
        for metric, text in METRICS.items()
    } | COUNT_COLUMNS
    keys = [key for rows in tables for key, _, _ in _columns(readable(rows))]
    names = [key if key in texts else key.removeprefix("mean ") for key in keys]
    return {with_powers(name): texts[name] for name in names if name in texts}


def _terms(html: str) -> dict[str, str]:
    return terms_in([_NOT_PROSE.sub(" ", html)])


def marks_of(trace: Trace) -> dict[str, int]:
    """The ticks that get a button and a line in the plots, by name. A replay opens at the first."""
    return {} if (tick := closest_tick(trace)) is None else {CLOSEST: tick}


def player_data(
    trace: Trace, frames: Sequence[Frame], scenery: RoadLayout, marks: Mapping[str, int], replays: int = 1
) -> dict[str, Any]:
    """One run for player.js, on a page with so many `replays`."""
    t = trace["t"]
    frames = spaced_frames(frames, FRAME_BUDGET // replays, t[[*marks.values()]].tolist())
    views = view_lengths(frames, t, trace["gap_true" if "gap_true" in trace else "gap_est"])
    return {
        "dt": round(float(t[1] - t[0]), 6) if len(t) > 1 else 1.0,
        "marks": {name: for_json(t[tick], 3) for name, tick in marks.items()},
        "curves": curves_of(trace, marks.values(), min(POINT_BUDGET // replays, MAX_POINTS)),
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


def provenance(controllers: Mapping[str, Controller], runs: Sequence[Run]) -> dict[str, str]:
    """What is needed to reproduce the runs. The keys of `controllers` are the names to show."""
    seeds = sorted({user_seed(run.result) for run in runs})
    backend = runs[0].result["backend"]
    return {
        "backend": "the embedded simulator, not CARLA" if backend == "embedded" else backend,
        **versions(),
        "seeds": f"{len(seeds)}, from {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else str(seeds[0]),
        **{f"controller {name}": described(controller) for name, controller in controllers.items()},
    }


def versions() -> dict[str, str]:
    return {
        "versions": f"carla_nn_car_following {__version__}, Python {platform.python_version()}, "
        f"NumPy {np.__version__}, {platform.system()} {platform.machine()}",
        "written": f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC",
    }


def described(controller: Controller) -> str:
    values = [f"{name} {text}" for name, text in controller.values]
    return "; ".join([f"sees {controller.sees}", *values, *_hashes(controller)])


def _hashes(controller: Controller) -> Iterator[str]:
    setup = controller.perception_setup
    selector = setup.selector if controller.uses_radar and not setup.own else None
    nets = {"selector": selector, "perception": setup.net, "control": controller.control}
    for role, net in nets.items():
        if isinstance(net, NamedNet):
            yield f"{role} net SHA-256 {net.fingerprint}"
    for own in (controller.make_law, setup.own, selector):
        if isinstance(own, UserClass) and own.path:
            yield f"{own.path} SHA-256 {hashlib.sha256(own.source).hexdigest()[:16]}"
