"""Which tracks are obstacles in our path, now or by the time we get there."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..car.vehicle import EGO_WIDTH
from ..config import Params
from ..nets.model import Model
from ..signals import Array
from ..support.errors import InputError
from ..support.files import shipped
from .course import correct_for_course
from .cues import CORRIDOR, CUES, cues_of
from .returns import MIN_MOVING_SPEED
from .rule import RuleSelector
from .track_table import CLOSE_BY, LOST_AFTER, SLOTS
from .tracker import Tracker

SELECTOR_FILE, SELECTOR_OUTPUTS = "selector.npz", ("log_odds",)

# Thresholds, as log-odds. A track that has never moved needs more, since most such tracks are clutter.
SELECT_MOVING, SELECT_STANDING, SUSPECT_ABOVE, RELEASE_BELOW = 0.1, 1.9, 0.0, -1.5
TIME_TO_SPARE_MARGIN = 1.8  # added to the threshold while there is still time to brake
URGENT_DECEL = 4.0  # m/s²: the margin shrinks once we need half of this deceleration to stay behind
URGENT_TIME = 2.5  # s to the object, at which the margin is gone
UNSURE_PATH = 0.2  # m of error in the path from which the whole margin is added
HARMLESS_SPEED = 10.0  # m/s: below it the threshold falls, since phantom braking does less harm
MIN_EXISTENCE = 1.0  # log-odds. Two ghosts that happen to match stay under it.
FAR_ASIDE, PENALTY_PER_METRE = 2.3, 2.0  # m from our path, and log-odds for each metre beyond
FLANK_PENALTY = 2.5  # log-odds. The beam shows a strip of a flank, which seems to move sideways.
JUDGED_FOR = 1.0  # s after its last return
UNLIKELY, OBVIOUS = -12.0, 3.0  # log-odds


class Selection(NamedTuple):
    """(M,) for each track of the table."""

    probability: Array  # of being an obstacle
    confirmed: Array
    suspected: Array


def load_selector(params: Params) -> Model | None:
    """The models folder's net, or the shipped one if the folder has none. None stands for the rule."""
    if params.selector == "rule":
        return None
    path = Path(params.models_dir) / SELECTOR_FILE
    if not path.exists():
        path = shipped("models") / SELECTOR_FILE
    net = Model.load(path)
    if net.outputs != SELECTOR_OUTPUTS or not set(net.inputs) <= set(CUES):
        raise InputError(
            f"{path} is not a selector net. Make one with --mode train, or give --selector rule."
        )
    return net


def judged(tracker: Tracker) -> Array:
    """The index of the tracks that a selector is asked about."""
    state = tracker.table.state
    return ((state.existence > -1.0) & (state.unseen_for < JUDGED_FOR)).nonzero()[0]


def selection_threshold(tracker: Tracker) -> Array:
    """For each track, the log-odds from which it becomes an obstacle."""
    table, own_speed = tracker.table, tracker.car.speed[tracker.table.episode]
    closing = np.maximum(own_speed - table.speed, 1e-3)
    reached_in = np.maximum(table.distance, 1.0) / closing
    calm = np.minimum(2 - closing / reached_in / URGENT_DECEL, reached_in - URGENT_TIME).clip(0.0, 1.0)
    unsure = np.minimum(table.state.path_error / UNSURE_PATH, 1.0)
    least = np.where(table.standing, SELECT_STANDING, SELECT_MOVING + 0.8 * unsure)
    margin = TIME_TO_SPARE_MARGIN * calm * (0.3 + 0.7 * unsure)
    return (least + margin) * np.minimum(own_speed / HARMLESS_SPEED, 1.0)


def _being_passed(cue: dict[str, Array]) -> Array:
    """Tracks right beside us. So far off the axis, Doppler says little, and braking would not help."""
    return (cue["reached_in"] < 0.3) & (cue["near_edge"] > EGO_WIDTH / 2)


def _lateral_penalty(cue: dict[str, Array]) -> Array:
    """Log-odds taken off a track that will still be far aside in a second, and off a flank beside us."""
    alongside = (cue["distance"] < 5**0.5) & (cue["off_axis"] > 1.5) & (cue["near_edge"] > 0.5)
    soon = cue["near_edge"] + np.sinh(cue["near_edge_speed"]).clip(-3.0, 0.0)
    for_flank = FLANK_PENALTY * alongside * np.where(cue["age"] < 1.0, 1.0, 0.3)
    return PENALTY_PER_METRE * (soon - FAR_ASIDE).clip(0.0, 2.0) + for_flank


def _obviously_ahead(cue: dict[str, Array]) -> Array:
    """Vehicles that drive close ahead in our lane. They are obstacles even if the net errs."""
    in_line = (cue["near_edge"] < 0.3) & (np.abs(cue["near_edge_speed"]) < 0.5)
    return in_line & (cue["speed"] > MIN_MOVING_SPEED) & (cue["distance"] < 25**0.5) & (cue["existence"] > 6)


def _cannot_have_left(tracker: Tracker) -> Array:
    """Tracks that are predicted in our lane while out of the beam, and slow ones right before us."""
    table, state, (left, right) = tracker.table, tracker.table.state, tracker.table.edges.mean[0]
    aside = np.maximum(right, -left)
    out_of_sight = (state.unobserved_for > LOST_AFTER / 2) & (aside < CORRIDOR + 2 * state.path_error + 0.3)
    return out_of_sight | (table.slow & (table.distance < CLOSE_BY) & (aside < EGO_WIDTH / 2))


class Selector:
    """Without a net it uses the rule."""

    def __init__(self, net: Model | None, episodes: int) -> None:
        self._net = net
        # Each slot's values from the last tick. They need no reset, since a new track overwrites them first.
        self._confirmed, self._log_odds = np.zeros(episodes * SLOTS, dtype=bool), np.zeros(episodes * SLOTS)

    def __call__(self, tracker: Tracker) -> Selection:
        table, state, odds = tracker.table, tracker.table.state, self._judge(tracker)
        was_confirmed = self._confirmed[table.index] & (state.age > 0) & (state.existence > 0)
        odds_before = self._log_odds[table.index]
        odds = np.where(was_confirmed & _cannot_have_left(tracker), np.maximum(odds, odds_before), odds)
        # A slow track may be clutter, so it needs two good frames in a row.
        lasting = np.where(table.slow, np.minimum(odds, odds_before), odds)
        selected = (lasting > selection_threshold(tracker)) & (state.existence > MIN_EXISTENCE)
        confirmed = np.where(was_confirmed, odds > RELEASE_BELOW, selected)
        self._log_odds[table.index], self._confirmed[table.index] = odds, confirmed
        probability = 1 / (1 + np.exp((-odds).clip(UNLIKELY, -UNLIKELY)))
        return Selection(probability, confirmed, confirmed | (odds > SUSPECT_ABOVE))

    def _judge(self, tracker: Tracker) -> Array:
        """Each track's log-odds, from this frame alone."""
        log_odds, at = np.full(len(tracker.table.index), UNLIKELY), judged(tracker)
        if len(at):
            cues = cues_of(tracker, at)
            correct_for_course(tracker, at, cues)
            odds = self._net(self._net.columns(cues))[:, 0] if self._net else RuleSelector()(cues)
            odds = np.where(_obviously_ahead(cues), np.maximum(odds, OBVIOUS), odds - _lateral_penalty(cues))
            log_odds[at] = np.where(_being_passed(cues), UNLIKELY, odds)
        return log_odds
