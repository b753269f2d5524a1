"""CSV, TSV, and words between spaces.

Arrow parses a block if it can. Python's parser takes the blocks that Arrow would misread or reject.
"""

import io
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..exceptions import InputError
from ..kernels.threads import get_thread_count
from ..typing import Array
from .grid import (
    NO_ROWS,
    ColumnBlock,
    Grid,
    RowBlock,
    has_text,
    normalize_head,
    to_columns,
)
from .header import find_row_with_names
from .source import TextStream, split_lines

NO_SEPARATOR = ""
"""Makes each line a single cell."""
_SEPARATORS = "\t;|,"
"""In order of preference: a file that uses an earlier one may have the later ones in its cells."""
_QUOTED_WORDS = re.compile(r'"[^"]*" +"')
"""The start of a line as R's write.table writes it."""
_SENTINEL = "\x1a\x04"
"""Follows each block. If it does not come out as a row, the block ends inside a quoted cell."""


def _load_csv_module() -> Any:
    """Load a private copy of the parser, to lift its cell size limit but not the host's."""
    spec: Any = find_spec("_csv")
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(2**31 - 1)
    return module


_csv = _load_csv_module()


def _make_reader(lines: Iterable[str], separator: str) -> Any:
    """Create a `csv.reader`. A space stands for any run of spaces and tabs."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    quoting = _csv.QUOTE_MINIMAL if separator else _csv.QUOTE_NONE
    return _csv.reader(lines, delimiter=separator or "\x1f", quoting=quoting, skipinitialspace=True)


def infer_separator(lines: Sequence[str], names: Sequence[str]) -> str:
    """Choose the separator that reveals the column `names`, or else splits the most `lines`."""
    if 2 * sum(bool(_QUOTED_WORDS.match(line)) for line in lines[:20]) > len(lines[:20]):
        return " "

    def score(separator: str) -> tuple[bool, int, int]:
        rows = [row for row in _make_reader(lines, separator) if row]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        has_names = bool(names) and find_row_with_names(rows, names) is not None
        if separator == " ":  # Items contain spaces, so only a header is evidence.
            return has_names and len(names) > 1, -1, 0
        if separator == "\t" and widths:  # Unlike a comma, a tab is hardly ever part of an item.
            return has_names, 3 * widths.total(), True
        return has_names, widths.total(), len(widths) == 1 if widths else separator == ","

    return max(_SEPARATORS + " " * bool(names), key=score)


class _OpenQuoteError(Exception):
    """A block ends inside a quoted cell."""


class CsvGrid(Grid):
    """The rows of a text file."""

    def __init__(self, text: TextStream, separator: str) -> None:
        self._text, self.separator, self.skipped = text, separator, text.skipped
        reader = _make_reader(text.lines, separator)
        # There are more lines than rows where a quoted cell contains a line break.
        rows = [(row, reader.line_num) for row in reader]
        self.head = normalize_head(row for row, _ in rows)
        self._first_lines = [0, *(line_count for _, line_count in rows)]

    def iter_rows(self, start: int) -> Iterator[RowBlock]:
        return self._parse_blocks(start, self._parse_rows)

    def iter_columns(self, start: int, width: int, indices: Sequence[int]) -> Iterator[ColumnBlock]:
        return self._parse_blocks(start, partial(self._parse_columns, width=width, indices=indices))

    def _parse_blocks[Block](self, start: int, parse: Callable[[bytes], Block]) -> Iterator[Block]:
        """Apply `parse` to several blocks at once. One that ends inside quotes is doubled."""
        blocks, worker_count = self._text.iter_blocks(self._first_lines[start]), get_thread_count()
        pending = deque[tuple[bytes, Future[Block]]]()
        with ThreadPoolExecutor(worker_count) as pool:
            while True:
                for block in islice(blocks, worker_count + 1 - len(pending)):
                    pending.append((block, pool.submit(parse, block)))
                if not pending:
                    return
                block, future = pending.popleft()
                if not isinstance(error := future.exception(), _OpenQuoteError):
                    yield future.result()
                    continue
                # The pending blocks were parsed from the middle of a cell, so they are redone.
                following = [*(each for each, _ in pending), self._text.read_block(len(block))]
                if not any(following):
                    raise InputError(
                        f'A quote (") opens the cell {error.args[0]!r:.60} and never closes. The '
                        "file may be truncated.",
                        code="open_quote",
                    )
                block = b"".join([block, *following])
                pending = deque([(block, pool.submit(parse, block))])

    def _parse_rows(self, block: bytes) -> RowBlock:
        if b'"' in block and self.separator:
            lines = chain(io.StringIO(block.decode(), newline=""), [_SENTINEL])
            rows = RowBlock.from_rows(_make_reader(lines, self.separator))
            if (last_row := rows.get_row(len(rows.offsets) - 2)) != [_SENTINEL]:
                raise _OpenQuoteError(last_row[-1].removesuffix(_SENTINEL)[:100])
            return RowBlock(rows.offsets[:-1], rows.cells[:-1])
        if self.separator == " ":
            cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(split_lines(block)))
        else:
            cells = pc.split_pattern(split_lines(block), self.separator or "\n")
        return RowBlock(cells.offsets.to_numpy().astype(np.int64), cells.flatten())

    def _parse_columns(self, block: bytes, width: int, indices: Sequence[int]) -> ColumnBlock:
        columns = self._parse_with_arrow(block, width, indices)
        all_columns, blank_rows = columns, _find_blank_rows(columns) if columns else NO_ROWS
        if len(blank_rows) and len(indices) < width:
            all_columns = self._parse_with_arrow(block, width, range(width))
            blank_rows = _find_blank_rows(all_columns) if all_columns else NO_ROWS
        if not (columns and all_columns):
            return to_columns(self._parse_rows(block), width, indices)
        separator = re.escape(self.separator.encode())
        line_end = b"\n" if b"\n" in block else b"\r"
        empty_cells = rb'%b[ "]*(?:%b[ "]*)+(?:[\r\n]|$)' % (line_end, separator)
        has_empty_cells = bool(len(blank_rows) and re.search(empty_cells, line_end + block))
        return ColumnBlock(columns, blank_rows, has_empty_cells)

    def _parse_with_arrow(
        self, block: bytes, width: int, indices: Sequence[int]
    ) -> list[pa.Array] | None:
        """Parse the columns at `indices`, or return None if Arrow cannot do so correctly."""
        if not self.separator.strip(" "):
            return None
        names = list(map(str, range(width)))
        ending = "\n" * (block[-1:] not in b"\r\n") + self.separator.join([_SENTINEL] * width)
        buffer = pa.allocate_buffer(len(block) + len(ending))
        with pa.FixedSizeBufferWriter(buffer) as writer:
            writer.write(block)
            writer.write(ending.encode())
        try:
            table = pyarrow.csv.read_csv(
                buffer,
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(buffer) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=[names[index] for index in indices],
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for column in table.columns
        ]
        if columns[0][-1].as_py() != _SENTINEL:
            return None
        # Arrow keeps the quotes of a cell that follows a space.
        if b'"' in block and any(map(_has_space_before_quote, columns)):
            return None
        return [column[:-1] for column in columns]


def _has_space_before_quote(column: pa.Array) -> bool:
    is_indented = pc.starts_with(column, " ")
    indented = column.filter(is_indented) if is_indented.true_count else column[:0]
    return bool(pc.match_substring_regex(indented, '^ +"').true_count)


def _find_blank_rows(columns: Sequence[pa.Array]) -> Array:
    """Return the positions of the rows in which every one of `columns` is blank."""
    # A blank cell sorts before every printable character.
    if not all(pc.less(column, "!").true_count for column in columns):
        return NO_ROWS
    rows = np.arange(len(columns[0]))
    for column in columns:
        rows = rows[~has_text(column.take(rows))]
    return rows
