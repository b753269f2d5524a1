"""Significance tests of many rules, with corrections for multiple testing.

The p-values are logarithms, because the number of tests may exceed the range of a float.
"""

import math
from functools import cache

import numpy as np

from ..config import get_config
from ..counting.itemsets import ItemsetCounter
from ..data.database import Database
from ..kernels.fisher import compute_log_fisher_p
from ..kernels.hashing import HashedRows
from ..lattice.itemset_index import list_item_removals
from ..typing import Array
from .ruleset import RuleSet
from .side_table import SideTable, SupportSource

CORRECTIONS = ("holm", "bonferroni", "bh", None)
DEFAULT_ALPHA, DEFAULT_CORRECTION = 0.05, "holm"


def mask_significant(
    log_p: Array,
    lengths: Array,
    alpha: float,
    correction: str | None,
    item_count: int,
    held_out_count: int | None = None,
) -> Array:
    """Return a mask of the rules, given their `log_p` and `lengths`, that pass at level `alpha`.

    `held_out_count` is the number of rules that were evaluated on held-out data, which is then the
    number of tests. If it is None, each length L is corrected separately, at alpha / 2^(L-1), for
    all C(item_count, L) * (2^L - 2) possible rules. Those that are not listed count as p = 1.
    """
    log_alpha = _compute_log_alpha(alpha)
    if correction is None or not len(log_p):
        return log_p <= log_alpha
    if held_out_count is not None:
        return _apply_correction(log_p, log_alpha, held_out_count, correction)

    is_significant = np.zeros(len(log_p), bool)
    for length in np.flatnonzero(np.bincount(lengths)).tolist():
        test_count, mask = math.comb(item_count, length) * (2**length - 2), lengths == length
        is_significant[mask] = _apply_correction(
            log_p[mask], log_alpha - (length - 1) * math.log(2), test_count, correction
        )
    return is_significant


def _compute_log_alpha(alpha: float) -> float:
    return math.log(alpha) if alpha else -math.inf


def _apply_correction(log_p: Array, log_alpha: float, test_count: int, correction: str) -> Array:
    """Mask the p-values that are significant among `test_count` tests."""
    test_count = max(test_count, len(log_p))
    if correction == "bh":  # Sort only the p-values that pass at the highest possible rank.
        mask: Array = log_p <= log_alpha + math.log(len(log_p)) - math.log(test_count)
        rows = np.flatnonzero(mask)
        mask[rows] = compute_log_q_values(log_p[rows], test_count) <= log_alpha
        return mask
    bonferroni_limit = log_alpha - math.log(test_count)
    if correction == "bonferroni":
        return log_p <= bonferroni_limit
    # Holm's step-down procedure: p <= alpha / (test_count - rank), until the first failure.
    sorted_log_p, ranks = np.sort(log_p), np.arange(len(log_p))
    limits = bonferroni_limit - np.log1p(-ranks * (1 / test_count))
    is_rejected = np.logical_and.accumulate(sorted_log_p <= limits)
    return log_p <= sorted_log_p[is_rejected].max(initial=-np.inf)


def compute_log_q_values(log_p: Array, test_count: int) -> Array:
    """Adjust the smallest p-values of `test_count` tests by the Benjamini-Hochberg procedure.

    A q-value is the minimum false discovery rate at which its test is significant.

    >>> np.exp(compute_log_q_values(np.log([0.04, 0.01, 0.03, 0.5]), 4)).round(3).tolist()
    [0.053, 0.04, 0.053, 0.5]
    """
    descending, log_q = np.argsort(-log_p), np.empty(len(log_p))
    log_factors = math.log(max(test_count, 1)) - np.log(np.arange(len(log_p), 0, -1))
    log_q[descending] = np.minimum.accumulate(log_p[descending] + log_factors)
    return log_q


def mask_productive(rules: RuleSet, database: Database, alpha: float) -> Array:
    """Return a mask of the `rules` in which every antecedent item raises the confidence.

    For the item y of `x y => z`, the rule `y => z` must pass a one-sided test at the level `alpha`
    among the transactions that contain x. `database` gives the counts that `rules` lack.

        both           a            b            n
        count(x y z)   count(x y)   count(x z)   count(x)
    """
    rules = rules.compact_if_sparse()
    get_counter = cache(lambda: ItemsetCounter(database, rules.sides.sets.values))
    sides = SideTable(SupportSource(rules.sides, lambda sets: get_counter().count(sets)))
    is_productive, batch_size = np.ones(len(rules.counts), bool), get_config().batch_size
    for start in range(0, len(is_productive), batch_size):
        batch = rules.take(np.arange(start, min(start + batch_size, len(is_productive))))
        antecedents = rules.sides.sets.take_rows(batch.antecedents)
        removals = list_item_removals(antecedents)
        n, b = (
            sides.get_counts(sides.find(HashedRows.from_rows(sets), removals))
            for sets in (antecedents, batch.get_itemsets())
        )
        rows = removals[:, 0].astype(np.int64)
        both, a = batch.counts[rows], rules.sides.counts[batch.antecedents][rows]
        is_failure = compute_log_fisher_p(both, a, b, n) > _compute_log_alpha(alpha)
        is_productive[start + rows[is_failure]] = False
    return is_productive
