"""A growing trie of sorted, scored itemsets, and the searches in it for the subsets of a query.

Its edges are in one hash table, so an insertion moves no node.
"""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import ITEM_DTYPE, allocate, allocate_scratch, compute_offsets
from .hashing import hash_integer
from .intrinsics import prefetch, to_int64
from .jit import helper, kernel, parallel_kernel
from .ragged import Ragged
from .schedule import Schedule, claim_task, get_rows, get_span, split_evenly
from .signatures import MutableMatrix, MutableVector, Vector

_PREFETCH_DISTANCE = 8
_STEP_SIZE = 2**18
"""The itemsets or nodes that one kernel call inserts, which bounds the delay of Ctrl-C."""


class ScoredItemsets(NamedTuple):
    """Some `rows` of a ragged array of sorted, non-empty itemsets, each with a root and a score."""

    offsets: Vector[np.int64]
    items: Vector[np.uint32]
    rows: Vector[np.int64]
    roots: Vector[np.int64]
    scores: Vector[np.float64]

    def take(self, indices: Array | slice) -> ScoredItemsets:
        """Keep the itemsets at `indices`."""
        return self._replace(
            rows=self.rows[indices], roots=self.roots[indices], scores=self.scores[indices]
        )


class EntryTable(NamedTuple):
    """The ascending entries of each node, as a ragged array, and the key of each entry."""

    offsets: Vector[np.int64]
    values: Vector[np.uint32]
    fallbacks: Vector[np.uint32]
    """Ascending entries above all the others, which match every query."""
    items: Vector[np.uint32]
    """The item of each entry."""
    keys: Vector[np.uint32]
    """The key of each item."""
    excluded_key: int
    """The key of the items that are never chosen. It exceeds all other keys and query items."""


class _Nodes(NamedTuple):
    """The first nodes are the roots. Any other adds an item to its parent."""

    edges: MutableVector[np.int64]
    """The parent in the upper half, and the item in the lower."""
    child_filters: MutableVector[np.int64]
    """A bit for each child's item, modulo 64. Where one is clear, the table is not probed."""
    scores: MutableVector[np.float64]
    """The best score of an itemset that ends at the node, or minus infinity."""
    max_scores: MutableVector[np.float64]
    """The best score at the node or below it."""
    slots: MutableVector[np.uint32]
    """The hash table of edges. Each slot holds a non-root node, or 0."""


