"""The profile of a table's first rows, and the errors that print it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

from ..exceptions import InputError, Message, Suggestions
from ..views.text import escape_unprintable, truncate_middle
from .table import ReadContext, Table
from .text import FLAG_WORDS, NUMBER_OR_DATE, are_lists

type Row = list[str]

_MAX_SHOWN_COLUMNS = 20


class ColumnProfile(NamedTuple):
    """A column's name, and its first cells as text. A missing cell is an empty string."""

    name: Hashable
    cells: Sequence[str]
    dtype: str | None
    """None in a text file."""

    @property
    def values(self) -> list[str]:
        """The distinct values, in order of appearance."""
        return list(dict.fromkeys(filter(None, self.cells)))

    @property
    def missing_count(self) -> int:
        """The number of missing cells."""
        return self.cells.count("")

    @property
    def type_name(self) -> str:
        """The declared type, or else one inferred from the text."""
        values = self.values
        if self.dtype or not values:
            return self.dtype or "empty"
        if all(value.casefold() in FLAG_WORDS for value in values):
            return "boolean"
        if all(map(NUMBER_OR_DATE.fullmatch, values)):
            return "number or date"
        return "list" if are_lists(values) else "text"


@dataclass(frozen=True)
class Profile:
    """The first rows of a table as text. Rows of baskets may be shorter than `names`."""

    names: Sequence[Hashable]
    rows: Sequence[Row]
    context: ReadContext
    dtypes: Sequence[str | None] = ()

    @classmethod
    def from_table(cls, table: Table) -> Profile:
        """Profile the first rows of `table`."""
        head = slice(choose_profile_size(len(table.columns)))
        dtypes = [None if c.is_untyped else str(c.values.dtype) for c in table.columns]
        return cls(table.names, format_rows(table, head), table.context, dtypes)

    @cached_property
    def columns(self) -> list[ColumnProfile]:
        """The profile of each column."""
        cells = list(zip_longest(*self.rows, fillvalue=""))
        return [
            ColumnProfile(
                name,
                cells[index] if index < len(cells) else [""] * len(self.rows),
                self.dtypes[index] if self.dtypes else None,
            )
            for index, name in enumerate(self.names)
        ]

    def __str__(self) -> str:
        lines = [["column", "type", "distinct", "missing", "first values"]]
        for column in self.columns[:_MAX_SHOWN_COLUMNS]:
            values = column.values
            examples = ", ".join(truncate_middle(repr(value), 30) for value in values[:4])
            counts = str(len(values)), str(column.missing_count)
            lines.append([repr(column.name), column.type_name, *counts, examples])
        lines = [[truncate_middle(escape_unprintable(cell), 70) for cell in line] for line in lines]
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        body = [
            "  " + "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
        ]
        if (hidden_count := len(self.names) - _MAX_SHOWN_COLUMNS) > 0:
            body.append(f"  and {hidden_count:,} more columns")
        return "\n".join([f"Profile of the first {len(self.rows):,} rows:", *body])


def choose_profile_size(column_count: int) -> int:
    """Choose the number of rows to profile, which is smaller for a wide table."""
    return min(max(2_000 // max(column_count, 1), 20), 200)


def format_rows(table: Table, rows: slice) -> list[Row]:
    """Write some rows of `table` as text."""
    columns = [column.format_cells(rows) for column in table.columns]
    return list(map(list, zip(*columns, strict=True)))


def drop_empty(row: Sequence[str]) -> Row:
    """Return the cells of `row` that have text."""
    return [cell for cell in row if cell]


def make_input_error(
    source: Table | Profile,
    code: str,
    message: Message,
    *,
    column: Hashable = None,
    row: Hashable = None,
    value: object = None,
    file_options: Suggestions = frozendict(),
    frame_options: Suggestions = frozendict(),
) -> InputError:
    """Build an error with the profile of `source`, and the options that apply to its origin.

    `row` is a row label of `source`.
    """
    context = source.context
    if len(context.file_names) == 1:
        message = t"Cannot read {context.file_names[0]!r}. {message}"
    return InputError(
        message,
        code=code,
        column=column,
        row=None if row is None else context.get_row_number(row),
        value=value,
        profile=str(Profile.from_table(source) if isinstance(source, Table) else source),
        suggestions=file_options if context.is_file else frame_options,
    )


def make_cell_error(
    table: Table,
    code: str,
    column: Hashable,
    position: int,
    problem: Message,
    *,
    file_options: Suggestions = frozendict(),
    frame_options: Suggestions = frozendict(),
) -> InputError:
    """Build an error that names the cell of `column` at `position`, followed by the `problem`."""
    [value] = table.get_column(column).format_cells(slice(position, position + 1))
    return make_input_error(
        table,
        code,
        t"Column {column!r} has the value {value!r:.80} in {table.describe_row(position)}{problem}",
        column=column,
        row=table.get_label(position),
        value=value,
        file_options=file_options,
        frame_options=frame_options,
    )
