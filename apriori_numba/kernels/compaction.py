"""Copying scattered extension lists, and their parents, into the dense arrays of the next level.

This is `flatnonzero` and a dozen gathers in one kernel. As separate steps they take a quarter of a
large search, and most of that on one core.
"""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import ITEM_DTYPE, allocate, copy_values
from .buffer import Extensions
from .intrinsics import BLOCK_ITEMS, fill_block, store_block, to_int64
from .jit import helper, parallel_kernel
from .ragged import Ragged
from .schedule import Schedule, claim_task, get_rows, get_task, split_evenly
from .signatures import MutableMatrix, MutableVector, Vector
from .support import Parents


class _Lists(NamedTuple):
    """The arrays of `Extensions`, and the mask `is_kept`, or an empty one."""

    starts: Vector[np.int64]
    stops: Vector[np.int64]
    perfect_stops: Vector[np.int64]
    items: Vector[np.uint32]
    counts: Vector[np.int64]
    perfect_items: Vector[np.uint32]
    is_kept: Vector[np.bool_]


class LevelArrays(NamedTuple):
    """The fields of a `lattice.level.Level`: those of its classes, and then those of its rows."""

    prefix_items: MutableVector[np.uint32]
    prefix_counts: MutableVector[np.int64]
    perfect_offsets: MutableVector[np.int64]
    perfect_items: MutableVector[np.uint32]
    inherited_counts: MutableVector[np.int64]
    parent_rows: MutableVector[np.int64]
    projection_ids: MutableVector[np.uint32]
    offsets: MutableVector[np.int64]
    items: MutableVector[np.uint32]
    counts: MutableVector[np.int64]
    class_ids: MutableVector[np.uint32]

    @classmethod
    def allocate(
        cls, prefix_length: int, class_count: int, row_count: int, perfect_count: int
    ) -> LevelArrays:
        """Allocate, and write the first offsets."""
        arrays = cls(
            allocate(class_count * prefix_length, ITEM_DTYPE),
            allocate(class_count, np.int64),
            allocate(class_count + 1, np.int64),
            allocate(perfect_count, ITEM_DTYPE),
            allocate(class_count, np.int64),
            allocate(class_count, np.int64),
            allocate(class_count, ITEM_DTYPE),
            allocate(class_count + 1, np.int64),
            allocate(row_count, ITEM_DTYPE),
            allocate(row_count, np.int64),
            allocate(row_count, ITEM_DTYPE),
        )
        arrays.perfect_offsets[0] = arrays.offsets[0] = 0
        return arrays


_NO_MASK, _NO_OUTPUT = np.empty(0, bool), LevelArrays.allocate(0, 0, 0, 0)


def compact_extensions(
    parents: Parents, inherited: Ragged, found: Extensions, is_kept: Array | None, first_row: int
) -> LevelArrays:
    """Make a class of each parent at which `is_kept` is true, by default of each with extensions.

    `inherited` has the perfect extensions of the parents' own classes, and `first_row` is the row
    of the first parent.
    """
    (starts, stops, items), (_, perfect_stops, perfect_items) = found.frequent, found.perfect
    mask = _NO_MASK if is_kept is None else is_kept
    lists = _Lists(starts, stops, perfect_stops, items, found.counts, perfect_items, mask)
    schedule = split_evenly(len(starts), 10)
    bounds = np.zeros((schedule.task_count + 1, 3), np.int64)
    _compact_extensions(schedule, parents, inherited, lists, first_row, False, bounds, _NO_OUTPUT)
    bounds = bounds.cumsum(axis=0)
    out = LevelArrays.allocate(parents.prefix_length + 1, *bounds[-1].tolist())
    _compact_extensions(schedule, parents, inherited, lists, first_row, True, bounds, out)
    return out


@parallel_kernel
def _compact_extensions(
    schedule: Schedule,
    parents: Parents,
    inherited: Ragged,
    lists: _Lists,
    first_row: int,
    writes_output: bool,
    bounds: MutableMatrix[np.int64],
    out: LevelArrays,
) -> None:
    """A first launch writes each task's sizes to `bounds`. A second one gets their running sums."""
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            task, indices = get_task(schedule, thread), get_rows(schedule, thread)
            if writes_output:
                limits = bounds[task], bounds[task + 1]
                _write_classes(parents, inherited, lists, indices, first_row, limits, out)
            else:
                _measure_classes(parents, inherited, lists, indices, bounds[task + 1])


@helper
def _is_kept(lists: _Lists, parent: int) -> bool:
    if len(lists.is_kept):
        return lists.is_kept[parent]
    return max(lists.stops[parent], lists.perfect_stops[parent]) > lists.starts[parent]


@helper
def _measure_classes(
    parents: Parents, inherited: Ragged, lists: _Lists, indices: range, sizes: Array
) -> None:
    class_count = row_count = perfect_count = 0
    for parent in indices:
        is_kept, start = to_int64(_is_kept(lists, parent)), lists.starts[parent]
        perfect_size = lists.perfect_stops[parent] - start
        if len(inherited.values):
            source = to_int64(parents.class_ids[parent])
            perfect_size += inherited.offsets[uintp(source + 1)] - inherited.offsets[uintp(source)]
        class_count += is_kept
        row_count += (lists.stops[parent] - start) & -is_kept
        perfect_count += perfect_size & -is_kept
    sizes[0], sizes[1], sizes[2] = class_count, row_count, perfect_count


@helper
def _write_classes(
    parents: Parents,
    inherited: Ragged,
    lists: _Lists,
    indices: range,
    first_row: int,
    limits: tuple[Array, Array],
    out: LevelArrays,
) -> None:
    (starts, ends), length = limits, parents.prefix_length
    class_id, row, perfect = starts[0], starts[1], starts[2]
    prefix_end, row_end, perfect_end = ends[0] * (length + 1), ends[1], ends[2]
    for index in indices:  # Select first, so that no branch depends on the mask.
        if class_id < ends[0]:
            out.parent_rows[uintp(class_id)] = first_row + index
        class_id += _is_kept(lists, index)

    for class_id in range(max(starts[0], 0), ends[0]):
        parent = uintp(out.parent_rows[class_id] - first_row)
        source, position = to_int64(parents.class_ids[parent]), class_id * (length + 1)
        copy_values(
            parents.prefix_items, source * length, length, out.prefix_items, position, prefix_end
        )
        out.prefix_items[uintp(position + length)] = parents.items[parent]
        out.prefix_counts[class_id] = parents.counts[parent]
        out.projection_ids[class_id] = parents.projection_ids[uintp(source)]

        start = inherited.offsets[uintp(source)]
        size = out.inherited_counts[class_id] = inherited.offsets[uintp(source + 1)] - start
        if perfect < perfect_end:
            copy_values(inherited.values, start, size, out.perfect_items, perfect, perfect_end)
            start, perfect = lists.starts[parent], perfect + size
            size = lists.perfect_stops[parent] - start
            copy_values(lists.perfect_items, start, size, out.perfect_items, perfect, perfect_end)
            perfect += size
        out.perfect_offsets[uintp(class_id + 1)] = perfect

        start = lists.starts[parent]
        size = lists.stops[parent] - start
        copy_values(lists.items, start, size, out.items, row, row_end)
        copy_values(lists.counts, start, size, out.counts, row, row_end)
        if size <= BLOCK_ITEMS <= row_end - row:
            store_block(out.class_ids, row, fill_block(class_id << 32 | class_id))
        else:
            for index in range(size):
                out.class_ids[uintp(row + index)] = class_id
        row = out.offsets[uintp(class_id + 1)] = row + size
