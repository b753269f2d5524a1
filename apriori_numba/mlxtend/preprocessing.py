"""The counterpart of `mlxtend.preprocessing`: lists of items as a one-hot array."""

from __future__ import annotations

import sys
from collections.abc import Collection, Hashable, Iterable, Sequence
from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import memory
from ..checks import check_choice
from ..data.onehot import is_sparse
from ..exceptions import InputError
from ..extras import import_optional
from ..kernels.arrays import ITEM_DTYPE, compute_offsets
from ..kernels.ragged import Ragged
from ..typing import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

type Encoded = Array | csr_matrix | pd.DataFrame
"""One-hot baskets. After `set_output`, the frame may be a Polars one."""


class TransactionEncoder:
    """Encodes lists of items as a one-hot array.

    Attributes
    ----------
    columns_ : list
        The item of each column, sorted. Set by `fit`.
    columns_mapping_ : dict
        The column index of each item. Set by `fit`.

    Examples
    --------
    >>> TransactionEncoder().fit_transform([["b", "a"], ["b"]]).tolist()
    [[True, True], [False, True]]
    """

    _output_format: str | None = None

    def fit(self, X: Iterable[Iterable[Hashable]]) -> Self:
        """Learn the items of some baskets.

        Parameters
        ----------
        X : iterable of iterables
            The baskets. Their items must be sortable.

        Returns
        -------
        TransactionEncoder
            This encoder.

        Examples
        --------
        >>> encoder = TransactionEncoder().fit([["b", "a"], ["c"]])
        >>> encoder.columns_
        ['a', 'b', 'c']
        """
        items: set[Any] = set(chain.from_iterable(X))
        self.columns_: list[Hashable] = sorted(items)
        self.columns_mapping_ = {item: index for index, item in enumerate(self.columns_)}
        return self

    def transform(self, X: Iterable[Iterable[Hashable]], sparse: bool = False) -> Encoded:
        """Encode baskets as a boolean array.

        Parameters
        ----------
        X : iterable of iterables
            Baskets of items that `fit` has seen.
        sparse : bool, default False
            Return a SciPy CSR matrix.

        Returns
        -------
        ndarray, csr_matrix or DataFrame
            A row for each basket and a column for each of `columns_`. See `set_output`.

        Examples
        --------
        >>> encoder = TransactionEncoder().fit([["b", "a"], ["c"]])
        >>> encoder.transform([["a", "c"]]).tolist()
        [[True, False, True]]
        """
        output_format = self._get_output_format(sparse)
        rows, items = factorize_items([list(basket) for basket in X])
        columns = np.array([self.columns_mapping_[item] for item in items], np.int64)[rows.values]
        shape = rows.row_count, len(self.columns_)
        coordinates = np.repeat(np.arange(rows.row_count), rows.lengths), columns
        if sparse:
            csr_matrix = import_optional("scipy.sparse", "scipy").csr_matrix
            return csr_matrix((np.ones(len(columns), bool), coordinates), shape)
        memory.require_bytes(shape[0] * shape[1], "A dense one-hot array", "Pass sparse=True.")
        array = np.zeros(shape, bool)
        array[coordinates] = True
        if output_format == "pandas":
            index = X.index if isinstance(X, pd.Series) else None
            return pd.DataFrame(array, index, self.get_feature_names_out(), copy=False)
        if output_format == "polars":
            return import_module("polars").DataFrame(array, self.columns_, orient="row")
        return array

    def _get_output_format(self, sparse: bool) -> str:
        """Return the format from `set_output`, or else scikit-learn's, if that is imported."""
        config = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else {}
        output_format: str = self._output_format or config.get("transform_output", "default")
        check_choice("transform", output_format, ("default", "pandas", "polars"))
        if sparse and output_format != "default":
            raise InputError(
                f"sparse=True cannot return a {output_format} frame. Omit sparse=True, or call "
                "encoder.set_output(transform='default').",
                code="conflicting_options",
                parameter="sparse",
            )
        return output_format

    def fit_transform(self, X: Iterable[Iterable[Hashable]], sparse: bool = False) -> Encoded:
        """Learn the items of some baskets, and encode those baskets.

        Parameters
        ----------
        X : iterable of iterables
            The baskets. Their items must be sortable.
        sparse : bool, default False
            Return a SciPy CSR matrix.

        Returns
        -------
        ndarray, csr_matrix or DataFrame
            The same as `transform`.

        Examples
        --------
        >>> TransactionEncoder().fit_transform([["b", "a"], ["b"]]).tolist()
        [[True, True], [False, True]]
        """
        baskets = X.map(list) if isinstance(X, pd.Series) else [list(basket) for basket in X]
        return self.fit(baskets).transform(baskets, sparse)

    def inverse_transform(self, array: csr_matrix | ArrayLike) -> list[list[Hashable]]:
        """Decode one-hot rows.

        Parameters
        ----------
        array : array-like, DataFrame or sparse matrix
            One-hot rows with a column for each of `columns_`.

        Returns
        -------
        list of lists
            The items of each row.

        Examples
        --------
        >>> encoder = TransactionEncoder().fit([["b", "a"], ["c"]])
        >>> encoder.inverse_transform([[True, False, True]])
        [['a', 'c']]
        """
        matrix = cast("csr_matrix", array).tocsr() if is_sparse(array) else None
        rows = np.asarray(array) if matrix is None else (row.toarray() for row in matrix)
        return [[self.columns_[index] for index in np.flatnonzero(row)] for row in rows]

    def get_feature_names_out(self) -> Array:
        """Return the item of each column.

        Returns
        -------
        ndarray
            `columns_`, as an array of objects.

        Examples
        --------
        >>> encoder = TransactionEncoder().fit([["b", "a"], ["c"]])
        >>> encoder.get_feature_names_out().tolist()
        ['a', 'b', 'c']
        """
        return np.fromiter(self.columns_, object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Set the type that `transform` and `fit_transform` return.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            An array, or a frame of that library. None keeps the current setting.

        Returns
        -------
        TransactionEncoder
            This encoder.

        Examples
        --------
        >>> encoder = TransactionEncoder().fit([["b", "a"], ["c"]])
        >>> encoder.set_output(transform="pandas").transform([["a"]])
              a      b      c
        0  True  False  False
        """
        self._output_format = transform or self._output_format
        return self


def factorize_items(collections: Sequence[Collection[Hashable]]) -> tuple[Ragged, list[Hashable]]:
    """Assign IDs to items in order of first occurrence. Returns the rows of IDs, and the items."""
    items = list(chain.from_iterable(collections))
    item_ids = {item: item_id for item_id, item in enumerate(dict.fromkeys(items))}
    values = np.fromiter(map(item_ids.__getitem__, items), ITEM_DTYPE, len(items))
    lengths = np.fromiter(map(len, collections), np.int64, len(collections))
    return Ragged(compute_offsets(lengths), values), list(item_ids)
