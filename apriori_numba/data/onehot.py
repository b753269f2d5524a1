"""The one-hot layout: a row for each basket and a column for each item."""

import sys
from collections.abc import Iterable, Iterator
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .. import memory
from ..checks import format_values
from ..exceptions import InputError
from ..kernels.arrays import convert
from ..kernels.packing import UNWEIGHTED, make_bit_matrix, pack_cells
from ..kernels.ragged import Ragged, group_by
from ..typing import Array, Weights
from .conversion import to_quantities
from .database import TransactionDatabase, check_weights
from .dataset import Dataset
from .profile import make_cell_error
from .schema import Schema
from .selection import align_weights
from .table import Table, is_frame, to_pandas
from .vocabulary import ItemVocabulary, encode_items

_CHUNK_CELLS = 2**24


class NotOneHotError(InputError):
    """The cells are not what a one-hot matrix holds."""


def is_sparse(data: object) -> bool:
    """Return whether `data` is a SciPy sparse matrix, without importing SciPy."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


def encode_onehot(table: Table, schema: Schema) -> Dataset:
    """Encode the flags or quantities in the item columns of a file's `table`."""
    columns = table.select(schema.items).columns
    item_ids, vocabulary = _encode_column_names([column.name for column in columns], len(columns))
    bits = make_bit_matrix(len(columns), len(table))
    for index, column in enumerate(columns):
        if (is_negative := (cells := to_quantities(table, column)) < 0).any():
            problem = ", which is negative. If that is a return, set it to 0."
            raise make_cell_error(
                table, "negative_cell", column.name, int(is_negative.argmax()), problem
            )
        pack_cells((cells > 0)[:, None], item_ids[index : index + 1], bits[1:])
    return Dataset(TransactionDatabase.from_bits(bits, len(table), UNWEIGHTED), vocabulary)


def encode_matrix(
    data: object,
    items: Iterable[object] | None = None,
    weights: Weights = None,
    *,
    is_binary: bool = False,
) -> Dataset:
    """Encode a dense or sparse matrix or frame. With `is_binary`, each cell must be 0 or 1."""
    keys, dtypes = None, set()
    if is_frame(data):
        matrix = to_pandas(data)
        keys, dtypes = matrix.index, set(matrix.dtypes.to_numpy())
        items = matrix.columns.tolist() if items is None else items
    else:
        matrix = data if is_sparse(data) else _to_array(data)
    if matrix.ndim != 2:
        raise InputError(
            f"A one-hot matrix must have two dimensions, not the shape {matrix.shape}.",
            code="invalid_shape",
        )
    row_count, column_count = matrix.shape
    item_ids, vocabulary = _encode_column_names(items, column_count)
    weights = check_weights(align_weights(weights, keys), row_count)

    if is_sparse(matrix):
        rows = _read_csr(matrix.tocsr(), is_binary)
    elif any(isinstance(dtype, pd.SparseDtype) for dtype in dtypes):
        rows = _read_sparse_frame(matrix, is_binary)
    else:
        bits = make_bit_matrix(column_count, row_count)
        is_uniform = len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype)
        for start, cells in _iter_column_blocks(matrix.to_numpy() if is_uniform else matrix):
            block_ids = item_ids[start : start + cells.shape[1]]
            pack_cells(_to_presence(cells, is_binary), block_ids, bits[1:])
        return Dataset(TransactionDatabase.from_bits(bits, row_count, weights), vocabulary, keys)
    return Dataset(TransactionDatabase.from_cells(rows, item_ids, weights), vocabulary, keys)


def _to_array(matrix: object) -> Array:
    try:
        return matrix.filled(0) if isinstance(matrix, np.ma.MaskedArray) else np.asarray(matrix)
    except ValueError as error:
        message = "The rows differ in length. Use Transactions.from_baskets."
        raise InputError(message, code="invalid_shape") from error


def _encode_column_names(
    items: Iterable[object] | None, count: int
) -> tuple[Array, ItemVocabulary]:
    if items is None:
        return np.arange(count, dtype=np.int32), ItemVocabulary(np.arange(count))
    names = [items] if isinstance(items, str) else list(items)
    if len(names) != count:
        message = f"items has {len(names):,} names, but the matrix has {count:,} columns."
        raise InputError(message, parameter="items")
    item_ids, vocabulary = encode_items(names)
    if len(vocabulary) < count:
        invalid = pd.Index(names, dtype=object)[pd.Index(item_ids).duplicated() | (item_ids < 0)]
        raise InputError(
            f"Each column needs a distinct name; repeated or missing: {format_values(invalid)}. "
            "Rename the columns, or pass items=.",
            code="repeated_column",
            column=invalid[0],
        )
    return item_ids, vocabulary


