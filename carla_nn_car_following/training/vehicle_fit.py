from .calibration import fit_vehicle  # noqa: F401
from .calibration import rms_error as rmse  # noqa: F401
