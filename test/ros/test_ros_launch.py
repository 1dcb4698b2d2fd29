"""The launch file, run by ROS 2's own launch libraries wherever they are installed."""

import signal
import sys
from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(not find_spec("launch_ros"), reason="launch_ros is not installed")

# What `ros2 launch` does with a file and its arguments.
LAUNCH = """
import sys, launch
from launch.launch_description_sources import AnyLaunchDescriptionSource
source, arguments = AnyLaunchDescriptionSource(sys.argv[1]), [a.split(":=", 1) for a in sys.argv[2:]]
service = launch.LaunchService(noninteractive=True)
include = launch.actions.IncludeLaunchDescription(source, launch_arguments=arguments)
service.include_launch_description(launch.LaunchDescription([include]))
sys.exit(service.run())
"""


@pytest.fixture
def launch(prefix, spawn):
    file = prefix / "share" / "carla_nn_car_following" / "launch" / "main.launch.py"
    return lambda *arguments: spawn(sys.executable, "-c", LAUNCH, file, *arguments)


@pytest.mark.parametrize("duration", ["1", "1.0"])
def test_the_launch_ends_with_its_node(launch, probe, duration):
    probe.listen("acc/state")
    process = launch(
        *("scenario:=constant", "controller:=nn", "models_dir:=models", f"duration:={duration}"),
        *("paused:=true", "sead:=1"),
    )
    probe.go()
    assert probe.to_the_end_of(process) == 0
    assert probe.table().shape == (20, 9)
    assert "no collision" in process.said and "finished cleanly" in process.said
    assert "Did you mean 'seed'?" in process.said


def test_an_argument_overrides_the_file_only_when_given(launch, probe, tmp_path):
    (tmp_path / "mine.yaml").write_text("/**:\n  ros__parameters: {headway: 2, kp: 0.5, scenario: cutin}\n")
    process = launch("params:=mine.yaml", "kp:=0.35")
    assert probe.get("headway", "kp", "scenario", "duration") == [2.0, 0.35, "cutin", 60.0]
    process.send_signal(signal.SIGINT)
    process.ended()
    assert "stopped early" in process.said and "process has died" not in process.said


def test_show_args_has_the_real_defaults(prefix):
    from launch.launch_description_sources import get_launch_description_from_any_launch_file

    file = prefix / "share" / "carla_nn_car_following" / "launch" / "main.launch.py"
    arguments = get_launch_description_from_any_launch_file(str(file)).get_launch_arguments()
    defaults = {each.name: each.default_value[0].text for each in arguments}
    assert (defaults["scenario"], defaults["port"], defaults["fast"]) == ("decelerate", "2000", "false")
