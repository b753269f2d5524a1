"""Sums of weights or amounts over the tidset of each itemset.

`item_rows` are the rows of an unweighted bit matrix, and the itemsets are not empty.
"""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import ITEM_DTYPE, allocate_scratch, compute_offsets
from .intrinsics import (
    BLOCK_WORDS,
    count_trailing_zeros,
    fill_block,
    load_block,
    mask_nonzero_words,
    popcount,
    store_block,
    to_int64,
)
from .jit import helper, kernel, parallel_kernel
from .ragged import Ragged
from .schedule import Schedule, claim_task, get_rows, get_span, split_by_cost
from .signatures import Matrix, MutableMatrix, MutableVector, Vector


def allocate_workspace(item_rows: Array, itemsets: Ragged) -> tuple[Schedule, Array, Array]:
    """Schedule `itemsets`, and allocate each thread's block and tidset for `list_tidset`."""
    # A word costs about 1 ns for the AND, and on dense data far more for its set bits.
    schedule = split_by_cost(itemsets.offsets, 20 + 16 * (width := item_rows.shape[1]))
    blocks = allocate_scratch(schedule, BLOCK_WORDS, np.int64)
    return schedule, blocks, allocate_scratch(schedule, 64 * width, ITEM_DTYPE)


def add_counts_by_group(
    item_rows: Array, itemsets: Ragged, groups: Array, weights: Array, out: Array
) -> None:
    """Add the weight of each transaction t that contains itemset i to `out[i, groups[t]]`."""
    schedule, blocks, tidsets = allocate_workspace(item_rows, itemsets)
    _add_counts_by_group(schedule, item_rows, itemsets, groups, weights, blocks, tidsets, out)


class CustomerTotals(NamedTuple):
    """For each itemset, a running summary of its amounts by customer, in order of customer ID."""

    counts: MutableVector[np.int64]
    """The number of customers so far."""
    last_customers: MutableVector[np.int64]
    last_totals: MutableVector[np.float64]
    earlier_maxima: MutableVector[np.float64]
    """The highest total of the customers before the last."""

    @classmethod
    def make_empty(cls, itemset_count: int) -> CustomerTotals:
        """Make the summary of no transactions."""
        counts, last_customers = np.zeros(itemset_count, np.int64), np.full(itemset_count, -1)
        return cls(counts, last_customers, *np.full((2, itemset_count), -np.inf))

    @property
    def maxima(self) -> Array:
        """The highest total of one customer, or minus infinity if there is none."""
        return np.maximum(self.last_totals, self.earlier_maxima)


def add_amounts(
    item_rows: Array,
    itemsets: Ragged,
    transactions: Ragged,
    amounts: Array,
    customers: Array,
    out: Array,
    totals: CustomerTotals,
) -> None:
    """Add to each item of each itemset its `amounts` in the transactions that contain the itemset.

    `amounts` parallel the items of `transactions`. An item outside `item_rows` is skipped.
    `customers` has the ascending customer ID of each transaction. If it is empty, `totals` are
    not updated.
    """
    ranks = compute_offsets(np.bitwise_count(item_rows).ravel())
    _scatter_amounts(item_rows, ranks, transactions, amounts, by_bit := np.zeros(ranks[-1]))
    schedule, blocks, tidsets = allocate_workspace(item_rows, itemsets)
    _add_amounts(
        schedule, item_rows, ranks, by_bit, itemsets, customers, blocks, tidsets, out, totals
    )


@helper
def _get_bit_rank(item_rows: Array, ranks: Array, item: int, column: int) -> int:
    """Count the set bits of all `item_rows` before one bit. `ranks` has that for each word."""
    earlier_bits = to_int64(item_rows[item, column >> 6]) & ~(-1 << (column & 63))
    return ranks[uintp(item * item_rows.shape[1] + (column >> 6))] + popcount(earlier_bits)


