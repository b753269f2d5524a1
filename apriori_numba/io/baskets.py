"""A grid whose rows are baskets, encoded block by block. Any row of text can be a basket."""

import re
from collections.abc import Hashable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.baskets import encode_cells
from ..data.column_checks import detect_non_item_positions
from ..data.conversion import mask_missing, normalize_column
from ..data.dataset import Dataset
from ..data.layouts import attach_row_data
from ..data.profile import Profile, Row, drop_empty, make_input_error
from ..data.row_checks import FOOTER, PLAIN_TOTAL
from ..data.schema import Schema
from ..data.table import Column, Table
from ..data.text import NUMBER_OR_DATE, normalize_text
from ..data.validation import validate_baskets
from ..exceptions import Arguments
from ..kernels.ragged import Ragged
from ..typing import Array
from . import header
from .columns import FileInput, concat_tables, profile_head
from .grid import NO_ROWS, Grid, RowBlock
from .options import ReadOptions


class _LastRow(NamedTuple):
    """The last row that has text, which may be a total."""

    cells: Row
    label: int
    basket_index: int


def read_grid_baskets(grid: Grid, file: FileInput) -> tuple[Dataset, Profile, Schema]:
    """Encode the rows of `grid` below any titles and header."""
    header_names, start, has_header = _locate_first_basket(grid, file)
    profile = profile_head(grid, file, start, header_names)
    schema, names, item_mask = _resolve_columns(header_names, profile, file.options)
    profile = Profile(
        list(compress(profile.names, item_mask)),
        [list(compress(row, item_mask)) for row in profile.rows],
        file.context,
    )
    validate_baskets(profile, schema)
    schema = replace(schema, has_list_cells=header.find_list_column(profile.rows) is not None)
    row_schema, missing = replace(schema, items=[]), [*file.options.missing, *grid.null_texts]

    is_stated = bool(file.options.header or file.options.header_names)
    label = file.log_preamble(grid, start, has_header=has_header, may_be_data=not is_stated)
    basket_count = 0
    parts, row_tables, repeated_headers, last_row = [], [], list[int](), None
    for block in grid.iter_rows(start):
        cells = normalize_column(Column.from_strings(None, block.cells))
        has_text = _has_text(Ragged(block.offsets, cells.get_codes()))
        is_basket = has_text | (file.options.empty_rows == "count")
        repeats = _find_repeated_headers(block, cells, header_names if has_header else [])
        is_basket[repeats] = has_text[repeats] = False
        repeated_headers += (label + repeats).tolist()
        for position in np.flatnonzero(has_text)[-1:].tolist():
            index = basket_count + int(np.count_nonzero(is_basket[:position]))
            last_row = _LastRow(block.get_row(position), label + position, index)

        cells = mask_missing(cells, missing)
        rows = _mask_cells(Ragged(block.offsets, cells.get_codes()), is_basket, has_text, item_mask)
        parts.append(encode_cells(rows.offsets, replace(cells, codes=rows.values), schema))
        if row_names := row_schema.column_names:
            raw = (Column.from_strings(x, block.get_column(names.index(x))) for x in row_names)
            columns = [mask_missing(normalize_column(column), missing) for column in raw]
            table = Table(columns, pd.RangeIndex(label, label + len(is_basket)), file.context)
            row_tables.append((table.take(np.flatnonzero(is_basket)), row_schema))
        label, basket_count = label + len(is_basket), basket_count + rows.row_count
    file.context.log_omission("the header again", repeated_headers)

    dataset = Dataset.concat(parts)
    if row_tables:
        dataset = attach_row_data(dataset, concat_tables(row_tables)[0], schema)
    if last_row:
        dataset = _resolve_last_row(dataset, profile, last_row)
    if file.options.header is None and file.options.skip_rows is None and not start:
        _check_first_basket(dataset, grid, profile, file.get_label(0))
    return dataset, profile, schema


def _resolve_columns(
    header_names: Row, profile: Profile, options: ReadOptions
) -> tuple[Schema, list[Hashable], Array]:
    """Return the schema, each column's name, and a mask of the item columns.

    The mask has one more entry, which stands for the cells of rows that are longer than the head.
    """
    # An unnamed first column holds no items if it is the row labels that pandas and R write.
    has_row_labels = header_names[:1] == [""] and 0 in detect_non_item_positions(profile.rows)
    padded = [*header_names, *[""] * (len(profile.names) - len(header_names))] or [""]
    filled = [name or f"column{index}" for index, name in enumerate(padded)]
    schema, names = options.resolve(["", *filled[1:]] if has_row_labels else filled, "baskets")
    items = set(schema.items or ())
    return schema, names, np.array([*(name in items for name in names), options.columns is None])


