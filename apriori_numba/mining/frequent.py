"""All frequent itemsets, and the generators among them."""

from collections.abc import Iterator

import numpy as np

from ..counting.base import SupportCounter
from ..counting.itemsets import ItemsetCounter
from ..kernels.arrays import gather
from ..kernels.hashing import copy_subsets
from ..kernels.ragged import Ragged
from ..kernels.sorting import sort_rows
from ..lattice.candidates import Candidates, join
from ..lattice.itemset_index import list_item_removals
from ..lattice.itemsets import CountedItemsets
from ..lattice.level import Level
from ..lattice.perfect_extensions import LevelSizes, count_itemsets, materialize_itemsets
from ..lattice.subsets import SubsetFinder
from ..typing import Array
from .search import Collector, Search

MAX_BREADTH_FIRST_MIN_LENGTH = 3
"""Up to this `min_length` almost nothing can be skipped, as all frequent pairs are needed."""


class FrequentCollector(Collector):
    """Keeps the levels as they are, and writes their itemsets out at the end.

    Whole levels are the result, so they take no memory of their own. With a high `min_length` they
    are not, and the search is depth-first.
    """

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.is_breadth_first = search.options.min_length <= MAX_BREADTH_FIRST_MIN_LENGTH
        self._parts: list[LevelSizes] = []
        if search.options.min_length <= 0:
            search.limit.add(0, [1])

    def collect(self, level: Level) -> Level:
        options = self.search.options
        part = count_itemsets(level, range(options.min_length, options.max_length + 1))
        sizes = part.sizes.sum(axis=0).tolist()
        for length, size in enumerate(sizes, part.min_length):
            if length > level.length:
                self.search.stats[length].add_implied(int(size))
        self.search.limit.add(part.min_length, sizes)
        if any(sizes):
            self._parts.append(part)
        return level

    def join(self, level: Level, counter: SupportCounter) -> Iterator[Candidates]:
        candidates = join(level)
        if not self.is_breadth_first:
            candidates = candidates.filter_parents(can_reach(level, self.search.options.min_length))
        if len(candidates):
            yield candidates

    def get_itemsets(self) -> CountedItemsets:
        """Write the results out in item IDs, shortest first."""
        itemsets = materialize_itemsets(self._parts, self.search.item_ids)
        if self.search.options.min_length > 0:
            return itemsets
        counts = np.array([self.search.database.transaction_count])
        return CountedItemsets.concat([CountedItemsets(Ragged.make_empty(1), counts), itemsets])


class GeneratorCollector(FrequentCollector):
    """A generator has no subset of the same count. Its subsets are generators, so only those join.

    Breadth-first, a row's subsets are found in the previous level. A search for long generators
    skips most of the short ones, and counts the subsets of its results on the data.
    """

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self._finder = SubsetFinder()
        self._subset_counter = ItemsetCounter(search.database, search.item_ids)

    def mask_perfect_items(self, shortcuts: bool) -> Array:
        return super().mask_perfect_items(False)

    def collect(self, level: Level) -> Level:
        mask, search = level.counts < level.get_prefix_counts(), self.search
        if self.is_breadth_first:
            subset_rows, min_counts = self._finder.find(level)
            mask &= min_counts > level.counts
            self._finder.keep_rows(subset_rows, mask)
        elif level.length >= search.options.min_length and len(level):
            sets = sort_rows(Ragged.from_matrix(level.to_matrix()), search.item_ids)
            mask &= needs_each_item(self._subset_counter, CountedItemsets(sets, level.counts), sets)
        return super().collect(level.filter(mask))

    def join(self, level: Level, counter: SupportCounter) -> Iterator[Candidates]:
        if self.is_breadth_first:
            self._finder.finish_level(level)
        return super().join(level, counter)


def can_reach(level: Level, length: int) -> Array:
    """Mask the rows that reach `length` with their perfect extensions and their later siblings."""
    sizes = level.offsets[1:] + level.prefixes.perfect.lengths + (level.length - 1)
    return gather(sizes, level.class_ids) - np.arange(len(level)) >= length


def needs_each_item(counter: ItemsetCounter, itemsets: CountedItemsets, items: Ragged) -> Array:
    """Mask the `itemsets` whose count rises when any one of their row of `items` is removed."""
    removals = list_item_removals(items)
    counts = counter.count(copy_subsets(itemsets.sets, removals))
    is_redundant = counts == itemsets.counts[removals[:, 0]]
    return np.bincount(removals[is_redundant, 0], minlength=len(itemsets.counts)) == 0
