"""One use of a CARLA server: it steps the simulation, and afterwards leaves the world as it was."""

import atexit
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

import carla

from ...config import Params
from ...support.errors import InputError, SimulatorError
from ...support.interrupts import handling_signals, interrupts_deferred
from . import CARLA_VERSIONS
from .connection import PROBE_TIMEOUT, check_versions, connection_to
from .loading import MapLoad, load_for
from .planning import GeneratedRoad

log = logging.getLogger(__name__)

ROLE = "carla_acc"  # the role_name of our actors; the next run finds them by it after a crash
FOREVER = 7 * 24 * 3600.0  # s
RESUBSCRIPTION_TIME = 0.2  # s that a new client's subscription is given to reach the server
SETUP_TIMEOUTS = 5  # times --timeout; a real server loads meshes and shaders at their first use
LOADING_TIMEOUTS = 30  # times --timeout; a town loads slowly the first time
SUBSTEP, MAX_SUBSTEPS = 0.01, 16  # s and count: CARLA's limits for sound physics


class Session:
    """Use as a context manager: inside it, the client's RuntimeErrors become SimulatorErrors."""

    # Every tick of any client in this process also steps a Traffic Manager that has not been shut down.
    traffic_manager_running = False

    def __init__(self, params: Params) -> None:
        host, port = params.host or "127.0.0.1", params.port
        if Session.traffic_manager_running:
            raise SimulatorError(
                "this process has a Traffic Manager from another run, open or cut off from its server. "
                "Close that run, or restart Python."
            )
        self._connection, self._params = connection_to(host, port), params
        self.dt, self.timeout = params.dt, params.timeout
        self.step_world: Callable[[], object] | None = None  # set by background traffic
        self.address = f"{host}:{port}"
        self._undo: list[Callable[[], object]] = []
        self._actors: dict[int, carla.Actor] = {}  # a sensor's callbacks end when its object is dropped
        self._closed = self._silent = False
        try:
            self.client = self._connection.client(self.timeout)
            self.version = self.client.get_server_version()
        except RuntimeError as error:
            raise SimulatorError(
                f"no CARLA server answers at {self.address}. Start CARLA, check --host and --port, and open "
                f"TCP ports {port} and {port + 1} in its firewall (docs/carla.md). "
                "Without --host, the embedded simulator runs."
            ) from error
        check_versions(self.version, self.client.get_client_version(), self.address)
        self._signals = ExitStack()
        self._signals.enter_context(handling_signals())
        atexit.register(self.close)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with closing(self):
            if isinstance(error, RuntimeError):
                raise self._explain(error) from error

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise self._explain(error) from error

    @contextmanager
    def longer_timeout(self, time_outs: float) -> Iterator[None]:
        usual, self.timeout = self.timeout, time_outs * self._params.timeout
        self.client.set_timeout(self.timeout)
        try:
            yield
        finally:
            self.timeout = usual
            self.client.set_timeout(self.timeout)

    def take_over(self, town: str | GeneratedRoad, rendering: bool) -> None:
        """Make the world synchronous, in `town` (an empty name keeps the present one)."""
        dt = self.dt
        if dt > SUBSTEP * MAX_SUBSTEPS:
            raise InputError(
                f"dt = {dt:g} s is more than CARLA's physics can cover ({MAX_SUBSTEPS} substeps of "
                f"{SUBSTEP} s). Use a dt of at most {SUBSTEP * MAX_SUBSTEPS:g}."
            )
        with self.longer_timeout(SETUP_TIMEOUTS):
            self._join_world()
            self.map, self.library = self.world.get_map(), self.world.get_blueprint_library()
            load = load_for(town, self.client, self.map)
        original = self.world.get_settings()
        if was_synchronous := original.synchronous_mode:
            self._refuse_if_in_use()

        settings = self.world.get_settings()
        settings.synchronous_mode, settings.fixed_delta_seconds = True, dt
        settings.substepping, settings.max_substep_delta_time = True, SUBSTEP
        settings.max_substeps, settings.no_rendering_mode = MAX_SUBSTEPS, not rendering
        original.synchronous_mode, original.fixed_delta_seconds = False, None
        self.on_close(lambda: self.world.apply_settings(original))
        self.on_close(lambda: self.destroy(list(self._actors.values())))
        self._advance(lambda: self.world.apply_settings(settings))  # it ticks by itself
        self.tick()  # a client sees no actors in a synchronous world until it has ticked
        leftovers = self._our_actors()
        if was_synchronous or leftovers:
            log.warning(
                "an earlier run did not clean up: freeing the clock and removing its %d actors",
                len(leftovers),
            )
            original.no_rendering_mode = original.no_rendering_mode and not leftovers
            self.destroy(leftovers)
        if load:
            self._load(load, original)

    def on_close(self, undo: Callable[[], object]) -> None:
        """Register a step of the clean-up. The last one registered runs first."""
        self._undo.append(undo)

    def blueprint(self, name: str, attributes: Mapping[str, object] | None = None) -> carla.ActorBlueprint:
        try:
            blueprint = self.library.find(name)
        except IndexError:
            raise SimulatorError(f"CARLA {self.version} has no '{name}'. Use {CARLA_VERSIONS[-1]}.") from None
        for key, value in {"role_name": ROLE, **(attributes or {})}.items():
            blueprint.set_attribute(key, str(value))
        return blueprint

    def spawn(
        self, blueprint: carla.ActorBlueprint, pose: carla.Transform, parent: carla.Actor | None = None
    ) -> carla.Actor | None:
        """The new actor, or None if something is in the way."""
        with interrupts_deferred():
            try:
                actor = self.world.spawn_actor(blueprint, pose, attach_to=parent)
            except RuntimeError as error:
                if "collision" in str(error):
                    return None
                raise
            self._actors[actor.id] = actor
        return actor

    def send(self, commands: Sequence[object]) -> None:
        """Unlike the actors' own setters, a batch is sure to take effect before the next tick."""
        for response in self.client.apply_batch_sync(list(commands)):
            if response.has_error():
                raise SimulatorError(
                    f"CARLA at {self.address} refused a command ({response.error}). "
                    "Check that no other client removes actors or loads a town."
                )

    def tick(self, count: int = 1) -> carla.WorldSnapshot:
        for _ in range(count):
            self._advance(self.step_world or (lambda: self.world.tick()))
            self.snapshot = self.world.get_snapshot()
        return self.snapshot

    def check_alive(self) -> None:
        """Raises RuntimeError if the server is gone or frozen. A frozen one still tells its version."""
        self.world.get_settings()

    def destroy(self, actors: Sequence[carla.Actor]) -> None:
        """Brake the vehicles, stop the sensors, then remove sensors before vehicles."""
        sensors = [actor for actor in actors if isinstance(actor, carla.Sensor)]
        vehicles = [actor for actor in actors if not isinstance(actor, carla.Sensor)]
        with interrupts_deferred():
            self._stop_listening(sensors)
            brake = carla.VehicleControl(brake=1.0)
            self.client.apply_batch_sync(
                [carla.command.ApplyVehicleControl(vehicle.id, brake) for vehicle in vehicles]
                + [carla.command.DestroyActor(actor.id) for actor in sensors + vehicles]
            )
            for actor in actors:
                self._actors.pop(actor.id, None)

    def close(self) -> None:
        """Safe to call twice, and raises no error if the server fails."""
        if self._closed:
            return
        with self._signals, interrupts_deferred():
            self._closed = True
            atexit.unregister(self.close)
            self._clean_up()
            if Session.traffic_manager_running:  # it aborts Python if one of its calls times out
                self.client.set_timeout(FOREVER)
            self._undo, self.step_world = [], None  # they refer back to us

    def _load(self, load: MapLoad, original: carla.WorldSettings) -> None:
        try:
            with self.longer_timeout(LOADING_TIMEOUTS):
                self.world = load.run(self.client, self.address, self._params.timeout)
        except BaseException:
            # A server that is still loading cannot answer, but it keeps the request and runs it afterwards.
            self._undo.clear()
            self.client.set_timeout(PROBE_TIMEOUT)
            with suppress(RuntimeError):
                self.world.apply_settings(original)
            raise
        with self.longer_timeout(SETUP_TIMEOUTS):
            self.tick()  # by now the client has noticed that its copy of the map is out of date
            self.map = self.world.get_map()

    def _advance(self, step: Callable[[], object]) -> None:
        """If the world's state does not arrive although the server answers, reconnect once."""
        try:
            step()
        except RuntimeError as error:
            if "time-out" not in str(error) or not self._answers(PROBE_TIMEOUT):
                raise
            problem = f"CARLA at {self.address} answers, but its world state stopped arriving"
            if self.step_world:  # a Traffic Manager cannot move to another client
                raise SimulatorError(f"{problem}. Run again, with no other client connected.") from error
            log.warning("%s. Reconnecting; the world moves on by one tick more.", problem)
            self.client = self._connection.reconnect(self.timeout)
            self._join_world()
            time.sleep(RESUBSCRIPTION_TIME)
            step()

    def _clean_up(self) -> None:
        self._stop_listening(list(self._actors.values()))
        timeout = PROBE_TIMEOUT if self._silent else self.timeout
        if not self._undo or not self._answers(timeout):
            return
        for step in reversed(self._undo):
            try:
                step()
            except RuntimeError as error:
                log.warning("the clean-up failed (%s). The next run will finish it.", error)
                if not self._answers(timeout):
                    return

    def _answers(self, timeout: float) -> bool:
        self.client.set_timeout(timeout)
        try:
            self.check_alive()
        except RuntimeError:
            return False
        finally:
            self.client.set_timeout(self.timeout)
        return True

    @staticmethod
    def _stop_listening(actors: Sequence[carla.Actor]) -> None:
        for actor in actors:
            if isinstance(actor, carla.Sensor) and actor.is_listening():
                actor.stop()

    def _explain(self, error: RuntimeError) -> SimulatorError:
        if "time-out" not in str(error):
            return SimulatorError(f"CARLA at {self.address} failed: {error}. Restart it and run again.")
        self._silent = True
        return SimulatorError(
            f"CARLA at {self.address} stopped answering. Restart it, or raise --timeout if it is only slow."
        )

    def _join_world(self) -> None:
        try:
            self.world = self.client.get_world()
        except RuntimeError as error:
            raise SimulatorError(
                f"CARLA answers at {self.address}, but its world state does not arrive. Wait until it has "
                f"started, and open TCP port {self._params.port + 1} in its firewall too."
            ) from error

    def _refuse_if_in_use(self) -> None:
        """If a synchronous world advances, another client is ticking it."""
        frame = self.world.get_snapshot().frame
        time.sleep(1.0)
        if self.world.get_snapshot().frame != frame:
            raise SimulatorError(
                f"another client is ticking CARLA at {self.address}, and only one may. Stop it, or wait."
            )

    def _our_actors(self) -> list[carla.Actor]:
        """With traffic the ego has to be called 'hero', so we find it through our sensors on it."""
        ours = {a.id: a for a in self.world.get_actors() if a.attributes.get("role_name") == ROLE}
        parents = {actor.parent.id: actor.parent for actor in ours.values() if actor.parent is not None}
        return list({**ours, **parents}.values())
