"""CARLA's Traffic Manager, run so that losing the server is an error and not the end of the process."""

import socket
from concurrent.futures import TimeoutError

import carla

from ...support.errors import InputError, SimulatorError
from .waiting import in_background

__all__ = ["ManagedClock"]

FOREVER = 7 * 24 * 3600.0  # s


class ManagedClock:
    """The Traffic Manager steps inside `tick()`, in a thread that aborts Python when a call of its times out.

    So its client never times out during a tick, and we keep the time-out ourselves, from outside.
    """

    _running = False  # every tick of any client in this process steps a Traffic Manager that is not shut down

    def __init__(self, client: carla.Client, port: int | None, timeout: float) -> None:
        """Without a `port` it takes a free one."""
        self._client, self._timeout = client, timeout
        client.set_timeout(timeout)
        self._world = client.get_world()
        in_use = InputError(f"the Traffic Manager's port {port} is in use. Leave out --tm-port.")
        if not (port := _free(port or 0)):
            raise in_use
        self.manager = client.get_trafficmanager(port)
        ManagedClock._running = True
        if _free(port):  # the server knew one of that number on another machine, and the client joined it
            raise in_use
        self.manager.set_synchronous_mode(True)

    @classmethod
    def refuse_if_running(cls) -> None:
        if cls._running:
            raise SimulatorError(
                "this process has a Traffic Manager from another run, open or cut off from its server. "
                "Close that run, or restart Python."
            )

    def tick(self, timeout: float) -> carla.WorldSnapshot:
        self._client.set_timeout(FOREVER)
        try:
            in_background(lambda: self._world.tick(timeout)).result(timeout)
        except TimeoutError:
            raise RuntimeError("time-out while waiting for the Traffic Manager") from None
        self._client.set_timeout(self._timeout)
        return self._world.get_snapshot()

    def take_charge(self, car: carla.Vehicle) -> None:
        # The Traffic Manager reads a car through the client that it came from, and the other may lag a frame.
        self._world.get_actor(car.id).set_autopilot(True, self.manager.get_port())

    def release(self) -> None:
        self.manager.set_synchronous_mode(False)
        self.manager.shut_down()
        ManagedClock._running = False


def _free(port: int) -> int | None:
    """The port, if nothing on this machine listens on it. For 0, any such port."""
    try:
        with socket.create_server(("", port)) as trial:
            return int(trial.getsockname()[1])
    except OSError:
        return None
