"""The tutorial's step for ROS 2. The shipped nets stand in for those that the reader has trained."""

import shutil

import pytest
from manual import DOCS, assert_shown, tutorial_step

((*_, LAUNCH), LOG), ((ECHO,), MESSAGE) = tutorial_step(7)


@pytest.fixture(autouse=True)
def readers_nets(tmp_path):
    shutil.copytree(DOCS.parent / "models", tmp_path / "out" / "dagger")


def test_the_node_prints_and_sends_what_the_tutorial_shows(start, probe):
    probe.listen(topic := ECHO[-1].lstrip("/"))
    node = start(
        **dict(word.split(":=") for word in LAUNCH if ":=" in word), duration=5, paused=True, fast=True
    )
    probe.go()
    assert probe.to_the_end_of(node) == 0
    assert_shown(LOG.replace("[acc_scene_node-1] ", ""), node.said, same_numbers=False)
    assert f"label: {probe.heard[topic][0].layout.dim[0].label}\n" in MESSAGE


@pytest.mark.skipif(not shutil.which("ros2"), reason="the ros2 command is not installed")
def test_the_ros2_commands_print_what_the_tutorial_shows(spawn, probe):
    probe.listen(topic := ECHO[-1].lstrip("/"))
    launch = spawn(*LAUNCH)
    probe.until(lambda: probe.heard[topic])
    echo = spawn(*ECHO, "--no-daemon", "--spin-time", 5)  # a daemon would outlive the test
    assert echo.ended() == launch.ended() == 0
    assert_shown(MESSAGE, echo.said, same_numbers=False)
    assert_shown(LOG.replace("[INFO]", "...[INFO]"), launch.said)
