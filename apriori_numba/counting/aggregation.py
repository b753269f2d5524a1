"""Aggregates over the transactions that contain each itemset: counts by group, and utilities."""

from collections.abc import Iterator

import numpy as np

from ..config import get_config
from ..data.database import TransactionDatabase
from ..data.dataset import ItemUtilities
from ..kernels.aggregation import CustomerTotals, add_amounts, add_counts_by_group
from ..kernels.arrays import ITEM_DTYPE, gather, mask_used
from ..kernels.intrinsics import BLOCK_BITS
from ..kernels.packing import pack_rows
from ..kernels.ragged import Ragged
from ..typing import Array


def count_by_group(
    database: TransactionDatabase, sets: Ragged, groups: Array, group_count: int
) -> Array:
    """Count each of `sets` (rows) in each group (columns). `groups` has each transaction's."""
    packer, weights = _PartitionPacker(database, sets), database.get_row_weights()
    groups, counts = groups.astype(np.int64), np.zeros((sets.row_count, group_count), np.int64)
    sets = packer.remap_items(sets)
    for rows, item_rows in packer.iter_matrices():
        add_counts_by_group(item_rows, sets, groups[rows], weights[rows], counts)
    return counts


def sum_item_utilities(
    database: TransactionDatabase, utilities: ItemUtilities, sets: Ragged
) -> tuple[Array, CustomerTotals | None]:
    """Sum the utility of each item of `sets`, over the transactions that contain its whole set.

    If `utilities` have customers, this also summarizes the utility of each set by customer.
    """
    customers, totals = np.empty(0, np.int64), CustomerTotals.make_empty(0)
    if utilities.customers is not None:
        ids = utilities.customers.factorize()[0].astype(np.int64)
        ids = np.where(ids < 0, len(ids) + np.arange(len(ids)), ids)
        order = ids.argsort(stable=True)
        database, utilities, customers = database.take(order), utilities.take(order), ids[order]
        totals = CustomerTotals.make_empty(sets.row_count)
    packer, sums = _PartitionPacker(database, sets), np.zeros(len(sets.values))
    sets, offsets = packer.remap_items(sets), utilities.items.offsets
    for rows, item_rows in packer.iter_matrices():
        items = packer.remap_items(utilities.items.slice_rows(rows))
        amounts = utilities.amounts[offsets[rows.start] : offsets[rows.stop]]
        amounts = np.ascontiguousarray(amounts, float)
        add_amounts(item_rows, sets, items, amounts, customers[rows], sums, totals)
    return sums, None if utilities.customers is None else totals


class _PartitionPacker:
    """Packs partitions of a database as unweighted bit matrices of only the items in `sets`."""

    def __init__(self, database: TransactionDatabase, sets: Ragged) -> None:
        is_used = mask_used(sets.values, database.item_count)
        self._database, self._item_count = database, int(np.count_nonzero(is_used))
        self._id_map = np.where(is_used, is_used.cumsum() - 1, self._item_count).astype(ITEM_DTYPE)

    def remap_items(self, rows: Ragged) -> Ragged:
        """Replace each item by its row in the matrices, which is out of range if it has none."""
        return Ragged(rows.offsets, gather(self._id_map, rows.values))

    def iter_matrices(self) -> Iterator[tuple[slice, Array]]:
        """Yield the rows and the bit matrix of each partition, which is sized to stay in cache."""
        block_count = max(get_config().cache_bytes // (self._item_count + 1) // BLOCK_BITS, 1)
        partition_size, row_count = block_count * BLOCK_BITS, self._database.row_count
        for start in range(0, row_count if self._item_count else 0, partition_size):
            rows = slice(start, min(start + partition_size, row_count))
            partition = self._database.rows.slice_rows(rows)
            yield rows, pack_rows(partition, self._id_map, self._item_count)[1:]
