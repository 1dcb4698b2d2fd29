import signal
from pathlib import Path

import numpy as np
import pytest

import carla_nn_car_following as acc

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_controller.py"
BRAKING_LEAD = {
    "duration": 6,
    "vehicles": [{"clearance": 22, "speed": 16.67, "events": [{"at": 1, "speed": 8}]}],
}


class TextbookIDM:
    def accel(self, now):
        wanted = now.desired_gap - 4.25 + now.speed * -now.v_rel / (2 * (1.5 * 2.0) ** 0.5)
        return 1.5 * (1 - (now.speed / now.set_speed) ** 4 - (wanted / now.clearance) ** 2)


class BatchedIDM(TextbookIDM):
    batched = True


class Integrating:
    def __init__(self, gain=0.05):
        self.gain, self.total = gain, 0.0

    def accel(self, now):
        self.total += (now.gap - now.desired_gap) * now.dt
        return self.gain * self.total + now.v_rel


@pytest.mark.parametrize("own", [TextbookIDM, BatchedIDM])
def test_a_users_idm_drives_as_the_built_in_one(own):
    ours, theirs = (acc.run(BRAKING_LEAD, each, d0=7).arrays["v_ego"] for each in ("idm", own))
    assert ours[-1] < 12
    assert theirs == pytest.approx(ours, abs=1e-9)


@pytest.mark.parametrize("own", [Integrating, Integrating(0.2)])
def test_each_episode_has_its_own_memory(own):
    other = {"duration": 6, "vehicles": [{"clearance": 60, "speed": 20}]}
    together = acc.evaluate(own, scenario=[other, BRAKING_LEAD]).runs
    assert together["distance"][1] == pytest.approx(acc.run(BRAKING_LEAD, own).metrics["distance"])


def test_a_pedal_goes_to_the_car_as_it_is():
    class Brakes:
        def pedal(self, now):
            return -0.25

    assert set(acc.run(BRAKING_LEAD, Brakes).arrays["brake"]) == {0.25}


def test_on_radar_it_sees_the_features_and_the_estimate():
    seen = []

    class Watcher:
        perception = "radar"

        def accel(self, now):
            seen.append(now)
            return 0

    arrays = acc.run(BRAKING_LEAD, Watcher, duration=2).arrays
    assert not seen[0].has_lead and seen[0].radar.d_radar == seen[0].gap == 250
    assert seen[-1].gap == arrays["gap_est"][-1] != arrays["gap_true"][-1]
    assert seen[-1].radar.d_radar == pytest.approx(arrays["gap_true"][-1] - 4.25 + 0.65, abs=0.3)
    assert seen[-1].radar.closing_rate == pytest.approx(-arrays["v_rel_true"][-1], abs=0.3)
    assert [now.t for now in seen] == pytest.approx(arrays["t"])


def test_a_formula_survives_an_empty_road_and_a_lost_set_speed():
    empty = {"duration": 8, "ego": {"speed": 10, "set_speed": 14}}
    faults = [
        {"type": "lost_set_speed", "at": 0, "over": 0.2},
        {"type": "lost_set_speed", "at": 1, "over": 0.2},
    ]
    assert acc.run(empty | {"faults": faults}, TextbookIDM).metrics["final_v_ego"] > 12


def test_a_batched_class_cannot_change_the_world_through_its_arrays():
    class Scribbler(BatchedIDM):
        def accel(self, now):
            wanted = super().accel(now)
            for values in now[:-1]:
                values[:] = 0
            return wanted

    honest, scribbled = (acc.run(BRAKING_LEAD, each).arrays["v_ego"] for each in (BatchedIDM, Scribbler))
    assert np.array_equal(honest, scribbled)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (
            "1 / 0",
            "Mine failed at tick 10 (t = 0.5 s): ZeroDivisionError: division by zero (mine.py, line 4)",
        ),
        ("float('nan')", "Mine.accel returned NaN at tick 10 (t = 0.5 s)"),
        ("None", "Mine.accel returned None at tick 10"),
        ("-1e999", "Mine.accel returned infinity at tick 10"),
        ("(0.5, 0.0)", "Mine.accel returned (0.5, 0.0) at tick 10"),
        ("'faster'", "Mine.accel returned 'faster' at tick 10"),
        ("now.radar.d_radar", "perception = 'radar'"),
        ("__import__('sys').exit(0)", "Mine failed at tick 10 (t = 0.5 s): SystemExit"),
    ],
)
def test_a_bad_answer_names_the_class_and_the_tick(cli, answer, message):
    Path("mine.py").write_text(
        f"class Mine:\n  def accel(self, now):\n    if now.t < 0.5: return 0\n    return {answer}\n"
    )
    outcome = cli("--mode", "eval", "--controller", "mine.py:Mine", "--duration", 1)
    assert outcome.status == 2
    assert message in outcome.err and outcome.err.count("\n") == 1


