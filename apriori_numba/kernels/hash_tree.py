"""Running transactions through a hash tree: Agrawal and Srikant (1994), section 2.1.2."""

from typing import NamedTuple

import numpy as np
from numba import prange

from ..typing import Array
from .arrays import allocate_scratch
from .intrinsics import to_int64
from .jit import helper, parallel_kernel
from .packing import get_weight
from .ragged import Ragged
from .schedule import Schedule, claim_task, get_rows, get_span, split_by_cost
from .signatures import Matrix, MutableMatrix, MutableVector, Vector


class HashTreeNodes(NamedTuple):
    """Node 0 is the root. A node at depth d sends a candidate on by the hash of its item d."""

    candidates: Matrix[np.uint32]
    fanout: int
    first_children: Vector[np.int64]
    """The first of each node's `fanout` children, or 0 for a leaf."""
    leaf_offsets: Vector[np.int64]
    leaf_candidates: Vector[np.int64]


class _Workspace(NamedTuple):
    """Scratch, with a row for each thread."""

    item_rows: MutableMatrix[np.int64]
    """The last transaction that contained each item."""
    node_rows: MutableMatrix[np.int64]
    """The last transaction that visited each node."""
    paths: MutableMatrix[np.int64]
    counts: MutableMatrix[np.int64]


def count_in_tree(
    tree: HashTreeNodes, rows: Ragged, weights: Array, item_count: int, *, stops_at_first: bool
) -> tuple[Array, Array]:
    """Count the candidates in sorted `rows`. Also returns a mask of the rows that contain any.

    With `stops_at_first`, a row's walk ends at its first candidate, and only the mask is right.
    """
    (candidate_count, length), node_count = tree.candidates.shape, len(tree.first_children)
    schedule = split_by_cost(rows.offsets, 100 + candidate_count / 100)
    sizes = item_count, node_count, 2 * length + 2, candidate_count
    workspace = _Workspace(*(allocate_scratch(schedule, size, np.int64) for size in sizes))
    workspace.item_rows[:], workspace.node_rows[:], workspace.counts[:] = -1, -1, 0
    has_match = np.zeros(rows.row_count, bool)
    _count_in_tree(schedule, tree, rows, weights, stops_at_first, workspace, has_match)
    return workspace.counts[:, :candidate_count].sum(axis=0), has_match


@parallel_kernel
def _count_in_tree(
    schedule: Schedule,
    tree: HashTreeNodes,
    rows: Ragged,
    weights: Vector[np.int64],
    stops_at_first: bool,
    workspace: _Workspace,
    has_match: MutableVector[np.bool_],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for row in get_rows(schedule, thread):
                weight = get_weight(weights, row)
                has_match[row] = _walk_tree(
                    tree, rows, row, weight, stops_at_first, workspace, thread
                )


@helper
def _walk_tree(
    tree: HashTreeNodes,
    rows: Ragged,
    row: int,
    weight: int,
    stops_at_first: bool,
    workspace: _Workspace,
    thread: int,
) -> bool:
    """The paper's subset function, for one `row`. `path` has a node and a position per depth."""
    item_rows, node_rows, path = (
        workspace.item_rows[thread],
        workspace.node_rows[thread],
        workspace.paths[thread],
    )
    span, length = get_span(rows.offsets, row), tree.candidates.shape[1]
    for position in span:
        item_rows[rows.values[position]] = row
    depth, has_match, path[0], path[1] = 0, False, 0, span.start
    while depth >= 0 and not (stops_at_first and has_match):
        node, position = np.uintp(path[np.uintp(2 * depth)]), path[np.uintp(2 * depth + 1)]
        if tree.first_children[node] == 0:
            has_match |= _count_leaf(
                tree, to_int64(node), item_rows, row, weight, workspace.counts[thread]
            )
            depth -= 1
        elif span.stop - position < length - depth:  # Too few items are left for a candidate.
            depth -= 1
        else:
            path[np.uintp(2 * depth + 1)] = position + 1
            child = tree.first_children[node] + rows.values[np.uintp(position)] % np.uint32(
                tree.fanout
            )
            if node_rows[np.uintp(child)] != row:  # Two items may hash alike: visit a node once.
                node_rows[np.uintp(child)], depth = row, depth + 1
                path[np.uintp(2 * depth)], path[np.uintp(2 * depth + 1)] = child, position + 1
    return has_match


@helper
def _count_leaf(
    tree: HashTreeNodes, leaf: int, item_rows: Array, row: int, weight: int, counts: Array
) -> bool:
    """Count the candidates of `leaf` that are in `row`, and return whether there are any."""
    has_match, length = False, tree.candidates.shape[1]
    for position in get_span(tree.leaf_offsets, leaf):
        candidate, column = np.uintp(tree.leaf_candidates[position]), 0
        while column < length and item_rows[tree.candidates[candidate, column]] == row:
            column += 1
        if column == length:
            counts[candidate], has_match = counts[candidate] + weight, True
    return has_match
