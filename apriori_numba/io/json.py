"""JSON and JSON Lines. Arrays are baskets, and objects are the rows of a table."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import pandas as pd

from ..checks import format_values
from ..data.table import UNNAMED_INDEX, Column, format_value
from ..exceptions import Arguments, InputError
from ..memory import pause_garbage_collector
from .columns import ColumnSource, FileInput
from .grid import Grid
from .options import fold_name
from .source import Source

_BYTES_PER_CHARACTER = 12
"""About what Python's objects take."""
_WHITESPACE = re.compile(r"\s*")


@pause_garbage_collector()
def parse_json(source: Source, file: FileInput) -> ColumnSource | Grid:
    """Find the rows: the values of the file, or the entries of its only value."""
    options, content = file.options, source.read_all(_BYTES_PER_CHARACTER)
    if "\0" in (text := content.decode(options.encoding).removeprefix("\ufeff")):
        raise UnicodeDecodeError(options.encoding, content[:100], 0, 1, "a NUL byte")
    rows: list[Any] = list(_iter_values(text, source.name))
    while len(rows) == 1 and (inner := _unwrap_rows(rows[0])) is not None:
        rows = inner
    types = set(map(type, rows)) - {type(None)}
    if types == {dict}:
        return _parse_object(rows[0], file) if len(rows) == 1 else _from_records(rows)
    if types != {list}:
        raise InputError(
            f"{source.name!r} must hold arrays, each a basket, or objects, each a row of a table. "
            f"It starts with {rows[:3]!r:.120}.",
            code="unsupported_format",
        )
    if options.layout in (None, "baskets") and not options.by and not options.exclude:
        return _from_columns({"items": rows})
    return Grid(
        [["" if cell is None else format_value(cell) for cell in row or ()] for row in rows]
    )


