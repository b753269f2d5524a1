"""Row selection by slices, positions and masks, and the alignment of a Series with row keys."""

import numpy as np
import pandas as pd

from ..checks import format_values
from ..exceptions import InputError
from ..typing import Array, RowSelection, Weights


def resolve_rows(rows: RowSelection, row_count: int, keys: pd.Index | None = None) -> Array:
    """Convert a slice, a boolean mask, a position or a list of positions to positions.

    A mask that is a pandas Series is aligned with `keys`, which by default are 0, 1, 2, ...
    A missing entry of a mask is false.
    """
    if isinstance(rows, slice):
        return np.arange(*rows.indices(row_count))
    values = np.atleast_1d(np.asarray(rows))
    if values.dtype == object and len(values):
        filled = np.where(pd.isna(values), False, values)
        values = filled.astype(bool) if pd.api.types.infer_dtype(filled) == "boolean" else values
    if values.dtype == bool and isinstance(rows, pd.Series):
        keys = pd.RangeIndex(row_count) if keys is None else keys
        values = align_series(pd.Series(values, rows.index), keys, "The mask").to_numpy()
    if values.dtype == bool and values.shape == (row_count,):
        return values.nonzero()[0]
    if values.ndim > 1 or values.dtype == bool or (len(values) and values.dtype.kind not in "iu"):
        raise InputError(
            f"Select rows with a slice, positions, or a mask of {row_count:,} booleans, not with "
            f"{len(values):,} values of type {values.dtype}.",
            code="invalid_selection",
        )
    if len(values) and not -row_count <= values.min() <= values.max() < row_count:
        raise IndexError(f"A position is out of range for {row_count:,} rows.")
    return np.asarray(values.astype(np.int64) % max(row_count, 1))


def align_weights(weights: Weights, keys: pd.Index | None) -> Weights:
    """Align a Series of `weights` with `keys`. If it has none of them, it goes by position."""
    if not isinstance(weights, pd.Series) or keys is None:
        return weights
    if not keys.to_flat_index().isin(_order_levels(weights, keys).index.to_flat_index()).any():
        return weights
    return align_series(weights, keys, "weights")


def align_series(
    series: pd.Series, keys: pd.Index, subject: str, parameter: str | None = None
) -> pd.Series:
    """Return the entry of `series` for each of `keys`. An error names `subject` and `parameter`.

    >>> align_series(pd.Series({"a": 1, "b": 2, "c": 3}), pd.Index(["c", "a"]), "by").tolist()
    [3, 1]
    """
    series = _order_levels(series, keys)
    if (index := series.index).equals(keys):
        return series
    by_position = " To match by position, pass its .to_numpy()." * (len(index) == len(keys))
    if not index.is_unique:
        repeated = index[index.duplicated()].unique()
        raise InputError(
            f"{subject} is aligned on its index, which repeats {format_values(repeated, 3)}. Give "
            f"each key one entry, for instance with .groupby(level=...).first().{by_position}",
            code="repeated_labels",
            parameter=parameter,
            value=repeated.tolist()[0],
        )
    if index.nlevels == keys.nlevels:
        indexer = index.get_indexer(keys)
    else:
        indexer = index.to_flat_index().get_indexer(keys.to_flat_index())
    if len(absent := keys[indexer < 0]):
        key_type, label_type = _describe_type(keys), _describe_type(index)
        type_hint = (
            f" The keys are of type {key_type}, and its labels of type {label_type}: convert them "
            "with .rename(index=...)."
        )
        raise InputError(
            f"{subject} is aligned on its index, which lacks {len(absent):,} of the {len(keys):,} "
            f"keys: {format_values(absent, 3)}.{type_hint * (key_type != label_type)}{by_position}",
            code="missing_labels",
            parameter=parameter,
            value=absent[:1].tolist()[0],
        )
    return series.take(indexer)


def _order_levels(series: pd.Series, keys: pd.Index) -> pd.Series:
    """Put the index levels of `series` in the order of `keys`, if they have the same names."""
    has_same_names = set(series.index.names) == set(keys.names)
    is_reorderable = has_same_names and len(set(keys.names)) == keys.nlevels > 1
    return series.reorder_levels(keys.names) if is_reorderable else series


def _describe_type(index: pd.Index) -> str:
    return " and ".join(index.get_level_values(n).inferred_type for n in range(index.nlevels))