class SubsetTrie:
    """Itemsets under `root_count` separate roots. Comparisons with a score of NaN are false.

    >>> itemsets, roots = Ragged.from_lists([[1, 3], [1, 2, 3], [1, 2]]), np.zeros(3, np.int64)
    >>> trie = SubsetTrie(1)
    >>> nodes = trie.insert(ScoredItemsets(*itemsets, np.array([0]), roots[:1], np.array([0.5])))
    >>> queries = ScoredItemsets(*itemsets, np.array([1, 1, 2]), roots, np.array([0.5, 0.6, 0.1]))
    >>> trie.has_subset(queries).tolist()
    [True, False, False]
    """

    def __init__(self, root_count: int) -> None:
        self._root_count = self.node_count = root_count
        self._depth = 0
        integers, floats = np.zeros((2, root_count), np.int64), np.full((2, root_count), -np.inf)
        self._nodes = _Nodes(integers[0], integers[1], floats[0], floats[1], np.zeros(1, np.uint32))

    def insert(self, itemsets: ScoredItemsets) -> Array:
        """Insert `itemsets`, and return the node of each."""
        nodes = allocate(len(itemsets.rows), np.int64)
        for start in range(0, len(nodes), _STEP_SIZE):
            part = itemsets.take(rows := slice(start, start + _STEP_SIZE))
            lengths = part.offsets[part.rows + 1] - part.offsets[part.rows]
            self._depth = max(self._depth, int(lengths.max()))
            self._reserve_nodes(self.node_count + int(lengths.sum()))
            self.node_count = _insert(self._nodes, self.node_count, part, nodes[rows])
        return nodes

    def has_subset(self, queries: ScoredItemsets) -> Array:
        """Mask the `queries` that have a subset under their root with at least their score."""
        schedule = split_evenly(len(queries.rows), 3 * (self._depth + 1) ** 2)
        found = np.zeros(len(queries.rows), bool)
        _has_subset(schedule, self._nodes, queries, self._allocate_paths(schedule), found)
        return found

    def find_subsets(self, queries: Ragged, entries: Ragged) -> Ragged:
        """For each of the sorted `queries`, list the `entries` of all its subsets' nodes."""
        schedule = self._split_queries(queries, len(entries.values))
        paths, lengths = self._allocate_paths(schedule), np.zeros(queries.row_count, np.int64)
        _find_subsets(
            schedule, self._nodes, entries, queries, paths, lengths, np.empty(0, ITEM_DTYPE)
        )
        offsets = compute_offsets(lengths)
        out = allocate(offsets[-1], ITEM_DTYPE)
        _find_subsets(schedule, self._nodes, entries, queries, paths, offsets[:-1].copy(), out)
        return Ragged(offsets, out)

    def find_best_entries(self, queries: Ragged, table: EntryTable, count: int) -> Ragged:
        """For each of the sorted `queries`, list the `count` lowest entries of its subsets.

        Each node's score must be minus its first entry. The chosen entries have distinct keys,
        which are items that the query lacks.
        """
        schedule = self._split_queries(queries, len(table.items))
        (in_query := allocate_scratch(schedule, table.excluded_key + 1, bool)).fill(False)
        in_query[:, table.excluded_key] = True
        best = np.full((queries.row_count, count), len(table.items), ITEM_DTYPE)
        paths, lengths = self._allocate_paths(schedule), np.empty(queries.row_count, np.int64)
        _find_best_entries(schedule, self._nodes, table, queries, paths, in_query, best, lengths)
        return Ragged(compute_offsets(lengths), best[best < len(table.items)])

    def _split_queries(self, queries: Ragged, entry_count: int) -> Schedule:
        """Size the tasks for a visit to every node and entry, so that none delays Ctrl-C."""
        return split_evenly(queries.row_count, 300 + 10 * (self.node_count + entry_count))

    def _allocate_paths(self, schedule: Schedule) -> Array:
        return allocate_scratch(schedule, 2 * self._depth + 4, np.int64)

    def _reserve_nodes(self, count: int) -> None:
        if count <= len(self._nodes.edges):
            return
        capacity, columns = 1 << count.bit_length(), []
        for column in self._nodes[:-1]:
            columns.append(allocate(capacity, column.dtype))
            columns[-1][: self.node_count] = column[: self.node_count]
        self._nodes = _Nodes._make([*columns, np.zeros(2 * capacity, np.uint32)])
        for start in range(self._root_count, self.node_count, _STEP_SIZE):
            _rehash(self._nodes, start, min(start + _STEP_SIZE, self.node_count))


def deduplicate_entries(entries: Ragged, keys: Array, key_count: int) -> Ragged:
    """Keep, in each row of `entries`, only the first entry with each of the `keys`.

    >>> keys = np.array([1, 0, 1, 1], ITEM_DTYPE)
    >>> deduplicate_entries(Ragged.from_lists([[0, 1, 2], [3]]), keys, 2).tolist()
    [[0, 1], [3]]
    """
    offsets, values = np.zeros_like(entries.offsets), allocate(len(entries.values), ITEM_DTYPE)
    _deduplicate_entries(entries, keys, np.full(key_count, -1), offsets, values)
    return Ragged(offsets, values[: offsets[-1]].copy())