@helper
def list_tidset(item_rows: Array, itemsets: Ragged, row: int, block: Array, out: Array) -> int:
    """Write the transactions that contain the itemset `row` to `out`, and count them."""
    size = 0
    for first in range(0, item_rows.shape[1], BLOCK_WORDS):
        common = fill_block(to_int64(-1))
        for position in get_span(itemsets.offsets, row):
            common = common & load_block(item_rows[itemsets.values[position]], first)
        store_block(block, to_int64(0), common)
        lanes = mask_nonzero_words(common)
        while lanes:
            lane, lanes = count_trailing_zeros(lanes), lanes & lanes - 1
            bits = block[uintp(lane)]
            while bits:
                out[uintp(size)] = 64 * (first + lane) + count_trailing_zeros(bits)
                size, bits = size + 1, bits & bits - 1
    return size


@parallel_kernel
def _add_counts_by_group(
    schedule: Schedule,
    item_rows: Matrix[np.uint64],
    itemsets: Ragged,
    groups: Vector[np.int64],
    weights: Vector[np.int64],
    blocks: MutableMatrix[np.int64],
    tidsets: MutableMatrix[np.uint32],
    out: MutableMatrix[np.int64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for row in get_rows(schedule, thread):
                size = list_tidset(item_rows, itemsets, row, blocks[thread], tidsets[thread])
                for index in range(size):
                    transaction = tidsets[thread, index]
                    out[row, uintp(groups[transaction])] += weights[transaction]


@kernel
def _scatter_amounts(
    item_rows: Matrix[np.uint64],
    ranks: Vector[np.int64],
    transactions: Ragged,
    amounts: Vector[np.float64],
    out: MutableVector[np.float64],
) -> None:
    for row in range(len(transactions.offsets) - 1):
        for position in get_span(transactions.offsets, row):
            item = transactions.values[position]
            if item < len(item_rows):
                out[_get_bit_rank(item_rows, ranks, item, row)] += amounts[position]


@parallel_kernel
def _add_amounts(
    schedule: Schedule,
    item_rows: Matrix[np.uint64],
    ranks: Vector[np.int64],
    amounts: Vector[np.float64],
    itemsets: Ragged,
    customers: Vector[np.int64],
    blocks: MutableMatrix[np.int64],
    tidsets: MutableMatrix[np.uint32],
    out: MutableVector[np.float64],
    totals: CustomerTotals,
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for row in get_rows(schedule, thread):
                size = list_tidset(item_rows, itemsets, row, blocks[thread], tidsets[thread])
                for position in get_span(itemsets.offsets, row):
                    item = itemsets.values[position]
                    out[position] += _sum_amounts(
                        item_rows, ranks, amounts, item, tidsets[thread], size
                    )
                for index in range(size if len(customers) else 0):
                    transaction = tidsets[thread, index]
                    amount = _sum_transaction(item_rows, ranks, amounts, itemsets, row, transaction)
                    _add_to_customer(totals, row, customers[transaction], amount)


@helper
def _sum_amounts(
    item_rows: Array, ranks: Array, amounts: Array, item: int, tidset: Array, size: int
) -> float:
    total = 0.0
    for index in range(size):
        total += amounts[uintp(_get_bit_rank(item_rows, ranks, item, tidset[index]))]
    return total


@helper
def _sum_transaction(
    item_rows: Array, ranks: Array, amounts: Array, itemsets: Ragged, row: int, transaction: int
) -> float:
    """Sum the amounts of the items of the itemset `row` in one `transaction` that contains it."""
    total = 0.0
    for position in get_span(itemsets.offsets, row):
        rank = _get_bit_rank(item_rows, ranks, itemsets.values[position], transaction)
        total += amounts[uintp(rank)]
    return total


@helper
def _add_to_customer(totals: CustomerTotals, row: int, customer: int, amount: float) -> None:
    if customer == totals.last_customers[row]:
        totals.last_totals[row] += amount
    else:
        totals.earlier_maxima[row] = max(totals.earlier_maxima[row], totals.last_totals[row])
        totals.last_customers[row], totals.last_totals[row] = customer, amount
        totals.counts[row] += 1
