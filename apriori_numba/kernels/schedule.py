"""Splitting a kernel's rows into tasks, which the threads claim one after another.

Every parallel kernel has this shape:

    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for row in get_rows(schedule, thread):
                ...
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from ..config import get_config
from ..typing import Array
from .intrinsics import BLOCK_WORDS, atomic_fetch_add
from .jit import helper
from .signatures import MutableVector, Vector
from .threads import get_thread_count

_TASKS_PER_THREAD = 8
"""Spare tasks let a thread that finishes early take over from a slow one."""
_MAX_TASK_NS = 10_000_000


class Schedule(NamedTuple):
    """Task t has the rows from `bounds[t]` to `bounds[t + 1]`."""

    bounds: Vector[np.int64]
    state: MutableVector[np.int64]
    """The next task, the end of this launch's tasks, and each thread's task on a cache line."""
    thread_count: int

    @classmethod
    def from_bounds(cls, bounds: Array) -> Schedule:
        """Schedule tasks that are already sized for a thread."""
        thread_count = 1 if len(bounds) <= 2 else min(get_thread_count(), len(bounds) - 1)
        return cls(bounds, np.zeros(BLOCK_WORDS * (thread_count + 1), np.int64), thread_count)

    @property
    def task_count(self) -> int:
        """The number of tasks."""
        return len(self.bounds) - 1

    @property
    def completed_row_count(self) -> int:
        """After a kernel has run, the end of the rows that it processed."""
        return int(self.bounds[self.state[0]])


def choose_task_count(nanoseconds: float, per_thread: float = _TASKS_PER_THREAD) -> int:
    """Choose the number of tasks for a job that would take one core this long."""
    if nanoseconds < 2 * (min_task_ns := get_config().min_task_ns):
        return 1
    thread_count = get_thread_count()
    shared = min(nanoseconds // min_task_ns, thread_count * per_thread) if thread_count > 1 else 1
    return int(max(1, shared, nanoseconds // _MAX_TASK_NS))


def split_evenly(row_count: int, ns_per_row: float) -> Schedule:
    """Schedule rows of equal cost."""
    if (task_count := min(choose_task_count(row_count * ns_per_row), row_count)) <= 1:
        return Schedule.from_bounds(np.array([0, row_count]))
    return Schedule.from_bounds(np.arange(task_count + 1) * row_count // task_count)


def split_by_cost(
    offsets: Array, ns_per_unit: float, per_thread: float = _TASKS_PER_THREAD
) -> Schedule:
    """Schedule rows of which row r costs `offsets[r + 1] - offsets[r]` units."""
    row_count, total = len(offsets) - 1, offsets.item(-1) - (first := offsets.item(0))
    if (task_count := min(choose_task_count(total * ns_per_unit, per_thread), row_count)) <= 1:
        return Schedule.from_bounds(np.array([0, row_count]))
    shares = first + np.arange(task_count + 1) * (total / task_count)
    bounds = offsets.searchsorted(shares.astype(offsets.dtype))
    bounds[-1] = row_count
    return Schedule.from_bounds(bounds)


def split_for_reduction(offsets: Array, ns_per_unit: float, ns_per_partial: float) -> Schedule:
    """Like `split_by_cost`, where each task has a partial result that one thread then adds up.

    With t tasks that takes work / t + t * partial, which is least at the root of their ratio.
    """
    best = sqrt((offsets.item(-1) - offsets.item(0)) * ns_per_unit / max(ns_per_partial, 1))
    return split_by_cost(offsets, ns_per_unit, min((best + 0.5) / get_thread_count(), 1))


@helper
def claim_task(schedule: Schedule, thread: int) -> bool:
    """Give `thread` the next task. Returns False if none is left."""
    task = schedule.state[BLOCK_WORDS * (thread + 1)] = atomic_fetch_add(schedule.state, 1)
    return task < schedule.state[1]


@helper
def get_task(schedule: Schedule, thread: int) -> int:
    """Return the task that `thread` last claimed."""
    return max(schedule.state[BLOCK_WORDS * (thread + 1)], 0)


@helper
def get_rows(schedule: Schedule, thread: int) -> range:
    """Return the rows of the task that `thread` last claimed."""
    return get_span(schedule.bounds, get_task(schedule, thread))


@helper
def get_span(offsets: Array, row: int) -> range:
    """Return the positions of a ragged `row`.

    The `max` tells LLVM that none is negative, which removes Numba's wraparound from each access.
    """
    return range(max(offsets[np.uintp(row)], 0), offsets[np.uintp(row + 1)])
