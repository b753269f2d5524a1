"""Dynamic itemset counting, of Brin, Motwani, Ullman and Tsur (1997).

The data is read in a cycle of blocks. A candidate starts at any block boundary, once all its
subsets are *promising*, and ends at the same boundary one cycle later. "Parallel Apriori algorithm
for frequent pattern mining" summarizes it in its introduction, under "Dynamic itemset counting".
"""

from dataclasses import dataclass
from itertools import cycle
from typing import ClassVar

import numpy as np

from .. import checks
from ..counting.base import concat_requests, make_request
from ..counting.distributed import PackedPartition
from ..data.database import TransactionDatabase
from ..kernels.arrays import append_column
from ..kernels.ragged import Ragged
from ..lattice.candidates import Candidates, join
from ..lattice.itemsets import CountedItemsets
from ..typing import Array
from .limits import LimitExceededError
from .multilevel import Levels, collect_itemsets, generate_candidates, group_into_levels
from .search import Collector, CountStep, Search, collect_items

MAX_COUNTERS = 100_000_000
"""Active candidates cannot be batched: each keeps its counter for a whole cycle."""
_MIN_PROMISING_COUNT = 4
"""A lower count is too little evidence, unless it is `min_count` itself."""


@dataclass(frozen=True)
class DIC:
    """Read the baskets in a cycle of blocks, and start candidates at every block boundary.

    A candidate starts once all its subsets have the minimum support in the blocks read so far,
    long before their own counts are final. It is finished after one whole cycle.

    Parameters
    ----------
    blocks : int, default 10
        The number of blocks. With one block, there is a pass for each length.

    Examples
    --------
    >>> import apriori_numba as an
    >>> len(an.mine([["a", "b"], ["a"]], min_count=1, method=an.methods.DIC(blocks=2)))
    3
    """

    blocks: int = 10
    supports_constraints: ClassVar[bool] = False
    supports_dask: ClassVar[bool] = False

    def __post_init__(self) -> None:
        checks.check_integer("blocks", self.blocks)

    def run(self, collector: Collector) -> None:
        search = collector.search
        items, _ = collect_items(CountStep(collector, shortcuts=False))
        if search.options.max_length >= 2 and len(pairs := join(items)):
            collect_itemsets(DynamicCounting(search, int(self.blocks)).run(pairs), collector)


class _Cohort:
    """Candidates of one length that started at the same block."""

    def __init__(self, candidates: Candidates, block_count: int) -> None:
        self.length, self.request = candidates.length, make_request(candidates)
        self.remaining_blocks, self.transaction_count = block_count, 0
        self.counts = np.zeros(len(candidates), np.int64)
        self.is_promising = np.zeros(len(candidates), bool)
        """Whether each had the minimum support at any block boundary so far."""

    def add_block(self, counts: Array, transaction_count: int, search: Search) -> None:
        """Add the `counts` in one block, and mark the candidates that have become promising."""
        self.counts += counts
        self.remaining_blocks -= 1
        self.transaction_count += transaction_count
        min_count = search.options.min_count
        expected = min_count * self.transaction_count // search.database.transaction_count
        self.is_promising |= self.counts >= max(expected, min(min_count, _MIN_PROMISING_COUNT))

    def get_itemsets(self, mask: Array) -> CountedItemsets:
        """Write out the candidates at which `mask` is true."""
        request, indices = self.request, np.flatnonzero(mask)
        parents = request.offsets.searchsorted(indices, "right") - 1
        items = request.items[request.starts[parents] + indices - request.offsets[parents]]
        matrix = append_column(request.parent_items.reshape(-1, self.length - 1), parents, items)
        return CountedItemsets(Ragged.from_matrix(matrix), self.counts[indices])


class DynamicCounting:
    """The state of one run: the blocks, the active candidates, and the finished ones."""

    def __init__(self, search: Search, block_count: int) -> None:
        assert isinstance(search.database, TransactionDatabase)
        self._search, merge = search, search.options.merge_duplicates
        with search.measure(2):
            self._blocks = [
                (PackedPartition(block, search.item_ids, merge=merge), block.transaction_count)
                for block in search.database.split(block_count)
            ]
        self._active: list[_Cohort] = []
        self._frequent: list[CountedItemsets] = []
        self._finished_promising: list[CountedItemsets] = []
        self._promising: Levels = {}

    def run(self, pairs: Candidates) -> CountedItemsets:
        """Cycle through the blocks until no candidate is active. Returns the frequent itemsets."""
        self._start_candidates(pairs)
        for index, (block, transaction_count) in cycle(enumerate(self._blocks)):
            if not self._active:
                break
            if index == 0:
                self._search.stats[min(cohort.length for cohort in self._active)].passes += 1
            for length in {cohort.length for cohort in self._active}:
                self._count_block(length, block, transaction_count)
            self._finish_candidates()
            self._start_supersets()
        return CountedItemsets.concat(self._frequent)

    def _start_candidates(self, candidates: Candidates) -> None:
        """Give each of `candidates` a counter, from the next block on."""
        if len(candidates) + sum(len(cohort.counts) for cohort in self._active) > MAX_COUNTERS:
            raise LimitExceededError(MAX_COUNTERS, is_of_method=True, is_adjustable=False)
        self._active.append(_Cohort(candidates, len(self._blocks)))
        stats = self._search.stats[candidates.length]
        stats.candidates += len(candidates)
        stats.counted += len(candidates)

    def _count_block(self, length: int, block: PackedPartition, transaction_count: int) -> None:
        """Count the active candidates of `length` on one more block, in one request."""
        search, cohorts = self._search, [each for each in self._active if each.length == length]
        search.progress.update(search.limit.total, f"length {length}")
        with search.measure(length) as stats:
            request = concat_requests([cohort.request for cohort in cohorts])
            found = block.count(request, np.dtype(np.int64))
            found.scans.passes = 0  # A pass is a cycle through all the blocks.
            stats.add_scans(found.scans)
            stops = np.cumsum([len(cohort.counts) for cohort in cohorts])
            for cohort, counts in zip(cohorts, np.split(found.counts, stops[:-1]), strict=True):
                cohort.add_block(counts, transaction_count, search)

    def _finish_candidates(self) -> None:
        """Stop counting the candidates that have been through every block."""
        min_count = self._search.options.min_count
        for cohort in self._active:
            if not cohort.remaining_blocks:
                self._frequent.append(cohort.get_itemsets(cohort.counts >= min_count))
                self._finished_promising.append(cohort.get_itemsets(cohort.is_promising))
        self._active = [cohort for cohort in self._active if cohort.remaining_blocks]

    def _start_supersets(self) -> None:
        """Start the candidates whose last subset has become promising in this block."""
        search, previous = self._search, self._promising
        active = [cohort.get_itemsets(cohort.is_promising) for cohort in self._active]
        promising = CountedItemsets.concat(self._finished_promising + active)
        search.limit.check_candidates(len(promising.counts))
        sizes = np.bincount(lengths := promising.sets.lengths)
        has_grown = sizes > [len(previous.get(length, ())) for length in range(len(sizes))]
        grown = group_into_levels(promising.filter(has_grown[lengths]))
        for candidates in generate_candidates(grown, previous, search.options.max_length):
            self._start_candidates(candidates)
        self._promising = previous | grown
