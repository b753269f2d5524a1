"""Sorting and searching within the rows of a ragged array."""

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import ITEM_DTYPE, NO_ITEM, allocate, allocate_scratch, copy_values, gather
from .intrinsics import (
    BLOCK_ITEMS,
    get_last_item,
    insert_item,
    load_block,
    sort_block,
    store_block,
    to_int64,
)
from .jit import helper, parallel_kernel
from .ragged import Ragged
from .schedule import Schedule, claim_task, get_rows, get_span, split_by_cost
from .signatures import Matrix, MutableMatrix, MutableVector, Vector

_MAX_INSERTION_LENGTH = 1024


@helper
def insert_sorted(items: Array, start: int, stop: int, item: int, shift: int) -> None:
    """Insert `item` into the sorted blocks over `items[start:stop]`, and store them `shift` on."""
    for position in range(start, stop, BLOCK_ITEMS):
        block = load_block(items, position)
        store_block(items, position + shift, insert_item(block, item))
        item = max(item, get_last_item(block))


@helper
def sort_items(source: Array, start: int, length: int, out: Array, position: int) -> None:
    """Write `source[start:start + length]` to `out[position]` and on, sorted.

    Both arrays need a block of spare capacity. A short row takes a sorting network and vector
    insertions, which never branch on a comparison.
    """
    store_block(out, position, sort_block(load_block(source, start), min(length, BLOCK_ITEMS)))
    if length <= _MAX_INSERTION_LENGTH:
        for size in range(BLOCK_ITEMS, length):
            if size % BLOCK_ITEMS == 0:
                store_block(
                    out, position + size, sort_block(load_block(out, position), to_int64(0))
                )
            insert_sorted(out, position, position + size + 1, source[start + size], to_int64(0))
        return
    for index in range(BLOCK_ITEMS, length):
        out[position + index] = source[start + index]
    gap = length
    while gap > 1:  # Shell sort, which compiles in a fraction of the time of Numba's own.
        gap = gap * 5 // 11 | 1
        for index in range(position + gap, position + length):
            item, target = out[index], index
            while target >= position + gap and out[target - gap] > item:
                out[target] = out[target - gap]
                target -= gap
            out[target] = item


def sort_rows(rows: Ragged, id_map: Array | None = None) -> Ragged:
    """Sort the values of each row, after replacing each by its entry in `id_map`, if given.

    >>> sort_rows(Ragged.from_lists([[0, 1], [1, 2]]), np.array([50, 10, 30], ITEM_DTYPE)).tolist()
    [[10, 50], [10, 30]]
    """
    values = rows.values if id_map is None else gather(id_map, rows.values)
    rows = Ragged(rows.offsets, np.ascontiguousarray(values, ITEM_DTYPE))
    schedule, out = split_by_cost(rows.offsets, 3), allocate(len(values), ITEM_DTYPE)
    size = 2 * (int(rows.lengths.max(initial=0)) + BLOCK_ITEMS)
    _sort_rows(schedule, rows, allocate_scratch(schedule, size, ITEM_DTYPE), out)
    return Ragged(rows.offsets, out)


@parallel_kernel
def _sort_rows(
    schedule: Schedule,
    rows: Ragged,
    scratch: MutableMatrix[np.uint32],
    out: MutableVector[np.uint32],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            _sort_row_range(rows, get_rows(schedule, thread), scratch[thread], out)


@helper
def _sort_row_range(rows: Ragged, indices: range, scratch: Array, out: Array) -> None:
    middle, end = len(scratch) // 2, rows.offsets[indices.stop]
    for row in indices:
        start, length = rows.offsets[row], rows.offsets[row + 1] - rows.offsets[row]
        copy_values(rows.values, start, length, scratch, to_int64(0), middle)
        sort_items(scratch, to_int64(0), length, scratch, middle)
        copy_values(scratch, middle, length, out, start, end)


def argsort_rows(rows: Ragged, row_indices: Array, keys: Array) -> Array:
    """Return the positions that sort the non-negative `keys` of each of `rows`, stably.

    >>> rows = Ragged.from_lists([[7, 2, 7], [9, 1]])
    >>> argsort_rows(rows, rows.get_row_indices(), rows.values.astype(np.int64)).tolist()
    [1, 0, 2, 4, 3]
    """
    offsets, bits = rows.offsets, int(rows.lengths.max(initial=0)).bit_length()
    if int(keys.max(initial=0)) + 1 << bits >= NO_ITEM:
        return np.lexsort((keys, row_indices))
    starts = gather(offsets, row_indices)
    packed = (keys << bits | np.arange(len(keys)) - starts).astype(ITEM_DTYPE)
    return starts + (sort_rows(Ragged(offsets, packed)).values & (1 << bits) - 1)


def search_rows(table: Ragged, scores: Array, rows: Array, queries: Ragged) -> tuple[Array, Array]:
    """Find the sorted values of row r of `queries` in each of the sorted rows `table[rows[r]]`.

    Returns each value's position in each of those rows, or `NO_ITEM`, and the minimum of the
    `scores` at those positions, or 0 if one is missing. A row of `NO_ITEM` is empty.

    >>> table, scores = Ragged.from_lists([[2, 5], [5, 8]]), np.array([40, 30, 20, 10])
    >>> rows, queries = np.array([[0, 1]], ITEM_DTYPE), Ragged.from_lists([[5, 8]])
    >>> positions, minima = search_rows(table, scores, rows, queries)
    >>> positions[0].tolist(), minima.tolist()
    ([1, 2], [20, 0])
    """
    positions = allocate((len(queries.values), rows.shape[1]), ITEM_DTYPE)
    minima, schedule = (
        allocate(len(positions), np.int64),
        split_by_cost(queries.offsets, 5 * rows.shape[1]),
    )
    _search_rows(schedule, table, scores, rows, queries, positions, minima)
    return positions, minima


@parallel_kernel
def _search_rows(
    schedule: Schedule,
    table: Ragged,
    scores: Vector[np.int64],
    rows: Matrix[np.uint32],
    queries: Ragged,
    positions: MutableMatrix[np.uint32],
    minima: MutableVector[np.int64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for query in get_rows(schedule, thread):
                _search_query(table, scores, rows, queries, query, positions, minima)


@helper
def _search_query(
    table: Ragged,
    scores: Array,
    rows: Array,
    queries: Ragged,
    query: int,
    positions: Array,
    minima: Array,
) -> None:
    indices = get_span(queries.offsets, query)
    for index in indices:
        minima[index] = 2**63 - 1
    for column in range(rows.shape[1] if len(indices) else 0):
        row = rows[uintp(query), column]
        start, stop = (0, 0) if row == NO_ITEM else (table.offsets[row], table.offsets[row + 1])
        for index in indices:
            value, length = queries.values[index], stop - start
            while length > 1:  # A binary search whose comparisons do not branch.
                half = length >> 1
                start += half & -to_int64(table.values[uintp(start + half)] <= value)
                length -= half
            is_found = start < stop and table.values[uintp(start)] == value
            positions[index, column] = start if is_found else NO_ITEM
            minima[index] = min(minima[index], scores[uintp(start)] if is_found else 0)
