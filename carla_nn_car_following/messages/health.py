"""Diagnostic messages about the radar, the supervisor and the ACC's state."""

from ..control.arbiter import SOURCES
from ..control.states import REQUESTS, STATES
from ..control.supervisor import REASONS, STALE_AFTER
from ..driving.driver import Decision
from ..signals import Observation
from .parts import ERROR, OK, WARN, Message, header, status

PERIOD = 1.0  # s between reports while nothing changes


def health(now: Observation, decision: Decision) -> list[Message]:
    assert now.radar is not None and decision.tracks is not None
    silence, reason = decision.tracks.stale_for[0], REASONS[decision.reason[0]]
    return [
        status(
            "radar",
            *((ERROR, "no fresh frames") if silence > STALE_AFTER else (OK, "frames arrive")),
            returns=now.radar.valid[0].sum(),
            tracks=decision.tracks.confirmed[0].sum(),
            seconds_since_frame=f"{silence:.2f}",
        ),
        status(
            "controller",
            *((WARN, f"supervisor: {reason}") if reason else (OK, "driving")),
            pedal_from=SOURCES[decision.source[0]],
            inputs_clipped=bool(decision.clipped[0]),
        ),
    ]


def acc_status(message_header: Message, state: int, takeover: int) -> Message:
    """The ACC's state, and why it asks the person to take over. The two are indices, as in a `Decision`."""
    name, request = STATES[state], REQUESTS[takeover]
    level, text = (ERROR, f"take over: {request}") if request else (OK, name)
    return {"header": message_header, "status": [status("state", level, text, state=name, takeover=request)]}


class Diagnostics:
    """Reports once a period, and at once when a status changes."""

    def __init__(self) -> None:
        self._last: tuple[float, list[str]] | None = None

    def report(self, t: float, statuses: list[Message], clock: float | None = None) -> Message | None:
        """The message, if one is due. Give a wall `clock` to count the period on if `t` may stand still."""
        summary = (t if clock is None else clock) // PERIOD, [each["message"] for each in statuses]
        due, self._last = summary != self._last, summary
        return {"header": header(t, ""), "status": statuses} if due else None
