"""Exporting results: itemsets as Python objects or Arrow arrays, and CSV and xlsx files."""

import math
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
lazy from openpyxl.cell import WriteOnlyCell
lazy from openpyxl.cell.rich_text import CellRichText
lazy from openpyxl.styles import Alignment, Font
lazy from openpyxl.utils import get_column_letter

from .. import memory
from ..data.vocabulary import ItemVocabulary
from ..exceptions import InputError, Parameter, TooManyResults
from ..extras import import_optional
from ..kernels.arrays import convert, gather, iter_batches
from ..kernels.objects import make_collections
from ..kernels.ragged import Ragged
from ..typing import Array
from ..views.text import get_display_width

MAX_SHEET_ROWS = 1_048_575
"""The number of rows that fit in a sheet below its header."""
_MAX_CELL_LENGTH = 32_767
_MAX_COLUMN_WIDTH = 70
_WIDTH_SAMPLE_SIZE = 2000
"""The number of longest cells of a text column whose display width is measured."""
_EXCEL_ESCAPE = re.compile(r"(?<=_)(?=x[0-9A-Fa-f]{4}_)")


def to_collections(itemsets: Ragged, labels: Array, *, frozen: bool = False) -> Array:
    """Convert `itemsets` to tuples of `labels`, or to frozensets if `frozen`."""
    size = (64 * itemsets.row_count + 8 * len(itemsets.values)) * (6 if frozen else 1)
    subject = f"Python objects for {itemsets.row_count:,} itemsets"
    try:
        memory.require_bytes(size, subject)
    except TooManyResults as error:  # Raised again with suggestions that only apply in Python.
        raise TooManyResults(
            t"{subject} would take about {size / 1e9:,.2f} GB, more than the free memory. Select "
            t"fewer rows, as with {Parameter('top')}, or save them to a file.",
            code=error.code,
            value=error.value,
            limit=error.limit,
            suggestions={"Convert to Arrow": "result.to_arrow()", "Save": "result.save(path)"},
        ) from None
    return make_collections(itemsets, labels, frozen=frozen)


