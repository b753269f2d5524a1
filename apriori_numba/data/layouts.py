"""From a table or a frame to a `Dataset`: validation, then the encoder of its layout."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..kernels.packing import UNWEIGHTED
from ..typing import Array, Weights
from .baskets import encode_baskets, encode_lists
from .column_checks import is_matrix
from .conversion import to_attribute
from .database import TransactionDatabase, check_weights
from .dataset import Dataset
from .long import encode_long
from .onehot import NotOneHotError, encode_matrix, encode_onehot, is_sparse
from .profile import Profile
from .provenance import Provenance
from .records import encode_records
from .schema import Schema
from .selection import align_weights
from .table import Table, format_value, is_frame, make_index, to_pandas
from .text import are_lists
from .validation import make_layout_error, validate_items, validate_table


def encode_table(table: Table, schema: Schema, weights: Array = UNWEIGHTED) -> Dataset:
    """Encode a `table` that `validate_table` has returned."""
    if schema.layout == "long":
        return encode_long(table, schema)
    if schema.layout == "table":
        dataset = encode_records(table, schema, weights)
    else:
        dataset = (encode_onehot if schema.layout == "onehot" else encode_baskets)(table, schema)
    return attach_row_data(dataset, table, schema)


def attach_row_data(dataset: Dataset, table: Table, schema: Schema) -> Dataset:
    """Add the keys and attributes from a `table` that has one row for each transaction."""
    keys = None if table.context.is_file else table.index
    if schema.keys:
        keys = make_index(table.select(schema.keys).columns)
    columns = table.select(schema.attributes).columns
    attributes = {column.name: to_attribute(table, column).decode().array for column in columns}
    return replace(dataset, keys=keys, attributes=pd.DataFrame(attributes) if columns else None)


def finalize_dataset(dataset: Dataset, source: Table | Profile, schema: Schema) -> Dataset:
    """Validate the items of `dataset`, and attach the log of reading `source`."""
    database = dataset.database
    validate_items(
        source, schema, dataset.vocabulary, database.item_counts, database.transaction_count
    )
    provenance = Provenance(tuple(dict.fromkeys(source.context.file_names)))
    return replace(dataset, log=tuple(source.context.log), provenance=provenance)


def encode_frame(table: Table, schema: Schema, weights: Weights = None) -> Dataset:
    """Validate and encode a `table` that is in memory."""
    row_weights = check_weights(align_weights(weights, table.index), len(table))
    dataset = encode_table(validate_table(table, schema), schema, row_weights)
    return finalize_dataset(dataset, table, schema)


def encode_basket_input(data: object, weights: Weights = None) -> Dataset:
    """Encode anything that `Transactions.from_baskets` takes."""
    if isinstance(data, pd.Series) and are_lists([x for x in data.iloc[:50] if isinstance(x, str)]):
        data = data.to_frame()
    if is_frame(data):
        dataset = encode_frame(Table.from_frame(data), Schema("baskets"))
    else:
        dataset = encode_lists(data)
    if weights is None:
        return dataset
    rows, item_count = dataset.database.rows, dataset.database.item_count
    row_weights = check_weights(align_weights(weights, dataset.keys), rows.row_count)
    return replace(dataset, database=TransactionDatabase.from_rows(rows, item_count, row_weights))


def encode_onehot_input(data: object, items: Iterable[object] | None, weights: Weights) -> Dataset:
    """Encode anything that `Transactions.from_onehot` takes."""
    if is_frame(data):
        data = frame = to_pandas(data)
        if items is None and not all(dtype.kind == "b" for dtype in set(frame.dtypes)):
            validate_table(Table.from_frame(data), Schema("onehot"))
    return encode_matrix(data, items, weights)


def encode_unlabelled_input(data: object) -> Dataset:
    """Encode data whose layout is not stated: lists of items, or a matrix of 0 and 1."""
    if is_frame(data):
        try:
            return encode_matrix(frame := to_pandas(data), is_binary=True)
        except NotOneHotError:
            raise make_layout_error(Table.from_frame(frame)) from None
    is_array = isinstance(data, np.ndarray) and (data.ndim > 1 or data.dtype != object)
    if is_array or is_sparse(data):
        return encode_matrix(data, is_binary=True)
    if isinstance(data, list | tuple) and _is_nested_matrix(data[:100]):
        raise InputError(
            "These lists have one length and keep repeating 0 or 1. State what each is.",
            code="matrix_as_baskets",
            suggestions={
                "a flag for each item": "Transactions.from_onehot(data)",
                "a basket's items": "Transactions.from_baskets(data)",
            },
        )
    return encode_basket_input(data)


def _is_nested_matrix(rows: Sequence[object]) -> bool:
    lists = [row for row in rows if isinstance(row, list | tuple | np.ndarray)]
    if len(lists) < len(rows) or len(set(map(len, lists))) != 1:
        return False
    if not all(np.isscalar(cell) and format_value(cell).isdigit() for cell in lists[0]):
        return False
    return is_matrix([list(map(format_value, row)) for row in lists])
