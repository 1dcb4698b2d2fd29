"""The installed acc_scene_node, seen from a second process."""

import signal
import time

import numpy as np
import pytest
import yaml
from backends.carla_client.conftest import dead_port, standin  # noqa: F401

from carla_nn_car_following.cli.main import main
from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.driving.episode import Episode
from carla_nn_car_following.driving.scenarios import load_scenarios
from carla_nn_car_following.messages.scene import TOPIC_TYPES, SceneTopics
from carla_nn_car_following.ros.settings import LAUNCHED
from carla_nn_car_following.scenario.case import make_case

NAMES = "t,gap,v_rel,v_ego,throttle,brake,follow_state"
PLAIN = "--occupied", "--wedged"  # no spawn point is blocked
FLOAT32 = {"rtol": 1e-6, "atol": 1e-6}


@pytest.fixture(scope="module")
def server(prefix):
    with standin(*PLAIN) as running:
        yield running


def on(server):
    return {"host": server.host, "port": server.port, "town": server.town, "timeout": 10}


def test_installed_node_sends_every_tick_of_the_command_lines_trace(prefix, start, probe, traced):
    shipped = prefix / "share" / "carla_nn_car_following" / "config" / "params.yaml"
    probe.listen("acc/state", "/clock")
    node = start("--params-file", shipped, scenario="cutin", controller="nn", duration=4, seed=3, paused=True)
    probe.trigger("pause")
    began = time.monotonic()
    probe.trigger("resume")
    probe.until(lambda: len(probe.heard["acc/state"]) == 80)
    assert time.monotonic() - began > 79 * 0.05  # never faster than 20 Hz; a busy machine may be slower
    assert probe.to_the_end_of(node) == 0

    expected = traced("--mode", "run", "--scenario", "cutin", "--duration", 4, "--seed", 3)
    np.testing.assert_allclose(probe.table(), expected, **FLOAT32)
    assert probe.heard["acc/state"][0].layout.dim[0].label == f"{NAMES},gap_est,v_rel_est"
    clock = [each.clock.sec * 10**9 + each.clock.nanosec for each in probe.heard["/clock"]]
    assert clock == [tick * 50_000_000 for tick in range(80)]
    assert "backend: embedded" in node.said and "no collision" in node.said


def test_classic_has_seven_fields_and_nan_without_a_lead(start, probe, tmp_path):
    (tmp_path / "empty.yaml").write_text("name: empty\nduration: 9\nego: {speed: 20}\nvehicles: []\n")
    topics = [topic for topic in TOPIC_TYPES if not topic.startswith(("/tf", "acc/camera"))]
    probe.listen(*topics)
    node = start(scenario="empty.yaml", duration=1.0, sensors="gnss,imu", paused=True, use_sim_time=True)
    probe.go()
    assert probe.to_the_end_of(node) == 0
    state = probe.table()
    assert state.shape == (20, 7) and probe.heard["acc/state"][0].layout.dim[0].label == NAMES
    assert np.isnan(state[:, 1:3]).all() and np.isfinite(state[:, 3:]).all()
    assert {len(probe.heard[topic]) for topic in topics if topic != "/diagnostics"} == {20}
    assert probe.heard["acc/imu"][0].linear_acceleration.z == pytest.approx(9.81)
    statuses = {each.name for each in probe.heard["/diagnostics"][0].status}
    assert statuses == {"acc: radar", "acc: controller", "acc: tick loop"}


def test_a_users_own_controller_drives_the_node(start, probe, tmp_path):
    (tmp_path / "mine.py").write_text("class Mine:\n    def accel(self, now):\n        return -2.0\n")
    probe.listen("acc/state")
    node = start(scenario="constant", controller="mine.py:Mine", duration=3, paused=True)
    probe.go()
    assert probe.to_the_end_of(node) == 0
    t, speed = probe.table()[20:, [0, 3]].T
    assert np.polyfit(t, speed, 1)[0] == pytest.approx(-2.0, abs=0.1)


def test_the_transforms_fit_their_message_even_without_tf2(prefix):
    from carla_nn_car_following.ros.node import fill, message_class

    case = make_case(load_scenarios("constant")[0], load_params())
    with Episode([case], load_controller("classic", case.params), with_radar=True) as episode:
        messages = dict(SceneTopics(case).messages(episode.step()))
    kind = message_class("geometry_msgs/TransformStamped")
    links = [fill(kind(), each) for topic in ("/tf", "/tf_static") for each in messages[topic]["transforms"]]
    heights = {link.child_frame_id: link.transform.translation.z for link in links}
    assert heights == {"odom": 0, "base_link": 0, "radar": 1.2, "camera": 2, "camera_optical": 0}


