"""For each row of a sparse symmetric matrix that arrives in parts, its k best entries."""

from math import comb
from typing import NamedTuple

import numpy as np
from numpy import uintp

from ..typing import Array
from .arrays import ITEM_DTYPE, allocate, compute_offsets, iter_batches
from .jit import helper, kernel
from .ragged import Ranges
from .signatures import MutableVector, Vector

_MAX_MOVES = 2**27
"""The entries that one kernel call may shift, which bounds the delay of Ctrl-C."""
_MIN_INTEGER = -(2**63)


class ScoredPairs(NamedTuple):
    """The pairs (`rows[r]`, `columns[p]`), for each p from `starts[r]` to `stops[r]`.

    Each stands for an entry of the matrix and for its transpose.
    """

    rows: Vector[np.uint32]
    starts: Vector[np.int64]
    stops: Vector[np.int64]
    columns: Vector[np.uint32]
    values: Vector[np.int64]
    scores: Vector[np.int64]


class TopLists(NamedTuple):
    """Row r has the slots from `r * capacity` to `stops[r]`, by descending score and column.

    >>> rows, columns = np.array([0], ITEM_DTYPE), np.array([1, 2, 3], ITEM_DTYPE)
    >>> lists, scores = TopLists.allocate(4, capacity=2), np.array([5, 4, 4])
    >>> lists.insert(ScoredPairs(rows, np.array([0]), np.array([3]), columns, 10 * scores, scores))
    >>> [each.take_rows().tolist() for each in lists.get_entries()]
    [[[1, 3], [0], [0], [0]], [[50, 40], [50], [40], [40]]]
    """

    capacity: int
    min_scores: MutableVector[np.int64]
    """With `min_columns`, the last entry of each full list, which a new one must exceed."""
    min_columns: MutableVector[np.uint32]
    stops: MutableVector[np.int64]
    scores: MutableVector[np.int64]
    columns: MutableVector[np.uint32]
    values: MutableVector[np.int64]

    @classmethod
    def allocate(cls, row_count: int, capacity: int) -> TopLists:
        """Make `row_count` empty lists, each with `capacity` slots."""
        slots = (allocate(row_count * capacity, each) for each in (np.int64, ITEM_DTYPE, np.int64))
        thresholds = np.full(row_count, _MIN_INTEGER + 1), np.zeros(row_count, ITEM_DTYPE)
        return cls(capacity, *thresholds, np.arange(row_count) * capacity, *slots)

    def insert(self, pairs: ScoredPairs) -> None:
        """Insert `pairs` from last to first, which is fastest if their scores tend to rise."""
        offsets = compute_offsets(pairs.stops - pairs.starts)
        for rows in reversed(list(iter_batches(offsets, _MAX_MOVES / self.capacity))):
            _insert_pairs(self, pairs, rows.start, rows.stop)

    def count_entries(self) -> int:
        """Count the occupied slots of all rows."""
        return int(self.stops.sum()) - self.capacity * comb(len(self.stops), 2)

    def get_entries(self) -> tuple[Ranges, Ranges]:
        """View the columns and the values of each row."""
        starts = np.arange(len(self.stops)) * self.capacity
        return Ranges(starts, self.stops, self.columns), Ranges(starts, self.stops, self.values)


def to_ordered_integers(scores: Array) -> Array:
    """Map floats other than NaN to integers that have the same order and the same ties.

    >>> to_ordered_integers(np.array([1.5, -2.0, 0.0, -0.0, -1.0])).argsort(stable=True).tolist()
    [1, 4, 2, 3, 0]
    """
    bits = scores.view(np.int64)
    return np.where(bits < 0, _MIN_INTEGER - bits, bits)


@kernel
def _insert_pairs(lists: TopLists, pairs: ScoredPairs, start: int, stop: int) -> None:
    for index in range(stop - 1, start - 1, -1):
        row = pairs.rows[index]
        for position in range(pairs.stops[index] - 1, pairs.starts[index] - 1, -1):
            column, value = pairs.columns[uintp(position)], pairs.values[uintp(position)]
            score = pairs.scores[uintp(position)]
            _insert_entry(lists, row, column, score, value)
            _insert_entry(lists, column, row, score, value)


@helper
def _is_ahead(score: int, column: int, other_score: int, other_column: int) -> bool:
    """Compare by score and then by column, with no branch."""
    return score > other_score - (column > other_column)


@helper
def _insert_entry(lists: TopLists, row: int, column: int, score: int, value: int) -> None:
    """Insert an entry if it exceeds the threshold of `row`. A full list drops its last entry."""
    if not _is_ahead(score, column, lists.min_scores[row], lists.min_columns[row]):
        return
    first = row * lists.capacity
    last = first + lists.capacity - 1
    slot = min(lists.stops[row], last)
    lists.stops[row] = slot + 1
    while slot > first:
        other_score, other_column = lists.scores[uintp(slot - 1)], lists.columns[uintp(slot - 1)]
        if not _is_ahead(score, column, other_score, other_column):
            break
        lists.scores[uintp(slot)], lists.columns[uintp(slot)] = other_score, other_column
        lists.values[uintp(slot)] = lists.values[uintp(slot - 1)]
        slot -= 1
    lists.scores[uintp(slot)], lists.columns[uintp(slot)] = score, column
    lists.values[uintp(slot)] = value
    if lists.stops[row] > last:
        lists.min_scores[row] = lists.scores[uintp(last)]
        lists.min_columns[row] = lists.columns[uintp(last)]