def _to_presence(cells: Array, is_binary: bool) -> Array:
    """Return a mask of the positive `cells`, unless some cannot be quantities."""
    if cells.dtype == bool:
        return cells
    if cells.dtype == object:
        cells = np.where(pd.isna(cells), np.nan, cells)
        if all(issubclass(kind, Real | Decimal | np.bool_) for kind in set(map(type, cells.flat))):
            cells = cells.astype(float)
    if cells.dtype.kind not in "iuf":
        raise NotOneHotError(
            "A one-hot matrix holds booleans or numbers, not text or dates. For records use "
            "Transactions.from_table, and for rows of items use from_baskets.",
            code="non_numeric_cell",
        )
    if cells.size and (minimum := np.fmin.reduce(cells, axis=None)) < 0:
        raise NotOneHotError(
            f"A one-hot cell is negative ({minimum}). If those are returns, set them to 0 first.",
            code="negative_cell",
            value=minimum,
        )
    is_present = cells > 0
    if is_binary and not np.array_equal(is_present, cells == 1):
        raise NotOneHotError(
            "The matrix holds other values than 0 and 1. If they are quantities use "
            "Transactions.from_onehot, and if they are items use Transactions.from_baskets.",
            code="ambiguous_layout",
        )
    return is_present


def _iter_column_blocks(matrix: Array | pd.DataFrame) -> Iterator[tuple[int, Array]]:
    """Yield blocks of columns of one type, each with the index of its first column."""
    if isinstance(matrix, pd.DataFrame):
        for index, (_, cells) in enumerate(matrix.items()):
            is_boolean = pd.api.types.is_bool_dtype(cells) and cells.dtype != "category"
            values = cells.to_numpy(bool, na_value=False) if is_boolean else cells.to_numpy()
            yield index, values[:, None]
        return
    step = max(matrix.shape[1] if matrix.dtype == bool else _CHUNK_CELLS // max(len(matrix), 1), 1)
    for start in range(0, matrix.shape[1], step):
        yield start, matrix[:, start : start + step]


def _read_csr(matrix: Any, is_binary: bool) -> Ragged:
    """Return the columns that are present in each row of a CSR `matrix`, with -1 for a zero."""
    offsets = matrix.indptr
    if offsets[0] != 0 or offsets[-1] > len(matrix.indices) or (offsets[1:] < offsets[:-1]).any():
        message = "The sparse matrix is corrupt: its indptr does not describe its rows."
        raise InputError(message, code="invalid_shape")
    is_present = _to_presence(matrix.data[: offsets[-1]], is_binary)
    columns = matrix.indices[: offsets[-1]]
    return Ragged(
        convert(offsets, np.int64),
        columns if is_present.all() else np.where(is_present, columns, -1),
    )


def _read_sparse_frame(frame: pd.DataFrame, is_binary: bool) -> Ragged:
    tidsets = []
    for _, column in frame.items():
        cells = column.array
        is_sparse_column = isinstance(cells, pd.arrays.SparseArray)
        if is_sparse_column and (pd.isna(cells.fill_value) or cells.fill_value == 0):
            tidsets.append(cells.sp_index.indices[_to_presence(cells.sp_values, is_binary)])
        else:
            tidsets.append(np.flatnonzero(_to_presence(column.to_numpy(), is_binary)))
    columns = np.repeat(np.arange(len(tidsets), dtype=np.int32), list(map(len, tidsets)))
    return group_by(np.concatenate(tidsets, dtype=np.int64), len(frame), columns)


def to_onehot(dataset: Dataset) -> pd.DataFrame:
    """Build a boolean frame with a column for each item. A row is repeated by its weight."""
    database, keys = dataset.database, dataset.index.copy()
    memory.require_bytes(
        database.transaction_count * (database.item_count + 8) + 8 * len(database.rows.values),
        f"A one-hot table of {database.transaction_count:,} baskets and "
        f"{database.item_count:,} items",
        "Pass the Transactions to an.mine as they are, or select fewer baskets or items first.",
    )
    rows = database.rows
    if len(database.weights):
        repeated = np.repeat(np.arange(database.row_count), database.weights)
        rows, keys = rows.take_rows(repeated), keys[repeated]
    cells = np.zeros((rows.row_count, database.item_count), bool)
    cells[np.repeat(np.arange(rows.row_count), rows.lengths), rows.values] = True
    return pd.DataFrame(cells, index=keys, columns=dataset.vocabulary.labels.tolist(), copy=False)
