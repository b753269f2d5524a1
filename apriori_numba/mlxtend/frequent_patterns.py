"""The counterpart of `mlxtend.frequent_patterns`. Its four miners all call `mine`."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real

import numpy as np
import pandas as pd

from .. import checks, memory
from ..api import mine
from ..data.onehot import NotOneHotError, encode_matrix
from ..data.transactions import Transactions
from ..exceptions import Arguments, InputError, TooManyResults
from ..kernels.ragged import Ragged
from ..kernels.sorting import sort_rows
from ..lattice.itemset_index import ItemsetIndex, list_item_removals
from ..lattice.itemsets import CountedItemsets
from ..results.base import get_item_ids
from ..results.export import to_collections
from ..rules.generation import RuleOptions, generate_rules
from ..rules.measures import compute_measure
from ..rules.ruleset import RuleSet
from ..rules.side_table import SupportSource
from ..typing import Array
from .preprocessing import factorize_items

_MEASURE_NAMES = {
    "antecedent support": "antecedent_support",
    "consequent support": "consequent_support",
    "support": "support",
    "confidence": "confidence",
    "lift": "lift",
    "representativity": None,  # The fraction of rows with no NaN, which is always 1 here.
    "leverage": "leverage",
    "conviction": "conviction",
    "zhangs_metric": "zhang",
    "jaccard": "jaccard",
    "certainty": "certainty",
    "kulczynski": "kulczynski",
}
"""This library's name for each of mlxtend's metrics."""
_ALL_METRICS = list(_MEASURE_NAMES)
_TOLERANCE = 1e-12
"""Frames hold rounded supports and not counts, so a measure this close to a threshold passes."""


@contextmanager
def _translate_limit_errors(suggestions: Mapping[str, Arguments | str]) -> Iterator[None]:
    """Replace the advice of `TooManyResults` by `suggestions`, which use mlxtend's parameters."""
    try:
        with memory.guard_memory():
            yield
    except TooManyResults as error:
        raise TooManyResults(
            f"The result would exceed {checks.MAX_RESULTS:,} rows or the free memory.",
            code=error.code,
            value=error.value,
            limit=error.limit,
            suggestions=suggestions,
        ) from None


