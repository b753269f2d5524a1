"""Projecting bit matrices onto longer prefixes, with equal transactions merged.

This is FP-growth's conditional database, or LCM's database reduction, as a bit matrix. The columns
that contain the prefix are transposed to *signatures*, with a bit for each new member. Equal
signatures are merged, and the rest are transposed back:

    a   1 1 1 0 1      signature   weight      exponent   0 0   1
    b   1 0 1 1 1      b c         3           b          1 0   1
    c   1 1 1 0 1        c         1           c          1 1   1
"""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import allocate, allocate_aligned, allocate_scratch, compute_offsets, copy_values
from .intrinsics import (
    BLOCK_BITS,
    BLOCK_WORDS,
    atomic_fetch_add,
    count_trailing_zeros,
    fill_block,
    load_block,
    mask_nonzero_words,
    popcount,
    store_block,
    to_int64,
)
from .jit import helper, parallel_kernel
from .matrices import (
    SQUARE_WORDS,
    MatrixView,
    Projections,
    get_row_start,
    index_members,
    intersect_items,
    pad_width,
    transpose_bits,
    view_matrix,
)
from .ragged import Ragged, Ranges
from .schedule import Schedule, claim_task, get_rows, split_by_cost
from .signatures import MutableMatrix, MutableVector, Vector

_MAX_SLOTS = 2**17
"""A larger hash table would leave the cache. This one is cleared whenever it is half full."""
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15 - 2**64
_PADDING_COLUMNS = 64 * 63 + BLOCK_BITS


class ProjectionRequest(NamedTuple):
    """The projections to make, each from the columns of a parent that contain its prefix."""

    parent_ids: Vector[np.uint32]
    prefix_items: Vector[np.uint32]
    """All prefixes, end to end."""
    prefix_length: int
    member_offsets: Vector[np.int64]
    member_items: Vector[np.uint32]
    key_starts: Vector[np.int64]
    """Columns are equal if they agree in the members from this index on, the *keys*. The earlier
    members of merged columns are ANDed."""
    min_key_count: int
    """A column with fewer keys is dropped."""
    min_merged_count: int
    """The columns of a projection that has fewer are not merged."""


class _Output(NamedTuple):
    words: MutableVector[np.uint64]
    cursor: MutableVector[np.int64]
    starts: MutableVector[np.int64]
    widths: MutableVector[np.int64]


class _Workspace(NamedTuple):
    """Scratch, with a row for each thread."""

    member_rows: MutableMatrix[np.uint32]
    stack: MutableMatrix[np.uint64]
    square: MutableMatrix[np.uint64]
    signatures: MutableMatrix[np.int64]
    weights: MutableMatrix[np.int64]
    slots: MutableMatrix[np.uint32]
    columns: MutableMatrix[np.uint32]
    remaining: MutableMatrix[np.uint32]
    exponents: MutableMatrix[np.uint64]


class _Signatures(NamedTuple):
    """Signature s is the `length` words from `words[s * length]` on, with weight `weights[s]`."""

    words: Array
    length: int
    weights: Array


