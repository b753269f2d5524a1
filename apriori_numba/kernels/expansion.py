"""Writing itemsets out in full: as sorted item IDs, grouped by length.

Task t writes its itemsets of length k to the rows `first_rows[t, k]:first_rows[t + 1, k]`,
and none that is longer than the last column of `first_rows`.
"""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import ITEM_DTYPE, NO_ITEM, allocate_scratch
from .intrinsics import (
    BLOCK_ITEMS,
    BLOCK_WORDS,
    insert_item,
    load_block,
    popcount,
    prefetch,
    store_block,
    to_int64,
)
from .jit import helper, parallel_kernel
from .ragged import Ragged
from .schedule import Schedule, claim_task, get_rows, get_span, get_task
from .signatures import Matrix, MutableMatrix, MutableVector, Vector
from .sorting import insert_sorted, sort_items

_MAX_TABLE_ITEMS = 7
"""Up to this many optional items are combined in a table, where no step waits for the last."""
_TABLE_SIZE = BLOCK_ITEMS << _MAX_TABLE_ITEMS


class Classes(NamedTuple):
    """The arrays of a `lattice.level.Level` that say which itemsets it stands for."""

    prefixes: Matrix[np.uint32]
    prefix_counts: Vector[np.int64]
    offsets: Vector[np.int64]
    items: Vector[np.uint32]
    counts: Vector[np.int64]
    perfect_offsets: Vector[np.int64]
    perfect_items: Vector[np.uint32]
    inherited_counts: Vector[np.int64]


class ItemsetTable(NamedTuple):
    """The output. Row r, if it has k items, starts at `values[bases[k] + k * r]`."""

    offsets: MutableVector[np.int64]
    values: MutableVector[np.uint32]
    counts: MutableVector[np.int64]
    bases: Vector[np.int64]


def count_by_optional_items(schedule: Schedule, classes: Classes, max_optional: int) -> Array:
    """For each task's classes, count the rows and own perfect extensions by optional items."""
    histograms = np.zeros((schedule.task_count, max_optional + 1 + BLOCK_WORDS), np.int64)
    _count_by_optional_items(schedule, classes, histograms)
    return histograms[:, : max_optional + 1]


