"""Conditions on the columns of a table, and the bit matrix of the rows that meet each.

A column is cut into disjoint *bins*: its categories, or the intervals between its edges. A
condition is a range of consecutive bins, so `age>=30` is the union of all bins from that edge on.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import memory
from ..checks import format_values
from ..data.conversion import infer_type
from ..data.database import remap
from ..data.records import check_column_names, choose_edges, is_numeric, sort_values
from ..data.schema import Schema
from ..data.table import Column, Table, format_value, make_column_error
from ..exceptions import Arguments, InputError
from ..kernels.arrays import compute_offsets
from ..kernels.packing import UNWEIGHTED, make_bit_matrix, pack_rows
from ..kernels.ragged import Ragged
from ..typing import Array, Bins

DEFAULT_BIN_COUNT = 10
MAX_CONDITIONS = 10_000
_BOOLEAN_SPELLINGS = frozendict({"1": "True", "0": "False", "True": "1", "False": "0"})


class Condition(NamedTuple):
    """`column` has the text `value`, or a number from `lower` on and below `upper`.

    >>> [Condition("sex", "Male").label, Condition("age", lower=30, upper=44.5).label]
    ['sex=Male', '30<=age<44.5']
    """

    column: str
    value: str | None = None
    lower: float | None = None
    upper: float | None = None

    @property
    def label(self) -> str:
        """The condition as text, spelled like the items of `Transactions.from_table`."""
        if self.value is not None:
            return f"{self.column}={self.value}"
        if self.upper is None:
            return f"{self.column}>={format_value(self.lower)}"
        prefix = "" if self.lower is None else f"{format_value(self.lower)}<="
        return f"{prefix}{self.column}<{format_value(self.upper)}"

    @property
    def length(self) -> int:
        """2 for an interval, whose bounds count as two conditions, and otherwise 1."""
        return 1 + (self.lower is not None and self.upper is not None)


@dataclass(frozen=True)
class EncodedTable:
    """The bin of each cell of a table. Condition c is the bins `starts[c]:stops[c]`."""

    conditions: Sequence[Condition]
    cells: Array
    """A matrix with a column for each column in use. Bins are numbered across columns, and -1 is a
    cell that meets no condition."""
    bin_count: int
    starts: Array
    stops: Array

    @cached_property
    def counts(self) -> Array:
        """The number of rows that meet each condition."""
        return np.bitwise_count(self.pack()).sum(axis=1, dtype=np.int64)

    def pack(self, rows: Array | None = None) -> Array:
        """Return a bit matrix with a row for each condition, and a column for each of `rows`.

        `rows` are indices, by default all in order. The index -1 gives a column of zeros.
        """
        cells = self.cells
        if rows is not None:
            cells = cells.take(rows, axis=0)
            cells[rows < 0] = -1
        matrix_size = (self.bin_count + len(self.conditions)) * len(cells) / 8
        memory.require_bytes(matrix_size, f"A matrix of {len(self.conditions):,} conditions")
        prefixes = pack_rows(Ragged.from_matrix(cells), np.arange(self.bin_count), self.bin_count)
        for index in range(self.bin_count):  # Row i becomes the XOR of the first i bins.
            prefixes[index + 1] ^= prefixes[index]
        item_rows = make_bit_matrix(len(self.conditions), len(cells))[1:]
        for out, start, stop in zip(item_rows, self.starts, self.stops, strict=True):
            np.bitwise_xor(prefixes[start], prefixes[stop], out=out)
        return item_rows


def derive_conditions(
    table: Table,
    bins: Bins,
    *,
    min_count: int = 1,
    max_count: int = MAX_CONDITIONS,
    weights: Array = UNWEIGHTED,
) -> EncodedTable:
    """Encode `table` for all its conditions that at least `min_count` rows meet.

    More than `max_count` of them raise `InputError`. Positive `weights` affect only the bin edges.

    >>> frame = pd.DataFrame({"age": [20, 30, 40], "tea": ["green", None, "black"]})
    >>> [each.label for each in derive_conditions(Table.from_frame(frame), 10).conditions]
    ['age>=30', 'age<30', 'age>=40', 'age<40', 'tea=black', 'tea=green']
    """
    check_column_names(table.names, Schema("table", bins=bins))
    if len(weights):  # `choose_edges` takes integers, and does not depend on their scale.
        weights = np.ceil(np.ldexp(weights, 50 - np.frexp(weights.sum())[1]))
    columns = _prepare_columns(table, map(str, table.names))
    operands = {
        name: _list_operands(column, bins, weights, min_count) for name, column in columns.items()
    }
    sizes = {name: len(fields) for name, (fields, _) in operands.items()}
    if sum(sizes.values()) > max_count:
        raise _make_limit_error(sizes, max_count)
    conditions = [
        Condition(name, **{field: operand})
        for name, (fields, values) in operands.items()
        for field, operand in zip(fields.tolist(), values.tolist(), strict=True)
    ]
    labels = pd.Index([condition.label for condition in conditions])
    if labels.has_duplicates:
        index = int(labels.duplicated().argmax())
        message = f"Two columns both give the condition {labels[index]!r}. Rename one of them."
        raise InputError(message, code="repeated_column", column=conditions[index].column)
    return _encode_columns(columns, conditions, len(table))


def encode_table(table: Table, conditions: Sequence[Condition]) -> EncodedTable:
    """Encode any `table` that has the columns of `conditions`."""
    columns = _prepare_columns(table, dict.fromkeys(each.column for each in conditions))
    return _encode_columns(columns, conditions, len(table))


def merge_bounds(conditions: Iterable[Condition]) -> list[Condition]:
    """Replace the bounds on each column by one condition.

    >>> bounds = [Condition("age", lower=30), Condition("tea", "green"), Condition("age", upper=50)]
    >>> [each.label for each in merge_bounds(bounds)]
    ['30<=age<50', 'tea=green']
    """
    groups = defaultdict(list)
    for condition in conditions:
        groups[condition.column, condition.value].append(condition)
    return [
        Condition(
            column,
            value,
            max((each.lower for each in group if each.lower is not None), default=None),
            min((each.upper for each in group if each.upper is not None), default=None),
        )
        for (column, value), group in groups.items()
    ]


def match_conjunctions(table: Table, conjunctions: Sequence[Sequence[Condition]]) -> Array:
    """Return a matrix of whether each row of `table` meets each of the `conjunctions`."""
    ids: dict[Condition, int] = {}
    itemsets = Ragged.from_lists([[ids.setdefault(x, len(ids)) for x in c] for c in conjunctions])
    return unpack_conjunctions(encode_table(table, list(ids)).pack(), itemsets, len(table)).T


def intersect_conditions(item_rows: Array, itemsets: Ragged) -> Array:
    """AND the `item_rows` of each of the non-empty `itemsets`."""
    starts, lengths = itemsets.offsets[:-1], itemsets.lengths
    bits = item_rows[itemsets.values[starts]]
    for position in range(1, lengths.max(initial=0)):
        bits &= item_rows[itemsets.values[starts + np.minimum(position, lengths - 1)]]
    return bits


def unpack_conjunctions(item_rows: Array, itemsets: Ragged, row_count: int) -> Array:
    """Return, for each of `itemsets`, a mask of the columns that all its `item_rows` have set."""
    subject = f"A matrix of {row_count:,} rows and {itemsets.row_count:,} columns"
    memory.require_bytes(row_count * itemsets.row_count, subject)
    octets = intersect_conditions(item_rows, itemsets).view(np.uint8)
    return np.unpackbits(octets, axis=1, count=row_count, bitorder="little").view(bool)


def find_column(table: Table, name: object) -> Column:
    """Return the one column of `table` whose name has the same text as `name`."""
    matches = [column for column in table.columns if str(column.name) == str(name)]
    if len(matches) != 1:
        raise make_column_error(name, table.names, is_repeated=bool(matches))
    return matches[0]


def convert_column(table: Table, column: Column) -> Column:
    """Parse a text file's `column` as numbers if all its cells are, and encode a string column."""
    if column.is_untyped:
        return replace(infer_type(table, column), is_untyped=False)
    return column.encode() if column.is_string else column


