"""Rows of unequal length, and the gathers on them that NumPy lacks."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import uintp
from numpy.lib.stride_tricks import sliding_window_view

from ..typing import Array
from .arrays import ITEM_DTYPE, allocate, compute_offsets, concatenate, copy_values, subtract
from .intrinsics import BLOCK_ITEMS, fill_block, prefetch, store_block
from .jit import kernel, parallel_kernel
from .schedule import Schedule, claim_task, get_rows, get_span, split_by_cost, split_evenly
from .signatures import MutableVector, Vector

_ALL_ROWS = np.empty(0, np.int64)


class Ragged(NamedTuple):
    """Row r is `values[offsets[r]:offsets[r + 1]]`. Outside kernels, values may have any type.

    >>> rows = Ragged.from_lists([[4, 7], [], [5]])
    >>> rows.offsets.tolist(), rows.values.tolist()
    ([0, 2, 2, 3], [4, 7, 5])
    """

    offsets: Vector[np.int64]
    values: Vector[np.uint32]

    @classmethod
    def from_lists(cls, rows: Sequence[Sequence[int]]) -> Ragged:
        """Convert a few Python lists."""
        values = np.array([value for row in rows for value in row], ITEM_DTYPE)
        return cls(compute_offsets(np.array([len(row) for row in rows], np.int64)), values)

    @classmethod
    def from_matrix(cls, matrix: Array) -> Ragged:
        """View the rows of `matrix`."""
        offsets = np.arange(len(matrix) + 1)
        offsets *= matrix.shape[1]
        return cls(offsets, matrix.ravel())

    @classmethod
    def make_empty(cls, row_count: int) -> Ragged:
        """Make `row_count` empty rows."""
        return cls(np.zeros(row_count + 1, np.int64), np.empty(0, ITEM_DTYPE))

    @classmethod
    def concat(cls, parts: Sequence[Ragged]) -> Ragged:
        """Concatenate the rows of `parts`."""
        if len(parts) <= 1:
            return parts[0] if parts else cls.make_empty(0)
        starts = accumulate((len(part.values) for part in parts[:-1]), initial=0)
        stops = [np.zeros(1, np.int64), *(part.offsets[1:] for part in parts)]
        return cls(concatenate(stops, [0, *starts]), concatenate([part.values for part in parts]))

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        """The length of each row."""
        return subtract(self.offsets[1:], self.offsets[:-1])

    @property
    def ranges(self) -> Ranges:
        """The same rows, as ranges."""
        return Ranges(self.offsets[:-1], self.offsets[1:], self.values)

    def slice_rows(self, rows: slice) -> Ragged:
        """View consecutive `rows`."""
        offsets = self.offsets[rows.start : rows.stop + 1]
        return Ragged(offsets - offsets[0], self.values[offsets[0] : offsets[-1]])

    def view_rows(self, rows: slice) -> Ragged:
        """Like `slice_rows` with no copy at all, for kernels: the offsets need not start at 0."""
        return Ragged(self.offsets[rows.start : rows.stop + 1], self.values)

    def take_rows(self, rows: Array) -> Ragged:
        """Copy the `rows` at these indices.

        >>> Ragged.from_lists([[4, 7], [], [5]]).take_rows(np.array([2, 0])).tolist()
        [[5], [4, 7]]
        """
        return self.ranges.take_rows(rows)

    def iter_by_length(self) -> Iterator[tuple[Array, Array]]:
        """Yield the row indices and the matrix of values for each length, shortest first.

        >>> for rows, matrix in Ragged.from_lists([[4, 7], [5], [6], [], [1, 2]]).iter_by_length():
        ...     print(rows.tolist(), matrix.tolist())
        [3] [[]]
        [1, 2] [[5], [6]]
        [0, 4] [[4, 7], [1, 2]]
        """
        lengths = self.lengths
        for length in np.flatnonzero(np.bincount(lengths)).tolist():
            rows = np.flatnonzero(lengths == length)
            start, stop = self.offsets[rows[0]], self.offsets[rows[-1] + 1]
            if stop - start == len(rows) * length:
                yield rows, self.values[start:stop].reshape(len(rows), length)
            else:
                yield rows, sliding_window_view(self.values, length)[self.offsets[rows]]

    def filter_values(self, mask: Array) -> Ragged:
        """Keep every row, but only the values at which `mask` is true."""
        return Ragged(compute_offsets(mask)[self.offsets], self.values.compress(mask))

    def sum_by_row(self, numbers: Array) -> Array:
        """Add up integers that parallel `values`, row by row."""
        return np.diff(compute_offsets(numbers)[self.offsets])

    def get_row_indices(self) -> Array:
        """Return the row of each value.

        >>> Ragged.from_lists([[4, 7], [], [5]]).get_row_indices().tolist()
        [0, 0, 2]
        """
        out = allocate(self.offsets[-1], ITEM_DTYPE)
        _fill_row_indices(split_by_cost(self.offsets, 1), self.offsets, out)
        return out

    def tolist(self) -> list[list[int]]:
        """Convert to Python lists."""
        return [self.values[start:stop].tolist() for start, stop in pairwise(self.offsets)]


class Ranges(NamedTuple):
    """Rows that may overlap, or lie in any order: row r is `values[starts[r]:stops[r]]`."""

    starts: Vector[np.int64]
    stops: Vector[np.int64]
    values: Vector[np.uint32]

    @property
    def lengths(self) -> Array:
        """The length of each row."""
        return subtract(self.stops, self.starts)

    def slice_rows(self, rows: slice) -> Ranges:
        """View consecutive `rows`."""
        return Ranges(self.starts[rows], self.stops[rows], self.values)

    def compute_offsets(self, rows: Array | None = None) -> Array:
        """Return the offsets of a copy of `rows`, by default all."""
        offsets = allocate(len(self.starts if rows is None else rows) + 1, np.int64)
        _accumulate_lengths(self.starts, self.stops, _ALL_ROWS if rows is None else rows, offsets)
        return offsets

    def take_rows(
        self, rows: Array | None = None, offsets: Array | None = None, out: Array | None = None
    ) -> Ragged:
        """Copy `rows`, by default all. `offsets` are those of the result, and `out` its values."""
        rows = np.arange(len(self.starts)) if rows is None else np.ascontiguousarray(rows, np.int64)
        offsets = self.compute_offsets(rows) if offsets is None else offsets
        out = allocate(offsets[-1], self.values.dtype) if out is None else out
        if len(out):
            bits = f"i{out.itemsize}"
            values = np.ascontiguousarray(self.values).view(bits)
            schedule = split_evenly(len(rows), 2 + len(out) / len(rows) / 2)
            _take_rows(schedule, self.starts, values, rows, offsets, out.view(bits))
        return Ragged(offsets, out)


def concatenate_rows(left: Ranges, left_rows: Array, right: Ranges, right_rows: Array) -> Ragged:
    """Make row r of the row `left_rows[r]` of `left` and the row `right_rows[r]` of `right`.

    >>> left, right = Ragged.from_lists([[4, 7]]).ranges, Ragged.from_lists([[1], []]).ranges
    >>> concatenate_rows(left, np.array([0, 0]), right, np.array([0, 1])).tolist()
    [[4, 7, 1], [4, 7]]
    """
    if not len(left.values):
        return right.take_rows(right_rows)
    left_rows, right_rows = (np.ascontiguousarray(x, np.int64) for x in (left_rows, right_rows))
    offsets = left.compute_offsets(left_rows)
    offsets += right.compute_offsets(right_rows)
    out, schedule = allocate(offsets[-1], ITEM_DTYPE), split_evenly(len(left_rows), 4)
    _concatenate_rows(schedule, left, left_rows, right, right_rows, offsets, out)
    return Ragged(offsets, out)


def group_by(keys: Array, group_count: int, values: Array | None = None) -> Ragged:
    """Collect `values`, by default the indices, into a row for each key, in stable order.

    >>> group_by(np.array([1, 0, 1]), 2, np.array([7, 8, 9])).tolist()
    [[8], [7, 9]]
    """
    values = np.arange(len(keys)) if values is None else values
    if values.itemsize < 4:
        offsets, wide_values = group_by(keys, group_count, values.astype(np.int32))
        return Ragged(offsets, wide_values.astype(values.dtype))
    offsets, bits = compute_offsets(np.bincount(keys, minlength=group_count)), f"i{values.itemsize}"
    keys, out = np.ascontiguousarray(keys, np.int32), allocate(len(values), values.dtype)
    _scatter(keys, np.ascontiguousarray(values).view(bits), offsets[:-1].copy(), out.view(bits))
    return Ragged(offsets, out)


@kernel
def _accumulate_lengths(
    starts: Vector[np.int64],
    stops: Vector[np.int64],
    rows: Vector[np.int64],
    offsets: MutableVector[np.int64],
) -> None:
    total = offsets[0] = 0
    for index in range(len(offsets) - 1):
        row = uintp(rows[index] if len(rows) else index)
        total = offsets[uintp(index + 1)] = total + stops[row] - starts[row]


@parallel_kernel
def _take_rows[T: (np.int16, np.int32, np.int64)](
    schedule: Schedule,
    starts: Vector[np.int64],
    values: Vector[T],
    rows: Vector[np.int64],
    offsets: Vector[np.int64],
    out: MutableVector[T],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            end = offsets[get_rows(schedule, thread).stop]
            for row in get_rows(schedule, thread):
                length = offsets[row + 1] - offsets[row]
                copy_values(values, starts[uintp(rows[row])], length, out, offsets[row], end)


@parallel_kernel
def _concatenate_rows(
    schedule: Schedule,
    left: Ranges,
    left_rows: Vector[np.int64],
    right: Ranges,
    right_rows: Vector[np.int64],
    offsets: Vector[np.int64],
    out: MutableVector[np.uint32],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            end = offsets[get_rows(schedule, thread).stop]
            for row in get_rows(schedule, thread):
                start = left.starts[uintp(left_rows[row])]
                middle = offsets[row] + left.stops[uintp(left_rows[row])] - start
                copy_values(left.values, start, middle - offsets[row], out, offsets[row], end)
                start = right.starts[uintp(right_rows[row])]
                copy_values(right.values, start, offsets[row + 1] - middle, out, middle, end)


@parallel_kernel
def _fill_row_indices(
    schedule: Schedule, offsets: Vector[np.int64], out: MutableVector[np.uint32]
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            end = offsets[get_rows(schedule, thread).stop]
            for row in get_rows(schedule, thread):
                if offsets[row + 1] <= offsets[row] + BLOCK_ITEMS <= end:
                    store_block(out, offsets[row], fill_block(row << 32 | row))
                else:
                    for position in get_span(offsets, row):
                        out[position] = row


@kernel
def _scatter[T: (np.int32, np.int64)](
    keys: Vector[np.int32],
    values: Vector[T],
    cursors: MutableVector[np.int64],
    out: MutableVector[T],
) -> None:
    for index in range(len(keys)):
        prefetch(cursors, np.int64(keys[min(index + 32, len(keys) - 1)]))
        prefetch(out, cursors[uintp(keys[min(index + 16, len(keys) - 1)])])
        key = uintp(keys[index])
        out[uintp(cursors[key])] = values[index]
        cursors[key] += 1
