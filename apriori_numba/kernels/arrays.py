"""Allocation, and the NumPy operations on long vectors that are worth running on all cores."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from numba import prange
from numpy.typing import DTypeLike
lazy import pyarrow as pa

from .. import memory
from ..typing import Array
from .intrinsics import get_block_length, load_block, store_block
from .jit import helper, kernel, parallel_kernel
from .schedule import Schedule, claim_task, get_rows, split_evenly
from .signatures import MutableVector, Vector

ITEM_DTYPE = np.uint32
"""Unsigned, so that compiled indexing needs no sign check."""
NO_ITEM = 2**32 - 1
"""Sorts after every item."""
MIN_KERNEL_SIZE = 2**12
"""NumPy is as fast as a kernel's call on fewer elements."""
_MIN_POOLED_BYTES = 2**19
"""For smaller arrays, Arrow's pool would reserve megabytes for each size class."""
_CACHE_LINE_BYTES = 64


def allocate(shape: int | tuple[int, int], dtype: DTypeLike) -> Array:
    """Make an uninitialized array, from Arrow's memory pool if it is large.

    The pool reuses freed pages. NumPy gets large arrays from the operating system, which takes
    longer to clear them than a kernel takes to fill them.
    """
    size = shape[0] * shape[1] if isinstance(shape, tuple) else shape
    if size <= _MIN_POOLED_BYTES // 8:
        return np.empty(shape, dtype)
    memory.require_bytes(byte_count := int(size) * np.dtype(dtype).itemsize, "The next step")
    return np.ndarray(shape, dtype, pa.allocate_buffer(byte_count))


def allocate_aligned(size: int, dtype: DTypeLike) -> Array:
    """Like `allocate`, but start on a cache line, so that no block straddles two."""
    array = allocate(size + _CACHE_LINE_BYTES, dtype)
    start = -array.__array_interface__["data"][0] % _CACHE_LINE_BYTES // array.itemsize
    return array[start : start + size]


