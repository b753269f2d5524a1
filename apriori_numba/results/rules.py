"""`Rules`: association rules with their counts."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import checks, memory
from ..data.database import Database, TransactionDatabase
from ..data.dataset import Dataset, ItemUtilities
from ..data.transactions import Transactions, TransactionsLike, get_provenance
from ..data.vocabulary import ItemVocabulary
from ..exceptions import Arguments, InputError, Parameter
from ..extras import import_optional
from ..kernels.poisson import compute_log_poisson_p
from ..kernels.ragged import Ragged
from ..lattice.itemsets import CountedItemsets
from ..rules.comparison import compare_rules
from ..rules.evidence import ExpectedCountSource, compute_evidence_columns
from ..rules.item_groups import mask_across_groups, resolve_item_groups
from ..rules.measures import EXTRA_MEASURES, MEASURES, ContingencyTables, compute_measure
from ..rules.recommendation import RecommendationIndex, find_matching_rows
from ..rules.redundancy import mask_redundant
from ..rules.ruleset import RuleSet, contains_any
from ..rules.shortlist import select_shortlist
from ..rules.significance import (
    CORRECTIONS,
    DEFAULT_ALPHA,
    DEFAULT_CORRECTION,
    mask_productive,
    mask_significant,
)
from ..rules.stratified import Strata, compute_adjusted_lift, compute_expected_counts
from ..rules.utility import compute_rule_utilities
from ..typing import Array, Items
from ..views.plots import RulePlots
from ..views.text import format_count
from . import recommendations
from .alignment import AlignedTransactions, DataFingerprint
from .basket_result import BasketResult
from .export import to_collections
from .grouping import Grouping, factorize_groups, make_comparison_frame
from .metadata import attach_metadata, describe_adjustment

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_SIDE_COUNT_COLUMNS = ("antecedent_count", "consequent_count")
_SIDE_LENGTH_COLUMNS = ("antecedent_length", "consequent_length")
_MAX_UNCOMPACTED_SIDES = 500
"""Up to this many sides, converting all to tuples is faster than finding the referenced ones."""


class Rules(BasketResult):
    """Association rules and their counts.

    The columns are `antecedent`, `consequent`, `length`, `count`, `support`, `confidence` and
    `lift`. Any other measure is computed when it is named, and so are `antecedent_count`,
    `consequent_count`, `antecedent_length` and `consequent_length`.

    Indexing with a column name returns that column as an array. Indexing with a slice, a boolean
    mask or row indices selects rows.

    Examples
    --------
    >>> import apriori_numba as an
    >>> rules = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2).rules()
    >>> rules[rules["confidence"] == 1]["leverage"].tolist()
    [0.125]
    """

    _ITEMSET_COLUMNS = ("antecedent", "consequent")
    _DEFAULT_COLUMNS = ("length", "count", "support", "confidence", "lift")
    _MEASURES = tuple(MEASURES)[3:]  # The first three are default columns.
    _EXTRA_COLUMNS = (*_SIDE_COUNT_COLUMNS, *_SIDE_LENGTH_COLUMNS, *EXTRA_MEASURES)
    _DEFAULT_MEASURE = "lift"

    def __init__(
        self,
        ruleset: RuleSet,
        vocabulary: ItemVocabulary,
        evaluated_count: int | None = None,
        *,
        database: Database | None = None,
        source: Dataset | None = None,
        fingerprint: DataFingerprint | None = None,
    ) -> None:
        self._ruleset, self._vocabulary = ruleset, vocabulary
        self._evaluated_count = evaluated_count  # The number of rules that `evaluate` was given.
        self._database = database  # The one that the rules were counted on.
        self._source = source  # The same baskets with all their items, if `database` was aligned.
        self._fingerprint = (
            fingerprint if database is None else DataFingerprint(database.item_counts)
        )
        self._index_by_measure: dict[str, RecommendationIndex] = {}

    def __len__(self) -> int:
        return len(self._ruleset.counts)

    @property
    def n(self) -> int:
        """The number of baskets that the rules were counted on.

        Examples
        --------
        >>> import apriori_numba as an
        >>> rules = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2).rules()
        >>> rules.n
        4
        """
        return self._ruleset.transaction_count

    @property
    def plot(self) -> RulePlots:
        """Plots: `.plot.scatter()`, `.plot.matrix()` and `.plot.graph()`.

        Examples
        --------
        >>> import apriori_numba as an
        >>> rules = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2).rules()
        >>> axes = rules.plot.scatter()
        """
        return RulePlots(self)

    def shortlist(self, n: int = 20, by: str = "leverage") -> Rules:
        """Select a few high-scoring rules that share no items, best first.

        A rule is skipped if it shares an item with one already selected. It is also skipped unless
        it scores 10% more than each listed rule with the same consequent and a subset of its
        antecedent. If the consequents are all the same, or all of one table column that no
        antecedent uses, only antecedents count as shared. Of two mirror images on two-valued
        columns, such as `a=y => b=q` and `b=p => a=x`, only the first is listed.

        Parameters
        ----------
        n : int, default 20
            The maximum number of rules.
        by : str, default "leverage"
            The numeric column or measure that ranks the rules, as in `top`. On a tie, the rule with
            the higher confidence comes first.

        Returns
        -------
        Rules
            The selected rules, with the columns `adjusted_lift` and `evidence`. The evidence is
            `"strong"` if the rule passes `significant()` both before and after `adjust_lift`,
            `"size-dependent"` if only before, and otherwise `"weak"`. Unless `adjust_lift` was
            called, records and rules whose baskets are not in memory have no `adjusted_lift`, and
            the unadjusted test decides.

        Examples
        --------
        >>> import apriori_numba as an
        >>> baskets = [["a", "b", "c"], ["a", "b", "c"], ["b"], ["x", "y"]]
        >>> rules = an.mine(baskets, min_count=1).rules()
        >>> len(rules), rules.shortlist()["length"].tolist(), rules.shortlist()["evidence"].tolist()
        (14, [2, 2], ['weak', 'weak'])
        """
        with memory.guard_memory():
            scores, n = -self._compute_sort_key(by).astype(float), checks.check_integer("n", n, 0)
            step = f"A shortlist kept up to {n:,} by {by}, each about other items than the rest."
            rows = select_shortlist(self._ruleset, self._vocabulary, scores, n)
            shortlist = self._take(rows, step, is_ordered=True)
            if "evidence" in self._metadata.computed_names:
                return shortlist
            columns = self._compute_evidence(rows)
            return attach_metadata(shortlist, shortlist._metadata.with_computed(columns))

    def filter(self, **conditions: Any) -> Rules:
        across = conditions.pop("across", None)
        rules = super().filter(**conditions)
        if across is None:
            return rules
        with memory.guard_memory():
            mask = mask_across_groups(rules._ruleset, resolve_item_groups(self._vocabulary, across))
            level = f" by {across!r}" if isinstance(across, str) else ""
            step = f"The two sides of a rule had to be from different groups{level}."
            return rules._take(np.flatnonzero(mask), step)

    def adjust_lift(
        self,
        transactions: TransactionsLike,
        by: Grouping | list[Grouping] | None = None,
        *,
        size: bool = True,
    ) -> Rules:
        """Compare each count with that expected in baskets of the same size, and the same `by`.

        Large baskets hold every pair, so `lift` and `fisher_p` mistake basket size for association.
        After this call, `significant` tests `adjusted_p`.

        Parameters
        ----------
        transactions : Transactions, list of baskets, or matrix or table of 0 and 1
            The baskets that the rules were counted on. With other baskets, the rules are first
            counted on those, as by `evaluate`.
        by : str, pandas.Series or list of those, optional
            What else to allow for, such as the month or the shop: the name of an attribute, or a
            Series on the baskets' keys. The baskets with no value form one more group.
        size : bool, default True
            Whether to allow for the number of items in a basket.

        Returns
        -------
        Rules
            The same rules with the columns `expected_count`, `adjusted_lift` (the count over the
            expected count), `adjusted_leverage` (their difference over `n`) and `adjusted_p` (the
            Poisson probability of at least the count).

        Examples
        --------
        >>> import apriori_numba as an
        >>> baskets = [["a", "b", "c"], ["a"], ["b"], ["c"]] + [["x"]] * 4
        >>> rules = an.mine(baskets, min_count=1).rules().top(1, "support").adjust_lift(baskets)
        >>> rules["lift"].tolist(), rules["adjusted_lift"].tolist()
        ([2.0], [1.0])
        """
        if not isinstance(size, bool | np.bool_):
            raise checks.make_value_error("size", size, "True or False")
        with memory.guard_memory():
            aligned = self._align_transactions(transactions)
            groupings = [
                factorize_groups(aligned.transactions, each)
                for each in (by if isinstance(by, list) else [] if by is None else [by])
            ]
            rules = self if aligned.database is self._database else self._recount(aligned)
            rules = self if rules is self or self._has_same_counts(rules) else rules
            strata = Strata.from_dataset(aligned.source, [x for x, _ in groupings], by_size=size)
            expected = compute_expected_counts(rules._ruleset, aligned.database, strata)
            counts = rules._ruleset.counts
            columns = {
                "expected_count": expected,
                "adjusted_lift": compute_adjusted_lift(counts, expected),
                "adjusted_leverage": (counts - expected) / (rules.n or np.nan),
                "adjusted_p": np.exp(compute_log_poisson_p(counts, expected)),
            }
            step = describe_adjustment([x.name for _, x in groupings], by_size=bool(size))
            metadata = rules._metadata.with_computed(columns).with_step(step)
            rules = attach_metadata(rules._select_rows(None), metadata)
            if "evidence" in self._metadata.computed_names:
                columns = rules._compute_evidence(np.arange(len(rules)))
                attach_metadata(rules, metadata.with_computed(columns))
        aligned.warn_of_absent_items()
        return rules

    def non_redundant(
        self, alpha: float | None = None, *, data: TransactionsLike | None = None
    ) -> Rules:
        """Drop each rule that is no more confident than a more general listed rule.

        A more general rule has the same consequent, and a proper subset of the antecedent.

        Parameters
        ----------
        alpha : float, optional
            Also require that each item of the antecedent contributes. Among the baskets that hold
            the rest of the antecedent, those with the item must hold the consequent more often, by
            a one-sided Fisher test at this level, uncorrected. The shorter rule need not be listed.
        data : Transactions or anything that `mine` accepts, optional
            The baskets that the rules were counted on, which loaded or unpickled rules need for
            `alpha`. Baskets that give another count for any item or rule raise `InputError`.

        Returns
        -------
        Rules
            The remaining rules, in the same order.

        Examples
        --------
        >>> import apriori_numba as an
        >>> rules = an.mine([["a", "b", "c"], ["a", "c"]], min_count=1).rules(consequent_in="c")
        >>> len(rules), sorted(rules.non_redundant()["antecedent"]), len(rules.non_redundant(0.05))
        (3, [('a',), ('b',)], 0)
        """
        alpha = None if alpha is None else checks.check_fraction("alpha", alpha)
        with memory.guard_memory():
            rules = self if data is None else self._attach_database(data)
            is_redundant = mask_redundant(
                self._ruleset, self._ruleset.compute_measure("confidence")
            )
            step = "Rules were dropped that a simpler one matches in confidence."
            rules = rules._take(np.flatnonzero(~is_redundant), step)
            if alpha is None:
                return rules
            if rules._database is None:
                raise InputError(
                    t"{Parameter('alpha')} needs the counts of shorter rules that may not be "
                    t"listed, and a saved result holds no baskets. Pass the baskets that the rules "
                    t"were counted on as {Arguments(data=...)}.",
                    code="data_required",
                    parameter="data",
                    suggestions={
                        "Count the shorter rules": f"rules.non_redundant({alpha}, data=baskets)"
                    },
                )
            is_productive = mask_productive(rules._ruleset, rules._database, alpha)
            step = f"Each item on the left had to add something, by a test at the level {alpha}."
            return rules._take(is_productive.nonzero()[0], step)

    def significant(
        self,
        alpha: float = DEFAULT_ALPHA,
        correction: str | None = DEFAULT_CORRECTION,
        *,
        held_out: bool = False,
    ) -> Rules:
        """Select the rules that pass a one-sided Fisher exact test, or that of `adjusted_p`.

        `adjusted_p` is tested if `adjust_lift` has assigned it.

        Parameters
        ----------
        alpha : float, default 0.05
            The significance level.
        correction : {"holm", "bonferroni", "bh", None}, default "holm"
            The correction for multiple tests. It covers every rule that the mined data's items
            could have formed, also after `evaluate`, because the thresholds have already favored
            the rules that scored high by chance.
        held_out : bool, default False
            True states that the baskets given to `evaluate` took no part in selecting the rules,
            and corrects only for the rules that were evaluated.

        Returns
        -------
        Rules
            The significant rules, in the same order.

        Examples
        --------
        >>> import apriori_numba as an
        >>> baskets = [["a", "b"], ["c"]]
        >>> [len(an.mine(baskets * n, min_count=1).rules().significant()) for n in (2, 20)]
        [0, 2]
        """
        checks.check_choice("correction", correction, CORRECTIONS)
        alpha = checks.check_fraction("alpha", alpha)
        if not isinstance(held_out, bool | np.bool_):
            raise checks.make_value_error("held_out", held_out, "True or False")
        if held_out and self._evaluated_count is None:
            raise InputError(
                t"{Arguments(held_out=True)} requires counts on baskets that took no part in "
                t"selecting the rules, but these rules have the counts of the mined baskets.",
                code="not_evaluated",
                suggestions={
                    "Evaluate them first": "rules.evaluate(baskets).significant(held_out=True)"
                },
            )
        held_out_count = self._evaluated_count if held_out else None
        with memory.guard_memory():
            log_p = self._compute_sort_key("adjusted_p" if self._is_adjusted else "fisher_p")
            lengths, item_count = self._ruleset.get_lengths(), self._mined_item_count
            mask = mask_significant(log_p, lengths, alpha, correction, item_count, held_out_count)
            test = "the adjusted test" if self._is_adjusted else "Fisher's test"
            suffix = f"corrected for many tests ({correction})" if correction else "uncorrected"
            step = f"Rules had to pass {test} at the level {alpha}, {suffix}."
            return self._take(mask.nonzero()[0], step)

    def evaluate(self, transactions: TransactionsLike) -> Rules:
        """Count the same rules on other baskets.

        Parameters
        ----------
        transactions : Transactions, list of baskets, or matrix or table of 0 and 1
            The baskets to count on.

        Returns
        -------
        Rules
            The same rules in the same order, with new counts. A measure of 0/0 is NaN. Assigned
            columns are kept, except those of `valued`, `adjust_lift` and `shortlist`, which refer
            to the earlier baskets.

        Examples
        --------
        >>> import apriori_numba as an
        >>> rules = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2).rules()
        >>> rules.evaluate([["a", "b"], ["a"], ["b"]])["confidence"].tolist()
        [0.5, 0.5]
        """
        with memory.guard_memory():
            aligned = self._align_transactions(transactions)
            rules = self._recount(aligned)
        aligned.warn_of_absent_items()
        return rules

    def compare(self, baskets: Transactions, by: Grouping) -> pd.DataFrame:
        """Count each rule in each group of baskets, and test how it differs from the other groups.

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
            A row for each `rule`, by its row number, and each `group`. `count`, `support`,
            `confidence`, `lift` and `fisher_p` are within the group, and the `rest_` columns in
            all other groups. Each test is two-sided, and each q corrects its p by
            Benjamini-Hochberg.

            - Is it more common here? `rest_support`, `support_p` (Fisher) and `support_q`.
            - Are the sides more strongly associated here? `rest_lift`, `association_p` (of the
              difference of the log odds ratios) and `association_q`.
            - Is the confidence different here? `rest_confidence`, `p_value` (Fisher) and `q_value`.
              These are NaN where the group or the rest has no basket with the antecedent.

        Examples
        --------
        >>> import pandas as pd
        >>> import apriori_numba as an
        >>> baskets = an.Transactions.from_baskets([["a", "b"], ["a", "b"], ["a"], ["a"]])
        >>> rules = an.mine(baskets, min_count=2).rules(consequent_in="b")
        >>> table = rules.compare(baskets, by=pd.Series(["north", "north", "south", "south"]))
        >>> table[["group", "confidence", "rest_confidence", "p_value"]].round(2)
           group  confidence  rest_confidence  p_value
        0  north         1.0              0.0     0.33
        1  south         0.0              1.0     0.33
        """
        with memory.guard_memory():
            aligned = self._align_transactions(baskets)
            group_ids, groups = factorize_groups(aligned.transactions, by)
            columns = compare_rules(
                self._ruleset.compact(), aligned.database, group_ids, len(groups)
            )
            table = make_comparison_frame("rule", self._make_tuple_columns(), groups, columns)
        aligned.warn_of_absent_items()
        return table

    def recommend(
        self,
        baskets: TransactionsLike,
        n: int = 5,
        by: str = "confidence",
        *,
        candidates: Items | None = None,
        fill: bool = False,
    ) -> pd.DataFrame:
        """Recommend, for each basket, the best items that it does not hold.

        A table's record gets at most one value of each column that it lacks. The first call builds
        an index, which the rules keep for later calls with the same `by`.

        Parameters
        ----------
        baskets : Transactions, list of baskets, or matrix or table of 0 and 1
            The baskets to recommend items for.
        n : int, default 5
            The maximum number of items for one basket.
        by : str, default "confidence"
            The numeric column or measure that ranks the rules. For the rules of `find_item_rules`,
            which may have a count of 1, use `"confidence_lower_bound"`.
        candidates : item or list of items, optional
            The only items to recommend, such as those in stock. The name of a table's column or of
            a level stands for all its items.
        fill : bool, default False
            Extend each list to `n` with the most frequent items of the baskets that the rules were
            counted on. A loaded or unpickled result raises `InputError` if a list may need an item
            that it does not name.

        Returns
        -------
        pandas.DataFrame
            The columns `basket` (its key), `item`, `score` (the best matching rule's `by`) and that
            rule's `antecedent`. If the items have names, `code` follows `item`. A row that `fill`
            added has a missing score and an empty antecedent.

        Examples
        --------
        >>> import apriori_numba as an
        >>> rules = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2).rules()
        >>> rules.recommend([["c"], ["b"]])
           basket item  score antecedent
        0       1    a    1.0       (b,)
        >>> rules.recommend([["a"]], candidates=["a", "c"], fill=True)
           basket item  score antecedent
        0       0    c    NaN         ()
        """
        with memory.guard_memory():
            return recommendations.recommend_items(self, baskets, n, by, candidates, fill=fill)

    def score_recommendations(
        self, transactions: TransactionsLike, n: int = 10, *, by: str = "confidence", seed: int = 0
    ) -> pd.DataFrame:
        """Hide one random item of each basket, and measure how often `recommend` finds it.

        Parameters
        ----------
        transactions : Transactions, list of baskets, or matrix or table of 0 and 1
            Baskets that were not mined. Those with fewer than two items are skipped.
        n : int, default 10
            The number of items that are recommended for one basket.
        by : str, default "confidence"
            As in `recommend`.
        seed : int, default 0
            The same seed hides the same items of `transactions`, whatever the rules.

        Returns
        -------
        pandas.DataFrame
            The row `rules` is for `recommend` with `fill=True`, and `best_sellers` for the most
            frequent items alone. `hit_rate` is the share of the lists that have the hidden item,
            and `standard_error` is that of this share. `mrr` is the mean of 1 / its rank, with 0
            for a miss. `coverage` is the share of the mined items that are in any list.

        Examples
        --------
        >>> import apriori_numba as an
        >>> rules = an.find_item_rules([["a", "b"], ["a", "b"], ["c", "d"]])
        >>> rules.score_recommendations([["a", "b"], ["c", "d"]], n=1)["hit_rate"].to_dict()
        {'rules': 1.0, 'best_sellers': 0.5}
        """
        with memory.guard_memory():
            return recommendations.score_recommendations(self, transactions, n, by, seed)

    def matches(self, baskets: TransactionsLike) -> csc_array:
        """Find the baskets that hold each rule's antecedent. This requires SciPy.

        Parameters
        ----------
        baskets : Transactions, list of baskets, or matrix or table of 0 and 1
            The baskets to match.

        Returns
        -------
        scipy.sparse.csc_array
            Booleans, with a row for each of the baskets' `keys` and a column for each rule.

        Examples
        --------
        >>> import apriori_numba as an
        >>> rules = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2).rules()
        >>> rules.top(2, "confidence").matches([["a"], ["c"], ["a", "b"]]).toarray().tolist()
        [[False, True], [False, False], [True, True]]
        """
        sparse = import_optional("scipy.sparse", "scipy")
        with memory.guard_memory("Select fewer rules, or pass fewer baskets at a time."):
            database = self._align_transactions(baskets).database
            offsets, rows = find_matching_rows(self._ruleset, database)
            if offsets[-1] < 2**31:  # With 64-bit offsets, SciPy would widen the row indices.
                offsets = offsets.astype(np.int32)
            arrays = np.ones(len(rows), bool), rows.view(np.int32), offsets
            return sparse.csc_array(arrays, shape=(database.row_count, len(self)))

    def _attach_database(self, data: TransactionsLike) -> Rules:
        """Return the rules with `data` as their database, if it reproduces all their counts."""
        aligned, ruleset = self._align_mined_transactions(data), self._ruleset.compact()
        itemsets = CountedItemsets(ruleset.get_itemsets(), ruleset.counts)
        expected = CountedItemsets.concat([ruleset.sides, itemsets])
        is_evaluated = self._evaluated_count is not None
        aligned.verify_counts(expected, self.n, self._fingerprint, is_evaluated=is_evaluated)
        rules = Rules(
            self._ruleset,
            self._vocabulary,
            self._evaluated_count,
            database=aligned.database,
            source=aligned.source,
        )
        return attach_metadata(rules, self._metadata)

    def _recount(self, aligned: AlignedTransactions) -> Rules:
        """Count the rules on `aligned`, and drop the columns that refer to the earlier baskets."""
        ruleset, database = self._ruleset.compact().recount(aligned.database), aligned.database
        rules = Rules(
            ruleset, self._vocabulary, len(self), database=database, source=aligned.source
        )
        origin = format_count(self.n, "baskets")
        step = f"The rules, found in {origin}, were counted again on these."
        metadata = self._metadata.with_data(get_provenance(aligned.transactions))
        return attach_metadata(rules, metadata.with_step(step))

    def _has_same_counts(self, other: Rules) -> bool:
        """Return whether the same rules in `other` have the same contingency tables."""
        tables = self._ruleset.get_tables(), other._ruleset.get_tables()
        return all(map(np.array_equal, *tables, strict=True))

    @property
    def _is_adjusted(self) -> bool:
        return {"expected_count", "adjusted_p"}.issubset(self._metadata.computed_names)

    @property
    def _mined_item_count(self) -> int:
        return len(self._vocabulary) + self._vocabulary.omitted_count

    def _compute_evidence(self, rows: Array) -> dict[str, Array]:
        """Compute the columns that `shortlist` adds, for these `rows`."""
        ruleset, database = self._ruleset, self._database
        get_expected: ExpectedCountSource | None = None
        if self._is_adjusted:
            get_expected = self._get_column("expected_count").take
        elif isinstance(database, TransactionDatabase) and not self._vocabulary.columns:
            source = self._source or Dataset(database, self._vocabulary)
            strata = Strata.from_dataset(source, [], by_size=True)

            def get_expected(rows: Array) -> Array:
                return compute_expected_counts(ruleset.take(rows), database, strata)

        return compute_evidence_columns(ruleset, rows, self._mined_item_count, get_expected)

    def _compute_sort_key(self, by: str) -> Array:
        if by == "adjusted_p" and self._is_adjusted:
            return compute_log_poisson_p(self._ruleset.counts, self._get_column("expected_count"))
        return super()._compute_sort_key(by)

    def _get_side_rows(self, column: str) -> Array:
        """Return each rule's row in the table of sides, for the side that `column` refers to."""
        ruleset = self._ruleset
        return ruleset.antecedents if column.startswith("antecedent") else ruleset.consequents

    @cached_property
    def _contingency_tables(self) -> ContingencyTables:
        return self._ruleset.get_tables()

    def _select_rows(self, rows: Array | None) -> Rules:
        return Rules(
            self._ruleset if rows is None else self._ruleset.take(rows),
            self._vocabulary,
            self._evaluated_count,
            database=self._database,
            source=self._source,
            fingerprint=self._fingerprint,
        )

    def _remap_items(self, id_map: Array, vocabulary: ItemVocabulary) -> Rules:
        ruleset = self._ruleset.compact()
        sides = ruleset.sides.remap_items(id_map)
        return Rules(ruleset._replace(sides=sides), vocabulary, self._evaluated_count)

    def _compute_builtin_column(self, name: str) -> Array:
        if name == "length":
            return self._ruleset.get_lengths()
        if name == "count":
            return self._ruleset.counts
        if name in _SIDE_COUNT_COLUMNS:
            return self._ruleset.sides.counts[self._get_side_rows(name)]
        if name in _SIDE_LENGTH_COLUMNS:
            return self._ruleset.get_side_lengths(self._get_side_rows(name))
        return compute_measure(name, self._contingency_tables)

    def _compute_utilities(
        self, database: TransactionDatabase, utilities: ItemUtilities
    ) -> dict[str, Array]:
        return compute_rule_utilities(self._ruleset.compact(), database, utilities)

    def _list_used_items(self) -> Array:
        ruleset = self._ruleset.compact_if_sparse()
        side_rows = np.concatenate([ruleset.antecedents, ruleset.consequents])
        return ruleset.get_distinct_sides(side_rows).values

    def _get_item_ids(self, column: str) -> Ragged:
        return self._ruleset.sides.sets.take_rows(self._get_side_rows(column))

    def _make_tuple_columns(self) -> dict[str, Array]:
        ruleset = self._ruleset
        if ruleset.sides.sets.row_count > _MAX_UNCOMPACTED_SIDES:
            ruleset = ruleset.compact()
        sides = to_collections(ruleset.sides.sets, self._vocabulary.labels)
        return {"antecedent": sides[ruleset.antecedents], "consequent": sides[ruleset.consequents]}

    def _contains_any(self, column: str, item_mask: Array) -> Array:
        ruleset = self._ruleset.compact_if_sparse()
        side_mask = contains_any(ruleset.sides.sets, item_mask)
        in_antecedent = side_mask[ruleset.antecedents] & (column != "consequent")
        return in_antecedent | (side_mask[ruleset.consequents] & (column != "antecedent"))

    def _prepare_saving(self, table: pa.Table) -> tuple[pa.Table, dict[str, object]]:
        for name in _SIDE_COUNT_COLUMNS:
            if name not in table.column_names:
                table = table.append_column(name, [self._get_column(name)])
        return table, {"type": "rules", "evaluated": self._evaluated_count}