@pytest.mark.parametrize(
    ("source", "argument", "message"),
    [
        ("", "absent.py:A", "cannot read the controller absent.py"),
        ("class A(:", "mine.py:A", "SyntaxError"),
        ("import not_a_module", "mine.py:A", "No module named 'not_a_module' (mine.py, line 1)"),
        ("x = 1", "mine.py", "has no class with a method accel"),
        ("class A: pass", "mine.py:A", "exactly one of the methods"),
        ("class A: accel = pedal = print", "mine.py:A", "exactly one of the methods"),
        ("class Mine: accel = print", "mine.py:mine", "Did you mean 'Mine'?"),
        ("class A: accel = print\nclass B(A): pass", "mine.py", "Name one, as in mine.py:A"),
        ("class A: accel = print; perception = 'lidar'", "mine.py", "must be 'truth' or 'radar'"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(cli, source, argument, message):
    Path("mine.py").write_text(source)
    outcome = cli("--controller", argument)
    assert outcome.status == 2 and message in outcome.err


def test_a_file_may_use_dataclasses_and_its_neighbours(cli):
    Path("my code").mkdir()
    Path("my code/my_gains.py").write_text("BRAKE = -0.5")
    Path("my code/a.py").write_text(
        "from __future__ import annotations\nfrom dataclasses import dataclass\nimport my_gains\n"
        "@dataclass\nclass A:\n  value: float = my_gains.BRAKE\n  def pedal(self, now): return self.value\n"
    )
    (run,) = cli("--mode", "eval", "--controller", "my code/a.py", "--duration", 1, "--json").runs
    assert (run["controller"], run["max_brake"]) == ("A", 0.5)


def test_workers_give_the_same_results(cli):
    flags = "--mode", "eval", "--controller", EXAMPLE, "--seeds", 300, "--duration", 0.5, "--json"
    assert cli(*flags, "--jobs", 2).runs == cli(*flags).runs


def test_a_class_that_workers_cannot_import_runs_only_without_them(tmp_path):
    class Local(TextbookIDM):
        pass

    assert acc.evaluate(Local, scenario="constant", duration=0.2, out=tmp_path).passed  # with a journal
    with pytest.raises(acc.InputError, match=r"top level of a \.py file"):
        acc.evaluate(Local, jobs=2, vary={"dt": [0.05, 0.1]})


@pytest.mark.parametrize("scenario", ["all", "emergency"], ids=["four cars", "one car"])
@pytest.mark.parametrize(
    "answer",
    [
        "min(0.3 * (now.gap[0] - now.desired_gap[0] - 2) + 1.4 * now.v_rel[0], 2.0)",
        "-0.25",
        "min(now.gap, 2.0)",
    ],
)
def test_a_batched_class_that_gives_one_number_is_refused(cli, scenario, answer):
    Path("one.py").write_text(f"class C:\n  batched = True\n  def accel(self, now): return {answer}")
    outcome = cli("--mode", "eval", "--controller", "one.py", "--scenario", scenario)
    assert outcome.status == 2 and "at tick 0" in outcome.err
    assert "one number a car" in outcome.err or "ambiguous" in outcome.err


@pytest.mark.parametrize("seeds", [1, 2])
@pytest.mark.parametrize("shaped", [np.squeeze, list, lambda values: values[:, None]])
def test_a_batched_class_may_give_its_numbers_in_any_shape(seeds, shaped):
    class Shaped:
        perception, batched = "radar", True

        def pedal(self, now):
            return shaped(0 * now.radar.d_radar - 0.25)

    runs = acc.evaluate(Shaped, scenario=BRAKING_LEAD, seeds=seeds, duration=0.5).runs
    assert list(runs["max_brake"]) == [0.25] * seeds


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("where", ["import", "tick"])
def test_a_controller_cannot_swallow_an_interrupt(cli, name, where):
    Path("deaf.py").write_text(
        "import signal\n"
        f"def swallow():\n  try: signal.raise_signal(signal.{name})\n  except KeyboardInterrupt: pass\n"
        + "swallow()\n"
        * (where == "import")
        + f"class Deaf:\n  def accel(self, now):\n    if now.t == 0.5 and {where == 'tick'}: swallow()\n"
        "    return 0\n"
    )
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        assert cli("--mode", "eval", "--controller", "deaf.py", "--duration", 1).status == 130
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
