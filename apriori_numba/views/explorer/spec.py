"""The spec that the front end receives once: columns, items, descriptions and the initial state."""

import math
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np

from ...typing import Array
from ..protocols import EVIDENCE_LEVELS, ResultView
from ..text import escape_unprintable, format_item
from .columns import describe_column, describe_itemset_column
from .numbers import Currency
from .source import ExplorerSource

type Json = dict[str, Any]

PAGE_SIZE = 20
MAX_POINTS = 3000
"""Above this row count, the plot shows the best row in each cell of a grid, and the extremes."""
GRID_SHAPE = 70, 40
_MAX_SLIDER_STOPS = 200
_PREFERRED_AXES = {
    "rules": ("support", "confidence", "lift"),
    "itemsets": ("support", "length", "count"),
    "subgroups": ("support", "mean", "score"),
}


def build_spec[R: ResultView](
    source: ExplorerSource[R], columns: dict[str, Array], currency: Currency, *, is_report: bool
) -> Json:
    """Build the spec of `source`, whose encoded `columns` are given.

    A report has headings in plain words. The widget has the names that Python code uses.
    """

    def describe_heading(name: str, heading: str, description: str) -> Json:
        heading = heading[0].upper() + heading[1:] if is_report else name.replace("_", " ")
        texts = {"heading": heading, "description": description}
        return {"name": name} | {key: escape_unprintable(text) for key, text in texts.items()}

    def describe_values(name: str, values: Array) -> Json:
        heading, number_format, description = describe_column(
            source, name, has_currency=any(currency)
        )
        is_integer = number_format == "number" and values.dtype.kind != "f"
        return describe_heading(name, heading, description) | {
            "format": "integer" if is_integer else number_format,
            "varies": _has_distinct_values(values),
            "stops": _choose_slider_stops(values),
        }

    column_specs = [describe_values(name, values) for name, values in columns.items()]
    axis_names = [
        column["name"]
        for column in column_specs
        if column["varies"] and column["format"] != "level"
    ]
    return {
        "rowNoun": source.row_noun,
        "itemNoun": source.item_noun,
        "rowCount": len(source.result),
        "itemsetColumns": [
            describe_heading(name, *describe_itemset_column(source, name))
            for name in source.itemset_columns
        ],
        "columns": column_specs,
        "axisNames": axis_names,
        "levels": EVIDENCE_LEVELS,
        "currency": currency._asdict(),
        "items": [escape_unprintable(str(item)) for item in source.items],
        "codes": [escape_unprintable(str(code)) for code in source.item_codes],
        "csvItems": [format_item(item) for item in source.items] if is_report else [],
        "dataDescription": "" if is_report else escape_unprintable(describe_data(source)),
        "steps": [escape_unprintable(step) for step in source.steps],
        "isReport": is_report,
        "pageSize": PAGE_SIZE,
        "maxPoints": MAX_POINTS,
        "gridShape": GRID_SHAPE,
        "initialState": {
            "bounds": {},
            "items": {},
            **_choose_axes(_PREFERRED_AXES[source.row_noun], axis_names),
            "box": None,
            "sort": source.default_sort,
            "ascending": False,
            "page": 0,
        },
    }


def describe_data[R: ResultView](source: ExplorerSource[R]) -> str:
    """Describe the size of the data, its files, and what was dropped or left out."""
    names = source.file_names
    listed_names = (
        ", ".join(names) if len(names) <= 3 else f"{len(names):,} files, {names[0]} first"
    )
    origin = [f"It was read from {listed_names}."] if names else []
    return " ".join([source.data_description, *origin, *source.data_notes])


def _has_distinct_values(values: Array) -> bool:
    """Return whether `values` differ, where NaN equals itself."""
    return len(values) > 0 and not np.array_equal(
        values, np.broadcast_to(values[0], values.shape), equal_nan=bool(np.isnan(values[0]))
    )


def _choose_axes(preferred_names: tuple[str, str, str], axis_names: list[str]) -> dict[str, str]:
    """Replace each of `preferred_names` that never varies by an unused one of `axis_names`."""
    unused_names = (name for name in reversed(axis_names) if name not in preferred_names)
    fallback = axis_names[0] if axis_names else "count"
    names = (
        name if name in axis_names else next(unused_names, fallback) for name in preferred_names
    )
    return dict(zip(("x", "y", "color"), names, strict=True))


def _choose_slider_stops(values: Array) -> list[float]:
    """Choose quantiles of `values`, rounded down so that each as a minimum keeps its own row."""
    if not len(values := values[np.isfinite(values)]):
        return []
    sample = np.sort(values[:: len(values) // 10_000 + 1])
    stops = [values.min(), *sample[:: math.ceil(len(sample) / _MAX_SLIDER_STOPS)], values.max()]
    if values.dtype.kind != "f":
        return sorted(set(map(int, stops)))
    context = Context(prec=3, rounding=ROUND_FLOOR)
    return sorted({float(context.create_decimal(repr(float(stop)))) for stop in stops})
