"""What it takes to make the same results again."""

from __future__ import annotations

import hashlib
import platform
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone

import numpy as np

from .. import __version__
from ..control.custom import OwnLawMaker
from ..controllers import Controller
from ..evaluation.runs import Run
from ..model import Model


def model_hash(model: Model) -> str:
    """Of the numbers that decide a net's answers, so that it is the same for every copy."""
    scaling = (
        model.low,
        model.high,
        model.mean,
        model.scale,
        model.output_mean,
        model.output_scale,
        model.skip,
    )
    numbers = np.concatenate([array.ravel() for array in (*model.mlp.parameters, *scaling)])
    return _short_hash(numbers.astype("<f8").tobytes())


def provenance(controllers: Sequence[Controller], runs: Sequence[Run]) -> dict[str, str]:
    seeds = sorted({run.result["suite_seed" if "suite" in run.result else "seed"] for run in runs})
    backend = runs[0].result["backend"]
    return {
        "backend": "the embedded simulator, not CARLA" if backend == "embedded" else backend,
        "versions": f"carla_nn_car_following {__version__}, Python {platform.python_version()}, "
        f"NumPy {np.__version__}, {platform.system()} {platform.machine()}",
        "written": f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC",
        "seeds": f"{len(seeds)}, from {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else str(seeds[0]),
        **{f"controller {each.name}": "; ".join(_described(each)) for each in controllers},
    }


def senses(on_radar: bool, supervised: bool) -> str:
    return f"on {'radar' if on_radar else 'ground truth'}, {'supervised' if supervised else 'no supervisor'}"


def _described(controller: Controller) -> Iterator[str]:
    yield senses(controller.perception is not None, controller.supervised)
    for role, net in (("perception", controller.perception), ("control", controller.control)):
        if net:
            yield f"{role} net SHA-256 {model_hash(net)}"
    if isinstance(maker := controller.make_law, OwnLawMaker) and maker.path:
        yield f"{maker.path} SHA-256 {_short_hash(maker.source)}"


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
