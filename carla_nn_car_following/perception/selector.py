"""Which tracks are obstacles in our path, now or by the time we get there."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..config import Params
from ..nets.net import Net
from ..signals import Array
from ..support.errors import InputError
from ..support.files import shipped
from ..support.user_code import UserClass, load_class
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
    probability: Array  # (M,) for each track of the table: of being an obstacle
    confirmed: Array
    judged: Array  # the indices of the tracks that were judged
    cues: dict[str, Array]  # of those tracks; empty if there are none


def load_selector(params: Params) -> Net | None:
    """The models folder's net, or the shipped one if the folder has none. None if no net is asked for."""
    if params.selector not in (None, "net"):
        return None
    path = Path(params.models_dir) / SELECTOR_FILE
    if not path.exists():
        path = shipped("models") / SELECTOR_FILE
    net = Net.load(path)
    if net.outputs != SELECTOR_OUTPUTS or not set(net.inputs) <= set(CUES):
        raise InputError(
            f"{path} is not a selector net. Make one with --mode train, or give --selector rule."
        )
    return net


def load_selector_class(what: object) -> UserClass:
    return load_class(what, "selector", ["probability(self, cues)"])


class Selector:
    """It asks a net or a user's class. With neither, it uses the rule."""

    def __init__(self, source: Net | UserClass | None, episodes: int) -> None:
        self._log_odds = (
            _OwnSelector(source) if isinstance(source, UserClass) else partial(log_odds_of, source)
        )
        self._confirmed = np.zeros(episodes * SLOTS, dtype=bool)  # a new track overwrites its slot

    def __call__(self, tracker: Tracker, judge: Judge | None = None) -> Selection:
        """`judge` takes the place of the net or the rule."""
        table, cues = tracker.table, {}
        probability, (at,) = np.zeros(len(table.index)), (table.state.existence > JUDGED_FROM).nonzero()
        if len(at):
            cues = cues_of(tracker, at)
            probability[at] = probability_of(judge(at, cues) if judge else self._log_odds(cues))
        confirmed = probability > np.where(self._confirmed[table.index], RELEASE_BELOW, SELECT_ABOVE)
        self._confirmed[table.index] = confirmed
        return Selection(probability, confirmed, at, cues)


class _OwnSelector:
    """One instance judges the tracks of all cars in a batch. It gets them as `collect` writes them."""

    def __init__(self, user_class: UserClass) -> None:
        self._class = user_class
        with user_class.running(f"cannot create the selector {user_class.name}"):
            self._instance = user_class.instance()

    def __call__(self, cues: dict[str, Array]) -> Array:
        import pandas as pd  # only here: it takes long to import

        table, name = (
            pd.DataFrame(np.array([cues[cue] for cue in CUES], float).T, columns=CUES),
            self._class.name,
        )
        with self._class.running(f"the selector {name} failed"):
            answer = self._instance.probability(table)
        try:
            probability = np.asarray(answer, dtype=float).reshape(len(cues["distance"]))
        except (TypeError, ValueError):
            shown = f"the shape {answer.shape}" if hasattr(answer, "shape") else f"{answer!r:.60}"
            raise InputError(
                f"{name}.probability must return one number for each track. For {len(table)} it gave {shown}."
            ) from None
        for wrong in probability[~((probability >= 0) & (probability <= 1))]:
            raise InputError(f"{name}.probability must return numbers from 0 to 1, not {wrong:g}.")
        with np.errstate(divide="ignore"):
            return np.log(probability) - np.log1p(-probability)


def log_odds_of(net: Net | None, cues: dict[str, Array]) -> Array:
    """The net's answer for each track, or without a net the rule's."""
    return net(net.columns(cues))[:, 0] if net else load_rule()(cues)


def probability_of(log_odds: Array) -> Array:
    """Never quite 0, which stands for a track that was not judged."""
    return 1 / (1 + np.exp(np.minimum(-log_odds, MAX_LOG_ODDS)))