def to_arrow_lists(itemsets: Ragged, vocabulary: ItemVocabulary) -> pa.ChunkedArray:
    """Convert `itemsets` to lists of labels, in chunks that 32-bit offsets can address."""
    labels = vocabulary.arrow_labels
    is_text = pa.types.is_large_string(labels.type)
    max_label_bytes = max(pc.max(pc.binary_length(labels)).as_py() or 0, 1) if is_text else 1
    chunks = []
    for rows in iter_batches(itemsets.offsets, (2**31 - 1) // max_label_bytes):
        is_only_chunk = rows == slice(0, itemsets.row_count)
        offsets, item_ids = itemsets if is_only_chunk else itemsets.slice_rows(rows)
        if is_text:
            values = labels.take(item_ids).cast(pa.string())
        else:
            values = _gather_integer_labels(labels.to_numpy(), item_ids)
        chunks.append(pa.ListArray.from_arrays(convert(offsets, np.int32), values))
    return pa.chunked_array(chunks, pa.list_(pa.string() if is_text else labels.type))


def _gather_integer_labels(labels: Array, item_ids: Array) -> Array:
    """Compute `labels[item_ids]`, without a copy if the sorted `labels` equal their IDs."""
    is_identity = len(labels) and labels[0] == 0 and labels[-1] == len(labels) - 1
    return item_ids.view(np.int32) if is_identity else gather(labels, item_ids)


def to_arrow_strings(itemsets: Ragged, item_texts: pa.Array) -> pa.Array:
    """Format each of `itemsets` as `{a, b}`, given the text of each item ID."""
    prefix, separator, suffix, empty = pa.array(["{", ", ", "}", ""], pa.large_string())
    lists = pa.LargeListArray.from_arrays(itemsets.offsets, item_texts.take(itemsets.values))
    return pc.binary_join_element_wise(prefix, pc.binary_join(lists, separator), suffix, empty)


def check_output_directory(path: Path) -> None:
    """Raise `InputError` unless the directory of the output file `path` exists."""
    if not path.parent.is_dir():
        raise InputError(
            f"The directory {path.parent} does not exist. Create it first.",
            code="missing_directory",
            value=path.parent,
        )


def check_row_limit(row_count: int, limit: int, subject: str) -> None:
    """Raise `InputError` if `row_count` exceeds the `limit` of the format that `subject` names."""
    if row_count > limit:
        raise InputError(
            f"{subject} holds at most {limit:,} rows, and the result has {row_count:,}.",
            code="too_many_rows",
            value=row_count,
            limit=limit,
            suggestions={
                "Keep the best rows": f"result.top({limit})",
                "For rules, keep a shortlist": "rules.shortlist()",
                "Use a format with no row limit": "result.save('result.parquet')",
            },
        )


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and rename it to `path` unless the block raises."""
    path = path.resolve()
    check_output_directory(path)
    temporary_path = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        temporary_path.touch()
        if path.exists():
            shutil.copymode(path, temporary_path)
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_csv(batches: Iterable[pa.Table], file: IO[bytes]) -> None:
    """Write the `batches` of a table as UTF-8. The braces of an itemset prevent formulas."""
    for index, table in enumerate(batches):
        needs_quotes = not all(map(str.isidentifier, table.column_names))
        if index == 0 and not needs_quotes:  # Arrow always quotes the header.
            file.write(",".join(table.column_names).encode() + b"\n")
        options = pyarrow.csv.WriteOptions(include_header=index == 0 and needs_quotes)
        pyarrow.csv.write_csv(table, file, options)


def write_xlsx(sheets: Mapping[str, Iterable[pa.Table]], path: Path) -> None:
    """Write `sheets`, the batches of a table by title, with frozen headers and filters."""
    tables = {title: pa.concat_tables(batches) for title, batches in sheets.items()}
    for table in tables.values():
        _check_cell_lengths(table)
    workbook = import_optional("openpyxl", "xlsx").Workbook(write_only=True)
    for title, table in tables.items():
        _write_sheet(workbook.create_sheet(title), table)
    workbook.save(path)


def _check_cell_lengths(table: pa.Table) -> None:
    for name, column in zip(table.column_names, table.columns, strict=True):
        length = (pc.max(pc.utf8_length(column)).as_py() or 0) if _is_text(column) else 0
        if length > _MAX_CELL_LENGTH:
            raise InputError(
                f"Column {name!r} has a value of {length:,} characters, and a cell of a sheet "
                f"holds at most {_MAX_CELL_LENGTH:,}. Save as .csv or .parquet.",
                code="itemset_too_long",
                column=name,
                value=length,
                limit=_MAX_CELL_LENGTH,
            )


def _write_sheet(sheet: Any, table: pa.Table) -> None:
    """Append `table` to a write-only `sheet`. One styled cell per column is reused for all rows."""
    header, cells = ([WriteOnlyCell(sheet) for _ in table.columns] for _ in range(2))
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        cells[index].number_format, width = _choose_format(name, column)
        cells[index].alignment = Alignment(vertical="top", wrap_text=_is_text(column))
        header_width = len(name) + 2  # The filter button takes two characters.
        sheet.column_dimensions[get_column_letter(index + 1)].width = max(width, header_width) + 2
        _set_cell_value(header[index], name).font = Font(bold=True)
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(table.num_columns)}{table.num_rows + 1}"
    sheet.append(header)
    for batch in table.to_batches(2**14):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            sheet.append(list(map(_set_cell_value, cells, row, strict=True)))


def _is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_large_string(column.type))


def _choose_format(name: str, column: pa.ChunkedArray) -> tuple[str, int]:
    """Return the number format of `column`, and its width in characters."""
    if _is_text(column):
        sample = column.take(pc.top_k_unstable(pc.binary_length(column), _WIDTH_SAMPLE_SIZE))
        width = max(map(get_display_width, sample.to_pylist()), default=0)
        return "@", min(width, _MAX_COLUMN_WIDTH)
    magnitudes = np.abs(column.to_numpy().astype(float))
    magnitudes = magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)]
    maximum, minimum = magnitudes.max(initial=0), magnitudes.min(initial=1)
    is_p_value = name.endswith(("_p", "_q")) or name in ("p_value", "q_value")
    if (is_p_value and name != "log_fisher_p") or maximum >= 1e15:
        return "0.00E+00", 9
    if pa.types.is_integer(column.type):
        return "#,##0", len(f"{maximum:,.0f}") + 1
    # Show two significant digits of the minimum, with 3 to 8 decimals.
    decimals = min(max(1 - math.floor(math.log10(minimum)), 3), 8)
    decimals = 2 if name.endswith(("value", "expected_count")) else decimals
    if name.endswith(("support", "confidence", "top_customer_share")) and maximum <= 1:
        return f"0.{'0' * (decimals - 2)}%", decimals + 3
    return f"#,##0.{'0' * decimals}", len(f"{maximum:,.{decimals}f}") + 1


def _set_cell_value(cell: Any, value: object) -> Any:
    """Store `value` in `cell` and return the cell. NaN becomes empty, and infinity text."""
    if isinstance(value, float) and not math.isfinite(value):
        value = None if math.isnan(value) else str(value)
    cell.value = value
    if isinstance(value, str):
        # Excel decodes `_x0041_` as `A` within a run of text, and not all readers undo the escape.
        if len(runs := _EXCEL_ESCAPE.split(value)) > 1:
            cell.value = CellRichText(runs)
        cell.data_type = "s"  # Never a formula.
    return cell
