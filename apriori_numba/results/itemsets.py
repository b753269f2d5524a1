"""`Itemsets`: the result of mining."""

from collections.abc import Callable
from functools import cache

import pandas as pd
import pyarrow as pa

from .. import checks, memory
from ..counting.itemsets import ItemsetCounter
from ..data.database import Database, TransactionDatabase
from ..data.dataset import Dataset, ItemUtilities
from ..data.transactions import Transactions, TransactionsLike
from ..data.vocabulary import ItemVocabulary
from ..exceptions import Arguments, InputError
from ..kernels.arrays import divide
from ..kernels.ragged import Ragged
from ..lattice.itemsets import CountedItemsets
from ..mining.stats import make_stats_frame
from ..rules.comparison import compare_itemsets
from ..rules.generation import RuleOptions, generate_rules
from ..rules.ruleset import contains_any
from ..rules.side_table import SupportSource
from ..rules.utility import compute_itemset_utilities
from ..typing import Array, Items
from ..views.plots import ItemsetPlots
from .alignment import DataFingerprint
from .basket_result import BasketResult
from .export import to_collections
from .grouping import Grouping, factorize_groups, make_comparison_frame
from .metadata import ResultMetadata, attach_metadata, describe_rule_generation
from .rules import Rules


class Itemsets(BasketResult):
    """Itemsets and their counts, with the columns `itemset`, `length`, `count` and `support`.

    Indexing with a column name returns that column as an array. Indexing with a slice, a boolean
    mask or row indices selects rows.

    Examples
    --------
    >>> import apriori_numba as an
    >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
    >>> itemsets[itemsets["length"] > 1]
    Itemsets: 1 from 4 baskets
    itemset  length  count  support
    {a, b}        2      2      0.5
    """

    _ITEMSET_COLUMNS = ("itemset",)
    _DEFAULT_COLUMNS = ("length", "count", "support")
    _DEFAULT_MEASURE = "support"

    def __init__(
        self,
        counted_itemsets: CountedItemsets,
        vocabulary: ItemVocabulary,
        transaction_count: int,
        stats_rows: list[list[float]],
        database: Database | None = None,
        fingerprint: DataFingerprint | None = None,
    ) -> None:
        self._itemsets, self._vocabulary = counted_itemsets, vocabulary
        self._transaction_count, self._stats_rows = transaction_count, stats_rows
        self._database = database
        self._fingerprint = (
            fingerprint if database is None else DataFingerprint(database.item_counts)
        )

    def __len__(self) -> int:
        return len(self._itemsets.counts)

    @property
    def n(self) -> int:
        """The number of baskets that were mined.

        Examples
        --------
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> itemsets.n
        4
        """
        return self._transaction_count

    @property
    def stats(self) -> pd.DataFrame:
        """The statistics of the search, with a row for each itemset length.

        Examples
        --------
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> "passes" in itemsets.stats.columns
        True
        """
        return make_stats_frame(self._stats_rows)

    @property
    def plot(self) -> ItemsetPlots:
        """Plots: `.plot.bar()`.

        Examples
        --------
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> axes = itemsets.plot.bar()
        """
        return ItemsetPlots(self)

    def rules(
        self,
        min_confidence: float = 0.0,
        *,
        min_lift: float | None = None,
        max_consequent: int | None = None,
        antecedent_in: Items | None = None,
        consequent_in: Items | None = None,
        data: TransactionsLike | None = None,
        max_results: int = checks.MAX_RESULTS,
    ) -> Rules:
        """Split each itemset in every way into a non-empty antecedent and consequent.

        Parameters
        ----------
        min_confidence : float, default 0.0
            The minimum confidence, inclusive.
        min_lift : float, optional
            The minimum lift, inclusive.
        max_consequent : int, optional
            The maximum number of items in a consequent.
        antecedent_in, consequent_in : item or iterable of items, optional
            The only items allowed on that side. A table's column name stands for all its items.
        data : Transactions or anything that `mine` accepts, optional
            The baskets that were mined. Loaded or unpickled itemsets need them if they lack some
            subsets, as closed, maximal, filtered and top-k itemsets do. Baskets that give another
            count for any item or itemset raise `InputError`.
        max_results : int, default 20000000
            Raise `TooManyResults` if there would be more rules.

        Returns
        -------
        Rules
            All rules that meet the conditions.

        Examples
        --------
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> itemsets.rules(min_confidence=0.8)
        Rules: 1 from 4 baskets
        antecedent  consequent  length  count  support  confidence   lift
        {b}         {a}              2      2      0.5           1  1.333
        """
        options = RuleOptions(
            checks.check_fraction("min_confidence", min_confidence),
            None if min_lift is None else ("lift", checks.check_number("min_lift", min_lift)),
            checks.check_length_limit("max_consequent", max_consequent),
            None if antecedent_in is None else self._vocabulary.get_mask(antecedent_in),
            None if consequent_in is None else self._vocabulary.get_mask(consequent_in),
            checks.check_integer("max_results", max_results),
        )
        with memory.guard_memory():
            database, dataset, get_counter = self._resolve_database(data)
            source = SupportSource(self._itemsets, lambda sets: get_counter().count(sets))
            ruleset = generate_rules(self._itemsets, source, options, self.n)
        conditions = {
            "min_confidence": min_confidence or None,
            "min_lift": min_lift,
            "max_consequent_length": max_consequent,
            "antecedent_in": antecedent_in,
            "consequent_in": consequent_in,
        }
        steps = *self._metadata.steps, describe_rule_generation(conditions)
        rules = Rules(
            ruleset,
            self._vocabulary,
            database=database,
            source=dataset,
            fingerprint=self._fingerprint,
        )
        metadata = ResultMetadata(steps=steps, provenance=self._metadata.provenance)
        return attach_metadata(rules, metadata)

    def compare(self, baskets: Transactions, by: Grouping) -> pd.DataFrame:
        """Count each itemset in each group of baskets, and test whether its support differs there.

        Parameters
        ----------
        baskets : Transactions
            The baskets to count on.
        by : str or pandas.Series
            The name of an attribute, or a Series on the baskets' keys. Baskets with no group are
            left out.

        Returns
        -------
        pandas.DataFrame
            A row for each `itemset`, whose row number is `row`, and each `group`. `count` and
            `support` are within the group. `support_p` is a two-sided Fisher test of that support
            against `rest_support`, that of all other groups, and `support_q` corrects it by
            Benjamini-Hochberg.

        Examples
        --------
        >>> import pandas as pd
        >>> import apriori_numba as an
        >>> baskets = an.Transactions.from_baskets([["a"], ["a"], ["b"], ["c"]])
        >>> shops = pd.Series(["north", "north", "south", "south"])
        >>> table = an.mine(baskets, min_count=2).compare(baskets, by=shops)
        >>> table[["itemset", "group", "support", "rest_support", "support_p"]].round(2)
          itemset  group  support  rest_support  support_p
        0    (a,)  north      1.0           0.0       0.33
        1    (a,)  south      0.0           1.0       0.33
        """
        with memory.guard_memory():
            aligned = self._align_transactions(baskets)
            group_ids, groups = factorize_groups(aligned.transactions, by)
            columns = compare_itemsets(
                self._itemsets.sets, aligned.database, group_ids, len(groups)
            )
            table = make_comparison_frame("row", self._make_tuple_columns(), groups, columns)
        aligned.warn_of_absent_items()
        return table

    def _resolve_database(
        self, data: TransactionsLike | None
    ) -> tuple[Database | None, Dataset | None, Callable[[], ItemsetCounter]]:
        """Return the mined database, `data` with all its items, and a getter of the counter.

        `data` is always verified.
        """
        if data is None:
            return self._database, None, cache(self._make_counter)
        aligned = self._align_mined_transactions(data)
        counter = aligned.verify_counts(self._itemsets, self.n, self._fingerprint)
        return aligned.database, aligned.source, lambda: counter

    def _make_counter(self) -> ItemsetCounter:
        if self._database is None:
            raise InputError(
                t"Rules need the counts of subsets that these itemsets do not list, and a saved "
                t"result holds no baskets. Pass the mined baskets as {Arguments(data=...)}.",
                code="data_required",
                suggestions={"Count the subsets": "itemsets.rules(data=baskets)"},
            )
        return ItemsetCounter(self._database, self._itemsets.sets.values)

    def _select_rows(self, rows: Array | None) -> Itemsets:
        itemsets = self._itemsets if rows is None else self._itemsets.take(rows)
        return Itemsets(
            itemsets, self._vocabulary, self.n, self._stats_rows, self._database, self._fingerprint
        )

    def _remap_items(self, id_map: Array, vocabulary: ItemVocabulary) -> Itemsets:
        return Itemsets(self._itemsets.remap_items(id_map), vocabulary, self.n, self._stats_rows)

    def _compute_builtin_column(self, name: str) -> Array:
        if name == "length":
            return self._itemsets.sets.lengths
        counts = self._itemsets.counts
        return counts if name == "count" else divide(counts, self.n)

    def _compute_utilities(
        self, database: TransactionDatabase, utilities: ItemUtilities
    ) -> dict[str, Array]:
        return compute_itemset_utilities(self._itemsets.sets, database, utilities)

    def _list_used_items(self) -> Array:
        return self._itemsets.sets.values

    def _get_item_ids(self, column: str) -> Ragged:
        return self._itemsets.sets

    def _make_tuple_columns(self) -> dict[str, Array]:
        return {"itemset": to_collections(self._itemsets.sets, self._vocabulary.labels)}

    def _contains_any(self, column: str, item_mask: Array) -> Array:
        return contains_any(self._itemsets.sets, item_mask)

    def _prepare_saving(self, table: pa.Table) -> tuple[pa.Table, dict[str, object]]:
        return table, {"type": "itemsets", "stats": self._stats_rows}