def _prepare_columns(table: Table, names: Iterable[str]) -> dict[str, Column]:
    """Dictionary-encode the columns with these `names`. Distinct numbers are in ascending order."""
    return {name: sort_values(convert_column(table, find_column(table, name))) for name in names}


def _format_categories(column: Column) -> Array:
    return np.array([format_value(value) for value in column.values.tolist()], object)


def _list_operands(
    column: Column, bins: Bins, weights: Array, min_count: int
) -> tuple[Array, Array]:
    """Return the field of `Condition` and its value, for each frequent condition on `column`."""
    has_own_bins = isinstance(bins, Mapping) and column.name in bins
    spec = bins.get(column.name, DEFAULT_BIN_COUNT) if isinstance(bins, Mapping) else bins
    counts = np.bincount(column.get_codes() + 1, minlength=len(column.values) + 1)[1:]
    if not is_numeric(column.values):
        if has_own_bins and spec is not None and len(counts):
            raise _make_non_numeric_error(column)
        codes, texts = pd.factorize(_format_categories(column))
        texts = np.sort(texts[np.bincount(codes, counts, len(texts)) >= min_count])
        return np.full(len(texts), "value"), texts
    values, cumulative = column.values.to_numpy(), compute_offsets(counts)
    chosen_edges = choose_edges(column, spec, weights)
    edges = values[1:] if chosen_edges is None else np.array(chosen_edges)
    counts_below = cumulative[values.searchsorted(edges)]
    is_frequent = np.column_stack([cumulative[-1] - counts_below, counts_below]) >= min_count
    edge_indices, sides = is_frequent.nonzero()
    return np.array(["lower", "upper"])[sides], edges[edge_indices]


