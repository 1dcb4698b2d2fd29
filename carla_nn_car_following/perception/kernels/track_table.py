"""`own` is one live track here, and `tracks` are the slots of one episode."""

from __future__ import annotations

from math import atan2, cos, exp, inf, sin, sqrt, tan

from ...signals import Array
from ...support.fast import helper
from ..association import GATE_SIGMAS, Evidence, Gates
from ..track_table import (
    ACCEL_DRIFT,
    BODY_HEIGHT,
    BORN,
    BRAKING,
    CERTAIN,
    CLOSE_BY,
    COUNT_TIME,
    CROSSING_DRIFT,
    DEAD,
    DISTANCE_DRIFT,
    EDGE_DRIFT,
    ELEVATION_GAIN,
    FADING,
    FADING_OUT_OF_VIEW,
    FADING_UNPROVEN,
    FOR_A_HIT,
    FOR_A_RAY_THROUGH,
    LATERAL_SPEED_DRIFT,
    LONGEST,
    LOST,
    LOWEST_BODY,
    MANOEUVRE_DRIFT,
    MOVING,
    NARROWEST,
    NEW,
    ROOF_SPEED,
    SETTLING,
    SLOTS,
    SLOW_DRIFT,
    STICKS_OUT,
    STOPPING,
    SUNK_SHARE,
    SUNK_SLOWING,
    SURPRISE,
    TO_SHOW_AGAIN,
    UNDER_WAY,
    UNSEEN_ACCEL,
    USUAL_LATERAL_TIME,
    WIDEST,
    WIDEST_STANDING,
)
from .kalman import add_noise, update
from .kalman import predict as predict_filter
from .path import locate
from .records import ACCEL, DISTANCE, LEFT, OFFSET, RIGHT, SPEED, Record, clip
from .returns import of_road_height


@helper
def lateral_of(own: Record) -> float:
    return (own.edges[LEFT, OFFSET] + own.edges[RIGHT, OFFSET]) / 2


@helper
def slow(own: Record) -> bool:
    return own.live > 0 and abs(own.along[SPEED]) < MOVING


@helper
def standing(own: Record) -> bool:
    return slow(own) and own.moved == 0


@helper
def _sunk(own: Record, setup: Record) -> bool:
    height, reach = setup.mount_z, max(own.along[DISTANCE], 0.5)
    elevation = own.elevation if setup.has_elevation else (BODY_HEIGHT - height) / reach
    low = elevation < -SUNK_SHARE * setup.beam_floor and reach * setup.beam_floor < height - LOWEST_BODY
    return low and own.existence > 0


@helper
def _out_of_view(own: Record, setup: Record) -> bool:
    return abs(own.y) > (own.x - setup.mount_x) * tan(setup.edge_of_view)


@helper
def irrelevance(distance: float, lateral: float, unproven: float) -> float:
    return 0.3 * distance + 20 * max(abs(lateral) - 1.5, 0.0) + 20 * unproven


