"""The k most frequent itemsets, by a rising threshold and geometric restarts.

Two things raise the threshold of a search. The k-th highest count so far is a safe bound, but it
is known only for `kind="all"`, and only once the search has reached `min_length`. The *row budget*
bounds the work in every other case: the threshold rises until no more rows than that exceed it.

Either way, the search is complete from its last threshold up. If that leaves fewer than k results,
it is restarted with a lower count and a larger budget.
"""

from dataclasses import replace
from math import isqrt, log
from typing import NamedTuple

import numpy as np

from ..config import get_config, override_config
from ..counting.base import get_ranks
from ..data.database import Database, TransactionDatabase
from ..kernels.arrays import append_column, gather
from ..kernels.ragged import Ragged, Ranges
from ..lattice.itemsets import CountedItemsets, require_itemset_memory
from ..lattice.level import Level
from ..lattice.perfect_extensions import LevelSizes, count_itemsets, tabulate_combinations
from ..memory import require_bytes
from ..typing import Array
from ..views.progress import Progress
from .closed_maximal import ClosedCollector
from .constraints import find_itemsets, remove_required_items, restore_required_items
from .frequent import FrequentCollector, GeneratorCollector
from .limits import LimitExceededError
from .options import MiningOptions
from .restart import Attempt, search_with_restarts
from .search import Collector, Method, Search
from .stats import MiningStats
from .ties import find_cutoff, list_first_combinations, select_top

_NO_RESULT_LIMIT = 2**62
"""`max_results` applies to what is returned. What a search holds is bounded by its threshold."""
_BYTES_PER_TIED_ITEM = 64
"""The peak memory of `list_first_combinations`, for each item of its rows."""
_DEPTH_FIRST_BATCH_FACTOR = 16
"""The rarest items come first, so small batches would descend before the threshold has risen."""
_ROW_GROWTH, _BUDGET_GROWTH = 4, 6
"""A restart aims at this many times the rows of the last search, and allows this many times."""
_MIN_EXTRAPOLATED_ROWS = 1000
_MAX_DIVISOR = 2
_GAP_DIVISOR = 8
_MIN_RESULT_GROWTH = 1.1
"""Less growth indicates a gap between the counts of two lengths, which `_GAP_DIVISOR` crosses."""
_ITEM_TO_PAIR_RATIO = 16
"""How many times more frequent an item of sparse data is than its pairs among the results."""


