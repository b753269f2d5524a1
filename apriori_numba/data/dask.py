"""Transactions that stay on Dask's workers. Only labels, item counts and a sample are local."""

import zlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from ..checks import format_values, to_list
from ..exceptions import InputError, warn
from ..kernels.arrays import gather
from ..typing import Array
from .dask_frames import plan_partitions
from .dask_graphs import Delayed, broadcast, make_task, run_round, sum_tasks
from .database import Addable, TransactionDatabase, hash_integers
from .dataset import Dataset
from .validation import validate_items
from .vocabulary import ItemVocabulary

_SAMPLE_ROWS = 2**16
"""The rows that are fetched together with the item counts, to predict from."""


def from_dask(
    collection: Any,
    *,
    layout: str | None = None,
    by: Hashable | list[Hashable] | None = None,
    item: Hashable | None = None,
) -> DaskTransactions:
    """Prepare a Dask bag or DataFrame for `an.mine`, leaving it on the workers.

    The work runs on the current `distributed` client, or else on Dask's threads.

    Parameters
    ----------
    collection : Dask Bag or DataFrame
        A bag holds lists of items.
    layout : {"onehot", "baskets", "table", "long"}, optional
        For a DataFrame. The default is "long" with `by` and `item`, and otherwise "onehot", for
        booleans only.
    by : column name or list of names, optional
        The key of a long row's basket. The rows are shuffled by it.
    item : column name, optional
        The item of a long row.

    Returns
    -------
    DaskTransactions

    Examples
    --------
    >>> import dask.bag
    >>> from_dask(dask.bag.from_sequence([["tea", "jam"], ["tea"], ["fig"]], npartitions=3))
    Transactions on Dask: 3 baskets, 3 items, 3 partitions
    """
    datasets, plan = plan_partitions(collection, layout, by, item)
    partitions = [make_task(_Partition.from_dataset, dataset) for dataset in datasets]
    summaries, partitions, plans = _persist(partitions, [] if plan is None else [plan])
    if keyless_count := sum(summary.sample.keyless_count for summary in summaries):
        keys = format_values(to_list(by))
        warn(f"{keyless_count:,} of the rows have no {keys} and were left out.")
    vocabulary, id_maps = ItemVocabulary.union([each.sample.vocabulary for each in summaries])
    database = DaskDatabase(partitions, id_maps, summaries, len(vocabulary))
    for schema, sample in plans:
        validate_items(sample, schema, vocabulary, database.item_counts, database.transaction_count)
    return DaskTransactions(database, vocabulary)


@dataclass(frozen=True)
class _Partition:
    """The transactions of one partition, with its own item IDs."""

    database: TransactionDatabase
    vocabulary: ItemVocabulary
    keyless_count: int
    digest: tuple[int, ...]
    """Identifies the content that was first read, whatever the order of its rows."""

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> _Partition:
        database, vocabulary = dataset.database, dataset.vocabulary
        if database.bit_matrix is None:
            item_hashes = hash_integers(np.arange(1, len(vocabulary) + 1)).view(np.int64)
            row_hashes = database.rows.sum_by_row(gather(item_hashes, database.rows.values))
            content_hash = int(hash_integers(row_hashes).sum())
        else:
            content_hash = zlib.crc32(np.ascontiguousarray(database.bit_matrix[1:]))
        label_hash = zlib.crc32(repr(vocabulary.labels.tolist()).encode())
        keyless_count = sum(entry.row_count for entry in dataset.log)
        return cls(
            database, vocabulary, keyless_count, (database.row_count, label_hash, content_hash)
        )

    def __sizeof__(self) -> int:  # Dask decides by this what to spill to disk.
        return self.database.nbytes


class _Summary(NamedTuple):
    """A partition with only a sample of its transactions, and its totals."""

    sample: _Partition
    item_counts: Array
    transaction_count: int


def _persist(
    partitions: Sequence[Delayed], other_tasks: Sequence[Delayed] = ()
) -> tuple[list[_Summary], list[Delayed], list[Any]]:
    """In one round, keep `partitions` on the workers, and fetch summaries and `other_tasks`."""
    row_count = _SAMPLE_ROWS // len(partitions) + 1
    tasks = [make_task(_summarize, partition, row_count) for partition in partitions]
    results, persisted = run_round([*tasks, *other_tasks], partitions)
    return results[: len(tasks)], persisted, results[len(tasks) :]


def _summarize(partition: _Partition, row_count: int) -> _Summary:
    database = partition.database
    sample = replace(partition, database=database.sample(row_count))
    return _Summary(sample, database.item_counts, database.transaction_count)


def _verify(partition: _Partition, digest: tuple[int, ...]) -> _Partition:
    """Return `partition`, unless Dask has recomputed it from a source that changed."""
    if partition.digest != digest:
        raise InputError(
            "A worker was lost, and the Dask source has changed since from_dask read it, so the "
            "counts would be inconsistent. Call from_dask again, on data that does not change.",
            code="source_changed",
        )
    return partition


