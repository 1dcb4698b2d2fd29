"""Each tick of one episode as messages, stamped with simulation time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..backends.camera import Camera
from ..car.radar import Mount, radar_of
from ..driving.episode import Tick
from ..scenario.case import Case
from ..signals import Array, Lead
from . import parts
from .cloud import radar_cloud, track_cloud
from .health import Diagnostics, acc_status, health
from .markers import markers
from .parts import BASE, ODOM, Message, header, orientation, pose, transform, xyz

# Names without a slash in front follow the node's namespace.
TOPIC_TYPES = {
    "acc/state": "std_msgs/msg/Float32MultiArray",
    "acc/status": "diagnostic_msgs/msg/DiagnosticArray",
    "acc/odometry": "nav_msgs/msg/Odometry",
    "acc/lane": "nav_msgs/msg/Path",
    "acc/radar": "sensor_msgs/msg/PointCloud2",
    "acc/tracks": "sensor_msgs/msg/PointCloud2",
    "acc/markers": "visualization_msgs/msg/MarkerArray",
    "acc/camera/image": "sensor_msgs/msg/Image",
    "acc/camera/camera_info": "sensor_msgs/msg/CameraInfo",
    "acc/gnss": "sensor_msgs/msg/NavSatFix",
    "acc/imu": "sensor_msgs/msg/Imu",
    "/clock": "rosgraph_msgs/msg/Clock",
    "/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
    "/tf": "tf2_msgs/msg/TFMessage",
    "/tf_static": "tf2_msgs/msg/TFMessage",
}
LATCHED = ("/tf_static",)  # sent once, and kept for subscribers that come later

_TO_OPTICAL = {"x": -0.5, "y": 0.5, "z": -0.5, "w": 0.5}  # z forward, x right, y down
_GPS = 1  # NavSatStatus.SERVICE_GPS


class SceneTopics:
    """For an episode that is a batch of one, with its radar on."""

    def __init__(self, case: Case) -> None:
        self._diagnostics = Diagnostics()
        self._mount = radar_of(case.params).mount
        self._lane_width = case.scenario.road.lane_width

    def messages(self, tick: Tick, statuses: Sequence[Message] = ()) -> Iterator[tuple[str, Message]]:
        """Topic and message. `statuses` join the diagnostics."""
        t, now, ego = tick.t, tick.observation, tick.truth.ego
        position, yaw, pitch = np.array([ego.x[0], ego.y[0], ego.z[0]]), ego.yaw[0], now.pitch[0]
        decision, axes = tick.decision, parts.level_axes(yaw)
        assert now.lane is not None and decision.tracks is not None

        yield "/clock", {"clock": parts.stamp(t)}
        if t == 0:
            yield "/tf_static", _mounts(self._mount)
        yield "/tf", {"transforms": [transform(t, ODOM, BASE, position, orientation(yaw, pitch))]}
        yield "acc/state", _state(tick)
        yield "acc/status", acc_status(header(t, ""), decision.state[0], decision.takeover[0])
        if (known := tick.seen.lane) is not None:  # a camera gives no height
            yield "acc/lane", _path(t, position + known[0] @ axes[: known.shape[2]])
        yield "acc/odometry", _odometry(tick, pose(position, yaw, pitch))
        if now.radar and now.radar.received[0]:
            yield "acc/radar", radar_cloud(now.radar)
        yield "acc/tracks", track_cloud(header(t, BASE), decision.tracks)
        yield "acc/markers", markers(tick, position + now.lane[0] @ axes, self._lane_width)
        if "camera" in now.sensors:
            yield "acc/camera/image", _image(t, now.sensors["camera"][0])
            yield "acc/camera/camera_info", _camera_info(t, Camera())
        if "gnss" in now.sensors:
            yield "acc/gnss", _fix(t, now.sensors["gnss"][0])
        if "imu" in now.sensors:
            yield "acc/imu", _imu(t, now.sensors["imu"][0], pitch)
        if report := self._diagnostics.report(t, [*health(now, decision), *statuses]):
            yield "/diagnostics", report


def gap_and_v_rel(lead: Lead | None) -> tuple[float, float]:
    return (lead.gap[0], lead.v_rel[0]) if lead and lead.present[0] else (math.nan, math.nan)


def _state(tick: Tick) -> Message:
    decision, (gap, v_rel) = tick.decision, gap_and_v_rel(tick.truth.lead)
    values = {
        "t": tick.t,
        "gap": gap,
        "v_rel": v_rel,
        "v_ego": tick.observation.speed[0],
        "throttle": decision.command.throttle[0],
        "brake": decision.command.brake[0],
        "follow_state": decision.follow_state[0],
    }
    if decision.estimate:
        values["gap_est"], values["v_rel_est"] = gap_and_v_rel(decision.estimate)
    dimension = {"label": ",".join(values), "size": len(values), "stride": len(values)}
    return {"layout": {"dim": [dimension]}, "data": [float(value) for value in values.values()]}


def _mounts(radar: Mount) -> Message:
    links = (
        (parts.MAP, ODOM, (0, 0, 0), orientation()),
        (BASE, parts.RADAR, tuple(radar), orientation()),
        (BASE, parts.CAMERA, Camera().position, orientation()),
        (parts.CAMERA, parts.CAMERA_OPTICAL, (0, 0, 0), _TO_OPTICAL),
    )
    return {"transforms": [transform(0.0, *link) for link in links]}


def _odometry(tick: Tick, where: Message) -> Message:
    now = tick.observation
    twist = {"linear": xyz((now.speed[0], 0, 0)), "angular": xyz((0, 0, now.yaw_rate[0]))}
    return {
        "header": header(tick.t, ODOM),
        "child_frame_id": BASE,
        "pose": {"pose": where},
        "twist": {"twist": twist},
    }


def _path(t: float, points: Array) -> Message:
    message_header, (east, north, _) = header(t, ODOM), np.gradient(points, axis=0).T
    poses = map(pose, points.tolist(), np.arctan2(north, east).tolist())
    return {"header": message_header, "poses": [{"header": message_header, "pose": each} for each in poses]}


def _image(t: float, picture: Array) -> Message:
    height, width, channels = picture.shape
    return {
        "header": header(t, parts.CAMERA_OPTICAL),
        "height": height,
        "width": width,
        "encoding": "rgb8",
        "step": width * channels,
        "data": picture.tobytes(),
    }


def _camera_info(t: float, camera: Camera) -> Message:
    return {
        "header": header(t, parts.CAMERA_OPTICAL),
        "height": camera.height,
        "width": camera.width,
        "distortion_model": "plumb_bob",
        "d": [0.0] * 5,
        "k": camera.intrinsics.ravel().tolist(),
        "r": np.eye(3).ravel().tolist(),
        "p": (camera.intrinsics @ np.eye(3, 4)).ravel().tolist(),
    }


def _fix(t: float, reading: Array) -> Message:
    place = dict(zip(("latitude", "longitude", "altitude"), reading.tolist(), strict=True))
    return {"header": header(t, BASE), "status": {"status": 0, "service": _GPS}, **place}


def _imu(t: float, reading: Array, pitch: float) -> Message:
    force, turn, compass = reading[:3], reading[3:6], reading[6]
    return {
        "header": header(t, BASE),
        "orientation": orientation(math.pi / 2 - compass, pitch),
        "angular_velocity": xyz(turn),
        "linear_acceleration": xyz(force),
    }
