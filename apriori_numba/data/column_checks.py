"""Detectors of columns and cells that are not what a layout takes them for.

They look at a profile or at distinct values, and only report. `validation` raises the errors.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..typing import Array
from .profile import ColumnProfile, Profile, Row, drop_empty
from .row_checks import TOTAL_LABEL
from .table import Column
from .text import FLAG_WORDS, NON_NUMBERS, NULL_WORDS, NUMBER_OR_DATE, NUMERAL, get_shape

KEYS, SIZES = "the baskets' keys", "the baskets' sizes"
NUMBERS, DETAILS = "numbers or dates", "attributes of the baskets"
ITEM_COLUMN_NAME = re.compile(
    r"(item|product|article)(s|\(s\)|sets?|[ _]?list)?[ _.#-]*\d*", re.IGNORECASE
)
KEY_COLUMN_NAME = re.compile(
    r"(t?id|key|index|row|nr?|no|number|#|unnamed: ?0|transaction|trans|txn|order|basket|invoice"
    r"|receipt|customer|member|user|session)([ _.-]?(id|nr|no|num|number|#))?\.?"
    r"|.*[ _]id|(?-i:.*[a-z]I[dD])",
    re.IGNORECASE,
)
_SERIAL = re.compile(r"[^\d=<>]*\d+")
_CODE = re.compile(r"[^=<>]*\d[^=<>]*")
"""Text with a digit. Items such as `age=31` come from records, and are not codes."""
_KEY_AND_ITEM = re.compile(r"([^\d\s=<>]*\d+)(:| )\s*(\S.*)")
_DATABASE_NULLS = ("NULL", "\\N", "#N/A")
"""Unlike `NA` or `NONE`, these are not plausible product names."""
_DATE_FORMATS = (
    r"^\d{4}-\d\d?-\d",
    r"^\d{4}/\d\d?/\d",
    r"^\d\d?/\d\d?/\d\d",
    r"^\d\d?\.\d\d?\.\d\d",
    r"^\d\d?[ -][A-Za-z]{3,9}[ -]\d\d",
)
_MIN_EVIDENCE_ROWS = 20
"""The number of rows from which a regularity is not taken for a coincidence."""
_MAX_FALSE_ALARM_RATE = 1e-7


def detect_non_item_columns(profile: Profile, item_sep: str | None) -> dict[Hashable, str]:
    """Return, by name, what those columns of a table of baskets hold that are not items.

    Beside columns that evidently hold the items, by their names or by `item_sep`, no other does.
    """
    names, rows = profile.names, profile.rows
    found = {names[index]: content for index, content in detect_non_item_positions(rows).items()}
    evident = {name for name in names if ITEM_COLUMN_NAME.fullmatch(str(name))}
    others: list[Hashable] = [name for name in names if isinstance(name, str)]
    if item_sep and len(set(map(len, rows))) == 1:
        evident |= {c.name for c in profile.columns if any(item_sep in cell for cell in c.cells)}
        others = [column.name for column in profile.columns if any(column.cells)]
    return found | {name: DETAILS for name in others if evident and name not in {*evident, *found}}


def detect_non_item_positions(rows: Sequence[Row]) -> dict[int, str]:
    """Return, by position, what those columns of `rows` of items hold that are not items.

    >>> detect_non_item_positions([["T1", "tea", "jam"], ["T2", "tea"]])
    {0: "the baskets' keys"}
    """
    rows = [[cell.removesuffix(".0") for cell in row] for row in rows[:50] if any(row)]
    all_counts = Counter(cell for row in rows for cell in row if cell)
    if len(rows) < 2 or all_counts.total() == len(rows):
        return {}
    full = [index for index in range(min(map(len, rows))) if all(row[index] for row in rows)]
    found = {index: _classify_column(rows, index, all_counts) for index in full[:4] + full[-2:]}
    return {index: content for index, content in found.items() if content}


def _classify_column(rows: Sequence[Row], index: int, all_counts: Counter[str]) -> str | None:
    """Name the content of the column at `index` if it differs from that of the others."""
    cells = [row[index] for row in rows]
    own_counts = Counter(cells)
    other_counts, is_unique = all_counts - own_counts, len(own_counts) == len(rows)
    is_numeric_among_words = all(map(NUMBER_OR_DATE.fullmatch, own_counts)) and (
        2 * sum(not all(map(NUMBER_OR_DATE.fullmatch, drop_empty(row))) for row in rows) > len(rows)
    )
    is_size = all(row[index] == str(len(drop_empty(row[index + 1 :]))) for row in rows)
    if is_size and (is_numeric_among_words or (len(rows) >= 5 and len(own_counts) > 1)):
        return SIZES
    if _is_row_counter(rows, index):
        return KEYS
    if own_counts.keys() & other_counts.keys():
        return None
    is_integer = all(map(str.isdigit, own_counts))
    is_constant_item = is_integer and len(own_counts) == 1 and len(rows) < _MIN_EVIDENCE_ROWS
    if is_numeric_among_words and not is_constant_item:
        return KEYS if is_integer and is_unique else NUMBERS
    # The probability that a cell of another column occurs only once.
    singleton_rate = sum(count == 1 for count in other_counts.values()) / other_counts.total()
    is_improbably_unique = (
        is_unique
        and len(rows) >= _MIN_EVIDENCE_ROWS
        and singleton_rate ** len(rows) < _MAX_FALSE_ALARM_RATE
    )
    return KEYS if is_improbably_unique or _has_own_shape(cells, other_counts) else None


def _is_row_counter(rows: Sequence[Row], index: int) -> bool:
    """Return whether a column counts up for longer than chance would, and the last items do not."""
    if _get_increments([row[index] for row in rows]) != {1}:
        return False
    last_cells = [x for row in rows for x in drop_empty(row[:index] + row[index + 1 :])[-1:]]
    min_rows = 5 if len(last_cells) == len(rows) else 10
    return len(rows) >= min_rows and _get_increments(last_cells) != {1}


def _has_own_shape(cells: Row, other_cells: Mapping[str, int]) -> bool:
    """Return whether `cells` are codes of a shape that none of `other_cells` has."""
    if not all(map(_CODE.fullmatch, cells)):
        return False
    own_shapes, other_shapes = (set(map(get_shape, some)) for some in (cells, other_cells))
    is_varied = len(set(cells)) > 3
    if len(own_shapes) == 1:
        return not own_shapes & other_shapes and (is_varied or _get_increments(cells) == {1})
    is_hash = len(set(map(len, cells))) == 1
    return is_hash and is_varied and "9" not in "".join(other_shapes)


def _get_increments(codes: Sequence[str]) -> set[int]:
    """Return the differences between consecutive serial numbers, or nothing for other text.

    >>> _get_increments(["T100", "T200", "T300"]), _get_increments(["tea", "jam"])
    ({100}, set())
    """
    if not all(map(_SERIAL.fullmatch, codes)) or len(set(map(get_shape, codes))) > 1:
        return set()
    return {b - a for a, b in pairwise(int(re.sub(r"\D", "", code)[-18:]) for code in codes)}


def detect_non_quantity_columns(names: Sequence[Hashable], cells: Array) -> dict[Hashable, str]:
    """Return what those columns of a one-hot matrix hold that are no item's quantity.

    `cells` are the first rows as floats, with NaN for a missing cell.
    """
    found, row_count, quantities = {}, len(cells), np.nan_to_num(cells)
    is_flag = (quantities <= 1).all(axis=0)
    row_sums, max_size = quantities.sum(axis=1), (quantities > 0).sum(axis=1).max(initial=0)
    is_only_non_flag = np.count_nonzero(~is_flag) == 1
    for index in np.flatnonzero(~is_flag).tolist() if min(cells.shape) > 1 else ():
        column, name = quantities[:, index], str(names[index])
        is_row_sum = row_count > 2 and max_size > 2 and (2 * column == row_sums).all()
        if (
            (KEY_COLUMN_NAME.fullmatch(name) and column[1:].all())
            or (is_only_non_flag and len(set(column)) == row_count >= 5)
            or (row_count >= 10 and (np.diff(column) > 0).all())
        ):
            found[names[index]] = KEYS
        elif is_row_sum and (is_only_non_flag or row_count > 5 or is_total_name(name)):
            found[names[index]] = SIZES
        elif _is_out_of_scale(cells[:, index], quantities):
            found[names[index]] = NUMBERS
    return found


def is_text_key(cells: Sequence[str]) -> bool:
    """Return whether the first `cells` of a one-hot column are distinct texts, not quantities."""
    is_text = (cell.casefold() not in FLAG_WORDS and not re.match(NUMERAL, cell) for cell in cells)
    return len(set(cells) - {""}) == len(cells) > 1 and all(is_text)


def is_total_name(name: object) -> bool:
    """Return whether a row or column label marks a total, as pandas' margin `All` does."""
    return str(name).casefold() == "all" or bool(TOTAL_LABEL.fullmatch(str(name)))


