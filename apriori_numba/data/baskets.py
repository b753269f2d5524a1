"""The baskets layout: lists of items, in Python objects, Arrow arrays or the cells of a table."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..exceptions import InputError
from ..kernels.arrays import compute_offsets, gather
from ..kernels.objects import compute_basket_offsets, extract_items
from ..kernels.ragged import Ragged
from ..typing import Array
from .database import TransactionDatabase, remap
from .dataset import Dataset, expand_rows
from .schema import Schema
from .table import Column, Table, factorize, normalize_array
from .text import are_lists, parse_lists, split_cells
from .vocabulary import ItemVocabulary, encode_codes, encode_distinct, encode_items

_CHUNK_BASKETS = 2**18
"""Baskets held as Python objects at a time, so that a generator is never in memory whole."""


def encode_baskets(table: Table, schema: Schema) -> Dataset:
    """Encode a `table` whose rows are baskets: one column of lists, or padded cells."""
    columns = table.select(schema.items).columns
    if lists := [column for column in columns if column.has_lists]:
        return replace(encode_lists(lists[0].decode()), keys=None)
    if len(columns) == 1 and columns[0].is_string:
        return encode_cells(np.arange(len(table) + 1), columns[0], schema)
    encoded = [encode_column(column) for column in columns]
    vocabulary, id_maps = ItemVocabulary.union([own for _, own in encoded])
    cells = np.empty((len(table), len(columns)), np.int32)
    for index, ((item_ids, _), id_map) in enumerate(zip(encoded, id_maps, strict=True)):
        cells[:, index] = remap(item_ids, id_map)
    rows = Ragged.from_matrix(cells)
    if not schema.item_sep:
        return Dataset.from_rows(rows, vocabulary)
    labels = Column(None, pd.Series(vocabulary.arrow_labels, dtype="str"), rows.values)
    return encode_cells(rows.offsets, labels, schema)


def encode_column(column: Column) -> tuple[Array, ItemVocabulary]:
    """Return the item ID of each cell of `column`, or -1, and the vocabulary."""
    if column.codes is None:
        return encode_items(column.values)
    return encode_codes(column.codes, column.values)


def has_several_items(column: Column, schema: Schema) -> bool:
    """Return whether the cells of `column` are lists, real or as text, or are to be split."""
    if column.has_lists or not column.is_string:
        return column.has_lists
    if schema.item_sep or schema.has_list_cells is not None:
        return bool(schema.item_sep or schema.has_list_cells)
    return _has_text_lists(column)


def _has_text_lists(column: Column) -> bool:
    values = column.compact().values
    return are_lists(values.iloc[:: len(values) // 50 + 1].tolist())


def encode_cells(offsets: Array, cells: Column, schema: Schema) -> Dataset:
    """Encode baskets of string `cells`, delimited by `offsets`. A cell may hold several items."""
    cells = cells.encode()
    if not has_several_items(cells, schema):
        item_ids, vocabulary = encode_column(cells)
        return Dataset.from_rows(Ragged(offsets, item_ids), vocabulary)
    cells = cells.compact()
    if schema.item_sep and not _has_text_lists(cells):
        expansions, parts = split_cells(cells.get_strings(), schema.item_sep)
    else:
        expansions, parts = parse_lists(cells.get_strings())
    id_map, vocabulary = encode_items(parts)
    rows = Ragged(offsets, codes := cells.get_codes())
    rows = expand_rows(rows.filter_values(codes >= 0), expansions)
    return Dataset.from_rows(Ragged(rows.offsets, remap(rows.values, id_map)), vocabulary)


def encode_lists(baskets: object) -> Dataset:
    """Encode lists of items, given in an iterable, a dict, a Series or an Arrow array."""
    if isinstance(baskets, Mapping):
        return replace(encode_lists(baskets.values()), keys=pd.Index(list(baskets)))
    if isinstance(baskets, pd.Series):
        values = pa.array(baskets) if isinstance(baskets.dtype, pd.ArrowDtype) else baskets.tolist()
        return replace(encode_lists(values), keys=baskets.index)
    if hasattr(baskets, "to_arrow"):  # A Polars Series, which exports objects as pointers.
        is_object = baskets.dtype.is_object()  # type: ignore[attr-defined]
        baskets = baskets.to_list() if is_object else baskets.to_arrow()  # type: ignore[attr-defined]
    if isinstance(baskets, pa.Array | pa.ChunkedArray):
        return _encode_arrow_lists(baskets)
    if isinstance(baskets, str | bytes) or not isinstance(baskets, Iterable):
        raise InputError(
            f"Expected lists of items, not {baskets!r:.80}. For a file, use an.read.",
            code="invalid_basket",
        )
    return _merge_chunks(list(map(_read_chunk, _iter_chunks(iter(baskets)))))


def _encode_arrow_lists(lists: pa.Array | pa.ChunkedArray) -> Dataset:
    if not hasattr(lists.type, "value_field"):
        return encode_lists(lists.to_pylist())
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    item_ids, vocabulary = encode_items(normalize_array(pc.list_flatten(lists)))
    return Dataset.from_rows(Ragged(compute_offsets(lengths), item_ids), vocabulary)


class _Chunk(NamedTuple):
    """Baskets whose items are indices into the concatenation of three lists of distinct values."""

    rows: Ragged
    strings: pa.Array
    integers: pa.Array
    others: list[object]
    """Missing values, and objects of other types."""


def _iter_chunks(baskets: Iterator[object]) -> Iterator[list[Any]]:
    """Yield lists of baskets, at least one."""
    is_list = type(baskets) is type(iter([]))  # A generator may yield one mutated list repeatedly.
    while True:
        some = islice(baskets, _CHUNK_BASKETS)
        yield (chunk := list(some) if is_list else list(map(_to_tuple, some)))
        if len(chunk) < _CHUNK_BASKETS:
            return


def _read_chunk(baskets: list[Any]) -> _Chunk:
    if (offsets := compute_basket_offsets(baskets)) is None:
        return _read_chunk(list(map(_to_tuple, baskets)))
    indices, all_strings, all_integers = extract_items(baskets, offsets)
    string_codes, strings = factorize(all_strings)
    integer_codes, integers = factorize(pa.array(all_integers))
    # `extract_items` numbers the integers -2, -3, ..., so they index this table from its end.
    table = np.concatenate([string_codes, len(strings) + integer_codes[::-1], [-1]], dtype=np.int32)
    codes, others = gather(table, indices), []
    if codes.min(initial=0) < 0:
        positions = np.flatnonzero(codes < 0)
        others = np.fromiter(chain.from_iterable(baskets), object)[positions].tolist()
        codes[positions] = len(strings) + len(integers) + np.arange(len(positions))
    return _Chunk(Ragged(offsets, codes), strings, integers, others)


def _merge_chunks(chunks: list[_Chunk]) -> Dataset:
    """Sort the values of all `chunks` at once, and encode the chunks in that vocabulary."""
    encode_arrays = encode_items if len(chunks) > 1 else encode_distinct
    encoded = []
    for parts in list(zip(*chunks, strict=True))[1:]:
        if sizes := list(map(len, parts)) if any(map(len, parts)) else None:
            is_objects = isinstance(parts[0], list)
            values = list(chain(*parts)) if is_objects else pa.concat_arrays(parts)
            encoded.append((sizes, *(encode_items if is_objects else encode_arrays)(values)))
    vocabulary, id_maps = ItemVocabulary.union([own for _, _, own in encoded])
    tables = [
        np.split(remap(item_ids, id_map), np.cumsum(sizes))
        for (sizes, item_ids, _), id_map in zip(encoded, id_maps, strict=True)
    ]
    databases = []
    for index, (offsets, codes) in enumerate(chunk.rows for chunk in chunks):
        table = np.concatenate([np.empty(0, np.int32), *(each[index] for each in tables)])
        rows = Ragged(offsets, gather(table, codes))
        databases.append(TransactionDatabase.from_rows(rows, len(vocabulary)))
    if len(databases) == 1:
        return Dataset(databases[0], vocabulary)
    identities = [np.arange(len(vocabulary))] * len(databases)
    return Dataset(TransactionDatabase.concat(databases, identities, len(vocabulary)), vocabulary)


def _to_tuple(basket: object) -> tuple[object, ...]:
    if isinstance(basket, list | tuple | set | frozenset):
        return tuple(basket)
    if isinstance(basket, np.ndarray) and basket.ndim:
        return tuple(basket.tolist())
    if isinstance(basket, Iterable) and not isinstance(basket, str | bytes):
        return tuple(basket)
    if pd.isna(basket) is True:
        return ()
    raise InputError(
        f"A basket must be a list of items, not {basket!r:.80}. Write [[{basket!r:.80}, ...]] for "
        "one basket, or split text into items first.",
        code="invalid_basket",
        value=basket,
    )
