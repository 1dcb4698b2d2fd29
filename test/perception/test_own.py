import numpy as np
import pytest
from drives import cases_of, over_time

import carla_nn_car_following as acc
from carla_nn_car_following.driving.controllers import load_controller
from carla_nn_car_following.driving.episode import Episode
from carla_nn_car_following.messages.cloud import track_places
from carla_nn_car_following.messages.scene import SceneTopics
from carla_nn_car_following.training.dataset import Dataset

STEADY = {"duration": 3, "ego": {"speed": 15}, "vehicles": [{"clearance": 25, "speed": 15}]}


class NearestMover:
    def lead(self, seen):
        moving = np.abs(seen.velocity + seen.speed * np.cos(seen.azimuth)) > 3
        if not moving.any():
            return None
        return np.median(seen.depth[moving]) + 3.6, np.median(seen.velocity[moving])


def answering(answer):
    return type("Fixed", (), {"lead": lambda self, seen: answer})


def figures(perception, controller="idm", **more):
    return acc.evaluate(controller, scenario=[STEADY], perception=perception, **more).runs.iloc[0]


@pytest.mark.parametrize("controller", ["idm", "nn-mpc"])
def test_a_users_class_drives_any_controller_and_is_scored(controller):
    run = figures(NearestMover, controller)
    assert run.gap_rmse < 0.5
    assert run.lead_missed_share == 0


def test_the_scores_are_those_of_the_class_and_not_of_our_tracker():
    assert figures(answering(None), "nn-mpc").lead_missed_share == 1
    assert figures(answering((39.25, 0.0)), duration=1).gap_rmse == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize(("lane", "axes"), [("map", 3), ("camera", 2), ("none", None)])
def test_it_sees_no_more_of_the_lane_than_the_car_does(lane, axes):
    class Looks:
        def lead(self, seen):
            assert (None if seen.lane is None else seen.lane.shape[1]) == axes
            assert len(seen.depth) == len(seen.azimuth) == len(seen.altitude) == len(seen.velocity) > 0

    assert figures(Looks, lane=lane, duration=1).lead_missed_share == 1


@pytest.mark.parametrize("answer", [5.0, (1, 2, 3), (np.nan, 0), "far"])
def test_a_wrong_answer_is_named(answer):
    with pytest.raises(acc.InputError, match=r"must return \(gap, v_rel\)"):
        figures(answering(answer))


class Nearest:
    """On a straight road. It also sees a car that stands."""

    def lead(self, seen):
        aside, height = seen.depth * np.sin(seen.azimuth), 1.2 + seen.depth * np.sin(seen.altitude)
        body = (np.abs(aside) < 1.2) & (height > 0.4) & (seen.depth < 45)
        return (seen.depth[body].min() + 3.6, np.median(seen.velocity[body])) if body.any() else None


def ticks_with(perception, scenario, **settings):
    cases = cases_of(scenario, **settings)
    return list(Episode(cases, load_controller("nn-mpc", cases[0].params, perception)))


@pytest.mark.parametrize("controller", ["nn", "nn-mpc"])
def test_a_blind_class_collides_without_braking_and_a_good_one_stops(controller):
    blind, good = (
        acc.run("emergency", controller, perception=each, duration=20) for each in (answering(None), Nearest)
    )
    assert blind.metrics["collision"] and blind.metrics["impact_speed"] > 10
    assert not blind.arrays["brake"].any() and not blind.metrics["takeover_requests"]
    assert blind.metrics["selector"] == "none"
    assert good.metrics["passed"] and good.metrics["min_clearance"] > 2 and good.metrics["final_v_ego"] < 0.1


def test_the_supervisor_brakes_for_the_lead_of_the_class():
    class FullThrottle:
        def pedal(self, now):
            return 1.0

    run = acc.run("emergency", FullThrottle, perception=Nearest, supervisor=True, duration=12).metrics
    assert not run["collision"] and run["supervisor_share"] > 0


def test_the_car_still_slows_for_a_bend_and_notices_a_dead_radar():
    bend = {
        "duration": 9,
        "ego": {"speed": 20},
        "road": {"segments": [{"straight": 80}, {"arc": 200, "radius": 60}]},
    }
    assert ticks_with(answering(None), bend)[-1].observation.speed[0] ** 2 / 60 < 3.0
    dead = STEADY | {"faults": [{"type": "blackout", "at": 1, "over": 5}]}
    assert ticks_with(answering(None), dead)[-1].decision.takeover[0] == 1


@pytest.mark.parametrize(
    ("answer", "radar"), [(None, (250, 0, 0, 250, 0)), ((40, -1), (36.4, 0, 1, 36.4, 1))]
)
def test_a_controllers_radar_reading_is_that_of_the_class(answer, radar):
    seen = []

    class Looks:
        def accel(self, now):
            seen.append(now.radar)
            return 0.0

    figures(answering(answer), Looks, duration=1)
    assert seen[-1] == pytest.approx(radar, abs=1e-6)


def test_viewers_get_the_lead_of_the_class_on_the_lane():
    bend = STEADY | {"duration": 0.5, "road": {"segments": [{"arc": 500, "radius": 200}]}}
    first = ticks_with(answering((44.25, 0.0)), bend)[0]
    angle = (2.4 + 40) / 200
    rear = 200 * np.sin(angle), 200 * (1 - np.cos(angle))
    assert track_places(first.decision.tracks)[:, :2] == pytest.approx(np.array([rear]), abs=0.2)
    assert first.decision.tracks.azimuth[0] == pytest.approx([np.arctan2(rear[1], rear[0] - 2)], abs=0.005)
    blind = ticks_with(answering(None), bend)
    assert not over_time(blind, lambda tick: tick.decision.tracks.probability).any()
    assert dict(SceneTopics(cases_of(bend)[0]).messages(blind[-1]))["acc/tracks"]["width"] == 0


def test_a_dataset_holds_our_trackers_features_whoever_perceives(tmp_path):
    acc.collect(scenario=STEADY, perception=answering((60.0, 0.0)), seeds=1, duration=1, data_dir=tmp_path)
    data = Dataset.load(next(tmp_path.glob("*.npz")))
    assert data["radar_d"][-1] == pytest.approx(data["gap_true"][-1] - 3.6, abs=0.2)
    assert data["radar_n_points"][-1] > 5