@helper
def predict(own: Record, travelled: float, turned: float, path: Array, setup: Record) -> None:
    along, edges, dt, before = own.along, own.edges, setup.dt, own.along[SPEED]
    own.age, own.unseen_for, own.unobserved_for = own.age + dt, own.unseen_for + dt, own.unobserved_for + dt
    settling = exp(-dt / SETTLING) if own.unseen_for > LOST else 1.0
    predict_filter(along, own.along_covariance, setup.along_step, setup.along_noise, ACCEL_DRIFT)
    own.along_covariance[0, 0] += DISTANCE_DRIFT * dt
    drift = SLOW_DRIFT if slow(own) else LATERAL_SPEED_DRIFT
    stopped, gone = slow(own) and not standing(own), _out_of_view(own, setup) and own.unseen_for > dt
    for side in range(2):
        covariance = own.edges_covariance[side]
        predict_filter(edges[side], covariance, setup.edge_step, setup.edge_noise, drift)
        covariance[0, 0] += EDGE_DRIFT * dt
        edges[side, SPEED] *= (
            exp(-dt / STOPPING) if stopped or (gone and edges[side, SPEED] * own.y < 0) else settling
        )
    if along[SPEED] < 0 and before >= -1.0:
        along[SPEED] = along[ACCEL] = 0.0
    if own.unseen_for > LOST and _sunk(own, setup):
        along[SPEED] -= clip(along[SPEED], 0.0, SUNK_SLOWING * dt)
    along[ACCEL] *= settling if along[ACCEL] > -BRAKING else 1.0

    ahead, lateral = along[DISTANCE] - own.distance, lateral_of(own)
    left = lateral - own.lateral + own.curvature * ahead**2 / 2
    x = own.x + ahead * own.cos - left * own.sin - travelled
    y = own.y + ahead * own.sin + left * own.cos - travelled * turned / 2
    own.x, own.y = x * cos(turned) + y * sin(turned), y * cos(turned) - x * sin(turned)
    place = locate(path, own.x, own.y, along[DISTANCE] + setup.mount_x - travelled)
    edges[LEFT, OFFSET] += place.lateral - lateral
    edges[RIGHT, OFFSET] += place.lateral - lateral
    own.distance = along[DISTANCE] = place.station - setup.mount_x
    own.lateral, own.cos, own.sin, own.curvature = place.lateral, place.cos, place.sin, place.curvature
    own.path_error, own.road_height = place.error, place.height


@helper
def gates(own: Record, setup: Record) -> Gates:
    x, y, edges, variances = own.x - setup.mount_x, own.y - setup.mount_y, own.edges, own.edges_covariance
    reach, width = max(sqrt(x * x + y * y), 0.5), edges[LEFT, OFFSET] - edges[RIGHT, OFFSET]
    top = own.road_height + BODY_HEIGHT + 2 * sqrt(of_road_height(setup, reach))
    return Gates(
        0.0,
        own.along[DISTANCE],
        min(0.5 + GATE_SIGMAS * sqrt(own.along_covariance[0, 0] + setup.range_noise), 2.5),
        1.5 + 1.5 * own.moved if abs(own.along[SPEED]) < MOVING else LONGEST,
        own.along[SPEED],
        own.along_covariance[1, 1] + (UNSEEN_ACCEL * own.unseen_for) ** 2,
        edges[LEFT, OFFSET],
        edges[RIGHT, OFFSET],
        (variances[LEFT, 0, 0] + variances[RIGHT, 0, 0]) / 2,
        (edges[LEFT, SPEED] + edges[RIGHT, SPEED]) / 2,
        min((variances[LEFT, 1, 1] + variances[RIGHT, 1, 1]) / 2, 1.0),
        atan2(y, x),
        max(0.3 * width, 0.15) / reach,
        reach,
        (top - setup.mount_z) / reach,
        min(width, x * tan(setup.edge_of_view) - abs(y) + width / 2),
        TO_SHOW_AGAIN if own.unseen_for > LOST and _sunk(own, setup) else 1.0,
    )


