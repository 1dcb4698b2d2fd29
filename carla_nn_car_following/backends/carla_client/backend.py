"""One episode in CARLA, as a batch of one."""

import logging
import math
import sys
from dataclasses import replace

import carla
import numpy as np

from ...car.radar import radar_of, without_own_body
from ...car.vehicle import MAX_STEER
from ...scenario.case import Case
from ...signals import Command, Observation, Poses, RadarFrame, Truth
from ...support.errors import InputError, SimulatorError
from ..radar_faults import RadarFaults, as_if_tilted
from ..truth import own_lane_centre, touching, true_lead
from . import axes
from .loading import loaded_road
from .planning import MAX_DRIVE, generated_road_for, not_staged, refuse_embedded_only
from .road_users import columns
from .session import SETUP_TIMEOUTS, Session
from .staging import StagedScene

log = logging.getLogger(__name__)

CHASE_VIEW = 9.0, 4.5, -0.25  # m behind, m above, rad of pitch
MAX_BLOCKED_SHARE = 0.75  # of the radar's rays that may hit the ego's own body


class CarlaBackend:
    name = "carla"

    def __init__(self, case: Case) -> None:
        params = self._params = case.params
        if "camera" in params.sensor_names and not params.rendering:
            raise InputError("a camera sees nothing under --no-rendering. Drop one of the two.")
        refuse_embedded_only(params)
        for part in not_staged(case):
            log.warning("CARLA cannot stage %s. The run goes on.", part)
        self._radar, self._faults, generated = radar_of(params), RadarFaults([case]), generated_road_for(case)
        self._road_ends = MAX_DRIVE if generated else math.inf
        self._commands: list[object] = []
        self._radar_checked = False
        session = self._session = Session(params)
        try:
            session.take_over(generated or params.town, params.rendering)
            if generated:
                generated = loaded_road(generated, session.map) or generated
            with session.longer_timeout(SETUP_TIMEOUTS):
                self._scene = StagedScene(session, case, generated)
            self._spectator = session.world.get_spectator()
        except BaseException:
            session.__exit__(*sys.exc_info())
            raise
        self.roads = self._scene.roads
        self._contacts_seen = session.snapshot.frame - 1
        self._scene.road_users.read(session.snapshot)
        self._velocities_before = self._scene.road_users.motion.velocity

    def sense(self) -> tuple[Observation, Truth]:
        road_users, lane_width = self._scene.road_users, self._scene.route.lane_width
        with self._session.explaining_errors():
            radar, sensors = self._scene.sensors.read(self._session.snapshot.frame)
        ego, others = columns(road_users.bodies, slice(1)), columns(road_users.bodies, slice(1, None))
        motion = road_users.motion
        x, y, z, yaw = vars(road_users.poses).values()
        ego_pose = Poses(x[:, 0], y[:, 0], road_users.road_height[:1], yaw[:, 0])
        observation = Observation(
            self._without_own_body(radar),
            speed=np.maximum(motion.speed[:1], 0.0),
            accel=(motion.acceleration * motion.forward).sum(axis=1)[:1],
            pitch=motion.pitch[:1],
            yaw_rate=motion.yaw_rate[:1],
            lane=self.roads.view(ego.s[:, 0], ego_pose).lane(own_lane_centre(ego, lane_width)),
            sensors=sensors,
        )
        observation = as_if_tilted(observation, self._radar, np.array([self._params.seed]))
        assert observation.radar is not None
        observation = replace(observation, radar=self._faults.apply(observation.radar))
        impact_speed = self._impact_speed(touching(ego, others)[0])
        truth = Truth(
            *true_lead(ego, others, lane_width),
            collision=np.array([impact_speed is not None]),
            impact_speed=np.array([impact_speed or 0.0]),
            ego=ego_pose,
            others=Poses(x[:, 1:], y[:, 1:], z[:, 1:], yaw[:, 1:]),
            sizes=others.size,
            settled=self._scene.scripts.traffic.settled,
            uneventful=self._scene.scripts.traffic.uneventful,
        )
        return observation, truth

    def apply(self, command: Command) -> None:
        scene = self._scene
        speed = scene.road_users.motion.speed[0]
        control = scene.ego_actuator.control(command.pedal.item(), command.steer.item() * MAX_STEER, speed)
        self._commands = [carla.command.ApplyVehicleControl(scene.ego.id, control)]

    def tick(self) -> None:
        session, road_users = self._session, self._scene.road_users
        commands = self._commands + self._scene.scripts.advance(road_users)
        with session.explaining_errors():
            if self._params.follow:
                self._spectator.set_transform(_chase_view(road_users.motion))
            session.send(commands)
            session.tick()
        self._velocities_before = road_users.motion.velocity
        road_users.read(session.snapshot)
        if not road_users.motion.alive[0]:
            raise SimulatorError(
                f"another client of {session.address} removed the ego. Stop it and run again."
            )
        if road_users.bodies.s[0, 0] > self._road_ends:
            raise InputError(
                "a road that CARLA builds ends after 10 km. Give a shorter --duration, or a --town."
            )

    def close(self) -> None:
        self._session.close()
        missed = self._scene.sensors.missed
        if missed:
            log.info("lost sensor frames: %s", ", ".join(f"{n} ({name})" for name, n in missed.items()))
            missed.clear()

    def _without_own_body(self, frame: RadarFrame) -> RadarFrame:
        """Call this before noise is added. Noise would move returns from our own body onto the road."""
        clear = without_own_body(frame, mount := self._radar.mount)
        # Check only the first frame. Later, returns inside the ego's outline may come from a collision.
        if not self._radar_checked and frame.valid.any():
            self._radar_checked = True
            if frame.valid.sum() - clear.valid.sum() > MAX_BLOCKED_SHARE * self._radar.ray_columns:
                raise InputError(
                    f"the car's own body blocks the radar at x = {mount.x:g} m, z = {mount.z:g} m in CARLA. "
                    "Mount it outside the body, such as with --radar-x 2.45."
                )
        return clear

    def _impact_speed(self, touched: np.ndarray) -> float | None:
        """The speed at which two bodies met, from the tick before the impact. None if none have.

        Touching boxes are checked first. The collision sensor also covers scenery, but may be a tick late.
        """
        velocities, ids = self._velocities_before, self._scene.road_users.ids
        if touched.any():
            return float(np.linalg.norm(velocities[0] - velocities[1 + touched.argmax()]))
        contact = self._scene.sensors.contacts.latest()
        if contact is None or contact.frame <= self._contacts_seen:
            return None
        other = velocities[ids.index(contact.other_actor.id)] if contact.other_actor.id in ids else 0.0
        return float(np.linalg.norm(velocities[0] - other))


def _chase_view(motion: axes.ActorStates) -> carla.Transform:
    behind, above, pitch = CHASE_VIEW
    (x, y, z), yaw = motion.position[0], motion.yaw[0]
    return axes.transform(x - behind * math.cos(yaw), y - behind * math.sin(yaw), z + above, yaw, pitch)
