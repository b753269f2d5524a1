"""A layout of the rows in which a popcount for each word estimates the sum of a real target.

The rows are sorted by their value, so the 64 rows of a word have similar ones, and a word is given
their mean. A new word starts wherever the value changes much. For a target with few distinct
integers, such as a boolean, the estimates are then exact.
"""

from dataclasses import dataclass

import numpy as np

from ..kernels.arrays import compute_offsets
from ..typing import Array

_ROWS_PER_STRATUM = 256
"""A stratum leaves half a word unused on average, which then adds at most an eighth to a row."""
_MIN_STRATUM_LIMIT = 16
_VALUE_BITS = 31
_ROUNDING_ERROR = 2.0**-50


@dataclass(frozen=True)
class SortedLayout:
    """A column for each row. All columns of word w have about `offset + step * word_values[w]`."""

    rows: Array
    """The row in each column, or -1 if the column is unused."""
    word_values: Array
    offset: float
    step: float
    errors: Array
    """For each row, the absolute difference between its value and that of its word."""

    @classmethod
    def from_values(cls, values: Array) -> SortedLayout:
        """Lay out rows whose `values` are between -1 and 1, and not all equal.

        >>> layout = SortedLayout.from_values(np.array([0.5, -0.25, -0.25]))
        >>> sorted(layout.rows[:2].tolist()), layout.rows[[2, 64]].tolist(), layout.is_exact
        ([1, 2], [-1, 0], True)
        """
        order = values.argsort()
        ordered = values[order]
        bounds = _find_stratum_bounds(ordered)
        sizes = np.diff(bounds)
        word_offsets = compute_offsets(-(-sizes // 64))
        columns = np.arange(len(values)) + np.repeat(64 * word_offsets[:-1] - bounds[:-1], sizes)
        rows = np.full(64 * word_offsets[-1], -1)
        rows[columns] = order

        offset, words = ordered[0], columns >> 6
        step = np.ldexp(1.0, np.frexp(ordered[-1] - offset)[1] - _VALUE_BITS)
        means = np.bincount(words, ordered - offset) / np.bincount(words)
        word_values = np.rint(means / step).astype(np.uint32)
        errors = np.empty(len(values))
        errors[order] = np.abs(ordered - offset - step * word_values[words])
        return cls(rows, word_values, float(offset), float(step), errors)

    @property
    def is_exact(self) -> bool:
        """Whether the estimates are the sums, up to rounding."""
        return bool(self.errors.max() <= _ROUNDING_ERROR)

    def estimate_sums(self, counts: Array, totals: Array) -> Array:
        """Estimate sums from the `counts` of rows, and the `totals` of their words' values."""
        return self.offset * counts + self.step * totals


def _find_stratum_bounds(ordered: Array) -> Array:
    """Cut sorted values where they change, or if that is too often, into equal ranges of values."""
    limit = max(len(ordered) // _ROWS_PER_STRATUM, _MIN_STRATUM_LIMIT)
    starts = np.flatnonzero(np.diff(ordered)) + 1
    if len(starts) >= limit:
        starts = ordered.searchsorted(np.linspace(ordered[0], ordered[-1], limit, endpoint=False))
    return np.unique(np.concatenate([[0], starts, [len(ordered)]]))
