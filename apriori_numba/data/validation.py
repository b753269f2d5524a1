"""The validation of files, frames and Dask partitions.

A row has one of three outcomes. It is data; or it cannot be data, and a file is read without it
and the omission is logged; or it is ambiguous, which is an `InputError`. A frame is never changed,
so there the second outcome is an error too.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..checks import format_values, to_list
from ..exceptions import Arguments, InputError, Message
from ..typing import Array
from . import column_checks
from .conversion import mask_missing, to_quantities
from .profile import (
    Profile,
    choose_profile_size,
    drop_empty,
    format_rows,
    make_cell_error,
    make_input_error,
)
from .row_checks import NonDataRow, detect_non_data_rows, detect_sum_row
from .schema import Schema
from .table import Column, Table, format_value
from .text import UNCOMPUTED_FORMULA, are_lists
from .vocabulary import ItemVocabulary

COLUMN_CHECKS = frozenset(["non_item_column", "matrix_as_baskets", "split_lists", "key_prefix"])
"""The checks that `columns=` waives."""
CELL_CHECKS = COLUMN_CHECKS | {"null_marker", "unsplit_cells"}
"""The checks that `exclude=[]` waives."""
ROW_CHECKS = frozenset(["non_data_row"])
"""The checks that `skip_rows=` waives."""

_END_MARKERS = ("Total", "TOTAL", "total", "Subtotal", "SUBTOTAL", "subtotal", "-1")
_UNCHECKED_CALLS = {
    "baskets": "from_baskets(frame.to_numpy())",
    "long": "from_baskets(frame.groupby(by)[item].apply(list))",
    "onehot": "from_onehot(frame, items=frame.columns)",
    "table": "from_table(frame.reset_index(drop=True), bins={{{column!r}: None}})",
}
"""For each layout, how to pass a pandas frame so that it is taken as it is."""


def make_layout_error(source: Table | Profile) -> InputError:
    """Build the error for a table whose layout cannot be inferred."""
    return make_input_error(
        source,
        "ambiguous_layout",
        "The layout cannot be inferred. State what a row is."
        if source.context.is_file
        else "This table holds other values than booleans or 0 and 1. State what a row is.",
        file_options={
            "a basket and one item": Arguments(by=..., item=...),
            "a basket's items": Arguments(layout="baskets"),
            "a basket in one cell": Arguments(columns=..., item_sep=...),
            "words between spaces": Arguments(layout="baskets", sep=" "),
            "a flag for each item": Arguments(layout="onehot"),
            "a record": Arguments(layout="table"),
            "a record with flag columns": Arguments(layout="table", flags=True),
        },
        frame_options={
            "a basket and one item": "Transactions.from_long(frame, by=..., item=...)",
            "a basket's items": "Transactions.from_baskets(frame)",
            "a quantity for each item": "Transactions.from_onehot(frame)",
            "a record": "Transactions.from_table(frame)",
            "any of these, on Dask": "an.from_dask(frame, layout=...)",
        },
    )


def validate_table(table: Table, schema: Schema) -> Table:
    """Check the rows and the columns of `table`. Returns it without the rows that are not data."""
    if schema.layout != "baskets":
        table = resolve_non_data_rows(table, schema, detect_non_data_rows(table, schema))
    # After the rows, since `missing` may name a row that is not data by its first cell.
    columns = [mask_missing(column, table.context.missing_values) for column in table.columns]
    table = replace(table, columns=columns)
    if table.context.is_file:
        _validate_file_cells(table, schema)
    if schema.layout == "baskets":
        validate_baskets(table.select(schema.items), schema)
    elif schema.layout == "onehot":
        table = _validate_onehot(table, schema)
    elif schema.layout == "table":
        _validate_records(table.select(schema.items), schema)
    return table


def resolve_non_data_rows(table: Table, schema: Schema, rows: Sequence[NonDataRow]) -> Table:
    """Drop and log those `rows` that are certainly not data, and raise for an ambiguous one."""
    context, dropped = table.context, dict[str, list[int]]()
    for position, cause, is_certain in rows:
        cells = format_rows(table, slice(position, position + 1))[0]
        first = next((index for index, cell in enumerate(cells) if cell), 0)
        name = table.names[first]
        if context.is_file and (is_certain or cells[first] in context.missing_values):
            dropped.setdefault(cause, []).append(position)
        elif not ("non_data_row" in context.waived_checks or schema.has_explicit_bins(name)):
            label = table.get_label(position)
            is_number = cells[first].isdigit()
            skip = "delete the row" if is_number else Arguments(missing=[cells[first]])
            raise make_input_error(
                table,
                "non_data_row",
                f"The {table.describe_row(position)}, {drop_empty(cells)!r:.200}, looks like "
                f"{cause}, not data.",
                column=name,
                row=label,
                value=cells[first],
                file_options={"it is not data": skip, "it is data": Arguments(skip_rows=0)},
                frame_options={
                    "it is not data": f"drop the row from the frame (its label is {label!r})",
                    "it is data": _UNCHECKED_CALLS[schema.layout].format(column=name),
                },
            )
    for cause, positions in dropped.items():
        table.log_omission(cause, np.sort(positions))
    return table.drop(np.concatenate(list(dropped.values()))) if dropped else table


def _validate_file_cells(table: Table, schema: Schema) -> None:
    """Reject cells that only a file can have, and keys that would split or merge baskets."""
    for column in table.select(schema.column_names).columns:
        if column.is_untyped and len(positions := column.find_text(UNCOMPUTED_FORMULA)):
            raise make_cell_error(
                table,
                "uncomputed_formula",
                column.name,
                positions[0],
                ": a formula without a stored result. Open the workbook and save it again.",
                file_options={"it means no value": Arguments(missing=[UNCOMPUTED_FORMULA])},
            )
    names = [*schema.keys, schema.item, schema.customer] if schema.layout == "long" else []
    for column in table.select([name for name in names if name is not None]).columns:
        if column.is_string:
            _validate_identifiers(table, column.compact(), is_key=column.name in schema.keys)


def _validate_identifiers(table: Table, column: Column, *, is_key: bool) -> None:
    """Check a long file's `column` of keys, items or customers."""
    strings, context = column.get_strings(), table.context
    markers = column_checks.detect_null_markers(strings, lambda text: len(column.find_text(text)))
    if markers and "null_marker" not in context.waived_checks:
        raise make_cell_error(
            table,
            "null_marker",
            column.name,
            column.find_text(markers[0])[0],
            ", which may stand for a missing value.",
            file_options=_suggest_missing(markers),
        )
    if is_key and (dates := column_checks.detect_mixed_date_formats(strings)):
        raise make_cell_error(
            table,
            "mixed_date_formats",
            column.name,
            column.find_text(dates[1])[0],
            f", and spells other dates as {dates[0]!r}. Keys are compared as text, so use one "
            "date format.",
        )


