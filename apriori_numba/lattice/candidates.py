"""Candidate generation: the join and the prune of Agrawal and Srikant (1994), section 2.1.1."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..kernels.arrays import append_column, gather, iter_batches
from ..kernels.buffer import Extensions, filter_frequent
from ..kernels.compaction import compact_extensions
from ..kernels.hashing import HashedRows
from ..kernels.ragged import Ragged, Ranges
from ..typing import Array
from .itemset_index import ItemsetIndex, list_item_removals
from .level import Level, Prefixes


@dataclass(frozen=True)
class Candidates:
    """Itemsets that are still to be counted, in lexicographic order.

    They are not written out. Each is a *parent*, which is a row of `level`, and one of that
    parent's `extensions`. The parents are consecutive, and many share the same extension items.
    """

    level: Level
    extensions: Ranges
    first_row: int = 0
    """The row of the first parent."""
    is_kept: Array | None = None
    """A mask of the parents that get a class in the next level even if it is empty."""
    excluded: Ranges | None = None
    """The excluded items of each parent. See `mining/closed_maximal.py`."""

    @cached_property
    def offsets(self) -> Array:
        """Parent p has the candidates from `offsets[p]` to `offsets[p + 1]`."""
        return self.extensions.compute_offsets()

    def __len__(self) -> int:
        return int(self.offsets.item(-1))

    @property
    def length(self) -> int:
        """The number of items in each candidate."""
        return self.level.length + 1

    @property
    def parent_count(self) -> int:
        """The number of parents, with or without extensions."""
        return len(self.extensions.starts)

    @property
    def rows(self) -> slice:
        """The rows of `level` that are the parents."""
        return slice(self.first_row, self.first_row + self.parent_count)

    def slice_parents(self, parents: slice) -> Candidates:
        """View the candidates of consecutive `parents`."""
        if parents.stop - parents.start == self.parent_count:
            return self
        return Candidates(
            self.level,
            self.extensions.slice_rows(parents),
            self.first_row + parents.start,
            None if self.is_kept is None else self.is_kept[parents],
            self.excluded and self.excluded.slice_rows(parents),
        )

    def split(self, size: float) -> Iterator[Candidates]:
        """Split between parents into batches of about `size` candidates."""
        return map(self.slice_parents, iter_batches(self.offsets, size))

    def get_parent_matrix(self, parents: Array) -> Array:
        """Write out the `parents` at these indices, one in each row."""
        level, rows = self.level, parents + self.first_row if self.first_row else parents
        class_ids, items = gather(level.class_ids, rows), gather(level.items, rows)
        return append_column(level.prefixes.items, class_ids, items)

    def to_matrix(self) -> Array:
        """Write the candidates out, one in each row."""
        extensions = self.extensions.take_rows(None, self.offsets)
        parents = self.get_parent_matrix(np.arange(self.parent_count))
        return append_column(parents, extensions.get_row_indices(), extensions.values)

    def filter(self, mask: Array) -> Candidates:
        """Keep every parent, but only the candidates at which `mask` is true."""
        extensions = self.extensions.take_rows(None, self.offsets).filter_values(mask)
        return replace(self, extensions=extensions.ranges)

    def filter_parents(self, mask: Array) -> Candidates:
        """Keep every parent, but leave extensions only to those at which `mask` is true."""
        if mask.all():
            return self
        starts, stops, items = self.extensions
        return replace(self, extensions=Ranges(starts, np.where(mask, stops, starts), items))

    def select_frequent(
        self, counts: Array, min_count: int, may_be_perfect: Array | None = None
    ) -> Extensions:
        """Select the candidates whose `counts` reach `min_count`.

        `may_be_perfect` is a mask of the items that are listed apart as perfect extensions.
        """
        if may_be_perfect is None:
            may_be_perfect = np.zeros(self.extensions.values.max(initial=0) + 1, bool)
        parent_counts = self.level.counts[self.rows]
        return filter_frequent(
            self.extensions, self.offsets, counts, parent_counts, min_count, may_be_perfect
        )

    def to_level(self, found: Extensions) -> Level:
        """Make the next level, with a class for each parent whose extensions were `found`."""
        parents, inherited = self.level.view_parents(self.rows), self.level.prefixes.perfect
        out = compact_extensions(parents, inherited, found, self.is_kept, self.first_row)
        prefixes = Prefixes(
            out.prefix_items.reshape(-1, self.level.length),
            out.prefix_counts,
            Ragged(out.perfect_offsets, out.perfect_items),
            out.inherited_counts,
            out.parent_rows,
            out.projection_ids,
        )
        return Level(prefixes, out.offsets, out.items, out.counts, out.class_ids)


def join(level: Level) -> Candidates:
    """Extend each itemset by the last item of each later itemset of its class.

        row   itemset   later in its class   candidates
        0     a b       rows 1 and 2         a b c, a b d
        1     a c       row 2                a c d
        2     a d
        3     b c       row 4                b c d
        4     b d

    Those are the rows up to the end of the class, so a range names them all.

    >>> join(Level.from_item_counts(np.array([5, 5, 5]), 9)).to_matrix().tolist()
    [[0, 1], [0, 2], [1, 2]]
    """
    next_rows = np.arange(1, len(level) + 1)
    class_stops = gather(level.offsets[1:], level.class_ids)
    return Candidates(level, Ranges(next_rows, class_stops, level.items))


def prune(candidates: Candidates, frequent: ItemsetIndex) -> Candidates:
    """Drop each joined candidate that has a subset, one item shorter, that is not `frequent`.

        frequent    candidate   looked up   kept
        a b         a b c       b c         yes
        a c         a b d       b d         no
        a d         a c d       c d         no
        b c

    The subsets without one of the last two items were joined to make the candidate, so only
    the earlier items are removed.
    """
    return candidates.filter(has_subsets(candidates.to_matrix(), frequent, candidates.length - 2))


def has_subsets(itemsets: Array, index: ItemsetIndex, column_count: int) -> Array:
    """Mask the `itemsets` that are in `index` without any one of the first `column_count` items."""
    removals = list_item_removals(Ragged.from_matrix(itemsets[:, :column_count]))
    rows = index.find_subsets(removals, HashedRows.from_rows(Ragged.from_matrix(itemsets)))
    return np.bincount(removals[np.flatnonzero(rows < 0), 0], minlength=len(itemsets)) == 0
