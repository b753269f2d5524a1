"""`read`: parse each file, validate it, and encode all of them as one data set."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .. import memory
from ..checks import format_values
from ..data.dataset import Dataset
from ..data.layouts import encode_table, finalize_dataset
from ..data.profile import Profile
from ..data.schema import DEFAULT_BINS, Schema
from ..data.table import SAVED_INDEX, Table
from ..data.text import normalize_strings, unify_integers
from ..data.transactions import Transactions
from ..data.validation import validate_table
from ..data.vocabulary import ItemVocabulary, encode_items
from ..exceptions import Arguments, InputError, warn
from ..typing import Bins
from .baskets import read_grid_baskets
from .columns import (
    ColumnSource,
    FileInput,
    concat_tables,
    load_columns,
    read_grid_table,
    unify_identifiers,
)
from .formats import ParsedFile, infer_layout, infer_typed_layout, parse_source
from .grid import Grid
from .options import ColumnRef, ReadOptions
from .source import MEMORY_SUGGESTION, Origin, get_source_name, open_source, translate_errors
from .spmf import SpmfFile

type ColumnRefs = ColumnRef | Sequence[ColumnRef]


def read(
    path: Origin | Sequence[Origin],
    *,
    layout: str | None = None,
    by: ColumnRefs | None = None,
    item: ColumnRef | None = None,
    quantity: ColumnRef | None = None,
    name: ColumnRef | None = None,
    value: ColumnRefs | None = None,
    attributes: ColumnRefs | None = None,
    customer: ColumnRef | None = None,
    columns: ColumnRefs | None = None,
    exclude: ColumnRefs | None = None,
    flags: ColumnRefs | bool | None = None,
    sheet: ColumnRef | None = None,
    missing: str | Sequence[str] | None = None,
    sep: str | None = None,
    item_sep: str | None = None,
    header: bool | Sequence[str] | None = None,
    skip_rows: int | None = None,
    empty_rows: str | None = None,
    encoding: str = "utf-8-sig",
    bins: Bins = DEFAULT_BINS,
) -> Transactions:
    """Read baskets from files.

    A column is a name in any letter case, or a position from 0. Rows that are left out are listed
    in `Transactions.read_log`. An ambiguous file is an `InputError` that lists the options.

    Parameters
    ----------
    path : path, binary file object, or a list of them
        CSV, TSV, FIMI, SPMF, ARFF, JSON or JSON Lines, each also compressed; a Parquet file or
        directory; or an xlsx, xls or ods workbook. Several files are read as if they were one.
    layout : {"baskets", "long", "onehot", "table"}, optional
        What a row is. It is inferred where the file leaves no doubt. `item` implies "long",
        `flags` implies "table", and otherwise `item_sep` implies "baskets".
    by : column or list of columns, optional
        The baskets' keys. They give no items.
    item, quantity, name, value, customer : columns, optional
        As in `Transactions.from_long`. A value may be written as `1,234.50` or `1.234,50`, with a
        currency sign.
    attributes : column or list of columns, optional
        Columns that describe the basket, in any layout. They give no items.
    columns : column or list of columns, optional
        The only columns that hold items.
    exclude : column or list of columns, optional
        Columns that hold no items. `[]` states that every cell is an item, however it looks.
    flags : column, list of columns or True, optional
        As in `Transactions.from_table`. Yes/no, y/n, t/f and x count as boolean too.
    sheet : str or int, optional
        A workbook's sheet. It is required if several hold data.
    missing : str or list of str, optional
        Texts that mean no value, such as "?".
    sep : str, optional
        The separator, which is otherwise inferred. " " is any run of spaces and tabs.
    item_sep : str, optional
        Splits a cell into items.
    header : bool or list of str, optional
        Whether there is a header, or the column names for a file that has none.
    skip_rows : int, optional
        The number of lines to skip at the top. Titles above a header are skipped without it. With
        it, also with 0, a row that may be either a total or data is data.
    empty_rows : {"count", "skip"}, optional
        Whether blank rows are empty baskets. By default they are skipped, but in a one-hot file
        where absence is an empty cell, a row of empty cells is an error.
    encoding : str, default "utf-8-sig"
        It is never guessed.
    bins : int, dict or None, default 3
        As in `Transactions.from_table`.

    Returns
    -------
    Transactions

    Examples
    --------
    >>> import io
    >>> file = io.BytesIO(b"order,item\\n1,tea\\n1,jam\\n2,tea\\n")
    >>> read(file, by="order", item="item").item_counts().to_dict()
    {'tea': 2, 'jam': 1}
    """
    arguments = dict(locals())
    options = ReadOptions.from_arguments(**{k: v for k, v in arguments.items() if k != "path"})
    is_single = (
        hasattr(path, "read") or isinstance(path, str | bytes) or not hasattr(path, "__iter__")
    )
    origins: list[Origin] = [path] if is_single else list(path)  # type: ignore[list-item, arg-type]
    if not origins:
        raise InputError("path must name at least one file.", parameter="path")
    with memory.guard_memory(MEMORY_SUGGESTION):
        dataset = _read_files(origins, options)
    _warn_of_case_variants(dataset.vocabulary)
    return Transactions(dataset)


def read_lookup(origin: Origin, encoding: str | None = None) -> pd.DataFrame:
    """Read a table with a header, such as one of levels or of item names, from any format."""
    options = ReadOptions.from_arguments(layout="table", header=True, encoding=encoding)
    file = FileInput(options, options.make_context([name := get_source_name(origin)]))
    with translate_errors(name, options.encoding), ExitStack() as stack:
        parsed = parse_source(open_source(origin, stack), file)
        if isinstance(parsed, Grid):
            table, schema = read_grid_table(parsed, file, "table")
        else:
            assert isinstance(parsed, ColumnSource)
            table, schema = load_columns(parsed, file, "table")
    keys = [key for key in schema.keys if not SAVED_INDEX.fullmatch(str(key))]
    columns = table.select([*keys, *(schema.items or ())]).columns
    return pd.DataFrame({column.name: column.decode().array for column in columns}, table.index)


class _Part(NamedTuple):
    """One file: a validated table, or its encoded baskets with their profile."""

    source: Table | Profile
    schema: Schema
    dataset: Dataset | None


def _read_files(origins: Sequence[Origin], options: ReadOptions) -> Dataset:
    context = options.make_context(list(map(get_source_name, origins)))
    parts, has_text_codes = list[_Part](), False
    for parsed, file, layout in iter_parsed_files(origins, FileInput(options, context)):
        with translate_errors(context.file_names[file.file_index], options.encoding):
            parts.append(read_part(parsed, file, layout))
        has_text_codes |= isinstance(parsed, Grid)
    source, schema, _ = parts[0]
    if layouts := {part.schema.layout for part in parts} - {schema.layout}:
        raise InputError(
            t"The files have different layouts, {schema.layout!r} and {layouts.pop()!r}. Read them "
            t"separately, or pass {Arguments(layout=...)}.",
            code="different_layouts",
        )
    if options.layout is None and source.context.log:
        context.log_setting(f"The layout is {schema.layout!r}.")

    if schema.layout in ("long", "table"):
        source, schema = concat_tables([(x, own) for x, own, _ in parts if isinstance(x, Table)])
        parts.clear()
        source = unify_identifiers(source, schema) if schema.layout == "long" else source
        dataset = encode_table(source, schema)
    else:
        dataset = Dataset.concat_batches([part.dataset for part in parts if part.dataset])
    if schema.layout in ("long", "baskets") and not (schema.name is not None or schema.values):
        dataset = _normalize_items(dataset, options.missing)
    dataset = replace(
        dataset, vocabulary=replace(dataset.vocabulary, has_text_codes=has_text_codes)
    )
    return finalize_dataset(dataset, source, schema)


def iter_parsed_files(
    origins: Sequence[Origin], first_file: FileInput
) -> Iterator[tuple[ParsedFile, FileInput, str | None]]:
    """Open each file, and yield it with its layout, which is None if it needs the typed columns.

    A file whose layout is ambiguous takes that of the others, and stays open until that is known.
    """
    options, names = first_file.options, first_file.context.file_names
    pending, first_error, last_layout = list[tuple[ParsedFile, FileInput]](), None, None
    with ExitStack() as stack:
        for index, origin in enumerate(origins):
            file = replace(first_file, file_index=index)
            with translate_errors(names[index], options.encoding):
                pending.append((parsed := parse_source(open_source(origin, stack), file), file))
            try:
                if isinstance(parsed, ColumnSource):
                    layout = options.layout or parsed.layout
                else:
                    last_layout = layout = options.layout or infer_layout(parsed, file)
            except InputError as error:
                if error.code != "ambiguous_layout":
                    raise
                if (layout := last_layout) is None:
                    first_error = first_error or error
                    continue
            if layout or len(pending) == 1:
                yield from ((*each, layout) for each in pending)
                pending.clear()
                stack.close()
    if pending and first_error:
        raise first_error


def read_part(parsed: ParsedFile, file: FileInput, layout: str | None) -> _Part:
    """Validate one file. Unless its rows depend on those of other files, also encode it."""
    if isinstance(parsed, SpmfFile) or (isinstance(parsed, Grid) and layout == "baskets"):
        is_spmf = isinstance(parsed, SpmfFile)
        dataset, profile, schema = parsed.read(file) if is_spmf else read_grid_baskets(parsed, file)  # type: ignore[union-attr, arg-type]
        return _Part(profile, schema, dataset)
    if isinstance(parsed, Grid):
        table, schema = read_grid_table(parsed, file, str(layout))
    else:
        table, schema = load_columns(parsed, file, layout or "baskets")
    if layout is None:
        items = table.select(schema.items)
        has_lists = items.columns[0].has_lists
        schema = replace(
            schema, layout=infer_typed_layout(Profile.from_table(items), file, has_lists=has_lists)
        )
        file.context.log_setting(f"The layout is {schema.layout!r}.")
    table = validate_table(table, schema)
    if schema.layout in ("long", "table"):
        return _Part(table, schema, None)
    profile = Profile.from_table(table.select(schema.items))
    return _Part(profile, schema, encode_table(table, schema))


def _normalize_items(dataset: Dataset, missing_values: Sequence[str]) -> Dataset:
    """Clean the items that came out of lists and split cells, and unify `11.0` with `11`."""
    vocabulary = dataset.vocabulary
    strings = unify_integers(normalize_strings(vocabulary.strings, missing_values))
    is_missing = (
        np.isin(vocabulary.integers.astype(str), missing_values) if missing_values else False
    )
    if strings.equals(vocabulary.strings) and not np.any(is_missing):
        return dataset
    integers = np.where(is_missing, None, vocabulary.integers).tolist()  # type: ignore[call-overload]
    return dataset.remap_items(
        *encode_items([*integers, *strings.to_pylist()] if integers else strings)
    )


def _warn_of_case_variants(vocabulary: ItemVocabulary) -> None:
    """Warn of items that differ only in case. They stay distinct, as product codes can."""
    strings = vocabulary.strings
    if products := vocabulary.products:
        strings = pa.array([x for x, _ in products.values() if isinstance(x, str)], strings.type)
    folded = pc.utf8_lower(pc.utf8_normalize(strings, "NFKD"))
    if len(folded.unique()) < len(folded):
        frame = pd.DataFrame({"text": strings.to_pandas(), "folded": folded.to_pandas()})
        variants = frame[frame["folded"].duplicated(keep=False)].sort_values(
            "folded", kind="stable"
        )
        warn(
            "Some items differ only in letter case or width, and were kept apart: "
            f"{format_values(variants['text'].tolist(), 6)}."
            + " To merge them in Python, use .map_items(str.lower)."
            * (not products)
        )
