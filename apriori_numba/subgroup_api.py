"""The public search `find_subgroups`: validate the arguments, search, and measure the result."""

from collections.abc import Mapping
from dataclasses import replace
from math import log

import numpy as np

from . import checks, memory
from .data.records import check_column_names
from .data.schema import Schema
from .data.table import Table, to_column_names
from .exceptions import InputError, Parameter
from .kernels.threads import limit_threads
from .results.metadata import ResultMetadata, attach_metadata
from .results.subgroups import (
    RowValues,
    Subgroups,
    SubgroupTable,
    TargetSummary,
    encode_conjunctions,
    get_table_provenance,
)
from .subgroups.conditions import (
    DEFAULT_BIN_COUNT,
    MAX_CONDITIONS,
    EncodedTable,
    convert_column,
    derive_conditions,
    find_column,
)
from .subgroups.evidence import compute_search_log_levels, measure_subgroups
from .subgroups.search import SubgroupOptions, search_subgroups
from .subgroups.validation import (
    ResolvedTarget,
    check_condition_columns,
    resolve_target,
    to_table,
)
from .typing import Bins, ColumnNames, Frame
from .views.progress import Progress
from .views.text import format_count

_DIRECTIONS = ("high", "low", "both")
_CONDITION_LIMITS = (MAX_CONDITIONS, MAX_CONDITIONS, 2_500, 500)
"""The maximum number of conditions, for a `max_length` of 1, 2, 3, and more."""


