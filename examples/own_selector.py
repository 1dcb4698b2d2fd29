"""A selector of your own: logistic regression on the tracks that `collect --scenes` has labelled."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

TRACKS = "out/data/tracks_scenes.csv"


@cache
def fitted():
    """The cues' means and spreads, and a weight for each cue and for a constant."""
    tracks = pd.read_csv(TRACKS)
    cues, label = tracks.loc[:, "distance":], tracks["label"].to_numpy()
    mean, spread = cues.mean().to_numpy(), cues.std().to_numpy() + 1e-6
    x = np.column_stack([(cues.to_numpy() - mean) / spread, np.ones(len(cues))])
    weights, ridge = np.zeros(x.shape[1]), np.eye(x.shape[1])
    for _ in range(12):  # Newton's method
        p = expit(x @ weights)
        weights -= np.linalg.solve(x.T * (p * (1 - p)) @ x + ridge, x.T @ (p - label) + weights)
    return mean, spread, weights


class Logistic:
    def probability(self, cues):
        mean, spread, weights = fitted()
        return expit((cues.to_numpy() - mean) / spread @ weights[:-1] + weights[-1])