@helper
def _correct_edges(own: Record, found: Evidence, setup: Record) -> None:
    edges, is_far = own.edges, (own.y > 0, own.y < 0)
    in_view = max(own.x - setup.mount_x, 0.0) * tan(setup.edge_of_view)
    leaves_view = abs(own.y) + (edges[LEFT, OFFSET] - edges[RIGHT, OFFSET]) / 2 > in_view
    if found.hits > 0:
        covariance = own.edges_covariance
        residual = found.left - edges[LEFT, OFFSET], found.right - edges[RIGHT, OFFSET]
        variance = (
            inf if is_far[LEFT] & leaves_view & (residual[LEFT] < 0) else found.left_variance,
            inf if is_far[RIGHT] & leaves_view & (residual[RIGHT] > 0) else found.right_variance,
        )
        outlying = (
            residual[LEFT] ** 2 / (SURPRISE**2 * (covariance[LEFT, 0, 0] + variance[LEFT])),
            residual[RIGHT] ** 2 / (SURPRISE**2 * (covariance[RIGHT, 0, 0] + variance[RIGHT])),
        )
        crossing = standing(own) and found.distance_count >= 3 and residual[LEFT] * residual[RIGHT] > 0
        crossing &= outlying[LEFT] + outlying[RIGHT] > 1.5 and min(outlying[LEFT], outlying[RIGHT]) > 0.1
        crossing &= min(abs(residual[LEFT]), abs(residual[RIGHT])) > 0.1
        running = crossing * (1.0 if residual[LEFT] > 0 else -1.0)
        under_way = running * (edges[LEFT, SPEED] + edges[RIGHT, SPEED]) / 2 > UNDER_WAY
        crossing, own.running = running * own.running > 0 or under_way, running
        for side in range(2):
            add_noise(covariance[side], setup.edge_noise, CROSSING_DRIFT * crossing)
            doubt = 1.0 if crossing else max(outlying[side], 1.0)
            update(edges[side], covariance[side], OFFSET, residual[side], variance[side] * doubt)

    width, speeds = edges[LEFT, OFFSET] - edges[RIGHT, OFFSET], (edges[LEFT, SPEED], edges[RIGHT, SPEED])
    excess = width - clip(width, NARROWEST, WIDEST_STANDING if standing(own) else WIDEST)
    lateral = lateral_of(own)
    for side in range(2):
        outer = lateral * (1 - 2 * side) > 0
        edges[side, OFFSET] -= (1 - 2 * side) * outer * excess
        if (is_far[side] & leaves_view) | (outer & (excess != 0)):
            edges[side, SPEED] = speeds[1 - side]
    if excess != 0 or found.distance_count < 4:
        edges[LEFT, SPEED] = edges[RIGHT, SPEED] = (edges[LEFT, SPEED] + edges[RIGHT, SPEED]) / 2


@helper
def correct(own: Record, found: Evidence, tilt: float, setup: Record) -> None:
    along, covariance, seen = own.along, own.along_covariance, found.hits > 0
    own.elevation += ELEVATION_GAIN * seen * (found.rise - tilt - own.elevation)
    sunk = _sunk(own, setup)
    if seen:
        surprise = found.speed_error / sqrt(covariance[1, 1] + found.speed_variance + 1e-9)
        surprising, again = abs(surprise) > SURPRISE, own.surprise * (1.0 if surprise > 0 else -1.0) > 1
        manoeuvre, own.surprise = surprising and (found.hits > 1 or again), surprise
        if manoeuvre:
            add_noise(covariance, setup.along_noise, MANOEUVRE_DRIFT * own.unseen_for / setup.dt)
        predicted = along[DISTANCE]
        if manoeuvre or not surprising:
            update(along, covariance, SPEED, found.speed_error, found.speed_variance)
        if not (found.distance_error > 0 and (sunk or abs(found.azimuth) > setup.edge_of_view)):
            variance = setup.range_noise / found.distance_count + 0.05**2
            gain = covariance[0, 0] / (covariance[0, 0] + variance)
            along[DISTANCE] += gain * (found.distance_error + predicted - along[DISTANCE])
            for state in range(3):
                covariance[0, state] = covariance[state, 0] = covariance[0, state] * (1 - gain)

    _correct_edges(own, found, setup)
    if seen:
        own.azimuth, own.slant, own.spread, own.points = (
            found.azimuth,
            found.slant,
            found.spread,
            found.points,
        )
        own.unseen_for = 0.0
    if not sunk and (seen or found.through != 0):
        own.unobserved_for = 0.0
    share = setup.dt / clip(own.age, setup.dt, USUAL_LATERAL_TIME)
    own.usual_lateral += share * (lateral_of(own) - own.usual_lateral)


@helper
def weigh(own: Record, found: Evidence, contrast: float, own_speed: float, setup: Record) -> None:
    """All but its last line, which is in `end_tracks`."""
    beside = slow(own) and _out_of_view(own, setup) and own.along[DISTANCE] < CLOSE_BY and own.existence > 0
    dt, slipping_out = setup.dt, _sunk(own, setup) or beside
    kept, speed, through = exp(-dt / COUNT_TIME), abs(own.along[SPEED]), found.through * (not slipping_out)
    own.hits, own.through = own.hits * kept + found.hits, own.through * kept + through
    may_be_road = slow(own) and not slipping_out and own.moved * found.moving_hits == 0
    support = (
        clip(contrast - 1 + own.moved / 2, -1.0, 3.0) if may_be_road else FOR_A_HIT * min(found.hits, 3.0)
    )
    moving = min((own_speed + speed) / 10, 1.0)
    fading = (
        (FADING_OUT_OF_VIEW if _out_of_view(own, setup) else FADING) * moving
        if own.existence > 0
        else FADING_UNPROVEN
    ) * dt
    doubt = FOR_A_RAY_THROUGH * min(through, 4.0) - fading
    own.existence = min(own.existence + (support if found.hits > 0 else doubt), CERTAIN)
    if own.existence > 2 and speed > MOVING:
        own.moved = 1.0


