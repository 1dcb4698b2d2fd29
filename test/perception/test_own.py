import numpy as np
import pytest

import carla_nn_car_following as acc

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
