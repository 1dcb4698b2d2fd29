"""acc_controller_node: the ACC alone, for someone else's simulator or bag."""

import logging
import re
import time
from collections.abc import Callable, Collection
from functools import partial
from importlib.util import find_spec
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from ..control.states import REQUESTS, Button, State
from ..messages.cloud import track_cloud
from ..messages.health import Diagnostics, acc_status, health
from ..messages.parts import OK, STALE, Message, header, status, xyz
from ..messages.scene import TOPIC_TYPES, gap_and_v_rel
from ..signals import Lead
from ..support.errors import InputError
from .message_driver import MessageDriver, StampedDecision
from .node import DEPTH, AccNode, message_class
from .settings import RADAR_TYPES

log = logging.getLogger(__name__)

CONTROLLER_TOPICS = {
    "acc/pedals_stamped": "geometry_msgs/msg/Vector3Stamped",
    "acc/lead_stamped": "geometry_msgs/msg/Vector3Stamped",
    "acc/controller/status": TOPIC_TYPES["acc/status"],
    "acc/controller/tracks": TOPIC_TYPES["acc/tracks"],
    "/diagnostics": TOPIC_TYPES["/diagnostics"],
}
BRIDGE_CONTROL = "carla_msgs/msg/CarlaEgoVehicleControl"
NO_COMMON_STAMPS = (
    "radar and odometry have no new stamps in common; for a radar with its own clock, set stamp_on_arrival"
)


class ControllerNode(AccNode):
    def __init__(self) -> None:
        super().__init__("acc_controller_node")
        self._driver, self._diagnostics = MessageDriver(self.params, self.options), Diagnostics()
        self._t = self._brake = self._steer = 0.0
        self._header, self._state, self._control_topic = header(0.0, ""), int(State.SPEED_CONTROL), ""
        self._decided_at, self._stale = time.monotonic(), ""  # why the input is stale, if it is
        self._heard_at: dict[str, float] = {}
        self._warned_of: set[str] = set()

    def start(self) -> None:
        if self.options.radar_message == "RadarScan" and not find_spec("radar_msgs"):
            raise InputError("RadarScan needs radar_msgs. Run: sudo apt install ros-$ROS_DISTRO-radar-msgs")
        self.advertise(CONTROLLER_TOPICS)
        self._advertise_control()
        self.offer_buttons("acc/controller", self._press, lambda: bool(self._stale))
        # Best effort matches every publisher. A route is often sent once, before we start, and latched.
        live = QoSProfile(depth=DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        for topic, kind, take, qos in (
            ("acc/lane", TOPIC_TYPES["acc/lane"], self._driver.take_path, live),
            ("acc/route", TOPIC_TYPES["acc/lane"], self._driver.take_path, latched),
            ("acc/odometry", TOPIC_TYPES["acc/odometry"], self._driver.take_odometry, live),
            ("acc/radar", RADAR_TYPES[self.options.radar_message], self._take_radar, live),
        ):
            receive = partial(self._receive, self.resolve_topic_name(topic), take)
            self.create_subscription(message_class(kind), topic, receive, qos)
        self.every(self.params.dt, self._watchdog)

    def retune(self, _: Collection[str]) -> None:
        self._driver.retune(self.params)

    def finish(self) -> None:
        self._publish(0.0, None)  # whoever applies our pedals must not be left with the throttle down
        self.deliver()

    def _advertise_control(self) -> None:
        """carla-ros-bridge takes a car's commands beside that car's odometry."""
        bridged = re.fullmatch(r"(/carla/[^/]+)/odometry", self.resolve_topic_name("acc/odometry"))
        if find_spec("carla_msgs"):
            self._control_topic = f"{bridged[1] if bridged else 'acc'}/vehicle_control_cmd"
            self.advertise({self._control_topic: BRIDGE_CONTROL})
            log.info("the car's commands go to %s", self.resolve_topic_name(self._control_topic))
        elif bridged:
            log.warning("carla_msgs is missing, so the bridge's car will not move. Source its workspace.")

    def _press(self, button: Button) -> None:
        self._driver.press(button)
        if button == Button.CANCEL:  # at once: without input, no decision would release the brake
            self._state, self._brake = State.STANDBY, 0.0

    def _take_radar(self, message: Any) -> None:
        self._driver.take_radar(message, self.get_clock().now().nanoseconds / 1e9)

    def _receive(self, topic: str, take: Callable[[Any], None], message: Any) -> None:
        try:
            take(message)
        except InputError as error:
            if (warning := f"ignoring messages on {topic}: {error}") not in self._warned_of:
                self._warned_of.add(warning)
                log.warning(warning)
            return
        self._heard_at[topic] = time.monotonic()
        for step in self._driver.steps():
            self._drive(step)

    def _drive(self, step: StampedDecision) -> None:
        if self._stale:
            log.info("the input messages arrive, so the controller drives")
        decision, command, self._stale = step.decision, step.decision.command, ""
        on_path = step.observation.lane is not None
        self._t, self._header, self._decided_at = step.t, step.header, time.monotonic()
        self._brake, self._state = command.brake[0], decision.state[0]
        self._steer = command.steer[0] if on_path else 0.0
        self._publish(command.throttle[0], decision.estimate, decision.takeover[0])
        if decision.tracks:
            self.send("acc/controller/tracks", track_cloud(step.header, decision.tracks))
        lane = "lane from the path" if on_path else "lane estimated, with no path"
        self._report([*health(step.observation, step.decision), status("input", OK, lane)])

    def _watchdog(self) -> None:
        """Without input the throttle is released. The brake stays, since its reason may still be there."""
        oldest = time.monotonic() - self.options.stale_after
        if self._decided_at > oldest:
            return
        needed = map(self.resolve_topic_name, ("acc/radar", "acc/odometry"))
        silent = " or ".join(topic for topic in needed if self._heard_at.get(topic, oldest) <= oldest)
        cause = f"nothing usable on {silent}" if silent else NO_COMMON_STAMPS
        if cause != self._stale:
            log.warning("the input is stale (%s), so the throttle is released", cause)
        self._stale = cause
        self._publish(0.0, None)
        self._report([status("input", STALE, f"throttle released: {cause}")])

    def _publish(self, throttle: float, lead: Lead | None, takeover: int | None = None) -> None:
        """Without a decision, and so without `takeover`, an active ACC asks the person to take over."""
        if takeover is None:
            takeover = REQUESTS.index("radar") if self._state > State.STANDBY else 0
        (gap, v_rel), message_header = gap_and_v_rel(lead), self._header
        pedals = {"throttle": float(throttle), "brake": float(self._brake)}
        to_the_right = -float(self._steer)
        self.send(self._control_topic, {"header": message_header, **pedals, "steer": to_the_right})
        self.send("acc/pedals_stamped", {"header": message_header, "vector": xyz((throttle, self._brake, 0))})
        self.send("acc/lead_stamped", {"header": message_header, "vector": xyz((gap, v_rel, 0))})
        self.send("acc/controller/status", acc_status(message_header, self._state, takeover))

    def _report(self, statuses: list[Message]) -> None:
        if report := self._diagnostics.report(self._t, statuses, time.monotonic()):
            self.send("/diagnostics", report)
