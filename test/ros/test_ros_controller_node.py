"""The installed acc_controller_node, fed by the scene node."""

import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.driving.episode import Episode
from carla_nn_car_following.driving.scenarios import load_scenarios
from carla_nn_car_following.messages.parts import header, pose
from carla_nn_car_following.messages.scene import TOPIC_TYPES, SceneTopics
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.support.errors import InputError

INPUTS = "acc/odometry", "acc/radar"
LEAD, PEDALS = "acc/lead_stamped", "acc/pedals_stamped"
STRAIGHT = """
name: straight
duration: 600
ego: {speed: 20}
vehicles: [{clearance: 30, speed: 20, events: [{at: 0.5, speed: 0, rate: 8}]}]
"""


def test_installed_controller_gives_the_scenes_estimates_and_lets_go_without_input(start, probe, tmp_path):
    (tmp_path / "straight.yaml").write_text(STRAIGHT)
    probe.listen("acc/state", LEAD, PEDALS, "/diagnostics")
    start(scenario="straight.yaml", controller="nn", v_set=22, paused=True)
    controller = start("-r", "acc/lane:=unused", executable="acc_controller_node", v_set=22)
    probe.go()
    probe.until(lambda: probe.heard[LEAD] and np.isfinite(probe.stamped(LEAD)).all(axis=1).any())
    # All three have now discovered each other, so the next run is heard from its first tick.
    probe.trigger("pause", "reset")
    probe.idle(0.5)
    for heard in probe.heard.values():
        heard.clear()
    probe.trigger("resume")
    probe.until(lambda: len(probe.heard["acc/state"]) >= 60)
    probe.trigger("pause")
    probe.idle(0.2)

    state = probe.table()[:60]
    lead, pedals = (first_at_each(state[1:, 0], probe.stamped(topic)) for topic in (LEAD, PEDALS))
    assert np.isfinite(state[10:, 7]).all() and state[:, 5].max() > 0
    np.testing.assert_allclose(lead[:, 1:], state[1:, 7:], atol=1e-3)
    # Without the lane, the node takes the body's dive for a slope.
    np.testing.assert_allclose(pedals[:, 1:], state[1:, 4:6], atol=0.03)

    # Now lose the input while the throttle is down.
    probe.trigger("reset", "resume")
    probe.until(lambda: probe.stamped(PEDALS)[-1, 0] < 0.5 and probe.stamped(PEDALS)[-1, 1] > 0)
    probe.trigger("pause")
    probe.heard["/diagnostics"].clear()
    probe.until(lambda: any(each.status[0].level == b"\x03" for each in probe.heard["/diagnostics"]))
    probe.idle(0.2)
    assert probe.stamped(PEDALS)[-1, 1] == 0 and np.isnan(probe.stamped(LEAD)[-1, 1])
    assert "(nothing usable on /acc/radar or /acc/odometry), so the throttle is released" in controller.said

    send_route(probe, [(0, 0, 0), (5000, 0, 0)])
    probe.trigger("resume")
    probe.until(lambda: probe.heard["/diagnostics"][-1].status[-1].message == "lane from the path")
    assert not probe.set("v_set", -1, node="acc_controller_node").successful
    controller.terminate()
    assert controller.ended() == 130


def recorded(ticks, since):
    """Each tick's odometry and radar, stamped as by a wall clock that read `since` at the start."""
    from carla_nn_car_following.ros.node import fill, message_class

    case = make_case(load_scenarios("constant")[0], load_params())
    topics = SceneTopics(case)
    with Episode([case], load_controller("classic", case.params), with_radar=True) as episode:
        for _ in range(ticks):
            fields = dict(topics.messages(episode.step()))
            messages = {name: fill(message_class(TOPIC_TYPES[name])(), fields[name]) for name in INPUTS}
            for message in messages.values():
                message.header.stamp.sec += since
                message.header.stamp.nanosec += 1234
            yield messages


def test_wall_clock_stamps_come_back_whole_and_the_buttons_work(start, probe):
    from carla_nn_car_following.ros.node import message_class

    outputs = "acc/pedals_stamped", "acc/lead_stamped", "acc/controller/status", "acc/controller/tracks"
    probe.listen(*outputs)
    start(executable="acc_controller_node", v_set=20, stale_after=60)
    outlets = {
        name: probe.node.create_publisher(message_class(TOPIC_TYPES[name]), name, 10) for name in INPUTS
    }
    probe.trigger("controller/engage")
    probe.until(lambda: all(each.get_subscription_count() for each in outlets.values()))
    probe.idle(1.0)
    for tick, messages in enumerate(recorded(30, since=1_798_000_000)):
        if tick in (20, 25):
            probe.trigger("controller/cancel" if tick == 20 else "controller/resume")
        for name, message in messages.items():
            outlets[name].publish(message)
        probe.until(lambda tick=tick: all(len(probe.heard[name]) > tick for name in outputs))
        assert all(probe.heard[name][-1].header.stamp == message.header.stamp for name in outputs)
        assert (probe.status("acc/controller/status")[0] == "standby") == (20 <= tick < 25)
    assert probe.heard["acc/lead_stamped"][-1].vector.x == pytest.approx(25, abs=1)
    pedals = np.array([(each.vector.x, each.vector.y) for each in probe.heard["acc/pedals_stamped"]])
    assert pedals[19].any() and not pedals[20:25].any()