def _is_out_of_scale(column: Array, quantities: Array) -> bool:
    """Return whether the other columns make it improbable that `column` is always so large."""
    values = column[~np.isnan(column)]
    if 2 * len(values) <= len(column) or (minimum := values.min()) <= 1:
        return False
    large_count = np.count_nonzero(quantities >= minimum) - len(values)
    large_rate = (large_count + 1) / (quantities.size - len(column) + 2)
    return bool(large_rate ** len(values) < 1e-4 or (minimum >= 10 and not large_count))


def is_identifier_column(profile: ColumnProfile, column: Column) -> bool:
    """Return whether a `column` of records only numbers its rows, as 1, 2, 3 or S1, S2, S3 do."""
    values = profile.values
    if len(values) < max(len(profile.cells), 4) or not (increments := _get_increments(values)):
        return False
    if all(re.fullmatch(r"-?(0|[1-9]\d*)", value) for value in values):  # It may be a measurement.
        return bool(KEY_COLUMN_NAME.fullmatch(str(profile.name))) and increments == {1}
    return increments == {1} or len(column.compact().values) == len(column) >= 10


def detect_words_among_numbers(values: pa.Array) -> list[str]:
    """Return the few words among the distinct `values` that keep a column from being numeric.

    A short scale of single digits with a word, such as 0, 1, 2, "more", is categorical.
    """
    is_number = pc.match_substring_regex(values, NUMERAL)
    if is_number.false_count > 3:
        return []
    numbers, words = values.filter(is_number), values.filter(pc.invert(is_number)).to_pylist()
    words.sort(key=lambda word: word.casefold() in NON_NUMBERS)
    has_multi_digit = pc.greater(pc.binary_length(numbers), 1).true_count > 0
    return words if len(numbers) >= len(words) * (4 if has_multi_digit else 8) else []


