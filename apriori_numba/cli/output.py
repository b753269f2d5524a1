"""Writing a result to a file, to a terminal or to a pipe."""

import os
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

lazy import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

import apriori_numba as an

from .. import checks
from ..exceptions import Parameter
from ..extras import import_optional
from .inputs import STANDARD_INPUT
from .messages import print_note, translate_errors
from .options import IMAGE_SUFFIXES, Options
lazy from ..data.table import format_value
lazy from ..experiment import Experiment
lazy from ..results import base, export
lazy from ..results.base import Measures, ResultTable
lazy from ..views import text
lazy from ..views.explorer.report import check_report_options

_TERMINAL_ROW_COUNT = 20
_FULL_OUTPUT_HINT = "For all, use -o FILE or a pipe."
_ITEMSET_COLUMNS = ("itemset", "antecedent", "consequent")
_COMPARISON_TABLES = {
    "Is it more or less common in a group?": ("support", "rest_support", "support_q"),
    "Are the sides more or less associated in a group?": ("lift", "rest_lift", "association_q"),
}
"""The columns of each table that a terminal shows of a comparison. The last is the sort key."""


def check_output(options: Options, suffixes: Collection[str]) -> None:
    """Reject an `output` that cannot be written, before any data is read."""
    if options.keys() & {"title", "currency"}:
        output_suffix = Path(options.get("output", "")).suffix.lower()
        check_report_options(output_suffix, options.get("title"), options.get("currency"))
    if "output" not in options:
        return
    path = checks.check_path(options["output"])
    checks.check_choice("The output's suffix", suffix := path.suffix.lower(), suffixes)
    if "compare" in options and suffix not in checks.TABLE_SUFFIXES:
        raise an.InputError("--compare gives a table: save it as .xlsx, .csv or .parquet.")
    _check_not_input(path, options)
    export.check_output_directory(path)
    if suffix in IMAGE_SUFFIXES:
        import_optional("matplotlib", "plot")
    elif suffix == ".xlsx":
        import_optional("openpyxl", "xlsx")
    elif suffix == ".html":
        import_optional("plotly", "explore")


def _check_not_input(path: Path, options: Options) -> None:
    """Reject an output `path` that is an input file under any name, or is in an input directory."""
    lookups = (options[name] for name in ("evaluate", "parents", "item_names") if name in options)
    targets = [path, *path.resolve().parents] if path.exists() else path.resolve().parents
    for name in (*options.get("file", ()), *lookups):
        with suppress(OSError, ValueError):  # Reading reports an input that cannot be opened.
            is_stdin = name == STANDARD_INPUT
            status = os.fstat(sys.stdin.fileno()) if is_stdin else checks.check_path(name).stat()
            if any(os.path.samestat(status, target.stat()) for target in targets):
                break
    else:
        return
    raise an.InputError(
        t"{Parameter('output')} {path} would change the input {name!r}. Choose another file.",
        code="output_is_input",
    )


def write_result(
    result: ResultTable, options: Options, grouped_data: an.Transactions | None = None
) -> None:
    """Write all rows to `output` or to a pipe, or else print the top rows on the terminal.

    With `grouped_data`, the rows are also compared between its groups.
    """
    by = options.get("sort_by", base.get_default_measure(result))
    if _is_for_terminal(options):
        rows = result.top(options.get("top", _TERMINAL_ROW_COUNT), by)
        is_truncated = len(rows) < len(result)
        note = f"The top {len(rows):,} by {by}. {_FULL_OUTPUT_HINT}" if is_truncated else ""
        _print_rows(rows, len(result), _list_measures(options, by), note, grouped_data)
    else:
        is_sorted = options.keys() & {"top", "sort_by"}
        rows = result.top(options.get("top", len(result)), by) if is_sorted else result
        _write_rows(rows, options, _list_measures(options, by), grouped_data)


def write_ranked_rules(
    rules: an.Rules, options: Options, by: str, grouped_data: an.Transactions | None
) -> None:
    """Like `write_result`, but always sorted. Without `top`, a terminal gets a shortlist."""
    is_shortlist = "shortlist" in options or (_is_for_terminal(options) and "top" not in options)
    if is_shortlist:
        rows = rules.shortlist(options.get("shortlist", _TERMINAL_ROW_COUNT), by)
    else:
        rows = rules.top(len(rules), by)
    rows = rows.top(options["top"], by) if "top" in options else rows
    if not _is_for_terminal(options):
        _write_rows(rows, options, _list_measures(options, by), grouped_data)
        return
    note = f"{'A shortlist of' if is_shortlist else 'The top'} {len(rows):,}, ranked by {by}."
    is_truncated = len(rows) < len(rules) and not options.keys() & {"shortlist", "top"}
    note = f"{note} {_FULL_OUTPUT_HINT}" if is_truncated else note
    _print_rows(rows, len(rules), _list_measures(options, by), note, grouped_data)


def write_item_rules(
    rules: an.Rules, options: Options, by: str, grouped_data: an.Transactions | None
) -> None:
    """Like `write_result`, but a file or a pipe without `top` keeps the order by antecedent."""
    if _is_for_terminal(options) or "top" in options:
        write_result(rules, options | {"sort_by": by}, grouped_data)
    else:
        _write_rows(rules, options, _list_measures(options, by), grouped_data)


