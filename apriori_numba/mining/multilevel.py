"""Steps of the methods that hold itemsets of many lengths at once: partition, sampling and DIC."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..config import get_config
from ..counting.base import ScanStats, get_ranks
from ..data.database import TransactionDatabase
from ..kernels.arrays import NO_ITEM
from ..kernels.ragged import Ragged
from ..kernels.sorting import sort_rows
from ..lattice.candidates import Candidates, has_subsets, join, prune
from ..lattice.itemset_index import ItemsetIndex
from ..lattice.itemsets import CountedItemsets
from ..lattice.level import Level
from ..typing import Array
from ..views.progress import Progress
from .frequent import FrequentCollector
from .limits import LimitExceededError
from .lookahead import Levelwise
from .search import Collector, Search, collect_level

type Levels = dict[int, Level]
"""Itemsets by their length, shortest first."""


class LocalResult(NamedTuple):
    """The frequent itemsets of a shard or a sample, from the pairs on, and what was read."""

    itemsets: CountedItemsets | None
    """None if they exceed the miner's limit."""
    scans: ScanStats


class LocalMiner:
    """Mines a shard or a sample at its own `min_count`. It is small enough to send to a worker.

    A low count makes very many itemsets frequent by chance. With `can_retry`, the miner then stops
    at `max_local_itemsets`, and its method tries again at a higher count.
    """

    def __init__(self, search: Search, item_ids: Array, min_count: int, *, can_retry: bool) -> None:
        max_results, local_limit = search.options.max_results, get_config().max_local_itemsets
        self._can_retry = can_retry and local_limit < max_results
        self._options = replace(
            search.options,
            min_count=min_count,
            min_length=2,
            max_results=local_limit if self._can_retry else max_results,
            stops_at_limit=True,
        )
        self._ranks = get_ranks(item_ids, len(search.database.item_counts))

    def mine_itemsets(self, database: TransactionDatabase) -> LocalResult:
        """Find the frequent itemsets of `database`, as positions in `item_ids`."""
        search = Search.from_options(database, self._options, Progress(False, "itemsets"))
        search = replace(search, item_ids=search.item_ids[self._ranks[search.item_ids] != NO_ITEM])
        try:
            Levelwise().run(collector := FrequentCollector(search))
        except LimitExceededError:
            return LocalResult(None, sum_scans(search))
        sets, counts = collector.get_itemsets()
        return LocalResult(CountedItemsets(sort_rows(sets, self._ranks), counts), sum_scans(search))

    def record_result(self, search: Search, result: LocalResult) -> CountedItemsets | None:
        """Add `result` to the stats of `search`. Returns its itemsets, or None for a retry."""
        search.stats[2].add_scans(result.scans)
        if result.itemsets is not None:
            search.progress.update(len(result.itemsets.counts), "local itemsets")
        elif not self._can_retry:
            raise LimitExceededError(search.options.max_results, is_of_method=True)
        return result.itemsets


def sum_scans(search: Search) -> ScanStats:
    """Add up what a nested `search` has read. None of its passes is one of the outer search."""
    return ScanStats(
        words_read=sum(stats.words_read for stats in search.stats.values()),
        bytes_scanned=sum(stats.bytes_scanned for stats in search.stats.values()),
    )


def group_into_levels(itemsets: CountedItemsets) -> Levels:
    """Sort `itemsets` by length, and then lexicographically.

    >>> itemsets = CountedItemsets(Ragged.from_lists([[1, 2], [0, 1, 2], [0, 2]]), np.ones(3, int))
    >>> [level.to_matrix().tolist() for level in group_into_levels(itemsets).values()]
    [[[0, 2], [1, 2]], [[0, 1, 2]]]
    """
    levels = {}
    for rows, matrix in itemsets.sets.iter_by_length():
        order = _get_lexicographic_order(matrix)
        counts = itemsets.counts[rows[order]]
        levels[matrix.shape[1]] = Level.from_matrix(matrix.take(order, axis=0), counts)
    return levels


def _get_lexicographic_order(matrix: Array) -> Array:
    """Return the order of the rows, by 64-bit keys that each pack several columns."""
    bits = max(int(matrix.max()).bit_length(), 1)
    keys = []
    for start in range(0, matrix.shape[1], 63 // bits):
        keys.append(key := np.zeros(len(matrix), np.int64))
        for column in matrix.T[start : start + 63 // bits]:
            key <<= bits
            key |= column
    return np.lexsort(keys[::-1])


def generate_candidates(levels: Levels, previous: Levels, max_length: int) -> Iterator[Candidates]:
    """Join and prune each of `levels`. Skip the candidates whose subsets were all in `previous`."""
    for length, level in levels.items():
        if length >= max_length or not len(joined := join(level)):
            continue
        index = _index_level(level)
        previous_index = _index_level(previous[length]) if length in previous else None
        for batch in joined.split(get_config().batch_size):
            candidates = prune(batch, index) if len(batch) else batch
            if previous_index is not None and len(candidates):
                is_old = has_subsets(candidates.to_matrix(), previous_index, candidates.length)
                candidates = candidates.filter(~is_old)
            if len(candidates):
                yield candidates


def _index_level(level: Level) -> ItemsetIndex:
    return ItemsetIndex(Ragged.from_matrix(level.to_matrix()))


def collect_itemsets(itemsets: CountedItemsets, collector: Collector) -> None:
    """Pass all frequent `itemsets` from the pairs on to `collector`, and check the result limit."""
    limit = collector.search.limit
    for length, level in group_into_levels(itemsets).items():
        limit.completed_length = length - 1
        collect_level(level, collector)
    limit.check(limit.max_length)
