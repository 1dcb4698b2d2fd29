"""The radar's work on each ray, compiled. The NumPy code that each kernel names is its reference.

A kernel takes one episode at a time, in short float32 loops over its rays that the compiler vectorises.
"""

from __future__ import annotations

import numpy as np

from ..signals import Array
from ..support.fast import helper, kernel
from ..support.seeding import GOLDEN, LAST_SHIFT, ROUNDS, STEP
from .embedded import raycast
from .embedded.ray_arrays import FAR

f32 = np.float32
ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)
RAIL_HEIGHT, POLE_HEIGHT = f32(raycast.RAIL_HEIGHT), f32(raycast.POLE_HEIGHT)
POLE_SPACING, POLE_RADIUS = f32(raycast.POLE_SPACING), f32(raycast.POLE_RADIUS)
# Rows of the scratch table, which has a column for each ray.
DX, DY, DZ, RUN, ELEVATION, BEARING, T, RECESS, RADIAL, SHARE, ROWS = range(11)
POINTS = 20  # of the road, at most; a fixed number lets the compiler unroll the loops over them


@helper
def _offset(seed: int, counter: int, which: int) -> int:
    """`seeding.table_offsets`."""
    bits = np.uint64(seed) * GOLDEN + np.uint64(counter + 1) * STEP
    for shift, factor in ROUNDS:
        bits = (bits ^ (bits >> shift)) * factor
    return np.uint16((bits ^ (bits >> LAST_SHIFT)) >> np.uint64(16 * which))  # type: ignore[return-value]


@helper
def _count_passed(angles: Array, sign: float, rays: Array, row: int, passed: Array) -> None:
    for ray in range(len(passed)):
        angle, count = sign * rays[row, ray], ZERO
        for point in range(POINTS):
            count += ONE if angles[point] < angle else ZERO
        passed[ray] = count


@helper
def _hit_ground(rays: Array, road: Array, pieces: Array, passed: Array) -> None:
    """`raycast.hit_ground`. `road` has the rows x, y and z."""
    angles, highest = pieces[6], -FAR
    angles[:] = FAR
    near = np.sqrt(road[0, 0] * road[0, 0] + road[1, 0] * road[1, 0])
    for k in range(road.shape[1] - 1):
        far = max(near, np.sqrt(road[0, k + 1] * road[0, k + 1] + road[1, k + 1] * road[1, k + 1]))
        pieces[0, k] = (road[2, k + 1] - road[2, k]) / (far - near + f32(1e-4))
        pieces[1, k] = road[2, k] - pieces[0, k] * near
        angles[k] = highest = max(highest, road[2, k + 1] / far)
        near = far
    angles[road.shape[1] - 2] = FAR
    _count_passed(angles, ONE, rays, ELEVATION, passed)
    for ray in range(len(passed)):
        piece = np.uint32(passed[ray])
        rays[T, ray], rays[RADIAL, ray] = pieces[0, piece], pieces[1, piece]
    for ray in range(len(passed)):
        t = rays[RADIAL, ray] / (rays[DZ, ray] - rays[T, ray] * rays[RUN, ray])
        rays[T, ray] = t if (rays[ELEVATION, ray] <= highest) & (t > ZERO) else FAR


@helper
def _hit_rails(rays: Array, road: Array, sides: Array, pieces: Array, passed: Array, line: Array) -> None:
    """`raycast.hit_rails`. `road` has the rows x, y, z, cos, sin and station."""
    count, angles = road.shape[1] - 1, pieces[6]
    for side in range(2):
        aside, sign, highest = sides[side], f32(2 * side - 1), -FAR
        angles[:] = FAR
        for k in range(count):
            x, y = road[0, k] - aside * road[4, k], road[1, k] + aside * road[3, k]
            to_x, to_y = road[0, k + 1] - aside * road[4, k + 1], road[1, k + 1] + aside * road[3, k + 1]
            per_metre = ONE / np.sqrt((to_x - x) * (to_x - x) + (to_y - y) * (to_y - y))
            cos, sin = (to_x - x) * per_metre, (to_y - y) * per_metre
            grade, start, at = (road[2, k + 1] - road[2, k]) * per_metre, x * cos + y * sin, side * count + k
            pieces[0, at], pieces[1, at], pieces[2, at] = cos, sin, y * cos - x * sin
            pieces[3, at], pieces[4, at], pieces[5, at] = (
                grade,
                road[2, k] - grade * start,
                road[5, k] - start,
            )
            angles[k] = highest = max(highest, sign * to_y / max(to_x, f32(0.01)))
        _count_passed(angles, sign, rays, BEARING, passed[side])
    for ray in range(rays.shape[1]):
        left, right = np.uint32(passed[0, ray]), np.uint32(passed[1, ray])
        at = np.uint32(right + count) if right < left else left
        for row in range(6):
            line[row, ray] = pieces[row, at]
    for ray in range(rays.shape[1]):
        dx, dy, cos, sin = rays[DX, ray], rays[DY, ray], line[0, ray], line[1, ray]
        across, along = dy * cos - dx * sin, dx * cos + dy * sin
        t = line[2, ray] / across
        height = t * rays[DZ, ray] - (line[4, ray] + line[3, ray] * t * along)
        station = line[5, ray] + t * along
        to_pole = np.rint(station / POLE_SPACING) * POLE_SPACING - station
        on_rail = height < RAIL_HEIGHT
        on_pole = (abs(to_pole * across) < POLE_RADIUS) & (height < POLE_HEIGHT)
        t += ZERO if on_rail else to_pole * along
        met = (on_rail | on_pole) & (min(passed[0, ray], passed[1, ray]) < f32(count)) & (t > ZERO)
        rays[T, ray] = min(rays[T, ray], t if met else FAR)


