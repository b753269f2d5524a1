"""The time and memory of the public calls, by the size of their input."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import zipfile
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
lazy from matplotlib.figure import Figure

import apriori_numba as an
from apriori_numba import Transactions
from apriori_numba.checks import KINDS
from apriori_numba.experiment import measure_median_seconds

from ..comparison import Context
from ..measurement import measure_ms, measure_peak_mb
from ..report import Row, Table
from ..workloads import Workload, make_quest

type Calls = dict[str, Callable[[], Any]]

_SIZES = 100_000, 1_000_000
_SELECTION_JOBS = {"chess": (0.5, (2700, 2480)), "retail": (0.0, (37, 11))}
"""The minimum confidence, and minimum counts that give more rules than each of `_SIZES`."""
_TOP_K_JOBS = (
    *(
        (name, frozendict(top_k=top_k))
        for name in ("chess", "mushroom", "retail", "T10I4D100K", "BMS-WebView-1", "survey 200k")
        for top_k in (100, 10_000, 200_000)
    ),
    ("chess", frozendict(top_k=10, min_length=20)),
    ("chess", frozendict(top_k=10_000, kind="closed")),
    ("mushroom", frozendict(top_k=10_000, kind="generators")),
)
_SALES_OPTIONS = frozendict(
    by="invoice",
    item="sku",
    name="description",
    quantity="quantity",
    value=["quantity", "price"],
    attributes="country",
)
_RUN_AND_PRINT_STATUS = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
runpy.run_module("apriori_numba", run_name="__main__")
"""


class _Command:
    """A run of the command line. A call returns the peak memory of its process, in bytes."""

    def __init__(self, *arguments: str | Path) -> None:
        self._command = [sys.executable, "-c", _RUN_AND_PRINT_STATUS, *arguments]

    def __call__(self) -> int:
        status = subprocess.run(self._command, capture_output=True, check=True, text=True).stderr
        return 1024 * int(status.rpartition("VmHWM:")[2].split()[0])


