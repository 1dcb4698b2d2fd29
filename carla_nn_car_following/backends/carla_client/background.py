"""Background cars, driven by CARLA's Traffic Manager."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...config import Params
from ...errors import InputError
from ...radar import radar_of
from ...scenario.road import Roads
from ...signals import LANE_WIDTH, Array
from . import axes
from .cars import BLUEPRINTS, set_down
from .routes import Needs, Route, has_lane
from .session import Session
from .towns import starting_points

__all__ = ["Background"]

log = logging.getLogger(__name__)

SPACING = 35  # m between cars in a lane beside the ego's
BESIDE = 250  # m of the route along which they start
PHYSICS_MARGIN = 30.0  # m beyond the radar's reach; a car without physics shows no Doppler


@dataclass(frozen=True)
class Style:
    speeds: tuple[float, float]  # shares of the ego's
    distance: float  # m kept to the car ahead
    lane_changes: float  # % chance of a change on a whim


STYLES = {"calm": Style((0.8, 1.05), 8.0, 0.0), "aggressive": Style((0.9, 1.35), 2.0, 20.0)}


class Background:
    def __init__(self, session: Session, params: Params) -> None:
        self._session, self._params = session, params
        try:
            self._manager = session.client.get_trafficmanager(params.tm_port)
        except RuntimeError as error:
            if "bind" not in str(error):
                raise
            raise InputError(
                f"the Traffic Manager's port {params.tm_port} is in use. Set --tm-port."
            ) from error
        session.on_close(self._release)
        self._manager.set_synchronous_mode(True)
        self._manager.set_random_device_seed(params.seed)
        self._manager.set_hybrid_physics_mode(True)
        self._manager.set_hybrid_physics_radius(radar_of(params).reach + PHYSICS_MARGIN)

    def populate(self, route: Route, needs: Needs, ego_speed: float) -> None:
        params, manager, style = self._params, self._manager, STYLES[self._params.traffic_style]
        rng = np.random.default_rng(params.seed)
        count = 0
        for place in self._places(route, needs):
            if (car := set_down(self._session, BLUEPRINTS["car"], place)) is None:
                continue
            car.set_autopilot(True, params.tm_port)
            manager.set_desired_speed(car, 3.6 * max(ego_speed, 10.0) * rng.uniform(*style.speeds))
            manager.distance_to_leading_vehicle(car, style.distance)
            manager.auto_lane_change(car, style.lane_changes > 0)
            manager.random_left_lanechange_percentage(car, style.lane_changes)
            manager.random_right_lanechange_percentage(car, style.lane_changes)
            if (count := count + 1) == params.traffic:
                return
        log.warning("the town has room for only %d of the %d background cars", count, params.traffic)

    def _places(self, route: Route, needs: Needs) -> Iterator[Array]:
        """Beside the route where no script drives, then at the nearest spawn points clear of the route."""
        town, roads = self._session.map, Roads([route.line])
        for s in range(0, min(BESIDE, int(needs.ahead)), SPACING):
            for lane in (1, -1):
                scripted = (needs.lanes[:, 1] == lane) & (np.abs(needs.lanes[:, 0] - s) < SPACING)
                pose, _, grade = roads.locate(np.array([[s]]), np.array([[lane * LANE_WIDTH]]))
                place = np.array([pose.x, pose.y, pose.z, pose.yaw, np.arctan(grade)]).ravel()
                in_junction = town.get_waypoint(axes.location(*place[:3])).is_junction
                if not scripted.any() and not in_junction and has_lane(town, roads, s, lane, 1):
                    yield place
        line = route.line.points[:, :2]
        places = np.array([axes.place_of(point) for point in starting_points(town)])
        for place in places[np.argsort(np.hypot(*(places[:, :2] - line[-route.line.start]).T))]:
            if np.hypot(*(line - place[:2]).T).min() > 1.5 * LANE_WIDTH:
                yield place

    def _release(self) -> None:
        self._manager.set_synchronous_mode(False)
        self._manager.shut_down()
