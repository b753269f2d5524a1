"""Dask, on a local cluster of two workers with one thread each."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask.bag
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster, SchedulerPlugin

import apriori_numba as an
from apriori_numba.experiment import measure_median_seconds

from ..comparison import Context
from ..measurement import get_peak_bytes, measure_ms, reset_peak, time_call
from ..report import Row, Table
from ..workloads import make_quest, to_matrix

_ROWS_PER_FILE, _WORKER_BYTES = 250_000, 2.4e9
_ARROW_TYPES = {"types_mapper": pd.ArrowDtype}


class _GraphCounter(SchedulerPlugin):
    """Counts the graphs that the scheduler receives."""

    count = 0

    def update_graph(self, *_: Any, **__: Any) -> None:
        self.count += 1


def _iter_round_rows(context: Context, client: Client) -> Iterator[Row]:
    client.cluster.scheduler.add_plugin(graphs := _GraphCounter())
    for workload in context.catalog.iter_workloads(("T10I4D100K", 100), ("iris 500k", 12_500)):
        bag = dask.bag.from_sequence(workload.to_lists(), npartitions=4)
        for method in "lookahead", "levelwise":
            graphs.count = 0
            options = {"min_count": workload.min_count, "method": method, "cache": False}
            mine = partial(an.mine, an.from_dask(bag), **options)
            row = {"Workload": workload.title, "Method": method, "Itemsets": len(mine())}
            yield row | {"Rounds": graphs.count, "mine ms": measure_ms(mine, 5)}


def _iter_speed_rows(row_count: int, path: Path) -> Iterator[Row]:
    local_data = an.datasets.synthetic(row_count)
    matrix = to_matrix(local_data)
    table = pa.table({"items": pa.ListArray.from_arrays(matrix.indptr, matrix.indices)})
    for partition_count in 8, 32:
        pq.write_table(table, path, row_group_size=row_count // partition_count)
        frame = dd.read_parquet(path, split_row_groups=True, arrow_to_pandas=_ARROW_TYPES)
        dask_data = an.from_dask(frame, layout="baskets")
        for min_support in 0.005, 0.001:
            mine = partial(an.mine, min_support=min_support, threads=2, cache=False)
            calls = partial(mine, local_data), partial(mine, dask_data)
            expected, itemsets = (call() for call in calls)
            assert sorted(itemsets["count"]) == sorted(expected["count"]), "The counts differ."
            local_seconds, dask_seconds = measure_median_seconds(calls, 3)
            yield {
                "Partitions": frame.npartitions,
                "Support": str(min_support),
                "Itemsets": len(itemsets),
                "Passes": int(itemsets.stats["passes"].sum()),
                "Local ms": 1e3 * local_seconds,
                "Dask ms": 1e3 * dask_seconds,
                "Times as long": dask_seconds / local_seconds,
            }


def _write_file(directory: Path, index: int) -> int:
    """Write the same transactions for every `index`, and return their bytes in memory."""
    matrix = make_quest(_ROWS_PER_FILE, items=500)
    names = pa.array([f"a product whose name is number {item}" for item in range(500)])
    table = pa.table({"items": pa.ListArray.from_arrays(matrix.indptr, names.take(matrix.indices))})
    pq.write_table(table, directory / f"{index}.parquet")
    return table.nbytes


def _measure_out_of_core(client: Client, file_count: int, directory: Path) -> Row:
    directory.mkdir()
    futures = client.map(partial(_write_file, directory), range(file_count))
    table_bytes, baseline = sum(client.gather(futures)), reset_peak()
    frame, mine = dd.read_parquet(directory, arrow_to_pandas=_ARROW_TYPES), an.mine
    seconds, itemsets = time_call(
        lambda: mine(an.from_dask(frame, layout="baskets"), min_support=0.002)
    )
    client_mb = round((get_peak_bytes() - baseline) / 1e6)
    expected = file_count * mine(make_quest(_ROWS_PER_FILE, items=500), min_support=0.002)["count"]
    assert sorted(itemsets["count"]) == sorted(expected), "The counts differ."
    return {
        "Baskets": itemsets.n,
        "Table GB": table_bytes / 1e9,
        "Worker limit GB": _WORKER_BYTES / 1e9,
        "Itemsets": len(itemsets),
        "Passes": int(itemsets.stats["passes"].sum()),
        "Seconds": seconds,
        "Client MB": client_mb,
    }


def run_dask(context: Context) -> Iterator[Table]:
    """Dask, on two local workers with one thread each."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": _WORKER_BYTES}
    with (
        tempfile.TemporaryDirectory() as directory,
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        note = "A round is a graph that the scheduler receives. That of `from_dask` is included."
        yield Table("Rounds", _iter_round_rows(context, client), note)
        rows = _iter_speed_rows(context.scale_size(4_000_000), Path(directory, "all.parquet"))
        yield Table("4 million baskets, against two local threads", rows)
        row = _measure_out_of_core(
            client, 2 if context.is_smoke_test else 80, Path(directory, "parts")
        )
        yield Table("Data that exceeds the workers' memory", [row])
