"""Keeping an item out of the itemsets that contain one of its ancestors in a taxonomy."""

from typing import NamedTuple

import numpy as np

from ..kernels.arrays import gather
from ..kernels.ragged import Ragged
from ..typing import Array
from .level import Level


class AncestorTable(NamedTuple):
    """Row j of `ancestors` has each item's j-th ancestor, or -1."""

    ancestors: Array

    @classmethod
    def from_rows(cls, ancestors: Ragged) -> AncestorTable | None:
        """Tabulate the `ancestors` of each item. Returns None if no item has one."""
        if not len(ancestors.values):
            return None
        table = np.full((ancestors.lengths.max(), ancestors.row_count), -1, np.int32)
        table.T[np.arange(len(table)) < ancestors.lengths[:, None]] = ancestors.values
        return cls(table)

    def select_items(self, item_ids: Array) -> AncestorTable:
        """Keep only the items `item_ids`, numbered by their positions."""
        positions = np.full(self.ancestors.shape[1] + 1, -1, np.int32)
        positions[item_ids] = np.arange(len(item_ids))
        return AncestorTable(np.ascontiguousarray(positions[self.ancestors[:, item_ids]]))

    def mask_related(self, items: Array) -> Array:
        """Return a mask of the ancestors and the descendants of `items`."""
        mask = np.append(np.isin(self.ancestors, items).any(axis=0), False)
        mask[self.ancestors[:, items]] = True
        return mask[:-1]

    def filter_unrelated(self, level: Level) -> Level:
        """Drop the rows whose last two items are related. Any other two were last in a subset."""
        if level.length < 2:
            return level
        previous = gather(level.prefixes.items[:, -1].astype(np.int32), level.class_ids)
        last, mask = level.items.view(np.int32), np.ones(len(level), bool)
        for ancestor in self.ancestors:
            mask &= (gather(ancestor, previous) != last) & (gather(ancestor, last) != previous)
        return level.filter(mask)
