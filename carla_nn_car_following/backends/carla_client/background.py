"""Background cars, driven by CARLA's Traffic Manager."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import carla
import numpy as np

from ...car.radar import radar_of
from ...config import Params
from ...scenario.road_tables import Roads
from ...signals import LANE_WIDTH, Array
from . import axes
from .cars import BLUEPRINTS, places_on, set_down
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
        self._cars: list[tuple[carla.Vehicle, float]] = []  # with the speed of each
        self._clock = session.start_traffic_manager()
        self._manager = self._clock.manager
        self._manager.set_random_device_seed(params.seed)
        self._manager.set_hybrid_physics_mode(True)
        self._manager.set_hybrid_physics_radius(radar_of(params).reach + PHYSICS_MARGIN)

    def populate(self, route: Route, needs: Needs, ego_speed: float) -> list[carla.Vehicle]:
        """Spawn the cars. They stand until `start`."""
        params, style = self._params, STYLES[self._params.traffic_style]
        rng = np.random.default_rng(params.seed)
        beside = [(place, max(ego_speed, 10.0)) for place in self._beside(route, needs)]
        for place, flow in beside + [(place, 0.0) for place in self._elsewhere(route)]:
            if len(self._cars) < params.traffic and (
                car := set_down(self._session, BLUEPRINTS["car"], place)
            ):
                self._cars.append((car, flow * rng.uniform(*style.speeds)))
        if len(self._cars) < params.traffic:
            log.warning("the town has room for only %d background cars", len(self._cars))
        return [car for car, _ in self._cars]

    def start(self) -> None:
        """Cars beside the route get a flying start. The others drive off at the speed limit."""
        manager, style = self._manager, STYLES[self._params.traffic_style]
        pushes = []
        for car, speed in self._cars:
            self._clock.take_charge(car)
            manager.distance_to_leading_vehicle(car, style.distance)
            manager.auto_lane_change(car, style.lane_changes > 0)
            manager.random_left_lanechange_percentage(car, style.lane_changes)
            manager.random_right_lanechange_percentage(car, style.lane_changes)
            if speed:
                manager.set_desired_speed(car, 3.6 * speed)
                velocity = car.get_transform().get_forward_vector() * speed
                pushes.append(carla.command.ApplyTargetVelocity(car.id, velocity))
        self._session.send(pushes)

    def _beside(self, route: Route, needs: Needs) -> Iterator[Array]:
        """Places in the neighbouring lanes where no script drives."""
        town, roads, width = self._session.map, Roads([route.line]), route.lane_width
        for s in range(SPACING // 2, min(BESIDE, int(needs.ahead)), SPACING):
            for lane in (1, -1):
                scripted = (needs.lanes[:, 1] == lane) & (np.abs(needs.lanes[:, 0] - s) < SPACING)
                place = places_on(roads, np.array([s]), np.array([lane * width]), np.zeros(1))[0]
                in_junction = town.get_waypoint(axes.location(*place[:3])).is_junction
                if not scripted.any() and not in_junction and has_lane(town, roads, s, lane, 1, width):
                    yield place

    def _elsewhere(self, route: Route) -> Iterator[Array]:
        """Spawn points clear of the route, the nearest to its start first."""
        line = route.line.points[:, :2]
        places = np.array([axes.place_of(point) for point in starting_points(self._session.map)])
        for place in places[np.argsort(np.hypot(*(places[:, :2] - line[-route.line.start]).T))]:
            if np.hypot(*(line - place[:2]).T).min() > 1.5 * LANE_WIDTH:
                yield place