def validate_baskets(source: Table | Profile, schema: Schema) -> None:
    """Check the first rows of a table of baskets, given only in its item columns."""
    profile = Profile.from_table(source) if isinstance(source, Table) else source
    context, rows = profile.context, [row for row in profile.rows if any(row)]
    list_names = [column.name for column in profile.columns[:100] if are_lists(column.cells[:50])]
    if isinstance(source, Table):
        list_names = [column.name for column in source.columns if column.has_lists] or list_names
        if len(source.columns) == 1 and source.columns[0].has_lists:
            lists = source.columns[0].take(slice(50)).decode().dropna()
            rows = [list(map(format_value, to_list(basket))) for basket in lists]
    is_beside_others = len(profile.names) > 1 and (
        isinstance(source, Table) or any(len(drop_empty(row)) > 1 for row in rows)
    )
    if list_names and is_beside_others:
        raise make_input_error(
            profile,
            "list_beside_columns",
            f"Column {list_names[0]!r} holds lists of items, and other columns are beside it.",
            column=list_names[0],
            file_options={
                "the baskets are in that column": Arguments(columns=list_names[0]),
                "a row is a basket and one item": Arguments(by=..., item=...),
            },
            frame_options={"pass it alone": f"from_baskets(frame[{list_names[0]!r}])"},
        )
    if context.is_file:
        padding = column_checks.detect_padding(rows)
        if padding := [word for word in padding if word not in context.missing_values]:
            _reject_markers(profile, f"The rows are padded with {format_values(padding)}.", padding)
        if column_checks.is_matrix(rows):
            message = "The rows have one length and keep repeating 0 or 1."
            options = {"a row is a flag for each item": Arguments(layout="onehot")}
            _reject(profile, "matrix_as_baskets", message, options)
        if not list_names and column_checks.has_split_lists(rows):
            message = "The rows hold lists that the separator splits. Put each list in quotes."
            _reject(profile, "split_lists", message, {})
    _reject_columns(
        profile, schema, column_checks.detect_non_item_columns(profile, schema.item_sep)
    )


