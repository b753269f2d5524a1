"""`Table`: the one form in which files, frames and Dask partitions reach validation."""

import re
from collections.abc import Collection, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..checks import format_values, suggest_names
from ..exceptions import InputError
from ..kernels.arrays import allocate, gather, mask_used
from ..kernels.threads import get_thread_count
from ..typing import Array, ColumnNames, Frame
from .database import remap

SAVED_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")
"""The column names under which pandas and Dask save an unnamed index."""
UNNAMED_INDEX = "__index_level_0__"
FILE_STRIDE = 2**40
"""The label of a file's row is the file's index times this, plus the row number from 1."""
_STRING = pd.StringDtype("pyarrow", np.nan)
_MIN_LARGE_SIZE = 2**17
"""From this many values on, `factorize` chooses a strategy by a sample of them."""
_SAMPLE_SIZE = 2**12
_PADDING = b"\xff"
"""A byte that UTF-8 never contains."""


class LogEntry(NamedTuple):
    """A sentence of `Transactions.read_log`."""

    text: str
    row_count: int = 0
    """The number of non-blank rows that the entry accounts for."""
    is_omission: bool = False
    """Whether those rows might have been expected among the data, which a header would not."""
    cause: str = ""
    """The cause of an omission, without the labels of its rows."""


@dataclass
class ReadContext:
    """Where a table comes from, which checks the user has waived, and the log of its reading."""

    file_names: Sequence[str] = ()
    """Empty for data in memory."""
    waived_checks: Collection[str] = ()
    """The error codes that an option has already settled."""
    missing_values: Collection[str] = ()
    log: list[LogEntry] = field(default_factory=list)

    @property
    def is_file(self) -> bool:
        """Whether the data comes from files."""
        return bool(self.file_names)

    def get_row_number(self, label: Any) -> Hashable:
        """Return the row number within its file for a row `label`. A frame's label is unchanged."""
        return int(label) % FILE_STRIDE if self.is_file else label

    def describe_row(self, label: Any) -> str:
        """Name a row for a message, with its file if there are several."""
        text = f"row {self.get_row_number(label)!r}"
        has_several_files = len(self.file_names) > 1
        return f"{text} of {self.file_names[label // FILE_STRIDE]!r}" if has_several_files else text

    def log_setting(self, text: str, row_count: int = 0) -> None:
        """Record an inferred setting, and the number of rows, such as a header, that it used."""
        self.log.append(LogEntry(text, row_count))

    def log_omission(self, cause: str, labels: Sequence[Any] | pd.Index, count: int = 0) -> None:
        """Record that `count` rows, by default all `labels`, are not data because of `cause`."""
        if count := count or len(labels):
            first_labels = pd.Index(labels[:5]).tolist()
            rows = ", ".join(map(self.describe_row, first_labels))
            rows += f" and {count - 5:,} more" if count > 5 else ""
            text = f"Skipped {count:,} row{'s' * (count > 1)} ({cause}): {rows}."
            self.log.append(LogEntry(text, count, is_omission=True, cause=cause))


