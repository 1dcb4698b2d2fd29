import shutil

import numpy as np
import pytest
from drives import ROOT, runs_of
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.config import load_params
from carla_nn_car_following.perception.cues import CORRIDOR, intrusion
from carla_nn_car_following.perception.selector import (
    SELECTOR_FILE,
    load_selector,
    log_odds_of,
    probability_of,
)
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.scenario.format import parse_scenario
from carla_nn_car_following.scenario.scenes import random_scene
from carla_nn_car_following.support.errors import InputError
from carla_nn_car_following.training.labelled_tracks import labelled_tracks

FORMATS = ROOT / "test" / "formats"


@given(st.floats(-1, 5), st.floats(0.3, 4), st.floats(-8, 8), st.floats(0, 2), st.floats(0, 2))
def test_intrusion_is_the_deepest_of_all_moments(near_edge, width, speed, first, longer):
    middle = near_edge + width / 2 + speed * np.linspace(first, first + longer, 4001)
    deepest = (CORRIDOR + width / 2 - np.abs(middle)).max()
    assert intrusion(near_edge, width, speed, first, first + longer) == pytest.approx(deepest, abs=0.01)


@pytest.mark.parametrize(("asked", "used"), [(None, "net"), ("net", "net"), ("rule", "rule")])
def test_a_released_folder_has_no_selector_and_drives_by_the_rule_only_if_asked(asked, used):
    (run,) = runs_of("emergency", models_dir=str(FORMATS / "v1"), selector=asked, duration=8)
    assert run.result["selector"] == used
    assert not run.result["collision"]


def test_a_folder_without_a_selector_drives_as_if_it_held_the_shipped_one(tmp_path):
    for name in ("perception.npz", "control.npz"):
        shutil.copy(FORMATS.parents[1] / "models" / name, tmp_path)
    (copied,), (shipped,) = (runs_of("cutin", duration=5, **more) for more in ({"models_dir": tmp_path}, {}))
    assert copied.result == shipped.result


def test_a_net_of_another_kind_is_refused(tmp_path):
    shutil.copy(FORMATS / "v1" / "control.npz", tmp_path / SELECTOR_FILE)
    with pytest.raises(InputError, match="not a selector net"):
        load_selector(load_params(models_dir=str(tmp_path)))


def test_the_selector_of_the_last_release_still_drives(tmp_path):
    for path in (
        FORMATS / "v2" / SELECTOR_FILE,
        FORMATS / "v1" / "perception.npz",
        FORMATS / "v1" / "control.npz",
    ):
        shutil.copy(path, tmp_path)
    for run in runs_of("all", models_dir=str(tmp_path), duration=8):
        assert not run.result["collision"] and run.result["lead_missed_share"] < 0.05


def test_the_truth_as_selector_knows_what_no_cue_tells_and_says_so():
    def parked(near_edge):
        car = {"offset": near_edge + 1.789 / 2, "clearance": 60, "speed": 0}
        return {"duration": 5, "ego": {"speed": 14}, "vehicles": [car]}

    inside, outside = runs_of([parked(CORRIDOR - 0.03), parked(CORRIDOR + 0.03)], selector="truth")
    assert inside.result["final_v_ego"] < 8 and outside.result["min_v_ego"] > 13.9
    assert inside.result["selector"] == "truth" and "selector on ground truth" in inside.result["sees"]


def test_labels_follow_what_a_vehicle_will_do():
    cuts_in = {"lane": 1, "clearance": 30, "speed": 20, "events": [{"at": 2, "lane": 0, "over": 2}]}
    vehicles = [cuts_in, {"lane": -1, "clearance": 25, "speed": 20}]
    scenario = parse_scenario({"duration": 7.5, "ego": {"speed": 20}, "vehicles": vehicles})
    frames, _ = labelled_tracks([make_case(scenario, load_params(radar="automotive"))], every=1)
    first = frames[frames.vehicle == 0]
    enters = first.tick[first.near_edge < CORRIDOR].min()
    assert 0.05 * (enters - first.tick[first.obstacle].min()) == pytest.approx(1.2, abs=0.5)
    assert (frames.vehicle == 1).any()
    assert not frames.obstacle[frames.vehicle != 0].any()


def test_on_new_scenes_the_shipped_net_is_calibrated_and_better_than_the_rule():
    params = load_params(radar="production", lane="camera", duration=12)
    cases = [make_case(random_scene(np.random.default_rng(n)), params.updated(seed=n)) for n in range(48)]
    frames = labelled_tracks(cases)[0]
    by_net, by_rule = (log_odds_of(net, frames.by_name) for net in (load_selector(params), None))
    sign = np.where(frames.obstacle, -1, 1)
    assert np.logaddexp(0, sign * by_net).mean() < 0.8 * np.logaddexp(0, sign * by_rule).mean()
    probability = probability_of(by_net)
    for low, high in ((0, 0.1), (0.1, 0.9), (0.9, 1)):
        rows = (low < probability) & (probability <= high)
        assert frames.obstacle[rows].mean() == pytest.approx(
            probability[rows].mean(), abs=0.12 * (high - low) + 0.01
        )
