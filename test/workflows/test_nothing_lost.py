"""No command destroys a user's file or the shipped nets, and none passes in silence."""

import shutil
from pathlib import Path

import pytest
from drives import ROOT

import carla_nn_car_following as acc
from carla_nn_car_following.nets import folder
from carla_nn_car_following.workflows.vetting import OUTPUTS

QUICK = ("--mode=eval", "--controller=classic", "--duration=0.5")
FILES = [
    (name, "mine" + (ending or ".csv")) for name in OUTPUTS for ending in OUTPUTS[name] if ending != ".htm"
]
TRAIN = ("--mode=train", "--rounds=0", "--epochs=1")


@pytest.mark.parametrize("content", ["class Mine: ...\n", "t,v\n0,10\n", "时间,车速\n0,10\n", "0,10\n1,11\n"])
def test_a_trace_replaces_no_file_of_the_user(cli, content):
    Path("mine").write_text(content, encoding="utf-8")
    outcome = cli("--trace", "mine")
    assert outcome.status == 2 and "--overwrite" in outcome.err
    assert Path("mine").read_text(encoding="utf-8") == content


@pytest.mark.parametrize(("name", "file"), FILES)
def test_an_output_replaces_only_its_own_kind_unless_told_to(cli, name, file):
    Path(file).write_text("controller,note\nmine,keep\n")
    assert cli(*QUICK, f"--{name}", file).status == 2
    assert Path(file).read_text().endswith("keep\n")
    assert [cli(*QUICK, f"--{name}", file, *more).status for more in (["--overwrite"], [])] == [0, 0]
    assert not Path(file).read_bytes().endswith(b"keep\n")


def test_a_labelled_trace_is_guarded_too_and_an_empty_file_is_not(cli):
    Path("t_seed1.csv").write_text("mine")
    assert cli(*QUICK, "--seeds=2", "--trace=t.csv").status == 2
    Path("t_seed1.csv").write_text("")
    assert cli(*QUICK, "--seeds=2", "--trace=t.csv").status == 0


def test_training_twice_keeps_the_shipped_nets_and_warns_of_the_odd_pair(cli, monkeypatch, tmp_path):
    shutil.copytree(ROOT / "models", "models", ignore=shutil.ignore_patterns("shipped", "*.previous.npz"))
    monkeypatch.setattr(folder, "shipped", lambda name: tmp_path.resolve() / name)  # as in a checkout
    before = {net.relative_to("models"): net.read_bytes() for net in Path("models").rglob("*.npz")}
    cli("--mode=collect", "--duration=4", "--seeds=2")
    for seed in (1, 2):
        outcome = cli(*TRAIN, "--seed", seed)
        assert "--models-dir models/shipped" in outcome.out and "--teacher mpc" in outcome.err
    assert {name: Path("models/shipped", name).read_bytes() for name in before} == before
    warned = [
        "was not trained with the perception net" in cli(*QUICK, *flags.split()).err
        for flags in (
            "--controller=nn",
            "--controller=nn-mpc",
            "--controller=nn-mpc --models-dir=models/shipped",
        )
    ]
    assert warned == [False, True, False]


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("--controller nn --initial-speed 65", "inputs were clipped"),
        ("--controller nn --initial-speed 30 --headway 4", "beyond the radar's reach of 100 m"),
        ("--rain 80", "--rain has no effect"),
        ("--vary fog=0,50", "--fog has no effect"),
        ("--episodes 8", "--episodes has no effect without --mode train"),
    ],
)
def test_eval_warns(cli, flags, warning):
    assert warning in cli(*QUICK, *flags.split()).err
    assert "WARNING" not in cli(*QUICK, "--controller=nn").err


def test_a_crash_is_told_in_clearance_and_ends_with_a_verdict(cli):
    Path("wall.yaml").write_text("{ego: {speed: 20}, vehicles: [{clearance: 12, speed: 0}]}")
    lines = cli("--scenario", "wall.yaml").out.splitlines()
    assert "clearance  12.00 m" in lines[1] and lines[-1].startswith("FAILED: collision at")
    assert "free" not in cli("--duration=0.1", "--lead-distance=80").out


def test_a_long_chinese_name_fits_in_a_file_name(cli):
    for number in (1, 2):
        Path(f"{number}.yaml").write_text(
            f"{{name: {'前车急刹' * 19}{number}, vehicles: [{{clearance: 1, speed: 0}}]}}", encoding="utf-8"
        )
    assert cli(*QUICK, "--scenario=.", "--trace=t.csv").status == 0
    assert len(list(Path().glob("t_*.csv"))) == len(list(Path("out/failed").iterdir())) == 2


@pytest.mark.parametrize("huge", [10**400, "1" + "0" * 400, -(10**5000), "1e400"], ids=range(4))
def test_a_huge_number_is_an_input_error(huge):
    for document in ({"duration": huge}, {"params": {"seed": huge}}, {"expect": {"min_gap": {"min": huge}}}):
        with pytest.raises(acc.InputError):
            acc.load_scenario(document)


@pytest.mark.parametrize("flags", ["--controller pid", "--scenario highway", "--foo", "--vehicle mondeo"])
def test_only_a_close_name_is_offered(cli, flags):
    outcome = cli(*flags.split())
    assert outcome.status == 2 and "Did you mean" not in outcome.err and len(outcome.err) < 200


def test_a_trace_is_written_as_the_run_goes_and_kept_if_it_breaks_off(cli):
    class Watcher:
        def accel(self, now):
            if now.t > 11:
                raise RuntimeError(max(file.read_text().count("\n") for file in Path().glob(".*.csv")))
            return -1.0

    for job in (acc.run, acc.evaluate):
        with pytest.raises(acc.InputError, match="RuntimeError: 201"):
            job(controller=Watcher, trace=f"{job.__name__}.csv")
        assert len(Path(f"{job.__name__}.csv").read_text().splitlines()) in (221, 222)


def test_each_run_of_a_batch_or_suite_gets_its_own_trace(cli):
    Path("wall.yaml").write_text("{duration: 4, ego: {speed: 20}, vehicles: [{clearance: 12, speed: 0}]}")
    for folder_name, flags in {
        "a": "--scenario wall.yaml --vary vehicles.0.clearance=12,90",
        "b": "--suite r157 --sample 2",
    }.items():
        runs = cli(
            "--mode=eval", "--controller=idm", *flags.split(), f"--trace={folder_name}/t.csv", "--json"
        ).runs
        lengths = [len(file.read_text().splitlines()) - 1 for file in Path(folder_name).iterdir()]
        assert sorted(lengths) == sorted(round(run["duration"] / 0.05) for run in runs)
