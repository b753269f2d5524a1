"""From the arguments of a search to a `Target`, and to the columns that give conditions."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..checks import format_values, make_value_error, suggest_names
from ..data.column_checks import KEY_COLUMN_NAME, detect_words_among_numbers, is_identifier_column
from ..data.conversion import NUMERIC_TYPES, parse_flags, to_floats
from ..data.profile import ColumnProfile, make_cell_error, make_input_error
from ..data.records import is_numeric
from ..data.selection import align_series
from ..data.table import Column, Table, format_value, is_frame
from ..exceptions import Arguments, InputError, Parameter
from ..typing import Array, Bins
from .conditions import convert_column, find_column
from .target import Target, check_weights

_MIN_IDENTIFIER_COUNT = 20
"""From this many values on, it is not taken for a coincidence that none is repeated."""


class TargetSource(NamedTuple):
    """The name of a target, and the columns from which another table can supply it."""

    name: str
    column: str | None
    value: str | None
    """The value of `column` whose share is the target."""
    weight_column: str | None


class ResolvedTarget(NamedTuple):
    """A target, for the rows of a table that have one."""

    target: Target
    source: TargetSource
    rows: Array
    used_names: set[str]
    """The columns that the target and the weights come from, which give no conditions."""


class _Numbers(NamedTuple):
    """A number or NaN for each row, and the column that holds them, if any."""

    values: Array
    name: str
    column: str | None
    value: str | None = None


def to_table(data: object) -> Table:
    """Wrap the `table` argument of a public call. The command line passes a `Table`."""
    if isinstance(data, Table):
        return data
    if not is_frame(data):
        raise make_value_error("table", type(data), "a pandas, Polars or Arrow table")
    return Table.from_frame(data)


def resolve_target(table: Table, target: object, sample_weight: object) -> ResolvedTarget:
    """Validate the arguments `target` and `sample_weight` against `table`."""
    numbers = _read_target(table, target)
    rows, name = np.flatnonzero(~np.isnan(numbers.values)), numbers.name
    values, weights, weight_column = numbers.values[rows], np.ones(len(rows)), None
    used_names = {numbers.column or name}
    if np.isinf(values).any():
        position = int(np.isinf(numbers.values).argmax())
        raise InputError(
            f"The target {name!r} is infinite in {table.describe_row(position)}.",
            code="infinite_target",
            parameter="target",
            column=name,
            row=table.context.get_row_number(table.get_label(position)),
        )
    if sample_weight is not None and len(rows):
        all_weights, weight_name, weight_column, _ = _read_numbers(
            table, sample_weight, "sample_weight"
        )
        check_weights(weights := all_weights[rows], weight_name)
        weights /= weights.max()
        used_names.add(weight_name)
    counted = values[weights > 0]
    if not len(counted) or counted.min() == counted.max():
        content = format_value(counted.item(0)) if len(counted) else "missing"
        raise InputError(
            f"The target {name!r} is {content} in all {'weighted ' * (not weights.all())}rows, "
            "so no subgroup can differ from the rest.",
            code="constant_target",
            parameter="target",
            column=numbers.column or name,
        )
    if numbers.column is None and name in map(str, table.names):
        name = "target"  # A Series keeps the name of the column that it was computed from.
    source = TargetSource(name, numbers.column, numbers.value, weight_column)
    return ResolvedTarget(Target(values, weights), source, rows, used_names)


def _read_target(table: Table, target: object) -> _Numbers:
    names = set(map(str, table.names))
    if isinstance(target, str) and target not in names and "=" in target:
        positions = [index for index, char in enumerate(target) if char == "="]
        position = next((each for each in positions if target[:each] in names), positions[0])
        return _read_indicator(table, target[:position], target[position + 1 :])
    return _read_numbers(table, target, "target")


def _read_indicator(table: Table, name: str, value: str) -> _Numbers:
    """Read 1 where the column `name` has the text `value`, and 0 where it has another."""
    column = convert_column(table, find_column(table, name)).compact()
    texts, spelling = [format_value(each) for each in column.values.tolist()], value
    if value not in texts and is_numeric(column.values):
        with suppress(ValueError):
            spelling = format_value(float(value))
    if spelling not in texts:
        raise InputError(
            f"Column {name!r} has no value {value!r}.{suggest_names(value, texts)} Its values are "
            f"{format_values(texts)}.",
            code="unknown_value",
            parameter="target",
            column=column.name,
            value=value,
        )
    is_missing = Column(name, column.values).is_missing()
    indicators = np.where(is_missing, np.nan, [text == spelling for text in texts])
    return _Numbers(
        np.append(indicators, np.nan)[column.get_codes()], f"{name}={value}", name, value
    )


def _read_numbers(table: Table, source: Any, parameter: str) -> _Numbers:
    """Read the argument `parameter`, whose value `source` is a column's name or a vector."""
    is_name = isinstance(source, tuple) and source in table.names
    if is_name or not (pd.api.types.is_list_like(source) or hasattr(source, "__array__")):
        values = _convert_to_floats(table, find_column(table, source), parameter)
        return _Numbers(values, str(source), str(source))
    own_name = getattr(source, "name", None)
    name = parameter if own_name in (None, "") else str(own_name)
    if isinstance(source, pd.Series):
        source = align_series(source, table.index, parameter)
    elif isinstance(source, list | tuple):
        source = pd.Series(source)
    elif not isinstance(source, np.ndarray):
        source = np.asarray(source)
    if source.shape != (len(table),):
        raise InputError(
            t"{Parameter(parameter)} must have one number for each of the {len(table):,} rows, not "
            t"the shape {source.shape}.",
            code="length_mismatch",
        )
    own_table = replace(table, columns=[Column(name, pd.Series(source))])
    values = _convert_to_floats(own_table, own_table.columns[0], parameter)
    with suppress(InputError):  # The table has no such column, or it is not numeric.
        cells = _convert_to_floats(table, find_column(table, name), parameter)
        if np.array_equal(cells, values, equal_nan=True):
            return _Numbers(values, name, name)
    return _Numbers(values, name, None)


