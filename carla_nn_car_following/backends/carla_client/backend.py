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
from ...scenario.road_tables import Roads
from ...signals import Command, Observation, Poses, RadarFrame, Truth
from ...support.errors import InputError, SimulatorError
from ..radar_faults import RadarFaults, as_if_tilted
from ..truth import own_lane_centre, touching, true_lead
from . import axes
from .fleet import columns
from .limits import not_staged, refuse_embedded_only
from .loading import built_plot
from .own_road import LONGEST, plot_for
from .session import SETUP_PATIENCE, Session
from .staging import set_stage

__all__ = ["CarlaBackend"]

log = logging.getLogger(__name__)

CHASE_VIEW = 9.0, 4.5, -0.25  # m behind, m above, rad of pitch
BLOCKED = 0.75  # share of a frame's rays that end on our own body, above which the radar is of no use


class CarlaBackend:
    name = "carla"

    def __init__(self, case: Case) -> None:
        params = self._params = case.params
        if "camera" in params.sensor_names and not params.rendering:
            raise InputError("a camera sees nothing under --no-rendering. Drop one of the two.")
        refuse_embedded_only(params)
        for part in not_staged(case):
            log.warning("CARLA cannot stage %s. The run goes on.", part)
        self._radar, self._faults, plot = radar_of(params), RadarFaults([case]), plot_for(case)
        self._road_ends = LONGEST if plot else math.inf
        self._commands: list[object] = []
        self._radar_checked = False
        session = self._session = Session(params)
        try:
            session.take_over(plot or params.town, params.rendering)
            with session.patient(SETUP_PATIENCE):
                self._stage = set_stage(session, case, (plot and built_plot(plot, session.map)) or plot)
            self._spectator = session.world.get_spectator()
        except BaseException:
            session.__exit__(*sys.exc_info())
            raise
        self.roads = Roads([self._stage.route.line])
        self._contacts_seen = session.snapshot.frame - 1
        self._stage.fleet.read(session.snapshot)
        self._velocities_before = self._stage.fleet.motion.velocity

    def sense(self) -> tuple[Observation, Truth]:
        fleet, lane_width = self._stage.fleet, self._stage.route.lane_width
        with self._session.explaining():
            radar, sensors = self._stage.rig.read(self._session.snapshot.frame)
        motion, ego, others = (
            fleet.motion,
            columns(fleet.bodies, slice(1)),
            columns(fleet.bodies, slice(1, None)),
        )
        x, y, z, yaw = vars(fleet.poses).values()
        ego_pose = Poses(x[:, 0], y[:, 0], fleet.road_height[:1], yaw[:, 0])
        observation = Observation(
            self._past_own_body(radar),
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
            plain=self._stage.scripts.traffic.plain,
            uneventful=self._stage.scripts.traffic.uneventful,
        )
        return observation, truth

    def apply(self, command: Command) -> None:
        stage = self._stage
        speed = stage.fleet.motion.speed[0]
        control = stage.wheels.control(command.pedal.item(), command.steer.item() * MAX_STEER, speed)
        self._commands = [carla.command.ApplyVehicleControl(stage.ego.id, control)]

    def tick(self) -> None:
        session, fleet = self._session, self._stage.fleet
        commands = self._commands + self._stage.scripts.advance(fleet)
        with session.explaining():
            if self._params.follow:
                self._spectator.set_transform(_chase_view(fleet.motion))
            session.send(commands)
            session.tick()
        self._velocities_before = fleet.motion.velocity
        fleet.read(session.snapshot)
        if not fleet.motion.alive[0]:
            raise SimulatorError(
                f"another client of {session.address} removed the ego. Stop it and run again."
            )
        if fleet.bodies.s[0, 0] > self._road_ends:
            raise InputError(
                "a road that CARLA builds ends after 10 km. Give a shorter --duration, or a --town."
            )

    def close(self) -> None:
        self._session.close()
        missed = self._stage.rig.missed
        if missed:
            log.info("lost sensor frames: %s", ", ".join(f"{n} ({name})" for name, n in missed.items()))
            missed.clear()

    def _past_own_body(self, frame: RadarFrame) -> RadarFrame:
        """Call this before noise is added. Noise would move returns from our own body onto the road."""
        clear = without_own_body(frame, mount := self._radar.mount)
        # Later on, what lies within our outline may be the other car of a collision.
        if not self._radar_checked and frame.valid.any():
            self._radar_checked = True
            if frame.valid.sum() - clear.valid.sum() > BLOCKED * self._radar.ray_columns:
                raise InputError(
                    f"the car's own body blocks the radar at x = {mount.x:g} m, z = {mount.z:g} m in CARLA. "
                    "Mount it outside the body, such as with --radar-x 2.45."
                )
        return clear

    def _impact_speed(self, touched: np.ndarray) -> float | None:
        """The speed at which two bodies met, from the tick before the impact. None if none have.

        The collision sensor knows of scenery, but may report a tick late; touching boxes never do.
        """
        velocities, ids = self._velocities_before, self._stage.fleet.ids
        if touched.any():
            return float(np.linalg.norm(velocities[0] - velocities[1 + touched.argmax()]))
        contact = self._stage.rig.contacts.latest()
        if contact is None or contact.frame <= self._contacts_seen:
            return None
        other = velocities[ids.index(contact.other_actor.id)] if contact.other_actor.id in ids else 0.0
        return float(np.linalg.norm(velocities[0] - other))


def _chase_view(motion: axes.Motion) -> carla.Transform:
    behind, above, pitch = CHASE_VIEW
    (x, y, z), yaw = motion.position[0], motion.yaw[0]
    return axes.transform(x - behind * math.cos(yaw), y - behind * math.sin(yaw), z + above, yaw, pitch)
