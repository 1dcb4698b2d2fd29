import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

from carla_nn_car_following.driving.open_loop import observations, tick_times
from carla_nn_car_following.scenario.recordings.radar_log import read_radar_log

EPOCH = 1_700_000_000


def write_log(folder, times, lead):
    """The car holds 15 m/s for 6 s. `lead(t)` gives x and v_rel."""
    folder.mkdir()
    rows = "".join("{:.3f},{:.3f},0,{}\n".format(EPOCH + t, *lead(t)) for t in times)
    (folder / "radar.csv").write_text("t,x,y,v_rel\n" + rows)
    (folder / "ego.csv").write_text(f"t,speed\n{EPOCH},15\n{EPOCH + 3},15\n{EPOCH + 6},15\n")
    return folder


def columns(path):
    rows = list(csv.DictReader(Path(path).read_text().splitlines()))
    names = ("t", "gap_est", "v_rel_est", "throttle", "brake", "accel_request")
    return {name: np.array([float(row[name] or "nan") for row in rows]) for name in names}


def test_each_jittering_cycle_gets_a_tick_of_its_own_and_a_long_silence_is_a_dead_radar(tmp_path):
    times = np.append(0.05 * np.arange(40) + np.random.default_rng(0).uniform(-0.01, 0.01, 40), 4)
    log = read_radar_log(write_log(tmp_path / "log", times, lambda t: (50 - 4 * t, -4)))
    t = tick_times(log.radar.t, 0.05)
    frames = [now.radar for now in observations(log, t, 8)]
    assert [frame.valid.sum() for frame in frames[:41]] == [1] * 40 + [0]
    assert [frame.depth[0, 0] for frame in frames[:40]] == pytest.approx(50 - 4 * (t[:40] - EPOCH), abs=0.01)
    assert [frames[tick].received[0] for tick in (50, 70, -1)] == [True, False, True]


def test_a_lead_that_comes_closer_is_followed_and_braked_for(cli, tmp_path):
    write_log(tmp_path / "log", np.arange(0, 6, 0.05), lambda t: (45 - 5 * t, -5))
    outcome = cli(
        "--mode", "replay", "--radar-log", "log", "--trace", "t.csv", "--report", "r.html", "--json"
    )
    trace = columns("t.csv")
    late = trace["t"] > EPOCH + 2
    # The radar is 0.1 m behind our bumper and 0.05 s late, and a car reflects 0.25 m behind its own.
    clearance = 45 - 5 * (trace["t"][late] - EPOCH + 0.05) - 0.1 - 0.25
    assert trace["gap_est"][late] - 4.25 == pytest.approx(clearance, abs=0.6)
    assert trace["v_rel_est"][late] == pytest.approx(-5, abs=0.5) and trace["accel_request"][-1] < -1
    assert json.loads(outcome.out)["min_clearance_est"] == pytest.approx(clearance[-1], abs=0.6)
    assert Path("out/nn-mpc_replay_log.png").exists() and "--radar-log log" in Path("r.html").read_text(
        "utf-8"
    )


def test_the_hardest_braking_names_its_object_and_that_row_of_the_log(cli, tmp_path):
    log = write_log(tmp_path / "log", np.arange(0, 3, 0.05), lambda t: (70, 0))
    with (log / "radar.csv").open("a") as radar:
        radar.writelines(f"{EPOCH + t:.3f},{75 - 15 * t:.3f},-0.5,-15\n" for t in np.arange(1, 3, 0.05))
    said = " ".join(cli("--mode", "replay", "--radar-log", "log").out.split())
    t, x = re.search(r"stationary, .* 0.5 m to the right.* t = (\S+) s, x = (\S+) m", said).groups()
    assert f"{t},{x}0,-0.5" in (log / "radar.csv").read_text()


def test_the_flags_reach_the_reader(cli, tmp_path):
    (tmp_path / "radar.csv").write_text(
        "Uhr,range,y,v_rel\n" + "".join(f"{50 * n},30,0,0\n" for n in range(40))
    )
    (tmp_path / "ego.csv").write_text("Uhr,speed\n0,54\n2000,54\n")
    flags = "--time-column Uhr --time-unit ms --speed-unit km/h --log-columns x=range --trace t.csv --json"
    outcome = cli("--mode", "replay", "--radar-log", ".", *flags.split())
    assert json.loads(outcome.out)["duration"] == pytest.approx(2)
    assert float(next(csv.DictReader(Path("t.csv").read_text().splitlines()))["v_ego"]) == pytest.approx(15)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "needs a log"),
        ("--radar-log . --perception truth", "no ground truth"),
        ("--radar-log . --selector truth", "no ground truth"),
        ("--radar-log .", "radar.csv: no such"),
    ],
)
def test_what_cannot_be_replayed_is_refused(cli, flags, message):
    outcome = cli("--mode", "replay", *flags.split())
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.slow
def test_the_lead_is_the_one_that_the_stock_acc_chose(cli, shared_data):
    folder = shared_data.parent / "radar-logs" / "verifiedcan"
    assert cli("--mode", "replay", "--radar-log", folder, "--trace", "t.csv").status == 0
    trace, (t, x, _) = columns("t.csv"), np.loadtxt(folder / "stock_lead.csv", delimiter=",", skiprows=1).T
    clearance = trace["gap_est"][np.searchsorted(trace["t"], t).clip(max=len(trace["t"]) - 1)] - 4.25
    assert np.mean(np.abs(clearance - x) <= 2) >= 0.95
