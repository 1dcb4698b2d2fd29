"""Which client and server can work together."""

import logging
import re

from ...support.errors import SimulatorError
from . import CARLA_VERSION, install_command

__all__ = ["check_versions"]

log = logging.getLogger(__name__)

_INSTALL_SERVER = f"Install the CARLA {CARLA_VERSION} server (docs/carla-setup.md)."


def check_versions(server: str, client: str, address: str) -> None:
    """Refuse the pairs that are known to fail later. A build from source may have any name, and is tried."""
    found = f"the server at {address} is CARLA {server}"
    if server.startswith("0.10."):
        raise SimulatorError(f"{found}, which has neither our towns nor our cars. {_INSTALL_SERVER}")
    if _is_old(server) and client == CARLA_VERSION:
        raise SimulatorError(
            f"{found}, to which the {client} client cannot attach a radar. {_INSTALL_SERVER}"
        )
    if _is_old(client) and server == CARLA_VERSION:
        raise SimulatorError(f"{found}, but the client is {client}. Run: {install_command()}")
    if not server == client == CARLA_VERSION:
        log.warning("%s, the client %s. If calls fail, use %s on both sides.", found, client, CARLA_VERSION)


def _is_old(version: str) -> bool:
    release = re.fullmatch(r"0\.(\d+)\.(\d+)(\.\d+|-dirty)?", version)
    return release is not None and (int(release[1]), int(release[2])) <= (9, 15)
