"""The controllers that `--controller` names. To add one, give it a line in `LAWS`."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from ..car.radar import radar_of, warn_of_blind_zone
from ..config import OF_CONTROLLER, Params, owner_and_name
from ..control.laws import idm, mpc
from ..control.laws.classic import ClassicACC
from ..control.laws.custom import UserController
from ..control.laws.law import Law, LawMaker
from ..control.laws.nets import NetMaker
from ..nets.folder import check_control, load_control, load_perception, perception_folder
from ..nets.net import CONTROL_NETS, NamedNet, Net, pedal_settings, radar_settings
from ..nets.onnx_net import OnnxNet
from ..perception.own import load_perception_class
from ..perception.pipeline import PerceptionSetup
from ..perception.selector import load_selector, load_selector_class
from ..scenario.case import with_fields
from ..support.declared import Spec
from ..support.errors import InputError, error_prefix, unknown
from ..support.user_code import UserClass, names_a_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Controller:
    """The description of a controller, which can be pickled. `Driver` builds its parts for each batch."""

    name: str
    make_law: Callable[[Params], Law]
    perception_setup: PerceptionSetup = field(default_factory=PerceptionSetup)
    supervised: bool = False
    min_d0: float = 0.0  # m: the law keeps at least this gap at rest, whatever d0 says
    source: str = ""  # what --controller takes for it, unless that is its name
    values: tuple[tuple[str, str], ...] = ()  # those of `Params.controller_values` that it has taken

    @property
    def control(self) -> NamedNet | None:
        return self.make_law.net if isinstance(self.make_law, NetMaker) else None

    @property
    def parameters(self) -> Mapping[str, Spec]:
        return self.make_law.parameters if isinstance(self.make_law, LawMaker) else {}

    @property
    def batch_key(self) -> Hashable:
        """Controllers with equal keys can share a batch."""
        law = self.make_law.batch_key if isinstance(self.make_law, LawMaker) else self.make_law
        return law, id(self.perception_setup), self.supervised, self.min_d0

    @property
    def uses_radar(self) -> bool:
        return self.perception_setup.on_radar or self.supervised

    @property
    def sees(self) -> str:
        """Its perception and supervisor in words. Tables show it, so that readers notice unequal set-ups."""
        setup = self.perception_setup
        parts = ["ground truth" if setup.name == "truth" else setup.name]
        if self.uses_radar and setup.selector_name == "truth":
            parts.append("selector on ground truth")
        elif self.uses_radar and isinstance(setup.selector, UserClass):
            parts.append(f"selector {setup.selector_name}")
        return ", ".join(parts) + ", with supervisor" * self.supervised

    def tuned(self, values: Sequence[tuple[str, str]]) -> Controller:
        """With those values for which it has a parameter. `controller.idm.a` is for `idm` alone."""
        texts, taken = {}, []
        for key, text in values:
            owner, written = owner_and_name(key)
            alike = [name for name in self.parameters if name.lower() == written.lower()]
            if alike and owner.lower() in ("", self.name.lower()):
                texts[written if written in alike else alike[0]] = text
                taken.append((key, text))
        if not (taken and isinstance(self.make_law, LawMaker)):
            return self
        with error_prefix(self.name):
            return replace(self, make_law=self.make_law.tuned(texts), values=tuple(taken))

    def adjusted(self, params: Params) -> Params:
        """The parameters with the gap at rest that this controller really keeps."""
        return params if params.d0 >= self.min_d0 else with_fields(params, {"d0": self.min_d0})

    def warn_of_differences(self, params: Params) -> None:
        """Warn if the nets were trained for another set-up, or if the radar has a blind zone."""
        warn_of_blind_zone(radar_of(params))  # first, so that no warning precedes a radar file's error
        for role, net, settings in (
            ("perception", self.perception_setup.net, radar_settings),
            ("control", self.control, pedal_settings),
        ):
            if net and (found := net.differences(settings(params))):
                log.warning("the %s net was trained for %s.", role, "; ".join(found))


def side_by_side(controllers: Sequence[Controller], owners: Sequence[int]) -> Controller:
    """Controllers with one `batch_key`, as one for a batch. `owners` has the index of each row's own."""
    first = controllers[0]
    if len(controllers) == 1 or not isinstance(first.make_law, LawMaker):
        return first
    makers = [controller.make_law for controller in controllers]
    return replace(first, make_law=partial(first.make_law.shared, makers, np.array(owners)))


def net_controller(name: str, net: NamedNet, perception: Net | None = None) -> Controller:
    """Without the supervisor. With a perception net it drives on radar, and the rule selects."""
    setup = PerceptionSetup(perception is not None, perception)
    return Controller(name, NetMaker(net), setup, min_d0=net.provenance.get("min_d0", 0.0))


