"""A file's columns as a `Table`: from a grid below its header, or from a format with types."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ..checks import format_values
from ..data.conversion import mask_missing, normalize_column
from ..data.profile import Profile, Row, make_input_error
from ..data.schema import Schema
from ..data.table import FILE_STRIDE, Column, ReadContext, Table, factorize, to_series
from ..data.text import (
    FLAG_WORDS,
    NUMBER_OR_DATE,
    normalize_text,
    unify_integers,
)
from ..exceptions import Arguments, InputError
from ..typing import Array
from . import header
from .grid import NO_ROWS, Grid
from .options import ReadOptions, fold_name, make_unique_names


@dataclass(frozen=True)
class ColumnSource:
    """A file whose columns have names and types. They are loaded on demand."""

    names: Sequence[str]
    load: Callable[[Sequence[int]], list[Column]]
    """Takes the positions of columns."""
    index_positions: Collection[int] = ()
    """The columns that are a saved index."""
    layout: str | None = None
    """What the format itself says that a row is."""
    flag_names: Collection[str] = ()


@dataclass(frozen=True)
class FileInput:
    """What the steps of reading one file share."""

    options: ReadOptions
    context: ReadContext
    file_index: int = 0

    def get_label(self, row: int) -> int:
        """Return the label of the file's row at the index `row`."""
        return self.file_index * FILE_STRIDE + row + 1

    def log_preamble(
        self, grid: Grid, start: int, *, has_header: bool, may_be_data: bool = False
    ) -> int:
        """Log the rows of `grid` above `start`. Returns the label of the row at `start`.

        With `may_be_data`, the header was inferred above baskets, and counts as an omission.
        """
        first = self.get_label(len(grid.skipped))
        self.log_skipped_lines(grid.skipped)
        titles = [first + index for index in range(start - has_header) if grid.head[index]]
        self.context.log_omission("a title", titles)
        if has_header and may_be_data:
            self.context.log_omission("a header", [first + start - 1])
        elif has_header:
            number = self.context.get_row_number(first + start - 1)
            self.context.log_setting(f"Row {number} is the header.", row_count=1)
        return first + start

    def log_skipped_lines(self, lines: Sequence[str]) -> None:
        """Log the `lines` that `skip_rows` removed."""
        labels = [self.get_label(index) for index, line in enumerate(lines) if line.strip()]
        self.context.log_omission("skip_rows", labels)


def load_columns(source: ColumnSource, file: FileInput, layout: str) -> tuple[Table, Schema]:
    """Load and clean the columns that the options select."""
    header_names = list(map(normalize_text, source.names))
    schema, names = file.options.resolve(header_names, layout, source.index_positions)
    if source.flag_names and schema.flags is not True:
        flags = [name for name in schema.items or () if name in source.flag_names]
        schema = replace(schema, flags=[*(schema.flags or ()), *flags])
    position_by_name = {name: position for position, name in enumerate(names)}
    columns = source.load([position_by_name[name] for name in schema.column_names])
    columns = [
        normalize_column(replace(column, name=name))
        for name, column in zip(schema.column_names, columns, strict=True)
    ]
    index = pd.RangeIndex(file.get_label(0), file.get_label(len(columns[0])))
    return Table(columns, index, file.context), schema


def profile_head(grid: Grid, file: FileInput, start: int, names: Sequence[str] = ()) -> Profile:
    """Profile the rows of `grid` from `start` on. Columns beyond `names` go by position."""
    rows = [row for row in grid.head[start:] if row][:200]
    width = max(map(len, [names, *rows]))
    return Profile(make_unique_names([*names, *[""] * (width - len(names))]), rows, file.context)


def locate_header(grid: Grid, file: FileInput, layout: str) -> tuple[Row, int]:
    """Return the column names of a table, and the index of its first record."""
    options, head = file.options, grid.head
    if options.header is False or isinstance(options.header, list):
        start = header.find_first_record(head) if options.skip_rows is None else 0
        width = max(map(len, head[start:]))
        return options.header or [f"column{index}" for index in range(width)], start
    index = header.find_header(head, options.header_names)
    is_stated = options.header or options.header_names
    if not is_stated and header.may_be_data(head[index], head[index + 1 :], layout):
        raise make_input_error(
            profile_head(grid, file, index),
            "ambiguous_header",
            f"The first row, {head[index]!r:.200}, may be data or a header.",
            row=file.get_label(len(grid.skipped) + index),
            file_options={
                "it is data": Arguments(header=False),
                "it names the columns": Arguments(header=True),
            },
        )
    return head[index], index + 1


