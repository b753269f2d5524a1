"""`ResultTable`: the columnar table that `Itemsets`, `Rules` and `Subgroups` derive from."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import ClassVar, Self, overload

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import checks, memory
from ..data.selection import resolve_rows
from ..data.vocabulary import HasVocabulary, ItemVocabulary
from ..exceptions import InputError, Parameter
from ..extras import import_optional
from ..kernels.arrays import ITEM_DTYPE, argsort_smallest, gather, mask_used
from ..kernels.ragged import Ragged
from ..typing import Array, Items, RowSelection
from ..views.explorer.report import MAX_REPORT_ROWS, check_report_options, render_report
from ..views.explorer.source import ExplorerSource
from ..views.text import Summarizable, Summary, format_count, format_item
from . import export
from .alignment import DataFingerprint
from .metadata import (
    HasMetadata,
    attach_metadata,
    check_assigned_column,
    check_computed_column,
    describe_filter,
)
from .serialization import write_result
lazy from ..views.explorer.widget import Explorer

type Measures = str | Sequence[str] | None

_SUMMARY_ROW_COUNT = 10
_TEXT_BATCH_SIZE = 2**18
_UNKNOWN_STEPS = ("The file that these were loaded from does not say how they were chosen.",)


class ResultTable(Summarizable, HasVocabulary, HasMetadata):
    """A table with one or two columns of itemsets, and numeric columns. `evidence` is text."""

    _ITEMSET_COLUMNS: ClassVar[tuple[str, ...]]
    _DEFAULT_COLUMNS: ClassVar[tuple[str, ...]]
    """The other columns that are always displayed and exported."""
    _MEASURES: ClassVar[tuple[str, ...]] = ()
    """The numeric columns that are computed on request, or with `measures="all"`."""
    _EXTRA_COLUMNS: ClassVar[tuple[str, ...]] = ()
    """The numeric columns that are computed only when they are named."""
    _DEFAULT_MEASURE: ClassVar[str]
    _TRANSACTION_NOUN: ClassVar[str] = "baskets"
    _fingerprint: DataFingerprint | None
    """Identifies the mined data after saving or pickling. The oldest files have none."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def n(self) -> int:
        """The number of baskets that the counts refer to."""

    @abstractmethod
    def _select_rows(self, rows: Array | None) -> Self:
        """Make a result of `rows`, or of all rows if it is None, without metadata."""

    @abstractmethod
    def _remap_items(self, id_map: Array, vocabulary: ItemVocabulary) -> Self:
        """Copy the rows into `vocabulary` through `id_map`, without database or metadata."""

    @abstractmethod
    def _compute_builtin_column(self, name: str) -> Array:
        """Compute the column `name`, which holds no itemsets and is not an assigned one."""

    @abstractmethod
    def _list_used_items(self) -> Array:
        """List the IDs of the rows' items, in any order and with duplicates."""

    @abstractmethod
    def _get_item_ids(self, column: str) -> Ragged:
        """Return the itemset `column` as item IDs."""

    @abstractmethod
    def _make_tuple_columns(self) -> dict[str, Array]:
        """Convert the itemset columns to tuples of labels."""

    @abstractmethod
    def _contains_any(self, column: str, item_mask: Array) -> Array:
        """Return a mask of the rows with an item of `item_mask` in `column`, or in any if ""."""

    @abstractmethod
    def _prepare_saving(self, table: pa.Table) -> tuple[pa.Table, dict[str, object]]:
        """Return `table` with the columns that `load` needs, and the header fields of the type."""

    @abstractmethod
    def _describe_data(self) -> str:
        """Describe the data for the readers of a report."""

    @overload
    def __getitem__(self, key: str) -> Array: ...
    @overload
    def __getitem__(self, key: RowSelection) -> Self: ...
    def __getitem__(self, key: str | RowSelection) -> Array | Self:
        with memory.guard_memory():
            if not isinstance(key, str):
                is_mask = not isinstance(key, slice) and np.asarray(key).dtype.kind in "bO"
                rows = resolve_rows(key, len(self))
                return self._take(rows, "Some of the rows were picked.", is_ordered=not is_mask)
            if key in self._ITEMSET_COLUMNS:
                return self._make_tuple_columns()[key]
            return self._copy_column(key)

    __iter__ = None  # Rows are not objects; iterate over .to_pandas().itertuples().

    def __reduce__(self) -> tuple[object, ...]:
        return object.__new__, (type(self),), vars(self._restrict_vocabulary())

    def top(self, n: int = 10, by: str | None = None) -> Self:
        """Select the best rows, best first. Ties keep their order, and NaN comes last.

        Parameters
        ----------
        n : int, default 10
            The maximum number of rows.
        by : str, optional
            Any numeric column or measure. By default, support for itemsets, lift for rules and
            score for subgroups. Larger is better, except for a p-value.

        Returns
        -------
        Itemsets, Rules or Subgroups
            The selected rows.

        Examples
        --------
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> itemsets.top(1)["itemset"].tolist()
        [('a',)]
        """
        with memory.guard_memory():
            n, by = checks.check_integer("n", n, 0), by or self._DEFAULT_MEASURE
            step = f"The best {n:,} by {by} were kept." if n < len(self) else ""
            rows = argsort_smallest(self._compute_sort_key(by), n)
            return self._take(rows, step, is_ordered=True)

    def filter(self, **conditions: float | Items | None) -> Self:
        """Select the rows that meet all conditions.

        Parameters
        ----------
        **conditions
            A condition that is None is ignored.

            - `min_<column>`, `max_<column>`: inclusive bounds on any numeric column or measure.
            - `has`, and for rules `antecedent_has` and `consequent_has`: an item or items, all of
              which are required. A table's column name requires one of its items.
            - `lacks`, and for rules `antecedent_lacks` and `consequent_lacks`: an item or items,
              all of which are excluded. A table's column name stands for all its items.
            - `across`, for rules: no item on one side shares a group with an item on the other.
              It is a level of the hierarchy, or a dict or Series from item to group.

        Returns
        -------
        Itemsets, Rules or Subgroups
            The selected rows.

        Examples
        --------
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> itemsets.filter(has="b", min_length=2)["itemset"].tolist()
        [('a', 'b')]
        >>> itemsets.filter(lacks="b")["itemset"].tolist()
        [('a',)]
        """
        column_by_condition = {
            f"{column}_{operator}".lstrip("_"): column
            for operator in ("has", "lacks")
            for column in ("", *self._ITEMSET_COLUMNS)
        }
        with memory.guard_memory():
            mask = np.ones(len(self), bool)
            for name, value in conditions.items():
                column = column_by_condition.get(name)
                if column is None and not name.startswith(("min_", "max_")):
                    raise InputError(
                        f"filter accepts {', '.join(column_by_condition)}, min_<column> and "
                        f"max_<column>, not {name}.",
                        code="unknown_condition",
                        parameter=name,
                    )
                if value is None:
                    continue
                if column is None:
                    values = self._get_numeric_column(name[4:])
                    bound = checks.check_number(name, value)
                    mask &= values >= bound if name.startswith("min_") else values <= bound
                elif name.endswith("lacks"):
                    item_mask = self._vocabulary.get_mask(checks.to_list(value))
                    mask &= ~self._contains_any(column, item_mask)
                else:
                    for item in checks.to_list(value):
                        mask &= self._contains_any(column, self._vocabulary.get_mask(item))
            return self._take(mask.nonzero()[0], describe_filter(conditions))

    def assign(self, **columns: Array | pd.Series | Sequence[float] | float) -> Self:
        """Add numeric columns, which can be ranked, filtered, displayed and saved like any other.

        Parameters
        ----------
        **columns : array-like, pandas.Series or number
            The values of each column, by its name. A Series is aligned on the row numbers. The
            name of a built-in column raises `InputError`.

        Returns
        -------
        Itemsets, Rules or Subgroups
            The same rows with the new columns.

        Examples
        --------
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> itemsets.assign(margin=1.5 * itemsets["length"]).top(1, by="margin")
        Itemsets: 1 from 4 baskets
        itemset  length  count  support  margin
        {a, b}        2      2      0.5       3
        """
        reserved_names = [
            "all",
            *(name + suffix for name in self._ITEMSET_COLUMNS for suffix in ("", "_codes")),
            *self._DEFAULT_COLUMNS,
            *self._MEASURES,
            *self._EXTRA_COLUMNS,
        ]
        arrays = {
            name: check_assigned_column(name, values, len(self), reserved_names)
            for name, values in columns.items()
        }
        return attach_metadata(self._select_rows(None), self._metadata.with_columns(arrays))

    def save(
        self,
        path: str | PathLike[str],
        measures: Measures = None,
        *,
        title: str | None = None,
        currency: str | None = None,
    ) -> None:
        """Write a file. If writing fails, an existing file at `path` is left unchanged.

        Parameters
        ----------
        path : str or path-like
            The suffix selects the format: `.parquet`, which `an.load` reads; `.csv`; `.xlsx`; or
            `.html`, for the explorer as one file that needs no network and no Python.
        measures : str or sequence of str, optional
            The names of further measures to add as columns, or `"all"`.
        title : str, optional
            The heading of an `.html` report.
        currency : str, optional
            The unit of money in an `.html` report, such as `"£"` or `"EUR"`.

        Returns
        -------
        None

        Examples
        --------
        >>> import tempfile
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     itemsets.save(f"{directory}/itemsets.csv")
        """
        path = checks.check_path(path)
        if (suffix := path.suffix.lower()) not in checks.SUFFIXES:
            raise InputError(
                t"The suffix of {Parameter('path')} must be one of "
                t"{checks.format_values(checks.SUFFIXES)}, not {suffix!r}.",
                code="invalid_value",
                value=suffix,
            )
        check_report_options(suffix, title, currency)
        if suffix == ".xlsx":
            export.check_row_limit(len(self), export.MAX_SHEET_ROWS, "A sheet")
        if suffix == ".html":
            export.check_row_limit(len(self), MAX_REPORT_ROWS, "A report")
        with memory.guard_memory(), export.write_atomically(path) as temporary_path:
            if suffix == ".parquet":
                self._restrict_vocabulary()._write_parquet(temporary_path, measures)
            elif suffix == ".html":
                report = self._render_report(measures, title, currency)
                temporary_path.write_text(report, encoding="utf-8")
            elif suffix == ".xlsx":
                sheets = {type(self).__name__: iter_text_tables(self, measures)}
                export.write_xlsx(sheets, temporary_path)
            else:
                with temporary_path.open("wb") as file:
                    export.write_csv(iter_text_tables(self, measures), file)

    def explore(self, measures: Measures = None) -> Explorer[Self]:
        """Make a notebook widget with filters, a plot and a table.

        Parameters
        ----------
        measures : str or sequence of str, optional
            The names of further measures to add as columns, or `"all"`.

        Returns
        -------
        Explorer
            The widget. Its `selection` is the rows that pass its filters, in the table's order.

        Examples
        --------
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> itemsets.explore().selection["count"].tolist()
        [3, 2, 2]
        """
        for module in ("ipywidgets", "anywidget", "plotly"):
            import_optional(module, "explore")

        def to_csv(rows: Self) -> bytes:
            export.write_csv(iter_text_tables(rows, measures), file := BytesIO())
            return file.getvalue()

        with memory.guard_memory():
            return Explorer(self._make_explorer_source(measures), to_csv)

    def to_pandas(self, measures: Measures = None) -> pd.DataFrame:
        """Convert to a DataFrame.

        Parameters
        ----------
        measures : str or sequence of str, optional
            The names of further measures to add as columns, or `"all"`.

        Returns
        -------
        pandas.DataFrame
            The rows, with itemsets as tuples.

        Examples
        --------
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> itemsets.top(1).to_pandas()
          itemset  length  count  support
        0    (a,)       1      3     0.75
        """
        with memory.guard_memory():
            return pd.DataFrame(get_columns(self, measures), copy=False)

    def to_arrow(self, measures: Measures = None) -> pa.Table:
        """Convert to an Arrow table.

        Parameters
        ----------
        measures : str or sequence of str, optional
            The names of further measures to add as columns, or `"all"`.

        Returns
        -------
        pyarrow.Table
            The rows, with itemsets as lists.

        Examples
        --------
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> itemsets.top(1).to_arrow().to_pylist()
        [{'itemset': ['a'], 'length': 1, 'count': 3, 'support': 0.75}]
        """
        with memory.guard_memory():
            names = self._resolve_columns(measures)
            lists = {
                name: export.to_arrow_lists(self._get_item_ids(name), self._vocabulary)
                for name in self._ITEMSET_COLUMNS
            }
            return pa.table(lists | self._make_arrow_columns(names, pa.string()))

    # Rows and columns

    def _take(self, rows: Array, step: str = "", *, is_ordered: bool = False) -> Self:
        """Select `rows` with their metadata, and record `step` in it."""
        metadata = self._metadata.take(rows).with_step(step, is_ordered=is_ordered)
        return attach_metadata(self._select_rows(rows), metadata)

    def _get_column(self, name: str) -> Array:
        """Return the column `name`, which may share memory with the result."""
        assigned = self._metadata.assigned_columns
        return assigned[name] if name in assigned else self._compute_builtin_column(name)

    def _get_numeric_column(self, name: str) -> Array:
        """Validate `name`, and return that column unless it is text."""
        self._check_column(name)
        if (values := self._get_column(name)).dtype == object:
            raise InputError(
                f"The column {name!r} holds text, so it has no order and no bounds.",
                code="text_column",
                value=name,
                suggestions={"Select by its value": f"result[result[{name!r}] == 'strong']"},
            )
        return values

    def _make_arrow_columns(self, names: list[str], text_type: pa.DataType) -> dict[str, pa.Array]:
        columns = {name: self._get_column(name) for name in names}
        return {
            k: pa.array(x, text_type if x.dtype == object else None) for k, x in columns.items()
        }

    def _copy_column(self, name: str) -> Array:
        """Validate `name`, and return that column as an array that the caller owns."""
        self._check_column(name)
        is_stored = name == "count" or name in self._metadata.assigned_columns
        return self._get_column(name).copy() if is_stored else self._get_column(name)

    def _compute_sort_key(self, by: str) -> Array:
        """Return keys for which lower is better. P-values use logarithms, as they underflow."""
        is_p_value = by in ("fisher_p", "log_fisher_p")
        return self._get_column("log_fisher_p") if is_p_value else -self._get_numeric_column(by)

    def _check_column(self, name: str) -> None:
        """Raise `InputError` unless `name` is a measure, or a column without itemsets."""
        assigned = self._metadata.assigned_columns
        known_names = *self._DEFAULT_COLUMNS, *assigned, *self._MEASURES, *self._EXTRA_COLUMNS
        if name in known_names:
            return
        message = f"{type(self).__name__} have no numeric column {name!r}."
        available = f"The available ones are {', '.join(known_names)}."
        check_computed_column(name, f"{message} {available}")
        raise InputError(
            f"{message}{checks.suggest_names(name, known_names)} {available}",
            code="unknown_measure",
            value=name,
        )

    def _resolve_columns(self, measures: Measures) -> list[str]:
        """List the other columns to export with `measures`, and check that they fit in memory."""
        names = [*self._DEFAULT_COLUMNS, *self._metadata.assigned_columns]
        for name in () if measures is None else checks.to_list(measures):
            names += self._MEASURES if name == "all" else [name]
        names = list(dict.fromkeys(names))
        for name in names:
            self._check_column(name)
        memory.require_bytes(
            8 * len(self) * (len(names) + 4),
            f"A table of {len(self):,} rows",
            t"Select fewer rows, as with {Parameter('top')}.",
        )
        return names

    # Vocabularies

    @cached_property
    def _used_item_mask(self) -> Array:
        return mask_used(self._list_used_items(), len(self._vocabulary))

    def _restrict_vocabulary(self) -> Self:
        """Copy the result without its database, and with only the labels of its rows."""
        mask = self._used_item_mask
        id_map = (mask.cumsum() - 1).astype(ITEM_DTYPE)
        result = self._remap_items(id_map, self._vocabulary.restrict(mask))
        if self._fingerprint:
            result._fingerprint = self._fingerprint.restrict(mask, self._vocabulary)
        return attach_metadata(result, self._metadata)

    # Files and views

    def _write_parquet(self, path: Path, measures: Measures) -> None:
        table, fields = self._prepare_saving(self.to_arrow(measures))
        itemsets = {name: partial(self._get_item_ids, name) for name in self._ITEMSET_COLUMNS}
        fields = {"n": self.n, **fields}
        write_result(
            path, table, itemsets, self._vocabulary, self._fingerprint, self._metadata, fields
        )

    def _render_report(self, measures: Measures, title: str | None, currency: str | None) -> str:
        """Return the HTML report, which names only the items of the rows."""
        id_map = self._used_item_mask.cumsum() - 1
        columns = map(self._get_item_ids, self._ITEMSET_COLUMNS)
        itemsets = [Ragged(offsets, gather(id_map, item_ids)) for offsets, item_ids in columns]
        return render_report(self._make_explorer_source(measures), itemsets, title, currency)

    def _make_explorer_source(self, measures: Measures) -> ExplorerSource[Self]:
        metadata, items = self._metadata, self._vocabulary.labels[self._used_item_mask].tolist()
        return ExplorerSource(
            result=self,
            row_noun=type(self).__name__.lower(),
            itemset_columns=self._ITEMSET_COLUMNS,
            column_names=self._resolve_columns(measures),
            user_columns=set(metadata.assigned_columns).difference(metadata.computed_names),
            default_sort=None if metadata.is_ordered else self._DEFAULT_MEASURE,
            items=items,
            item_codes=[self._vocabulary.get_product(item).code for item in items],
            data_description=self._describe_data(),
            steps=metadata.steps or _UNKNOWN_STEPS,
            transaction_noun="records" if self._vocabulary.columns else "baskets",
            file_names=metadata.provenance.file_names,
            data_notes=metadata.provenance.notes,
        )

    def _list_footer_sentences(self) -> list[str]:
        """List what is displayed below the rows."""
        return []

    def _summarize(self) -> Summary:
        source = format_count(self.n, self._TRANSACTION_NOUN)
        rows, limit, note = self, _SUMMARY_ROW_COUNT, ""
        if len(self) > limit and self._metadata.is_ordered:
            rows, note = self[:limit], f"the first {limit}"
        elif len(self) > limit:
            rows = self.top(limit)
            note = f"the top {limit} by {self._DEFAULT_MEASURE}; [:{limit}] gives the first"
        title = f"{type(self).__name__}: {len(self):,} from {source}"
        return Summary(title, get_columns(rows), note, self._list_footer_sentences())


