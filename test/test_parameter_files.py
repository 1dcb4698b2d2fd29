"""What a stored parameter file means must not change as keys are added."""

import pytest
import yaml
from drives import ROOT

from carla_nn_car_following import InputError
from carla_nn_car_following.config import _VERSION_1_KEYS, Params, load_params

RELEASED = ["headway", *sorted(_VERSION_1_KEYS - {"headway"})]


def given(tmp_path, keys, **more):
    (tmp_path / "p.yaml").write_text(yaml.safe_dump({key: getattr(Params, key) for key in keys} | more))
    return load_params(tmp_path / "p.yaml").given


def test_without_a_version_over_half_of_the_released_keys_make_a_listing_of_defaults(tmp_path):
    assert len(RELEASED) == 57
    assert "headway" in given(tmp_path, [*RELEASED[:28], "lane", "selector"])
    assert given(tmp_path, RELEASED[:29], d0=7) == {"d0"}


def test_with_a_version_every_value_counts(tmp_path):
    assert given(tmp_path, RELEASED, format_version=2) == {*RELEASED}
    params = load_params(ROOT / "test/formats/v2/params.yaml").defaulting({"headway": 2.0})
    assert (params.headway, params.lane, params.max_lateral_accel) == (1.2, "camera", 2.5)


def test_a_later_version_is_refused(tmp_path):
    with pytest.raises(InputError, match="Upgrade"):
        given(tmp_path, [], format_version=3)


def test_the_shipped_file_changes_no_result(cli):
    flags = ("--mode=eval", "--controller=idm", "--suite=ncap", "--sample=1", "--json")
    outcome = cli(*flags, "--params", ROOT / "config/params.yaml")
    assert outcome.runs == cli(*flags).runs and "WARNING" not in outcome.err