def read_grid_table(grid: Grid, file: FileInput, layout: str) -> tuple[Table, Schema]:
    """Read the selected columns of `grid`, without its titles, blank rows and repeated headers."""
    header_names, start = locate_header(grid, file, layout)
    body = [row for row in grid.head[start:] if row]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header_names)
    overflows = (any(row[len(header_names) :]) for row in body if len(row) == width)
    if any(header_names[width:]) or any(overflows):
        skip_rows = len(grid.skipped) + start
        raise make_input_error(
            profile_head(grid, file, start),
            "header_width",
            f"The header has {len(header_names)} names, but most rows have {width} cells.",
            file_options={
                "the first cells are row labels": Arguments(
                    header=["", *header_names[:50]], skip_rows=skip_rows
                ),
                "the rows have no header": Arguments(header=False, skip_rows=skip_rows),
            },
        )
    header_names = [*header_names, *[""] * width][:width]
    schema, names = file.options.resolve(header_names, layout)
    # The first column is where a total has its label, also if it holds no items.
    selected = {*schema.column_names, *(names[:1] if layout != "long" else ())}
    indices = [index for index, name in enumerate(names) if name in selected]
    _check_merged_values(grid, file, schema, names, start)

    has_header = file.options.header in (None, True)
    first_label = file.log_preamble(grid, start, has_header=has_header)
    profile = profile_head(grid, file, start, header_names)
    arrays, blank_rows, footer_rows, has_empty_cells = _read_blocks(
        grid, profile, start, first_label, width, indices
    )
    # Each array is released as soon as it is encoded.
    columns = [normalize_column(Column.from_strings(names[i], arrays.pop(0))) for i in indices]
    table = Table(columns, pd.RangeIndex(first_label, first_label + len(columns[0])), file.context)

    repeated_headers = _find_repeated_headers(table, [header_names[index] for index in indices])
    table.log_omission("the header again", repeated_headers)
    table.log_omission("a note", footer_rows)
    if has_empty_cells and layout == "onehot" and file.options.empty_rows is None:
        _check_empty_rows(table.select(schema.items), blank_rows[0])
    is_counted = file.options.empty_rows == "count" and layout != "long"
    if len(
        dropped := np.concatenate(
            [repeated_headers, footer_rows, blank_rows[: 0 if is_counted else None]]
        )
    ):
        table = table.drop(dropped)
    columns = [  # In a quantity, an error cell may hide a return, so it is not just missing.
        column if column.name == schema.quantity else mask_missing(column, grid.null_texts)
        for column in table.columns
    ]
    return replace(table, columns=columns), schema


def _read_blocks(
    grid: Grid, profile: Profile, start: int, first_label: int, width: int, indices: Sequence[int]
) -> tuple[list[pa.ChunkedArray], Array, Array, bool]:
    """Concatenate the `ColumnBlock`s of `grid`, unless a row has the wrong width."""
    chunks: list[list[pa.Array]] = [[] for _ in indices]
    blank_rows, footer_rows, has_empty_cells, row_count = [NO_ROWS], [NO_ROWS], False, 0
    for block in grid.iter_columns(start, width, indices):
        if block.invalid_row:
            position, row = block.invalid_row
            raise make_input_error(
                profile,
                "row_width",
                f"The {profile.context.describe_row(label := first_label + row_count + position)}, "
                f"{row!r:.200}, has {len(row)} cells, but the table has {width} columns. The file "
                "may be truncated, or have a note below the table or an unquoted separator.",
                row=label,
            )
        for own_chunks, column in zip(chunks, block.columns, strict=True):
            own_chunks.append(column)
        blank_rows.append(row_count + block.blank_rows)
        footer_rows.append(row_count + block.footer_rows)
        has_empty_cells |= block.has_empty_cells
        row_count += len(block.columns[0])
    arrays = [pa.chunked_array(own_chunks, pa.string()) for own_chunks in chunks]
    return arrays, np.concatenate(blank_rows), np.concatenate(footer_rows), has_empty_cells


