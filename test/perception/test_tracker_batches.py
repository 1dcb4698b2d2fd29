"""An episode's tracks do not depend on the other episodes of its batch."""

from dataclasses import fields, replace
from functools import cache

import numpy as np
from drives import steady

from carla_nn_car_following.car.radar import radar_of
from carla_nn_car_following.config import load_params
from carla_nn_car_following.driving.episode import Episode
from carla_nn_car_following.perception.tracker import Tracker
from carla_nn_car_following.scenario.case import make_case
from carla_nn_car_following.scenario.scenes import random_scene


@cache
def driven(radar, lane, has_elevation=True):
    """A radar, and what the cars saw. Some frames do not come, and some are repeated."""
    rng, params = np.random.default_rng(18), load_params(radar=radar, lane=lane, duration=4)
    cases = [make_case(random_scene(rng), params.updated(seed=n)) for n in range(20)]
    seen, stamp = [], 0.0
    for tick in Episode(cases, steady(), with_radar=True):
        frame, (lost, frozen) = tick.seen.radar, rng.random((2, len(cases))) < 0.03
        stamp = np.where(frozen, stamp, tick.t)
        frame = replace(frame, received=frame.received & ~lost, stamp=stamp)
        seen.append(replace(tick.seen, radar=replace(frame, altitude=frame.altitude * has_elevation)))
    return replace(radar_of(params), has_elevation=has_elevation), params.dt, seen


def tracks_of(tracker, episode):
    table = tracker.table
    return np.array([table.slot, *vars(table.state).values(), *table.along.mean])[:, table.episode == episode]


def test_an_episode_alone_is_the_same_as_in_a_batch():
    radar, dt, seen = driven("production", "none", False)
    together, alone, row = Tracker(radar, dt, len(seen[0].speed)), Tracker(radar, dt, 1), [3]

    def of_row(record):
        arrays = {each.name: getattr(record, each.name) for each in fields(record)}
        return replace(record, **{key: a[row] for key, a in arrays.items() if isinstance(a, np.ndarray)})

    for now in seen[:40]:
        together.update(now)
        alone.update(replace(of_row(now), radar=of_row(now.radar)))
    assert len(alone.table.index)
    np.testing.assert_allclose(tracks_of(alone, 0), tracks_of(together, row[0]), atol=1e-6)


def test_a_restarted_row_of_a_late_radar_is_as_new():
    radar, dt, seen = driven("production", "camera")
    episodes = len(seen[0].speed)
    used, new = Tracker(radar, dt, episodes), Tracker(radar, dt, episodes)
    for now in seen[-5:]:
        used.update(now)
    used.restart(np.array([2]))
    assert radar.delay
    for now in seen[:8]:
        used.update(now)
        new.update(now)
        np.testing.assert_array_equal(used.path.points[2], new.path.points[2])
        np.testing.assert_allclose(tracks_of(used, 2), tracks_of(new, 2), atol=1e-9)
        assert used.car.speed[2] == new.car.speed[2]
