"""Scaling a small data set up to any number of transactions, for the scaling experiment."""

import numpy as np

from .. import memory
from ..kernels.arrays import compute_offsets
from ..kernels.packing import UNWEIGHTED, make_bit_matrix, pack_rows
from ..kernels.ragged import Ragged
from .database import TransactionDatabase
from .dataset import Dataset

_MIN_BLOCK_BYTES = 2**13
"""The minimum size, in one item's bit row, of the shuffled block that is repeated."""


def replicate(dataset: Dataset, row_count: int) -> Dataset:
    """Make `row_count` unweighted rows: whole shuffled copies, then a sample for the remainder.

    They are stored as a bit matrix if that takes less memory than listing their items.
    """
    database = dataset.database
    bytes_as_bits = database.item_count / 8
    bytes_as_rows = 4 + 4 * database.item_counts.sum(dtype=float) / database.transaction_count
    is_dense = bytes_as_bits <= bytes_as_rows
    memory.require_bytes(
        row_count * (bytes_as_bits if is_dense else 2 * bytes_as_rows + 16),
        f"Replicating to {row_count:,} baskets",
        "Ask for fewer rows.",
    )
    repeat = _repeat_bits if is_dense else _repeat_rows
    block = _build_block(database, row_count)
    return Dataset(repeat(block, database.item_count, row_count), dataset.vocabulary)


def _build_block(database: TransactionDatabase, row_count: int) -> Ragged:
    """Shuffle a multiple of 8 copies, which fill whole bytes, or just `row_count` rows."""
    random, size = np.random.default_rng(0), database.transaction_count
    copy_count = min(8 * -(-_MIN_BLOCK_BYTES // size), -(-row_count // size))
    transactions = random.choice(size, min(size, row_count), replace=False)
    rows = database.get_row_weights().cumsum().searchsorted(transactions, "right")
    order = random.permuted(np.tile(rows, (copy_count, 1)), axis=1).ravel()
    return database.rows.take_rows(order[:row_count])


def _repeat_bits(block: Ragged, item_count: int, row_count: int) -> TransactionDatabase:
    packed = pack_rows(block, np.arange(item_count), item_count).view(np.uint8)
    bits, byte_count = make_bit_matrix(item_count, row_count), -(-row_count // 8)
    patterns = packed[1:, : -(-block.row_count // 8)]
    for row, pattern in zip(bits[1:].view(np.uint8), patterns, strict=True):
        row[:byte_count] = np.resize(pattern, byte_count)
        row[byte_count - 1] &= 0xFF >> (-row_count % 8)
    return TransactionDatabase.from_bits(bits, row_count, UNWEIGHTED)


def _repeat_rows(block: Ragged, item_count: int, row_count: int) -> TransactionDatabase:
    offsets = compute_offsets(np.resize(block.lengths, row_count))
    rows = Ragged(offsets, np.resize(block.values, offsets[-1]))
    return TransactionDatabase.from_rows(rows, item_count)
