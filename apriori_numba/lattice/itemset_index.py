"""Finding itemsets, and their subsets, by content.

A subset is described by a *removal*: the row of an itemset, followed by the items to remove from
it, in order. Removals are the rows of a matrix.
"""

import numpy as np

from ..kernels import hashing
from ..kernels.arrays import ITEM_DTYPE
from ..kernels.hashing import HashedRows
from ..kernels.ragged import Ragged
from ..typing import Array


class ItemsetIndex:
    """A hash index of sorted rows. A row that is hashed with a salt is only found with that salt.

    >>> index = ItemsetIndex(Ragged.from_lists([[1], [3], [1, 3], [1, 3, 5]]))
    >>> index.find(Ragged.from_lists([[1, 3], [5]])).tolist()
    [2, -1]
    >>> index.find_subsets(np.array([[2, 1], [3, 5], [3, 1]], ITEM_DTYPE)).tolist()
    [1, 2, -1]
    """

    def __init__(self, sets: Ragged | HashedRows) -> None:
        self._hashed = HashedRows.from_rows(sets) if isinstance(sets, Ragged) else sets
        self.sets, self._slots = self._hashed.rows, hashing.build_table(self._hashed)

    def find(self, sets: Ragged) -> Array:
        """Return the first row that equals each of `sets`, or -1."""
        return self.find_subsets(None, HashedRows.from_rows(sets))

    def find_subsets(self, removals: Array | None, sets: HashedRows | None = None) -> Array:
        """Return the first row that equals each subset, or -1.

        The `removals` refer to `sets`, by default the indexed rows. None removes nothing from each.
        """
        return hashing.find_subsets(self._slots, self.sets, sets or self._hashed, removals)


def list_item_removals(sets: Ragged) -> Array:
    """Make the removal of each item of each of `sets`.

    >>> list_item_removals(Ragged.from_lists([[1, 3], [5]])).tolist()
    [[0, 1], [0, 3], [1, 5]]
    """
    removals = np.empty((len(sets.values), 2), ITEM_DTYPE)
    removals[:, 0], removals[:, 1] = sets.get_row_indices(), sets.values
    return removals


def deduplicate_itemsets(sets: Ragged) -> tuple[Ragged, Array]:
    """Return the distinct `sets` in order of first occurrence, and each set's row among them.

    >>> distinct, rows = deduplicate_itemsets(Ragged.from_lists([[1, 3], [5], [1, 3]]))
    >>> distinct.tolist(), rows.tolist()
    ([[1, 3], [5]], [0, 1, 0])
    """
    first_rows = ItemsetIndex(sets).find_subsets(None)
    is_first = first_rows == np.arange(sets.row_count)
    return sets.take_rows(np.flatnonzero(is_first)), (is_first.cumsum() - 1)[first_rows]