@kernel
def _deduplicate_entries(
    entries: Ragged,
    keys: Vector[np.uint32],
    last_rows: MutableVector[np.int64],
    out_offsets: MutableVector[np.int64],
    out: MutableVector[np.uint32],
) -> None:
    size = 0
    for row in range(len(out_offsets) - 1):
        for position in get_span(entries.offsets, row):
            entry = out[uintp(size)] = entries.values[position]
            size += last_rows[keys[entry]] != row
            last_rows[keys[entry]] = row
        out_offsets[row + 1] = size


@helper
def _find_slot(nodes: _Nodes, edge: int) -> int:
    """Return the slot of the node that `edge` leads to, or the free one for it."""
    slot = hash_integer(edge) & len(nodes.slots) - 1
    while nodes.slots[uintp(slot)] and nodes.edges[nodes.slots[uintp(slot)]] != edge:
        slot = slot + 1 & len(nodes.slots) - 1
    return slot


@kernel
def _rehash(nodes: _Nodes, start: int, stop: int) -> None:
    for node in range(start, stop):
        nodes.slots[_find_slot(nodes, nodes.edges[node])] = node


@helper
def _prefetch_itemsets(itemsets: ScoredItemsets, index: int) -> None:
    last = len(itemsets.rows) - 1
    prefetch(itemsets.offsets, itemsets.rows[min(index + 2 * _PREFETCH_DISTANCE, last)])
    prefetch(itemsets.items, itemsets.offsets[itemsets.rows[min(index + _PREFETCH_DISTANCE, last)]])


@kernel
def _insert(
    nodes: _Nodes, node_count: int, itemsets: ScoredItemsets, out: MutableVector[np.int64]
) -> int:
    for index in range(len(out)):
        _prefetch_itemsets(itemsets, index)
        node, score = itemsets.roots[index], itemsets.scores[index]
        if score > nodes.max_scores[node]:
            nodes.max_scores[node] = score
        for position in get_span(itemsets.offsets, itemsets.rows[index]):
            item = to_int64(itemsets.items[position])
            slot = uintp(_find_slot(nodes, node << 32 | item))
            if not nodes.slots[slot]:
                nodes.child_filters[node] |= 1 << (item & 63)
                nodes.edges[node_count], nodes.child_filters[node_count] = node << 32 | item, 0
                nodes.scores[node_count] = nodes.max_scores[node_count] = -np.inf
                nodes.slots[slot], node_count = node_count, node_count + 1
            node = to_int64(nodes.slots[slot])
            if score > nodes.max_scores[node]:
                nodes.max_scores[node] = score
        if score > nodes.scores[node]:
            nodes.scores[node] = score
        out[index] = node
    return node_count


@helper
def _find_next_subset(
    nodes: _Nodes,
    items: Array,
    stop: int,
    min_score: float,
    path: Array,
    state: tuple[int, int, int],
) -> tuple[int, int, int]:
    """Continue a depth-first search to the next node with `min_score` at it or below it.

    `state` is a node, the position of the next of the query's `items` to try there, and its depth.
    `path` has those of its ancestors. Returns the new state, whose depth is 0 at the end.
    """
    node, position, depth = state
    while True:
        child_filter = nodes.child_filters[uintp(node)]
        while position < stop and child_filter:
            item, position = to_int64(items[uintp(position)]), position + 1
            if child_filter >> (item & 63) & 1:
                child = nodes.slots[uintp(_find_slot(nodes, node << 32 | item))]
                if child and nodes.max_scores[child] >= min_score:
                    path[uintp(2 * depth)], path[uintp(2 * depth + 1)] = node, position
                    return to_int64(child), position, depth + 1
        if not depth:
            return node, position, depth
        depth -= 1
        node, position = path[uintp(2 * depth)], path[uintp(2 * depth + 1)]


