"""Following laws, the way to the pedals, the supervisor and steering."""