def project(
    parents: Projections,
    kept_ids: Array,
    request: ProjectionRequest,
    column_bounds: Array,
    size_bounds: Array,
    costs: Array,
) -> Projections:
    """Return a copy of the `kept_ids` of `parents`, followed by the requested projections.

    For each of those, `column_bounds` bounds the parent's columns that contain the prefix,
    `size_bounds` bounds its words, and `costs` estimates its nanoseconds.
    """
    members = Ragged(request.member_offsets, request.member_items)
    kept = Ranges(parents.starts, parents.starts + parents.sizes, parents.words)
    offsets = kept.compute_offsets(kept_ids)
    words = allocate_aligned(offsets[-1] + int(size_bounds.sum()) + BLOCK_WORDS, np.uint64)
    kept.take_rows(kept_ids, offsets, words[: offsets[-1]])
    starts, widths = (allocate(members.row_count, np.int64) for _ in range(2))
    schedule = split_by_cost(compute_offsets(costs.astype(np.int64)), 1)

    column_count = int(column_bounds.max()) + _PADDING_COLUMNS
    signature_size = ((column_bounds + BLOCK_BITS + 1) * (members.lengths + 63 >> 6)).max()
    stack_size = (request.prefix_length + 1) * parents.widths.max() + BLOCK_WORDS
    workspace = _Workspace(
        allocate_scratch(schedule, parents.item_count + 1, np.uint32),
        allocate_scratch(schedule, stack_size, np.uint64),
        allocate_scratch(schedule, SQUARE_WORDS, np.uint64),
        allocate_scratch(schedule, signature_size, np.int64),
        allocate_scratch(schedule, column_count, np.int64),
        allocate_scratch(schedule, min(8 * column_count, _MAX_SLOTS), np.uint32),
        allocate_scratch(schedule, column_count, np.uint32),
        allocate_scratch(schedule, column_count, np.uint32),
        allocate_scratch(schedule, column_count // 64, np.uint64),
    )
    _project(
        schedule,
        parents,
        request,
        workspace,
        _Output(words, offsets[-1:].copy(), starts, widths),
    )
    return Projections(
        words,
        np.append(offsets[:-1], starts),
        np.append(parents.strides[kept_ids], widths),
        np.append(parents.widths[kept_ids], widths),
        np.append(parents.depths[kept_ids], np.full(len(starts), request.prefix_length)),
        *Ragged.concat([parents.members.take_rows(kept_ids), members]),
        parents.item_count,
    )


@parallel_kernel
def _project(
    schedule: Schedule,
    parents: Projections,
    request: ProjectionRequest,
    workspace: _Workspace,
    out: _Output,
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            _project_range(parents, request, get_rows(schedule, thread), workspace, thread, out)


@helper
def _project_range(
    parents: Projections,
    request: ProjectionRequest,
    indices: range,
    workspace: _Workspace,
    thread: int,
    out: _Output,
) -> None:
    member_rows, stack, square = (
        workspace.member_rows[thread],
        workspace.stack[thread],
        workspace.square[thread],
    )
    columns, exponents = workspace.columns[thread], workspace.exponents[thread]
    previous = range(-1, -1)
    for index in indices:
        parent = to_int64(request.parent_ids[index])
        if index == indices.start or parent != request.parent_ids[index - 1]:
            index_members(parents, parent, member_rows)
            previous = range(-1, -1)
        matrix, stop = (
            view_matrix(parents, parent, member_rows),
            (index + 1) * request.prefix_length,
        )
        span = range(stop - request.prefix_length + parents.depths[parent], stop)
        top, previous = intersect_items(matrix, request.prefix_items, span, previous, stack), span

        members = request.member_items[
            request.member_offsets[index] : request.member_offsets[index + 1]
        ]
        signatures = _Signatures(
            workspace.signatures[thread], len(members) + 63 >> 6, workspace.weights[thread]
        )
        count = _collect_signatures(
            matrix,
            stack[top:],
            members,
            request,
            index,
            square,
            workspace.slots[thread],
            signatures,
        )
        width = _assign_columns(signatures, count, workspace.remaining[thread], columns, exponents)
        size = (len(members) + 1) * width
        start = atomic_fetch_add(out.cursor, size + (BLOCK_WORDS - 1) * (width >= BLOCK_WORDS))
        start = start + BLOCK_WORDS - 1 & -BLOCK_WORDS if width >= BLOCK_WORDS else start
        out.starts[index], out.widths[index] = start, width
        copy_values(exponents, to_int64(0), width, out.words, start, start + size)
        _write_rows(
            signatures, columns, len(members), width, square, out.words[start : start + size]
        )


@helper
def _choose_field_size(member_count: int) -> int:
    """Return the bits of a signature's word that are transposed: a power of two from 8 to 64."""
    return (
        8 if member_count <= 8 else 16 if member_count <= 16 else 32 if member_count <= 32 else 64
    )


@helper
def _collect_signatures(
    matrix: MatrixView,
    mask: Array,
    members: Array,
    request: ProjectionRequest,
    index: int,
    square: Array,
    slots: Array,
    out: _Signatures,
) -> int:
    """Write the signatures of the columns in `mask`, merged if there are enough. Counts them."""
    column_count, key_start = 0, request.key_starts[index]
    for word in range(matrix.width):
        column_count += popcount(mask[word])
    slot_count, max_distinct = 0, min(column_count, 1 << min(len(members) - key_start, 32))
    if column_count >= request.min_merged_count:
        slot_count = 2 * BLOCK_BITS
        while slot_count < min(4 * max_distinct, _MAX_SLOTS):
            slot_count *= 2

    count, table_start = 0, -_MAX_SLOTS
    for word in range(0, matrix.width, BLOCK_WORDS):
        lanes = mask_nonzero_words(load_block(mask, word)) & (1 << min(matrix.width - word, 8)) - 1
        if not lanes:
            continue
        rows = range(
            count, _append_signatures(matrix, mask, word, lanes, members, square, out, count)
        )
        if slot_count and count - table_start > slot_count // 2:
            for slot in range(0, slot_count, 2 * BLOCK_WORDS):
                store_block(slots, slot, fill_block(to_int64(0)))
            table_start = count
        table, keys = slots[:slot_count], (key_start, request.min_key_count)
        if out.length == 1:  # The constant lets LLVM remove the loops over a signature's words.
            count = _merge_signatures(
                _Signatures(out.words, to_int64(1), out.weights), rows, keys, table
            )
        else:
            count = _merge_signatures(out, rows, keys, table)
    return count


@helper
def _append_signatures(
    matrix: MatrixView,
    mask: Array,
    word: int,
    lanes: int,
    members: Array,
    square: Array,
    out: _Signatures,
    first: int,
) -> int:
    """Write, from the signature `first` on, the columns of `mask` in a block. Returns the end."""
    count = first
    for part in range(out.length):
        member_count = min(len(members) - 64 * part, 64)
        size = _choose_field_size(member_count)
        for row in range(member_count):
            start = get_row_start(matrix, members[uintp(64 * part + row)])
            store_block(square, row * BLOCK_WORDS, load_block(matrix.words, start + word))
        transpose_bits(square, size)
        count, remaining_lanes, member_bits = first, lanes, (2 << member_count - 1) - 1
        while remaining_lanes:
            lane = count_trailing_zeros(remaining_lanes)
            bits, remaining_lanes = (
                to_int64(mask[uintp(word + lane)]),
                remaining_lanes & remaining_lanes - 1,
            )
            weight = 1 << to_int64(matrix.words[uintp(matrix.start + word + lane)])
            while bits:
                bit, bits = count_trailing_zeros(bits), bits & bits - 1
                fields = to_int64(square[uintp((bit & size - 1) * BLOCK_WORDS + lane)])
                out.words[uintp(count * out.length + part)] = fields >> (bit & -size) & member_bits
                out.weights[uintp(count)] = weight
                count += 1
    return count


@helper
def _get_key_mask(key_start: int, part: int) -> int:
    """Return the bits of the word `part` of a signature that are keys."""
    return 0 if key_start >= 64 * part + 64 else -1 << max(key_start - 64 * part, 0)


@helper
def _merge_signatures(
    signatures: _Signatures, rows: range, keys: tuple[int, int], slots: Array
) -> int:
    """Merge the last signatures, `rows`, into the earlier ones. Returns the new count.

    A slot holds a signature's index plus one. With no `slots`, signatures are only filtered.
    """
    (words, length, weights), (key_start, min_key_count) = signatures, keys
    count, shift = rows.start, np.uint64(64 - popcount(len(slots) - 1) & 63)
    for row in rows:
        code, key_count, weight = 0, 0, weights[uintp(row)]
        for part in range(length):
            word = words[uintp(count * length + part)] = words[uintp(row * length + part)]
            key = word & _get_key_mask(key_start, part)
            code, key_count = (
                (code ^ code >> 32 ^ key) * _HASH_MULTIPLIER,
                key_count + popcount(key),
            )
        target, weights[uintp(count)] = count, 0
        slot = to_int64(np.uint64(code) >> shift)
        while len(
            slots
        ):  # A free slot stands for the row's own copy, so only a collision branches.
            entry, difference = to_int64(slots[uintp(slot)]), 0
            target = entry - 1 + (count + 1 & entry - 1 >> 63)
            for part in range(length):
                word = words[uintp(target * length + part)] ^ words[uintp(count * length + part)]
                difference |= word & _get_key_mask(key_start, part)
            if not difference:
                slots[uintp(slot)] = target + 1
                break
            slot = slot + 1 & len(slots) - 1
        for part in range(length if key_start else 0):
            words[uintp(target * length + part)] &= words[uintp(count * length + part)]
        weights[uintp(target)] += weight & -to_int64(key_count >= min_key_count)
        count += target == count
    return count


@helper
def _assign_columns(
    signatures: _Signatures, count: int, remaining: Array, columns: Array, exponents: Array
) -> int:
    """Give each signature a column for each binary digit of its weight. Returns the width.

    Padding columns get the signature `count`, which is made empty.
    """
    for part in range(signatures.length):
        signatures.words[count * signatures.length + part] = 0
    for row in range(count):
        remaining[row] = row
    remaining_count, digit, width = count, 0, 0
    while remaining_count:
        column, kept_count = 64 * width, 0
        for position in range(remaining_count):
            row = columns[uintp(column)] = remaining[uintp(kept_count)] = remaining[position]
            weight = signatures.weights[row] >> digit
            column, kept_count = column + (weight & 1), kept_count + (weight > 1)
        while 64 * width < column:
            exponents[uintp(width)], width = digit, width + 1
        for padding in range(column, 64 * width):
            columns[uintp(padding)] = count
        remaining_count, digit = kept_count, digit + 1
    for word in range(width, pad_width(width)):
        exponents[word] = 0
        for padding in range(64 * word, 64 * word + 64):
            columns[uintp(padding)] = count
    return pad_width(width)


@helper
def _write_rows(
    signatures: _Signatures,
    columns: Array,
    member_count: int,
    width: int,
    square: Array,
    out: Array,
) -> None:
    """Transpose the signatures that `columns` lists into the members' rows of the matrix `out`."""
    for part in range(signatures.length):
        row_count = min(member_count - 64 * part, 64)
        size = _choose_field_size(row_count)
        for word in range(0, width, BLOCK_WORDS):
            lane_count = min(width - word, BLOCK_WORDS)
            for row in range(size):
                store_block(square, row * BLOCK_WORDS, fill_block(to_int64(0)))
            for column in range(64 * lane_count):
                signature = columns[uintp(64 * word + column)] * signatures.length + part
                field = signatures.words[uintp(signature)] << (column & 63 & -size)
                square[uintp((column & size - 1) * BLOCK_WORDS + (column >> 6))] |= np.uint64(field)
            transpose_bits(square, size)
            for row in range(row_count):
                start = (64 * part + row + 1) * width + word
                copy_values(square, row * BLOCK_WORDS, lane_count, out, start, len(out))