@dataclass(frozen=True)
class Column:
    """A named column: `values` itself, or `values[codes]` if it is dictionary-encoded."""

    name: Hashable
    values: pd.Series
    codes: Array | None = None
    """-1 is a missing cell."""
    is_untyped: bool = False
    """Whether the cells are from a text file, where a string may stand for a number."""

    @classmethod
    def from_strings(cls, name: Hashable, strings: pa.Array | pa.ChunkedArray) -> Column:
        """Dictionary-encode the cells of a text file."""
        codes, distinct = factorize(strings)
        return cls(name, to_series(distinct), codes, is_untyped=True)

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    @property
    def is_string(self) -> bool:
        """Whether all cells that are not missing are strings."""
        if isinstance(dtype := self.values.dtype, pd.StringDtype):
            return True
        values = dtype.categories if isinstance(dtype, pd.CategoricalDtype) else self.values
        return pd.api.types.infer_dtype(values) == "string"

    @property
    def has_lists(self) -> bool:
        """Whether the cells are lists, judged by the type or by the first value."""
        if isinstance(self.values.dtype, pd.ArrowDtype):
            return hasattr(self.values.dtype.pyarrow_dtype, "value_field")
        cells = self.values if self.values.dtype == object else ()
        return pd.api.types.is_list_like(next((x for x in cells if pd.isna(x) is not True), None))

    def get_strings(self) -> pa.Array:
        """Return the `values` of a string column as one Arrow array."""
        cells = self.values.array if self.values.dtype == _STRING else self.values
        strings = pa.array(cells, from_pandas=True).cast(pa.large_string())
        return strings.combine_chunks() if isinstance(strings, pa.ChunkedArray) else strings

    def format_values(self) -> pa.Array:
        """Write each of the `values` as trimmed text, with null for an empty one."""
        if self.is_string:
            texts = self.get_strings()
        else:
            texts = pa.array(map(format_value, self.values.tolist()), pa.large_string())
        texts = pc.utf8_trim_whitespace(texts)
        return pc.if_else(pc.equal(texts, ""), None, texts)

    def get_codes(self) -> Array:
        """Return the codes of a column that is dictionary-encoded."""
        assert self.codes is not None
        return self.codes

    def encode(self) -> Column:
        """Dictionary-encode the column, unless it already is. Some values may be unused."""
        if self.codes is not None:
            return self
        try:
            codes, distinct = _factorize_series(self.values)
        except (TypeError, NotImplementedError, UnicodeError) as error:
            raise InputError(
                f"Column {self.name!r} must hold a single valid value in each cell ({error}). For "
                "a column of lists, use Transactions.from_baskets.",
                code="compound_values",
                column=self.name,
            ) from error
        return replace(self, values=distinct, codes=codes)

    def compact(self) -> Column:
        """Dictionary-encode the column, with no unused value."""
        column = self.encode()
        if (is_used := mask_used(column.get_codes(), len(column.values))).all():
            return column
        codes = remap(column.get_codes(), is_used.cumsum() - 1)
        return replace(self, values=column.values[is_used], codes=codes)

    def decode(self) -> pd.Series:
        """Return the value of each cell."""
        if self.codes is None:
            return self.values
        cells = pd.api.extensions.take(self.values.array, self.codes, allow_fill=True)
        return pd.Series(cells, copy=False)

    def replace_strings(self, strings: pa.Array) -> Column:
        """Replace the distinct values by `strings`. Equal ones merge, and nulls become missing."""
        if not strings.null_count and strings.equals(self.get_strings()):
            return self
        code_map, distinct = factorize(strings)
        return replace(self, values=to_series(distinct), codes=remap(self.get_codes(), code_map))

    def take(self, rows: Array | slice) -> Column:
        """Select rows by positions or by a slice."""
        if self.codes is not None:
            codes = self.codes[rows] if isinstance(rows, slice) else gather(self.codes, rows)
            return replace(self, codes=codes)
        cells = self.values.array[rows]
        return replace(self, values=pd.Series(cells, dtype=self.values.dtype, copy=False))

    def is_missing(self) -> Array:
        """Return a mask of the missing cells. Arrow's NaN is missing too."""
        if self.codes is not None:
            return self.codes < 0
        is_float = self.values.dtype.kind == "f"
        return np.asarray((self.values.astype(float) if is_float else self.values).isna())

    def find_text(self, text: str) -> Array:
        """Return the positions of the cells of a string column that equal `text`."""
        column = self.encode()
        code = pc.index(column.get_strings(), text).as_py()
        return np.flatnonzero(column.codes == code if code >= 0 else [])

    def format_cells(self, rows: Array | slice) -> list[str]:
        """Write some cells as text. A missing cell is an empty string."""
        if self.codes is None:
            cells = self.values.array[rows].tolist()
        elif len(self.values) <= len(codes := self.codes[rows]):
            cells = np.fromiter([*self.values.tolist(), None], object)[codes].tolist()
        else:
            cells = self.take(rows).decode().tolist()
        return [x if type(x) is str else "" if _is_null(x) else format_value(x) for x in cells]


