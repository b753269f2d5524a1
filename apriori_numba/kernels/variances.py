"""The total variance of the items' indicator variables, within each group of transactions."""

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import ITEM_DTYPE, allocate_scratch
from .jit import helper, parallel_kernel
from .packing import choose_id_dtype
from .ragged import Ragged, group_by
from .schedule import Schedule, claim_task, get_rows, get_span, split_by_cost
from .signatures import MutableMatrix, MutableVector, Vector


def sum_item_variances(
    rows: Ragged, weights: Array, groups: Array, group_count: int, item_mask: Array
) -> Array:
    """Sum p * (1 - p) over the items of `item_mask`, where p is an item's support in a group.

    `weights` and `groups` have an entry for each of `rows`.

    >>> rows, groups = Ragged.from_lists([[0, 1], [0], [1]]), np.array([0, 0, 1])
    >>> sum_item_variances(rows, np.ones(3, int), groups, 2, np.ones(2, bool)).tolist()
    [0.25, 0.0]
    """
    offsets, values = rows
    values = np.ascontiguousarray(values, choose_id_dtype(len(item_mask)))
    members, out = group_by(groups, group_count), np.empty(group_count)
    schedule = split_by_cost(members.offsets, 10 + 2 * len(values) / max(len(groups), 1))
    (counts := allocate_scratch(schedule, len(item_mask), np.int64)).fill(0)
    items = allocate_scratch(schedule, len(item_mask) + 1, ITEM_DTYPE)
    _sum_variances(schedule, offsets, values, weights, *members, item_mask, counts, items, out)
    return out


@parallel_kernel
def _sum_variances[T: (np.uint16, np.uint32)](
    schedule: Schedule,
    offsets: Vector[np.int64],
    values: Vector[T],
    weights: Vector[np.int64],
    group_offsets: Vector[np.int64],
    members: Vector[np.int64],
    item_mask: Vector[np.bool_],
    counts: MutableMatrix[np.int64],
    items: MutableMatrix[np.uint32],
    out: MutableVector[np.float64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for group in get_rows(schedule, thread):
                rows = members[group_offsets[group] : group_offsets[group + 1]]
                out[group] = _sum_group(
                    offsets, values, weights, rows, item_mask, counts[thread], items[thread]
                )


@helper
def _sum_group(
    offsets: Array,
    values: Array,
    weights: Array,
    rows: Array,
    item_mask: Array,
    counts: Array,
    items: Array,
) -> float:
    """Count the items of `rows`, list those that occur in `items`, and reset their `counts`."""
    size, total = 0, 0
    for index in range(len(rows)):
        weight = weights[uintp(rows[index])]
        if weight:
            total += weight
            for position in get_span(offsets, rows[index]):
                item = values[position]
                items[uintp(size)] = item
                size += counts[item] == 0
                counts[item] += weight
    variance = 0.0
    for index in range(size):
        item_id = items[index]
        if item_mask[item_id]:
            variance += counts[item_id] / total * ((total - counts[item_id]) / total)
        counts[item_id] = 0
    return variance