def _list_measures(options: Options, by: str) -> list[str]:
    """List the additional columns, including the sort key `by`."""
    return [*options.get("measures", ()), by, *["log_fisher_p"] * (by == "fisher_p")]


def _is_for_terminal(options: Options) -> bool:
    return "output" not in options and sys.stdout.isatty()


def _print_rows(
    rows: ResultTable,
    total_count: int,
    measures: Measures,
    note: str,
    grouped_data: an.Transactions | None,
) -> None:
    subject = text.format_count(total_count, type(rows).__name__.lower())
    title = f"{subject} from {text.format_count(rows.n, base.get_transaction_noun(rows))}"
    columns = {k: v for k, v in base.get_columns(rows, measures).items() if k != "length"}
    text.print_table(text.Summary(title, columns, note, base.get_footer(rows)))
    if grouped_data is not None:
        comparison = _compare_groups(rows, grouped_data)
        for title, names in _COMPARISON_TABLES.items():
            if names[-1] in comparison:
                text.print_table(_summarize_comparison(comparison, title, names))


def _write_rows(
    rows: ResultTable, options: Options, measures: Measures, grouped_data: an.Transactions | None
) -> None:
    subject = text.format_count(len(rows), type(rows).__name__.lower())
    if grouped_data is not None:
        subject = f"the comparison of {subject}"
        _write_comparison(rows, options, measures, grouped_data)
    elif "output" in options:
        title, currency = options.get("title"), options.get("currency")
        rows.save(options["output"], measures, title=title, currency=currency)
    else:
        export.write_csv(base.iter_text_tables(rows, measures), sys.stdout.buffer)
    sys.stdout.flush()
    if "output" in options:
        print_note(f"Saved {subject} to {options['output']}")


def _compare_groups(rows: ResultTable, data: an.Transactions) -> pd.DataFrame:
    """Compare by the column of `--compare`, which was read as the first attribute."""
    assert isinstance(rows, an.Itemsets | an.Rules)
    with translate_errors(by="compare"):
        return rows.compare(data, data.attributes.columns[0])


def _summarize_comparison(
    comparison: pd.DataFrame, title: str, names: Sequence[str]
) -> text.Summary:
    """Select the columns `names`, in the rows with the lowest values of the last of them."""
    rows = comparison.dropna(subset=names[-1]).nsmallest(_TERMINAL_ROW_COUNT, names[-1])
    names = [*(name for name in _ITEMSET_COLUMNS if name in rows), "group", "count", *names]
    columns = {name: rows[name].to_numpy() for name in names}
    columns["group"] = np.array([format_value(group) for group in rows["group"]], object)
    note = f"By ascending {names[-1]}. Above 0.05, chance may explain the difference."
    return text.Summary(title, columns, note)


def _write_comparison(
    rows: ResultTable, options: Options, measures: Measures, data: an.Transactions
) -> None:
    """Write the comparison as one table. A workbook also gets a sheet of the `rows`."""
    comparison = _compare_groups(rows, data)
    if "output" not in options:
        export.write_csv([_format_comparison(comparison, ".csv")], sys.stdout.buffer)
        return
    path = checks.check_path(options["output"])
    table = _format_comparison(comparison, suffix := path.suffix.lower())
    with export.write_atomically(path) as temporary_path:
        if suffix == ".xlsx":
            export.check_row_limit(max(len(table), len(rows)), export.MAX_SHEET_ROWS, "A sheet")
            batches = base.iter_text_tables(rows, measures)
            export.write_xlsx({type(rows).__name__: batches, "Comparison": [table]}, temporary_path)
        elif suffix == ".parquet":
            pq.write_table(table, temporary_path)
        else:
            with temporary_path.open("wb") as file:
                export.write_csv([table], file)


def _format_comparison(comparison: pd.DataFrame, suffix: str) -> pa.Table:
    """Convert the itemsets and the groups to text. In CSV, a group cannot start a formula."""

    def format_group(group: object) -> str:
        label = text.escape_unprintable(format_value(group))
        is_formula = suffix == ".csv" and isinstance(group, str) and label[:1] in "=+-@"
        return f"'{label}" if is_formula else label

    columns = {name: cells.to_numpy() for name, cells in comparison.items()}
    for name in columns.keys() & {*_ITEMSET_COLUMNS, "group"}:
        codes, distinct = pd.factorize(comparison[name].to_numpy(object))
        labels = map(format_group if name == "group" else text.format_itemset, distinct)
        columns[name] = pa.array(labels, pa.large_string()).take(codes)
    return pa.table(columns)


def write_experiment(result: Experiment, options: Options) -> None:
    """Save the table or the plot to `output`, or else print the table."""
    if "output" in options:
        with export.write_atomically(checks.check_path(options["output"])) as temporary_path:
            _save_experiment(result, temporary_path)
        print_note(f"Saved the experiment to {options['output']}")
    elif sys.stdout.isatty():
        text.print_table(text.get_summary(result))
    else:
        result.to_pandas().to_csv(sys.stdout, index=False, lineterminator="\n")
        sys.stdout.flush()


def _save_experiment(result: Experiment, path: Path) -> None:
    table, suffix = result.to_pandas(), path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        result.plot().savefig(path)
    else:
        writers = {".csv": table.to_csv, ".parquet": table.to_parquet, ".xlsx": table.to_excel}
        writers[suffix](path, index=False)
