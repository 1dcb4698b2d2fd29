"""From radar returns to a tracked lead and its six features."""
