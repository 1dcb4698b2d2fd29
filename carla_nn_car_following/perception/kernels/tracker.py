from __future__ import annotations

from math import inf, sqrt

import numpy as np

from ...signals import Array
from ...support.fast import helper, kernel
from ..track_table import SLOTS
from ..tracker import FOR_EXACT_HEIGHT, START_CONTRAST, START_WITHIN_MOVING, START_WITHIN_STILL, TRAIL_SPEED
from .alignment import SCALE, YAW, align
from .association import associate
from .path import build
from .records import DISTANCE, SPEED, TRACK, Record, clip
from .returns import place_returns
from .road_filter import see_rails, see_trail
from .scenery import add, advance, around, contrast, standing_out
from .track_table import correct, end_tracks, gates, irrelevance, lateral_of, predict, slow, start, weigh

BLANK = np.zeros(1, TRACK)


@helper
def _start_tracks(tracks: Array, returns: Array, cells: Array, car: Record, setup: Record) -> None:
    for still in (False, True):
        best, least = -1, inf
        for index in range(len(returns)):
            each = returns[index]
            within = START_WITHIN_STILL if still else START_WITHIN_MOVING + 2 * each.path_error
            if (each.still == still) & (not each.claimed) & (abs(each.lateral) < within) & (each.solid > 0.3):
                cost = irrelevance(each.distance, each.lateral, 1.0)
                if cost < least and (
                    not still or contrast(cells, car, each.distance, each.lateral) > START_CONTRAST
                ):
                    best, least = index, cost
        if best >= 0:
            each = returns[best]
            depth = each.depth * sqrt(1 - each.rise**2)
            x, y = setup.mount_x + depth * each.cos, setup.mount_y + depth * each.sin
            start(tracks, BLANK, each.distance, each.lateral, 0.0 if still else each.speed, x, y)


@helper
def _learn_road(road: Record, tracks: Array, returns: Array, dt: float) -> None:
    see_rails(road, returns, dt)
    for own in tracks:
        if own.live and own.existence > 2 and own.unseen_for < 0.3 and abs(own.along[SPEED]) > TRAIL_SPEED:
            see_trail(road, own.along[DISTANCE], lateral_of(own) - clip(own.usual_lateral, -4.0, 4.0), dt)


@kernel
def update(
    frame: tuple[Array, ...],
    points: Array,
    errors: Array,
    paths: Array,
    state: tuple[Array, ...],
) -> None:
    """`frame` holds depth, azimuth, altitude, velocity and valid. `paths` is filled in."""
    setups, cars, all_tracks, all_cells, roads, azimuth_noise, room, inside, bands = state
    setup, (depth, azimuth, altitude, velocity, valid) = setups[0], frame
    face_depth = 0.1 + 4 * sqrt(setup.range_noise)
    exact = setup.has_map and setup.elevation_noise + setup.tilt_noise == 0
    for row in range(len(cars)):
        car, tracks, cells, path = cars[row], all_tracks[row], all_cells[row], paths[row]
        fresh = car.received and (car.told_stamp != car.stamp or car.frames == 0)
        car.stamp = car.told_stamp if fresh else car.stamp
        car.frames += fresh
        car.stale_for = 0.0 if fresh else car.stale_for + setup.dt

        speed = car.told_speed * car.alignment[SCALE]
        build(points[row], errors[row], path)
        car.ticks += 1
        travelled = (car.speed + speed) * (setup.dt / 2) * (car.ticks > setup.recent)
        turned = car.yaw_rate * setup.dt - (car.alignment[YAW] - car.radar_yaw)
        car.speed, car.radar_yaw = speed, car.alignment[YAW]
        car.tilt = car.pitch if setup.has_map else setup.dive * car.accel

        rays = depth[row], azimuth[row], altitude[row], velocity[row], valid[row]
        returns = room[: place_returns(rays, azimuth_noise, car, path, setup, room) if fresh else 0]
        advance(cells, car, travelled, setup.dt)
        add(cells, car, returns)
        for slot in range(SLOTS):
            own = tracks[slot]
            if own.live:
                predict(own, travelled, turned, path, setup)
                found = associate(returns, gates(own, setup), face_depth, inside)
                correct(own, found, car.tilt, setup)
                counts = own.around
                for window in range(len(counts)):
                    counts[window] = 0.0
                if slow(own):
                    around(cells, car, own.along[DISTANCE], lateral_of(own), bands, counts)
                contrast = standing_out(counts[0], (counts[1] + counts[2]) / 2) + FOR_EXACT_HEIGHT * exact
                weigh(own, found, contrast, speed, setup)
        end_tracks(tracks, setup)

        align(car.alignment, speed, returns, setup.dt, not setup.aligns_itself)
        _start_tracks(tracks, returns, cells, car, setup)
        if not setup.has_lane:
            _learn_road(roads[row], tracks, returns, setup.dt)