def find_top_itemsets(
    database: Database, options: MiningOptions, method: Method, progress: Progress
) -> tuple[CountedItemsets, MiningStats]:
    """Find the `options.top_k` best itemsets, shortest first."""
    assert options.top_k is not None
    k, stats = options.top_k, MiningStats()
    if k > options.max_results:  # Either every itemset that occurs fits, or the result does not.
        try:
            return find_itemsets(database, replace(options, stops_at_limit=True), method, progress)
        except LimitExceededError as error:
            raise replace(error, max_length=None) from None
    conditional, inner = remove_required_items(database, options)
    if not conditional.transaction_count or inner.max_length < 0:
        return CountedItemsets.concat([]), stats
    unit, min_weight = _get_count_scale(conditional)
    row_budget, previous_size, previous_row_count = _choose_row_budget(k), 0, 0

    def search(start_count: int) -> Attempt[CountedItemsets]:  # Counts are in multiples of `unit`.
        nonlocal row_budget, previous_size, previous_row_count
        attempt = replace(inner, min_count=start_count * unit, max_results=_NO_RESULT_LIMIT)
        collector = _COLLECTORS[options.kind](
            Search.from_options(conditional, attempt, progress), row_budget
        )
        batch_factor = 1 if collector.is_breadth_first else _DEPTH_FIRST_BATCH_FACTOR
        with override_config(batch_size=get_config().batch_size * batch_factor):
            method.run(collector)
        stats.add(collector.search.stats)
        min_count, itemsets = collector.get_min_count(0), collector.get_itemsets()
        itemsets = itemsets.filter(itemsets.counts >= min_count)
        itemsets = select_top(restore_required_items(database, options, itemsets), k)
        size, searched_count = len(itemsets.counts), min_count // unit
        row_count, divisor = collector.extrapolate_rows()
        if searched_count == start_count and size < _MIN_RESULT_GROWTH * previous_size:
            divisor = _GAP_DIVISOR
        elif row_count < _ROW_GROWTH**0.5 * previous_row_count:  # The extrapolation fell short.
            divisor = _MAX_DIVISOR
        row_budget = max(row_budget, _BUDGET_GROWTH * row_count)
        previous_size, previous_row_count = size, row_count
        return Attempt(itemsets, searched_count, searched_count if size == k else 0, divisor)

    initial_count = _estimate_min_count(conditional, k, inner.min_length) // unit
    return search_with_restarts(search, initial_count, min_weight // unit), stats


def _choose_row_budget(k: int) -> int:
    """Allow for rows that are no results, and for those that cost less than a restart."""
    return 2 * k + 1000


def _get_count_scale(database: Database) -> tuple[int, int]:
    """Return a divisor of every count, and the lowest count that can occur.

    With these, multiplying all weights by a constant does not change the searches.
    """
    if not isinstance(database, TransactionDatabase) or not len(database.weights):
        return 1, 1
    weights = database.weights[database.weights > 0]
    return int(np.gcd.reduce(weights)), int(weights.min())


def _estimate_min_count(database: Database, k: int, min_length: int) -> int:
    """Estimate the k-th count from the item counts. An error costs time, and changes no result."""
    counts, total = np.sort(database.item_counts)[::-1], database.transaction_count
    if not len(counts):
        return 1
    kth_item_count = counts[k - 1] if k <= len(counts) else 0
    # In sparse data most results are pairs, of which isqrt(2 * k) items have k.
    sparse_count = counts[min(isqrt(2 * k), len(counts) // 4)] // _ITEM_TO_PAIR_RATIO
    # In dense data they are the subsets of a few items, here taken to be independent.
    length = max(min_length, 1)
    dense_count = total * np.prod(counts[: length + int(log(k, length + 1))] / total)
    return max(int(kth_item_count), int(sparse_count), int(dense_count))


class KthCount:
    """The k-th highest of the counts that have been added, or 0 while they are fewer than `k`.

    >>> kth = KthCount(4)
    >>> kth.add(np.array([9, 4, 7]), np.array([1.0, 2.0, 3.0]))
    >>> kth.value
    7
    """

    def __init__(self, k: int) -> None:
        self._k, self.value = k, 0
        self._counts: Array = np.empty(0, np.int64)
        self._sizes: Array = np.empty(0)

    def add(self, counts: Array, sizes: Array | None = None) -> None:
        """Add each of `counts` as many times as its entry of `sizes`, by default once."""
        if not len(counts):
            return
        counts, sizes = _sum_by_count(counts, sizes)
        counts, sizes = _sum_by_count(
            np.append(self._counts, counts), np.append(self._sizes, sizes)
        )
        index = len(counts) - 1 - int(sizes[::-1].cumsum().searchsorted(self._k))
        if index >= 0:
            self.value, counts, sizes = int(counts[index]), counts[index:], sizes[index:]
        self._counts, self._sizes = counts, sizes

    def get_histogram(self) -> tuple[Array, Array]:
        """Return the distinct counts from `value` up, and how many times each was added."""
        return self._counts, self._sizes


def _sum_by_count(counts: Array, sizes: Array | None) -> tuple[Array, Array]:
    """Return the distinct `counts` in rising order, and the sum of `sizes` for each."""
    if counts.max(initial=0) < 16 * len(counts):
        sums = np.bincount(counts, sizes)
        return (distinct := np.flatnonzero(sums > 0)), sums[distinct]
    distinct, indices = np.unique(counts, return_inverse=True)
    return distinct, np.bincount(indices, sizes)


class BudgetCollector(Collector):
    """Raises the threshold so that fewer than `row_budget` rows exceed it."""

    def __init__(self, search: Search, row_budget: int) -> None:
        super().__init__(search)
        self._last_row = KthCount(row_budget)

    def get_min_count(self, length: int) -> int:
        return max(self.search.options.min_count, self._last_row.value)

    def extrapolate_rows(self) -> tuple[int, float]:
        """Return the rows at the threshold, and the divisor of it that multiplies them by four.

        That is taken to be the ratio by which the counts fell over the last three quarters.
        """
        counts, sizes = self._last_row.get_histogram()
        totals = sizes[::-1].cumsum()
        if (row_count := int(sizes.sum())) < _MIN_EXTRAPOLATED_ROWS:
            return row_count, _MAX_DIVISOR
        quartile = counts[::-1][totals.searchsorted(row_count / _ROW_GROWTH)]
        return row_count, min(float(quartile / counts[0]), _MAX_DIVISOR)

    def apply_budget(self, level: Level) -> Level:
        """Charge the rows of `level` to the budget, and return those that meet the threshold."""
        if level.length >= min(self.search.options.min_length, 2):
            self._last_row.add(level.counts)
        return level.filter(level.counts >= self.get_min_count(level.length))


class TopClosedCollector(BudgetCollector, ClosedCollector):
    """Closed itemsets. A node below the last threshold may lack items, and is no result."""

    def collect(self, level: Level) -> Level:
        return super().collect(self.apply_budget(level))


class TopGeneratorCollector(BudgetCollector, GeneratorCollector):
    """Generators. The subsets of a row have higher counts, so the budget has kept them."""

    def collect(self, level: Level) -> Level:
        return super().collect(self.apply_budget(level))


class TopFrequentCollector(BudgetCollector, FrequentCollector):
    """Weights each row by the itemsets that it stands for, and writes out only the k best."""

    def __init__(self, search: Search, row_budget: int) -> None:
        super().__init__(search, row_budget)
        options = search.options
        assert options.top_k is not None
        self._k = options.top_k - (options.min_length <= 0)  # The empty set always comes first.
        self._lengths = range(max(options.min_length, 1), options.max_length + 1)
        self._levels: list[Level] = []
        self._kth, self._kth_short = KthCount(options.top_k), KthCount(options.top_k)
        self._short_length = self._result_count = 0

    def get_min_count(self, length: int) -> int:
        """An itemset that is longer than k others must have a higher count than they have."""
        beats_shorter = self._kth_short.value + (length > self._short_length)
        return max(super().get_min_count(length), self._kth.value, beats_shorter)

    def get_result_count(self) -> int:
        return min(self._result_count, self._k)

    def collect(self, level: Level) -> Level:
        rows = _list_rows(level)
        table = tabulate_combinations(
            level.length, int(rows.optional_counts.max(initial=0)), self._lengths
        )
        if table.size and len(rows.counts):
            sizes = table.sum(axis=1).take(rows.optional_counts)
            self._kth.add(rows.counts, sizes)
            self._kth_short.add(rows.counts, table[:, 0].take(rows.optional_counts))
            self._short_length = max(self._short_length, level.length, self._lengths.start)
            self._result_count += int(sizes.sum())
        level = self.apply_budget(level)
        if table.size:
            self._levels.append(level)
        return level.filter(level.counts >= self.get_min_count(level.length + 1))

    def get_itemsets(self) -> CountedItemsets:
        """Write out what exceeds the last threshold, and as many of its ties as make up k."""
        min_count = self.get_min_count(0)
        above = [_filter_counts(level, np.greater, min_count) for level in self._levels]
        tied = [_filter_counts(level, np.equal, min_count) for level in self._levels]
        self._parts = _count_levels(above, self._lengths)
        if (remaining := self._k - sum(int(part.sizes.sum()) for part in self._parts)) > 0:
            self._parts += self._select_ties(tied, min_count, remaining)
        return super().get_itemsets()

    def _select_ties(self, tied: list[Level], count: int, limit: int) -> list[LevelSizes]:
        """Take the shortest itemsets of `tied`, and those of the last length by label."""
        parts, item_ids = _count_levels(tied, self._lengths), self.search.item_ids
        sizes = np.zeros(max((part.min_length + part.sizes.shape[1] for part in parts), default=0))
        for part in parts:
            sizes[part.min_length :][: part.sizes.shape[1]] += part.sizes.sum(axis=0)
        if sizes.sum() <= limit:
            return parts
        length, limit = find_cutoff(sizes, limit)
        require_itemset_memory(limit, limit * length)
        chosen = list_first_combinations(*_expand_rows(tied, length, item_ids), length, limit)
        ranks = get_ranks(item_ids, len(self.search.database.item_counts))
        last = Level.from_matrix(ranks.take(chosen), np.full(limit, count))
        shorter = _count_levels(tied, range(self._lengths.start, length))
        return [*shorter, count_itemsets(last, self._lengths)]


class _Rows(NamedTuple):
    """The rows of a level, followed by each prefix with each of its own perfect extensions."""

    class_ids: Array
    items: Array
    counts: Array
    optional_counts: Array
    """How many perfect extensions of its class, from the first on, may be added to each row."""


def _list_rows(level: Level) -> _Rows:
    prefixes, perfect = level.prefixes, level.prefixes.perfect
    rows = _Rows(
        level.class_ids, level.items, level.counts, gather(perfect.lengths, level.class_ids)
    )
    if not prefixes.count_own_perfect():
        return rows
    starts = perfect.offsets[:-1] + prefixes.inherited_counts
    own = Ranges(starts, perfect.offsets[1:], perfect.values).take_rows()
    class_ids = own.get_row_indices()
    positions = gather(prefixes.inherited_counts - own.offsets[:-1], class_ids)
    positions += np.arange(len(class_ids))
    extended = (class_ids, own.values, gather(prefixes.counts, class_ids), positions)
    return _Rows(*map(np.concatenate, zip(rows, extended, strict=True)))


def _expand_rows(levels: list[Level], length: int, item_ids: Array) -> tuple[Ragged, Ragged]:
    """Write out the required and the optional `item_ids` of the rows that reach `length`."""
    required, optional = list[Ragged](), list[Ranges]()
    for level in levels:
        rows, perfect = _list_rows(level), level.prefixes.perfect
        mask = (level.length <= length) & (level.length + rows.optional_counts >= length)
        class_ids, items, _, optional_counts = (column[mask] for column in rows)
        paths, starts = (
            append_column(level.prefixes.items, class_ids, items),
            perfect.offsets[class_ids],
        )
        required.append(Ragged.from_matrix(item_ids[paths]))
        optional.append(Ranges(starts, starts + optional_counts, gather(item_ids, perfect.values)))
    item_count = sum(len(part.values) for part in required)
    item_count += sum(int(part.lengths.sum()) for part in optional)
    require_bytes(_BYTES_PER_TIED_ITEM * item_count, "The itemsets that tie at the last count")
    return Ragged.concat(required), Ragged.concat([part.take_rows() for part in optional])


def _filter_counts(level: Level, compare: np.ufunc, count: int) -> Level:
    """Keep the itemsets for which `compare(their count, count)` is true."""
    prefixes = level.prefixes
    inherited_counts = np.where(  # An inherited perfect extension adds no itemset to its prefix.
        compare(prefixes.counts, count), prefixes.inherited_counts, prefixes.perfect.lengths
    )
    level = level.filter(compare(level.counts, count))
    return level.replace_prefixes(inherited_counts=inherited_counts)


def _count_levels(levels: list[Level], lengths: range) -> list[LevelSizes]:
    """Count the itemsets of these `lengths`, and omit the `levels` that have none."""
    return [part for level in levels if (part := count_itemsets(level, lengths)).sizes.any()]


_COLLECTORS: dict[str, type[TopFrequentCollector | TopClosedCollector | TopGeneratorCollector]] = {
    "all": TopFrequentCollector,
    "closed": TopClosedCollector,
    "generators": TopGeneratorCollector,
}