def test_pause_holds_the_scene_and_reset_repeats_it(start, probe):
    probe.listen("acc/state")
    start(controller="nn", paused=True)
    probe.go()
    probe.until(lambda: len(probe.heard["acc/state"]) >= 10)
    probe.trigger("pause")
    probe.idle(0.3)
    first = probe.table()
    probe.trigger("reset")
    probe.idle(0.3)
    assert len(probe.table()) == len(first)
    probe.trigger("resume")
    probe.until(lambda: len(probe.heard["acc/state"]) >= 2 * len(first))
    np.testing.assert_array_equal(probe.table()[len(first) : 2 * len(first)], first)


def test_the_buttons_switch_the_acc_and_a_dead_radar_asks_to_take_over(start, probe, tmp_path):
    from std_srvs.srv import Trigger

    (tmp_path / "dies.yaml").write_text("duration: 900\nfaults: [{type: blackout, at: 0.5}]")
    probe.listen("acc/status", "acc/state")
    node = start(scenario="constant", controller="nn", duration=900, lane="camera", radar="production")
    for button in "resume", "engage":
        probe.until(lambda: probe.status() == ["following", ""])
        probe.trigger("cruise/cancel")
        probe.until(lambda: probe.status() == ["standby", ""] and not probe.table()[-1, 4:6].any())
        probe.trigger(f"cruise/{button}")
    probe.until(lambda: probe.status()[0] != "standby")
    node.terminate()
    node.ended()

    start(scenario="dies.yaml", controller="nn")
    probe.until(lambda: probe.status()[1] == "radar")
    probe.trigger("cruise/cancel")
    assert not probe.call(Trigger, "acc/cruise/resume").success


def test_it_starts_again_from_a_dump_of_its_parameters(start, probe, tmp_path):
    from rcl_interfaces.srv import ListParameters

    node = start(headway=2, paused=True, use_sim_time=True)
    probe.trigger("pause")
    names = probe.call(ListParameters, "acc_scene_node/list_parameters").result.names
    values = dict(zip(names, probe.get(*names), strict=True))
    node.terminate()
    node.ended()
    (tmp_path / "dump.yaml").write_text(yaml.safe_dump({"/acc_scene_node": {"ros__parameters": values}}))
    start(params="dump.yaml")
    probe.trigger("pause")
    assert probe.get("headway", "paused") == [2.0, True]


def test_an_openscenario_file_ends_by_itself(start, tmp_path):
    (tmp_path / "own.yaml").write_text(
        "until: {}\nduration: 90\nvehicles: [{clearance: 20, speed: 0}]\nego: {speed: 3}"
    )
    assert main(["--mode", "export", "--scenario", str(tmp_path / "own.yaml"), "--out", str(tmp_path)]) == 0
    node = start(scenario=next(tmp_path.rglob("*.xosc")), default_duration=0.5, fast=True)
    assert node.ended() == 0 and "no collision" in node.said and "for 0.5 s" not in node.said


def test_under_launch_an_interrupt_is_a_clean_end(start, probe, monkeypatch):
    monkeypatch.setenv(LAUNCHED, "1")
    node = start(paused=True)
    probe.trigger("pause")
    node.send_signal(signal.SIGINT)
    assert node.ended() == 0


def test_a_new_headway_leaves_the_set_speed_that_an_event_gave(start, probe, tmp_path):
    (tmp_path / "slow.yaml").write_text("duration: 900\nego: {speed: 10, events: [{at: 0, set_speed: 8}]}")
    probe.listen("acc/state")
    start(scenario="slow.yaml", dt=0.1, fast=True)
    probe.until(lambda: probe.heard["acc/state"])
    probe.trigger("pause")
    assert probe.set("headway", 2).successful
    probe.idle(0.3)
    changed_at = probe.table()[-1, 0]
    probe.trigger("resume")
    probe.until(lambda: probe.heard["acc/state"][-1].data[0] > changed_at + 8)
    assert probe.table()[-1, 3] == pytest.approx(8, abs=0.3)


