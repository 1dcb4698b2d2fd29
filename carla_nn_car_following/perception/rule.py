"""The selector without learning: a track is an obstacle if it passes each of a few threshold tests."""

from typing import NamedTuple

import numpy as np

from ..signals import Array
from .cues import intrusion, look_ahead

LOW_SPEED = 8.0  # m/s: below it, the tests for a stationary track change


class RuleSelector(NamedTuple):
    """`benchmarks/selector_figures.py --tune` fits these to the net's own frames, with the net's own loss."""

    speed_sigmas: float = 0.41  # standard deviations that are taken off the lateral speed
    speed_share: float = 0.41  # the share of the remaining lateral speed that is expected to last
    margin: float = -0.29  # m that it must reach into our corridor
    margin_sigmas: float = 0.73  # and standard deviations of its place
    margin_gain: float = 2.16  # each gain turns a test's margin into log-odds
    existence: float = 0.19
    existence_gain: float = 0.79
    # For a track that has never moved. All but the first compare logarithms of counts.
    contrast: float = 1.11
    contrast_gain: float = 1.37
    over_beside: float = 0.03  # a bridge or a rail goes on beside it
    over_beside_gain: float = 3.01
    over_through: float = 1.65  # rays go through the road, not through a car
    over_through_gain: float = 2.29
    height: float = 2.72  # asinh of the metres above the ground around it; higher is a sign
    height_gain: float = 4.45
    exact_height: float = 1.84  # contrast that is waived where heights are known
    slow_contrast: float = -1.03  # more that is needed while we creep
    slow_through: float = -1.31
    standing_margin: float = -0.68
    standing_sigmas: float = 0.92
    standing_gain: float = 2.21
    contrast_by_range: float = 2.73  # more that is needed for each 100 m
    exact_range: float = 0.72  # share of that which is waived where heights are known
    standing_speed_share: float = 0.29
    least_error: float = 0.51  # m

    def __call__(self, cue: dict[str, Array]) -> Array:
        """Each test gives log-odds, and the lowest counts."""
        speed = np.sinh(cue["near_edge_speed"])
        speed = np.sign(speed) * np.maximum(np.abs(speed) - self.speed_sigmas * cue["edge_speed_error"], 0.0)
        share = np.where(cue["standing"], self.standing_speed_share, self.speed_share)
        window = look_ahead(cue["distance"] ** 2, cue["own_speed"], cue["speed"])
        reach = intrusion(cue["near_edge"], cue["width"], share * speed, *window)
        error = np.hypot(cue["edge_error"], np.exp(cue["path_error"])) + abs(self.least_error)
        in_the_way = self.margin_gain * ((reach - self.margin) / error - self.margin_sigmas)
        creeping = np.maximum(1 - cue["own_speed"] / LOW_SPEED, 0.0)
        exact = cue["height_error"] < 0.1
        needed = self.contrast + self.slow_contrast * creeping - self.exact_height * exact
        needed += self.contrast_by_range * (1 - self.exact_range * exact) * cue["distance"] ** 2 / 100
        solid = (
            self.standing_gain * ((reach - self.standing_margin) / error - self.standing_sigmas),
            self.contrast_gain * (cue["contrast"] - needed),
            self.over_beside_gain * (cue["peak"] - cue["less_beside"] - self.over_beside),
            self.over_through_gain
            * (cue["hits"] - cue["through"] - self.over_through - self.slow_through * creeping),
            self.height_gain * (self.height - cue["height"]),
        )
        exists = self.existence_gain * (cue["existence"] - self.existence)
        return np.minimum(exists, np.where(cue["standing"], np.min(solid, axis=0), in_the_way))
