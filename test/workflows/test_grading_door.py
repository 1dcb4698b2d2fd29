"""--controller FOLDER."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from drives import SeesNothing

import carla_nn_car_following as acc

BRAKES = "class Controller:\n    def accel(self, now):\n        return {}\n"


@pytest.fixture
def handed_in(cli):
    Path("class").mkdir()
    for name, source in {
        "a b": BRAKES.format(0),
        "a-b": BRAKES.format(-6),
        "broken": "import nothing",
    }.items():
        Path(f"class/{name}.py").write_text(source)
    Path("wall.yaml").write_text("{duration: 3, ego: {speed: 10}, vehicles: [{clearance: 15, speed: 0}]}")


@pytest.mark.slow
@pytest.mark.usefixtures("handed_in")
def test_a_folder_is_ranked_with_a_page_for_each_file(cli):
    flags = "--mode eval --controller class --scenario wall.yaml --junit j.xml --report r.html --table t.csv"
    outcome = cli(*flags.split(), "--strict", "--json")
    document = json.loads(outcome.out)
    ranking = [(row["rank"], row["controller"]) for row in document["ranking"]]
    assert (outcome.status, ranking) == (1, [(1, "a-b"), (2, "a b"), (None, "broken")])
    pages = {name: Path(path).read_text(encoding="utf-8") for name, path in document["feedback"].items()}
    assert "Rank 1 of 3" in pages["a-b"] and "collided with" in pages["a b"] and "nothing" in pages["broken"]
    assert "out/feedback/a-b.html" in Path("r.html").read_text(encoding="utf-8")
    counts = ElementTree.parse("j.xml").getroot().attrib
    assert [counts[key] for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert Path("t.csv").read_text().splitlines()[1].startswith("1,a-b,")


@pytest.mark.usefixtures("handed_in")
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--suite ncap --duration 3", "Leave out --duration"),
        ("--scenario nowhere.yaml", "cannot read"),
        ("--vary headway=1,2", "one setting"),
        ("--mode run", "is a folder"),
        ("--controller class,nn", "is a folder"),
    ],
)
def test_a_wrong_setting_stops_the_job_and_fails_no_file(cli, flags, message):
    outcome = cli("--mode", "eval", "--controller", "class", *flags.split())
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.slow
def test_a_folder_is_graded_from_python_with_one_perception_for_all(cli):
    Path("class").mkdir()
    Path("class/a.py").write_text(BRAKES.format(0))
    Path("class/b.py").write_text("import nothing")
    found = acc.evaluate("class", scenario="constant", duration=1.5, perception=SeesNothing)
    assert found.runs[["sees", "lead_missed_share", "passed"]].values.tolist() == [["SeesNothing", 1, True]]
    assert list(found.summary["controller"]) == ["a", "b"] and not found.passed
    Path("class/a.py").unlink()
    found = acc.evaluate(Path("class"), duration=0.5)
    assert "No module named" in repr(found) and not found.passed