def test_headway_and_set_speed_change_while_driving(start, probe):
    from rcl_interfaces.srv import DescribeParameters

    probe.listen("acc/state")
    start(scenario="constant", duration=3600, dt=0.1, fast=True, paused=True)
    probe.go()

    def settled():
        since = len(probe.heard["acc/state"])
        probe.until(lambda: len(probe.heard["acc/state"]) > since + 400)
        return probe.heard["acc/state"][-1].data

    before = settled()[1]
    assert probe.set("headway", 2).successful
    for name, value, reason in (
        ("headway", 0.1, "0.5"),
        ("headway", float("nan"), "0.5"),
        ("headway", 6, "from 0.5 to 5 s"),
        ("v_set", "brisk", "must be a number"),
        ("dt", 0.02, "read-only"),
    ):
        result = probe.set(name, value)
        assert not result.successful and reason in result.reason
    assert settled()[1] - before == pytest.approx(0.8 * 16.67, abs=1.0)
    assert probe.set("v_set", 10.0).successful
    assert settled()[3] == pytest.approx(10.0, abs=0.3)

    described = probe.call(DescribeParameters, "acc_scene_node/describe_parameters", names=["headway"])
    (headway,) = described.descriptors
    assert (
        headway.description.startswith("[s] the time gap") and headway.floating_point_range[0].to_value == 5.0
    )


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"headway": -1}, "headway must be from 0.5 to 5 s"),
        ({"hedway": 2}, "Did you mean 'headway'?"),
        ({"dt": "[]"}, "needs a single value"),
        ({"scenario": "all"}, "one scenario"),
        ({"controller": "nn", "models_dir": "nowhere"}, "nowhere"),
        ({"params": "missing.yaml"}, "cannot read missing.yaml"),
        ({"town": ""}, "ROS cannot read the arguments"),
    ],
)
def test_a_bad_parameter_ends_the_node_with_one_line(start, parameters, cause):
    node = start(**parameters)
    assert node.ended() == 2
    (line,) = node.said.splitlines()
    assert line.startswith("error: ") and cause in line


def test_an_unreachable_host_ends_the_node_with_one_line(start, dead_port):  # noqa: F811
    pytest.importorskip("carla")
    node = start(host="127.0.0.1", port=dead_port, timeout=0.5)
    assert node.ended() == 3
    (line,) = node.said.splitlines()
    assert f"no CARLA server answers at 127.0.0.1:{dead_port}" in line and "--host" not in line


def test_through_carla_it_sends_the_command_lines_trace_too(start, probe, server, traced):
    probe.listen("acc/state")
    node = start(**on(server), controller="nn", duration=4, paused=True)
    probe.go()
    assert probe.to_the_end_of(node) == 0
    assert "backend: carla" in node.said and server.actors() == []
    expected = traced("--mode", "run", "--duration", 4, *server.flags())
    np.testing.assert_allclose(probe.table(), expected, **FLOAT32)


def test_a_lost_server_ends_the_node_with_status_3(start, probe):
    probe.listen("acc/state")
    with standin(*PLAIN) as server:
        node = start(**on(server) | {"timeout": 2})
        probe.until(lambda: probe.heard["acc/state"])
    assert node.ended() == 3
    assert "stopped early" in node.said and "error: " in node.said


def test_carlas_camera_comes_with_its_calibration(start, probe, server):
    probe.listen("acc/camera/image", "acc/camera/camera_info")
    node = start(**on(server), sensors="camera", paused=True)
    probe.go()
    probe.until(lambda: all(probe.heard.values()))
    node.terminate()
    image, info = (heard[0] for heard in probe.heard.values())
    assert (image.width, image.height, image.encoding, len(image.data)) == (1024, 512, "rgb8", 1024 * 512 * 3)
    assert info.k[0] == pytest.approx(512 / np.tan(np.radians(55))) and (info.k[2], info.p[6]) == (512, 256)
    assert node.ended() == 130


@pytest.mark.parametrize("signals", ["SIGINT", "SIGINT SIGINT", "SIGTERM"])
def test_signals_leave_carla_clean(start, probe, server, signals):
    probe.listen("acc/state")
    node = start(**on(server))
    probe.until(lambda: probe.heard["acc/state"])
    for name in signals.split():
        node.send_signal(getattr(signal, name))
        time.sleep(0.03)
    assert node.ended() == 130
    assert "stopped early" in node.said and server.actors() == []


def test_a_signal_during_the_set_up_leaves_carla_clean(start, probe, server):
    world, node = server.world(), start(**on(server))
    probe.until(lambda: world.get_settings().synchronous_mode)
    node.send_signal(signal.SIGINT)
    assert node.ended() == 130
    assert server.actors() == []