@helper
def end_tracks(tracks: Array, setup: Record) -> None:
    """`_superseded`, and the end of `weigh`."""
    for slot in range(SLOTS):
        own = tracks[slot]
        if not (own.live > 0 and own.existence > 0 and own.unseen_for == 0):
            continue
        for other_slot in range(SLOTS):
            other = tracks[other_slot]
            if other.live == 0 or other_slot == slot:
                continue
            behind = other.along[DISTANCE] - own.along[DISTANCE]
            overlap = min(other.edges[LEFT, OFFSET], own.edges[LEFT, OFFSET])
            overlap -= max(other.edges[RIGHT, OFFSET], own.edges[RIGHT, OFFSET])
            same_speed = abs(other.along[SPEED] - own.along[SPEED]) < 1.0
            older = own.age - 1e-6 * slot > other.age - 1e-6 * other_slot
            on_flank = (behind > (-0.5 if older else 0.5)) & (behind < LONGEST / 2)
            out_left = other.edges[LEFT, OFFSET] - own.edges[LEFT, OFFSET]
            sticks_out = max(out_left, own.edges[RIGHT, OFFSET] - other.edges[RIGHT, OFFSET]) > STICKS_OUT
            twin = same_speed & (not sticks_out) & (older & (abs(behind) < 1.5) if slow(own) else on_flank)
            is_new = (own.age < other.unseen_for) & ((own.moved > 0) | (behind > -2.0))
            is_new &= not (_sunk(other, setup) and behind < 0 and abs(own.along[SPEED]) < ROOF_SPEED)
            lost = other.unseen_for > (LOST if is_new else 2.5 * LOST)
            replaced = lost & (overlap > -0.5 * is_new) & (behind > -LONGEST * is_new) & (own.existence > 4)
            inside = (other.age < NEW) & older & (abs(behind) < 1.0) & (overlap > NARROWEST)
            if twin | replaced | (inside & (own.existence > 4)):
                other.superseded = True
                own.heir |= (twin | (replaced & is_new & (abs(behind) < 5.0))) & (other.moved > 0)
    for own in tracks:
        own.moved = 1.0 if own.heir else own.moved
        own.live *= (own.existence > DEAD) & (own.along[DISTANCE] > -2.0) & (not own.superseded)


@helper
def start(
    tracks: Array, blank: Array, distance: float, lateral: float, speed: float, x: float, y: float
) -> None:
    worst, most = 0, -inf
    for slot in range(SLOTS):
        own = tracks[slot]
        cost = (
            irrelevance(own.along[DISTANCE], lateral_of(own), 1.0 * (own.existence < 0)) if own.live else inf
        )
        if cost > most:
            worst, most = slot, cost
    if most <= irrelevance(distance, lateral, 1.0):
        return
    tracks[worst] = blank[0]
    own = tracks[worst]
    own.live, own.existence, own.hits, own.points, own.cos = 1.0, BORN, 1.0, 1.0, 1.0
    own.x, own.y, own.distance, own.lateral = x, y, distance, lateral
    own.along[DISTANCE], own.along[SPEED] = distance, speed
    own.along_covariance[0, 0], own.along_covariance[1, 1], own.along_covariance[2, 2] = (
        0.7**2,
        0.3**2,
        1.5**2,
    )
    own.edges[LEFT, OFFSET], own.edges[RIGHT, OFFSET] = lateral + 0.5, lateral - 0.5
    for side in range(2):
        own.edges_covariance[side, 0, 0], own.edges_covariance[side, 1, 1] = 0.7**2, 0.5**2
