"""Columns as numbers or flags. A file's text is parsed, and a frame must have the right types."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..exceptions import Arguments, InputError
from ..kernels.arrays import gather
from ..typing import Array
from .database import remap
from .profile import make_cell_error
from .table import Column, Table
from .text import (
    FLAG_WORDS,
    NON_NUMBERS,
    NULL_WORDS,
    find_ambiguous_number,
    find_non_number,
    normalize_strings,
    normalize_text,
    parse_numbers,
)

NUMERIC_TYPES = ("boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float")
"""The results of pandas' `infer_dtype` that convert to floats."""
_MAX_FLAG_VALUES = 30


def normalize_column(column: Column) -> Column:
    """Apply `normalize_text` to the strings of a file's `column`. An empty string is missing."""
    if column.is_string:
        column = column.encode()
        return column.replace_strings(normalize_strings(column.get_strings()))
    if column.values.dtype != object or column.has_lists:
        return column
    cells = [normalize_text(x) or None if type(x) is str else x for x in column.values]
    return replace(column, values=pd.Series(cells, dtype=object))  # Mixed types, from JSON.


def mask_missing(column: Column, texts: Collection[str]) -> Column:
    """Make those cells of `column` missing that equal one of `texts`, also as numbers."""
    if not texts or column.has_lists:
        return column
    if column.is_string:
        column = column.encode()
        is_missing = pc.is_in(strings := column.get_strings(), pa.array(texts, strings.type))
        return column.replace_strings(pc.if_else(is_missing, None, strings))
    numbers = pd.to_numeric(pd.Series(list(texts)), errors="coerce").dropna().tolist()
    cells = column.decode()
    return replace(
        column, values=cells.mask(cells.astype(object).isin([*texts, *numbers])), codes=None
    )


def infer_type(table: Table, column: Column, *, is_amount: bool = False) -> Column:
    """Convert a string column to numbers if all its cells are numbers, or else return it as is."""
    column = column.compact()
    strings = column.get_strings()
    if (text := find_ambiguous_number(strings, is_amount=is_amount)) is not None:
        raise make_cell_error(
            table,
            "ambiguous_number",
            column.name,
            column.find_text(text)[0],
            ", whose separator could mark thousands or decimals. Save the file without thousands "
            "separators, or with two decimals.",
        )
    if (numbers := parse_numbers(strings)) is None:
        return column
    return replace(column, values=pd.Series(pd.arrays.ArrowExtensionArray(numbers)))


def to_attribute(table: Table, column: Column) -> Column:
    """Convert a text file's `column` to numbers if it is unambiguously numeric."""
    with suppress(InputError):  # As text, it still distinguishes the groups.
        if column.is_untyped and not (typed := infer_type(table, column)).is_string:
            code_map, distinct = typed.values.factorize()  # 1 and 1.0 are one value.
            numbers = pa.array(distinct).to_pandas()
            return replace(typed, values=numbers, codes=remap(typed.get_codes(), code_map))
    return column


def to_floats(table: Table, column: Column, role: str) -> Array:
    """Convert the `column` with this `role` ("quantity" or "value") to floats, NaN if missing."""
    if table.context.is_file and column.is_string:
        column = column.compact()
        strings = column.get_strings()
        # A spreadsheet error or a dash may hide a return, so in a quantity it is not just missing.
        suspects = NON_NUMBERS - NULL_WORDS | {"#n/a"} if role == "quantity" else set()
        is_suspect = pc.is_in(pc.utf8_lower(strings), pa.array(suspects, strings.type))
        if is_suspect.true_count:
            _raise_non_number(table, column, strings.filter(is_suspect)[0].as_py(), role)
        if (column := infer_type(table, column, is_amount=role == "value")).is_string:
            if (text := find_non_number(strings)).casefold() in NON_NUMBERS:
                return np.full(len(column), np.nan)
            _raise_non_number(table, column, text, role)
    elif not _is_numeric(column.values):
        cells = pd.Series(column.format_cells(slice(None)))
        is_invalid = pd.to_numeric(cells, errors="coerce").isna() & (cells != "")
        _raise_non_number(table, column, cells[(is_invalid + (cells != "") / 2).argmax()], role)
    return _expand(column, _convert_to_floats(column.values), np.nan)


def to_quantities(table: Table, column: Column) -> Array:
    """Convert a one-hot `column` to booleans, or to floats if it holds other numbers."""
    if column.values.dtype.kind in "iuf":
        return to_floats(table, column, "flag or quantity")
    if (flags := parse_flags(column)) is not None:
        return flags
    if column.is_string and (column := infer_type(table, column)).is_string:
        strings = column.get_strings()
        is_flag = pc.is_in(pc.utf8_lower(strings), pa.array(FLAG_WORDS, strings.type))
        text = find_non_number(strings.filter(pc.invert(is_flag)))
        _raise_non_number(table, column, text, "flag or quantity")
    return to_floats(table, column, "flag or quantity")


def parse_flags(column: Column) -> Array | None:
    """Return where `column` is true, if all its cells are booleans, 0, 1, flag words or missing."""
    if not column.is_string and pd.api.types.infer_dtype(column.values) == "boolean":
        return _expand(column, column.values.to_numpy(bool, na_value=False), False)
    if column.has_lists or len((column := column.compact()).values) > _MAX_FLAG_VALUES:
        return None
    words = [str(value).casefold() for value in column.values.tolist()]
    if not all(word in FLAG_WORDS or word in NON_NUMBERS for word in words):
        return None
    return _expand(column, np.array([FLAG_WORDS.get(word, False) for word in words], bool), False)


def _is_numeric(values: pd.Series) -> bool:
    is_numeric = values.dtype.kind in "biuf" or pd.api.types.infer_dtype(values) in NUMERIC_TYPES
    return is_numeric or not values.count()


def _convert_to_floats(values: pd.Series) -> Array:
    if values.dtype.kind not in "iuf":  # Objects, decimals and booleans, with any kind of null.
        values = values.astype(object).where(values.notna(), np.nan)
    return values.to_numpy(float, na_value=np.nan)


def _expand(column: Column, values: Array, missing_value: float) -> Array:
    """Give each cell of `column` its entry of `values`, which parallel `column.values`."""
    return (
        values if column.codes is None else gather(np.append(values, missing_value), column.codes)
    )


def _raise_non_number(table: Table, column: Column, text: str, role: str) -> NoReturn:
    if column.is_string:
        position = int(column.find_text(text)[0])
    else:
        position = column.format_cells(slice(None)).index(text)
    file_options = {"it means no value": Arguments(missing=[text])}
    if role == "flag or quantity":
        file_options["the column holds no items"] = Arguments(exclude=[column.name])
    raise make_cell_error(
        table,
        "non_numeric_cell",
        column.name,
        position,
        f", which is not a {role} of the same type, notation and currency as the other cells.",
        file_options=file_options,
        frame_options={"convert the column": f"pd.to_numeric(frame[{column.name!r}])"},
    )
