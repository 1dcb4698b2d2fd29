"""Controllers by name, the driver, the one tick loop and its recording."""