@dataclass(frozen=True)
class Table:
    """Columns of equal length, with a label for each row."""

    columns: Sequence[Column]
    index: pd.Index
    context: ReadContext

    @classmethod
    def from_frame(cls, frame: Frame, names: Collection[Hashable] | None = None) -> Table:
        """Wrap the columns of `frame`, or only those with these `names`, without copying."""
        frame = to_pandas(frame, names or ())
        pairs = frame.items() if names is None else ((x, _get_series(frame, x)) for x in names)
        return cls([Column(name, cells) for name, cells in pairs], frame.index, ReadContext())

    def __len__(self) -> int:
        return len(self.index)

    @property
    def names(self) -> list[Hashable]:
        """The names of the columns."""
        return [column.name for column in self.columns]

    def get_column(self, name: Hashable) -> Column:
        """Return the one column with this `name`."""
        matches = [column for column in self.columns if column.name == name]
        if len(matches) != 1:
            raise make_column_error(name, self.names, is_repeated=bool(matches))
        return matches[0]

    def select(self, names: Sequence[Hashable] | None) -> Table:
        """Keep the columns with these `names`, in that order. None keeps all."""
        if names is None:
            return self
        by_name = {column.name: column for column in self.columns}
        return replace(self, columns=[by_name[name] for name in names])

    def with_column(self, column: Column) -> Table:
        """Replace the column that has the name of `column`."""
        columns = [column if old.name == column.name else old for old in self.columns]
        return replace(self, columns=columns)

    def take(self, rows: Array | slice) -> Table:
        """Select rows by positions or by a slice."""
        if isinstance(rows, slice):
            index = self.index[rows]
        elif isinstance(self.index, pd.RangeIndex) and self.index.step == 1:
            index = pd.Index(rows + self.index.start, copy=False)  # Several times as fast as take.
        else:
            index = self.index.take(rows)
        return Table([column.take(rows) for column in self.columns], index, self.context)

    def drop(self, positions: Array) -> Table:
        """Remove the rows at these distinct `positions`. At the end, that copies nothing."""
        if (positions >= len(self) - len(positions)).all():
            return self.take(slice(len(self) - len(positions)))
        mask = np.ones(len(self), bool)
        mask[positions] = False
        return self.take(np.flatnonzero(mask))

    def get_label(self, position: int) -> Hashable:
        """Return the label of the row at `position`, as a plain Python value."""
        return self.index[[position]].tolist()[0]

    def describe_row(self, position: int) -> str:
        """Name the row at `position` for a message."""
        return self.context.describe_row(self.get_label(position))

    def log_omission(self, cause: str, positions: Array) -> None:
        """Record that the rows at `positions` are not data."""
        self.context.log_omission(cause, self.index[positions[:5]], len(positions))


def format_value(value: Any) -> str:
    """Write a cell as text. A whole float is written as the integer that it may have been."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return str(int(value) if is_whole else value)


def _is_null(value: object) -> bool:
    return value is None or pd.isna(value) is True


def make_index(keys: Sequence[Column]) -> pd.Index:
    """Build an index from key columns."""
    arrays = [key.decode() for key in keys]
    index = pd.MultiIndex.from_arrays(arrays) if len(keys) > 1 else pd.Index(arrays[0].array)
    return index.set_names([None if SAVED_INDEX.fullmatch(str(k.name)) else k.name for k in keys])


def make_column_error(name: object, names: Sequence[object], *, is_repeated: bool) -> InputError:
    """Build the error for a `name` that is absent from `names`, or occurs there several times."""
    if is_repeated:
        message = f"Several columns are named {name!r}. Rename or drop all but one."
        return InputError(message, code="repeated_column", column=name)
    return InputError(
        f"There is no column {name!r}.{suggest_names(name, names)} The columns are "
        f"{format_values(names, 20)}.",
        code="unknown_column",
        column=name,
    )


def is_string_type(data_type: pa.DataType) -> bool:
    """Return whether `data_type` is one of Arrow's string types."""
    return data_type in (pa.string(), pa.large_string(), pa.string_view())


def to_series(strings: pa.Array) -> pd.Series:
    """Wrap Arrow `strings` in a Series of pandas' default string type."""
    return pd.Series(
        pd.arrays.ArrowStringArray(strings.cast(pa.large_string()), dtype=_STRING), copy=False
    )


