"""Inference from the first rows of a grid: where its titles end, and which row is its header."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ..data.column_checks import ITEM_COLUMN_NAME, KEY_COLUMN_NAME, detect_non_item_positions
from ..data.profile import Row, drop_empty
from ..data.text import BOOLEANS, FLAG_WORDS, NUMBER_OR_DATE, are_lists, get_shape
from .options import fold_name

_GENERIC_NAME = re.compile(
    r"(item|product|article|basket|transaction|order|col|column|var|unnamed:|list|count)"
    r"(s|\(s\)|set|sets|[ _]?list)?[ _.#-]*\d*|",
    re.IGNORECASE,
)
_TITLE = re.compile(r"#\s.*|sep=.?|.*:\s.*|\S+(\s+\S+){2,}")


def find_row_with_names(rows: Sequence[Row], names: Sequence[str]) -> int | None:
    """Return the index of the first of `rows` that contains all `names`."""
    expected = set(map(fold_name, names))
    return next((i for i, row in enumerate(rows) if expected <= set(map(fold_name, row))), None)


def find_header(head: Sequence[Row], names: Sequence[str] = ()) -> int:
    """Return the index of the row with these `names`, or else of the first full row."""
    if names and (index := find_row_with_names(head, names)) is not None:
        return index
    width = max(len(drop_empty(row)) for row in head)
    # The column of row labels that pandas and R write has no name.
    counts = [len(drop_empty(row)) + (len(row) > 2 and not row[0]) for row in head]
    index = next(index for index, count in enumerate(counts) if count >= width)
    # A header may leave columns unnamed, and is then the first of the rows that are nearly full.
    while index and counts[index - 1] > max(width // 2, 2):
        index -= 1
    # R's write.table has no cell at all above its row labels.
    return index - (index > 0 and 1 < counts[index - 1] == len(head[index - 1]) == width - 1)


def find_first_record(head: Sequence[Row]) -> int:
    """Return the index of the first row of a table that has no header."""
    width = Counter(len(row) for row in head if row).most_common(1)[0][0]
    is_record = (len(row) >= width and not (width > 1 and _is_title(row)) for row in head)
    return next((index for index, found in enumerate(is_record) if found), 0)


def may_be_data(row: Row, body: Sequence[Row], layout: str) -> bool:
    """Return whether a table's first `row` could as well be data as a header."""
    if layout == "onehot":  # Its items may be numbers.
        return set(map(fold_name, row)) <= BOOLEANS.keys()
    body = [other for other in body if other]
    columns = [drop_empty([r[i] for r in body if i < len(r)]) for i in range(len(row))]
    pairs = [(cell, column) for cell, column in zip(row, columns, strict=True) if cell]
    if any(re.fullmatch(r"-?[\d.,]*\d", cell) or cell in column for cell, column in pairs):
        return True
    shapes = [(get_shape(cell), set(map(get_shape, column[:50]))) for cell, column in pairs]
    if any("9" in shape and below == {shape} for shape, below in shapes):
        return True
    # In a long table, a lost first row changes a basket, so a header needs positive evidence.
    is_named = any(KEY_COLUMN_NAME.fullmatch(x) or _GENERIC_NAME.fullmatch(x) for x, _ in pairs)
    is_above_codes = any("9" not in own and all("9" in x for x in below) for own, below in shapes)
    return layout == "long" and not (is_named or is_above_codes)


def skip_titles(head: Sequence[Row]) -> int:
    """Return the index of the first row that is neither blank nor a title."""
    return next((index for index, row in enumerate(head) if row and not _is_title(row)), 0)


def find_first_basket(head: Sequence[Row]) -> tuple[int, bool]:
    """Return the index of the first basket, and whether the row above it is a header.

    Above it may be titles that a blank row sets off, and a header such as `Item 1, Item 2`.
    """
    counts, start = _count_cells(head), 0
    gap_count = sum(bool(row and not below) for row, below in pairwise(head))
    are_gaps_rare = gap_count <= 2 + len(head) // 50  # Where they are common, they mean nothing.
    for index, row in enumerate(head):
        # A header of several cells recurs where files were concatenated.
        copy_count = head.count(row) if len(row) > 1 and not any(map(str.isdigit, row)) else 1
        if not _is_isolated(row, counts, copy_count) and not _is_range(row, 1):
            break
        if row and _is_basket_header(row, [other for other in head[index + 1 :] if other != row]):
            return index + 1, True
        is_phrase = len(drop_empty(row)) == 1 and " " in row[0] and len(head) > 20
        if row and not (_is_title(row) or is_phrase):
            break
        if row[0].startswith(("# ", "sep=")) if row else are_gaps_rare or start == index:
            start = index + 1
    return start, False


