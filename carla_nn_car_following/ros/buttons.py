"""The services that stand for the ACC's buttons."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from ..control.states import Button

log = logging.getLogger(__name__)

Press = Callable[[Button], None]


def offer_buttons(node: Node, prefix: str, press: Press, radar_is_dead: Callable[[], bool]) -> None:
    def answer(button: Button, _: Any, response: Any) -> Any:
        name = button.name.lower()
        response.success = button == Button.CANCEL or not radar_is_dead()
        if response.success:
            press(button)
        response.message = f"{name}: " + (
            "from the next tick on" if response.success else "refused, no radar"
        )
        log.info(response.message)
        return response

    for button in (Button.ENGAGE, Button.CANCEL, Button.RESUME):
        node.create_service(Trigger, f"{prefix}/{button.name.lower()}", partial(answer, button))
