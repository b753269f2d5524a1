"""Detectors of rows that are not data: units under a header, and totals and notes at the end."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..typing import Array
from .conversion import to_quantities
from .profile import Row, choose_profile_size, drop_empty, format_rows
from .schema import Schema
from .table import Column, Table, format_value
from .text import NON_NUMBERS, NUMBER_OR_DATE, UNCOMPUTED_FORMULA, parse_numbers

_TOTAL_WORD = r"((grand|sub)[ -]?)?(totals?|totale|totaal|summe|gesamt(summe|ergebnis)?):?"
PLAIN_TOTAL = re.compile(f"{_TOTAL_WORD}|sum:?", re.IGNORECASE)
TOTAL_LABEL = re.compile(rf"(.*\s)?{_TOTAL_WORD}|sum:?", re.IGNORECASE)
"""Also matches a spreadsheet's subtotal, such as `North Total`, and so `Colgate Total`."""
FOOTER = re.compile(
    r"\(\d+ (rows?|row\(s\))( affected)?\)|\d+ rows? selected\.|Completion time: .*"
)
"""What database clients print below a result."""
_PHRASE = re.compile(r"[^\W\d]{2}\s+[^\W\d]{2,}\s")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]|--+")
_UNIT = re.compile(
    rf"{_BRACKETED.pattern}|[-%$€£]|°[CF]|[mck]?[gml]|lbs?|oz|m?s|min|h"
    r"|(?i:pcs|pieces|units?|each|days|years|eur|usd|gbp)\.?"
)
_MAX_FOOTER_ROWS = 3
_MIN_ROWS_FOR_CERTAIN_SUMS = 10
"""Below this many rows, an unlabelled last row may equal their sum by coincidence."""


class NonDataRow(NamedTuple):
    """A row that is unlike the others."""

    position: int
    cause: str
    is_certain: bool
    """Whether it cannot be data, so that a file is read without it. Otherwise it is ambiguous."""


def detect_non_data_rows(table: Table, schema: Schema) -> list[NonDataRow]:
    """Find the rows of units, totals and notes in a table that is long, one-hot or of records."""
    is_long = schema.layout == "long"
    if is_long:
        quantity = [] if schema.quantity is None else [schema.quantity]
        table = table.select(list(dict.fromkeys([*schema.keys, schema.item, *quantity])))
    elif table.index.inferred_type == "string":
        table = replace(table, columns=[Column(None, table.index.to_series()), *table.columns])
    key_count = len(schema.keys) if is_long else 0
    if not any(c.values.dtype.kind in "OU" for c in table.columns[: key_count or None]):
        return []

    size = min(choose_profile_size(len(table.columns)), 50)
    head, tail = format_rows(table, slice(size)), format_rows(table, slice(-size, None))
    found = list(_detect_footer_rows(table, tail, key_count))
    head = head[: len(table) - len(found)]
    if len(head) > 1 and (is_certain := _classify_first_row(head, key_count)) is not None:
        found.insert(0, NonDataRow(0, "units", is_certain))
    positions = {row.position for row in found}
    subtotals = detect_subtotals(table, schema) if is_long else []
    return found + [row for row in subtotals if row.position not in positions]


def _classify_first_row(rows: Sequence[Row], key_count: int) -> bool | None:
    """Return True for a row of units, False if it may be one, and None for data.

    >>> [_classify_first_row([[word, ""], ["1", "a"], ["2", "b"]], 0) for word in ("kg", "studio")]
    [True, None]
    """
    row = rows[0]
    if len(row) > 1 and set(drop_empty(row)) == {"-"} and not any("-" in r for r in rows[1:]):
        return True
    if not (mismatch_count := _count_mismatches(row, rows[1:])):
        return None
    units = [cell for cell in row if cell and _UNIT.fullmatch(cell)]
    below = drop_empty([other[row.index(unit)] for unit in units for other in rows[1:]])
    is_over_text = not all(map(_is_code, below))
    if len(units) == mismatch_count == 1 and is_over_text and not key_count:
        return None  # A single text in brackets, such as "(none)", is an ordinary value.
    if units == drop_empty(row) or not all(row[:key_count]):
        # A single unknown word in brackets, such as "[red]", may be a value too.
        return bool(key_count or len(units) > 1 or _UNIT.fullmatch(units[0].strip("()[]") or "-"))
    if any(map(NUMBER_OR_DATE.fullmatch, row)) or (key_count and _is_code(row[0])):
        return None
    return False if key_count or (len(rows) > 2 and (units or mismatch_count > 1)) else None


def _detect_footer_rows(table: Table, tail: Sequence[Row], key_count: int) -> Iterator[NonDataRow]:
    """Classify the last rows of `table`, given as `tail`, from the end up to the first of data."""
    for distance in range(1, min(_MAX_FOOTER_ROWS, len(tail) - 2) + 1):
        position, row, above = len(table) - distance, tail[-distance], tail[:-distance]
        if not (cells := drop_empty(row)) or any(cells[0] in other for other in above):
            return
        # The first row may hold units, and those just above may be totals or notes too.
        body = [other for other in above[1:] if len(drop_empty(other)) > 1] or above[1:]
        body = [other for other in body if not TOTAL_LABEL.fullmatch(other[0])]
        is_mismatch = _count_mismatches(row, body) > 0
        if TOTAL_LABEL.fullmatch(cells[0]) and all(map(_is_amount, cells[1:])):
            if key_count:
                is_certain = _classify_long_total(row, key_count, is_mismatch=is_mismatch)
            else:
                is_certain = _classify_record_total(table, position, row, is_mismatch=is_mismatch)
            cause = "a total"
        else:
            is_certain, cause = _classify_note(row, body, key_count, is_mismatch), "a note"
        if is_certain is None:
            return
        yield NonDataRow(position, cause, is_certain)


