"""What a page and a GIF hold. How the page behaves is in test_page_in_chromium.py."""

import html
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from drives import cases_of, runs_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from carla_nn_car_following.config import Params
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.driving.recording import NAMED_SIGNALS
from carla_nn_car_following.evaluation.runs import PlannedRun, Run, Runner
from carla_nn_car_following.report.cases import (
    MAX_CELLS,
    MAX_REPLAYS,
    Cell,
    case_table,
    maps_of,
    worst_runs,
)
from carla_nn_car_following.report.curves import MAX_POINTS, curves_of, spells, thinned, thinned_times
from carla_nn_car_following.report.failures import cause_of, kind_and_advice
from carla_nn_car_following.report.page import Page, write_page
from carla_nn_car_following.report.replay import ReplayRecorder
from carla_nn_car_following.report.terms import STATUS

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_controller.py"


def data_of(path):
    return json.loads(re.search(r'"application/json">(.*?)</script>', Path(path).read_text("utf-8"))[1])


def commands_of(path, tag="<code data-run[^>]*>"):
    found = re.findall(f"{tag}(.*?)</code>", Path(path).read_text("utf-8"))
    return [shlex.split(html.unescape(command))[1:] for command in found]


def replay_of(scenario, controller="nn", **parameters):
    (case,) = cases_of(scenario, **parameters)
    runner = Runner(load_controller(controller, case.params), frame_recorder=ReplayRecorder)
    return runner.drive([PlannedRun(case)])[0]


def varied(run, **result):
    return Run(run.case, run.result | result)


@pytest.fixture(scope="module")
def run():
    return runs_of("constant", "classic", duration=1)[0]


def test_in_a_left_bend_the_lead_its_returns_and_its_estimate_lie_on_the_circle():
    road = {"segments": [{"arc": 400, "radius": 150}]}
    replay = replay_of({"duration": 3, "road": road, "vehicles": [{"clearance": 22, "speed": 16.67}]})
    frame, clearance = replay.frames[-1], replay.trace["gap_true"][-1] - 4.25
    ((number, x, y, yaw, length, *_),) = frame.cars
    angle = (4.79 / 2 + clearance + length / 2) / 150
    assert number == frame.lead and yaw == pytest.approx(angle, abs=0.02)
    assert (x, y) == pytest.approx((150 * np.sin(angle), 150 * (1 - np.cos(angle))), abs=0.4)
    rear = np.array([x - np.cos(yaw) * length / 2, y - np.sin(yaw) * length / 2])
    assert frame.estimate[:2] == pytest.approx(rear, abs=0.3)
    assert (np.hypot(*(frame.returns + np.array([2, 0]) - rear).T) < 1.2).sum() >= 3
    assert frame.travelled == pytest.approx(replay.result["distance"], abs=1)
    assert frame.tracks[0] == pytest.approx([rear[0] - 2, rear[1], 1, 1], abs=0.8)


@pytest.mark.parametrize(("controller", "differs"), [("classic", False), ("idm", True)])
def test_a_replay_that_goes_differently_says_so(run, tmp_path, controller, differs):
    replays = {run: replay_of("constant", controller, duration=1)}
    write_page(
        tmp_path / "a.html",
        Page("", [run], replays, lambda _: "", {"backend": ""}, Params(), {"left_out": {}}, []),
    )
    assert ("went differently" in (tmp_path / "a.html").read_text("utf-8")) == differs