def detect_null_markers(values: pa.Array, count_rows: Callable[[str], int]) -> list[str]:
    """Return the words for a missing value among the distinct keys or items of a long file."""
    is_null = pc.is_in(pc.utf8_lower(values), pa.array([*NULL_WORDS, "?"], values.type))
    if not is_null.true_count or not is_null.false_count:
        return []
    shapes = set(map(get_shape, values.filter(pc.invert(is_null))[:1000].to_pylist()))
    is_among_codes = len(shapes) == 1 and "9" in shapes.pop()
    return [
        word  # Any two of the three signs suffice.
        for word in values.filter(is_null).to_pylist()
        if is_among_codes + (word in _DATABASE_NULLS) + (count_rows(word) > 1) >= 2
    ]


def detect_mixed_date_formats(values: pa.Array) -> list[str]:
    """Return an example of each date format among the distinct `values`, if there are several."""
    if not any(pc.match_substring_regex(values[:1], date).true_count for date in _DATE_FORMATS):
        return []
    matches = (values.filter(pc.match_substring_regex(values, date)) for date in _DATE_FORMATS)
    examples = [dates[0].as_py() for dates in matches if len(dates)]
    return examples if len(examples) > 1 else []


def detect_padding(rows: Sequence[Row]) -> list[str]:
    """Return the words for a missing value that pad `rows`. An item would not end a row twice.

    >>> detect_padding([["tea", "NA", "NA"]]), detect_padding([["tea", "NA"], ["NA"]])
    (['NA'], [])
    """
    doubled = {row[-1] for row in map(drop_empty, rows) if len(row) > 1 and row[-1] == row[-2]}
    return sorted(cell for cell in doubled if cell.casefold() in NULL_WORDS or cell == "?")


