"""The counts of antecedents and consequents: found among the itemsets, or counted on the data."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import gather, mask_used
from ..kernels.hashing import HashedRows, copy_subsets
from ..kernels.ragged import Ragged
from ..lattice.itemset_index import ItemsetIndex, deduplicate_itemsets
from ..lattice.itemsets import CountedItemsets, require_itemset_memory
from ..typing import Array


class SupportSource(NamedTuple):
    """The itemsets whose counts are `known`, and a function that counts any others."""

    known: CountedItemsets
    count_unknown: Callable[[Ragged], Array]


class SideLookup(NamedTuple):
    """The result of `SideTable.find`."""

    rows: Array
    """The row of each set among the known itemsets. -1 - r stands for row r of `unknown`."""
    unknown: CountedItemsets | None

    def take(self, indices: Array) -> SideLookup:
        """Keep the sets at these `indices`."""
        return SideLookup(gather(self.rows, indices), self.unknown)


class SideTable:
    """The `sides` of a `RuleSet` under construction: the known itemsets, then the added ones."""

    def __init__(self, source: SupportSource) -> None:
        self._parts, self._index = [source.known], ItemsetIndex(source.known.sets)
        self._count_unknown = source.count_unknown

    def find(self, sets: HashedRows, removals: Array | None = None) -> SideLookup:
        """Find `sets`, or the subsets that `removals` describe."""
        rows = self._index.find_subsets(removals, sets)
        if rows.min(initial=0) >= 0:
            return SideLookup(rows, None)

        missing = np.flatnonzero(rows < 0)
        if removals is None:
            missing_sets = sets.rows.take_rows(missing)
        else:
            missing_sets = copy_subsets(sets.rows, removals[missing])
        distinct_sets, inverse = deduplicate_itemsets(missing_sets)
        unknown = CountedItemsets(distinct_sets, self._count_unknown(distinct_sets))
        rows[missing] = -1 - inverse
        return SideLookup(rows, unknown)

    def get_counts(self, lookup: SideLookup) -> Array:
        """Return the count of each set of `lookup`."""
        if lookup.unknown is None:
            return gather(self._parts[0].counts, lookup.rows)
        counts = gather(self._parts[0].counts, lookup.rows.clip(0))
        missing = np.flatnonzero(lookup.rows < 0)
        counts[missing] = lookup.unknown.counts[-1 - lookup.rows[missing]]
        return counts

    def add(self, lookup: SideLookup) -> Array:
        """Append the unknown sets of `lookup`, and return the row of each of its sets."""
        if lookup.unknown is None:
            return lookup.rows
        rows, row_count = lookup.rows.copy(), sum(len(part.counts) for part in self._parts)
        missing = np.flatnonzero(rows < 0)
        is_used = mask_used(unknown_rows := -1 - rows[missing], len(lookup.unknown.counts))
        rows[missing] = (row_count - 1 + is_used.cumsum())[unknown_rows]
        self._parts.append(lookup.unknown.filter(is_used))
        require_itemset_memory(row_count, sum(len(part.sets.values) for part in self._parts))
        return rows

    def to_itemsets(self) -> CountedItemsets:
        """Concatenate all the sides. A set that was unknown may occur more than once."""
        return CountedItemsets.concat(self._parts)
