"""The tests that end a branch of the search for closed or maximal itemsets."""

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import allocate
from .intrinsics import to_int64
from .jit import helper, parallel_kernel
from .matrices import (
    MatrixView,
    Projections,
    count_support,
    get_row_start,
    intersect_row,
    view_matrix,
)
from .ragged import Ragged, Ranges
from .schedule import Schedule, claim_task, get_rows, get_span
from .signatures import MutableVector, Vector
from .support import Parents, Workspace, add_words_read, intersect_prefix, make_cursor

UNCOVERED, COVERED_BY_SIBLING, COVERED_BY_EXCLUDED = range(3)


def find_covers(
    schedule: Schedule, projections: Projections, rows: Parents, excluded: Ragged
) -> tuple[Array, int]:
    """Find for each of `rows` what *covers* it: an item that is in all its transactions.

    That may be one of its class's `excluded` items, or else an earlier sibling. Siblings must be
    sorted by count. Also returns the words that were read.
    """
    depth, width = rows.prefix_length + 1, projections.widths.max()
    workspace = Workspace.allocate(schedule, projections.item_count, depth, width)
    covers = allocate(len(rows.items), np.uint8)
    _find_covers(schedule, projections, rows, excluded, workspace, covers)
    return covers, int(workspace.words_read.sum())


@parallel_kernel
def _find_covers(
    schedule: Schedule,
    projections: Projections,
    rows: Parents,
    excluded: Ragged,
    workspace: Workspace,
    covers: MutableVector[np.uint8],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            scratch = workspace.member_rows[thread], workspace.stack[thread]
            words_read = _find_row_covers(
                projections, rows, excluded, get_rows(schedule, thread), scratch, covers
            )
            add_words_read(workspace, thread, words_read)


@helper
def _find_row_covers(
    projections: Projections,
    rows: Parents,
    excluded: Ragged,
    indices: range,
    scratch: tuple[Array, Array],
    covers: Array,
) -> int:
    (member_rows, stack), cursor, words_read = scratch, make_cursor(), 0
    for row in indices:
        class_id = to_int64(rows.class_ids[row])
        if class_id != cursor.class_id:
            cursor = intersect_prefix(projections, rows, class_id, cursor, member_rows, stack)
        matrix = view_matrix(projections, cursor.projection, member_rows)
        own_row, word = get_row_start(matrix, rows.items[row]), to_int64(0)
        while not stack[uintp(cursor.top + word)] & matrix.words[uintp(own_row + word)]:
            word += 1
        first_bits = stack[uintp(cursor.top + word)] & matrix.words[uintp(own_row + word)]
        columns, cover = (cursor.top, own_row, word, first_bits), UNCOVERED

        # The last excluded items are the most frequent, and so the likeliest to cover.
        span = get_span(excluded.offsets, class_id)
        position = span.stop
        while position > span.start and not cover:
            position -= 1
            if _is_cover(matrix, excluded.values[uintp(position)], stack, columns):
                cover = COVERED_BY_EXCLUDED
        sibling = row - 1  # One with a lower count covers nothing.
        while (
            not cover
            and sibling >= 0
            and rows.counts[uintp(sibling)] == rows.counts[row]
            and rows.class_ids[uintp(sibling)] == class_id
        ):
            if _is_cover(matrix, rows.items[uintp(sibling)], stack, columns):
                cover = COVERED_BY_SIBLING
            sibling -= 1
        covers[row] = cover
        words_read += word + span.stop - position + row - sibling
    return words_read


@helper
def _is_cover(matrix: MatrixView, item: int, stack: Array, columns: tuple[int, ...]) -> bool:
    """Return whether `item` is in all `columns`. Most items fail at the first word.

    `columns` are the AND of a position in `stack` and a row, then the index and the bits of
    its first nonzero word.
    """
    (top, own_row, word, first_bits), row, words = (
        columns,
        get_row_start(matrix, item),
        matrix.words,
    )
    if first_bits & ~words[uintp(row + word)]:
        return False
    while word < matrix.width:
        bits = stack[uintp(top + word)] & words[uintp(own_row + word)]
        if bits & ~words[uintp(row + word)]:
            return False
        word += 1
    return True


def count_unions(
    schedule: Schedule,
    projections: Projections,
    rows: Parents,
    offsets: Array,
    prefix_counts: Array,
    excluded: Ranges,
    min_count: int,
) -> tuple[Array, Array, int]:
    """Count each class's prefix together with all its `rows`, which `offsets` delimit.

    A count below `min_count` is not exact. Also returns whether that union stays frequent with one
    of the class's `excluded` items, and the words that were read.
    """
    depth, width = rows.prefix_length + 1, projections.widths.max()
    workspace = Workspace.allocate(schedule, projections.item_count, depth, width)
    out = prefix_counts.copy(), np.zeros(len(prefix_counts), bool)
    _count_unions(schedule, projections, rows, offsets, excluded, min_count, workspace, *out)
    return *out, int(workspace.words_read.sum())


@parallel_kernel
def _count_unions(
    schedule: Schedule,
    projections: Projections,
    rows: Parents,
    offsets: Vector[np.int64],
    excluded: Ranges,
    min_count: int,
    workspace: Workspace,
    counts: MutableVector[np.int64],
    can_grow: MutableVector[np.bool_],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            words_read = _count_class_unions(
                projections,
                rows,
                offsets,
                excluded,
                min_count,
                get_rows(schedule, thread),
                (workspace.member_rows[thread], workspace.stack[thread]),
                (counts, can_grow),
            )
            add_words_read(workspace, thread, words_read)


@helper
def _count_class_unions(
    projections: Projections,
    rows: Parents,
    offsets: Array,
    excluded: Ranges,
    min_count: int,
    indices: range,
    scratch: tuple[Array, Array],
    out: tuple[Array, Array],
) -> int:
    (member_rows, stack), (counts, can_grow) = scratch, out
    cursor, words_read = make_cursor(), 0
    for class_id in indices:
        members, start = get_span(offsets, class_id), excluded.starts[class_id]
        if not len(members) and start == excluded.stops[class_id]:
            continue
        cursor = intersect_prefix(projections, rows, class_id, cursor, member_rows, stack)
        matrix = view_matrix(projections, cursor.projection, member_rows)
        union, row, count = cursor.top, members.start, counts[class_id]
        while row < members.stop and count >= min_count:
            item = rows.items[row]
            count = (
                count_support(matrix, item, stack, union)
                if row > members.start
                else rows.counts[row]
            )
            intersect_row(matrix, item, stack, union, cursor.top + matrix.width)
            union, row = cursor.top + matrix.width, row + 1
        counts[class_id], position = count, excluded.stops[class_id]
        while count >= min_count and position > start and not can_grow[class_id]:
            position -= 1  # The last are the most frequent.
            item = excluded.values[uintp(position)]
            can_grow[class_id] = count_support(matrix, item, stack, union) >= min_count
        words_read += (row - members.start + excluded.stops[class_id] - position) * matrix.width
    return words_read
