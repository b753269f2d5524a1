"""The expected count of a rule whose sides are independent within each stratum of transactions.

Large transactions contain every pair, so they are stratified by size. Within a stratum the size is
nearly fixed, and one item leaves less capacity for another. Hájek's approximation for samples of
fixed size corrects for that. The stratum's expected count of X => Y is

    a * p * product over y in Y of max(0, 1 - (1 - pi[y]) * sum over x in X of (1 - pi[x]) / d)

    a       the count of X               pi[i]   the support of item i
    p       the support of Y             d       the sum of pi[i] * (1 - pi[i]) over all items
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..config import get_config
from ..counting.aggregation import count_by_group
from ..data.database import TransactionDatabase
from ..data.dataset import Dataset
from ..kernels.arrays import ITEM_DTYPE, gather, mask_used
from ..kernels.ragged import Ragged, group_by
from ..kernels.variances import sum_item_variances
from ..lattice.itemset_index import deduplicate_itemsets
from ..typing import Array
from .ruleset import RuleSet

_SIZE_CLASSES_PER_DOUBLING = 4
_CELLS_PER_BATCH_ROW = 32
"""A table of counts by stratum has at most this many times `batch_size` cells."""


class Strata(NamedTuple):
    """A partition of transactions, in which no stratum is without rows."""

    ids: Array
    """The stratum of each row."""
    totals: Array
    """The number of transactions in each stratum, or 1 if all their weights are 0."""
    variances: Array | None
    """The d of each stratum, or infinity for 0. None omits Hájek's factor."""

    @classmethod
    def from_dataset(cls, dataset: Dataset, groupings: Sequence[Array], *, by_size: bool) -> Strata:
        """Stratify by each of `groupings`, in which -1 is a group too, and optionally by size."""
        database, vocabulary = dataset.database, dataset.vocabulary
        # These are the items, or the narrowest groups if the items were dropped.
        leaf_mask = ~mask_used(vocabulary.ancestor_ids.values, len(vocabulary))
        if by_size:
            ids = _classify_sizes(database.rows, leaf_mask)
        else:
            ids = np.zeros(database.row_count, np.int64)
        for group_ids in groupings:
            keys = ids * (group_ids.max(initial=0) + 2) + group_ids
            ids = np.unique(keys, return_inverse=True)[1]
        totals = np.bincount(ids, weights := database.get_row_weights()).clip(min=1)
        if not by_size or vocabulary.columns:
            return cls(ids, totals, None)
        variances = sum_item_variances(database.rows, weights, ids, len(totals), leaf_mask)
        return cls(ids, totals, np.where(variances > 0, variances, np.inf))


def _classify_sizes(rows: Ragged, leaf_mask: Array) -> Array:
    """Number the values of ceil(4 log2 size) among `rows`. Empty rows are a class of their own."""
    sizes = rows.lengths if leaf_mask.all() else rows.sum_by_row(gather(leaf_mask, rows.values))
    distinct_sizes = np.flatnonzero(class_by_size := np.bincount(sizes))
    classes = np.ceil(_SIZE_CLASSES_PER_DOUBLING * np.log2(np.maximum(distinct_sizes, 0.5)))
    class_by_size[distinct_sizes] = np.unique(classes, return_inverse=True)[1]
    return gather(class_by_size, sizes)


def compute_expected_counts(rules: RuleSet, database: TransactionDatabase, strata: Strata) -> Array:
    """Sum the expected count of each of `rules` over the `strata` of the rows of `database`."""
    rules.require_memory(64, "Adjusting")
    expected, stratum_count = np.zeros(len(rules.counts)), len(strata.totals)
    if not (len(expected) and stratum_count):
        return expected
    table = _ItemsetTable.from_rules(rules := rules.compact(), database.item_count)
    batch_width = max(_CELLS_PER_BATCH_ROW * get_config().batch_size // table.sets.row_count, 1)
    if stratum_count <= batch_width:
        return _sum_over_strata(rules, table, database, strata)
    rows_by_stratum = group_by(strata.ids, stratum_count)
    for start in range(0, stratum_count, batch_width):
        batch = slice(start, min(start + batch_width, stratum_count))
        rows = rows_by_stratum.slice_rows(batch).values
        variances = None if strata.variances is None else strata.variances[batch]
        part = Strata(strata.ids[rows] - start, strata.totals[batch], variances)
        expected += _sum_over_strata(rules, table, database.take(rows), part)
    return expected


def compute_adjusted_lift(counts: Array, expected_counts: Array) -> Array:
    """Divide `counts` by `expected_counts`. 0/0 is NaN, and issues no warning."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return counts / expected_counts


class _ItemsetTable(NamedTuple):
    """The distinct `sets` to count: the sides of rules, and their single items."""

    sets: Ragged
    side_rows: Array
    item_rows: Array
    """For each item ID that is in a side, its row."""

    @classmethod
    def from_rules(cls, rules: RuleSet, item_count: int) -> _ItemsetTable:
        is_used = mask_used(rules.sides.sets.values, item_count)
        singletons = Ragged.from_matrix(np.flatnonzero(is_used).astype(ITEM_DTYPE)[:, None])
        sets, rows = deduplicate_itemsets(Ragged.concat([singletons, rules.sides.sets]))
        return cls(sets, rows[singletons.row_count :], is_used.cumsum() - 1)


def _sum_over_strata(
    rules: RuleSet, table: _ItemsetTable, database: TransactionDatabase, strata: Strata
) -> Array:
    """Compute `compute_expected_counts`, with arrays that have a column for each stratum."""
    counts = count_by_group(database, table.sets, strata.ids, len(strata.totals))
    expected = np.empty(len(rules.counts))
    chunk_size = max(get_config().batch_size // (4 * len(strata.totals)), 1)
    for start in range(0, len(expected), chunk_size):
        rows = slice(start, start + chunk_size)
        sides = rules.antecedents[rows], rules.consequents[rows]
        a, b = (counts[table.side_rows[each]] for each in sides)
        terms = a * (b / strata.totals)
        if strata.variances is not None:
            x, y = map(rules.sides.sets.take_rows, sides)
            pi_x, pi_y = (counts[table.item_rows[each.values]] / strata.totals for each in (x, y))
            slopes = np.add.reduceat(1 - pi_x, x.offsets[:-1]) / strata.variances
            factors = 1 - (1 - pi_y) * slopes.repeat(y.lengths, axis=0)
            terms *= np.multiply.reduceat(factors.clip(min=0), y.offsets[:-1])
        expected[rows] = terms.sum(axis=1)
    return expected
