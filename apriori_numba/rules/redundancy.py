"""Redundant rules: those that a more general rule with the same consequent dominates in a score.

Rules are processed by antecedent length, shortest first. Each is looked up in a `SubsetTrie` of
the rules kept so far. A redundant rule is not inserted, since what dominates it also dominates
whatever it would.

    antecedent   confidence   subsets in the trie   redundant
    a            0.6                                no
    b            0.8                                no
    a b          0.7          a, b                  yes, by b
    a c          0.7          a                     no
    a b c        0.8          a, b, a c             yes, by b

No subset has to be among the rules, so the result is exact for any selection of rules.
"""

import numpy as np

from ..config import get_config
from ..kernels.arrays import gather, iter_batches, mask_used
from ..kernels.ragged import Ragged, group_by
from ..kernels.trie import ScoredItemsets, SubsetTrie
from ..lattice.itemset_index import deduplicate_itemsets
from ..typing import Array
from .ruleset import RuleSet


def mask_redundant(rules: RuleSet, scores: Array, thresholds: Array | None = None) -> Array:
    """Return a mask of the `rules` whose score is at most the threshold of a more general rule.

    `thresholds` are at least the `scores`, and by default equal them. Comparisons with NaN are
    false.
    """
    rules.require_memory(64, "Comparing")
    rules = rules.compact_if_sparse()
    is_redundant, groups = np.zeros(len(rules.counts), bool), _group_by_consequent(rules)
    side_lengths = rules.sides.sets.lengths
    # Each batch of consequents has its own trie, which is small enough to stay in cache.
    for consequents in iter_batches(groups.offsets, get_config().batch_size / 4):
        batch = groups.slice_rows(consequents)
        rows, roots = batch.values, np.repeat(np.arange(batch.row_count), batch.lengths)
        antecedents = ScoredItemsets(
            *rules.sides.sets, gather(rules.antecedents, rows), roots, gather(scores, rows)
        )
        is_redundant[rows] = _mask_dominated(
            antecedents,
            gather(side_lengths, antecedents.rows),
            None if thresholds is None else gather(thresholds, rows),
            batch.row_count,
        )
    return is_redundant


def _group_by_consequent(rules: RuleSet) -> Ragged:
    """List the rules of each distinct consequent, which may have several rows in `rules.sides`."""
    sides = rules.sides.sets
    is_used, group_ids = (
        mask_used(rules.consequents, sides.row_count),
        np.zeros(sides.row_count, int),
    )
    consequents, group_ids[is_used] = deduplicate_itemsets(sides.take_rows(np.flatnonzero(is_used)))
    return group_by(gather(group_ids, rules.consequents), consequents.row_count)


def _mask_dominated(
    itemsets: ScoredItemsets, lengths: Array, thresholds: Array | None, root_count: int
) -> Array:
    """Mask the `itemsets` that have a proper subset, under their root, that dominates them."""
    entries = itemsets if thresholds is None else itemsets._replace(scores=thresholds)
    by_length, trie = group_by(lengths, int(lengths.max()) + 1), SubsetTrie(root_count)
    is_dominated, is_omitted = np.zeros((2, len(lengths)), bool)
    levels = [rows for rows in np.split(by_length.values, by_length.offsets[1:-1]) if len(rows)]
    # An itemset can dominate only if it reaches the lowest score of a longer one under its root.
    min_scores = np.full(root_count, np.nan)
    for rows in reversed(levels):
        roots = itemsets.roots[rows]
        is_omitted[rows] = ~(entries.scores[rows] >= min_scores[roots])
        np.fmin.at(min_scores, roots, itemsets.scores[rows])
    for rows in levels:
        chunks = np.array_split(rows, -(-len(rows) // get_config().batch_size))
        for chunk in chunks if rows is not levels[0] else ():
            is_dominated[chunk] = has_subset = trie.has_subset(itemsets.take(chunk))
            if thresholds is not None:  # Omit an itemset only if its threshold is dominated too.
                has_subset = trie.has_subset(entries.take(chunk))
            is_omitted[chunk] |= has_subset
        for chunk in chunks:  # Insert last, so that duplicates do not dominate each other.
            trie.insert(entries.take(chunk[~is_omitted[chunk]]))
    return is_dominated
