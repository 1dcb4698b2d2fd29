"""The controllers that `--controller` names. To add one, give it a line in `LAWS`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from ..car.radar import radar_of, warn_of_blind_zone
from ..config import Params
from ..control.laws import custom, idm, mpc
from ..control.laws.classic import ClassicACC
from ..control.laws.law import Law
from ..control.laws.nets import NetLaw
from ..nets.folder import CONTROL_NETS, load_control, load_perception
from ..nets.model import Model, pedal_settings, radar_settings
from ..perception.own import load_perception_class
from ..perception.pipeline import PerceptionSetup
from ..perception.selector import load_selector
from ..scenario.case import with_fields
from ..support.errors import unknown
from ..support.user_code import load_class, names_a_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Controller:
    """The description of a controller, which can be pickled. `Driver` builds its parts for each batch."""

    name: str
    make_law: Callable[[Params], Law]
    perception_setup: PerceptionSetup = field(default_factory=PerceptionSetup)
    supervised: bool = False
    min_d0: float = 0.0  # m: the law keeps at least this gap at rest, whatever d0 says
    control: Model | None = None

    @property
    def uses_radar(self) -> bool:
        return self.perception_setup.on_radar or self.supervised

    @property
    def sees(self) -> str:
        """Its perception and supervisor in words. Tables show it, so that readers notice unequal set-ups."""
        setup = self.perception_setup
        true_selector = self.uses_radar and setup.selector_name == "truth"
        return setup.name + ", selector on truth" * true_selector + ", supervised" * self.supervised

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


def _net_law(control: Model, _: Params) -> Law:
    return NetLaw(control)


def cascade(
    name: str, perception: Model | None, control: Model, supervised: bool, selector: Model | None = None
) -> Controller:
    perception_setup = PerceptionSetup(perception is not None, perception, selector)
    min_d0 = control.provenance.get("min_d0", 0.0)
    return Controller(name, partial(_net_law, control), perception_setup, supervised, min_d0, control)


LAWS = {
    "classic": Controller("classic", ClassicACC),
    "idm": Controller("idm", idm.make_idm, min_d0=idm.MIN_D0),
    "mpc": Controller("mpc", mpc.MPC, min_d0=mpc.MIN_D0),
    "reference": Controller("reference", idm.ReferenceDriver, min_d0=idm.REFERENCE_D0),
}
BUILT_IN = sorted([*LAWS, *CONTROL_NETS])


def load_controller(name: object, params: Params, perception: object = None) -> Controller:
    """The controller for a name or a user's class. The parameters choose its perception and supervisor.

    `perception` is a user's class or an instance of one, in place of `params.perception`.
    """
    if not isinstance(name, str) or names_a_file(name):
        user_class = custom.UserController(**vars(load_class(name, "controller", custom.METHODS)))
        controller, on_radar = Controller(user_class.name, user_class), user_class.on_radar
    elif (key := name.strip().lower()) in LAWS:
        controller, on_radar = LAWS[key], False
    elif key in CONTROL_NETS:
        control = load_control(params.models_dir, CONTROL_NETS[key])
        controller, on_radar = cascade(key, None, control, supervised=True), True
    else:
        raise unknown("controller", name, BUILT_IN)
    setup = load_perception_setup(
        perception or params.perception or ("radar" if on_radar else "truth"), params
    )
    supervised = controller.supervised if params.supervisor is None else params.supervisor
    return replace(controller, perception_setup=setup, supervised=supervised)


def load_perception_setup(perception: object, params: Params) -> PerceptionSetup:
    """`perception` is a value of the parameter of that name, or a user's class."""
    setup = PerceptionSetup(
        perception != "truth", None, load_selector(params), None, params.selector == "truth"
    )
    if perception == "radar":
        return replace(setup, net=load_perception(params.models_dir))
    return (
        setup if perception in ("truth", "tracker") else replace(setup, own=load_perception_class(perception))
    )
