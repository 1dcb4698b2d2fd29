from .export import export as export_scenario  # noqa: F401
