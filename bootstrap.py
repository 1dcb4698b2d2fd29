"""What main.sh and main.bat do: make .venv, install what the command needs, and run it there.

Standard library only, since nothing is installed yet. ACC_VENV names another place for the environment.
"""

import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
VENV = Path(os.environ.get("ACC_VENV", HERE / ".venv"))
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extra: str) -> None:
    """Install the package with an extra, unless that was done for this setup.py."""
    stamp = VENV / f"installed-{extra or 'core'}"
    version = hashlib.sha256((HERE / "setup.py").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == version:
        return
    print(f"Installing {f'the extra {extra}' if extra else 'the package'} into {VENV} ...", file=sys.stderr)
    if not (VENV / "installed-core").exists():
        set_up([sys.executable, "-m", "venv", str(VENV)], "On Ubuntu, run: sudo apt install python3-venv")
        (VENV / "COLCON_IGNORE").touch()
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]
    set_up(
        [*pip, "--editable", f"{HERE}[{extra}]" if extra else str(HERE)], "Check the network and try again."
    )
    stamp.write_text(version)


def set_up(command: list, remedy: str) -> None:
    if subprocess.call(command, stdout=sys.stderr):
        print(f"error: the set-up failed. {remedy}", file=sys.stderr)
        raise SystemExit(2)


def main(arguments: list) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        print("error: Python 3.10 or newer is needed. Name one in the variable PYTHON.", file=sys.stderr)
        raise SystemExit(2)
    install("")
    if arguments[:1] == ["install"]:
        known = re.findall(r'^    "(\w+)": \[', (HERE / "setup.py").read_text(encoding="utf-8"), re.MULTILINE)
        if not set(arguments[1:]) <= set(known):
            print(f"error: the extras are {', '.join(known)}.", file=sys.stderr)
            raise SystemExit(2)
        for extra in arguments[1:]:
            install(extra)
        return
    if arguments[:1] == ["test"]:
        install("test,carla")
        os.chdir(HERE)
        os.environ.pop("ACC_LAUNCHER", None)
        command = [str(PYTHON), "-m", "pytest", "-n", "auto", "--maxprocesses", "4", *arguments[1:]]
    else:
        asked = [str(PYTHON), "-m", "carla_nn_car_following.cli.needs", *arguments]
        for extra in subprocess.run(asked, capture_output=True, text=True, check=False).stdout.split():
            install(extra)
        command = [str(PYTHON), str(HERE / "main.py"), *arguments]
    if os.name == "nt":  # there, exec does not wait
        raise SystemExit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