def validate_first_cells(profile: Profile, separator: str) -> None:
    """Reject a text file in which each row's key is in one cell with its first item."""
    if mark := column_checks.detect_key_prefix([row for row in profile.rows[:50] if row]):
        message = f"Each row starts with a key that {mark!r} joins to its first item."
        options = {"a key, then the items": Arguments(sep=mark, by=0, item_sep=separator)}
        _reject(profile, "key_prefix", message, options)


def _validate_onehot(table: Table, schema: Schema) -> Table:
    """Reject rows of sums and columns that are no item's."""
    head, found = slice(choose_profile_size(len(table.columns))), dict[Hashable, str]()
    numeric_columns = []
    for column in table.select(schema.items).columns:
        if column.is_string and column_checks.is_text_key(column.format_cells(head)):
            found[column.name] = column_checks.KEYS
        elif table.context.is_file or column.values.dtype.kind in "biuf":
            numeric_columns.append(column)

    labels = [*table.index[-1:], *format_rows(table.select(schema.keys), slice(-1, None))[:1]]
    has_total_label = any(map(column_checks.is_total_name, np.hstack(labels or [[]]).tolist()))
    numeric = replace(table, columns=numeric_columns)
    table = resolve_non_data_rows(
        table, schema, detect_sum_row(numeric, has_total_label=has_total_label)
    )
    if numeric_columns:
        numeric = numeric.take(slice(min(head.stop, len(table))))
        cells = np.array([to_quantities(numeric, column) for column in numeric.columns], float)
        found |= column_checks.detect_non_quantity_columns(numeric.names, cells.T)
    _reject_columns(table, schema, found)
    return table


def _validate_records(table: Table, schema: Schema) -> None:
    """Reject the columns that only number the rows, unless `bins` or `like` shows them as meant."""
    profiles = zip(Profile.from_table(table).columns, table.columns, strict=True)
    found = {
        column.name: column_checks.KEYS
        for profile, column in profiles
        if len(table.columns) > 1 and not schema.is_settled(column.name)
        if column.values.dtype != "category" and column_checks.is_identifier_column(profile, column)
    }
    _reject_columns(table, schema, found)


