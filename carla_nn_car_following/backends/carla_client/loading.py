"""Loading a town or a road on the server, which takes long and is where a server most often dies."""

import json
import logging
import os
import subprocess
import sys
import time
from dataclasses import dataclass

import carla

from ...openscenario.write_road import RAIL_HEIGHT, opendrive
from ...support.errors import SimulatorError, unknown
from . import is_map_file, load_request
from .own_road import Plot
from .towns import load_town_file
from .waiting import in_background

__all__ = ["Load", "built_plot", "load_for"]

log = logging.getLogger(__name__)

PROBE_PERIOD, PROGRESS_PERIOD = 0.05, 10.0  # s
REFUSED = 1  # the exit status of a request that failed with a message; a crash gives another
TOWN_WALLS = 1.0  # m, CARLA's default
LOW_QUALITY = (
    "That often happens to a server started with -quality-level=Low. "
    "Restart it without that option, or give --town the town that it starts in."
)


@dataclass(frozen=True)
class Load:
    name: str
    town: str  # a name, or with a wall height OpenDRIVE text
    wall_height: float | None = None  # m

    def run(self, watcher: carla.Client, host: str, port: int, patience: float) -> None:
        """Returns when the server has a new world, even if the process that asked for it has crashed."""
        log.info("loading %s ...", self.name)
        request = json.dumps([host, port, patience, self.town, self.wall_height])
        before = watcher.get_world().id
        asker = subprocess.Popen(
            [sys.executable, load_request.__file__],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},  # scripts often add CARLA's egg
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            complaint = in_background(lambda: asker.communicate(request)[1])
            began, reports = time.monotonic(), 1
            while asker.returncode != 0 and watcher.get_world().id == before:
                time.sleep(PROBE_PERIOD)
                if asker.returncode == REFUSED:
                    raise RuntimeError(complaint.result().strip())
                # A server that is loading still tells its version. One that has crashed does not.
                in_background(watcher.get_server_version).result()  # there, Ctrl-C need not wait for it
                if (waited := time.monotonic() - began) >= patience:
                    raise RuntimeError("time-out")
                if waited >= reports * PROGRESS_PERIOD:
                    reports += 1
                    log.info("still loading %s after %.0f s; Ctrl-C stops waiting", self.name, waited)
        except RuntimeError as error:
            if "time-out" not in str(error) and "failed to connect" not in str(error):
                raise
            raise SimulatorError(
                f"CARLA at {host}:{port} stopped answering while it loaded {self.name}. {LOW_QUALITY} "
                "If it is only slow, raise --timeout."
            ) from error
        finally:
            asker.kill()
            asker.wait()


def load_for(town: str | Plot, client: carla.Client, present: carla.Map) -> Load | None:
    """What loads the town, or None if it is there already. An empty name keeps the present one."""
    if isinstance(town, Plot):
        text, walls = _text_of(town), RAIL_HEIGHT * town.road.guard_rails
        return None if built_plot(town, present) else Load("the scenario's road", text, walls)
    if is_map_file(town):
        text = load_town_file(town).to_opendrive()
        return None if _holds(present, text) else Load(town, text, TOWN_WALLS)
    wanted = _bare(town).lower()
    if wanted in ("", _bare(present.name).lower()):
        return None
    names = {_bare(path).lower(): _bare(path) for path in client.get_available_maps()}
    if wanted not in names:
        raise unknown("town", town, sorted(names.values()))
    return Load(town, names[wanted])


def built_plot(plot: Plot, present: carla.Map) -> Plot | None:
    """The size in which the server holds this road already, if that is large enough."""
    return next((each for each in plot.or_larger() if _holds(present, _text_of(each))), None)


def _text_of(plot: Plot) -> str:
    return opendrive(plot.road, plot.ahead, plot.behind)


def _holds(present: carla.Map, text: str) -> bool:
    return text.split() == present.to_opendrive().split()


def _bare(map_path: str) -> str:
    return map_path.rsplit("/", 1)[-1]
