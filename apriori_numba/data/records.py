"""The table layout: each cell of a record becomes `column=value`, an interval, or a flag."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import pairwise

import numpy as np
import pandas as pd

from ..checks import check_integer, check_number, format_values
from ..exceptions import Arguments, InputError
from ..kernels.arrays import compute_offsets
from ..kernels.packing import UNWEIGHTED
from ..kernels.ragged import Ragged
from ..typing import Array, BinSpec, Item
from .conversion import infer_type, parse_flags
from .database import TransactionDatabase, remap
from .dataset import Dataset
from .profile import make_cell_error
from .schema import DEFAULT_BINS, Schema
from .table import Column, Table, format_value, make_column_error
from .text import FLAG_WORDS, NON_NUMBERS
from .vocabulary import ColumnEncoding, encode_items

_MAX_EDGE_DIGITS = 6
_NUMERIC_OBJECTS = ("decimal", "integer", "mixed-integer-float")
_FLAG_PAIRS = (
    {"0", "1", "0.0", "1.0"},
    {"false", "true"},
    {"no", "yes"},
    {"n", "y"},
    {"f", "t"},
    {"x"},
)


def encode_records(table: Table, schema: Schema, weights: Array = UNWEIGHTED) -> Dataset:
    """Encode the item columns of `table`. Those in `schema.like` are encoded as they were there."""
    columns = table.select(schema.items).columns
    check_column_names([column.name for column in columns], schema)
    cells, encodings, labels = np.empty((len(table), len(columns)), np.int32), {}, list[Item]()
    for index, column in enumerate(columns):
        if _is_flag_column(column, schema, is_file=table.context.is_file):
            item_indices, encoding = _encode_flags(table, column)
        else:
            column = infer_type(table, column) if column.is_untyped else column
            item_indices, encoding = _encode_values(sort_values(column), schema, weights)
        cells[:, index] = remap(item_indices, len(labels) + np.arange(len(encoding.items)))
        encodings[str(column.name)] = encoding
        labels += encoding.items

    item_ids, vocabulary = encode_items(labels)
    if len(vocabulary) < len(labels):
        repeated = pd.Index(labels)[pd.Index(labels).duplicated()]
        message = f"Two columns both give the item {format_values(repeated)}. Rename one of them."
        raise InputError(message, code="repeated_column", value=repeated[0])
    database = TransactionDatabase.from_cells(Ragged.from_matrix(cells), item_ids, weights)
    return Dataset(database, replace(vocabulary, columns=encodings))


def check_column_names(names: Sequence[Hashable], schema: Schema) -> None:
    """Reject repeated `names`, and names in `bins`, `flags` or `like` that match no column."""
    if len(repeated := pd.Index(names, dtype=object)[pd.Index(names, dtype=object).duplicated()]):
        raise make_column_error(repeated[0], names, is_repeated=True)
    binned = schema.bins if isinstance(schema.bins, Mapping) else ()
    for name in (*binned, *(() if isinstance(schema.flags, bool) else schema.flags)):
        if name not in names:
            raise make_column_error(name, names, is_repeated=False)
    if not (like := schema.like):
        return
    texts = list(map(str, names))
    unmatched = {name.strip().casefold(): name for name in like.keys() - texts}
    candidates = {
        name: unmatched.get(name.strip().casefold()) for name in texts if name not in like
    }
    if renames := {name: other for name, other in candidates.items() if other}:
        raise InputError(
            f"Some columns are spelled differently in like=. Pass frame.rename(columns={renames}).",
            parameter="like",
            column=next(iter(renames)),
        )
    if names and not like.keys() & texts:
        raise InputError(
            f"like= has the columns {format_values(like)}, and this table has none of them: "
            f"{format_values(texts)}.",
            parameter="like",
        )


def _is_flag_column(column: Column, schema: Schema, *, is_file: bool) -> bool:
    """Return whether `flags` or `like` selects `column`. `flags=True` goes by its values."""
    if str(column.name) in schema.like:
        return schema.like[str(column.name)].is_flag
    if not isinstance(schema.flags, bool):
        return column.name in schema.flags
    if not schema.flags or (column.is_string and not is_file):
        return False
    words = {str(value).casefold() for value in column.compact().values[:30].tolist()} - NON_NUMBERS
    # A column that is always "F" is more likely a category than a flag that is never set.
    is_category = words in ({"f"}, {"n"})
    return bool(words) and not is_category and any(words <= pair for pair in _FLAG_PAIRS)


def _encode_flags(table: Table, column: Column) -> tuple[Array, ColumnEncoding]:
    if (is_set := parse_flags(column)) is None:
        valid = {"", *FLAG_WORDS, *NON_NUMBERS}
        cells = column.format_cells(slice(None))
        position = next((i for i, cell in enumerate(cells) if cell.casefold() not in valid), 0)
        raise make_cell_error(
            table,
            "non_boolean_cell",
            column.name,
            position,
            t", but a column in {Arguments(flags=...)} must hold booleans, or 0 and 1.",
            file_options={"it means no value": Arguments(missing=[cells[position]])},
        )
    items = (str(column.name),) if is_set.any() else ()
    return np.where(is_set, 0, -1), ColumnEncoding(None, items, is_flag=True)


def sort_values(column: Column) -> Column:
    """Dictionary-encode `column`, with numbers distinct and in ascending order."""
    column = column.compact()
    values = column.values.infer_objects()
    if not is_numeric(values):
        return replace(column, values=values)
    is_valid = values.notna().to_numpy()
    numbers = values[is_valid].to_numpy()
    if numbers.dtype == object:
        numbers = _to_plain_numbers(numbers)
    elif numbers.dtype.kind == "f" and numbers.itemsize < 8:  # 5.1 must not become 5.0999999.
        numbers = numbers.astype(str).astype(float)
    code_map = np.full(len(values), -1)
    code_map[is_valid], distinct = pd.factorize(numbers, sort=True)
    return replace(column, values=pd.Series(distinct), codes=remap(column.get_codes(), code_map))


def _to_plain_numbers(numbers: Array) -> Array:
    """Convert decimals and Python integers to floats, but keep large integers exact."""
    floats = numbers.astype(float)
    is_large = np.isfinite(floats) & (np.abs(floats) >= 2**53)
    if not is_large.any():
        return floats
    exact = floats.astype(object)
    exact[is_large] = list(map(int, numbers[is_large]))
    return exact


def is_numeric(values: pd.Series) -> bool:
    if isinstance(values.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(values.dtype):
        return False
    return values.dtype.kind in "iuf" or pd.api.types.infer_dtype(values) in _NUMERIC_OBJECTS


def _encode_values(column: Column, schema: Schema, weights: Array) -> tuple[Array, ColumnEncoding]:
    """Return the index of each cell's item among the column's items, and the encoding."""
    name, values, model = str(column.name), column.values, schema.like.get(str(column.name))
    if model:
        edges = model.edges
    elif is_numeric(values) or schema.has_explicit_bins(column.name):
        bins = schema.bins
        spec = bins.get(column.name, DEFAULT_BINS) if isinstance(bins, Mapping) else bins
        edges = choose_edges(column, spec, weights)
    else:
        edges = None

    if edges is None:
        texts = np.array([f"{name}={format_value(value)}" for value in values.tolist()], object)
        code_map, items = pd.factorize(texts)
        if model:
            _check_spelling(name, items.tolist(), model.items)
    elif len(values) and not is_numeric(values):
        raise InputError(
            f"Column {name!r} cannot be binned: it holds {format_values(values.tolist(), 3)}. "
            "Convert it with pd.to_numeric.",
            code="non_numeric_cell",
            column=column.name,
        )
    else:
        used_bins, code_map = np.unique(
            np.searchsorted(edges, values, "right"), return_inverse=True
        )
        items = np.array(_format_intervals(name, edges), object)[used_bins]
    return remap(column.get_codes(), code_map), ColumnEncoding(edges, tuple(items))


def choose_edges(column: Column, spec: BinSpec, weights: Array) -> tuple[float, ...] | None:
    """Return the bin edges of a `column` from `sort_values`, or None to leave it unbinned."""
    if spec is None:
        return None
    if isinstance(spec, Iterable) and not isinstance(spec, str):
        edges = tuple(edge.item() if isinstance(edge, np.generic) else edge for edge in spec)
        if any(a >= b for a, b in pairwise([check_number("bins", edge) for edge in edges])):
            message = f"The edges for column {column.name!r} must increase, unlike {list(edges)}."
            raise InputError(message, parameter="bins", column=column.name)
        return edges
    bin_count = check_integer("bins", spec)
    if not is_numeric(column.values):
        return ()
    row_weights, size = weights if len(weights) else None, len(column.values) + 1
    counts = np.bincount(column.get_codes() + 1, row_weights, size)[1:].astype(np.int64)
    if len(used_codes := np.flatnonzero(counts)) <= bin_count:
        return None
    starts = used_codes[_choose_bin_starts(counts[used_codes], bin_count)]
    edge_values, previous_values = (column.values.iloc[x].tolist() for x in (starts, starts - 1))
    return tuple(map(_round_edge, edge_values, previous_values, strict=True))


def _choose_bin_starts(counts: Array, bin_count: int) -> list[int]:
    """Return the indices of the sorted distinct values, given by their `counts`, that start a bin.

    A value with more than one bin's share gets its own bin. The ranges between such values share
    the other bins in proportion to their sizes, and each gets at least one.

    >>> _choose_bin_starts(np.array([1, 1, 1, 1, 1, 1]), 3)
    [2, 4]
    >>> _choose_bin_starts(np.array([92, 2, 2, 2, 2]), 3)
    [1, 3]
    """
    cumulative = compute_offsets(counts)
    heavy = np.flatnonzero(counts > cumulative[-1] / bin_count).tolist()
    bounds = sorted({0, len(counts), *heavy, *(index + 1 for index in heavy)})
    shares = {span: 1 for span in pairwise(bounds) if span[0] not in heavy}
    for _ in range(bin_count - len(heavy) - len(shares) if shares else 0):
        shares[max(shares, key=lambda s: (cumulative[s[1]] - cumulative[s[0]]) / shares[s])] += 1

    starts = set(bounds)
    for (start, stop), share in shares.items():
        for remaining in range(min(share, stop - start), 1, -1):
            target = cumulative[start] + (cumulative[stop] - cumulative[start]) / remaining
            choices = cumulative[start + 1 : stop - remaining + 2]  # A value for each later bin.
            start += 1 + int(np.abs(choices - target).argmin())
            starts.add(start)
    return sorted(starts)[1:-1]


def _round_edge(edge: float, previous_value: float) -> float:
    """Round an `edge` of more than six digits down, as far as it stays above `previous_value`.

    >>> _round_edge(4 / 3, 1.0), _round_edge(1234.56, 0.0), _round_edge(1_234_567, 1_230_000)
    (1.3, 1234.56, 1234000)
    """
    exact = Decimal(str(edge))
    digit_count = len(Context(prec=99).normalize(exact).as_tuple().digits)
    for precision in range(1, digit_count if digit_count > _MAX_EDGE_DIGITS else 0):
        rounded = type(edge)(Context(precision, ROUND_FLOOR).plus(exact))
        if previous_value < rounded <= edge:
            return rounded
    return edge


def _format_intervals(name: str, edges: Sequence[float]) -> list[str]:
    """Write the item of each bin that `edges` make in the column `name`.

    >>> _format_intervals("age", [31, 44.5])
    ['age<31', '31<=age<44.5', 'age>=44.5']
    """
    if not edges:
        return [f"{name}=any"]
    texts = list(map(format_value, edges))
    inner = [f"{low}<={name}<{high}" for low, high in pairwise(texts)]
    return [f"{name}<{texts[0]}", *inner, f"{name}>={texts[-1]}"]


def _check_spelling(name: str, items: Sequence[str], model_items: Sequence[Item]) -> None:
    """Reject values that match those of `like` only as another type: 7 and "007", or 1 and True."""

    def parse_value(item: Item) -> Item | Decimal:
        text = str(item).removeprefix(f"{name}=").casefold()
        with suppress(ArithmeticError):
            return Decimal({"true": "1", "false": "0"}.get(text, text)).normalize()
        return item

    unmatched = {parse_value(item): item for item in set(model_items).difference(items)}
    for item in sorted(set(items).difference(model_items)) if unmatched else ():
        if (other := unmatched.get(parse_value(item))) is not None:
            raise InputError(
                f"Column {name!r} gives {item!r} where like= has {other!r}, so they would not "
                "match. Give the column the type that it had there, with .astype or .map.",
                code="item_type_conflict",
                parameter="like",
                column=name,
                value=item,
            )
