"""Itemsets and rules within groups of transactions, and tests of each group against the rest.

Each function takes the group of each row of a database, where -1 excludes the row. It returns
columns with an entry for each itemset or rule and each group, in that order.
"""

import math

import numpy as np

from .. import memory
from ..counting.aggregation import count_by_group
from ..data.database import TransactionDatabase
from ..kernels.fisher import compute_two_sided_p
from ..kernels.ragged import Ragged
from ..lattice.itemset_index import deduplicate_itemsets
from ..typing import Array
from .measures import ContingencyTables, compute_measure
from .ruleset import RuleSet
from .significance import compute_log_q_values


def compare_itemsets(
    sets: Ragged, database: TransactionDatabase, groups: Array, group_count: int
) -> dict[str, Array]:
    """Compute the support of `sets` in each group, and test it against the other groups."""
    _require_memory(150, sets.row_count, "itemsets", group_count)
    counts, totals = _count_in_groups(sets, database, groups, group_count)
    (count, rest_count), (n, rest_n) = _split_groups(counts, np.broadcast_to(totals, counts.shape))
    with np.errstate(invalid="ignore"):
        columns = {"count": count, "support": count / n}
    return columns | _compare_supports(count, n, rest_count, rest_n)


def compare_rules(
    rules: RuleSet, database: TransactionDatabase, groups: Array, group_count: int
) -> dict[str, Array]:
    """Measure `rules` in each group, and test their confidence, support and odds ratio."""
    _require_memory(360, len(rules.counts), "rules", group_count)
    sets, rows = deduplicate_itemsets(Ragged.concat([rules.sides.sets, rules.get_itemsets()]))
    counts, totals = _count_in_groups(sets, database, groups, group_count)
    both = counts[rows[rules.sides.sets.row_count :]]
    a, b = counts[rows[rules.antecedents]], counts[rows[rules.consequents]]
    pairs = _split_groups(both, a, b, np.broadcast_to(totals, both.shape))
    own, rest = (ContingencyTables.from_counts(*cells) for cells in zip(*pairs, strict=True))

    columns = {"count": both.ravel()}
    for name in ("support", "confidence", "lift", "fisher_p"):
        columns[name] = compute_measure(name, own)
    columns["rest_confidence"] = compute_measure("confidence", rest)
    columns["p_value"] = _test_proportions(own.both, own.a, rest.both, rest.a)
    columns["q_value"] = _compute_q_values(columns["p_value"])
    n, rest_n = np.asarray(own.n), np.asarray(rest.n)
    columns |= _compare_supports(own.both, n, rest.both, rest_n)
    columns["rest_lift"] = compute_measure("lift", rest)
    columns["association_p"] = np.where(n * rest_n > 0, _test_odds_ratios(own, rest), np.nan)
    columns["association_q"] = _compute_q_values(columns["association_p"])
    return columns


def _require_memory(bytes_per_entry: int, row_count: int, noun: str, group_count: int) -> None:
    memory.require_bytes(
        bytes_per_entry * row_count * (group_count + 1),
        f"Comparing {row_count:,} {noun} in {group_count:,} groups",
        f"Select fewer {noun}, or make fewer groups.",
    )


def _count_in_groups(
    sets: Ragged, database: TransactionDatabase, groups: Array, group_count: int
) -> tuple[Array, Array]:
    """Count each of `sets` (rows) in each group (columns), and each group's transactions."""
    groups, totals = np.where(groups < 0, group_count, groups), np.zeros(group_count + 1, np.int64)
    np.add.at(totals, groups, database.get_row_weights())
    return count_by_group(database, sets, groups, group_count + 1)[:, :-1], totals[:-1]


def _split_groups(*tables: Array) -> list[tuple[Array, Array]]:
    """Flatten each of `tables`, and pair each count with the sum of the others in its row."""
    return [(each.ravel(), (each.sum(axis=1, keepdims=True) - each).ravel()) for each in tables]


def _compare_supports(count: Array, n: Array, rest_count: Array, rest_n: Array) -> dict[str, Array]:
    p = _test_proportions(count, n, rest_count, rest_n)
    with np.errstate(invalid="ignore"):
        rest_support = rest_count / rest_n
    return {"rest_support": rest_support, "support_p": p, "support_q": _compute_q_values(p)}


def _test_proportions(count: Array, n: Array, rest_count: Array, rest_n: Array) -> Array:
    """Test `count / n` against `rest_count / rest_n`, two-sided. 0/0 gives NaN."""
    rows, p = np.flatnonzero((n > 0) & (rest_n > 0)), np.full(len(count), np.nan)
    margins = n[rows], (count + rest_count)[rows], (n + rest_n)[rows]
    p[rows] = compute_two_sided_p(count[rows], *margins)
    return p


def _test_odds_ratios(own: ContingencyTables, rest: ContingencyTables) -> Array:
    """Test the difference of the log odds ratios, two-sided, with 0.5 added to each cell."""
    difference, variance = np.zeros((2, len(own.both)))
    for sign, t in (1, own), (-1, rest):
        cells = t.both, t.n - t.either, t.a - t.both, t.b - t.both
        both, neither, only_a, only_b = (cell + 0.5 for cell in cells)
        difference += sign * np.log(both * neither / (only_a * only_b))
        variance += 1 / both + 1 / neither + 1 / only_a + 1 / only_b
    scaled_z = np.abs(difference) / np.sqrt(2 * variance)
    return np.fromiter(map(math.erfc, scaled_z.data), float, len(scaled_z))


def _compute_q_values(p_values: Array) -> Array:
    """Adjust the `p_values` that are not NaN by the Benjamini-Hochberg procedure."""
    rows, q_values = np.flatnonzero(~np.isnan(p_values)), np.full(len(p_values), np.nan)
    with np.errstate(divide="ignore"):
        q = np.exp(compute_log_q_values(np.log(p_values[rows]), len(rows)))
    q_values[rows] = q.clip(p_values[rows], 1)  # The bounds only undo rounding errors.
    return q_values
