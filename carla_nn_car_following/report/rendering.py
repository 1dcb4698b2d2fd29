"""What all pages share: the templates, the player's data and the provenance. A page opens offline."""

import hashlib
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..car.vehicle import EGO_LENGTH, EGO_WIDTH
from ..driving.controllers import Controller
from ..driving.recording import Trace
from ..evaluation.runs import Row, Run, user_seed
from ..nets.net import NamedNet
from ..support.files import write_text
from ..support.user_code import UserClass
from .cases import axis_label
from .curves import closest_tick, curves_of, for_json, spells_of
from .replay import VIEW_BEHIND, Frame, RoadLayout, spaced_frames, view_lengths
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
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # only here: a run need not wait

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
    html = templates.get_template(template).render(data=data, warnings=warnings, versions=versions, **values)
    write_text(path, html.encode(errors="replace").decode())  # a file's name need not be valid Unicode


def _columns(rows: Sequence[Row]) -> list[tuple[str, str, bool]]:
    """The key, the heading and whether it holds text, of each column that has a value."""
    keys = [key for key in headings_of(rows) if any(row.get(key) is not None for row in rows)]
    return [(key, _heading(key), is_text(rows, key)) for key in keys]


def _heading(key: str) -> str:
    for pattern, word in _WORDS.items():
        key = re.sub(pattern, word, key)
    return with_powers(key)


def player_data(trace: Trace, frames: Sequence[Frame], scenery: RoadLayout, most: int) -> dict[str, Any]:
    """One run for player.js, with `most` frames at most."""
    tick = closest_tick(trace)
    closest = None if tick is None else float(trace["t"][tick])
    frames = spaced_frames(frames, most, closest)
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