def apriori(
    df: pd.DataFrame,
    min_support: float = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
    low_memory: bool = False,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """Find the frequent itemsets.

    Parameters
    ----------
    df : DataFrame
        A one-hot frame, dense or sparse, of booleans or of 0 and 1.
    min_support : float, default 0.5
        The minimum fraction of rows that contain an itemset, in (0, 1].
    use_colnames : bool, default False
        Identify items by their column labels instead of their column indices.
    max_len : int, optional
        The maximum number of items in an itemset. None or 0 means no limit.
    verbose : int, default 0
        No effect.
    low_memory : bool, default False
        No effect.
    n_jobs : int, default 1
        No effect.

    Returns
    -------
    DataFrame
        The columns `support` and `itemsets` (frozensets), sorted by length and then by column.

    Examples
    --------
    >>> df = pd.DataFrame({"a": [True, True], "b": [True, False]})
    >>> apriori(df, min_support=0.6, use_colnames=True).to_dict("list")
    {'support': [1.0], 'itemsets': [frozenset({'a'})]}
    """
    return _mine_itemsets(df, min_support, use_colnames, max_len, "all")


def fpgrowth(
    df: pd.DataFrame,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """Find the frequent itemsets, with the same search and result as `apriori`.

    Parameters
    ----------
    df : DataFrame
        A one-hot frame, dense or sparse, of booleans or of 0 and 1.
    min_support : float, default 0.5
        The minimum fraction of rows that contain an itemset, in (0, 1].
    null_values : bool, default False
        No effect. A frame with NaN raises `ValueError`.
    use_colnames : bool, default False
        Identify items by their column labels instead of their column indices.
    max_len : int, optional
        The maximum number of items in an itemset. None or 0 means no limit.
    verbose : int, default 0
        No effect.

    Returns
    -------
    DataFrame
        The columns `support` and `itemsets` (frozensets), sorted by length and then by column.

    Examples
    --------
    >>> df = pd.DataFrame({"a": [True, True], "b": [True, False]})
    >>> fpgrowth(df, min_support=0.5)["support"].tolist()
    [1.0, 0.5, 0.5]
    """
    return _mine_itemsets(df, min_support, use_colnames, max_len, "all")


def hmine(
    df: pd.DataFrame,
    min_support: float = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """Find the frequent itemsets, with the same search and result as `apriori`.

    Parameters
    ----------
    df : DataFrame
        A one-hot frame, dense or sparse, of booleans or of 0 and 1.
    min_support : float, default 0.5
        The minimum fraction of rows that contain an itemset, in (0, 1].
    use_colnames : bool, default False
        Identify items by their column labels instead of their column indices.
    max_len : int, optional
        The maximum number of items in an itemset. None or 0 means no limit.
    verbose : int, default 0
        No effect.

    Returns
    -------
    DataFrame
        The columns `support` and `itemsets` (frozensets), sorted by length and then by column.

    Examples
    --------
    >>> df = pd.DataFrame({"a": [True, True], "b": [True, False]})
    >>> hmine(df, max_len=1)["itemsets"].tolist()
    [frozenset({0}), frozenset({1})]
    """
    return _mine_itemsets(df, min_support, use_colnames, max_len, "all")


def fpmax(
    df: pd.DataFrame,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """Find the frequent itemsets that have no frequent superset.

    Parameters
    ----------
    df : DataFrame
        A one-hot frame, dense or sparse, of booleans or of 0 and 1.
    min_support : float, default 0.5
        The minimum fraction of rows that contain an itemset, in (0, 1].
    null_values : bool, default False
        No effect. A frame with NaN raises `ValueError`.
    use_colnames : bool, default False
        Identify items by their column labels instead of their column indices.
    max_len : int, optional
        The maximum number of items in an itemset. None or 0 means no limit.
    verbose : int, default 0
        No effect.

    Returns
    -------
    DataFrame
        The columns `support` and `itemsets` (frozensets), sorted by length and then by column.

    Examples
    --------
    >>> df = pd.DataFrame({"a": [True, True], "b": [True, False]})
    >>> fpmax(df, min_support=0.5)["itemsets"].tolist()
    [frozenset({0, 1})]
    """
    return _mine_itemsets(df, min_support, use_colnames, max_len, "maximal")


@_translate_limit_errors(
    {
        "Raise the threshold": Arguments(min_support=...),
        "Limit the length of itemsets": Arguments(max_len=...),
    }
)
def _mine_itemsets(
    df: pd.DataFrame, min_support: float, use_colnames: bool, max_len: int | None, kind: str
) -> pd.DataFrame:
    if not 0 < min_support <= 1:
        raise checks.make_value_error("min_support", min_support, "within the interval (0, 1]")
    max_length = max(math.ceil(min(max_len or checks.UNLIMITED, checks.UNLIMITED)), 1)
    result = mine(
        _to_transactions(df),
        min_support=float(min_support),
        max_length=max_length,
        kind=kind,
        cache=False,
        max_results=checks.MAX_RESULTS,
    )
    result = result[_argsort_itemsets(get_item_ids(result, "itemset"))]
    labels = np.fromiter(df.columns if use_colnames else range(df.shape[1]), object)
    frozensets = to_collections(get_item_ids(result, "itemset"), labels, frozen=True)
    itemsets = pd.Series(frozensets, dtype=object, copy=False)
    return pd.DataFrame({"support": result["support"], "itemsets": itemsets}, copy=False)


def _to_transactions(df: pd.DataFrame) -> Transactions:
    """Validate and encode a one-hot frame. The items are the indices of its columns."""
    if set(df.dtypes) - {np.dtype(bool), pd.SparseDtype(bool)} and df.isna().any(axis=None):
        raise InputError(
            "NaN values are not permitted, with or without null_values=True: supports are not "
            "estimated from incomplete data.",
            code="missing_values",
            suggestions={"Treat NaN as absent": "df.fillna(False)"},
        )
    try:
        return Transactions(encode_matrix(df, range(df.shape[1]), is_binary=True))
    except NotOneHotError as error:
        raise InputError(
            "The allowed values for a DataFrame are True, False, 0, 1.", code="not_onehot"
        ) from error


def _argsort_itemsets(sets: Ragged) -> Array:
    """Order `sets` as mlxtend's `apriori` does: by length, and then lexicographically."""
    order = [np.empty(0, np.int64)]
    for rows, matrix in sets.iter_by_length():
        keys = matrix.astype(np.min_scalar_type(matrix.max()))  # Narrow types get a radix sort.
        order.append(rows[np.lexsort(keys.T[::-1])])
    return np.concatenate(order)


@_translate_limit_errors(
    {
        "Raise the threshold": Arguments(min_threshold=...),
        "Mine fewer itemsets": "apriori(df, min_support=..., max_len=...)",
    }
)
def association_rules(
    df: pd.DataFrame,
    num_itemsets: int | None = 1,
    df_orig: pd.DataFrame | None = None,
    null_values: bool = False,
    metric: str = "confidence",
    min_threshold: float = 0.8,
    support_only: bool = False,
    return_metrics: list[str] = _ALL_METRICS,
) -> pd.DataFrame:
    """Generate the rules whose `metric` is at least `min_threshold`.

    Parameters
    ----------
    df : DataFrame
        Any frame with the columns `support` and `itemsets` that lists every subset of each itemset.
    num_itemsets : int, default 1
        The number of baskets. It is validated, and has no other effect.
    df_orig : DataFrame, optional
        The one-hot frame of the baskets. It is validated, and has no other effect.
    null_values : bool, default False
        True requires `num_itemsets` and `df_orig`. A frame with NaN still raises `ValueError`.
    metric : str, default "confidence"
        The metric to filter by.
    min_threshold : float, default 0.8
        The inclusive minimum of `metric`.
    support_only : bool, default False
        Filter by support, and return NaN for the other metrics. `df` may then lack subsets.
    return_metrics : list of str, default all metrics
        The metrics to return as columns.

    Returns
    -------
    DataFrame
        The columns `antecedents` and `consequents` (frozensets), and `return_metrics`.

    Examples
    --------
    >>> df = pd.DataFrame({"support": [1, 0.5, 0.5], "itemsets": [{"a"}, {"b"}, {"a", "b"}]})
    >>> association_rules(df, min_threshold=0.8, return_metrics=["lift"]).to_dict("records")
    [{'antecedents': frozenset({'b'}), 'consequents': frozenset({'a'}), 'lift': 1.0}]
    """
    _check_rule_arguments(df, num_itemsets, df_orig, null_values)
    checks.check_choice("metric", metric := "support" if support_only else metric, _ALL_METRICS)

    # A repeated itemset has its last support.
    last_rows = dict(zip(map(frozenset, df["itemsets"].tolist()), range(len(df)), strict=True))
    sets, items = factorize_items(list(last_rows))
    supports = df["support"].to_numpy(float)[list(last_rows.values())]
    itemsets = CountedItemsets(sort_rows(sets), supports)
    labels = np.fromiter((x.item() if isinstance(x, np.generic) else x for x in items), object)
    threshold = min_threshold - _TOLERANCE * max(min(abs(min_threshold), 1e300), 1)
    if support_only:
        rules = _generate_all_rules(itemsets, supports >= threshold)
    else:
        rules = _generate_rules_by_measure(itemsets, labels, _MEASURE_NAMES[metric], threshold)
    if not len(rules.counts):
        return pd.DataFrame(columns=["antecedents", "consequents", *return_metrics])

    # The frozensets of `df` are reused, unless they contain NumPy scalars.
    reused = [] if any(isinstance(item, np.generic) for item in items) else list(last_rows)
    other_sets = rules.sides.sets.slice_rows(slice(len(reused), rules.sides.sets.row_count))
    sides = np.concatenate(
        [np.fromiter(reused, object), to_collections(other_sets, labels, frozen=True)]
    )
    columns = {
        "antecedents": pd.Series(sides[rules.antecedents], dtype=object, copy=False),
        "consequents": pd.Series(sides[rules.consequents], dtype=object, copy=False),
    }
    if support_only:
        return pd.DataFrame(
            columns | dict.fromkeys(return_metrics, np.nan) | {"support": rules.counts}
        )
    tables = rules.get_tables()
    measures = {
        key: compute_measure(name, tables) if (name := _MEASURE_NAMES[key]) else 1.0
        for key in return_metrics
    }
    return pd.DataFrame(columns | measures, copy=False)


def _check_rule_arguments(
    df: pd.DataFrame, num_itemsets: object, df_orig: pd.DataFrame | None, null_values: bool
) -> None:
    """Raise the same types of error as mlxtend's `association_rules`."""
    if not isinstance(num_itemsets, Real | None):
        raise TypeError(
            f"The second argument is num_itemsets, a number, not {num_itemsets!r:.80}. Pass the "
            "others by keyword, as in association_rules(df, metric='lift', min_threshold=1.2)."
        )
    if null_values and (df_orig is None or num_itemsets == 1):
        raise TypeError("With null_values=True, df_orig and num_itemsets must be provided.")
    if df_orig is not None:
        _to_transactions(df_orig)
    if not len(df):
        raise InputError("df, the frame of itemsets, is empty.", code="no_itemsets", parameter="df")
    if not {"support", "itemsets"} <= set(df.columns):
        raise InputError(
            "df must have the columns 'support' and 'itemsets'.",
            code="missing_column",
            parameter="df",
        )


def _generate_rules_by_measure(
    itemsets: CountedItemsets, labels: Array, name: str | None, threshold: float
) -> RuleSet:
    """Generate the rules whose measure `name` is at least `threshold`. None is the constant 1.

    The `counts` of `itemsets` are supports. A missing subset raises `KeyError`.
    """
    (sets, supports), lengths = itemsets, itemsets.sets.lengths
    removals = list_item_removals(sets)[np.repeat(lengths > 1, lengths)]
    subset_rows = ItemsetIndex(sets).find_subsets(removals)
    if (subset_rows < 0).any():
        row, item = removals[subset_rows.argmin()]
        missing_subset = set(labels[sets.take_rows(np.array([row])).values]) - {labels[item]}
        raise KeyError(
            f"The DataFrame lacks the support of {missing_subset}, an antecedent or consequent. "
            "Filter the rules rather than the itemsets, or use `support_only=True`."
        )
    if name is None or name == "support":
        return _generate_all_rules(itemsets, (supports if name else _make_ones(sets)) >= threshold)
    if (supports > 0).all() and (supports[subset_rows] >= supports[removals[:, 0]]).all():
        options = (
            _make_options(max(threshold, 0), None)
            if name == "confidence"
            else _make_options(0, (name, threshold))
        )
        return generate_rules(itemsets, SupportSource(itemsets, _make_ones), options, 1)
    # The supports are not anti-monotone, so pruning by confidence would lose rules.
    rules = _generate_all_rules(itemsets, np.ones(sets.row_count, bool))
    return rules.take(np.flatnonzero(rules.compute_measure(name) >= threshold))


def _generate_all_rules(itemsets: CountedItemsets, mask: Array) -> RuleSet:
    """Generate every rule of the `itemsets` in `mask`. An unlisted side has the support NaN."""
    sets, supports = itemsets
    # Each itemset's row stands in for its count, so that the real supports cannot affect the rules.
    selected = CountedItemsets(sets, np.arange(sets.row_count)).filter(mask)
    source = SupportSource(CountedItemsets(sets, _make_ones(sets)), _make_ones)
    rules = generate_rules(selected, source, _make_options(0, None), 1)
    unknown_supports = np.full(rules.sides.sets.row_count - sets.row_count, np.nan)
    sides = CountedItemsets(rules.sides.sets, np.append(supports, unknown_supports))
    return rules._replace(sides=sides, counts=supports[rules.counts])


def _make_options(min_confidence: float, threshold: tuple[str, float] | None) -> RuleOptions:
    return RuleOptions(min_confidence, threshold, checks.UNLIMITED, None, None, checks.MAX_RESULTS)


def _make_ones(sets: Ragged) -> Array:
    return np.ones(sets.row_count)