@parallel_kernel
def _count_by_optional_items(
    schedule: Schedule, classes: Classes, out: MutableMatrix[np.int64]
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            _count_class_range(classes, get_rows(schedule, thread), out[get_task(schedule, thread)])


@helper
def _count_class_range(classes: Classes, indices: range, histogram: Array) -> None:
    offsets = classes.perfect_offsets
    for index in indices:
        perfect_count = offsets[uintp(index + 1)] - offsets[index]
        histogram[uintp(perfect_count)] += (
            classes.offsets[uintp(index + 1)] - classes.offsets[index]
        )
        optional_count = classes.inherited_counts[index]
        while optional_count < perfect_count:
            histogram[uintp(optional_count)] += 1
            optional_count += 1


@helper
def _write_itemset(
    items: Array, start: int, length: int, count: int, cursors: Array, out: ItemsetTable
) -> None:
    """Write `length` items to the row `cursors[2 * length]`. The next cursor is its limit."""
    row = cursors[uintp(2 * length)]
    cursors[uintp(2 * length)], position = row + 1, out.bases[uintp(length)] + length * row
    out.offsets[uintp(row)], out.counts[uintp(row)] = position, count
    prefetch(out.values, position + 16 * BLOCK_ITEMS)
    if length <= BLOCK_ITEMS <= length * (cursors[uintp(2 * length + 1)] - row):
        store_block(
            out.values, position, load_block(items, start)
        )  # Later rows overwrite the excess.
    else:
        index = 0
        while index < length:
            out.values[uintp(position + index)], index = items[uintp(start + index)], index + 1


@helper
def _load_cursors(first_rows: Array, task: int, cursors: Array) -> None:
    for length in range(first_rows.shape[1]):
        cursors[2 * length], cursors[2 * length + 1] = (
            first_rows[task, length],
            first_rows[task + 1, length],
        )


def write_combinations(
    schedule: Schedule,
    classes: Classes,
    item_ids: Array,
    first_rows: Array,
    min_length: int,
    out: ItemsetTable,
) -> None:
    """Write each row of `classes` with each subset of its perfect extensions."""
    max_length = first_rows.shape[1] - 1
    stride = (max_length // BLOCK_ITEMS + 1) * BLOCK_ITEMS
    (
        stacks := allocate_scratch(schedule, _TABLE_SIZE + (max_length + 2) * stride, ITEM_DTYPE)
    ).fill(NO_ITEM)
    cursors, choices = (allocate_scratch(schedule, 2 * max_length + 2, np.int64) for _ in range(2))
    _write_combinations(
        schedule, classes, item_ids, first_rows, min_length, stacks, cursors, choices, out
    )


@parallel_kernel
def _write_combinations(
    schedule: Schedule,
    classes: Classes,
    item_ids: Vector[np.uint32],
    first_rows: Matrix[np.int64],
    min_length: int,
    stacks: MutableMatrix[np.uint32],
    cursors: MutableMatrix[np.int64],
    choices: MutableMatrix[np.int64],
    out: ItemsetTable,
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            _load_cursors(first_rows, get_task(schedule, thread), cursors[thread])
            lengths, scratch = (
                (min_length, first_rows.shape[1] - 1),
                (stacks[thread], cursors[thread], choices[thread]),
            )
            _write_class_range(classes, get_rows(schedule, thread), item_ids, lengths, scratch, out)


@helper
def _push_item(stack: Array, stride: int, length: int, item: int) -> None:
    """Make the stack's sorted itemset of `length + 1` items from that of `length` items."""
    start = _TABLE_SIZE + length * stride
    insert_sorted(stack, start, start + length + 1, item, stride)


@helper
def _write_class_range(
    classes: Classes,
    indices: range,
    item_ids: Array,
    lengths: tuple[int, int],
    scratch: tuple[Array, Array, Array],
    out: ItemsetTable,
) -> None:
    prefixes, stack, stride = (
        classes.prefixes,
        scratch[0],
        (lengths[1] // BLOCK_ITEMS + 1) * BLOCK_ITEMS,
    )
    for index in indices:
        depth = 0
        while (
            index > indices.start
            and depth < prefixes.shape[1]
            and prefixes[index, depth] == prefixes[index - 1, depth]
        ):
            depth += 1
        for position in range(depth, prefixes.shape[1]):
            _push_item(stack, stride, position, item_ids[prefixes[index, uintp(position)]])
        perfect, rows = get_span(classes.perfect_offsets, index), get_span(classes.offsets, index)
        for position in range(
            perfect.start + classes.inherited_counts[index], perfect.stop + len(rows)
        ):
            if position < perfect.stop:
                item, count = classes.perfect_items[uintp(position)], classes.prefix_counts[index]
            else:
                row = uintp(rows.start + position - perfect.stop)
                item, count = classes.items[row], classes.counts[row]
            _push_item(stack, stride, prefixes.shape[1], item_ids[item])
            optional = range(perfect.start, min(position, perfect.stop))
            _write_subsets(
                classes.perfect_items,
                optional,
                item_ids,
                prefixes.shape[1] + 1,
                count,
                lengths,
                scratch,
                out,
            )


@helper
def _write_subsets(
    items: Array,
    optional: range,
    item_ids: Array,
    base_length: int,
    count: int,
    lengths: tuple[int, int],
    scratch: tuple[Array, Array, Array],
    out: ItemsetTable,
) -> None:
    """Write the stack's itemset of `base_length` items with each subset of `items[optional]`.

    Subsets are visited depth first. Each is followed by its unions with the subsets of the items
    before its own first, so their order is that of their binary numbers.
    """
    (min_length, max_length), (stack, cursors, choices) = lengths, scratch
    stride, length, available = (
        (max_length // BLOCK_ITEMS + 1) * BLOCK_ITEMS,
        base_length,
        len(optional),
    )
    while True:
        choice = max(min_length - length - 1, 0) if length < max_length else available
        if length >= min_length:
            _write_itemset(stack, _TABLE_SIZE + length * stride, length, count, cursors, out)
            if available and length < min(max_length, BLOCK_ITEMS):
                choice = min(available, _MAX_TABLE_ITEMS, min(max_length, BLOCK_ITEMS) - length)
                store_block(stack, to_int64(0), load_block(stack, _TABLE_SIZE + length * stride))
                for digit in range(choice):  # Row k of the table has the items of the bits of k.
                    item = item_ids[items[uintp(optional.start + digit)]]
                    for row in range(1 << digit, 2 << digit):
                        block = insert_item(
                            load_block(stack, (row - (1 << digit)) * BLOCK_ITEMS), item
                        )
                        store_block(stack, row * BLOCK_ITEMS, block)
                        _write_itemset(
                            stack, row * BLOCK_ITEMS, length + popcount(row), count, cursors, out
                        )
        while choice >= available and length > base_length:
            choice, length = available + 1, length - 1
            available = choices[uintp(length)]
        if choice >= available:
            return
        _push_item(stack, stride, length, item_ids[items[uintp(optional.start + choice)]])
        choices[uintp(length)], available, length = available, choice, length + 1


def write_unions(
    schedule: Schedule,
    prefixes: Array,
    suffixes: Ragged,
    counts: Array,
    item_ids: Array,
    first_rows: Array,
    out: ItemsetTable,
    first_items: Array,
) -> None:
    """Write each row of `prefixes` with its `suffixes`, and its first item to `first_items`."""
    items = allocate_scratch(schedule, 2 * (first_rows.shape[1] + BLOCK_ITEMS), ITEM_DTYPE)
    cursors = allocate_scratch(schedule, 2 * first_rows.shape[1], np.int64)
    _write_unions(
        schedule, prefixes, suffixes, counts, item_ids, first_rows, items, cursors, out, first_items
    )


@parallel_kernel
def _write_unions(
    schedule: Schedule,
    prefixes: Matrix[np.uint32],
    suffixes: Ragged,
    counts: Vector[np.int64],
    item_ids: Vector[np.uint32],
    first_rows: Matrix[np.int64],
    items: MutableMatrix[np.uint32],
    cursors: MutableMatrix[np.int64],
    out: ItemsetTable,
    first_items: MutableVector[np.uint32],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            _load_cursors(first_rows, get_task(schedule, thread), cursors[thread])
            for row in get_rows(schedule, thread):
                _write_union(
                    prefixes,
                    suffixes,
                    counts,
                    row,
                    item_ids,
                    items[thread],
                    cursors[thread],
                    out,
                    first_items,
                )


@helper
def _write_union(
    prefixes: Array,
    suffixes: Ragged,
    counts: Array,
    row: int,
    item_ids: Array,
    items: Array,
    cursors: Array,
    out: ItemsetTable,
    first_items: Array,
) -> None:
    length, middle = 0, len(items) // 2
    while length < prefixes.shape[1]:
        items[length], length = item_ids[prefixes[uintp(row), length]], length + 1
    for position in get_span(suffixes.offsets, row):
        items[uintp(length)], length = item_ids[suffixes.values[position]], length + 1
    first_items[uintp(cursors[uintp(2 * length)])] = items[0] if prefixes.shape[1] else NO_ITEM
    sort_items(items, to_int64(0), length, items, middle)
    _write_itemset(items, middle, length, counts[uintp(row)], cursors, out)
