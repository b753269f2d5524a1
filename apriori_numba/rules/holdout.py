"""Leave-one-out evaluation: hiding an item of each transaction, and scoring the ranked guesses."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from ..data.dataset import Dataset
from ..kernels.arrays import ITEM_DTYPE, gather, mask_used
from ..kernels.ragged import Ragged, concatenate_rows
from ..typing import Array


class Holdout(NamedTuple):
    """A test case for each distinct pair of a row and its hidden item."""

    visible: Dataset
    """The other items of the row, and their groups."""
    hidden_items: Array
    weights: Array
    """The number of transactions that each case stands for."""


def hide_items(dataset: Dataset, rng: np.random.Generator) -> Holdout:
    """Hide a random item, never a group, of each transaction that has two or more.

    A row of weight w is w transactions, each with its own draw.
    """
    vocabulary, rows = dataset.vocabulary, dataset.database.get_sorted_rows()
    if vocabulary.levels:
        rows = rows.filter_values(gather(~vocabulary.group_mask, rows.values))
    positions, weights = _draw_positions(
        rows.offsets, dataset.database.get_row_weights() * (rows.lengths > 1), rng
    )
    row_indices = rows.offsets.searchsorted(positions, "right") - 1
    cases = rows.take_rows(row_indices)
    is_visible = np.ones(len(cases.values), bool)
    is_visible[cases.offsets[:-1] + positions - rows.offsets[row_indices]] = False
    visible = Dataset.from_rows(cases.filter_values(is_visible), vocabulary)
    if vocabulary.levels:  # Derived anew, since the hidden item's own groups would reveal it.
        item_ids = np.arange(len(vocabulary))
        items = Ragged.from_matrix(item_ids.astype(ITEM_DTYPE)[:, None])
        groups = concatenate_rows(items.ranges, item_ids, vocabulary.ancestor_ids.ranges, item_ids)
        visible = visible.expand_items(groups, vocabulary)
    return Holdout(visible, rows.values[positions], weights)


def _draw_positions(
    offsets: Array, weights: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw `weights[r]` uniform positions in each row r, by bisection with binomial draws.

    Returns the distinct positions, and how often each was drawn.
    """
    ranges = np.array([offsets[:-1], offsets[1:], weights])
    while True:
        starts, stops, counts = ranges.compress(ranges[2] > 0, axis=1)
        if (stops - starts == 1).all():
            return starts, counts
        middles = (starts + stops) // 2
        lower_counts = rng.binomial(counts, (middles - starts) / (stops - starts))
        ranges = np.hstack(
            [[starts, middles, lower_counts], [middles, stops, counts - lower_counts]]
        )


def score_lists(
    lists: Ragged, hidden_items: Array, weights: Array, item_count: int
) -> dict[str, float]:
    """Score a ranked list of items for each of `hidden_items`, in a catalog of `item_count`.

    >>> score_lists(Ragged.from_lists([[1, 2], [2]]), np.array([2, 0]), np.array([2, 2]), 8)
    {'hit_rate': 0.5, 'standard_error': 0.25, 'mrr': 0.25, 'coverage': 0.25}
    """
    rows = lists.get_row_indices()
    hits = np.flatnonzero(lists.values == gather(hidden_items, rows))
    hit_weights, ranks = weights[rows[hits]], hits - lists.offsets[rows[hits]] + 1
    hit_rate = int(hit_weights.sum()) / (total := int(weights.sum()))
    listed_count = int(mask_used(lists.values, int(lists.values.max(initial=0)) + 1).sum())
    return {
        "hit_rate": hit_rate,
        "standard_error": sqrt(hit_rate * (1 - hit_rate) / total),
        "mrr": float((hit_weights / ranks).sum()) / total,
        "coverage": listed_count / max(item_count, 1),
    }
