"""The long layout: one row for each basket and item."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import mul

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..exceptions import Arguments, InputError, warn
from ..kernels.arrays import gather
from ..kernels.ragged import Ragged, group_by
from ..typing import Array
from .baskets import encode_cells, encode_column, encode_lists, has_several_items
from .conversion import to_attribute, to_floats
from .database import remap
from .dataset import Dataset, ItemUtilities, expand_rows
from .naming import apply_names, choose_names
from .profile import make_cell_error
from .schema import Schema
from .table import Column, Table, make_index


class BasketGrouping:
    """The basket of each row of a long table. Baskets are numbered by first appearance.

    Exports mostly keep a basket's rows together, so runs of equal keys are hashed only once.
    """

    def __init__(self, keys: Sequence[Column]) -> None:
        is_run_start = np.zeros(len(keys[0]) + 1, bool)
        is_run_start[[0, -1]] = True
        for key in keys:
            is_run_start[1:-1] |= _find_changes(key)
        is_shuffled = 4 * np.count_nonzero(is_run_start) > 3 * len(is_run_start) + 4
        self._run_offsets = None if is_shuffled else is_run_start.nonzero()[0]
        if self._run_offsets is not None:
            keys = [key.take(self._run_offsets[:-1]) for key in keys]
        self._run_baskets, first_runs = _factorize_keys(keys)
        self._is_contiguous = not is_shuffled and len(first_runs) == len(keys[0])
        self.keys = make_index([key.take(first_runs) for key in keys])

    def get_basket_ids(self) -> Array:
        """Return the basket of each row."""
        if self._run_offsets is None:
            return self._run_baskets
        return np.repeat(self._run_baskets, np.diff(self._run_offsets))

    def group(self, values: Array) -> Ragged:
        """Arrange one value for each row by basket."""
        if self._is_contiguous and self._run_offsets is not None:
            return Ragged(self._run_offsets, values)
        return group_by(self.get_basket_ids(), len(self.keys), values)


def encode_long(table: Table, schema: Schema) -> Dataset:
    """Encode a long `table`, with its names, values and attributes."""
    if schema.name is not None:
        table = _fill_codes_from_names(table, schema)
    table = _select_sales(table, schema)
    baskets = BasketGrouping(table.select(schema.keys).columns)
    item = table.get_column(schema.item)
    item = item.encode() if item.is_string else item
    if has_several_items(item, schema):
        dataset = _encode_list_cells(item, baskets, schema)
    else:
        item_ids, vocabulary = encode_column(item)
        if schema.name is not None:
            names = choose_names(table.get_column(schema.name), item_ids, len(vocabulary))
            id_map, vocabulary = apply_names(vocabulary, names)
            item_ids = remap(item_ids, id_map)
        dataset = Dataset.from_rows(rows := baskets.group(item_ids), vocabulary)
        if schema.values:
            amounts = baskets.group(_compute_amounts(table, schema, item_ids)).values
            utilities = ItemUtilities(rows, amounts, _reduce_customers(table, schema, baskets))
            dataset = replace(dataset, utilities=utilities.remap_items(np.arange(len(vocabulary))))
    attributes = {
        name: _reduce_attribute(table, table.get_column(name), baskets)
        for name in schema.attributes
    }
    return replace(
        dataset, keys=baskets.keys, attributes=pd.DataFrame(attributes) if attributes else None
    )


def _encode_list_cells(item: Column, baskets: BasketGrouping, schema: Schema) -> Dataset:
    if schema.name is not None or schema.values:
        raise InputError(
            t"{Arguments(name=...)} and {Arguments(value=...)} need one item in each row, but "
            t"column {item.name!r} holds several. Give each item its own row.",
            code="several_items_in_cell",
            column=item.name,
        )
    if not item.has_lists:
        offsets, codes = baskets.group(item.get_codes())
        return encode_cells(offsets, replace(item, codes=codes), schema)
    lists = encode_lists(item.decode())
    rows = expand_rows(baskets.group(np.arange(len(item))), lists.database.rows)
    return Dataset.from_rows(rows, lists.vocabulary)


def _fill_codes_from_names(table: Table, schema: Schema) -> Table:
    """Identify a row that has no item code by its name: as the one code with it, or by itself."""
    item, name = table.get_column(schema.item), table.get_column(schema.name)
    rows = np.flatnonzero(item.is_missing())
    if not len(rows := rows[~name.take(rows).is_missing()]) or item.has_lists:
        return table
    item, row_names = item.compact(), name.take(rows).compact()
    values = item.values.tolist()
    codes_by_name = pd.Series(choose_names(name, item.get_codes(), len(values)), dtype=object)
    codes_by_name = codes_by_name.dropna().drop_duplicates(keep=False)
    code_by_text = {value: code for code, value in enumerate(values)}
    code_by_text |= dict(zip(codes_by_name, codes_by_name.index, strict=True)) | {None: -1}
    code_map = []
    for text in row_names.format_values().to_pylist():
        code_map.append(code_by_text.setdefault(text, len(values)))
        values += [text] * (code_map[-1] == len(values))
    codes = item.get_codes().copy()
    codes[rows] = remap(row_names.get_codes(), np.array(code_map))
    return table.with_column(replace(item, values=pd.Series(values, dtype=object), codes=codes))


def drop_keyless_rows(table: Table, schema: Schema) -> Table:
    """Drop and log the rows of `table` that lack a key, without a warning."""
    is_keyless = _is_keyless(table, schema)
    table.log_omission("no key", np.flatnonzero(is_keyless))
    return table.take(np.flatnonzero(~is_keyless)) if is_keyless.any() else table


def _is_keyless(table: Table, schema: Schema) -> Array:
    return np.logical_or.reduce([key.is_missing() for key in table.select(schema.keys).columns])


def _select_sales(table: Table, schema: Schema) -> Table:
    """Drop and log the returns, the sales that they cancel, and the rows without a key."""
    is_dropped = is_keyless = _is_keyless(table, schema)
    if schema.quantity is not None:
        quantities = to_floats(table, table.get_column(schema.quantity), "quantity")
        is_return = quantities <= 0
        table.log_omission(f"{schema.quantity!r} is 0 or less", np.flatnonzero(is_return))
        is_dropped = is_keyless | is_return
        if schema.customer is not None:
            rows = np.flatnonzero(~is_keyless) if is_keyless.any() else slice(None)
            cancelled = _find_cancelled_sales(table.take(rows), schema, quantities[rows])
            cancelled = cancelled if isinstance(rows, slice) else rows[cancelled]
            table.log_omission("a sale that a return cancels", cancelled)
            is_dropped[cancelled] = True
        is_keyless = is_keyless & ~is_return
    if len(keyless := np.flatnonzero(is_keyless)):
        key_names = " or ".join(map(repr, schema.keys))
        table.log_omission(f"no {key_names}", keyless)
        warn(f"{len(keyless):,} of {len(table):,} rows have no {key_names} and were left out.")
    if not is_dropped.any():
        return table
    names = replace(schema, quantity=None).column_names
    return table.select(names).take(np.flatnonzero(~is_dropped))


def _find_cancelled_sales(table: Table, schema: Schema, quantities: Array) -> Array:
    """Return the positions of the sales that returns cancel.

    Among the rows with one customer, item and absolute quantity, r returns cancel the last r sales.
    """
    customer, item = (table.get_column(x).encode() for x in (schema.customer, schema.item))
    customers = customer.get_codes()
    if (is_anonymous := customers < 0).any():
        baskets = BasketGrouping(table.select(schema.keys).columns)
        basket_ids = baskets.get_basket_ids()
        owners = np.full(len(baskets.keys), -1, np.int32)
        np.maximum.at(owners, basket_ids, customers)
        owners = np.where(owners < 0, len(customer.values) + np.arange(len(owners)), owners)
        customers = np.where(is_anonymous, gather(owners, basket_ids), customers)
    pairs = np.multiply(customers, len(item.values) + 1, dtype=np.int64)
    pairs += item.get_codes()
    returned_pairs = pairs[(quantities < 0) & (item.get_codes() >= 0)]
    rows = np.flatnonzero(pc.is_in(pa.array(pairs), pa.array(returned_pairs)))
    groups = [pairs[rows], np.abs(quantities[rows])]
    is_sale, is_return = pd.Series(quantities[rows] > 0), pd.Series(quantities[rows] < 0)
    sales = is_sale.groupby(groups, sort=False)
    later_sale_counts = sales.transform("sum") - sales.cumsum()
    return_counts = is_return.groupby(groups, sort=False).transform("sum")
    return rows[(is_sale & (later_sale_counts < return_counts)).to_numpy(bool)]


def _find_changes(key: Column) -> Array:
    """Return whether each cell of `key`, from the second on, differs from the one before."""
    if key.codes is None and key.values.dtype.kind not in "iufM":
        is_arrow_string = key.is_string and hasattr(key.values.array, "__arrow_array__")
        if is_arrow_string:
            cells = pa.array(key.values)
            return np.asarray(pc.not_equal(cells[1:], cells[:-1]))
        key = key.encode()
    values = key.values.array if key.codes is None else key.codes
    return np.asarray(values[1:] != values[:-1], bool)


def _factorize_keys(keys: Sequence[Column]) -> tuple[Array, Array]:
    """Number the rows' distinct `keys` by first appearance. Also returns each one's first row."""
    row_count = len(keys[0])
    if keys[0].codes is None and keys[0].values.dtype.kind in "iu":
        values = keys[0].values.to_numpy()
        if (values[1:] > values[:-1]).all():
            return np.arange(row_count, dtype=np.int32), np.arange(row_count)
    key = keys[0].encode()
    for other in (other.encode() for other in keys[1:]):
        pairs = np.multiply(key.get_codes(), len(other.values), dtype=np.int64) + other.get_codes()
        key = Column(None, pd.Series(pairs)).encode()
    dtype = np.int32 if row_count < 2**31 else np.int64
    first_rows: Array = np.full(len(key.values), row_count, dtype)
    np.minimum.at(first_rows, key.get_codes(), np.arange(row_count, dtype=dtype))
    first_rows = np.sort(first_rows[first_rows < row_count])
    basket_ids = np.empty(len(key.values), np.int32)
    basket_ids[key.get_codes()[first_rows]] = np.arange(len(first_rows))
    return gather(basket_ids, key.get_codes()), first_rows


def _compute_amounts(table: Table, schema: Schema, item_ids: Array) -> Array:
    """Multiply the value columns. A missing amount is 0, with a warning."""

    def to_factor(column: Column) -> Array:
        if len(rows := np.flatnonzero(np.isinf(numbers := to_floats(table, column, "value")))):
            raise make_cell_error(
                table, "infinite_value", column.name, rows[0], ", which is not finite."
            )
        return numbers

    with np.errstate(all="ignore"):
        amounts = reduce(mul, map(to_factor, map(table.get_column, schema.values)))
    is_missing = np.isnan(amounts)
    if count := np.count_nonzero(is_missing & (item_ids >= 0)):
        names = " or ".join(map(repr, schema.values))
        warn(f"{count:,} of {len(table):,} rows have no {names}, and add nothing to the values.")
    return np.where(is_missing, 0.0, amounts) if is_missing.any() else amounts


def _reduce_customers(table: Table, schema: Schema, baskets: BasketGrouping) -> pd.Series | None:
    """Return the first customer that each basket's rows name, if `schema` has that column."""
    if schema.customer is None:
        return None
    column, basket_ids = table.get_column(schema.customer).encode(), baskets.get_basket_ids()
    codes, first_rows = column.get_codes(), np.full(len(baskets.keys), len(table))
    rows = np.flatnonzero(codes >= 0)
    np.minimum.at(first_rows, basket_ids := basket_ids[rows], rows)
    basket_codes = np.append(codes, np.int32(-1))[first_rows]
    if count := len(np.unique(basket_ids[codes[rows] != basket_codes[basket_ids]])):
        warn(
            f"{count:,} of {len(baskets.keys):,} baskets have several values of {column.name!r}. "
            "Each counts for the first in customer_count and top_customer_share."
        )
    return replace(column, codes=basket_codes).decode()