def _iter_values(text: str, file_name: str) -> Iterator[object]:
    decode, position = json.JSONDecoder(object_pairs_hook=_build_object).raw_decode, 0
    try:
        while (position := _WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = decode(text, position)
            yield value
    except InputError:
        raise
    except RecursionError:
        message = f"The JSON in {file_name!r} is nested too deeply to be baskets."
        raise InputError(message, code="unsupported_format") from None
    except ValueError as error:
        message = f"{file_name!r} is not valid JSON. It may be truncated: {error}"
        raise InputError(message, code="damaged_file") from error


def _build_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(result := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(
            t"A JSON object repeats the key {key!r}, so one of its values would be lost. Make the "
            t"keys distinct, or save an array of objects and read it with "
            t"{Arguments(by=..., item=...)}.",
            code="repeated_key",
            value=key,
        )
    return result


def _unwrap_rows(value: Any) -> list[Any] | None:
    """Return an array of rows, which may be the only entry of an object."""
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    has_rows = isinstance(value, list) and any(isinstance(row, list | dict) for row in value)
    return value if has_rows else None


def _parse_object(entries: dict[str, Any], file: FileInput) -> ColumnSource:
    """Read an object whose entries are baskets, columns or rows, or else a table of one row."""
    values, options = list(entries.values()), file.options
    if _is_split_frame(entries):
        columns = zip(map(str, entries["columns"]), zip(*entries["data"], strict=True), strict=True)
        index = entries.get("index")
        is_valid_index = isinstance(index, list) and len(index) == len(entries["data"])
        return _from_columns(dict(columns), index if is_valid_index else None)
    if values and all(isinstance(value, dict) for value in values):
        inner_keys = list(dict.fromkeys(chain.from_iterable(values)))
        if not _are_entries_columns(entries, inner_keys, file):
            return _from_records(values, _parse_keys(list(entries)))
        cells = {name: list(map(column.get, inner_keys)) for name, column in entries.items()}
        return _from_columns(cells, _parse_keys(inner_keys))
    if not values or not all(isinstance(value, list) for value in values):
        return _from_records([entries])
    may_be_columns = len(set(map(len, values))) == 1 < len(values)
    if not may_be_columns or (options.layout == "baskets" and not options.header_names):
        return _from_columns({"items": values}, list(entries))
    if options.layout is None and not options.header_names:
        raise InputError(
            f"The arrays {format_values(entries)} have one length, so each may be a basket or "
            "a column.",
            code="ambiguous_layout",
            suggestions={
                "each is a basket": Arguments(layout="baskets"),
                "each is a column of a long table": Arguments(by=..., item=...),
                "each is an item's flags": Arguments(layout="onehot"),
                "each is a column of records": Arguments(layout="table"),
            },
        )
    return _from_columns(entries)


def _are_entries_columns(entries: dict[str, Any], inner_keys: list[str], file: FileInput) -> bool:
    """Decide whether an object of objects is by column, as pandas writes by default, or by row."""
    sides = list(entries), inner_keys
    names = set(map(fold_name, file.options.header_names))
    cells = [[cell for cell in entry.values() if cell is not None] for entry in entries.values()]
    by_key = ([entry.get(key) for entry in entries.values()] for key in inner_keys)
    is_uniform = [all(map(_has_one_type, side)) for side in (cells, by_key)]
    evidence = [
        [bool(names) and names <= set(map(fold_name, side)) for side in sides],
        [False, any(len(entry) < len(inner_keys) for entry in entries.values())],
        [all(map(str.isdigit, inner_keys)), False],
        [False, all(map(str.isdigit, entries))],
        is_uniform,
    ]
    for for_columns, for_rows in evidence:
        if for_columns != for_rows:
            file.context.log_setting(
                f"The outer keys name the {'columns' if for_columns else 'rows'}."
            )
            return for_columns
    raise InputError(
        f"The outer keys, {format_values(entries, 3)}, or the inner keys, "
        f"{format_values(inner_keys, 3)}, may name the columns. List the columns, or save the "
        "frame with orient='split'.",
        code="ambiguous_orientation",
        suggestions={
            f"the {side} keys are the columns": Arguments(columns=keys if len(keys) <= 20 else ...)
            for side, keys in zip(("outer", "inner"), sides, strict=True)
        },
    )


def _has_one_type(cells: Sequence[object]) -> bool:
    return len({float if type(cell) is int else type(cell) for cell in cells} - {type(None)}) <= 1


def _parse_keys(keys: list[str]) -> Sequence[object]:
    """Restore the integer labels that JSON has turned into strings."""
    are_integers = all(re.fullmatch(r"0|[1-9]\d{0,17}", key) for key in keys)
    return list(map(int, keys)) if are_integers else keys


def _is_split_frame(entries: dict[str, Any]) -> bool:
    """Return whether `entries` are what pandas writes with `orient="split"`."""
    names, rows = entries.get("columns"), entries.get("data")
    if entries.keys() - {"columns", "index", "data"} or not isinstance(names, list):
        return False
    widths = {len(r) if isinstance(r, list) else -1 for r in rows} if isinstance(rows, list) else ()
    return widths == {len(names)}


def _from_records(rows: list[Any], keys: Sequence[object] | None = None) -> ColumnSource:
    rows = [row for row in rows if row is not None]
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    return _make_source(names, lambda name: [row.get(name) for row in rows], keys)


def _from_columns(
    columns: Mapping[str, Sequence[object]], keys: Sequence[object] | None = None
) -> ColumnSource:
    return _make_source(list(columns), columns.__getitem__, keys)


def _make_source(
    names: list[str], get_cells: Callable[[str], Sequence[object]], keys: Sequence[object] | None
) -> ColumnSource:
    """Describe the columns `names`. Any `keys` follow them, as a saved index."""

    def load_column(index: int) -> Column:
        if index == len(names):
            return Column(None, pd.Series(keys))
        # As objects, since pandas would make floats of large integers beside missing cells.
        return Column(None, pd.Series(get_cells(names[index]), dtype=object))

    all_names = names if keys is None else [*names, UNNAMED_INDEX]
    index_positions = range(len(names), len(all_names))
    return ColumnSource(all_names, lambda indices: list(map(load_column, indices)), index_positions)
