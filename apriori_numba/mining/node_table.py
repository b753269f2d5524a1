"""The nodes of a search for closed or maximal itemsets, and the deferred test of them.

A node can fail only through an item whose test was deferred. With the last such item added, it is
another node of the table. So a node is a result unless it equals another one without one of the
first `deferred_length` items of that one's path. For closed sets the counts must be equal too.
"""

import numpy as np

from ..checks import UNLIMITED
from ..config import get_config
from ..kernels.arrays import ITEM_DTYPE, iter_batches
from ..kernels.hashing import HashedRows
from ..kernels.ragged import Ragged
from ..lattice.itemset_index import ItemsetIndex, list_item_removals
from ..lattice.itemsets import CountedItemsets, require_itemset_memory
from ..lattice.perfect_extensions import Unions, materialize_unions
from ..typing import Array
from .limits import LimitExceededError
from .search import Search

_ITEMS_PER_MEMORY_CHECK = 2**23
_MAX_MARGIN = 2**21
"""The nodes beyond `max_results` that may yet be ruled out by those still to be found."""


class NodeTable:
    """Nodes in the order in which they were found."""

    def __init__(self, search: Search, *, compares_counts: bool) -> None:
        self._item_ids, self._options = search.item_ids, search.options
        self._compares_counts, self._parts = compares_counts, list[Unions]()
        self._margin = min(self._options.max_results // 4 + 2**14, _MAX_MARGIN)
        self._next_limit_check = self._options.max_results + self._margin
        self._item_count, self._next_memory_check = 0, _ITEMS_PER_MEMORY_CHECK
        self.node_count = 0
        self.deferred_length = 0
        """0, 1 or `UNLIMITED`."""

    @property
    def max_length(self) -> int:
        """A node that is one item too long is no result, but may rule one out."""
        return min(self._options.max_length + (self.deferred_length > 0), UNLIMITED)

    def add(self, nodes: Unions) -> None:
        """Add those of `nodes` whose length is needed."""
        min_length, path_length = self._options.min_length, nodes.prefixes.shape[1]
        if min_length > path_length or self.max_length < UNLIMITED:
            lengths = nodes.suffixes.lengths + path_length
            nodes = nodes.take(
                np.flatnonzero((min_length <= lengths) & (lengths <= self.max_length))
            )
        if not len(nodes.counts):
            return
        self._parts.append(nodes)
        self.node_count += len(nodes.counts)
        self._item_count += nodes.prefixes.size + len(nodes.suffixes.values)
        if self._item_count > self._next_memory_check:  # A check takes a millisecond.
            require_itemset_memory(self.node_count, self._item_count)
            self._next_memory_check = self._item_count + _ITEMS_PER_MEMORY_CHECK
        if self.node_count > self._next_limit_check:
            self._check_limit()

    def _check_limit(self) -> None:
        """Raise `LimitExceededError` if the results are too many, or schedule the next check."""
        max_results, margin, node_count = self._options.max_results, self._margin, self.node_count
        result_count = self._count_results() if self.deferred_length else node_count
        if result_count > max_results + margin // 2:
            raise LimitExceededError(max_results)
        missing = (max_results + margin - result_count) * node_count // max(result_count, 1)
        self._next_limit_check = min(node_count + max(missing, margin), 4 * node_count)

    def _count_results(self) -> int:
        """Count the results so far by their hashes alone, which takes little memory."""
        node_hashes, subset_hashes = [], [np.empty(0, np.int64)]
        for paths, suffixes, counts in self._parts:
            salts = counts if self._compares_counts else None
            hashes = HashedRows.from_rows(Ragged.from_matrix(paths), salts).hashes
            hashes += HashedRows.from_rows(suffixes).hashes  # A sum needs the items in no order.
            node_hashes.append(
                hashes[paths.shape[1] + suffixes.lengths <= self._options.max_length]
            )
            for items in paths.T[: self.deferred_length]:
                subset_hashes.append(
                    hashes - HashedRows.from_rows(Ragged.from_matrix(items[:, None].copy())).hashes
                )
        nodes, subsets = np.concatenate(node_hashes), np.concatenate(subset_hashes)
        del node_hashes, subset_hashes
        nodes.sort()
        subsets.sort()
        if not len(subsets):
            return len(nodes)
        return int(
            np.count_nonzero(subsets.take(subsets.searchsorted(nodes), mode="clip") != nodes)
        )

    def get_itemsets(self) -> CountedItemsets:
        """Write out the nodes that no other rules out, shortest first, and empty the table."""
        nodes, first_items = materialize_unions(self._parts, self._item_ids)
        self._parts.clear()
        if self.deferred_length and self.node_count:
            nodes = nodes.filter(self._mask_results(nodes, first_items))
        if len(nodes.counts) > self._options.max_results:
            raise LimitExceededError(self._options.max_results, len(nodes.counts))
        return nodes

    def _mask_results(self, nodes: CountedItemsets, first_items: Array) -> Array:
        """Run the deferred test a few lengths at a time, so that their index stays in cache."""
        lengths = nodes.sets.lengths
        starts = lengths.searchsorted(np.arange(lengths[-1] + 3))
        mask = lengths <= self._options.max_length
        for batch in iter_batches(starts[:-1], get_config().batch_size // 2):
            rows = slice(starts[batch.start], starts[batch.stop])
            longer = slice(starts[batch.start + 1], starts[batch.stop + 1])
            if rows.start < rows.stop and longer.start < longer.stop:
                subsets = self._find_subsets(nodes, rows, longer, first_items[longer])
                mask[rows.start + subsets] = False
        return mask

    def _find_subsets(
        self, nodes: CountedItemsets, rows: slice, longer: slice, first_items: Array
    ) -> Array:
        """Return the indices, among `rows`, of the nodes that a `longer` one rules out."""
        both, shift = slice(rows.start, longer.stop), longer.start - rows.start
        counts = nodes.counts[both]
        salts = counts if self._compares_counts else None
        hashed = HashedRows.from_rows(nodes.sets.view_rows(both), salts)
        index = ItemsetIndex(hashed.view_rows(slice(0, rows.stop - rows.start)))
        supersets = hashed.view_rows(slice(shift, len(counts)))
        if self.deferred_length == 1:
            removals = np.column_stack([np.arange(len(first_items), dtype=ITEM_DTYPE), first_items])
        else:  # Removing each item covers those of the path.
            removals = list_item_removals(nodes.sets.slice_rows(longer))
        subsets = index.find_subsets(removals, supersets)
        hits = np.flatnonzero(subsets >= 0)
        if self._compares_counts:
            hits = hits[counts[subsets[hits]] == counts[shift:].take(removals[hits, 0])]
        return subsets[hits]
