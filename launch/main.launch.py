"""Drives one scenario: ros2 launch carla_nn_car_following main.launch.py scenario:=cutin controller:=nn"""

from difflib import get_close_matches
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from carla_nn_car_following.ros.settings import LAUNCHED, SCENE_SPECS, as_argument, describe
from launch import LaunchDescription

PACKAGE = "carla_nn_car_following"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
DEFAULTS = {"params": str(CONFIG / "params.yaml"), "default_duration": "60"}


def scene(context):
    """It runs before the arguments are declared, so that no default overrides the parameter file."""
    given = DEFAULTS | {name: text for name, text in context.launch_configurations.items() if text}
    # As text: the node parses and checks it, as the command line does.
    values = {name: ParameterValue(given[name], value_type=str) for name in given.keys() & SCENE_SPECS}
    node = Node(
        package=PACKAGE,
        executable="acc_scene_node",
        parameters=[values],
        output="screen",
        emulate_tty=True,
        additional_env={LAUNCHED: "1"},
        sigterm_timeout="20",  # the clean-up may have to wait for a slow CARLA server
        on_exit=Shutdown(),
    )
    # Only a hint: an unknown argument may be meant for a launch file that includes this one.
    hints = [
        LogInfo(msg=f"ignoring the argument '{name}'. Did you mean '{near}'?")
        for name in given.keys() - SCENE_SPECS.keys()
        for near in get_close_matches(name, SCENE_SPECS, n=1, cutoff=0.75)
    ]
    return [*hints, node]


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(
            name, default_value=DEFAULTS.get(name, as_argument(spec.default)), description=describe(spec)
        )
        for name, spec in SCENE_SPECS.items()
    ]
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(CONFIG / "acc.rviz")],
        parameters=[{"use_sim_time": True}],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    with_rviz = DeclareLaunchArgument("rviz", default_value="false", description="open RViz too")
    return LaunchDescription([OpaqueFunction(function=scene), *arguments, with_rviz, rviz])
