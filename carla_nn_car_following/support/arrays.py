"""Array helpers for the work on radar rays, returns and tracks, where speed matters most."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

# In NumPy 2, `take` and `repeat` are faster than plain indexing. In NumPy 1.21, which ROS 2 Humble has,
# they are several times slower. The results are the same.
_NUMPY_2 = not np.__version__.startswith("1.")


def pick(array: NDArray[Any], index: NDArray[Any]) -> NDArray[Any]:
    """Entries of the flattened array. The index must be in range, since "wrap" skips that check."""
    return array.take(index, mode="wrap") if _NUMPY_2 else array.ravel()[index]


class Groups:
    """Divides a flat list into consecutive groups, such as all returns into those of each episode.

    Group g holds the entries from `bounds[g]` up to `bounds[g + 1]`. A group may be empty.
    """

    def __init__(self, bounds: NDArray[Any]) -> None:
        self.bounds, self.sizes = bounds, bounds[1:] - bounds[:-1]
        (self.filled,) = self.sizes.nonzero()
        self.firsts = bounds[self.filled]  # the first entry of each group that is not empty

    def repeat(self, per_group: NDArray[Any]) -> NDArray[Any]:
        """For each entry, the value of its group."""
        return per_group.repeat(self.sizes) if _NUMPY_2 else per_group[self.numbers]

    @cached_property
    def numbers(self) -> NDArray[Any]:
        """For each entry, the number of its group."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def sum(self, values: NDArray[Any]) -> NDArray[Any]:
        sums = np.zeros(len(self.sizes))
        sums[self.filled] = np.add.reduceat(values, self.firsts, dtype=float)
        return sums

    def min(self, values: NDArray[Any]) -> NDArray[Any]:
        """An empty group gets 0."""
        least = np.zeros(len(self.sizes), values.dtype)
        least[self.filled] = np.minimum.reduceat(values, self.firsts)
        return least

    def argmin(self, values: NDArray[Any]) -> NDArray[Any]:
        """The entry with the least value, for each group that is not empty. Of equal ones, the first."""
        least, index = self.select(values == self.repeat(self.min(values)))
        return index[least.firsts]

    def select(self, mask: NDArray[Any]) -> tuple[Groups, NDArray[Any]]:
        """The groups of only the entries in `mask`, and the index of those entries."""
        (index,) = mask.nonzero()
        return Groups(index.searchsorted(self.bounds)), index

    def gather(self, numbers: NDArray[Any]) -> tuple[Groups, NDArray[Any]]:
        """These groups one after another, which may repeat, and the index of their entries."""
        bounds = np.zeros(len(numbers) + 1, np.intp)
        self.sizes[numbers].cumsum(out=bounds[1:])
        gathered = Groups(bounds)
        index = gathered.repeat(self.bounds[numbers] - bounds[:-1])
        index += np.arange(len(index))
        return gathered, index
