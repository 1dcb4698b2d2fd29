"""Moved to timeline.py."""

from .timeline import CONTACT_HORIZON as HORIZON
from .timeline import MEETING_DISTANCE as NEAR
from .timeline import MEETING_TIME_GAP as NEAR_TIME
from .timeline import event_times

__all__ = ["HORIZON", "NEAR", "NEAR_TIME", "event_times"]
