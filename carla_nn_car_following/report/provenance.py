"""What it takes to make the same results again."""

import hashlib
import platform
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timezone

import numpy as np

from .. import __version__
from ..driving.controllers import Controller
from ..evaluation.runs import Run, user_seed
from ..support.user_code import UserClass


def provenance(controllers: Mapping[str, Controller], runs: Sequence[Run]) -> dict[str, str]:
    """The keys of `controllers` are the names to show."""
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
    return "; ".join([f"sees {controller.sees}", *_hashes(controller)])


def _hashes(controller: Controller) -> Iterator[str]:
    setup = controller.perception_setup
    selector = setup.selector if controller.uses_radar and not setup.own else None
    nets = {"selector": selector, "perception": setup.net, "control": controller.control}
    for role, net in nets.items():
        if net:
            yield f"{role} net SHA-256 {net.fingerprint}"
    for own in (controller.make_law, setup.own):
        if isinstance(own, UserClass) and own.path:
            yield f"{own.path} SHA-256 {hashlib.sha256(own.source).hexdigest()[:16]}"