class DaskDatabase:
    """Delayed partitions, each with its own item IDs, and the maps from those to common IDs."""

    is_local = False

    def __init__(
        self,
        partitions: Sequence[Delayed],
        id_maps: Sequence[Array],
        summaries: Sequence[_Summary],
        item_count: int,
    ) -> None:
        pairs = zip(partitions, summaries, strict=True)
        self.partitions = [
            make_task(_verify, part, summary.sample.digest) for part, summary in pairs
        ]
        self._id_maps, self._item_count = id_maps, item_count
        self._sizes = [summary.transaction_count for summary in summaries]
        self._samples = [summary.sample.database for summary in summaries]
        self.transaction_count, self.item_counts = sum(self._sizes), np.zeros(item_count, np.int64)
        for id_map, summary in zip(id_maps, summaries, strict=True):
            self.item_counts[id_map] += summary.item_counts

    def sample(self) -> TransactionDatabase:
        """Concatenate the partitions' samples, each reduced to the same sampling rate."""
        pairs = list(zip(self._samples, self._sizes, strict=True))
        rate = min((sample.row_count / size for sample, size in pairs if size), default=1)
        samples = [sample.sample(round(rate * size)) for sample, size in pairs]
        return TransactionDatabase.concat(samples, self._id_maps, self._item_count)

    def draw(self, fraction: float, seed: int = 0) -> TransactionDatabase:
        """Draw from each partition on its worker, and fetch the result."""
        tasks = [
            make_task(_apply, methodcaller("draw", fraction, (seed, index)), partition)
            for index, partition in enumerate(self.partitions)
        ]
        return TransactionDatabase.concat(run_round(tasks)[0], self._id_maps, self._item_count)

    def map_shards[Result](
        self, function: Callable[[TransactionDatabase], Result], shard_count: int
    ) -> list[Result]:
        """Gather each shard from all partitions, on the worker that applies `function` to it."""
        offsets = list(zip(self.partitions, accumulate(self._sizes, initial=0), strict=False))
        shared = broadcast(function), broadcast(self._id_maps), self._item_count
        shards = (
            [
                make_task(_apply, methodcaller("get_shard", shard, shard_count, offset), partition)
                for partition, offset in offsets
            ]
            for shard in range(shard_count)
        )
        return run_round([make_task(_apply_to_shard, *shared, *parts) for parts in shards])[0]

    def sum_partitions[Result: Addable](
        self, function: Callable[[TransactionDatabase, Array], Result], items: Array
    ) -> Result:
        """Apply `function` to each partition, and sum the results on the workers."""
        total: Result = run_round([sum_tasks(self.map_partitions(function, items))])[0][0]
        return total

    def map_partitions(
        self, function: Callable[[TransactionDatabase, Array], object], items: Array
    ) -> list[Delayed]:
        """Plan `function(partition, ids)`, where `ids` are the partition's own IDs of `items`."""
        shared, pairs = broadcast(function), zip(self.partitions, self._id_maps, strict=True)
        localize = partial(_to_local_ids, items=items, item_count=self._item_count)
        return [make_task(_apply_with_items, shared, part, localize(ids)) for part, ids in pairs]

    def condition_on(self, required_items: Array) -> DaskDatabase:
        """Keep the transactions that contain all `required_items`, and remove those items."""
        return self._transform(methodcaller("condition_on", required_items))

    def filter_containing_any(self, item_mask: Array) -> DaskDatabase:
        """Keep the transactions that contain at least one item of `item_mask`."""
        return self._transform(methodcaller("filter_containing_any", item_mask))

    def _transform(
        self, function: Callable[[TransactionDatabase], TransactionDatabase]
    ) -> DaskDatabase:
        """Apply `function` to each partition on its worker, in the common item IDs."""
        count, pairs = self._item_count, zip(self.partitions, self._id_maps, strict=True)
        tasks = [make_task(_transform_partition, function, *pair, count) for pair in pairs]
        summaries, partitions, _ = _persist(tasks)
        return DaskDatabase(partitions, [np.arange(count)] * len(tasks), summaries, count)


def _to_local_ids(id_map: Array, items: Array, item_count: int) -> Array:
    """Return a partition's IDs of `items`. Those that it lacks get new IDs, after its last.

    >>> _to_local_ids(np.array([4, 1]), np.array([1, 0, 4, 3]), 5).tolist()
    [1, 2, 0, 3]
    """
    inverse = np.full(item_count, -1, np.int32)
    inverse[id_map] = np.arange(len(id_map))
    local_ids = inverse[items]
    local_ids[local_ids < 0] = len(id_map) + np.arange(np.count_nonzero(local_ids < 0))
    return local_ids


def _apply[Result](
    function: Callable[[TransactionDatabase], Result], partition: _Partition
) -> Result:
    return function(partition.database)


def _apply_with_items[Result](
    function: Callable[[TransactionDatabase, Array], Result], partition: _Partition, items: Array
) -> Result:
    item_count = max(partition.database.item_count, int(items.max(initial=-1)) + 1)
    return function(partition.database.pad_items(item_count), items)


def _apply_to_shard[Result](
    function: Callable[[TransactionDatabase], Result],
    id_maps: Sequence[Array],
    item_count: int,
    *parts: TransactionDatabase,
) -> Result:
    return function(TransactionDatabase.concat(parts, id_maps, item_count))


def _transform_partition(
    function: Callable[[TransactionDatabase], TransactionDatabase],
    partition: _Partition,
    id_map: Array,
    item_count: int,
) -> _Partition:
    return replace(partition, database=function(partition.database.remap_items(id_map, item_count)))


class DaskTransactions:
    """What `from_dask` returns: transactions on Dask, and the labels of their items."""

    def __init__(self, database: DaskDatabase, vocabulary: ItemVocabulary) -> None:
        self.database, self.vocabulary = database, vocabulary

    def __len__(self) -> int:
        return self.database.transaction_count

    def __repr__(self) -> str:
        sizes = f"{len(self):,} baskets, {len(self.vocabulary):,} items"
        return f"Transactions on Dask: {sizes}, {len(self.database.partitions):,} partitions"
