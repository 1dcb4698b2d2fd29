"""The README and docs stay true: their commands run, their links lead somewhere, their examples load."""

import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import yaml
from drives import ROOT
from manual import assert_shown, sections, steps, tutorial_step

from carla_nn_car_following.driving.recording import CSV_COLUMNS
from carla_nn_car_following.scenario.format import parse_scenario

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
WITH_OUTPUT = ("tutorial.md", "evaluating.md", "training.md")  # their tests also compare the output
OUR_PROGRAMS = {
    "python main.py": [],
    "./main.sh": [],
    "python analyze_dataset.py": ["--mode", "analyze", "--data-dir"],
}
NEEDS_A_SERVER = re.compile(r"--host|--backend carla|--scheduler")
# CI runs these itself, or test/ros and test/backends/carla_client do; the rest start other people's programs.
RUN_ELSEWHERE = re.compile(
    r"\./main\.sh (test|install)|\./reproduce\.sh"
    r"|(\S+=\S+ |\.ci/isolated )?python (-m pytest|test/carla_standin|benchmarks/)"
    r"|\.ci/|pip |git |cd |colcon |ros2 |rosdep |source |dask |\./CarlaUE4"
)


def blocks(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def commands(page):
    lines = map(str.strip, "\n".join(blocks(page, "bash|sh")).replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not (NEEDS_A_SERVER.search(line) or RUN_ELSEWHERE.match(line))]


def scaled_down(arguments):
    flags = dict(pairwise(arguments))
    smaller = {"train": "--epochs 2 --episodes 8", "falsify": "--runs 96"}.get(flags.get("--mode"), "")
    if flags.get("--mode") == "train" and "--rounds" not in flags:
        smaller += " --rounds 1"
    if flags.get("--mode") in ("run", "eval", "collect", None):
        smaller += " --sample 2 --km 1" if "--suite" in flags else " --duration 4"
    return [*arguments, *smaller.split(), "--jobs", "1", *(["--seeds", "2"] if "--seeds" in flags else [])]


def smallest(arguments):
    flags = dict(pairwise(arguments))
    sizes = {
        "train": "--epochs 1" + " --episodes 8 --rounds 1" * (flags.get("--teacher") != "out/drives"),
        "collect": "--scenes 8" if "--scenes" in flags else "--duration 6",
        "eval": "--sample 2" if "--suite" in flags else "--duration 6",
    }
    return [*sizes.get(flags["--mode"], "").split(), "--dt", "0.1", "--jobs", "1"]


@pytest.fixture
def users_folder(tmp_path):
    for name in ("examples", "data", "models"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copytree(ROOT / "test" / "formats" / "v2" / "radar-log", tmp_path / "my_log")
    (tmp_path / "my_recordings").mkdir()
    for name in ("drive.csv", "my_recordings/drive.csv"):
        (tmp_path / name).write_text("time,speed_mps\n0,15\n2,15\n4,12\n6,12\n")
    for town in ("Town03", "Town04"):
        shutil.copy(ROOT / "test" / "carla_standin" / "Oval.xodr", tmp_path / f"{town}.xodr")
    for found_nothing in ("nn", "nn-mpc"):  # a scaled-down search may save no case
        (tmp_path / "out" / "falsify" / found_nothing).mkdir(parents=True)
        shutil.copy(
            ROOT / "examples" / "van_reveals_truck.yaml", tmp_path / "out" / "falsify" / found_nothing
        )


@pytest.mark.slow
@pytest.mark.usefixtures("users_folder")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) and page.name not in WITH_OUTPUT],
    ids=lambda page: page.name,
)
def test_every_command_that_needs_no_server_runs(cli, page, tmp_path):
    (tmp_path / "mine.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    for line in commands(page):
        program = next((program for program in OUR_PROGRAMS if line.startswith(program)), None)
        assert program, f"no test runs: {line}"
        outcome = cli(*scaled_down(OUR_PROGRAMS[program] + shlex.split(line[len(program) :], comments=True)))
        if "this needs the" in outcome.err:
            pytest.skip(outcome.err)
        verdict_failed = outcome.status == 1 and re.search("verify|falsify", line)
        assert outcome.status == 0 or verdict_failed, f"{line}\n{outcome.err}"


def with_commands(page):
    return [heading for heading, section in sections(page).items() if steps(section)]


def assert_files_exist(section):
    for file in re.findall(r"`(out/[\w/]+\.\w+)`", section):
        assert Path(file).stat().st_size


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(cli):
    """test/ros runs its step 7, and test/backends/carla_client its step 8."""
    printed = {}
    for number, section in enumerate(list(sections("tutorial.md").values())[:6], 1):
        ((commands, shown),) = tutorial_step(number)
        outcomes = [cli(*command[1:]) for command in commands]
        printed[number] = "".join(outcome.out + outcome.err for outcome in outcomes)
        assert not any(outcome.status for outcome in outcomes), printed[number]
        assert_shown(shown, printed[number], same_numbers=number < 3)  # trained nets vary by machine
        assert_files_exist(section)
    cloned, dagger = (int(re.search(r"(\d+)/36", printed[number])[1]) for number in (5, 6))
    assert cloned < 18 and dagger >= 33


@pytest.mark.slow
@pytest.mark.parametrize("heading", with_commands("evaluating.md"))
def test_a_guide_to_evaluating_prints_what_it_shows(cli, tmp_path, heading):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    section = sections("evaluating.md")[heading]
    for (command,), shown in steps(section):
        outcome = cli(*command[2:])
        assert outcome.status == ("--strict" in command and "FAILED" in shown), outcome.err
        assert_shown(shown, outcome.out)
    assert_files_exist(section)


@pytest.mark.slow
@pytest.mark.usefixtures("users_folder")
@pytest.mark.parametrize("heading", with_commands("training.md"))
def test_a_guide_to_training_runs_at_a_small_size(cli, heading):
    """At this size the numbers differ, so only the text around them is compared."""
    section = sections("training.md")[heading]
    for commands, shown in steps(section):
        for _, program, *arguments in commands:
            if program.startswith("examples/"):
                pytest.importorskip("cmaes")
                printed = subprocess.check_output([sys.executable, program, "1"], text=True, timeout=300)
            else:
                arguments = OUR_PROGRAMS[f"python {program}"] + arguments
                outcome = cli(*arguments, *smallest(arguments))
                assert outcome.status == 0, outcome.err
                printed = outcome.out
        if shown:
            assert_shown(shown, printed, same_numbers=False)
    assert_files_exist(section)


def test_each_symbol_of_the_equations_has_its_name_in_the_code():
    text = (ROOT / "docs" / "how-it-works.md").read_text(encoding="utf-8")
    rows = re.findall(r"\| ((?:`\w+`(?:, )?)+) \| `(\w+/\w+\.py)` \|", text)
    assert len(rows) > 25
    for names, file in rows:
        words = re.findall(r"\w+", (ROOT / "carla_nn_car_following" / file).read_text(encoding="utf-8"))
        assert set(re.findall(r"\w+", names)) <= set(words), (names, file)


def test_the_guide_names_each_column_of_a_trace():
    rows = re.findall(r"^\| (`.*?) \|", sections("evaluating.md")["Find out why the car braked"], re.M)
    assert sorted(re.findall(r"`(\w+)`", " ".join(rows))) == sorted(CSV_COLUMNS)


def test_both_readmes_have_the_same_figures_and_links():
    english, chinese = (
        (ROOT / name).read_text(encoding="utf-8").partition("## 附录")[0]
        for name in ("README.md", "README.zh-CN.md")
    )
    for pattern in (r"\d+(?:[.,]\d+)*", r"\]\((?!README)(.*?)\)"):
        assert sorted(re.findall(pattern, english)) == sorted(re.findall(pattern, chinese))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_example_scenarios_load():
    examples = blocks(ROOT / "docs" / "scenarios.md", "yaml")
    assert [len(parse_scenario(yaml.safe_load(example)).vehicles) for example in examples] == [1, 2, 1, 1, 0]
