"""Itemsets in the form that results hold: sorted item IDs, with their counts."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import memory
from ..kernels.arrays import gather
from ..kernels.ragged import Ragged, group_by
from ..typing import Array


class CountedItemsets(NamedTuple):
    """Itemsets of any lengths, and their counts."""

    sets: Ragged
    counts: Array

    @classmethod
    def concat(cls, parts: Sequence[CountedItemsets]) -> CountedItemsets:
        """Concatenate the rows of `parts`."""
        if len(parts) == 1:
            return parts[0]
        counts = np.concatenate([np.empty(0, np.int64), *(part.counts for part in parts)])
        return cls(Ragged.concat([part.sets for part in parts]), counts)

    def take(self, rows: Array) -> CountedItemsets:
        """Copy the `rows` at these indices."""
        return CountedItemsets(self.sets.take_rows(rows), self.counts[rows])

    def filter(self, mask: Array) -> CountedItemsets:
        """Keep the rows at which `mask` is true."""
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def remap_items(self, id_map: Array) -> CountedItemsets:
        """Replace each item by its entry in `id_map`, which must preserve their order."""
        return self._replace(sets=Ragged(self.sets.offsets, gather(id_map, self.sets.values)))

    def take_by_length(self, rows: Array) -> CountedItemsets:
        """Copy the `rows` at these indices, shortest first."""
        lengths = self.sets.lengths[rows]
        return self.take(group_by(lengths, int(lengths.max(initial=0)) + 1, rows).values)

    def slice_lengths(self, min_length: int, max_length: int) -> CountedItemsets:
        """View the rows within these lengths. The rows must be sorted by length."""
        offsets, rows = self.sets.offsets, range(len(self.counts))
        start, stop = (
            bisect_left(rows, length, key=lambda row: int(offsets[row + 1] - offsets[row]))
            for length in (min_length, max_length + 1)
        )
        if stop - start == len(rows):
            return self
        return CountedItemsets(self.sets.slice_rows(slice(start, stop)), self.counts[start:stop])


def require_itemset_memory(itemset_count: int, item_count: int) -> None:
    """Raise `TooManyResults` unless itemsets with `item_count` items in all fit in memory."""
    subject = f"{itemset_count:,} itemsets with {item_count:,} items in all"
    memory.require_bytes(16 * itemset_count + 4 * item_count, subject)
