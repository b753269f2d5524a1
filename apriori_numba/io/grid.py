"""`Grid`: rows of text cells, as CSV files and workbooks have them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import batched, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.profile import Row
from ..data.row_checks import FOOTER
from ..data.text import normalize_text
from ..kernels.ragged import Ragged
from ..typing import Array
from .source import HEAD_ROWS

_BLOCK_ROWS = 2**14
_HEAD_CELLS = 50_000
NO_ROWS = np.empty(0, np.int64)


class RowBlock(NamedTuple):
    """Consecutive rows of any lengths: row r is `cells[offsets[r]:offsets[r + 1]]`."""

    offsets: Array
    cells: pa.Array

    @classmethod
    def from_rows(cls, rows: Iterable[Row]) -> RowBlock:
        """Convert lists of strings."""
        offsets, cells = [0], list[str]()
        for row in rows:
            cells += row
            offsets.append(len(cells))
        return cls(np.array(offsets), pa.array(cells, pa.large_string()))

    def get_row(self, position: int) -> Row:
        """Return the cells of one row."""
        return self.cells[self.offsets[position] : self.offsets[position + 1]].to_pylist()

    def get_column(self, index: int) -> pa.Array:
        """Return each row's cell at `index`, or an empty string if the row is shorter."""
        is_short = np.diff(self.offsets) <= index
        cells = self.cells.take(pa.array(self.offsets[:-1] + index, mask=is_short))
        return cells.fill_null("") if is_short.any() else cells


class ColumnBlock(NamedTuple):
    """Some columns of consecutive rows, and the positions of the rows that are not records."""

    columns: Sequence[pa.Array]
    blank_rows: Array
    has_empty_cells: bool
    """Whether a blank row has separators, so that it may be a record of missing cells."""
    footer_rows: Array = NO_ROWS
    invalid_row: tuple[int, Row] | None = None
    """The first row of the wrong width."""


class Grid:
    """Rows that are in memory. `head` has the first of them normalized; a blank one is empty."""

    separator = ""
    null_texts: Collection[str] = ()
    """Cells that the format itself marks as having no value."""
    merged_cells: Mapping[int, int] = frozendict()
    """For each column with a cell that is merged over several rows, the index of its last row."""

    def __init__(self, rows: Sequence[Row], skipped: Sequence[str] = ()) -> None:
        self._rows, self.head = rows, normalize_head(rows)
        self.skipped = skipped
        """The text of each row that `skip_rows` removed."""

    def iter_rows(self, start: int) -> Iterator[RowBlock]:
        """Yield the rows from the index `start` on. A grid can be iterated only once."""
        return map(
            RowBlock.from_rows, batched(islice(self._rows, start, None), _BLOCK_ROWS, strict=False)
        )

    def iter_columns(self, start: int, width: int, indices: Sequence[int]) -> Iterator[ColumnBlock]:
        """Like `iter_rows`, but yield the columns at `indices` of rows that have `width` cells."""
        return (to_columns(block, width, indices) for block in self.iter_rows(start))


def normalize_head(rows: Iterable[Row]) -> list[Row]:
    """Normalize the first `rows`. A wide grid gives fewer, but at least twenty."""
    head, cell_count = list[Row](), 0
    for row in islice(rows, HEAD_ROWS):
        cells = list(map(str.strip if "".join(row).isascii() else normalize_text, row))
        head.append(cells if any(cells) else [])
        if (cell_count := cell_count + len(row)) > _HEAD_CELLS and len(head) > 20:
            break
    return head


def has_text(cells: pa.Array) -> Array:
    """Return a mask of the `cells` that are not just whitespace."""
    return np.asarray(pc.binary_length(pc.ascii_trim_whitespace(cells))) > 0


def to_columns(block: RowBlock, width: int, indices: Sequence[int]) -> ColumnBlock:
    """Extract the columns at `indices` from a `block` whose rows should have `width` cells."""
    rows = Ragged(block.offsets, has_text(block.cells))
    lengths, is_blank = rows.lengths, rows.sum_by_row(rows.values) == 0
    cell_positions = np.arange(len(rows.values)) - np.repeat(rows.offsets[:-1], lengths)
    is_too_long = rows.sum_by_row(rows.values & (cell_positions >= width)) > 0
    footer_rows, invalid_row = [], None
    for position in np.flatnonzero(~is_blank & (lengths < width) | is_too_long).tolist():
        if not FOOTER.fullmatch(" ".join(row := block.get_row(position)).strip()):
            invalid_row = position, row
            break
        footer_rows.append(position)
    return ColumnBlock(
        [block.get_column(index).cast(pa.string()) for index in indices],
        np.flatnonzero(is_blank),
        bool((is_blank & (lengths >= max(width, 2))).any()),
        np.array(footer_rows, np.int64),
        invalid_row,
    )