def find_subgroups(
    table: Frame,
    target: RowValues,
    k: int = 20,
    *,
    direction: str = "high",
    max_length: int | None = 3,
    min_count: int = 20,
    bins: Bins = DEFAULT_BIN_COUNT,
    columns: ColumnNames | None = None,
    max_overlap: float = 0.5,
    sample_weight: RowValues | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Subgroups:
    """Find exactly the groups of rows whose mean of a target differs most from the overall mean.

    A subgroup is a conjunction of conditions such as `sex=Male` and `age>=30`. Its score is √N
    times the correlation of membership with the target. It must score at least 3, and over 1.1
    times as much as each subset of its conditions.

    Parameters
    ----------
    table : pandas, Polars or Arrow table
        One row for each record. A missing cell meets no condition.
    target : str, array or Series
        A numeric or boolean column, `"column=value"`, or a number for each row, such as a model's
        errors. A Series is aligned on the index. The target's column, or the one that has a Series'
        name, gives no conditions. Rows with no target are left out.
    k : int, default 20
        The maximum number of subgroups.
    direction : {"high", "low", "both"}, default "high"
        Whether to find means above the overall mean, below it, or on either side.
    max_length : int or None, default 3
        The maximum number of conditions. The bounds of an interval count as two.
    min_count : int, default 20
        The minimum number of rows in a subgroup.
    bins : int, dict or None, default 10
        As in `Transactions.from_table`. Each edge t gives `column>=t` and `column<t`. A numeric
        column that is not cut has an edge at each value but its lowest.
    columns : column name or list of names, optional
        The only columns that give conditions.
    max_overlap : float, default 0.5
        A subgroup is skipped if it shares more than this fraction of the smaller one's rows with a
        better one, unless its mean is at least 1.5 times as far from the overall mean, or on the
        other side of it.
    sample_weight : str, array or Series, optional
        Survey weights, which may be fractional. Means and scores are weighted, and N is Kish's
        effective sample size. Counts are not weighted. Their column gives no conditions.
    threads : int, optional
        As in `mine`.
    progress : bool, optional
        As in `mine`.

    Returns
    -------
    Subgroups
        Best first. Ties go to the shorter subgroup, and then to the earlier columns.

    Examples
    --------
    >>> import pandas as pd
    >>> people = pd.DataFrame({"age": [20, 30, 40, 50] * 25, "hours": [20, 40, 42, 38] * 25})
    >>> find_subgroups(people, "hours", direction="low")
    Subgroups: 1 from 100 rows
    conditions  length  count  support  mean  difference  score  evidence
    {age<30}         1     25     0.25    20         -15  9.869  strong
    The overall mean of hours is 35.
    """
    checks.check_choice("direction", direction, _DIRECTIONS)
    options = SubgroupOptions(
        checks.check_integer("k", k),
        direction,
        checks.check_length_limit("max_length", max_length),
        checks.check_integer("min_count", min_count),
        checks.check_fraction("max_overlap", max_overlap),
    )
    source = to_table(table)
    columns = list(columns) if isinstance(columns, np.ndarray | set) else columns
    names = None if columns is None else to_column_names(table, columns)

    def search(bar: Progress) -> Subgroups:  # A function, so that an error frees its variables.
        resolved = resolve_target(source, target, sample_weight)
        encoded = _encode_conditions(source, resolved, names, bins, options)
        found = search_subgroups(encoded, resolved.target, options, bar)
        measured = measure_subgroups(encoded.pack(), found, resolved.target)
        levels = compute_search_log_levels(
            found.lengths, len(encoded.conditions), options.max_length
        )
        levels -= log(2) * (direction == "both")
        itemsets, vocabulary, conditions = encode_conjunctions(encoded.conditions, found)
        signs = np.sign(measured.scores).astype(np.int64)
        rows = SubgroupTable.from_measurements(itemsets, measured, signs, levels)
        rows = rows._replace(scores=np.minimum.accumulate(rows.scores))  # Ties differ by rounding.
        summary = TargetSummary.from_target(resolved, source)
        metadata = ResultMetadata(
            steps=(_describe_search(options),),
            is_ordered=True,
            provenance=get_table_provenance(source),
        )
        return attach_metadata(Subgroups(rows, vocabulary, conditions, summary), metadata)

    suggestion = t"Lower {Parameter('max_length')} or {Parameter('bins')}, or use fewer columns."
    with (
        limit_threads(None if threads is None else checks.check_integer("threads", threads)),
        Progress(progress, "candidates") as bar,
        memory.guard_memory(suggestion),
    ):
        return search(bar)


def _encode_conditions(
    table: Table,
    resolved: ResolvedTarget,
    names: list[object] | None,
    bins: Bins,
    options: SubgroupOptions,
) -> EncodedTable:
    """Derive the conditions of the columns with these `names`, on the rows that have a target."""
    check_column_names(list(dict.fromkeys(table.names)), Schema("table", bins=bins))
    chosen = {str(name) for name in table.names}
    if names is not None:
        chosen = {str(find_column(table, name).name) for name in names}
    if not (chosen := chosen - resolved.used_names):
        raise InputError(
            f"No column is left for the conditions beside the target {resolved.source.name!r}.",
            code="no_condition_column",
            parameter="columns",
        )
    columns = [convert_column(table, each) for each in table.columns if str(each.name) in chosen]
    table = replace(table, columns=columns)
    if isinstance(bins, Mapping):
        bins = {name: spec for name, spec in bins.items() if str(name) in chosen}
    check_condition_columns(table, bins)
    if len(resolved.rows) < len(table):
        table = table.take(resolved.rows)
    limit = _CONDITION_LIMITS[min(options.max_length, len(_CONDITION_LIMITS)) - 1]
    return derive_conditions(table, bins, min_count=options.min_count, max_count=limit)


def _describe_search(options: SubgroupOptions) -> str:
    """Describe the search for the readers of a report."""
    side = {"high": "above", "low": "below", "both": "above or below"}[options.direction]
    length = f" of up to {format_count(options.max_length, 'conditions')}"
    return (
        f"A search tried every combination{length * (options.max_length < checks.UNLIMITED)} that "
        f"holds in {format_count(options.min_count, 'rows')} or more. It kept at most "
        f"{options.k:,} whose average is most clearly {side} the overall one, "
        "without those that add little to a simpler or a better subgroup."
    )
