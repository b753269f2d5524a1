"""Closed itemsets of a few long transactions, by a search of the transposed database.

A closed itemset and its tidset, the transactions that contain it, determine each other. So the
transposed database has the same closed sets, with count and length exchanged, as in Carpenter:

    transaction   items       item   tidset       closed set   its tidset
    1             a b c       a      1 2          a b          1 2
    2             a b         b      1 2          a b c        1
                              c      1
"""

from dataclasses import replace
from math import comb

import numpy as np

from ..checks import UNLIMITED
from ..config import get_config
from ..data.database import TransactionDatabase
from ..kernels.packing import intersect_rows, pack_rows
from ..kernels.ragged import group_by
from ..lattice.itemsets import CountedItemsets, require_itemset_memory
from .options import MiningOptions

_MAX_ROWS = 512
_MAX_SHORT_TIDSETS = 2**17
"""The search passes through the tidsets of fewer than `min_count` rows, which are no results."""


def should_transpose(database: TransactionDatabase, options: MiningOptions) -> bool:
    """Return whether `options` are answered faster on the transposed `database`."""
    is_constrained = options.containing or options.ancestors or options.max_length < UNLIMITED
    if options.kind != "closed" or is_constrained or len(database.weights):
        return False
    row_count, counts = database.row_count, database.item_counts
    counts = counts[counts >= options.min_count]
    return (
        0 < row_count <= min(_MAX_ROWS, len(counts) // 4)
        and counts.sum() >= row_count * get_config().wide_transaction_length
        and sum(comb(row_count, size) for size in range(min(options.min_count, row_count + 1)))
        <= _MAX_SHORT_TIDSETS
    )


def transpose_database(
    database: TransactionDatabase, options: MiningOptions
) -> tuple[TransactionDatabase, MiningOptions]:
    """Make each item's tidset a transaction, and exchange the minimum count and length."""
    rows = database.rows
    tidsets = group_by(rows.values, database.item_count, rows.get_row_indices())
    exchanged = replace(options, min_count=options.min_length, min_length=options.min_count)
    return TransactionDatabase.from_rows(tidsets, database.row_count), exchanged


def convert_tidsets(transposed: TransactionDatabase, tidsets: CountedItemsets) -> CountedItemsets:
    """Replace each closed tidset by the items that its transactions share, shortest first."""
    sets, lengths = tidsets.take(group_by(tidsets.counts, transposed.row_count + 1).values)
    require_itemset_memory(sets.row_count, int(lengths.sum()))
    matrix = pack_rows(transposed.rows, np.arange(transposed.item_count), transposed.item_count)
    return CountedItemsets(intersect_rows(matrix[1:], sets, lengths), sets.lengths)
