"""The level-wise method, and the parallel Apriori that adds a cache of supersets to it."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import ClassVar

import numpy as np

from ..config import get_config
from ..counting.base import Selection, SupportCounter, concat_requests, make_request
from ..counting.horizontal import make_local_counter
from ..data.database import TransactionDatabase
from ..kernels.buffer import Extensions
from ..lattice.candidates import Candidates, join, prune
from ..lattice.level import Level
from ..lattice.superset_cache import MISS, SupersetCache
from ..typing import Array
from .search import Collector, CountStep, index_itemsets, run_search

_DEVIATIONS = 3.5
"""How far below its expected count in the sample an itemset is still taken to be frequent."""
_MIN_PERFECT_EVIDENCE = 1000
"""An item that is in all of this many sampled transactions of its parent is taken to be perfect."""
_MAX_COST_IN_PASSES = 10
"""A pass is not worth saving if the counting in it costs more than this many empty passes."""
_SMALL_SAMPLE_DIVISOR = 32
_MIN_SAMPLE_ROWS = 1024


@dataclass(frozen=True)
class Levelwise:
    """One pass for each length: the master joins and prunes, the workers count, and all wait.

    Parameters
    ----------
    shortcuts : bool, default True
        Use perfect extensions, and prune only where that is cheaper than counting.

    Examples
    --------
    >>> import apriori_numba as an
    >>> len(an.mine([["a", "b"], ["a"]], min_count=1, method=an.methods.Levelwise(shortcuts=False)))
    3
    """

    shortcuts: bool = True
    supports_constraints: ClassVar[bool] = True
    supports_dask: ClassVar[bool] = True

    def run(self, collector: Collector) -> None:
        run_search(CountStep(collector, shortcuts=self.shortcuts))


@dataclass(frozen=True)
class Lookahead:
    """Look each candidate up in the superset cache, and count only the misses.

    In the same pass, while each tile of the data is loaded, the longer candidates that a sample
    predicts are counted and stored. A wrong prediction costs time, and never changes the result.

    Parameters
    ----------
    shortcuts : bool, default True
        Use perfect extensions, and prune only where that is cheaper than counting.
    always : bool, default False
        Count ahead at every size, as the paper does. By default that is done only where another
        pass would cost more: on Dask, and on a bit matrix that exceeds the processor's cache.

    Examples
    --------
    >>> import apriori_numba as an
    >>> flowers = an.Transactions.from_table(an.datasets.iris())
    >>> itemsets = an.mine(flowers, min_count=5, method=an.methods.Lookahead(always=True))
    >>> int(itemsets.stats["passes"].sum())
    1
    """

    shortcuts: bool = True
    always: bool = False
    supports_constraints: ClassVar[bool] = True
    supports_dask: ClassVar[bool] = True

    def run(self, collector: Collector) -> None:
        run_search(LookaheadStep(collector, shortcuts=self.shortcuts, always=self.always))


class CachingStep(CountStep):
    """Counts through a superset cache. A subclass predicts what is counted ahead."""

    def __init__(self, collector: Collector, *, shortcuts: bool) -> None:
        super().__init__(collector, shortcuts=shortcuts)
        self.cache = SupersetCache()

    @abstractmethod
    def should_predict(self, candidates: Candidates, counter: SupportCounter) -> bool:
        """Return whether to count ahead in the pass of `candidates`."""

    @abstractmethod
    def predict_supersets(
        self, candidates: Candidates, cached_counts: Array, counter: SupportCounter
    ) -> list[Candidates]:
        """Predict longer candidates that are not in the cache. No batch may be empty."""

    def should_project(self, level: Level) -> bool:
        return not self.cache.has_length(level.length + 1)

    def find_extensions(
        self, candidates: Candidates, counter: SupportCounter, selection: Selection
    ) -> Extensions:
        """Look up, count the misses together with predicted supersets, and store those.

        These are the steps 5a to 5d of the parallel algorithm.
        """
        predicts = len(candidates) > 0 and self.should_predict(candidates, counter)
        if not (predicts or self.cache.has_length(candidates.length)):
            return super().find_extensions(candidates, counter, selection)
        batch = next(candidates.split(get_config().pass_size))
        counts, stats = self.cache.look_up(batch), self.search.stats
        miss_count = int(np.count_nonzero(is_miss := counts == MISS))
        stats[batch.length].cached += len(batch) - miss_count
        stats[batch.length].counted += miss_count
        if miss_count:
            supersets = self.predict_supersets(batch, counts, counter) if predicts else []
            batches = [batch if miss_count == len(batch) else batch.filter(is_miss), *supersets]
            new_counts = counter.count(concat_requests([*map(make_request, batches)]))
            counts[is_miss], *ahead = np.split(new_counts, np.cumsum([*map(len, batches)])[:-1])
            for superset_batch, superset_counts in zip(supersets, ahead, strict=True):
                self.cache.store(superset_batch, superset_counts)
                stats[superset_batch.length].counted_ahead += len(superset_batch)
        return batch.select_frequent(counts, selection.min_count, selection.may_be_perfect)


class LookaheadStep(CachingStep):
    """Runs the search ahead on a sample, while that costs less than the passes that it saves."""

    def __init__(self, collector: Collector, *, shortcuts: bool, always: bool) -> None:
        super().__init__(collector, shortcuts=shortcuts)
        self._always = always

    @cached_property
    def _sample(self) -> TransactionDatabase:
        database = self.search.database
        if not self._always:
            return database.sample()
        # The default sample may be most of a small database, and cost more than it saves.
        row_count = max(database.transaction_count // _SMALL_SAMPLE_DIVISOR, _MIN_SAMPLE_ROWS)
        return database.sample().sample(row_count)

    @cached_property
    def _sample_counter(self) -> SupportCounter:
        return make_local_counter(self._sample, self.search.item_ids, merge=False)

    def should_project(self, level: Level) -> bool:
        return not self._always and super().should_project(level)

    def should_predict(self, candidates: Candidates, counter: SupportCounter) -> bool:
        if self._always and self.collector.is_breadth_first:
            return True
        if (saving := counter.estimate_pass_cost()) <= get_config().prediction_ns:
            return False
        return counter.estimate_cost(candidates) <= _MAX_COST_IN_PASSES * saving

    def predict_supersets(
        self, candidates: Candidates, cached_counts: Array, counter: SupportCounter
    ) -> list[Candidates]:
        config, batch, predicted = get_config(), candidates, list[Candidates]()
        saving = np.inf if self._always else counter.estimate_pass_cost()
        capacity, parent_counts = config.pass_size - len(batch), None
        if batch.length == 2:
            parent_counts = self._sample.item_counts[self.search.item_ids[batch.level.items]]
        while batch.length < self.search.limit.max_length:
            likely, joined, sure_share = self._guess_frequent(batch, cached_counts, parent_counts)
            if not (batch := join(joined)) or len(batch) > 4 * capacity:
                break
            # What is pruned here and not in its own pass would be a miss, and cost that pass.
            is_expensive = self.should_prune(batch, counter, margin=10)
            if self.collector.is_breadth_first and is_expensive:
                batch = prune(batch, index_itemsets(likely))
            cached_counts, parent_counts = self.cache.look_up(batch), joined.counts - 1
            misses = batch.filter(cached_counts == MISS)
            if not batch or (capacity := capacity - len(misses)) < 0:
                break
            cost = counter.estimate_cost(misses) if misses else 0
            overhead = self._sample_counter.estimate_cost(batch) + config.prediction_ns
            if (
                cost * (1 - sure_share**2) + overhead > saving
                or cost > _MAX_COST_IN_PASSES * saving
            ):
                break
            predicted += [misses] if misses else []
        scans = self._sample_counter.scans.pop()
        counter.scans.record(0, scans.words_read, scans.bytes_scanned)  # A sample is no pass.
        return predicted

    def _guess_frequent(
        self, batch: Candidates, cached_counts: Array, parent_counts: Array | None
    ) -> tuple[Level, Level, float]:
        """Count `batch` on the sample, whose counts of the batch's level are `parent_counts`.

        Returns the candidates that may be frequent, with one more than their counts in the
        sample. Also returns those of them to join, and the share of these that is expected to be
        joined in the real search.
        """
        request = make_request(batch)
        request = request._replace(projection_ids=np.zeros_like(request.projection_ids))
        counts, is_miss = self._sample_counter.count(request), cached_counts == MISS
        share = self._sample.transaction_count / self.search.database.transaction_count
        expected = share * (min_count := self.collector.get_min_count(batch.length))
        lower_bound = expected - _DEVIATIONS * sqrt(expected * (1 - share))
        is_likely = np.where(is_miss, counts >= lower_bound, cached_counts >= min_count)
        is_sure = (~is_miss | (counts >= expected))[is_likely]
        likely = joined = batch.to_level(batch.select_frequent((counts + 1) * is_likely, 1))
        if parent_counts is not None and self.may_be_perfect.any():
            counts = likely.counts - 1
            is_perfect = counts == parent_counts[likely.prefixes.parent_rows[likely.class_ids]]
            is_joined = ~is_perfect | (counts < _MIN_PERFECT_EVIDENCE * (share < 1))
            joined, is_sure = likely.filter(is_joined), (is_sure & ~is_perfect)[is_joined]
        return likely, joined, float(is_sure.mean()) if len(is_sure) else 0.0