def _convert_to_floats(table: Table, column: Column, parameter: str) -> Array:
    """Convert a numeric or boolean `column`. In a file, booleans are the words true and false."""
    if (column := convert_column(table, column)).values.dtype == bool and column.codes is None:
        return column.values.to_numpy(float)
    values = column.values
    if values.dtype.kind in "biuf" or pd.api.types.infer_dtype(values) in NUMERIC_TYPES:
        return to_floats(table, column, "number")
    column = column.compact()
    texts = [format_value(each) for each in column.values[:1000].tolist()]
    if {text.casefold() for text in texts} <= {"true", "false"}:
        return np.where(column.is_missing(), np.nan, np.array(parse_flags(column), float))
    is_target, example = parameter == "target", Arguments(target=f"{column.name}={texts[0]}")
    raise InputError(
        t"{Parameter(parameter)} must be numeric or boolean, but column {column.name!r} holds "
        t"{format_values(texts)}.",
        code="text_target" if is_target else "invalid_weight",
        column=column.name,
        suggestions={"Name a value, to compare its share": example} if is_target else None,
    )


def check_condition_columns(table: Table, bins: Bins) -> None:
    """Reject a column of `table` that identifies its rows, or has a few words among its numbers.

    A categorical column, and one that `bins` names, is taken as it is.
    """
    settled_names: Mapping[Hashable, object] = bins if isinstance(bins, Mapping) else {}
    for column in table.columns:
        if (name := column.name) in settled_names or column.values.dtype == "category":
            continue
        is_key = column.values.dtype.kind in "iuf" and KEY_COLUMN_NAME.fullmatch(str(name))
        if not (is_key or column.is_string):
            continue
        if (column := column.compact()).is_string:
            _check_no_words_among_numbers(table, column)
        if _is_identifier(column):
            raise make_input_error(
                table,
                "non_item_column",
                f"Column {name!r} seems to identify the rows, so it cannot describe a group.",
                column=name,
                file_options={"leave it out": Arguments(exclude=[name])},
                frame_options={
                    "leave it out": f"frame.drop(columns={name!r})",
                    "use it": Arguments(bins={name: None if column.is_string else 10}),
                },
            )


def _is_identifier(column: Column) -> bool:
    """Return whether a compact `column` of texts or whole numbers has no repeats, or counts up."""
    if len(column.values) < _MIN_IDENTIFIER_COUNT:
        return False
    cells = column.format_cells(slice(_MIN_IDENTIFIER_COUNT))
    is_real = not column.is_string and any("." in cell for cell in cells)
    is_unique = len(column.values) == np.count_nonzero(~column.is_missing()) and not is_real
    return is_unique or is_identifier_column(ColumnProfile(column.name, cells, None), column)


def _check_no_words_among_numbers(table: Table, column: Column) -> None:
    if words := detect_words_among_numbers(column.get_strings()):
        raise make_cell_error(
            table,
            "non_numeric_cell",
            column.name,
            column.find_text(words[0])[0],
            ", but otherwise holds numbers, so it cannot be binned.",
            file_options={"it means no value": Arguments(missing=words)},
            frame_options={
                "it means no value": f"pd.to_numeric(frame[{column.name!r}], errors='coerce')",
                "the column is text": f"frame.astype({{{column.name!r}: 'category'}})",
            },
        )
