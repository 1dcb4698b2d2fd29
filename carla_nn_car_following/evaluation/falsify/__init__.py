"""A search for the scenarios in which a controller collides, or nearly does, though it need not."""

from .blame import Blame, blame
from .families import FAMILIES
from .search import Tally, search
from .trials import NEAR_MISS_TTC, Trial

__all__ = ["FAMILIES", "NEAR_MISS_TTC", "Blame", "Tally", "Trial", "blame", "search"]