def _find_repeated_headers(table: Table, header_names: Row) -> Array:
    """Return the positions of the rows that repeat the header, as in concatenated files."""
    pairs = [
        (column, name) for column, name in zip(table.columns, header_names, strict=True) if name
    ]
    may_be_data = all(NUMBER_OR_DATE.fullmatch(x) or x.casefold() in FLAG_WORDS for _, x in pairs)
    if len(pairs) < 2 or may_be_data:
        return NO_ROWS
    positions = pairs[0][0].find_text(pairs[0][1])
    for column, name in pairs[1:]:
        if len(positions):
            positions = positions[column.take(positions).find_text(name)]
    return positions


def _check_empty_rows(table: Table, position: int) -> None:
    """Reject rows of empty cells in a one-hot `table` that marks absence by an empty cell."""
    texts = (text for column in table.columns for text in column.values[:100].tolist())
    if not any(FLAG_WORDS.get(text.casefold()) is False for text in texts):
        raise make_input_error(
            table,
            "ambiguous_empty_rows",
            f"An empty cell is an absent item here, so {table.describe_row(position)}, which has "
            "only empty cells, may be a basket.",
            row=table.get_label(position),
            file_options={
                "it is an empty basket": Arguments(empty_rows="count"),
                "it is a blank row": Arguments(empty_rows="skip"),
            },
        )


def _check_merged_values(
    grid: Grid, file: FileInput, schema: Schema, names: Sequence[Hashable], start: int
) -> None:
    """Reject an amount that is merged over several rows, which would count it for each of them."""
    rows = [grid.merged_cells.get(names.index(name), -1) for name in schema.values]
    if rows and min(rows) > start:
        label, name = file.get_label(len(grid.skipped) + rows[0]), schema.values[0]
        raise make_input_error(
            profile_head(grid, file, start, list(map(str, names))),
            "merged_value",
            t"Column {name!r} has a cell that is merged over several rows, down to "
            t"{file.context.describe_row(label)}, but {Arguments(value=...)} is the amount "
            t"of one row.",
            column=name,
            row=label,
            file_options={
                "it is the basket's total": Arguments(attributes=name),
                "other columns hold each row's amount": Arguments(value=...),
            },
        )


def unify_identifiers(table: Table, schema: Schema) -> Table:
    """Make one key, item or customer of `11` and `11.0` in a long `table`."""
    for name in dict.fromkeys([*schema.keys, schema.item, schema.customer]):
        if name is not None and (column := table.get_column(name)).is_string:
            column = column.compact()
            table = table.with_column(column.replace_strings(unify_integers(column.get_strings())))
    return table


def concat_tables(parts: Sequence[tuple[Table, Schema]]) -> tuple[Table, Schema]:
    """Concatenate the tables of several files, under the column names of the first."""
    first, schema = parts[0]
    if len(parts) == 1:
        return first, schema
    items = schema.items or []
    aligned = []
    for index, (table, own) in enumerate(parts):
        if schema.layout == "table":
            by_name = {fold_name(name): name for name in own.items or ()}
            if by_name.keys() != set(map(fold_name, items)):
                file_names = first.context.file_names
                raise InputError(
                    f"{file_names[index]!r} has the columns {format_values(by_name.values(), 20)}, "
                    f"but {file_names[0]!r} has {format_values(items, 20)}.",
                    code="different_columns",
                )
            own = replace(own, items=[by_name[fold_name(name)] for name in items])
        aligned.append(table.select(own.column_names).columns)
    columns = [_concat_columns(group) for group in zip(*aligned, strict=False)]
    labels = first.index.append([table.index for table, _ in parts[1:]])
    return Table(columns, labels, first.context), schema


def _concat_columns(parts: Sequence[Column]) -> Column:
    """Concatenate columns. If some hold strings, all become text, as in a text file."""
    if not any(part.is_string or part.is_untyped for part in parts):
        return Column(
            parts[0].name, pd.concat([part.decode() for part in parts], ignore_index=True)
        )
    chunks = []
    for part in map(Column.encode, parts):
        codes = part.get_codes()
        chunks.append(pa.DictionaryArray.from_arrays(codes, part.format_values(), mask=codes < 0))
    codes, distinct = factorize(pa.chunked_array(chunks))
    is_untyped = any(part.is_untyped or not part.is_string for part in parts)
    return Column(parts[0].name, to_series(distinct), codes, is_untyped)
