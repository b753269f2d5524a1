"""The output of kernels that keep only the frequent extensions of each parent."""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import ITEM_DTYPE, allocate
from .intrinsics import atomic_fetch_add, to_int64
from .jit import helper, parallel_kernel
from .ragged import Ranges
from .schedule import Schedule, claim_task, get_rows, split_by_cost
from .signatures import MutableVector, Vector

_MIN_RESERVATION = 2048
_TASKS_PER_THREAD = 16
"""More than usual, as the cost of a candidate varies with its projection."""


class Extensions(NamedTuple):
    """The frequent extensions of some parents. Perfect ones are listed apart, without counts."""

    frequent: Ranges
    counts: Array
    """Parallel to `frequent.values`."""
    perfect: Ranges

    @property
    def parent_count(self) -> int:
        """The number of parents."""
        return len(self.frequent.starts)


class OutputBuffer(NamedTuple):
    """Threads reserve capacity a little at a time, so only as much memory is touched as is used."""

    min_count: int
    may_be_perfect: Vector[np.bool_]
    """A mask of the items that are listed apart where they have their parent's count."""
    max_size: int
    """No further task starts once this much is reserved."""
    cursor: MutableVector[np.int64]
    starts: MutableVector[np.int64]
    stops: MutableVector[np.int64]
    perfect_stops: MutableVector[np.int64]
    items: MutableVector[np.uint32]
    counts: MutableVector[np.int64]
    perfect_items: MutableVector[np.uint32]

    @classmethod
    def allocate(
        cls,
        schedule: Schedule,
        task_sizes: Array,
        min_count: int,
        may_be_perfect: Array,
        max_size: int,
    ) -> OutputBuffer:
        """Allocate for `schedule`, whose tasks have at most `task_sizes` extensions."""
        reservations = [2 * size + _MIN_RESERVATION for size in task_sizes.tolist()]
        size = min(sum(reservations), max_size + schedule.thread_count * max(reservations))
        bounds = allocate((3, schedule.bounds.item(-1)), np.int64)
        values = (allocate(size, dtype) for dtype in (ITEM_DTYPE, np.int64, ITEM_DTYPE))
        return cls(min_count, may_be_perfect, max_size, np.zeros(1, np.int64), *bounds, *values)

    @classmethod
    def allocate_with_schedule(
        cls,
        costs: Array,
        ns_per_unit: float,
        sizes: Array,
        min_count: int,
        may_be_perfect: Array,
        max_size: int,
    ) -> tuple[Schedule, OutputBuffer]:
        """Split parents into tasks, given the running totals of their `costs` and most `sizes`.

        Tasks are small enough that those which are under way do not far exceed `max_size`.
        """
        schedule = split_by_cost(costs, ns_per_unit, _TASKS_PER_THREAD)
        if sizes[-1] > max_size:
            bounds = sizes.searchsorted(np.arange(0, sizes[-1], max_size // 4 + 1))
            schedule = Schedule.from_bounds(np.unique(np.append(schedule.bounds, bounds)))
        task_sizes = sizes[schedule.bounds[1:]] - sizes[schedule.bounds[:-1]]
        return schedule, cls.allocate(schedule, task_sizes, min_count, may_be_perfect, max_size)

    def get_extensions(self, parent_count: int) -> Extensions:
        """Return what was written for the first `parent_count` parents."""
        starts = self.starts[:parent_count]
        return Extensions(
            Ranges(starts, self.stops[:parent_count], self.items),
            self.counts,
            Ranges(starts, self.perfect_stops[:parent_count], self.perfect_items),
        )


@helper
def has_capacity(buffer: OutputBuffer) -> bool:
    """Return whether another task may start."""
    return atomic_fetch_add(buffer.cursor, to_int64(0)) < buffer.max_size


@helper
def reserve_capacity(buffer: OutputBuffer, start: int, stop: int, size: int) -> tuple[int, int]:
    """Return `(start, stop)` if that has more than `size` slots, or else a new reservation."""
    if start + size < stop:
        return start, stop
    start = atomic_fetch_add(buffer.cursor, size + _MIN_RESERVATION)
    return start, start + size + _MIN_RESERVATION


@helper
def append_extension(
    buffer: OutputBuffer, stops: tuple[int, int], item: int, count: int, parent_count: int
) -> tuple[int, int]:
    """Append `item` to a parent's frequent or perfect extensions, or to neither, with no branch.

    `stops` are the ends of those two lists. Returns their new ends.
    """
    stop, perfect_stop = stops
    buffer.items[uintp(stop)], buffer.counts[uintp(stop)] = item, count
    buffer.perfect_items[uintp(perfect_stop)] = item
    is_perfect = (count == parent_count) & buffer.may_be_perfect[item]
    return stop + ((count >= buffer.min_count) > is_perfect), perfect_stop + is_perfect


@helper
def finish_parent(buffer: OutputBuffer, parent: int, start: int, stops: tuple[int, int]) -> int:
    """Record the lists of `parent`, and return where those of the next one start."""
    buffer.starts[uintp(parent)] = start
    buffer.stops[uintp(parent)], buffer.perfect_stops[uintp(parent)] = stops
    return max(stops[0], stops[1])


def filter_frequent(
    extensions: Ranges,
    offsets: Array,
    counts: Array,
    parent_counts: Array,
    min_count: int,
    may_be_perfect: Array,
) -> Extensions:
    """Select among counted `extensions`. Parent p has the `counts` from `offsets[p]` on."""
    schedule = split_by_cost(offsets, 2)
    task_sizes = np.diff(offsets[schedule.bounds])
    buffer = OutputBuffer.allocate(schedule, task_sizes, min_count, may_be_perfect, 2**62)
    _filter_frequent(schedule, extensions, offsets, counts, parent_counts, buffer)
    return buffer.get_extensions(len(parent_counts))


@parallel_kernel
def _filter_frequent(
    schedule: Schedule,
    extensions: Ranges,
    offsets: Vector[np.int64],
    counts: Vector[np.int64],
    parent_counts: Vector[np.int64],
    buffer: OutputBuffer,
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            _filter_range(
                extensions, offsets, counts, parent_counts, get_rows(schedule, thread), buffer
            )


@helper
def _filter_range(
    extensions: Ranges,
    offsets: Array,
    counts: Array,
    parent_counts: Array,
    parents: range,
    buffer: OutputBuffer,
) -> None:
    start = end = to_int64(0)
    for parent in parents:
        size = offsets[parent + 1] - offsets[parent]
        start, end = reserve_capacity(buffer, start, end, size)
        stops = start, start
        for index in range(size):
            item = extensions.values[uintp(extensions.starts[parent] + index)]
            stops = append_extension(
                buffer, stops, item, counts[uintp(offsets[parent] + index)], parent_counts[parent]
            )
        start = finish_parent(buffer, parent, start, stops)