@helper
def _between_faces(direction: float, middle: float, half: float) -> tuple:
    inverse = ONE / direction
    one, other = (middle - half) * inverse, (middle + half) * inverse
    return min(one, other), max(one, other)


@helper
def _hit_box(rays: Array, box: tuple[float, ...], reach: float, widest: float) -> None:
    """`raycast.hit_box`, for one box as `RadarSensor._place` gives it."""
    x, y, z, yaw, grade, length, width, height, vx, vy, vz, recess, share = box
    radius = HALF * (length + width)
    if x + radius <= 0 or x - radius >= reach or abs(y) - radius > widest * (x + radius):
        return
    cos, sin = np.cos(yaw), np.sin(yaw)
    box_x, box_y = x * cos + y * sin, y * cos - x * sin
    box_z = z - grade * box_x + HALF * height
    for ray in range(rays.shape[1]):
        dx, dy, dz = rays[DX, ray], rays[DY, ray], rays[DZ, ray]
        lengthways = dx * cos + dy * sin
        in_x, out_x = _between_faces(lengthways, box_x, HALF * length)
        in_y, out_y = _between_faces(dy * cos - dx * sin, box_y, HALF * width)
        in_z, out_z = _between_faces(dz - grade * lengthways, box_z, HALF * height)
        enter = max(in_x, in_y, in_z)
        if (enter < min(out_x, out_y, out_z)) & (enter > ZERO) & (enter < rays[T, ray]):
            rays[T, ray], rays[RADIAL, ray] = enter, vx * dx + vy * dy + vz * dz
            rays[RECESS, ray], rays[SHARE, ray] = recess, share


