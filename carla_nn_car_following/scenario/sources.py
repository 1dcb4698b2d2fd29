"""The old place of two functions, until their callers import them from `lead_trace`."""

from .lead_trace import recording_of, recordings_of

__all__ = ["recording_of", "recordings_of"]
