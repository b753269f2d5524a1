"""Finding which of a sparse matrix's many members are frequent with a parent, 512 at a time.

A parent of sparse data has few transactions and hundreds of extensions, nearly all infrequent. Here
the matrix is transposed, and the parent's transactions are added up in bit-sliced counters, one for
each member. Only the members whose counter reaches the threshold are then counted one by one.

    transaction   b c d e      counters, from 2 - min_count = 0
    1             1 0 1 0      low bit    0 1 0 0
    4             1 1 1 0      overflow   1 0 1 0
"""

from numpy import uintp

from ..typing import Array
from .intrinsics import (
    BLOCK_BITS,
    BLOCK_WORDS,
    count_trailing_zeros,
    fill_block,
    load_block,
    store_block,
    to_int64,
)
from .jit import helper
from .matrices import SQUARE_WORDS, MatrixView, Projections, transpose_bits

_MAX_TRANSPOSED_WORDS = 2**21
_TRANSPOSED_START = SQUARE_WORDS
"""The scratch before this is the square of a transposition, and later the counters."""


def get_transposed_size(projections: Projections, depth: int) -> int:
    """Return the words of scratch in which each projection of this `depth` can be transposed."""
    if projections.depths[-1] != depth:  # The newest come last.
        return _TRANSPOSED_START
    member_counts = projections.members.lengths + (BLOCK_BITS - 1) & -BLOCK_BITS
    size = int(
        (member_counts * projections.widths).max(where=projections.depths == depth, initial=0)
    )
    return _TRANSPOSED_START + min(size, _MAX_TRANSPOSED_WORDS)


@helper
def should_filter(
    matrix: MatrixView,
    items: Array,
    first: int,
    size: int,
    parent_count: int,
    min_count: int,
    weight: float,
) -> bool:
    """Return whether `size` `items` from `first` on are consecutive members, and repay the filter.

    `weight` scales the filter's estimated nanoseconds. The items must be in the members' order.
    """
    if size < 16 * weight:
        return False
    block_count, column_count = size // BLOCK_BITS + 1.5, min(parent_count, 64 * matrix.width)
    cost = block_count * (column_count * (2 + _get_bit_length(min_count - 1)) + matrix.width)
    span = matrix.member_rows[items[first + size - 1]] - matrix.member_rows[items[first]]
    return weight * cost < size * (1 + 0.2 * matrix.width) and to_int64(span) == size - 1


@helper
def filter_extensions(
    matrix: MatrixView, items: Array, mask: Array, min_count: int, scratch: Array, out: Array
) -> int:
    """Write to `out` the `items` that reach `min_count` in the columns of `mask`. Counts them."""
    start, size = to_int64(matrix.member_rows[items[0]]) - 1, 0
    for word in range(start >> 6, start + len(items) + 63 >> 6):
        if word == start >> 6 or word % BLOCK_WORDS == 0:
            mask_frequent_members(matrix, 64 * word & -BLOCK_BITS, mask, min_count, scratch)
        index, marks = 64 * word - start, to_int64(scratch[uintp(word & BLOCK_WORDS - 1)])
        marks &= (-1 << max(-index, 0)) & ((2 << min(len(items) - index, 64) - 1) - 1)
        while marks:
            out[uintp(size)] = items[uintp(index + count_trailing_zeros(marks))]
            marks, size = marks & marks - 1, size + 1
    return size


@helper
def _get_bit_length(value: int) -> int:
    length = 0
    while value >> length:
        length += 1
    return length


@helper
def transpose_matrix(matrix: MatrixView, member_count: int, scratch: Array) -> bool:
    """Write each column of `matrix` to `scratch`, with a bit for each member, if that fits.

    The layout is by block of members, then by column.
    """
    block_size = 64 * matrix.width * BLOCK_WORDS
    if _TRANSPOSED_START + (member_count + BLOCK_BITS - 1) // BLOCK_BITS * block_size > len(
        scratch
    ):
        return False
    for first in range(0, member_count, 64):
        target = _TRANSPOSED_START + first // BLOCK_BITS * block_size + first % BLOCK_BITS // 64
        for word in range(0, matrix.width, BLOCK_WORDS):
            for row in range(min(member_count - first, 64)):
                source = matrix.start + (first + row + 1) * matrix.stride + word
                store_block(scratch, row * BLOCK_WORDS, load_block(matrix.words, source))
            transpose_bits(scratch, to_int64(64))
            for column in range(64 * min(matrix.width - word, BLOCK_WORDS)):
                bits = scratch[uintp((column & 63) * BLOCK_WORDS + (column >> 6))]
                scratch[uintp(target + (64 * word + column) * BLOCK_WORDS)] = bits
    return True


@helper
def mask_frequent_members(
    matrix: MatrixView, first_member: int, mask: Array, min_count: int, scratch: Array
) -> None:
    """Leave in the first block of `scratch` a bit for each of 512 members that reaches `min_count`.

    `mask` has the parent's columns, and `scratch` the result of `transpose_matrix`.
    """
    plane_count, overflow = _get_bit_length(min_count - 1), fill_block(to_int64(0))
    for plane in range(plane_count):
        store_block(scratch, plane * BLOCK_WORDS, fill_block(-(-min_count >> plane & 1)))
    start = _TRANSPOSED_START + first_member * matrix.width
    for word in range(matrix.width):
        bits, exponent = to_int64(mask[word]), to_int64(matrix.words[uintp(matrix.start + word)])
        while bits:
            column, bits = 64 * word + count_trailing_zeros(bits), bits & bits - 1
            carry = load_block(scratch, start + column * BLOCK_WORDS)
            for plane in range(exponent, plane_count):
                counters = load_block(scratch, plane * BLOCK_WORDS)
                store_block(scratch, plane * BLOCK_WORDS, counters ^ carry)
                carry = counters & carry
            overflow = overflow | carry
    store_block(scratch, to_int64(0), overflow)