@contextmanager
def in_this_process(arguments):
    """The started node, and the callback of each topic that it takes."""
    import rclpy

    from carla_nn_car_following.ros.controller_node import ControllerNode

    with ExitStack() as stack:
        rclpy.init(args=["--ros-args", *arguments.split()])
        stack.callback(rclpy.shutdown)
        node = ControllerNode()
        stack.callback(node.destroy_node)
        node.start()
        yield node, {each.topic_name: each.callback for each in node.subscriptions}


@pytest.mark.parametrize("on_arrival", [False, True])
def test_a_radar_with_its_own_clock_drives_once_it_is_stamped_on_arrival(prefix, caplog, on_arrival):
    from rclpy.time import Time

    arguments = f"-p velocity_field:=radial_speed -p stamp_on_arrival:={on_arrival} -p use_sim_time:=true"
    with in_this_process(f"{arguments} -p stale_after:=60") as (node, takers):
        sent = {}
        node.send = sent.__setitem__
        node._decided_at -= 60
        node._watchdog()  # the radar's driver has not started yet
        for messages in recorded(10, since=1_798_000_000):
            odometry, cloud = (messages[name] for name in INPUTS)
            cloud.fields[4].name, cloud.header.stamp.sec = "radial_speed", 500
            node.get_clock().set_ros_time_override(Time.from_msg(odometry.header.stamp))
            takers["/acc/odometry"](odometry)
            takers["/acc/radar"](cloud)
        node._watchdog()
    assert (sent[LEAD]["vector"]["x"] == pytest.approx(25, abs=1)) == on_arrival
    assert ("set stamp_on_arrival" in caplog.text) != on_arrival


def test_radar_scan_is_subscribed_to_or_its_package_is_named(prefix, monkeypatch):
    from std_msgs.msg import Header

    from carla_nn_car_following.ros import controller_node, node

    asked = "-p radar_message:=RadarScan"
    monkeypatch.setattr(controller_node, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"apt install ros-.*-radar-msgs"), in_this_process(asked):
        pass
    # radar_msgs has no wheel, so another type stands in for it.
    monkeypatch.setattr(controller_node, "find_spec", lambda name: name == "radar_msgs")
    monkeypatch.setitem(sys.modules, "radar_msgs.msg", SimpleNamespace(RadarScan=Header))
    monkeypatch.setattr(controller_node, "message_class", node.message_class.__wrapped__)  # without its cache
    with in_this_process(asked) as (started, _):
        assert [each.topic_name for each in started.subscriptions if each.msg_type is Header] == [
            "/acc/radar"
        ]


def test_the_bridge_gets_its_own_message_beside_its_odometry(prefix, monkeypatch):
    """carla_msgs is not to be had here, so this checks the topic and the fields that would be sent."""
    from carla_nn_car_following.ros import controller_node
    from carla_nn_car_following.ros.node import AccNode

    types, sent = {}, {}
    monkeypatch.setattr(controller_node, "find_spec", lambda name: name == "carla_msgs")
    monkeypatch.setattr(AccNode, "advertise", lambda _, more: types.update(more))
    monkeypatch.setattr(AccNode, "send", lambda _, topic, fields: sent.update({topic: fields}))
    with in_this_process("-r acc/odometry:=/carla/hero/odometry -p v_set:=20") as (_, takers):
        places = [SimpleNamespace(x=x, y=1.0, z=0.0) for x in (0.0, 500.0)]  # a metre to the left
        poses = [SimpleNamespace(pose=SimpleNamespace(position=place)) for place in places]
        takers["/acc/route"](SimpleNamespace(header=SimpleNamespace(frame_id="odom"), poses=poses))
        for messages in recorded(20, since=0):
            takers["/carla/hero/odometry"](messages["acc/odometry"])
            takers["/acc/radar"](messages["acc/radar"])
    assert types["/carla/hero/vehicle_control_cmd"] == "carla_msgs/msg/CarlaEgoVehicleControl"
    command = sent["/carla/hero/vehicle_control_cmd"]
    assert list(command) == ["header", "throttle", "brake", "steer"]
    assert command["throttle"] > 0 and command["brake"] == 0 and command["steer"] < 0


def send_route(probe, points):
    from nav_msgs.msg import Path
    from rclpy.qos import DurabilityPolicy, QoSProfile

    from carla_nn_car_following.ros.node import fill

    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    route = {"header": header(0, "odom"), "poses": [{"pose": pose(point)} for point in points]}
    probe.node.create_publisher(Path, "acc/route", latched).publish(fill(Path(), route))


def first_at_each(times, table):
    """The watchdog repeats the last time while it waits, that of the run before too."""
    table = table[np.argmax(table[:, 0] == 0) :]
    return np.array([table[np.isclose(table[:, 0], t)][0] for t in times])
