"""Support counting: AND the bit rows of a candidate's items, and popcount the result.

A candidate is a *parent* and one *extension* item. Consecutive parents share a prefix, whose AND
stays on a stack, so a candidate costs one AND and one popcount for each word of its matrix.
"""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import allocate, allocate_scratch
from .buffer import OutputBuffer, append_extension, finish_parent, has_capacity, reserve_capacity
from .intrinsics import BLOCK_WORDS, popcount, to_int64
from .jit import helper, parallel_kernel
from .matrices import (
    MatrixView,
    Projections,
    count_support,
    get_row_start,
    index_members,
    intersect_items,
    intersect_row,
    list_nonzero_words,
    view_matrix,
)
from .prefilter import filter_extensions, get_transposed_size, should_filter, transpose_matrix
from .ragged import Ragged, Ranges
from .schedule import Schedule, claim_task, get_rows, get_span, get_task
from .signatures import MutableMatrix, MutableVector, Vector

TILE_WORDS = 63 * BLOCK_WORDS
"""The words of each row that are counted together, so that the rows in use stay in cache.

With 64 blocks, the depths of the stack would be 4 kB apart, and alias in the processor's cache.
"""


class CountRequest(NamedTuple):
    """Candidates of any lengths. Parent s has the extensions from `items[starts[s]]` on."""

    parent_offsets: Vector[np.int64]
    parent_items: Vector[np.uint32]
    projection_ids: Vector[np.uint32]
    starts: Vector[np.int64]
    offsets: Vector[np.int64]
    """The candidates of parent s have the indices from `offsets[s]` to `offsets[s + 1]`."""
    items: Vector[np.uint32]

    @property
    def parents(self) -> Ragged:
        """The items of each parent."""
        return Ragged(self.parent_offsets, self.parent_items)

    @property
    def first_items(self) -> Array:
        """The first item of each parent."""
        return self.parent_items[self.parent_offsets[:-1]]

    @property
    def extensions(self) -> Ranges:
        """The extensions of each parent."""
        return Ranges(self.starts, self.starts + np.diff(self.offsets), self.items)

    @property
    def candidate_count(self) -> int:
        """The number of candidates."""
        return int(self.offsets[-1])


class Parents(NamedTuple):
    """Parents of one length. Parent s is the prefix of the class `class_ids[s]`, and `items[s]`."""

    prefix_items: Vector[np.uint32]
    """The prefixes of all classes, end to end."""
    prefix_length: int
    projection_ids: Vector[np.uint32]
    """For each class."""
    class_ids: Vector[np.uint32]
    items: Vector[np.uint32]
    counts: Vector[np.int64]


class Workspace(NamedTuple):
    """Scratch, with a row for each thread."""

    member_rows: MutableMatrix[np.uint32]
    stack: MutableMatrix[np.uint64]
    words_read: MutableMatrix[np.int64]
    """In column 0, a matrix's width for each candidate or parent that was intersected."""

    @classmethod
    def allocate(cls, schedule: Schedule, item_count: int, depth: int, width: int) -> Workspace:
        """Allocate for parents of up to `depth` items, on rows of up to `width` words."""
        return cls(
            allocate_scratch(schedule, item_count + 1, np.uint32),
            allocate_scratch(schedule, (depth + 1) * width + BLOCK_WORDS, np.uint64),
            np.zeros((schedule.thread_count, BLOCK_WORDS), np.int64),
        )


@helper
def add_words_read(workspace: Workspace, thread: int, word_count: int) -> None:
    """Add to the statistics. In a `prange` body, Numba would drop this store to a tuple's field."""
    workspace.words_read[thread, 0] += word_count


def count_candidates(
    projections: Projections, request: CountRequest, parent_bounds: Array, lane_count: int
) -> tuple[Array, int, Array]:
    """Count every candidate, tile by tile.

    A task takes a range of `parent_bounds`, and one of `lane_count` shares of each matrix's tiles.
    Returns the counts, the words that were read, and a mask of the members whose rows were.
    """
    schedule = Schedule.from_bounds(np.arange((len(parent_bounds) - 1) * lane_count + 1))
    depth, width = request.parents.lengths.max(), min(projections.widths.max(), TILE_WORDS)
    workspace = Workspace.allocate(schedule, projections.item_count, depth, width)
    counts = allocate(
        (schedule.thread_count if lane_count > 1 else 1, request.candidate_count), np.int64
    )
    counts.fill(0)
    is_read = np.zeros(len(projections.member_items), bool)
    _count_candidates(
        schedule, projections, request, parent_bounds, lane_count, workspace, is_read, counts
    )
    return (
        counts.sum(axis=0) if len(counts) > 1 else counts[0],
        int(workspace.words_read.sum()),
        is_read,
    )


