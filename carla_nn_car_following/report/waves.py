from .maps import waves_of  # noqa: F401
