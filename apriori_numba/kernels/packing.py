"""Conversions between transactions as rows of item IDs and as a bit matrix.

A bit matrix has a row of 64-bit words for each item, and a column, one bit wide, for each
transaction. A transaction of weight w has a column for each binary digit of w, so that all columns
of one word have the same weight, a power of two. Row 0 holds each word's exponent.
"""

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import allocate, allocate_scratch, compute_offsets
from .intrinsics import (
    BLOCK_BITS,
    BLOCK_WORDS,
    count_trailing_zeros,
    fill_block,
    load_block,
    mask_nonzero_bytes,
    mask_nonzero_words,
    store_block,
    to_int64,
)
from .jit import helper, parallel_kernel
from .ragged import Ragged
from .schedule import Schedule, claim_task, get_rows, get_span, split_by_cost, split_evenly
from .signatures import Matrix, MutableMatrix, MutableVector, Vector

UNWEIGHTED = np.empty(0, np.int64)
"""Stands for weights that are all one."""
_ONE_PER_BYTE = 0x0101010101010101


@helper
def get_weight(weights: Array, row: int) -> int:
    """Return the weight of `row`, from `weights` that may be `UNWEIGHTED`."""
    return weights[uintp(row)] if len(weights) else 1


def choose_id_dtype(item_count: int) -> type[np.unsignedinteger]:
    """Choose the type in which a database stores the IDs of `item_count` items."""
    return np.uint16 if item_count <= 2**16 else np.uint32


def _view_unsigned(rows: Ragged) -> tuple[Array, Array]:
    """Return `rows` in the kernels' types. A negative value becomes an ID that is out of range."""
    offsets, values = (
        np.ascontiguousarray(rows.offsets, np.int64),
        np.ascontiguousarray(rows.values),
    )
    if values.dtype == np.int32:
        return offsets, values.view(np.uint32)
    return offsets, values if values.dtype == np.uint16 else values.astype(np.uint32, copy=False)


def deduplicate_items(rows: Ragged, item_count: int, weights: Array) -> tuple[Ragged, Array]:
    """Copy `rows` without repeats or IDs outside `range(item_count)`, and count each item.

    >>> rows = Ragged(np.array([0, 3, 5]), np.array([1, 0, 1, -1, 1]))
    >>> rows, counts = deduplicate_items(rows, 2, UNWEIGHTED)
    >>> rows.tolist(), counts.tolist()
    ([[1, 0], [1]], [1, 2])
    """
    offsets, values = _view_unsigned(rows)
    rows, schedule = (
        Ragged(offsets, values.astype(np.uint32, copy=False)),
        split_by_cost(offsets, 1.5),
    )
    out = Ragged(
        allocate(len(offsets), np.int64), allocate(len(values), choose_id_dtype(item_count))
    )
    counts, last_rows = (allocate_scratch(schedule, item_count, np.int64) for _ in range(2))
    counts[:], last_rows[:], out.offsets[0], size = 0, -1, 0, 0
    _deduplicate_items(schedule, rows, weights, item_count, last_rows, counts, *out)
    for first, stop in zip(schedule.bounds[:-1], schedule.bounds[1:], strict=True):
        if first < stop:  # Close the gap that earlier tasks have left.
            start, length = offsets[first], out.offsets[stop] - offsets[first]
            if start > size:
                out.values[size : size + length] = out.values[start : start + length]
                out.offsets[first + 1 : stop + 1] -= start - size
            size += length
    return Ragged(out.offsets, out.values[:size]), counts[:, :item_count].sum(axis=0)


