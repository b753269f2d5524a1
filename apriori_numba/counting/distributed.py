"""Count distribution: every partition gets the same candidates, and the counts are added up.

`PartitionCounter` packs one partition at a time, and keeps none. `DaskCounter` keeps each packed on
its worker, so that only candidates and counts travel.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ..checks import UNLIMITED
from ..config import get_config
from ..data.dask import DaskDatabase
from ..data.dask_graphs import Delayed, broadcast, make_task, run_round, sum_tasks
from ..data.database import Database, TransactionDatabase
from ..kernels.arrays import ITEM_DTYPE, allocate, compute_offsets, iter_batches
from ..kernels.buffer import Extensions
from ..kernels.ragged import Ragged, Ranges
from ..kernels.support import CountRequest
from ..lattice.candidates import Candidates
from ..lattice.level import Level
from ..typing import Array
from . import cost_model
from .base import ScanStats, Selection, SupportCounter, Workload, get_ranks
from .bitset import BitsetCounter
from .first_items import ProjectionPlan, list_followers, project_first_items
from .horizontal import make_local_counter

_SPARSE_PAIR_NS = 40
"""List one pair that occurs in a partition, send it, and merge it with the other partitions'."""
_SPARSE_PASS_FACTOR = 4
"""A sparse pass holds this many times `pass_size` pairs."""


@dataclass(frozen=True)
class DenseCounts:
    """The count of every candidate of a request in some partitions, and what was read."""

    counts: Array
    scans: ScanStats

    def __add__(self, other: DenseCounts) -> DenseCounts:
        counts = allocate(len(self.counts), self.counts.dtype)
        return DenseCounts(np.add(self.counts, other.counts, out=counts), self.scans + other.scans)

    def __sizeof__(self) -> int:  # Dask decides by this what to spill to disk.
        return self.counts.nbytes


