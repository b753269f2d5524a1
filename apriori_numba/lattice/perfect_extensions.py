"""Perfect extensions, which give itemsets without counting them.

An item is a *perfect extension* of a prefix if it is in every transaction that contains the prefix.
It can be added to any superset of the prefix, and the count stays the same. So it is stored with
the prefix and not joined, and each row stands for several itemsets:

    prefix   perfect   row   count   stands for
    a        b c             4       a b, a c, a b c
                       a d   3       a d, a b d, a c d, a b c d
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..kernels import expansion
from ..kernels.arrays import ITEM_DTYPE, allocate, compute_offsets
from ..kernels.ragged import Ragged
from ..kernels.schedule import Schedule, choose_task_count, split_evenly
from ..typing import Array
from .itemsets import CountedItemsets, require_itemset_memory
from .level import Level

_ITEMSET_NS = 8
_TASKS_PER_THREAD = 16
"""More than usual, as a few classes may stand for most of the itemsets."""
_MAX_RANGES = 512
_MAX_LENGTH_COUNT = 41
"""Further lengths are not counted: with them, those in the middle would be over 2**40 itemsets."""
_MAX_BINOMIAL = 1e30


class LevelSizes(NamedTuple):
    """The classes of a level, and the number of itemsets that they stand for."""

    classes: expansion.Classes
    bounds: Array
    """Ranges of classes, which different threads may write out."""
    min_length: int
    sizes: Array
    """Entry [r, j] is the number of itemsets of range r that have `min_length + j` items."""


class Unions(NamedTuple):
    """Itemsets that are each a row of `prefixes` together with a row of `suffixes`."""

    prefixes: Array
    suffixes: Ragged
    counts: Array

    def take(self, rows: Array) -> Unions:
        """Copy the `rows` at these indices."""
        suffixes = self.suffixes.take_rows(rows)
        return Unions(self.prefixes.take(rows, axis=0), suffixes, self.counts[rows])


def count_itemsets(level: Level, lengths: range) -> LevelSizes:
    """Count the itemsets of these `lengths` that `level` stands for."""
    prefixes, class_count = level.prefixes, len(level.prefixes)
    classes = expansion.Classes(
        prefixes.items,
        prefixes.counts,
        *level.members,
        level.counts,
        *prefixes.perfect,
        prefixes.inherited_counts,
    )
    max_optional = int(prefixes.perfect.lengths.max()) if len(prefixes.perfect.values) else 0
    max_size = (len(level) + len(prefixes.perfect.values)) << min(max_optional, 32)
    range_count = min(choose_task_count(_ITEMSET_NS * max_size, _TASKS_PER_THREAD), _MAX_RANGES)
    range_count = max(min(range_count, class_count // 8), 1)
    bounds = np.arange(range_count + 1) * class_count // range_count
    if max_optional:
        schedule = Schedule.from_bounds(bounds)
        if choose_task_count(3 * class_count) == 1:
            schedule = schedule._replace(thread_count=1)
        histograms = expansion.count_by_optional_items(schedule, classes, max_optional)
    else:
        histograms = (level.offsets[bounds[1:]] - level.offsets[bounds[:-1]])[:, None]
    sizes = histograms @ tabulate_combinations(level.length, max_optional, lengths)
    return LevelSizes(classes, bounds, max(lengths.start, level.length), sizes)


def tabulate_combinations(length: int, max_optional: int, lengths: range) -> Array:
    """Tabulate the itemsets that a row of `length` items stands for, among these `lengths`.

    With m optional items (rows), C(m, j) itemsets have j of them (columns).
    """
    min_length = max(lengths.start, length)
    column_count = max(min(lengths.stop, length + max_optional + 1) - min_length, 0)
    table = _tabulate_binomials(max_optional // 64 * 64 + 64, min_length - length)
    return table[: max_optional + 1, :column_count]


@lru_cache(64)
def _tabulate_binomials(row_count: int, start: int) -> Array:
    """Tabulate C(m, start + j) in floating point, which is exact for any result that fits."""
    table, larger = np.zeros((row_count, _MAX_LENGTH_COUNT)), np.arange(start + 1, row_count)
    with np.errstate(over="ignore"):
        column = np.append(1, larger / (larger - start)).cumprod()[: max(row_count - start, 0)]
    table[start:, 0] = column.clip(max=_MAX_BINOMIAL).round()
    for j in range(1, _MAX_LENGTH_COUNT):
        table[1:, j] = table[:-1, j - 1].cumsum().clip(max=_MAX_BINOMIAL)
    return table


def materialize_itemsets(parts: Sequence[LevelSizes], item_ids: Array) -> CountedItemsets:
    """Write out what `parts` stand for, shortest first, with the items replaced by `item_ids`."""
    parts = sorted(parts, key=lambda part: part.classes.prefixes.shape[1])
    table, first_rows = _allocate_table([(part.min_length, part.sizes) for part in parts])
    for (classes, bounds, min_length, sizes), rows in zip(parts, first_rows, strict=True):
        task_count = min(
            choose_task_count(_ITEMSET_NS * sizes.sum(), _TASKS_PER_THREAD), len(sizes)
        )
        tasks = np.arange(task_count + 1) * len(sizes) // task_count
        schedule = Schedule.from_bounds(bounds[tasks])
        expansion.write_combinations(schedule, classes, item_ids, rows[tasks], min_length, table)
    return CountedItemsets(Ragged(table.offsets, table.values), table.counts)


def materialize_unions(parts: Sequence[Unions], item_ids: Array) -> tuple[CountedItemsets, Array]:
    """Like `materialize_itemsets`. Also returns the first item of each itemset's prefix."""
    parts = sorted(parts, key=lambda part: part.prefixes.shape[1])
    schedules = [split_evenly(len(part.counts), 10 + 2 * part.prefixes.shape[1]) for part in parts]
    table, first_rows = _allocate_table(
        [
            (part.prefixes.shape[1], _count_lengths(part.suffixes, schedule.bounds))
            for part, schedule in zip(parts, schedules, strict=True)
        ]
    )
    first_items = allocate(len(table.counts), ITEM_DTYPE)
    for part, schedule, rows in zip(parts, schedules, first_rows, strict=True):
        expansion.write_unions(schedule, *part, item_ids, rows, table, first_items)
    return CountedItemsets(Ragged(table.offsets, table.values), table.counts), first_items


