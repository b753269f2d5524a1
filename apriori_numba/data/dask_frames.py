"""Dask collections as delayed, encoded partitions.

One task validates a sample of the frame and makes every decision. All partitions follow it.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd

from ..checks import LAYOUTS, check_choice, format_values
from ..exceptions import InputError
from ..extras import import_optional
from ..typing import ColumnNames
from .baskets import encode_lists, has_several_items
from .dask_graphs import Delayed, make_task
from .dataset import Dataset
from .layouts import encode_table, encode_unlabelled_input
from .long import drop_keyless_rows
from .onehot import encode_matrix
from .profile import make_input_error
from .records import encode_records
from .row_checks import detect_subtotals
from .schema import DEFAULT_BINS, Schema
from .table import Table, format_value
from .transactions import make_long_schema
from .validation import resolve_non_data_rows, validate_table
from .vocabulary import ColumnEncoding

_SAMPLED_PARTITIONS, _HEAD_ROWS, _TAIL_ROWS = 10, 200, 50
_PLAIN_NUMBER = r"-?(0|[1-9]\d*)(\.\d+)?(E[+-]\d+)?"
_VALUE_PRESERVING_OPERATIONS = {
    *("IO", "DelayedsExpr", "ArrowStringConversion", "Projection", "Repartition", "Partitions"),
    *("Concat", "Filter", "Binop", "Drop", "DropnaFrame", "RenameFrame", "ResetIndex", "ToFrame"),
    *("Assign", "AsType"),
}
"""Classes of Dask expressions that do not depend on objects having become strings."""


class EncodingPlan(NamedTuple):
    """The decisions about a Dask frame, and the validated sample that they are based on."""

    schema: Schema
    sample: Table


def plan_partitions(
    collection: Any, layout: str | None, by: ColumnNames, item: Hashable
) -> tuple[list[Delayed], Delayed | None]:
    """Plan a `Dataset` for each partition. Also returns their `EncodingPlan`, if they have one."""
    check_choice("layout", layout, (*LAYOUTS, None))
    is_collection = import_optional("dask", "dask").is_dask_collection(collection)
    if not is_collection or not hasattr(collection, "npartitions"):
        message = f"from_dask takes a Dask bag or DataFrame, not {type(collection).__name__}."
        raise InputError(message, parameter="collection")
    is_long = layout == "long" or (by, item) != (None, None)
    if not hasattr(collection, "expr"):
        if is_long or layout not in (None, "baskets"):
            message = "A bag holds baskets. For other layouts, pass a Dask DataFrame."
            raise InputError(message, parameter="layout")
        return [make_task(encode_lists, part) for part in collection.to_delayed()], None
    if is_long and (layout not in (None, "long") or by is None or item is None):
        message = "The long layout needs both by= and item=, and no other layout takes them."
        raise InputError(message, parameter="by" if by is None else "item")

    frame = _restore_objects(collection)
    if frame.ndim == 1:
        frame, layout = frame.to_frame(), layout or "baskets"
    if not (layout or is_long):
        return [make_task(encode_unlabelled_input, part) for part in frame.to_delayed()], None
    schema = make_long_schema(frame._meta, by, item) if is_long else Schema(str(layout))
    parts = frame.to_delayed()
    sampled = dict.fromkeys([*range(min(len(parts), _SAMPLED_PARTITIONS)), len(parts) - 1])
    samples = [make_task(_take_ends, parts[index]) for index in sampled]
    plan = make_task(
        _make_plan, schema, _compute_edges(frame) if layout == "table" else {}, samples
    )
    if is_long:
        parts = _shuffle_by_key(frame, schema).to_delayed()
    return [make_task(_encode_partition, part, plan) for part in parts], plan


def _restore_objects(frame: Any) -> Any:
    """Undo Dask's conversion of Python objects to strings, which would merge 10 and "10".

    The frame is unchanged if some operation on it may rely on the strings.
    """
    nodes = list(frame.expr.walk())
    class_names = ({base.__name__ for base in type(node).__mro__} for node in nodes)
    if not all(names & _VALUE_PRESERVING_OPERATIONS for names in class_names):
        return frame
    for node in nodes:
        if type(node).__name__ == "FromPandas" and node.pyarrow_strings_enabled:
            original = node.substitute_parameters({"pyarrow_strings_enabled": False})
        elif type(node).__name__ == "ArrowStringConversion":
            original = node.frame
        else:
            continue
        if pd.DataFrame(original._meta).dtypes.eq("O").any():
            new_collection = import_optional("dask.dataframe.dask_expr", "dask").new_collection
            return _restore_objects(new_collection(frame.expr.substitute(node, original)))
    return frame


def _take_ends(part: pd.DataFrame) -> pd.DataFrame:
    is_small = len(part) <= _HEAD_ROWS + _TAIL_ROWS
    return part if is_small else pd.concat([part.head(_HEAD_ROWS), part.tail(_TAIL_ROWS)])


def _make_plan(
    schema: Schema, encodings: dict[str, ColumnEncoding], samples: Sequence[pd.DataFrame]
) -> EncodingPlan:
    """Validate the `samples` together, since one partition may be too small to show a fault."""
    frame = pd.concat([sample for sample in samples if len(sample)] or samples)
    # Categories that differ between partitions come out of concat as strings.
    frame = frame.astype(dict.fromkeys(samples[0].select_dtypes("category").columns, "category"))
    table = validate_table(Table.from_frame(frame, schema.column_names or None), schema)
    if schema.layout == "table":
        _check_numeric_strings(table)
    has_list_cells = any(has_several_items(c, schema) for c in table.select(schema.items).columns)
    return EncodingPlan(replace(schema, has_list_cells=has_list_cells, like=encodings), table)


def _check_numeric_strings(table: Table) -> None:
    """Reject numbers that Dask has irreversibly turned into strings, which would not be binned."""
    names = [
        name
        for name, cells in ((column.name, column.values.dropna()) for column in table.columns)
        if isinstance(cells.dtype, pd.StringDtype) and cells.nunique() > DEFAULT_BINS
        if cells.str.fullmatch(_PLAIN_NUMBER).all()
    ]
    if names:
        raise make_input_error(
            table,
            "numbers_as_strings",
            f"Dask holds the numbers of {format_values(names)} as strings, which are not binned.",
            column=names[0],
            frame_options={
                "they are numbers": f"frame.astype({dict.fromkeys(names, 'float64')})",
                "they are codes": f"frame.astype({dict.fromkeys(names, 'category')})",
            },
        )


def _compute_edges(frame: Any) -> dict[str, ColumnEncoding]:
    """Bin each numeric column by the frequencies of its values in all partitions."""
    text_types = pd.StringDtype, pd.CategoricalDtype
    names = [name for name, dtype in frame.dtypes.items() if not isinstance(dtype, text_types)]
    encodings = dict.fromkeys(map(str, frame.columns), ColumnEncoding(None, ()))
    all_counts = import_optional("dask", "dask").compute(
        *(frame[name].value_counts() for name in names)
    )
    for name, counts in zip(names, all_counts, strict=True):
        values = Table.from_frame(pd.DataFrame({name: counts.index}))
        vocabulary = encode_records(values, Schema("table"), counts.to_numpy("int64")).vocabulary
        encodings[str(name)] = ColumnEncoding(vocabulary.columns[str(name)].edges, ())
    return encodings


def _encode_partition(part: pd.DataFrame, plan: EncodingPlan) -> Dataset:
    schema = plan.schema
    if schema.layout == "onehot":
        return encode_matrix(part)
    table = Table.from_frame(part)
    if schema.layout == "long":
        schema = replace(schema, items=["item"], keys=table.names[1:])
        table = drop_keyless_rows(table, schema)
    return replace(encode_table(table, schema), log=table.context.log)


def _shuffle_by_key(frame: Any, schema: Schema) -> Any:
    """Bring the rows of each key into one partition, as the columns `item`, `key0`, `key1`, ..."""
    meta = _normalize_keys(frame._meta, frame._meta, schema)
    keyed = frame.map_partitions(
        _normalize_keys, frame._meta, schema, meta=meta, align_dataframes=False
    )
    return keyed.shuffle(on=list(meta.columns[1:]))


def _normalize_keys(part: pd.DataFrame, meta: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Give equal keys equal bytes in all partitions, since Dask hashes them as they are."""
    table, declared = (Table.from_frame(frame, schema.column_names) for frame in (part, meta))
    resolve_non_data_rows(table, schema, detect_subtotals(table, schema))
    keys, is_numeric = [], pd.api.types.is_numeric_dtype
    for name in schema.keys:
        key, declared_key = table.get_column(name).values, declared.get_column(name).values
        if declared_key.dtype == object:
            keys.append(key.astype(object).map(_format_key, na_action="ignore").astype("str"))
        elif key.count() and is_numeric(key) != is_numeric(declared_key):
            raise InputError(
                f"The key {name!r} is a number in some partitions and not in others, so a basket "
                "could be split. Give it one type with .astype.",
                code="mixed_key_types",
                column=name,
            )
        elif key.dtype.kind in "mM" and hasattr(
            getattr(key.dtype, "pyarrow_dtype", key.array), "unit"
        ):
            # Nanoseconds end in the year 2262, so the remainder is a key of its own.
            microseconds = key.dt.as_unit("us")
            keys += [microseconds, (key - microseconds).dt.as_unit("ns")]
        else:
            keys.append(key)
    columns = {f"key{index}": key.array for index, key in enumerate(keys)}
    return pd.DataFrame({"item": table.get_column(schema.item).values.array, **columns})


def _format_key(key: object) -> str:
    """Write a key so that 1 and 1.0 are equal, and "1" differs."""
    return format_value(key) if isinstance(key, Real) else f"'{key}"
