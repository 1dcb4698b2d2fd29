"""CARLA's Traffic Manager, run so that losing the server is an error and not the end of the process."""

import threading
from concurrent.futures import Future, TimeoutError

import carla

from ...config import Params
from ...errors import InputError, SimulatorError

__all__ = ["ManagedClock"]

FOREVER = 7 * 24 * 3600.0  # s


class ManagedClock:
    """The Traffic Manager steps inside `tick()`, in a thread that aborts Python when a call of its times out.

    So it gets a client that never times out, and we keep the time-out ourselves, from outside the tick.
    """

    _running = False  # every tick of any client in this process steps a Traffic Manager that is not shut down

    def __init__(self, host: str, params: Params) -> None:
        self._client = carla.Client(host, params.port)
        self._client.set_timeout(params.timeout)
        self._world = self._client.get_world()
        try:
            self.manager = self._client.get_trafficmanager(params.tm_port)
        except RuntimeError as error:
            if "bind" not in str(error):
                raise
            raise InputError(
                f"the Traffic Manager's port {params.tm_port} is in use. Set --tm-port."
            ) from error
        self._client.set_timeout(FOREVER)
        self.manager.set_synchronous_mode(True)
        ManagedClock._running = True

    @classmethod
    def refuse_if_running(cls) -> None:
        if cls._running:
            raise SimulatorError(
                "this process has a Traffic Manager from another run, open or cut off from its server. "
                "Close that run, or restart Python."
            )

    def tick(self, timeout: float) -> carla.WorldSnapshot:
        done: Future[None] = Future()

        def work() -> None:
            try:
                self._world.tick(timeout)
                done.set_result(None)
            except RuntimeError as error:
                done.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            done.result(timeout)
        except TimeoutError:
            raise RuntimeError("time-out while waiting for the Traffic Manager") from None
        return self._world.get_snapshot()

    def take_charge(self, car: carla.Vehicle) -> None:
        # The Traffic Manager reads a car through the client that it came from, and the other may lag a frame.
        self._world.get_actor(car.id).set_autopilot(True, self.manager.get_port())

    def release(self) -> None:
        self.manager.set_synchronous_mode(False)
        self.manager.shut_down()
        ManagedClock._running = False