def _count_lengths(rows: Ragged, bounds: Array) -> Array:
    """Count the `rows` of each length (columns) in each range of `bounds`."""
    lengths = rows.lengths
    size = lengths.max() + 1
    return np.array([np.bincount(part, minlength=size) for part in np.split(lengths, bounds[1:-1])])


def _allocate_table(
    blocks: Sequence[tuple[int, Array]],
) -> tuple[expansion.ItemsetTable, list[Array]]:
    """Allocate the output, and find where each range of each part writes each length.

    A block is a part's minimum length, and its ranges' sizes from that length on. Their running
    sum gives each range its own stretch of each length's rows:

        part      length 1   length 2   length 3
                  0          0          0
        singles   3          0          0
        pairs     0          2          1
    """
    stops = [min_length + block.shape[1] for min_length, block in blocks]
    starts = compute_offsets(np.array([len(block) for _, block in blocks], np.int64))
    sizes = np.zeros((starts[-1] + 1, max(stops, default=1)), np.int64)
    for (min_length, block), start, stop in zip(blocks, starts, stops, strict=False):
        sizes[start + 1 : start + 1 + len(block), min_length:stop] = block
    totals, lengths = sizes.sum(axis=0), np.arange(sizes.shape[1])
    row_starts, value_starts = compute_offsets(totals), compute_offsets(totals * lengths)
    require_itemset_memory(row_count := row_starts[-1], value_count := value_starts[-1])
    table = expansion.ItemsetTable(
        allocate(row_count + 1, np.int64),
        allocate(value_count, ITEM_DTYPE),
        allocate(row_count, np.int64),
        value_starts[:-1] - lengths * row_starts[:-1],
    )
    table.offsets[-1], first_rows = value_count, row_starts[:-1] + sizes.cumsum(axis=0)
    ranges = zip(starts, starts[1:] + 1, stops, strict=False)
    return table, [first_rows[start:end, :stop].copy() for start, end, stop in ranges]