@parallel_kernel
def _has_subset(
    schedule: Schedule,
    nodes: _Nodes,
    queries: ScoredItemsets,
    paths: MutableMatrix[np.int64],
    found: MutableVector[np.bool_],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for query in get_rows(schedule, thread):
                found[query] = _search_subset(nodes, queries, query, paths[thread])


@helper
def _search_subset(nodes: _Nodes, queries: ScoredItemsets, query: int, path: Array) -> bool:
    _prefetch_itemsets(queries, query)
    if nodes.max_scores[uintp(queries.roots[query])] < queries.scores[query]:
        return False
    span, score = get_span(queries.offsets, queries.rows[query]), queries.scores[query]
    state = queries.roots[query], span.start, to_int64(0)
    while True:
        state = _find_next_subset(nodes, queries.items, span.stop, score, path, state)
        if not state[2] or nodes.scores[uintp(state[0])] >= score:
            return state[2] > 0


@parallel_kernel
def _find_subsets(
    schedule: Schedule,
    nodes: _Nodes,
    entries: Ragged,
    queries: Ragged,
    paths: MutableMatrix[np.int64],
    cursors: MutableVector[np.int64],
    out: MutableVector[np.uint32],
) -> None:
    """Advance each query's cursor by its entries, and write them unless `out` is empty."""
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for query in get_rows(schedule, thread):
                cursors[query] = _copy_entries(
                    nodes, entries, queries, query, paths[thread], cursors[query], out
                )


@helper
def _copy_entries(
    nodes: _Nodes,
    entries: Ragged,
    queries: Ragged,
    query: int,
    path: Array,
    cursor: int,
    out: Array,
) -> int:
    span = get_span(queries.offsets, query)
    state = to_int64(0), span.start, to_int64(0)
    while True:
        state = _find_next_subset(nodes, queries.values, span.stop, -np.inf, path, state)
        if not state[2]:
            return cursor
        for position in get_span(entries.offsets, state[0]):
            if len(out):
                out[uintp(cursor)] = entries.values[position]
            cursor += 1


@parallel_kernel
def _find_best_entries(
    schedule: Schedule,
    nodes: _Nodes,
    table: EntryTable,
    queries: Ragged,
    paths: MutableMatrix[np.int64],
    in_query: MutableMatrix[np.bool_],
    best: MutableMatrix[np.uint32],
    lengths: MutableVector[np.int64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for query in get_rows(schedule, thread):
                lengths[query] = _rank_entries(
                    nodes, table, queries, query, paths[thread], in_query[thread], best[query]
                )


@helper
def _rank_entries(
    nodes: _Nodes,
    table: EntryTable,
    queries: Ragged,
    query: int,
    path: Array,
    in_query: Array,
    best: Array,
) -> int:
    """Write the entries of `query` to `best`, and return their number."""
    span, last = get_span(queries.offsets, query), len(best) - 1
    for position in span:
        in_query[queries.values[position]] = True
    state, size = (to_int64(0), span.start, to_int64(0)), to_int64(0)
    while True:
        state = _find_next_subset(nodes, queries.values, span.stop, 1.0 - best[last], path, state)
        if not state[2]:
            break
        entries = table.values[table.offsets[state[0]] : table.offsets[state[0] + 1]]
        size = _merge_entries(table, entries, in_query, best, size)
    size = _merge_entries(table, table.fallbacks, in_query, best, size)
    for position in span:
        in_query[queries.values[position]] = False
    return size


@helper
def _merge_entries(
    table: EntryTable, entries: Array, in_query: Array, best: Array, size: int
) -> int:
    """Merge ascending `entries` into `best`, which has `size` so far. Returns the new size.

    An entry replaces the one with the same key, or else the last, if it is lower.
    """
    last = len(best) - 1
    for position in range(len(entries)):
        entry = entries[position]
        if entry >= best[uintp(last)]:
            break
        key = table.keys[table.items[entry]]
        if in_query[key]:
            continue
        index, stop = 0, min(size, last)
        while index < stop and table.keys[table.items[best[uintp(index)]]] != key:
            index += 1
        if entry < best[uintp(index)]:
            size = max(size, index + 1)
            while index > 0 and best[uintp(index - 1)] > entry:
                best[uintp(index)], index = best[uintp(index - 1)], index - 1
            best[uintp(index)] = entry
    return size