def _classify_long_total(row: Row, key_count: int, *, is_mismatch: bool) -> bool | None:
    """Classify a long table's row that starts with a total's label, as `_classify_first_row`."""
    keys, item = drop_empty(row[:key_count]), row[key_count]
    is_plain = bool(PLAIN_TOTAL.fullmatch(drop_empty(row)[0]))
    if not keys or not item:
        return True if keys or is_plain else None
    return is_mismatch if is_plain else None


def _classify_record_total(
    table: Table, position: int, row: Row, *, is_mismatch: bool
) -> bool | None:
    """Classify a record that starts with a total's label, by the columns' actual sums."""
    label, *amounts = (index for index, cell in enumerate(row) if cell)
    is_sum, is_largest = False, not amounts
    for index in amounts:
        numbers = _parse_floats(table.columns[index].take(slice(position + 1)))
        if not np.isnan(total := numbers[-1]):
            above = np.nan_to_num(numbers[:-1])
            is_sum |= bool(np.isclose(total, above.sum(), rtol=1e-3)) and total > above.max()
            is_largest |= total >= above.max() or total == position
        is_largest |= row[index] == UNCOMPUTED_FORMULA
    if PLAIN_TOTAL.fullmatch(row[label]):
        return True if is_sum or is_mismatch else False if is_largest else None
    return False if is_sum else None


def _classify_note(row: Row, body: Sequence[Row], key_count: int, is_mismatch: bool) -> bool | None:
    """Classify a last row that has no total's label, as `_classify_first_row`."""
    cells = drop_empty(row)
    if len(cells) == 1 < len(row) and _is_phrase(cells[0]):
        is_only_phrase = bool(row[0]) and not any(" " in other[0] for other in body)
        if is_mismatch or is_only_phrase:
            return is_mismatch or _is_remark(cells[0])
    elif key_count and is_mismatch and row[0] and not _is_code(row[0]):
        item = row[key_count]
        is_itemless = not item or (
            NUMBER_OR_DATE.fullmatch(item) and not any(_is_code(other[key_count]) for other in body)
        )
        return False if is_itemless else None
    return None


def detect_subtotals(table: Table, schema: Schema) -> list[NonDataRow]:
    """Find the rows of a long `table` that have a total's label as their key, and no item."""
    if not len(itemless := np.flatnonzero(table.get_column(schema.item).is_missing())):
        return []
    key = table.get_column(schema.keys[0]).take(itemless).compact()
    is_total = [bool(TOTAL_LABEL.fullmatch(format_value(x))) for x in key.values.tolist()]
    positions = itemless[np.array([*is_total, False])[key.get_codes()]]
    return [NonDataRow(position, "a total", True) for position in positions.tolist()]


def detect_sum_row(table: Table, *, has_total_label: bool) -> list[NonDataRow]:
    """Find a last row that is the sum of all others, in a `table` of one-hot columns."""
    position, exceeds_max = len(table) - 1, False
    if position < (2 if has_total_label else 3) or len(table.columns) < 2:
        return []
    for column in table.columns:
        cells = to_quantities(table, column)
        total, above = np.nan_to_num(cells[-1]), cells[:-1]
        if np.nansum(above) != total:
            return []
        exceeds_max |= bool(np.nanmax(above, initial=0) < total)
    is_certain = has_total_label or position >= _MIN_ROWS_FOR_CERTAIN_SUMS
    return [NonDataRow(position, "a total", is_certain)] if exceeds_max else []


def _parse_floats(column: Column) -> Array:
    """Convert each cell of `column` to a float, or to NaN if it is no number."""
    column = column.compact()
    texts = list(map(format_value, column.values.tolist()))
    numbers = parse_numbers(pa.array(texts, pa.large_string()))
    floats = pd.to_numeric(texts if numbers is None else numbers.to_pylist(), errors="coerce")
    return np.append(floats.astype(float), np.nan)[column.get_codes()]


def _count_mismatches(row: Row, body: Sequence[Row]) -> int:
    """Count the cells of `row` that are unlike their column in `body`. 0 if any cell recurs.

    A bracketed text is unlike plain text, and a word or a phrase is unlike numbers and codes.
    """
    count = 0
    for index, cell in enumerate(row):
        column = [other[index] for other in body if other[index]] if cell else []
        if cell in column:
            return 0
        if not column or cell.casefold() in NON_NUMBERS or cell in ("?", UNCOMPUTED_FORMULA):
            continue
        if _BRACKETED.fullmatch(cell):
            count += not any(map(_BRACKETED.fullmatch, column))
        else:
            count += len(column) > 1 and not _is_code(cell) and all(map(_is_code, column))
    return count


def _is_amount(cell: str) -> bool:
    """Return whether `cell` is a number, perhaps with a separate unit. `7up` is not."""
    is_number = re.search(r"\d", cell) and not re.search(r"[^\W\d]\d|\d[^\W\d]", cell)
    return bool(is_number) or cell == UNCOMPUTED_FORMULA


def _is_phrase(cell: str) -> bool:
    return bool(_PHRASE.search(cell[:200])) or _is_remark(cell)


def _is_remark(cell: str) -> bool:
    return cell.startswith("# ") or ": " in cell[:200] or bool(FOOTER.fullmatch(cell))


def _is_code(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and not _is_phrase(cell)