def allocate_scratch(schedule: Schedule, size: int, dtype: DTypeLike) -> Array:
    """Make a row of at least `size` elements for each thread. The rows share no cache line."""
    stride = (int(size) // _CACHE_LINE_BYTES + 1) * _CACHE_LINE_BYTES
    if schedule.thread_count == 1 and stride <= MIN_KERNEL_SIZE:
        return np.empty((1, stride), dtype)  # Too little work to repay the alignment.
    return allocate_aligned(schedule.thread_count * stride, dtype).reshape(-1, stride)


def concatenate(parts: Sequence[Array], shifts: Sequence[int] | None = None) -> Array:
    """Concatenate `parts` into pooled memory, adding `shifts[p]` to part p.

    >>> concatenate([np.array([0, 1]), np.array([0])], [0, 5]).tolist()
    [0, 1, 5]
    """
    size, dtype = sum(map(len, parts)), np.result_type(*{part.dtype for part in parts})
    out = allocate(size if parts[0].ndim == 1 else (size, parts[0].shape[1]), dtype)
    if shifts is None:
        return np.concatenate(parts, out=out)
    for part, shift, stop in zip(parts, shifts, accumulate(map(len, parts)), strict=True):
        np.add(part, shift, out=out[stop - len(part) : stop], dtype=dtype)
    return out


def compute_offsets(sizes: Array) -> Array:
    """Return where each of some consecutive ranges starts, and where the last one stops.

    >>> compute_offsets(np.array([2, 0, 3])).tolist()
    [0, 2, 2, 5]
    """
    offsets = allocate(len(sizes) + 1, np.int64)
    offsets[0] = 0
    if len(sizes) < MIN_KERNEL_SIZE:
        np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    else:
        offsets[1:] = sizes
        _accumulate(offsets)
    return offsets


@kernel
def _accumulate(values: MutableVector[np.int64]) -> None:
    total = 0
    for index in range(len(values)):
        total = values[index] = total + values[index]


def iter_batches(offsets: Array, limit: float) -> Iterator[slice]:
    """Group consecutive ranges into batches of at most `limit` elements, or of one range.

    >>> [(batch.start, batch.stop) for batch in iter_batches(np.array([0, 2, 4, 13, 14, 15]), 4)]
    [(0, 2), (2, 3), (3, 5)]
    """
    start, range_count = 0, len(offsets) - 1
    while start < range_count:
        stop = range_count
        if offsets[-1] - offsets[start] > limit:
            stop = int(offsets.searchsorted(offsets[start] + int(limit), "right")) - 1
        yield slice(start, start := max(stop, start + 1))


def gather(table: Array, indices: Array) -> Array:
    """Compute `table[indices]`, without bounds checks. A negative index counts from the end."""
    if len(indices) < 4 * MIN_KERNEL_SIZE or table.dtype.hasobject or table.itemsize > 8:
        return table.take(indices)
    if table.itemsize < 4:
        return convert(gather(table.astype(np.int32), indices), table.dtype)
    indices = np.ascontiguousarray(indices, np.int32 if indices.itemsize < 4 else None)
    out, bits = allocate(len(indices), table.dtype), f"i{table.itemsize}"
    table, indices = np.ascontiguousarray(table).view(bits), indices.view(f"i{indices.itemsize}")
    _gather(split_evenly(len(indices), 0.5), table, indices, out.view(bits))
    return out


@parallel_kernel
def _gather[T: (np.int32, np.int64), Index: (np.int32, np.int64)](
    schedule: Schedule, table: Vector[T], indices: Vector[Index], out: MutableVector[T]
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for position in get_rows(schedule, thread):
                out[position] = table[indices[position]]


@helper
def copy_values(
    source: Array, start: int, length: int, out: Array, position: int, end: int
) -> None:
    """Copy `length` values from `source[start]` to `out[position]`.

    A short row is copied as one block, with no loop, so anything up to `out[end]` may change.
    """
    block_length = get_block_length(out)
    if length <= block_length and min(end - position, len(source) - start) >= block_length:
        store_block(out, position, load_block(source, start))
    else:
        for index in range(length):
            out[np.uintp(position + index)] = source[np.uintp(start + index)]


def append_column(matrix: Array, rows: Array, column: Array | None, start: int = 0) -> Array:
    """Compute `np.column_stack([matrix[rows, start:], column])`. None appends no column."""
    out = allocate((len(rows), matrix.shape[1] - start + (column is not None)), ITEM_DTYPE)
    column = np.empty(0, ITEM_DTYPE) if column is None else column
    rows, shape = rows.astype(ITEM_DTYPE, copy=False), (matrix.shape[1], start)
    _append_column(split_evenly(len(rows), 2), matrix.ravel(), *shape, rows, column, out.ravel())
    return out


@parallel_kernel
def _append_column(
    schedule: Schedule,
    values: Vector[np.uint32],
    stride: int,
    start: int,
    rows: Vector[np.uint32],
    column: Vector[np.uint32],
    out: MutableVector[np.uint32],
) -> None:
    length = stride - start
    width = length + (len(column) > 0)
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            end = width * get_rows(schedule, thread).stop
            for row in get_rows(schedule, thread):
                copy_values(values, stride * rows[row] + start, length, out, width * row, end)
                if len(column):
                    out[np.uintp(width * row + length)] = column[row]


def find_true(mask: Array) -> tuple[Array, Array]:
    """Return `np.flatnonzero(mask)` and `compute_offsets(mask)`, from one pass.

    >>> [each.tolist() for each in find_true(np.array([True, False, True]))]
    [[0, 2], [0, 1, 1, 2]]
    """
    indices, offsets = allocate(len(mask) + 1, np.int64), allocate(len(mask) + 1, np.int64)
    _find_true(np.ascontiguousarray(mask), indices, offsets)
    return indices[: offsets[-1]], offsets


@kernel
def _find_true(
    mask: Vector[np.bool_], indices: MutableVector[np.int64], offsets: MutableVector[np.int64]
) -> None:
    size = 0
    for index in range(len(mask)):
        indices[np.uintp(size)], offsets[index] = index, size
        size += mask[index]
    offsets[len(mask)] = size


def subtract(left: Array, right: Array) -> Array:
    """Compute `left - right`, for 64-bit integers."""
    if len(left) < 32 * MIN_KERNEL_SIZE:
        return left - right
    _subtract(split_evenly(len(left), 0.5), left, right, out := allocate(len(left), np.int64))
    return out


@parallel_kernel
def _subtract(
    schedule: Schedule,
    left: Vector[np.int64],
    right: Vector[np.int64],
    out: MutableVector[np.int64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for position in get_rows(schedule, thread):
                out[position] = left[position] - right[position]


def divide(values: Array, divisor: int) -> Array:
    """Compute `values / divisor`, for 64-bit integers."""
    if len(values) < 32 * MIN_KERNEL_SIZE:
        return values / divisor
    out = allocate(len(values), float)
    _divide(split_evenly(len(values), 0.5), np.ascontiguousarray(values), float(divisor), out)
    return out


@parallel_kernel
def _divide(
    schedule: Schedule, values: Vector[np.int64], divisor: float, out: MutableVector[np.float64]
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for position in get_rows(schedule, thread):
                out[position] = values[position] / divisor


def convert(values: Array, dtype: DTypeLike) -> Array:
    """Compute `values.astype(dtype)` into pooled memory."""
    (out := allocate(len(values), dtype))[:] = values
    return out


def mask_used(indices: Array, size: int) -> Array:
    """Return a mask of the members of `range(size)` that are among `indices`. -1 is none."""
    mask = np.zeros(size + 1, bool)
    mask[indices] = True
    return mask[:-1]


def argsort_smallest(values: Array, count: int) -> Array:
    """Return the indices of the `count` smallest `values`, in stable order, by a partial sort."""
    indices = np.arange(len(values))
    if 0 < count < len(values) and not np.isnan(
        cutoff := np.partition(values, count - 1)[count - 1]
    ):
        below = np.flatnonzero(values < cutoff)
        indices = np.append(below, np.flatnonzero(values == cutoff)[: count - len(below)])
    return indices[values[indices].argsort(kind="stable")[:count]] if count else indices[:0]
