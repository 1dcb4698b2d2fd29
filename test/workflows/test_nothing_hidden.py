"""What a job could not play, would not use, or warns of shows in its result."""

import json
import re
import shlex
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import carla_nn_car_following as acc
from carla_nn_car_following.nets.net import Net
from carla_nn_car_following.support.files import shipped

QUICK = ("--mode=eval", "--scenario=constant", "--duration=0.5")
TEMPLATE = "alks/logical_scenarios/concrete_scenarios/alks_scenario_4_3_2_follow_lead_vehicle_emergency_brake"
MOSTLY_UNPLAYABLE = """<OpenSCENARIO><FileHeader revMajor="1" revMinor="1"/><ParameterValueDistribution>
<ScenarioFile filepath="{template}_template.xosc"/><Deterministic>
<DeterministicSingleParameterDistribution parameterName="LeadVehicle_Model"><DistributionSet>
<Element value="car"/><Element value="Truck"/><Element value="Bus"/><Element value="motorcycle"/>
</DistributionSet></DeterministicSingleParameterDistribution></Deterministic>
</ParameterValueDistribution></OpenSCENARIO>"""
SOUND = """class C:
    def accel(self, now):
        return min(0.3 * (now.gap - now.desired_gap - 2) + 1.4 * now.v_rel, 2)
"""


@pytest.fixture
def unplayable(shared_data, tmp_path):
    template = shared_data.parent / "openscenario" / TEMPLATE
    (tmp_path / "cases.xosc").write_text(MOSTLY_UNPLAYABLE.format(template=template))
    return tmp_path / "cases.xosc"


@pytest.mark.parametrize("mode", ["eval", "run"])
def test_cases_that_cannot_be_played_fail_strict_and_show_in_junit(cli, unplayable, mode):
    flags = f"--mode={mode} --scenario={unplayable} --controller=idm --dt=0.1 --junit=j.xml --strict --json"
    outcome = cli(*flags.split())
    assert outcome.status == 1 and len(json.loads(outcome.out)["left_out"]) == 3
    assert [run["passed"] for run in outcome.runs] == [True] and outcome.err.count("NOT PLAYED") == 3
    counts = ElementTree.parse("j.xml").getroot().attrib
    assert (counts["tests"], counts["errors"], counts["failures"]) == ("4", "3", "0")


def test_they_fail_an_evaluation_from_python_too(unplayable):
    assert not acc.evaluate("idm", scenario=[unplayable], dt=0.1).passed
    with pytest.raises(acc.InputError, match="names 4 scenarios"):
        acc.run(unplayable, "idm")


def test_a_sweep_that_changes_nothing_is_pointed_out():
    settings = {"scenario": "constant", "duration": 0.5}
    found = acc.evaluate("idm", vary={"selector": ["net", "rule"], "headway": [1, 2]}, **settings)
    assert ["selector" in warning for warning in found.document["warnings"]] == [True]
    with pytest.raises(acc.InputError, match="nowhere, which is no folder"):
        acc.evaluate("idm", vary={"models_dir": ["models", "nowhere"]}, **settings)


def test_a_unit_flag_that_the_file_contradicts_is_never_passed_over(tmp_path):
    rows = "".join(f"7,{tick / 10},15,15\n" for tick in range(20))
    (tmp_path / "pair.csv").write_text("Trajectory_ID,Time_Index,Speed_LV,Speed_FAV\n" + rows)
    with pytest.raises(acc.InputError, match="--speed-unit says km/h"):
        acc.run(lead_trace=tmp_path / "pair.csv", speed_unit="km/h")
    (tmp_path / "plain.csv").write_text("time_s,speed_mps\n0,15\n1,15\n")
    found = acc.run(None, "idm", lead_trace=tmp_path / "plain.csv", speed_unit="km/h", time_unit="ms")
    assert ["ignored --" in warning for warning in found.warnings] == [True, True]


def test_a_run_that_ends_before_its_event_fails_strict_and_shows_in_junit(cli):
    outcome = cli("--scenario=emergency", "--duration=2", "--strict", "--junit=j.xml")
    assert outcome.status == 1 and outcome.out.endswith("the run ends after 2 s, before the event at 3 s\n")
    assert "nothing happened" in ElementTree.parse("j.xml").find(".//failure").text


def test_a_warning_travels_into_json_page_and_junit(cli):
    Path("p.yaml").write_text("{/**: {ros__parameters: {headwy: 2}}, other: {ros__parameters: {a: 1}}}")
    flags = (
        "--controller=nn --initial-speed=65 --rain=50 --params=p.yaml --json --report=r.html --junit=j.xml"
    )
    warnings = json.loads(cli(*QUICK, *flags.split()).out)["warnings"]
    page, junit = unescape(Path("r.html").read_text(encoding="utf-8")), ElementTree.parse("j.xml")
    assert all(any(words in each for each in warnings) for words in ("headwy", "--rain", "clipped"))
    assert all(each in page and each in junit.find(".//system-err").text for each in warnings)
    assert ["--rain" in each for each in acc.run(duration=0.2, rain=50).warnings] == [True]


def test_the_scenarios_of_a_folder_that_are_not_driven_are_named(cli):
    Path("mine/more").mkdir(parents=True)
    for name in ("a.yaml", "b.yaml.txt", "more/c.yaml", "README.md"):
        Path("mine", name).write_text("duration: 0.2")
    (warning,) = json.loads(cli("--mode=eval", "--scenario=mine", "--json").out)["warnings"]
    assert warning.endswith("mine: b.yaml.txt, more")


