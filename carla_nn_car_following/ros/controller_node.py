"""acc_controller_node: the cascade alone, for someone else's simulator or bag."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from ..errors import InputError
from ..radar import MOUNT_X, MOUNT_Z
from ..report.topics import TYPES, Message
from ..report.topics.health import Diagnostics, health
from ..report.topics.parts import OK, STALE, named_floats, status
from ..report.topics.scene import gap_and_v_rel
from ..signals import Lead
from .follower import Follower, Step
from .node import DEPTH, AccNode, message_class

if TYPE_CHECKING:
    from .main import Stop

log = logging.getLogger(__name__)

OUTPUTS = {
    "acc/pedals": "std_msgs/msg/Float32MultiArray",
    "acc/lead": "std_msgs/msg/Float32MultiArray",
    "/diagnostics": TYPES["/diagnostics"],
}


class ControllerNode(AccNode):
    def __init__(self) -> None:
        super().__init__("acc_controller_node")
        self._follower, self._diagnostics = Follower(self.params), Diagnostics()
        self._t = self._brake = 0.0
        self._decided_at, self._stale = time.monotonic(), False
        self._heard_at: dict[str, float] = {}
        self._complaints: set[str] = set()

    def start(self, _: Stop) -> None:
        self.advertise(OUTPUTS)
        # Best effort matches every publisher. A route is often sent once, before we start, and latched.
        live = QoSProfile(depth=DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        x, z = self.options.radar_x, self.options.radar_z
        mount = MOUNT_X if x is None else x, MOUNT_Z if z is None else z
        for topic, kind, take, qos in (
            ("acc/lane", TYPES["acc/lane"], self._follower.take_path, live),
            ("acc/route", TYPES["acc/lane"], self._follower.take_path, latched),
            ("acc/odometry", TYPES["acc/odometry"], self._follower.take_odometry, live),
            ("acc/radar", TYPES["acc/radar"], partial(self._follower.take_cloud, mount=mount), live),
        ):
            self.create_subscription(message_class(kind), topic, self._receiver(topic, take), qos)
        self.every(self.params.dt, self._watch)

    def retune(self) -> None:
        self._follower.retune(self.params)

    def finish(self) -> None:
        self._publish(0.0, None)  # whoever applies our pedals must not be left with the throttle down
        self.deliver()

    def _receiver(self, topic: str, take: Callable[[Any], None]) -> Callable[[Any], None]:
        return partial(self._receive, self.resolve_topic_name(topic), take)

    def _receive(self, topic: str, take: Callable[[Any], None], message: Any) -> None:
        try:
            take(message)
        except InputError as error:
            if (complaint := f"ignoring messages on {topic}: {error}") not in self._complaints:
                self._complaints.add(complaint)
                log.warning(complaint)
            return
        self._heard_at[topic] = time.monotonic()
        for step in self._follower.steps():
            self._drive(step)

    def _drive(self, step: Step) -> None:
        if self._stale:
            log.info("input arrives: driving")
        command, self._stale = step.decision.command, False
        self._t, self._brake, self._decided_at = step.t, command.brake[0], time.monotonic()
        self._publish(command.throttle[0], step.decision.estimate)
        lane = "lane from the path" if step.on_path else "lane from the yaw rate"
        self._report([*health(step.observation, step.decision), status("input", OK, lane)])

    def _watch(self) -> None:
        """Without input the throttle is released. The brake stays, since its reason may still be there."""
        oldest = time.monotonic() - self.options.stale_after
        if self._decided_at > oldest:
            return
        needed = map(self.resolve_topic_name, ("acc/radar", "acc/odometry"))
        silent = " or ".join(topic for topic in needed if self._heard_at.get(topic, oldest) <= oldest)
        cause = f"nothing usable on {silent}" if silent else "radar and odometry have no new stamps in common"
        if not self._stale:
            log.warning("input is stale (%s): throttle released", cause)
        self._stale = True
        self._publish(0.0, None)
        self._report([status("input", STALE, f"throttle released: {cause}")])

    def _publish(self, throttle: float, lead: Lead | None) -> None:
        gap, v_rel = gap_and_v_rel(lead)
        self.send("acc/pedals", named_floats({"t": self._t, "throttle": throttle, "brake": self._brake}))
        self.send("acc/lead", named_floats({"t": self._t, "gap_est": gap, "v_rel_est": v_rel}))

    def _report(self, statuses: list[Message]) -> None:
        if report := self._diagnostics.report(self._t, statuses, time.monotonic()):
            self.send("/diagnostics", report)