def _has_text(rows: Ragged) -> Array:
    return (
        rows.sum_by_row(rows.values >= 0) if rows.values.min(initial=0) < 0 else rows.lengths
    ) > 0


def _locate_first_basket(grid: Grid, file: FileInput) -> tuple[Row, int, bool]:
    """Return the column names, the index of the first basket, and whether a header precedes it."""
    options, head = file.options, grid.head
    if names := options.header_names:
        return head[index := header.find_header(head, names)], index + 1, True
    if options.header is True:
        return head[index := header.skip_titles(head)], index + 1, True
    if options.header is not None:
        return options.header or [], 0, False
    start, has_header = header.find_first_basket(head)
    if options.empty_rows == "count" and not any(head[:start]):
        start = 0
    return head[start - 1] if has_header and len(head[start - 1]) > 1 else [], start, has_header


def _find_repeated_headers(block: RowBlock, cells: Column, header_names: Row) -> Array:
    """Return the positions of the rows that repeat a header of several names."""
    names = drop_empty(header_names)
    if len(names) < 2 or all(map(NUMBER_OR_DATE.fullmatch, names)):
        return NO_ROWS
    candidates = np.unique(block.offsets.searchsorted(cells.find_text(names[-1]), "right") - 1)
    rows = (drop_empty(list(map(normalize_text, block.get_row(row)))) for row in candidates)
    return candidates[np.array([row == names for row in rows], bool)]


def _mask_cells(rows: Ragged, is_basket: Array, has_text: Array, item_mask: Array) -> Ragged:
    """Keep the `rows` that are baskets, and set their cells outside `item_mask` to -1."""
    codes = rows.values
    if not item_mask.all():
        positions = np.arange(len(codes)) - np.repeat(rows.offsets[:-1], rows.lengths)
        codes = np.where(item_mask.take(positions, mode="clip"), codes, np.int32(-1))
    if not has_text.all():  # The cells of a dropped row then fall to its neighbour, as no items.
        codes = np.where(np.repeat(has_text, rows.lengths), codes, np.int32(-1))
    return Ragged(rows.offsets[np.append(is_basket, True)], codes)


def _resolve_last_row(dataset: Dataset, profile: Profile, last_row: _LastRow) -> Dataset:
    """Drop a last row that demonstrably counts the others, and reject one that only seems to."""
    database, (row, label, index) = dataset.database, last_row
    cells = drop_empty(list(map(normalize_text, row)))
    is_total = len(cells) > 1 and bool(PLAIN_TOTAL.fullmatch(cells[0]))
    is_total = is_total and all(map(NUMBER_OR_DATE.fullmatch, cells[1:]))
    if index < 2 or not (is_total or FOOTER.fullmatch(" ".join(cells))):
        return dataset
    own_items = database.rows.values[slice(*database.rows.offsets[index : index + 2])]
    label_id = dataset.vocabulary.find_id(cells[0])
    if label_id is not None and database.item_counts[label_id] > 1:
        return dataset
    totals = {str(index), str(len(database.rows.values) - len(own_items))}
    if is_total and not totals.intersection(re.sub(r"\D", "", cell) for cell in cells):
        if "non_data_row" in profile.context.waived_checks:
            return dataset
        raise make_input_error(
            profile,
            "non_data_row",
            f"The last row, {cells!r:.200}, may be a total or a basket.",
            row=label,
            value=cells[0],
            file_options={
                "it is a total": "delete the row",
                "it is a basket": Arguments(skip_rows=0),
            },
        )
    profile.context.log_omission("a total", [label])
    rest = dataset.take(np.delete(np.arange(database.row_count), index))
    rest = rest if dataset.keys is not None else replace(rest, keys=None)
    return rest.filter_items(rest.database.item_counts > 0)


def _check_first_basket(dataset: Dataset, grid: Grid, profile: Profile, label: int) -> None:
    """Reject a first basket that shares no item with the others, where nearly all others do."""
    rows, counts = dataset.database.rows, dataset.database.item_counts
    if rows.offsets[1:2].any() and (counts[rows.values[: rows.offsets[1]]] == 1).all():
        is_isolated = (rows.sum_by_row(counts[rows.values] > 1) == 0) & (rows.lengths > 0)
        if header.is_suspicious_first_basket(grid.head, int(is_isolated.sum()), rows.row_count):
            raise make_input_error(
                profile,
                "ambiguous_header",
                f"The first row, {grid.head[0]!r:.200}, has no item that another row has.",
                row=label,
                file_options={
                    "it is a title": Arguments(skip_rows=1),
                    "it is a header": Arguments(header=True),
                    "it is a basket": Arguments(header=False),
                },
            )
