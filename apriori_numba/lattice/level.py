"""The itemsets of one length, stored so that the join needs no search.

Itemsets that differ only in their last item share a *prefix*, and form an *equivalence class*. In
lexicographic order they are adjacent, so each prefix is stored once:

    itemset   prefixes   offsets   items   class_ids
    a b c     a b        0         c       0
    a b d                          d       0
    a b e                          e       0
    a c d     a c        3         d       1
    a c e                5         e       1
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..kernels.arrays import (
    ITEM_DTYPE,
    append_column,
    concatenate,
    find_true,
    gather,
)
from ..kernels.ragged import Ragged
from ..kernels.support import Parents
from ..typing import Array


@dataclass(frozen=True)
class Prefixes:
    """The prefix of each equivalence class of a level, and what is known about it."""

    items: Array
    """A matrix with a row for each class."""
    counts: Array
    perfect: Ragged
    """The items that are in all its transactions. See `perfect_extensions.py`."""
    inherited_counts: Array
    """How many of those come first, and were already perfect extensions of a shorter prefix."""
    parent_rows: Array
    """The row of each prefix in the previous level."""
    projection_ids: Array
    """The bit matrix, among those of the level's counter, that each class is counted on."""
    excluded: Ragged | None = None
    """The items whose supersets are searched elsewhere. See `mining/closed_maximal.py`."""

    @classmethod
    def from_matrix(cls, items: Array, count: int = 0) -> Prefixes:
        """Make prefixes with the same `count` and no perfect extensions."""
        size = len(items)
        zeros, projection_ids = np.zeros(size, np.int64), np.zeros(size, ITEM_DTYPE)
        return cls(items, zeros + count, Ragged.make_empty(size), zeros, zeros, projection_ids)

    @classmethod
    def concat(cls, parts: Sequence[Prefixes]) -> Prefixes:
        """Concatenate the classes of `parts`."""
        excluded = [part.excluded for part in parts if part.excluded is not None]
        return cls(
            concatenate([part.items for part in parts]),
            concatenate([part.counts for part in parts]),
            Ragged.concat([part.perfect for part in parts]),
            concatenate([part.inherited_counts for part in parts]),
            concatenate([part.parent_rows for part in parts]),
            concatenate([part.projection_ids for part in parts]),
            Ragged.concat(excluded) if excluded else None,
        )

    def __len__(self) -> int:
        return len(self.counts)

    def count_own_perfect(self) -> int:
        """Count the perfect extensions that are not inherited, in all classes."""
        return len(self.perfect.values) and len(self.perfect.values) - int(
            self.inherited_counts.sum()
        )

    def slice_classes(self, classes: slice) -> Prefixes:
        """View consecutive `classes`."""
        return Prefixes(
            self.items[classes],
            self.counts[classes],
            self.perfect.slice_rows(classes),
            self.inherited_counts[classes],
            self.parent_rows[classes],
            self.projection_ids[classes],
            self.excluded and self.excluded.slice_rows(classes),
        )


@dataclass(frozen=True)
class Level:
    """Counted itemsets of one length. Class c has the rows `offsets[c]:offsets[c + 1]`."""

    prefixes: Prefixes
    offsets: Array
    items: Array
    """The last item of each itemset."""
    counts: Array
    class_ids: Array
    """The class of each itemset."""

    @classmethod
    def from_members(cls, prefixes: Prefixes, members: Ragged, counts: Array) -> Level:
        """Give each of `prefixes` its row of `members`."""
        return cls(prefixes, *members, counts, members.get_row_indices())

    @classmethod
    def from_item_counts(cls, counts: Array, transaction_count: int) -> Level:
        """Make the first level: the items 0, 1, 2, ... in the class of the empty prefix."""
        prefixes = Prefixes.from_matrix(np.empty((1, 0), ITEM_DTYPE), transaction_count)
        items = np.arange(len(counts), dtype=ITEM_DTYPE)
        return cls(prefixes, np.array([0, len(counts)]), items, counts, np.zeros_like(items))

    @classmethod
    def from_matrix(cls, matrix: Array, counts: Array) -> Level:
        """Group the rows of `matrix`, which are in lexicographic order, by their prefixes."""
        is_first = np.ones(len(matrix) + 1, bool)
        is_first[1:-1] = (matrix[1:, :-1] != matrix[:-1, :-1]).any(axis=1)
        offsets = np.flatnonzero(is_first)
        prefixes = Prefixes.from_matrix(np.ascontiguousarray(matrix[offsets[:-1], :-1]))
        return cls.from_members(prefixes, Ragged(offsets, matrix[:, -1].copy()), counts)

    @classmethod
    def concat(cls, parts: Sequence[Level]) -> Level:
        """Concatenate consecutive `parts` of a level."""
        if len(parts) == 1:
            return parts[0]
        return cls.from_members(
            Prefixes.concat([part.prefixes for part in parts]),
            Ragged.concat([part.members for part in parts]),
            concatenate([part.counts for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def length(self) -> int:
        """The number of items in each itemset."""
        return int(self.prefixes.items.shape[1]) + 1

    @property
    def members(self) -> Ragged:
        """The last items of each class."""
        return Ragged(self.offsets, self.items)

    def view_parents(self, rows: slice = slice(None)) -> Parents:
        """View consecutive `rows` in the form that the kernels take."""
        prefixes = self.prefixes
        return Parents(
            prefixes.items.ravel(),
            prefixes.items.shape[1],
            prefixes.projection_ids,
            self.class_ids[rows],
            self.items[rows],
            self.counts[rows],
        )

    def get_prefix_counts(self) -> Array:
        """Return the count of each itemset's prefix."""
        return gather(self.prefixes.counts, self.class_ids)

    def to_matrix(self) -> Array:
        """Write the itemsets out, one in each row."""
        return append_column(self.prefixes.items, self.class_ids, self.items)

    def filter(self, mask: Array) -> Level:
        """Keep every class, but only the itemsets at which `mask` is true."""
        if mask.all():
            return self
        rows, new_rows = find_true(mask)
        columns = (gather(column, rows) for column in (self.items, self.counts, self.class_ids))
        return Level(self.prefixes, gather(new_rows, self.offsets), *columns)

    def slice_classes(self, classes: slice) -> Level:
        """View consecutive `classes`."""
        if classes.stop - classes.start == len(self.prefixes):
            return self
        counts = self.counts[self.offsets[classes.start] : self.offsets[classes.stop]]
        members = self.members.slice_rows(classes)
        return Level.from_members(self.prefixes.slice_classes(classes), members, counts)

    def replace_prefixes(self, **fields: Array | Ragged) -> Level:
        """Copy the level with other values of these `fields` of its prefixes."""
        return replace(self, prefixes=replace(self.prefixes, **fields))  # type: ignore[arg-type]
