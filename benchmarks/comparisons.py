"""What a sweep costs beside a plain eval, and how long a class of controller files takes to grade.

Times are those of the processor, for the whole command and its workers. It needs Linux or macOS.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from carla_nn_car_following.report.table import format_table

MAIN = Path(__file__).resolve().parents[1] / "main.py"
SOUND = """
class ACC:
    perception = "{sees}"

    def accel(self, now):
        return min({gain} * (now.gap - now.desired_gap - 2) + 1.4 * now.v_rel, 2.0)
"""
BROKEN = {
    "does_not_import": "import a_module_that_does_not_exist",
    "raises": "class ACC:\n    def accel(self, now):\n        return 1 / 0",
    "exits": "import os\nclass ACC:\n    def accel(self, now):\n        os._exit(0)",
    "returns_nothing": "class ACC:\n    def accel(self, now):\n        pass",
    "never_returns": "import time\nclass ACC:\n    def accel(self, now):\n        time.sleep(1e6)",
}


def timed(folder, *flags):
    """The command's JSON document, and its seconds of processor time and by the clock."""
    command = [sys.executable, MAIN, "--mode", "eval", "--json", *map(str, flags)]
    before, start = os.times(), time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout), sum(os.times()[2:4]) - sum(before[2:4]), time.monotonic() - start


def sweeps(folder, asked):
    total = 10 if asked.tiny else 1000
    swept = ("headway", 1, 2, 10), ("vehicles.0.speed", 12, 20, 10), ("d0", 5, 10, 1000)
    common = ["--controller", "nn", *(["--duration", 1] if asked.tiny else [])]
    _, plain, _ = timed(folder, *common, "--seeds", total)
    yield {"command": "plain eval", "runs": total, "CPU s": plain}
    for name, low, high, values in swept[:1] if asked.tiny else swept:
        listed = ",".join(f"{value:g}" for value in np.linspace(low, high, values))
        document, cpu, _ = timed(folder, *common, "--seeds", total // values, "--vary", f"{name}={listed}")
        runs = len(document["runs"])
        yield {"command": f"{values} values of {name}", "runs": runs, "CPU s": cpu, "over plain": cpu / plain}


def grading(folder, asked):
    files = dict(list(BROKEN.items())[:1] if asked.tiny else BROKEN)
    for n in range(1 if asked.tiny else asked.files - len(BROKEN)):
        files[f"student_{n}"] = SOUND.format(sees=("truth", "radar")[n % 2], gain=round(0.2 + 0.01 * n, 2))
    (folder / "class").mkdir()
    for name, source in files.items():
        (folder / "class" / f"{name}.py").write_text(source)
    tests = ["--duration", 1] if asked.tiny else ["--suite", "ncap,everyday"]
    document, cpu, clock = timed(folder, "--controller", "class", "--jobs", 2, *tests)
    counts = {"files": len(files), "did not finish": len(document["errors"]), "runs": len(document["runs"])}
    yield counts | {"CPU s": cpu, "s by the clock, with --jobs 2": clock}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("sweeps", "grading"))
    parser.add_argument("--files", type=int, default=30, help="to grade; half of the sound ones see radar")
    parser.add_argument("--tiny", action="store_true", help="only to see that it works")
    asked = parser.parse_args()
    for part in (sweeps, grading):
        if asked.only in (None, part.__name__):
            with TemporaryDirectory() as folder:
                print(f"\n{part.__name__}\n\n{format_table(list(part(Path(folder), asked)))}", flush=True)
