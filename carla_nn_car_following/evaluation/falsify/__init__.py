"""A search for scenarios in which a controller has an avoidable collision or a near miss."""
