"""Sparse data, for which one bit matrix would be mostly zeros: sorted transactions, by first item.

An index lists, for each item, the *suffix* that follows it in each transaction. Walking those
counts the item's pairs, and packs its projection.
"""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import uintp

from ..exceptions import Arguments, TooManyResults
from ..typing import Array
from .arrays import (
    ITEM_DTYPE,
    NO_ITEM,
    allocate,
    allocate_aligned,
    allocate_scratch,
    compute_offsets,
)
from .buffer import OutputBuffer, append_extension, finish_parent, has_capacity, reserve_capacity
from .intrinsics import (
    BLOCK_BITS,
    BLOCK_ITEMS,
    BLOCK_WORDS,
    count_trailing_zeros,
    fill_block,
    get_block_length,
    load_block,
    mask_at_least,
    prefetch,
    store_block,
    to_int64,
)
from .jit import helper, parallel_kernel
from .matrices import Projections, index_members, pad_width, pad_widths
from .packing import get_weight
from .ragged import Ragged
from .schedule import (
    Schedule,
    claim_task,
    get_rows,
    get_span,
    get_task,
    split_by_cost,
    split_for_reduction,
)
from .signatures import MutableMatrix, MutableVector, Vector
from .sorting import sort_items

_LAST_FLAG = 2**31
"""Marks the last item of a transaction."""
_MAX_NARROW_ITEMS = 2**15
_BLOCK_BYTES = BLOCK_BITS // 8
_PREFETCH_DISTANCE = 24
_CHUNK_ITEMS = 2048
"""The items that are processed in one loop, across the ends of transactions."""


class SuffixIndex(NamedTuple):
    """The suffixes of item i are those from `offsets[i]` to `offsets[i + 1]`."""

    item_bytes: Vector[np.uint8]
    """The sorted transactions, and a block of padding. The top bit marks each one's last item.

    Items have 16 bits if they fit, which halves the memory traffic, and otherwise 32.
    """
    offsets: Vector[np.int64]
    starts: Vector[np.uint32]
    """Where each suffix starts among the items."""
    weights: Vector[np.int64]
    """Of each suffix, or `UNWEIGHTED`."""
    total_lengths: Vector[np.int64]
    """For each item, the total length of its suffixes."""


class _SortedRows(NamedTuple):
    """The transactions that keep two items or more. Each task's start where its input does."""

    items: MutableVector[np.uint32]
    weights: MutableVector[np.int64]
    starts: Vector[np.int64]
    stops: MutableVector[np.int64]
    weight_stops: MutableVector[np.int64]
    suffix_counts: MutableMatrix[np.int64]
    """For each task and item. The empty suffixes go to one more item, which spares a branch."""
    item_count: int


def build_index(rows: Ragged, weights: Array, ranks: Array, item_count: int) -> SuffixIndex:
    """Replace items by their `ranks`, drop those ranked `NO_ITEM`, sort each row, and index it.

    >>> rows = Ragged.from_lists([[2, 0, 1], [3, 1, 0]])
    >>> ranks = np.array([0, 1, 2, NO_ITEM], ITEM_DTYPE)
    >>> index = build_index(rows, np.empty(0, np.int64), ranks, 3)
    >>> index.offsets.tolist(), index.total_lengths.tolist()
    ([0, 2, 3, 3], [3, 1, 0])
    """
    schedule = split_for_reduction(rows.offsets, 5, 8 * item_count)
    bounds, task_count = schedule.bounds, schedule.task_count
    starts = rows.offsets[bounds] + BLOCK_ITEMS * np.arange(task_count + 1)
    if starts[-1] >= NO_ITEM:
        raise TooManyResults(
            f"Sparse data may have {NO_ITEM:,} items in all its transactions, and this has "
            f"{len(rows.values):,}.",
            code="too_many_items",
            value=len(rows.values),
            limit=NO_ITEM,
            suggestions={"Pack a part at a time": Arguments(method="partition")},
        )
    counts, lengths = np.zeros((2, task_count, item_count + BLOCK_WORDS), np.int64)
    items, sorted_weights = allocate(starts[-1], ITEM_DTYPE), np.empty_like(weights)
    sorted_rows = _SortedRows(
        items, sorted_weights, starts, starts.copy(), bounds.copy(), counts, item_count
    )
    ranked, positions = (
        allocate_scratch(schedule, len(ranks) + 2 * _CHUNK_ITEMS, ITEM_DTYPE) for _ in range(2)
    )
    _sort_transactions(schedule, *rows, weights, ranks, ranked, positions, sorted_rows)

    offsets = compute_offsets(counts[:, :item_count].T.ravel())
    counts[:, :item_count] = offsets[1:].reshape(item_count, task_count).T
    size, counts[:, item_count] = offsets[-1], offsets[-1] + BLOCK_ITEMS * np.arange(task_count) + 1
    suffix_starts = allocate(size + BLOCK_ITEMS * task_count, ITEM_DTYPE)
    suffix_weights = allocate(len(suffix_starts) if len(weights) else 0, np.int64)
    is_narrow = item_count <= _MAX_NARROW_ITEMS
    narrow_items = allocate((len(items) + BLOCK_ITEMS) * is_narrow, np.uint16)
    _index_suffixes(schedule, sorted_rows, lengths, suffix_starts, suffix_weights, narrow_items)
    total_lengths = lengths[:, :item_count].sum(axis=0)
    return SuffixIndex(
        (narrow_items if is_narrow else items).view(np.uint8),
        offsets[::task_count].copy(),
        suffix_starts[:size],
        suffix_weights[:size],
        total_lengths,
    )


