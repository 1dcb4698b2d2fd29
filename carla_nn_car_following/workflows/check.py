"""Four checks of the environment. Each gives PASS, SKIP, or FAIL with a remedy."""

import importlib
import os
import platform
from importlib.metadata import PackageNotFoundError, version

from ..backends.carla_client import CARLA_VERSIONS, install_command, require_carla
from ..config import Params
from ..nets.folder import load_control, load_perception
from ..support.errors import AccError
from .job import Job, Outcome

PASS, FAIL, SKIP = "PASS", "FAIL", "SKIP"
CheckResult = tuple[str, str]  # the verdict and its detail


def check(job: Job) -> Outcome:
    params, checks = job.params, []

    def report(name: str, verdict: CheckResult) -> bool:
        before_detail = (
            "\n      " if verdict[0] == FAIL else " "
        )  # indented, a remedy's command is not wrapped
        job.say(f"{verdict[0]}  {name}:{before_detail}{verdict[1]}")
        checks.append({"name": name, "verdict": verdict[0], "detail": verdict[1]})
        return verdict[0] == PASS

    if "town" not in params.given:
        params = params.updated(town="")  # a check should not replace the world that is loaded
    ready = report("Python and carla", _client(params)) and params.uses_carla
    why = (
        "the check above must pass first"
        if params.uses_carla
        else "no --host, so the embedded simulator is used"
    )
    ready = report("connect and spawn", _on_server("try_driving", params) if ready else (SKIP, why))
    report("radar and camera", _on_server("try_sensors", params) if ready else (SKIP, why))
    report("ROS 2", _ros())
    passed = all(each["verdict"] != FAIL for each in checks)
    return Outcome({"checks": checks, "backend": params.backend_name}, passed=passed)


def _client(params: Params) -> CheckResult:
    python = f"Python {platform.python_version()}"
    try:
        load_perception(params.models_dir)
        load_control(params.models_dir)
    except AccError as error:
        return FAIL, str(error)
    try:
        require_carla()
        installed = version("carla")
    except AccError as error:
        if params.uses_carla:
            return FAIL, str(error)
        return PASS, f"{python}, and the nets load. The package carla is absent (only CARLA needs it)"
    except PackageNotFoundError:
        installed = "of unknown version"
    if installed not in CARLA_VERSIONS:
        return FAIL, f"{python} has carla {installed}. Run: {install_command()}"
    return PASS, f"{python}, carla {installed}"


def _on_server(function: str, params: Params) -> CheckResult:
    from ..backends.carla_client import inspection

    try:
        return PASS, getattr(inspection, function)(params)
    except AccError as error:
        return FAIL, str(error)


def _ros() -> CheckResult:
    distribution = os.environ.get("ROS_DISTRO")
    try:
        for module in ("rclpy", "std_msgs.msg"):
            importlib.import_module(module)
    except ImportError as error:
        if not distribution:
            return SKIP, "not sourced. Only the ROS node needs it (source /opt/ros/humble/setup.bash)"
        cause = str(error).partition("\n")[0]
        remedy = "Run this with the Python that ROS was built for."
        return FAIL, f"{distribution} is sourced, but: {cause}. {remedy}"
    return PASS, f"rclpy and std_msgs of {distribution or 'an unnamed distribution'}"
