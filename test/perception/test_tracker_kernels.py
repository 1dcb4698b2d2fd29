"""The compiled tracker against its NumPy reference."""

import runpy
from dataclasses import fields, replace
from functools import cache
from operator import attrgetter

import numpy as np
import pytest
from drives import steady

from carla_nn_car_following.car.radar import radar_of
from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.episode import Episode
from carla_nn_car_following.perception.cues import cues_of
from carla_nn_car_following.perception.report import Report
from carla_nn_car_following.perception.selector import Selector, judged, load_selector
from carla_nn_car_following.perception.tracker import Tracker
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.support import fast
from carla_nn_car_following.training.selector_scenes import STORIES, selector_scene

pytest.importorskip("numba")
from carla_nn_car_following.perception.kernels.compiled import CompiledReport, CompiledTracker

OF_TRACKS = [
    f"table.{name}" for name in ("state", "along.mean", "along.covariance", "edges.mean", "edges.covariance")
]
OF_EPISODES = ["frames", "stale_for", "_radar_yaw", "_scenery.odometer", "_scenery.cells", "alignment.state"]
OF_EPISODES += [f"_road.{name}" for name in ("_curvature", "_covariance", "_beside", "_weights", "_sums")]


@cache
def driven(radar, lane, has_elevation=True):
    """A radar, and what the cars saw. Some frames do not come, and some are repeated."""
    rng, params = np.random.default_rng(18), load_params(radar=radar, lane=lane, duration=4)
    stories = [*dict.fromkeys(STORIES)] * 2
    cases = [make_case(selector_scene(rng, each), params.updated(seed=n)) for n, each in enumerate(stories)]
    seen, stamp = [], 0.0
    for tick in Episode(cases, steady(), with_radar=True):
        frame, (lost, frozen) = tick.seen.radar, rng.random((2, len(cases))) < 0.03
        stamp = np.where(frozen, stamp, tick.t)
        frame = replace(frame, received=frame.received & ~lost, stamp=stamp)
        seen.append(replace(tick.seen, radar=replace(frame, altitude=frame.altitude * has_elevation)))
    return replace(radar_of(params), has_elevation=has_elevation), params.dt, seen


def differing(compiled, reference):
    return ~np.isclose(compiled, reference, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(
    "setup",
    [
        ("standard", "map"),
        ("production", "camera"),
        ("production", "map", False),
        ("production", "none", False),
    ],
    ids=str,
)
def test_each_step_equals_numpy(setup):
    """Both start each step from the reference's state, since rounding may tip a return over a gate."""
    radar, dt, seen = driven(*setup)
    episodes = len(seen[0].speed)
    both = compiled, reference = CompiledTracker(radar, dt, episodes), Tracker(radar, dt, episodes)
    tracks, wrong = 0, dict.fromkeys([*OF_TRACKS, *OF_EPISODES, "cues"], 0)
    for tracker in both:  # the weight is scaled down on the way, and no pole stands on the edge of a cell
        tracker._scenery.weight[:], tracker._scenery.odometer[:] = 1e10, 0.37
    for tick, now in enumerate(seen):
        for tracker in both:
            if tick == 50:
                tracker.restart(np.array([1, 4]))
            tracker.update(now)
        np.testing.assert_allclose(compiled.path.points, reference.path.points, atol=0.02)
        np.testing.assert_allclose(compiled.path.table, reference.path.table, atol=0.02)
        live = (compiled.table.columns.live + reference.table.columns.live) > 0
        tracks += live.sum()
        at = np.nonzero(judged(reference))
        cues = [[*each.values()] for each in (compiled.cues(at), cues_of(reference, at))]
        wrong["cues"] += differing(*cues).any(axis=0).sum()
        for name in OF_TRACKS + OF_EPISODES:
            ours, theirs = map(attrgetter(name), both)
            if name in OF_TRACKS:
                wrong[name] += (differing(ours, theirs).reshape(-1, *live.shape).any(axis=0) & live).sum()
            elif name != "_scenery.cells":
                wrong[name] += differing(ours, theirs).any()
            else:
                changed, weight = ours != theirs, reference._scenery.weight.max()
                wrong[name] += differing(ours[changed] / weight, theirs[changed] / weight).any()
            ours[:] = theirs
    assert tracks > 1000
    assert all(n <= (3 if name in OF_EPISODES else tracks / 200) for name, n in wrong.items()), str(wrong)


@pytest.mark.parametrize("setup", [("standard", "map"), ("production", "camera")], ids=str)
def test_the_report_equals_numpy(setup):
    radar, dt, seen = driven(*setup)
    episodes, net, leads = len(seen[0].speed), load_selector(load_params()), 0
    tracker = CompiledTracker(radar, dt, episodes)
    reports = [kind(tracker, Selector(net, episodes)) for kind in (CompiledReport, Report)]
    for now in seen:
        tracker.update(now)
        (ours, our_lead), (theirs, their_lead) = (report(now.speed) for report in reports)
        np.testing.assert_array_equal(our_lead, their_lead)
        live, leads = tracker.table.columns.live > 0, leads + theirs.has_lead.sum()
        for name, expected in (vars(theirs) | theirs.features).items():
            if name != "features":
                found = (vars(ours) | ours.features)[name]
                free_is_any = expected.shape == live.shape and name not in (
                    "probability",
                    "confirmed",
                    "suspected",
                )
                assert np.allclose(*(each[live] if free_is_any else each for each in (found, expected))), name
    assert leads > 100


def test_an_episode_alone_is_the_same_as_in_a_batch():
    radar, dt, seen = driven("production", "none", False)
    together, alone, row = CompiledTracker(radar, dt, len(seen[0].speed)), CompiledTracker(radar, dt, 1), [3]

    def of_row(record):
        arrays = {each.name: getattr(record, each.name) for each in fields(record)}
        return replace(record, **{key: a[row] for key, a in arrays.items() if isinstance(a, np.ndarray)})

    for now in seen[:40]:
        together.update(now)
        alone.update(replace(of_row(now), radar=of_row(now.radar)))
    assert alone.table.columns.live.any()
    np.testing.assert_array_equal(alone.table.state, together.table.state[:, row])


@pytest.mark.parametrize("kind", [Tracker, CompiledTracker])
def test_a_restarted_row_of_a_late_radar_is_as_new(kind):
    radar, dt, seen = driven("production", "camera")
    episodes = len(seen[0].speed)
    used, new = kind(radar, dt, episodes), kind(radar, dt, episodes)
    for now in seen[-5:]:
        used.update(now)
    used.restart(np.array([2]))
    assert radar.delay
    for now in seen[:8]:
        used.update(now)
        new.update(now)
        np.testing.assert_array_equal(used.path.points[2], new.path.points[2])
        np.testing.assert_array_equal(used.table.columns.live[2], new.table.columns.live[2])
        assert used.car.speed[2] == new.car.speed[2]


def test_a_changed_constant_or_helper_gets_a_cache_of_its_own(tmp_path):
    def cache_name(limit):
        inner, outer = tmp_path / "inner.py", tmp_path / "outer.py"
        inner.write_text("@helper\ndef limited(x): return min(x, LIMIT)")
        outer.write_text("@kernel\ndef twice(x): return 2 * limited(x)")
        limited = runpy.run_path(str(inner), {"helper": fast.helper, "LIMIT": limit})["limited"]
        return runpy.run_path(str(outer), {"kernel": fast.kernel, "limited": limited})["twice"].__qualname__

    assert cache_name(1.0) == cache_name(1.0) != cache_name(2.0)
