"""The table G of the parallel algorithm: supersets that were counted ahead of their pass."""

import numpy as np

from ..kernels.ragged import Ragged
from ..kernels.sorting import sort_rows
from ..typing import Array
from .candidates import Candidates
from .itemset_index import ItemsetIndex
from .itemsets import CountedItemsets

MISS = -1


class SupersetCache:
    """Exact counts by itemset, frequent or not. The order of an itemset's items does not matter.

    >>> from .candidates import join
    >>> from .level import Level
    >>> cache, pairs = SupersetCache(), join(Level.from_item_counts(np.array([9, 9, 9]), 20))
    >>> cache.store(pairs.filter(np.array([True, False, True])), np.array([7, 4]))
    >>> cache.look_up(pairs).tolist()
    [7, -1, 4]
    """

    def __init__(self) -> None:
        self._parts: dict[int, list[CountedItemsets]] = {}
        self._indexes: dict[int, ItemsetIndex] = {}

    def has_length(self, length: int) -> bool:
        """Return whether any itemset of this `length` is stored."""
        return length in self._parts

    def store(self, candidates: Candidates, counts: Array) -> None:
        """Store the `counts` of `candidates` that are not stored yet."""
        part = CountedItemsets(_to_sorted_rows(candidates), counts)
        self._parts.setdefault(candidates.length, []).append(part)
        self._indexes.pop(candidates.length, None)

    def look_up(self, candidates: Candidates) -> Array:
        """Return the count of each candidate, or `MISS`."""
        if not self.has_length(length := candidates.length):
            return np.full(len(candidates), MISS)
        parts = self._parts[length]
        if length not in self._indexes:
            parts[:] = [CountedItemsets.concat(parts)]
            self._indexes[length] = ItemsetIndex(parts[0].sets)
        rows = self._indexes[length].find(_to_sorted_rows(candidates))
        return np.where(rows < 0, MISS, parts[0].counts[rows])


def _to_sorted_rows(candidates: Candidates) -> Ragged:
    return sort_rows(Ragged.from_matrix(candidates.to_matrix()))
