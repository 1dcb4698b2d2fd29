"""What both nodes share: declared parameters, logging, a wall-clock timer, publishing and the buttons."""

import importlib
import logging
import math
import sys
from array import array
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger

from ..control.states import Button
from ..messages.parts import Message
from ..messages.scene import LATCHED
from ..support.declared import Spec
from ..support.errors import InputError
from ..support.ros_files import ROS_KEYS
from ..support.warnings import package_log
from .settings import LIVE, SPECS, describe, read_settings, shown, without_flags

log = logging.getLogger(__name__)

DEPTH = 200  # messages kept for a slow subscriber
IMAGE_DEPTH = 2
LAST_DELIVERY = 0.5  # s to wait at the end for each topic's subscribers


class AccNode(Node):
    """Subclasses define `start`, `finish` (called however the node ends) and `retune` (for new `params`)."""

    done = False

    def __init__(self, name: str) -> None:
        # ROS first declares every given parameter. Otherwise it would silently drop a misspelt name.
        try:
            super().__init__(name, automatically_declare_parameters_from_overrides=True)
        except ValueError as error:
            raise InputError(f"a parameter needs a single value, not an empty list ({error}).") from error
        package_log.setLevel(logging.INFO)
        package_log.addHandler(_ToRosLog(self.get_logger()))
        self._topic_publishers: dict[str, Any] = {}

        found = self.get_parameters_by_prefix("")
        given = {key: parameter.value for key, parameter in found.items() if not key.startswith(ROS_KEYS)}
        self.params, self.options = read_settings(
            given, "--params-file" in sys.argv, self.get_fully_qualified_name()
        )
        for key in given:
            self.undeclare_parameter(key)
        values = vars(self.params) | vars(self.options)
        for key, spec in SPECS.items():
            self.declare_parameter(key, shown(values[key]), _descriptor(spec), ignore_override=True)
        self.add_on_set_parameters_callback(self._on_set)

    def retune(self, changed: Collection[str]) -> None:
        raise NotImplementedError

    def every(self, period: float, callback: Callable[[], None]) -> Any:
        """On the wall clock: under use_sim_time a timer would wait for a /clock that may not come."""
        return self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def advertise(self, types: Mapping[str, str]) -> None:
        for topic, kind in types.items():
            qos = QoSProfile(depth=IMAGE_DEPTH if kind.endswith("/Image") else DEPTH)
            if topic in LATCHED:
                qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self._topic_publishers[topic] = self.create_publisher(message_class(kind), topic, qos)

    def send(self, topic: str, fields: Message) -> None:
        publisher = self._topic_publishers.get(topic)
        # Filling messages costs more than the tick itself, so it is skipped where nobody listens.
        if publisher and (topic in LATCHED or publisher.get_subscription_count()):
            publisher.publish(fill(publisher.msg_type(), fields))

    def deliver(self) -> None:
        """Wait until the subscribers have our last messages. Stop waiting after the first time-out."""
        for publisher in self._topic_publishers.values():
            if not publisher.wait_for_all_acked(Duration(seconds=LAST_DELIVERY)):
                return

    def offer_buttons(
        self, prefix: str, press: Callable[[Button], None], radar_is_dead: Callable[[], bool]
    ) -> None:
        """A service for each of the ACC's buttons."""

        def answer(button: Button, _: Any, response: Any) -> Any:
            response.success = button == Button.CANCEL or not radar_is_dead()
            if response.success:
                press(button)
            outcome = "from the next tick on" if response.success else "refused, no radar"
            response.message = f"{button.name.lower()}: {outcome}"
            log.info(response.message)
            return response

        for button in (Button.ENGAGE, Button.CANCEL, Button.RESUME):
            self.create_service(Trigger, f"{prefix}/{button.name.lower()}", partial(answer, button))

    def _on_set(self, changes: list[Any]) -> SetParametersResult:
        values = {change.name: change.value for change in changes if change.name in LIVE}
        try:
            self.params = self.params.updated(**values)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.retune(values)
        return SetParametersResult(successful=True)


@cache
def message_class(kind: str) -> Any:
    """From a name such as std_msgs/msg/Header or std_msgs/Header."""
    package, *_, name = kind.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)


def fill(message: Any, fields: Message) -> Any:
    kinds = message.get_fields_and_field_types()
    for name, value in fields.items():
        kind = kinds[name]
        if isinstance(value, dict):
            fill(getattr(message, name), value)
        elif isinstance(value, bytes):
            setattr(message, name, array("B", value))  # any other sequence is checked byte by byte
        elif isinstance(value, list) and "/" in kind:
            item = message_class(kind.removeprefix("sequence<").removesuffix(">"))
            setattr(message, name, [fill(item(), each) for each in value])
        else:
            setattr(message, name, bytes([value]) if kind == "octet" else value)
    return message


def _descriptor(spec: Spec) -> ParameterDescriptor:
    """Typed dynamically, so that 60, 60.0 and auto all reach our own check."""
    choices = (*spec.choices, "auto") if spec.optional else spec.choices
    descriptor = ParameterDescriptor(
        description=describe(spec),
        additional_constraints=", ".join(filter(None, choices)),
        read_only=spec.name not in LIVE,
        dynamic_typing=True,
    )
    low, high = spec.within
    if math.isfinite(high) and spec.kind == "int":
        descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high), step=1)]
    elif math.isfinite(high):
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
    return descriptor


class _ToRosLog(logging.Handler):
    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        text = without_flags(record.getMessage())
        if record.levelno >= logging.WARNING:  # rclpy allows one severity for each calling line
            self._logger.warning(text)
        else:
            self._logger.info(text)
