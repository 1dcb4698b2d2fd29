"""Real nodes in processes of their own, and this process as their subscriber.

They start only under .ci/isolated, so that no discovery traffic leaves the machine.
ACC_TEST_NEED_ROS=1 turns the reasons to skip into failures.
"""

import csv
import os
import subprocess
import sys
import time
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from carla_nn_car_following.cli.main import main
from carla_nn_car_following.messages.scene import TOPIC_TYPES

PACKAGE = "carla_nn_car_following"
PATIENCE = 120.0  # s; on a busy machine a node may take 40 to start


def unavailable(reason):
    (pytest.fail if os.environ.get("ACC_TEST_NEED_ROS") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where colcon installed the package."""
    if not find_spec("rclpy"):
        unavailable("rclpy is not installed; .ci/ros runs these tests")
    if not os.environ.get("ACC_TEST_ISOLATED"):
        refuse = pytest.fail if os.environ.get("CI") else unavailable
        refuse("ROS processes start only in a network of their own: run the tests under .ci/isolated")
    from ament_index_python.packages import get_package_prefix

    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros_log"))
    try:
        return Path(get_package_prefix(PACKAGE))
    except (KeyError, OSError):
        unavailable("the package is not installed: run colcon build, and source its setup file")


class Process(subprocess.Popen):
    def __init__(self, command, folder, output):
        self.output = output
        with output.open("w") as stream:
            super().__init__(command, cwd=folder, stdout=stream, stderr=stream, stdin=subprocess.DEVNULL)

    @property
    def said(self):
        lines = self.output.read_text().splitlines()
        return "\n".join(line for line in lines if "[rcl]" not in line and "tf2_msgs" not in line)

    def ended(self):
        self.wait(PATIENCE)
        assert "Traceback" not in self.said, self.said
        return self.returncode


@pytest.fixture
def spawn(prefix, tmp_path):
    """Starts a command in a folder that holds nothing of the project."""
    started = []

    def start(*command):
        started.append(Process([*map(str, command)], tmp_path, tmp_path / f"output{len(started)}.txt"))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        try:
            process.wait(10)
        finally:
            process.kill()
            print(process.said)


@pytest.fixture
def start(prefix, spawn):
    def node(*arguments, executable="acc_scene_node", **parameters):
        pairs = [part for name, value in parameters.items() for part in ("-p", f"{name}:={value}")]
        return spawn(prefix / "lib" / PACKAGE / executable, "--ros-args", *arguments, *pairs)

    return node


class Probe:
    def __init__(self, node, executor):
        self.node, self._executor, self.heard = node, executor, defaultdict(list)

    def listen(self, *topics):
        from carla_nn_car_following.ros.controller_node import CONTROLLER_TOPICS
        from carla_nn_car_following.ros.node import message_class

        for topic in topics:
            kind = message_class((TOPIC_TYPES | CONTROLLER_TOPICS)[topic])
            self.node.create_subscription(kind, topic, self.heard[topic].append, 2000)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, {topic: len(each) for topic, each in self.heard.items()}
            self._executor.spin_once(timeout_sec=0.02)

    def idle(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def to_the_end_of(self, process):
        self.until(lambda: process.poll() is not None)
        counts = None
        while counts != (counts := [*map(len, self.heard.values())]):
            self.idle(0.1)
        return process.ended()

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        answer = client.call_async(kind.Request(**fields))
        self.until(answer.done)
        self.node.destroy_client(client)
        return answer.result()

    def trigger(self, *names):
        from std_srvs.srv import Trigger

        for name in names:
            assert self.call(Trigger, f"acc/{name}").success

    def go(self):
        """The answer to a first call proves that the paused node has discovered our subscriptions."""
        self.trigger("pause", "resume")

    def set(self, name, value, node="acc_scene_node"):
        from rcl_interfaces.srv import SetParameters
        from rclpy.parameter import Parameter

        change = Parameter(name, value=value).to_parameter_msg()
        return self.call(SetParameters, f"{node}/set_parameters", parameters=[change]).results[0]

    def get(self, *names):
        from rcl_interfaces.srv import GetParameters

        fields = {1: "bool_value", 2: "integer_value", 3: "double_value", 4: "string_value"}
        values = self.call(GetParameters, "acc_scene_node/get_parameters", names=names).values
        return [getattr(value, fields[value.type]) for value in values]

    def status(self, topic="acc/status"):
        """The newest state and take-over request."""
        return [pair.value for each in self.heard[topic][-1:] for pair in each.status[0].values]

    def stamped(self, topic):
        """Rows of t, x and y."""
        rows = [(each.header.stamp, each.vector) for each in self.heard[topic]]
        return np.array([(stamp.sec + stamp.nanosec / 1e9, vector.x, vector.y) for stamp, vector in rows])

    def table(self, topic="acc/state"):
        return np.array([message.data for message in self.heard[topic]], dtype=float)


@pytest.fixture
def probe(prefix):
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node, executor = rclpy.create_node("probe", context=context), SingleThreadedExecutor(context=context)
    executor.add_node(node)
    yield Probe(node, executor)
    executor.shutdown()
    node.destroy_node()
    context.shutdown()


@pytest.fixture
def traced(tmp_path):
    """The command line's --trace, in the nine columns of /acc/state."""

    def run(*flags):
        path = tmp_path / "trace.csv"
        command = ["--trace", str(path), "--out", str(tmp_path / "out"), "--fast", *map(str, flags)]
        if "--host" in flags:  # a CARLA client of ours would outlive the test
            subprocess.run([sys.executable, Path(__file__).parents[2] / "main.py", *command], check=True)
        else:
            assert main(command) == 0
        names = "t gap_true v_rel_true v_ego throttle brake follow_state gap_est v_rel_est"
        with path.open() as stream:
            rows = list(csv.DictReader(stream))
        return np.array([[float(row[name] or "nan") for name in names.split()] for row in rows])

    return run