def is_matrix(rows: Sequence[Row]) -> bool:
    """Return whether `rows` are flags or quantities, which as baskets would repeat an item.

    >>> is_matrix([["1", "0", "1"], ["0", "1", "1"]]), is_matrix([["0", "1"], ["1", "0"]])
    (True, False)
    """
    if len(set(map(len, rows))) != 1 or not all(cell.isdigit() for row in rows for cell in row):
        return False
    if {cell for row in rows for cell in row} <= {"0", "1"}:
        return any(len(set(row)) < len(row) for row in rows)
    return 2 * sum(row.count("0") > 1 for row in rows) > len(rows)


def has_split_lists(rows: Sequence[Row]) -> bool:
    """Return whether many `rows` open a bracket in one cell and close it in another."""
    split_count = sum(
        any(cell[0] in "[{" and cell[-1] not in "]})" for cell in row) and row[-1][-1] in "]}"
        for row in map(drop_empty, rows)
    )
    return 3 * split_count > len(rows)


def detect_key_prefix(rows: Sequence[Row]) -> str | None:
    """Return the colon or the space that joins a key to the first item of each row, if any.

    >>> detect_key_prefix([["1: tea", "jam"], ["2: jam"]]), detect_key_prefix([["1 kg"], ["2 kg"]])
    (':', None)
    """
    matches = [match for row in rows if row and (match := _KEY_AND_ITEM.fullmatch(row[0]))]
    increments = _get_increments([match[1] for match in matches])
    if len(matches) < len(rows) or len(increments) != 1 or min(increments) <= 0:
        return None
    later_cells = {cell for row in rows for cell in row[1:]}
    return matches[0][2] if later_cells & {match[3] for match in matches} else None


def detect_item_separator(items: pa.Array, *, is_one_per_basket: bool) -> str | None:
    """Return the separator, if the distinct `items` are really whole baskets or parts of them."""
    cells = items[:: len(items) // (1000 if is_one_per_basket else 100) + 1].to_pylist()
    for separator in ",;|\t " if is_one_per_basket else ",;|":
        split_count = sum(separator in cell for cell in cells)
        if (3 if is_one_per_basket else 2) * split_count <= len(cells):
            continue
        parts = Counter(part.strip() for cell in cells for part in set(cell.split(separator)))
        # Names of several words share some words, so spaces must leave fewer parts than cells.
        is_strict = separator == " " or not is_one_per_basket
        if len(parts) > (len(cells) if is_strict else parts.total() - 1):
            continue
        movable_share = _compute_movable_share(cells, separator)
        qualifier = {",": ", ", " ": " "}.get(separator, "\0")  # As in "Milk, whole".
        may_be_names = all(cell.count(separator) <= (qualifier in cell) for cell in cells)
        if movable_share >= 1 / 3 or (is_one_per_basket and (movable_share or not may_be_names)):
            return separator
    return None


def _compute_movable_share(cells: Sequence[str], separator: str) -> float:
    """Compute the share of the parts of `cells` that occur at several positions, or also alone."""
    positions = defaultdict(set)
    for cell in cells:
        for position, part in enumerate(cell.split(separator)):
            positions[part.strip()].add(position if separator in cell else None)
    return sum(len(own) > 1 for own in positions.values()) / len(positions)
