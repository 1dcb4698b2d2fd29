from .calibration import measure_reflection  # noqa: F401