@kernel
def cast(
    sheet: tuple, own: tuple, ticks: Array, active: Array, car: Array, view: Array, boxes: Array
) -> tuple:
    """`RadarSensor._cast`: (4, B, R) depth, azimuth, altitude and velocity, and (B, R) valid."""
    patterns, bounds, surface, ranges, stations, (mount_x, mount_y, mount_z), reach, widest = sheet
    seeds, tilt, rails = own
    frame = np.empty((4, len(seeds), len(ranges)), f32)
    valid = np.zeros((len(seeds), len(ranges)), np.bool_)
    padded = -(-len(ranges) // 16) * 16  # whole vectors; the rays beyond the last go nowhere
    rays, line, passed = np.ones((ROWS, padded), f32), np.zeros((6, padded), f32), np.zeros((2, padded), f32)
    drawn, road = np.zeros((5, padded), f32), np.zeros((6, len(stations)), f32)
    pieces = np.zeros((7, 2 * POINTS), f32)
    for b in range(len(seeds)):
        if not active[b]:
            frame[:, b] = 0
            continue
        for beam in range(len(patterns)):
            start, first, last = _offset(seeds[b], ticks[b], beam + 1), bounds[beam], bounds[beam + 1]
            for row in range(2):
                _copy(patterns[beam, row, start:], drawn[row, first:last])
                _copy(patterns[beam, 2 + row, start:], frame[1 + row, b, first:last])
        for row in range(3):
            _copy(surface[row, _offset(seeds[b], ticks[b], 0) :], drawn[2 + row, : len(ranges)])

        pitch, speed, grade, yaw_rate = f32(car[4, b]), f32(car[5, b]), f32(car[6, b]), f32(car[7, b])
        cos, sin = np.cos(pitch), np.sin(pitch)
        at_x, at_z = mount_x * cos - mount_z * sin, mount_x * sin + mount_z * cos
        cos, sin = np.cos(pitch + tilt[1, b]), np.sin(pitch + tilt[1, b])
        cos_yaw, sin_yaw = np.cos(tilt[0, b]), np.sin(tilt[0, b])
        for ray in range(padded):
            left, up = drawn[0, ray], drawn[1, ray]
            ahead, dz = cos - up * sin, sin + up * cos
            dx, dy = ahead * cos_yaw - left * sin_yaw, ahead * sin_yaw + left * cos_yaw
            run = np.sqrt(dx * dx + dy * dy)
            rays[DX, ray], rays[DY, ray], rays[DZ, ray], rays[RUN, ray] = dx, dy, dz, run
            rays[ELEVATION, ray], rays[BEARING, ray] = dz / run, dy / dx

        first_station = car[8, b] % POLE_SPACING
        for k in range(len(stations)):
            point = view[:, k + 2, b]
            road[0, k], road[1, k], road[2, k] = point[0] - at_x, point[1] - mount_y, point[2] - at_z
            road[3, k], road[4, k], road[5, k] = point[3], point[4], first_station + stations[k]
        _hit_ground(rays, road, pieces, passed[0])
        if rails[b, 0]:
            _hit_rails(rays, road, rails[b], pieces, passed, line)

        rays[RECESS:] = 0
        cos_car, sin_car = np.cos(car[3, b]), np.sin(car[3, b])
        for n in range(boxes.shape[2]):
            box = boxes[:, b, n]
            if box[5] > 0:
                east, north = box[0] - car[0, b], box[1] - car[1, b]
                x, y = f32(east * cos_car + north * sin_car - at_x), north * cos_car - east * sin_car
                place = x, f32(y - mount_y), f32(box[2] - car[2, b] - at_z), f32(box[3] - car[3, b])
                shape = f32(box[4]), f32(box[5]), f32(box[6]), f32(box[7])
                velocity = f32(box[8] * cos_car + box[9] * sin_car), f32(box[9] * cos_car - box[8] * sin_car)
                _hit_box(
                    rays, place + shape + velocity + (f32(box[10]), f32(box[11]), f32(box[12])), reach, widest
                )

        for ray in range(padded):
            left, up, dx, on_box = drawn[0, ray], drawn[1, ray], rays[DX, ray], rays[SHARE, ray] > ZERO
            length = np.sqrt(ONE + left * left + up * up)
            turning = yaw_rate * (mount_x * rays[DY, ray] - mount_y * dx)
            radial = rays[RADIAL, ray] - (speed * (dx + grade * rays[DZ, ray]) + turning)
            line[0, ray], line[1, ray] = length, rays[RECESS, ray] + (drawn[2, ray] if on_box else ZERO)
            line[2, ray] = radial / length + (drawn[3, ray] if on_box else ZERO)
            line[3, ray] = FAR if on_box & (drawn[4, ray] > rays[SHARE, ray]) else rays[T, ray]
        for ray in range(len(ranges)):
            frame[0, b, ray] = min(rays[T, ray], ranges[ray]) * line[0, ray] + line[1, ray]
        _copy(line[2], frame[3, b])
        for ray in range(len(ranges)):
            valid[b, ray] = line[3, ray] <= ranges[ray]
    return frame, valid


@helper
def _copy(source: Array, target: Array) -> None:
    """Several times faster than assigning to a slice."""
    for index in range(len(target)):
        target[index] = source[index]


@kernel
def add_noise(sheet: tuple, seeds: Array, counters: Array, beams: Array, ideal: tuple, found: Array) -> tuple:
    """`RadarFaults._with_noise`. `ideal` has the (B, R) depth, azimuth, altitude and velocity."""
    noise, scales, lost_share, chances, ghosts, ghost_rate, lowest, spans = sheet
    episodes, rays = found.shape
    frame, valid = np.empty((4, episodes, rays + ghosts), f32), np.empty((episodes, rays + ghosts), np.bool_)
    for b in range(episodes):
        start, for_ghosts = _offset(seeds[b], counters[b], 0), _offset(seeds[b], counters[b], 1)
        for row in range(4):
            exact, drawn, scale, noisy = ideal[row][b], noise[row, start:], scales[row], frame[row, b]
            for ray in range(rays):
                noisy[ray] = exact[ray] + scale[ray] * drawn[ray]
            for ghost in range(ghosts):
                chance = chances[for_ghosts + (row + 1) * ghosts + ghost]
                noisy[rays + ghost] = lowest[beams[b], row] + spans[beams[b], row] * chance
        drawn = noise[4, start:]
        for ray in range(rays):
            valid[b, ray] = found[b, ray] & (drawn[ray] >= lost_share)
        for ghost in range(ghosts):
            valid[b, rays + ghost] = chances[for_ghosts + ghost] * ghosts < ghost_rate
    return frame, valid
