"""Parquet files, and directories of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from ..data.table import (
    SAVED_INDEX,
    UNNAMED_INDEX,
    Column,
    factorize,
    to_pandas,
    to_series,
)
from ..exceptions import InputError
from .columns import ColumnSource
from .source import Source, require_memory

_SCAN_OPTIONS = ds.ParquetFragmentScanOptions(page_checksum_verification=True)
_MAX_BATCH_ROWS = 2**30
"""A batch for each row group, since every batch carries a copy of the group's dictionaries."""


def parse_parquet(source: Source) -> ColumnSource:
    """Find the columns, among them an index that pandas saved only as a range."""
    location = source.path or pa.py_buffer(source.read_all())
    dataset, partition_names = _open_dataset(location, [])
    if not dataset.files:
        raise InputError(f"The directory {source.name!r} has no Parquet files.", code="no_rows")
    strings = [f.name for f in dataset.schema if f.type in (pa.string(), pa.large_string())]
    dataset = _open_dataset(location, strings)[0] if strings else dataset
    fragments, names = list(dataset.get_fragments()), dataset.schema.names
    row_count = sum(fragment.metadata.num_rows for fragment in fragments)
    saved_index = _get_saved_index(dataset.schema)
    index_positions = [
        i for i, x in enumerate(names) if x in saved_index or SAVED_INDEX.fullmatch(x)
    ]
    range_index = _restore_range_index(fragments, names)

    def load(indices: Sequence[int]) -> list[Column]:
        require_memory(source.name, 4 * row_count * len(indices))
        stored = [names[index] for index in indices if index < len(names)]
        table = dataset.to_table(columns=stored, batch_size=_MAX_BATCH_ROWS)
        table.validate(full=True)
        arrays = dict(zip(stored, table.columns, strict=True))
        del table  # So that each array is freed once it is converted.
        columns = {
            name: _to_column(arrays.pop(name), is_partition_key=name in partition_names)
            for name in stored
        }
        return [columns[names[i]] if i < len(names) else range_index[0] for i in indices]

    all_names = [*names, *(str(column.name) for column in range_index)]
    return ColumnSource(all_names, load, [*index_positions, *range(len(names), len(all_names))])


def _open_dataset(location: Any, dictionary_columns: list[str]) -> tuple[ds.Dataset, list[str]]:
    """Open a path or a buffer. Also returns the columns that directory names add, as strings."""
    file_format = ds.ParquetFileFormat(
        dictionary_columns=dictionary_columns, default_fragment_scan_options=_SCAN_OPTIONS
    )
    if isinstance(location, pa.Buffer):
        fragment = file_format.make_fragment(location)
        return ds.FileSystemDataset([fragment], fragment.physical_schema, file_format), []
    if not location.is_dir():
        return ds.dataset(location, format=file_format), []
    discovered = ds.dataset(location, format=file_format, partitioning="hive")
    expressions = (fragment.partition_expression for fragment in discovered.get_fragments())
    names = list({name: None for each in expressions for name in ds.get_partition_keys(each)})
    stored = {name for f in discovered.get_fragments() for name in f.physical_schema.names}
    fields = pa.schema([(name, pa.string()) for name in names if name not in stored])
    partitioning = ds.partitioning(fields, flavor="hive")
    fragments = list(
        ds.dataset(location, format=file_format, partitioning=partitioning).get_fragments()
    )
    # A column has the widest type that it has in any file.
    schemas = [*(fragment.physical_schema for fragment in fragments), fields]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    return ds.FileSystemDataset(fragments, schema, file_format, discovered.filesystem), fields.names


def _get_saved_index(schema: pa.Schema) -> list[Any]:
    """Return pandas' record of the index: the names of columns, or the description of a range."""
    try:
        return list((schema.pandas_metadata or {}).get("index_columns", ()))
    except ValueError as error:
        raise OSError(error) from error


def _restore_range_index(fragments: Sequence[Any], names: Sequence[str]) -> list[Column]:
    """Rebuild a range index from the files' metadata, unless it is the default 0, 1, 2, ..."""
    ranges, name = [], None
    for fragment in fragments:
        match _get_saved_index(fragment.physical_schema):
            case [{"start": int(start), "stop": int(stop), "step": int(step), "name": name}] if (
                step
            ):
                ranges.append(range(start, stop, step))
    sizes = [fragment.metadata.num_rows for fragment in fragments]
    is_default = name is None and all(each == range(len(each)) for each in ranges)
    if list(map(len, ranges)) != sizes or is_default or name in names:
        return []
    labels = np.concatenate([np.arange(each.start, each.stop, each.step) for each in ranges])
    return [Column(UNNAMED_INDEX if name is None else name, pd.Series(labels))]


def _to_column(array: pa.ChunkedArray, *, is_partition_key: bool) -> Column:
    """Convert `array`. A partition key is an integer only if that loses nothing, unlike `007`."""
    value_type = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if value_type not in (pa.string(), pa.large_string()):
        return Column(None, to_pandas(pa.table({"cells": array}))["cells"])
    codes, distinct = factorize(array)
    values = to_series(distinct)
    is_integer = is_partition_key and values.str.fullmatch(r"0|-?[1-9]\d{0,17}").all()
    return Column(None, values.astype("int64[pyarrow]") if is_integer else values, codes)
