"""Transactions as item IDs: the part of `Transactions` that support counting reads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any, Protocol, Self

import numpy as np

from ..config import get_config
from ..exceptions import InputError
from ..kernels.arrays import compute_offsets, gather
from ..kernels.packing import (
    UNWEIGHTED,
    choose_id_dtype,
    deduplicate_items,
    make_bit_matrix,
    pack_rows,
    unpack_rows,
)
from ..kernels.ragged import Ragged
from ..kernels.sorting import sort_rows
from ..typing import Array

_MAX_TOTAL_WEIGHT = 2**63 - 1


class Addable(Protocol):
    """A partial result that can be summed."""

    def __add__(self, other: Self) -> Self: ...


class Database(Protocol):
    """What a search needs of transactions, whether they are in this process or on Dask."""

    transaction_count: int
    """The number of transactions, weights included."""
    item_counts: Array
    """The support count of each item."""
    is_local: bool

    def sample(self) -> TransactionDatabase:
        """Return a deterministic sample that is available without a pass over the data."""

    def draw(self, fraction: float, seed: int = 0) -> TransactionDatabase:
        """Fetch each transaction into this process with probability `fraction`."""

    def map_shards[Result](
        self, function: Callable[[TransactionDatabase], Result], shard_count: int
    ) -> Iterable[Result]:
        """Split the transactions round-robin into equal shards, and apply `function` to each."""

    def sum_partitions[Result: Addable](
        self, function: Callable[[TransactionDatabase, Array], Result], items: Array
    ) -> Result:
        """Sum `function(partition, ids)`, where `ids` are the partition's own IDs of `items`."""

    def condition_on(self, required_items: Array) -> Self:
        """Keep the transactions that contain all `required_items`, and remove those items."""

    def filter_containing_any(self, item_mask: Array) -> Self:
        """Keep the transactions that contain at least one item of `item_mask`."""


