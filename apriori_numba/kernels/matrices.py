"""Many bit matrices in one array, and the operations on their rows that kernels share.

The *projection* on a prefix is a bit matrix of only the transactions that contain the prefix, and
of only some items, its *members*. The whole database is the projection on the empty prefix.
`packing.py` describes a matrix's rows and columns.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from ..typing import Array
from .intrinsics import (
    BLOCK_WORDS,
    add_popcounts,
    count_trailing_zeros,
    fill_block,
    load_block,
    mask_nonzero_words,
    popcount,
    store_block,
    sum_block,
    to_int64,
)
from .jit import helper
from .ragged import Ragged
from .schedule import get_span
from .signatures import Vector

SQUARE_WORDS = 64 * BLOCK_WORDS
"""The scratch that `transpose_bits` works on."""


class Projections(NamedTuple):
    """Row r of projection p is the `widths[p]` words from `starts[p] + r * strides[p]` on."""

    words: Vector[np.uint64]
    """A block may be loaded from any word that is in use."""
    starts: Vector[np.int64]
    strides: Vector[np.int64]
    widths: Vector[np.int64]
    """Less than a block, or else a whole number of blocks."""
    depths: Vector[np.int64]
    """The length of each one's prefix."""
    member_offsets: Vector[np.int64]
    member_items: Vector[np.uint32]
    """The items of the rows from 1 on."""
    item_count: int
    """No member is above this. One that equals it stands for a row that is not used."""

    @property
    def members(self) -> Ragged:
        """The members of each projection."""
        return Ragged(self.member_offsets, self.member_items)

    @property
    def sizes(self) -> Array:
        """The words of each projection."""
        return (self.members.lengths + 1) * self.strides


class MatrixView(NamedTuple):
    """Inside a kernel, some consecutive words of each row of one projection."""

    words: Array
    start: int
    stride: int
    width: int
    member_rows: Array
    """The row of each item that is a member."""


def pad_widths(word_counts: Array) -> Array:
    """Round the `word_counts` that exceed a block up to whole blocks."""
    return np.where(word_counts < BLOCK_WORDS, word_counts, word_counts + 7 & -BLOCK_WORDS)


@helper
def pad_width(word_count: int) -> int:
    """Like `pad_widths`, in a kernel."""
    return word_count if word_count < BLOCK_WORDS else word_count + 7 & -BLOCK_WORDS


@helper
def index_members(projections: Projections, projection: int, member_rows: Array) -> None:
    """Record the row of each member of `projection` in `member_rows`."""
    positions = get_span(projections.member_offsets, projection)
    for position in positions:
        member_rows[projections.member_items[position]] = position - positions.start + 1


@helper
def view_matrix(projections: Projections, projection: int, member_rows: Array) -> MatrixView:
    """View all of `projection`, whose members are in `member_rows`."""
    index = uintp(projection)
    start, stride = projections.starts[index], projections.strides[index]
    return MatrixView(projections.words, start, stride, projections.widths[index], member_rows)


@helper
def get_row_start(matrix: MatrixView, item: int) -> int:
    """Return the position in `matrix.words` of the row of `item`."""
    return matrix.start + matrix.member_rows[item] * matrix.stride


@helper
def intersect_row(matrix: MatrixView, item: int, stack: Array, source: int, target: int) -> None:
    """AND the bits at `stack[source]` with the row of `item`, into `stack[target]`."""
    row = get_row_start(matrix, item)
    if matrix.width < BLOCK_WORDS:
        for word in range(matrix.width):
            stack[uintp(target + word)] = (
                stack[uintp(source + word)] & matrix.words[uintp(row + word)]
            )
    else:
        for word in range(0, matrix.width, BLOCK_WORDS):
            block = load_block(stack, source + word) & load_block(matrix.words, row + word)
            store_block(stack, target + word, block)


@helper
def intersect_items(
    matrix: MatrixView, items: Array, span: range, previous: range, stack: Array
) -> int:
    """AND the rows of `items[span]`, and return the result's position in `stack`.

    The stack holds the AND of the first 0, 1, 2, ... items. What `items[previous]` left there is
    reused as far as the two agree. A `previous` that starts at -1 means that the stack is empty.
    """
    depth = 0
    if previous.start < 0:
        for word in range(0, matrix.width, BLOCK_WORDS):
            store_block(stack, word, fill_block(to_int64(-1)))
    while (
        depth < min(len(span), len(previous))
        and items[uintp(span.start + depth)] == items[uintp(previous.start + depth)]
    ):
        depth += 1
    top = depth * matrix.width
    for position in range(span.start + depth, span.stop):
        intersect_row(matrix, items[uintp(position)], stack, top, top + matrix.width)
        top += matrix.width
    return top


@helper
def count_support(matrix: MatrixView, item: int, stack: Array, top: int) -> int:
    """AND the bits at `stack[top]` with the row of `item`, and return their weighted popcount."""
    row, words = get_row_start(matrix, item), matrix.words
    if matrix.width < BLOCK_WORDS:
        count = 0
        for word in range(matrix.width):
            bits = stack[uintp(top + word)] & words[uintp(row + word)]
            count += popcount(bits) << to_int64(words[uintp(matrix.start + word)])
        return count
    counts = fill_block(to_int64(0))
    for word in range(0, matrix.width, BLOCK_WORDS):
        block = load_block(stack, top + word) & load_block(words, row + word)
        counts = add_popcounts(counts, block, load_block(words, matrix.start + word))
    return sum_block(counts)


@helper
def list_nonzero_words(matrix: MatrixView, stack: Array, top: int) -> int:
    """List, after the bits at `stack[top]`, the indices of their nonzero words. Counts them."""
    word_count, out = 0, top + matrix.width
    stack[uintp(out)] = 0  # A valid index, even if no word is listed.
    if matrix.width < BLOCK_WORDS:
        for word in range(matrix.width):
            stack[uintp(out + word_count)] = word
            word_count += stack[uintp(top + word)] != 0
        return word_count
    for word in range(0, matrix.width, BLOCK_WORDS):
        lanes = mask_nonzero_words(load_block(stack, top + word))
        while lanes:
            stack[uintp(out + word_count)] = word + count_trailing_zeros(lanes)
            lanes, word_count = lanes & lanes - 1, word_count + 1
    return word_count


@helper
def transpose_bits(square: Array, size: int) -> None:
    """Transpose bits across the first `size` blocks of `square`, a power of two up to 64.

    In each of the eight lanes, and in each field of `size` bits, bit j of block i becomes bit i of
    block j. Ever smaller corners are swapped, as in Hacker's Delight, section 7-3.
    """
    half, mask = 32, 0xFFFFFFFF
    while half:
        for pair in range(size >> 1 if half < size else 0):
            upper = (pair + (pair & -half)) * BLOCK_WORDS
            lower = upper + half * BLOCK_WORDS
            upper_block, lower_block = load_block(square, upper), load_block(square, lower)
            swapped = (upper_block >> half ^ lower_block) & fill_block(mask)
            store_block(square, upper, upper_block ^ swapped << half)
            store_block(square, lower, lower_block ^ swapped)
        half >>= 1
        mask ^= mask << half
