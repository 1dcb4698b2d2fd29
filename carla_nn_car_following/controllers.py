"""The controllers that `--controller` names."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from .config import Params
from .control import custom, idm
from .control.law import Law
from .control.reference_acc import ClassicACC
from .errors import unknown
from .model import Model, pedal_settings, radar_settings
from .nn_controller import CONTROL_NETS, NetLaw, load_control, load_perception

BUILT_IN = ("classic", "nn", "idm", "mpc", "nn-mpc")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Controller:
    """A recipe that can be pickled; `Driver` builds it anew for each batch."""

    name: str
    make_law: Callable[[Params], Law]
    perception: Model | None = None  # None: the law is given the truth
    supervised: bool = False
    min_d0: float = 0.0  # m: the law keeps at least this gap at rest, whatever d0 says
    control: Model | None = None

    @property
    def uses_radar(self) -> bool:
        return self.perception is not None or self.supervised

    @property
    def sees(self) -> str:
        """For tables, so that an unequal comparison shows."""
        return ("radar" if self.perception else "truth") + (", supervised" if self.supervised else "")

    def adjusted(self, params: Params) -> Params:
        """The parameters with the gap at rest that this controller really keeps."""
        return replace(params, d0=max(params.d0, self.min_d0))

    def warn_of_differences(self, params: Params) -> None:
        for role, net, settings in (
            ("perception", self.perception, radar_settings),
            ("control", self.control, pedal_settings),
        ):
            if net and (found := net.differences(settings(params))):
                _warn_once(f"the {role} net was trained for {'; '.join(found)}.")


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


@dataclass(frozen=True)
class _NetLawMaker:
    control: Model

    def __call__(self, _: Params) -> Law:
        return NetLaw(self.control)


def cascade(name: str, perception: Model | None, control: Model, supervised: bool) -> Controller:
    min_d0 = control.provenance.get("min_d0", 0.0)
    return Controller(name, _NetLawMaker(control), perception, supervised, min_d0, control)


def load_controller(name: object, params: Params) -> Controller:
    """The controller of that name or user's class, perceiving and supervised as the parameters ask."""
    controller, on_radar = _find(name, params)
    if params.perception:
        on_radar = params.perception == "radar"
    return replace(
        controller,
        perception=load_perception(params.models_dir) if on_radar else None,
        supervised=controller.supervised if params.supervisor is None else params.supervisor,
    )


def _find(name: object, params: Params) -> tuple[Controller, bool]:
    """The controller, and whether it drives on radar unless told otherwise."""
    if not isinstance(name, str) or ".py:" in name.lower() or name.strip().lower().endswith(".py"):
        maker = custom.load_law(name)
        return Controller(maker.name, maker), maker.on_radar
    key = name.strip().lower()
    if key in CONTROL_NETS:
        return cascade(key, None, load_control(params.models_dir, CONTROL_NETS[key]), supervised=True), True
    if key == "classic":
        return Controller(key, ClassicACC), False
    if key == "idm":
        return Controller(key, _make_idm, min_d0=idm.MIN_D0), False
    if key == "mpc":
        from .control import mpc  # only here: it needs an extra

        return Controller(key, mpc.MPC, min_d0=mpc.MIN_D0), False
    raise unknown("controller", name, BUILT_IN)


def _make_idm(_: Params) -> Law:
    return idm.IDM()
