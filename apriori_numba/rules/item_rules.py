"""The search for the k best rules x => y of each item x.

The pairs are counted once, in batches. Each pair {x, y} is offered to the lists of x and of y, and
is dropped unless it exceeds a list's threshold, which is the score of its k-th rule. Only the lists
outlive a batch.

A pair is counted under its rarer item, and the most frequent items go first. So each item meets its
consequents in descending order of count, and its threshold rises early.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, isqrt
from typing import NamedTuple

import numpy as np

from .. import memory
from ..config import get_config
from ..counting.base import SupportCounter, sort_by_count
from ..data.database import Database
from ..kernels.arrays import ITEM_DTYPE, convert, gather
from ..kernels.buffer import Extensions
from ..kernels.ragged import Ragged
from ..kernels.top_lists import ScoredPairs, TopLists, to_ordered_integers
from ..lattice.ancestors import AncestorTable
from ..lattice.candidates import Candidates, join
from ..lattice.itemsets import CountedItemsets
from ..lattice.level import Level
from ..mining.options import MiningOptions
from ..mining.search import Collector, CountStep, Search, collect_items, extend_level
from ..typing import Array
from ..views.progress import Progress
from .measures import ContingencyTables, compute_measure
from .ruleset import RuleSet

_COUNT_SCORES = ("confidence_lower_bound", "confidence")
"""Among the rules of one antecedent, these rise with the count and depend on nothing else."""
ITEM_RULE_SCORES = (*_COUNT_SCORES, "leverage", "fisher_p", "lift", "cosine", "jaccard")
"""The others are symmetric, so one value ranks a pair in the lists of both its items."""
_NO_PAIRS = Level.from_matrix(np.empty((0, 2), ITEM_DTYPE), np.empty(0, np.int64))
_MAX_BATCH_GROWTH = 4
_BYTES_PER_RULE = 52
"""A slot of `TopLists`, and a row of the result."""


class ItemRuleOptions(NamedTuple):
    """The validated options of `find_item_rules`."""

    k: int
    by: str
    min_count: int
    ancestors: AncestorTable | None


def search_item_rules(database: Database, options: ItemRuleOptions, progress: Progress) -> RuleSet:
    """Find the `options.k` best rules of each item, sorted by antecedent and then best first."""
    search = Search.from_options(database, MiningOptions(options.min_count, max_length=2), progress)
    item_ids = np.sort(search.item_ids)[::-1]  # The higher rank wins a tie.
    item_ids = sort_by_count(item_ids, database.item_counts)
    ancestors = options.ancestors and options.ancestors.select_items(item_ids)
    collector = ItemRuleCollector(replace(search, item_ids=item_ids, ancestors=ancestors), options)
    if len(item_ids) > 1:
        step, counter = CountStep(collector, shortcuts=False), collector.make_counter(item_ids)
        for _ in extend_level(collect_items(step)[0], counter, step, get_config().pass_size):
            pass  # The collector has taken what it needs from this batch of pairs.
    return collector.to_ruleset()


class ItemRuleCollector(Collector):
    """Keeps a list for each antecedent, of consequents as columns and counts as values."""

    is_breadth_first = False

    def __init__(self, search: Search, options: ItemRuleOptions) -> None:
        super().__init__(search)
        self._by, self._item_counts = options.by, search.database.item_counts[search.item_ids]
        item_count = len(search.item_ids)
        capacity = max(min(options.k, item_count - 1), 1)
        subject = f"{capacity:,} rules for each of {item_count:,} items"
        memory.require_bytes(_BYTES_PER_RULE * capacity * item_count, subject)
        self._lists, self._pair_count = TopLists.allocate(item_count, capacity), 0

    def join(self, level: Level, counter: SupportCounter) -> Iterator[Candidates]:
        """Yield the last parents first, in batches that adapt to the number of pairs that occur."""
        config, pairs, stop = get_config(), join(level), len(level)
        batch_size = config.batch_size if self.search.database.is_local else config.pass_size
        parent_count = isqrt(2 * batch_size)  # The last parents have this many candidates.
        while stop:
            start, self._pair_count = max(stop - parent_count, 0), 0
            yield pairs.slice_parents(slice(start, stop))
            growth = min(batch_size / max(self._pair_count, 1), _MAX_BATCH_GROWTH)
            stop, parent_count = start, ceil(parent_count * growth)

    def make_level(self, batch: Candidates, found: Extensions, counter: SupportCounter) -> Level:
        """Insert the pairs straight from the counter's buffer, unless they need a level."""
        if self._by not in _COUNT_SCORES or self.search.ancestors:
            return super().make_level(batch, found, counter)
        rows = batch.level.items[batch.rows]
        self._insert_pairs(ScoredPairs(rows, *found.frequent, found.counts, found.counts))
        return _NO_PAIRS

    def collect(self, level: Level) -> Level:
        if level.length == 1 or not len(level):
            return level
        rows, scores = level.prefixes.items.ravel(), self._compute_scores(level)
        self._insert_pairs(ScoredPairs(rows, *level.members.ranges, level.counts, scores))
        return _NO_PAIRS

    def get_result_count(self) -> int:
        return self._lists.count_entries()

    def _insert_pairs(self, pairs: ScoredPairs) -> None:
        self._lists.insert(pairs)
        self._pair_count += int((pairs.stops - pairs.starts).sum())

    def _compute_scores(self, pairs: Level) -> Array:
        """Compute integers that order the rules of one antecedent. Higher is better."""
        if self._by in _COUNT_SCORES:
            return pairs.counts
        a, b = pairs.get_prefix_counts(), gather(self._item_counts, pairs.items)
        n = self.search.database.transaction_count
        tables = ContingencyTables.from_counts(pairs.counts, a, b, n)
        if self._by == "fisher_p":
            return to_ordered_integers(-compute_measure("log_fisher_p", tables))
        return to_ordered_integers(compute_measure(self._by, tables))

    def to_ruleset(self) -> RuleSet:
        """Return the rules. Row r of their sides is the item of rank r."""
        database, item_ids = self.search.database, self.search.item_ids
        ranks = item_ids.argsort()
        consequents, counts = (entries.take_rows(ranks) for entries in self._lists.get_entries())
        return RuleSet(
            CountedItemsets(Ragged.from_matrix(item_ids[:, None]), self._item_counts),
            gather(ranks, consequents.get_row_indices()),
            convert(consequents.values, np.int64),
            counts.values,
            database.transaction_count,
        )