def is_suspicious_first_basket(head: Sequence[Row], isolated_count: int, row_count: int) -> bool:
    """Return whether a first basket that shares no item with the others may be a title.

    `isolated_count` of all `row_count` baskets share no item with any other.
    """
    is_set_off = len(drop_empty(head[0])) == 1 and head[1:2] == [[]] and all(head[2:-1])
    is_like_header = all(map(_GENERIC_NAME.fullmatch, head[0]))
    min_rows = 2 if is_set_off or is_like_header or _is_title(head[0]) else 20
    return isolated_count <= 1 + row_count // 100 and row_count > min_rows


def is_ragged(head: Sequence[Row]) -> bool:
    """Return whether the rows differ in length as baskets do, not as a table with stray lines."""
    top = find_header(head)
    header, body = head[top], [row for row in head[top + 1 :] if row]
    rows = [row for row in head[find_first_basket(head)[0] :] if row]
    counts = _count_cells(rows)
    if len({len(row) for row in rows if not (_is_title(row) and _is_isolated(row, counts))}) <= 1:
        return False
    words = {cell.casefold() for row in body for cell in row if cell}
    has_repeats = any(len(set(cells)) < len(cells) for cells in map(drop_empty, body))
    is_flags = words <= FLAG_WORDS.keys() and not set(map(fold_name, header)) <= FLAG_WORDS.keys()
    if len(body) > 1 and is_flags and has_repeats:
        return False
    same_width_count = sum(len(row) == len(header) for row in body)
    return not (_is_isolated(header, counts) and same_width_count > max(2, len(body) / 2))


def _is_title(row: Row) -> bool:
    return len(drop_empty(row)) == 1 and bool(_TITLE.fullmatch(row[0]))


def _count_cells(rows: Sequence[Row]) -> Counter[str]:
    """Count the rows that contain each text."""
    return Counter(cell for row in rows for cell in set(row))


def _is_isolated(row: Row, counts: Counter[str], copy_count: int = 1) -> bool:
    """Return whether the cells of `row` occur only in it, and in its copies."""
    return all(counts[cell] == copy_count for cell in row if cell)


def _is_range(row: Row, offset: int) -> bool:
    """Return whether `row` is pandas' default names 0, 1, 2, ... after `offset` empty cells."""
    return len(row) > 1 and row == [""] * offset + [*map(str, range(len(row) - offset))]


def _has_default_names(row: Row, body: Sequence[Row]) -> bool:
    """Return whether `row` is pandas' 0, 1, 2 or R's V1, V2, V3, above cells that are unlike it."""
    cells, names = {cell for other in body for cell in other}, drop_empty(row)
    is_full_width = len(row) > 1 and {len(other) for other in body if other} == {len(row)}
    if _is_range(row, 0):
        return len(body) >= 20 or (is_full_width and not any(map(NUMBER_OR_DATE.fullmatch, cells)))
    return is_full_width and any(
        names == [f"{letter}{number + 1}" for number in range(len(names))]
        and not any(re.fullmatch(rf"{letter}\d+", cell) for cell in cells)
        for letter in "VX"
    )


def _is_basket_header(row: Row, body: Sequence[Row]) -> bool:
    """Return whether a `row` that shares no cell with the `body` below it is its header."""
    if _is_range(row, 1) or _has_default_names(row, body):
        return True
    are_names = all(_GENERIC_NAME.fullmatch(x) or KEY_COLUMN_NAME.fullmatch(x) for x in row)
    if are_names or any(map(ITEM_COLUMN_NAME.fullmatch, row)):
        if not re.search(r"\d", "".join(row)):
            return True
        # The items themselves may be called item1, item2, ... Keys may be order1, order2, ...
        cells = (cell for other in body for cell in other[len(other) > 1 :] if cell)
        numbers = [int(number) for number in re.findall(r"\d{1,9}", " ".join(row))]
        is_series = len(numbers) > 1 and numbers == sorted(numbers)
        is_full_width = all(len(drop_empty(other)) <= len(drop_empty(row)) for other in body)
        if is_series and is_full_width and not any(map(_GENERIC_NAME.fullmatch, cells)):
            return True
    if (index := find_list_column(body)) is not None:
        return index < len(row) and not (set(row[index]) & set("[{") or are_lists([row[index]]))
    positions = detect_non_item_positions(body) if len(drop_empty(row)) > 1 else ()
    return any(index < len(row) and not re.search(r"\d", row[index]) for index in positions)


def find_list_column(rows: Sequence[Row]) -> int | None:
    """Return the position of a column whose cells are lists written as text."""
    width = min(max(map(len, rows), default=0), 100)
    columns = ([row[index] for row in rows[:50] if index < len(row)] for index in range(width))
    return next((index for index, cells in enumerate(columns) if are_lists(cells)), None)
