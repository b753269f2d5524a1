"""Closed and maximal itemsets, by a depth-first search that visits each closed set at most once.

A *node* is a joined itemset, its *path*, with all its perfect extensions. Its *excluded items* are
the earlier siblings of it and of its ancestors. If one of those is in all its transactions, then
its supersets were found under that item, and the node is dropped, as in LCM and DCI-Closed:

    transaction   node   excluded   kept
    a b c         a                 yes
    a b c         b      a          yes: one transaction has b without a
    b             c      a, b       no: a is in all its transactions

That test is *deferred* to `NodeTable` for items that the counter lacks. A projection on the first
item may lack the items before it. On Dask, each test would be a round. In a taxonomy, a covering
item rules nothing out, since it may be related to an item that is added later.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..checks import UNLIMITED
from ..config import get_config
from ..counting import cost_model
from ..counting.base import Selection, SupportCounter, Workload
from ..counting.bitset import BitsetCounter
from ..counting.itemsets import ItemsetCounter
from ..data.database import TransactionDatabase
from ..kernels.arrays import compute_offsets, gather
from ..kernels.buffer import Extensions
from ..kernels.closure import COVERED_BY_EXCLUDED, UNCOVERED
from ..kernels.ragged import Ragged, Ranges, concatenate_rows
from ..kernels.sorting import argsort_rows
from ..lattice.candidates import Candidates, join
from ..lattice.itemset_index import deduplicate_itemsets
from ..lattice.itemsets import CountedItemsets
from ..lattice.level import Level
from ..lattice.perfect_extensions import Unions
from ..typing import Array
from .frequent import can_reach
from .node_table import NodeTable
from .options import MiningOptions
from .search import Collector, Search
from .stats import MiningStats

_EXCLUDED_BATCHES = 16
_VISITED_SHARE = 0.15
"""The share of the frequent itemsets that a search for maximal ones visits, on accidents."""
_MAX_WIDE_COST_RATIO = 48
_MAX_COUNTED_LENGTH = 2**14
"""Counting an itemset takes 4 kB for each of its items."""


class NodeCollector(Collector):
    """Visits the nodes, each as a class of a level. A subclass says which are results."""

    is_closed: bool

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.is_breadth_first = not search.database.is_local and search.options.min_length <= 1
        self.nodes = NodeTable(search, compares_counts=self.is_closed)

    def make_counter(self, item_ids: Array) -> SupportCounter:
        """Also choose the path length up to which the test of the excluded items is deferred."""
        search, database = self.search, self.search.database
        if search.ancestors or not isinstance(database, TransactionDatabase):
            self.nodes.deferred_length = UNLIMITED
            return super().make_counter(item_ids)
        if _is_wide(database, item_ids):
            merge = search.options.merge_duplicates
            return BitsetCounter.from_database(database, item_ids, merge=merge)
        counter = super().make_counter(item_ids)
        # Maximal sets need exact counts with the excluded items, so fewer rows would be merged.
        self.nodes.deferred_length = int(
            not (self.is_closed and isinstance(counter, BitsetCounter))
        )
        return counter

    def mask_perfect_items(self, shortcuts: bool) -> Array:
        return super().mask_perfect_items(True)

    def get_result_count(self) -> int:
        return self.nodes.node_count

    def get_workload(self, level: Level) -> Workload | None:
        if not len(level):
            return None
        return Workload(self.get_min_count(level.length + 1), self.nodes.max_length + 1, 1)

    def collect(self, level: Level) -> Level:
        """Put the rarest member of each class first, which leaves it the fewest extensions."""
        if level.prefixes.excluded is None:  # Otherwise `make_level` has added the nodes.
            self.add_nodes(level)
        if level.length <= max(self.nodes.deferred_length, 1) or not len(level):
            return level
        order = argsort_rows(level.members, level.class_ids, level.counts)
        return replace(level, items=gather(level.items, order), counts=gather(level.counts, order))

    def join(self, level: Level, counter: SupportCounter) -> Iterator[Candidates]:
        is_node, excluded = np.ones(len(level), bool), None
        if level.length > self.nodes.deferred_length:
            assert isinstance(counter, BitsetCounter)
            covers = counter.find_covers(level, _get_excluded(level))
            # What the class's excluded items cover is in no sibling's result either.
            if not (is_useful := covers != COVERED_BY_EXCLUDED).all():
                level, covers = level.filter(is_useful), covers.compress(is_useful)
            excluded = _list_excluded_items(level, is_node := covers == UNCOVERED)
        if (is_node := self._filter_lengths(level, is_node)).any():
            extensions = join(level).filter_parents(is_node).extensions
            yield Candidates(level, extensions, is_kept=is_node, excluded=excluded)

    def make_level(self, batch: Candidates, found: Extensions, counter: SupportCounter) -> Level:
        """Also add the nodes, and give each class that has members its excluded items."""
        level = batch.to_level(found)
        if batch.excluded is None:
            return level
        assert isinstance(counter, BitsetCounter)
        parents = level.prefixes.parent_rows - batch.first_row
        starts, stops = (gather(bounds, parents) for bounds in batch.excluded[:2])
        level = self.add_tested_nodes(level, Ranges(starts, stops, batch.excluded.values), counter)
        stops = np.where(level.offsets[1:] > level.offsets[:-1], stops, starts)
        excluded = Ranges(starts, stops, batch.excluded.values)
        return level.replace_prefixes(
            excluded=self._filter_excluded(batch, level, excluded, counter)
        )

    def _filter_excluded(
        self, batch: Candidates, level: Level, excluded: Ranges, counter: SupportCounter
    ) -> Ragged:
        """Drop the `excluded` items that are infrequent with their class's prefix.

        Those rule nothing out. If there are few, keeping them costs less than counting them.
        """
        batch_size, offsets = get_config().batch_size, excluded.compute_offsets()
        if offsets[-1] < batch_size // 8:
            return excluded.take_rows(None, offsets)
        rows, mask = level.prefixes.parent_rows, np.zeros(batch.parent_count, bool)
        mask[rows - batch.first_row] = excluded.stops > excluded.starts
        assert batch.excluded is not None
        tests = Candidates(batch.level, batch.excluded, batch.first_row).filter_parents(mask)
        no_items, parts = np.zeros(len(self.search.item_ids), bool), []
        selection = Selection(
            self.get_min_count(level.length), no_items, _EXCLUDED_BATCHES * batch_size
        )
        while tests.parent_count:
            frequent = counter.find_extensions(tests, selection).frequent
            first_row, size = tests.first_row, len(frequent.starts)
            start, stop = rows.searchsorted([first_row, first_row + size])
            parts.append(frequent.take_rows(rows[start:stop] - first_row))
            tests = tests.slice_parents(slice(size, tests.parent_count))
        return Ragged.concat(parts)

    @abstractmethod
    def add_nodes(self, level: Level) -> None:
        """Add the prefixes that may be results, without a test of the excluded items."""

    def add_tested_nodes(self, level: Level, excluded: Ranges, counter: BitsetCounter) -> Level:
        """Add the results among uncovered prefixes, and return the rows that are left to search."""
        self.add_nodes(level)
        return level

    def get_itemsets(self) -> CountedItemsets:
        """Write the results out in item IDs, shortest first. The empty set may be among them."""
        return self.nodes.get_itemsets()

    def _filter_lengths(self, level: Level, mask: Array) -> Array:
        """Narrow `mask` to the rows that can lead to a node of a length that is needed."""
        if (min_length := self.search.options.min_length) > level.length:
            mask &= can_reach(level, min_length)
        if self.nodes.max_length < UNLIMITED:
            fits = level.length + level.prefixes.perfect.lengths <= self.nodes.max_length
            mask &= fits[level.class_ids]
        return mask


class ClosedCollector(NodeCollector):
    """A closed itemset has no superset of the same count. Every node is one."""

    is_closed = True

    def add_nodes(self, level: Level) -> None:
        self.nodes.add(Unions(level.prefixes.items, level.prefixes.perfect, level.prefixes.counts))


class MaximalCollector(NodeCollector):
    """A maximal itemset has no frequent superset.

    If a node is frequent with all the members of its class, its subtree ends there: MAFIA's
    look-ahead. That union is a result, unless it stays frequent with an excluded item.
    """

    is_closed = False

    def get_workload(self, level: Level) -> Workload | None:
        workload = super().get_workload(level)
        return workload and workload._replace(counts_excluded=True, visited_share=_VISITED_SHARE)

    def add_nodes(self, level: Level) -> None:
        self._add_unions(level, level.members.lengths == 0, level.prefixes.counts)

    def add_tested_nodes(self, level: Level, excluded: Ranges, counter: BitsetCounter) -> Level:
        min_count = self.search.options.min_count
        counts, can_grow = counter.count_unions(level, excluded, min_count)
        is_open = counts < min_count
        self._add_unions(level, ~(is_open | can_grow), counts)
        return level.filter(is_open.take(level.class_ids))

    def _add_unions(self, level: Level, mask: Array, counts: Array) -> None:
        """Add each class at which `mask` is true, as its prefix with all its extensions."""
        if len(rows := np.flatnonzero(mask)):
            prefixes = level.prefixes
            suffixes = concatenate_rows(prefixes.perfect.ranges, rows, level.members.ranges, rows)
            self.nodes.add(Unions(prefixes.items.take(rows, axis=0), suffixes, counts[rows]))


def _get_excluded(level: Level) -> Ragged:
    return level.prefixes.excluded or Ragged.make_empty(len(level.prefixes))


def _list_excluded_items(level: Level, is_uncovered: Array) -> Ranges:
    """Give each row the excluded items of its class, and then its earlier siblings.

        class   excluded   members   list        row   its range
        a       x          b, c, d   x b c d     a b   x
                                                 a c   x b
                                                 a d   x b c

    A covered sibling rules out nothing that its cover does not. It is left out if most are covered:
    otherwise the prefilter, which needs consecutive members, saves more.
    """
    excluded, classes = _get_excluded(level), np.arange(len(level.prefixes))
    siblings, positions = level.members, np.arange(len(level))
    if 2 * np.count_nonzero(is_uncovered) < len(level):
        siblings, positions = (
            siblings.filter_values(is_uncovered),
            compute_offsets(is_uncovered)[:-1],
        )
    lists = concatenate_rows(excluded.ranges, classes, siblings.ranges, classes)
    positions += gather(excluded.offsets[1:], level.class_ids)
    return Ranges(gather(lists.offsets, level.class_ids), positions, lists.values)


def _is_wide(database: TransactionDatabase, item_ids: Array) -> bool:
    """Return whether transactions are so few and long that deferred tests would let many pass."""
    mean_length = cost_model.count_entries(database, item_ids) / max(database.row_count, 1)
    if mean_length < max(get_config().wide_transaction_length, database.row_count / 64):
        return False
    pair_count = len(item_ids) ** 2 / 2
    return cost_model.compare_layouts(database, item_ids, pair_count) <= _MAX_WIDE_COST_RATIO


def is_every_transaction_frequent(database: TransactionDatabase, min_count: int) -> bool:
    """Return whether `find_maximal_transactions` applies."""
    weights = database.weights[database.weights > 0]
    if min_count > (weights.min() if len(weights) else 1):
        return False
    return bool(database.rows.lengths.max(initial=0) <= _MAX_COUNTED_LENGTH)


def find_maximal_transactions(
    database: TransactionDatabase, options: MiningOptions
) -> tuple[CountedItemsets, MiningStats]:
    """Count each distinct transaction as an itemset, and keep it if only its copies contain it."""
    sets, rows = deduplicate_itemsets(database.get_sorted_rows())
    weights, lengths, stats = np.zeros(sets.row_count, np.int64), sets.lengths, MiningStats()
    np.add.at(weights, rows, database.get_row_weights())
    mask = (weights > 0) & (options.min_length <= lengths) & (lengths <= options.max_length)
    distinct = CountedItemsets(sets, weights).take_by_length(np.flatnonzero(mask))
    counts = ItemsetCounter(database, distinct.sets.values).count(distinct.sets)
    for length, size in enumerate(np.bincount(distinct.sets.lengths).tolist()):
        stats[length].candidates = stats[length].counted = stats[length].frequent = size
    return distinct.filter(counts == distinct.counts), stats
