import json
import shlex
from pathlib import Path

import pytest

from carla_nn_car_following.evaluation.meanings import METRICS

SUITE = ("--mode", "eval", "--json", "--seed", 9000, "--dt", 0.1, "--suite")


def replayed(cli, run):
    (again,) = cli(*shlex.split(run["replay"])[1:], "--json").runs
    return again


def test_a_failed_case_replays_with_its_figures_and_its_verdict(cli):
    flags = ("--sample", 3, "--decel-limit", 1.5, "--no-supervisor", "--out", "it's $out", "--strict")
    outcome = cli(*SUITE, "ncap", *flags)
    assert outcome.status == 1
    assert "decel_limit 1.5 m/s² (overridden: the suite has 5.0 m/s²)" in outcome.err
    failed = next(run for run in outcome.runs if not run["passed"])
    assert failed["replay"] in outcome.err
    again = replayed(cli, failed)
    for key in ("scenario", "seed", "passed", "reason", "radar", "supervisor"):
        assert again[key] == failed[key]
    assert {key: again[key] for key in METRICS} == pytest.approx({key: failed[key] for key in METRICS})


def test_a_missed_limit_replays_too(cli):
    outcome = cli(*SUITE, "maneuvers", "--controller", "classic", "--d0", 4.4, "--kp", 1, "--kv", 2)
    assert outcome.status == 0  # without --strict
    failed = next(run for run in outcome.runs if "min_clearance" in run["reason"])
    assert replayed(cli, failed)["reason"] == failed["reason"]


def test_a_failed_recording_replays_as_a_lead_trace(cli):
    Path("my drives").mkdir()
    Path("my drives/crash.csv").write_text("t,speed_mps\n0,25\n2,25\n5,0\n10,0\n")
    (failed,) = cli(*SUITE, "traces", "--lead-trace", "my drives", "--decel-limit", 3).runs
    assert "--lead-trace 'my drives/crash.csv'" in failed["replay"]
    assert replayed(cli, failed)["impact_speed"] == failed["impact_speed"] > 0


@pytest.mark.slow
def test_only_a_few_failures_are_saved_and_all_are_reported(cli):
    outcome = cli(*SUITE, "ncap", "--controller", "classic,idm", "--decel-limit", 1, "--seeds", 2)
    document = json.loads(outcome.out)
    assert len(document["runs"]) == 2 * 2 * 36
    assert {run["suite_seed"] for run in document["runs"]} == {9000, 9001}
    assert [row["controller"] for row in document["summary"] if row["test"] == "all"] == ["classic", "idm"]
    assert sum(not run["passed"] for run in document["runs"]) > 20 == len(list(Path("out/failed").iterdir()))
    assert len(Path("data/eval_idm_ncap.csv").read_text().splitlines()) == 1 + 2 * 36


def test_the_random_suite_drives_the_distance_asked_for(cli):
    document = json.loads(cli(*SUITE, "random", "--km", 20, "--controller", "classic").out)
    km = document["summary"][0]["km"]
    assert 20 <= km < 28
    assert document["comparison"][0]["95 % upper bound"] == pytest.approx(2995.7 / km, rel=1e-3)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (("ncap", "--duration", 5), "--duration"),
        (("ncap", "--lead-trace", "x.csv"), "--lead-trace"),
        (("ncap", "--weather-all"), "--weather-all"),
        (("r157", "--seeds", 1000), "limit"),
        (("random", "--km", 1e6, "--seeds", 2), "limit"),
        (("traces",), "--lead-trace"),
        (("traces", "--lead-trace", "nowhere"), "nowhere"),
        (("", "--sample", 3), "--suite"),
    ],
)
def test_flags_that_do_not_fit_a_suite_are_refused(cli, flags, named):
    outcome = cli(*SUITE, *flags)
    assert outcome.status == 2 and named in outcome.err
