"""Sums of a real value for each transaction over the tidsets of itemsets: exact, or estimated.

An exact sum visits each set bit. An estimate gives all 64 transactions of a word one integer value,
and so costs only a multiplication more than counting. It is close if they are sorted by value.
`item_rows` are the rows of an unweighted bit matrix, and the itemsets are not empty.
"""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .aggregation import allocate_workspace, list_tidset
from .arrays import allocate, allocate_scratch
from .intrinsics import BLOCK_WORDS, popcount
from .jit import helper, parallel_kernel
from .matrices import MatrixView, get_row_start, intersect_items
from .ragged import Ragged, Ranges
from .schedule import Schedule, claim_task, get_rows, get_span, split_by_cost
from .signatures import Matrix, MutableMatrix, MutableVector, Vector
from .support import TILE_WORDS, CountRequest


def _list_tiles(item_rows: Array) -> list[slice]:
    """Split the words of a row into ranges of whole blocks that stay in cache."""
    width = item_rows.shape[1]
    starts = range(0, max(width - TILE_WORDS // 2, 1), TILE_WORDS)
    return list(map(slice, starts, [*starts[1:], width], strict=True))


def sum_masked(item_rows: Array, itemsets: Ragged, values: Array) -> tuple[Array, Array]:
    """Return the count of each of `itemsets`, and the sum of each row of `values` over its tidset.

    >>> item_rows, values = np.zeros((2, 8), np.uint64), np.array([[0.5, 2.0, 4.0]])
    >>> item_rows[:, 0] = 0b111, 0b101
    >>> counts, sums = sum_masked(item_rows, Ragged.from_lists([[0], [0, 1]]), values)
    >>> counts.tolist(), sums.tolist()
    ([3, 2], [[6.5, 4.5]])
    """
    counts = np.zeros(itemsets.row_count, np.int64)
    sums = np.zeros((len(values), itemsets.row_count))
    for words in _list_tiles(item_rows) if itemsets.row_count else ():
        tile = np.ascontiguousarray(item_rows[:, words])
        tile_values = np.ascontiguousarray(values[:, 64 * words.start : 64 * words.stop], float)
        schedule, blocks, tidsets = allocate_workspace(tile, itemsets)
        _add_sums(schedule, tile, itemsets, tile_values, blocks, tidsets, counts, sums)
    return counts, sums


@parallel_kernel
def _add_sums(
    schedule: Schedule,
    item_rows: Matrix[np.uint64],
    itemsets: Ragged,
    values: Matrix[np.float64],
    blocks: MutableMatrix[np.int64],
    tidsets: MutableMatrix[np.uint32],
    counts: MutableVector[np.int64],
    sums: MutableMatrix[np.float64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for row in get_rows(schedule, thread):
                size = list_tidset(item_rows, itemsets, row, blocks[thread], tidsets[thread])
                counts[row] += size
                for index in range(len(values)):
                    sums[index, row] += _sum_indexed(values[index], tidsets[thread], size)


@helper
def _sum_indexed(values: Array, indices: Array, size: int) -> float:
    """Compute `values[indices[:size]].sum()`. Four partial sums hide the latency of an addition."""
    first = second = third = fourth = 0.0
    for position in range(0, size - 3, 4):
        first += values[indices[uintp(position)]]
        second += values[indices[uintp(position + 1)]]
        third += values[indices[uintp(position + 2)]]
        fourth += values[indices[uintp(position + 3)]]
    for position in range(size & -4, size):
        first += values[indices[uintp(position)]]
    return (first + second) + (third + fourth)


def sum_word_values(item_rows: Array, request: CountRequest, word_values: Array) -> Array:
    """Count each candidate, and sum `word_values[w]` over its set bits in each word w.

    Returns a matrix with the count and the sum of each candidate.
    """
    out = np.zeros((request.candidate_count, 2), np.int64)
    depth, rows = request.parents.lengths.max(), np.arange(len(item_rows), dtype=np.uint32)
    for words in _list_tiles(item_rows):
        width, values = words.stop - words.start, word_values[words]
        schedule = split_by_cost(request.offsets, 5 + 0.4 * width)
        stacks = allocate_scratch(schedule, (depth + 1) * width + BLOCK_WORDS, np.uint64)
        tile = item_rows.ravel(), words.start, item_rows.shape[1], rows
        _add_word_values(schedule, *tile, request, values, stacks, out)
    return out


@parallel_kernel
def _add_word_values(
    schedule: Schedule,
    words: Vector[np.uint64],
    first_word: int,
    stride: int,
    member_rows: Vector[np.uint32],
    request: CountRequest,
    word_values: Vector[np.uint32],
    stacks: MutableMatrix[np.uint64],
    out: MutableMatrix[np.int64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            _add_parent_range(
                MatrixView(words, first_word, stride, len(word_values), member_rows),
                request,
                get_rows(schedule, thread),
                word_values,
                stacks[thread],
                out,
            )


@helper
def _add_parent_range(
    matrix: MatrixView,
    request: CountRequest,
    parents: range,
    word_values: Array,
    stack: Array,
    out: Array,
) -> None:
    previous = range(-1, -1)
    for parent in parents:
        span, candidates = (
            get_span(request.parent_offsets, parent),
            get_span(request.offsets, parent),
        )
        top, previous = intersect_items(matrix, request.parent_items, span, previous, stack), span
        for candidate in candidates:
            item = request.items[uintp(request.starts[parent] + candidate - candidates.start)]
            row, count, total = get_row_start(matrix, item), 0, 0
            for word in range(matrix.width):
                bit_count = popcount(stack[uintp(top + word)] & matrix.words[uintp(row + word)])
                count += bit_count
                total += bit_count * word_values[uintp(word)]
            out[candidate, 0] += count
            out[candidate, 1] += total


class ScoreBound(NamedTuple):
    """How the count n and the total t from `sum_word_values` bound a score.

    The bound is (`offset` * n + `step` * t + the maximum error) / `divisors[n]`.
    """

    offset: float
    step: float
    divisors: Vector[np.float64]
    is_two_sided: bool
    """Whether the score is an absolute value."""


class JoinedRows(NamedTuple):
    """The itemsets that were joined. Group g is the rows `group_offsets[g]:group_offsets[g + 1]`.

    Of a group, only the first row's candidates were counted. A second row is the first one's
    complement within their common prefix.
    """

    group_offsets: Vector[np.int64]
    counts: Vector[np.int64]
    totals: Vector[np.int64]
    errors: Vector[np.float64]
    """The maximum error of the estimated sum of any subset of each row's transactions."""
    min_scores: Vector[np.float64]
    """The score that a superset of each row must be able to reach."""


class BoundedUnions(NamedTuple):
    """Entry 4c + 2i + j is the union of the rows i and j of the two groups of candidate c."""

    is_selected: MutableVector[np.bool_]
    counts: MutableVector[np.int64]
    totals: MutableVector[np.int64]
    bounds: MutableVector[np.float64]


def select_unions(
    rows: JoinedRows,
    first_group: int,
    extensions: Ranges,
    offsets: Array,
    sums: Array,
    bound: ScoreBound,
    min_count: int,
) -> BoundedUnions:
    """Derive all unions of two groups from the `sums` of their first rows, and select among them.

    Parent p is the group `first_group + p`, and its `extensions` are a range of groups. A union is
    selected if it has `min_count` transactions, fewer than both its rows, and a bound that reaches
    their `min_scores`. The entries of the others are not set.
    """
    size = 4 * len(sums)
    columns = (allocate(size, dtype) for dtype in (np.int64, np.int64, np.float64))
    out = BoundedUnions(np.zeros(size, bool), *columns)
    arguments = rows, first_group, extensions.starts, offsets, sums, bound, min_count
    _select_unions(split_by_cost(offsets, 10), *arguments, out)
    return out


@parallel_kernel
def _select_unions(
    schedule: Schedule,
    rows: JoinedRows,
    first_group: int,
    starts: Vector[np.int64],
    offsets: Vector[np.int64],
    sums: Matrix[np.int64],
    bound: ScoreBound,
    min_count: int,
    out: BoundedUnions,
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for parent in get_rows(schedule, thread):
                left = get_span(rows.group_offsets, first_group + parent)
                for candidate in get_span(offsets, parent):
                    right = get_span(
                        rows.group_offsets, starts[parent] + candidate - offsets[parent]
                    )
                    _select_group_unions(rows, left, right, candidate, sums, bound, min_count, out)


@helper
def _select_group_unions(
    rows: JoinedRows,
    left: range,
    right: range,
    candidate: int,
    sums: Array,
    bound: ScoreBound,
    min_count: int,
    out: BoundedUnions,
) -> None:
    """Complete the 2 x 2 table of two groups from its first cell and its margins."""
    first_count, first_total = sums[candidate, 0], sums[candidate, 1]
    for i in range(len(left)):
        row, count, total = uintp(left.start + i), first_count, first_total
        if i:
            count, total = rows.counts[right.start] - count, rows.totals[right.start] - total
        for j in range(len(right)):
            other = uintp(right.start + j)
            if j:
                count, total = rows.counts[row] - count, rows.totals[row] - total
            if not min_count <= count < min(rows.counts[row], rows.counts[other]):
                continue
            estimate = bound.offset * count + bound.step * total
            maximum = abs(estimate) if bound.is_two_sided else estimate
            maximum += min(rows.errors[row], rows.errors[other])
            divisor = bound.divisors[uintp(count)]
            if maximum >= divisor * max(rows.min_scores[row], rows.min_scores[other]):
                index = uintp(4 * candidate + 2 * i + j)
                out.is_selected[index], out.bounds[index] = True, maximum / divisor
                out.counts[index], out.totals[index] = count, total