@pytest.mark.parametrize(
    "flags",
    [
        "--mode calibrate --controller idm",
        "--mode calibrate --vary controller=idm",
        "--mode train --controller idm",
        "--mode train --scenario cutin",
        "--mode verify --scenario cutin",
        "--mode analyze --controller nn",
        "--mode export --lead-trace drive.csv",
        "--mode export --controller nn-mpc",
        "--mode falsify --scenario decelerate",
        "--mode falsify --duration 5",
        "--mode replay --radar-log log --scenario cutin",
        "--mode check --controller nn",
        "--mode eval --suite ncap --radar-range 50",
        "--mode eval --vary fog=0,50",
    ],
)
def test_what_a_job_would_not_use_is_refused(cli, flags):
    outcome = cli(*flags.split())
    name = flags.split()[-1].partition("=")[0] if "--vary" in flags else flags.split()[-2]
    assert outcome.status == 2 and name in outcome.err and "eave " in outcome.err


def test_a_parameter_file_may_hold_what_one_mode_does_not_use(cli):
    Path("p.yaml").write_text("{controller: idm, scenario: cutin}")
    assert cli("--mode=check", "--params=p.yaml").status == 0


@pytest.mark.parametrize("suites", ["r157", "ncap,r157"])
def test_a_huge_sweep_of_a_suite_is_refused_before_any_run(cli, suites):
    values = ",".join(str(1 + n / 100) for n in range(40))
    outcome = cli("--mode=eval", f"--suite={suites}", f"--vary=headway={values}")
    assert outcome.status == 2 and "1,477,640 runs" in outcome.err and not Path("data").exists()


def test_a_table_shows_where_the_set_ups_of_its_rows_differ():
    plain = {"name": "plain", "duration": 0.2}
    other = {"name": "other", "duration": 0.2, "params": {"friction": 0.5, "radar": "automotive"}}
    summary = acc.evaluate("nn", scenario=[plain, other]).summary
    assert list(summary["friction"]) == ["1.0", "0.5"] and list(summary["radar"]) == [
        "standard",
        "automotive",
    ]
    assert not {"lane", "vehicle", "selector"} & {*summary}


def test_a_table_shows_that_two_models_folders_have_different_selectors(tmp_path):
    for name in ("perception.npz", "control.npz", "selector.npz"):
        net = Net.load(shipped("models") / name)
        net.output_mean += 1e-3
        net.save(tmp_path / name)
    for where in ({"scenario": "constant", "duration": 0.2}, {"suite": "r157", "sample": 1, "dt": 0.1}):
        found = acc.evaluate("nn", vary={"models_dir": ["models", tmp_path]}, **where)
        for table in ("summary", "intervals"):
            assert len({row["selector"] for row in found.document[table]}) == 2


def test_varied_values_are_columns_and_numbers(tmp_path):
    vary = {"vehicles.0.offset": [-0.5, 0.5], "duration": [0.2]}
    runs = acc.evaluate(
        "idm", scenario="constant", vary=vary, table=tmp_path / "t.csv", data_dir=tmp_path
    ).runs
    for table in (runs, pd.read_csv(tmp_path / "t.csv").head(2), pd.read_csv(tmp_path / "eval_idm.csv")):
        assert list(table["vehicles.0.offset"]) == [-0.5, 0.5]
    assert list(runs["duration (varied)"]) == [0.2, 0.2]


def test_two_instances_of_one_class_are_compared():
    class Brakes:
        def __init__(self, decel):
            self.decel = decel

        def accel(self, now):
            return -self.decel

    runs = acc.evaluate([Brakes(0), Brakes(2)], scenario="constant", duration=2).runs
    assert list(runs["controller"]) == ["Brakes-1", "Brakes-2"]
    assert list(runs["final_v_ego"]) == pytest.approx([16.67, 12.67], abs=0.5)


@pytest.mark.slow
def test_a_class_is_graded_whole_and_a_second_grading_leaves_the_first_as_it_was(cli):
    def links(page):
        found = re.findall(r'href="(feedback[^"]*)"', page.read_text(encoding="utf-8"))
        return {link: (page.parent / link).read_bytes() for link in found}

    Path("class/Li, Cho_12_assignsubmission_file_").mkdir(parents=True)
    Path("class/Li, Cho_12_assignsubmission_file_/acc.py").write_text(SOUND)
    Path("class/ben.py.txt").write_text(SOUND)
    Path("class/stops.py").write_text("class C:\n  def accel(self, now): return -2.5\n")
    flags = (
        "--mode=eval --scenario=constant --duration=8 --dt=0.1 --controller=class --time-limit=60 --jobs=2"
    )
    document = json.loads(cli(*flags.split(), "--report=out/ranking.html", "--json").out)
    assert [row.get("passed") for row in document["ranking"]] == ["1/1", "0/1", None]
    assert list(document["errors"]) == ["ben.py.txt"]

    page = Path(document["feedback"]["Li, Cho_12_assignsubmission_file_/acc"]).read_text(encoding="utf-8")
    command = shlex.split(unescape(re.search(r"<code data-run[^>]*>(.*?)</code>", page)[1]))
    assert cli(*command[command.index("--mode") :], "--strict").status == 0

    first = links(Path("out/ranking.html"))
    Path("class/Li, Cho_12_assignsubmission_file_/acc.py").unlink()
    Path("class/stops.py").write_text(SOUND)
    assert "out/feedback-2" in cli(*flags.split(), "--report=out/ranking.html").out
    assert len(first) == 3 and links(Path("out/earlier-1_ranking.html")) == first
