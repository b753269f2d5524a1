"""Computing the view for a state of the controls, with the result's own `filter`."""

import numpy as np

from ...kernels.arrays import argsort_smallest
from ...typing import Array
from ..protocols import ResultView
from .source import ExplorerSource, encode_column
from .spec import GRID_SHAPE, MAX_POINTS, PAGE_SIZE, Json


class QueryEngine[R: ResultView]:
    """Evaluates states. The last filtered rows and plot are cached for paging and sorting."""

    def __init__(self, source: ExplorerSource[R]) -> None:
        self._source = source
        self._index_by_item = {item: index for index, item in enumerate(source.items)}
        self._cache: tuple[list[object], R, Json] | None = None

    def compute_view(self, state: Json) -> Json:
        """Return the plot and one page of the table, with the `state` that they belong to."""
        rows, plot = self._filter_and_plot(state)
        rows = self._filter_by_box(rows, state)
        page = max(min(state["page"], (len(rows) - 1) // PAGE_SIZE), 0)
        page_rows = rows[
            self._argsort_rows(rows, state, (page + 1) * PAGE_SIZE)[page * PAGE_SIZE :]
        ]
        table = self._serialize_rows(page_rows, self._source.column_names)
        return {"state": state, "matchCount": len(rows), "page": page, "rows": table, "plot": plot}

    def select_rows(self, state: Json) -> R:
        """Return all rows of the table, in its order."""
        rows = self._filter_by_box(self._filter_and_plot(state)[0], state)
        return rows[self._argsort_rows(rows, state, len(rows))]

    def _filter_and_plot(self, state: Json) -> tuple[R, Json]:
        """Return the rows that pass the bounds and the item filters, and their plot."""
        key = [state[name] for name in ("bounds", "items", "x", "y", "color")]
        if self._cache is None or self._cache[0] != key:
            conditions: dict[str, object] = {
                condition: [self._source.items[index] for index in indices]
                for condition, indices in state["items"].items()
                if indices
            }
            rows = self._source.result
            for name, (minimum, maximum) in state["bounds"].items():
                if name == "evidence" and self._source.has_builtin_column(name):
                    levels = encode_column(rows, name)
                    rows = rows[(minimum <= levels) & (levels <= maximum)]
                else:
                    conditions |= {f"min_{name}": minimum, f"max_{name}": maximum}
            rows = rows.filter(**conditions) if conditions else rows
            names = [state["x"], state["y"], state["color"]]
            x, y, colors = (rows[name].astype(float, copy=False) for name in names)
            finite_rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
            sample = downsample_points(x[finite_rows], y[finite_rows], colors[finite_rows])
            plot = {
                "rowCount": len(rows),
                "finiteCount": len(finite_rows),
                "points": self._serialize_rows(rows[finite_rows[sample]], names),
            }
            self._cache = key, rows, plot
        return self._cache[1:]

    def _filter_by_box(self, rows: R, state: Json) -> R:
        for axis, (minimum, maximum) in zip("xy", state["box"] or (), strict=False):
            rows = rows.filter(**{f"min_{state[axis]}": minimum, f"max_{state[axis]}": maximum})
        return rows

    def _argsort_rows(self, rows: R, state: Json, count: int) -> Array:
        """Return the indices of the first `count` of `rows` in the table's order."""
        column, is_ascending = state["sort"], state["ascending"]
        if column is None:
            return np.arange(min(count, len(rows)))
        if column in self._source.itemset_columns:
            itemsets = self._encode_itemsets(rows[column])
            order = sorted(range(len(rows)), key=itemsets.__getitem__, reverse=not is_ascending)
            return np.array(order[:count], np.int64)
        values = encode_column(rows, column)
        return argsort_smallest(values if is_ascending else -values, count)

    def _encode_itemsets(self, itemsets: Array) -> list[list[int]]:
        return [[self._index_by_item[item] for item in items] for items in itemsets]

    def _serialize_rows(self, rows: R, names: list[str]) -> list[Json]:
        """Convert the itemsets and the columns `names` of `rows` to JSON values."""
        itemsets = (self._encode_itemsets(rows[name]) for name in self._source.itemset_columns)
        numbers = (map(_to_json_number, encode_column(rows, name).tolist()) for name in names)
        pairs = zip(zip(*itemsets, strict=True), zip(*numbers, strict=True), strict=True)
        return [{"itemsets": sets, "numbers": values} for sets, values in pairs]


def _to_json_number(value: float) -> float | str:
    """Convert NaN and infinity, which JSON lacks, to strings that JavaScript's `Number` parses."""
    return value if np.isfinite(value) else str(value).replace("inf", "Infinity")


def downsample_points(x: Array, y: Array, colors: Array) -> Array:
    """Return the indices of all points or, above `MAX_POINTS`, the extremes and each cell's best.

    >>> x = np.arange(10_000.0)
    >>> downsample_points(x, 0 * x, -x)[[0, 1, -1]].tolist()
    [0, 143, 9999]
    """
    if len(x) <= MAX_POINTS:
        return np.arange(len(x))
    x_bin_count, y_bin_count = GRID_SHAPE
    cells = _assign_bins(x, x_bin_count) * y_bin_count + _assign_bins(y, y_bin_count)
    colors, max_colors = np.fmax(colors, -np.inf), np.full(x_bin_count * y_bin_count, -np.inf)
    np.maximum.at(max_colors, cells, colors)
    best_rows = np.flatnonzero(colors == max_colors[cells])
    first_rows = np.full(len(max_colors), len(x))
    np.minimum.at(first_rows, cells[best_rows], best_rows)
    extremes = [x.argmin(), x.argmax(), y.argmin(), y.argmax()]
    return np.union1d(first_rows[first_rows < len(x)], extremes)


def _assign_bins(values: Array, bin_count: int) -> Array:
    scaled = (values - values.min()) / (np.ptp(values) or 1) * bin_count
    return np.minimum(scaled.astype(np.int64), bin_count - 1)
