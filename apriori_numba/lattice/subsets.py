"""Finding an itemset's subsets in the previous level, by following the join and with no hashing."""

import numpy as np

from ..kernels.arrays import ITEM_DTYPE, NO_ITEM, allocate, append_column, concatenate, gather
from ..kernels.sorting import search_rows
from ..typing import Array
from .level import Level


class SubsetFinder:
    """Follows a breadth-first search in which every subset of a kept row was kept too.

    Without an item of its prefix, a row is the same last item in another class:

        row     without   class   item
        a b c   a         b       c
                b         a       c
    """

    def __init__(self) -> None:
        self.previous: Level | None = None
        """The last whole level."""
        self._class_ids: Array = np.empty(0, ITEM_DTYPE)
        """The class in `previous` of each row of the level before it, or `NO_ITEM`. Then come each
        class's own ID from `_own_class_start` on, and `NO_ITEM` for the missing row -1."""
        self._own_class_start = 0
        self._subset_rows: Array = np.empty((0, 0), ITEM_DTYPE)
        self._kept_parts: list[Array] = []

    def find(self, part: Level) -> tuple[Array, Array]:
        """Find each row of `part` without each item of its prefix.

        Returns those subsets' rows in `previous`, and the lowest of their counts. That is 0 if a
        subset is missing.
        """
        if (previous := self.previous) is None:
            return np.empty((len(part), 0), ITEM_DTYPE), np.full(len(part), np.iinfo(np.int64).max)
        parents = part.prefixes.parent_rows
        # Without its last item, a prefix is that of its own class, which `_class_ids` has last.
        own_classes = gather(previous.class_ids, parents) + ITEM_DTYPE(self._own_class_start)
        rows = append_column(self._subset_rows, parents, own_classes)
        classes = gather(self._class_ids, rows.view(np.int32).ravel()).reshape(rows.shape)
        return search_rows(previous.members, previous.counts, classes, part.members)

    def keep_rows(self, subset_rows: Array, mask: Array) -> None:
        """Record which rows of a part stay in the level, given what `find` returned for it."""
        if not mask.all():
            subset_rows = append_column(subset_rows.view(ITEM_DTYPE), np.flatnonzero(mask), None)
        self._kept_parts.append(subset_rows.view(ITEM_DTYPE))

    def finish_level(self, level: Level) -> None:
        """Make `level`, which has the kept rows of all parts, the `previous` one."""
        parts, self._kept_parts = self._kept_parts, []
        self._subset_rows = parts[0] if len(parts) == 1 else concatenate(parts)
        start = self._own_class_start = len(self.previous or [0])
        class_ids = np.arange(len(level.prefixes), dtype=ITEM_DTYPE)
        self._class_ids = allocate(start + len(class_ids) + 1, ITEM_DTYPE)
        self._class_ids.fill(NO_ITEM)
        self._class_ids[level.prefixes.parent_rows] = self._class_ids[start:-1] = class_ids
        self.previous = level