LAWS = {
    "classic": Controller("classic", ClassicACC),
    "idm": Controller("idm", idm.IDMParameters(), min_d0=idm.MIN_D0),
    "mpc": Controller("mpc", mpc.MPCWeights(), min_d0=mpc.MIN_D0),
    "reference": Controller("reference", idm.ReferenceDriver, min_d0=idm.REFERENCE_D0),
}
BUILT_IN = sorted([*LAWS, *CONTROL_NETS])
_NET_FILES: dict[str, Callable[[Path], NamedNet]] = {".npz": Net.load, ".onnx": OnnxNet}


def load_controller(
    what: object, params: Params, perception: object = None, selector: object = None
) -> Controller:
    """From a name, a file, a `Net`, or a user's class, instance or function.

    The parameters choose its perception and supervisor. `perception` and `selector` are a user's class or an
    instance of one, in place of the parameters of those names.
    """
    return tuned_controllers(load_controllers([what], params, perception, selector), params)[0]


def load_controllers(
    wanted: Sequence[object], params: Params, perception: object = None, selector: object = None
) -> list[Controller]:
    """As `load_controller`, but before `tuned_controllers` gives them the values of `controller.NAME`."""

    @cache  # controllers share a batch only if they share this object
    def setup_of(default: str, models_dir: str | Path) -> PerceptionSetup:
        return load_perception_setup(perception or params.perception or default, params, selector, models_dir)

    found = []
    for what in wanted:
        controller, on_radar = load_law(what, params)
        is_own_net = controller.control is not None and controller.source != ""
        folder = perception_folder(params.models_dir) if is_own_net else params.models_dir
        setup = setup_of("radar" if on_radar else "truth", folder)
        supervised = controller.supervised if params.supervisor is None else params.supervisor
        found.append(replace(controller, perception_setup=setup, supervised=supervised))
    return found


def tuned_controllers(controllers: Sequence[Controller], params: Params) -> list[Controller]:
    """Each value of `controller.NAME` goes to every controller with such a parameter. One must have it."""
    tuned = [controller.tuned(params.controller_values) for controller in controllers]
    for key, _ in sorted({*params.controller_values}.difference(*(each.values for each in tuned))):
        names = " or ".join(dict.fromkeys(each.name for each in controllers))
        known = dict.fromkeys(OF_CONTROLLER + name for each in controllers for name in each.parameters)
        owner, _ = owner_and_name(key)
        if owner and owner.lower() not in (each.name.lower() for each in controllers):
            raise InputError(f"the parameters are for {owner[:60]}, but the controller is {names}.")
        if not known:
            raise InputError(
                f"{key[:60]} is no parameter of {names}. Only idm, mpc and your own class have any. "
                "An instance has none: give its class."
            )
        raise unknown(f"parameter of {names}:", key, known)
    return tuned


def load_law(what: object, params: Params) -> tuple[Controller, bool]:
    """The controller without its perception, and whether it drives on radar by default."""
    if isinstance(what, Path):
        what = str(what)
    if isinstance(what, Net):
        return _from_net(what.name, what, "FILE.npz")
    if not isinstance(what, str) or names_a_file(what):
        own = UserController.load(what)
        return Controller(own.name, own, source=own.argument), own.on_radar
    path, key = Path(what.strip()), what.strip().lower()
    if key in LAWS:
        return LAWS[key], False
    if key in CONTROL_NETS:
        return _from_net(key, load_control(params.models_dir, CONTROL_NETS[key]), "")
    if path.suffix.lower() in _NET_FILES:
        return _from_net(path.stem, _NET_FILES[path.suffix.lower()](path), str(path))
    raise unknown("controller", what, BUILT_IN)


def _from_net(name: str, net: NamedNet, source: str) -> tuple[Controller, bool]:
    """A net is an ACC, with radar and supervisor. But a model of real drivers drives as `idm` does."""
    check_control(net, name if source == "FILE.npz" else source)
    is_acc = not net.provenance.get("real_followers")
    return replace(net_controller(name, net), supervised=is_acc, source=source), is_acc


def load_perception_setup(
    perception: object, params: Params, selector: object = None, models_dir: str | Path = ""
) -> PerceptionSetup:
    """`perception` is a value of the parameter of that name, or a user's class."""
    if selector is None and names_a_file(params.selector or ""):
        selector = params.selector
    selects = load_selector(params) if selector is None else load_selector_class(selector)
    setup = PerceptionSetup(perception != "truth", None, selects, None, params.selector == "truth")
    if perception == "radar":
        return replace(setup, net=load_perception(models_dir or params.models_dir))
    return (
        setup if perception in ("truth", "tracker") else replace(setup, own=load_perception_class(perception))
    )
