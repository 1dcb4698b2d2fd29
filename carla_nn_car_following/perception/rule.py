"""The selector without a net: a track is an obstacle if it passes each of a few threshold tests."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import yaml

from ..signals import Array

RULE_FILE = Path(__file__).with_name("rule.yaml")

Tests = Mapping[str, Mapping[str, float]]  # by its name, each test's weight for each of its cues


@dataclass(frozen=True)
class Rule:
    """A test is a weighted sum of a few cues, plus a constant. It gives log-odds, and the lowest counts."""

    standing: Tests  # for a track that has never moved
    moving: Tests

    def __call__(self, cues: dict[str, Array]) -> Array:
        return np.where(cues["standing"], _lowest(self.standing, cues), _lowest(self.moving, cues))


def _lowest(tests: Tests, cues: dict[str, Array]) -> Array:
    values = cues | {"constant": np.ones_like(cues["standing"])}
    sums = [np.sum([weight * values[cue] for cue, weight in test.items()], axis=0) for test in tests.values()]
    return np.min(sums, axis=0)


@cache
def load_rule() -> Rule:
    return Rule(**yaml.safe_load(RULE_FILE.read_text(encoding="utf-8")))