def factorize(array: pa.Array | pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Return each value's index among the distinct values, or -1 if it is null, and those."""
    chunked = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    if pa.types.is_dictionary(array.type):
        return _unify_dictionaries(chunked)
    if len(array) >= _MIN_LARGE_SIZE and array.type in (pa.string(), pa.large_string()):
        if 2 * len(chunked[:_SAMPLE_SIZE].unique()) < _SAMPLE_SIZE:
            return _factorize_in_parallel(chunked)
        if not array.null_count and pc.max(pc.binary_length(chunked)).as_py() <= 8:
            return _factorize_short_strings(chunked)
    return _factorize_serially(chunked)


def _factorize_serially(array: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    encoded = pc.dictionary_encode(array).combine_chunks()
    return _get_indices(encoded), encoded.dictionary


def _factorize_in_parallel(array: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Encode a slice on each thread. Merging the dictionaries is serial, so they must be small."""
    size = max(-(-len(array) // get_thread_count()), _MIN_LARGE_SIZE // 2)
    if size >= len(array):
        return _factorize_serially(array)
    slices = [array[start : start + size] for start in range(0, len(array), size)]
    with ThreadPoolExecutor(len(slices)) as pool:
        chunks = list(pool.map(lambda part: pc.dictionary_encode(part).combine_chunks(), slices))
    return _unify_dictionaries(pa.chunked_array(chunks))


def _factorize_short_strings(strings: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Hash strings of at most 8 bytes as 64-bit integers, which saves two cache misses each."""
    integers = []
    for chunk in filter(len, strings.chunks):
        data = pc.ascii_rpad(chunk, 8, _PADDING).buffers()[2]
        integers.append(pa.Array.from_buffers(pa.int64(), len(chunk), [None, data]))
    codes, distinct = _factorize_serially(pa.chunked_array(integers))
    buffers = [None, pa.py_buffer(8 * np.arange(len(distinct) + 1)), distinct.buffers()[1]]
    padded = pa.Array.from_buffers(pa.large_string(), len(distinct), buffers)
    return codes, pc.ascii_rtrim(padded, _PADDING).cast(strings.type)


def _get_indices(encoded: pa.DictionaryArray) -> Array:
    indices = encoded.indices.cast(pa.int32())
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy()


def _unify_dictionaries(array: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Factorize chunks that each have a dictionary, which may hold nulls and repeated values."""
    dictionaries = [chunk.dictionary for chunk in array.chunks]
    code_maps, distinct = factorize(pa.chunked_array(dictionaries, array.type.value_type))
    codes, start = allocate(len(array), np.int32), 0
    for chunk in array.chunks:
        code_map, code_maps = np.split(code_maps, [len(chunk.dictionary)])
        codes[start : start + len(chunk)] = remap(_get_indices(chunk), code_map)
        start += len(chunk)
    return codes, distinct


def _factorize_series(cells: pd.Series) -> tuple[Array, pd.Series]:
    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = pd.Categorical.from_codes(np.arange(len(dtype.categories)), dtype=dtype)
        return cells.array.codes.astype(np.int32, copy=False), pd.Series(categories)
    if isinstance(cells.array, pd.arrays.ArrowExtensionArray) and dtype.kind in "OU":
        codes, distinct = factorize(pa.array(cells))
        return codes, to_series(distinct) if is_string_type(distinct.type) else _wrap(distinct)
    if dtype.kind == "i" and len(cells) >= _MIN_LARGE_SIZE and not cells.hasnans:
        integers, codes = cells.to_numpy(np.int64), allocate(len(cells), np.int32)
        if (span := int(integers.max()) - (minimum := int(integers.min())) + 1) <= len(cells):
            np.subtract(integers, minimum, out=codes, casting="unsafe")  # No hashing is needed.
            return codes, pd.Series(minimum + np.arange(span), dtype=dtype)
        codes, distinct = factorize(pa.array(integers))
        return codes, pd.Series(distinct.to_numpy(), dtype=dtype)
    codes, distinct = cells.factorize()
    return codes.astype(np.int32), pd.Series(distinct.array)


def _wrap(array: pa.Array) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


def is_frame(data: object) -> TypeGuard[Frame]:
    """Return whether `data` is a pandas, Polars or Arrow table. A lazy frame is an error."""
    if hasattr(type(data), "columns") and hasattr(type(data), "npartitions"):
        message = "This is a Dask DataFrame. Pass an.from_dask(frame), or frame.compute()."
        raise InputError(message, code="lazy_frame")
    if hasattr(type(data), "collect_schema") and hasattr(type(data), "collect"):
        raise InputError("This is a Polars LazyFrame. Pass frame.collect().", code="lazy_frame")
    is_arrow = hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")
    return isinstance(data, pd.DataFrame) or is_arrow


def to_column_names(frame: Frame, names: ColumnNames | None) -> list[Hashable]:
    """Wrap a single name in a list. A tuple is a single name if `frame` has that column."""
    if isinstance(names, tuple) and isinstance(frame, pd.DataFrame) and names in list(frame):
        return [names]
    if isinstance(names, list | tuple | pd.Index):
        return list(names)
    return [] if names is None else [names]


def to_pandas(frame: Frame, names: Collection[Hashable] = ()) -> pd.DataFrame:
    """View `frame` as pandas, with the index that it was saved with. Arrow's memory is shared.

    Columns other than `names` may be left out, so that their types cannot cause an error.
    """
    if isinstance(frame, pd.DataFrame):
        return frame
    if not is_frame(frame):
        raise InputError(
            f"Expected a pandas, Polars or Arrow table, not {type(frame).__name__}. For lists of "
            "items, use Transactions.from_baskets.",
            parameter="frame",
        )
    all_names = list(getattr(frame, "column_names", frame.columns))
    if names and all(all_names.count(name) == 1 for name in names):
        frame = frame.select(all_names := [name for name in all_names if name in names])
    if len(set(all_names)) < len(all_names):
        repeated = next(name for name in all_names if all_names.count(name) > 1)
        raise make_column_error(repeated, all_names, is_repeated=True)
    try:
        table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
    except pa.ArrowException as error:
        raise InputError(
            f"A column has a type that Arrow lacks, such as Int128 ({error}). Cast it to Int64 or "
            "String, or drop it.",
            code="unsupported_type",
        ) from error
    columns = [normalize_array(column) for column in table.columns]
    table = pa.table(columns, all_names, metadata=table.schema.metadata) if columns else table
    result = table.to_pandas(types_mapper=_choose_dtype)
    for name, dtype in zip(all_names, getattr(frame, "dtypes", ()), strict=False):
        if dtype.is_object():  # Polars exports these as pointers.
            result[name] = pd.Series(frame[name].to_list(), result.index, object)  # type: ignore[index]
    if saved := [name for name in result.columns if SAVED_INDEX.fullmatch(str(name))]:
        result = result.set_index(saved).rename_axis([None] * len(saved))
    return result


def normalize_array(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert what Arrow or pandas cannot compute on: run ends, views, nulls in a dictionary."""
    if pa.types.is_run_end_encoded(array.type):
        array = pc.run_end_decode(array)
    array = array.cast(_normalize_type(array.type))
    if pa.types.is_dictionary(array.type):
        codes, distinct = factorize(array)
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, distinct, mask=codes < 0)])
    return array


def _normalize_type(data_type: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(data_type):
        return pa.dictionary(pa.int32(), _normalize_type(data_type.value_type))
    if hasattr(data_type, "value_field"):
        value_type = _normalize_type(data_type.value_type)
        return data_type if value_type == data_type.value_type else pa.large_list(value_type)
    views = {pa.binary_view(): pa.large_binary(), pa.string_view(): pa.large_string()}
    return next((plain for view, plain in views.items() if data_type == view), data_type)


def _choose_dtype(data_type: pa.DataType) -> pd.ArrowDtype | None:
    """With None, a dictionary becomes a Categorical, and a Period or a UUID keeps its type."""
    has_own_dtype = pa.types.is_dictionary(data_type) or isinstance(data_type, pa.BaseExtensionType)
    return None if has_own_dtype else pd.ArrowDtype(data_type)


def _get_series(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    """Return the one column with this `name`, or else that level of the index."""
    if not isinstance(name, Hashable) or name not in frame.columns:
        if name is not None and name in list(frame.index.names):
            return frame.index.get_level_values(name).to_series()
        raise make_column_error(name, frame.columns, is_repeated=False)
    if isinstance(cells := frame[name], pd.DataFrame):
        raise make_column_error(name, frame.columns, is_repeated=True)
    return cells