@dataclass(frozen=True)
class SparseCounts:
    """The pairs that occur in some partitions, complete for the first `parent_count` parents."""

    keys: Array
    """Sorted. A pair's key is `parent * item_count + item`."""
    counts: Array
    item_count: int
    parent_count: int
    scans: ScanStats

    def __add__(self, other: SparseCounts) -> SparseCounts:
        """Merge the pairs, and drop the last parents if the pairs exceed the limit of a pass."""
        keys = np.concatenate([self.keys, other.keys])
        order = keys.argsort(kind="stable")  # Timsort, which merges two runs in linear time.
        keys, counts = keys[order], np.concatenate([self.counts, other.counts])[order]
        repeats = np.flatnonzero(keys[1:] == keys[:-1])
        counts[repeats + 1] += counts[repeats]
        keys, counts = np.delete(keys, repeats), np.delete(counts, repeats)
        parent_count = min(self.parent_count, other.parent_count)
        if len(keys) > (max_size := _get_max_pairs()):
            parent_count = min(parent_count, max(int(keys[max_size]) // self.item_count, 1))
        size, scans = keys.searchsorted(parent_count * self.item_count), self.scans + other.scans
        return SparseCounts(keys[:size], counts[:size], self.item_count, parent_count, scans)

    def __sizeof__(self) -> int:
        return self.keys.nbytes + self.counts.nbytes

    def split_keys(self) -> tuple[Array, Array]:
        """Return the parent and the item of each pair."""
        parents = self.keys // self.item_count
        return parents, self.keys - parents * self.item_count

    def filter_frequent(self, min_count: int) -> SparseCounts:
        """Keep the pairs whose count reaches `min_count`."""
        indices = np.flatnonzero(self.counts >= min_count)
        return replace(self, keys=self.keys[indices], counts=self.counts[indices])


class PackedPartition:
    """The counter of one partition, which chooses its own layout and projections."""

    def __init__(self, partition: TransactionDatabase, item_ids: Array, *, merge: bool) -> None:
        self._counter = make_local_counter(partition, item_ids, merge=merge)
        self._item_counts, self._size = partition.item_counts[item_ids], 4 * partition.nbytes
        self._transaction_count = partition.transaction_count
        self._projection_ids: Array | None = None
        """The projection on each first item, or None if `_counter` has the whole partition."""
        self._candidate_count = 0.0
        self._merge_threshold = 0.0 if merge and self._transaction_count else np.inf
        """The `_candidate_count` at which merging the duplicates is next considered."""

    def __sizeof__(self) -> int:
        if isinstance(self._counter, BitsetCounter):
            return self._counter.projections.words.nbytes
        return self._size

    def count(self, request: CountRequest, dtype: np.dtype[Any]) -> DenseCounts:
        """Count `request`, whatever its `projection_ids`. A sum of counts must fit in `dtype`."""
        partition, first_items = self, request.first_items
        self._merge_duplicates(request.candidate_count)
        if self._should_project(request):
            partition = self._project(ProjectionPlan.from_request(request, len(self._item_counts)))
        ids = partition._projection_ids
        ids = np.zeros_like(first_items) if ids is None else ids[first_items]
        request = request._replace(projection_ids=ids)
        counts = allocate(request.candidate_count, dtype)
        # Batches keep the 64-bit counts in cache, but each would scan an unprojected partition.
        batch_size = np.inf if partition._projection_ids is None else get_config().batch_size
        for parents in iter_batches(request.offsets, batch_size):
            start, stop = request.offsets[[parents.start, parents.stop]]
            counts[start:stop] = partition._counter.count(_slice_parents(request, parents))
        return DenseCounts(counts, self._counter.scans.pop())

    def count_all_pairs(self, pairs: Candidates, dtype: np.dtype[Any]) -> DenseCounts:
        """Count the `pairs` of one pass. Only those that occur cost time in a sparse partition."""
        self._merge_duplicates(len(pairs))
        found, counts = self.count_occurring_pairs(pairs, dtype), np.zeros(len(pairs), dtype)
        parents, items = found.split_keys()
        positions = get_ranks(pairs.level.items, found.item_count)[items]
        counts[(pairs.offsets[:-1] - pairs.extensions.starts)[parents] + positions] = found.counts
        return DenseCounts(counts, found.scans)

    def count_occurring_pairs(self, pairs: Candidates, dtype: np.dtype[Any]) -> SparseCounts:
        """Count the `pairs` that occur, for as many of the first parents as fit in one pass."""
        item_count, capacity, parent_count = len(self._item_counts), _get_max_pairs(), 0
        keys, counts, no_items = [], [], np.zeros(item_count, bool)
        while parent_count < pairs.parent_count and capacity > 0:
            batch = pairs.slice_parents(slice(parent_count, pairs.parent_count))
            found = self._counter.find_extensions(batch, Selection(1, no_items, capacity))
            extensions = found.frequent.take_rows()
            parents = np.arange(parent_count, parent_count := parent_count + found.parent_count)
            keys.append(np.repeat(parents * item_count, extensions.lengths) + extensions.values)
            counts.append(Ranges(*found.frequent[:2], found.counts).take_rows().values)
            capacity -= len(extensions.values)
        narrow_counts = np.concatenate(counts, dtype=dtype, casting="unsafe")
        scans = self._counter.scans.pop()
        return SparseCounts(np.concatenate(keys), narrow_counts, item_count, parent_count, scans)

    def project(self, plan: ProjectionPlan) -> Self:
        """Return the partition reduced to what the candidates of `plan` need, where that pays."""
        self._merge_duplicates(plan.candidate_counts.sum())
        return self._project(plan)

    def _project(self, plan: ProjectionPlan) -> Self:
        if not self._transaction_count:
            return self
        projection_ids, counter = project_first_items(self._counter, plan, self._item_counts)
        if counter is self._counter:
            return self
        projected = copy(self)
        projected._counter, projected._projection_ids = counter, projection_ids
        projected._merge_threshold = np.inf
        return projected

    def _should_project(self, request: CountRequest) -> bool:
        """Return whether a projection for `request` alone is worth an estimate."""
        if self._projection_ids is not None or not isinstance(self._counter, BitsetCounter):
            return False  # The horizontal layout projects for each request by itself.
        return self._counter.is_expensive(request)

    def _merge_duplicates(self, candidate_count: float) -> None:
        """Merge equal transactions, once the candidates so far would have repaid that."""
        self._candidate_count += candidate_count
        if self._candidate_count < self._merge_threshold:
            return
        level = Level.from_item_counts(self._item_counts, self._transaction_count)
        workload = Workload(1, UNLIMITED, candidate_counts=np.array([self._candidate_count]))
        counter = self._counter.project(level, workload)[1]
        self._merge_threshold = 2 * self._candidate_count if counter is self._counter else np.inf
        self._counter = counter


class PartitionCounter(SupportCounter):
    """Packs one partition at a time and keeps none, so a request of any size is one pass."""

    def __init__(self, database: Database, item_ids: Array, *, merge: bool) -> None:
        super().__init__()
        self._database, self._item_ids, self._merge = database, item_ids, merge

    def count(self, request: CountRequest) -> Array:
        dtype = _choose_count_dtype(self._database.item_counts[self._item_ids])
        request = _slice_parents(request, slice(0, len(request.starts)))
        function = partial(_pack_and_count, request, dtype, merge=self._merge)
        total = self._database.sum_partitions(function, self._item_ids)
        self.scans.record(1, total.scans.words_read, total.scans.bytes_scanned)
        return total.counts.astype(np.int64)


def _pack_and_count(
    request: CountRequest,
    dtype: np.dtype[Any],
    partition: TransactionDatabase,
    item_ids: Array,
    *,
    merge: bool,
) -> DenseCounts:
    return PackedPartition(partition, item_ids, merge=merge).count(request, dtype)


class DaskCounter(SupportCounter):
    """A pass is one round. Packing and projecting are done in the next round, and then persist."""

    def __init__(self, database: DaskDatabase, item_ids: Array, *, merge: bool) -> None:
        super().__init__()
        self.partitions = database.map_partitions(partial(PackedPartition, merge=merge), item_ids)
        """A delayed `PackedPartition` for each partition."""
        self._item_counts = database.item_counts[item_ids]
        self._transaction_count, self._is_projected = database.transaction_count, False
        self._dtype = _choose_count_dtype(self._item_counts)

    def count(self, request: CountRequest) -> Array:
        """Count `request`, in one round for each `pass_size` candidates."""
        parts = []
        for parents in iter_batches(request.offsets, get_config().pass_size):
            batch = _slice_parents(request, parents)
            parts.append(self.run_pass(self._sum_results(PackedPartition.count, batch)).counts)
        counts = allocate(request.candidate_count, np.int64)
        return np.concatenate(parts, out=counts, casting="unsafe")

    def find_extensions(self, candidates: Candidates, selection: Selection) -> Extensions:
        """Send the join of the single items as it is, and fetch sparse counts if cheaper."""
        level = candidates.level
        if level.length > 1 or candidates.extensions.values is not level.items or not candidates:
            return super().find_extensions(candidates, selection)
        sizes = self._estimate_pairs(candidates)
        dense_cost = cost_model.SEND_NS * len(self.partitions) * len(candidates)
        if _SPARSE_PAIR_NS * sizes.sum() < dense_cost:
            offsets = compute_offsets(np.minimum(sizes, candidates.extensions.lengths))
            batch = candidates.slice_parents(next(iter_batches(offsets, _get_max_pairs())))
            batch, counts = self._find_sparse_pairs(batch, selection.min_count)
        else:
            batch = next(candidates.split(get_config().pass_size))
            counts = self.run_pass(self._sum_results(PackedPartition.count_all_pairs, batch)).counts
        counts = counts.astype(np.int64)
        return batch.select_frequent(counts, selection.min_count, selection.may_be_perfect)

    def _find_sparse_pairs(self, pairs: Candidates, min_count: int) -> tuple[Candidates, Array]:
        """Return the frequent `pairs` of as many parents as fit in one pass, and their counts."""
        total = self._sum_results(PackedPartition.count_occurring_pairs, pairs)
        found = self.run_pass(make_task(SparseCounts.filter_frequent, total, min_count))
        parents, items = found.split_keys()
        offsets = parents.searchsorted(np.arange(found.parent_count + 1))
        extensions = Ragged(offsets, items.astype(ITEM_DTYPE)).ranges
        return Candidates(pairs.level, extensions, pairs.first_row), found.counts

    def project(self, level: Level, workload: Workload) -> tuple[Level, SupportCounter]:
        """Once the pairs are known, offer each partition one projection on each first item.

        Each partition has its own `projection_ids`, so those of `level` stay as they are.
        """
        class_ids = np.flatnonzero(level.members.lengths >= workload.min_member_count)
        if self._is_projected or level.length < 2 or not len(class_ids):
            return level, self
        plan = broadcast(_make_projection_plan(level, class_ids, workload, len(self._item_counts)))
        projected = copy(self)
        projected.partitions = [
            make_task(PackedPartition.project, partition, plan) for partition in self.partitions
        ]
        projected._is_projected = True
        return level, projected

    def estimate_cost(self, candidates: Candidates) -> float:
        if not len(candidates):
            return 0.0
        middle = candidates.offsets.searchsorted([len(candidates) // 2], "right") - 1
        first_item, partition_count = (
            candidates.get_parent_matrix(middle)[0, 0],
            len(self.partitions),
        )
        width = float(self._item_counts[first_item]) / partition_count / 64
        cost = cost_model.estimate_candidate_cost(width) + cost_model.SEND_NS
        return len(candidates) * partition_count * cost

    def estimate_pass_cost(self) -> float:
        streaming = cost_model.STREAM_NS * float(self._item_counts.sum())
        return cost_model.ROUND_NS + cost_model.TASK_NS * len(self.partitions) + streaming

    def run_pass(self, task: Delayed) -> Any:
        """Fetch the counts of `task` in one round, and keep the partitions on the workers."""
        [total], self.partitions = run_round([task], persist=self.partitions)
        self.scans.record(1, total.scans.words_read, total.scans.bytes_scanned)
        return total

    def _sum_results(self, method: Callable[..., object], candidates: object) -> Delayed:
        """Plan a counting `method` of each `PackedPartition`, and the sum of the results."""
        shared = broadcast(candidates), self._dtype
        return sum_tasks([make_task(method, partition, *shared) for partition in self.partitions])

    def _estimate_pairs(self, pairs: Candidates) -> Array:
        """Estimate each parent's entries in all sparse counts, as if items were independent."""
        starts, stops, items = pairs.extensions
        totals = compute_offsets(self._item_counts[items])
        supports = pairs.level.counts[pairs.rows] / self._transaction_count
        occurrences = np.ceil(supports * (totals[stops] - totals[starts])).astype(np.int64)
        return np.minimum(occurrences, len(self.partitions) * (stops - starts))


def _make_projection_plan(
    level: Level, class_ids: Array, workload: Workload, item_count: int
) -> ProjectionPlan:
    """Describe the supersets of the classes `class_ids` by their first items."""
    prefixes, members = level.prefixes, level.members.take_rows(class_ids)
    parents, counts = Ragged.from_matrix(prefixes.items[class_ids]), prefixes.counts[class_ids]
    request = CountRequest(
        *parents, prefixes.projection_ids[class_ids], members.offsets[:-1], *members
    )
    sizes = cost_model.ClassSizes(class_ids, members.lengths, members.lengths, counts / 64, counts)
    estimates = cost_model.estimate_candidates(level, sizes, workload)
    candidate_counts = np.bincount(request.first_items, estimates, item_count)
    followers = list_followers(request, item_count)
    return ProjectionPlan(followers, candidate_counts, workload.min_member_count)


def _slice_parents(request: CountRequest, parents: slice) -> CountRequest:
    """View consecutive `parents`, with only their range of `items`, which may be a whole level."""
    offsets, starts = request.offsets[parents.start : parents.stop + 1], request.starts[parents]
    start, stop = starts.min(), (starts + np.diff(offsets)).max()
    return CountRequest(
        *request.parents.slice_rows(parents),
        request.projection_ids[parents],
        starts - start,
        offsets - offsets[0],
        request.items[start:stop],
    )


def _choose_count_dtype(item_counts: Array) -> np.dtype[Any]:
    """Choose the narrowest type for counts that travel. None exceeds the count of an item."""
    return np.min_scalar_type(int(item_counts.max(initial=0)))


def _get_max_pairs() -> int:
    return _SPARSE_PASS_FACTOR * get_config().pass_size
