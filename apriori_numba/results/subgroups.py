"""`Subgroups`: the result of `find_subgroups`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import log
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import memory
from ..data.provenance import Provenance
from ..data.table import Table
from ..data.vocabulary import ColumnEncoding, ItemVocabulary, encode_items
from ..exceptions import Arguments, InputError
from ..kernels.ragged import Ragged
from ..rules.ruleset import contains_any
from ..subgroups.conditions import Condition, encode_table, match_conjunctions, merge_bounds
from ..subgroups.evidence import SIGNIFICANCE_LEVEL, Measurements, measure_subgroups
from ..subgroups.validation import ResolvedTarget, TargetSource, resolve_target, to_table
from ..typing import Array, Frame
from ..views.explorer.source import ExplorerSource
from ..views.plots import SubgroupPlots
from ..views.protocols import SubgroupTarget
from ..views.text import format_count, format_itemset
from .base import Measures, ResultTable
from .export import to_collections
from .metadata import attach_metadata

type RowValues = str | int | Sequence[float] | Array | pd.Series
"""The name of a column, or a number for each row."""


class SubgroupTable(NamedTuple):
    """The stored columns of `Subgroups`."""

    itemsets: Ragged
    counts: Array
    means: Array
    scores: Array
    evidence: Array
    signs: Array
    """1 for a subgroup that was found for its high mean, and -1 for a low one."""

    @classmethod
    def from_measurements(
        cls, itemsets: Ragged, measured: Measurements, signs: Array, log_levels: Array | float
    ) -> SubgroupTable:
        """Orient the scores by `signs`, and test each at the log of its significance level."""
        scores = signs * measured.scores + 0.0  # The sum turns -0.0 into 0.0.
        is_strong = (scores > 0) & (measured.log_p_values <= log_levels)
        evidence = np.where(is_strong, "strong", "weak").astype(object)
        return cls(itemsets, measured.counts, measured.means, scores, evidence, signs)

    def take(self, rows: Array) -> SubgroupTable:
        """Copy the `rows` at these indices."""
        return SubgroupTable(self.itemsets.take_rows(rows), *(each[rows] for each in self[1:]))


class TargetSummary(NamedTuple):
    """The target on the table that the subgroups were measured on."""

    source: TargetSource
    row_count: int
    missing_count: int
    overall_mean: float
    is_share: bool
    is_weighted: bool

    @classmethod
    def from_target(cls, resolved: ResolvedTarget, table: Table) -> TargetSummary:
        """Summarize the target that was `resolved` on `table`."""
        target = resolved.target
        is_share = bool(((target.values == 0) | (target.values == 1)).all())
        counts = len(target), len(table) - len(target)
        return cls(resolved.source, *counts, target.mean, is_share, target.is_weighted)


class Subgroups(ResultTable):
    """Groups of a table's rows whose mean of a target differs from the overall mean, best first.

    The columns are `conditions`, `length`, `count`, `support`, `mean`, `difference`, `score` and
    `evidence`. Indexing with a column name returns that column as an array. Indexing with a slice,
    a boolean mask or row indices selects rows.

    Examples
    --------
    >>> import apriori_numba as an
    >>> subgroups = an.find_subgroups(an.datasets.iris(), "species=setosa")
    >>> subgroups[subgroups["evidence"] == "strong"]["count"].tolist()[0] >= 40
    True
    """

    _ITEMSET_COLUMNS = ("conditions",)
    _DEFAULT_COLUMNS = ("length", "count", "support", "mean", "difference", "score", "evidence")
    _EXTRA_COLUMNS = ("sign",)
    _DEFAULT_MEASURE = "score"
    _TRANSACTION_NOUN = "rows"

    def __init__(
        self,
        rows: SubgroupTable,
        vocabulary: ItemVocabulary,
        conditions: Sequence[Condition],
        summary: TargetSummary,
    ) -> None:
        self._rows, self._vocabulary, self._conditions = rows, vocabulary, conditions
        self._summary, self._fingerprint = summary, None

    def __len__(self) -> int:
        return len(self._rows.counts)

    @property
    def n(self) -> int:
        """The number of rows that have a target.

        Examples
        --------
        >>> import apriori_numba as an
        >>> an.find_subgroups(an.datasets.iris(), "species=setosa").n
        150
        """
        return self._summary.row_count

    @property
    def missing_count(self) -> int:
        """The number of rows that were left out because they have no target.

        Examples
        --------
        >>> import apriori_numba as an
        >>> an.find_subgroups(an.datasets.iris(), "species=setosa").missing_count
        0
        """
        return self._summary.missing_count

    @property
    def target(self) -> str:
        """The name of the target.

        Examples
        --------
        >>> import apriori_numba as an
        >>> an.find_subgroups(an.datasets.iris(), "species=setosa").target
        'species=setosa'
        """
        return self._summary.source.name

    @property
    def overall_mean(self) -> float:
        """The mean of the target over all rows, from which `difference` is measured.

        Examples
        --------
        >>> import apriori_numba as an
        >>> round(an.find_subgroups(an.datasets.iris(), "species=setosa").overall_mean, 3)
        0.333
        """
        return self._summary.overall_mean

    @property
    def plot(self) -> SubgroupPlots:
        """Plots: `.plot.bar()`.

        Examples
        --------
        >>> import apriori_numba as an
        >>> axes = an.find_subgroups(an.datasets.iris(), "species=setosa").plot.bar()
        """
        return SubgroupPlots(self, self._get_view_target())

    def matches(self, table: Frame) -> pd.DataFrame:
        """Find the rows of a table that belong to each subgroup.

        Parameters
        ----------
        table : pandas, Polars or Arrow table
            It needs only the columns that the conditions name. A missing cell or an unseen category
            meets no condition.

        Returns
        -------
        pandas.DataFrame
            Booleans, with the index of `table`, and a column for each subgroup that is named by its
            conditions.

        Examples
        --------
        >>> import apriori_numba as an
        >>> flowers = an.datasets.iris()
        >>> subgroups = an.find_subgroups(flowers, "species=setosa")
        >>> subgroups.matches(flowers).sum().tolist() == subgroups["count"].tolist()
        True
        """
        source = to_table(table)
        conjunctions = [[self._conditions[x] for x in row] for row in self._rows.itemsets.tolist()]
        names = [format_itemset(each.label for each in row) for row in conjunctions]
        with memory.guard_memory():
            return pd.DataFrame(match_conjunctions(source, conjunctions), source.index, names)

    def evaluate(
        self,
        table: Frame,
        target: RowValues | None = None,
        *,
        sample_weight: RowValues | None = None,
    ) -> Subgroups:
        """Measure the same subgroups on held-out rows.

        `evidence` is corrected only for the number of these subgroups, so `table` must have taken
        no part in the search. A subgroup that differs in the opposite direction has a negative
        score.

        Parameters
        ----------
        table : pandas, Polars or Arrow table
            It needs the columns that the conditions name.
        target : str, array or Series, optional
            As in `find_subgroups`. By default, the same column. Required if the target was not one.
        sample_weight : str, array or Series, optional
            As in `find_subgroups`. By default, the same column if the weights were one, and
            otherwise equal weights.

        Returns
        -------
        Subgroups
            The same conditions in the same order, with the statistics of `table`.

        Examples
        --------
        >>> import apriori_numba as an
        >>> flowers = an.datasets.iris()
        >>> an.find_subgroups(flowers[::2], "species=setosa").evaluate(flowers[1::2]).n
        75
        """
        source, data = self._summary.source, to_table(table)
        if target is None and source.column is None:
            raise InputError(
                t"The target {source.name!r} was not a column of the table, so pass its values for "
                t"these rows as {Arguments(target=...)}.",
                code="target_required",
            )
        with memory.guard_memory():
            resolved = resolve_target(
                data,
                source.name if target is None else target,
                source.weight_column if sample_weight is None else sample_weight,
            )
            used = self._restrict_vocabulary()
            item_rows = encode_table(data, used._conditions).pack(resolved.rows)
            measured = measure_subgroups(item_rows, used._rows.itemsets, resolved.target)
        log_level = log(SIGNIFICANCE_LEVEL / max(len(self), 1))
        itemsets, signs = self._rows.itemsets, self._rows.signs
        rows = SubgroupTable.from_measurements(itemsets, measured, signs, log_level)
        summary = TargetSummary.from_target(resolved, data)
        result = Subgroups(rows, self._vocabulary, self._conditions, summary)
        step = (
            f"They were then measured on {format_count(summary.row_count, 'other rows')}, to which "
            "all figures refer."
        )
        return attach_metadata(
            result, self._metadata.with_data(get_table_provenance(data)).with_step(step)
        )

    def _select_rows(self, rows: Array | None) -> Subgroups:
        selected = self._rows if rows is None else self._rows.take(rows)
        return Subgroups(selected, self._vocabulary, self._conditions, self._summary)

    def _remap_items(self, id_map: Array, vocabulary: ItemVocabulary) -> Subgroups:
        offsets, item_ids = self._rows.itemsets
        rows = self._rows._replace(itemsets=Ragged(offsets, id_map[item_ids]))
        conditions = [self._conditions[self._vocabulary.id_by_label[x]] for x in vocabulary.labels]
        return Subgroups(rows, vocabulary, conditions, self._summary)

    def _compute_builtin_column(self, name: str) -> Array:
        rows = self._rows
        match name:
            case "length":
                lengths = [self._conditions[item].length for item in rows.itemsets.values]
                return rows.itemsets.sum_by_row(np.array(lengths, np.int64))
            case "support":
                return rows.counts / self.n
            case "difference":
                return rows.means - self.overall_mean
        stored = {"count": rows.counts, "mean": rows.means, "score": rows.scores}
        return (stored | {"evidence": rows.evidence, "sign": rows.signs})[name].copy()

    def _list_used_items(self) -> Array:
        return self._rows.itemsets.values

    def _get_item_ids(self, column: str) -> Ragged:
        return self._rows.itemsets

    def _make_tuple_columns(self) -> dict[str, Array]:
        return {"conditions": to_collections(self._rows.itemsets, self._vocabulary.labels)}

    def _contains_any(self, column: str, item_mask: Array) -> Array:
        return contains_any(self._rows.itemsets, item_mask)

    def _prepare_saving(self, table: pa.Table) -> tuple[pa.Table, dict[str, object]]:
        if "sign" not in table.column_names:
            table = table.append_column("sign", pa.array(self._rows.signs))
        summary = self._summary
        return table, {
            "type": "subgroups",
            "conditions": self._conditions,
            "target": summary.source,
            "overall_mean": summary.overall_mean,
            "is_share": summary.is_share,
            "is_weighted": summary.is_weighted,
            "missing_count": summary.missing_count,
        }

    def _get_view_target(self) -> SubgroupTarget:
        return SubgroupTarget(self.target, self.overall_mean, self._summary.is_share)

    def _make_explorer_source(self, measures: Measures) -> ExplorerSource[Subgroups]:
        source = super()._make_explorer_source(measures)
        return source._replace(transaction_noun="rows", target=self._get_view_target())

    def _describe_data(self) -> str:
        weights = " Means and scores use survey weights." * self._summary.is_weighted
        rows = format_count(self.n, "rows")
        return " ".join([f"The data is {rows} of a table.{weights}", *self._describe_omissions()])

    def _describe_omissions(self) -> list[str]:
        rows = format_count(self.missing_count, "rows")
        return [f"This leaves out {rows} without a target."] if self.missing_count else []

    def _list_footer_sentences(self) -> list[str]:
        statistic = "share" if self._summary.is_share else "mean"
        subject = f"{'weighted ' * self._summary.is_weighted}{statistic} of {self.target}"
        return [f"The overall {subject} is {self.overall_mean:,.6g}.", *self._describe_omissions()]


def encode_conjunctions(
    conditions: Sequence[Condition], itemsets: Ragged
) -> tuple[Ragged, ItemVocabulary, list[Condition]]:
    """Convert `itemsets` of `conditions` to sorted item IDs, where an interval is one item.

    Also returns the vocabulary, and the condition of each item.
    """
    conjunctions = [merge_bounds(conditions[x] for x in row) for row in itemsets.tolist()]
    by_label = {each.label: each for row in (conditions, *conjunctions) for each in row}
    vocabulary, labels_by_column = encode_items(list(by_label))[1], defaultdict(list)
    for label, condition in by_label.items():
        labels_by_column[condition.column].append(label)
    columns = {name: ColumnEncoding(None, tuple(own)) for name, own in labels_by_column.items()}
    rows = [sorted(vocabulary.id_by_label[each.label] for each in row) for row in conjunctions]
    ordered = [by_label[label] for label in vocabulary.labels]
    return Ragged.from_lists(rows), replace(vocabulary, columns=columns), ordered


def get_table_provenance(table: Table) -> Provenance:
    """Return the files that `table` was read from, and the rows that reading left out."""
    return Provenance(tuple(dict.fromkeys(table.context.file_names))).with_omissions(
        table.context.log
    )
