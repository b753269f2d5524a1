"""Counting with a hash tree of the candidates: Agrawal and Srikant (1994), section 2.1.2."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.database import TransactionDatabase
from ..kernels.arrays import append_column
from ..kernels.hash_tree import HashTreeNodes, count_in_tree
from ..kernels.ragged import Ragged, group_by
from ..kernels.support import CountRequest
from ..lattice.itemset_index import deduplicate_itemsets
from ..lattice.level import Level
from ..typing import Array
from .base import ScanStats, SupportCounter, Workload, get_ranks


def build_tree(candidates: Array, leaf_size: int, fanout: int) -> HashTreeNodes:
    """Put all `candidates` in the root, and split each leaf over `leaf_size`, depth by depth.

    >>> tree = build_tree(np.array([[0, 1], [0, 2], [1, 2]], np.uint32), leaf_size=2, fanout=2)
    >>> tree.first_children.tolist(), Ragged(tree.leaf_offsets, tree.leaf_candidates).tolist()
    ([1, 0, 0], [[], [0, 1], [2]])
    """
    nodes, first_children = np.zeros(len(candidates), np.int64), np.zeros(1, np.int64)
    for items in candidates.T:
        full_leaves = np.flatnonzero(np.bincount(nodes) > leaf_size)
        first_children[full_leaves] = len(first_children) + fanout * np.arange(len(full_leaves))
        children = first_children[nodes]
        nodes = np.where(children > 0, children + items % fanout, nodes)
        first_children = np.append(first_children, np.zeros(fanout * len(full_leaves), np.int64))
    return HashTreeNodes(candidates, fanout, first_children, *group_by(nodes, len(first_children)))


@dataclass
class HashTreeCounter(SupportCounter):
    """Runs every transaction through a tree of the candidates, which have one length."""

    rows: Ragged
    """The transactions, as sorted ranks."""
    weights: Array
    item_count: int
    leaf_size: int
    fanout: int
    scans: ScanStats

    @classmethod
    def from_database(
        cls,
        database: TransactionDatabase,
        item_ids: Array,
        leaf_size: int,
        fanout: int,
        *,
        merge: bool,
    ) -> HashTreeCounter:
        """Copy the items `item_ids` of `database`, one partition at a time."""
        ranks, parts = get_ranks(item_ids, database.item_count), list[tuple[Ragged, Array]]()
        for partition in database.iter_partitions():
            rows = partition.remap_items(ranks, len(item_ids)).get_sorted_rows()
            parts.append(
                _merge_rows(rows, partition.get_row_weights())
                if merge
                else (rows, partition.weights)
            )
        rows = Ragged.concat([part[0] for part in parts])
        weights = np.concatenate([part[1] for part in parts])
        if merge and len(parts) > 1:
            rows, weights = _merge_rows(rows, weights)
        return cls(rows, weights, len(item_ids), leaf_size, fanout, ScanStats())

    def count(self, request: CountRequest) -> Array:
        extensions = request.extensions.take_rows(None, request.offsets)
        parents = request.parent_items.reshape(extensions.row_count, -1)
        candidates = append_column(parents, extensions.get_row_indices(), extensions.values)
        self.scans.record(1, self.rows.values.nbytes // 8, self.rows.values.nbytes)
        return self._scan(candidates, stops_at_first=False)[0]

    def project(self, level: Level, workload: Workload) -> tuple[Level, HashTreeCounter]:
        """Transaction reduction: one with no itemset of `level` has none of their supersets."""
        if level.length < 2 or level.members.lengths.max(initial=0) < workload.min_member_count:
            return level, self
        has_match = self._scan(level.to_matrix(), stops_at_first=True)[1]
        if has_match.all():
            return level, self
        rows = np.flatnonzero(has_match)
        weights = self.weights[rows] if len(self.weights) else self.weights
        return level, replace(self, rows=self.rows.take_rows(rows), weights=weights)

    def _scan(self, itemsets: Array, *, stops_at_first: bool) -> tuple[Array, Array]:
        tree = build_tree(itemsets, self.leaf_size, self.fanout)
        return count_in_tree(
            tree, self.rows, self.weights, self.item_count, stops_at_first=stops_at_first
        )


def _merge_rows(rows: Ragged, weights: Array) -> tuple[Ragged, Array]:
    """Keep each distinct row once, with the total weight of its copies."""
    distinct, indices = deduplicate_itemsets(rows)
    totals = np.zeros(distinct.row_count, np.int64)
    np.add.at(totals, indices, weights)
    return distinct, totals
