"""One client for each server, kept for the life of the process.

When one of exactly two clients leaves, a server can stop sending the world's state to the other (CARLA's pull
request 9740). Servers are also reported to crash after about 300 connections.
"""

import logging
import re
from functools import cache

import carla

from ...support.errors import SimulatorError
from . import CARLA_VERSIONS, install_command

log = logging.getLogger(__name__)

PROBE_TIMEOUT = 1.0  # s; for the check whether a silent server has really gone


class Connection:
    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self._clients: list[carla.Client] = []  # the last is in use; dropping another could cut it off

    def client(self, timeout: float) -> carla.Client:
        """The client in use, unless the server was restarted or the world's state no longer arrives."""
        if not self._clients:
            return self.reconnect(timeout)
        client = self._clients[-1]
        try:
            client.set_timeout(PROBE_TIMEOUT)
            client.get_server_version()
        except RuntimeError:
            self._clients.clear()
            return self.reconnect(timeout)
        try:
            client.set_timeout(timeout)
            world = client.get_world()
            world.wait_for_tick(PROBE_TIMEOUT if world.get_settings().synchronous_mode else timeout)
        except RuntimeError:
            return self.reconnect(timeout)
        return client

    def reconnect(self, timeout: float) -> carla.Client:
        client = carla.Client(self._host, self._port)
        client.set_timeout(timeout)
        self._clients.append(client)
        return client


connection_to = cache(Connection)


def check_versions(server: str, client: str, address: str) -> None:
    """Refuse releases that are known to fail. Others, such as a build from source, get a warning."""
    found = f"the server at {address} is CARLA {server}, and the client is {client}"
    supported, theirs, ours = " or ".join(CARLA_VERSIONS), _release(server), _release(client)
    if theirs and theirs not in CARLA_VERSIONS:  # 0.10 has neither our towns nor our cars
        raise SimulatorError(f"{found}. Install the server and client of {supported} (docs/carla.md).")
    if ours and (ours not in CARLA_VERSIONS or theirs not in (ours, None)):  # they could not attach a sensor
        raise SimulatorError(
            f"{found}. Both must be the same release, {supported}. Run: {install_command(theirs)}"
        )
    if not (theirs and ours):
        log.warning("%s. If calls fail, use the same release on both sides, %s.", found, supported)


def _release(version: str) -> str | None:
    """None for a build between two releases."""
    release = re.fullmatch(r"(0\.\d+\.\d+)(\.\d+|-dirty)?", version)
    return release[1] if release else None
