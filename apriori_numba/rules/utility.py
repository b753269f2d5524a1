"""The utility, or monetary value, of itemsets and rules in a database."""

import numpy as np

from ..counting.aggregation import sum_item_utilities
from ..data.database import TransactionDatabase
from ..data.dataset import ItemUtilities
from ..kernels.aggregation import CustomerTotals
from ..kernels.ragged import Ragged
from ..lattice.itemset_index import deduplicate_itemsets
from ..typing import Array
from .ruleset import RuleSet


def compute_itemset_utilities(
    sets: Ragged, database: TransactionDatabase, utilities: ItemUtilities
) -> dict[str, Array]:
    """Compute `value`, the `utilities` of each of `sets` in the transactions that contain it."""
    item_utilities, totals = sum_item_utilities(database, utilities, sets)
    values = _sum_rows(sets, item_utilities)
    return {"value": values, **_compute_customer_columns(values, totals)}


def compute_rule_utilities(
    rules: RuleSet, database: TransactionDatabase, utilities: ItemUtilities
) -> dict[str, Array]:
    """Compute `value`, and `extra_value`, the consequent's utility in excess of independence."""
    rules.require_memory(160, "Valuing")
    sets, rows = deduplicate_itemsets(rules.get_itemsets())
    item_utilities, totals = sum_item_utilities(database, utilities, sets)

    # A key encodes a row of `sets` and an item, so the keys of `sets.values` are ascending.
    consequents, item_count = rules.sides.sets.take_rows(rules.consequents), database.item_count
    keys = np.repeat(np.arange(sets.row_count) * item_count, sets.lengths) + sets.values
    consequent_keys = np.repeat(rows * item_count, consequents.lengths) + consequents.values
    consequent_utilities = _sum_rows(
        consequents, item_utilities[keys.searchsorted(consequent_keys)]
    )

    lift = rules.recount(database).compute_measure("lift")
    expected_fractions = np.divide(1, lift, out=np.ones(len(lift)), where=lift > 0)
    values = _sum_rows(sets, item_utilities)
    return {
        "value": values[rows],
        "extra_value": consequent_utilities * (1 - expected_fractions),
        **{name: each[rows] for name, each in _compute_customer_columns(values, totals).items()},
    }


def _compute_customer_columns(values: Array, totals: CustomerTotals | None) -> dict[str, Array]:
    """Count the customers, and compute the top one's share of `values`. A value of 0 gives NaN."""
    if totals is None:
        return {}
    maxima = np.where(totals.counts == 1, values, totals.maxima)  # Exactly 1, despite rounding.
    shares = np.divide(maxima, values, out=np.full(len(values), np.nan), where=values != 0)
    return {"customer_count": totals.counts, "top_customer_share": shares}


def _sum_rows(sets: Ragged, amounts: Array) -> Array:
    """Sum the `amounts`, which parallel the values of the non-empty `sets`, row by row."""
    return np.add.reduceat(amounts, sets.offsets[:-1])