def get_default_measure(result: ResultTable) -> str:
    """Return the column that `result.top` ranks by when `by` is None."""
    return result._DEFAULT_MEASURE


def get_transaction_noun(result: ResultTable) -> str:
    """Return the plural noun for what `result.n` counts."""
    return result._TRANSACTION_NOUN


def get_footer(result: ResultTable) -> list[str]:
    """Return the sentences that are displayed below the rows of `result`."""
    return result._list_footer_sentences()


def get_item_ids(result: ResultTable, column: str) -> Ragged:
    """Return the itemset `column` of `result` as item IDs."""
    return result._get_item_ids(column)


def get_columns(result: ResultTable, measures: Measures = None) -> dict[str, Array]:
    """Return the columns of `result.to_pandas(measures)` as arrays."""
    names = result._resolve_columns(measures)
    return result._make_tuple_columns() | {name: result._copy_column(name) for name in names}


def iter_text_tables(result: ResultTable, measures: Measures) -> Iterator[pa.Table]:
    """Yield `result` in at least one batch, with itemsets formatted as `{a, b}`."""
    item_texts = pa.array(map(format_item, result._vocabulary.labels), pa.large_string())
    for start in range(0, max(len(result), 1), _TEXT_BATCH_SIZE):
        batch = result[start : start + _TEXT_BATCH_SIZE]
        texts = {
            name: export.to_arrow_strings(batch._get_item_ids(name), item_texts)
            for name in result._ITEMSET_COLUMNS
        }
        others = batch._make_arrow_columns(batch._resolve_columns(measures), pa.large_string())
        yield pa.table(texts | others)