def validate_items(
    source: Table | Profile,
    schema: Schema,
    vocabulary: ItemVocabulary,
    item_counts: Array,
    transaction_count: int,
) -> None:
    """Check the distinct items that `source` gave. For Dask, `source` is its first rows."""
    context, strings = source.context, vocabulary.strings
    if schema.layout == "table" and isinstance(source, Table):
        for column in source.select(schema.items).columns:
            _validate_numbers(source, column, schema, vocabulary)
    if schema.layout not in ("baskets", "long"):
        return
    if schema.has_list_cells is False and are_lists(strings[:: len(strings) // 50 + 1].to_pylist()):
        message = "The cells are lists written as text, but those of the first rows are not."
        _reject(source, "unsplit_cells", message, {}, {"they are lists": "parse the cells first"})
    is_one_per_basket = item_counts.sum() <= transaction_count
    if not (schema.item_sep or vocabulary.products) and (
        separator := column_checks.detect_item_separator(
            strings, is_one_per_basket=is_one_per_basket
        )
    ):
        example = max(strings[:1000].to_pylist(), key=lambda text: separator in text)
        is_line = separator == " " and schema.layout == "baskets" and not schema.keys
        _reject(
            source,
            "unsplit_cells",
            f"{'No basket has two items, but the' if is_one_per_basket else 'The'} cells contain "
            f"{separator!r}, as in {example!r:.80}.",
            {"it separates items": Arguments({"sep" if is_line else "item_sep": separator})},
            {
                "it separates items": f"split the cells with .str.split({separator!r})",
                "it is part of their names": _UNCHECKED_CALLS[schema.layout],
            },
            value=example,
        )
    if context.is_file:
        for marker in (*_END_MARKERS, UNCOMPUTED_FORMULA):
            item_id = pc.index(vocabulary.arrow_labels.cast(pa.large_string()), marker).as_py()
            if item_id >= 0 and marker == UNCOMPUTED_FORMULA:
                _reject_markers(source, "A cell has a formula without a stored result.", [marker])
            elif item_id >= 0 and item_counts[item_id] == transaction_count > 1:
                _reject_markers(source, f"Every basket has the item {marker!r}.", [marker])


def _validate_numbers(
    table: Table, column: Column, schema: Schema, vocabulary: ItemVocabulary
) -> None:
    """Reject a few words in a `column` of records that would otherwise be binned."""
    encoding = vocabulary.columns[name := str(column.name)]
    is_declared_text = column.values.dtype == "category" or (
        table.context.is_file and column.is_string and not column.is_untyped
    )
    if encoding.edges is not None or encoding.is_flag or is_declared_text:
        return
    values = pc.utf8_slice_codeunits(pa.array(encoding.items, pa.string()), len(name) + 1, 2**30)
    words = column_checks.detect_words_among_numbers(values)
    if words and not schema.is_settled(column.name):
        cells = column.format_cells(slice(None))
        label = table.get_label(cells.index(words[0])) if words[0] in cells else None
        location = "" if label is None else f" in {table.context.describe_row(label)}"
        as_text = Arguments(bins={column.name: None})
        raise make_input_error(
            table,
            "non_numeric_cell",
            f"Column {column.name!r} holds numbers, but also {format_values(words)}{location}, so "
            "it cannot be binned.",
            column=column.name,
            row=label,
            value=words[0],
            file_options={
                "it means no value": Arguments(missing=words),
                "the column holds no items": Arguments(exclude=[column.name]),
                "the column is text": as_text,
            },
            frame_options={
                "it means no value": f"pd.to_numeric(frame[{column.name!r}], errors='coerce')",
                "the column is text": f"frame.astype({{{column.name!r}: 'category'}})",
            },
        )


def _reject_columns(source: Table | Profile, schema: Schema, found: Mapping[Hashable, str]) -> None:
    """Raise for the columns in `found`, which maps their names to what they seem to hold."""
    if not found:
        return
    names = list(found)
    file_options = {"they are not items": Arguments(exclude=names)}
    if keys := [name for name in names if found[name] == column_checks.KEYS]:
        file_options["the first holds the keys"] = Arguments(by=keys[0])
    file_options["only some columns hold items"] = Arguments(columns=...)
    if schema.layout == "baskets":
        file_options["a row is a basket and one item"] = Arguments(by=..., item=...)
    _reject(
        source,
        "non_item_column",
        " ".join(f"Column {name!r} seems to hold {found[name]}, not items." for name in names[:9]),
        file_options,
        {
            "they are not items": f"drop the columns {names!r:.200}",
            "a row is a basket and one item": "from_long(frame, by=..., item=...)",
            "they are items": _UNCHECKED_CALLS[schema.layout].format(column=names[0]),
        },
        column=names[0],
    )


def _suggest_missing(markers: Sequence[str]) -> dict[str, Arguments]:
    return {
        "it means no value": Arguments(missing=list(markers)),
        "it is data": Arguments(exclude=[]),
    }


def _reject_markers(source: Table | Profile, message: str, markers: Sequence[str]) -> None:
    _reject(source, "null_marker", message, _suggest_missing(markers), value=markers[0])


def _reject(
    source: Table | Profile,
    code: str,
    message: Message,
    file_options: Mapping[str, Arguments],
    frame_options: Mapping[str, str] = frozendict(),
    *,
    column: Hashable = None,
    value: object = None,
) -> None:
    """Raise the error `code`, unless the user has waived it, as `exclude=[]` does."""
    if code not in source.context.waived_checks:
        if Arguments(exclude=[]) not in file_options.values():
            file_options = {**file_options, "every cell is an item": Arguments(exclude=[])}
        raise make_input_error(
            source,
            code,
            message,
            column=column,
            value=value,
            file_options=file_options,
            frame_options=frame_options,
        )