def _make_format_calls(lists: list[list[str]], iris: pd.DataFrame, directory: Path) -> Calls:
    """Write the files. The workbook is slow to write, so it has a tenth of the rows."""
    (directory / "baskets.json").write_text(json.dumps(lists))
    (directory / "baskets.jsonl").write_text("\n".join(map(json.dumps, lists)))
    with zipfile.ZipFile(
        directory / "baskets.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.write(directory / "baskets.csv", "baskets.csv")
    types = ["numeric"] * 4 + ["{" + ",".join(iris["species"].unique()) + "}"]
    header = (f"@attribute '{name}' {type_}\n" for name, type_ in zip(iris, types, strict=True))
    rows = iris.to_csv(index=False, header=False)
    (directory / "table.arff").write_text(f"@relation iris\n{''.join(header)}@data\n{rows}")
    iris[: len(iris) // 10].to_excel(directory / "table.xlsx", index=False)
    return {
        "read, JSON": lambda: an.read(directory / "baskets.json"),
        "read, JSON lines": lambda: an.read(directory / "baskets.jsonl"),
        "read, zipped CSV": lambda: an.read(directory / "baskets.zip"),
        "read, ARFF": lambda: an.read(directory / "table.arff"),
        "read, xlsx of a tenth": lambda: an.read(directory / "table.xlsx", layout="table"),
    }


def _make_data_calls(row_count: int, directory: Path) -> Calls:
    workload = Workload("", make_quest(row_count, items=300), has_text_labels=True)
    lists = workload.to_lists()
    long = workload.to_long()
    onehot = workload.to_onehot()
    iris = an.datasets.iris(row_count)
    data = Transactions.from_long(long, by="order", item="item")
    long.to_csv(directory / "long.csv", index=False)
    long.to_parquet(directory / "long.parquet")
    iris.to_csv(directory / "table.csv", index=False)
    (directory / "baskets.csv").write_text("\n".join(map(",".join, lists)))
    (directory / "baskets.dat").write_text("\n".join(map(" ".join, lists)).replace("product ", ""))
    long_options = {"by": "order", "item": "item"}
    mine = partial(an.mine, data, cache=False)

    def make_command(*arguments: str) -> _Command:
        return _Command(*arguments, directory / "baskets.dat")

    return {
        "from_baskets": lambda: Transactions.from_baskets(lists),
        "from_long": lambda: Transactions.from_long(long, **long_options),
        "from_onehot, dense": lambda: Transactions.from_onehot(onehot),
        "from_onehot, sparse": lambda: Transactions.from_onehot(workload.matrix),
        "from_table": lambda: Transactions.from_table(iris),
        "concat": lambda: Transactions.concat([data, data]),
        "select rows": lambda: data[::2],
        "count": lambda: data.count(data.items[:2]),
        "map_items": lambda: data.map_items(str.upper),
        "drop": lambda: data.drop(data.items[:2]),
        "containing": lambda: data.containing(data.items[:2]),
        "to_onehot": data.to_onehot,
        "read, long CSV": lambda: an.read(directory / "long.csv", **long_options),
        "read, long Parquet": lambda: an.read(directory / "long.parquet", **long_options),
        "read, CSV of baskets": lambda: an.read(directory / "baskets.csv"),
        "read, FIMI": lambda: an.read(directory / "baskets.dat"),
        "read, table": lambda: an.read(directory / "table.csv", layout="table"),
        **_make_format_calls(lists, iris, directory),
        **{f"mine, {kind}": partial(mine, min_support=0.002, kind=kind) for kind in KINDS},
        "mine, top_k": lambda: mine(top_k=10_000),
        "mine, containing": lambda: mine(
            min_support=0.0005, containing=data.item_counts().index[0]
        ),
        "mine, min_length=5": lambda: mine(min_support=0.002, min_length=5),
        **{
            f"mine, {method}": partial(mine, min_support=0.01, method=method)
            for method in ("levelwise", "partition", "sampling")
        },
        "best_rules": lambda: an.best_rules(data),
        "best_rules, fisher_p": lambda: an.best_rules(data, 100, by="fisher_p"),
        "command: rules at a support": make_command("rules", "--min-support", "0.01"),
        "command: best rules, shortlist": make_command("rules", "--shortlist", "20"),
        "command: closed itemsets": make_command(
            "itemsets", "--kind=closed", "--min-support=0.002"
        ),
        "command: top itemsets": make_command("itemsets", "--top-k=10000", "--min-length=3"),
    }


def _render_plot(plot: Callable[..., Any]) -> None:
    figure = Figure(layout="constrained")
    plot(ax=figure.subplots())
    figure.savefig(os.devnull, format="png")


def _make_rule_calls(rule_count: int, directory: Path) -> Calls:
    data = an.datasets.synthetic(50_000, items=300).map_items("product {}".format)
    itemsets = an.mine(data, min_count=20)
    # Find the shortest prefix of the itemsets that gives rule_count rules.
    itemset_count = bisect_left(
        range(len(itemsets)), rule_count, key=lambda n: len(itemsets[:n].rules(0.2))
    )
    prefix = itemsets[:itemset_count]
    rules = prefix.rules(0.2)[:rule_count]
    assert len(rules) == rule_count
    rules.save(directory / "rules.parquet")
    return {
        "rules": lambda: prefix.rules(0.2),
        "filter": lambda: rules.filter(min_lift=3, has="product 7"),
        "top": lambda: rules.top(20),
        "non_redundant": rules.non_redundant,
        "significant": rules.significant,
        "evaluate": lambda: rules.evaluate(data),
        "recommend, 10,000 baskets": lambda: rules.recommend(data[:10_000]),
        "display": lambda: (repr(rules), rules._repr_html_()),
        "explore": rules.explore,
        **{
            f"plot.{name}": partial(_render_plot, getattr(rules.plot, name))
            for name in ("scatter", "matrix", "graph")
        },
        "to_pandas": rules.to_pandas,
        "to_arrow, all measures": lambda: rules.to_arrow("all"),
        "save, Parquet": lambda: rules.save(directory / "rules.parquet"),
        "save, CSV": lambda: rules.save(directory / "rules.csv"),
        "load": lambda: an.load(directory / "rules.parquet"),
        "pickle": lambda: pickle.dumps(rules),
    }


def _measure_call(call: Callable[[], Any], size: int) -> Row:
    milliseconds = measure_ms(call, 2)
    peak_mb = round(call() / 1e6) if isinstance(call, _Command) else measure_peak_mb(call)
    return {f"{size:,}: ms": milliseconds, f"{size:,}: MB": peak_mb}


def _iter_call_rows(sizes: list[int], make_calls: Callable[[int, Path], Calls]) -> Iterator[Row]:
    rows: dict[str, Row] = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as directory:
            for name, call in make_calls(size, Path(directory)).items():
                rows.setdefault(name, {"Call": name}).update(_measure_call(call, size))
    yield from rows.values()


def run_calls(context: Context) -> Iterator[Table]:
    """Every public call, at two sizes. A command's figures are those of its whole process."""
    sizes = [20_000] if context.is_smoke_test else list(_SIZES)
    yield Table("By the number of baskets", _iter_call_rows(sizes, _make_data_calls))
    yield Table("By the number of rules", _iter_call_rows(sizes, _make_rule_calls))


def _make_selection_calls(workloads: dict[int, Workload], rule_count: int, _: Path) -> Calls:
    workload = workloads[rule_count]
    rules = an.mine(workload.matrix, min_count=workload.min_count).rules(workload.min_confidence)
    rules = rules[np.arange(rule_count) * len(rules) // rule_count]
    baskets = Transactions.from_onehot(workload.matrix[:100])
    return {
        "shortlist": rules.shortlist,
        "non_redundant": rules.non_redundant,
        "non_redundant(0.05)": lambda: rules.non_redundant(0.05),
        "matches, 100 baskets": lambda: rules.matches(baskets),
    }


def run_selection(context: Context) -> Iterator[Table]:
    """Selecting among rules, by their number, on dense and on sparse data."""
    sizes = list(map(context.scale_size, _SIZES))
    for name, (min_confidence, min_counts) in _SELECTION_JOBS.items():
        jobs = ((name, min_count, min_confidence) for min_count in min_counts)
        if workloads := dict(zip(sizes, context.catalog.iter_workloads(*jobs), strict=False)):
            make_calls = partial(_make_selection_calls, workloads)
            yield Table(name, _iter_call_rows(list(workloads), make_calls))


def _compare_top_k(workload: Workload) -> Row:
    options = dict(workload.options)
    top_k = options.pop("top_k")

    def mine(**threshold: int) -> pa.Table:
        return an.mine(workload.matrix, cache=False, **threshold, **options).to_arrow()

    top_counts = np.sort(mine(top_k=top_k)["count"])
    min_count = int(top_counts[0])
    all_counts = np.sort(mine(min_count=min_count)["count"])
    np.testing.assert_array_equal(top_counts, all_counts[-top_k:])
    calls = partial(mine, top_k=top_k), partial(mine, min_count=min_count)
    top_k_seconds, min_count_seconds = measure_median_seconds(calls, 5)
    return {
        "Workload": workload.title,
        "Final count": min_count,
        "Itemsets at that count": len(all_counts),
        "top_k ms": top_k_seconds * 1e3,
        "min_count ms": min_count_seconds * 1e3,
        "Times as long": top_k_seconds / min_count_seconds,
    }


def run_top_k(context: Context) -> Iterator[Table]:
    """`top_k`, against mining at the minimum count that it ends with."""
    rows = (
        _compare_top_k(workload)
        for name, options in _TOP_K_JOBS
        for workload in context.catalog.iter_workloads((name,), options=options)
    )
    yield Table("Medians of interleaved runs", rows)


def _make_sales(row_count: int, product_count: int = 20_000) -> pa.Table:
    """Make a sales export: ten rows an invoice, skewed products, renamed products and returns."""
    rng = np.random.default_rng(0)
    invoices = np.sort(rng.integers(row_count // 10, size=row_count))
    products = (product_count * rng.random(row_count) ** 3).astype(np.int32)
    skus = pa.array([f"{20_000 + number}A" for number in range(product_count)])
    names = pa.array([f"HANGING HEART HOLDER NO {number}" for number in range(2 * product_count)])
    countries = pa.array(["United Kingdom", "France", "Germany", "Netherlands"])
    columns = {
        "invoice": pa.array(500_000 + invoices).cast(pa.string()),
        "sku": skus.take(products),
        "description": names.take(2 * products + (rng.random(row_count) < 0.02)),
        "quantity": rng.choice([1, 2, 6, 12, -1], row_count, p=[0.5, 0.2, 0.2, 0.08, 0.02]),
        "price": rng.integers(20, 5_000, product_count)[products] / 100,
        "country": countries.take(invoices % 4),
    }
    return pa.table(columns)


def _compare_readers(name: str, read: Callable[[], Any], read_arrow: Callable[[], pa.Table]) -> Row:
    our_ms, arrow_ms = measure_ms(read, 2), measure_ms(read_arrow, 2)
    table_mb = read_arrow().nbytes / 1e6
    return {
        "File": name,
        "an.read ms": our_ms,
        "pyarrow ms": arrow_ms,
        "Times as long": our_ms / arrow_ms,
        "Peak memory / Arrow table": measure_peak_mb(read) / table_mb,
    }


def _iter_sales_rows(context: Context, directory: Path) -> Iterator[Row]:
    formats = {
        "parquet": (pyarrow.parquet.write_table, pyarrow.parquet.read_table),
        "csv": (pyarrow.csv.write_csv, pyarrow.csv.read_csv),
    }
    for row_count in map(context.scale_size, (3_000_000, 30_000_000)):
        for suffix, (write, read_arrow) in formats.items():
            write(_make_sales(row_count), path := directory / f"sales.{suffix}")
            readers = partial(an.read, path, **_SALES_OPTIONS), partial(read_arrow, path)
            yield _compare_readers(f"{row_count:,} rows, {suffix}", *readers)


def _iter_plain_rows(context: Context, path: Path) -> Iterator[Row]:
    workload = Workload("", make_quest(context.scale_size(1_000_000)), has_text_labels=True)
    frame = workload.to_long()
    for order, rows in {"grouped": frame, "shuffled": frame.sample(frac=1, random_state=0)}.items():
        rows.to_csv(path, index=False)
        read = partial(an.read, path, by="order", item="item")
        name = f"long, {len(frame):,} rows, {order}"
        yield _compare_readers(name, read, partial(pyarrow.csv.read_csv, path))
    path.write_text("\n".join(map(",".join, lists := workload.to_lists())))
    read_lines = partial(pyarrow.csv.read_csv, path, None, pyarrow.csv.ParseOptions(delimiter="\t"))
    yield _compare_readers(f"{len(lists):,} baskets", partial(an.read, path), read_lines)


def run_reading(context: Context) -> Iterator[Table]:
    """`an.read` against pyarrow's reader, on large files."""
    with tempfile.TemporaryDirectory() as directory:
        rows = _iter_sales_rows(context, Path(directory))
        yield Table("Sales, with names, quantities, values and an attribute", rows)
        note = "pyarrow cannot split rows of unequal length, so of baskets it only finds the lines."
        yield Table("Items only", _iter_plain_rows(context, Path(directory, "plain.csv")), note)
