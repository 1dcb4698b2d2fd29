from __future__ import annotations

from math import exp, inf

from ...car.vehicle import EGO_WIDTH
from ...signals import LANE_WIDTH, Array
from ...support.fast import helper, kernel
from ..cues import CORRIDOR
from ..selector import (
    CLOSE_BY,
    HARMLESS_SPEED,
    PATIENCE,
    PROVEN,
    RELEASE,
    SOON,
    SUSPECT,
    TAKE_MOVING,
    TAKE_STANDING,
    UNLIKELY,
    UNSURE,
    URGENT,
)
from ..track_table import LOST, SLOTS
from .alignment import SCALE
from .records import ACCEL, DISTANCE, LEFT, OFFSET, RIGHT, SPEED, Record, clip
from .track_table import lateral_of, slow, standing

# The rows of what `report` fills in, by their names in `Tracks`.
NUMBERS = ("probability", "distance", "speed", "accel", "lateral", "lateral_speed", "azimuth", "unseen_for")
FLAGS = ("confirmed", "suspected", "in_view")


@helper
def _select(
    own: Record, aside: float, odds: float, last_odds: float, was_confirmed: bool, own_speed: float
) -> tuple[float, bool]:
    """`Selector.__call__`: the log-odds, and whether the track is confirmed."""
    before = was_confirmed and own.age > 0 and own.existence > 0
    out_of_sight = own.unobserved_for > LOST / 2 and aside < CORRIDOR + 2 * own.path_error + 0.3
    close_by = slow(own) and own.along[DISTANCE] < CLOSE_BY and aside < EGO_WIDTH / 2
    if before and (out_of_sight or close_by):
        odds = max(odds, last_odds)
    closing = max(own_speed - own.along[SPEED], 1e-3)
    reached_in = max(own.along[DISTANCE], 1.0) / closing
    calm = clip(min(2 - closing / reached_in / URGENT, reached_in - SOON), 0.0, 1.0)
    unsure = min(own.path_error / UNSURE, 1.0)
    least = TAKE_STANDING if standing(own) else TAKE_MOVING + 0.8 * unsure
    needed = (least + PATIENCE * calm * (0.3 + 0.7 * unsure)) * min(own_speed / HARMLESS_SPEED, 1.0)
    lasting = min(odds, last_odds) if slow(own) else odds
    return odds, odds > RELEASE if before else lasting > needed and own.existence > PROVEN


@kernel
def report(
    cars: Array,
    tracks: Array,
    late: float,
    speeds: Array,
    selector: tuple[Array, ...],
    out: tuple[Array, ...],
) -> None:
    """`out` comes as zeros. Free slots keep them. `of_lead` is features, then acceleration."""
    (odds, last_odds, was_confirmed), (numbers, flags, leads, of_lead) = selector, out
    for row in range(len(cars)):
        least = inf
        for slot in range(SLOTS):
            own, confirmed = tracks[row, slot], False
            if own.live:
                aside, accel = max(own.edges[RIGHT, OFFSET], -own.edges[LEFT, OFFSET]), own.along[ACCEL]
                now, confirmed = _select(
                    own,
                    aside,
                    odds[row, slot],
                    last_odds[row, slot],
                    was_confirmed[row, slot],
                    cars[row].speed,
                )
                speed = (own.along[SPEED] + accel * late) / cars[row].alignment[SCALE]
                distance = own.along[DISTANCE] + (speed - speeds[row]) * late
                probability = 1 / (1 + exp(-clip(now, UNLIKELY, -UNLIKELY)))
                sideways = (own.edges[LEFT, SPEED] + own.edges[RIGHT, SPEED]) / 2
                values = (
                    probability,
                    distance,
                    speed,
                    accel,
                    lateral_of(own),
                    sideways,
                    own.azimuth,
                    own.unseen_for,
                )
                for k in range(len(values)):
                    numbers[k, row, slot] = values[k]
                flags[0, row, slot], flags[1, row, slot] = confirmed, confirmed or now > SUSPECT
                flags[2, row, slot], last_odds[row, slot] = own.unobserved_for < LOST, now

                rank = distance + 1e3 * (aside > LANE_WIDTH / 2)
                if confirmed and rank < least:
                    least, leads[row], d_radar = rank, slot, distance + own.slant
                    lead = d_radar, own.azimuth, speeds[row] - speed, d_radar + own.spread, own.points, accel
                    for k in range(len(lead)):
                        of_lead[k, row] = lead[k]
            was_confirmed[row, slot] = confirmed
