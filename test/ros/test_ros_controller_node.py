"""The installed acc_controller_node, fed by the scene node."""

import numpy as np

from carla_nn_car_following.report.topics.parts import header, pose

STRAIGHT = """
name: straight
duration: 600
ego: {speed: 20}
vehicles: [{clearance: 30, speed: 20, events: [{at: 0.5, speed: 5, rate: 4}]}]
"""


def test_installed_controller_gives_the_scenes_estimates_and_lets_go_without_input(start, probe, tmp_path):
    (tmp_path / "straight.yaml").write_text(STRAIGHT)
    probe.listen("acc/state", "acc/lead", "acc/pedals", "/diagnostics")
    start(scenario="straight.yaml", controller="nn", v_set=22, paused=True)
    controller = start("-r", "acc/lane:=unused", executable="acc_controller_node", v_set=22)
    probe.go()
    probe.until(lambda: probe.heard["acc/lead"] and np.isfinite(probe.table("acc/lead")).all(axis=1).any())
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
    lead, pedals = (first_at_each(state[1:, 0], probe.table(topic)) for topic in ("acc/lead", "acc/pedals"))
    assert np.isfinite(state[10:, 7]).all() and state[:, 5].max() > 0
    np.testing.assert_allclose(lead[:, 1:], state[1:, 7:], atol=1e-3)
    np.testing.assert_allclose(pedals[:, 1:], state[1:, 4:6], atol=1e-3)

    # Now lose the input while the throttle is down.
    probe.trigger("reset", "resume")
    probe.until(lambda: probe.table("acc/pedals")[-1, 0] < 0.5 and probe.table("acc/pedals")[-1, 1] > 0)
    probe.trigger("pause")
    probe.heard["/diagnostics"].clear()
    probe.until(lambda: any(each.status[0].level == b"\x03" for each in probe.heard["/diagnostics"]))
    probe.idle(0.2)
    assert probe.table("acc/pedals")[-1, 1] == 0 and np.isnan(probe.table("acc/lead")[-1, 1])
    assert "(nothing usable on /acc/radar or /acc/odometry): throttle released" in controller.said

    send_route(probe, [(0, 0, 0), (5000, 0, 0)])
    probe.trigger("resume")
    probe.until(lambda: probe.heard["/diagnostics"][-1].status[-1].message == "lane from the path")
    assert not probe.set("v_set", -1, node="acc_controller_node").successful
    controller.terminate()
    assert controller.ended() == 130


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
    return np.array([table[table[:, 0] == t][0] for t in times])