@parallel_kernel
def _count_candidates(
    schedule: Schedule,
    projections: Projections,
    request: CountRequest,
    parent_bounds: Vector[np.int64],
    lane_count: int,
    workspace: Workspace,
    is_read: MutableVector[np.bool_],
    counts: MutableMatrix[np.int64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            task, partial_counts = get_task(schedule, thread), counts[thread % len(counts)]
            parents, lane = (
                get_span(parent_bounds, task // lane_count),
                (task % lane_count, lane_count),
            )
            _count_parent_range(
                projections, request, parents, lane, workspace, thread, is_read, partial_counts
            )


@helper
def _count_parent_range(
    projections: Projections,
    request: CountRequest,
    parents: range,
    lane: tuple[int, int],
    workspace: Workspace,
    thread: int,
    is_read: Array,
    counts: Array,
) -> None:
    (lane_index, lane_count), member_rows, start = (
        lane,
        workspace.member_rows[thread],
        parents.start,
    )
    while start < parents.stop:
        projection, stop = to_int64(request.projection_ids[start]), start + 1
        while stop < parents.stop and request.projection_ids[stop] == projection:
            stop += 1
        index_members(projections, projection, member_rows)
        words, first_word, stride, width, _ = view_matrix(projections, projection, member_rows)
        tile_count, depth = (width + TILE_WORDS - 1) // TILE_WORDS, projections.depths[projection]
        first_tile = tile_count * lane_index // lane_count
        for tile in range(first_tile, tile_count * (lane_index + 1) // lane_count):
            tile_width = min(TILE_WORDS, width - tile * TILE_WORDS)
            matrix = MatrixView(
                words, first_word + tile * TILE_WORDS, stride, tile_width, member_rows
            )
            row_count = _count_tile(
                matrix, depth, request, range(start, stop), workspace.stack[thread], counts
            )
            add_words_read(workspace, thread, row_count * tile_width)
        if lane_index == 0:
            _mark_read_rows(
                request,
                range(start, stop),
                depth,
                member_rows,
                is_read[projections.member_offsets[projection] :],
            )
        start = stop


@helper
def _count_tile(
    matrix: MatrixView,
    depth: int,
    request: CountRequest,
    parents: range,
    stack: Array,
    counts: Array,
) -> int:
    """Add one tile's share to the `counts` of some parents. Returns the number of rows read."""
    previous, row_count = range(-1, -1), 0
    for parent in parents:
        candidates = get_span(request.offsets, parent)
        if len(candidates):
            span = range(request.parent_offsets[parent] + depth, request.parent_offsets[parent + 1])
            top, previous = (
                intersect_items(matrix, request.parent_items, span, previous, stack),
                span,
            )
            for candidate in candidates:
                item = request.items[uintp(request.starts[parent] + candidate - candidates.start)]
                counts[candidate] += count_support(matrix, item, stack, top)
            row_count += len(candidates) + 1
    return row_count


@helper
def _mark_read_rows(
    request: CountRequest, parents: range, depth: int, member_rows: Array, is_read: Array
) -> None:
    for parent in parents:
        size = request.offsets[parent + 1] - request.offsets[parent]
        first, length = (
            request.parent_offsets[parent],
            request.parent_offsets[parent + 1] - request.parent_offsets[parent],
        )
        for index in range(depth - length if size else 0, size):
            item = (
                request.items[request.starts[parent] + index]
                if index >= 0
                else request.parent_items[first + length + index]
            )
            if not is_read[uintp(member_rows[item] - 1)]:  # Threads that only read share the line.
                is_read[uintp(member_rows[item] - 1)] = True


def find_extensions(
    schedule: Schedule,
    projections: Projections,
    parents: Parents,
    extensions: Ranges,
    buffer: OutputBuffer,
    filter_weight: float,
) -> tuple[int, Array]:
    """Count the `extensions` of each parent, and append the frequent ones until `buffer` is full.

    `filter_weight` scales the estimated cost of the prefilter. Returns the words that were read,
    and a mask of the projections that they were in.
    """
    depth, width = parents.prefix_length + 2, projections.widths.max()
    workspace = Workspace.allocate(schedule, projections.item_count, depth, width)
    size = get_transposed_size(projections, parents.prefix_length)
    transposed = allocate_scratch(schedule, size, np.uint64)
    is_read = np.zeros(len(projections.starts), bool)
    arguments = projections, parents, extensions, filter_weight
    _find_extensions(schedule, *arguments, workspace, transposed, is_read, buffer)
    return int(workspace.words_read.sum()), is_read


@parallel_kernel
def _find_extensions(
    schedule: Schedule,
    projections: Projections,
    parents: Parents,
    extensions: Ranges,
    filter_weight: float,
    workspace: Workspace,
    transposed: MutableMatrix[np.uint64],
    is_read: MutableVector[np.bool_],
    buffer: OutputBuffer,
) -> None:
    for thread in prange(schedule.thread_count):
        while has_capacity(buffer) and claim_task(schedule, thread):
            words_read = _extend_parents(
                projections,
                parents,
                extensions,
                get_rows(schedule, thread),
                filter_weight,
                (workspace.member_rows[thread], workspace.stack[thread], transposed[thread]),
                is_read,
                buffer,
            )
            add_words_read(workspace, thread, words_read)


@helper
def _extend_parents(
    projections: Projections,
    parents: Parents,
    extensions: Ranges,
    indices: range,
    filter_weight: float,
    scratch: tuple[Array, Array, Array],
    is_read: Array,
    buffer: OutputBuffer,
) -> int:
    (member_rows, stack, transposed), cursor = scratch, make_cursor()
    start = end = words_read = to_int64(0)
    transposed_id = to_int64(-1)
    for parent in indices:
        first = extensions.starts[parent]
        size = extensions.stops[parent] - first
        if not size:
            finish_parent(buffer, parent, start, (start, start))
            continue
        class_id = to_int64(parents.class_ids[parent])
        if class_id != cursor.class_id:
            cursor = intersect_prefix(projections, parents, class_id, cursor, member_rows, stack)
            if not is_read[uintp(cursor.projection)]:
                is_read[uintp(cursor.projection)] = True
        matrix = view_matrix(projections, cursor.projection, member_rows)
        bits, parent_count = cursor.top + matrix.width, parents.counts[parent]
        intersect_row(matrix, parents.items[parent], stack, cursor.top, bits)
        start, end = reserve_capacity(buffer, start, end, size)

        is_filtered = cursor.top == 0 and should_filter(
            matrix, extensions.values, first, size, parent_count, buffer.min_count, filter_weight
        )
        if is_filtered and transposed_id != cursor.projection:
            member_count = len(get_span(projections.member_offsets, cursor.projection))
            is_filtered = transpose_matrix(matrix, member_count, transposed)
            transposed_id = cursor.projection if is_filtered else transposed_id
        items, word_count = extensions.values[first : first + size], matrix.width
        is_sparse = matrix.width < BLOCK_WORDS or 3 * parent_count < matrix.width + BLOCK_WORDS
        if is_filtered or is_sparse:
            word_count = list_nonzero_words(matrix, stack, bits)
        columns, stops = (bits, word_count, parent_count), (start, start)
        if is_filtered:  # The remaining extensions are overwritten as they are counted.
            out = buffer.items[start:]
            size = filter_extensions(matrix, items, stack[bits:], buffer.min_count, transposed, out)
            stops = _count_listed_words(matrix, out[:size], stack, columns, buffer, stops)
        elif is_sparse:
            stops = _count_listed_words(matrix, items, stack, columns, buffer, stops)
        else:
            for index in range(size):
                count = count_support(matrix, items[index], stack, bits)
                stops = append_extension(buffer, stops, items[index], count, parent_count)
        start = finish_parent(buffer, parent, start, stops)
        words_read += matrix.width + size * word_count
    return words_read


@helper
def _count_listed_words(
    matrix: MatrixView,
    items: Array,
    stack: Array,
    columns: tuple[int, int, int],
    buffer: OutputBuffer,
    stops: tuple[int, int],
) -> tuple[int, int]:
    """Count and append `items` on only the words that `list_nonzero_words` has listed.

    `columns` are the parent's position in `stack`, its number of words, and its count.
    """
    (top, word_count, parent_count), words = columns, matrix.words
    first_word = to_int64(stack[uintp(top + matrix.width)])
    first_bits = stack[uintp(top + first_word)]
    first_exponent = to_int64(words[uintp(matrix.start + first_word)])
    for position in range(len(items)):
        item, index = items[position], 1
        row = get_row_start(matrix, item)
        count = popcount(first_bits & words[uintp(row + first_word)]) << first_exponent
        while index < word_count:  # LLVM would vectorize a for loop, at a loss.
            word, index = to_int64(stack[uintp(top + matrix.width + index)]), index + 1
            bits = stack[uintp(top + word)] & words[uintp(row + word)]
            count += popcount(bits) << to_int64(words[uintp(matrix.start + word)])
        stops = append_extension(buffer, stops, item, count, parent_count)
    return stops


class PrefixCursor(NamedTuple):
    """The class whose prefix's AND is on a thread's stack, at `top`."""

    class_id: int
    projection: int
    top: int
    start: int
    stop: int
    """The positions in `Parents.prefix_items` of the items that were ANDed."""


@helper
def make_cursor() -> PrefixCursor:
    """Return the cursor of an empty stack."""
    none = to_int64(-1)
    return PrefixCursor(none, none, none, none, none)


@helper
def intersect_prefix(
    projections: Projections,
    parents: Parents,
    class_id: int,
    cursor: PrefixCursor,
    member_rows: Array,
    stack: Array,
) -> PrefixCursor:
    """Move `cursor` to the class `class_id`: AND the items that its projection does not imply."""
    projection = to_int64(parents.projection_ids[uintp(class_id)])
    previous = range(cursor.start, cursor.stop)
    if projection != cursor.projection:
        index_members(projections, projection, member_rows)
        previous = range(-1, -1)
    matrix = view_matrix(projections, projection, member_rows)
    stop = (class_id + 1) * parents.prefix_length
    start = stop - parents.prefix_length + projections.depths[uintp(projection)]
    top = intersect_items(matrix, parents.prefix_items, range(start, stop), previous, stack)
    return PrefixCursor(class_id, projection, top, start, stop)
