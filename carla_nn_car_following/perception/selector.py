"""Which tracks are obstacles in our path, now or by the time we get there."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..config import Params
from ..nets.model import Model
from ..signals import Array
from ..support.errors import InputError
from ..support.files import shipped
from .cues import CUES, cues_of
from .rule import load_rule
from .track_table import SLOTS
from .tracker import Tracker

SELECTOR_FILE, SELECTOR_OUTPUTS = "selector.npz", ("log_odds",)
SELECT_ABOVE, RELEASE_BELOW = 0.75, 0.5  # probabilities. Between them, a track stays as it was.
JUDGED_FROM = 0.5  # log-odds of existence. A track made of one or two stray returns stays under it.
MAX_LOG_ODDS = 30.0

# Gives the log-odds of the tracks with this index, from their cues.
Judge = Callable[[Array, dict[str, Array]], Array]


class Selection(NamedTuple):
    """(M,) for each track of the table."""

    probability: Array  # of being an obstacle
    confirmed: Array


def load_selector(params: Params) -> Model | None:
    """The models folder's net, or the shipped one if the folder has none. None if no net is asked for."""
    if params.selector in ("rule", "truth"):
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


class Selector:
    """Without a net it uses the rule."""

    def __init__(self, net: Model | None, episodes: int) -> None:
        self._net = net
        self._confirmed = np.zeros(episodes * SLOTS, dtype=bool)  # a new track overwrites its slot

    def __call__(self, tracker: Tracker, judge: Judge | None = None) -> Selection:
        """`judge` takes the place of the net or the rule."""
        table = tracker.table
        probability, (at,) = np.zeros(len(table.index)), (table.state.existence > JUDGED_FROM).nonzero()
        if len(at):
            cues = cues_of(tracker, at)
            probability[at] = probability_of(judge(at, cues) if judge else log_odds_of(self._net, cues))
        confirmed = probability > np.where(self._confirmed[table.index], RELEASE_BELOW, SELECT_ABOVE)
        self._confirmed[table.index] = confirmed
        return Selection(probability, confirmed)


def log_odds_of(net: Model | None, cues: dict[str, Array]) -> Array:
    """The net's answer for each track, or without a net the rule's."""
    return net(net.columns(cues))[:, 0] if net else load_rule()(cues)


def probability_of(log_odds: Array) -> Array:
    """Never quite 0, which stands for a track that was not judged."""
    return 1 / (1 + np.exp(np.minimum(-log_odds, MAX_LOG_ODDS)))
