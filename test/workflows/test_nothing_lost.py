"""No command destroys a user's file or the shipped nets, and none passes in silence."""

import json
import shutil
from pathlib import Path

import pytest
from drives import ROOT

import carla_nn_car_following as acc
from carla_nn_car_following.nets import folder
from carla_nn_car_following.support import backups
from carla_nn_car_following.workflows import train
from carla_nn_car_following.workflows.validation import OUTPUTS

QUICK = ("--mode=eval", "--controller=classic", "--duration=0.5")
FILES = [(name, "mine" + (endings or [".csv"])[0]) for name, endings in OUTPUTS.items()]
TRAIN = ("--mode=train", "--rounds=0", "--epochs=1")


def earlier():
    return sorted(path.as_posix() for path in Path().rglob("earlier-*"))


@pytest.mark.parametrize(("name", "file"), FILES)
def test_an_output_keeps_a_file_of_the_user_but_not_its_own_quick_one(cli, name, file):
    Path(file).write_text("controller,note\nmine,keep\n")
    assert f"kept in earlier-1_{file}" in cli(*QUICK, f"--{name}", file).out
    assert "kept" not in cli(*QUICK, f"--{name}", file, "--headway=2").out
    assert earlier() == [f"earlier-1_{file}"]
    assert Path(f"earlier-1_{file}").read_text() == "controller,note\nmine,keep\n"


def test_a_table_is_kept_once_it_is_edited_unless_overwrite_is_given(cli):
    table = Path("data/eval_classic.csv")
    for number, flags in enumerate([(), (), ("--overwrite",)]):
        table.parent.mkdir(exist_ok=True)
        with table.open("a") as stream:
            stream.write(f"my note {number}")
        cli(*QUICK, *flags)
    assert [Path(name).read_text()[-9:] for name in earlier()] == ["my note 0", "my note 1"]


def test_the_result_of_a_long_job_is_kept(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(backups, "QUICK_JOB", 0.0)
        cli(*QUICK)
    first = Path("data/eval_classic.csv").read_bytes()
    kept = json.loads(cli(*QUICK, "--headway=2", "--json").out)["kept"]
    assert Path(kept["data/eval_classic.csv"]).read_bytes() == first


def test_a_labelled_trace_is_kept_too_and_an_empty_file_is_not(cli):
    Path("t_seed0.csv").write_text("")
    Path("t_seed1.csv").write_text("mine")
    assert cli(*QUICK, "--seeds=2", "--trace=t.csv").status == 0
    assert earlier() == ["earlier-1_t_seed1.csv"]


def test_every_dataset_is_kept_and_only_the_newest_is_trained_on(cli):
    made = []
    for flags in ("--seed=0", "--seed=9", "--seed=9", "--seed=20 --overwrite"):
        cli("--mode=collect", "--duration=2", "--seeds=2", *flags.split())
        made.append(Path("data/dataset_decelerate.npz").read_bytes())
    assert [Path(name).read_bytes() for name in earlier()] == made[:2]
    assert len(json.loads(cli("--mode=analyze", "--json").out)["datasets"]) == 1


@pytest.mark.slow
def test_all_trained_nets_are_kept_and_an_odd_pair_is_pointed_out(cli, monkeypatch, tmp_path):
    def nets(place):
        files = (*Path(place).glob("*.npz"), *Path(place).glob("mpc/*.npz"))
        return {net.relative_to(place): net.read_bytes() for net in files}

    shutil.copytree(ROOT / "models", "models", ignore=shutil.ignore_patterns("shipped", "earlier-*"))
    for module in (folder, train):
        monkeypatch.setattr(module, "shipped", lambda name: tmp_path.resolve() / name)  # as in a checkout
    cli("--mode=collect", "--duration=4", "--seeds=2")
    before = {}
    for seed, place in enumerate(["models/shipped", "models/earlier-1", "models/earlier-2"]):
        before[place], outcome = nets("models"), cli(*TRAIN, "--seed", seed)
        assert f"--models-dir {place}" in outcome.out and "--teacher mpc" in outcome.err
    assert {place: nets(place) for place in before} == before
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
        ("--episodes 8", "--episodes has no effect without --mode train"),
    ],
)
def test_eval_warns(cli, flags, warning):
    assert warning in cli(*QUICK, *flags.split()).err
    assert "WARNING" not in cli(*QUICK, "--controller=nn").err


def test_a_crash_is_told_in_clearance_and_ends_with_a_verdict(cli):
    Path("wall.yaml").write_text("{ego: {speed: 20}, vehicles: [{clearance: 12, speed: 0}]}")
    lines = cli("--scenario", "wall.yaml").out.splitlines()
    assert next(line for line in lines if line.startswith("   0.0")).split()[3] == "12.00"
    assert lines[-1].startswith("FAILED: collision at")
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