def _reduce_attribute(table: Table, column: Column, baskets: BasketGrouping) -> pd.Series:
    """Return each basket's value in `column`, which its rows may omit but not contradict."""
    column = to_attribute(table, column).encode()
    codes, basket_ids = column.get_codes(), baskets.get_basket_ids()
    basket_codes = np.full(len(baskets.keys), -1, np.int32)
    np.maximum.at(basket_codes, basket_ids, codes)
    if (is_conflict := (codes != gather(basket_codes, basket_ids)) & (codes >= 0)).any():
        basket = basket_ids[row := int(is_conflict.argmax())]
        other_row = int(((basket_ids == basket) & (codes == basket_codes[basket])).argmax())
        [other_value] = column.format_cells(slice(other_row, other_row + 1))
        derivation = (
            f"frame[{column.name!r}] = frame.groupby(by)[{column.name!r}].transform('first')"
        )
        raise make_cell_error(
            table,
            "inconsistent_attribute",
            column.name,
            row,
            f", but {other_value!r} in {table.describe_row(other_row)}, both in the basket "
            f"{baskets.keys[[basket]].tolist()[0]!r}. An attribute has one value in each basket.",
            file_options={"derive one in pandas, and call from_long": derivation},
            frame_options={"derive one value for each basket": derivation},
        )
    return replace(column, codes=basket_codes).decode()