@parallel_kernel
def _sort_transactions[T: (np.uint16, np.uint32)](
    schedule: Schedule,
    offsets: Vector[np.int64],
    values: Vector[T],
    weights: Vector[np.int64],
    ranks: Vector[np.uint32],
    ranked: MutableMatrix[np.uint32],
    positions: MutableMatrix[np.uint32],
    out: _SortedRows,
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            row, stop = get_rows(schedule, thread).start, get_rows(schedule, thread).stop
            while row < stop:
                end = _rank_items(
                    offsets, values, ranks, row, stop, ranked[thread], positions[thread]
                )
                scratch = ranked[thread], positions[thread]
                _append_sorted_rows(
                    offsets, weights, range(row, end), scratch, get_task(schedule, thread), out
                )
                row = end


@helper
def _rank_items(
    offsets: Array,
    values: Array,
    ranks: Array,
    row: int,
    stop: int,
    ranked: Array,
    positions: Array,
) -> int:
    """Write the ranks of a chunk from `row` on, and their `positions`. Returns the chunk's end."""
    start, end, size = max(offsets[row], 0), row + 1, 0
    while end < stop and offsets[uintp(end + 1)] - start < _CHUNK_ITEMS:
        end += 1
    for index in range(offsets[end] - start):
        rank = ranked[uintp(size)] = ranks[values[start + index]]
        positions[index], size = size, size + (rank != NO_ITEM)
    positions[offsets[end] - start] = size
    return end


@helper
def _append_sorted_rows(
    offsets: Array,
    weights: Array,
    rows: range,
    scratch: tuple[Array, Array],
    task: int,
    out: _SortedRows,
) -> None:
    (ranked, positions), first = scratch, offsets[rows.start]
    size, weight_count = out.stops[task], out.weight_stops[task]
    for row in rows:
        start = to_int64(positions[uintp(offsets[uintp(row)] - first)])
        length = positions[uintp(offsets[uintp(row + 1)] - first)] - start
        sort_items(ranked, start, length, out.items, size)
        out.items[uintp(size + max(length - 1, 0))] |= _LAST_FLAG
        if len(weights):
            out.weights[weight_count] = weights[row]
        size, weight_count = size + length * (length > 1), weight_count + (length > 1)
    counts = out.suffix_counts[task]
    for position in range(max(out.stops[task], 0), size):
        counts[min(uintp(out.items[position]), uintp(out.item_count))] += 1
    out.stops[task], out.weight_stops[task] = size, weight_count


@parallel_kernel
def _index_suffixes(
    schedule: Schedule,
    rows: _SortedRows,
    total_lengths: MutableMatrix[np.int64],
    starts: MutableVector[np.uint32],
    weights: MutableVector[np.int64],
    narrow_items: MutableVector[np.uint16],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            task = get_task(schedule, thread)
            _index_task(rows, task, total_lengths[task], starts, weights)
            if len(narrow_items):
                _narrow_items(rows, task, narrow_items)


@helper
def _narrow_items(rows: _SortedRows, task: int, out: Array) -> None:
    for position in range(max(rows.starts[task], 0), rows.stops[task]):
        item = rows.items[uintp(position)]
        out[uintp(position)] = item | item >> 16


@helper
def _index_task(
    rows: _SortedRows, task: int, total_lengths: Array, starts: Array, weights: Array
) -> None:
    """Fill one task's part of each item's list from its end, which `suffix_counts` now has."""
    cursors, row, length = rows.suffix_counts[task], rows.weight_stops[task], 0
    for position in range(rows.stops[task] - 1, rows.starts[task] - 1, -1):
        item = min(uintp(rows.items[uintp(position)]), uintp(rows.item_count))
        has_suffix = to_int64(rows.items[uintp(position)] < _LAST_FLAG)
        row, length = row - 1 + has_suffix, length + 1 & -has_suffix
        suffix = cursors[item] = cursors[item] - has_suffix
        starts[uintp(suffix)], total_lengths[item] = position + 1, total_lengths[item] + length
        prefetch(starts, suffix - BLOCK_ITEMS)
        if len(weights):
            weights[suffix] = rows.weights[row]


@helper
def _copy_suffixes(
    index: SuffixIndex, start: int, stop: int, digits: int, out: Array
) -> tuple[int, int]:
    """Copy a chunk of the suffixes from `start` on, but none whose weight lacks the bits `digits`.

    One loop over the copy then mispredicts no suffix's end. Returns the next suffix, and the number
    of items copied.
    """
    size, step, last_suffix = 0, get_block_length(out), len(index.starts) - 1
    item_size = _BLOCK_BYTES // step
    for suffix in range(max(start, 0), stop):
        upcoming = to_int64(index.starts[uintp(min(suffix + _PREFETCH_DISTANCE, last_suffix))])
        prefetch(index.item_bytes, item_size * upcoming)
        prefetch(index.item_bytes, item_size * upcoming + _BLOCK_BYTES - 1)
        if size > _CHUNK_ITEMS:
            return suffix, size
        first, length, last_flags = to_int64(index.starts[uintp(suffix)]), 0, 0
        while not last_flags:
            block = load_block(index.item_bytes, item_size * (first + length))
            store_block(out, size + length, block)
            last_flags = mask_at_least(out, size + length, to_int64(0)) ^ (1 << step) - 1
            length += step
        if get_weight(index.weights, suffix) & digits == digits:
            size += length - step + count_trailing_zeros(last_flags) + 1
    return stop, size


@helper
def _read_item(chunk: Array, position: int) -> tuple[int, int]:
    """Return an item of `chunk`, and 1 if it is the last of its suffix, or else 0."""
    value, flag_bit = to_int64(chunk[uintp(position)]), BLOCK_BITS // get_block_length(chunk) - 1
    return value & (1 << flag_bit) - 1, value >> flag_bit


def _allocate_chunks(schedule: Schedule, index: SuffixIndex) -> tuple[Array, Array]:
    """Give each thread a chunk in the type of the items of `index`, and two of 32-bit items."""
    size = len(index.offsets) + _CHUNK_ITEMS + 2 * BLOCK_ITEMS
    dtype = np.uint16 if len(index.total_lengths) <= _MAX_NARROW_ITEMS else np.uint32
    return allocate_scratch(schedule, size, dtype), allocate_scratch(schedule, 2 * size, ITEM_DTYPE)


def find_frequent_pairs(
    schedule: Schedule,
    index: SuffixIndex,
    items: Array,
    counts: Array,
    is_parent: Array,
    is_extension: Array,
    buffer: OutputBuffer,
) -> None:
    """Write the frequent extensions of each of `items` to `buffer`, until it is full.

    `is_parent` masks the `items` that have any, and `is_extension` the later items that count.
    """
    dtype = np.int32 if max(counts.max(), buffer.min_count) < 2**31 else np.int64
    (histograms := allocate_scratch(schedule, len(index.offsets) + BLOCK_ITEMS, dtype)).fill(0)
    chunks, sorted_items = _allocate_chunks(schedule, index)
    _find_frequent_pairs(
        schedule,
        index,
        items,
        counts,
        is_parent,
        is_extension,
        chunks,
        sorted_items,
        histograms,
        buffer,
    )


@parallel_kernel
def _find_frequent_pairs[Item: (np.uint16, np.uint32), Count: (np.int32, np.int64)](
    schedule: Schedule,
    index: SuffixIndex,
    items: Vector[np.uint32],
    counts: Vector[np.int64],
    is_parent: Vector[np.bool_],
    is_extension: Vector[np.bool_],
    chunks: MutableMatrix[Item],
    sorted_items: MutableMatrix[np.uint32],
    histograms: MutableMatrix[Count],
    buffer: OutputBuffer,
) -> None:
    for thread in prange(schedule.thread_count):
        while has_capacity(buffer) and claim_task(schedule, thread):
            scratch = chunks[thread], sorted_items[thread]
            parents = get_rows(schedule, thread)
            _count_pair_range(
                index,
                items,
                counts,
                (is_parent, is_extension),
                parents,
                scratch,
                histograms[thread],
                buffer,
            )


@helper
def _count_pair_range(
    index: SuffixIndex,
    items: Array,
    counts: Array,
    masks: tuple[Array, Array],
    parents: range,
    scratch: tuple[Array, Array],
    histogram: Array,
    buffer: OutputBuffer,
) -> None:
    (chunk, sorted_items), (is_parent, is_extension) = scratch, masks
    item_count, step = len(index.total_lengths), get_block_length(histogram)
    start = end = to_int64(0)
    for parent in parents:
        if not is_parent[parent]:
            finish_parent(buffer, parent, start, (start, start))
            continue
        first = to_int64(items[parent])
        suffix, size = index.offsets[first], to_int64(0)
        while suffix < index.offsets[first + 1]:
            next_suffix, size = _copy_suffixes(
                index, suffix, index.offsets[first + 1], to_int64(0), chunk
            )
            for position in range(size):
                item, is_last = _read_item(chunk, position)
                histogram[uintp(item)] += get_weight(index.weights, suffix)
                suffix += is_last
            suffix = next_suffix
        start, end = reserve_capacity(
            buffer, start, end, min(item_count - first, index.total_lengths[first])
        )
        stops = start, start

        # Read and clear the histogram by a scan, or by a second walk if that is shorter.
        if size < index.total_lengths[first] or item_count - first < step * size:
            for block in range(first // step * step, item_count, step):
                marks = mask_at_least(histogram, block, buffer.min_count)
                while marks:
                    item, marks = max(block + count_trailing_zeros(marks), 0), marks & marks - 1
                    if is_extension[item]:
                        stops = append_extension(
                            buffer, stops, item, to_int64(histogram[item]), counts[parent]
                        )
                store_block(histogram, block, fill_block(to_int64(0)))
        else:
            found = sorted_items[len(sorted_items) // 2 :]
            found_count = _collect_frequent_items(histogram, chunk, size, buffer.min_count, found)
            sort_items(found, to_int64(0), found_count, sorted_items, to_int64(0))
            for item in sorted_items[:found_count]:
                if is_extension[item]:
                    stops = append_extension(
                        buffer, stops, item, -to_int64(histogram[item]), counts[parent]
                    )
                histogram[item] = 0
        start = finish_parent(buffer, parent, start, stops)


@helper
def _collect_frequent_items(
    histogram: Array, chunk: Array, size: int, min_count: int, out: Array
) -> int:
    """Write the distinct frequent items of `chunk` to `out`, and count them.

    Their entries of `histogram` are negated, and the others are cleared.
    """
    found_count = 0
    for position in range(size):
        item = out[uintp(found_count)] = _read_item(chunk, position)[0]
        count = histogram[uintp(item)]
        is_frequent = count >= min_count
        histogram[uintp(item)] = -count if is_frequent else min(count, 0)
        found_count += is_frequent
    return found_count


def bound_widths(index: SuffixIndex, items: Array) -> Array:
    """Bound the width of the projection on each of `items`."""
    starts, stops = index.offsets[items], index.offsets[items + 1]
    if not len(index.weights):
        return pad_widths(stops - starts + 63 >> 6)
    columns = compute_offsets(np.bitwise_count(index.weights))
    digit_count = int(np.bitwise_or.reduce(index.weights)).bit_count()
    return pad_widths((columns[stops] - columns[starts] + 63 >> 6) + max(digit_count - 1, 0))


def pack_projections(
    index: SuffixIndex, items: Array, members: Ragged, min_member_count: int
) -> Projections:
    """Pack, for each of `items`, its suffixes that have `min_member_count` (1 or 2) members."""
    strides, item_count = bound_widths(index, items), len(index.total_lengths)
    starts = compute_offsets(sizes := (members.lengths + 1) * strides + 7 & -BLOCK_WORDS)
    words = allocate_aligned(starts[-1] + BLOCK_WORDS, np.uint64)
    widths = np.zeros(len(items), np.int64)
    out = Projections(
        words, starts[:-1], strides, widths, np.ones(len(items), np.int64), *members, item_count
    )
    schedule = split_by_cost(
        compute_offsets(2 * index.total_lengths[items] + 256 * strides + sizes // 2), 1
    )
    (member_rows := allocate_scratch(schedule, item_count + 1, ITEM_DTYPE)).fill(0)
    chunks = _allocate_chunks(schedule, index)
    _pack_projections(
        schedule, index, items, min_member_count, member_rows, *chunks, out, words, widths
    )
    return out


@parallel_kernel
def _pack_projections[Item: (np.uint16, np.uint32)](
    schedule: Schedule,
    index: SuffixIndex,
    items: Vector[np.uint32],
    min_member_count: int,
    member_rows: MutableMatrix[np.uint32],
    chunks: MutableMatrix[Item],
    suffix_ids: MutableMatrix[np.uint32],
    layout: Projections,
    words: MutableVector[np.uint64],
    widths: MutableVector[np.int64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for projection in get_rows(schedule, thread):
                scratch = member_rows[thread], chunks[thread], suffix_ids[thread]
                suffixes = get_span(index.offsets, to_int64(items[projection]))
                widths[projection] = _pack_projection(
                    index, suffixes, min_member_count, layout, projection, scratch, words
                )


@helper
def _pack_projection(
    index: SuffixIndex,
    suffixes: range,
    min_member_count: int,
    layout: Projections,
    projection: int,
    scratch: tuple[Array, Array, Array],
    words: Array,
) -> int:
    """Set the bits of one binary digit of the weights after another. Returns the width."""
    (member_rows, chunk, _), members = scratch, get_span(layout.member_offsets, projection)
    start, stride = layout.starts[projection], layout.strides[projection]
    matrix = words[start : start + (len(members) + 1) * stride]
    for word in range(len(matrix)):
        matrix[word] = 0
    index_members(layout, projection, member_rows)
    digits, width = to_int64(not len(index.weights)), 0
    for suffix in range(suffixes.start, suffixes.stop if len(index.weights) else 0):
        digits |= index.weights[suffix]
    while digits:
        digit, digits = count_trailing_zeros(digits), digits & digits - 1
        column, suffix = 64 * width, suffixes.start
        while suffix < suffixes.stop:
            suffix, size = _copy_suffixes(index, suffix, suffixes.stop, 1 << digit, chunk)
            column = _set_bits(scratch, size, min_member_count, column, matrix, stride)
        while 64 * width < column:
            matrix[width], width = digit, width + 1
    for position in members:
        member_rows[layout.member_items[position]] = 0
    return pad_width(width)


@helper
def _set_bits(
    scratch: tuple[Array, Array, Array],
    size: int,
    min_member_count: int,
    column: int,
    matrix: Array,
    stride: int,
) -> int:
    """Give a column to each suffix of the chunk with enough members. Returns the next column."""
    (member_rows, chunk, suffix_ids), count, suffix = scratch, 0, 0
    rows = suffix_ids[len(suffix_ids) // 2 :]
    for position in range(size):  # List the rows of the items that are members.
        item, is_last = _read_item(chunk, position)
        row = rows[uintp(count)] = member_rows[uintp(item)]
        suffix_ids[uintp(count)] = suffix
        count, suffix = count + (row > 0), suffix + is_last
    suffix_ids[count], has_enough = NO_ITEM, min_member_count < 2
    for position in range(count):
        continues = suffix_ids[uintp(position + 1)] == suffix_ids[position]
        has_enough |= continues
        bit = np.uint64(has_enough) << np.uint64(column & 63)
        matrix[uintp(rows[position] * stride + (column >> 6))] |= bit
        column += has_enough > continues
        has_enough = continues | (min_member_count < 2)
    return column
