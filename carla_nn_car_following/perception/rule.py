"""The selector without a net: a track is an obstacle if it passes each of a few threshold tests."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import yaml

from ..signals import Array

RULE_FILE = Path(__file__).with_name("rule.yaml")


@dataclass(frozen=True)
class Rule:
    """A test is a weighted sum of a few cues, plus a constant. It gives log-odds, and the lowest counts."""

    standing: Mapping[str, Mapping[str, float]]  # the tests by name, for a track that has never moved
    moving: Mapping[str, Mapping[str, float]]

    def __call__(self, cues: dict[str, Array]) -> Array:
        values = cues | {"constant": 1.0}
        for_standing, for_moving = (
            np.min(
                [sum(weight * values[cue] for cue, weight in test.items()) for test in tests.values()],
                axis=0,
            )
            for tests in (self.standing, self.moving)
        )
        return np.where(cues["standing"], for_standing, for_moving)


@cache
def load_rule() -> Rule:
    return Rule(**yaml.safe_load(RULE_FILE.read_text(encoding="utf-8")))
