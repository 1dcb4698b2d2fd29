"""A user's controller and the report, through the real client."""

import json
import re
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples" / "own_controller.py"


@pytest.mark.parametrize("mode", ["run", "eval"])
@pytest.mark.slow
def test_the_replay_is_recorded_while_an_own_controller_drives(server, cli, tmp_path, mode):
    flags = "--controller", EXAMPLE, "--duration", 2, "--fast", "--report", "r.html", "--json"
    outcome = cli(*server.flags(), "--mode", mode, *flags)
    assert outcome.returncode == 0, outcome.stderr
    (run,) = json.loads(outcome.stdout)["runs"]
    assert (run["controller"], run["backend"]) == ("MyController", "carla")

    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    (replay,) = json.loads(re.search(r'"application/json">(.*?)</script>', page)[1])["replays"]
    frame = replay["frames"][-1]
    (lead,) = (car for car in frame["cars"] if car[0] == frame["lead"])
    assert lead[1] == pytest.approx(run["final_clearance"] + 4.25, abs=0.5)
    assert frame["estimate"][0] == pytest.approx(lead[1] - lead[4] / 2, abs=1) and frame["returns"]
    assert f"--host {server.host}" in page and "went differently" not in page
