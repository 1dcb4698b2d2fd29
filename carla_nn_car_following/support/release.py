"""Tells whether two processes run the same code, also if nobody has raised the version."""

from pathlib import Path

from .. import __version__
from .files import content_hash


def source_fingerprint(package: Path) -> str:
    """A hash of the code and the built-in YAML files. Windows and Linux line endings give the same hash."""
    files = {
        path.relative_to(package).as_posix(): path
        for path in package.rglob("*")
        if path.suffix in (".py", ".yaml")
    }
    # Hidden files are what editors leave behind.
    names = sorted(name for name in files if "/." not in f"/{name}")
    parts = (part for name in names for part in (name.encode(), files[name].read_bytes()))
    return content_hash(b"\0".join(parts).replace(b"\r\n", b"\n"))


# This takes about 15 ms, so import this module only where it is needed. The value then stays fixed: after an
# upgrade, a running worker still has its old code, and must report that.
RELEASE = f"{__version__}+{source_fingerprint(Path(__file__).parents[1])}"
