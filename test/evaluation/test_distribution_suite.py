"""A parameter distribution as a suite, over one of the ALKS templates."""

from pathlib import Path

import pytest

from carla_nn_car_following import evaluate

TEMPLATES = "openscenario/alks/logical_scenarios/concrete_scenarios"
TEMPLATE = f"{TEMPLATES}/alks_scenario_4_2_1_fully_blocking_target_template.xosc"
MODELS = """<OpenSCENARIO><FileHeader revMajor="1" revMinor="1"/><ParameterValueDistribution>
<ScenarioFile filepath="{template}"/><Deterministic>
<DeterministicSingleParameterDistribution parameterName="TargetBlocking_Model"><DistributionSet>
<Element value="car"/><Element value="spaceship"/><Element value="bus"/>
</DistributionSet></DeterministicSingleParameterDistribution>
</Deterministic></ParameterValueDistribution></OpenSCENARIO>"""
NEAR = {"TargetBlocking_Catalog": "vehicle_catalog", "TargetBlocking_InitPosition_LongitudinalOffset_m": 60}


class Parked:
    def pedal(self, now):
        return -1.0


@pytest.fixture
def driven(shared_data, tmp_path):
    file = tmp_path / "models.xosc"
    file.write_text(MODELS.format(template=shared_data.parent / TEMPLATE))

    return lambda controller, declared: evaluate(controller, suite=str(file), vary=declared, dt=0.1)


def test_a_refused_case_is_counted_and_listed_and_the_others_run(driven):
    result = driven("idm", NEAR)
    assert [each["TargetBlocking_Model"] for each in result.runs["parameters"]] == ["car", "bus"]
    assert result.runs["passed"].all() and not result.passed
    assert "spaceship" in result.document["left_out"]["models-2"]
    assert "1 cannot be played" in " ".join(result.document["notes"])


def test_a_car_that_never_gets_there_does_not_pass(driven):
    result = driven(
        Parked,
        NEAR | {"TargetBlocking_InitPosition_LongitudinalOffset_m": 400, "TargetBlocking_Model": "car"},
    )
    assert result.summary["nothing happened"][0] == 1
    assert result.runs["reason"][0].startswith("stayed behind")


def test_a_distribution_has_a_page(cli, shared_data):
    Path("models.xosc").write_text(MODELS.format(template=shared_data.parent / TEMPLATE))
    near = [f"--vary={name}={value}" for name, value in NEAR.items()]
    flags = "--mode eval --scenario models.xosc --controller idm --dt 0.1 --report r.html"
    assert cli(*flags.split(), *near).status == 0
    assert "1 case not played" in Path("r.html").read_text(encoding="utf-8")
