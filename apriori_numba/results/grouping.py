"""The argument `by` of `compare` and `adjust_lift`, and the table that `compare` returns."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from ..checks import format_values, suggest_names
from ..data.selection import align_series
from ..data.transactions import Transactions
from ..exceptions import InputError, Parameter
from ..typing import Array

type Grouping = Hashable | pd.Series | Array | Sequence[object]


def factorize_groups(transactions: Transactions, by: Grouping) -> tuple[Array, pd.Index]:
    """Return each row's group ID, or -1 if it has none, and the groups, sorted if possible.

    The groups have the name of the attribute or the Series.
    """
    if isinstance(by, pd.Series):
        values = align_series(by, transactions.keys, "by", parameter="by")
    elif isinstance(by, Hashable):
        values = _get_attribute(transactions.attributes, by)
    elif _is_vector(by) and len(by) == len(transactions.keys):
        values = pd.Series(by)
    else:
        raise InputError(
            t"{Parameter('by')} must be the name of one attribute, or a Series on the baskets' "
            t"keys. To compare by several attributes, join them into one Series.",
            code="invalid_value",
            value=by,
        )
    try:
        group_ids, groups = values.factorize(sort=True)
    except TypeError:  # The groups are not comparable.
        group_ids, groups = values.factorize()
    if len(values) and not len(groups):
        raise InputError(
            t"{Parameter('by')} gives a group to none of the baskets: all its values are missing.",
            code="no_groups",
            column=values.name,
        )
    return group_ids, groups.to_flat_index().rename(values.name)


def _is_vector(by: Array | Sequence[object]) -> bool:
    """Return whether `by` is one-dimensional, without converting a list of unequal elements."""
    if isinstance(by, list):
        return not any(isinstance(x, pd.Series | np.ndarray | list) for x in by)
    return np.asarray(by, object).ndim == 1


def _get_attribute(attributes: pd.DataFrame, name: Hashable) -> pd.Series:
    if name not in attributes.columns:
        raise InputError(
            t"The baskets have no attribute {name!r}.{suggest_names(name, attributes.columns)} "
            t"They have {format_values(attributes.columns) or 'none'}. List it in "
            t"{Parameter('attributes')} when you build them.",
            code="unknown_attribute",
            parameter="by",
            value=name,
        )
    return attributes[name]


def make_comparison_frame(
    row_name: str, itemsets: Mapping[str, Array], groups: pd.Index, columns: Mapping[str, Array]
) -> pd.DataFrame:
    """Prepend the row number, its `itemsets` and the group to `columns`, which list all pairs."""
    row_count = len(next(iter(itemsets.values())))
    rows = np.repeat(np.arange(row_count), len(groups))
    tuples = {k: pd.Series(each[rows], dtype=object, copy=False) for k, each in itemsets.items()}
    group = groups.array.take(np.tile(np.arange(len(groups)), row_count))
    return pd.DataFrame({row_name: rows, **tuples, "group": group, **columns}, copy=False)