@given(st.integers(2, 20_000), st.integers(0, 2**31))
def test_thinning_keeps_both_peaks_near_their_times(count, seed):
    t, values = np.arange(count, dtype=float), np.random.default_rng(seed).normal(size=count)
    values[count // 2] = np.nan
    times, kept = thinned_times(t), thinned(values)
    assert len(times) == len(kept) <= MAX_POINTS and times[-1] == t[-1]
    for find in (np.nanargmin, np.nanargmax):
        assert kept[find(kept)] == values[find(values)]
        assert abs(times[find(kept)] - find(values)) <= 2 * count / MAX_POINTS + 1


def test_one_tick_of_intervention_in_half_an_hour_is_marked():
    t, reason = np.arange(36_000) * 0.05, np.zeros(36_000, dtype=int)
    reason[20_001] = 1
    assert spells(t, reason, ("", "ttc")) == [(1000.05, 1000.1, "ttc")]


def test_thinned_curves_keep_every_value_of_the_closest_moment():
    gap, speed = np.random.default_rng(0).uniform(10, 20, (2, 36_000))
    gap[20_001] = 5.25
    curves = curves_of({"t": np.arange(36_000) * 0.05, "gap_true": gap, "v_ego": speed}, [20_001])
    at = np.searchsorted(curves["t"], 1000.05, "right") - 1
    assert (curves["clearance_true"][at], curves["v_ego"][at]) == (1, round(speed[20_001], 2))


@pytest.mark.parametrize("count", [3, 25, 99])
def test_failed_runs_of_every_kind_get_their_replays_first(run, count):
    crashes = [varied(run, passed=False, impact_speed=seed + 1, seed=seed) for seed in range(count)]
    rare = varied(run, passed=False, scenario="rare")
    good = [varied(run, controller="good", seed=seed, min_clearance=50 - seed) for seed in range(30)]
    worst = worst_runs([*good, rare, *crashes])
    assert len(worst) <= MAX_REPLAYS and worst[0] is crashes[-1] and rare in worst
    failed = min(count + 1, MAX_REPLAYS)
    assert [each.result["passed"] for each in worst] == [False] * failed + [True] * (len(worst) - failed)
    assert (good[-1] in worst) == (count < MAX_REPLAYS)
    assert count > 3 or {*good[:count]} <= {*worst}  # for an overlay


@pytest.mark.parametrize(
    ("result", "cause", "advice"),
    [
        (
            {"collision": True, "impact_speed": 4, "cause": "radar", "collided_with": "van 2"},
            "After 1.0 s the ego collided with van 2 at 4.0 m/s, because the radar did not see the object",
            "before the impact",
        ),
        ({"reason": "min_clearance 4.83 is under 6"}, "4.83 m, but must be at least 6 m", "more distance"),
        ({"reason": "final_v_ego 9 is over 1"}, "The ego's speed at the end was 9 m/s", "Slow down"),
        ({"reason": "stayed behind: for 3.0 s"}, "Stayed behind: for 3.0 s", "speed up"),
        ({"reason": "nothing happened: {no} cut-in"}, "Nothing happened: {no} cut-in", "triggers"),
    ],
)
def test_a_failure_has_its_cause_in_one_sentence_and_advice(run, result, cause, advice):
    failed = varied(run, passed=False, **result)
    assert cause in cause_of(failed) and advice in kind_and_advice(failed)[1]
    assert cause_of(failed).endswith(".") and ". " not in cause_of(failed)


def test_a_page_can_explain_every_source_of_the_pedal_and_every_state():
    assert {signal: {*words} for signal, words in STATUS.items()} == {
        signal: {*names} - {""} for signal, names in NAMED_SIGNALS.items()
    }


def test_each_case_has_a_row_and_failures_keep_theirs(run):
    runs = [varied(run, controller=name, seed=seed) for name in "ab" for seed in range(MAX_CELLS)]
    assert case_table(runs[:2] + runs[MAX_CELLS:][:1]).rows == [
        ("seed 0", [runs[0], runs[MAX_CELLS]]),
        ("seed 1", [runs[1], None]),
    ]
    runs[-1].result["passed"] = False
    table = case_table(runs)
    assert table.rows[0][1][1] is runs[-1] and table.left_out == MAX_CELLS / 2


def test_a_map_puts_failures_where_they_happened(run):
    grid = [
        varied(run, group="g", axes={"gap": gap, "speed": speed, "side": side}, passed=gap > speed + side)
        for gap in range(6)
        for speed in range(5)
        for side in (0, 1)
    ]
    (found,) = maps_of(grid)
    assert (found.across, found.down, found.pooled) == ("gap", "speed", ["side"])
    assert found.rows["2"] == [Cell(2, failed) for failed in (2, 2, 2, 1, 0, 0)]
    assert [cell.shade for cell in (Cell(999, 0), Cell(999, 1), Cell(999, 998), Cell(999, 999))] == [
        0,
        1,
        3,
        4,
    ]


def test_the_hash_follows_the_weights():
    net = load_controller("nn", Params()).control
    before = net.fingerprint
    net.mlp.biases[-1][0] += 1e-9
    assert net.fingerprint != before == load_controller("nn", Params()).control.fingerprint


@pytest.mark.slow
def test_the_largest_page_is_under_7_mb(tmp_path):
    """12,000 runs, and the most crowded half-hour replays."""
    short = replay_of("cutin", duration=4, traffic=30, radar="automotive")
    fullest = max(short.frames, key=lambda frame: len(frame.returns))
    assert (len(fullest.cars), len(fullest.returns)) == (10, 60)
    trace = {name: np.resize(values, 36_000) for name, values in short.trace.items()}
    trace |= {"t": np.arange(36_000) * 0.05, "reason": np.arange(36_000) // 60 % 3}
    long = replace(short, trace=trace, frames=[replace(fullest, t=0.75 * n) for n in range(2400)])
    crash = {"passed": False, "collision": True, "reason": "collision", "cause": "control"}
    runs = [
        varied(
            short,
            scenario=str(n),
            group=n % 4,
            axes={"a": n % 97, "b": n % 89},
            controller=str(n % 5),
            **crash,
        )
        for n in range(12_000)
    ]
    document = {"summary": [each.result for each in runs], "left_out": {}}
    page = Page(
        "big",
        runs,
        dict.fromkeys(runs[:MAX_REPLAYS], long),
        lambda _: "x" * 250,
        {"backend": ""},
        Params(),
        document,
        [],
    )
    write_page(tmp_path / "big.html", page)
    assert (tmp_path / "big.html").stat().st_size < 7e6


@pytest.mark.parametrize(
    "flags",
    [
        "--scenario 'my cases' --seeds 2 --seed 5 --radar automotive --no-supervisor --traffic 2",
        pytest.param(
            f"--suite r157 --sample 1 --controller {shlex.quote(str(EXAMPLE))}", marks=pytest.mark.slow
        ),
        pytest.param("--lead-trace lead.csv --controller idm --d0 8", marks=pytest.mark.slow),
        pytest.param("--scenario 'my cases' --vary headway=1,2 --radar production", marks=pytest.mark.slow),
        pytest.param(
            "--scenario emergency --duration 5 --controller idm --vary vehicles.0.speed=12,15",
            marks=pytest.mark.slow,
        ),
        pytest.param("--suite ncap,everyday --sample 2 --seed 3 --seeds 1", marks=pytest.mark.slow),
    ],
)
def test_each_command_on_the_page_prints_the_figures_beside_it(cli, flags):
    Path("lead.csv").write_text("t,speed (m/s)\n" + "".join(f"{t},{12 - t}\n" for t in range(7)))
    Path("my cases").mkdir()
    for name, clearance in (("a", 20), ("b; b", 9)):
        scenario = {"name": "same", "duration": 2, "vehicles": [{"clearance": clearance, "speed": 14}]}
        Path(f"my cases/{name}.yaml").write_text(json.dumps(scenario))
    runs = cli(
        "--mode", "eval", "--controller", "nn", *shlex.split(flags), "--report", "r.html", "--json"
    ).runs
    shown = re.findall(r'data-metric="(\w+)">(\S+?)[ <]', Path("r.html").read_text("utf-8"))
    commands = commands_of("r.html")
    assert len(shown) == 3 * len(commands) == 3 * len(runs)
    for number, command in enumerate(commands):
        (again,) = cli(*command, "--json").runs
        for metric, text in shown[3 * number : 3 * number + 3]:
            assert text == ("none" if again[metric] is None else f"{again[metric]:.2f}")
    printed = cli(*commands[-1]).out
    assert all(text in printed for _, text in shown[-3:] if text != "none" and float(text) >= 0.1)


@pytest.mark.parametrize(
    "flags",
    [
        "--scenario s.yaml --traffic 2 --seed 3 --seeds 10 --vary vehicles.0.speed=12",
        pytest.param("--suite ncap,r157 --sample 5 --seed 2 --headway 1.5 --dt 0.1", marks=pytest.mark.slow),
    ],
)
def test_a_run_without_a_replay_has_a_command_that_needs_no_file(cli, flags):
    Path("s.yaml").write_text("{duration: 0.5, vehicles: [{clearance: 20, speed: 14}]}")
    runs = cli("--mode", "eval", "--controller", "idm", *flags.split(), "--report", "r.html", "--json").runs
    commands, tables = (
        commands_of("r.html", "<code>"),
        {path: path.read_bytes() for path in Path("data").iterdir()},
    )
    picking = [command for command in commands if "--case" in command]
    assert len(commands) == len(runs) == len(picking) + len([*Path("out").glob("*/*.yaml")]) and picking
    for command in picking:
        (again,) = cli(*command, "--json").runs
        (first,) = (
            run for run in runs if (run["scenario"], run["seed"]) == (again["scenario"], again["seed"])
        )
        assert again["distance"] == pytest.approx(first["distance"])
    assert all(path.read_bytes() == content for path, content in tables.items())
    assert "has no case 'other'" in cli(*picking[0], "--case", "other").err


@pytest.mark.slow
def test_a_platoon_has_a_wave_for_the_leader_and_each_car(cli):
    flags = "--suite platoon --controller idm --seeds 1 --sample 2 --report r.html --json"
    runs = cli("--mode", "eval", *flags.split()).runs
    (wave,) = data_of("r.html")["charts"]
    lowest = [17, *(run["min_v_ego"] for run in runs)]
    assert [min(line["values"]) for line in wave["lines"]] == pytest.approx(lowest, abs=0.006)


def test_a_name_like_a_formula_stays_text_in_the_table_and_the_gif(cli):
    Path("s.yaml").write_text(json.dumps({"name": "=1+$\\x$", "duration": 0.2}))
    assert cli("--mode", "eval", "--controller", "idm", "--scenario", "s.yaml", "--gif", "a.gif").status == 0
    assert ",'=1+$" in Path("data/eval_idm.csv").read_text() and Path("a.gif").stat().st_size


def test_the_page_uses_the_words_of_the_console_and_explains_them(cli):
    flags = "--scenario constant --duration 0.5 --seeds 2 --controller classic,idm,reference --report r.html"
    assert cli("--mode", "eval", *flags.split()).status == 0
    page = Path("r.html").read_text("utf-8").partition("<script")[0]
    headings, explained = (set(re.findall(f"<{tag}(?: [^>]*)?>(.*?)</{tag}>", page)) for tag in ("th", "dt"))
    assert {
        "min clearance m",
        "gap error m",
        "supervisor share",
        "comfort limit share",
    } <= headings & explained
    assert {
        "ego",
        "TTC (time to collision)",
        "ground truth",
        "law",
    } <= explained and "cut-in" not in explained
    assert "confidence interval" in page and "idm minus classic" in page and "reference minus classic" in page


def test_the_gif_moves_and_keeps_real_time(cli):
    assert cli("--mode", "run", "--duration", 2, "--gif", "new/a.gif").status == 0
    with Image.open("new/a.gif") as gif:
        first = np.asarray(gif.convert("RGB"))
        gif.seek(10)
        moved = (np.asarray(gif.convert("RGB")) != first).any(axis=2)
        assert gif.n_frames * gif.info["duration"] == pytest.approx(2000, abs=100)
    assert moved[100:, :236].sum() > 100 and moved[:, 300:].sum() > 100


def test_a_run_of_one_tick_has_a_page_and_a_gif(cli):
    assert cli("--duration", 0.1, "--dt", 0.1, "--report", "r.html", "--gif", "a.gif").status == 0
    assert len(data_of("r.html")["replays"][0]["frames"]) == 1 and Path("a.gif").stat().st_size


@pytest.mark.parametrize("mode", ["run", "eval"])
def test_a_path_that_cannot_be_written_is_refused_before_driving(cli, mode):
    Path("taken").mkdir()
    outcome = cli("--mode", mode, "--report", "taken")
    assert (outcome.status, outcome.out) == (2, "") and "is a folder" in outcome.err
