from .folder import from_standard_mount  # noqa: F401