def _encode_columns(
    columns: Mapping[str, Column], conditions: Sequence[Condition], row_count: int
) -> EncodedTable:
    indices_by_column = defaultdict(list)
    for index, condition in enumerate(conditions):
        indices_by_column[condition.column].append(index)
    cells = np.empty((row_count, len(indices_by_column)), np.int32)
    ranges, bin_count = np.empty((len(conditions), 2), np.int64), 0
    for position, (name, indices) in enumerate(indices_by_column.items()):
        column, own = columns[name], [conditions[index] for index in indices]
        assign_bins = _assign_intervals if own[0].value is None else _assign_categories
        value_bins, own_ranges, own_bin_count = assign_bins(column, own)
        value_bins = np.where(value_bins < 0, -1, value_bins + bin_count)
        cells[:, position] = remap(column.get_codes(), value_bins)
        ranges[indices] = np.add(own_ranges, bin_count)
        bin_count += own_bin_count
    return EncodedTable(conditions, cells, bin_count, ranges[:, 0], ranges[:, 1])


type _Bins = tuple[Array, list[tuple[int, int]], int]
"""The bin of each distinct value or -1, the range of each condition, and the number of bins."""


def _assign_categories(column: Column, conditions: Sequence[Condition]) -> _Bins:
    values = dict.fromkeys(str(each.value) for each in conditions)
    bins = {value: index for index, value in enumerate(values)}
    ranges = [(bins[str(each.value)], bins[str(each.value)] + 1) for each in conditions]
    if column.values.dtype.kind in "biuf":  # Booleans become 0 and 1 in some files and joins.
        bins = {
            text: bins[other] for text, other in _BOOLEAN_SPELLINGS.items() if other in bins
        } | bins
    value_bins = np.array([bins.get(text, -1) for text in _format_categories(column)], np.int64)
    return value_bins, ranges, len(values)


def _assign_intervals(column: Column, conditions: Sequence[Condition]) -> _Bins:
    values = column.values
    if not is_numeric(values):
        values = pd.to_numeric(values.astype(object), errors="coerce")
        if values.hasnans:
            raise _make_non_numeric_error(replace(column, values=column.values[values.isna()]))
    edges = sorted({x for each in conditions for x in (each.lower, each.upper) if x is not None})
    bins: dict[float | None, int] = {edge: index + 1 for index, edge in enumerate(edges)}
    ranges = [
        (bins.get(each.lower, 0), bins.get(each.upper, len(edges) + 1)) for each in conditions
    ]
    return np.searchsorted(edges, values.to_numpy(), "right"), ranges, len(edges) + 1


def _make_non_numeric_error(column: Column) -> InputError:
    values = column.values.tolist()
    return InputError(
        f"Column {column.name!r} must hold numbers to be compared with bin edges, but it holds "
        f"{format_values(values, 3)}.",
        code="non_numeric_cell",
        column=column.name,
        value=values[0],
        suggestions={"Convert it": f"pd.to_numeric(frame[{column.name!r}], errors='coerce')"},
    )


def _make_limit_error(sizes: Mapping[str, int], limit: int) -> InputError:
    """Build the error for more than `limit` conditions, given the number from each column."""
    largest = sorted(sizes, key=lambda name: -sizes[name])[:5]
    suggestions: dict[str, Arguments | str] = {
        "Leave out some columns": "select fewer columns",
        "Cut numeric columns into fewer bins": Arguments(bins=...),
    }
    if limit < MAX_CONDITIONS:
        suggestions["Allow only shorter conjunctions"] = Arguments(max_length=...)
    return InputError(
        f"The table gives {sum(sizes.values()):,} conditions, and the limit is {limit:,}. The most "
        f"come from {', '.join(f'{name!r} ({sizes[name]:,})' for name in largest)}.",
        code="too_many_conditions",
        column=largest[0],
        value=sum(sizes.values()),
        limit=limit,
        suggestions=suggestions,
    )