class TransactionDatabase:
    """Rows of distinct item IDs, the weight of each row, and the support count of each item.

    Dense input is stored as `bit_matrix`, which is counted in place. Its `rows` are materialized
    on first use.
    """

    is_local = True

    def __init__(
        self, data: Ragged | Array, item_counts: Array, weights: Array, row_count: int
    ) -> None:
        self._rows = data if isinstance(data, Ragged) else None
        self.bit_matrix = None if isinstance(data, Ragged) else data
        self.item_counts, self.weights, self.row_count = item_counts, weights, row_count
        self.transaction_count = int(weights.sum()) if len(weights) else row_count

    @classmethod
    def from_rows(cls, rows: Ragged, item_count: int, weights: Array = UNWEIGHTED) -> Self:
        """Copy `rows`, in which an item may repeat and -1 is no item."""
        return cls(*deduplicate_items(rows, item_count, weights), weights, rows.row_count)

    @classmethod
    def from_cells(cls, rows: Ragged, item_ids: Array, weights: Array) -> Self:
        """Copy `rows` of indices into `item_ids`, as a bit matrix if that takes no more memory."""
        item_count = len(item_ids)
        if (
            not len(weights)
            and item_count * rows.row_count / 8 <= len(rows.values) + 4 * rows.row_count
        ):
            return cls.from_bits(pack_rows(rows, item_ids, item_count), rows.row_count, weights)
        if (item_ids != np.arange(item_count)).any():
            rows = Ragged(rows.offsets, remap(rows.values, item_ids))
        return cls.from_rows(rows, item_count, weights)

    @classmethod
    def from_bits(cls, bits: Array, row_count: int, weights: Array) -> Self:
        """Take ownership of a `make_bit_matrix` whose item rows have been filled."""
        if len(weights):
            return cls.from_rows(unpack_rows(bits[1:], row_count), len(bits) - 1, weights)
        return cls(bits, np.bitwise_count(bits[1:]).sum(axis=1, dtype=np.int64), weights, row_count)

    @classmethod
    def concat(cls, parts: Sequence[Self], id_maps: Sequence[Array], item_count: int) -> Self:
        """Concatenate `parts`. `id_maps[p]` gives a distinct new ID to each item of part p."""
        row_count = sum(part.row_count for part in parts)
        size = sum(len(part.rows.values) for part in parts)
        offsets = np.zeros(row_count + 1, np.int64)
        values, item_counts = (
            np.empty(size, choose_id_dtype(item_count)),
            np.zeros(item_count, np.int64),
        )
        row = 0
        for part, id_map in zip(parts, id_maps, strict=True):
            ends, start = offsets[row + 1 : row + 1 + part.row_count], offsets[row]
            np.add(part.rows.offsets[1:], start, out=ends)
            row += part.row_count
            values[start : offsets[row]] = gather(id_map.astype(values.dtype), part.rows.values)
            item_counts[id_map] += part.item_counts
        weights = UNWEIGHTED
        if any(len(part.weights) for part in parts):
            weights = check_weights(np.concatenate([p.get_row_weights() for p in parts]), row_count)
        return cls(Ragged(offsets, values), item_counts, weights, row_count)

    @property
    def rows(self) -> Ragged:
        """The item IDs of each row, in no particular order."""
        if self._rows is None:
            assert self.bit_matrix is not None
            self._rows = unpack_rows(self.bit_matrix[1:], self.row_count)
        return self._rows

    @property
    def item_count(self) -> int:
        """The number of item IDs."""
        return len(self.item_counts)

    @property
    def nbytes(self) -> int:
        """The memory that the transactions occupy."""
        arrays = *(self._rows or ()), self.weights, self.bit_matrix
        return sum(array.nbytes for array in arrays if array is not None)

    def get_sorted_rows(self) -> Ragged:
        """Copy the rows in the form that itemsets have."""
        return sort_rows(self.rows)

    def get_row_weights(self) -> Array:
        """Return the weight of every row, also when all are one."""
        return self.weights if len(self.weights) else np.ones(self.row_count, np.int64)

    def take(self, rows: Array) -> Self:
        """Copy the rows at these positions."""
        weights = check_weights(self.weights[rows] if len(self.weights) else None, len(rows))
        return self.from_rows(self.rows.take_rows(rows), self.item_count, weights)

    def remap_items(self, id_map: Array, item_count: int) -> Self:
        """Replace each item by its entry in `id_map`. An entry that is out of range drops it."""
        rows = Ragged(self.rows.offsets, remap(self.rows.values, id_map))
        return self.from_rows(rows, item_count, self.weights)

    def pad_items(self, item_count: int) -> TransactionDatabase:
        """View the database as having `item_count` items. The new ones are in no transaction."""
        if item_count == self.item_count:
            return self
        item_counts = np.pad(self.item_counts, (0, item_count - self.item_count))
        return TransactionDatabase(self.rows, item_counts, self.weights, self.row_count)

    def sample(self, row_count: int | None = None) -> TransactionDatabase:
        """Draw about `row_count` rows, by default `choose_sample_size`, deterministically."""
        row_count = choose_sample_size(self.row_count) if row_count is None else row_count
        if row_count >= self.row_count:
            return self
        if self.bit_matrix is None or row_count < 64:
            return self.take(_sample_stratified(self.row_count, max(row_count, 1)))
        words = _sample_stratified(self.row_count // 64, row_count // 64)
        return _from_words(self.bit_matrix[1:].take(words, axis=1), 64 * len(words))

    def split(self, block_count: int) -> Iterator[TransactionDatabase]:
        """Split into at most `block_count` runs of about equal length. Listed rows are shared."""
        unit = 1 if self.bit_matrix is None else 64  # A bit matrix is split between words.
        unit_count = -(-self.row_count // unit)
        if (block_count := min(block_count, unit_count)) <= 1:
            return iter([self])
        bounds = [unit_count * block // block_count * unit for block in range(block_count)]
        return (self._slice_rows(*ends) for ends in pairwise([*bounds, self.row_count]))

    def _slice_rows(self, start: int, stop: int) -> TransactionDatabase:
        if self.bit_matrix is not None:
            return _from_words(self.bit_matrix[1:, start // 64 : -(-stop // 64)], stop - start)
        rows, weights = self.rows.slice_rows(slice(start, stop)), self.weights[start:stop]
        item_counts = deduplicate_items(rows, self.item_count, weights)[1]
        return TransactionDatabase(rows, item_counts, weights, stop - start)

    def iter_partitions(self) -> Iterator[TransactionDatabase]:
        """Split into blocks that take little memory to pack."""
        return self.split(-(-self.row_count // get_config().partition_rows))

    def sum_partitions[Result: Addable](
        self, function: Callable[[TransactionDatabase, Array], Result], items: Array
    ) -> Result:
        """Sum `function(partition, items)` over one partition at a time."""
        return reduce(add, (function(partition, items) for partition in self.iter_partitions()))

    def map_shards[Result](
        self, function: Callable[[TransactionDatabase], Result], shard_count: int
    ) -> Iterator[Result]:
        """Apply `function` to one shard at a time."""
        return (function(self.get_shard(shard, shard_count)) for shard in range(shard_count))

    def get_shard(self, shard: int, shard_count: int, offset: int = 0) -> TransactionDatabase:
        """Keep every transaction whose index plus `offset` is `shard` modulo `shard_count`.

        A row of weight w is w transactions. With two shards:

            row   weight   shards   weight in 0   weight in 1
            a     3        0 1 0    2             1
            b     1        1                      1
            c     2        0 1      1             1
        """

        def compute_weights(partition: TransactionDatabase, start: int) -> Array:
            first = (shard - offset - start) % shard_count
            if not len(partition.weights):
                mask = np.zeros(partition.row_count, bool)
                mask[first::shard_count] = True
                return mask
            return np.diff((compute_offsets(partition.weights) - 1 - first) // shard_count)

        return self if shard_count == 1 else self._reweight(compute_weights)

    def draw(self, fraction: float, seed: int | Sequence[int] = 0) -> TransactionDatabase:
        """Keep each transaction, also within a weighted row, with probability `fraction`."""
        random = np.random.default_rng(seed)

        def compute_weights(partition: TransactionDatabase, _: int) -> Array:
            if not len(partition.weights):
                return random.random(partition.row_count) < fraction
            return random.binomial(partition.weights, fraction)

        return self if fraction == 1 else self._reweight(compute_weights)

    def _reweight(self, compute_weights: Callable[[TransactionDatabase, int], Array]) -> Self:
        """Apply `compute_weights(partition, first_transaction)`, and drop the rows of weight 0."""
        parts, start = [], 0
        for partition in self.iter_partitions():
            rows = np.flatnonzero(new_weights := compute_weights(partition, start))
            weights = new_weights[rows] if len(partition.weights) else UNWEIGHTED
            parts.append(self.from_rows(partition.rows.take_rows(rows), self.item_count, weights))
            start += partition.transaction_count
        return self.concat(parts, [np.arange(self.item_count)] * len(parts), self.item_count)

    def condition_on(self, required_items: Array) -> Self:
        """Keep the transactions that contain all `required_items`, and remove those items."""
        id_map = np.arange(self.item_count)
        id_map[required_items] = -1
        return self.take(self.find_rows(required_items)).remap_items(id_map, self.item_count)

    def filter_containing_any(self, item_mask: Array) -> Self:
        """Keep the transactions that contain at least one item of `item_mask`."""
        return self.take(np.unique(self._find_occurrences(item_mask)))

    def find_rows(self, items: Array) -> Array:
        """Return the positions of the rows that contain all of these distinct `items`."""
        item_mask = np.zeros(self.item_count, bool)
        item_mask[items] = True
        hit_counts = np.bincount(self._find_occurrences(item_mask), minlength=self.row_count)
        return np.flatnonzero(hit_counts == len(items))

    def _find_occurrences(self, item_mask: Array) -> Array:
        """Return the row of each occurrence of an item of `item_mask`."""
        offsets, values = self.rows
        hits = np.flatnonzero(gather(item_mask, values))
        return offsets.searchsorted(hits, "right") - 1


def remap(indices: Array, mapping: Array) -> Array:
    """Compute `mapping[indices]` as 32-bit integers, where the index -1 stays -1."""
    return gather(np.append(mapping, -1).astype(np.int32), indices)


def hash_integers(values: Array) -> Array:
    """Apply SplitMix64's finalizer to each integer. Saved results depend on this function."""
    hashes = values.astype(np.uint64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        hashes = (hashes ^ hashes >> shift) * np.uint64(multiplier)
    return hashes


def choose_sample_size(row_count: int) -> int:
    """Choose the number of rows that a prediction is based on."""
    return min(max(row_count // 256, 2**15), 2**18)


def check_weights(weights: Any, row_count: int) -> Array:
    """Copy a user's `weights` to 64-bit integers. None gives `UNWEIGHTED`."""
    if weights is None:
        return UNWEIGHTED
    values = np.asarray(weights)
    if values.shape != (row_count,):
        raise InputError(
            f"weights must have a number for each of {row_count:,} rows, not the shape "
            f"{values.shape}.",
            parameter="weights",
        )
    kind = values.dtype.kind
    is_integral = kind in "iub" or (kind == "f" and (values == np.floor(values)).all())
    if not is_integral or (values < 0).any():
        raise InputError(
            "weights are repeat counts, so they must be whole numbers from 0, with none missing. "
            "Do not pass survey weights or prices: every count and p-value would treat them as "
            "observed baskets.",
            parameter="weights",
        )
    may_overflow = values.sum(dtype=np.float64) > 1.5 * _MAX_TOTAL_WEIGHT
    if may_overflow or int(values.astype(np.uint64).sum()) > _MAX_TOTAL_WEIGHT:
        raise InputError(
            "weights are repeat counts, and these add up to more than the limit of 2**63 - 1 "
            "baskets. If they are IDs, timestamps or amounts, do not pass them.",
            parameter="weights",
        )
    return values.astype(np.int64)


def _from_words(words: Array, row_count: int) -> TransactionDatabase:
    """Copy some columns of a bit matrix."""
    bits = make_bit_matrix(len(words), row_count)
    bits[1:, : words.shape[1]] = words
    return TransactionDatabase.from_bits(bits, row_count, UNWEIGHTED)


def _sample_stratified(size: int, count: int) -> Array:
    """Draw one index from each of `count` equal strata of `range(size)`, to suit sorted data."""
    bounds = np.arange(count + 1) * size // count
    return bounds[:-1] + (np.random.default_rng(0).random(count) * np.diff(bounds)).astype(np.int64)