@parallel_kernel
def _deduplicate_items[T: (np.uint16, np.uint32)](
    schedule: Schedule,
    rows: Ragged,
    weights: Vector[np.int64],
    item_count: int,
    last_rows: MutableMatrix[np.int64],
    counts: MutableMatrix[np.int64],
    out_offsets: MutableVector[np.int64],
    out: MutableVector[T],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            indices = get_rows(schedule, thread)
            if not len(weights) and _is_ascending(rows, indices, item_count):
                _copy_items(rows, indices, counts[thread], out_offsets, out)
            else:
                scratch = last_rows[thread], counts[thread]
                _copy_distinct_items(rows, indices, weights, item_count, scratch, out_offsets, out)


@helper
def _is_ascending(rows: Ragged, indices: range, item_count: int) -> bool:
    """Return whether some rows are valid and strictly ascending, with no loop for each row."""
    start, stop, values = (
        max(rows.offsets[indices.start], 0),
        rows.offsets[indices.stop],
        rows.values,
    )
    if not 2 <= stop - start < 2**31:
        return False
    descent_count, maximum = np.int32(0), values[start]
    for position in range(start, stop - 1):
        value = values[uintp(position + 1)]
        descent_count = np.int32(descent_count + (value <= values[uintp(position)]))
        maximum = max(maximum, value)
    for row in indices:
        position = rows.offsets[row]
        if start < position < rows.offsets[row + 1]:
            descent_count = np.int32(descent_count - (values[position] <= values[position - 1]))
    return descent_count == 0 and maximum < item_count


@helper
def _copy_items(
    rows: Ragged, indices: range, counts: Array, out_offsets: Array, out: Array
) -> None:
    positions = range(max(rows.offsets[indices.start], 0), rows.offsets[indices.stop])
    for position in positions:  # As one loop, these two would take twice as long.
        out[position] = rows.values[position]
    for position in positions:
        counts[out[position]] += 1
    for row in indices:
        out_offsets[row + 1] = rows.offsets[row + 1]


@helper
def _copy_distinct_items(
    rows: Ragged,
    indices: range,
    weights: Array,
    item_count: int,
    scratch: tuple[Array, Array],
    out_offsets: Array,
    out: Array,
) -> None:
    (last_rows, counts), size = scratch, rows.offsets[indices.start]
    for row in indices:
        weight = get_weight(weights, row)
        for position in get_span(rows.offsets, row):
            item = rows.values[position]
            if item < item_count and last_rows[item] != row:
                last_rows[item], counts[item] = row, counts[item] + weight
                out[uintp(size)] = item
                size += 1
        out_offsets[row + 1] = size


def make_bit_matrix(item_count: int, column_count: int) -> Array:
    """Make a bit matrix of zeros, whose rows are whole blocks that start on cache lines."""
    stride = (-(-column_count // BLOCK_BITS) | 1) * BLOCK_WORDS  # Odd, to spread over cache sets.
    words = np.zeros((size := (item_count + 1) * stride) + BLOCK_WORDS, np.uint64)
    return words[-words.ctypes.data // 8 % BLOCK_WORDS :][:size].reshape(item_count + 1, stride)


def pack_rows(rows: Ragged, id_map: Array, item_count: int, weights: Array = UNWEIGHTED) -> Array:
    """Pack `rows`, with the value v as the item `id_map[v]`. Whatever is out of range is dropped.

    >>> pack_rows(Ragged.from_lists([[0, 1], [1, 1, 7]]), np.array([1, 0]), 2)[1:, 0].tolist()
    [3, 1]
    """
    digit_rows = {0: rows}
    if len(weights):
        used_digits = int(np.bitwise_or.reduce(weights))
        digits = (digit for digit in range(63) if used_digits >> digit & 1)
        digit_rows = {d: rows.take_rows(np.flatnonzero(weights >> d & 1)) for d in digits}
    starts = compute_offsets(
        np.array([-(-each.row_count // 64) for each in digit_rows.values()], int)
    )
    matrix, ids = make_bit_matrix(item_count, 64 * starts[-1]), np.flatnonzero(id_map < item_count)
    for (digit, part), start, stop in zip(digit_rows.items(), starts, starts[1:], strict=False):
        matrix[0, start:stop], (offsets, values) = digit, _view_unsigned(part)
        schedule = split_evenly(stop - start, item_count + len(values) / max(stop - start, 1))
        (words := allocate_scratch(schedule, len(id_map) + 1, np.uint64)).fill(0)
        most_values = np.diff(np.append(offsets[::64], offsets[-1])).max()
        columns = allocate_scratch(schedule, most_values + 64, np.uint8)
        targets = id_map[ids].astype(np.int64) + 1
        _pack_rows(schedule, offsets, values, ids, targets, columns, words, start, matrix)
    return matrix


@parallel_kernel
def _pack_rows[T: (np.uint16, np.uint32)](
    schedule: Schedule,
    offsets: Vector[np.int64],
    values: Vector[T],
    ids: Vector[np.int64],
    targets: Vector[np.int64],
    columns: MutableMatrix[np.uint8],
    words: MutableMatrix[np.uint64],
    first_word: int,
    out: MutableMatrix[np.uint64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for word in get_rows(schedule, thread):
                _pack_word(offsets, values, 64 * word, columns[thread], words[thread])
                for index in range(len(ids)):
                    out[uintp(targets[index]), uintp(first_word + word)] = words[
                        thread, uintp(ids[index])
                    ]
                    words[thread, uintp(ids[index])] = 0


@helper
def _pack_word(offsets: Array, values: Array, first_row: int, columns: Array, words: Array) -> None:
    """Set the bits of 64 rows in `words`, which has one for each ID and a spare one at its end.

    Each value is first given its column, so that no loop ends with a row and is mispredicted.
    """
    start, row_count = max(offsets[first_row], 0), min(64, len(offsets) - 1 - first_row)
    for column in range(row_count):  # Later rows overwrite the excess.
        position, block = offsets[first_row + column] - start, fill_block(column * _ONE_PER_BYTE)
        store_block(columns, position, block)
        while position + 64 < offsets[first_row + column + 1] - start:
            position += 64
            store_block(columns, position, block)
    for position in range(offsets[first_row + row_count] - start):
        item = min(uintp(values[start + position]), uintp(len(words) - 1))
        words[item] |= np.uint64(1) << np.uint64(columns[position])


def pack_cells(cells: Array, item_ids: Array, item_rows: Array) -> None:
    """Write column c of the boolean matrix `cells` as bits, to `item_rows[item_ids[c]]`."""
    item_ids, row_count, packed_count = item_ids.astype(np.int64), len(cells), 0
    if cells.flags.c_contiguous and not cells.flags.f_contiguous:
        schedule = split_evenly(-(-row_count // 8), 2 * len(item_ids))
        octets = allocate_scratch(schedule, len(item_ids), np.uint8)
        _pack_row_major(schedule, cells.view(np.uint8), item_ids, octets, item_rows.view(np.uint8))
        return
    schedule = split_evenly(row_count // 64, 3 * len(item_ids))
    if cells.flags.f_contiguous and schedule.thread_count > 1:
        _pack_column_major(schedule, cells.T.view(np.uint8).ravel(), row_count, item_ids, item_rows)
        packed_count = row_count // 64 * 64
    rest = np.packbits(cells[packed_count:].T, axis=1, bitorder="little")
    item_rows.view(np.uint8)[item_ids, packed_count // 8 : -(-row_count // 8)] = rest


@parallel_kernel
def _pack_column_major(
    schedule: Schedule,
    cells: Vector[np.uint8],
    row_count: int,
    item_ids: Vector[np.int64],
    out: MutableMatrix[np.uint64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for column in range(len(item_ids)):
                for word in get_rows(schedule, thread):
                    block = load_block(cells, column * row_count + 64 * word)
                    out[uintp(item_ids[column]), word] = mask_nonzero_bytes(block)


@parallel_kernel
def _pack_row_major(
    schedule: Schedule,
    cells: Matrix[np.uint8],
    item_ids: Vector[np.int64],
    octets: MutableMatrix[np.uint8],
    out: MutableMatrix[np.uint8],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for byte in get_rows(schedule, thread):
                _pack_byte(cells, byte, item_ids, octets[thread], out)


@helper
def _pack_byte(cells: Array, byte: int, item_ids: Array, octets: Array, out: Array) -> None:
    for column in range(len(item_ids)):
        octets[column] = 0
    for row in range(8 * byte, min(8 * byte + 8, len(cells))):
        bit = np.uint8(1 << row % 8)
        for column in range(len(item_ids)):
            octets[column] |= bit if cells[uintp(row), column] else np.uint8(0)
    for column in range(len(item_ids)):
        if octets[column]:
            out[item_ids[column], byte] = octets[column]


def unpack_rows(item_rows: Array, row_count: int) -> Ragged:
    """List the items of each of the first `row_count` columns of `item_rows`."""
    (item_count, word_count), dtype = item_rows.shape, choose_id_dtype(len(item_rows))
    schedule, lengths = (
        split_evenly(word_count, 4 * item_count),
        np.zeros(64 * word_count, np.int64),
    )
    _unpack_rows(schedule, item_rows, lengths, np.empty(0, dtype))
    cursors = compute_offsets(lengths)
    out = Ragged(cursors[: row_count + 1].copy(), allocate(cursors[-1], dtype))
    _unpack_rows(schedule, item_rows, cursors, out.values)
    return out


@parallel_kernel
def _unpack_rows[T: (np.uint16, np.uint32)](
    schedule: Schedule,
    item_rows: Matrix[np.uint64],
    cursors: MutableVector[np.int64],
    out: MutableVector[T],
) -> None:
    """Advance a column's cursor for each of its bits, and write the item unless `out` is empty."""
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for word in get_rows(schedule, thread):
                for item in range(len(item_rows)):
                    _unpack_word(to_int64(item_rows[item, word]), 64 * word, item, cursors, out)


@helper
def _unpack_word(bits: int, first_column: int, item: int, cursors: Array, out: Array) -> None:
    while bits:
        column, bits = uintp(first_column + count_trailing_zeros(bits)), bits & bits - 1
        if len(out):
            out[uintp(cursors[column])] = item
        cursors[column] += 1


def intersect_rows(item_rows: Array, sets: Ragged, sizes: Array) -> Ragged:
    """List the columns that are set in all `item_rows` of each of `sets`, given their `sizes`.

    >>> matrix = pack_rows(Ragged.from_lists([[0, 1], [0], [0, 1]]), np.arange(2), 2)
    >>> intersect_rows(matrix[1:], Ragged.from_lists([[0], [0, 1]]), np.array([3, 2])).tolist()
    [[0, 1, 2], [0, 2]]
    """
    offsets, width = compute_offsets(sizes), item_rows.shape[1]
    schedule, out = split_evenly(sets.row_count, 20 + width), allocate(offsets[-1], np.uint32)
    blocks = allocate_scratch(schedule, BLOCK_WORDS, np.int64)
    _intersect_rows(schedule, item_rows.ravel(), width, sets, blocks, offsets, out)
    return Ragged(offsets, out)


@parallel_kernel
def _intersect_rows(
    schedule: Schedule,
    words: Vector[np.uint64],
    width: int,
    sets: Ragged,
    blocks: MutableMatrix[np.int64],
    offsets: Vector[np.int64],
    out: MutableVector[np.uint32],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for row in get_rows(schedule, thread):
                columns = out[offsets[row] : offsets[row + 1]]
                _list_common_columns(words, width, sets, row, blocks[thread], columns)


@helper
def _list_common_columns(
    words: Array, width: int, sets: Ragged, row: int, scratch: Array, out: Array
) -> None:
    size = first_word = 0
    while size < len(out):
        block = fill_block(to_int64(-1))
        for position in get_span(sets.offsets, row):
            block = block & load_block(words, sets.values[position] * width + first_word)
        store_block(scratch, to_int64(0), block)
        lanes = mask_nonzero_words(block)
        while lanes:
            lane, lanes = count_trailing_zeros(lanes), lanes & lanes - 1
            bits = scratch[uintp(lane)]
            while bits:
                out[uintp(size)] = 64 * (first_word + lane) + count_trailing_zeros(bits)
                bits, size = bits & bits - 1, size + 1
        first_word += BLOCK_WORDS
